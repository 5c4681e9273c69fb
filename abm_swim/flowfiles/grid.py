"""Putting values on an ascending, evenly spaced grid, from any order."""

import math

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.roles import AXES, RawField

MAX_POINT_COUNT = 50_000_000
TOLERANCE = 0.05  # of a step: files round their coordinates
FLAT_TOLERANCE = 1e-5  # an axis below this fraction of the longest varies only by rounding
MAX_ISOLATED_FRACTION = 0.25  # above it, absent points are a mesh's pattern and not a mask


class IrregularGridError(InputError):
    """The points do not form an evenly spaced grid, so they need resampling."""


def check_point_count(point_count: int) -> None:
    """Raise an `InputError` if a grid has too many points over all its frames."""
    if point_count > MAX_POINT_COUNT:
        raise InputError(
            f"the grid has {point_count:,} points over all frames, and the limit is "
            f"{MAX_POINT_COUNT:,}. Crop it, or keep fewer frames."
        )


def format_line(raw: RawField, row: int | np.integer) -> str:
    """Return " on line N" for a row of a table, or "" if the source has no lines."""
    return "" if raw.line_numbers is None else f" on line {raw.line_numbers[row]}"


def _check_coordinates(raw: RawField, name: str) -> None:
    values = raw.arrays[name].to_numpy()
    if not values.size:
        raise InputError(f"{name} is empty. Export the field again.")
    if not (finite := np.isfinite(values)).all():
        raise InputError(f"{name} has no value{format_line(raw, finite.argmin())}. Give it one.")


def _remove_flat_axis(raw: RawField) -> None:
    """Make a planar cut a 2D field: remove its constant axis and the velocity along that axis."""
    if "z" not in raw.arrays:
        return
    extents = {name: np.ptp(raw.arrays[name].to_numpy().astype(float)) for name in "xyz"}
    has_one_unit = len({raw.arrays[name].attrs["units"] for name in "xyz"}) == 1
    tolerance = FLAT_TOLERANCE * max(extents.values()) * has_one_unit
    in_plane = [name for name in "xyz" if extents[name] > tolerance]
    if "z" not in in_plane:
        del raw.arrays["z"]
    elif len(in_plane) == 2 and ("w" in raw.arrays or "u" not in raw.arrays):
        old_roles = [*in_plane, *("uvw"["xyz".index(name)] for name in in_plane)]
        removed = {role: raw.arrays.pop(role) for role in "xyzuvw" if role in raw.arrays}
        renamed = zip("xyuv", old_roles, strict=True)
        raw.arrays |= {role: removed[old] for role, old in renamed if old in removed}
        raw.plane = "-".join(in_plane)


def normalize_axes(raw: RawField) -> None:
    """Check that all coordinates are finite, and reduce a planar cut to 2D, in place."""
    for name in AXES:
        if name in raw.arrays:
            _check_coordinates(raw, name)
    _remove_flat_axis(raw)


def index_axis(raw: RawField, name: str) -> tuple[np.ndarray, xr.Variable]:
    """Snap the coordinates of one axis to evenly spaced nodes.

    Returns:
        The nodes, and the node index of each coordinate.

    Raises:
        InputError: The times are not evenly spaced, or single rows are off the grid.
        IrregularGridError: The positions are not evenly spaced.
    """
    values = raw.arrays[name].to_numpy().astype(float)
    distinct, row_counts = np.unique(values, return_counts=True)
    steps = np.diff(distinct)
    # Coordinates that differ only by rounding share a node.
    node = np.concatenate([[0], np.cumsum(steps > 0.02 * steps.max(initial=0))])
    nodes, step = np.linspace(distinct[0], distinct[-1], node[-1] + 1, retstep=True)
    if (np.abs(distinct - nodes[node]) > TOLERANCE * step).any():
        if 0 < (row_counts == 1).sum() <= 2 and np.median(row_counts) >= 5:
            outlier = distinct[row_counts.argmin()]
            other_steps = np.diff(distinct[row_counts > 1])
            if np.ptp(other_steps) <= TOLERANCE * other_steps.min():
                raise InputError(
                    f"{name} = {outlier:g}{format_line(raw, (values == outlier).argmax())} is off "
                    "the regular grid of the other points. Correct or remove that point."
                )
        index = np.abs(steps - np.median(steps)).argmax()
        raise (InputError if name == "t" else IrregularGridError)(
            f"{name} is not evenly spaced: it steps from "
            f"{distinct[index]:g} to {distinct[index + 1]:g}"
            f"{format_line(raw, (values == distinct[index + 1]).argmax())}, but typically by "
            f"{np.median(steps):g}. Export the field at regular intervals."
        )
    return nodes, xr.Variable(raw.arrays[name].dims, node[np.searchsorted(distinct, values)])


