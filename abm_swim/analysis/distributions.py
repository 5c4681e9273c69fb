"""Distributions of speeds and turning angles, in which each track has the same weight."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from abm_swim.analysis.estimates import average_by_group
from abm_swim.analysis.points import divide_or_nan, format_unit, make_statistic, validate_tracks
from abm_swim.analysis.steps import compute_turns, extract_steps
from abm_swim.errors import InputError
from abm_swim.support.limits import require_memory


def compute_speed_distribution(tracks: xr.Dataset, bins: int | ArrayLike = 30) -> xr.Dataset:
    """Compute the probability density of the speed between consecutive frames.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        bins: The number of equal bins from 0 to the highest speed, or the edges of the bins.

    Returns:
        `mean` and its standard `error` over tracks, by group and `speed`, the centre of each bin.
    """
    tracks = validate_tracks(tracks)
    steps = extract_steps(tracks)
    speeds = steps.length / steps.duration
    edges = _make_edges(bins, 0, speeds.max(initial=0) or 1)
    unit = format_unit(tracks, "{length}/{time}")
    return _average_histograms(tracks, steps.swimmer_index, speeds, edges, "speed", unit)


def compute_turning_angle_distribution(
    tracks: xr.Dataset, bins: int | ArrayLike = 25
) -> xr.Dataset:
    """Compute the probability density of the angle between consecutive steps.

    In 2D the angle is anticlockwise, from −π to π. In 3D it is from 0 to π.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        bins: The number of equal bins over that range, or the edges of the bins.

    Returns:
        `mean` and its standard `error` over tracks, by group and `angle`, the centre of each bin.
    """
    tracks = validate_tracks(tracks)
    steps = extract_steps(tracks)
    index, angles = compute_turns(steps)
    swimmers, angles = steps.swimmer_index[index[np.isfinite(angles)]], angles[np.isfinite(angles)]
    edges = _make_edges(bins, -np.pi if tracks.sizes["axis"] == 2 else 0, np.pi)
    return _average_histograms(tracks, swimmers, angles, edges, "angle", "rad")


def _make_edges(bins: int | ArrayLike, low: float, high: float) -> np.ndarray:
    if isinstance(bins, int | np.integer) and 0 < bins <= 100_000:
        return np.linspace(low, high, bins + 1)
    edges = np.asarray(bins, dtype=float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise InputError(f"bins is {bins!r}, but must be from 1 to 100,000, or increasing edges.")
    return edges


def _average_histograms(
    tracks: xr.Dataset,
    swimmer_index: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    name: str,
    unit: str,
) -> xr.Dataset:
    count = tracks.sizes["swimmer"]
    require_memory(32.0 * count * len(edges), "A histogram for each track", "Use fewer bins.")
    histograms = np.histogram2d(values, swimmer_index, (edges, np.arange(count + 1)))[0]
    totals = np.bincount(swimmer_index, minlength=count)
    densities = divide_or_nan(histograms, np.outer(np.diff(edges), totals))
    centers = (name, (edges[1:] + edges[:-1]) / 2, {"units": unit})
    statistic = make_statistic(tracks, densities, "", (name, "swimmer"), {name: centers})
    return average_by_group(statistic)
