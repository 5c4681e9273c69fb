"""Sperm cells learn to find the egg (Mohamed and Tsang 2024).

Cells that act at random are the control.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Literal

import numpy as np
import xarray as xr

import abm_swim as sw

SOURCE_STRENGTH = 10.0  # c0, in pM µm
SPEED = 120.0  # µm/s
EGG_RADIUS = 50.0  # µm
TIME_LIMIT = 1000.0  # s; a swimmer that fails counts as arriving at this time
MIN_STAY_READINGS = 100  # consecutive, inside the egg
TRAINED_SWIMMER_COUNT = 128  # if all swimmers then get the best table


class Parameters(sw.Parameters):
    dims: Literal[2, 3] = sw.option(2, "Dimensions")
    distance: float = sw.option(509.0, "Distance from the start to the egg", "µm", ge=0, le=1e4)
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "search", "neural", "paper", "friedrich-julicher", "random"] = (
        sw.option(
            "q-learning", "How swimmers choose actions; search also learns to stay at the egg"
        )
    )
    goal: Literal["arrival", "staying"] | None = sw.option(
        None, "What the neural strategy learns; by default arrival in 2D and staying in 3D"
    )
    episodes: int | None = sw.option(
        None,
        "Episodes of training; by default 50, the paper's 10, or 600 generations of a network",
        ge=0,
        le=1_000_000,
    )
    interval: float = sw.option(0.5, "Time between decisions, δt", "s", ge=0.01, le=10)
    curvature_step: float | None = sw.option(
        None, "δκ; by default 0.006 in 2D and 0.001 in 3D", "1/µm", gt=0, le=0.1
    )
    torsion: Literal["out-of-phase", "in-phase"] = sw.option(
        "out-of-phase", "In 3D, how torsion follows curvature"
    )
    signal: float | None = sw.option(
        None, "Signal strength S = λ c0, which sets the noise; by default, no noise", "µm/s", gt=0
    )
    curvature_noise: float = sw.option(0.0, "Standard deviation of κ", "1/µm", ge=0, le=0.1)
    arrival: Literal["path", "readings"] = sw.option(
        "path", "Where training and evaluation detect arrival; the paper uses readings"
    )


class HelixSensor(sw.Sensor):
    """On a helix, drift hides the rise and fall of each turn. The second difference shows it."""

    bins = {
        "concentration": sw.Memory(sw.Change(), 1),
        "trend": sw.Memory(sw.Change(sw.Change(sw.Bins([0], ["slowing", "quickening"]))), 2),
        "level": [level + 0.5 for level in range(-8, 8)],
    }

    def read(self, swimmer: sw.Sperm) -> tuple[float, float, float]:
        return swimmer.concentration, swimmer.concentration, swimmer.level


class InverseSensor(sw.Sensor):
    """Senses 1/c, whose changes have the same size near the egg and far from it, and the level."""

    bins = ("1/concentration", "level")

    def read(self, swimmer: sw.Sperm) -> tuple[float, float]:
        return 1 / swimmer.concentration, swimmer.level


class StayingSperm(sw.Sperm):
    """The paper's cell, with a penalty at each reading for the distance that it senses."""

    def reward(self) -> float:
        """Return 0 within 70% of the radius, a steep fall to the surface, and a slow one beyond."""
        distance = SOURCE_STRENGTH / self.concentration / (0.7 * EGG_RADIUS)
        return -math.log(max(1.0, distance)) - 2 * min(max(0.0, distance - 1), 0.5)


def is_staying_network(p: Parameters) -> bool:
    """Return whether the strategy is a network that learns to stay at the egg."""
    return p.strategy == "neural" and (p.goal == "staying" or (p.goal is None and p.dims == 3))


