"""The vector type of positions, headings and velocities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LENGTH_ERROR = "a Vec can be combined only with a sequence of 2 or 3 numbers"

type VecLike = Sequence[float] | np.ndarray


class Vec(NamedTuple):
    """An immutable 3D vector with arithmetic. In 2D, `z` is 0 and vorticity points along `z`.

    The other operand of `+`, `-`, `dot` and `cross` may be any sequence of 2 or 3 numbers.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0

    def __add__(self, other: VecLike) -> Vec:  # type: ignore[override]
        x, y, z = as_vec(other)
        return Vec(self.x + x, self.y + y, self.z + z)

    def __sub__(self, other: VecLike) -> Vec:
        x, y, z = as_vec(other)
        return Vec(self.x - x, self.y - y, self.z - z)

    def __radd__(self, other: VecLike) -> Vec:
        return self + other

    def __rsub__(self, other: VecLike) -> Vec:
        return -self + other

    def __mul__(self, factor: float) -> Vec:  # type: ignore[override]
        factor = 1.0 * factor  # a float, so that a zero has the same sign as when compiled
        return Vec(self.x * factor, self.y * factor, self.z * factor)

    def __rmul__(self, factor: float) -> Vec:  # type: ignore[override]
        return self * factor

    def __truediv__(self, divisor: float) -> Vec:
        return self * (1.0 / divisor)

    def __neg__(self) -> Vec:
        return self * -1.0

    def dot(self, other: VecLike) -> float:
        """Return the scalar product."""
        x, y, z = as_vec(other)
        return self.x * x + self.y * y + self.z * z

    def cross(self, other: VecLike) -> Vec:
        """Return the vector product."""
        x, y, z = as_vec(other)
        return Vec(self.y * z - self.z * y, self.z * x - self.x * z, self.x * y - self.y * x)

    def norm(self) -> float:
        """Return the length."""
        return math.sqrt(self.dot(self))

    def unit(self) -> Vec:
        """Return the vector of length 1 in this direction. The zero vector stays zero."""
        return self / (self.norm() + 1e-300)

    def angle(self) -> float:
        """Return the angle from +x towards +y, in (−π, π]."""
        return math.atan2(self.y, self.x)


def as_vec(value: VecLike) -> Vec:
    """Convert a sequence of numbers to a `Vec`.

    Args:
        value: The x and y components, and optionally z, which is otherwise 0.

    Returns:
        `value` itself if it is a `Vec`.

    Raises:
        ValueError: If the length of `value` is not 2 or 3.
    """
    if isinstance(value, Vec):
        return value
    if not 2 <= len(value) <= 3:
        raise ValueError(f"{LENGTH_ERROR}, not {value!r}")
    return Vec(*value)


Vec.__array_priority__ = 100  # type: ignore[attr-defined]  # so that np.float64 * Vec is a Vec
