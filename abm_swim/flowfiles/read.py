"""From any source to the canonical form: read, grid, flag, stack, calibrate and fill."""

import contextlib
import math
import numbers
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.flowfiles.calibration import Calibration, calibrate_grid, convert_grid
from abm_swim.flowfiles.frames import check_frame, stack_frames
from abm_swim.flowfiles.gaps import apply_flags, fill_gaps
from abm_swim.flowfiles.grid import (
    IrregularGridError,
    build_grid,
    check_point_count,
    normalize_axes,
)
from abm_swim.flowfiles.mesh import build_mesh
from abm_swim.flowfiles.netcdf import is_netcdf, read_dataset, read_netcdf
from abm_swim.flowfiles.resampling import resample_mesh
from abm_swim.flowfiles.roles import FLOW, SCALAR, RawField
from abm_swim.flowfiles.table import read_table
from abm_swim.flowfiles.vtk import is_vtk, read_vtk
from abm_swim.tables.columns import Choices, parse_choices
from abm_swim.tables.sources import list_sources, name_source_in_errors

SingleSource = str | os.PathLike[str] | xr.Dataset
Source = SingleSource | Sequence[SingleSource]


class _GridOptions(NamedTuple):
    """The options of `read_flow` that decide the nodes of the grid and their validity."""

    max_gap: int
    zero_is_missing: bool | None
    grid_step: float | None


def read_flow(
    source: Source,
    *,
    variables: Choices | str | None = None,
    length_unit: str = "",
    velocity_unit: str = "",
    scale: str | None = None,
    frame_interval: str | None = None,
    interval: str | float | None = None,
    y_axis: str | None = None,
    max_gap: int = 4,
    zero_is_missing: bool | None = None,
    units: str = "",
    grid_step: float | None = None,
) -> xr.Dataset:
    """Read a velocity field onto a regular grid.

    Args:
        source: A NetCDF or VTK file, a text table, an xarray Dataset (pivpy's too), or a list
            that holds the frames of a sequence in order. A pattern such as `run/*.txt` lists
            files by the real numbers in their paths. Frames that state their times are ordered
            by those. A table has a row for each point, as OpenPIV, PIVlab, DaVis, Insight,
            COMSOL, OpenFOAM, ParaView, Tecplot and spreadsheets write it. With no header its
            columns are x, y, u, v, then perhaps flags or a signal-to-noise ratio.
        variables: Names for what the file leaves ambiguous, as in `{"u": "east", "v": "north"}`.
            The keys are x, y, z, t, u, v, w and the flags below. Unnamed columns count from 1.
            None ignores a variable: `{"mask": None}`. As text: "u=east,v=north,mask=".
            In a VTK file, u may name a vector array.
        length_unit: The unit of positions where the file states none, such as "mm".
        velocity_unit: The unit of velocities where the file states none, such as "m/s".
        scale: The length of a pixel, such as "0.02 mm". A file without units counts as pixels.
        frame_interval: The time between the two images of a pair, such as "2 ms". It turns a
            shift per frame into a velocity per second.
        interval: The time between fields, for numbered frames or files without times. A bare
            number is in the velocity's time unit.
        y_axis: Where the file's y points. "down" mirrors y within the window and negates v, so
            that y points up. By default nothing is mirrored, and values are the file's own.
        max_gap: The most missing vectors that may touch and still be interpolated. With windows
            that overlap by half, one defect in the image invalidates 2 × 2 vectors.
        zero_is_missing: Whether a vector of exactly zero was not measured. By default that holds
            for DaVis text and for text files loaded by pivpy, which store gaps so.
        units: A length and a time to convert everything to, written as a speed: "µm/s".
        grid_step: The step of the grid onto which a mesh is resampled, in the unit of the file's
            positions. By default it follows the mesh's finer spacings.

    Returns:
        A Dataset on `(t, z, y, x)`, less t if steady and z if flat. Axes are ascending, evenly
        spaced float64. It has `u`, `v`, in 3D `w`, and the booleans `solid` (where the velocity
        is NaN) and `filled` (interpolated here or by the PIV program). Every `units` attribute
        is the file's own unless calibrated, and "" if unknown; t is in `time_unit`. The attribute
        `velocity_scale` turns u into `length_unit` per `time_unit`, `format` names what was read,
        and `y_axis` is "up", or for PIVlab "down" (pixels) or "unknown" (calibrated) unless the
        option is given. Reading the result again gives the same Dataset.

    NaN, blank cells, absent rows and flagged vectors are missing. In a gap of up to `max_gap`
    each takes the mean of its neighbours in the same frame. Larger gaps and masks are solid.

    These columns or variables mark vectors:

    - `flags` (OpenPIV): 0 good, 2 interpolated, others missing.
    - `mask`: not 0: solid if there are `flags` too, else missing.
    - `type` (PIVlab's "Vector type"): 0 solid, 2 interpolated, others good.
    - `chc` (Insight, pivpy), `valid`: 0 or less missing.
    - `solid` (CF's `land_binary_mask`), `filled`: as in the result.
    - `fluid` (`sea_binary_mask`, ParaView's `vtkValidPointMask`): 0 solid.

    Points that are off an even grid by over 5% of a step are resampled, and holes in their mesh
    become solid. The attributes `resampled_from` (the kind of mesh), `resampled_node_count`,
    `resampling_rms_error`, `resampling_max_error` and `resampling_lost_fraction` then compare the
    grid with the file's nodes. A grid may have 50 million points over all frames, and a table or
    a VTK file 1 GB. A plane loses the velocity across it; if it is an x-z or y-z plane,
    its axes become x and y, and the attribute `plane` names them.

    Raises:
        InputError: The source is empty, truncated, ambiguous or too large.
    """
    calibration = Calibration(length_unit, velocity_unit, scale, frame_interval, interval)
    choices = parse_choices(variables)
    options = _GridOptions(max_gap, zero_is_missing, grid_step)
    return _read_field(source, FLOW, choices, calibration, y_axis, options, units)


