"""The Stokes flow round a sphere."""

import math
from collections.abc import Sequence
from typing import override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Flow
from abm_swim.geometry.balls import Ball


class StokesFlow(Flow):
    """A uniform stream and a simple shear that pass round a sphere, without slip on its surface.

    Far away, u = stream + (shear_rate · y, 0, 0), with y measured from the centre. A 2D model is
    the sphere's equatorial plane. List the ball among the domain's `solids` too.

    Args:
        ball: The sphere.
        stream: The velocity of the uniform stream.
        shear_rate: The rate of the shear.
        rotates: Whether the sphere turns freely with the shear. Otherwise it is held still.

    Raises:
        InputError: If `ball` is not a `Ball` with a positive radius.
    """

    center: Vec
    radius: float = param(gt=0)
    stream: Vec
    shear_rate: float
    rotates: bool

    def __init__(
        self,
        ball: Ball,
        *,
        stream: Sequence[float] = Vec(),
        shear_rate: float = 0.0,
        rotates: bool = False,
    ) -> None:
        if not isinstance(ball, Ball):
            raise InputError(f"ball is {ball!r}, but must be a Ball, such as Ball((0, 0), 50).")
        super().__init__(
            center=ball.center,
            radius=ball.radius,
            stream=stream,
            shear_rate=shear_rate,
            rotates=rotates,
        )

    def _get_ratios(self, offset: Vec) -> tuple[float, float, float, float]:
        """Return 1/r², and a/r to the powers 1, 3 and 5. Within the radius a, r is taken as a."""
        inverse_square = 1 / max(offset.dot(offset), self.radius * self.radius)
        ratio = self.radius * math.sqrt(inverse_square)
        return inverse_square, ratio, ratio**3, ratio**5

    def _apply_far_shear(self, vector: Vec, strain_factor: float, spin_factor: float) -> Vec:
        """Return a weighted sum of the shear's strain and spin tensors, applied to `vector`."""
        x, y = vector.y * (strain_factor + spin_factor), vector.x * (strain_factor - spin_factor)
        return Vec(x, y) * (0.5 * self.shear_rate)

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        offset = position - self.center
        inverse_square, s1, s3, s5 = self._get_ratios(offset)
        along, stretching = self.stream.dot(offset), self.shear_rate * offset.x * offset.y
        radial = -0.75 * (s1 - s3) * along - 2.5 * (s3 - s5) * stretching
        return (
            self.stream * (1 - 0.75 * s1 - 0.25 * s3)
            + self._apply_far_shear(offset, 1 - s5, 1.0 if self.rotates else 1 - s3)
            + offset * (radial * inverse_square)
        )

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> Vec:
        offset = position - self.center
        inverse_square, s1, s3, s5 = self._get_ratios(offset)
        along, stretching = self.stream.dot(offset), self.shear_rate * offset.x * offset.y
        radial = -0.75 * (s1 - s3) * along - 2.5 * (s3 - s5) * stretching
        log_rate = offset.dot(direction) * inverse_square  # the derivative of ln r
        radial_rate = (
            log_rate * (0.75 * (3 * s1 - 5 * s3) * along + 2.5 * (5 * s3 - 7 * s5) * stretching)
            - 0.75 * (s1 - s3) * self.stream.dot(direction)
            - 2.5 * (s3 - s5) * self.shear_rate * (offset.x * direction.y + offset.y * direction.x)
        )
        return (
            self.stream * (0.75 * (s1 + s3) * log_rate)
            + self._apply_far_shear(direction, 1 - s5, 1.0 if self.rotates else 1 - s3)
            + self._apply_far_shear(offset, 5 * s5, 0.0 if self.rotates else 3 * s3) * log_rate
            + (direction * radial + offset * radial_rate) * inverse_square
        )
