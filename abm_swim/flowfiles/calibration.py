"""Bringing a grid's lengths, times and velocities to consistent units."""

from typing import NamedTuple

import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.roles import FLOW
from abm_swim.tables.units import (
    calibrate_lengths,
    choose_unit,
    get_conversion_factor,
    parse_quantity,
    parse_speed_unit,
    parse_unit,
)


class Calibration(NamedTuple):
    """The options of `read_flow` that state units."""

    length_unit: str
    velocity_unit: str
    scale: str | None
    frame_interval: str | None
    interval: str | float | None


def _scale_variable(grid: xr.Dataset, name: str, factor: float, unit: str) -> None:
    grid[name] = (grid[name].dims, grid[name].to_numpy() * factor, {"units": unit})


def _calibrate_velocities(
    grid: xr.Dataset, given: str, scale: tuple[float, str] | None, frame_seconds: float | None
) -> tuple[str, str]:
    stated = {c: parse_speed_unit(grid[c].attrs["units"], c) for c in FLOW if c in grid}
    length, time = choose_unit(
        list(stated.values()), parse_speed_unit(given, "velocity_unit"), "velocity_unit", ("", "")
    )
    if not length and (scale or frame_seconds):
        length, time = "pixel", "frame"
    if frame_seconds and time != "frame":
        raise InputError(
            f"frame_interval is for shifts per frame, but u is in {length}/{time}. Leave it out, "
            "and give the time between fields as interval."
        )
    magnitude, new_length = scale if scale and length == "pixel" else (1.0, length)
    new_time = "s" if frame_seconds else time
    for name, (stated_length, stated_time) in stated.items():
        factor = get_conversion_factor(stated_length or length, length, f"{name} and u")
        factor /= get_conversion_factor(stated_time or time, time, f"{name} and u")
        _scale_variable(
            grid,
            name,
            factor * magnitude / (frame_seconds or 1),
            f"{new_length}/{new_time}" if length else "",
        )
    return new_length, new_time


def _calibrate_times(
    grid: xr.Dataset, unit: str | None, interval: object, frame_seconds: float | None
) -> str:
    """Convert t to `unit`, the time unit of the velocity, which is None for a scalar field.

    Returns:
        The unit of t.

    Raises:
        InputError: `interval` is missing, or contradicts the file's times.
    """
    advice = "Give the time between fields, as in interval='0.1 s'."
    is_index = grid["t"].attrs["units"] == "index"
    stated_unit, magnitude = (
        "" if is_index else parse_unit(grid["t"].attrs["units"], "time", "t"),
        1.0,
    )
    if interval is not None:
        if stated_unit not in ("", "frame"):
            raise InputError(
                f"interval is for numbered frames, but t is in {stated_unit}. Leave it out."
            )
        magnitude, stated_unit = parse_quantity(interval, "time", "interval", allow_no_unit=True)
    elif is_index:
        raise InputError(f"the frames have no times. {advice}")
    if stated_unit == "frame" and frame_seconds:
        magnitude, stated_unit = magnitude * frame_seconds, "s"
    if unit is None:
        unit = stated_unit
    if stated_unit and unit in ("", "frame"):
        advice = "Give velocity_unit or frame_interval, or times without a unit."
    _scale_variable(
        grid,
        "t",
        magnitude
        * get_conversion_factor(stated_unit or unit, unit, "t and the velocity's time", advice),
        unit,
    )
    return unit


def calibrate_grid(grid: xr.Dataset, options: Calibration) -> None:
    """Apply the options, and set the units of every variable and of the dataset, in place."""
    length_unit, velocity_unit, scale, frame_interval, interval = options
    pixel = None if scale is None else parse_quantity(scale, "length", "scale")
    frame_seconds = None
    if frame_interval is not None:
        magnitude, unit = parse_quantity(frame_interval, "time", "frame_interval")
        frame_seconds = magnitude * get_conversion_factor(
            unit, "s", "frame_interval", "Give a time, such as '2 ms'."
        )
    time = None
    if "u" in grid:
        speed_length, time = _calibrate_velocities(grid, velocity_unit, pixel, frame_seconds)
        if speed_length == "pixel" and not grid["x"].attrs["units"]:
            length_unit = length_unit or "pixel"
    axis_units = {axis: grid[axis].attrs["units"] for axis in "xyz" if axis in grid.dims}
    factors, length = calibrate_lengths(axis_units, length_unit, pixel)
    for axis, factor in factors.items():
        _scale_variable(grid, axis, factor, length)
    if "u" in grid:
        advice = "Give length_unit or velocity_unit where the file has none, or scale for pixels."
        grid.attrs["velocity_scale"] = get_conversion_factor(
            speed_length, length, "velocity and position", advice
        )
    if "t" in grid.dims:
        time = _calibrate_times(grid, time, interval, frame_seconds)
    elif interval is not None:
        raise InputError("interval is the time between fields, but there is one. Leave it out.")
    grid.attrs.update(length_unit=length, time_unit=time or "")


def convert_grid(grid: xr.Dataset, units: str) -> None:
    """Convert a calibrated grid in place to the length and time in `units`, such as µm/s."""
    length, time = parse_speed_unit(units, "units")
    if time == "frame" and "frame" not in units and ("u" in grid or "t" in grid.dims):
        raise InputError(f"units={units!r} needs a time too, as in 'µm/s'.")
    owner, advice = (
        f"units={units!r}",
        "First give scale and frame_interval, or the file's own units.",
    )
    length_factor = get_conversion_factor(grid.attrs["length_unit"], length, owner, advice)
    for axis in {"x", "y", "z"} & set(grid.dims):
        _scale_variable(grid, axis, length_factor, length)
    grid.attrs["length_unit"] = length
    if "u" not in grid and "t" not in grid.dims:
        return
    time_factor = get_conversion_factor(grid.attrs["time_unit"], time, owner, advice)
    grid.attrs["time_unit"] = time
    if "t" in grid.dims:
        _scale_variable(grid, "t", time_factor, time)
    if "u" in grid:
        for name in set(FLOW) & set(grid):
            _scale_variable(
                grid,
                name,
                grid.attrs["velocity_scale"] * length_factor / time_factor,
                f"{length}/{time}",
            )
        grid.attrs["velocity_scale"] = 1.0
