"""Swimmers learn to cross a flow that you measured, from a PIV export or a simulation's output.

They start anywhere in the water and try to move in one direction, until the episode ends or they
leave the window. The score is their displacement in that direction, over the window's width.
Control swimmers steer at random, and naive ones straight ahead. Default speeds and times are
scaled to the flow. With no file, the flow is a generated sample.
"""

import functools
import glob
import math
import os
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic
import xarray as xr

import abm_swim as sw

READER_OPTIONS = {
    *("variables", "length_unit", "velocity_unit", "scale", "frame_interval", "interval"),
    *("y_axis", "units", "max_gap", "zero_is_missing", "grid_step"),
    *("edges", "after", "smoothing"),
}
MIN_READING_COUNT = 25  # in an episode
NAIVE_LEAD = 5  # the initial value of steering ahead, in distances swum between readings
SNAPSHOT_COUNT = 16  # of the table during training, which compete in the validation
CELL_COUNTS = {2: 12, 3: 5}  # along each axis of the window, by the number of dimensions


class Parameters(sw.Parameters):
    flow: str | None = sw.option(None, "A flow file, or a quoted pattern of frames: 'run/*.txt'")
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "neural", "naive", "random"] = sw.option(
        "q-learning", "How swimmers choose actions"
    )
    sensor: Literal["position", "vorticity", "flow"] | None = sw.option(
        None,
        "What swimmers sense besides their heading. The flow is its velocity and vorticity, and "
        "the default for a network; for a table, that is the position",
    )
    episodes: int = sw.option(300, "Episodes of training", ge=0, le=1_000_000)
    naive_baseline: bool = sw.option(
        True, "Start from the naive policy, and keep it unless a learnt table beats it"
    )
    direction: float | None = sw.option(
        None, "Where to go, from +x towards +y; by default, up", "degrees", ge=-360, le=360
    )
    speed: float | None = sw.option(
        None, "Swimming speed, in the unit of x per time; by default, half the flow's", gt=0
    )
    psi: float = sw.option(0.5, "Alignment time × the flow's typical vorticity", ge=0.01, le=100)
    duration: float | None = sw.option(
        None, "Length of an episode; by default, the time to swim half across", gt=0
    )
    edges: Literal["end", "wall", "hold", "periodic"] = sw.option("end", "Beyond the window")
    after: Literal["end", "hold", "loop"] = sw.option("end", "After the last frame")
    smoothing: float = sw.option(0.0, "Smoothing of the vorticity", "grid steps", ge=0, le=100)
    variables: str | None = sw.option(None, "Names for what is ambiguous, as in u=east,v=north")
    length_unit: str | None = sw.option(None, "Unit of x and y where the file states none")
    velocity_unit: str | None = sw.option(None, "Unit of u and v where the file states none")
    scale: str | None = sw.option(None, "Length of a pixel, such as 0.02mm")
    frame_interval: str | None = sw.option(None, "Time between a pair's images, such as 2ms")
    interval: str | None = sw.option(None, "Time between the fields of a sequence, such as 0.1s")
    y_axis: str | None = sw.option(None, "Where the file's y points: up or down")
    units: str | None = sw.option(None, "Convert to this length and time, such as um/s")
    max_gap: int = sw.option(4, "Largest gap that is interpolated", "vectors", ge=0)
    zero_is_missing: bool | None = sw.option(None, "Whether zero vectors were not measured")
    grid_step: float | None = sw.option(
        None, "Step of the grid onto which a mesh is resampled, in the file's length unit", gt=0
    )

    @pydantic.field_validator("flow", mode="before")
    @classmethod
    def _make_absolute(cls, path: object) -> object:
        """Make `path` absolute, so that a run can be resumed from another directory."""
        if isinstance(path, str | os.PathLike) and path != "":
            return os.path.abspath(os.path.expanduser(path))
        return path

    @pydantic.field_validator("sensor")
    @classmethod
    def _apply_default(cls, sensor: str | None, info: pydantic.ValidationInfo) -> str:
        """Choose the sensor. A small network cannot memorise a map of many vortices."""
        return sensor or ("flow" if info.data.get("strategy") == "neural" else "position")


class FlowSensingSwimmer(sw.GyrotacticSwimmer):
    """A swimmer whose sensor can read the velocity of the fluid."""

    @property
    def flow_velocity(self) -> sw.Vec:
        return self.model.fields.flow.velocity(self.location, self.time)


