"""One attribute of many swimmers as an array."""

import operator
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from mesa.agentset import AbstractAgentSet
from numpy.typing import ArrayLike

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.simulation.creation import SwimmerSet
from abm_swim.simulation.faults import validate_swimmer
from abm_swim.simulation.interactions.interactor import STORED_NAMES
from abm_swim.simulation.population import Population
from abm_swim.simulation.storage import ALL_ROWS, Rows
from abm_swim.simulation.swimmer import Swimmer

MAX_CACHED_SELECTIONS = 16


class _Selection(NamedTuple):
    """The rows of some agents. For each population: its rows, and their indices in the result."""

    size: int
    parts: list[tuple[Population, Rows, Rows]]


def get_values(agents: Iterable[Swimmer], name: str) -> np.ndarray:
    """Return one attribute of many swimmers.

    Declared attributes and `heading` are copied from the store in bulk. Other properties are
    evaluated for one swimmer at a time, which is much slower.

    Args:
        agents: Swimmers of one model, such as `model.agents` or the result of `create_agents`.
        name: An attribute such as "speed", "position" or "learner.alpha".

    Returns:
        A new array with an entry for each swimmer, in order. Positions and headings have a
        column for each dimension of the model, and other vectors have three.

    Raises:
        InputError: An agent is not a swimmer of the model, or lacks the attribute.
    """  # noqa: DOC501
    selection, arrays = _select(agents), []
    for population, rows, _ in selection.parts:
        path = _get_path(population, name)
        if population.stores(path):
            values = population.get_values(path, rows)
            is_boolean = population.layout.columns[path].kind == "bool"
            arrays.append(values != 0 if is_boolean else values)
            continue
        try:
            values = np.array([*map(operator.attrgetter(name), population.get_swimmers(rows))])
        except AttributeError:
            raise _make_attribute_error(population, name) from None
        arrays.append(values[:, : population.prototype.dims] if name == "location" else values)
    if len(arrays) <= 1:
        return arrays[0] if arrays else np.zeros(0)
    result = np.empty((selection.size, *arrays[0].shape[1:]), np.result_type(*arrays))
    for (_, _, indices), values in zip(selection.parts, arrays, strict=True):
        result[indices] = values
    return result


def set_values(agents: Iterable[Swimmer], name: str, values: ArrayLike) -> None:
    """Assign a declared attribute, or `heading`, of many swimmers.

    Args:
        agents: Swimmers of one model, such as `model.agents` or the result of `create_agents`.
        name: An attribute such as "speed", "position" or "learner.alpha".
        values: One value for each swimmer, in order, or one for all.

    Raises:
        InputError: The attribute is unknown, or a value is invalid. Nothing is then changed.
    """  # noqa: DOC501
    selection = _select(agents)
    array, count, updates = np.asarray(values), selection.size, []
    for population, rows, indices in selection.parts:
        path = _get_path(population, name)
        prefix, _, last = path.rpartition(".")
        prototype = population.prototype
        if not population.stores(path) or (path.endswith("_id") and path != name):
            raise _make_attribute_error(population, name)
        owner = operator.attrgetter(prefix)(prototype) if prefix else prototype
        attribute = owner._declared[last]
        if array.ndim == (attribute.kind == "vec"):
            array = np.broadcast_to(array, (count, *array.shape))
        if array.shape[:1] != (count,):
            raise InputError(f"{name} has shape {array.shape}, but there are {count} swimmers.")
        updates.append((population, path, rows, attribute.validate_column(owner, array[indices])))
        if path == "_heading" and not updates[-1][-1].any(axis=1).all():
            raise InputError(
                f"{type(prototype).__name__}.heading is zero, but must be a direction."
            )
    previous = [population.get_values(path, rows) for population, path, rows, _ in updates]
    try:
        for population, path, rows, column in updates:
            _assign_column(population, path, rows, column)
    except InputError:
        for (population, path, rows, _), column in zip(updates, previous, strict=True):
            population.set_values(path, column, rows)
        raise


