"""Sperm cells search for a solid egg in a shear flow or a vortex.

The flow carries and turns the cells, and passes round the egg, which rotates freely with it. The
shear is the Stokes flow in the egg's equatorial plane. Neither flow distorts the attractant.
Cells that act at random are the control.
"""

import math
from typing import Literal

import xarray as xr

import abm_swim as sw

EGG = sw.Ball(radius=50.0)  # µm
VORTEX_WIDTH = 250.0  # µm
TIME_LIMIT = 120.0  # s


def compute_vortex_velocity(position: sw.Vec, time: float, rate: float) -> tuple[float, float]:
    """Return the velocity of a Gaussian vortex around the egg, with central vorticity `rate`."""
    angular_velocity = 0.5 * rate * math.exp(-0.5 * position.dot(position) / VORTEX_WIDTH**2)
    return -angular_velocity * position.y, angular_velocity * position.x


class Parameters(sw.Parameters):
    flow: Literal["shear", "vortex"] = sw.option("shear", "The kind of flow")
    rate: float = sw.option(0.05, "Shear rate, or vorticity at the centre", "1/s", ge=-10, le=10)
    distance: float = sw.option(255.0, "Distance from the start to the egg", "µm", ge=55, le=1e4)
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "random"] = sw.option(
        "q-learning", "How swimmers choose actions"
    )
    episodes: int = sw.option(80, "Episodes of training", ge=0, le=1_000_000)


def build(p: Parameters) -> sw.SwimModel:
    half_width = p.distance + 200
    flow: sw.Flow = sw.StokesFlow(EGG, shear_rate=p.rate, rotates=True)
    if p.flow == "vortex":
        flow = sw.FunctionFlow(compute_vortex_velocity, rate=p.rate)
    model = sw.SwimModel(
        sw.Domain((-half_width, half_width), (-half_width, half_width), solids=[EGG]),
        {"attractant": sw.PointSource(), "flow": flow},
        target=EGG,
        length_unit="µm",
        time_unit="s",
        rng=p.seed,
    )
    bins = {"concentration": sw.Memory(sw.Change()), "level": sw.Levels(-4, 4)}
    learner = sw.QLearner(
        alpha=0.1, gamma=0.97, trace_decay=0.8, epsilon=1, epsilon_decay=0.94, frozen_epsilon=0.05
    )
    first_learner = learner if p.strategy == "q-learning" else sw.RandomPolicy()
    for group, group_learner in {p.strategy: first_learner, "control": sw.RandomPolicy()}.items():
        sw.Sperm.create_agents(
            model,
            p.swimmers,
            position=(p.distance / math.sqrt(2), -p.distance / math.sqrt(2)),
            sensor=sw.Sensor(bins, interval=0.5),
            learner=group_learner,
            group=group,
        )
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=TIME_LIMIT, curves=1000),
        "evaluation": sw.Evaluate(TIME_LIMIT, every=TIME_LIMIT),
        "tracks": sw.Evaluate(30.0, every=0.05, swimmers=3),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """The score is the fraction of cells that touch the egg. A failure counts as `TIME_LIMIT`."""
    times = results["evaluation"]["arrival_time"]
    quantities = {"score": times.notnull(), "mean_arrival_time": times.fillna(TIME_LIMIT)}
    return {
        prefix + name: sw.mean(values, group)
        for prefix, group in {"": p.strategy, "control_": "control"}.items()
        for name, values in quantities.items()
    }


if __name__ == "__main__":
    sw.run_file(__file__)
