"""The base of every learner."""

from typing import Any, ClassVar, Final

import numpy as np

from abm_swim.engine.lanes import Lanes
from abm_swim.engine.part import Part
from abm_swim.engine.stream import Stream
from abm_swim.errors import InputError
from abm_swim.learners.continuous import CONTINUOUS_SPACES, ActionSpace
from abm_swim.learners.policy import StoredPolicy
from abm_swim.sensors.sensor import Sensor
from abm_swim.sensors.settings import SensorSettings, read_sensor_settings


class Learner(Part):
    """Chooses an action in each state, and may learn from what follows.

    Attributes:
        frozen: Set it to stop this learner from learning.
        shared: All swimmers created with this object use one copy of its arrays. They
            update it in turn, so that a seed repeats on any thread count.
        learning: Whether it is learning now: not frozen, and not being evaluated.
        episodes: The number of episodes that it has learnt from. Schedules depend on it.
        states: The names of the bins of each sensed quantity.
        actions: The names of the actions, or of the components of a continuous action.
    """

    hooks = ("prepare", "start", "choose", "learn", "steer", "policy")
    _fixed: ClassVar[tuple[str, ...]] = ("initial", "states", "actions")
    _parameter_path: ClassVar[str] = "q"  # the array, if it exists, that defines the policy
    learns: ClassVar[bool] = True
    frozen: bool = False
    shared: Final[bool] = False
    learning: bool = False
    episodes: float = 0.0
    states: dict[str, list[str]]
    actions: list[str]

    def _shares(self, name: str) -> bool:
        return self.shared

    def _attach(self, sensor: Sensor, action_space: ActionSpace) -> Learner:
        """Adapt to the sensor and the actions of new swimmers.

        Returns:
            The learner to use, which is normally this one.

        Raises:
            InputError: This learner cannot use them.
        """
        name = type(self).__name__
        if type(self).steer is not Learner.steer:
            return self
        if isinstance(action_space, CONTINUOUS_SPACES):
            raise InputError(
                f"A {name} chooses among named actions, but the swimmer's are {action_space}. "
                "Use NeuralPolicy(), RandomPolicy() or a Rule, or name the actions."
            )
        if self.learns and (sensor._unbinned_quantities or sensor.history_length):
            raise InputError(
                f"A {name} sees only the sensor's bins, and so neither its quantities without "
                f"bins, {sensor._unbinned_quantities}, nor its history_length of "
                f"{sensor.history_length}. Use NeuralPolicy(), or give every quantity bins, with "
                "Memory for earlier readings."
            )
        return self

    def prepare(self, states: int, actions: int) -> None:
        """Allocate any arrays, given the numbers of `states` and `actions`."""

    def start(self) -> None:
        """Reset any state at the start of an episode."""

    def choose(self, state: int, rng: Stream) -> int:
        """Return the index of the action to take in `state`, drawing randomness from `rng`."""
        raise NotImplementedError("A learner needs `def choose(self, state, rng):`.")

    def learn(self, state: int, action: int, reward: float, following: int, final: bool) -> None:
        """Learn that `action` in `state` earned `reward` and led to the state `following`."""

    def steer(self, swimmer: Any) -> None:
        """Make a decision. Override this to pass `swimmer.act` a value of your own."""
        swimmer.take(self.choose(swimmer.state, swimmer.rng))

    def _learn_from_reading(self, swimmer: Any, is_terminal: bool) -> None:
        """Begin the pending decision of `swimmer`: learn from its reward, and set its state."""
        episode = swimmer.episode
        episode.decision_pending, self.learning = 0, self._should_learn(swimmer)
        state = int(np.int32(episode.observed_state))  # AVX2 converts only to 32-bit integers
        if self.learning and swimmer.action >= 0:
            last_state = int(np.int32(episode.last_decision_state))
            self.learn(last_state, swimmer.action, episode.last_reward, state, is_terminal)
            episode.update_count += 1
        swimmer.state, episode.last_decision_state = state, episode.observed_state

    def _should_learn(self, swimmer: Any) -> bool:
        return swimmer.model.protocol.learning & (not self.frozen)

    @staticmethod
    def _decide_lanes(lanes: Lanes) -> bool:
        """Make pending decisions in vectorised code. Return whether any may remain for `steer`."""
        return True

    def _get_loaded_policy(self) -> StoredPolicy | None:
        """Return the policy that this learner starts from, if it was given one."""
        return None

    def _get_sensor_settings(self) -> SensorSettings:
        """Return the settings of the sensor of this learner's swimmer."""
        if self._store is None:
            return {}
        return read_sensor_settings(self._store, self._row, list(self.states))

    def policy(self) -> Any:
        """Return what has been learnt: a `Policy`, which is a table, or a `Network`."""
        raise InputError(f"{type(self).__name__} keeps no table, so it has no policy to read.")
