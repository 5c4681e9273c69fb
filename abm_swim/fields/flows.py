"""Analytic flows."""

import math
from typing import override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Flow, Matrix


def _compute_vortex_velocity(x: float, y: float) -> Vec:
    return Vec(-math.cos(x) * math.sin(y), math.sin(x) * math.cos(y)) * 0.5


def _compute_vortex_vorticity(x: float, y: float) -> Vec:
    return Vec(0, 0, math.cos(x) * math.cos(y))


def _compute_vortex_gradient(x: float, y: float, scale: float) -> Matrix:
    stretching = 0.5 * scale * math.sin(x) * math.sin(y)
    rotation = 0.5 * scale * math.cos(x) * math.cos(y)
    return Vec(stretching, -rotation), Vec(rotation, -stretching), Vec()


class TaylorGreen(Flow):
    """Counter-rotating vortices: u = (u0/2)(−cos x sin y, sin x cos y), of period 2π.

    Colabrese et al. (2017) call the vertical axis z, and their ω is minus our vorticity.
    """

    dims = 2
    u0: float = 1.0

    def shift(self, time: float) -> float:
        """Return the displacement of the vortices along x at `time`."""
        return 0.0

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return _compute_vortex_velocity(position.x - self.shift(time), position.y) * self.u0

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return _compute_vortex_vorticity(position.x - self.shift(time), position.y) * self.u0

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        return _compute_vortex_gradient(position.x - self.shift(time), position.y, self.u0)


class UnsteadyTaylorGreen(TaylorGreen):
    """Taylor-Green vortices that oscillate along x: x → x − amplitude · sin(frequency · t)."""

    amplitude: float = 0.5
    frequency: float = param(0.5, gt=0)

    @override
    def shift(self, time: float) -> float:
        return self.amplitude * math.sin(self.frequency * time)

    @property
    @override
    def period(self) -> float:
        return math.tau / self.frequency


class PerturbedTaylorGreen(Flow):
    """β u1 + (1 − β) u2: Taylor-Green, mixed with vortices of half the size around `origin`."""

    dims = 2
    u0: float = 1.0
    beta: float = param(1.0, ge=0, le=1)
    origin: Vec = Vec(3.35, 1.83)

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        scaled = (position - self.origin) * 2
        small_scale = _compute_vortex_velocity(scaled.x, scaled.y) * (0.5 * (1 - self.beta))
        return (
            _compute_vortex_velocity(position.x, position.y) * self.beta + small_scale
        ) * self.u0

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        scaled = (position - self.origin) * 2
        small_scale = _compute_vortex_vorticity(scaled.x, scaled.y) * (1 - self.beta)
        return (
            _compute_vortex_vorticity(position.x, position.y) * self.beta + small_scale
        ) * self.u0

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        scaled = (position - self.origin) * 2
        large = _compute_vortex_gradient(position.x, position.y, self.u0 * self.beta)
        small = _compute_vortex_gradient(scaled.x, scaled.y, self.u0 * (1 - self.beta))
        return large[0] + small[0], large[1] + small[1], Vec()


class Shear(Flow):
    """Simple shear: u = (rate · y, 0, 0)."""

    rate: float = 1.0

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return Vec(self.rate * position.y)

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return Vec(0, 0, -self.rate)

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        return Vec(0, self.rate), Vec(), Vec()


class Poiseuille(Flow):
    """Flow along x between plates at y = ±half_width: u = speed · (1 − y² / half_width²)."""

    speed: float = 1.0
    half_width: float = param(1.0, gt=0)

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return Vec(self.speed * (1 - position.y**2 * (1 / self.half_width**2)))

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return Vec(0, 0, position.y * (2 * self.speed / self.half_width**2))

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        return Vec(0, position.y * (-2 * self.speed / self.half_width**2)), Vec(), Vec()


class ABCFlow(Flow):
    """Arnold-Beltrami-Childress flow, of period 2π, which is its own curl.

    u = (a sin z + c cos y, b sin x + a cos z, c sin y + b cos x).
    """

    dims = 3
    a: float = 1.0
    b: float = 1.0
    c: float = 1.0

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return _compute_abc_velocity(self, position)

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return _compute_abc_velocity(self, position)

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        x, y, z = position
        return (
            Vec(0, -self.c * math.sin(y), self.a * math.cos(z)),
            Vec(self.b * math.cos(x), 0, -self.a * math.sin(z)),
            Vec(-self.b * math.sin(x), self.c * math.cos(y), 0),
        )


def _compute_abc_velocity(flow: ABCFlow, position: Vec) -> Vec:
    x, y, z = position
    return Vec(
        flow.a * math.sin(z) + flow.c * math.cos(y),
        flow.b * math.sin(x) + flow.a * math.cos(z),
        flow.c * math.sin(y) + flow.b * math.cos(x),
    )
