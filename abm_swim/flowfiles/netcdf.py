"""Reading a NetCDF file or an xarray Dataset."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.conventions import (
    ROLES_BY_STANDARD_NAME,
    convert_dates,
    get_solid_flag_values,
    get_vertical_direction,
    mask_invalid_values,
)
from abm_swim.flowfiles.grid import check_point_count
from abm_swim.flowfiles.roles import AXES, FLOW, RawField, assign_field_roles, guess_role
from abm_swim.tables.columns import Choices, split_unit


def is_netcdf(path: Path) -> bool:
    """Return whether a file starts with the signature of NetCDF 3 or 4."""
    with path.open("rb") as file:
        return file.read(4) in (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")


def read_netcdf(path: Path, choices: Choices, components: Sequence[str]) -> RawField:
    """Read a NetCDF file, loading only the variables that have a role.

    Returns:
        The variables by role.

    Raises:
        InputError: The file is damaged, or its variables do not form a field.
    """
    try:
        # Given a path, xarray may reuse the handle of an older file that had the same path.
        with path.open("rb") as file, xr.open_dataset(file, decode_cf=False) as data:
            return read_dataset(data, choices, components, "NetCDF")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, IndexError, TypeError, RuntimeError) as error:
        raise InputError(
            f"the NetCDF file is truncated or damaged ({error}). Copy or export it again."
        ) from error


def _guess_role_from_attributes(name: str, data: xr.Dataset) -> str | None:
    variable = data[name]
    role = ROLES_BY_STANDARD_NAME.get(str(variable.attrs.get("standard_name")))
    if role in AXES and name not in data.coords:  # such as the depth of the sea floor
        return None
    if role or variable.ndim != 1 or name not in data.coords:
        return role
    if (axis := str(variable.attrs.get("axis", "")).lower()) in AXES:
        return axis
    if "positive" in variable.attrs:
        return "z"
    if " since " in str(variable.attrs.get("units")):
        return "t"
    dimension = str(variable.dims[0])
    return guess_role(dimension) if dimension not in data.variables else None


def _guess_roles(data: xr.Dataset) -> dict[str, str | None]:
    """Guess roles from names, and the remaining roles from attributes and dimensions."""
    guesses = {str(name): guess_role(str(name)) for name in data.variables}
    for name, role in guesses.items():
        if role == "t" and data[name].ndim > 1:  # T, the temperature
            guesses[name] = None
        elif role == "mask":
            guesses[name] = _guess_role_from_attributes(name, data) or role
        if get_solid_flag_values(data[name].variable):
            guesses[name] = "solid"
    named_roles = set(guesses.values())
    for name, role in guesses.items():
        if not role and (inferred := _guess_role_from_attributes(name, data)) not in named_roles:
            guesses[name] = inferred
    return guesses


def _decode_variable(name: str, role: str, variable: xr.Variable) -> xr.Variable:
    """Convert a variable to real numbers with a `units` attribute, with z and w pointing up."""
    variable = variable.compute()
    values, unit = variable.to_numpy(), str(variable.attrs.get("units", split_unit(name)[1]))
    if values.dtype.kind not in "biufmM":
        raise InputError(f"variable {name} holds {values.dtype} values. Expected real numbers.")
    if values.size and (values.dtype.kind == "M" or " since " in unit):
        seconds = convert_dates(values, unit)
        return xr.Variable(variable.dims, seconds.values.reshape(values.shape), seconds.attrs)
    if values.dtype.kind == "m":
        values, unit = values / np.timedelta64(1, "s"), "s"
    elif role == "solid" and (solid_values := get_solid_flag_values(variable)):
        values = np.isin(values, solid_values)
    elif role not in AXES and values.dtype.kind != "b":
        values = mask_invalid_values(variable)
    if role in ("z", "w") and get_vertical_direction(variable) == "down":
        values = 0.0 - values
    return xr.Variable(variable.dims, values, {"units": unit})


def _check_vertical_velocity(data: xr.Dataset, names: dict[str, str]) -> None:
    z, w = (data[names[role]] for role in "zw")
    points_down = z.size > 1 and get_vertical_direction(z.variable) == "down"
    if points_down and not get_vertical_direction(w.variable):
        raise InputError(
            f"{z.name} is positive downwards, and {w.name} does not state its direction. Set it, "
            f"as in data[{w.name!r}].attrs['positive'] = 'up', and read the Dataset."
        )


def _restore_pivpy_flags(raw: RawField) -> None:
    """Undo pivpy's conversion of a text file, which turns NaN into 0 and flags into `chc`.

    `chc` is 1 for a good vector and the flags are 1 for a bad one. Most measured vectors are good.
    """
    raw.zero_is_missing = True
    measured = (raw.arrays["u"] != 0) | (raw.arrays["v"] != 0)
    if ((raw.arrays["chc"] == 0) & measured).sum() > measured.sum() / 2:
        raw.arrays["flags"] = raw.arrays.pop("chc")


def read_dataset(
    data: xr.Dataset, choices: Choices, components: Sequence[str], format: str = "xarray"
) -> RawField:
    """Decode the variables of a Dataset that have a role.

    Returns:
        The variables by role.

    Raises:
        InputError: A role is ambiguous, or the dimensions do not form one grid.
    """
    data = xr.decode_cf(data, decode_times=False, decode_timedelta=False)
    names = assign_field_roles(_guess_roles(data), choices, components)
    if "z" in names and "w" in names:
        _check_vertical_velocity(data, names)
    first = data[names[components[0]]]
    check_point_count(first.size)
    arrays = {}
    for role, name in names.items():
        variable = data[name].variable
        shares_dims = set(variable.dims) <= set(first.dims)
        if not shares_dims and role in ("t", "z"):  # it belongs to some other variable
            continue
        if not shares_dims or (role in components[:2] and variable.ndim != first.ndim):
            raise InputError(
                f"variable {name} has dimensions {variable.dims}, but {first.name} has "
                f"{first.dims}. Interpolate them to one grid, or choose others with variables=."
            )
        arrays[role] = _decode_variable(name, role, variable)

    axis_dims = {dim for axis in AXES if axis in arrays for dim in arrays[axis].dims}
    for dim, size in first.sizes.items():
        if dim in axis_dims or size == 1:
            continue
        if guess_role(str(dim)) != "t" or "t" in arrays:
            raise InputError(
                f"variable {first.name} has a dimension {dim} of length {size} with no x, y, z or "
                f"t coordinate. Name one, as in variables={{'z': {dim!r}}}, or select one entry."
            )
        arrays["t"] = xr.Variable([dim], np.arange(size), {"units": "index"})

    raw = RawField(arrays, format)
    if "length_unit" in data.attrs:  # already canonical
        raw.format = data.attrs.get("format", format)
        raw.y_axis = data.attrs.get("y_axis", "up")
        raw.plane = data.attrs.get("plane", "")
        prefixes = ("resampl", "ignored_", "zero_is_missing")  # how the original file was read
        raw.attrs = {k: v for k, v in data.attrs.items() if k.startswith(prefixes)}
    files = np.atleast_1d(data.attrs.get("files", []))
    if components == FLOW and "chc" in arrays and any(str(f).endswith(".txt") for f in files):
        _restore_pivpy_flags(raw)
    return raw
