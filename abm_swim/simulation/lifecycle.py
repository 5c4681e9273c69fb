"""Births and deaths, which swimmers request and the scheduler applies in row order."""

import contextlib
import copy
from collections.abc import Iterator

import numpy as np

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, SimulationError
from abm_swim.simulation.chemicals.storage import AccountStorage
from abm_swim.simulation.episode import Outcome, Status
from abm_swim.simulation.limits import AGENT_BYTES, validate_swimmer_count
from abm_swim.simulation.storage import RNG_PATHS
from abm_swim.support.limits import require_memory
from abm_swim.support.usercode import is_framework_module

NEWBORN_VALUES: dict[str, float] = {
    "action": -1,
    "_is_removal_requested": False,
    "episode.status": Status.SWIMMING,
    "episode.outcome": Outcome.UNFINISHED,
    "episode.reward": 0,
    "episode.last_reward": 0,
    "episode.decisions": 0,
    "episode.streak": 0,
    "episode.arrival_time": np.nan,
    "episode.end_time": np.nan,
    "episode.last_decision_state": -1,
    "episode.steps_until_reading": 0,
    "episode.total_substep_count": 0,
    "episode.update_count": 0,
    "episode.finished_episode_count": 0,
    "episode.externally_controlled": False,
    "episode.output_index": -1,
}


