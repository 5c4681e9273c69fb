"""Swimmers that are rewarded only for keeping their neighbours learn to align and flock.

The model follows Durve, Peruani and Celani (2020), but here the swimmers share one Q-table.
The control turns at random in the same box, and the two groups do not see each other.
"""

import math
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

MAX_TURN = 3 * math.pi / 16
EPISODE_STEPS, EVALUATION_STEPS, FRAME_STEPS = 100, 500, 5
GROUPS = {
    "q-learning": "They pay a cost whenever they lose a neighbour, and are never told to align.",
    "random": "They turn at random.",
    "control": "They turn at random, and neither see the other group nor are seen by it.",
}


class Flocker(sw.Swimmer):
    """Swims half an interaction radius in each step, and then turns.

    States: the angle from its heading to the mean heading of its neighbours.
    Actions: turns within ±3π/16.
    Reward: −1 if it has fewer neighbours than at its last decision.
    """

    speed = 0.5
    interaction_radius = 1.0
    heading_sum: sw.Vec = sw.accumulator(sw.Vec())
    flockmate_count: float = sw.accumulator(0.0)
    previous_count: float = 0.0

    def interact_with(self, other: Flocker, offset: sw.Vec) -> None:
        if other.group == self.group:
            self.heading_sum += other.heading
            self.flockmate_count += 1

    @property
    def misalignment(self) -> float:
        return math.atan2(self.heading_sum.dot(self.normal), self.heading_sum.dot(self.heading))

    def act(self, value: float) -> None:
        self.heading = self.heading * math.cos(value) + self.normal * math.sin(value)
        self.previous_count = self.flockmate_count

    def reward(self) -> float:
        return -1.0 if self.flockmate_count < self.previous_count else 0.0


class Parameters(sw.Parameters):
    swimmers: int = sw.option(200, "Swimmers in each group", ge=1, le=1_000_000)
    strategy: Literal["q-learning", "random"] = sw.option("q-learning", "How swimmers choose turns")
    density: float = sw.option(2.0, "Swimmers of a group per unit area", ge=0.1, le=10)
    sectors: int = sw.option(32, "Number of states", ge=4, le=360)
    turns: int = sw.option(7, "Number of actions", ge=2, le=64)
    episodes: int = sw.option(120, "Episodes of training", ge=0, le=1_000_000)


def get_turn_angles(p: Parameters) -> np.ndarray:
    return np.linspace(-MAX_TURN, MAX_TURN, p.turns)


def build(p: Parameters) -> sw.SwimModel:
    side = math.sqrt(p.swimmers / p.density)
    model = sw.SwimModel(sw.Periodic(side, side), dt=1.0, rng=p.seed)
    # With less exploration, the swimmers can agree on a common turn and circle without aligning.
    learner = sw.QLearner.annealed(p.episodes, (0.002, 0.0001), (1, 0.5), gamma=0, shared=True)
    for group in (p.strategy, "control"):
        Flocker.create_agents(
            model,
            p.swimmers,
            sensor=sw.Sensor({"misalignment": sw.Sectors(p.sectors)}),
            actions={f"{math.degrees(angle):+.1f}°": angle for angle in get_turn_angles(p)},
            learner=learner if group == "q-learning" else sw.RandomPolicy(),
            group=group,
        )
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=EPISODE_STEPS, curves=1000),
        "evaluation": sw.Evaluate(EVALUATION_STEPS, every=FRAME_STEPS),
        "tracks": sw.Evaluate(40, swimmers=12),
    }


def select_group(tracks: xr.Dataset, group: str) -> xr.Dataset:
    return tracks.isel(swimmer=tracks["group"] == group)


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """Return the polar order as the score, and the loss rate, over the evaluation's last half."""
    late, measures = results["evaluation"].sel(time=slice(EVALUATION_STEPS / 2, None)), {}
    for prefix, group in {"": p.strategy, "control_": "control"}.items():
        tracks = select_group(late, group)
        losses = tracks["reward_so_far"].isel(time=0) - tracks["reward"]
        measures[f"{prefix}score"] = sw.mean(sw.analysis.polar_order(tracks))
        measures[f"{prefix}loss_rate"] = sw.mean(losses / (EVALUATION_STEPS / 2))
    return measures


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    figure = sw.plots.figure(11, 3.4)
    loss_ax, order_ax, rule_ax = figure.subplots(1, 3)
    for group, colour in zip((p.strategy, "control"), sw.plots.COLOURS, strict=False):
        tracks = select_group(results["evaluation"], group)
        order_ax.plot(tracks["time"], sw.analysis.polar_order(tracks)[0], color=colour, label=group)
        losses = -tracks["reward_so_far"].mean("swimmer").diff("time") / FRAME_STEPS
        loss_ax.plot(losses["time"], losses, color=colour)
    loss_ax.set(xlabel="step of the evaluation", ylabel="loss rate (per step)", ylim=(0, None))
    order_ax.set(xlabel="step of the evaluation", ylabel="polar order", ylim=(0, 1.02))
    order_ax.legend(frameon=False, loc="center right")
    angles, limit = np.fft.fftfreq(p.sectors) * 360, math.degrees(MAX_TURN)
    rule_ax.plot([-180, -limit, limit, 180], [-limit, -limit, limit, limit], "0.6", label="Vicsek")
    if (values := model.agents[0].learner.policy().values).any():
        rule_ax.plot(angles, np.degrees(get_turn_angles(p))[values.argmax(1)], "o", label="learnt")
    rule_ax.set(xlabel="angle to the neighbours' mean heading (°)", ylabel="turn (°)")
    rule_ax.legend(frameon=False)
    return {"flocking": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
