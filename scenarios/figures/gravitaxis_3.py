"""Colabrese et al., Fig. 3: the gain over the phase diagram, and the actions chosen at C."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
gravitaxis = import_module("abm_swim.scenarios.figures._gravitaxis")


EPSILON = 0.02
type Point = tuple[float, float]  # Ψ, Φ


def simulate(run: rp.Run) -> rp.Data:
    grid = gravitaxis.grid(run)["grid"]
    model = gravitaxis.swimmers(run, [gravitaxis.C], 10)
    learners = list(model.agents.select(lambda swimmer: swimmer.group == "paper"))
    for swimmer in learners:
        swimmer.learner.epsilon = EPSILON
    gravitaxis.train(rp.Run(quick=run.quick), model)
    best = learners[gravitaxis.split(gravitaxis.measure(run, model)["ascent"])[0].values.argmax()]
    sw.GyrotacticSwimmer.create_agents(
        model,
        200,
        speed=best.speed,
        alignment_time=best.alignment_time,
        learner=sw.FixedPolicy(best.learner.policy()),
        group="best",
    )
    tracks = sw.evaluate(model, 40, every=0.5)[["position", "action"]]
    return {"grid": grid, "actions": tracks.isel(swimmer=tracks["group"] == "best")}


def group_by_point(grid: xr.Dataset) -> dict[Point, xr.Dataset]:
    """Return the measures at each (Ψ, Φ)."""
    pairs = zip(grid["psi"].values.tolist(), grid["phi"].values.tolist(), strict=True)
    return {point: gravitaxis.at(grid, point) for point in sorted(set(pairs))}


def compute_advantage(measures: xr.Dataset) -> sw.Estimate:
    """Return the ascent speed of the learners minus that of the naive swimmers."""
    return rp.difference(*gravitaxis.split(measures["ascent"]))


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(7, 6.6)
    panels = figure.subplot_mosaic("ab;cc")
    draw_grid(
        panels["a"], data["grid"], compute_advantage, "z.2f", 2.5, "(a) ascent speed, smart − naive"
    )
    draw_grid(
        panels["b"], data["grid"], gravitaxis.gain, "z,.0f", 250, "(b) the paper's gain Σ (%)"
    )
    ax, tracks = panels["c"], data["actions"].isel(time=slice(1, None))
    image = gravitaxis.cell(ax, None)
    x, z = tracks["position"].values.reshape(-1, 2).T % (2 * np.pi)
    actions, colours = tracks["action"].values.ravel(), np.array(sw.plots.COLOURS)[[4, 0, 2, 3]]
    ax.scatter(x, z, 2, colours[actions], lw=0, rasterized=True)
    for (name, arrow), colour in zip(gravitaxis.ACTIONS.items(), colours, strict=True):
        ax.plot([], [], "o", color=colour, label=f"{arrow} {name}")
    ax.legend(title="action", loc="center right", bbox_to_anchor=(-0.15, 0.5))
    ax.set_title(f"(c) the best of ten policies at C, ε = {EPSILON}")
    figure.colorbar(image, cax=ax.inset_axes((1.05, 0.1, 0.04, 0.8)), label="vorticity / ω₀")
    return figure


def draw_grid(
    ax: Axes,
    grid: xr.Dataset,
    estimate: Callable[[xr.Dataset], sw.Estimate],
    number_format: str,
    limit: float,
    title: str,
) -> None:
    """Draw `estimate` over the grid as a heat map whose colours saturate at ±`limit`."""
    psis, phis = np.unique(grid["psi"]), np.unique(grid["phi"])
    estimates = np.array([estimate(m) for m in group_by_point(grid).values()]).reshape(
        len(psis), len(phis), 2
    )
    ax.imshow(estimates[..., 0].T, origin="lower", cmap="RdBu", clim=(-limit, limit), aspect="auto")
    for (i, j), value in np.ndenumerate(estimates[..., 0]):
        label = (
            "undefined"
            if np.isnan(value)
            else f"{value:{number_format}}\n± {estimates[i, j, 1]:{number_format}}"
        )
        colour = "white" if abs(value) > 0.6 * limit else "black"
        ax.text(i, j, label.replace("-", "−"), color=colour, size=7, ha="center", va="center")
    ax.set_xticks(range(len(psis)), [f"{psi:g}" for psi in psis])
    ax.set_yticks(range(len(phis)), [f"{phi:g}" for phi in phis])
    ax.set(xlabel="stability number Ψ", ylabel="swimming number Φ", title=title)


def find_weakest_point(estimates: dict[Point, sw.Estimate]) -> tuple[Point, str]:
    """Return the point with the least evidence of a gain, which tests "always positive"."""
    scores = np.nan_to_num([value / error for value, error in estimates.values()], nan=np.inf)
    point = list(estimates)[scores.argmin()]
    return point, f"at Ψ = {point[0]:g}, Φ = {point[1]:g}"


def compare(data: rp.Data) -> list[rp.Claim]:
    by_point = group_by_point(data["grid"])
    advantages = {point: compute_advantage(measures) for point, measures in by_point.items()}
    gains = {point: gravitaxis.gain(measures) for point, measures in by_point.items()}
    protocol, n = f"frozen; weakest of {len(by_point)} points", data["grid"].sizes["swimmer"] // 2
    (point, point_label), (worst, worst_label) = (
        find_weakest_point(advantages),
        find_weakest_point(gains),
    )
    claims = [
        gravitaxis.beats_naive(point_label, by_point[point], protocol),
        rp.Claim(
            f"gain Σ {worst_label} (%)", gains[worst], protocol, rp.Above(0), n=n // len(by_point)
        ),
    ]
    phi = min(phi for _, phi in by_point)
    slowest = data["grid"].isel(swimmer=data["grid"]["phi"] == phi)
    claims.append(gravitaxis.beats_naive(f"at Φ = {phi:g}", slowest, "frozen; every Ψ pooled"))
    for sign, label in ((1, "faster"), (-1, "slower")):
        count = sum(sign * value > rp.LIMIT * error for value, error in advantages.values())
        name, protocol = f"points where smart is {label}", "frozen; by three standard errors"
        claims.append(rp.Claim(name, sw.Estimate(count, np.nan), protocol, n=len(by_point)))
    return claims