class Task(NamedTuple):
    """A flow, and the scales derived from it."""

    flow: sw.GriddedFlow
    domain: sw.Domain
    width: float  # of the window, along the target direction
    speed: float
    vorticity: float
    interval: float  # between readings
    duration: float


def generate_sample_flow() -> xr.Dataset:
    """Return synthetic PIV data: noisy, uneven vortices with a masked post and missing vectors."""
    rng, x, y = np.random.default_rng(0), np.linspace(0, 12, 61), np.linspace(0, 9, 46)
    x_grid, y_grid = np.meshgrid(x, y)
    stream_function = (
        0.3 * np.sin(1.6 * x_grid + 0.5 * np.sin(y_grid)) * np.sin(1.4 * y_grid + 0.15 * x_grid)
    )
    post_distance = np.hypot(x_grid - 7.5, y_grid - 4.5) - 0.9
    along_y, along_x = np.gradient(
        stream_function * np.tanh(2 * np.maximum(post_distance, 0)) ** 2, y, x
    )
    velocity = np.array([along_y, -along_x]) + rng.normal(0, 0.01, (2, *post_distance.shape))
    velocity[:, (post_distance < 0) | (rng.random(post_distance.shape) < 0.01)] = np.nan
    return xr.Dataset(
        {name: (("y", "x"), c, {"units": "mm/s"}) for name, c in zip("uv", velocity, strict=True)},
        {"x": ("x", x, {"units": "mm"}), "y": ("y", y, {"units": "mm"})},
    )


@functools.lru_cache(maxsize=1)
def _read_cached(
    path: str | None, modification_times: tuple[int, ...], **options: Any
) -> sw.GriddedFlow:
    with sw.flowfiles.command_line_names():
        return sw.GriddedFlow(generate_sample_flow() if path is None else path, **options)


def read_flow(p: Parameters) -> sw.GriddedFlow:
    """Read the flow. It is cached until the modification time of one of its files changes."""
    files = [] if p.flow is None else [p.flow] if os.path.exists(p.flow) else glob.glob(p.flow)
    options = p.model_dump(include=READER_OPTIONS, exclude_none=True)
    return _read_cached(p.flow, tuple(os.stat(file).st_mtime_ns for file in files), **options)


def build_task(p: Parameters) -> Task:
    """Derive the swimming speed and the time scales from the flow."""
    flow = read_flow(p)
    y_points_down = flow.dims == 2 and flow.data.attrs["y_axis"] == "down"
    up: tuple[float, float, float]
    if p.direction is None:
        up = (0, 0, 1) if flow.dims == 3 else (0, -1 if y_points_down else 1, 0)
    else:
        up = (math.cos(math.radians(p.direction)), math.sin(math.radians(p.direction)), 0)
    domain = flow.domain_with(up=up)
    width = float(np.abs(up) @ np.array(domain.size))
    typical_speed, vorticity = flow.typical
    if not (speed := p.speed or typical_speed / 2):
        raise sw.InputError("The flow is still everywhere, so it sets no speed. Give --speed.")
    max_duration = flow.duration if flow.duration and p.after == "end" else math.inf
    if p.duration and p.duration > max_duration:
        raise sw.InputError(
            f"--duration is {p.duration:g}, but the frames end at {max_duration:g}. "
            "Shorten it, or give --after hold or --after loop."
        )
    duration = p.duration or min(0.5 * width / speed, max_duration)
    vorticity = max(vorticity, speed / width)
    interval = duration / max(MIN_READING_COUNT, math.ceil(2 * duration * vorticity))
    return Task(flow, domain, width, speed, vorticity, interval, duration)


def build_sensor(p: Parameters, task: Task) -> sw.Sensor:
    """Return a sensor of the heading, and of a coarse position or of levels of the local flow."""
    if p.sensor == "position":
        cell_count = CELL_COUNTS[task.flow.dims]
        bins: dict[str, sw.Binning] = {
            f"location.{axis}": sw.Bins(np.linspace(*span, cell_count + 1)[1:-1].tolist())
            for axis, span in zip("xyz", task.flow.extent, strict=False)
        }
    else:
        levels = [-0.7 * task.vorticity, 0.7 * task.vorticity]
        bins = {"vorticity.z": sw.Bins(levels, ["clockwise", "weak", "anticlockwise"])}
    if p.sensor == "flow":
        axes, speed = "xyz"[: task.flow.dims], 0.5 * task.flow.typical[0] or task.speed
        bins |= {f"flow_velocity.{axis}": sw.Bins([-speed, speed]) for axis in axes}
        bins |= {f"vorticity.{axis}": sw.Bins(levels) for axis in "xy" if task.flow.dims == 3}
    bins["heading_angle"] = sw.Sectors(4, ["+x", "+y", "−x", "−y"])
    if task.flow.dims == 3:
        bins["heading.z"] = sw.Bins([-1 / 3, 1 / 3], ["down", "level", "up"])
    return sw.Sensor(bins, interval=task.interval)