def read_scalar(
    source: Source | xr.DataArray,
    *,
    variables: Choices | str | None = None,
    length_unit: str = "",
    scale: str | None = None,
    interval: str | float | None = None,
    y_axis: str | None = None,
    max_gap: int = 4,
    units: str = "",
    grid_step: float | None = None,
) -> xr.DataArray:
    """Read a scalar field, such as a concentration, onto a regular grid.

    Args:
        source: As for `read_flow`, or a DataArray.
        variables: As for `read_flow`. Choose among several fields with `{"value": NAME}`.
        length_unit: The unit of positions where the file states none.
        scale: The length of a pixel.
        interval: The time between fields that have no times.
        y_axis: Where the file's y points. "down" mirrors y within the window.
        max_gap: The most missing values that may touch and still be interpolated.
        units: A length, or a length and a time such as "µm/s", to convert the axes to.
        grid_step: The step of the grid onto which a mesh is resampled.

    Returns:
        An array named `value`, with `solid` and `filled` as coordinates. Its attributes are
        `units` (as the file spells them), `length_unit`, `time_unit`, `format` and `y_axis`.

    Raises:
        InputError: The source is empty, truncated, ambiguous or too large.
    """
    choices = parse_choices(variables)
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name="value").assign_attrs(source.attrs)
        choices = {"value": "value", **choices}
    calibration = Calibration(length_unit, "", scale, None, interval)
    options = _GridOptions(max_gap, False, grid_step)
    grid = _read_field(source, SCALAR, choices, calibration, y_axis, options, units)
    return grid.set_coords(["solid", "filled"])["value"].assign_attrs(grid.attrs)


def _read_field(
    source: Source,
    components: Sequence[str],
    choices: Choices,
    calibration: Calibration,
    y_axis: str | None,
    options: _GridOptions,
    units: str,
) -> xr.Dataset:
    max_gap, _, step = options
    if step is not None and not (isinstance(step, numbers.Real) and 0 < step < math.inf):
        raise InputError(f"grid_step={step!r} must be a positive number, in the file's unit.")
    if y_axis not in (None, "up", "down"):
        raise make_unknown_name_error("y_axis", y_axis, ("up", "down"))
    if not isinstance(max_gap, int | np.integer) or max_gap < 0:
        raise InputError(f"max_gap={max_gap!r} must be a whole number of vectors, 0 or more.")
    sources = list_sources(source)
    frames: list[xr.Dataset] = []
    for each in sources:
        with name_source_in_errors(each):
            frames.append(
                _load_grid(
                    _read_source(each, components, choices), components, options, len(sources)
                )
            )
            check_point_count(frames[0]["solid"].size * len(sources))
            if len(sources) > 1:
                check_frame(frames[-1], frames[0])
    if len(frames) > 1:
        grid = stack_frames(frames, calibration.interval is not None)
    else:
        grid = frames[0] if "t" in frames[0].dims else frames[0].drop_vars("t", errors="ignore")
    with name_source_in_errors(sources[0]):
        calibrate_grid(grid, calibration)
        if units:
            convert_grid(grid, units)
    names = [name for name in components if name in grid]
    fill_gaps(grid, names, max_gap)
    if y_axis == "down":
        grid = grid.isel(y=slice(None, None, -1)).assign_coords(y=grid["y"].variable)
        grid = grid.copy(data={k: np.ascontiguousarray(v) for k, v in grid.data_vars.items()})
        if "v" in grid:
            grid["v"].to_numpy()[...] *= -1
    for axis in grid.dims:  # scaling leaves rounding errors that a second reading would remove
        even = np.linspace(float(grid[axis][0]), float(grid[axis][-1]), grid.sizes[axis])
        grid[axis] = (axis, even, grid[axis].attrs)
    return grid.assign_attrs(y_axis="up") if y_axis else grid


def _read_source(source: object, components: Sequence[str], choices: Choices) -> RawField:
    if isinstance(source, xr.Dataset):
        return read_dataset(source, choices, components)
    if not isinstance(source, str | os.PathLike):
        raise InputError("expected a path, an xarray Dataset or a list of them.")
    path = Path(source).expanduser()
    reader = read_netcdf if is_netcdf(path) else read_vtk if is_vtk(path) else read_table
    return reader(path, choices, components)


def _load_grid(
    raw: RawField, components: Sequence[str], options: _GridOptions, file_count: int
) -> xr.Dataset:
    normalize_axes(raw)
    if "z" in raw.arrays and components == FLOW and "w" not in raw.arrays:
        raise InputError("z varies, but there is no w. Name it with variables={'w': NAME}.")
    names = [n for n in components if n in raw.arrays and (n != "w" or "z" in raw.arrays)]
    max_gap, zero_is_missing, step = options
    zero_is_missing = raw.zero_is_missing if zero_is_missing is None else zero_is_missing
    grid = None
    if not raw.is_unstructured:
        with contextlib.suppress(IrregularGridError):
            grid = apply_flags(build_grid(raw), names, zero_is_missing)
    if grid is None:
        grid = resample_mesh(build_mesh(raw, names, zero_is_missing), step, max_gap, file_count)
    elif step is not None:
        raise InputError("grid_step is for meshes, but this is a regular grid. Leave it out.")
    plane = {"plane": raw.plane} if raw.plane else {}
    attrs = {"zero_is_missing": int(zero_is_missing)} | raw.attrs | plane
    return grid.assign_attrs(attrs, format=raw.format, y_axis=raw.y_axis)
