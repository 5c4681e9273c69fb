"""The weights with which a position reads from the grid, and writes to it.

Reading and writing use the same multilinear weights, and the gradient is interpolated from central
differences. A swimmer's own secretion then has no gradient at that swimmer, wherever it is within
a cell (Hockney and Eastwood's momentum-conserving scheme).
"""

from typing import Final, override

import numpy as np
from scipy import ndimage

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.fields.chemical.grid import AFTER, BEFORE, Grid, slice_axis
from abm_swim.fields.chemical.solids import Solids, has_thin_walls
from abm_swim.geometry.domain import Domain

Layer = tuple[float, float, float, float]  # of the cells at (0, 0), (0, 1), (1, 0), (1, 1) in x, y
# The index of the lowest of the surrounding cells, and the weights of the two layers along z.
# Indices are floats, which vectorise better.
Weights = tuple[float, Layer, Layer]


def _convert_index(index: float) -> int:
    return np.uint64(np.int32(index))  # type: ignore[return-value]  # needs no test for i < 0


def _scale_layer(layer: Layer, factor: float) -> Layer:
    return layer[0] * factor, layer[1] * factor, layer[2] * factor, layer[3] * factor


def _sum_layer(table: np.ndarray, first: int, x: int, y: int, layer: Layer) -> float:
    low_side = layer[0] * table[first] + layer[1] * table[first + y]
    return float(low_side + (layer[2] * table[first + x] + layer[3] * table[first + x + y]))


def _add_layer(table: np.ndarray, first: int, x: int, y: int, layer: Layer) -> None:
    table[first] += layer[0]
    table[first + y] += layer[1]
    table[first + x] += layer[2]
    table[first + x + y] += layer[3]


def _get_padded_coordinate(coordinate: float, count: float, is_wrapped: bool) -> float:
    """Convert cells from the low edge to a padded index in the box, even if it is NaN."""
    if is_wrapped:
        coordinate -= count * float(np.floor(coordinate * (1 / count)))
    coordinate = coordinate if coordinate > 0 else 0.0
    return 0.5 + (coordinate if coordinate < count else count)


