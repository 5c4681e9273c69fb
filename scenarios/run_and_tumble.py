"""E. coli learns when to tumble, beside the Brown-Berg response.

The attractant rises linearly along x. Cells that tumble at a steady rate are the control.
"""

import math
from typing import Any, Literal

import xarray as xr

import abm_swim as sw

SPEED = 20.0  # µm/s
DURATION = 100.0  # s
BROWN_BERG_GAIN = 660.0  # s
GROUPS = {
    "control": "They tumble at a constant rate, whatever they sense.",
    "brown_berg": "They tumble less often while the attractant rises, as E. coli does.",
}


class Bacterium(sw.Swimmer):
    """Straight runs, broken by instant tumbles into a uniformly random direction.

    Tumbles come at the rate λ = f λ0 exp(−g M). The action sets f. M is the rate of change of
    receptor occupancy P = c / (c + K), averaged over the last `memory` seconds; with the gain
    g > 0 this is the response of Brown and Berg (1974). With f = 1 and g = 0, cells diffuse in
    d dimensions with D = v² / d(λ0 + (d − 1) D_R).

    States: whether the occupancy rose since the last reading.
    Actions: run (f = 0) or tumble (f = 10).
    Reward: the relative rise in occupancy.
    """

    attractant: sw.Field
    speed = SPEED
    rotational_diffusivity = 0.062
    tumble_rate: float = sw.param(1.0, ge=0, unit="1/s")
    gain: float = sw.param(0.0, unit="s")
    memory: float = sw.param(1.0, gt=0, unit="s")
    dissociation: float = sw.param(100.0, gt=0, unit="µM")
    factor: float = 1.0
    remembered: float = 0.0
    occupancy_before: float = 0.0
    sensor = sw.Sensor({"occupancy": sw.Change()}, interval=0.2)
    actions = {"run": 0.0, "tumble": 10.0}
    signals = {"occupancy": ""}

    @property
    def occupancy(self) -> float:
        concentration = max(self.sample(self.attractant), 0.0)
        return concentration / (concentration + self.dissociation)

    def start(self) -> None:
        self.remembered = self.occupancy

    def evolve(self, dt: float) -> None:
        trend = (self.occupancy - self.remembered) / self.memory
        self.remembered += trend * self.memory * (1 - math.exp(-dt / self.memory))
        rate = self.factor * self.tumble_rate * math.exp(min(-self.gain * trend, 50.0))
        if self.rng.random() < 1 - math.exp(-rate * dt):
            self.heading = self.rng.direction(self.dims)

    def act(self, value: float) -> None:
        self.factor, self.occupancy_before = value, self.occupancy

    def reward(self) -> float:
        return (self.occupancy - self.occupancy_before) / (self.occupancy_before + 1e-3)


class Parameters(sw.Parameters):
    dims: Literal[2, 3] = sw.option(2, "Dimensions")
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "random"] = sw.option(
        "q-learning", "How swimmers choose actions"
    )
    slope: float = sw.option(0.1, "Gradient of the attractant", "µM/µm", gt=0, le=10)
    episodes: int = sw.option(40, "Episodes of training", ge=0, le=1_000_000)


def build(p: Parameters) -> sw.SwimModel:
    model = sw.SwimModel(
        sw.Domain((0, 1500), *[(-400, 400)] * (p.dims - 1)),
        {"attractant": sw.LinearGradient(slope=(p.slope, 0), offset=1000 * p.slope)},
        dt=0.1,
        length_unit="µm",
        time_unit="s",
        rng=p.seed,
    )
    learner = sw.QLearner(alpha=0.05, alpha_decay=0.93, gamma=0.8, epsilon=0.3, trace_decay=0.5)
    non_learning = {"actions": {"swim": 1.0}, "learner": sw.FixedPolicy("swim")}
    groups: dict[str, dict[str, Any]] = {
        p.strategy: {"learner": learner if p.strategy == "q-learning" else sw.RandomPolicy()},
        "control": non_learning,
        "brown_berg": non_learning | {"gain": BROWN_BERG_GAIN},
    }
    for group, options in groups.items():
        Bacterium.create_agents(model, p.swimmers, position=(200, 0, 0), group=group, **options)
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=4.0, curves=1000),
        "evaluation": sw.Evaluate(DURATION, every=DURATION),
        "tracks": sw.Evaluate(DURATION, swimmers=5),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """Return the score: the drift up the gradient over the swimming speed."""
    score = sw.analysis.velocities(results["evaluation"]).sel(axis="x") / SPEED
    groups = {"": p.strategy, "control_": "control", "brown_berg_": "brown_berg"}
    return {f"{prefix}score": sw.mean(score, group) for prefix, group in groups.items()}


if __name__ == "__main__":
    sw.run_file(__file__)
