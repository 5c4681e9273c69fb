"""Prey learn to escape from predators, while both divide and die.

The control is a second strain of prey that turns at random, among the same predators.
"""

import math
from typing import Literal

import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

DT = 0.5
EPISODE_DURATION, DURATION = 25.0, 200.0
AREA_PER_PREY = 10.0  # of each strain, at the start
CAPTURE_DISTANCE = 0.7
CROWDING_LIMIT = 4.0  # prey with this many neighbours of their own strain do not divide
LOST = 2  # the outcome of a swimmer that was removed
GROUPS = {
    "q-learning": "Prey whose only reward is −1 for being caught.",
    "random": "Prey that turn at random.",
    "control": "Prey that turn at random.",
    "predators": "They turn towards the nearest prey, divide when they feed, and die at random.",
}


class Microbe(sw.Swimmer):
    """A predator or its prey. Each senses the nearest swimmer of the other kind.

    Prey divide at the rate b (1 − n / 4), with n neighbours of their own group. A predator
    divides with a fixed probability at each capture, and dies at a constant rate.

    States: the bearing of that swimmer, and whether it is near, far or out of range.
    Actions: turn left, go straight, turn right.
    Reward: −1 at its death, which for prey is a capture.
    """

    interaction_radius = 3.0
    rotational_diffusivity = 0.02
    is_predator: bool = False
    radius: float = 0.25  # only for drawing
    turn_rate: float = sw.param(1.5, ge=0)
    birth_rate: float = sw.param(0.0, ge=0)
    death_rate: float = sw.param(0.0, ge=0)
    conversion: float = sw.param(0.0, ge=0, le=1)
    steering: float = 0.0
    opponent_distance: float = sw.accumulator(1e9)
    opponent_offset: sw.Vec = sw.accumulator(sw.Vec())
    kin_count: float = sw.accumulator(0.0)
    sensor = sw.Sensor(
        {"opponent_distance": sw.Bins([1.5, 3], ["near", "far", "none"]), "bearing": sw.Sectors(8)}
    )
    actions = {"left": 1.0, "straight": 0.0, "right": -1.0}

    def interact_with(self, other: Microbe, offset: sw.Vec) -> None:
        self.kin_count += other.group == self.group
        if other.is_predator != self.is_predator and offset.norm() < self.opponent_distance:
            self.opponent_distance, self.opponent_offset = offset.norm(), offset

    @property
    def bearing(self) -> float:
        offset = self.opponent_offset
        return math.atan2(offset.dot(self.normal), offset.dot(self.heading))

    def sense(self) -> None:
        is_touching = self.opponent_distance < CAPTURE_DISTANCE
        birth_probability = self.birth_rate * DT * (1 - self.kin_count / CROWDING_LIMIT)
        if (is_touching and not self.is_predator) or self.rng.random() < self.death_rate * DT:
            self.remove()
        elif self.rng.random() < (self.conversion if is_touching else birth_probability):
            self.spawn_offspring(self.normal * (2 * self.radius))

    def act(self, value: float) -> None:
        self.steering = value

    def turning(self) -> sw.Vec:
        return sw.Vec(0, 0, self.steering * self.turn_rate)

    def reward(self) -> float:
        return -1.0 if self.episode.outcome == LOST else 0.0


class Parameters(sw.Parameters):
    swimmers: int = sw.option(300, "Prey in each strain at the start", ge=1, le=100_000)
    strategy: Literal["q-learning", "random"] = sw.option("q-learning", "How prey choose turns")
    predator_speed: float = sw.option(1.1, "Speed of predators over that of prey", ge=0.1, le=2)
    episodes: int = sw.option(12, "Episodes of training", ge=0, le=1_000_000)


def choose_pursuit(distance: str, bearing: str) -> str:
    angle = float(bearing.removesuffix("°"))
    return "straight" if distance == "none" or angle == 0 else "left" if angle < 180 else "right"


def build(p: Parameters) -> sw.SwimModel:
    side = math.sqrt(p.swimmers * AREA_PER_PREY)
    model = sw.SwimModel(sw.Periodic(side, side), dt=DT, rng=p.seed)
    learner = sw.QLearner.annealed(p.episodes, (0.05, 0.005), (0.5, 0.05), gamma=0.9, shared=True)
    for group in (p.strategy, "control"):
        group_learner = learner if group == "q-learning" else sw.RandomPolicy()
        Microbe.create_agents(model, p.swimmers, birth_rate=0.1, learner=group_learner, group=group)
    Microbe.create_agents(
        model,
        math.ceil(p.swimmers / 6),
        is_predator=True,
        radius=CAPTURE_DISTANCE - 0.25,
        speed=p.predator_speed,
        turn_rate=0.8,
        conversion=0.15,
        death_rate=0.03,
        learner=sw.FixedPolicy(choose_pursuit),
        group="predators",
    )
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=EPISODE_DURATION, curves=1000),
        "evaluation": sw.Evaluate(DURATION, every=2.5),
    }


def count_swimmers(tracks: xr.Dataset, group: str) -> xr.DataArray:
    """Return the number of swimmers of `group` that exist in each frame."""
    exists = tracks["position"].notnull().all("axis")
    return (exists & (tracks["group"] == group)).sum("swimmer")


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, float]:
    """Return the score: the mean time that prey swim for each capture."""
    tracks, measures = results["evaluation"], {}
    for prefix, group in {"": p.strategy, "control_": "control"}.items():
        prey = tracks.isel(swimmer=tracks["group"] == group)
        capture_count = (prey["outcome"] == LOST).sum().item()
        measures[f"{prefix}score"] = prey["duration"].sum().item() / (capture_count or math.nan)
    for prefix, group in {"": p.strategy, "control_": "control", "predators_": "predators"}.items():
        measures[f"{prefix}mean_count"] = count_swimmers(tracks, group).mean().item()
    return measures | {"birth_count": (tracks["start_time"] > 0).sum().item()}


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    tracks, figure = results["evaluation"], sw.plots.figure(7, 3.6)
    ax = figure.add_subplot(xlabel="time", ylabel="number of swimmers")
    for group, colour in zip((p.strategy, "control", "predators"), sw.plots.COLOURS, strict=False):
        ax.plot(tracks["time"], count_swimmers(tracks, group), color=colour, label=group)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return {"populations": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
