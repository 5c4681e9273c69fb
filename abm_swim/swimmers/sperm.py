"""The learning sperm cell of Mohamed and Tsang (2024), in 2D and 3D."""

import math
from collections.abc import Mapping
from typing import ClassVar, override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Field
from abm_swim.sensors.bins import Change, Levels
from abm_swim.sensors.sensor import Sensor
from abm_swim.simulation.swimmer import Swimmer


class CurvingSwimmer(Swimmer):
    """A path of curvature κ and torsion τ at speed v, in micrometres and seconds.

    dx/dt = v t, dt/dt = v κ n, dn/dt = −v κ t + v τ b: a circle in 2D, a helix in 3D.
    """

    signals: ClassVar[Mapping[str, str]] = {"distance": "{length}", "curvature": "1/{length}"}
    attractant: Field
    speed = param(120.0, ge=0, unit="µm/s")
    base_curvature: float = param(0.03, ge=0, unit="1/µm")
    base_torsion: float = param(0.006, unit="1/µm")
    curvature: float = 0.0
    torsion: float = 0.0

    @override
    def start(self) -> None:
        self.curvature, self.torsion = self.base_curvature, self.base_torsion

    @override
    def turning(self) -> Vec:
        return (self.binormal * self.curvature + self.heading * self.torsion) * self.speed


class Sperm(CurvingSwimmer):
    """A sperm cell that learns to step its curvature (doi:10.1140/epje/s10189-024-00451-6).

    κ = κ0 + n δκ + noise and τ = τ0 + n δτ, with the level n clamped to ±`levels`. In 3D, the
    sign of `torsion_step` puts the two in or out of phase. With a finite `binding_rate` λ the
    sensed concentration is c + √(c/λ) ξ. Each noise is drawn once a decision.

    States: whether the sensed concentration rose, and n.
    Actions: lower, keep or raise n.
    Reward: 1/c before − 1/c after, which for a point source is the distance gained over c0.
    Start: n = 0, with any heading.
    End: arrival at the model's target.
    """

    steady_turning = True
    actions = {"lower": -1.0, "keep": 0.0, "raise": 1.0}
    curvature_step: float = param(0.006, ge=0, unit="1/µm")
    torsion_step: float = param(-0.004, unit="1/µm")
    levels: int = param(4, ge=1, le=1000)
    curvature_noise: float = param(0.0, ge=0, unit="1/µm")
    binding_rate: float = param(math.inf, gt=0, unit="1/(pM s)")
    level: float = 0.0
    concentration: float = 1.0
    _concentration_before: float = 1.0

    @override
    def default_sensor(self) -> Sensor:
        bins = {"concentration": Change(), "level": Levels(-self.levels, self.levels)}
        return Sensor(bins, interval=0.5)

    @override
    def start(self) -> None:
        CurvingSwimmer.start(self)
        self.level = 0.0

    @override
    def sense(self) -> None:
        exact = self.sample(self.attractant)
        self.concentration = exact
        if self.binding_rate < math.inf:
            noisy = exact + math.sqrt(exact / self.binding_rate) * self.rng.normal()
            self.concentration = max(noisy, 0.01 * exact)

    @override
    def act(self, value: float) -> None:
        if abs(self.level + value) <= self.levels:
            self.level += value
        self.curvature = self.base_curvature + self.level * self.curvature_step
        self.torsion = self.base_torsion + self.level * self.torsion_step
        if self.curvature_noise > 0:
            self.curvature += self.curvature_noise * self.rng.normal()
        self._concentration_before = self.concentration

    @override
    def reward(self) -> float:
        return 1 / self._concentration_before - 1 / self.concentration
