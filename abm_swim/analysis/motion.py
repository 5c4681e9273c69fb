"""Net velocities and arrival times."""

import numpy as np
import xarray as xr

from abm_swim.analysis.estimates import average_by_group
from abm_swim.analysis.points import (
    TIME_TOLERANCE,
    divide_or_nan,
    find_track_limits,
    get_episode_ends,
    make_statistic,
    validate_tracks,
)
from abm_swim.errors import InputError
from abm_swim.tables.ragged import DIMS, get_points


def velocities(tracks: xr.Dataset) -> xr.DataArray:
    """Compute each swimmer's net displacement over the time for which it was observed swimming.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.

    Returns:
        The velocity by swimmer and axis. It is NaN for a swimmer with fewer than two positions.
    """
    tracks = validate_tracks(tracks)
    position, times = tracks["position"].variable, tracks["time"].to_numpy().astype(float)
    # Two frames suffice for swimmers that exist throughout, so a large file is not read whole.
    first, last = (position.isel(time=i).compute().transpose(*DIMS[1:]).values for i in (0, -1))
    displacements = (last - first).astype(float)
    starts, ends = np.full(len(first), times[0]), np.full(len(first), times[-1])
    if len(partial := np.flatnonzero(np.isnan(displacements).any(axis=1))):
        points = get_points(position.isel(swimmer=partial))
        first_rows, last_rows = find_track_limits(points)
        observed = partial[points.swimmer_index[first_rows]]
        displacements[observed] = points.values[last_rows] - points.values[first_rows]
        starts[observed] = times[points.frame_index[first_rows]]
        ends[observed] = times[points.frame_index[last_rows]]
    elapsed = np.minimum(ends, get_episode_ends(tracks)) - starts
    values = divide_or_nan(displacements, elapsed[:, None])
    return make_statistic(tracks, values, "{length}/{time}", DIMS[1:])


def drift(tracks: xr.Dataset) -> xr.Dataset:
    """Compute the mean of `velocities` over the swimmers of each group.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.

    Returns:
        `mean` and its standard `error`, by group and axis.
    """
    return average_by_group(velocities(tracks))


def arrival_times(tracks: xr.Dataset) -> xr.Dataset:
    """Compute how many swimmers arrived, and how long after the start of their episodes.

    Args:
        tracks: The result of `sw.record` or `sw.evaluate`.

    Returns:
        By group, the fraction that `arrived` and the `mean_time`, each with its `_error`. A
        failure counts as the time from the start of its episode to the end of the recording.
        `arrived_by` is the fraction that had arrived at each recorded time.

    Raises:
        InputError: `tracks` has no `arrival_time`, as measured tracks do not.
    """
    if "arrival_time" not in tracks:
        raise InputError(
            "tracks has no variable 'arrival_time'. Pass the result of sw.record or sw.evaluate."
        )
    ages, clock = tracks["arrival_time"], tracks["time"]
    starts = tracks.get("start_time", xr.zeros_like(ages))
    arrived = average_by_group(ages.notnull().drop_attrs(deep=False))
    mean_time = average_by_group(ages.fillna(clock[-1].item() - starts))
    has_arrived = starts + ages <= clock + TIME_TOLERANCE * np.maximum(1, abs(clock))
    return xr.Dataset(
        {
            "arrived": arrived["mean"],
            "arrived_error": arrived["error"],
            "mean_time": mean_time["mean"],
            "mean_time_error": mean_time["error"],
            "arrived_by": average_by_group(has_arrived.drop_attrs(deep=False))["mean"],
        }
    )
