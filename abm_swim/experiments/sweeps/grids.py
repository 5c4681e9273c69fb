"""The runs of a sweep, and their seeds."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from abm_swim.errors import InputError
from abm_swim.experiments.replicas import SEED_BITS
from abm_swim.experiments.revisions import get_previous_values
from abm_swim.experiments.scenario import Scenario
from abm_swim.support.limits import require_count

MAX_RUN_COUNT = 200_000


class SweepTask(NamedTuple):
    """One run of a sweep. `values` has every parameter, including the run's own seed."""

    name: str
    values: dict[str, JsonValue]
    replicate: int


class Grid:
    """Every validated combination of the values in `vary`, with the fixed `values`.

    Attributes:
        fixed: The parameters that do not vary, including the sweep's seed.
        vary: The distinct values of each parameter that does.
        tasks: The runs in the order of the grid, with replicates innermost.
    """

    def __init__(
        self,
        scenario: Scenario,
        values: Mapping[str, object],
        vary: Mapping[str, Iterable[object]],
        replicates: int,
    ) -> None:
        require_count("replicates", replicates or 0)
        axes = {name: _validate_axis(name, options, values) for name, options in vary.items()}
        if (run_count := math.prod(map(len, axes.values())) * replicates) > MAX_RUN_COUNT:
            raise InputError(
                f"The sweep has {run_count:,} runs, over the limit of {MAX_RUN_COUNT:,}. "
                "Use fewer values or replicates, or several sweeps."
            )
        previous_values = get_previous_values(scenario)
        points: dict[str, dict[str, JsonValue]] = {}
        for combination in itertools.product(*axes.values()):
            varied = {
                name: _parse_none(scenario, name, value)
                for name, value in zip(axes, combination, strict=True)
            }
            point = scenario.parameters(**values, **varied).model_dump(mode="json")
            points.setdefault(_serialize_point(point, previous_values), point)
        self.vary = {
            name: list({json.dumps(point[name]): point[name] for point in points.values()}.values())
            for name in axes
        }
        self.fixed = {  # a default that depends on a varied parameter is not fixed
            name: value
            for name, value in next(iter(points.values())).items()
            if name not in axes and all(point[name] == value for point in points.values())
        }
        self.replicates = int(replicates)
        self.tasks = [
            _create_task(key, point, replicate)
            for key, point in points.items()
            for replicate in range(replicates)
        ]


def _serialize_point(
    point: Mapping[str, JsonValue], previous_values: Mapping[str, JsonValue]
) -> str:
    """Return the text that identifies a grid point, the same in every revision of a scenario."""
    identifying_values = {
        name: value
        for name, value in point.items()
        if name not in previous_values or value != previous_values[name]
    }
    return json.dumps(identifying_values, sort_keys=True)


def _create_task(key: str, point: dict[str, JsonValue], replicate: int) -> SweepTask:
    """Derive a run's name and seed from `key`, which includes the sweep's seed, and `replicate`."""
    name = hashlib.sha256(f"{key} {replicate}".encode()).hexdigest()[:16]
    return SweepTask(name, point | {"seed": int(name, 16) >> (64 - SEED_BITS)}, replicate)


def _validate_axis(name: str, options: object, fixed: Mapping[str, object]) -> list[object]:
    if name == "seed":
        raise InputError("A sweep gives each run its own seed. Set replicates instead.")
    if name in fixed:
        raise InputError(f"{name} is both varied and set to {fixed[name]!r}. Choose one.")
    values: list[object] = []
    if isinstance(options, Iterable) and not isinstance(options, str):
        values = list(itertools.islice(options, MAX_RUN_COUNT + 1))
    if not values:
        raise InputError(f"{name} is varied over {options!r}, but needs a list of values.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _parse_none(scenario: Scenario, name: str, value: object) -> object:
    """Convert the text "none" to None, for a parameter whose default is None."""
    field = scenario.Parameters.model_fields.get(name)
    return None if field and field.default is None and str(value).lower() == "none" else value
