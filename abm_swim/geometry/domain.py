"""The simulation box: its edges, its solids and its vertical direction."""

import math
from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.geometry.balls import Ball, BallSet, SolidSet, SolidUnion
from abm_swim.geometry.boundaries import (
    DOMAIN_EDGE_RULES,
    BoundaryRule,
    parse_rules,
    reflect_coordinate,
)
from abm_swim.geometry.contact import (
    REFLECTING,
    SLIDING,
    Contact,
    get_earlier_contact,
    make_no_contact,
)
from abm_swim.geometry.outlines import Outline
from abm_swim.geometry.segments import SegmentSet

__all__ = ["Ball", "Domain", "Periodic"]

Extent = float | tuple[float, float]
Solid = Ball | Outline


class Domain(Part):
    """A box in 2D (x, y) or 3D (x, y, z).

    Args:
        *extents: For each axis, a length or a pair (low, high).
        edges: One rule, or one for each axis: "open" (swimmers pass; the box only bounds random
            starts and figures), "periodic", "reflecting" (mirrors position and heading),
            "sliding" (a solid wall) or "absorbing" (ends the episode).
        solids: Balls, polygons and image masks, which swimmers slide along. They may overlap.
        up: The vertical direction. The default is the last axis.

    Raises:
        InputError: If an extent or rule is invalid, or `up` or a solid has the wrong dimension.
    """

    _is_model_level = True
    low: Vec
    high: Vec
    up: Vec
    dims: Final[int]  # type: ignore[misc]
    edges: Final[tuple[str, ...]]  # type: ignore[misc]
    _rules: Final[tuple[int, int, int]]  # type: ignore[misc]
    _solids: SolidSet
    _outlines: tuple[Outline, ...]

    def __init__(
        self,
        *extents: Extent,
        edges: str | Sequence[str] = "open",
        solids: Sequence[Solid] = (),
        up: Sequence[float] | None = None,
    ) -> None:
        dims = len(extents)
        edges = (edges,) * dims if isinstance(edges, str) else tuple(edges)
        if dims not in (2, 3) or len(edges) != dims:
            raise InputError(
                f"A domain takes 2 or 3 extents and an edge rule for each, but got {extents} "
                f"and {edges}. For example: Domain(10, (-1, 1), edges=('periodic', 'open'))."
            )
        rules = parse_rules("edge rule", (*edges, "open")[:3], DOMAIN_EDGE_RULES)
        spans = [np.append([0] * (np.ndim(extent) == 0), extent) for extent in extents]
        if not all(len(span) == 2 and -math.inf < span[0] < span[1] < math.inf for span in spans):
            raise InputError(f"Extents are {extents}; each must be a length > 0 or (low, high).")
        low, high = zip(*spans, strict=True)
        solids = list(solids) if isinstance(solids, Iterable) else [solids]
        if not all(isinstance(solid, Solid) for solid in solids):
            raise InputError(
                f"solids is {solids!r:.200}, but must be a list of Ball, Polygon and ImageMask."
            )
        balls = [solid for solid in solids if isinstance(solid, Ball)]
        super().__init__(
            low=low,
            high=high,
            up=np.eye(dims)[-1] if up is None else up,
            dims=dims,
            edges=edges,
            _rules=rules,
            _solids=BallSet(balls) if balls else SolidSet(),
            _outlines=tuple(solid for solid in solids if isinstance(solid, Outline)),
        )
        if self._outlines:
            segments = SegmentSet(self, self._outlines)
            self._solids = SolidUnion(first=self._solids, second=segments) if balls else segments
        self.up = self.up.unit()
        if self.up.norm() == 0 or (dims == 2 and (self.up.z or any(b.center.z for b in balls))):
            raise InputError(f"`up` must be a direction, and `up` and solids must be {dims}D.")

    @property
    def solids(self) -> tuple[Solid, ...]:
        """Copies of the balls, then the other solids. To move one, give the model a new domain."""
        rows = getattr(getattr(self._solids, "first", self._solids), "balls", ())
        return (*(Ball(row[:3], row[3]) for row in rows), *self._outlines)

    @property
    def size(self) -> Vec:
        """The side lengths of the box."""
        return self.high - self.low

    def wrap(self, position: Vec) -> Vec:
        """Return `position` mapped into the box along its periodic axes."""
        return position - self._get_image_shift(position - self.low, -0.0)  # adding −0 is free

    def wrap_all(self, points: np.ndarray) -> np.ndarray:
        """Apply `wrap` to an array whose last axis is x, y and optionally z. Never compiled."""
        wrapped = self.wrap(Vec(*np.moveaxis(points, -1, 0)))
        return np.stack(wrapped[: points.shape[-1]], axis=-1)

    def separation(self, start: Vec, end: Vec) -> Vec:
        """Return the vector from `start` to the nearest periodic image of `end`."""
        difference = Vec(end[0] - start[0], end[1] - start[1], end[2] - start[2])
        return difference - self._get_image_shift(difference, 0.5)

    def _get_image_shift(self, vector: Vec, bias: float) -> Vec:
        """Return the whole periods in `vector`, rounded down after adding `bias` periods."""
        size, rules, periodic = self.size, self._rules, BoundaryRule.PERIODIC
        return Vec(
            size.x * np.floor(vector.x * (1 / size.x) + bias) if rules[0] == periodic else 0.0,
            size.y * np.floor(vector.y * (1 / size.y) + bias) if rules[1] == periodic else 0.0,
            size.z * np.floor(vector.z * (1 / size.z) + bias) if rules[2] == periodic else 0.0,
        )

    def blocks(self, position: Vec) -> bool:
        """Return whether `position` is behind a wall or inside a solid."""
        is_blocked = self._solids.contains(self, position)
        for axis in range(self.dims):
            if self._rules[axis] >= BoundaryRule.REFLECTING:
                is_blocked |= not self.low[axis] <= position[axis] <= self.high[axis]
        return is_blocked

    def reflect_position(self, position: Vec) -> tuple[Vec, Vec]:
        """Return `position` mirrored at the reflecting edges, and the parity (±1) of each axis."""
        low, high, rules = self.low, self.high, self._rules
        x, parity_x = reflect_coordinate(position.x, low.x, high.x, rules[0])
        y, parity_y = reflect_coordinate(position.y, low.y, high.y, rules[1])
        z, parity_z = reflect_coordinate(position.z, low.z, high.z, rules[2])
        return Vec(x, y, z), Vec(parity_x, parity_y, parity_z)

    def _get_clearance(self, point: Vec) -> float:
        """Return a lower bound on the distance to a solid or a sliding edge. This vectorises."""
        clearance, rules = self._solids.get_clearance(self, point), self._rules
        above, below = point - self.low, self.high - point
        x = min(above.x, below.x) if rules[0] == SLIDING else clearance
        y = min(above.y, below.y) if rules[1] == SLIDING else clearance
        return min(clearance, x, y, min(above.z, below.z) if rules[2] == SLIDING else clearance)

    def find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        """Return the first contact of a segment with a solid, or a reflecting or sliding edge."""
        contact, low, high = make_no_contact(), self.low, self.high
        for axis in range(self.dims):
            step, rule = displacement[axis], self._rules[axis]
            if (rule == REFLECTING or rule == SLIDING) and step != 0:  # noqa: SIM109
                gap = high[axis] - start[axis] if step > 0 else start[axis] - low[axis]
                gap = max(0.0, gap - 1e-12 * (high[axis] - low[axis]))  # a margin for rounding
                if gap <= abs(step):
                    normal = get_axis_vector(axis) * (-1.0 if step > 0 else 1.0)
                    contact = get_earlier_contact(contact, (gap / abs(step), normal, rule))
        solid_contact = self._solids.find_first_contact(self, start, displacement)
        return get_earlier_contact(contact, solid_contact)

    def __repr__(self) -> str:
        spans = ", ".join(f"({self.low[i]:g}, {self.high[i]:g})" for i in range(self.dims))
        return f"Domain({spans}, edges={self.edges}, solids={list(self.solids)})"


class Periodic(Domain):
    """A domain that is periodic along every axis. `extents` and `solids` are as in `Domain`."""

    _compiles_as = Domain

    def __init__(self, *extents: Extent, solids: Sequence[Solid] = ()) -> None:
        super().__init__(*extents, edges="periodic", solids=solids)


def get_axis_vector(axis: int) -> Vec:
    """Return the unit vector along the axis with this index."""
    return Vec(1.0 if axis == 0 else 0.0, 1.0 if axis == 1 else 0.0, 1.0 if axis == 2 else 0.0)
