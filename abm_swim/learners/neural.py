"""A learner whose policy is a small neural network, evaluated for many swimmers at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, Self, override

import numpy as np

from abm_swim.engine.lanes import Lanes, map_lanes
from abm_swim.engine.network import (
    ACTIVATIONS,
    DenseNetwork,
    count_parameters,
    evaluate_networks,
    split_parameters,
)
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.base import Learner
from abm_swim.learners.continuous import (
    CONTINUOUS_SPACES,
    ActionSpace,
    convert_constant_action,
    count_outputs,
)
from abm_swim.learners.network import Network, validate_activation, validate_layer_sizes
from abm_swim.learners.network_matching import match_actions, resolve_inputs
from abm_swim.learners.stable_baselines import convert_agent
from abm_swim.sensors.history import Input, Window, make_input_reader

if TYPE_CHECKING:
    from abm_swim.sensors.sensor import Sensor

INPUT_LIMIT = 5.0  # of a normalised input, so that an outlier cannot saturate every unit


class NeuralPolicy(Learner):
    """Chooses named or continuous actions with a network that all swimmers of a group share.

    `Search` or `Train` fits the normalisation of the inputs and evolves the weights. The inputs
    are the sensor's readings and history. Where the sensor has bins, they are the numbers that
    would be binned: a difference for `Change`, earlier values too for `Memory`, and the cosine
    and sine for `Sectors`. The sensor's `interval` and `patience` set when it decides.

    Args:
        hidden_sizes: The number of units in each hidden layer.
        activation: "softsign", "tanh" or "relu".
        initial: A `Network` to follow and to train further. Its sizes, activation and sensor
            settings replace the others.
        reading_ranges: For some sensed quantities, the (low, high) that matters most. It replaces
            the fitted normalisation, which reflects the episodes of random networks. Use it if
            those swim far from where a good policy stays.

    Raises:
        InputError: A size, the activation or a range is invalid.
    """

    _fixed = (*Learner._fixed, "hidden_sizes", "activation", "reading_ranges", "inputs")
    _parameter_path = "_network.parameters"
    learns = False  # within an episode
    hidden_sizes: tuple[int, ...]
    activation: str
    initial: Network | None
    reading_ranges: dict[str, tuple[float, float]]
    inputs: list[Input]
    _action_space: ActionSpace
    _network: DenseNetwork
    _read_inputs: Final[Callable[[Window, float], Window]]  # type: ignore[misc]

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (16, 16),
        activation: str = "softsign",
        initial: Network | None = None,
        reading_ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        if initial is not None:
            if not isinstance(initial, Network):
                raise InputError(
                    f"initial is a {type(initial).__name__}, but must be a Network, such as "
                    "Network.load(path). To follow a table, use FixedPolicy."
                )
            hidden_sizes, activation = initial.layer_sizes[1:-1], initial.activation
        if not isinstance(hidden_sizes, Sequence | np.ndarray):
            raise InputError(f"hidden_sizes is {hidden_sizes!r}, but must be like (16, 16).")
        validate_layer_sizes((1, *hidden_sizes, 1))
        validate_activation(activation)
        hidden_sizes = tuple(map(int, hidden_sizes))
        super().__init__(
            hidden_sizes=hidden_sizes,
            activation=activation,
            initial=initial,
            reading_ranges=_convert_ranges({} if reading_ranges is None else reading_ranges),
        )

    @classmethod
    def from_stable_baselines3(cls, agent: Any, normalizer: Any = None) -> Self:
        """Convert a multilayer policy that was trained through one of `abm_swim.gym`'s classes.

        Args:
            agent: A PPO, A2C, DQN, SAC, TD3 or DDPG model with an "MlpPolicy".
            normalizer: Its `VecNormalize`; by default, that of the agent's environment, if any.

        Returns:
            A learner that acts as `agent.predict(observation, deterministic=True)` does.
        """
        return cls(initial=convert_agent(agent, normalizer))

    @override
    def _attach(self, sensor: Sensor, action_space: ActionSpace) -> Learner:
        initial, quantities = self.initial, tuple(sensor.states)
        for name in self.reading_ranges.keys() - set(quantities):
            raise make_unknown_name_error("quantity in reading_ranges", name, quantities)
        self._action_space = action_space
        self.inputs = sensor._list_inputs() if initial is None else resolve_inputs(initial, sensor)
        sizes = (len(self.inputs), *self.hidden_sizes, count_outputs(action_space))
        validate_layer_sizes(sizes)
        parameters = np.zeros(count_parameters(sizes))
        limit, _, scales, _ = split_parameters(parameters, sizes)
        limit[:], scales[:] = INPUT_LIMIT, 1.0
        self._network = DenseNetwork(
            layer_sizes=sizes,
            activation=ACTIVATIONS[self.activation],
            output_activation=ACTIVATIONS[self._get_output_activation()],
            parameters=parameters,
            inputs=(0.0,) * sizes[0],
        )
        if initial is not None:
            self._network.parameters = self._encode_policy(initial)
        self._read_inputs = make_input_reader(tuple(self.inputs), quantities)  # type: ignore[misc]
        sensor._keep_readings(max(item.lag + item.order for item in self.inputs))
        return self

    def _get_output_activation(self) -> str:
        return "identity" if self.initial is None else self.initial.output_activation

    def _encode_policy(self, policy: object) -> np.ndarray:
        """Return the parameters with which this learner follows a `Network` or constant action."""
        sizes, space = self._network.layer_sizes, self._action_space
        if not isinstance(policy, Network):
            return self._encode_constant_action(policy)
        order = match_actions(policy, space)
        expected = (sizes, self.activation, self._get_output_activation())
        if (
            actual := (policy.layer_sizes, policy.activation, policy.output_activation)
        ) != expected:
            raise InputError(
                f"The network has the layer sizes and activations {actual}, but the swimmers' "
                f"has {expected}. Create them with learner=NeuralPolicy(initial=network)."
            )
        if not isinstance(policy.inputs, str) and policy.inputs != self.inputs:
            raise InputError(
                f"The network has the inputs {policy.input_names}, but the swimmers' has "
                f"{list(map(str, self.inputs))}. Use the sensor that it was trained with."
            )
        parameters = policy.values.copy()
        for array in split_parameters(parameters, sizes)[3][-1]:
            array[:] = array[..., order]
        return parameters

    def _encode_constant_action(self, action: object) -> np.ndarray:
        """Return the parameters of a network that always takes `action`, a name or a value."""
        space, parameters = self._action_space, self._network.parameters.copy()
        if isinstance(space, CONTINUOUS_SPACES):
            outputs = space.encode_values(convert_constant_action(action, space))
            if self._get_output_activation() == "tanh":
                outputs = np.arctanh(np.clip(outputs, -1 + 1e-15, 1 - 1e-15))
        elif not isinstance(action, str):
            raise InputError(
                f"The policy is a {type(action).__name__}, but for a NeuralPolicy it must be a "
                f"Network or the name of one action, such as {space[0]!r}."
            )
        elif action not in space:
            raise make_unknown_name_error("action", action, space)
        else:
            outputs = np.eye(len(space))[space.index(action)]
        weights, biases = split_parameters(parameters, self._network.layer_sizes)[3][-1]
        weights[:], biases[:] = 0.0, outputs
        return parameters

    @override
    def _get_loaded_policy(self) -> Network | None:
        return self.initial

    @override
    def policy(self) -> Network:
        if "_network" not in vars(self):  # no swimmer has been created with this learner
            if self.initial is None:
                raise InputError("This NeuralPolicy has no network: use swimmer.learner.policy().")
            return self.initial
        network = self._network
        limit, offsets, scales, layers = split_parameters(network.parameters, network.layer_sizes)
        return Network(
            layers,
            self.inputs,
            self._action_space,
            activation=self.activation,
            output_activation=self._get_output_activation(),
            input_offsets=offsets,
            input_scales=scales,
            input_limit=limit[0],
            sensor_settings=self._get_sensor_settings(),
        )

    @property
    def input_values(self) -> dict[str, float]:
        """The network's inputs at the latest decision, before normalisation."""
        return dict(zip(map(str, self.inputs), self._network.inputs, strict=True))

    @staticmethod
    @override
    def _decide_lanes(lanes: Lanes) -> bool:
        map_lanes(_write_network_inputs, lanes)
        evaluate_networks(_get_network, lanes)
        return map_lanes(_apply_network_outputs, lanes) > 0

    @override
    def steer(self, swimmer: Any) -> None:
        """Do nothing: `_decide_lanes` has made every decision that needs an action."""

    def __repr__(self) -> str:
        return f"NeuralPolicy(hidden_sizes={self.hidden_sizes}, activation={self.activation!r})"


