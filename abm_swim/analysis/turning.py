"""The curvature of tracks, and their segmentation into runs and tumbles."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from abm_swim.analysis.estimates import get_groups
from abm_swim.analysis.points import divide_or_nan, make_statistic, validate_tracks
from abm_swim.analysis.steps import compute_turns, extract_steps
from abm_swim.support.limits import require_number


class _ClassifiedPoints(NamedTuple):
    """The points that have a step on each side. Each covers the nearer half of both steps."""

    swimmer_index: np.ndarray
    start_time: np.ndarray
    end_time: np.ndarray
    is_tumbling: np.ndarray
    has_predecessor: np.ndarray


def compute_curvature(tracks: xr.Dataset) -> xr.Dataset:
    """Compute the mean curvature along each track.

    A turn by θ between two steps of mean length l has the curvature 2 sin(θ/2) / l, which is exact
    for equal steps along a circle. Turns are weighted by l. Localization noise increases the
    unsigned curvature, unless the steps are much longer than the noise.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.

    Returns:
        `curvature` by swimmer, and in 2D `signed_curvature`, which is positive anticlockwise.
    """
    tracks = validate_tracks(tracks)
    steps, count = extract_steps(tracks), tracks.sizes["swimmer"]
    index, angles = compute_turns(steps)
    index, turns = index[np.isfinite(angles)], 2 * np.sin(angles[np.isfinite(angles)] / 2)
    swimmers = steps.swimmer_index[index]
    lengths = np.bincount(swimmers, (steps.length[index] + steps.length[index + 1]) / 2, count)
    weights = {"curvature": np.abs(turns)}
    weights |= {"signed_curvature": turns} if tracks.sizes["axis"] == 2 else {}
    means = {
        name: divide_or_nan(np.bincount(swimmers, w, count), lengths) for name, w in weights.items()
    }
    return xr.Dataset({name: make_statistic(tracks, v, "1/{length}") for name, v in means.items()})


def _classify_points(
    tracks: xr.Dataset, angle_threshold: float, speed_fraction: float
) -> _ClassifiedPoints:
    require_number("angle_threshold", angle_threshold, gt=0, le=math.pi)
    require_number("speed_fraction", speed_fraction, ge=0, lt=1)
    steps = extract_steps(tracks)
    index, angles = compute_turns(steps)
    speeds = steps.length / steps.duration
    median_speeds = pd.Series(speeds).groupby(steps.swimmer_index).transform("median").to_numpy()
    is_slow = (speeds[index] + speeds[index + 1]) / 2 < speed_fraction * median_speeds[index]
    midpoints = tracks["time"].to_numpy()[steps.frame_index] + steps.duration / 2
    return _ClassifiedPoints(
        steps.swimmer_index[index],
        midpoints[index],
        midpoints[index + 1],
        is_slow | (np.abs(angles) > angle_threshold),
        np.diff(index, prepend=-2) == 1,
    )


def segment_runs(
    tracks: xr.Dataset, angle_threshold: float = math.pi / 4, speed_fraction: float = 0.5
) -> pd.DataFrame:
    """Divide each track into runs and tumbles.

    A point is tumbling if the track turns sharply there, or if its two steps are slow.
    Consecutive tumbling points form one tumble. A tumble that does neither is not detected.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        angle_threshold: The turning angle, in radians, above which a point is tumbling.
        speed_fraction: The fraction of the track's median speed below which a point is tumbling.

    Returns:
        A row for each segment: `swimmer`, `group`, `kind` ("run" or "tumble"), `start_time`,
        `duration`, and `is_complete`, which is False where a gap or an end of the track cuts it.
    """
    tracks = validate_tracks(tracks)
    points = _classify_points(tracks, angle_threshold, speed_fraction)
    is_start = ~points.has_predecessor | np.diff(points.is_tumbling, prepend=False)
    first_rows, last_rows = np.flatnonzero(is_start), np.flatnonzero(np.roll(is_start, -1))
    has_successor, swimmers = np.roll(points.has_predecessor, -1), points.swimmer_index[first_rows]
    columns = {
        "swimmer": tracks["swimmer"].to_numpy()[swimmers],
        "group": get_groups(tracks)[swimmers],
        "kind": np.where(points.is_tumbling[first_rows], "tumble", "run"),
        "start_time": points.start_time[first_rows],
        "duration": points.end_time[last_rows] - points.start_time[first_rows],
        "is_complete": points.has_predecessor[first_rows] & has_successor[last_rows],
    }
    return pd.DataFrame(columns)


def compute_tumble_statistics(
    tracks: xr.Dataset, angle_threshold: float = math.pi / 4, speed_fraction: float = 0.5
) -> xr.Dataset:
    """Compute how often each track tumbles, with the segmentation of `segment_runs`.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        angle_threshold: As for `segment_runs`.
        speed_fraction: As for `segment_runs`.

    Returns:
        By swimmer, the `tumble_rate`, which is the number of detected tumbles per time spent
        running, and the `tumble_fraction` of the time. Unlike the mean duration of complete runs,
        the rate includes the runs that the end of a track cuts short.
    """
    tracks = validate_tracks(tracks)
    points = _classify_points(tracks, angle_threshold, speed_fraction)
    durations = points.end_time - points.start_time
    follows_run = points.has_predecessor & ~np.roll(points.is_tumbling, 1)

    def divide_sums(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
        count, swimmers = tracks.sizes["swimmer"], points.swimmer_index
        return divide_or_nan(*(np.bincount(swimmers, w, count) for w in (numerator, denominator)))

    rates = divide_sums(follows_run & points.is_tumbling, follows_run * durations)
    fractions = divide_sums(points.is_tumbling * durations, durations)
    return xr.Dataset(
        {
            "tumble_rate": make_statistic(tracks, rates, "1/{time}"),
            "tumble_fraction": make_statistic(tracks, fractions),
        }
    )
