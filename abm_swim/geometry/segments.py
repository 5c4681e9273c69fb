"""Polygons and image masks as directed segments in a grid of cells.

A query visits only the cells on its path, so its cost does not grow with the segment count.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, override

import numpy as np
from scipy import ndimage

from abm_swim.engine.vec import Vec
from abm_swim.geometry.balls import SolidSet
from abm_swim.geometry.contact import Contact, make_solid_contact
from abm_swim.geometry.outlines import Outline
from abm_swim.geometry.rasters import CELL_MARGIN, build_segments, list_cell_segments, scan_rows

if TYPE_CHECKING:
    from abm_swim.geometry.domain import Domain

MIN_CELL_COUNT, MAX_CELL_COUNT, CELLS_PER_SEGMENT = 2**16, 2**22, 24
SKIN = 1e-9  # relative to the largest coordinate; a contact is this far from the surface
TOLERANCE = 0.01  # in skins, for rounding errors at vertices and on the surface
# The point of each cell at which the number of solids is stored. No usual edge passes through it.
REFERENCE_X, REFERENCE_Y = 0.5137281946, 0.4729163859


class SegmentSet(SolidSet):
    """The union of outlines, with their periodic images. It ignores z."""

    segments: np.ndarray  # grouped by cell: start x, y, end x, y, outward normal x, y, length
    cells: np.ndarray  # for each: its first and last + 1 row of `segments`, its number of solids
    clearances: np.ndarray  # for each cell, a lower bound on the distance to a segment
    low: Vec
    cell_size: Vec
    density: Vec  # cells per unit of length
    cell_counts: Vec
    skin: float

    def __init__(self, domain: Domain, outlines: Sequence[Outline]) -> None:
        is_periodic = np.array(domain.edges[:2]) == "periodic"
        low, size = np.array(domain.low[:2]), np.array(domain.size[:2])
        segments = np.concatenate(
            [build_segments(outline.rings, low, size, is_periodic.tolist()) for outline in outlines]
        )
        extent = np.ptp(segments, axis=(0, 1))
        padding = 0.02 * extent.max()
        low = np.where(is_periodic, low, segments.min(axis=(0, 1)) - padding)
        size = np.where(is_periodic, size, extent + 2 * padding)
        cell_count = np.clip(CELLS_PER_SEGMENT * len(segments), MIN_CELL_COUNT, MAX_CELL_COUNT)
        counts = np.ceil(size * np.sqrt(cell_count / size.prod())).astype(int)
        cell_size = size / counts

        cell_indices, indices = list_cell_segments((segments - low) / cell_size, counts)
        limits = np.searchsorted(cell_indices, np.arange(counts.prod() + 1))
        x = low[0] + (np.arange(counts[0]) + REFERENCE_X) * cell_size[0]
        y = low[1] + (np.arange(counts[1]) + REFERENCE_Y) * cell_size[1]
        dx, dy = (segments[:, 1] - segments[:, 0]).T
        length = np.hypot(dx, dy)
        rows = np.column_stack([segments.reshape(-1, 4), dy / length, -dx / length, length])
        is_occupied = np.diff(limits).reshape(counts[::-1]) > 0
        super().__init__(
            segments=rows[indices],
            cells=np.column_stack([limits[:-1], limits[1:], scan_rows(segments, x, y)[0].ravel()]),
            clearances=_compute_clearances(is_occupied, cell_size[::-1], is_periodic[::-1]).ravel(),
            low=low,
            cell_size=cell_size,
            density=1 / cell_size,
            cell_counts=counts,
            skin=SKIN * max(abs(low).max(), abs(low + size).max()),
        )

    def _get_cell_coordinates(self, location: Vec) -> tuple[float, float]:
        low, density = self.low, self.density
        return (location.x - low.x) * density.x, (location.y - low.y) * density.y

    def _get_cell_index(self, x: float, y: float) -> int:
        """Return the index of the cell nearest to the cell coordinates, even if they are NaN."""
        last_x, last_y = self.cell_counts.x - 1, self.cell_counts.y - 1
        x, y = x if x > 0 else 0.0, y if y > 0 else 0.0
        column, row = np.floor(x if x < last_x else last_x), np.floor(y if y < last_y else last_y)
        return int(np.uint32(np.int32(row * self.cell_counts.x + column)))

    def _get_cell_clearance(self, x: float, y: float, cell: int) -> float:
        """Return the clearance of `cell`, or the distance to the grid if that is larger."""
        gap_x = (abs(x - 0.5 * self.cell_counts.x) - 0.5 * self.cell_counts.x) * self.cell_size.x
        gap_y = (abs(y - 0.5 * self.cell_counts.y) - 0.5 * self.cell_counts.y) * self.cell_size.y
        gap, clearance = gap_x if gap_x > gap_y else gap_y, float(self.clearances[cell])
        return gap if gap > clearance else clearance

    @override
    def get_clearance(self, domain: Domain, point: Vec) -> float:
        x, y = self._get_cell_coordinates(domain.wrap(point))
        return self._get_cell_clearance(x, y, self._get_cell_index(x, y))

    @override
    def contains(self, domain: Domain, point: Vec) -> bool:
        location, segments = domain.wrap(point), self.segments
        x, y = self._get_cell_coordinates(location)
        cell = self._get_cell_index(x, y)
        row = cell // int(self.cell_counts.x)
        column = cell - row * self.cell_counts.x
        # Count the segments that pass between the cell's reference point and `location`.
        dx = self.low.x + (column + REFERENCE_X) * self.cell_size.x - location.x
        dy = self.low.y + (row + REFERENCE_Y) * self.cell_size.y - location.y
        solid_count = self.cells[cell, 2]
        for i in range(int(self.cells[cell, 0]), int(self.cells[cell, 1])):
            ax, ay = segments[i, 0] - location.x, segments[i, 1] - location.y
            bx, by = segments[i, 2] - location.x, segments[i, 3] - location.y
            depth = ax * segments[i, 4] + ay * segments[i, 5]
            reference_depth = depth - dx * segments[i, 4] - dy * segments[i, 5]
            is_straddled = (dx * ay > dy * ax) != (dx * by > dy * bx)
            solid_count += is_straddled * (int(depth > 0) - int(reference_depth > 0))
        return bool(solid_count > 0)

    @override
    def find_first_contact(self, domain: Domain, start: Vec, displacement: Vec) -> Contact:
        dx, dy, segments, skin = displacement.x, displacement.y, self.segments, self.skin
        length = math.sqrt(dx * dx + dy * dy)
        rate_x, rate_y = dx * self.density.x, dy * self.density.y  # in cells
        inverse_x, inverse_y = 1 / (abs(rate_x) + 1e-100), 1 / (abs(rate_y) + 1e-100)
        earliest, normal, fraction = math.inf, Vec(), 0.0
        while length > 0 and fraction < 1 and fraction < earliest:
            location = domain.wrap(start + displacement * fraction)
            x, y = self._get_cell_coordinates(location)
            cell = self._get_cell_index(x, y)
            origin = location - displacement * fraction  # the image of `start` for this cell
            for i in range(int(self.cells[cell, 0]), int(self.cells[cell, 1])):
                nx, ny = segments[i, 4], segments[i, 5]
                ox, oy = origin.x - segments[i, 0], origin.y - segments[i, 1]
                height, approach = ox * nx + oy * ny, -(dx * nx + dy * ny)
                if approach > 1e-12 * length and -TOLERANCE * skin < height < approach + skin / 2:
                    crossing = height / approach if height < approach else 1.0
                    along = (oy + dy * crossing) * nx - (ox + dx * crossing) * ny
                    free = (height - skin) / approach if height > skin else 0.0
                    is_hit = -TOLERANCE * skin <= along <= segments[i, 6] + TOLERANCE * skin
                    if is_hit and free < earliest:
                        earliest, normal = free, Vec(float(nx), float(ny), 0.0)
            # Advance into the next cell, or by the clearance if that is further.
            exit_x = np.floor(x) + 1 - x if rate_x >= 0 else x - np.floor(x)
            exit_y = np.floor(y) + 1 - y if rate_y >= 0 else y - np.floor(y)
            margin = 0.5 * CELL_MARGIN
            step = min((exit_x + margin) * inverse_x, (exit_y + margin) * inverse_y)
            fraction += max(step, self._get_cell_clearance(x, y, cell) / length, 1e-15 * fraction)
        return make_solid_contact(float(earliest), normal)


def _compute_clearances(
    is_occupied: np.ndarray, cell_size: np.ndarray, is_periodic: np.ndarray
) -> np.ndarray:
    """Return the least distance between the points of each cell and of an occupied cell."""
    if not is_occupied.any():  # a solid covers the whole periodic box
        return np.zeros(is_occupied.shape)
    pads = (np.array(is_occupied.shape) // 2 + 1) * is_periodic
    padded = np.pad(is_occupied, np.column_stack([pads, pads]), "wrap")
    distances = ndimage.distance_transform_edt(~ndimage.maximum_filter(padded, 3), cell_size)
    return np.asarray(distances[pads[0] :, pads[1] :][: len(is_occupied), : is_occupied.shape[1]])
