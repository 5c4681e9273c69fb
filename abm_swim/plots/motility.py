"""Plots of the statistics of tracks."""

import contextlib
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from abm_swim.analysis.correlations import mean_squared_displacement
from abm_swim.analysis.distributions import (
    compute_speed_distribution,
    compute_turning_angle_distribution,
)
from abm_swim.analysis.points import extract_points, find_track_limits, format_unit
from abm_swim.analysis.steps import extract_steps
from abm_swim.errors import InputError
from abm_swim.plots.style import escape_mathtext, figure, format_label, split_groups
from abm_swim.plots.tracks import tracks as plot_tracks

MAX_DRAWN_TRACK_COUNT = 500


def _draw_curve(ax: Axes, statistic: xr.Dataset, colour: str) -> Line2D:
    """Draw the mean of a single group, with a band of one standard error."""
    mean, error = (statistic[name].isel(group=0) for name in ("mean", "error"))
    x = mean[mean.dims[0]]
    ax.fill_between(x, mean - error, mean + error, color=colour, alpha=0.25, lw=0)
    return ax.plot(x, mean, color=colour)[0]


def _find_max_lag(tracks: xr.Dataset) -> float:
    """Return the lag that a quarter of the tracks span. Longer lags average too few tracks."""
    points, times = extract_points(tracks), tracks["time"].to_numpy()
    starts, ends = (times[points.frame_index[rows]] for rows in find_track_limits(points))
    return float(np.quantile(np.append(ends - starts, 0), 0.75, method="higher")) * (1 + 1e-9)


def draw_motility_statistics(
    axes: Sequence[Axes], series: Sequence[tuple[str, str, xr.Dataset]]
) -> None:
    """Draw the MSD, speeds and turning angles of each (name, colour, tracks) on three axes."""
    msd_ax, speed_ax, angle_ax = axes
    all_steps = (extract_steps(tracks) for *_, tracks in series)
    speeds = [np.append(steps.length / steps.duration, 0) for steps in all_steps]
    speed_edges = np.linspace(0, 1.1 * max(np.quantile(s, 0.995) for s in speeds) or 1, 31)
    lines, max_lag = [], max(_find_max_lag(tracks) for *_, tracks in series)
    for _, colour, tracks in series:
        with contextlib.suppress(InputError):  # unevenly spaced frames have no MSD
            msd = mean_squared_displacement(tracks)
            _draw_curve(msd_ax, msd.where(msd["lag"] <= max_lag), colour)
        _draw_curve(speed_ax, compute_speed_distribution(tracks, speed_edges), colour)
        lines.append(_draw_curve(angle_ax, compute_turning_angle_distribution(tracks), colour))
    first = series[0][2]
    if not msd_ax.lines:
        msd_ax.set_title("The frames are not evenly spaced", fontsize="small")
    elif msd_ax.dataLim.y1 > 0:
        msd_ax.set(xscale="log", yscale="log")
    msd_ax.set_xlabel(format_label("lag", format_unit(first, "{time}")))
    msd_ax.set_ylabel(format_label("MSD ± s.e.", format_unit(first, "{length}²")))
    speed_ax.set_xlabel(format_label("speed between frames", format_unit(first, "{length}/{time}")))
    angle_ax.set_xlabel("turning angle (rad)")
    for ax in (speed_ax, angle_ax):
        ax.set_ylabel("probability density ± s.e.")
        ax.set_ylim(bottom=0)
    if len(series) > 1:
        angle_ax.legend(lines, [escape_mathtext(name) for name, *_ in series], frameon=False)


def draw_track_overview(tracks: xr.Dataset) -> Figure:
    """Create a figure of the tracks, and of each group's MSD, speeds and turning angles."""
    result, groups = figure(9, 7.5), split_groups(tracks)
    track_ax = result.add_subplot(2, 2, 1, projection="3d" if tracks.sizes["axis"] == 3 else None)
    plot_tracks(tracks, ax=track_ax, most=MAX_DRAWN_TRACK_COUNT, legend=False, linewidth=0.6)
    if any(group.sizes["swimmer"] > MAX_DRAWN_TRACK_COUNT for *_, group in groups):
        track_ax.set_title(f"The first {MAX_DRAWN_TRACK_COUNT} tracks", fontsize="small")
    draw_motility_statistics([result.add_subplot(2, 2, index) for index in (2, 3, 4)], groups)
    return result
