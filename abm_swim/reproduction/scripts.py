"""Loading figure scripts, and the options that their `simulate` receives."""

import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import xarray as xr

from abm_swim.errors import InputError
from abm_swim.experiments.catalog import PACKAGE, get_bundled_directory
from abm_swim.experiments.scenario import load_file, require_choice

Data = dict[str, xr.Dataset]


@dataclass(frozen=True)
class Run:
    """The argument of a figure script's `simulate`.

    Attributes:
        seed: The seed of all random numbers.
        quick: Whether to use small samples.
        progress: A callback that takes the completed fraction of the figure's work.
    """

    seed: int = 0
    quick: bool = False
    progress: Callable[[float], object] = field(default=lambda fraction: None, compare=False)

    def size[F, Q](self, full: F, quick: Q) -> F | Q:
        """Return `quick` in a quick run, and otherwise `full`."""
        return quick if self.quick else full

    def part(self, index: int, count: int) -> Run:
        """Return the same options, with the progress of part `index` of `count` equal parts."""
        return Run(
            self.seed, self.quick, lambda fraction: self.progress((index + fraction) / count)
        )


def list_bundled_figures() -> list[str]:
    """Return the names of the figure scripts in this package."""
    paths = sorted(get_bundled_directory().glob("figures/[a-z]*.py"))
    return [path.stem.replace("_", "-") for path in paths]


def load_figures(names: Sequence[str]) -> dict[str, ModuleType]:
    """Import figure scripts.

    Args:
        names: Names of bundled figures, or paths of `.py` files.

    Returns:
        Each module, by the name of its output files.

    Raises:
        InputError: A name is unknown or ambiguous, or a script lacks a required function.
    """
    scripts: dict[str, ModuleType] = {}
    for argument in names:
        name = argument.lower().replace("_", "-")
        if argument.endswith(".py"):
            name, module = re.sub("[_.]", "-", Path(argument).stem), load_file(Path(argument))
        else:
            require_choice("figure", name, list_bundled_figures())
            module = importlib.import_module(f"{PACKAGE}.figures.{name.replace('-', '_')}")
        if not all(hasattr(module, hook) for hook in ("simulate", "draw", "compare")):
            raise InputError(f"{argument} needs simulate(run), draw(data) and compare(data).")
        if scripts.setdefault(name, module) is not module:
            raise InputError(f"Two figures would be saved as {name}. Rename {argument}.")
    return scripts
