"""The names of the bundled scenarios, read without importing them."""

import ast
import importlib.util
from pathlib import Path

PACKAGE = "abm_swim.scenarios"


def get_bundled_directory() -> Path:
    """Return the directory that contains the bundled scenarios."""
    spec = importlib.util.find_spec(PACKAGE)
    assert spec and spec.origin
    return Path(spec.origin).resolve().parent


def list_bundled_scenarios() -> dict[str, str]:
    """Return the first docstring line of each bundled scenario, by scenario name."""
    return {
        path.stem: (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        for path in sorted(get_bundled_directory().glob("[a-z]*.py"))
    }
