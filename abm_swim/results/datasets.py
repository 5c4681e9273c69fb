"""Conversion of the arrays that kernels fill to labelled datasets."""

import json
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.geometry.balls import Ball
from abm_swim.results.chemicals import REPLICA_DIM
from abm_swim.simulation.decisions import LOGGED_QUANTITIES
from abm_swim.simulation.episode import Outcome
from abm_swim.simulation.frames import Frames
from abm_swim.simulation.groups import RowSelection, get_group_names, select_rows
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import EPISODE_TOTALS
from abm_swim.simulation.step_kernel import RECORDED_ATTRIBUTES

UNITS = {"position": "{length}"}
UNITS |= dict.fromkeys(("time", "start_time", "duration", "arrival_time"), "{time}")
VERSIONS = {name: metadata.version(name) for name in ("abm-swim", "mesa", "numba", "numpy")}


class Variable(NamedTuple):
    """The definition of a variable whose values are written later."""

    dims: tuple[str, ...]
    dtype: type
    attrs: dict[str, str]

    @property
    def missing_value(self) -> float:
        """The value for a swimmer that does not exist at a frame."""
        return np.nan if self.dtype is float else -1


def build_episode_dataset(labels: xr.Dataset, logs: Sequence[np.ndarray]) -> xr.Dataset:
    """Combine the episode logs of populations, each indexed by episode, quantity and swimmer."""
    log, dims = np.concatenate(logs, axis=2), ("episode", "swimmer")
    variables = {name: (dims, log[:, i].copy()) for i, name in enumerate(LOGGED_QUANTITIES)}
    return build_dataset(labels, variables, episode=np.arange(1, len(log) + 1))


def _get_signals(model: SwimModel) -> dict[str, str]:
    return {name: unit for p in model.populations for name, unit in p.prototype.signals.items()}


def count_sample_bytes(model: SwimModel) -> int:
    """Return the size of one frame of one swimmer in a recording."""
    return 8 * (2 * model.domain.dims + 2 + len(_get_signals(model)))


def define_track_variables(model: SwimModel) -> dict[str, Variable]:
    """Return the variables of a recording: those of `unpack_frames`, then the episode totals."""
    grid, signals = ("time", "swimmer"), _get_signals(model)
    types: dict[str, tuple[tuple[str, ...], type]] = {}
    types |= dict.fromkeys(("position", "heading"), ((*grid, "axis"), float))
    types |= dict.fromkeys(("state", "action"), (grid, np.int32)) | {"reward_so_far": (grid, float)}
    reserved = {*types, *EPISODE_TOTALS, *grid, "axis", "group", "parent", "replica"}
    if conflicts := signals.keys() & reserved:
        raise InputError(
            f"Every recording has a variable {conflicts.pop()!r}, so a signal cannot have that "
            "name. Rename it, or take it out of `signals`."
        )
    types |= dict.fromkeys(signals, (grid, float))
    types |= dict.fromkeys(EPISODE_TOTALS, (("swimmer",), float))
    units = {"length_unit": model.length_unit, "time_unit": model.time_unit}
    return {
        name: Variable(dims, dtype, _describe_variable(name, units, signals))
        for name, (dims, dtype) in types.items()
    }


def unpack_frames(frames: Frames, dims: int) -> dict[str, np.ndarray]:
    """Return each variable by frame and swimmer. A signal is NaN for swimmers that lack it."""

    def gather(name: str, width: int | None = None) -> np.ndarray:
        first = RECORDED_ATTRIBUTES.index(name)
        index = first if width is None else slice(first, first + width)
        return np.concatenate([buffer[:, index] for buffer in frames.buffers.values()], axis=-1)

    variables = {
        "position": gather("position.x", dims).swapaxes(1, 2),
        "heading": gather("heading.x", dims).swapaxes(1, 2),
        "state": np.fmax(gather("state"), -1).astype(np.int32),
        "action": np.fmax(gather("action"), -1).astype(np.int32),
        "reward_so_far": gather("episode.reward"),
    }
    first_column = 0
    for population, buffer in frames.buffers.items():
        for index, name in enumerate(population.prototype.signals, len(RECORDED_ATTRIBUTES)):
            if name not in variables:
                variables[name] = np.full(variables["state"].shape, np.nan)
            variables[name][:, first_column : first_column + buffer.shape[2]] = buffer[:, index]
        first_column += buffer.shape[2]
    return variables


def _describe_variable(
    name: str, attrs: Mapping[Any, str], signals: Mapping[str, str]
) -> dict[str, str]:
    if name == "outcome":
        meanings = (f"{outcome}: {outcome.name.lower().replace('_', ' ')}" for outcome in Outcome)
        return {"meanings": ", ".join(meanings)}
    if (unit := signals.get(name, UNITS.get(name))) is None:
        return {}
    return {"units": format_unit(unit, attrs["length_unit"], attrs["time_unit"])}


