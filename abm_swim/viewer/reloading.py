"""Loading the current source of a scenario, and of the user's modules that it imports."""

import importlib
import importlib.util
import sys
import threading
from pathlib import Path

from abm_swim.experiments.scenario import Scenario, import_source, load_scenario
from abm_swim.support.usercode import is_library_file

# By scenario file, the path and the imported source of each helper module.
_helper_sources: dict[Path, dict[str, tuple[Path, bytes]]] = {}
_lock = threading.Lock()  # each tab has its own thread


def load_current_scenario(name: str) -> Scenario:
    """Load a scenario as it is on disk now. Unchanged code keeps its classes and its kernels.

    Args:
        name: The name of a bundled scenario, or the path of a `.py` file.

    Returns:
        The scenario.
    """
    if not name.endswith(".py"):
        return load_scenario(name)
    with _lock:
        helpers = _helper_sources.setdefault(Path(name).resolve(), {})
        if any(_read_source(path) != source for path, source in helpers.values()):
            _unload_modules(helpers)
        previous_names = set(sys.modules)
        try:
            return load_scenario(name)
        finally:
            track_helper_modules(name, previous_names)


def track_helper_modules(scenario_name: str, previous_names: set[str]) -> None:
    """Record the source of the user's modules that were imported since `previous_names`."""
    scenario_path = Path(scenario_name).resolve()
    if (helpers := _helper_sources.get(scenario_path)) is None:
        return
    for name in sys.modules.keys() - previous_names:
        file = getattr(sys.modules.get(name), "__file__", None)
        is_user_module = file and not (name.startswith("abm_swim") or is_library_file(file))
        if is_user_module and (path := Path(str(file))).suffix == ".py" and path != scenario_path:
            helpers.setdefault(name, (path, _read_source(path)))


def _read_source(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _unload_modules(helpers: dict[str, tuple[Path, bytes]]) -> None:
    """Unload all `helpers`, because an unchanged one may hold objects from a changed one."""
    for name, (path, source) in helpers.items():
        sys.modules.pop(name, None)
        if _read_source(path) != source:  # bytecode validation misses an edit within a second
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
    helpers.clear()
    importlib.invalidate_caches()
    import_source.cache_clear()