def compute_isolated_fraction(index: list[np.ndarray], shape: tuple[int, ...]) -> float:
    """Return the fraction of the grid points at `index` that have no neighbour along some axis."""
    if index[0].size >= math.prod(shape):
        return 0.0
    padded_shape = [size + 1 for size in shape]  # so that no neighbour wraps to the next row
    keys = np.ravel_multi_index(index, padded_shape).ravel()
    is_isolated = np.zeros(keys.size, bool)
    for axis in range(len(shape)):
        stride = math.prod(padded_shape[axis + 1 :])
        is_isolated |= ~(np.isin(keys + stride, keys) | np.isin(keys - stride, keys))
    return float(is_isolated.mean())


def check_truncation(raw: RawField, index: list[np.ndarray], shape: tuple[int, ...]) -> None:
    """Accept a table that omits masked points, but raise an `InputError` for a truncated one."""
    row_count = index[0].size
    if raw.line_numbers is None or row_count >= math.prod(shape):
        return
    # Rows written in order run from one corner of the grid to another.
    is_ordered = any((np.diff(i) >= 0).all() or (np.diff(i) <= 0).all() for i in index)
    starts_at_corner, ends_at_corner = (
        all(i[row] in (0, n - 1) for i, n in zip(index, shape, strict=True)) for row in (0, -1)
    )
    if is_ordered and starts_at_corner and not ends_at_corner:
        raise InputError(
            f"the table stops{format_line(raw, -1)}, after {row_count:,} of "
            f"{math.prod(shape):,} grid points, "
            "so it looks truncated. Export it again, or add the absent points with NaN values."
        )


def build_grid(raw: RawField) -> xr.Dataset:
    """Put every array on the axes that vary.

    Returns:
        The grid, with NaN at the points that the file omits. A single time is a scalar coordinate.

    Raises:
        InputError: The table is truncated, or a point is repeated.
        IrregularGridError: The points are not a regular grid.
    """
    axes = {name: index_axis(raw, name) for name in AXES if name in raw.arrays}
    for name in "xy":
        if len(axes[name][0]) < 2:
            raise InputError(
                f"every point has {name} = {axes[name][0][0]:g}, so the file is truncated or is "
                "not a grid in x and y. Export a plane with both of its velocity components."
            )
    axes = {name: axis for name, axis in axes.items() if len(axis[0]) > 1}
    shape = tuple(len(nodes) for nodes, _ in axes.values())
    sizes = {dim: n for array in raw.arrays.values() for dim, n in array.sizes.items()}
    index = [node.set_dims(sizes).to_numpy() for _, node in axes.values()]
    if index[0].size < math.prod(shape) / 10:
        raise IrregularGridError("the points cover under a tenth of the grid that they span.")
    if "t" not in axes and compute_isolated_fraction(index, shape) > MAX_ISOLATED_FRACTION:
        raise IrregularGridError("the points are staggered, or the grid is locally refined.")
    check_truncation(raw, index, shape)
    check_point_count(math.prod(shape))

    flat_index = np.ravel_multi_index(index, shape).ravel()
    if (counts := np.bincount(flat_index)).max() > 1:
        first, second = np.flatnonzero(flat_index == counts.argmax())[:2]
        for name in axes.keys() - {"t"}:
            coordinates = raw.arrays[name].set_dims(sizes).to_numpy()
            if coordinates.flat[first] != coordinates.flat[second]:
                raise IrregularGridError(f"{name} has steps far below its typical step.")
        point = ", ".join(
            f"{name} = {nodes[i.flat[first]]:g}"
            for (name, (nodes, _)), i in zip(axes.items(), index, strict=True)
        )
        raise InputError(
            f"the point {point} appears{format_line(raw, first)} "
            f"and again{format_line(raw, second)}. "
            "Remove the repeat, or name the z or t column that distinguishes them."
        )
    grid = xr.Dataset(
        coords={name: (name, nodes, raw.arrays[name].attrs) for name, (nodes, _) in axes.items()}
    )
    if "t" in raw.arrays and "t" not in axes:
        grid.coords["t"] = ((), raw.arrays["t"].to_numpy().flat[0], raw.arrays["t"].attrs)
    for role, array in raw.arrays.items():
        if role not in AXES and (role != "w" or "z" in axes):
            values = np.full(shape, np.nan)
            values.reshape(-1)[flat_index] = array.set_dims(sizes).to_numpy().ravel()
            grid[role] = (tuple(axes), values, array.attrs)
    return grid
