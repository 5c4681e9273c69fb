"""A cell list, which finds the swimmers near a point. It runs in Python or compiled."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from abm_swim.engine.vec import Vec
from abm_swim.geometry.boundaries import BoundaryRule
from abm_swim.simulation.interactions.arrays import PairArrays, get_point, set_point

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel

MAX_CELLS_PER_AXIS = 2.0**20
MARGIN = 1 + 1e-6  # on a reach, so that rounding excludes no neighbour


class GridAxis(NamedTuple):
    """Coordinate x is in cell `floor((x - origin) * density) mod cell_count`.

    Distant regions may share a cell. That bounds the memory however sparse the swimmers are.
    """

    origin: float
    density: float
    cell_count: int


def get_metric(model: SwimModel) -> tuple[Vec, Vec]:
    """Return the domain's size and its inverse, so that a loop need not compute them."""
    size = model.domain.size
    return size, Vec(1 / size.x, 1 / size.y, 1 / size.z if model.domain.dims == 3 else 0.0)


def compute_distance_squared(model: SwimModel, metric: tuple[Vec, Vec], offset: Vec) -> float:
    """Return the squared length of the shortest periodic image of `offset`."""
    (size, inverse), (x, y, z), rules = metric, offset, model.domain._rules
    x -= size.x * np.rint(x * inverse.x) if rules[0] == BoundaryRule.PERIODIC else 0.0
    y -= size.y * np.rint(y * inverse.y) if rules[1] == BoundaryRule.PERIODIC else 0.0
    z -= size.z * np.rint(z * inverse.z) if rules[2] == BoundaryRule.PERIODIC else 0.0
    return x * x + y * y + z * z if model.domain.dims == 3 else x * x + y * y


def choose_grid(
    model: SwimModel, low: Vec, high: Vec, reach: float, row_count: int
) -> tuple[GridAxis, GridAxis, GridAxis]:
    """Choose cells that are at least `reach` wide, at most four for each row."""
    rules, size, extent = model.domain._rules, model.domain.size, high - low
    periodic = BoundaryRule.PERIODIC
    x = _divide_axis(rules[0] == periodic, size.x, low.x, extent.x, reach, MAX_CELLS_PER_AXIS)
    y = _divide_axis(rules[1] == periodic, size.y, low.y, extent.y, reach, MAX_CELLS_PER_AXIS)
    z = _divide_axis(rules[2] == periodic, size.z, low.z, extent.z, reach, MAX_CELLS_PER_AXIS)
    while x.cell_count * y.cell_count * z.cell_count > 4 * row_count:
        limit = 0.7 * max(x.cell_count, max(y.cell_count, z.cell_count))
        x = _divide_axis(rules[0] == periodic, size.x, low.x, extent.x, reach, limit)
        y = _divide_axis(rules[1] == periodic, size.y, low.y, extent.y, reach, limit)
        z = _divide_axis(rules[2] == periodic, size.z, low.z, extent.z, reach, limit)
    return x, y, z


def _divide_axis(
    is_periodic: bool, period: float, low: float, extent: float, reach: float, limit: float
) -> GridAxis:
    if not (reach > 0 and extent >= 0):  # no swimmer interacts, or none is visible
        return GridAxis(0.0, 0.0, 1)
    available = np.floor(period / reach) if is_periodic else np.floor(extent / reach) + 1
    cell_count = np.floor(min(available, limit))
    if cell_count < 3:  # the cells on both sides would be the same one
        return GridAxis(0.0, 0.0, 1)
    # A period must be a whole number of repetitions of the cells.
    density = cell_count * np.floor(available / cell_count) / period if is_periodic else 1 / reach
    return GridAxis(low, density, int(cell_count))


def _get_cell(axis: GridAxis, coordinate: float) -> int:
    cell = np.floor((coordinate - axis.origin) * axis.density)
    cell -= axis.cell_count * np.floor((cell + 0.5) * (1 / axis.cell_count))
    return int(cell) if 0 <= cell < axis.cell_count else 0


def sort_by_cell(arrays: PairArrays, axes: tuple[GridAxis, ...], skin: float) -> None:
    """Fill `cell_starts`, `cell_members` and `cell_points` by a counting sort."""
    (x, y, z), starts, cells = axes, arrays.cell_starts, arrays.scratch
    cell_count = x.cell_count * y.cell_count * z.cell_count
    for cell in range(cell_count + 2):
        starts[cell] = 0
    for index in range(len(arrays.radii)):
        point, cells[index] = get_point(arrays.reference, index), -1
        if not math.isnan(point.x) and arrays.radii[index] > 0:
            row = _get_cell(z, point.z) * y.cell_count + _get_cell(y, point.y)
            cells[index] = cell = row * x.cell_count + _get_cell(x, point.x)
            starts[unsigned(cell + 2)] += 1
    for cell in range(2, cell_count + 2):
        starts[cell] += starts[unsigned(cell - 1)]
    for index in range(len(arrays.radii)):
        if cells[index] >= 0:
            entry = int(starts[unsigned(cells[index] + 1)])
            starts[unsigned(cells[index] + 1)] = entry + 1
            arrays.cell_members[unsigned(entry)] = index
            reach = (arrays.radii[index] + skin) * MARGIN
            set_point(arrays.cell_points, entry, get_point(arrays.reference, index), reach * reach)


def find_observers(
    model: SwimModel, arrays: PairArrays, axes: tuple[GridAxis, ...], index: int
) -> int:
    """Put in `scratch` the entries of the cell list that reach row `index`; return their count."""
    (x, y, z), point, count = axes, get_point(arrays.reference, index), 0
    cell_x, cell_y, cell_z = _get_cell(x, point.x), _get_cell(y, point.y), _get_cell(z, point.z)
    metric = get_metric(model)
    # Away from the ends of the x axis, three adjacent cells are one range of entries.
    width = 3 if 0 < cell_x < x.cell_count - 1 else 1
    for step_z in range(min(3, z.cell_count)):
        for step_y in range(min(3, y.cell_count)):
            row = _get_adjacent(z, cell_z, step_z) * y.cell_count + _get_adjacent(y, cell_y, step_y)
            for step_x in range(1 if width == 3 else min(3, x.cell_count)):
                cell = row * x.cell_count + _get_adjacent(x, cell_x, step_x)
                first, end = (
                    arrays.cell_starts[unsigned(cell)],
                    arrays.cell_starts[unsigned(cell + width)],
                )
                for entry in range(int(first), int(end)):
                    offset = get_point(arrays.cell_points, entry) - point
                    distance_squared = compute_distance_squared(model, metric, offset)
                    arrays.scratch[unsigned(count)] = entry  # kept only if `count` increases
                    count += int(distance_squared <= arrays.cell_points[unsigned(4 * entry + 3)])
    return count


def _get_adjacent(axis: GridAxis, cell: int, step: int) -> int:
    """Return the cell before `cell`, the cell itself or the next one, for `step` 0, 1 or 2."""
    cell += step - 1
    return axis.cell_count - 1 if cell < 0 else 0 if cell == axis.cell_count else cell