def build_learner(strategy: str, p: Parameters) -> sw.Learner:
    """Return the learner of `strategy`. One swimmer visits too few states, so all share a table."""
    if strategy == "neural":
        return sw.NeuralPolicy()
    if strategy != "q-learning":
        return sw.FixedPolicy("up") if strategy == "naive" else sw.RandomPolicy()
    exponent = 1 / max(1, p.episodes)  # α decays by 0.02 in total, and ε by 0.2
    return sw.QLearner(
        shared=True,
        alpha=0.1,
        alpha_decay=0.02**exponent,
        epsilon=0.5,
        epsilon_decay=0.2**exponent,
        gamma=0.95,
        trace_decay=0.7 if p.sensor == "position" else 0.0,
        keep_every=math.ceil(p.episodes / SNAPSHOT_COUNT) if p.naive_baseline else 0,
    )


def build(p: Parameters) -> sw.SwimModel:
    task = build_task(p)
    units = {"length_unit": task.flow.length_unit, "time_unit": task.flow.time_unit}
    model = sw.SwimModel(task.domain, {"flow": task.flow}, rng=p.seed, **units)
    alignment_time = min(p.psi / task.vorticity, p.psi * task.duration / 10)
    swimmer_class = FlowSensingSwimmer if p.sensor == "flow" else sw.GyrotacticSwimmer
    for group, strategy in (
        {p.strategy: p.strategy, "naive": "naive", "control": "random"}
    ).items():
        swimmers = swimmer_class.create_agents(
            model,
            p.swimmers,
            speed=task.speed,
            alignment_time=alignment_time,
            diffusivity=1e-3 * task.speed**2 * alignment_time,
            rotational_diffusivity=1e-3 / alignment_time,
            sensor=build_sensor(p, task),
            learner=build_learner(strategy, p),
            group=group,
        )
        if strategy == "q-learning" and p.naive_baseline:  # rarely visited states stay naive
            learner = next(iter(swimmers)).learner
            learner.q[:, learner.actions.index("up")] = NAIVE_LEAD * task.speed * task.interval
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    task = build_task(p)
    validation: dict[str, Any] = {"baseline": "up", "max_starts": 4096}
    learning: dict[str, sw.Phase] = {
        "training": sw.Train(p.episodes, duration=task.duration, swimmers=128)
    }
    if p.strategy == "q-learning" and p.naive_baseline:
        learning["selection"] = sw.Select(task.duration, **validation)
    if p.strategy == "neural":  # each episode of training is a generation
        options = validation if p.naive_baseline else {}
        search = sw.Search(task.duration, generations=max(1, p.episodes), tries=4, **options)
        learning = {"search": search}
    return learning | {
        "evaluation": sw.Train(20, duration=task.duration, learning=False),
        "tracks": sw.Evaluate(task.duration, every=task.interval / 4, swimmers=12),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, object]:
    task, data = build_task(p), results["evaluation"]
    quantities = {
        "score": data["reward"].mean("episode") / task.width,
        "exit_fraction": (data["duration"] < task.duration - task.interval / 2).mean("episode"),
    }
    groups = {"": [p.strategy], "naive_": ["naive"], "control_": ["control"]}
    selection = results.get("selection", results.get("search"))
    is_naive_kept = selection is not None and bool(selection["kept_baseline"])
    if is_naive_kept:  # both groups then follow the naive policy, and form one sample
        groups[""] = groups["naive_"] = [p.strategy, "naive"]
    measures: dict[str, object] = {
        prefix + name: sw.mean(values.isel(swimmer=data["group"].isin(members)))
        for prefix, members in groups.items()
        for name, values in quantities.items()
    }
    return measures | ({"kept_naive": is_naive_kept} if selection is not None else {})


if __name__ == "__main__":
    sw.run_file(__file__)
