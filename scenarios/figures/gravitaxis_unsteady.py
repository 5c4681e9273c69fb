"""Colabrese et al., supplement: in swaying vortices, with the policy transferred or retrained."""

from importlib import import_module

import numpy as np
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
gravitaxis = import_module("abm_swim.scenarios.figures._gravitaxis")


SWAY = 0.5
POINTS = {"A": gravitaxis.A, "C": gravitaxis.C}
CASES = {"transferred": "learnt in the steady flow", "retrained": "learnt in the swaying flow"}


def simulate(run: rp.Run) -> rp.Data:
    data = {}
    for i, case in enumerate(CASES):
        model = gravitaxis.swimmers(run, list(POINTS.values()), run.size(16, 6))
        model.fields["flow"] = gravitaxis.flow(sway=SWAY if case == "retrained" else 0)
        gravitaxis.train(run.part(i, len(CASES)), model)
        model.fields["flow"] = gravitaxis.flow(sway=SWAY)
        data[case] = gravitaxis.measure(run, model)
        data[f"{case}-tracks"] = gravitaxis.pattern(model).assign_coords(data[case].coords)
    return data


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(7, 4)
    axes = figure.subplots(2, 3, width_ratios=(1, 1, 1.1))
    for row, (name, point) in zip(axes, POINTS.items(), strict=True):
        for ax, case in zip(row, CASES, strict=False):
            image = gravitaxis.cell(ax, gravitaxis.at(data[f"{case}-tracks"], point))
            ax.set_title(f"{name}, {case}")
        (transferred, naive), (retrained, _) = (
            gravitaxis.split(gravitaxis.at(data[c]["ascent"], point)) for c in CASES
        )
        means, errors = np.transpose(
            [sw.mean(values) for values in (naive, transferred, retrained)]
        )
        colours = gravitaxis.RED, gravitaxis.BLUE, gravitaxis.BLUE
        bars = row[2].bar(["naive", *CASES], means, yerr=errors, color=colours)
        row[2].bar_label(bars, fmt="{:z.2f}")
        row[2].set(
            ylabel=gravitaxis.SPEED.replace("/ ", "/\n"),
            title=f"{name}: Ψ = {point[0]:g}, Φ = {point[1]:g}",
        )
        row[2].set_ylim(0, 1.2 * means.max())
        row[2].tick_params("x", labelsize=7)
    figure.colorbar(
        image, ax=axes[:, :2], label="vorticity / ω₀, at t = 0", location="left", shrink=0.5
    )
    gravitaxis.key(figure)
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    return [
        gravitaxis.beats_naive(
            f"{case}, at {name}", gravitaxis.at(data[case], point), f"frozen; {label}"
        )
        for name, point in POINTS.items()
        for case, label in CASES.items()
    ]