def _get_path(population: Population, name: str) -> str:
    aliases = STORED_NAMES | {"heading": "_heading", "unique_id": "_id", "parent_id": "_parent_id"}
    return name if population.stores(name) else aliases.get(name, name)


def _assign_column(population: Population, path: str, rows: Rows, values: np.ndarray) -> None:
    model = population.model
    if path == "_heading":
        values = values / np.linalg.norm(values, axis=1, keepdims=True)
        if model.domain.dims == 3:
            normals = _make_perpendicular(population.get_values("_normal", rows), values)
            population.set_values("_normal", normals, rows)
    population.set_values(path, values, rows)
    # Validating a swimmer takes microseconds, so only those with extreme values are validated,
    # unless the valid values do not form an interval.
    if path == "sensor.interval":
        samples = np.unique(values, return_index=True)[1]
    elif path.endswith("position") and model._has_obstacles:
        samples = np.arange(len(values))
    else:
        samples = np.unique([values.argmin(axis=0), values.argmax(axis=0)])
    for swimmer in population.get_swimmers(samples if isinstance(rows, slice) else rows[samples]):
        validate_swimmer(swimmer)


def _make_perpendicular(normals: np.ndarray, headings: np.ndarray) -> np.ndarray:
    normals = normals - headings * (normals * headings).sum(axis=1, keepdims=True)
    axes = np.where(abs(headings[:, :1]) < 0.5, Vec(1, 0, 0), Vec(0, 1, 0))
    is_degenerate = np.linalg.norm(normals, axis=1, keepdims=True) < 1e-3
    normals = np.where(is_degenerate, np.cross(headings, axes), normals)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _make_attribute_error(population: Population, name: str) -> InputError:
    cls = type(population.prototype)
    names = ["heading", *filter(population.stores, cls._parameters())]
    return make_unknown_name_error(f"numeric attribute of {cls.__name__}", name, names)


def _select(agents: Iterable[Swimmer]) -> _Selection:
    """Find the rows of `agents`, or reuse the result for an unchanged collection."""
    if not isinstance(agents, AbstractAgentSet):
        return _find_rows(list(agents))
    members = getattr(agents._agents, "data", agents._agents)
    first = next(iter(members), None)  # iterating over a weak set would copy all of it first
    first = first() if isinstance(first, weakref.ref) else first
    if not isinstance(first, Swimmer):
        return _find_rows(list(agents))
    model = first.model
    # The token changes whenever the members or their order may have changed. A shuffle or a sort
    # replaces the set's dict, and adding or removing an agent of the model clears the cache.
    if agents is model.agents or agents is model.agents_by_type.get(type(first)):
        token: object = len(agents)
    else:
        token = agents.version if isinstance(agents, SwimmerSet) else list(members)
    cached = model._selections.get(id(agents))
    if isinstance(cached, tuple) and cached[0] is members and cached[1] == token:
        return cached[2]
    if len(model._selections) >= MAX_CACHED_SELECTIONS:
        model._selections.clear()
    selection = _find_rows(list(agents))
    model._selections[id(agents)] = members, token, selection
    return selection


def _find_rows(swimmers: list[Swimmer]) -> _Selection:
    if not swimmers:
        return _Selection(0, [])
    populations = swimmers[0].model.populations if isinstance(swimmers[0], Swimmer) else []
    indices = {id(population._store): index for index, population in enumerate(populations)}
    owners = np.array([indices.get(id(getattr(s, "_store", None)), -1) for s in swimmers])
    if owners.min() < 0:
        raise InputError(
            f"{swimmers[owners.argmin()]!r} is not a swimmer, was removed, or belongs to another "
            "model. Pass the swimmers of one model, such as model.agents_by_type[YourSwimmer]."
        )
    all_rows, used, parts = np.array([swimmer._row for swimmer in swimmers]), np.unique(owners), []
    for index in used:
        selected = np.flatnonzero(owners == index) if len(used) > 1 else ALL_ROWS
        population, rows = populations[index], all_rows[selected]
        is_whole = np.array_equal(rows, np.arange(population.row_count))
        parts.append((population, ALL_ROWS if is_whole else rows, selected))
    return _Selection(len(swimmers), parts)
