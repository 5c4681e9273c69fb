"""Shared code of the figure scripts for Mohamed and Tsang (2024).

As in the paper, arrival is detected only at sensor readings. Users' copies of the scripts call
these functions, so their names and signatures are stable.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import abm_swim as sw
from abm_swim.reproduction import Claim, Run, Value

SCENARIO = sw.load_scenario("chemotaxis")
EGG = SCENARIO.module.EGG_RADIUS
MAX_RECORDED_STEPS = 8000  # of an example track
NOISY = {"interval": 0.75, "signal": 1e5, "curvature_noise": 0.005}
BLUE, RED, GREEN = sw.plots.COLOURS[:3]


def cells(run: Run, swimmers: int, strategy: str = "paper", **options: object) -> sw.SwimModel:
    """Build a model of the paper's cells, and as many random ones in the group "control"."""
    p = SCENARIO.parameters(seed=run.seed, swimmers=swimmers, strategy=strategy, **options)
    return SCENARIO.build(p)


def episodes(
    run: Run,
    model: sw.SwimModel,
    count: int,
    time: float | None = None,
    stop: bool = True,
    learning: bool = True,
) -> xr.Dataset:
    """Run `count` episodes of length `time`, by default the paper's 25,000 s.

    Returns:
        Each cell's final state in each episode, and its `steps` to arrive. For a cell that never
        arrives, that is the length of the episode.
    """
    time, ends = round((time or run.size(25_000, 5000)) / model.dt) * model.dt, []
    for i in range(count):
        end = sw.evaluate(
            model,
            time,
            every=time,
            learning=learning,
            arrival_at_readings=True,
            stop_on_arrival=stop,
            progress=run.part(i, count).progress,
        ).isel(time=-1)
        ends.append(
            end[["position", "distance"]].assign(
                steps=(end["arrival_time"].fillna(time) / model.dt).assign_attrs(units=""),
                arrived=end["arrival_time"].notnull(),
                inside=end["distance"] <= EGG,
                stayed=end["streak"] >= SCENARIO.module.MIN_STAY_READINGS,
            )
        )
    return xr.concat(ends, "episode").assign_coords(episode=range(1, count + 1))


def examples(
    run: Run, model: sw.SwimModel, shown: Sequence[int], stop: bool = True
) -> dict[str, xr.Dataset]:
    """Train the cells, and record the one whose arrival times are nearest the medians.

    Returns:
        Its track in each episode of `shown`. With `stop=False`, the last track continues to 1.5
        times the arrival time.
    """
    time, tracks = run.size(MAX_RECORDED_STEPS, 3000) * model.dt, {}
    for episode in range(1, max(shown) + 1):
        if episode in shown:
            track = sw.evaluate(
                model,
                time,
                every=model.dt / 5,
                arrival_at_readings=True,
                learning=True,
                stop_on_arrival=stop or episode < max(shown),
            )
            variables = track[["position", "distance", "curvature", "arrival_time"]]
            tracks[episode] = variables.isel(swimmer=track["group"] != "control")
        else:
            episodes(Run(quick=run.quick), model, 1)
    times = np.array([track["arrival_time"].fillna(time) for track in tracks.values()])
    median_index = abs(np.log(times / np.median(times, 1, keepdims=True))).sum(0).argmin()
    example_tracks = {}
    for episode, track in tracks.items():
        end = float(track["arrival_time"].fillna(time)[median_index])
        end *= 1 if stop or episode < max(shown) else 1.5
        example_tracks[f"episode{episode}"] = track.isel(swimmer=[median_index]).sel(
            time=slice(0, end)
        )
    return example_tracks


def split(values: xr.DataArray, group: str = "paper") -> tuple[xr.DataArray, ...]:
    """Return the values of `group`, and those of the control."""
    return tuple(values.isel(swimmer=values["group"] == name) for name in (group, "control"))


def rate(quantity: str, flags: xr.DataArray, protocol: str, paper: Value | None = None) -> Claim:
    """Return a claim on the percentage of cells for which `flags` is true, with its control."""
    ours, control = split(100 * flags)
    return Claim(f"{quantity} (%)", ours, protocol, paper, control=control)


def draw_run(track: xr.Dataset, axes: Sequence[Axes], colour: str = BLUE) -> None:
    """Draw one cell's path, distance and curvature, on three axes."""
    path, distance, curvature = axes
    width = min(0.4, 2500 / track.sizes["time"])  # thinner for long tracks, whose loops overlap
    sw.plots.tracks(track, ax=path, legend=False, colour=colour, linewidth=width)
    path.plot(*track["position"].values[0].T, "o", color=GREEN, mec="white", ms=5, zorder=5)
    steps = track["time"] / track.attrs["dt"]
    distance.plot(steps, track["distance"], color=colour, lw=0.4)
    distance.axhline(EGG, color="black", lw=0.6, ls="--")
    distance.set(ylabel="d (µm)", ylim=(0, 1.04 * distance.dataLim.y1))
    distance.tick_params(labelbottom=False)
    curvature.plot(steps, track["curvature"], color=colour, lw=0.4)
    curvature.set(xlabel="learning step n", ylabel="κ (1/µm)")


def key(figure: Figure, more: Sequence[tuple[str, str]] = ()) -> None:
    """Add the legend of `draw_run`, with a line for each (label, colour) in `more`."""
    handles = [Line2D([], [], color=colour, label=name) for name, colour in more]
    handles += [
        Line2D([], [], color=GREEN, marker="o", ls="", label="start"),
        Line2D([], [], color="black", marker="o", mfc="none", ls="", label="egg"),
        Line2D([], [], color="black", lw=0.6, ls="--", label="egg's radius"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))


def three_panels() -> tuple[Figure, list[Axes]]:
    """Create a figure with the axes for `draw_run`."""
    figure = sw.plots.figure(7, 3)
    panels = figure.subplot_mosaic("ab;ac", width_ratios=(1, 1.4))
    panels["c"].sharex(panels["b"])
    for letter, ax in panels.items():
        ax.set_title(f"({letter})")
    return figure, list(panels.values())
