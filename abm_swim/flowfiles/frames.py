"""Stacking files that hold one frame each."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.conventions import subtract_dates
from abm_swim.flowfiles.grid import TOLERANCE
from abm_swim.flowfiles.resampling import ERROR_ATTRIBUTES


def check_frame(frame: xr.Dataset, first: xr.Dataset) -> None:
    """Raise an `InputError` unless `frame` is a single frame with the grid and units of `first`."""
    if "t" in frame.dims:
        raise InputError("this holds several frames. Give it alone, or list single frames.")
    if frame.sizes != first.sizes or any(
        np.abs(frame[axis].to_numpy() - first[axis].to_numpy()).max()
        > TOLERANCE * float(first[axis][1] - first[axis][0])
        for axis in first.dims
    ):
        raise InputError("its grid differs from the first frame's. All frames need one grid.")
    shared = first.variables.keys() & frame.variables.keys()
    if any(frame[name].attrs.get("units") != first[name].attrs.get("units") for name in shared):
        raise InputError("its units differ from the first frame's. Export all frames alike.")


def _get_stated_times(frames: Sequence[xr.Dataset]) -> np.ndarray | None:
    """Return the time of each frame, or None if some have no time or all have the same."""
    if not all("t" in frame.coords for frame in frames):
        return None
    variables = [frame["t"].variable for frame in frames]
    if all("epoch" in variable.attrs for variable in variables):
        times = np.array([subtract_dates(variable, variables[0]) for variable in variables])
        times -= times.min()
    else:
        times = np.array([variable.to_numpy() for variable in variables])
    return times if np.ptp(times) > 0 else None


def stack_frames(frames: Sequence[xr.Dataset], has_interval: bool) -> xr.Dataset:
    """Join frames along t, at the times that they state or else in the order given.

    Args:
        frames: Grids without a t dimension.
        has_interval: The user gave `interval`, which replaces times that have no unit.

    Returns:
        One grid. Without times, t counts the frames and has the unit "index".

    Raises:
        InputError: The stated times are not evenly spaced.
    """
    times = _get_stated_times(frames)
    unit = "index" if times is None else frames[0]["t"].attrs["units"]
    if times is None or (has_interval and unit in ("", "frame")):
        times, unit = np.arange(len(frames)), "index"
    order = np.argsort(times)
    times, steps = times[order], np.diff(times[order])
    if (
        np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
        > TOLERANCE * steps.mean()
    ):
        index = np.abs(steps - np.median(steps)).argmax()
        raise InputError(
            f"The frames are not evenly spaced in time: t steps from {times[index]:g} to "
            f"{times[index + 1]:g}, but typically by {np.median(steps):g}. "
            "Check for missing or repeated files."
        )
    ordered = [frames[index].drop_vars("t", errors="ignore") for index in order]
    grid = xr.concat(ordered, "t", data_vars="all", join="override")
    for name in ERROR_ATTRIBUTES:
        if name in grid.attrs:
            grid.attrs[name] = max(frame.attrs.get(name, 0.0) for frame in frames)
    return grid.assign_coords(t=("t", times, {"units": unit}))
