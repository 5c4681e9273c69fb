"""Multilinear interpolation from a product of unevenly spaced axes."""

import numpy as np
import xarray as xr
from scipy import sparse

from abm_swim.flowfiles.gaps import fill_gaps
from abm_swim.flowfiles.grid import TOLERANCE
from abm_swim.flowfiles.mesh import Mesh


def _find_omitted_strips(coordinates: np.ndarray) -> np.ndarray:
    """Return whether each step is too abrupt for stretching, and so spans omitted nodes."""
    steps = np.diff(coordinates)
    before, after = steps[:-2], steps[2:]
    max_ratio = np.where(np.isclose(before, after, rtol=TOLERANCE, atol=0), 1.9, 5.0)
    is_omitted = np.zeros(len(steps), bool)
    is_omitted[1:-1] = steps[1:-1] > max_ratio * np.maximum(before, after)
    return is_omitted


def _interpolate_axis(
    values: np.ndarray, axis: int, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Interpolate `values` along `axis`, from the coordinates `source` to `target`."""
    # Rounding gives a coincident node the whole weight, so that a NaN neighbour has no effect.
    position = np.interp(target, source, np.arange(len(source))).round(6)
    lower = np.minimum(position.astype(int), len(source) - 2)
    fraction = position - lower
    fraction[_find_omitted_strips(source)[lower] & (fraction % 1 > 0)] = np.nan
    rows = np.tile(np.arange(len(target)), 2)
    weights = sparse.csr_array(
        (np.concatenate([1 - fraction, fraction]), (rows, np.concatenate([lower, lower + 1])))
    )
    weights.eliminate_zeros()
    values = np.moveaxis(values, axis, 0)
    result = weights @ values.reshape(len(source), -1)
    return np.moveaxis(result.reshape(-1, *values.shape[1:]), 0, axis)


def interpolate_stretched(mesh: Mesh, nodes: dict[str, np.ndarray], max_gap: int) -> np.ndarray:
    """Return values [z, y, x, frame, component] at `nodes`, with NaN in incomplete cells."""
    shape = (mesh.data.sizes["t"], *(axis.size for axis in mesh.axes.values()))
    grid = xr.Dataset()
    for name, variable in mesh.data.data_vars.items():
        dense = np.full(shape, np.nan if name in mesh.names else False)
        np.moveaxis(dense, 0, -1)[mesh.index] = variable.to_numpy().T
        grid[name] = (("t", *mesh.axes), dense)
    fill_gaps(grid, mesh.names, max_gap)
    values = np.stack([grid[name].transpose(..., "t") for name in mesh.names], axis=-1)
    # Axes that shrink go first, so that no intermediate array exceeds both ends in size.
    for name in sorted(nodes, key=lambda name: len(nodes[name]) / mesh.axes[name].size):
        axis = list(nodes).index(name)
        values = _interpolate_axis(values, axis, mesh.axes[name].to_numpy(), nodes[name])
    return values
