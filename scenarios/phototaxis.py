"""A Euglena-like cell learns to swim towards the light with one eyespot.

This is the tutorial: copy the file to start a taxis of your own.
"""

import math
from typing import Literal

import xarray as xr

import abm_swim as sw

SPEED = 60.0  # µm/s
DURATION = 60.0  # s


class Eyespot(sw.Sensor):
    """A photoreceptor that looks to the cell's left, and is shaded from behind."""

    interval = 0.5
    bins = {"brightness": sw.Bins([0.05, 0.5], ["dark", "dim", "bright"])}
    angle: float = 1.3  # from the heading, in radians

    def read(self, swimmer: Euglena) -> float:
        facing = swimmer.heading * math.cos(self.angle) + swimmer.normal * math.sin(self.angle)
        return max(0.0, -facing.dot(swimmer.sample(swimmer.light)))


class Euglena(sw.Swimmer):
    """A cell that swims at a steady speed and can turn either way.

    States: how bright the eyespot is.
    Actions: turn left, go straight, turn right.
    Reward: the distance swum towards the light.
    """

    light: sw.Light  # the model's field of this name
    speed = SPEED
    rotational_diffusivity = 0.05  # 1/s
    turn_rate: float = sw.param(0.8, ge=0, unit="rad/s")
    steering: float = 0.0
    sensor = Eyespot()
    actions = {"left": 1.0, "straight": 0.0, "right": -1.0}

    def act(self, value: float) -> None:
        self.steering = value

    def turning(self) -> sw.Vec:
        return sw.Vec(0, 0, self.steering * self.turn_rate)

    def reward(self) -> float:
        return -self.displacement.dot(self.light.direction.unit())


class Parameters(sw.Parameters):
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "random"] = sw.option(
        "q-learning", "How swimmers choose actions"
    )
    turn_rate: float = sw.option(0.8, "How fast a cell turns", "rad/s", ge=0, le=10)
    episodes: int = sw.option(60, "Episodes of training", ge=0, le=1_000_000)


def build(p: Parameters) -> sw.SwimModel:
    model = sw.SwimModel(
        sw.Periodic(2000, 2000),
        {"light": sw.Light(direction=(0, -1))},
        dt=0.1,
        length_unit="µm",
        time_unit="s",
        rng=p.seed,
    )
    learner = sw.QLearner(alpha=0.1, alpha_decay=0.95, gamma=0.8, epsilon=0.3, trace_decay=0.8)
    first_learner = learner if p.strategy == "q-learning" else sw.RandomPolicy()
    for group, group_learner in {p.strategy: first_learner, "control": sw.RandomPolicy()}.items():
        Euglena.create_agents(
            model, p.swimmers, turn_rate=p.turn_rate, learner=group_learner, group=group
        )
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=DURATION / 3, curves=1000),
        "evaluation": sw.Evaluate(DURATION, every=DURATION),
        "tracks": sw.Evaluate(DURATION / 3, swimmers=12),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """Return the score: the speed towards the light over the swimming speed."""
    score = results["evaluation"]["reward"] / (DURATION * SPEED)
    return {"score": sw.mean(score, p.strategy), "control_score": sw.mean(score, "control")}


if __name__ == "__main__":
    sw.run_file(__file__)
