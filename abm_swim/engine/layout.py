"""The memory layout of a part. Parts with equal layouts share their compiled code."""

import functools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from abm_swim.engine.attribute import COLUMN_KINDS
from abm_swim.engine.generated import make_picklable
from abm_swim.engine.part import Part

LANES = 64  # swimmers in a block, whose values of one attribute are contiguous
DTYPES = {"int": np.int64, "bool": np.int64, "bits": np.uint64, "array": np.int64}


class Slot(NamedTuple):
    """`size` columns from `offset`. An array's columns hold its address, shape and index."""

    kind: str
    offset: int
    size: int
    content: Any = None  # a part's layout, a constant, or an array's static width


@dataclass(eq=False)
class Layout:
    """The class, the constants and the columns of a part and of the parts inside it."""

    cls: type[Part]
    slots: dict[str, Slot]
    width: int

    @functools.cached_property
    def columns(self) -> dict[str, Slot]:
        """Every slot that holds data, by its dotted path, with its offset from the start."""
        columns = {}
        for name, slot in self.slots.items():
            if slot.kind == "part":
                for path, inner in slot.content.columns.items():
                    columns[f"{name}.{path}"] = inner._replace(offset=slot.offset + inner.offset)
            elif slot.size:
                columns[name] = slot
        return columns

    def __reduce__(self) -> tuple[object, ...]:
        slots = {n: s._replace(content=make_picklable(s.content)) for n, s in self.slots.items()}
        return _intern_layout, (self.cls, slots, self.width)


_interned_layouts: dict[Hashable, Layout] = {}


def get_layout(part: Part) -> Layout:
    """Return the layout of an unbound part."""
    slots, width = {}, 0
    for name, attribute in part._attributes().items():
        value: Any = part.__dict__.get(name)
        size, content = 0, None
        if value is None and attribute.kind not in ("object", "link"):
            value = getattr(part, name)  # raises an AttributeError that names the cause
        if attribute.kind == "part":
            content = get_layout(value)
            size = content.width
        elif attribute.kind == "constant":
            content = value
        elif attribute.kind == "vec":
            size = part.dims if attribute.in_plane else 3
        elif attribute.kind in COLUMN_KINDS:
            size = np.ndim(value) + 2 if attribute.kind == "array" else np.size(value)
            content = np.shape(value)[-1] if attribute.has_static_width else None
        slots[name] = Slot(attribute.kind, width, size, content)
        width += size
    # A subclass that only presets values may name its parent, and so share its kernel.
    cls = vars(type(part)).get("_compiles_as", type(part))
    return _intern_layout(cls, slots, width)


def _intern_layout(cls: type[Part], slots: dict[str, Slot], width: int) -> Layout:
    key = [(n, s.kind, s.size, _get_constant_key(s.content)) for n, s in slots.items()]
    return _interned_layouts.setdefault((cls, *key), Layout(cls, slots, width))


def _get_constant_key(constant: Hashable) -> Hashable:
    """Return a key under which a function equals its redefinition with the same code."""
    if isinstance(constant, FunctionType) and not (constant.__closure__ or constant.__defaults__):
        return constant.__code__, id(constant.__globals__)
    return type(constant), constant


def iter_column_attributes(part: Part, prefix: str = "") -> Iterator[tuple[str, Part, str]]:
    """Yield the path, owner and name of each value that has columns, in an unbound part."""
    for name, attribute in part._attributes().items():
        if attribute.kind == "part":
            yield from iter_column_attributes(part.__dict__[name], f"{prefix}{name}.")
        elif attribute.kind in COLUMN_KINDS:
            yield prefix + name, part, name


def pack_values(part: Part, layout: Layout) -> np.ndarray:
    """Return the values of an unbound part as one row. Its arrays must outlive the row."""
    row = np.zeros(layout.width)
    for path, owner, name in iter_column_attributes(part):
        if slot := layout.columns.get(path):
            value = owner.__dict__[name]
            if slot.kind == "array":
                value = (value.ctypes.data, *value.shape, 0)
            cells = row.view(DTYPES.get(slot.kind, float))
            cells[slot.offset : slot.offset + slot.size] = (
                value[: slot.size] if slot.kind == "vec" else value
            )
    return row
