"""A trained network with the names of its inputs and actions, and its file."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, override

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.engine.network import ACTIVATIONS, compute_outputs, split_parameters
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.continuous import (
    CONTINUOUS_SPACES,
    ActionDirection,
    ActionRange,
    ActionSpace,
    count_outputs,
)
from abm_swim.learners.policy import StoredPolicy
from abm_swim.sensors.history import MAX_HISTORY_LENGTH, Input
from abm_swim.sensors.settings import SensorSettings
from abm_swim.support.limits import require_number

MAX_INPUT_COUNT, MAX_LAYER_SIZE, MAX_HIDDEN_LAYER_COUNT = 256, 1024, 8
MAX_DIFFERENCE_ORDER = 8


class Network(StoredPolicy):
    """A multilayer perceptron from a sensor's readings to an action: what a `NeuralPolicy` learns.

    Args:
        layers: The weights of each layer, indexed by input and output, and its biases.
        inputs: The meaning of each input. "readings" and "state" stand for those observations of
            the Gymnasium environments, the latter one-hot encoded.
        actions: The names of the actions, of which the largest output chooses one; or an
            `ActionRange`, onto which outputs from −1 to 1 are mapped; or an `ActionDirection`.
            None stands for a swimmer's named actions in their own order.
        activation: "softsign", "tanh", "relu", "hardtanh" or "identity", for the hidden layers.
        output_activation: The same choice, for the last layer.
        input_offsets: Subtracted from the inputs.
        input_scales: The inputs are then divided by these.
        input_limit: The results are clipped to ± this.
        sensor_settings: As for `Policy`.

    Attributes:
        layer_sizes: The number of inputs, of units in each hidden layer, and of outputs.
        values: The normalisation, the weights and the biases, as one flat vector.

    Raises:
        InputError: The sizes do not match, or a value is invalid.
    """

    file_format, file_version = "abm_swim network", 1

    def __init__(
        self,
        layers: Sequence[tuple[ArrayLike, ArrayLike]],
        inputs: Sequence[Input] | Literal["readings", "state"] = "readings",
        actions: ActionSpace | None = None,
        *,
        activation: str = "softsign",
        output_activation: str = "identity",
        input_offsets: ArrayLike = 0.0,
        input_scales: ArrayLike = 1.0,
        input_limit: float = math.inf,
        sensor_settings: SensorSettings | None = None,
    ) -> None:
        for name in (activation, output_activation):
            validate_activation(name)
        self.activation, self.output_activation = activation, output_activation
        self.inputs = inputs if inputs in ("readings", "state") else list(map(_to_input, inputs))
        is_named = not (actions is None or isinstance(actions, CONTINUOUS_SPACES))
        self.actions = list(map(str, actions)) if is_named else actions  # type: ignore[arg-type]
        self.sensor_settings = dict(sensor_settings or {})
        arrays = [np.asarray(array, dtype=float) for layer in layers for array in layer]
        self.layer_sizes = sizes = self._get_layer_sizes(arrays)
        try:
            offsets, scales = (np.broadcast_to(v, sizes[0]) for v in (input_offsets, input_scales))
        except ValueError:
            raise InputError(
                f"input_offsets and input_scales must each have 1 or {sizes[0]} values."
            ) from None
        self.values = np.concatenate([[input_limit], offsets, scales, *map(np.ravel, arrays)])
        if not (np.isfinite(self.values[1:]).all() and input_limit > 0 and (scales > 0).all()):
            raise InputError(
                "A network needs finite weights, biases and input_offsets, and positive "
                "input_scales and input_limit."
            )

    def _get_layer_sizes(self, arrays: list[np.ndarray]) -> tuple[int, ...]:
        shapes = [array.shape for array in arrays]
        sizes = (*(shapes[0][:1] if shapes else ()), *(array.size for array in arrays[1::2]))
        pairs = itertools.pairwise(sizes)
        if not shapes or shapes != [s for pair in pairs for s in (pair, pair[1:])]:
            raise InputError(
                f"A network's arrays have the shapes {shapes}, but each layer needs weights of "
                "shape (inputs, outputs) and then biases of shape (outputs,)."
            )
        validate_layer_sizes(sizes)
        input_count = sizes[0] if isinstance(self.inputs, str) else len(self.inputs)
        output_count = sizes[-1] if self.actions is None else count_outputs(self.actions)
        if (input_count, output_count) != (sizes[0], sizes[-1]):
            raise InputError(
                f"A network has the layer sizes {sizes}, but {input_count} named inputs and "
                f"actions that need {output_count} outputs."
            )
        return sizes

    @property
    def input_names(self) -> list[str]:
        """A name for each input, such as "cos(heading)" or "Δconcentration[−1]"."""
        if isinstance(self.inputs, str):
            return [f"{self.inputs}[{index}]" for index in range(self.layer_sizes[0])]
        return list(map(str, self.inputs))

    @property
    def input_offsets(self) -> np.ndarray:
        """The typical value of each input."""
        return split_parameters(self.values, self.layer_sizes)[1]

    @property
    def input_scales(self) -> np.ndarray:
        """The typical spread of each input."""
        return split_parameters(self.values, self.layer_sizes)[2]

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weights of each layer, indexed by input and output, and its biases."""
        return split_parameters(self.values, self.layer_sizes)[3]

    @property
    def is_trained(self) -> bool:
        """Whether any weight or bias is nonzero. Those of a new `NeuralPolicy` are all zero."""
        return any(array.any() for layer in self.layers for array in layer)

    def compute_outputs(self, inputs: ArrayLike) -> np.ndarray:
        """Evaluate the network.

        Args:
            inputs: Values before normalisation, whose last axis follows `input_names`.

        Returns:
            The last layer's outputs, along the last axis.

        Raises:
            InputError: The last axis of `inputs` has another length.
        """
        inputs = np.asarray(inputs, dtype=float)
        if inputs.shape[-1:] != self.layer_sizes[:1]:
            raise InputError(
                f"inputs has the shape {inputs.shape}, but its last axis needs a value for each "
                f"of {', '.join(self.input_names)}."
            )
        functions = ACTIVATIONS[self.activation], ACTIVATIONS[self.output_activation]
        return compute_outputs(inputs, self.values, self.layer_sizes, *functions)

    def compute_actions(self, inputs: ArrayLike) -> np.ndarray:
        """Choose an action.

        Args:
            inputs: As for `compute_outputs`.

        Returns:
            The index of the named action, or the components of a continuous one.

        Raises:
            InputError: `inputs` has the wrong shape, or contains NaN.
        """
        outputs = self.compute_outputs(inputs)
        if np.isnan(outputs).any():
            raise InputError("inputs contains NaN, for which a network has no action.")
        if isinstance(self.actions, CONTINUOUS_SPACES):
            return self.actions.decode_outputs(outputs)
        return outputs.argmax(axis=-1)

    def __repr__(self) -> str:
        sizes = " → ".join(map(str, self.layer_sizes))
        return f"<Network {sizes}, {self.activation}: {self.input_names} → {self.actions}>"

    @override
    def _get_content(self) -> dict[str, Any]:
        actions: Any = self.actions
        if isinstance(actions, CONTINUOUS_SPACES):
            actions = dataclasses.asdict(actions)
        inputs = self.inputs
        return {
            "inputs": inputs if isinstance(inputs, str) else [item._asdict() for item in inputs],
            "actions": actions,
            "activation": self.activation,
            "output_activation": self.output_activation,
            "input_offsets": self.input_offsets.tolist(),
            "input_scales": self.input_scales.tolist(),
            "input_limit": float(self.values[0]) if self.values[0] < math.inf else None,
            "layers": [{"weights": w.tolist(), "biases": b.tolist()} for w, b in self.layers],
            "sensor_settings": self.sensor_settings,
        }

    @classmethod
    @override
    def _from_content(cls, content: Mapping[str, Any]) -> Self:
        inputs, actions, limit = content["inputs"], content["actions"], content["input_limit"]
        if isinstance(actions, Mapping):
            actions = (ActionDirection if "dims" in actions else ActionRange)(**actions)
        names = ("activation", "output_activation", "input_offsets", "input_scales")
        return cls(
            [(layer["weights"], layer["biases"]) for layer in content["layers"]],
            inputs if inputs in ("readings", "state") else [Input(**item) for item in inputs],
            actions,
            input_limit=math.inf if limit is None else limit,
            sensor_settings=content["sensor_settings"],
            **{name: content[name] for name in names},
        )


