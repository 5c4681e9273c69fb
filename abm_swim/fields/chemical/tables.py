"""The padded tables from which swimmers interpolate a chemical and its gradient."""

import numpy as np

from abm_swim.fields.chemical.grid import AFTER, BEFORE, Grid, slice_axis


def write_tables(
    grid: Grid, values: np.ndarray, concentrations: np.ndarray, differences: np.ndarray
) -> None:
    """Fill both tables in place, because compiled code holds their addresses.

    Args:
        grid: The grid.
        values: The concentration in each cell. Negative rounding errors become 0.
        concentrations: Receives `values`, and ghost cells that satisfy the edge rules.
        differences: Receives, for each cell and axis, the sum of the differences across the
            cell's two faces. That of a closed face is 0.
    """
    padded = concentrations.reshape(grid.padded_shape)
    vectors = differences.reshape(*grid.padded_shape, grid.dims)
    np.maximum(values, 0.0, out=padded[grid.interior])
    ghost_layers = grid.list_ghost_layers()
    for axis, ghost, image, rule in ghost_layers:
        layer = slice_axis(padded, axis, image)
        slice_axis(padded, axis, ghost)[...] = layer if isinstance(rule, str) else 2 * rule - layer
    for axis in range(grid.dims):
        line = padded[*grid.interior[:axis], :, *grid.interior[axis + 1 :]]
        output = vectors[grid.interior][..., axis]
        if grid.has_solids:
            jumps = np.diff(line, axis=axis) * grid.is_open[axis]
            operands = slice_axis(jumps, axis, BEFORE), slice_axis(jumps, axis, AFTER)
            np.add(*operands, out=output)
        else:
            operands = slice_axis(line, axis, slice(2, None)), slice_axis(line, axis, slice(-2))
            np.subtract(*operands, out=output)
    for axis, ghost, image, rule in ghost_layers:
        layer = slice_axis(vectors, axis, ghost)
        layer[...] = slice_axis(vectors, axis, image)
        # The normal component vanishes at a no-flux edge, and the others at a held edge.
        if rule != "periodic":
            layer[..., axis] *= -1
        if not isinstance(rule, str):
            layer *= -1
