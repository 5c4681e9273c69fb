"""Matching the inputs and outputs of a saved network to a swimmer's sensor and actions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.errors import InputError
from abm_swim.learners.continuous import (
    CONTINUOUS_SPACES,
    ActionDirection,
    ActionRange,
    ActionSpace,
)
from abm_swim.learners.network import Network
from abm_swim.sensors.history import Input

if TYPE_CHECKING:
    from abm_swim.sensors.sensor import Sensor


def resolve_inputs(network: Network, sensor: Sensor) -> list[Input]:
    """Return the inputs of `network`, or raise `InputError` if `sensor` cannot supply them."""
    quantities = list(sensor.states)
    states = list(map(str, range(math.prod(map(len, sensor.states.values())))))
    if isinstance(network.inputs, str):
        inputs = [Input(state, function="is_state") for state in states]
        if network.inputs == "readings":
            lags = range(sensor.history_length + 1)
            inputs = [Input(quantity, lag) for lag in lags for quantity in quantities]
        if len(inputs) != network.layer_sizes[0]:
            raise InputError(
                f"The network has {network.layer_sizes[0]} inputs, but this sensor's observation "
                f"{network.inputs!r} has {len(inputs)}. Use the sensor that it was trained with."
            )
        return inputs
    for item in network.inputs:
        if item.quantity not in (states if item.function == "is_state" else quantities):
            raise InputError(
                f"The network has the input {item}, but the swimmer senses {quantities}. Use the "
                "sensor that it was trained with."
            )
    return list(network.inputs)


def match_actions(network: Network, space: ActionSpace) -> list[int]:
    """Return the index of the output for each action, or for each component of a continuous one."""
    actions, indices = network.actions, list(range(network.layer_sizes[-1]))
    if isinstance(space, CONTINUOUS_SPACES):
        if isinstance(actions, ActionRange) and len(indices) == len(space.names):
            # A Gymnasium `Box` has single precision, and does not say whether it is a direction.
            if np.allclose((actions.low, actions.high), (space.low, space.high), 1e-6, 0):
                return indices
        elif type(actions) is type(space) is ActionDirection and len(indices) == len(space.names):
            return indices
    elif actions is None and len(indices) == len(space):
        return indices
    elif isinstance(actions, list) and sorted(actions) == sorted(space):
        return [actions.index(name) for name in space]
    raise InputError(
        f"The network chooses among {actions or f'{len(indices)} actions'}, but the swimmer's "
        f"actions are {space}. Use the actions that it was trained with."
    )
