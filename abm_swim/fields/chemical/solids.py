"""The cells and the faces of a chemical's grid that solids close."""

import itertools

import numpy as np

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Field
from abm_swim.fields.chemical.grid import AFTER, FIRST, LAST, EdgeRule, Grid, slice_axis
from abm_swim.fields.method_kernel import MethodKernel
from abm_swim.geometry.domain import Domain

MIN_COMPILED_CELL_COUNT = 20_000  # fewer cells are rasterised sooner in Python


class Solids(Part):
    """The solids of a domain and of a model's fields, as they are at time 0."""

    _is_model_level = True
    domain: Domain
    region: Field

    def contains(self, point: Vec) -> bool:
        """Return whether `point` is inside a solid."""
        domain = self.domain
        return domain._solids.contains(domain, point) or self.region.blocks(domain.wrap(point), 0.0)

    def intersects(self, start: Vec, displacement: Vec) -> bool:
        """Return whether a segment that starts in the fluid meets a solid."""
        domain = self.domain
        if domain._solids.find_first_contact(domain, start, displacement)[0] <= 1:
            return True
        return self.region._find_first_contact(domain.wrap(start), displacement, 0.0)[0] <= 1

    def rasterize(self, low: Vec, spacing: Vec, is_free: np.ndarray) -> int:
        """Test each cell's centre, and the segments from it to the next centre along each axis.

        Args:
            low: The low corner of the grid.
            spacing: The side lengths of a cell.
            is_free: Receives the results, indexed by x, y, z and then centre, x, y or z.

        Returns:
            0.
        """
        for i in range(is_free.shape[0]):
            for j in range(is_free.shape[1]):
                for k in range(is_free.shape[2]):
                    x, y, z = (i + 0.5) * spacing.x, (j + 0.5) * spacing.y, (k + 0.5) * spacing.z
                    center = low + Vec(x, y, z)
                    is_free[i, j, k, 0] = is_fluid = not self.contains(center)
                    for axis in range(self.domain.dims if is_fluid else 0):
                        step = Vec(
                            spacing.x * (axis == 0),
                            spacing.y * (axis == 1),
                            spacing.z * (axis == 2),
                        )
                        is_free[i, j, k, 1 + axis] = not self.intersects(center, step)
        return 0


def build_grid(
    shape: tuple[int, ...],
    edges: list[tuple[EdgeRule, EdgeRule]],
    domain: Domain,
    solids: Solids | None,
) -> Grid:
    """Return the grid on the box of `domain`. Even a wall thinner than a cell closes faces."""
    dims = len(shape)
    low, spacing = np.array(domain.low[:dims]), np.array(domain.size[:dims]) / shape
    is_free = np.full((*(*shape, 1)[:3], 1 + dims), solids is None)
    if solids is not None:
        is_large = is_free[..., 0].size >= MIN_COMPILED_CELL_COUNT
        args = (domain.low, Vec(*spacing.tolist()), is_free)
        MethodKernel(Solids.rasterize)(solids, *args, compiled=is_large)
    is_fluid, *is_linked = np.moveaxis(is_free, -1, 0).reshape(-1, *shape).copy()
    is_open = []
    for axis, (rule, _) in enumerate(edges):
        high_faces = is_linked[axis] & np.roll(is_fluid, -1, axis)
        first_faces = slice_axis(high_faces, axis, LAST)
        if rule != "periodic":
            first_faces = slice_axis(is_fluid, axis, FIRST)
            slice_axis(high_faces, axis, LAST)[...] = slice_axis(is_fluid, axis, LAST)
        is_open.append(np.concatenate([first_faces, high_faces], axis))
    return Grid(low, spacing, edges, is_fluid, is_open)


def has_thin_walls(grid: Grid) -> bool:
    """Return whether a wall separates fluid cells that are interpolated together."""
    is_fluid = grid.is_fluid
    links = [slice_axis(is_open, axis, AFTER) for axis, is_open in enumerate(grid.is_open)]
    for axis, other in itertools.permutations(range(grid.dims), 2):
        is_next_fluid = np.roll(is_fluid, -1, axis)
        is_split = (is_fluid != is_next_fluid) & (is_fluid != np.roll(is_fluid, -1, other))
        is_checkered = is_split & (is_fluid == np.roll(is_next_fluid, -1, other))
        if is_checkered.any():
            return True
    for axis in range(grid.dims):
        is_cut = is_fluid & np.roll(is_fluid, -1, axis) & ~links[axis]
        for other in set(range(grid.dims)) - {axis}:  # a corner or a bulge has a path around it
            has_sides = links[other] & np.roll(links[other], -1, axis)
            is_cut &= ~(has_sides & np.roll(links[axis], -1, other))
            is_cut &= ~np.roll(has_sides & links[axis], 1, other)
        if is_cut.any():
            return True
    return False
