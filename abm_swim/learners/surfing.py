"""Surfing: a steering rule that uses the local velocity gradient."""

import math
from typing import Any, Final, override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.learners.base import Learner

MAX_SEGMENT_COUNT = 1000


class Surfing(Learner):
    """Steers along exp(τ ∇u)ᵀ ẑ, with ẑ the domain's `up` and τ the `horizon`, in 2D or 3D.

    That direction gains the most height over a time τ if the flow is linear and steady. The
    swimmer's `act` receives it as a unit `Vec`. With τ = 0 it is the naive swimmer.

    Attributes:
        horizon: τ.
        vorticity_only: Use only the antisymmetric part of ∇u, as if the flow had no strain.
    """

    learns = False
    frozen = True
    horizon: float = param(2.0, ge=0)
    vorticity_only: Final[bool] = False

    @override
    def steer(self, swimmer: Any) -> None:
        flow, location, time = swimmer.model.fields.flow, swimmer.location, swimmer.time
        x = flow.derivative(location, time, Vec(1.0, 0.0, 0.0)) * self.horizon
        y = flow.derivative(location, time, Vec(0.0, 1.0, 0.0)) * self.horizon
        z = Vec(0.0, 0.0, 0.0)
        if swimmer.dims == 3:
            z = flow.derivative(location, time, Vec(0.0, 0.0, 1.0)) * self.horizon
        if self.vorticity_only:
            x, y, z = (
                (x - Vec(x.x, y.x, z.x)) * 0.5,
                (y - Vec(x.y, y.y, z.y)) * 0.5,
                (z - Vec(x.z, y.z, z.z)) * 0.5,
            )
        # The Taylor series of the exponential, over segments on which eight terms suffice.
        segment_count = min(1 + int(math.sqrt(x.dot(x) + y.dot(y) + z.dot(z))), MAX_SEGMENT_COUNT)
        direction = swimmer.model.domain.up
        for _ in range(segment_count):
            term = direction
            for order in range(1, 9):
                term = Vec(x.dot(term), y.dot(term), z.dot(term)) * (1 / (order * segment_count))
                direction = direction + term
            direction = direction.unit()
        swimmer.act(direction)
