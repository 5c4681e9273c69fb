"""A multilayer perceptron as a part, and the Python form of the built-in that evaluates it."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Final, override

import numpy as np

from abm_swim.engine.lanes import Lanes
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec

type Activation = Callable[[float], float]
type Layer = tuple[np.ndarray, np.ndarray]  # weights indexed by input and output, and biases


def apply_softsign(x: float) -> float:
    """Return x / (1 + |x|)."""
    return x / (1.0 + abs(x))


def apply_tanh(x: float) -> float:
    """Return the hyperbolic tangent."""
    return math.tanh(x)


def apply_relu(x: float) -> float:
    """Return max(x, 0)."""
    return x if x > 0.0 else 0.0


def apply_hardtanh(x: float) -> float:
    """Return x clipped to [−1, 1]."""
    return 1.0 if x > 1.0 else -1.0 if x < -1.0 else x


def apply_identity(x: float) -> float:
    """Return x."""
    return x


ACTIVATIONS: dict[str, Activation] = {
    "softsign": apply_softsign,
    "tanh": apply_tanh,
    "relu": apply_relu,
    "hardtanh": apply_hardtanh,
    "identity": apply_identity,
}


class DenseNetwork(Part):
    """Fully connected layers, whose inputs are standardised and clipped.

    Attributes:
        layer_sizes: The number of inputs, of units in each hidden layer, and of outputs.
        activation: The function of the hidden layers.
        output_activation: The function of the last layer.
        parameters: The input limit, the input offsets, the input scales, and then the weights
            and the biases of each layer. See `split_parameters`.
        inputs: The values to evaluate.
        is_pending: Whether `evaluate_networks` is to evaluate this network.
        output: The first three outputs, padded with zeros.
        largest_output_index: The index of the first largest output.
    """

    layer_sizes: Final[tuple[int, ...]]  # type: ignore[misc]
    activation: Final[Activation]  # type: ignore[misc]
    output_activation: Final[Activation]  # type: ignore[misc]
    parameters: np.ndarray
    inputs: tuple[float, ...]
    is_pending: bool = False
    output: Vec = Vec()
    largest_output_index: int = 0

    @override
    def _shares(self, name: str) -> bool:
        return True


def count_normalization_parameters(input_count: int) -> int:
    """Return the number of parameters that precede the first layer's weights."""
    return 1 + 2 * input_count


def count_parameters(layer_sizes: Sequence[int]) -> int:
    """Return the length of `DenseNetwork.parameters`."""
    weight_count = sum((rows + 1) * columns for rows, columns in itertools.pairwise(layer_sizes))
    return count_normalization_parameters(layer_sizes[0]) + weight_count


def split_parameters(
    parameters: np.ndarray, layer_sizes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Layer]]:
    """Return views of the input limit, the input offsets, the input scales and the layers."""
    start, layers = count_normalization_parameters(layer_sizes[0]), []
    offsets, scales = parameters[1:start].reshape(2, -1)
    for rows, columns in itertools.pairwise(layer_sizes):
        matrix = parameters[start : start + (rows + 1) * columns].reshape(rows + 1, columns)
        layers.append((matrix[:-1], matrix[-1]))
        start += matrix.size
    return parameters[:1], offsets, scales, layers


def compute_outputs(
    inputs: np.ndarray,
    parameters: np.ndarray,
    layer_sizes: Sequence[int],
    activation: Activation,
    output_activation: Activation,
) -> np.ndarray:
    """Return the outputs of a network for `inputs`, whose last axis has an entry per input."""
    limit, offsets, scales, layers = split_parameters(parameters, layer_sizes)
    values = np.clip((inputs - offsets) * (1 / scales), -limit, limit)
    for index, (weights, biases) in enumerate(layers, 1):
        function = activation if index < len(layers) else output_activation
        values = np.frompyfunc(function, 1, 1)(values @ weights + biases).astype(float)
    return values


def evaluate_networks(get_network: Callable[[Any], DenseNetwork], lanes: Lanes) -> None:
    """Set the outputs of each lane's network, if it is pending.

    Compiled, one pass evaluates all lanes of a SIMD vector that share their `parameters`.

    Args:
        get_network: Returns the network within a lane.
        lanes: The parts to visit.
    """
    for network in map(get_network, lanes):
        if network.is_pending:
            outputs = compute_outputs(
                np.array(network.inputs),
                network.parameters,
                network.layer_sizes,
                network.activation,
                network.output_activation,
            )
            network.output = Vec(*outputs[:3].tolist())
            network.largest_output_index = int(outputs.argmax())
