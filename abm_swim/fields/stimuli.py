"""Analytic concentration fields, and light."""

import math
from typing import override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Field


class PointSource(Field):
    """A chemoattractant that decays with distance r: c = strength / r.

    Within `core` of the source it stays at strength / core, so it is finite everywhere.
    """

    strength: float = param(10.0, gt=0)
    center: Vec = Vec()
    core: float = param(1e-9, gt=0)

    @override
    def value(self, position: Vec, time: float) -> float:
        return self.strength / max((position - self.center).norm(), self.core)

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        offset = position - self.center
        distance = offset.norm()
        return offset * (-self.strength / distance**3 if distance > self.core else 0.0)


class GaussianSource(Field):
    """A Gaussian profile: c = strength · exp(−r² / (2 width²))."""

    strength: float = 1.0
    center: Vec = Vec()
    width: float = param(1.0, gt=0)

    @override
    def value(self, position: Vec, time: float) -> float:
        offset = position - self.center
        return self.strength * math.exp(offset.dot(offset) * (-0.5 / self.width**2))

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        return (self.center - position) * (
            GaussianSource.value(self, position, time) / self.width**2
        )


class LinearGradient(Field):
    """A linear profile: c = offset + slope · position."""

    slope: Vec = Vec(1, 0)
    offset: float = 0.0

    @override
    def value(self, position: Vec, time: float) -> float:
        return self.offset + self.slope.dot(position)

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        return self.slope


class Light(Field):
    """Parallel light that travels along `direction`. Its value is that direction × intensity."""

    direction: Vec = Vec(0, -1)
    intensity: float = param(1.0, ge=0)

    @override
    def value(self, position: Vec, time: float) -> Vec:
        return self.direction.unit() * self.intensity
