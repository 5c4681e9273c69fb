"""Collecting the distinct nodes of a field that is not on a regular grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.gaps import apply_flags
from abm_swim.flowfiles.grid import (
    FLAT_TOLERANCE,
    MAX_POINT_COUNT,
    check_point_count,
    check_truncation,
    compute_isolated_fraction,
    format_line,
    index_axis,
)
from abm_swim.flowfiles.roles import AXES, CellInterpolator, RawField

MERGE_TOLERANCE = 2e-7  # of an axis's extent: closer coordinates differ by float32 rounding
REPEAT_TOLERANCE = 0.05  # of the largest value: the allowed spread at a repeated node
MAX_ISOLATED_FRACTION = 0.02  # above it, the nodes are not a product of axes with holes


@dataclass
class Mesh:
    """The distinct nodes of a field, and its values at them."""

    kind: Literal["stretched grid", "cells", "scattered nodes"]
    axes: dict[str, xr.Variable]  # the distinct coordinates of z (in 3D), y and x
    index: tuple[np.ndarray, ...]  # of each node, into each axis
    data: xr.Dataset  # the components, `solid` and `filled`, on (t, node)
    names: Sequence[str]  # of the components
    row_nodes: np.ndarray  # the node index of each row of the file
    interpolate_in_cells: CellInterpolator | None

    def get_points(self) -> np.ndarray:
        """Return the coordinates, indexed [node, axis]."""
        axes = zip(self.axes.values(), self.index, strict=True)
        return np.column_stack([axis.to_numpy()[index] for axis, index in axes])

    def get_values(self) -> np.ndarray:
        """Return the values, indexed [node, frame, component], with NaN where they are missing."""
        return np.stack([self.data[name].to_numpy().T for name in self.names], axis=-1)


def _merge_coordinates(variable: xr.Variable) -> tuple[np.ndarray, xr.Variable]:
    """Return the distinct coordinates of an axis, and the index of each value among them."""
    distinct, inverse = np.unique(variable.to_numpy().astype(float), return_inverse=True)
    is_first = np.diff(distinct, prepend=-np.inf) > MERGE_TOLERANCE * np.ptp(distinct)
    return distinct[is_first], xr.Variable(variable.dims, (np.cumsum(is_first) - 1)[inverse])


def _average_repeats(values: np.ndarray, keys: np.ndarray, key_count: int) -> np.ndarray:
    """Return the mean of the finite `values` for each key, or NaN if it has none."""
    is_finite = np.isfinite(values)
    sums = np.bincount(keys[is_finite], values[is_finite], key_count)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(keys[is_finite], minlength=key_count)


def _check_repeats(raw: RawField, values: np.ndarray, means: np.ndarray, scale: float) -> None:
    """Accept nodes that adjacent subdomains both list, unless their values conflict."""
    if (conflicts := np.abs(values - means) > REPEAT_TOLERANCE * scale).any():
        row = conflicts.argmax()
        location = format_line(raw, row)
        raise InputError(
            f"the point with the value {values[row]:g}{location} appears again with another value. "
            "Remove the repeat, or name the z or t column that distinguishes them."
        )


def _check_rank(points: np.ndarray) -> None:
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if len(points) <= points.shape[1] or spreads[-1] <= FLAT_TOLERANCE * spreads[0]:
        raise InputError(
            f"the {len(points):,} points lie on a line or an oblique plane. Export a volume, or a "
            "plane that is normal to x, y or z."
        )


def build_mesh(raw: RawField, names: Sequence[str], zero_is_missing: bool) -> Mesh:
    """Merge repeated nodes, apply the flags and classify the mesh.

    Args:
        raw: The file's arrays, after `normalize_axes`.
        names: The components of the field.
        zero_is_missing: Whether a vector of exactly zero is missing.

    Returns:
        The mesh.

    Raises:
        InputError: The nodes are too many, degenerate, in conflict or different in each frame.
    """
    sizes = {dim: n for array in raw.arrays.values() for dim, n in array.sizes.items()}

    def flatten(variable: xr.Variable) -> np.ndarray:
        return variable.set_dims(sizes).to_numpy().ravel()

    merged = {name: _merge_coordinates(raw.arrays[name]) for name in "zyx" if name in raw.arrays}
    shape = tuple(len(coordinates) for coordinates, _ in merged.values())
    if math.prod(shape) > np.iinfo(np.intp).max:
        raise InputError(f"the mesh has over {min(shape):,} irregular nodes. Export a part of it.")
    row_index = [flatten(index) for _, index in merged.values()]
    node_keys, row_nodes = np.unique(np.ravel_multi_index(row_index, shape), return_inverse=True)
    data, keys, frame_count = xr.Dataset(), row_nodes, 1
    if "t" in raw.arrays:
        times, frame_index = index_axis(raw, "t")
        data.coords["t"] = ("t", times, raw.arrays["t"].attrs)
        keys, frame_count = flatten(frame_index) * len(node_keys) + row_nodes, len(times)
    key_count = frame_count * len(node_keys)
    if key_count > 1.5 * len(keys):
        raise InputError("the nodes differ between frames. Export every frame on the same mesh.")
    check_point_count(key_count)

    columns = {role: flatten(array) for role, array in raw.arrays.items() if role not in AXES}
    scale = max(np.abs(columns[n][np.isfinite(columns[n])]).max(initial=0) for n in names)
    for role, values in columns.items():
        means = _average_repeats(values, keys, key_count)
        if role in names and not raw.interpolate_in_cells:
            _check_repeats(raw, values, means[keys], scale)
        data[role] = (("t", "node"), means.reshape(frame_count, -1), raw.arrays[role].attrs)

    index = np.unravel_index(node_keys, shape)
    axes = {n: xr.Variable(n, nodes, raw.arrays[n].attrs) for n, (nodes, _) in merged.items()}
    data = apply_flags(data, names, zero_is_missing)
    mesh = Mesh("scattered nodes", axes, index, data, names, row_nodes, raw.interpolate_in_cells)
    _check_rank(mesh.get_points())
    if (
        not raw.is_unstructured
        and math.prod(shape) <= min(100 * len(node_keys), MAX_POINT_COUNT / frame_count)
        and compute_isolated_fraction(list(index), shape) <= MAX_ISOLATED_FRACTION
    ):
        check_truncation(raw, row_index, shape)
        mesh.kind = "stretched grid"
    elif raw.interpolate_in_cells:
        mesh.kind = "cells"
    return mesh
