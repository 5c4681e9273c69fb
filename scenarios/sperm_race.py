"""Sperm cells that repel each other race to one solid egg.

The cells are those of Mohamed and Tsang (2024). They learn one policy together, and then race in
groups of several sizes. Cells that act at random are the control, in races of their own.
"""

import math
from collections.abc import Generator
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

EGG_RADIUS, START_DISTANCE = 50.0, 509.0  # µm
AREA_PER_CELL = 400.0  # µm², at the start
TIME_LIMIT = 200.0  # s; a race that no cell finishes counts as this long
GROUPS = {
    "q-learning": "They learn one policy together, and repel each other on contact.",
    "random": "They change their curvature at random, and repel each other on contact.",
}


class RacingSperm(sw.Sperm):
    """The paper's cell with a soft head: overlapping heads separate at `stiffness` × overlap."""

    radius: float = sw.param(5.0, gt=0, unit="µm")
    interaction_radius = 10.0
    stiffness: float = sw.param(25.0, ge=0, unit="1/s")
    sensor = sw.Sensor(
        {"concentration": sw.Memory(sw.Change(), 2), "level": sw.Levels(-4, 4)}, interval=0.5
    )

    def interact_with(self, other: RacingSperm, offset: sw.Vec) -> None:
        self.force -= offset.unit() * (self.stiffness * (2 * self.radius - offset.norm()))


class Parameters(sw.Parameters):
    swimmers: int = sw.option(256, "Cells in training and in the largest race", ge=1, le=100_000)
    strategy: Literal["q-learning", "random"] = sw.option("q-learning", "How cells choose actions")
    stiffness: float = sw.option(
        25.0, "Repulsion; with 0, cells overlap freely", "1/s", ge=0, le=30
    )
    episodes: int = sw.option(24, "Episodes of training", ge=0, le=1_000_000)
    races: int = sw.option(3, "Races for each number of cells", ge=1, le=10_000)


def build_race(
    p: Parameters, count: int, learner: sw.Learner, seed: int | list[int]
) -> sw.SwimModel:
    """Return a model with `count` cells on a ring, which grows outwards so that none overlap."""
    distances = np.sqrt(START_DISTANCE**2 + np.arange(count) * AREA_PER_CELL / math.pi)
    angles = np.arange(count) * math.pi * (3 - math.sqrt(5))  # the golden angle
    egg, half_width = sw.Ball(radius=EGG_RADIUS), distances[-1] + 100
    model = sw.SwimModel(
        sw.Domain(*[(-half_width, half_width)] * 2, solids=[egg]),
        {"attractant": sw.PointSource()},
        dt=0.01,
        target=egg,
        length_unit="µm",
        time_unit="s",
        rng=seed,
    )
    positions = np.column_stack([distances * np.cos(angles), distances * np.sin(angles)])
    RacingSperm.create_agents(
        model, count, position=positions, stiffness=p.stiffness, learner=learner, group=p.strategy
    )
    return model


def build(p: Parameters) -> sw.SwimModel:
    # The state omits the cell's phase on its circle. With cut traces, some seeds learn poorly.
    options = {"gamma": 0.9, "trace_decay": 0.9, "cut_traces": False, "shared": True}
    learner = sw.QLearner.annealed(p.episodes, (0.01, 0.001), (1, 0.1), **options)
    learner.frozen_epsilon = 0.05  # random actions break cycles that never arrive
    return build_race(
        p, p.swimmers, sw.RandomPolicy() if p.strategy == "random" else learner, p.seed
    )


def find_first_arrival(race: sw.SwimModel) -> float:
    """Advance `race` until a cell touches the egg, and return the time at which it did."""
    times = np.array([np.nan])
    while np.isnan(times).all() and race.clock < TIME_LIMIT:
        race.advance(200)
        times = sw.get_values(race.agents, "episode.arrival_time")
    return np.fmin.reduce(times, initial=TIME_LIMIT)


class Races(sw.Phase):
    """Races of 1, 4, 16, … cells with the trained policy and with random actions."""

    learning = False

    def __init__(self, p: Parameters) -> None:
        self.p = p

    def steps(
        self, model: sw.SwimModel, memo: dict[str, np.ndarray]
    ) -> Generator[float, None, xr.Dataset]:
        p, trained = self.p, model.agents[0].learner
        counts = [*(4**power for power in range(9) if 4**power < p.swimmers), p.swimmers]
        times = memo.setdefault("times", np.full((2, len(counts), p.races), np.nan))
        for is_control, size, race in np.argwhere(np.isnan(times)).tolist():
            yield float(np.isfinite(times).mean())
            learner = sw.QLearner(initial=trained.policy(), frozen=True, shared=trained.shared)
            if is_control:
                learner.frozen_epsilon = 1.0
            seed = [p.seed, is_control, size, race]
            times[is_control, size, race] = find_first_arrival(
                build_race(p, counts[size], learner, seed)
            )
        variables = {"first_arrival": (("strategy", "cell_count", "race"), times, {"units": "s"})}
        return xr.Dataset(variables, {"strategy": [p.strategy, "control"], "cell_count": counts})


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=25.0, curves=1000),
        "races": Races(p),
        "tracks": sw.Evaluate(25.0, every=0.05, swimmers=12),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """Return the first arrivals. The score is the largest race's straight-line time over it."""
    measures = {}
    for prefix, times in zip(("", "control_"), results["races"]["first_arrival"], strict=True):
        measures[f"{prefix}score"] = sw.mean((START_DISTANCE - EGG_RADIUS) / 120 / times[-1])
        for row in times:
            measures[f"{prefix}first_arrival_{row['cell_count'].item()}"] = sw.mean(row)
    return measures


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    figure = sw.plots.figure(6, 4)
    ax = figure.add_subplot(xscale="log")
    for times, colour in zip(results["races"]["first_arrival"], sw.plots.COLOURS, strict=False):
        ax.plot(times["cell_count"], times, ".", color=colour, alpha=0.4)
        ax.plot(
            times["cell_count"], times.mean("race"), color=colour, label=times["strategy"].item()
        )
    ax.axhline(TIME_LIMIT, color="0.6", linestyle=":", label="time limit")
    ax.set(xlabel="number of cells", ylabel="first arrival (s): each race, and the mean")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return {"first_arrival": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