def get_cell_options(p: Parameters) -> dict[str, float]:
    """Return the parameters of the paper's cell."""
    return {
        "curvature_step": p.curvature_step or (0.006 if p.dims == 2 else 0.001),
        "torsion_step": 0.004 if p.torsion == "in-phase" else -0.004,
        "levels": 4 if p.dims == 2 else 29,
        "curvature_noise": p.curvature_noise,
        "binding_rate": p.signal / SOURCE_STRENGTH if p.signal else math.inf,
    }


def build_paper_sensor(p: Parameters) -> sw.Sensor:
    """Return a sensor of whether the concentration rose, and of the curvature level."""
    levels = int(get_cell_options(p)["levels"])
    bins = {"concentration": sw.Change(), "level": sw.Levels(-levels, levels)}
    return sw.Sensor(bins, interval=p.interval)


def paper_learner() -> sw.QLearner:
    """Return the paper's learner. Its tables arrive more often if they keep ε when frozen."""
    return sw.QLearner(alpha=1.0, gamma=0.8, epsilon=0.1, frozen_epsilon=0.1)


def build_sensor(p: Parameters) -> sw.Sensor:
    """Return the paper's sensor; for our strategies, with a memory of earlier readings."""
    if p.strategy == "neural":
        return InverseSensor(interval=p.interval, history_length=3 if p.dims == 2 else 4)
    if p.strategy not in ("q-learning", "search"):
        return build_paper_sensor(p)
    if p.dims == 3:
        return HelixSensor(interval=p.interval)
    bins = {"concentration": sw.Memory(sw.Change(), 2), "level": sw.Levels(-4, 4)}
    return sw.Sensor(bins, interval=p.interval)


def get_episode_count(p: Parameters) -> int:
    """Return the number of training episodes of each swimmer."""
    default_count = 10 if p.strategy == "paper" else 50 if p.dims == 2 else 400
    return default_count if p.episodes is None else p.episodes


def build_learner(p: Parameters) -> sw.Learner:
    """Return the learner of `p.strategy`."""
    if p.strategy == "neural" and p.dims == 3:
        # Random networks drift far away at extreme levels. The helix has no drift at level ±1.5.
        level = -1.5 if p.torsion == "in-phase" else 1.5
        ranges = {"1/concentration": (1.0, 9.0), "level": (level - 2, level + 2)}
        return sw.NeuralPolicy(reading_ranges=ranges)
    if p.strategy == "neural":
        return sw.NeuralPolicy()
    if p.strategy in ("paper", "random"):
        return paper_learner() if p.strategy == "paper" else sw.RandomPolicy()
    return sw.QLearner.annealed(
        get_episode_count(p),
        alpha=(0.15, 0.15),
        epsilon=(1.0, 0.03),
        gamma=0.95,
        trace_decay=0.85,
        # The largest true reward of one decision. A noisy signal can give a far larger one.
        reward_limit=SPEED * p.interval / SOURCE_STRENGTH,
        # Random actions break cycles that never arrive. Validated tables have fewer of those.
        frozen_epsilon=0.0 if p.strategy == "search" else 0.05 if p.dims == 2 else 0.02,
    )


def build(p: Parameters) -> sw.SwimModel:
    half_width = p.distance + 150
    model = sw.SwimModel(
        sw.Domain(*[(-half_width, half_width)] * p.dims),
        {"attractant": sw.PointSource(strength=SOURCE_STRENGTH)},
        target=sw.Ball(radius=EGG_RADIUS),
        length_unit="µm",
        time_unit="s",
        rng=p.seed,
    )
    start = (p.distance / math.sqrt(2), -p.distance / math.sqrt(2), 0)
    if p.strategy == "friedrich-julicher":
        sw.FriedrichJulicherSperm.create_agents(
            model,
            p.swimmers,
            position=start,
            sensor=sw.Sensor(interval=p.interval),
            group=p.strategy,
        )
    options = {"position": start, "sensor": build_sensor(p), **get_cell_options(p)}
    if p.strategy != "friedrich-julicher":
        cell_class = StayingSperm if is_staying_network(p) else sw.Sperm
        cell_class.create_agents(
            model, p.swimmers, learner=build_learner(p), group=p.strategy, **options
        )
    sw.Sperm.create_agents(model, p.swimmers, learner=sw.RandomPolicy(), group="control", **options)
    return model


