"""Mohamed and Tsang, Fig. 6: success in the first episode, over δκ and δt."""

from importlib import import_module

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


CURVATURE_STEPS, INTERVALS = [0.002, 0.004, 0.006, 0.008, 0.01], [0.25, 0.5, 0.75]


def simulate(run: rp.Run) -> rp.Data:
    rows, time = [], run.size(25_000, 5000)
    for i, interval in enumerate(INTERVALS):
        row = []
        for j, step in enumerate(CURVATURE_STEPS):
            model = sperm.cells(run, run.size(256, 32), interval=interval, curvature_step=step)
            part = run.part(i, len(INTERVALS)).part(j, len(CURVATURE_STEPS))
            ends = sperm.episodes(part, model, 1, time, stop=False)
            row.append(ends.squeeze("episode", drop=True).drop_vars("time"))
        rows.append(xr.concat(row, "curvature_step"))
    ends = xr.concat(rows, "interval").assign_coords(
        curvature_step=CURVATURE_STEPS, interval=INTERVALS
    )
    return {"ends": ends.assign_attrs(duration=time)}


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(3.4, 2.9)
    ax = figure.add_subplot(xlabel="δκ (1/µm)", ylabel="end inside 50 µm (%)", ylim=(-3, 100))
    for i, interval in enumerate(INTERVALS):
        ours, control = sperm.split(100 * data["ends"]["inside"].sel(interval=interval))
        x = np.arange(len(CURVATURE_STEPS)) + 0.27 * (i - 1)
        means, errors = zip(*map(sw.mean, ours), strict=True)
        colour = sw.plots.COLOURS[(0, 5, 4)[i]]
        ax.bar(x, means, 0.27, yerr=errors, color=colour, label=f"δt = {interval} s")
        means, errors = zip(*map(sw.mean, control), strict=True)
        ax.errorbar(x, means, errors, fmt="kx", label="random control" if i == 2 else None)
    ax.set_xticks(range(len(CURVATURE_STEPS)), map(str, CURVATURE_STEPS))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    claims, time = [], data["ends"].attrs["duration"]
    for interval in INTERVALS:
        inside = data["ends"]["inside"].sel(interval=interval)
        ours = sperm.split(100 * inside)[0]
        peak = 1 + int(ours[1:-1].mean("swimmer").values.argmax())
        protocol = f"episode 1, {time:,} s; the best inner δκ"
        claims.append(
            sperm.rate(
                f"end inside, δt = {interval}, δκ = {CURVATURE_STEPS[peak]}", inside[peak], protocol
            )
        )
        for label, end in (("rise from", 0), ("fall to", -1)):
            change = rp.difference(ours[peak], ours[end])
            name = f"{label} δκ = {CURVATURE_STEPS[end]}, δt = {interval} (%)"
            claims.append(rp.Claim(name, change, protocol, rp.Above(0), n=ours[peak].size))
    return claims
