"""Tabular Q-learning."""

import math
from typing import Any, Self, override

import numpy as np

from abm_swim.engine.attribute import Attribute, param
from abm_swim.engine.lanes import Lanes, map_disjoint_lanes
from abm_swim.engine.stream import Stream
from abm_swim.errors import InputError
from abm_swim.learners.base import Learner
from abm_swim.learners.policy import Policy

MAX_TRACE_LENGTH = 32
MIN_TRACE_WEIGHT = 0.01
SNAPSHOT_COUNT = 32
MAX_VECTORISED_ACTIONS = 8


class QLearner(Learner):
    """Watkins' Q(λ), ε-greedy, with ties broken at random. The table persists across episodes.

    Q(s, a) += α [r + γ max Q(s', ·) − Q(s, a)], and with λ > 0 the pairs visited before get the
    same correction, weaker by γλ a step (replacing traces, cut by an exploring action).

    Attributes:
        alpha: Learning rate α. It is multiplied by `alpha_decay` each episode, to `min_alpha`.
        gamma: Discount γ.
        epsilon: Probability ε of a random action; it decays likewise, to `min_epsilon`.
        frozen_epsilon: ε while not learning.
        trace_decay: λ.
        cut_traces: With False, traces run on through exploring actions (Peng's Q(λ)). That
            helps when the state is only partly observed, because it bootstraps less.
        reward_limit: Rewards are clipped to ± this.
        initial: The initial table: a number (a large one makes it explore), or a `Policy`,
            whose sensor settings and ε are then used too.
        keep_every: Save a snapshot of the table at this interval of episodes. `Select` also tries
            the last 32 snapshots, because training can make a table worse. 0 saves none.
        q: The table, states × actions.
    """

    alpha: float = param(0.1, ge=0, le=1)
    gamma: float = param(0.95, ge=0, le=1)
    epsilon: float = param(0.1, ge=0, le=1)
    frozen_epsilon: float = param(0.0, ge=0, le=1)
    trace_decay: float = param(0.0, ge=0, le=1)
    cut_traces: bool = True
    alpha_decay: float = param(1.0, gt=0, le=1)
    epsilon_decay: float = param(1.0, gt=0, le=1)
    min_alpha: float = param(0.0, ge=0, le=1)
    min_epsilon: float = param(0.0, ge=0, le=1)
    reward_limit: float = param(math.inf, gt=0)
    initial: float | Policy = 0.0
    keep_every: int = param(0, ge=0)
    q: np.ndarray = Attribute(np.zeros((1, 1)), has_static_width=True)  # type: ignore[assignment]
    _trace: np.ndarray = np.zeros((MAX_TRACE_LENGTH, 3))  # state, action, weight
    _trace_length: int = 0
    _snapshots: np.ndarray = np.zeros((1, 1))  # one flattened table per row
    _snapshot_episode: float = 0.0  # episodes
    _alpha_factor: float = 1.0
    _epsilon_factor: float = 1.0

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if any(getattr(cls, n) is not getattr(QLearner, n) for n in ("choose", "learn", "steer")):
            cls._decide_lanes = staticmethod(Learner._decide_lanes)  # type: ignore[method-assign]

    @classmethod
    def annealed(
        cls,
        episodes: int,
        alpha: tuple[float, float],
        epsilon: tuple[float, float],
        **values: object,
    ) -> Self:
        """Create a learner whose α and ε decay geometrically.

        Args:
            episodes: The number of episodes over which they decay.
            alpha: The first and the last value of α.
            epsilon: The first and the last value of ε.
            **values: Other attributes of the learner.

        Returns:
            The learner.

        Raises:
            InputError: A pair is not positive and non-increasing.
        """
        for name, span in (("alpha", alpha), ("epsilon", epsilon)):
            if not (np.shape(span) == (2,) and 0 < span[1] <= span[0]):
                raise InputError(f"{name} is {span!r}, but must be (first, last), falling to > 0.")
            decay = (span[1] / span[0]) ** (1 / max(1, episodes - 1))
            values |= {name: span[0], f"{name}_decay": decay, f"min_{name}": span[1]}
        return cls(**values)

    @override
    def _shares(self, name: str) -> bool:
        return self.shared and name in ("q", "_snapshots")

    @override
    def prepare(self, states: int, actions: int) -> None:
        if isinstance(self.initial, Policy):
            self.q = self.initial.values_for(self.states, self.actions)
            self.frozen_epsilon = self.frozen_epsilon or self.initial.epsilon or 0.0
        else:
            self.q = np.full((states, actions), INITIAL_VALUE.validate_value(self, self.initial))
        if self.keep_every:
            self._snapshots = np.tile(self.q.ravel(), (SNAPSHOT_COUNT, 1))

    @override
    def start(self) -> None:
        self._trace_length = 0
        self._alpha_factor = self.alpha_decay**self.episodes
        self._epsilon_factor = self.epsilon_decay**self.episodes
        if 0 < self.keep_every <= self.episodes - self._snapshot_episode:
            self._save_snapshot()

    def _save_snapshot(self) -> None:
        q, snapshots, self._snapshot_episode = self.q, self._snapshots, self.episodes
        if len(snapshots) < SNAPSHOT_COUNT:
            raise InputError("Set keep_every when the QLearner is made, not afterwards.")
        row = int(self.episodes / self.keep_every) % SNAPSHOT_COUNT
        for state in range(q.shape[0]):
            for action in range(q.shape[1]):
                snapshots[row, state * q.shape[1] + action] = q[state, action]

    @override
    def choose(self, state: int, rng: Stream) -> int:
        q, epsilon = self.q, self.frozen_epsilon
        if self.learning:
            epsilon = _apply_decay(self.epsilon, self._epsilon_factor, self.min_epsilon)
        best, action_count, tie_count = _get_max_value(q, state), q.shape[1], 0
        for candidate in range(action_count):
            tie_count += q[state, candidate] == best
        explores, index = epsilon > 0 and rng.random() < epsilon, 0
        if explores or tie_count > 1:
            index = rng.integers(action_count if explores else tie_count)
        if explores:
            if self.trace_decay > 0 and self.cut_traces and q[state, index] < best:
                self._trace_length = 0
            return index
        action = 0
        for candidate in range(action_count):  # `index` counts the best actions from the last
            is_best = q[state, candidate] == best
            tie_count -= is_best
            action = candidate if is_best & (tie_count == index) else action
        return action

    @override
    def learn(self, state: int, action: int, reward: float, following: int, final: bool) -> None:
        q, limit = self.q, self.reward_limit
        target = limit if reward > limit else -limit if reward < -limit else reward
        if not final:
            target += self.gamma * _get_max_value(q, following)
        alpha = _apply_decay(self.alpha, self._alpha_factor, self.min_alpha)
        if self.trace_decay > 0:
            self._update_trace(state, action, alpha * (target - _get_max_value(q, state)))
        q[state, action] += alpha * (target - q[state, action])

    def _update_trace(self, state: int, action: int, change: float) -> None:
        q, trace, length = self.q, self._trace, 0
        for i in range(int(self._trace_length == MAX_TRACE_LENGTH), self._trace_length):
            s, a, weight = trace[i, 0], trace[i, 1], trace[i, 2] * self.gamma * self.trace_decay
            if weight > MIN_TRACE_WEIGHT and s != state:
                q[int(s), int(a)] += change * weight
                trace[length, 0], trace[length, 1], trace[length, 2] = s, a, weight
                length += 1
        trace[length, 0], trace[length, 1], trace[length, 2] = state, action, 1.0
        self._trace_length = length + 1

    @staticmethod
    @override
    def _decide_lanes(lanes: Lanes) -> bool:
        # With a decision timeout few lanes are pending, and the scalar loop is faster.
        if lanes[0].sensor.patience > 0 or not _can_vectorise(lanes[0]):
            return True
        return map_disjoint_lanes(choose_from_table, lanes) > 0

    @override
    def policy(self) -> Policy:
        settings = self._get_sensor_settings()
        return Policy(self.states, self.actions, self.q, settings, self.frozen_epsilon)

    @override
    def _get_loaded_policy(self) -> Policy | None:
        return self.initial if isinstance(self.initial, Policy) else None


INITIAL_VALUE = param()
INITIAL_VALUE.name, INITIAL_VALUE.kind = "initial", "float"


def choose_from_table(swimmer: Any) -> int:
    """Learn and choose an action. Return 1 if the decision is left for the scalar loop."""
    if swimmer.episode._needs_action() and _can_vectorise(swimmer):
        swimmer.learner._learn_from_reading(swimmer, False)
        swimmer.learner.steer(swimmer)
    return swimmer.episode.decision_pending


def _can_vectorise(swimmer: Any) -> bool:
    """Return whether a decision has only short, fixed loops, and writes to no shared table."""
    learner = swimmer.learner
    if learner.q.shape[1] > MAX_VECTORISED_ACTIONS or learner.trace_decay > 0:
        return False
    return not (learner.shared and learner._should_learn(swimmer))


def _get_max_value(q: np.ndarray, state: int) -> float:
    best = q[state, 0]
    for action in range(1, q.shape[1]):
        best = q[state, action] if q[state, action] > best else best
    return best


def _apply_decay(start: float, factor: float, minimum: float) -> float:
    minimum = minimum if minimum < start else start
    return start * factor if start * factor > minimum else minimum
