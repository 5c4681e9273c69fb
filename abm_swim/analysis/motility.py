"""Measures of each track's path: the sperm motility measures and the chemotactic index."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from abm_swim.analysis.points import (
    divide_or_nan,
    extract_points,
    find_track_limits,
    make_statistic,
    validate_tracks,
)
from abm_swim.analysis.steps import compute_lengths
from abm_swim.errors import InputError
from abm_swim.tables.ragged import Points

SPEED_UNIT = "{length}/{time}"


def _compute_path_lengths(points: Points, swimmer_count: int) -> np.ndarray:
    """Sum the distances between consecutive points, with a straight line across each gap."""
    lengths = compute_lengths(np.diff(points.values, axis=0)) * (np.diff(points.swimmer_index) == 0)
    return np.bincount(points.swimmer_index[1:], lengths, swimmer_count)


def _get_end_values(points: Points, values: np.ndarray, swimmer_count: int) -> np.ndarray:
    """Return `values` at the first and last point of each swimmer, as [end, swimmer, ...]."""
    ends = np.full((2, swimmer_count, *values.shape[1:]), np.nan)
    for end, rows in zip(ends, find_track_limits(points), strict=True):
        end[points.swimmer_index[rows]] = values[rows]
    return ends


def _smooth_paths(points: Points, window_size: int) -> Points:
    """Apply a centred moving average whose window shrinks towards the ends of each track."""
    first_rows, last_rows = find_track_limits(points)
    rows, counts = np.arange(len(points.values)), last_rows - first_rows + 1
    first_rows, last_rows = first_rows.repeat(counts), last_rows.repeat(counts)
    half_sizes = np.minimum(np.minimum(rows - first_rows, last_rows - rows), window_size // 2)
    sums = np.insert((points.values - points.values[first_rows]).cumsum(axis=0), 0, 0, axis=0)
    window_sums = sums[rows + half_sizes + 1] - sums[rows - half_sizes]
    return points._replace(values=window_sums / (2 * half_sizes + 1)[:, None])


def compute_motility(tracks: xr.Dataset, window_size: int = 5) -> xr.Dataset:
    """Compute the measures of computer-aided sperm analysis (CASA) for each track.

    - `curvilinear_velocity` (VCL): The path length over the duration.
    - `straight_line_velocity` (VSL): The end-to-end distance over the duration.
    - `average_path_velocity` (VAP): The length of the smoothed path over the duration.
    - `linearity` (LIN): VSL / VCL.
    - `straightness` (STR): VSL / VAP.
    - `wobble` (WOB): VAP / VCL.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        window_size: The odd number of points in the moving average that smooths the path. The
            window shrinks at the ends of a track, so that VSL ≤ VAP ≤ VCL.

    Returns:
        Those variables by swimmer, and `point_count`. A path crosses a gap in a straight line.
        Average one with `sw.mean` or `sw.analysis.average_by_group`.

    Raises:
        InputError: `window_size` is not a positive odd integer.
    """
    if not isinstance(window_size, int | np.integer) or window_size < 1 or window_size % 2 == 0:
        raise InputError(f"window_size is {window_size!r}, but must be a positive odd integer.")
    tracks = validate_tracks(tracks)
    points, count = extract_points(tracks), tracks.sizes["swimmer"]
    start, end = _get_end_values(points, tracks["time"].to_numpy()[points.frame_index], count)
    first, last = _get_end_values(points, points.values, count)
    path, chord = _compute_path_lengths(points, count), compute_lengths(last - first)
    average_path = _compute_path_lengths(_smooth_paths(points, window_size), count)
    measures = {
        "curvilinear_velocity": (path, end - start, SPEED_UNIT),
        "straight_line_velocity": (chord, end - start, SPEED_UNIT),
        "average_path_velocity": (average_path, end - start, SPEED_UNIT),
        "linearity": (chord, path, ""),
        "straightness": (chord, average_path * (path > 0), ""),
        "wobble": (average_path, path, ""),
    }
    variables = {
        name: make_statistic(tracks, divide_or_nan(numerator, denominator), unit)
        for name, (numerator, denominator, unit) in measures.items()
    }
    point_counts = np.bincount(points.swimmer_index, minlength=count)
    return xr.Dataset(variables | {"point_count": make_statistic(tracks, point_counts)})


def compute_chemotactic_index(
    tracks: xr.Dataset, direction: ArrayLike | None = None, *, source: ArrayLike | None = None
) -> xr.DataArray:
    """Compute each track's progress up a gradient over its path length, from −1 to 1.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        direction: The direction of a uniform gradient, such as `(1, 0)`.
        source: Instead, the position of a point source. Progress is then the decrease in the
            distance to it, without regard to periodic edges.

    Returns:
        The index by swimmer. It is NaN for a swimmer that did not move.

    Raises:
        InputError: Not exactly one of `direction` and `source` is a valid vector.
    """
    tracks = validate_tracks(tracks)
    vector = np.asarray(direction if source is None else source, dtype=float)
    is_valid = vector.shape == (tracks.sizes["axis"],) and np.isfinite(vector).all()
    if not is_valid or (direction is not None and (source is not None or not vector.any())):
        raise InputError(
            f"direction is {direction!r} and source is {source!r}, but exactly one must be given, "
            f"with {tracks.sizes['axis']} finite components. A direction must not be zero."
        )
    points, count = extract_points(tracks), tracks.sizes["swimmer"]
    first, last = _get_end_values(points, points.values, count)
    if source is None:
        progress = (last - first) @ vector / np.linalg.norm(vector)
    else:
        progress = compute_lengths(first - vector) - compute_lengths(last - vector)
    return make_statistic(tracks, divide_or_nan(progress, _compute_path_lengths(points, count)))
