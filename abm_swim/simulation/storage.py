"""The rows of a population's store, and the Mesa agents that are bound to them."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from mesa.experimental.continuous_space import ContinuousSpaceAgent
from numpy.typing import ArrayLike

from abm_swim.engine.layout import Layout
from abm_swim.engine.part import Part
from abm_swim.engine.store import ALL_ROWS, Rows, Store, copy_without_columns
from abm_swim.simulation.coupling import FEATURE_PATHS, Features, detect_features
from abm_swim.simulation.episode import SCRATCH_PATHS, Status
from abm_swim.simulation.faults import validate_swimmer
from abm_swim.simulation.interactions.interactor import PAIR_SCRATCH_PATHS

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

UNSAVED_PATHS = {*SCRATCH_PATHS, *PAIR_SCRATCH_PATHS}
EMPTY_ROW_VALUES = {
    "episode.status": Status.EMPTY,
    "episode.output_index": -1,
    "episode.decision_pending": 0,
}
RNG_PATHS = ("rng._a", "rng._b", "rng._c")


class SwimmerStorage:
    """The base class of `Population` that stores swimmers. It does not advance them.

    Attributes:
        prototype: An unbound swimmer with the class and the constants of all rows.
        swimmers: The agent of each row; None for an empty row.
        has_new_episodes: Whether a swimmer may not yet have taken its episode's first reading.
        row_version: Changes whenever rows are allocated.
        has_external_changes: Whether a status or a value changed since the kernel last ran.
    """

    def __init__(self, model: SwimModel, prototype: Swimmer) -> None:
        self.model, self.prototype, self.group = model, prototype, prototype.group
        self.swimmers: list[Swimmer | None] = []
        self.has_external_changes = self.has_new_episodes = True
        self._store = Store(prototype, self._get_linked_part)
        self._store.on_assign = self._handle_assignment
        self._unvalidated_rows: set[int] = set()
        # By path, the rows that were assigned a value before the start of their episode.
        self._preassigned_rows: dict[str, list[np.ndarray]] = {}
        self._free_rows: list[int] = []
        self._reserved_rows: set[int] = set()  # keep a removed swimmer's values, and are not reused
        self.row_version = 0
        self._features: Features | None = None

    def _get_linked_part(self, name: str) -> Part:
        return self.model if name == "model" else self.model.fields[name]

    @property
    def rows(self) -> np.ndarray:
        """The indices of the rows that hold a swimmer."""
        return np.flatnonzero(self._store.get("episode.status") != Status.EMPTY)

    @property
    def features(self) -> Features:
        """What these swimmers can do."""
        if self._features is None:
            self._features = detect_features(self)
        return self._features

    @property
    def layout(self) -> Layout:
        """The class, the constants and the columns of these swimmers."""
        return self._store.layout

    @property
    def row_count(self) -> int:
        """The number of rows, empty ones included."""
        return self._store.count

    @property
    def bytes_per_row(self) -> int:
        """The memory that one more swimmer takes in the store."""
        return self._store.bytes_per_row

    @property
    def is_running_hooks(self) -> bool:
        """Whether hooks are running in Python."""
        return self._store.running

    def get_swimmers(self, rows: Rows) -> list[Swimmer]:
        """Return the agents of those `rows` that are not empty."""
        indices = range(self.row_count)[rows] if isinstance(rows, slice) else rows.tolist()
        return [swimmer for row in indices if (swimmer := self.swimmers[row]) is not None]

    def holds(self, swimmer: Swimmer) -> bool:
        """Return whether `swimmer` is bound to a row of this population."""
        return swimmer._store is self._store

    def get_ids(self, rows: Rows) -> np.ndarray:
        """Return the `unique_id` of the swimmer in each of `rows`."""
        return self._store.get("_id", rows)

    def get_parent_ids(self, rows: np.ndarray) -> np.ndarray:
        """Return the `unique_id` of the parent of each of `rows`; -1 where there is none."""
        return self._store.get("_parent_id", rows)

    def stores(self, path: str) -> bool:
        """Return whether `get_values` accepts `path`."""
        return path in self._store.layout.columns and path not in self._store.tables

    def get_status(self, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Return the `Status` of each of `rows`."""
        return self._store.get("episode.status", rows)

    def get_values(self, path: str, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Return a declared attribute, such as "speed" or "sensor.interval", for `rows`."""
        return self._store.get(path, rows)

    def set_values(self, path: str, values: ArrayLike, rows: Rows) -> None:
        """Assign validated values to a declared attribute of `rows`, as from outside a hook."""
        slot, values = self._store.layout.columns[path], np.asarray(values)
        self._store.set(path, values[..., : slot.size] if slot.kind == "vec" else values, rows)
        self._store.set("episode.substeps_stale", 1, rows)
        if path in FEATURE_PATHS:
            self._invalidate_features()
        if self.has_new_episodes:
            status = self._store.get("episode.status", rows)
            is_starting = (status == Status.PLACED) | (status == Status.UNPLACED)
            if is_starting.any():
                starting = np.arange(self.row_count)[rows][is_starting]
                self._preassigned_rows.setdefault(path, []).append(starting)
        self.has_external_changes = self.model.space.is_stale = True

    def _handle_assignment(self, row: int, path: str) -> None:
        swimmer = self.swimmers[row]
        assert swimmer is not None
        with self._run_hooks():
            swimmer.episode.substeps_stale = 1
            if swimmer.episode.status in (Status.PLACED, Status.UNPLACED) and self.stores(path):
                self._preassigned_rows.setdefault(path, []).append(np.array([row]))
        if path in FEATURE_PATHS:
            self._invalidate_features()
        self._unvalidated_rows.add(row)
        self.has_external_changes = True

    def _invalidate_features(self) -> None:
        self._features = None
        self.model.invalidate_features()

    def validate_assignments(self) -> None:
        """Validate the swimmers that were assigned a value since the last call."""
        if self._unvalidated_rows:
            for swimmer in self.get_swimmers(np.array(sorted(self._unvalidated_rows))):
                validate_swimmer(swimmer)
            self._unvalidated_rows.clear()

    @contextlib.contextmanager
    def _run_hooks(self) -> Iterator[None]:
        was_running, self._store.running = self._store.running, True
        try:
            yield
        finally:
            self._store.running, self.model.space.is_stale = was_running, True

    def seed(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Give each of `rows` a new random generator, seeded from `rng`."""
        words = rng.integers(2**64, size=(len(rows), len(RNG_PATHS)), dtype=np.uint64)
        for path, word in zip(RNG_PATHS, words.T, strict=True):
            self._store.set(path, word, rows)
        self._store.set("rng._count", 1, rows)

    def _allocate_rows(self, count: int) -> np.ndarray:
        """Return the `count` lowest free rows. The store grows if there are too few."""
        self._free_rows.sort()
        reused, self._free_rows = self._free_rows[:count], self._free_rows[count:]
        appended = self._store.grow(count - len(reused))
        self.swimmers += [None] * len(appended)
        self.row_version += 1
        return np.concatenate([np.array(reused, dtype=int), appended])

    def _bind_swimmers(self, swimmers: Sequence[Swimmer], rows: np.ndarray, source: Part) -> None:
        """Bind `swimmers` to `rows`, and give them the Python attributes of `source`."""
        common = vars(copy_without_columns(source)) | {"_population": self}
        mutable = [n for n, v in common.items() if isinstance(v, list | dict | set)]
        mutable = [name for name in mutable if name != "actions"]
        for swimmer, row in zip(swimmers, rows.tolist(), strict=True):
            swimmer.__dict__.update(common)
            for name in mutable:
                swimmer.__dict__[name] = copy.copy(common[name])
            self._store.bind(swimmer, row)
            self.swimmers[row] = swimmer

    def _create_agents(self, rows: np.ndarray) -> list[Swimmer]:
        """Bind a new agent to each of `rows`, without registering it with Mesa."""
        swimmers = [object.__new__(type(self.prototype)) for _ in rows]
        self._bind_swimmers(swimmers, rows, self.prototype)
        return swimmers

    def _register_agents(self, rows: np.ndarray) -> None:
        swimmers = self.get_swimmers(rows)
        for swimmer in swimmers:
            ContinuousSpaceAgent.__init__(swimmer, self.model.space, self.model)
        self._store.set("_id", [swimmer.unique_id for swimmer in swimmers], rows)

    def remove_rows(self, rows: np.ndarray) -> None:
        """Remove swimmers from the model. Their agents keep a copy of their values."""
        if not len(rows):
            return
        if self.model.on_remove:
            self.model.on_remove(self, rows)  # type: ignore[arg-type]
        detached = self._store.subset(rows)
        for index, swimmer in enumerate(self.get_swimmers(rows)):
            self.swimmers[swimmer._row] = None
            detached.bind(swimmer, index)
            if swimmer.space is not None:  # a copy is not registered
                ContinuousSpaceAgent.remove(swimmer)
        self._store.set_scalars(EMPTY_ROW_VALUES, rows)
        self._free_rows += [row for row in rows.tolist() if row not in self._reserved_rows]

    def iter_state(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the entries of `state_dict` one at a time, so that they need little memory."""
        yield from (item for item in self._store.iter_state() if item[0] not in UNSAVED_PATHS)
        for path, rows in self._preassigned_rows.items():
            yield f"preassigned/{path}", np.concatenate(rows)
        yield "has_external_changes", np.array(self.has_external_changes)

    def state_dict(self) -> dict[str, np.ndarray]:
        """Return a copy of everything that determines how these swimmers continue."""
        return {key: values.copy() for key, values in self.iter_state()}

    def load_state_dict(self, state: Mapping[str, np.ndarray], strict: bool = True) -> None:
        """Restore a `state_dict`.

        Args:
            state: The state of a population with the same layout.
            strict: With False, attributes that `state` lacks keep their current values.

        Raises:
            ValueError: `state` belongs to other swimmers.
        """
        values = {key: array for key, array in state.items() if "/" not in key}
        has_external_changes = bool(values.pop("has_external_changes"))
        if self in self.model.populations and (self.features.spawns or self.features.removes):
            self._restore_agents(values)
        current = dict(self._store.iter_state())
        values = {p: v for p, v in current.items() if p in UNSAVED_PATHS or not strict} | values
        if differing := values.keys() ^ current.keys():
            raise ValueError(f"it and the swimmers differ in {', '.join(sorted(differing))}")
        for path, array in current.items():
            axes = slice(path in self._store.tables, None)  # the number of tables may differ
            if (values[path].shape[axes], values[path].dtype) != (array.shape[axes], array.dtype):
                raise ValueError(f"{path} has another size or type")
        self._store.load_state_dict(values)
        self._invalidate_features()
        self.row_version, self.has_new_episodes = self.row_version + 1, True
        self._preassigned_rows = {
            path: [rows]
            for key, rows in state.items()
            if self.stores(path := key.partition("/")[2])
        }
        self.has_external_changes, self.model.space.is_stale = has_external_changes, True

    def _restore_agents(self, state: Mapping[str, np.ndarray]) -> None:
        """Remove and create agents, so that each row has the swimmer that it has in `state`."""
        if "_id" not in state or (added_count := len(state["_id"]) - self.row_count) < 0:
            return
        self.swimmers += [None] * len(self._store.grow(added_count))
        ids = np.where(state["episode.status"] == Status.EMPTY, 0, state["_id"])
        current_ids = [swimmer.unique_id if swimmer else 0 for swimmer in self.swimmers]
        self.remove_rows(np.flatnonzero((ids != current_ids) & (np.array(current_ids) > 0)))
        rows = np.flatnonzero((ids != current_ids) & (ids > 0))
        for swimmer, unique_id in zip(self._create_agents(rows), ids[rows].tolist(), strict=True):
            ContinuousSpaceAgent.__init__(swimmer, self.model.space, self.model)
            swimmer.unique_id = unique_id
        self._free_rows = np.flatnonzero(ids == 0).tolist()

    def get_row_state(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the values of `rows`, except arrays."""
        paths = filter(self.stores, self._store.layout.columns)
        return {path: self._store.get(path, rows) for path in paths}

    def set_row_state(self, rows: np.ndarray, state: Mapping[str, np.ndarray]) -> None:
        """Restore what `get_row_state` returned for `rows`, unless a row is now empty."""
        is_used = self._store.get("episode.status", rows) != Status.EMPTY
        for path, values in state.items():
            self._store.set(path, values[is_used], rows[is_used])
        self.has_external_changes = self.model.space.is_stale = True
