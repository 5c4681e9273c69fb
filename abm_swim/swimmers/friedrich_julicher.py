"""The sperm cell of Friedrich and Jülicher, which responds to its signal and does not learn."""

from typing import override

from abm_swim.engine.attribute import param
from abm_swim.sensors.sensor import Sensor
from abm_swim.swimmers.sperm import CurvingSwimmer


class FriedrichJulicherSperm(CurvingSwimmer):
    """An adapting signalling module sets the curvature.

        η da/dt = p c − a,    μ dp/dt = p (1 − a),    κ = κ0 + κ1 (a − 1)

    with a the `activity`, p the `sensitivity`, η the `response_time`, μ the `adaptation_time`
    and κ1 the `curvature_gain`. Mohamed and Tsang print the second equation without its factor
    p, which would make the path depend on the unit of c.

    States and actions: none.
    Start: adapted (a = 1, p = 1/c), with any heading.
    End: arrival at the model's target.
    """

    curvature_gain: float = param(0.025, unit="1/µm")
    response_time: float = param(0.14, gt=0, unit="s")
    adaptation_time: float = param(0.725, gt=0, unit="s")
    activity: float = 1.0
    sensitivity: float = 1.0

    @override
    def default_sensor(self) -> Sensor:
        return Sensor(interval=0.5)

    @override
    def start(self) -> None:
        CurvingSwimmer.start(self)
        self.activity, self.sensitivity = 1.0, 1 / self.sample(self.attractant)

    @override
    def evolve(self, dt: float) -> None:
        c, a, p = self.sample(self.attractant), self.activity, self.sensitivity
        # The midpoint rule, with a factor for p that stays positive however close the source.
        response_step, adaptation_step = dt / self.response_time, dt / self.adaptation_time
        midpoint_activity = a + 0.5 * response_step * (p * c - a)
        exponent = 0.5 * adaptation_step * (1 - midpoint_activity)
        growth = 1 + abs(exponent) + 0.5 * exponent**2
        half_factor = growth if exponent > 0 else 1 / growth
        self.activity = a + response_step * (p * half_factor * c - midpoint_activity)
        self.sensitivity = p * half_factor * half_factor
        self.curvature = self.base_curvature + self.curvature_gain * (self.activity - 1)

    @override
    def longest_step(self) -> float:
        shortest_time = min(self.response_time, self.adaptation_time)
        return min(CurvingSwimmer.longest_step(self), 0.1 * shortest_time)