class LifecycleStorage(AccountStorage):
    """The base class of `Population` that adds offspring and removes dead swimmers."""

    def apply_births(self) -> None:
        """Create the offspring that swimmers have requested."""
        counts = self._store.get("_offspring_count")
        parents = np.flatnonzero((counts > 0) & (self.get_status() != Status.EMPTY))
        if len(parents):
            self._validate_growth(int(counts[parents].sum(dtype=float)))
            self._store.set("_offspring_count", 0, parents)
            self._add_offspring(np.repeat(parents, counts[parents]))

    def _validate_growth(self, birth_count: int) -> None:
        model, name = self.model, type(self.prototype).__name__
        count = len(model.agents) + birth_count
        fix = "Limit the births, for example by crowding or by a shorter run."
        prefix = f"At time {model.clock:.6g}, {name} requested {birth_count:,} offspring."
        if count > model.max_swimmers:
            raise SimulationError(
                f"{prefix} That makes {count:,} swimmers, but the limit is "
                f"{model.max_swimmers:,}. {fix} To allow more, raise the model's max_swimmers."
            )
        try:
            validate_swimmer_count(count)
            require_memory(birth_count * (2 * self.bytes_per_row + AGENT_BYTES), "They", fix)
        except InputError as error:
            raise SimulationError(f"{prefix} {error}") from None

    def _add_offspring(self, parent_rows: np.ndarray) -> None:
        """Add a copy of each of `parent_rows`, which is about to take its first reading."""
        store, rows = self._store, self._allocate_rows(len(parent_rows))
        store.copy_rows(parent_rows, rows)
        parts = {
            n: vars(self.prototype)[n] for n, s in self.layout.slots.items() if s.kind == "part"
        }
        parents = self.get_swimmers(parent_rows)
        for parent, row in zip(parents, rows.tolist(), strict=True):
            child = self.swimmers[row] = object.__new__(type(parent))
            child.__dict__.update(parent.__dict__, **parts, _store=None)  # parts bind on first use
            for name, value in parent.__dict__.items():
                if type(value) in (list, dict, set) and name != "actions":
                    child.__dict__[name] = copy.copy(value)
            store.bind(child, row)
        store.set("_parent_id", store.get("_id", rows), rows)
        self._register_agents(rows)
        words = np.array([store.get(path, rows) for path in RNG_PATHS])
        words = _mix_bits(words ^ _mix_bits(store.get("_id", rows).astype(np.uint64)))
        for path, word in zip(RNG_PATHS, words, strict=True):
            store.set(path, word, rows)
        store.set_scalars(NEWBORN_VALUES, rows)
        self.clear_accounts(rows)
        store.set("episode.start_time", times := store.get("time", rows), rows)
        store.set("episode.last_decision_time", times, rows)
        self._offset_offspring(rows, np.diff(parent_rows, prepend=-1) != 0)

    def _offset_offspring(self, rows: np.ndarray, is_first_child: np.ndarray) -> None:
        store, model = self._store, self.model
        offsets = store.get("_offspring_offset", rows)
        offsets[is_first_child] = store.get("_first_offspring_offset", rows[is_first_child])
        positions = store.get("position", rows) + offsets
        if model._has_obstacles or model._has_reflecting_edges:
            for index in np.flatnonzero(offsets.any(axis=1)).tolist():
                end, offset = Vec(*positions[index].tolist()), Vec(*offsets[index].tolist())
                contact = model.find_first_contact(end - offset, offset, model.clock)
                if contact[0] < 1 or not model.is_free(end, model.clock):
                    positions[index] = store.get("position", rows[index : index + 1])
        store.set("position", positions, rows)
        store.set(
            "episode.last_decision_position",
            np.pad(positions, [(0, 0), (0, 3 - model.domain.dims)]),
            rows,
        )

    def apply_deaths(self, first_removable_id: float) -> None:
        """End the episodes of swimmers that requested removal, after a final reading.

        Args:
            first_removable_id: Swimmers with a lower id stay in the model, idle.
        """
        store, status = self._store, self.get_status()
        is_dying = (store.get("_is_removal_requested") != 0) & (status != Status.EMPTY)
        if not len(rows := np.flatnonzero(is_dying)):
            return
        # Only these swimmers read now. The others wait until the pair pass is done.
        ticks = store.get("episode.steps_until_reading")
        store.set("episode.steps_until_reading", np.where(is_dying, 0, ticks + (ticks == 0)))
        moving = rows[status[rows] == Status.SWIMMING]
        store.set("episode.end_time", store.get("time", moving), moving)
        store.set("episode.status", Status.STOPPED, moving)
        store.set("episode.remaining_episode_count", 1, rows)
        self.run(0)
        store.set("episode.steps_until_reading", ticks)
        store.set_scalars({"_is_removal_requested": False, "episode.status": Status.IDLE}, rows)
        rows = rows[self.get_ids(rows) >= first_removable_id]
        if is_framework_module(type(self.prototype).remove.__module__):
            self.remove_rows(rows)
        else:
            for swimmer in self.get_swimmers(rows):
                swimmer.remove()

    def remove_offspring(self, first_id: int) -> None:
        """Remove the swimmers that were spawned with `first_id` or a later id."""
        rows = self.rows
        self.remove_rows(rows[(self.get_ids(rows) >= first_id) & (self.get_parent_ids(rows) >= 0)])

    @contextlib.contextmanager
    def preserve_swimmers(self, rows: np.ndarray) -> Iterator[None]:
        """On exit, put back the swimmers of `rows` that were removed, with their last values."""
        agents = {row: self.swimmers[row] for row in rows.tolist()}
        self._reserved_rows = set(agents)
        self._free_rows = [row for row in self._free_rows if row not in agents]
        try:
            yield
        finally:
            self._reserved_rows = set()
            removed = rows[self.get_status(rows) == Status.EMPTY]
            for row in removed.tolist():
                if (swimmer := agents[row]) is None:  # removed before the run was resumed
                    self._create_agents(np.array([row]))
                else:
                    self._store.bind(swimmer, row)
                    self.swimmers[row] = swimmer
            if len(removed):
                self._register_again(removed)

    def _register_again(self, rows: np.ndarray) -> None:
        """Register the agents of `rows` with Mesa under their previous ids, and make them idle."""
        model, ids, next_id = self.model, self.get_ids(rows), self.model.agent_id_counter
        self._register_agents(rows)
        for swimmer, unique_id in zip(self.get_swimmers(rows), ids.tolist(), strict=True):
            swimmer.unique_id = unique_id
        self._store.set("_id", ids, rows)
        self._store.set("episode.status", Status.IDLE, rows)
        model.agent_id_counter = next_id
        self.row_version += 1
        for agents in (model.agents, *model.agents_by_type.values()):
            agents.sort("unique_id", ascending=True, inplace=True)


def _mix_bits(words: np.ndarray) -> np.ndarray:
    """Return a hash of each 64-bit word, by the finaliser of the SplitMix64 generator."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)