class Stencil(Part):
    """Multilinear weights on flat padded arrays. Outside the box they are those at its edge."""

    _is_model_level = True
    dims: Final[int]  # type: ignore[misc]
    is_wrapped: Final[tuple[bool, bool, bool]]  # type: ignore[misc]
    low: Vec
    density: Vec  # cells per unit of length
    counts: Vec
    strides: Vec

    def get_coordinates(self, position: Vec) -> Vec:
        """Return `position` in padded indices, in which cell centres are whole numbers."""
        offset, density, counts = position - self.low, self.density, self.counts
        x = _get_padded_coordinate(offset.x * density.x, counts.x, self.is_wrapped[0])
        y = _get_padded_coordinate(offset.y * density.y, counts.y, self.is_wrapped[1])
        z = _get_padded_coordinate(offset.z * density.z, counts.z, self.is_wrapped[2])
        return Vec(x, y, z if self.dims == 3 else 0.0)

    def compute_weights(self, position: Vec) -> Weights:
        """Return the cells around `position`, and their weights, which add up to 1."""
        point = self.get_coordinates(position)
        corner = Vec(np.floor(point.x), np.floor(point.y), np.floor(point.z))
        x, y, z = point - corner
        layer = (1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y
        return corner.dot(self.strides), _scale_layer(layer, 1 - z), _scale_layer(layer, z)

    def interpolate(self, table: np.ndarray, weights: Weights, width: int, column: int) -> float:
        """Return the weighted sum of one `column` of a table with `width` values for each cell."""
        cell, lower, upper = weights
        first, x, y = self._get_offsets(cell, width)
        value = _sum_layer(table, first + _convert_index(column), x, y, lower)
        if self.dims == 3:
            value += _sum_layer(table, first + _convert_index(column + width), x, y, upper)
        return value

    def _get_offsets(self, cell: float, width: int) -> tuple[int, int, int]:
        """Return the index of `cell` in a table of this `width`, and the strides along x and y."""
        x, y = self.strides.x * width, self.strides.y * width if self.dims == 3 else width
        return _convert_index(cell * width), _convert_index(x), _convert_index(y)

    def scatter(self, table: np.ndarray, weights: Weights, amount: float) -> None:
        """Divide `amount` among the cells of `weights`, and add it to `table`."""
        cell, lower, upper = weights
        first, x, y = self._get_offsets(cell, 1)
        _add_layer(table, first, x, y, _scale_layer(lower, amount))
        if self.dims == 3:
            _add_layer(table, first + _convert_index(1), x, y, _scale_layer(upper, amount))


class MaskedStencil(Stencil):
    """Gives the weight of solid cells to the fluid cells around the same position."""

    fluid_mask: np.ndarray  # 1 for a fluid cell and 0 for a solid cell
    nearest_fluid: np.ndarray  # the cell that is used in a gap that is narrower than a cell

    @override
    def compute_weights(self, position: Vec) -> Weights:
        cell, lower, upper = super().compute_weights(position)
        lower = self._mask_layer(position, cell, lower, 0.0)
        if self.dims == 3:
            upper = self._mask_layer(position, cell + 1, upper, 1.0)
        total = lower[0] + lower[1] + lower[2] + lower[3]
        total += upper[0] + upper[1] + upper[2] + upper[3]
        if total > 0:
            return cell, _scale_layer(lower, 1 / total), _scale_layer(upper, 1 / total)
        return float(self.nearest_fluid[_convert_index(cell)]), (1.0, 0.0, 0.0, 0.0), upper

    def _mask_layer(self, position: Vec, first: float, layer: Layer, z: float) -> Layer:
        x, y = self.strides.x, self.strides.y
        return (
            layer[0] * self._get_access(position, first, Vec(0, 0, z)),
            layer[1] * self._get_access(position, first + y, Vec(0, 1, z)),
            layer[2] * self._get_access(position, first + x, Vec(1, 0, z)),
            layer[3] * self._get_access(position, first + x + y, Vec(1, 1, z)),
        )

    def _get_access(self, position: Vec, cell: float, corner: Vec) -> float:
        """Return 1 if `position` can exchange with `cell`, which is at `corner`; otherwise 0."""
        return float(self.fluid_mask[_convert_index(cell)])


class ThinWallStencil(MaskedStencil):
    """Also excludes the fluid cells behind a wall. That test keeps the swimmers' loops scalar."""

    solids: Solids
    near_wall_mask: np.ndarray  # 1 for a cell that is next to a closed face, also diagonally
    lowest_target: Vec  # a ghost cell behind an edge stands for the cell in front of that edge
    highest_target: Vec

    @override
    def _get_access(self, position: Vec, cell: float, corner: Vec) -> float:
        access = float(self.fluid_mask[_convert_index(cell)])
        if access * self.near_wall_mask[_convert_index(cell)] == 0:
            return access
        point, low, high = self.get_coordinates(position), self.lowest_target, self.highest_target
        x = min(max(np.floor(point.x) + corner.x, low.x), high.x) - point.x
        y = min(max(np.floor(point.y) + corner.y, low.y), high.y) - point.y
        z = min(max(np.floor(point.z) + corner.z, low.z), high.z) - point.z
        step = Vec(x / self.density.x, y / self.density.y, z / self.density.z)
        return 0.0 if self.solids.intersects(position, step) else 1.0


def build_stencil(grid: Grid, domain: Domain, solids: Solids | None) -> Stencil:
    """Return the fastest stencil that is correct for the solids of `grid`."""
    padding = [0.0] * (3 - grid.dims)
    is_wrapped = [p or e == "periodic" for p, e in zip(grid.is_periodic, domain.edges, strict=True)]
    indices = np.arange(np.prod(grid.padded_shape)).reshape(grid.padded_shape)
    values = {
        "dims": grid.dims,
        "is_wrapped": (*is_wrapped, False)[:3],
        "low": grid.low,
        "density": [*1 / grid.spacing, 1.0][:3],
        "counts": [*grid.shape, 1][:3],
        "strides": [*np.array(indices.strides) // indices.itemsize, *padding],
    }
    if not grid.has_solids:
        return Stencil(**values)
    nearest = ndimage.distance_transform_edt(
        ~grid.is_fluid, grid.spacing, return_distances=False, return_indices=True
    )
    values["fluid_mask"] = grid.pad(grid.is_fluid)
    values["nearest_fluid"] = grid.pad(indices[grid.interior][tuple(nearest)])
    if not has_thin_walls(grid):
        return MaskedStencil(**values)
    has_closed_face = np.zeros(grid.shape, dtype=bool)
    for axis, is_open in enumerate(grid.is_open):
        has_closed_face |= ~(slice_axis(is_open, axis, BEFORE) & slice_axis(is_open, axis, AFTER))
    is_periodic = np.array(grid.is_periodic)
    return ThinWallStencil(
        solids=solids,
        near_wall_mask=grid.pad(ndimage.maximum_filter(has_closed_face, 3, mode="wrap")),
        lowest_target=1 - is_periodic,
        highest_target=grid.shape + is_periodic,
        **values,
    )