def format_unit(unit: str, length: str, time: str) -> str:
    """Replace "{length}" and "{time}" in `unit`. Return "" if it needs one that is empty."""
    is_known = (length or "{length}" not in unit) and (time or "{time}" not in unit)
    return unit.replace("{length}", length).replace("{time}", time) if is_known else ""


def build_dataset(
    labels: xr.Dataset, variables: Mapping[str, object], **coordinates: object
) -> xr.Dataset:
    """Return `variables` over the swimmers of `labels`, with their units."""
    data = xr.Dataset(variables, {**labels.variables, **coordinates}, dict(labels.attrs))
    for name, variable in data.variables.items():
        variable.attrs.update(_describe_variable(str(name), labels.attrs, {}))
    return data


def describe_scene(model: SwimModel) -> dict[str, object]:
    """Return what a figure or the viewer shows of the model, other than swimmers and fields."""
    domain = model.domain
    return {
        "low": domain.low[: domain.dims],
        "high": domain.high[: domain.dims],
        "edges": domain.edges,
        "solids": [[*s.center, s.radius] for s in domain.solids if isinstance(s, Ball)],
        "outlines": [  # each solid is a list of closed rings, for an even-odd fill
            [[*ring.tolist(), ring[0].tolist()] for ring in solid.rings]
            for solid in domain.solids
            if not isinstance(solid, Ball)
        ],
        "target": [*model.target.center, model.target.radius],
        "groups": get_group_names(model),
    }


def describe_model(model: SwimModel) -> dict[str, object]:
    """Return the attributes with which every result describes its model."""
    return {
        "seed": str(model.seed),
        "dt": model.dt,
        "length_unit": model.length_unit,
        "time_unit": model.time_unit,
        "model": repr(model),
        "scene": json.dumps(describe_scene(model)),
        "versions": json.dumps(VERSIONS),
    }


def identify_swimmers(model: SwimModel, selection: RowSelection) -> np.ndarray:
    """Return a row for each swimmer: its id, its parent's id and its population's index."""
    tables = [
        np.column_stack([p.get_ids(rows), p.get_parent_ids(rows), np.full(len(rows), index)])
        for p, rows in selection
        for index in [model.populations.index(p)]
    ]
    return np.concatenate([np.zeros((0, 3), dtype=np.int64), *tables])


def build_labels(model: SwimModel, swimmers: RowSelection | np.ndarray) -> xr.Dataset:
    """Return a dataset without variables, over a selection or a result of `identify_swimmers`."""
    table = swimmers if isinstance(swimmers, np.ndarray) else identify_swimmers(model, swimmers)
    groups = np.array([population.group for population in model.populations])[table[:, 2]]
    coordinates = {
        "swimmer": table[:, 0],
        "group": ("swimmer", groups, {"names": json.dumps(get_group_names(model))}),
    }
    if (table[:, 1] >= 0).any():
        coordinates["parent"] = ("swimmer", table[:, 1])
    if model.has_interactions:  # which makes all swimmers one sample
        coordinates["replica"] = ("swimmer", np.zeros(len(table), dtype=np.int64))
    return xr.Dataset(coords=coordinates, attrs=describe_model(model))


def concatenate_replicas(replicas: Sequence[xr.Dataset]) -> xr.Dataset:
    """Join the results of independent runs along `swimmer`, with ids that stay distinct."""
    parts, offset = [], 0
    has_parents = any("parent" in data.coords for data in replicas)
    for index, data in enumerate(replicas):
        ids = data["swimmer"].values
        coordinates = {"swimmer": ids + offset, "replica": np.full(len(ids), index)}
        if has_parents:
            parents = data["parent"].values if "parent" in data.coords else np.full(len(ids), -1)
            coordinates["parent"] = np.where(parents < 0, -1, parents + offset)
        parts.append(data.assign_coords({n: ("swimmer", v) for n, v in coordinates.items()}))
        offset += ids.max()
    names = [name for name in replicas[0] if "swimmer" not in replicas[0][name].dims]
    chemicals = {name: xr.concat([data[name] for data in replicas], REPLICA_DIM) for name in names}
    return xr.concat([part.drop_vars(names) for part in parts], "swimmer").assign(chemicals)


def policies(model: SwimModel, group: str) -> xr.Dataset:
    """Return the table of each swimmer in a group.

    Args:
        model: The model that has the swimmers.
        group: The name of the group.

    Returns:
        `value` over swimmer, state and action.

    Raises:
        InputError: The group has no swimmers with Q-tables.
    """
    selection = select_rows(model, None, [p for p in model.populations if p.group == group])
    if not selection or not all(population.has_q_tables for population, _ in selection):
        raise InputError(f"Group {group!r} has no swimmers with Q-tables.")
    tables = np.concatenate([population.get_q_tables(rows) for population, rows in selection])
    population, rows = selection[0]
    example = population.get_swimmers(rows[:1])[0].learner.policy()
    variables = {"value": (("swimmer", "state", "action"), tables)}
    names = {"state": example.state_names, "action": example.actions}
    return build_dataset(build_labels(model, selection), variables, **names)