def _convert_ranges(ranges: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Return validated `reading_ranges`."""
    try:
        converted = {name: (float(low), float(high)) for name, (low, high) in ranges.items()}
        if all(0 < high - low < math.inf for low, high in converted.values()):
            return converted
    except AttributeError, TypeError, ValueError:
        pass
    raise InputError(
        f"reading_ranges is {ranges!r}, but must be like {{'level': (-2, 2)}}, with finite "
        "numbers and low < high."
    )


def _get_network(swimmer: Any) -> DenseNetwork:
    return swimmer.learner._network


def _write_network_inputs(swimmer: Any) -> None:
    learner, episode = swimmer.learner, swimmer.episode
    if episode._needs_action():
        window = swimmer.sensor._history.window
        learner._network.inputs = learner._read_inputs(window, episode.observed_state)
        learner._network.is_pending = True


def _apply_network_outputs(swimmer: Any) -> int:
    """Complete the swimmer's decision. Return 1 if one is left for the scalar stage."""
    network, episode = swimmer.learner._network, swimmer.episode
    if network.is_pending:
        network.is_pending, episode.decision_pending = False, 0
        swimmer.state = int(np.int32(episode.observed_state))
        episode.last_decision_state = episode.observed_state
        swimmer._actions.choose_from_network(swimmer, network)
    return episode.decision_pending
