"""Colabrese et al., Fig. 1: the phase diagram, and tracks as learning proceeds."""

from importlib import import_module

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

import abm_swim as sw

rp = sw.reproduction
gravitaxis = import_module("abm_swim.scenarios.figures._gravitaxis")


EPISODES = (1, 20, 50, 200)


def simulate(run: rp.Run) -> rp.Data:
    data, model, trained_count = (
        dict(gravitaxis.grid(run)),
        gravitaxis.swimmers(run, [gravitaxis.C], 6),
        0,
    )
    for episode in EPISODES:
        gravitaxis.train(rp.Run(), model, episode - trained_count)
        data[f"episode{episode}"], trained_count = (
            sw.evaluate(model, 80, every=0.25)[["position"]],
            episode,
        )
    return data


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(7, 9)
    top, bottom = figure.subfigures(2, 1, height_ratios=(2.6, 1))
    draw_diagram(top, data)
    axes = bottom.subplots(1, len(EPISODES), sharex=True, sharey=True)
    heights = np.concatenate([data[f"episode{e}"]["position"].values for e in EPISODES])[..., 1]
    for ax, episode in zip(axes, EPISODES, strict=True):
        sw.plots.tracks(data[f"episode{episode}"], ax=ax, wrap=False, legend=False)
        low, high = heights.min() - 1, heights.max() + 1
        ax.set(xlim=(3 - (high - low) / 2.8, 3 + (high - low) / 2.8), ylim=(low, high), ylabel="z")
        ax.set(title=f"C after episode {episode}", aspect="auto", box_aspect=1.4)
        gravitaxis.vortices(ax)
        ax.label_outer()
    gravitaxis.key(
        figure, Patch(fill=False, ec=gravitaxis.RED, lw=2, label="most naive swimmers trapped")
    )
    return figure


def draw_diagram(figure: SubFigure, data: rp.Data) -> None:
    """Draw the tracks and the ascent speeds at each point of the phase diagram."""
    psis, phis = np.unique(data["grid"]["psi"]), np.unique(data["grid"]["phi"])[::-1]
    axes = figure.subplots(len(phis), len(psis))
    for (row, column), ax in np.ndenumerate(axes):
        point = psis[column], phis[row]
        image = gravitaxis.cell(ax, gravitaxis.at(data["patterns"], point))
        smart, naive = (
            group.mean() for group in gravitaxis.split(gravitaxis.at(data["grid"], point))
        )
        name = {gravitaxis.A: "A: ", gravitaxis.C: "C: "}.get(point, "")
        speeds = f"{naive['ascent'].item():z.2f} → {smart['ascent'].item():z.2f}"
        ax.set_title(name + speeds, loc="center", size=7, pad=3)
        ax.set(xticks=[], yticks=[], xlabel=f"Ψ = {point[0]:g}", ylabel=f"Φ = {point[1]:g}")
        ax.label_outer()
        if naive["trapped"] > 0.5:
            ax.spines[:].set(color=gravitaxis.RED, linewidth=2)
    figure.suptitle(f"One period (2π × 2π) at each point, and {gravitaxis.SPEED}: naive → smart")
    figure.colorbar(image, ax=axes, label="vorticity / ω₀", shrink=0.4)


def compare(data: rp.Data) -> list[rp.Claim]:
    claims, protocol = [], "frozen"
    for name, point in (("A", gravitaxis.A), ("C", gravitaxis.C)):
        measures = gravitaxis.at(data["grid"], point)
        trapped = gravitaxis.split(100 * measures["trapped"])[1]
        claims.append(rp.Claim(f"naive trapped at {name} (%)", trapped, protocol, rp.Above(50)))
        claims.append(gravitaxis.beats_naive(f"at {name}", measures, protocol))
    return claims
