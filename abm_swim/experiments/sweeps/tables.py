"""The outcomes of a sweep as a table and as a dataset."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from abm_swim.experiments.scenario import Scenario
from abm_swim.experiments.summaries import Summary, merge_parameters_and_summary
from abm_swim.experiments.sweeps.grids import Grid
from abm_swim.experiments.sweeps.workers import RunOutcome
from abm_swim.results.datasets import VERSIONS

RESERVED_COLUMNS = ("replicate", "seed", "failure")


def _align_summaries(grid: Grid, outcomes: Mapping[str, RunOutcome]) -> list[Summary]:
    """Return the summary of each run, all with the same keys."""
    summaries = [outcomes[task.name].get("summary", {}) for task in grid.tasks]
    columns = {
        name: f"measure_{name}" if name in RESERVED_COLUMNS else name
        for summary in summaries
        for name in summary
    }
    return [
        {column: summary.get(name) for name, column in columns.items()} for summary in summaries
    ]


def build_rows(grid: Grid, outcomes: Mapping[str, RunOutcome]) -> list[Mapping[str, object]]:
    """Return each run's parameters (varied ones first), replicate, seed, summary and failure."""
    rows: list[Mapping[str, object]] = []
    for task, summary in zip(grid.tasks, _align_summaries(grid, outcomes), strict=True):
        parameters = dict.fromkeys(grid.vary) | task.values
        results = {"replicate": task.replicate, "seed": parameters.pop("seed"), **summary}
        results["failure"] = outcomes[task.name].get("failure")
        rows.append(merge_parameters_and_summary(parameters, results))
    return rows


def build_dataset(scenario: Scenario, grid: Grid, outcomes: Mapping[str, RunOutcome]) -> xr.Dataset:
    """Return each numeric measure over the varied parameters and `replicate`; NaN on failure."""
    summaries, schema = _align_summaries(grid, outcomes), scenario.Parameters
    columns = merge_parameters_and_summary(
        grid.vary, dict.fromkeys([*summaries[0], *RESERVED_COLUMNS])
    )
    coordinates: dict[str, object] = {}
    indices = []
    for dim, (name, values) in zip(columns, grid.vary.items(), strict=False):
        is_numeric = all(type(value) in (int, float) for value in values)
        attrs = {"units": schema.unit(name), "about": schema.model_fields[name].description or ""}
        coordinates[dim] = (dim, values if is_numeric else [str(value) for value in values], attrs)
        value_indices = {json.dumps(value): index for index, value in enumerate(values)}
        indices.append([value_indices[json.dumps(task.values[name])] for task in grid.tasks])
    coordinates["replicate"] = np.arange(grid.replicates)
    indices.append([task.replicate for task in grid.tasks])
    shape = [*map(len, grid.vary.values()), grid.replicates]

    def build_variable(column: Sequence[object], fill_value: float) -> xr.Variable:
        array = np.full(shape, fill_value)
        array[tuple(indices)] = np.array(column, dtype=array.dtype)
        return xr.Variable(list(coordinates), array)

    variables = {"seed": build_variable([task.values["seed"] for task in grid.tasks], -1)}
    for name in summaries[0]:
        column = [summary[name] for summary in summaries]
        if not any(isinstance(value, str) for value in column):
            variables[name.replace("/", " per ")] = build_variable(column, np.nan)  # for NetCDF
    groups = dict.fromkeys(
        group for task in grid.tasks for group in outcomes[task.name].get("groups", ())
    )
    metadata = {"parameters": grid.fixed, "groups": list(groups), "versions": VERSIONS}
    json_attrs = {name: json.dumps(value) for name, value in metadata.items()}
    return xr.Dataset(variables, coordinates, {"scenario": scenario.title} | json_attrs)
