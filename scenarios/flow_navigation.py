"""Swimmers that steer instantly climb through a flow (Mecanna, Loisy and Eloy 2025).

These are the three tasks of their benchmark of learning methods: Taylor-Green vortices, the 3D
ABC flow, and 2D turbulence. The turbulence is our own simulation, and policies are scored on
later frames than they were trained on. The score is the height gained in an episode, divided by
that of swimming straight up through still water. Naive swimmers, which always head up, are the
control.
"""

import functools
import math
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pydantic
import xarray as xr

import abm_swim as sw

SHARED_EPISODE_COUNT = 100_000  # over all swimmers, for Q-learning's shared table
FRAME_SPAN = 20.0  # the time that the training frames cover, and the held-out frames too
HELD_OUT_START = 23.0  # leaves about 30 vortex turnover times after the training frames


class Task(NamedTuple):
    """The protocol of one flow."""

    speed: float
    duration: float
    interval: float  # between the decisions of a learner
    quantities: tuple[str, ...]  # the attributes of `Navigator` that it senses
    sensed_range: float  # the width that a table's bins divide evenly
    surfing_interval: float  # the published surfers steer continuously
    horizon: float  # the best τ of surfing


VORTICITY = ("vorticity.x", "vorticity.y", "vorticity.z")
TASKS = {
    "taylor-green": Task(0.25, 40.0, 1.0, ("stretching", "shear"), 1.0, 0.1, 2.0),
    "abc": Task(1.5, 20.0, 0.1, VORTICITY, 5.0, 0.1, 0.7),
    "turbulence": Task(2.0, 5.0, 0.01, ("stretching", "shear", "vertical_shear"), 20.0, 0.01, 0.23),
}

# With validation, each search has fewer than the 10⁶ episodes of the published PPO agent.
# In Taylor-Green, some lineages end at a local optimum near 1.5.
NETWORK_SEARCH_OPTIONS: dict[str, dict[str, Any]] = {
    "taylor-green": {"generations": 1100, "candidates": 256, "tries": 2, "lineages": 3},
    "abc": {"generations": 460, "candidates": 256, "tries": 8},
    "turbulence": {
        "generations": 300,
        "candidates": 512,
        "tries": 8,
        "shortest": 0.25,
        "learning_rate": 0.1,
    },
}


