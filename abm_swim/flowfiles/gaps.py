"""Finding missing vectors, interpolating isolated ones and making the rest solid."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from abm_swim.errors import InputError
from abm_swim.flowfiles.roles import FLAGS


def apply_flags(grid: xr.Dataset, names: Sequence[str], zero_is_missing: bool) -> xr.Dataset:
    """Apply each program's flags to the variables `names`.

    Returns:
        Those variables with NaN where missing, and the masks `solid` and `filled`.

    Raises:
        InputError: No valid value remains.
    """
    flags = {role: grid[role].to_numpy() for role in FLAGS if role in grid}
    values = [grid[name].to_numpy() for name in names]
    is_zero = np.logical_and.reduce([array == 0 for array in values])
    missing = np.logical_or.reduce([~np.isfinite(array) for array in values])
    solid, filled = np.zeros_like(missing), np.zeros_like(missing)
    for role, code in flags.items():
        is_set = np.abs(code) > 0
        if role == "solid" or (role == "mask" and "flags" in flags):
            solid |= is_set
        elif role == "fluid":
            solid |= ~is_set
        elif role == "filled":
            filled |= is_set
        elif role in ("chc", "valid"):
            missing |= code <= 0
        elif role == "mask":  # before OpenPIV had flags, its mask marked the bad vectors
            missing |= is_set
        else:  # OpenPIV's flags and PIVlab's types: 2 is a vector that they interpolated
            filled |= code == 2
            missing |= (code == 2) & is_zero
            if role == "type":
                solid |= code == 0
            else:
                missing |= is_set & (code != 2)
    missing |= solid | (is_zero & zero_is_missing)

    # Flags with the opposite meaning would keep only the zeros within a mask.
    only_zeros = (
        len(names) > 1 and (missing | is_zero).all() and not flags.keys() & {"solid", "fluid"}
    )
    if missing.all() or (only_zeros and np.nan_to_num(values[0]).any()):
        ignore = ", ".join(f"{role!r}: None" for role in flags)
        advice = "Check the export."
        if flags and np.nan_to_num(values[0]).any():
            advice = f"To ignore the flags, use variables={{{ignore}}}."
            if "mask" in flags:
                advice += (
                    " If its mask marks good vectors: variables={'mask': None, 'valid': NAME}."
                )
        raise InputError(f"every value of {', '.join(names)} is missing, flagged or zero. {advice}")
    for array in values:
        array[missing] = np.nan
    dims = grid[names[0]].dims
    return grid[list(names)].assign(solid=(dims, solid), filled=(dims, filled & ~missing))


def _find_small_gaps(
    missing: np.ndarray, solid: np.ndarray, spatial_axes: range, max_gap: int
) -> np.ndarray:
    """Find the gaps of at most `max_gap` points in one frame that have a measured neighbour."""
    # Diagonal neighbours are connected, so that a thin slanted wall is one large gap.
    connectivity = np.zeros((3,) * missing.ndim, bool)
    connectivity[(1,) * spatial_axes.start] = True
    labels, count = ndimage.label(missing & ~solid, connectivity)
    is_small = np.bincount(labels.ravel(), minlength=count + 1) <= max_gap
    is_small[0] = False
    face_connectivity = connectivity & ndimage.generate_binary_structure(missing.ndim, 1)
    candidates = is_small[labels]
    reached = candidates & ndimage.binary_dilation(~missing, face_connectivity)
    return ndimage.binary_propagation(reached, face_connectivity, mask=candidates)


def fill_gaps(grid: xr.Dataset, names: Sequence[str], max_gap: int) -> None:
    """Solve Laplace's equation in small gaps, and mark the other gaps as solid, in place."""
    values = [grid[name].to_numpy() for name in names]
    missing = np.isnan(values[0])
    if not missing.any():
        return
    spatial_axes = range(int("t" in grid.dims), missing.ndim)
    gap = _find_small_gaps(missing, grid["solid"].to_numpy(), spatial_axes, max_gap)
    solid = missing & ~gap
    grid["filled"].to_numpy()[gap] = True
    grid["solid"].to_numpy()[solid] = True
    if not gap.any():
        return

    points = np.flatnonzero(gap)
    position = np.unravel_index(points, gap.shape)
    links = []  # pairs of an index into `points` and the flat index of a non-solid neighbour
    for axis in spatial_axes:
        for step in (-1, 1):
            shifted = position[axis] + step
            inside = np.flatnonzero((shifted >= 0) & (shifted < gap.shape[axis]))
            neighbor = points[inside] + step * int(np.prod(gap.shape[axis + 1 :]))
            links.append(np.stack([inside, neighbor])[:, ~solid.flat[neighbor]])
    row, neighbor = np.concatenate(links, axis=1)
    unknown = gap.flat[neighbor]
    coupling = sparse.csc_array(
        (np.ones(unknown.sum()), (row[unknown], np.searchsorted(points, neighbor[unknown]))),
        shape=(points.size, points.size),
    )
    laplacian = sparse.diags_array(np.bincount(row).astype(float), format="csc") - coupling
    for array in values:
        known = np.bincount(row[~unknown], array.flat[neighbor[~unknown]], points.size)
        array[gap] = spsolve(laplacian, known)
