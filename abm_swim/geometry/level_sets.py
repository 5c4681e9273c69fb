"""Conversion of a binary mask to a smooth level set, which has no pixel corners."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

SMOOTHING_WIDTHS = (1.0, 2.0)  # Gaussian σ in cells; each replaces the last where it is accurate
MAX_BIAS = 0.12  # of the smoothed indicator on the surface; thin features exceed it
MAX_NODE_ERROR = 0.4  # in cells, by which smoothing may move the surface past a node
MIN_LEVEL = 0.005  # the least magnitude at a node
DIAGONAL_FLUID_LEVEL = 0.3  # makes a diagonal row of solid nodes a wall of 0.7 cells


def compute_level_set(is_fluid: np.ndarray, is_periodic: Sequence[bool]) -> np.ndarray:
    """Compute node values whose multilinear interpolant is negative inside solids.

    Every node keeps its phase, and a flat surface lies midway between the nodes. Staircases
    become slopes, while thin walls, narrow channels and sharp corners are smoothed less or not
    at all.

    Args:
        is_fluid: The mask of one frame.
        is_periodic: For each of its axes, whether it is periodic.

    Returns:
        An array with the shape of `is_fluid`.
    """
    indicator = is_fluid - 0.5
    if is_fluid.all() or not is_fluid.any():
        return indicator
    modes = ["wrap" if periodic else "nearest" for periodic in is_periodic]
    sign, level = 2 * indicator, indicator
    is_surface = np.zeros_like(is_fluid)
    for axis, mode in enumerate(modes):
        is_surface |= ndimage.correlate1d(indicator, [1, -2, 1], axis, mode=mode) != 0

    def smooth(values: np.ndarray, width: float) -> np.ndarray:
        return np.asarray(ndimage.gaussian_filter(values, width, mode=modes, output=float))

    for width in SMOOTHING_WIDTHS:
        candidate = smooth(indicator, width)
        # Smoothing shrinks convex and thin solids. Subtracting the mean over the nearby nodes on
        # each side of the surface moves it back.
        bias = np.zeros_like(candidate)
        for side in (is_surface & is_fluid, is_surface & ~is_fluid):
            bias += 0.5 * smooth(candidate * side, width) / (smooth(side, width) + 1e-12)
        candidate = (candidate - bias) * (width * np.sqrt(2 * np.pi))  # in cells, near a surface
        is_inaccurate = is_surface & ((abs(bias) > MAX_BIAS) | (sign * candidate < -MAX_NODE_ERROR))
        weight = smooth(ndimage.maximum_filter(is_inaccurate, 7, mode=modes), 0.7)
        level = weight * level + (1 - weight) * candidate
    level = sign * np.maximum(sign * level, MIN_LEVEL)
    is_diagonal = _find_diagonal_contacts(is_fluid)
    level[is_diagonal] = np.where(is_fluid[is_diagonal], DIAGONAL_FLUID_LEVEL, -0.5)
    return np.asarray(level)


def _find_diagonal_contacts(is_fluid: np.ndarray) -> np.ndarray:
    """Return the nodes of the cell faces on which two solid nodes touch only diagonally."""
    is_diagonal = np.zeros_like(is_fluid)
    for axes in itertools.combinations(range(is_fluid.ndim), 2):
        shifts = ((0, 0), (0, 1), (1, 1), (1, 0))
        a, b, c, d = (np.roll(is_fluid, shift, axes) for shift in shifts)
        is_checkered = (a == c) & (b == d) & (a != b)
        for first, second in shifts:
            is_diagonal |= np.roll(is_checkered, (-first, -second), axes)
    return is_diagonal


def compute_clearance(is_fluid: np.ndarray) -> np.ndarray:
    """Return a lower bound on the cells from points nearest to each node to a solid or an edge."""
    interior = (slice(1, -1),) * is_fluid.ndim
    return np.asarray(ndimage.distance_transform_cdt(np.pad(is_fluid, 1))[interior] - 1.5)
