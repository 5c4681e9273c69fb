"""Swimmers that share a class, a layout and a group, and therefore run in one kernel."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, cast

import numpy as np

from abm_swim.engine.store import ALL_ROWS, Rows, Store
from abm_swim.learners.fixed import encode_policy
from abm_swim.learners.network import Network
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.policy import Policy
from abm_swim.learners.qlearner import QLearner
from abm_swim.sensors.settings import match_sensor_settings
from abm_swim.simulation.episode import Status
from abm_swim.simulation.lifecycle import LifecycleStorage

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

Q_TABLE, Q_SNAPSHOTS = "learner.q", "learner._snapshots"
EPISODE_COUNTERS = ("reward", "decisions", "arrival_time", "outcome", "streak")
EPISODE_TOTALS = (*EPISODE_COUNTERS, "duration", "start_time", "learning_steps")


class Population(LifecycleStorage):
    """The episodes and the policies of swimmers of one kind.

    No code outside this class and its base classes accesses the store.
    """

    def __init__(self, model: SwimModel, prototype: Swimmer, learner: object) -> None:
        super().__init__(model, prototype)
        self._shared_learner = learner if self.shares_policy else None
        store = self._store
        self._key = (
            *(store.layout, self.group, type(prototype.learner)),
            *(prototype.learner.states, prototype.learner.actions),
            {p: (t.shape, p in store.shared and t.tobytes()) for p, t in store.tables.items()},
        )

    def matches(self, other: Population) -> bool:
        """Return whether the swimmers of `other` can be stored in this population."""
        return self._key == other._key and self._shared_learner is other._shared_learner

    def add(
        self,
        swimmers: list[Swimmer],
        prototype: Swimmer,
        columns: Mapping[str, np.ndarray],
        assigned_names: Iterable[str],
    ) -> None:
        """Give each swimmer a row, a random generator and a position, and register it with Mesa.

        Args:
            swimmers: Uninitialised instances.
            prototype: The unbound swimmer whose values they get.
            columns: The attributes that have a different value for each swimmer.
            assigned_names: The attributes that the user set, which `start` must not overwrite.
        """
        rows, store, model = self._allocate_rows(len(swimmers)), self._store, self.model
        store.fill(rows, prototype)
        for path, values in columns.items():
            size = store.layout.columns[path].size
            store.set(path, values[:, :size] if values.ndim == 2 else values, rows)
        self.seed(rows, model.rng)
        store.set("time", model.clock, rows)
        self._bind_swimmers(swimmers, rows, prototype)
        for path in filter(self.stores, assigned_names):
            self._preassigned_rows.setdefault(path, []).append(rows)
        self.has_external_changes = self.has_new_episodes = True
        self._register_agents(rows)
        self._invalidate_features()
        self._place_swimmers(rows)

    def clone(self, rows: np.ndarray) -> Population:
        """Return copies of `rows`, which may repeat. They see the fields but are not agents."""
        other = Population(self.model, self.prototype, self._shared_learner)
        other._store = self._store.subset(rows)
        other._store.set("episode.total_substep_count", 0)
        other.swimmers = [None] * len(rows)  # created only if the copies run in Python
        other._features = self.features
        return other

    def copy_swimmer(self, swimmer: Swimmer) -> Swimmer:
        """Return an independent copy of `swimmer` that can `step()`, but is not in the model."""
        duplicate = self._store.copy_part(swimmer)
        other = Population(self.model, self.prototype, self._shared_learner)
        other._store, other.swimmers = cast("Store", duplicate._store), [duplicate]
        other._store.on_assign, other._features = other._handle_assignment, self.features
        other._preassigned_rows = {
            path: [np.zeros(1, dtype=int)]
            for path, rows in self._preassigned_rows.items()
            if swimmer._row in np.concatenate(rows)
        }
        duplicate._population = other
        duplicate.space = None
        return duplicate

    # Episodes

    def start_episodes(
        self, rows: np.ndarray, episode_count: float = 1, externally_controlled: bool = False
    ) -> None:
        """Start `episode_count` consecutive episodes in `rows`, at the model's current time."""
        self._store.set("episode.status", Status.UNPLACED, rows)
        for path in ("episode.decision_pending", "_offspring_count", "_is_removal_requested"):
            self._store.set(path, 0, rows)
        self._store.set("episode.remaining_episode_count", episode_count, rows)
        self._store.set("episode.externally_controlled", externally_controlled, rows)
        self._store.set("time", self.model.clock, rows)
        self.has_external_changes = self.has_new_episodes = True
        self.model._chemicals.reset_between_episodes()

    def stop_episodes(self) -> None:
        """Make every swimmer idle, and reset its count of finished episodes."""
        rows = self.rows
        self._store.set("episode.status", Status.IDLE, rows)
        for name in ("finished_episode_count", "decision_pending", "externally_controlled"):
            self._store.set(f"episode.{name}", 0, rows)
        self._store.set("time", self.model.clock, rows)
        self.has_external_changes, self._preassigned_rows = True, {}

    def submit_actions(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Give each of `rows` that awaits an action its index, or a continuous one's components."""
        is_waiting = self.get_status(rows) == Status.AWAITING_ACTION
        self._store.set("episode.status", Status.ACTION_RECEIVED, rows[is_waiting])
        rows, actions = rows[is_waiting], actions[is_waiting]
        if self.prototype._actions.is_continuous:
            size = actions.shape[1]
            values = actions[:, 0] if size == 1 else np.pad(actions, ((0, 0), (0, 3 - size)))
            self._store.set("_actions.chosen", values, rows)
            self._store.set("_actions.pending", True, rows)
        else:
            self._store.set("action", actions, rows)
        self.has_external_changes = True

    def get_readings(self, rows: np.ndarray) -> np.ndarray:
        """Return a row for each swimmer: its sensor's latest values, then its earlier ones."""
        sensor = self.prototype.sensor
        if sensor.history_length and sensor.states:
            count = len(sensor.states) * (sensor.history_length + 1)
            return self._store.get("sensor._history.window", rows)[:, :count]
        indices = range(len(sensor.states))
        paths = [f"sensor._channels{'.rest' * index}.value" for index in indices]
        return np.reshape([self._store.get(path, rows) for path in paths], (-1, len(rows))).T

    def get_totals(self, rows: Rows = ALL_ROWS) -> dict[str, np.ndarray]:
        """Return the `EPISODE_TOTALS` of the current or latest episode of `rows`."""
        totals = {name: self._store.get(f"episode.{name}", rows) for name in EPISODE_COUNTERS}
        start_time = self._store.get("episode.start_time", rows)
        end_time = np.fmin(self._store.get("episode.end_time", rows), self._store.get("time", rows))
        return totals | {
            "duration": end_time - start_time,
            "start_time": start_time,
            "learning_steps": self._store.get("episode.update_count", rows),
        }

    def assign_output_indices(self, rows: np.ndarray) -> None:
        """Make logs and trajectory buffers receive `rows`, in that order, and no others."""
        self._store.set("episode.output_index", -1)
        self._store.set("episode.output_index", np.arange(len(rows)), rows)

    def assign_snapshot_indices(self, first_index: int) -> None:
        """Give the rows consecutive indices in the snapshot of the pair pass."""
        self._store.set("_snapshot_index", first_index + np.arange(self.row_count))

    @property
    def substep_count(self) -> int:
        """The number of substeps that the current swimmers have taken."""
        return int(self._store.get("episode.total_substep_count", self.rows).sum())

    def add_substep_count(self, count: int) -> None:
        """Include the substeps of clones in `substep_count`."""
        path, first_row = "episode.total_substep_count", self.rows[:1]
        self._store.set(path, self._store.get(path, first_row) + count, first_row)

    def rescale_ticks(self, factor: float) -> None:
        """Multiply the number of ticks until each swimmer's next reading by `factor`."""
        ticks = self._store.get("episode.steps_until_reading") * factor
        ticks = np.where(ticks < 0, -1, np.ceil(ticks - 1e-9))
        self._store.set("episode.steps_until_reading", ticks)

    def invalidate_substeps(self) -> None:
        """Make every swimmer choose its substeps again before it moves."""
        self._store.set("episode.substeps_stale", 1)
        self.has_external_changes = True

    # Policies

    @property
    def has_q_tables(self) -> bool:
        """Whether the learner keeps its policy in an array named `q`."""
        return Q_TABLE in self._store.tables

    def get_q_tables(self, rows: np.ndarray) -> np.ndarray:
        """Return the table of each of `rows`, indexed by swimmer, state and action."""
        return self._store.tables[Q_TABLE][self._store.get_table_indices(Q_TABLE, rows)]

    @property
    def trains_network(self) -> bool:
        """Whether the swimmers share a network that `Train` evolves."""
        learner = self.prototype.learner
        return isinstance(learner, NeuralPolicy) and not learner.frozen

    @property
    def _parameter_path(self) -> str:
        return f"learner.{self.prototype.learner._parameter_path}"

    @property
    def has_policy_parameters(self) -> bool:
        """Whether the policy is a table or a network, and so has a flat parameter vector."""
        return self._parameter_path in self._store.tables

    def get_distinct_policy_parameters(self, rows: np.ndarray) -> np.ndarray:
        """Return a row for each distinct policy among those of `rows` and their snapshots."""
        store, paths = self._store, [self._parameter_path]
        if Q_SNAPSHOTS in store.tables and store.tables[Q_SNAPSHOTS].shape[1] > 1:
            paths.append(Q_SNAPSHOTS)
        size = store.tables[paths[0]][0].size
        tables = [store.tables[p][np.unique(store.get_table_indices(p, rows))] for p in paths]
        return np.unique(np.concatenate([table.reshape(-1, size) for table in tables]), axis=0)

    def set_policy_parameters(self, parameters: np.ndarray) -> None:
        """Give every swimmer the policy with these flat `parameters`."""
        tables = self._store.tables[self._parameter_path]
        tables[:] = parameters.reshape(tables.shape[1:])

    def share_policy_parameters(self, parameters: np.ndarray, indices: np.ndarray) -> None:
        """Make row `i` follow `parameters[indices[i]]`. It is for clones that do not learn."""
        store, path = self._store, self._parameter_path
        store.shared = store.shared | {path}
        store.set_tables(path, parameters.reshape(-1, *store.tables[path].shape[1:]), indices)
        if self.stores("learner.keep_every"):
            store.set("learner.keep_every", 0)

    def load_policy(self, policy: Policy | Network) -> None:
        """Give every swimmer the parameters, the sensor settings and any epsilon of `policy`."""
        learner, sensor, rows = self.prototype.learner, self.prototype.sensor, self.rows
        parameters = encode_policy(policy, learner)
        settings = match_sensor_settings(sensor, policy.sensor_settings)
        self.model.check_interval("The policy's sensor interval", settings.get("interval", 0.0))
        self.set_policy_parameters(parameters)
        for path, value in settings.items():
            self.set_values(f"sensor.{path}", value, rows)
        epsilon = policy.epsilon if isinstance(policy, Policy) else None
        if epsilon is not None and isinstance(learner, QLearner):
            self.set_values("learner.frozen_epsilon", epsilon, rows)
