"""Swimmers learn to head upstream in a channel, ideal or measured."""

from pathlib import Path

import abm_swim as sw


class Rheotactic(sw.Swimmer):
    """Senses the vorticity and its own heading, and is rewarded for moving upstream."""

    rotational_diffusivity = 0.02
    steering: float = 0.0
    actions = {"left": 2.0, "straight": 0.0, "right": -2.0}
    sensor = sw.Sensor({"vorticity.z": [-0.3, 0.3], "heading_angle": sw.Sectors(8)}, interval=0.2)

    def act(self, value):
        self.steering = value

    def turning(self):
        return sw.Vec(0, 0, self.steering)

    def reward(self):
        return -self.displacement.x


class Parameters(sw.Parameters):
    speed: float = sw.option(0.5, "Swimming speed", "mm/s", gt=0, le=5)
    current: float = sw.option(0.6, "Speed of the ideal flow at the centre", "mm/s", ge=0, le=5)
    flow: Path | None = sw.option(None, "A measured flow, in place of the ideal one")
    swimmers: int = sw.option(64, "Swimmers in each group", ge=1)


def build(p):
    flow = sw.GriddedFlow(p.flow) if p.flow else sw.Poiseuille(speed=p.current)
    channel = sw.Domain(10, (-1, 1), edges=("periodic", "reflecting"))
    model = sw.SwimModel(channel, {"flow": flow}, dt=0.1, rng=p.seed, length_unit="mm")
    Rheotactic.create_agents(model, p.swimmers, speed=p.speed, group="learners")
    Rheotactic.create_agents(
        model, p.swimmers, speed=p.speed, learner=sw.RandomPolicy(), group="control"
    )
    return model
