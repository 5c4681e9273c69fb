"""A user's own scenario: drifters that learn to go right.

The control group moves at random.
"""

from typing import Literal

import abm_swim as sw

GROUPS = {"learners": "They learn to go <i>right</i>."}


class Parameters(sw.Parameters):
    crowd: int = sw.option(6, "Drifters in each group", ge=1, le=10**9)
    speed: float = sw.option(1.0, "Swimming speed", "mm/s", ge=0, le=20)
    dims: Literal[2, 3] = sw.option(2, "Dimensions")
    episodes: int = sw.option(30, "Episodes of training", ge=0, le=1_000_000)
    duration: float = sw.option(60.0, "Length of the evaluation", "s", gt=0)
    fails_after: float | None = sw.option(None, "When <b>reward()</b> raises", "s", gt=0)
    notes: str | None = sw.option(None, "A file of notes")


class Drifter(sw.Swimmer):
    actions = {"left": sw.Vec(-1, 0), "right": sw.Vec(1, 0)}
    signals = {"progress": "{length}"}
    fails_after: float = 1e300

    @property
    def progress(self):
        return self.position.x

    def act(self, value):
        self.heading = value

    def reward(self):
        if self.age > self.fails_after:
            raise ValueError("age exceeds fails_after")
        return self.displacement.x


def build(p):
    model = sw.SwimModel(
        sw.Periodic(*[10.0] * p.dims),
        {"food": sw.GaussianSource(center=[5.0] * p.dims, width=2.0)},
        length_unit="mm",
        time_unit="s",
        rng=p.seed,
        threads=1,
        compile=False,  # for so few swimmers, Python is faster than compiling
    )
    for group, learner in {"learners": sw.QLearner(), "control": sw.RandomPolicy()}.items():
        sensor = sw.Sensor(
            {"heading.x": sw.Bins([0], ["going left", "going right"])}, interval=0.25
        )
        values = {"speed": p.speed, "fails_after": p.fails_after or 1e300}
        Drifter.create_agents(model, p.crowd, sensor=sensor, learner=learner, group=group, **values)
    return model


def phases(p):
    return {
        "training": sw.Train(p.episodes, decisions=8, curves=6),
        "evaluation": sw.Evaluate(p.duration),
    }
