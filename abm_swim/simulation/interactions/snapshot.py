"""The attributes that swimmers can read of their neighbours, and the code that copies them."""

import collections
import contextlib
import copy
import math
import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from abm_swim.engine.generated import define_function, function_factory
from abm_swim.engine.labels import decode_label
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.simulation.hook_analysis import find_attribute_names, find_neighbor_attributes

if TYPE_CHECKING:
    from abm_swim.simulation.population import Population
    from abm_swim.simulation.swimmer import Swimmer

PLANAR_PROPERTIES = {"heading", "normal", "location", "displacement", "force"}
SCOPE = {"__name__": __name__, "Vec": Vec, "inf": math.inf, "nan": math.nan}


class SnapshotField(NamedTuple):
    """An attribute of a neighbour. `kind` is "bool", "int", "float", "label" or "vec"."""

    name: str
    kind: str
    width: int = 1


def define_snapshot(populations: Sequence[Population]) -> tuple[SnapshotField, ...]:
    """Find the attributes that any `interact_with` reads of its neighbour.

    Args:
        populations: All swimmers of a model. Each must have every attribute that is read.

    Returns:
        The fields of a row of the snapshot. The first is the position.

    Raises:
        InputError: A class lacks an attribute, or its value is neither a number nor a `Vec`.
    """
    prototypes = [population.prototype for population in populations]
    fields = {"position": SnapshotField("position", "vec", prototypes[0].dims)}
    for population in populations:
        cls = type(population.prototype)
        required, is_passed_on = find_neighbor_attributes(cls)
        optional = find_attribute_names(population.layout) if is_passed_on else ()
        for name in sorted({*required, *optional} - fields.keys()):
            variants = [_describe_field(prototype, name) for prototype in prototypes]
            if field := _merge_fields(variants):
                fields[name] = field
            elif name in required:
                other = prototypes[variants.index(None) if None in variants else -1]
                raise InputError(
                    f"{cls.__name__}.interact_with reads other.{name}, but a "
                    f"{type(other).__name__} can be a neighbour too, and has no such number or "
                    f"Vec. Declare `{name}` with the same type in every class of the model."
                )
    return tuple(fields.values())


def _merge_fields(variants: list[SnapshotField | None]) -> SnapshotField | None:
    fields = [field for field in variants if field is not None]
    kinds = {field.kind for field in fields}
    if len(fields) < len(variants) or (len(kinds) > 1 and "vec" in kinds):
        return None
    return max(fields, key=lambda field: (field.width, field.kind == "float", field.kind == "int"))


def _describe_field(prototype: Swimmer, name: str) -> SnapshotField | None:
    if name in ("group", "unique_id"):
        return SnapshotField(name, "label" if name == "group" else "int")
    if name.startswith("_") or not hasattr(type(prototype), name):
        return None
    value: object = 0.0
    with contextlib.suppress(ArithmeticError, ValueError):  # a property may need `start` to run
        value = getattr(copy.copy(prototype), name, None)
    if isinstance(value, Vec):
        declared = prototype._declared.get(name)
        is_planar = declared.in_plane if declared else name in PLANAR_PROPERTIES
        return SnapshotField(name, "vec", prototype.dims if is_planar else 3)
    if isinstance(value, bool | np.bool_):
        return SnapshotField(name, "bool")
    # A property that returns an int now may return a float later.
    is_integer = isinstance(value, numbers.Integral) and (
        name in ("neighbor_count", "parent_id")
        or not isinstance(getattr(type(prototype), name), property)
    )
    if isinstance(value, numbers.Real):
        return SnapshotField(name, "int" if is_integer else "float")
    return None


@function_factory
def make_snapshot_writer(fields: tuple[SnapshotField, ...]) -> Callable[..., None]:
    """Generate `write(swimmer, snapshot, start)`, which fills one row."""
    paths = []
    for name, kind, width in fields:
        stored = {"group": "_group_code", "unique_id": "_id"}.get(name, name)
        paths += [f"{name}.{axis}" for axis in "xyz"[:width]] if kind == "vec" else [stored]
    lines = [f"    snapshot[start + {i}] = swimmer.{path}" for i, path in enumerate(paths)]
    return define_function("\n".join(["def write(swimmer, snapshot, start):", *lines]), SCOPE)


@function_factory
def make_snapshot_reader(fields: tuple[SnapshotField, ...]) -> Callable[..., Any]:
    """Generate `read(snapshot, start)`, which returns one row as a named tuple."""
    templates = {"bool": "{} != 0", "int": "int({})", "float": "{}", "vec": "Vec({})"}
    templates["label"] = "decode_label({})"
    arguments, column = [], 0
    for _, kind, width in fields:
        cells = (f"float(snapshot[np.uint64(start + {column + i})])" for i in range(width))
        arguments.append(templates[kind].format(", ".join(cells)))
        column += width
    neighbor = collections.namedtuple("Neighbor", [field.name for field in fields])  # type: ignore[misc]
    source = f"def read(snapshot, start): return Neighbor({', '.join(arguments)})"
    scope = {"Neighbor": neighbor, "decode_label": decode_label, "np": np}
    return define_function(source, SCOPE | scope)


@function_factory
def make_accumulator_reset(initial_values: tuple[tuple[str, str], ...]) -> Callable[[Any], None]:
    """Generate `reset(swimmer)` from the name and the source text of each initial value."""
    lines = [f"    swimmer.{name} = {value}" for name, value in initial_values]
    return define_function("\n".join(["def reset(swimmer):", *lines]), SCOPE)


def get_accumulator_reset(prototype: Swimmer) -> Callable[[Any], None]:
    """Return the function that resets all accumulators of swimmers like `prototype`."""
    values = []
    for name, attribute in prototype._declared.items():
        if attribute.accumulates:
            value = attribute.validate_value(prototype, attribute.default)
            values.append((name, f"Vec{tuple(value)}" if attribute.kind == "vec" else repr(value)))
    return make_accumulator_reset(tuple(values))
