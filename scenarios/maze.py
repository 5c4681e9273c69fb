"""Cells consume an attractant, and learn to follow the gradient that they make through a maze.

As in Tweedy et al. (2020), the attractant starts uniform, so it carries no information. The cells
deplete dead ends, while a reservoir at the exit refills the way out. There are two controls, each
in a maze of its own: cells that turn at random, and trained cells that consume nothing.
"""

import math
import os
from collections.abc import Generator
from typing import Literal

import contourpy
import numpy as np
import pydantic
import xarray as xr
from matplotlib.figure import Figure
from scipy import ndimage

import abm_swim as sw

DT = 0.5  # min
BLOCK_SIZE = 40.0  # µm, the side of one character of the layout
LAYOUT = """
#####################
#     #       #     #
# ### # ##### # ### #
# # # #   #   # #   #
# # # ### # ### # ###
# #   #   #     #   #
# ##### ########### #
        #     #     #
# ##### # ### # #####
# #   # #   # #      
# # # # ### # ##### #
#   # #     #       #
#####################
"""  # noqa: W291
Side = Literal["left", "right", "bottom", "top"]
SIDES = {"left": (0, 0), "right": (0, -1), "bottom": (1, 0), "top": (1, -1)}  # axis and end
GROUPS = {
    "q-learning": "They consume the attractant, and learn together which way to turn.",
    "random": "They consume the attractant, but turn at random.",
}


class Amoeba(sw.Swimmer):
    """A cell that crawls at a constant speed, and consumes the attractant at `clearance` × c.

    It compares the concentration across its body, with an error of `sensing_noise` in the
    relative difference along each axis. It knows nothing of the maze or its exit.

    States: the bearing of the gradient that it senses.
    Actions: turn left, go straight, turn right.
    Reward: the increase in the logarithm of the concentration.
    """

    attractant: sw.ChemicalField
    speed = 10.0  # µm/min
    rotational_diffusivity = 0.05  # 1/min
    radius: float = sw.param(5.0, gt=0, unit="µm")
    turn_rate: float = sw.param(1.5, ge=0, unit="rad/min")
    clearance: float = sw.param(0.0, ge=0, unit="µm²/min")
    sensing_noise: float = sw.param(0.005, ge=0)
    exit_normal: sw.Vec = sw.Vec(1, 0)
    exit_offset: float = 0.0  # the position along `exit_normal` at which the cell has left
    steering: float = 0.0
    bearing: float = 0.0
    log_concentration: float = 0.0
    log_increase: float = 0.0
    sensor = sw.Sensor({"bearing": sw.Sectors(8)})
    actions = {"left": 1.0, "straight": 0.0, "right": -1.0}

    def evolve(self, dt: float) -> None:
        self.consume_chemical(self.attractant, self.clearance * self.sample(self.attractant) * dt)

    def sense(self) -> None:
        concentration = self.sample(self.attractant) + 1e-9  # which keeps its logarithm finite
        contrast = self.gradient(self.attractant) * (2 * self.radius / concentration)
        ahead, left = self.rng.normal_pair(self.sensing_noise**2)
        self.bearing = math.atan2(
            contrast.dot(self.normal) + left, contrast.dot(self.heading) + ahead
        )
        self.log_increase = math.log(concentration) - self.log_concentration
        self.log_concentration = math.log(concentration)

    def act(self, value: float) -> None:
        self.steering = value

    def turning(self) -> sw.Vec:
        return sw.Vec(0, 0, self.steering * self.turn_rate)

    def reward(self) -> float:
        return self.log_increase

    def arrived(self) -> bool:
        return self.position.dot(self.exit_normal) >= self.exit_offset


class Parameters(sw.Parameters):
    image: str | None = sw.option(None, "A PNG or TIFF of a maze, in which dark pixels are walls")
    pixel_size: float = sw.option(2.0, "Side of a pixel of the image", "µm", ge=0.01, le=1000)
    entrance: Side = sw.option("left", "The side at whose openings the cells start")
    exit: Side = sw.option("right", "The side whose openings lead to the reservoir")
    grid_step: float = sw.option(10.0, "Side of a cell of the attractant's grid", "µm", ge=0.1)
    diffusivity: float = sw.option(18_000.0, "Of the attractant", "µm²/min", ge=0, le=1e6)
    clearance: float = sw.option(50.0, "Area that a cell clears", "µm²/min", ge=0, le=10_000)
    duration: float = sw.option(480.0, "Time allowed to reach the exit", "min", ge=5, le=100_000)
    swimmers: int = sw.option(64, "Number of cells", ge=1, le=1_000_000)
    strategy: Literal["q-learning", "random"] = sw.option("q-learning", "How cells choose turns")
    episodes: int = sw.option(16, "Episodes of training", ge=0, le=1_000_000)

    @pydantic.field_validator("image", mode="before")
    @classmethod
    def _make_absolute(cls, path: object) -> object:
        """Make `path` absolute, so that a run can be resumed from another directory."""
        if isinstance(path, str | os.PathLike):
            return os.path.abspath(os.path.expanduser(path))
        return path


