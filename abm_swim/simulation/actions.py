"""A swimmer's actions in a form that compiled code can use: a table, a range or a direction."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Final, override

import numpy as np

from abm_swim.engine.network import DenseNetwork
from abm_swim.engine.part import Part
from abm_swim.engine.stream import Stream
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.learners.continuous import ActionDirection, ActionRange, ActionSpace, ContinuousSpace

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

type ActionDefinitions = Mapping[str, Any] | Sequence[str] | ContinuousSpace


class Actions(Part):
    """Named actions whose values are numbers.

    Attributes:
        space: The names, or the definition of continuous actions.
        names: The names of the actions, or of the components of a continuous one.
        values: A row for each named action.
        chosen: The value of the latest action.
        is_only_choice: There is one action, and no learner that must be called.
        pending: `act` has not yet been called with `chosen`.
    """

    is_continuous: ClassVar[bool] = False
    space: ActionSpace
    names: list[str]
    values: np.ndarray
    chosen: float = 0.0
    is_only_choice: Final[bool] = False
    pending: bool = False

    @override
    def _shares(self, name: str) -> bool:
        return True

    def value(self, action: int) -> Any:
        """Return the value that `act` receives for the action with this index."""
        return self.values[action, 0]

    def choose_from_network(self, swimmer: Swimmer, network: DenseNetwork) -> None:
        """Choose the action that the outputs of `network` encode."""
        swimmer.take(network.largest_output_index)


class VectorActions(Actions):
    """Named actions whose values are vectors."""

    chosen: Vec = Vec()  # type: ignore[assignment]

    @override
    def value(self, action: int) -> Vec:
        values = self.values
        return Vec(values[action, 0], values[action, 1], values[action, 2])


def _interpolate(low: float, high: float, output: float) -> float:
    """Map `output` from [−1, 1] to [`low`, `high`], and clip it."""
    value = low + (high - low) * (0.5 * output + 0.5)
    return high if value > high else low if value < low else value


class RangeActions(Actions):
    """Any number from `low.x` to `high.x`."""

    is_continuous = True
    low: Vec
    high: Vec

    @override
    def choose_from_network(self, swimmer: Swimmer, network: DenseNetwork) -> None:
        self.chosen, self.pending = _interpolate(self.low.x, self.high.x, network.output.x), True

    def sample_value(self, rng: Stream) -> float:
        """Return a uniformly random value."""
        return _interpolate(self.low.x, self.high.x, 2 * rng.random() - 1)


class VectorRangeActions(VectorActions):
    """Any vector in the box from `low` to `high`."""

    is_continuous = True
    low: Vec
    high: Vec

    def _decode_output(self, output: Vec) -> Vec:
        low, high = self.low, self.high
        return Vec(
            _interpolate(low.x, high.x, output.x),
            _interpolate(low.y, high.y, output.y),
            _interpolate(low.z, high.z, output.z),
        )

    @override
    def choose_from_network(self, swimmer: Swimmer, network: DenseNetwork) -> None:
        self.chosen, self.pending = self._decode_output(network.output), True

    def sample_value(self, rng: Stream) -> Vec:
        """Return a uniformly random value."""
        return self._decode_output(Vec(rng.random(), rng.random(), rng.random()) * 2 - Vec(1, 1, 1))


class DirectionActions(VectorActions):
    """Any unit vector."""

    is_continuous = True
    component_count: Final[int] = 2

    @override
    def choose_from_network(self, swimmer: Swimmer, network: DenseNetwork) -> None:
        output = network.output
        self.chosen, self.pending = output.unit() if output.dot(output) > 0 else Vec(1, 0), True

    def sample_value(self, rng: Stream) -> Vec:
        """Return a uniformly random value."""
        return rng.direction(self.component_count)


def build_actions(owner: str, actions: ActionDefinitions, dims: int) -> Actions:
    """Convert the `actions` of a swimmer.

    Args:
        owner: The name of the swimmer's class, for errors.
        actions: Names and values, names whose values are 0, 1, 2, ..., or a continuous space.
        dims: The number of dimensions of the model.

    Returns:
        The part that stores them.

    Raises:
        InputError: `actions` has none of these forms.
    """
    no_values = np.zeros((0, 3))
    if isinstance(actions, ActionDirection):
        space = dataclasses.replace(actions, dims=actions.dims or dims)
        return DirectionActions(
            space=space, names=space.names, values=no_values, component_count=space.dims
        )
    if isinstance(actions, ActionRange):
        cls = RangeActions if len(actions.low) == 1 else VectorRangeActions
        low, high = Vec(*actions.low), Vec(*actions.high)
        return cls(space=actions, names=actions.names, values=no_values, low=low, high=high)
    try:
        if not isinstance(actions, Mapping):
            actions = {name: index for index, name in enumerate(actions)}
        values = np.array([Vec(*v) if np.ndim(v) else (v,) for v in actions.values()], dtype=float)
        is_valid = values.ndim == 2 and np.isfinite(values).all()
    except TypeError, ValueError:
        is_valid = False
    if not (is_valid and all(isinstance(name, str) for name in actions)):
        raise InputError(
            f"{owner}.actions is {actions!r}, but must give each action a name and a value, "
            "all numbers or all vectors: actions = {'left': 1.0, 'right': -1.0}. For continuous "
            "actions, use ActionRange(low, high) or ActionDirection()."
        )
    names = list(actions)
    table_class = VectorActions if values.shape[1] == 3 else Actions
    return table_class(space=names, names=names, values=values)
