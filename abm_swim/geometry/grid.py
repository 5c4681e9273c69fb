"""Multilinear interpolation on a regular grid with any number of axes."""

import math
from typing import Final, override

import numpy as np

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.geometry.boundaries import BoundaryRule

EDGE_TOLERANCE = 1e-6  # in cells; rounding must not put the last node or frame outside the grid
Point = tuple[float, float, float, float]  # x, y, z, t


class Table(Part):
    """One to three values at each node. Node indices are floats, which vectorise better."""

    _is_model_level = True
    numbers: np.ndarray
    width: Final[int]  # type: ignore[misc]

    def __init__(self, *columns: np.ndarray) -> None:
        numbers = np.stack(columns, axis=-1, dtype=float).ravel()
        super().__init__(numbers=np.nan_to_num(numbers, copy=False), width=len(columns))

    def compute_typical_norm(self) -> float:
        """Compute a robust scale of the nonzero rows.

        Returns:
            Their median norm, which ignores outliers, or half their mean norm if that is larger,
            as it is for a jet in nearly still water.
        """
        norms = np.linalg.norm(self.numbers.reshape(-1, self.width), axis=1)
        norms = norms[norms > 0]
        return float(max(np.median(norms), norms.mean() / 2)) if norms.size else 0.0

    def get_row(self, node: float, offset: float = 0.0) -> Vec:
        """Return the values at the node with the index `node + offset`, padded with zeros.

        Args:
            node: The part of the index that depends on the position.
            offset: The part that is equal for all swimmers. Keeping it apart lets the corners of
                a cell share one vector of indices.
        """
        width = self.width
        numbers = self.numbers[int(offset) * width :]
        i = int(np.uint32(np.int32(node))) * width  # unsigned, which avoids the test for i < 0
        second = float(numbers[i + 1]) if width > 1 else 0.0
        return Vec(float(numbers[i]), second, float(numbers[i + 2]) if width > 2 else 0.0)


class AxisChain(Part):
    """A linked list of axes. This base class is the empty list, which has one node."""

    _is_model_level = True

    def interpolate(self, table: Table, point: Point, node: float, offset: float = 0.0) -> Vec:
        """Interpolate `table` at `point` along these axes, from the node `node + offset`."""
        return table.get_row(node, offset)

    def find_nearest_node(self, point: Point) -> float:
        """Return the index of the node nearest to `point`."""
        return 0.0

    def get_edge_distance(self, point: Point, rule: int) -> float:
        """Return the cells from `point` to the nearest edge with `rule`; negative outside."""
        return math.inf


class Axis(AxisChain):
    """Evenly spaced nodes along one coordinate. A periodic axis repeats its first node last."""

    coordinate: Final[int]  # type: ignore[misc]  # the index in a Point
    rule: Final[int]  # type: ignore[misc]
    low: float
    density: float  # cells per unit of length or time
    cells: float  # the cell count
    stride: float  # the difference between the indices of adjacent nodes
    rest: AxisChain

    def _get_grid_coordinate(self, point: Point) -> float:
        """Return the coordinate of `point` in cells, clamped to the axis even if it is NaN."""
        coordinate, cells = (point[self.coordinate] - self.low) * self.density, self.cells
        if self.rule == BoundaryRule.PERIODIC:
            coordinate -= cells * np.floor(coordinate * (1 / cells))
        coordinate = coordinate if coordinate > 0 else 0.0
        return coordinate if coordinate < cells else cells

    @override
    def interpolate(self, table: Table, point: Point, node: float, offset: float = 0.0) -> Vec:
        coordinate = self._get_grid_coordinate(point)
        cell = np.floor(coordinate if coordinate < self.cells - 1 else self.cells - 1)
        node, fraction = node + cell * self.stride, float(coordinate - cell)
        lower = self.rest.interpolate(table, point, node, offset)
        return (
            lower
            + (self.rest.interpolate(table, point, node, offset + self.stride) - lower) * fraction
        )

    @override
    def find_nearest_node(self, point: Point) -> float:
        index = float(np.floor(self._get_grid_coordinate(point) + 0.5))
        return index * self.stride + self.rest.find_nearest_node(point)

    @override
    def get_edge_distance(self, point: Point, rule: int) -> float:
        other_distance = self.rest.get_edge_distance(point, rule)
        if self.rule != rule:
            return other_distance
        coordinate = (point[self.coordinate] - self.low) * self.density
        distance = 0.5 * self.cells - abs(coordinate - 0.5 * self.cells) + EDGE_TOLERANCE
        return other_distance if other_distance < distance else distance


def make_point(position: Vec, time: float) -> Point:
    """Return the grid point for a position and a time."""
    return position.x, position.y, position.z, float(time)