def score_arrival(episode: Mapping[str, np.ndarray]) -> np.ndarray:
    """Score an episode that stops on arrival. The reward ranks those that never arrive."""
    return SOURCE_STRENGTH * episode["reward"] / SPEED - episode["duration"]


def score_staying(episode: Mapping[str, np.ndarray]) -> np.ndarray:
    """Score an episode that continues after arrival, by the readings since the last entry."""
    return episode["streak"] + SOURCE_STRENGTH * episode["reward"] / EGG_RADIUS


def build_network_searches(p: Parameters) -> dict[str, sw.Phase]:
    """Return the phases that train a network for `p.goal`."""
    is_staying = is_staying_network(p)
    duration = (75 if is_staying or p.dims == 3 else 20) + p.distance / 20
    generation_count = 600 if p.episodes is None else max(1, p.episodes)
    search = partial(
        sw.Search,
        duration=math.ceil(duration / p.interval) * p.interval,
        stop_on_arrival=not is_staying,
        score=None if is_staying else score_arrival,
        generations=generation_count,
        tries=8,
    )
    if p.dims == 3:
        search = partial(search, tries=4, learning_rate=0.1, mutation_scale=0.2)
    searches: dict[str, sw.Phase] = {
        "search": search() if p.dims == 2 else search(candidates=384, shortest=0.3)
    }
    if is_staying:  # only long episodes reveal a slow drift out of the egg
        searches["refinement"] = search(
            duration=math.ceil((duration + 200) / p.interval) * p.interval,
            generations=math.ceil(generation_count / 3),
            learning_rate=0.04,
            mutation_scale=0.08,
        )
    return searches


def build_training_phases(p: Parameters) -> dict[str, sw.Phase]:
    """Return the phases that give the swimmers their policy."""
    if p.strategy == "neural":
        return build_network_searches(p)
    train = partial(sw.Train, get_episode_count(p), arrival_at_readings=p.arrival == "readings")
    if p.strategy not in ("q-learning", "search"):
        return {"training": train(decisions=50_000, curves=1000)}
    if p.strategy == "q-learning" and p.dims == 2:
        return {"training": train(decisions=400, curves=1000)}
    training = train(decisions=400, swimmers=TRAINED_SWIMMER_COUNT)
    duration = round((250 + p.distance / 10) / p.interval) * p.interval
    if p.strategy == "q-learning":
        return {"training": training, "selection": sw.Select(duration, score=score_arrival)}
    search = sw.Search(
        duration, stop_on_arrival=False, score=score_staying, shortest=0.4, generations=40
    )
    return {"training": training, "search": search}


def phases(p: Parameters) -> dict[str, sw.Phase]:
    duration = math.floor(TIME_LIMIT / p.interval + 1e-9) * p.interval
    evaluate = partial(sw.Evaluate, arrival_at_readings=p.arrival == "readings")
    return build_training_phases(p) | {
        "evaluation": evaluate(duration, every=duration, stop_on_arrival=False),
        "tracks": evaluate(400 * p.interval, every=p.interval / 10, swimmers=3),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, object]:
    data = results["evaluation"]
    quantities = {
        "success_rate": data["arrival_time"].notnull(),
        "mean_arrival_time": data["arrival_time"].fillna(TIME_LIMIT),
        "stay_rate": data["streak"] >= MIN_STAY_READINGS,
        "final_distance": data["distance"].isel(time=-1),
        "learning_steps": data["learning_steps"],
    }
    groups = {"": p.strategy, "control_": "control"}
    measures = {
        prefix + name: sw.mean(values, group)
        for prefix, group in groups.items()
        for name, values in quantities.items()
    }
    return {**measures, **sw.training_effort(results)}


if __name__ == "__main__":
    sw.run_file(__file__)
