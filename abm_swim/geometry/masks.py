"""Solids that are given by a mask on a regular grid."""

import math
from typing import override

import numpy as np

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.geometry.contact import SLIDING, Contact, make_no_contact, make_solid_contact
from abm_swim.geometry.grid import AxisChain, Table, make_point

SEARCH_STEP = 0.25  # in cells; no solid is thinner than this
MAX_SEARCH_STEPS = 100_000  # for one segment; the rest of a longer segment is dropped
BISECTION_COUNT = 16
DIFFERENCE_STEP = 1e-4  # in cells, for the normal


class EmptyMask(Part):
    """A mask without solids."""

    _is_model_level = True

    def contains(self, point: Vec, time: float) -> bool:
        """Return whether `point` is inside a solid at `time`."""
        return False

    def find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        """Return the first contact of the segment with a solid."""
        return make_no_contact()

    def get_clearance(self, point: Vec, time: float) -> float:
        """Return a lower bound on the distance from `point` to a solid. This vectorises."""
        return math.inf


class Mask(EmptyMask):
    """The region where an interpolated level set is negative, and beyond the sliding edges."""

    axes: AxisChain
    table: Table  # the level set, then a lower bound on the distance to any solid
    cell_size: float  # the smallest over the axes
    frame_interval: float  # a moving mask takes the nearest frame

    @override
    def contains(self, point: Vec, time: float) -> bool:
        return self.get_clearance(point, time) <= 0 and self._get_level(point, time) < 0

    @override
    def find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        length, clearance = displacement.norm(), self.get_clearance(start, time)
        if length < clearance or length == 0:
            return make_no_contact()
        if self.contains(start, time):
            return make_solid_contact(0.0, Vec())
        free_fraction = 0.0
        for _ in range(MAX_SEARCH_STEPS):
            step = max(clearance, SEARCH_STEP * self.cell_size)
            fraction = min(1.0, free_fraction + step / length)
            point = start + displacement * fraction
            if self.contains(point, time):
                return self._bisect_contact(start, displacement, time, free_fraction, fraction)
            if fraction == 1:
                return make_no_contact()
            free_fraction, clearance = fraction, self.get_clearance(point, time)
        return make_solid_contact(free_fraction, -displacement.unit())

    def _bisect_contact(
        self, start: Vec, displacement: Vec, time: float, free: float, blocked: float
    ) -> Contact:
        """Return the contact between the fractions `free` and `blocked` of a segment."""
        for _ in range(BISECTION_COUNT):
            middle = 0.5 * (free + blocked)
            if self._get_level(start + displacement * middle, time) < 0:
                blocked = middle
            else:
                free = middle
        point, step = start + displacement * blocked, DIFFERENCE_STEP * self.cell_size
        gradient = Vec()
        for direction in (Vec(1.0, 0.0, 0.0), Vec(0.0, 1.0, 0.0), Vec(0.0, 0.0, 1.0)):
            ahead = self._get_level(point + direction * step, time)
            behind = self._get_level(point - direction * step, time)
            gradient = gradient + direction * (ahead - behind)
        return make_solid_contact(free, gradient.unit())

    @override
    def get_clearance(self, point: Vec, time: float) -> float:
        return self.table.get_row(self.axes.find_nearest_node(make_point(point, time))).y

    def _get_level(self, point: Vec, time: float) -> float:
        frame_time = np.floor(time / self.frame_interval + 0.5) * self.frame_interval
        grid_point = make_point(point, frame_time)
        level = self.axes.interpolate(self.table, grid_point, 0.0).x
        return min(level, self.axes.get_edge_distance(grid_point, SLIDING))
