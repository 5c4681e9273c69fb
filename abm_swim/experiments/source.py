"""A scenario's source files: their digests detect edits, and remote workers import them."""

import ast
import contextlib
import hashlib
import importlib
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from abm_swim.errors import InputError
from abm_swim.experiments.scenario import Scenario, import_source, load_file, load_scenario
from abm_swim.support.usercode import is_library_module

REPORTING_HOOKS = {"measure", "figures"}
_scenario_cache: dict[tuple[str, str], Scenario] = {}
_temporary_directories: list[tempfile.TemporaryDirectory[str]] = []  # removed at process exit


@dataclass(frozen=True)
class ScenarioSource:
    """The source of a scenario and of the helper modules that it imports from its directory.

    Attributes:
        name: The scenario's name, as given to `load_scenario`.
        directory: The directory of the scenario's file.
        files: The contents of each file by relative path, with the scenario's file first.
    """

    name: str
    directory: str
    files: dict[str, bytes]

    @classmethod
    def read(cls, scenario: Scenario) -> ScenarioSource:
        """Read the current source of `scenario` from disk."""
        main_path, files = Path(str(scenario.module.__file__)), {}
        pending_paths = [main_path]
        while pending_paths:
            path = pending_paths.pop()
            if (name := path.relative_to(main_path.parent).as_posix()) not in files:
                files[name] = path.read_bytes()
                pending_paths += _find_local_imports(files[name], main_path.parent)
        return cls(scenario.name, str(main_path.parent), files)

    @property
    def digest(self) -> str:
        """The SHA-256 of all files, independent of their names and line endings."""
        main, *helpers = (text.replace(b"\r\n", b"\n") for text in self.files.values())
        return hashlib.sha256(b"\0".join([main, *sorted(helpers)])).hexdigest()

    @property
    def simulation_digest(self) -> str:
        """Like `digest`, without comments and the hooks that only read the results."""
        (name, text), *helpers = self.files.items()
        tree = ast.parse(text)
        referenced_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        ignored_names = REPORTING_HOOKS - referenced_names
        tree.body = [node for node in tree.body if getattr(node, "name", "") not in ignored_names]
        return replace(self, files={name: ast.unparse(tree).encode(), **dict(helpers)}).digest

    @property
    def helper_module_names(self) -> set[str]:
        """The import names of the helper modules."""
        names = (name.removesuffix(".py").removesuffix("/__init__") for name in self.files)
        return {name.replace("/", ".") for name in list(names)[1:]}

    def load_scenario(self) -> Scenario:
        """Import the scenario from exactly this source, once for each process.

        Returns:
            The scenario.

        Raises:
            InputError: The installed source of a bundled scenario differs from this one.
        """
        if (key := (f"{self.directory}/{self.name}", self.digest)) not in _scenario_cache:
            scenario = self._load_file() if self.name.endswith(".py") else load_scenario(self.name)
            if ScenarioSource.read(scenario).digest != self.digest:
                raise InputError(
                    f"The code of {self.name} differs between the machines of this sweep. "
                    "Install the same abm_swim on all of them."
                )
            _scenario_cache[key] = scenario
        return _scenario_cache[key]

    def _load_file(self) -> Scenario:
        directory = Path(self.directory)
        if not all(_has_contents(directory / name, text) for name, text in self.files.items()):
            _temporary_directories.append(tempfile.TemporaryDirectory(prefix="abm_swim-"))
            directory = Path(_temporary_directories[-1].name)
            for name, text in self.files.items():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).write_bytes(text)
        if self.helper_module_names:  # sys.modules may have stale or unrelated modules so named
            sys.path[:] = [str(directory), *(path for path in sys.path if path != str(directory))]
            for name in self.helper_module_names & sys.modules.keys():
                if not is_library_module(name):
                    del sys.modules[name]
            importlib.invalidate_caches()
            import_source.cache_clear()
        return Scenario(self.name, load_file(directory / next(iter(self.files))))


def _has_contents(path: Path, contents: bytes) -> bool:
    return path.is_file() and path.read_bytes() == contents


def _find_local_imports(source: bytes, directory: Path) -> Iterator[Path]:
    """Yield the files in `directory` that `source` imports, and all files of such a package."""
    with contextlib.suppress(SyntaxError):  # a file with a syntax error was never imported
        for node in ast.walk(ast.parse(source)):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names = [node.module]
            for name in sorted({name.partition(".")[0] for name in names} - {"abm_swim"}):
                yield from directory.glob(f"{name}.py")
                yield from sorted(directory.glob(f"{name}/**/*.py"))
