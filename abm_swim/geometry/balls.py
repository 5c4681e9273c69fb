"""Discs and spheres, as targets and as solids."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, override

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.geometry.contact import (
    Contact,
    get_earlier_contact,
    make_no_contact,
    make_solid_contact,
)

if TYPE_CHECKING:
    from abm_swim.geometry.domain import Domain

SURFACE_MARGIN = 1e-9  # relative to the radius; rounding must not move a contact across a surface


class Ball(Part):
    """A disc in 2D, a sphere in 3D: a solid in a `Domain`, or the target of a model.

    Args:
        center: The position of its centre.
        radius: Its radius.
    """

    _is_model_level = True
    center: Vec = Vec()
    radius: float = param(0.0, ge=0)

    def __init__(self, center: Sequence[float] = Vec(), radius: float = 0.0) -> None:
        super().__init__(center=center, radius=radius)


class SolidSet(Part):
    """The solids of a domain, which supplies their periodic images. This base class is empty."""

    _is_model_level = True

    def contains(self, domain: Domain, point: Vec) -> bool:
        """Return whether `point` is inside a solid."""
        return False

    def find_first_contact(self, domain: Domain, start: Vec, displacement: Vec) -> Contact:
        """Return the first contact of the segment with a solid."""
        return make_no_contact()

    def get_clearance(self, domain: Domain, point: Vec) -> float:
        """Return a lower bound on the distance from `point` to a solid. This vectorises."""
        return math.inf


class SolidUnion(SolidSet):
    """The solids of two sets."""

    first: SolidSet
    second: SolidSet

    @override
    def contains(self, domain: Domain, point: Vec) -> bool:
        return self.first.contains(domain, point) or self.second.contains(domain, point)

    @override
    def find_first_contact(self, domain: Domain, start: Vec, displacement: Vec) -> Contact:
        return get_earlier_contact(
            self.first.find_first_contact(domain, start, displacement),
            self.second.find_first_contact(domain, start, displacement),
        )

    @override
    def get_clearance(self, domain: Domain, point: Vec) -> float:
        first = self.first.get_clearance(domain, point)
        return min(first, self.second.get_clearance(domain, point))


class BallSet(SolidSet):
    """Solid balls."""

    balls: np.ndarray  # one row for each ball: x, y, z, radius
    bounding_ball: Ball

    def __init__(self, balls: Sequence[Ball]) -> None:
        rows = np.array([[*ball.center, ball.radius] for ball in balls])
        center = 0.5 * (rows[:, :3].min(axis=0) + rows[:, :3].max(axis=0))
        radius = (np.linalg.norm(rows[:, :3] - center, axis=1) + rows[:, 3]).max()
        super().__init__(balls=rows, bounding_ball=Ball(center, radius * (1 + 2 * SURFACE_MARGIN)))

    @override
    def get_clearance(self, domain: Domain, point: Vec) -> float:
        bounding_ball = self.bounding_ball
        return domain.separation(bounding_ball.center, point).norm() - bounding_ball.radius

    @override
    def contains(self, domain: Domain, point: Vec) -> bool:
        is_inside = False
        for index in range(len(self.balls)):
            offset = self._get_offset(domain, index, point)
            is_inside |= offset.dot(offset) < self.balls[index, 3] ** 2
        return is_inside

    @override
    def find_first_contact(self, domain: Domain, start: Vec, displacement: Vec) -> Contact:
        contact, squared_length = make_no_contact(), displacement.dot(displacement)
        for index in range(len(self.balls)):
            offset, radius = self._get_offset(domain, index, start), self.balls[index, 3]
            # (a + b)² ≤ 1.1 a² + 11 b², which needs no square root.
            if offset.dot(offset) <= 1.1 * radius**2 + 11 * squared_length and radius > 0:
                # The two ends of the segment can be nearest to different periodic images.
                other_offset = self._get_offset(domain, index, start + displacement) - displacement
                for image_offset in (offset, other_offset):
                    ball_contact = _find_ball_contact(image_offset, displacement, radius)
                    contact = get_earlier_contact(contact, ball_contact)
        return contact

    def _get_offset(self, domain: Domain, index: int, point: Vec) -> Vec:
        center = Vec(self.balls[index, 0], self.balls[index, 1], self.balls[index, 2])
        return domain.separation(center, point)


def _find_ball_contact(offset: Vec, displacement: Vec, radius: float) -> Contact:
    """Return the contact of a segment that starts at `offset` from the centre of a ball."""
    radius *= 1 + SURFACE_MARGIN
    approach, squared_length = -offset.dot(displacement), displacement.dot(displacement)
    discriminant = approach**2 - squared_length * (offset.dot(offset) - radius**2)
    if approach <= 1e-12 * radius * math.sqrt(squared_length) or discriminant <= 0:
        return make_no_contact()
    fraction = max(0.0, (offset.dot(offset) - radius**2) / (approach + math.sqrt(discriminant)))
    return make_solid_contact(fraction, (offset + displacement * fraction).unit())
