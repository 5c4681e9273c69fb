"""Learners that do not learn: a fixed table, a random control and a rule."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Final, override

import numpy as np

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.base import Learner
from abm_swim.learners.continuous import CONTINUOUS_SPACES, ActionSpace, convert_constant_action
from abm_swim.learners.network import Network
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.policy import Policy
from abm_swim.learners.qlearner import QLearner
from abm_swim.sensors.sensor import Sensor

type PolicyLike = Policy | Network | str | Callable[..., str] | float | Sequence[float]


def encode_policy(policy: PolicyLike, learner: Learner) -> np.ndarray:
    """Return the flat parameters with which a table's or a network's learner follows `policy`."""
    if isinstance(learner, NeuralPolicy):
        return learner._encode_policy(policy)
    return build_q_table(policy, learner.states, learner.actions).ravel()


def build_q_table(
    policy: PolicyLike, states: dict[str, list[str]], actions: list[str]
) -> np.ndarray:
    """Return the table, states × actions, of a `Policy`, an action's name or a function."""
    if isinstance(policy, Network):
        raise InputError(
            "The policy is a network, but the swimmers follow a table. Create them with "
            "learner=NeuralPolicy(initial=network)."
        )
    if isinstance(policy, Policy):
        return policy.values_for(states, actions)
    table = np.zeros((math.prod(map(len, states.values())), len(actions)))
    for state, names in enumerate(itertools.product(*states.values())):
        action = policy(*names) if callable(policy) else policy
        if not isinstance(action, str) or action not in actions:
            raise make_unknown_name_error("action", str(action), actions)
        table[state, actions.index(action)] = 1.0
    return table


class FixedPolicy(QLearner):
    """Follows a policy without learning.

    Args:
        policy: A `Policy` or a `Network`, whose sensor settings then replace those of the
            swimmer's sensor; the name of the one action to take, or its value if actions are
            continuous; or a function from the names of the sensed bins to the name of an action,
            such as `lambda vorticity, heading: "up"`.
        epsilon: The probability of a random action in place of a table's. By default it is the
            policy's own, or 0.
    """

    _compiles_as = QLearner
    learns = False

    def __init__(self, policy: PolicyLike, epsilon: float | None = None) -> None:
        if epsilon is None:
            epsilon = (policy.epsilon or 0.0) if isinstance(policy, Policy) else 0.0
        super().__init__(frozen=True, frozen_epsilon=epsilon)
        self._source = policy

    @override
    def _attach(self, sensor: Sensor, action_space: ActionSpace) -> Learner:
        source = self._source
        if not isinstance(source, Network) and not isinstance(action_space, CONTINUOUS_SPACES):
            return self
        if self.frozen_epsilon:
            raise InputError(
                f"epsilon is {self.frozen_epsilon:g}, but must be 0 for a network or for "
                "continuous actions."
            )
        if isinstance(source, Network):
            learner = NeuralPolicy(initial=source)
            learner.frozen = True
            return learner._attach(sensor, action_space)
        assert isinstance(action_space, CONTINUOUS_SPACES)
        value = convert_constant_action(source, action_space).tolist()
        return ConstantVector(value=Vec(*value)) if value[1:] else ConstantNumber(value=value[0])

    @override
    def _get_loaded_policy(self) -> Policy | None:
        return self._source if isinstance(self._source, Policy) else None

    @override
    def _shares(self, name: str) -> bool:
        return True

    @override
    def prepare(self, states: int, actions: int) -> None:
        self.q = build_q_table(self._source, self.states, self.actions)


class RandomPolicy(FixedPolicy):
    """The control: every named action, or every value of a continuous one, is equally likely."""

    _compiles_as = QLearner

    def __init__(self) -> None:
        super().__init__("", epsilon=1.0)

    @override
    def _attach(self, sensor: Sensor, action_space: ActionSpace) -> Learner:
        return RandomValue() if isinstance(action_space, CONTINUOUS_SPACES) else self

    @override
    def prepare(self, states: int, actions: int) -> None:
        self.q = np.zeros((states, actions))


class RandomValue(Learner):
    """Replaces a `RandomPolicy` where actions are continuous."""

    learns = False
    frozen = True

    @override
    def steer(self, swimmer: Any) -> None:
        actions = swimmer._actions
        actions.chosen, actions.pending = actions.sample_value(swimmer.rng), True


class ConstantNumber(Learner):
    """Replaces a `FixedPolicy` where an action is any number in a range."""

    learns = False
    frozen = True
    value: float

    @override
    def steer(self, swimmer: Any) -> None:
        swimmer._actions.chosen, swimmer._actions.pending = self.value, True


class ConstantVector(ConstantNumber):
    """Replaces a `FixedPolicy` where an action is any direction, or any vector in a range."""

    value: Vec  # type: ignore[assignment]


class Rule(Learner):
    """Steers by `rule(swimmer)`, whose result goes to the swimmer's `act`. It is compiled."""

    learns = False
    rule: Final[Callable[[Any], Any]]  # type: ignore[misc]

    def __init__(self, rule: Callable[[Any], Any]) -> None:
        super().__init__(rule=rule, frozen=True)

    @override
    def steer(self, swimmer: Any) -> None:
        swimmer.act(self.rule(swimmer))
