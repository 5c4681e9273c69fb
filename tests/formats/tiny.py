"""Noisy swimmers that learn to climb: a scenario small enough to run without compiling."""

import abm_swim as sw


class Parameters(sw.Parameters):
    speed: float = sw.option(1.0, "Swimming speed", "µm/s", gt=0)
    noise: float = sw.option(0.1, "Rotational diffusivity", "1/s", ge=0)
    swimmers: int = sw.option(2, "Swimmers in each group", ge=1)
    episodes: int = sw.option(2, "Episodes of training", ge=1)
    duration: float = sw.option(2.0, "Length of each recording", "s", gt=0)
    label: str = sw.option("smart", "The name of the learners")
    shared: bool = sw.option(False, "The learners share one table")
    fast: bool = sw.option(False, "Compile")


class Climber(sw.Swimmer):
    actions = {"left": 1.0, "right": -1.0}
    signals = {"height": "{length}"}
    rate: float = 0.0

    def turning(self):
        return sw.Vec(0.0, 0.0, self.rate * (1.5 + self.heading.x))

    def act(self, value):
        self.rate = value

    def reward(self):
        return self.displacement.y


def build(p):
    units = {"length_unit": "µm", "time_unit": "s"}
    model = sw.SwimModel(sw.Periodic(4, 4), dt=0.25, rng=p.seed, compile=p.fast, **units)
    for group, frozen in ((p.label, False), ("control", True)):
        Climber.create_agents(
            model,
            p.swimmers,
            speed=p.speed,
            rotational_diffusivity=p.noise,
            sensor=sw.Sensor({"heading.x": sw.Bins([0.0])}, interval=1.0),
            learner=sw.QLearner(trace_decay=0.5, frozen=frozen, shared=p.shared),
            group=group,
        )
    return model


def phases(p):
    return {
        "training": sw.Train(p.episodes, duration=3.0),
        "evaluation": sw.Evaluate(p.duration, every=0.125),
        "onward": sw.Record(p.duration, every=0.75),
    }
