"""The points of a recording or of measured tracks, from which all statistics are computed.

A swimmer counts while it exists: from its first finite position to its last, and only until its
episode ends, after which a recorded track repeats one position.
"""

from collections.abc import Hashable, Mapping

import numpy as np
import xarray as xr

from abm_swim.analysis.estimates import NAN_IS_UNOBSERVED
from abm_swim.errors import InputError
from abm_swim.tables.ragged import DIMS, Points, get_points

TIME_TOLERANCE = 1e-9  # relative


def validate_tracks(tracks: xr.Dataset, name: str = "position") -> xr.Dataset:
    """Check that `tracks` has a vector variable, and restore dimensions that a selection removed.

    Returns:
        A Dataset in which the variable `name` has the dimensions time, swimmer and axis.

    Raises:
        InputError: The variable is absent or has other dimensions, or the times do not increase.
    """
    if not isinstance(tracks, xr.Dataset) or name not in tracks:
        raise InputError(
            f"tracks must be a Dataset with the variable {name!r}. "
            "Pass the result of sw.record, sw.evaluate or sw.read_tracks."
        )
    for dim in ("time", "swimmer"):
        if dim not in tracks.dims and dim in tracks.coords:
            expanded = {name: tracks[name].expand_dims(dim).variable}
            expanded[dim] = tracks[dim].variable.set_dims(dim)
            tracks = tracks.drop_vars(expanded).assign(expanded)
    if set(tracks[name].dims) != set(DIMS):
        raise InputError(f"{name} has the dimensions {tracks[name].dims}, but must have {DIMS}.")
    times = tracks["time"].to_numpy()
    if times.dtype.kind not in "iuf" or not len(times) or not (times[1:] > times[:-1]).all():
        raise InputError("The time coordinate of tracks must be one or more increasing numbers.")
    return tracks


def get_episode_ends(tracks: xr.Dataset) -> np.ndarray:
    """Return the time at which each swimmer's episode ended, or infinity if it did not."""
    ends = np.full(tracks.sizes["swimmer"], np.inf)
    if "duration" not in tracks or "outcome" not in tracks:
        return ends
    recorded_ends = (tracks.get("start_time", 0.0) + tracks["duration"]).to_numpy()
    return np.fmin(ends, np.where(tracks["outcome"].to_numpy() > 0, recorded_ends, np.inf))


def extract_points(tracks: xr.Dataset, name: str = "position") -> Points:
    """Return the finite values of the variable `name` up to the end of each episode."""
    points, ends = get_points(tracks[name].variable), get_episode_ends(tracks)
    times, limits = tracks["time"].to_numpy(), ends + TIME_TOLERANCE * np.abs(ends)
    if (limits >= times[-1]).all():
        return points
    return points.select(times[points.frame_index] <= limits[points.swimmer_index])


def find_track_limits(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last row of each swimmer that has points."""
    first_rows = np.flatnonzero(np.diff(points.swimmer_index, prepend=-1))
    return first_rows, np.flatnonzero(np.diff(points.swimmer_index, append=-1))


def extract_evenly_spaced_points(tracks: xr.Dataset, name: str) -> tuple[Points, float]:
    """Extract points whose frame indices count a constant interval.

    The last frame of a recording may follow after a shorter interval, and is then omitted.

    Returns:
        The points and the interval.

    Raises:
        InputError: There is only one frame, or the times are not multiples of one interval.
    """
    times = tracks["time"].to_numpy().astype(float)
    if len(times) < 2:
        raise InputError("These tracks have one frame. Record for longer, or more often.")
    interval = np.diff(times)[: max(1, len(times) - 2)].min()
    counts = np.diff(times, prepend=times[0]) / interval
    is_even = np.abs(counts - counts.round()) < 0.01
    if not is_even[:-1].all():
        index = is_even.argmin()
        raise InputError(
            f"The frames are not evenly spaced: time steps from {times[index - 1]:g} to "
            f"{times[index]:g}, which is not a multiple of {interval:g}. Interpolate the tracks to "
            "a constant frame interval, or read them by frame number."
        )
    points, frames = extract_points(tracks, name), counts.round().astype(int).cumsum()
    if not (is_even[-1] and counts[-1] > 0.5):
        points, times = points.select(points.frame_index < len(times) - 1), times[:-1]
    interval = (times[-1] - times[0]) / frames[len(times) - 1]
    return points._replace(frame_index=frames[points.frame_index]), float(interval)


def format_unit(tracks: xr.Dataset, template: str) -> str:
    """Substitute the units of `tracks` in a template such as "{length}/{time}"; "" if unknown."""
    units = {kind: tracks.attrs.get(f"{kind}_unit", "") for kind in ("length", "time")}
    is_known = all(unit or f"{{{kind}}}" not in template for kind, unit in units.items())
    return template.format(**units) if is_known else ""


def make_statistic(
    tracks: xr.Dataset,
    values: np.ndarray,
    unit: str = "",
    dims: tuple[str, ...] = ("swimmer",),
    coords: Mapping[Hashable, object] | None = None,
) -> xr.DataArray:
    """Label `values` with the coordinates of `tracks` and a unit template. NaN is unobserved."""
    inherited = {
        name: coordinate.variable
        for name, coordinate in tracks.coords.items()
        if set(coordinate.dims) <= set(dims)
    }
    attrs = {"units": format_unit(tracks, unit), **NAN_IS_UNOBSERVED}
    return xr.DataArray(values, {**inherited, **(coords or {})}, dims, attrs=attrs)


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
