"""The CF metadata conventions: standard names, missing values, masks, directions and times."""

import math
import re

import numpy as np
import pandas as pd
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.tables.units import get_conversion_factor, parse_unit

_STANDARD_NAMES = {
    "x": "projection_x_coordinate",
    "y": "projection_y_coordinate",
    "z": "depth height altitude",
    "t": "time",
    "u": "eastward_sea_water_velocity sea_water_x_velocity eastward_wind x_wind",
    "v": "northward_sea_water_velocity sea_water_y_velocity northward_wind y_wind",
    "w": "upward_sea_water_velocity downward_sea_water_velocity upward_air_velocity",
    "solid": "land_binary_mask",
    "fluid": "sea_binary_mask",
}
ROLES_BY_STANDARD_NAME = {
    name: role for role, names in _STANDARD_NAMES.items() for name in names.split()
}
# What the NetCDF library stores in unwritten elements of a variable without `_FillValue`.
_DEFAULT_FILL_VALUES = {
    "int16": -32767,
    "uint16": 65535,
    "int32": -2147483647,
    "uint32": 4294967295,
    "float32": 9.969209968386869e36,
    "float64": 9.969209968386869e36,
}


def mask_invalid_values(variable: xr.Variable) -> np.ndarray:
    """Return decoded values with NaN for default fill values and those outside the valid range."""
    values, attrs, encoding = variable.to_numpy(), variable.attrs, variable.encoding
    stored_type = np.dtype(encoding.get("dtype", values.dtype))
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    stored = (values - offset) / scale if (scale, offset) != (1, 0) else values
    if stored_type.kind in "iu":
        stored = stored.round()
    limits = attrs.get("valid_range", [attrs.get("valid_min"), attrs.get("valid_max")])
    is_invalid = np.zeros(values.shape, dtype=bool)
    for limit, compare in zip(np.ravel(limits), (np.less, np.greater), strict=False):
        if limit is not None:  # a limit applies to packed values, unless its type shows otherwise
            is_unpacked = stored_type.kind in "iu" and np.asarray(limit).dtype.kind == "f"
            is_invalid |= compare(values if is_unpacked else stored, limit)
    if stored_type.kind == "f":  # even with a `_FillValue`, no measurement has this value
        is_invalid |= np.abs(stored) > 0.99 * _DEFAULT_FILL_VALUES["float32"]
    elif "_FillValue" not in encoding and stored_type.name in _DEFAULT_FILL_VALUES:
        is_invalid |= stored == _DEFAULT_FILL_VALUES[stored_type.name]
    return np.where(is_invalid, np.nan, values) if is_invalid.any() else values


def get_solid_flag_values(variable: xr.Variable) -> list[float]:
    """Return the `flag_values` whose `flag_meanings` are land or solid."""
    meanings = str(variable.attrs.get("flag_meanings", "")).lower().split()
    pairs = zip(np.ravel(variable.attrs.get("flag_values", [])), meanings, strict=False)
    return [value for value, meaning in pairs if meaning in ("land", "solid")]


def get_vertical_direction(variable: xr.Variable) -> str:
    """Return "up" or "down" for the positive direction that attributes state, or else ""."""
    if (positive := str(variable.attrs.get("positive", "")).strip().lower()) in ("up", "down"):
        return positive
    if variable.attrs.get("standard_name") == "depth":
        return "down"
    names = f"{variable.attrs.get('standard_name', '')} {variable.attrs.get('long_name', '')}"
    match = re.search(r"\b(up|down)ward", names.lower())
    return match[1] if match else ""


def convert_dates(values: np.ndarray, units: str) -> xr.Variable:
    """Convert datetimes, or times in units such as "days since 1900-01-01", to seconds.

    Returns:
        A flat array of the seconds since the earliest time. The attributes `epoch` and `offset`
        locate that time, as a date and the seconds after it, and `resolution` is the precision
        of the stored values in seconds.

    Raises:
        InputError: The unit has no fixed length.
    """
    values = values.ravel()
    if values.dtype.kind == "M":
        seconds = (values - values.min()) / np.timedelta64(1, "s")
        attrs = {"epoch": str(values.min()), "offset": 0.0, "resolution": 0.0}
        return xr.Variable("t", seconds, {"units": "s", **attrs})
    step, _, epoch = units.partition(" since ")
    if re.match(r"(?i)\s*(month|year)", step):
        if values.size == 1:  # a steady field does not need its time
            return xr.Variable("t", [0.0], {"units": ""})
        raise InputError(f"times are in {step}, which vary in length. Use days or seconds.")
    factor = get_conversion_factor(parse_unit(step, "time", "t"), "s", "t")
    resolution = float(np.spacing(np.abs(values.astype(float)).max())) * factor
    seconds = round_seconds((values.astype(float) - values.min()) * factor, resolution)
    attrs = {"epoch": epoch.strip(), "offset": float(values.min()) * factor}
    return xr.Variable("t", seconds, {"units": "s", "resolution": resolution, **attrs})


def round_seconds(seconds: np.ndarray, resolution: float) -> np.ndarray:
    """Remove the digits that are only the rounding error of times far from their epoch."""
    return seconds.round(-math.ceil(math.log10(2 * resolution))) if resolution > 1e-12 else seconds


def subtract_dates(later: xr.Variable, earlier: xr.Variable) -> float:
    """Subtract the earliest times of two results of `convert_dates`.

    Returns:
        The difference in seconds.

    Raises:
        InputError: The epochs differ, and one is not a date.
    """
    seconds = later.attrs["offset"] - earlier.attrs["offset"]
    if len(epochs := dict.fromkeys(each.attrs["epoch"] for each in (later, earlier))) > 1:
        try:
            later_epoch, earlier_epoch = (pd.to_datetime(epoch, utc=True) for epoch in epochs)
        except ValueError:
            raise InputError(
                f"cannot compare the reference dates {' and '.join(map(repr, epochs))}. "
                "Write them as YYYY-MM-DD hh:mm:ss."
            ) from None
        seconds += (later_epoch - earlier_epoch).total_seconds()
    resolution = max(later.attrs["resolution"], earlier.attrs["resolution"])
    return float(round_seconds(np.array(seconds), resolution))
