"""Elongated cells learn to swim upstream through a channel with pillars, or through your own chip.

The depth-averaged flow runs from left to right. It carries the cells and turns them as spheroids,
and they align with each wall that they touch. The channel with pillars is periodic along x; a cell
that leaves an image ends its episode. Cells that act at random are the control.
"""

import math
import os
from typing import Literal

import numpy as np
import pydantic
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

SPEED = 20.0  # µm/s
DURATION = 30.0  # s
CHANNEL_SIZE = (240.0, 120.0)  # µm
PILLAR_RADIUS = 15.0  # µm
PILLAR_CENTERS = ((40, 35), (40, 85), (120, 60), (200, 35), (200, 85))  # µm
BIN_COUNT = 30  # across the channel

GROUPS = {
    "q-learning": "These cells learn when to turn, from the direction of the flow past them.",
    "random": "These cells turn at random.",
    "control": "These cells turn at random, and the flow carries them downstream.",
}


class Cell(sw.Swimmer):
    """A rod-shaped cell that swims at a steady speed and can turn either way.

    States: the direction from which the flow comes, and whether it has just touched a wall.
    Actions: turn left, go straight, turn right.
    Reward: the distance gained upstream.
    """

    speed = SPEED
    rotational_diffusivity = 0.05  # 1/s
    turn_rate: float = sw.param(1.0, ge=0, unit="rad/s")
    steering: float = 0.0
    contact_time: float = -1.0  # the age at the latest contact
    actions = {"left": 1.0, "straight": 0.0, "right": -1.0}
    sensor = sw.Sensor(
        {"flow_angle": sw.Sectors(8), "time_since_contact": sw.Bins([0.25], ["wall", "free"])},
        interval=0.5,
    )

    @property
    def flow_angle(self) -> float:
        """The angle from the heading to the local upstream direction, anticlockwise."""
        velocity = self.sample(self.model.fields.flow)
        return math.atan2(-velocity.dot(self.normal), -velocity.dot(self.heading))

    @property
    def time_since_contact(self) -> float:
        return self.age - self.contact_time

    def start(self) -> None:
        self.contact_time = -1.0

    def act(self, value: float) -> None:
        self.steering = value

    def turning(self) -> sw.Vec:
        return sw.Vec(0, 0, self.steering * self.turn_rate)

    def handle_contact(self, normal: sw.Vec) -> None:
        self.contact_time = self.age
        tangent = self.heading - normal * min(0.0, self.heading.dot(normal))
        if tangent.norm() > 1e-6:
            self.heading = tangent

    def reward(self) -> float:
        return -self.displacement.x


class Parameters(sw.Parameters):
    image: str | None = sw.option(None, "A PNG or TIFF of a chip, in which dark pixels are solid")
    pixel_size: float = sw.option(1.0, "Side of a pixel of the image", "µm", ge=0.01, le=1000)
    flow_speed: float = sw.option(10.0, "Mean speed at the inlet", "µm/s", gt=0, le=1000)
    aspect_ratio: float = sw.option(4.0, "Length of a cell over its width", ge=0.01, le=100)
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal["q-learning", "random"] = sw.option(
        "q-learning", "How swimmers choose actions"
    )
    episodes: int = sw.option(150, "Episodes of training", ge=0, le=1_000_000)

    @pydantic.field_validator("image", mode="before")
    @classmethod
    def _make_absolute(cls, path: object) -> object:
        """Make `path` absolute, so that a run can be resumed from another directory."""
        if isinstance(path, str | os.PathLike):
            return os.path.abspath(os.path.expanduser(path))
        return path


def build_pillar_channel() -> sw.Domain:
    angles = np.linspace(0, math.tau, 48, endpoint=False)
    circle = PILLAR_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    pillars = [sw.Polygon(circle + center) for center in PILLAR_CENTERS]
    return sw.Domain(*CHANNEL_SIZE, edges=("periodic", "sliding"), solids=pillars)


def build_domain(p: Parameters) -> sw.Domain:
    if p.image is None:
        return build_pillar_channel()
    chip = sw.ImageMask(p.image, p.pixel_size)
    return sw.Domain(*chip.size, edges=("absorbing", "sliding"), solids=[chip])


def build(p: Parameters) -> sw.SwimModel:
    domain = build_domain(p)
    flow = sw.HeleShawFlow(domain, "left", "right", speed=p.flow_speed)
    model = sw.SwimModel(
        domain, {"flow": flow}, dt=0.1, length_unit="µm", time_unit="s", rng=p.seed
    )
    learner = sw.QLearner(alpha=0.1, alpha_decay=0.975, gamma=0.8, epsilon=0.5, trace_decay=0.3)
    first_learner = learner if p.strategy == "q-learning" else sw.RandomPolicy()
    for group, group_learner in {p.strategy: first_learner, "control": sw.RandomPolicy()}.items():
        Cell.create_agents(
            model, p.swimmers, aspect_ratio=p.aspect_ratio, learner=group_learner, group=group
        )
    return model


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=DURATION / 2, curves=1000),
        "evaluation": sw.Evaluate(DURATION, every=DURATION),
        "tracks": sw.Evaluate(DURATION, every=0.1, swimmers=128),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    """Return the score: the mean velocity upstream over the swimming speed."""
    evaluation = results["evaluation"]
    score = evaluation["reward"] / (evaluation["duration"] * SPEED)
    return {"score": sw.mean(score, p.strategy), "control_score": sw.mean(score, "control")}


def compute_density_profile(tracks: xr.Dataset, domain: sw.Domain) -> xr.Dataset:
    """Return the density by y over that of a uniform distribution in the fluid, for each group."""
    y = tracks["position"].isel(axis=1, drop=True).where(tracks["time"] <= tracks["duration"])
    low, width = float(y.min()), float(y.max() - y.min()) / BIN_COUNT
    centers = xr.DataArray(low + (np.arange(BIN_COUNT) + 0.5) * width, dims="y")
    indices = ((y - low) // width).clip(max=BIN_COUNT - 1)
    fractions = (indices == xr.DataArray(range(BIN_COUNT), dims="y")).sum("time") / y.count("time")
    samples = np.random.default_rng(0).random((1000, 2)) * (domain.size.x, width)
    areas = np.array(
        [
            sum(
                not domain.blocks(sw.Vec(x, low + index * width + dy)) for x, dy in samples.tolist()
            )
            for index in range(BIN_COUNT)
        ]
    )
    densities = fractions / xr.DataArray(np.where(areas, areas / areas.sum(), np.nan), dims="y")
    return sw.analysis.average_by_group(densities.assign_coords(y=centers))


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    tracks, figure = results["tracks"], Figure((8, 3.6), layout="constrained")
    chip_axes, density_axes = figure.subplots(1, 2, sharey=True, width_ratios=(2.5, 1))
    density_axes.set_box_aspect(2.5 * model.domain.size.y / model.domain.size.x)
    sw.plots.tracks(tracks, model.fields.flow, chip_axes, most=3, colorbar=False)
    profile = compute_density_profile(tracks, model.domain)
    for group, colour in zip((p.strategy, "control"), sw.plots.COLOURS, strict=False):
        mean, error = (profile[name].sel(group=group) for name in ("mean", "error"))
        density_axes.plot(mean, profile["y"], color=colour)
        density_axes.fill_betweenx(
            profile["y"], mean - error, mean + error, color=colour, alpha=0.3, lw=0
        )
    density_axes.axvline(1, color="0.5", linestyle=":")
    density_axes.set(xlabel="density / uniform density", xlim=(0, None))
    return {"density": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
