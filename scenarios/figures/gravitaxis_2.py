"""Colabrese et al., Fig. 2: ten learning curves at C, and three of the policies."""

from importlib import import_module

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
gravitaxis = import_module("abm_swim.scenarios.figures._gravitaxis")


def simulate(run: rp.Run) -> rp.Data:
    model = gravitaxis.swimmers(run, [gravitaxis.C], 10)
    curves = gravitaxis.train(run, model, run.size(2000, 150))[["reward", "duration"]]
    return {
        "curves": curves.assign_attrs(window=run.size(500, 30)),
        "policies": sw.policies(model, "paper"),
        "final": gravitaxis.measure(run, model),
    }


def compute_rolling_speeds(data: rp.Data, window: int) -> xr.DataArray:
    """Return the ascent speed over swimming speed, in the `window` episodes up to each."""
    sums = data["curves"].rolling(episode=window).sum()
    return sums["reward"] / sums["duration"] / gravitaxis.C[1]


def draw(data: rp.Data) -> Figure:
    figure, window = sw.plots.figure(7, 4.6), int(data["curves"].attrs["window"])
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.6, 1))
    smart, naive = gravitaxis.split(data["final"]["ascent"])
    order = smart.values.argsort()
    ranks = {"best": order[-1], "median": order[len(order) // 2], "worst": order[0]}
    colours = dict(zip(ranks.values(), (sw.plots.COLOURS[i] for i in (0, 2, 3)), strict=True))
    early, late = top.subplots(1, 2, sharey=True, width_ratios=(1, 1.6))
    for letter, ax, span in (("a", early, 10), ("b", late, window)):
        curves = compute_rolling_speeds(data, span).isel(episode=slice(None if ax is late else 200))
        ax.plot(curves["episode"], curves, color="0.7", lw=0.6, label="ten learners")
        for name, i in ranks.items():
            ax.plot(curves["episode"], curves[:, i], color=colours[i], label=f"{name} final policy")
        ax.axhline(naive.mean(), color=gravitaxis.RED, ls="--", label="naive")
        ax.set(xlabel="last episode of the window", title=f"({letter}) window of {span} episodes")
    early.set_ylabel(gravitaxis.SPEED)
    lines = {line.get_label(): line for line in late.lines}
    top.legend(handles=lines.values(), loc="outside upper center", ncols=5)
    axes = bottom.subplots(1, 3, sharey=True)
    for letter, ax, (name, i) in zip("cde", axes, ranks.items(), strict=True):
        draw_policy(ax, data["policies"]["value"][i], colours[i])
        ax.set_title(f"({letter}) {name} policy, frozen: {smart[i].item():.2f}")
        ax.label_outer()
    return figure


def draw_policy(ax: Axes, values: xr.DataArray, colour: str) -> None:
    """Draw an arrow for the action chosen in each of the 12 states."""
    states = np.array([state.split(", ") for state in values["state"].values]).reshape(3, 4, 2)
    best = values["action"].values[values.values.argmax(axis=1)].reshape(3, 4)
    for (row, column), action in np.ndenumerate(best):
        ax.text(
            column, row, gravitaxis.ACTIONS[action], color=colour, size=15, ha="center", va="center"
        )
    ax.set_xticks(range(4), states[0, :, 1])
    ax.set_yticks(range(3), states[:, 0, 0])
    ax.set(xlim=(-0.5, 3.5), ylim=(-0.5, 2.5), xlabel="heading", ylabel="vorticity")


def compare(data: rp.Data) -> list[rp.Claim]:
    window, count = int(data["curves"].attrs["window"]), data["curves"].sizes["episode"]
    last, naive = (
        compute_rolling_speeds(data, window)[-1],
        gravitaxis.split(data["final"]["ascent"])[1],
    )
    # Consecutive episodes are correlated, so one learner's error comes from ten block means.
    blocks = compute_rolling_speeds(data, window // 10)[-1 : -1 - window : -(window // 10)]
    protocol, above = f"learning; last {window} of {count:,} episodes", rp.Above(0)
    advantage = rp.difference(blocks[:, last.values.argmin()], naive)
    return [
        rp.Claim("ascent at C", last, protocol, control=naive),
        rp.Claim("ascent, worst of ten − naive", advantage, protocol, above, control=naive, n=10),
        rp.Claim("gain Σ at C (%)", gravitaxis.gain(data["final"]), "frozen", above, n=last.size),
    ]
