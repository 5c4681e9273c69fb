"""The gyrotactic swimmer of Colabrese, Gustavsson, Celani and Biferale (2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar, override

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.sensors.bins import Bins
from abm_swim.sensors.flow import VorticityHeadingSensor
from abm_swim.sensors.sensor import Sensor
from abm_swim.simulation.swimmer import Swimmer


class GyrotacticSwimmer(Swimmer):
    """A swimmer that is turned towards a preferred direction k, against the flow's vorticity ω.

        dx/dt = u + v p + √(2 D0) η
        dp/dt = [k − (k·p) p] / 2B + ω × p / 2 + √(2 D_R) ξ

    with p the heading, v the `speed` and B the `alignment_time` (Phys. Rev. Lett. 118, 158004).

    States: in 2D, the paper's 12; in 3D, three levels each of vertical flow and vertical heading.
    Actions: k along each axis, either way. `FixedPolicy("up")` makes the naive swimmer.
    Reward: the height gained.
    Start: anywhere, with any heading.
    End: never by itself.
    """

    signals: ClassVar[Mapping[str, str]] = {"height": "{length}"}
    speed = 0.3
    diffusivity = 1e-4
    rotational_diffusivity = 1e-4
    alignment_time: float = param(1.0, gt=0)
    preferred: Vec = param(Vec(), in_plane=True)

    @property
    @override
    def actions(self) -> Mapping[str, Any]:  # type: ignore[override]
        up = self.model.domain.up
        right = up.cross(Vec(0, 0, 1) if abs(up.z) < 0.9 else Vec(0, -1, 0)).unit()
        planar = {"right": right, "up": up, "left": -right, "down": -up}
        depth = {"away": up.cross(right), "towards": right.cross(up)}
        return planar | depth if self.dims == 3 else planar

    @override
    def default_sensor(self) -> Sensor:
        if self.dims == 2:
            return VorticityHeadingSensor()
        thirds = Bins([-1 / 3, 1 / 3], ["down", "level", "up"])
        return Sensor({"updraught": thirds, "heading.z": thirds}, interval=0.5, patience=20.0)

    @property
    def updraught(self) -> float:
        """The upward velocity of the fluid."""
        return self.model.fields.flow.velocity(self.location, self.time).dot(self.model.domain.up)

    @override
    def turning(self) -> Vec:
        return self.heading.cross(self.preferred) * (0.5 / self.alignment_time)

    @override
    def act(self, value: Vec) -> None:
        self.preferred = value

    @override
    def reward(self) -> float:
        return self.displacement.dot(self.model.domain.up)

    @override
    def longest_step(self) -> float:
        return min(Swimmer.longest_step(self), self.alignment_time)

    @override
    def check(self) -> None:
        if (dt := self.model.chosen_dt) and dt > self.alignment_time:
            raise InputError(
                f"dt is {dt:g}, too coarse for an alignment time of {self.alignment_time:g}. "
                f"Use dt ≤ {self.alignment_time:g}, or omit dt to have it chosen automatically."
            )