def build_domain(p: Parameters) -> sw.Domain:
    if p.image is not None:
        mask = sw.ImageMask(p.image, p.pixel_size)
        return sw.Domain(*mask.size, edges="sliding", solids=[mask])
    is_wall = np.array([list(row) for row in LAYOUT.strip("\n").splitlines()[::-1]]) == "#"
    pixels = np.pad(is_wall.repeat(8, axis=0).repeat(8, axis=1), 1)
    outlines = contourpy.contour_generator(z=pixels).lines(0.5)
    walls = [sw.Polygon((np.asarray(outline) - 0.5) * BLOCK_SIZE / 8) for outline in outlines]
    return sw.Domain(*BLOCK_SIZE * np.array(is_wall.T.shape), edges="sliding", solids=walls)


def find_start_positions(p: Parameters, attractant: sw.ChemicalField) -> np.ndarray:
    """Return a position for each cell, in the openings of the entrance that lead to the exit."""
    regions, _ = ndimage.label(attractant.is_fluid)
    centers = np.stack(np.meshgrid(*attractant.cell_centers, indexing="ij"), axis=-1)
    (axis, end), (exit_axis, exit_end) = SIDES[p.entrance], SIDES[p.exit]
    entrance_regions = regions.take(end, axis)
    is_start = (entrance_regions > 0) & np.isin(entrance_regions, regions.take(exit_end, exit_axis))
    if p.entrance == p.exit or not is_start.any():
        raise sw.InputError(
            f"No path leads from the {p.entrance} side of the maze to another on the {p.exit}. "
            "Set entrance and exit to two sides that have openings, or use a smaller grid_step "
            f"than {p.grid_step:g} µm if the corridors are narrower than that."
        )
    return np.resize(centers.take(end, axis)[is_start], (p.swimmers, 2))


def build_maze(p: Parameters, learner: sw.Learner, group: str) -> sw.SwimModel:
    domain, (axis, end) = build_domain(p), SIDES[p.exit]
    edges: list[list[str | float]] = [["no-flux", "no-flux"], ["no-flux", "no-flux"]]
    edges[axis][end] = 1.0
    shape = [math.ceil(length / p.grid_step) for length in domain.size[:2]]
    attractant = sw.ChemicalField(shape, p.diffusivity, initial=1.0, edges=edges)
    model = sw.SwimModel(
        domain, {"attractant": attractant}, dt=DT, length_unit="µm", time_unit="min", rng=p.seed
    )
    Amoeba.create_agents(
        model,
        p.swimmers,
        position=find_start_positions(p, attractant),
        clearance=p.clearance,
        exit_normal=np.eye(2)[axis] * (1 if end else -1),
        exit_offset=(domain.size[axis] if end else 0) - p.grid_step,
        learner=learner,
        group=group,
    )
    return model


def build(p: Parameters) -> sw.SwimModel:
    learner = sw.QLearner.annealed(p.episodes, (0.01, 0.0005), (1, 0.3), gamma=0.7, shared=True)
    return build_maze(p, learner if p.strategy == "q-learning" else sw.RandomPolicy(), p.strategy)


def make_evaluation(p: Parameters) -> sw.Evaluate:
    duration = round(p.duration / DT / 8) * 8 * DT
    return sw.Evaluate(
        duration, every=2 * DT * math.ceil(p.swimmers / 1000), chemicals_every=duration / 8
    )


class Control(sw.Phase):
    """An evaluation in another model, where the other cells cannot make a gradient for these."""

    learning = False

    def __init__(self, p: Parameters, group: Literal["random", "nonconsuming"]) -> None:
        self.p, self.group = p, group

    def steps(self, model: sw.SwimModel, memo: object) -> Generator[float, None, xr.Dataset]:
        yield 0.0
        p, trained = self.p, model.agents[0].learner
        learner = sw.QLearner(initial=trained.policy(), frozen=True, shared=trained.shared)
        if self.group == "random":
            learner.frozen_epsilon = 1.0
        else:
            p = p.model_copy(update={"clearance": 0.0})
        return make_evaluation(p).run(build_maze(p, learner, self.group))


def phases(p: Parameters) -> dict[str, sw.Phase]:
    return {
        "training": sw.Train(p.episodes, duration=60.0, curves=1000),
        "random": Control(p, "random"),
        "nonconsuming": Control(p, "nonconsuming"),
        "evaluation": make_evaluation(p),
    }


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, float]:
    """Return the score: the fraction of the cells that reach the exit in time."""
    prefixes = {"evaluation": "", "random": "control_", "nonconsuming": "nonconsuming_"}
    scores = {
        f"{prefix}score": results[phase]["arrival_time"].notnull().mean().item()
        for phase, prefix in prefixes.items()
    }
    return scores | {"mean_arrival_time": results["evaluation"]["arrival_time"].mean().item()}


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    figure = sw.plots.figure(11, 2.9)
    colours = (*sw.plots.COLOURS[:2], "black")
    titles = {"evaluation": p.strategy, "random": "random", "nonconsuming": "no consumption"}
    axes, time = (
        figure.subplots(1, 3, sharey=True),
        results["evaluation"]["chemical_time"][4].item(),
    )
    for ax, (phase, title), colour in zip(axes, titles.items(), colours, strict=True):
        sw.plots.chemical(results[phase], ax=ax, time=time, limits=(0, 1), colorbar=ax is axes[-1])
        tracks = results[phase]["position"].sel(time=slice(time))
        ax.plot(*tracks[:, :6].values.transpose(2, 0, 1), color=colour, lw=0.4, alpha=0.6)
        ax.plot(*tracks[-1].values.T, "o", color=colour, ms=3, mew=0)
        ax.set_title(f"{title}, t = {time:g} min")
        ax.label_outer()
    return {"maze": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
