"""Continuous actions: any value in a range, or any direction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.errors import InputError

COMPONENT_NAMES = ("x", "y", "z")


@dataclass(frozen=True, init=False)
class ActionRange:
    """A swimmer's `actions`, if `act` takes any value from `low` to `high`.

    Args:
        low: A number; or 2 or 3 numbers, in which case `act` receives a `Vec`.
        high: The upper bounds, likewise.

    Raises:
        InputError: The bounds differ in length, are not finite, or do not increase.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        try:
            bounds = np.array([np.ravel(low), np.ravel(high)], dtype=float)
        except TypeError, ValueError:
            bounds = np.zeros((2, 0))
        is_increasing = np.isfinite(bounds).all() and (bounds[0] < bounds[1]).all()
        if not (1 <= bounds.shape[1] <= len(COMPONENT_NAMES) and is_increasing):
            raise InputError(
                f"An ActionRange has low = {low!r} and high = {high!r}, but needs two finite "
                "numbers, or two sequences of 2 or 3, with low < high: ActionRange(-1, 1)."
            )
        vars(self).update(low=tuple(bounds[0].tolist()), high=tuple(bounds[1].tolist()))

    @property
    def names(self) -> list[str]:
        """A name for each component."""
        return list(COMPONENT_NAMES[: len(self.low)]) if len(self.low) > 1 else ["value"]

    def constrain_values(self, values: np.ndarray) -> np.ndarray:
        """Return `values` clipped to the range. Their last axis has the components."""
        return np.clip(values, self.low, self.high)

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return the values for a network's outputs, of which −1 is `low` and 1 is `high`."""
        low, high = np.array(self.low), np.array(self.high)
        return self.constrain_values(low + (high - low) * (0.5 * outputs + 0.5))

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Return the outputs of a network that give `values`."""
        return 2 * (values - self.low) / np.subtract(self.high, self.low) - 1


@dataclass(frozen=True)
class ActionDirection:
    """A swimmer's `actions`, if `act` takes any unit `Vec`.

    Attributes:
        dims: The number of components, 2 or 3; by default, that of the model.
    """

    dims: int | None = None

    def __post_init__(self) -> None:
        if self.dims not in (None, 2, 3):
            raise InputError(f"An ActionDirection has dims = {self.dims!r}, but needs 2 or 3.")

    @property
    def names(self) -> list[str]:
        """A name for each component."""
        return list(COMPONENT_NAMES[: self.dims])

    @property
    def low(self) -> tuple[float, ...]:
        """The lower bound of each component."""
        return (-1.0,) * len(self.names)

    @property
    def high(self) -> tuple[float, ...]:
        """The upper bound of each component."""
        return (1.0,) * len(self.names)

    def constrain_values(self, values: np.ndarray) -> np.ndarray:
        """Return `values` scaled to length 1 along their last axis. A zero vector becomes +x."""
        lengths = np.hypot.reduce(values, axis=-1, keepdims=True)
        default = np.eye(values.shape[-1])[0]
        return np.where(lengths > 0, values / np.where(lengths > 0, lengths, 1), default)

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return the directions of a network's outputs."""
        return self.constrain_values(outputs)

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Return the outputs of a network that give `values`."""
        return self.constrain_values(values)


type ContinuousSpace = ActionRange | ActionDirection
type ActionSpace = Sequence[str] | ContinuousSpace  # the names of discrete actions
CONTINUOUS_SPACES = (ActionRange, ActionDirection)


def count_outputs(space: ActionSpace) -> int:
    """Return the number of outputs of a network that chooses from `space`."""
    return len(space.names if isinstance(space, CONTINUOUS_SPACES) else space)


def convert_constant_action(action: object, space: ContinuousSpace) -> np.ndarray:
    """Validate one continuous action.

    Args:
        action: A number or a vector. A direction may have any length.
        space: The swimmer's actions.

    Returns:
        The components of the action.

    Raises:
        InputError: `action` is not in `space`.
    """
    values, count = np.asarray(action).ravel(), len(space.names)
    if values.dtype.kind in "iuf" and len(values) >= count and np.isfinite(values).all():
        constrained = space.constrain_values(values[:count].astype(float))
        is_range = isinstance(space, ActionRange)
        is_valid = (constrained == values[:count]).all() if is_range else values.any()
        if is_valid and not values[count:].any():
            return constrained
    raise InputError(
        f"The policy is {action!r:.100}, but for the actions {space} it must be a Network or one "
        f"of those actions, such as {space.constrain_values(np.array(space.high)).tolist()}."
    )