class Parameters(sw.Parameters):
    flow: Literal["taylor-green", "abc", "turbulence"] = sw.option(
        "taylor-green", "The benchmark's task"
    )
    speed: float | None = sw.option(
        None, "Swimming speed; by default the benchmark's 0.25, 1.5 or 2", gt=0, le=10
    )
    swimmers: int = sw.option(8192, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["search", "neural", "q-learning", "surfing", "optimum", "naive", "random"] = (
        sw.option("search", "How swimmers choose actions")
    )
    interval: float | None = sw.option(
        None,
        "Time between decisions; by default the benchmark's 1, 0.1 or 0.01. Surfing ignores it",
        ge=0.01,
        le=40,
    )
    history: int = sw.option(0, "Earlier readings that the neural strategy senses", ge=0, le=16)
    effort: Literal["quick", "thorough"] = sw.option(
        "quick", "Size of the search; thorough takes 2.5 times as long"
    )
    horizon: float | None = sw.option(
        None, "Time horizon τ of surfing; by default the best for the flow", ge=0, le=100
    )

    @pydantic.field_validator("speed", "interval", "horizon")
    @classmethod
    def _apply_default(cls, value: float | None, info: pydantic.ValidationInfo) -> float | None:
        """Replace None with the value of the flow's task, so that the results record it."""
        task = TASKS.get(info.data.get("flow", ""))  # an invalid flow has its own error
        return getattr(task, str(info.field_name), None) if value is None else value


class Navigator(sw.Swimmer):
    """dx/dt = u + v p, with the heading p set instantly and held against the flow's turning.

    States: components of the velocity gradient; in the ABC flow, the vorticity.
    Actions: headings, given as `actions`.
    Reward: the height gained.
    Start: anywhere.
    End: never by itself.
    """

    signals: ClassVar[Mapping[str, str]] = {"height": "{length}"}

    def get_axes(self) -> tuple[sw.Vec, sw.Vec]:
        """Return the x and y axes in which the swimmer senses the gradient."""
        return sw.Vec(1.0, 0.0), sw.Vec(0.0, 1.0)

    @property
    def stretching(self) -> float:
        """∂u_x/∂x."""
        x, _ = self.get_axes()
        return self.model.fields.flow.derivative(self.location, self.time, x).dot(x)

    @property
    def shear(self) -> float:
        """∂u_x/∂y."""
        x, y = self.get_axes()
        return self.model.fields.flow.derivative(self.location, self.time, y).dot(x)

    @property
    def vertical_shear(self) -> float:
        """∂u_y/∂x."""
        x, y = self.get_axes()
        return self.model.fields.flow.derivative(self.location, self.time, x).dot(y)

    def turning(self) -> sw.Vec:
        return self.vorticity * -0.5

    def act(self, value: sw.Vec) -> None:
        self.heading = value

    def reward(self) -> float:
        return self.displacement.dot(self.model.domain.up)


class Turbulence(sw.Flow):
    """The frames of a simulation from `first_time` on; by default, the held-out ones."""

    dims = 2
    frames: sw.GriddedFlow
    first_time: float = HELD_OUT_START

    @property
    def period(self) -> float:
        """The range of the random start times, which keeps each episode within `FRAME_SPAN`."""
        return FRAME_SPAN - TASKS["turbulence"].duration

    def velocity(self, position: sw.Vec, time: float) -> sw.Vec:
        return self.frames.velocity(position, self.first_time + time)

    def vorticity(self, position: sw.Vec, time: float) -> sw.Vec:
        return self.frames.vorticity(position, self.first_time + time)

    def derivative(self, position: sw.Vec, time: float, direction: sw.Vec) -> sw.Vec:
        return self.frames.derivative(position, self.first_time + time, direction)


class TurbulenceNavigator(Navigator):
    """Trains in a random one of the box's 8 rotations and reflections in each episode.

    The turbulence has these symmetries on average, but the few large vortices of the training
    frames do not, and a policy would overfit their arrangement.
    """

    flow: Turbulence
    x_axis: sw.Vec = sw.Vec(1.0, 0.0)
    y_axis: sw.Vec = sw.Vec(0.0, 1.0)

    def start(self) -> None:
        x, y = Navigator.get_axes(self)
        if self.flow.first_time < HELD_OUT_START:
            x, y = (x, y) if self.rng.random() < 0.5 else (y, x)
            x = x if self.rng.random() < 0.5 else -x
            y = y if self.rng.random() < 0.5 else -y
        self.x_axis, self.y_axis = x, y

    def get_axes(self) -> tuple[sw.Vec, sw.Vec]:
        return self.x_axis, self.y_axis

    def act(self, value: sw.Vec) -> None:
        self.heading = self.x_axis * value.x + self.y_axis * value.y

    def reward(self) -> float:
        return self.displacement.dot(self.y_axis)


class TrainingPhase(sw.Phase):
    """A base class for phases that see the training frames of turbulence, not the held-out ones."""

    def steps(
        self, model: sw.SwimModel, memo: dict[str, np.ndarray]
    ) -> Generator[float, None, xr.Dataset]:
        if not isinstance(flow := model.fields.flow, Turbulence):
            return (yield from super().steps(model, memo))
        flow.first_time = 0.0
        try:
            return (yield from super().steps(model, memo))
        finally:
            flow.first_time = HELD_OUT_START


class Search(TrainingPhase, sw.Search):
    """`sw.Search` on the training frames."""


class Select(TrainingPhase, sw.Select):
    """`sw.Select` on the training frames."""


class Train(TrainingPhase, sw.Train):
    """`sw.Train` on the training frames."""


@functools.cache
def simulate_frames() -> sw.GriddedFlow:
    """Return turbulence with a root-mean-square vorticity of about 9, the same for every seed."""
    options: dict[str, Any] = {"resolution": 64, "viscosity": 0.025, "drag": 0.1, "power": 3.5}
    frames = sw.simulate_turbulence(HELD_OUT_START + FRAME_SPAN, 0.05, spin_up=15.0, **options)
    return sw.GriddedFlow(frames, edges="periodic", after="loop")


def get_task(p: Parameters) -> Task:
    """Return the protocol of `p.flow`, with the values that `p` overrides."""
    task = TASKS[p.flow]._replace(**p.model_dump(include={"speed", "interval", "horizon"}))
    if not math.isclose(round(task.duration / task.interval) * task.interval, task.duration):
        raise sw.InputError(
            f"interval is {task.interval:g}, but must divide the duration, {task.duration:g}."
        )
    if p.strategy == "optimum" and p.flow != "taylor-green":
        raise sw.InputError(f"flow is {p.flow!r}, but the strategy 'optimum' needs 'taylor-green'.")
    if p.history and p.strategy != "neural":
        raise sw.InputError(f"history is {p.history}, but only the strategy 'neural' uses one.")
    return task._replace(interval=task.surfing_interval) if p.strategy == "surfing" else task


def build_headings(p: Parameters) -> dict[str, sw.Vec]:
    """Return the actions of a table, named by direction. Q-learning tries each, so it gets few."""
    count = 8 if p.strategy == "q-learning" else 48
    if p.flow != "abc":
        angles = np.linspace(0, math.tau, count, endpoint=False)
        return {f"{math.degrees(a):g}°": sw.Vec(math.cos(a), math.sin(a)) for a in angles}
    actions = {"90°": sw.Vec(0, 0, 1), "-90°": sw.Vec(0, 0, -1)}
    for elevation in (0,) if p.strategy == "q-learning" else (-35, 0, 30, 60):
        radius, z = math.cos(math.radians(elevation)), math.sin(math.radians(elevation))
        for azimuth in range(0, 360, 45):
            x, y = math.cos(math.radians(azimuth)), math.sin(math.radians(azimuth))
            actions[f"{elevation}° at {azimuth}°"] = sw.Vec(radius * x, radius * y, z)
    return actions


def get_naive_action(p: Parameters) -> str | sw.Vec:
    """Return the action that heads up."""
    if p.strategy != "neural":
        return "90°"
    return sw.Vec(0, 0, 1) if p.flow == "abc" else sw.Vec(0, 1)


def build_sensor(p: Parameters) -> sw.Sensor:
    """Return a sensor of the benchmark's observations; for the optimum, of the position."""
    task = get_task(p)
    if p.strategy == "neural":
        return sw.Sensor(task.quantities, interval=task.interval, history_length=p.history)
    if p.strategy == "optimum":
        return sw.PoseSensor(cells=64, headings=1, interval=task.interval)
    bin_count = 9 if len(task.quantities) == 2 else 5
    edges = task.sensed_range * (np.arange(1, bin_count) - bin_count / 2) / bin_count
    # A fixed table repeats its action until the state changes.
    timeout = task.duration if p.strategy == "search" else 0.0
    bins = dict.fromkeys(task.quantities, edges)
    return sw.Sensor(bins, interval=task.interval, patience=timeout)


def get_episode_count(p: Parameters) -> int:
    """Return the number of training episodes of each swimmer."""
    return max(10, SHARED_EPISODE_COUNT // p.swimmers)


def build_learner(p: Parameters) -> sw.Learner:
    """Return the learner of `p.strategy`."""
    if p.strategy == "neural":
        return sw.NeuralPolicy(hidden_sizes=(16, 16))
    if p.strategy == "q-learning":
        traces = {"gamma": 0.99, "trace_decay": 0.9, "cut_traces": False}
        return sw.QLearner.annealed(
            get_episode_count(p), (0.02, 0.002), (0.3, 0.03), shared=True, **traces
        )
    if p.strategy == "surfing":
        return sw.Surfing(horizon=get_task(p).horizon, vorticity_only=p.flow == "abc")
    return sw.RandomPolicy() if p.strategy == "random" else sw.FixedPolicy("90°")


def build_flow(p: Parameters) -> sw.Flow:
    """Return the flow that `p.flow` names."""
    if p.flow == "abc":
        return sw.ABCFlow(a=math.sqrt(3), b=math.sqrt(2), c=1.0)
    return Turbulence(frames=simulate_frames()) if p.flow == "turbulence" else sw.TaylorGreen()


def build(p: Parameters) -> sw.SwimModel:
    actions = sw.ActionDirection() if p.strategy == "neural" else build_headings(p)
    options = {"speed": get_task(p).speed, "sensor": build_sensor(p), "actions": actions}
    domain = sw.Periodic(*[math.tau] * (3 if p.flow == "abc" else 2))
    model = sw.SwimModel(domain, {"flow": build_flow(p)}, rng=p.seed)
    learners = {p.strategy: build_learner(p), "naive": sw.FixedPolicy(get_naive_action(p))}
    swimmer_class = TurbulenceNavigator if p.flow == "turbulence" else Navigator
    for group, learner in learners.items():
        swimmer_class.create_agents(model, p.swimmers, learner=learner, group=group, **options)
    return model


def build_training_phases(p: Parameters) -> dict[str, sw.Phase]:
    """Return the phases that give the swimmers their policy."""
    duration, is_quick = get_task(p).duration, p.effort == "quick"
    options: dict[str, Any] = {"baseline": get_naive_action(p), "starts": 4096}
    search = Search(duration, **options)
    if p.strategy == "neural":
        sizes = NETWORK_SEARCH_OPTIONS[p.flow]
        generation_count = round(sizes["generations"] * (1 if is_quick else 2.5))
        return {"search": replace(search, **sizes | {"generations": generation_count})}
    if p.strategy == "search":
        search = replace(search, step=1.0, blur=0.2)
        if is_quick:
            return {"search": replace(search, generations=72, candidates=256, tries=8, lineages=3)}
        return {"search": replace(search, generations=54, candidates=512, tries=12, lineages=4)}
    if p.strategy == "q-learning":
        training = Train(get_episode_count(p), duration=duration, curves=1000)
        return {"training": training, "selection": Select(duration, **options)}
    return {"optimum": sw.ValueIteration(duration)} if p.strategy == "optimum" else {}


def phases(p: Parameters) -> dict[str, sw.Phase]:
    task = get_task(p)
    duration, interval = task.duration, task.interval
    spacing = duration / 200
    frame_interval = max(
        interval / math.ceil(interval / spacing), interval * math.floor(spacing / interval)
    )
    evaluation: sw.Phase = sw.Evaluate(duration, every=duration)
    if p.flow == "turbulence":  # unlike `Evaluate`, this starts each episode at a random time
        evaluation = sw.Train(1, duration=duration, learning=False)
    return build_training_phases(p) | {
        "evaluation": evaluation,
        "tracks": sw.Evaluate(duration, every=frame_interval, swimmers=12),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, object]:
    data, task = results["evaluation"], get_task(p)
    height_gain = data["height"].diff("time") if "height" in data else data["reward"]
    score = height_gain / (task.speed * task.duration)
    measures = {"score": sw.mean(score, p.strategy), "naive_score": sw.mean(score, "naive")}
    return {**measures, **sw.training_effort(results)}


if __name__ == "__main__":
    sw.run_file(__file__)
