"""A scenario: a module with typed parameters, a model, its phases and its measures."""

import functools
import hashlib
import importlib
import linecache
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pydantic

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.experiments.catalog import PACKAGE, get_bundled_directory, list_bundled_scenarios
from abm_swim.experiments.parameters import Parameters
from abm_swim.support.usercode import format_error

if TYPE_CHECKING:
    import xarray as xr
    from pydantic_core import ErrorDetails

    from abm_swim.phases.base import Phase
    from abm_swim.simulation.model import SwimModel


class Scenario:
    """A module that defines `build(parameters)`, and optionally the other names below.

    - `Parameters`: a subclass of `sw.Parameters`.
    - `build(parameters)`: a `SwimModel` with `rng=parameters.seed`. Its first group is the one
      under study; any others are controls.
    - `phases(parameters)`: a dict of named phases, run in order.
    - `measure(parameters, results)`: a dict of numbers or `Estimate`s, from each phase's result.
      A control's measures start with the name of its group.
    - `figures(parameters, results, model)`: a dict of additional Matplotlib figures.
    """

    def __init__(self, name: str, module: ModuleType) -> None:
        if not callable(getattr(module, "build", None)):
            raise InputError(f"{name} is not a scenario: it needs `def build(parameters):`.")
        self.name, self.module = name, module
        self.Parameters: type[Parameters] = getattr(module, "Parameters", Parameters)
        if not (isinstance(self.Parameters, type) and issubclass(self.Parameters, Parameters)):
            raise InputError(f"In {name}, write `class Parameters(sw.Parameters):`.")

    def __reduce__(self) -> tuple[Callable[[str], Scenario], tuple[str]]:
        """Pickle and copy by name, because a module cannot be pickled."""
        return load_scenario, (self.name,)

    @property
    def title(self) -> str:
        """The scenario's name without directory or suffix."""
        return Path(self.name).stem

    @property
    def is_bundled(self) -> bool:
        """Whether the scenario's file is part of this package, however it was loaded."""
        return Path(str(self.module.__file__)).resolve().parent == get_bundled_directory()

    def parameters(self, **values: object) -> Parameters:
        """Validate parameter values.

        Args:
            **values: Values, or their text as on a command line, by parameter name.

        Returns:
            The scenario's parameters, with defaults for those not given.

        Raises:
            InputError: A name is unknown or a value is invalid.
        """
        schema = self.Parameters
        for name, value in values.items():
            require_choice(f"parameter of {self.title}", name, schema.model_fields)
            choices = {str(choice).lower(): choice for choice in schema.choices(name)}
            if choices and value is not None:
                require_choice(name, str(value).lower(), choices)
                values[name] = choices[str(value).lower()]
        try:
            return schema.model_validate(values)
        except pydantic.ValidationError as error:
            raise InputError("\n".join(map(self._format_error, error.errors()))) from None

    def _format_error(self, error: ErrorDetails) -> str:
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not error["loc"]:
            return cause
        name = str(error["loc"][0])
        allowed = self.Parameters.allowed(name)
        return f"{name} is {error['input']!r}: {cause}." + f" Its range: {allowed}." * bool(allowed)

    def build(self, parameters: Parameters) -> SwimModel:
        """Build the scenario's model.

        Returns:
            The model that the module's `build` makes from `parameters`.

        Raises:
            InputError: It is not a `SwimModel` seeded with `parameters.seed`.
        """
        from abm_swim.simulation.model import SwimModel

        model = self.module.build(parameters)
        if not isinstance(model, SwimModel) or model.seed != parameters.seed:
            raise InputError(
                f"build() in {self.name} must return a SwimModel made with rng=parameters.seed."
            )
        return model

    def phases(self, parameters: Parameters, model: SwimModel) -> dict[str, Phase]:
        """Return the phases that apply to `model`; by default, training and evaluation."""
        build_phases = getattr(self.module, "phases", None)
        phases = build_phases(parameters) if build_phases else build_default_phases(model)
        return {name: phase for name, phase in phases.items() if phase.wanted(model)}

    def measure(
        self, parameters: Parameters, results: Mapping[str, xr.Dataset]
    ) -> dict[str, object]:
        """Compute the measures of `results`.

        Returns:
            The result of the module's `measure`; by default, `score` is the last phase's reward.

        Raises:
            InputError: The module has no `measure`, and that phase has no reward.
        """
        from abm_swim.analysis.estimates import mean

        if hasattr(self.module, "measure"):
            return dict(self.module.measure(parameters, results))
        name = "evaluation" if "evaluation" in results else list(results)[-1]
        if "reward" not in results[name]:
            raise InputError(
                f"Phase {name!r} of {self.title} has no reward to score. End with sw.Evaluate, "
                "or add `def measure(parameters, results):`."
            )
        reward = results[name]["reward"].isel(episode=-1, missing_dims="ignore")
        first_group, *control_groups = dict.fromkeys(reward["group"].values.tolist())
        control_scores = {f"{group}_score": mean(reward, group) for group in control_groups}
        return {"score": mean(reward, first_group), **control_scores}


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    """Raise `InputError`, with the closest match as a suggestion, unless `name` is a choice."""
    if name not in choices:
        raise make_unknown_name_error(kind, name, choices)


def build_default_phases(model: SwimModel) -> dict[str, Phase]:
    """Return 50 training episodes of 1,000 steps, and one evaluation episode."""
    from abm_swim.phases.evaluation import Evaluate
    from abm_swim.phases.training import Train

    duration = 1000 * model.dt
    return {"training": Train(50, duration=duration, curves=1000), "evaluation": Evaluate(duration)}


def load_scenario(name: str | Path) -> Scenario:
    """Load a scenario.

    Args:
        name: The name of a bundled scenario, or the path of a `.py` file.

    Returns:
        The scenario.

    Raises:
        InputError: The scenario does not exist or cannot be imported.
    """
    if str(name).endswith(".py"):
        return Scenario(str(name), load_file(Path(name)))
    module_name = str(name).lower().replace("-", "_")
    require_choice("scenario", module_name, list_bundled_scenarios())
    return Scenario(module_name, importlib.import_module(f"{PACKAGE}.{module_name}"))


def load_file(path: Path) -> ModuleType:
    """Import a user's file.

    Returns:
        The module. Identical source gives the same module, so its kernels are reused.

    Raises:
        InputError: `path` is not a file, or importing it fails.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the name and the directory.")
    return import_source(path.resolve(), path.read_bytes())


@functools.cache
def import_source(path: Path, source: bytes) -> ModuleType:
    """Execute `source` as the module at `path`, once for each distinct source.

    Returns:
        The module.

    Raises:
        InputError: Executing `source` raises an exception.
    """
    module = ModuleType(f"{path.stem}_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for helper modules in the same directory
    linecache.checkcache(str(path))
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} could not be loaded. {format_error(error)}") from error
    return module
