"""The values of many parts of one layout, in blocks of columns."""

import copy
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.engine.attribute import COLUMN_KINDS, Attribute, format_non_integer_error
from abm_swim.engine.layout import (
    DTYPES,
    LANES,
    Layout,
    get_layout,
    iter_column_attributes,
    pack_values,
)
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, SimulationError

Rows = np.ndarray | slice
ALL_ROWS = slice(None)


class Store:
    """Column storage for parts. A part that is bound to a row reads and writes that row.

    Attributes:
        data: The scalars, indexed by block, column and lane.
        tables: For each array attribute, its arrays stacked along the first axis.
        shared: The paths of the array attributes of which all rows use one copy.
        count: The number of rows.
        running: Whether hooks are running, whose assignments are not validated.
        on_assign: Called with the row and the path after any other assignment.
    """

    def __init__(self, prototype: Part, look_up: Callable[[str], Part]) -> None:
        self.layout: Layout = get_layout(prototype)
        self.look_up = look_up
        self.count = 0
        self.running = False
        self.on_assign: Callable[[int, str], None] | None = None
        arrays = [
            (path, owner, name)
            for path, owner, name in iter_column_attributes(prototype)
            if owner._attributes()[name].kind == "array"
        ]
        self.shared = {path for path, owner, name in arrays if owner._shares(name)}
        self.tables = {path: owner.__dict__[name][None].copy() for path, owner, name in arrays}
        self._allocate(1)

    def _allocate(self, block_count: int) -> None:
        size = block_count * self.layout.width * LANES
        raw = np.zeros(size + 8)
        flat = raw[-raw.ctypes.data % 64 // 8 :][:size]  # aligned to cache lines
        self.data = flat.reshape(block_count, self.layout.width, LANES)
        self._cells: dict[str, Any] = {
            kind: flat.view(DTYPES.get(kind, float)).data for kind in COLUMN_KINDS
        }

    @property
    def bytes_per_row(self) -> int:
        """The memory that one more row takes."""
        own = sum(table[0].nbytes for p, table in self.tables.items() if p not in self.shared)
        return 8 * self.layout.width + own

    def grow(self, count: int) -> np.ndarray:
        """Append `count` rows, and return their indices."""
        rows = np.arange(self.count, self.count + count)
        self.count += count
        if self.count > len(old := self.data) * LANES:
            self._allocate(max(-(-self.count // LANES), 2 * len(old)))
            self.data[: len(old)] = old
        for path, table in self.tables.items():
            if path not in self.shared and len(table) < self.count:
                grown = np.zeros((max(self.count, 2 * len(table)), *table.shape[1:]))
                grown[: len(table)] = table
                self.set_tables(path, grown, np.arange(self.count))
        return rows

    def fill(self, rows: np.ndarray, prototype: Part) -> None:
        """Give `rows` the values of an unbound part."""
        self.data[rows // LANES, :, rows % LANES] = pack_values(prototype, self.layout)
        for path, owner, name in iter_column_attributes(prototype):
            if path in self.shared:
                self._set_table_addresses(path, rows, np.zeros_like(rows))
            elif path in self.tables:
                if owner.__dict__[name].any() or self.tables[path][rows].any():
                    self.tables[path][rows] = owner.__dict__[name]  # unwritten zeros take no memory
                self._set_table_addresses(path, rows, rows)

    def copy_rows(self, sources: np.ndarray, targets: np.ndarray) -> None:
        """Give each of `targets` the values of the corresponding row in `sources`."""
        values = self.data[sources // LANES, :, sources % LANES]
        self.data[targets // LANES, :, targets % LANES] = values
        for path in self.tables.keys() - self.shared:
            self.tables[path][targets] = self.tables[path][sources]
            self._set_table_addresses(path, targets, targets)

    def set_tables(self, path: str, tables: np.ndarray, indices: np.ndarray) -> None:
        """Replace the arrays at `path`. Row `i` then uses `tables[indices[i]]`."""
        self.tables[path] = np.ascontiguousarray(tables, dtype=float)
        self._set_table_addresses(path, np.arange(self.count), indices)

    def get_table_indices(self, path: str, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Return the index in `tables[path]` of the array that each row uses."""
        return self.get(path, rows)[:, -1]

    def _set_table_addresses(self, path: str, rows: np.ndarray, indices: np.ndarray) -> None:
        table = self.tables[path]
        cells = np.empty((len(rows), table.ndim + 1), dtype=np.int64)
        cells[:, 0] = table.ctypes.data + indices * table[0].nbytes
        cells[:, 1:-1], cells[:, -1] = table.shape[1:], indices
        self.set(path, cells, rows)

    def _get_columns(self, path: str) -> np.ndarray:
        slot = self.layout.columns[path]
        cells = self.data[: -(-self.count // LANES)].view(DTYPES.get(slot.kind, float))
        if slot.kind in ("vec", "numbers", "array"):
            return cells[:, slot.offset : slot.offset + slot.size].swapaxes(1, 2)
        return cells[:, slot.offset]

    def _is_sparse(self, rows: Rows) -> bool:
        """Return whether indexing `rows` is faster than copying their whole column."""
        return isinstance(rows, np.ndarray) and len(rows) < 256 + self.count // 8

    def get(self, path: str, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Return a copy of one attribute, with an entry for each of `rows`."""
        cells = self._get_columns(path)
        if self._is_sparse(rows):
            return cells[np.divmod(rows, LANES)]  # type: ignore[arg-type]
        return cells.copy().reshape(-1, *cells.shape[2:])[: self.count][rows]

    def set(self, path: str, values: ArrayLike, rows: Rows = ALL_ROWS) -> None:
        """Write one attribute of `rows`, without validation."""
        cells = self._get_columns(path)
        if self._is_sparse(rows):
            cells[np.divmod(rows, LANES)] = values  # type: ignore[arg-type]
            return
        column = np.zeros(cells.shape, cells.dtype) if rows is ALL_ROWS else cells.copy()
        column.reshape(-1, *cells.shape[2:])[: self.count][rows] = values
        cells[...] = column

    def set_scalars(self, values: Mapping[str, float], rows: np.ndarray) -> None:
        """Give all `rows` one value for each of several scalar attributes."""
        blocks, lanes = np.divmod(rows, LANES)
        slots = [self.layout.columns[path] for path in values]
        words = [
            value if slot.kind in DTYPES else struct.unpack("q", struct.pack("d", value))[0]
            for slot, value in zip(slots, values.values(), strict=True)
        ]
        offsets = [slot.offset for slot in slots]
        self.data.view(np.int64)[blocks[:, None], offsets, lanes[:, None]] = words

    def iter_state(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the entries of `state_dict` one at a time, without copying the tables."""
        for path in self.layout.columns:
            if path in self.tables:
                indices = self.get_table_indices(path)
                yield f"{path}.index", indices
                yield path, self.tables[path][: indices.max(initial=0) + 1]
            else:
                yield path, self.get(path)

    def state_dict(self) -> dict[str, np.ndarray]:
        """Return a copy of all values by path. It contains no addresses."""
        return {path: values.copy() for path, values in self.iter_state()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Replace all values with those of a `state_dict` that has `count` rows."""
        for path in self.layout.columns:
            if path in self.tables:
                self.set_tables(path, np.array(state[path]), state[f"{path}.index"])
            else:
                self.set(path, state[path])

    def __getstate__(self) -> dict[str, object]:
        excluded = ("data", "_cells", "tables")
        state = {name: value for name, value in vars(self).items() if name not in excluded}
        return state | {"tables": dict.fromkeys(self.tables), "values": dict(self.iter_state())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = state.pop("values")
        vars(self).update(state)
        self._allocate(max(1, -(-self.count // LANES)))
        self.load_state_dict(values)

    def subset(self, rows: np.ndarray) -> Store:
        """Return a new store that holds copies of `rows`."""
        other = object.__new__(Store)
        vars(other).update(vars(self), count=len(rows), tables={}, on_assign=None, running=False)
        other._allocate(max(1, -(-len(rows) // LANES)))
        new_rows = np.arange(len(rows))
        other.data[new_rows // LANES, :, new_rows % LANES] = self.data[
            rows // LANES, :, rows % LANES
        ]
        for path, tables in self.tables.items():
            indices = self.get_table_indices(path, rows)
            if path in self.shared:
                other.set_tables(path, tables.copy(), indices)
            else:
                other.set_tables(path, tables[indices], new_rows)
        return other

    def bind(self, part: Part, row: int, layout: Layout | None = None, path: str = "") -> None:
        """Make `part` read and write `row`. A nested part gives its `layout` and its `path`."""
        layout = layout or self.layout
        first = path and next(iter(layout.columns), None)
        offset = self.layout.columns[path + first].offset if first else 0
        base = (row // LANES * self.layout.width + offset) * LANES + row % LANES
        previous = part._store
        part.__dict__.update(_store=self, _layout=layout, _row=row, _base=base, _path=path)
        for name, slot in layout.slots.items() if previous else ():
            if slot.kind == "part" and (inner := part.__dict__[name])._store is previous:
                self.bind(inner, row, slot.content, f"{path}{name}.")

    @staticmethod
    def copy_part[P: Part](part: P) -> P:
        """Return a copy of a bound part that is bound to a store of its own."""
        duplicate = copy_without_columns(part)
        for name, slot in part._layout.slots.items():
            if slot.kind == "part":
                duplicate.__dict__[name] = _unbind(part.__dict__[name])
        assert part._store is not None
        part._store.subset(np.array([part._row])).bind(duplicate, 0, part._layout, part._path)
        return duplicate

    def read(self, part: Part, attribute: Attribute) -> object:
        """Return the value of one attribute of a bound part."""
        kind, offset, size, content = part._layout.slots[attribute.name]
        if kind in COLUMN_KINDS:
            cells, start = self._cells[kind], part._base + offset * LANES
            if kind == "vec":
                return Vec(*cells[start : start + size * LANES : LANES])
            if kind == "numbers":
                return tuple(cells[start : start + size * LANES : LANES])
            if kind == "array":
                return self.tables[part._path + attribute.name][cells[start + (size - 1) * LANES]]
            return bool(cells[start]) if kind == "bool" else cells[start]
        if kind == "link":
            return self.look_up(attribute.name)
        if attribute.name not in part.__dict__:
            raise AttributeError(f"{type(part).__name__}.{attribute.name} has no value yet")
        value = part.__dict__[attribute.name]
        if kind == "part" and value._store is None:  # created on first use, to keep swimmers small
            value = part.__dict__[attribute.name] = copy_without_columns(value)
            self.bind(value, part._row, content, f"{part._path}{attribute.name}.")
        return value

    def write(self, part: Part, attribute: Attribute, value: Any) -> None:
        """Set one attribute of a bound part, without checking its bounds."""
        kind, offset, size, _ = part._layout.slots[attribute.name]
        start = part._base + offset * LANES
        if kind == "float":
            self._cells[kind][start] = value
        elif kind == "int" and value % 1 != 0:
            raise SimulationError(format_non_integer_error(type(part), attribute.name))
        elif kind in ("int", "bool", "bits"):
            self._cells[kind][start] = bool(value) if kind == "bool" else int(value)
        elif kind == "vec" or (kind == "numbers" and len(value) == size):
            for index, component in enumerate((*value, 0.0)[:size]):
                self._cells[kind][start + index * LANES] = component
        elif kind == "array" and np.shape(value) == getattr(part, attribute.name).shape:
            getattr(part, attribute.name)[...] = value
        elif kind == "object" and attribute.name not in part._fixed:
            part.__dict__[attribute.name] = value
        else:
            raise InputError(
                f"{type(part).__name__}.{attribute.name} cannot be replaced or resized after the "
                "swimmer is created. Change its values instead, or create a new swimmer."
            )

    def assign(self, part: Part, attribute: Attribute, value: object) -> None:
        """Set an attribute from outside a hook, and notify `on_assign`."""
        self.write(part, attribute, value)
        if self.on_assign:
            self.on_assign(part._row, part._path + attribute.name)


def copy_without_columns[P: Part](prototype: P) -> P:
    """Return a copy of a part without the values that a store holds for it."""
    part = object.__new__(type(prototype))
    declared = prototype._attributes()
    for name, value in prototype.__dict__.items():
        if name not in declared or declared[name].kind not in COLUMN_KINDS:
            is_mutable = isinstance(value, list | dict | set)
            part.__dict__[name] = copy.copy(value) if is_mutable else value
    return part


def _unbind(part: Part) -> Part:
    """Return a copy of a nested part that `Store.read` binds on first use."""
    duplicate = copy_without_columns(part)
    duplicate.__dict__.pop("_store", None)
    for name, attribute in part._attributes().items():
        if attribute.kind == "part":
            duplicate.__dict__[name] = _unbind(part.__dict__[name])
    return duplicate