def _to_input(value: Input | str) -> Input:
    """Return a validated `Input`. A string is the latest reading of that quantity."""
    value = Input(value) if isinstance(value, str) else value
    require_number("An input's lag", value.lag, integer=True, ge=0, le=2 * MAX_HISTORY_LENGTH)
    require_number("An input's order", value.order, integer=True, ge=0, le=MAX_DIFFERENCE_ORDER)
    if value.function not in (functions := ("", "cos", "sin", "is_state")):
        raise make_unknown_name_error("input function", str(value.function), functions[1:])
    return value._replace(quantity=str(value.quantity))


def validate_activation(name: str) -> None:
    """Raise `InputError` unless `name` is a key of `ACTIVATIONS`."""
    if not isinstance(name, str) or name not in ACTIVATIONS:
        raise make_unknown_name_error("activation", str(name), list(ACTIVATIONS))


def validate_layer_sizes(sizes: Sequence[int]) -> None:
    """Raise `InputError` unless a network with these inputs, hidden units and outputs compiles."""
    if not 1 <= sizes[0] <= MAX_INPUT_COUNT:
        raise InputError(
            f"A network has {sizes[0]} inputs, but needs 1 to {MAX_INPUT_COUNT}. Give the swimmer "
            "a sensor of a few quantities, such as Sensor(['heading.x', 'heading.y'])."
        )
    require_number("The number of hidden layers", len(sizes) - 2, le=MAX_HIDDEN_LAYER_COUNT)
    for size in sizes[1:]:
        require_number("The size of a layer", size, integer=True, ge=1, le=MAX_LAYER_SIZE)
