"""Shared code of the figure scripts for Colabrese et al. (2017).

Users' copies of the scripts call these functions, so their names and signatures are stable.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

import abm_swim as sw
from abm_swim.reproduction import Above, Claim, Run, difference

SCENARIO = sw.load_scenario("gravitaxis")
A, C = (0.3, 0.1), (1.0, 0.3)  # (Ψ, Φ), by the paper's names for their regions
DECISIONS = 1000  # in an episode
EPISODES = 200
BLUE, RED = sw.plots.COLOURS[:2]
ACTIONS = {"right": "→", "up": "↑", "left": "←", "down": "↓"}
SPEED = "ascent speed / swimming speed"


def flow(**options: float) -> sw.Flow:
    """Return the vortex flow, perturbed by `beta` or with a `sway`."""
    return SCENARIO.module.build_flow(SCENARIO.parameters(**options))


def swimmers(run: Run, points: Sequence[tuple[float, float]], each: int) -> sw.SwimModel:
    """Build a model with `each` learners at each (Ψ, Φ), and as many in the group "naive"."""
    count = each * len(points)
    model = SCENARIO.build(SCENARIO.parameters(seed=run.seed, swimmers=count, strategy="paper"))
    for i, swimmer in enumerate(model.agents):
        swimmer.alignment_time, swimmer.speed = points[i % count // each]
    return model


def train(run: Run, model: sw.SwimModel, episodes: int | None = None) -> xr.Dataset:
    """Train with the paper's episodes, and return the learning curves."""
    episodes = episodes or run.size(EPISODES, 120)
    return sw.train(model, episodes, decisions=DECISIONS, progress=run.progress)


def measure(run: Run, model: sw.SwimModel) -> xr.Dataset:
    """Evaluate the frozen policies.

    Returns:
        Each swimmer's `ascent`, `trapped` fraction and `reward` in an episode. Each is a mean
        over several starts, so that swimmers remain the independent samples.
    """
    speeds = xr.DataArray(model.agents.get("speed"), dims="swimmer")
    starts = []
    for _ in range(run.size(10, 2)):
        ascent, trapped = SCENARIO.module.compute_ascent(sw.evaluate(model, 2500, every=500), 1)
        starts.append(xr.Dataset({"ascent": ascent / speeds, "trapped": trapped}))
    returns = sw.train(model, run.size(4, 1), decisions=DECISIONS, learning=False)["reward"]
    means = xr.concat(starts, "start").mean("start").assign(reward=returns.mean("episode"))
    psi = ("swimmer", model.agents.get("alignment_time"))
    return means.assign_coords(psi=psi, phi=speeds)


def pattern(model: sw.SwimModel, every: float = 0.25) -> xr.Dataset:
    """Record tracks after the initial transient: the last 60 of 300 units of time."""
    return sw.evaluate(model, 300, every=every)[["position"]].sel(time=slice(240, None)).copy(True)


@functools.lru_cache(maxsize=1)
def grid(run: Run) -> dict[str, xr.Dataset]:
    """Train and evaluate ten learners at each point of the phase diagram, for Figs. 1 and 3."""
    psi, phi = run.size(((0.1, 0.3, 1, 3, 10), (0.01, 0.03, 0.1, 0.3, 1)), zip(A, C, strict=True))
    model = swimmers(run, list(itertools.product(psi, phi)), run.size(10, 4))
    train(run, model)
    measures = measure(run, model)
    return {"grid": measures, "patterns": pattern(model, 0.5).assign_coords(measures.coords)}


def at[T: (xr.Dataset, xr.DataArray)](data: T, point: tuple[float, float]) -> T:
    """Select the swimmers at one (Ψ, Φ)."""
    return data.isel(swimmer=(data["psi"] == point[0]) & (data["phi"] == point[1]))


def split[T: (xr.Dataset, xr.DataArray)](values: T) -> tuple[T, ...]:
    """Return the values of the learners, and those of the naive swimmers."""
    return tuple(values.isel(swimmer=values["group"] == name) for name in ("paper", "naive"))


def gain(measures: xr.Dataset) -> sw.Estimate:
    """Return the paper's Σ in percent, which is undefined if the naive return is about zero."""
    value, error = SCENARIO.module.compute_gain(*map(sw.mean, split(measures["reward"])))
    return sw.Estimate(100 * value, 100 * error)


def beats_naive(where: str, measures: xr.Dataset, protocol: str) -> Claim:
    """Return the claim that learners climb faster, with the naive speed as its control."""
    smart, naive = split(measures["ascent"])
    name, advantage = f"ascent, smart − naive, {where}", difference(smart, naive)
    return Claim(name, advantage, protocol, Above(0), control=naive, n=smart.size)


@functools.cache
def _sample_vorticity(beta: float) -> np.ndarray:
    centres = (np.arange(48) + 0.5) * math.tau / 48
    _, curl = sw.sample(flow(beta=beta), np.stack(np.meshgrid(centres, centres), -1))
    return np.asarray(curl)[..., 2]


def vortices(ax: Axes, beta: float = 1.0) -> AxesImage:
    """Draw the vorticity in grey, within the current limits of `ax`."""
    limits = ax.axis()
    left, bottom = (math.floor(edge / math.tau + 1e-9) for edge in limits[::2])
    right, top = (math.ceil(edge / math.tau - 1e-9) for edge in limits[1::2])
    image = ax.imshow(
        np.tile(_sample_vorticity(beta), (top - bottom, right - left)),
        extent=(left * math.tau, right * math.tau, bottom * math.tau, top * math.tau),
        origin="lower",
        cmap=sw.plots.GREYS,
        clim=(-1, 1),
        interpolation="bilinear",
    )
    ax.axis(limits)
    return image


def cell(ax: Axes, tracks: xr.Dataset | None, beta: float = 1.0) -> AxesImage:
    """Draw tracks wrapped into one period of the flow, and return the vorticity image."""
    if tracks is not None:
        sw.plots.tracks(tracks, ax=ax, legend=False, most=10, linewidth=0.4)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks([0, math.pi, math.tau], ["0", "π", "2π"])
    ax.set(xlim=(0, math.tau), ylim=(0, math.tau), xlabel="x", ylabel="z")
    return vortices(ax, beta)


def key(figure: Figure, *more: Artist) -> None:
    """Add the legend of smart and naive swimmers, with `more` handles."""
    handles = [Line2D([], [], color=BLUE, label="smart"), Line2D([], [], color=RED, label="naive")]
    figure.legend(handles=[*handles, *more], loc="outside upper center", ncols=2 + len(more))
