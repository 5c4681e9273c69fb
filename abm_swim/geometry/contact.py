"""The contact routine, which turns contacts with any obstacle into sliding or reflection."""

import math
from typing import Protocol

from abm_swim.engine.vec import Vec
from abm_swim.geometry.boundaries import BoundaryRule

SLIDING, REFLECTING = int(BoundaryRule.SLIDING), int(BoundaryRule.REFLECTING)
MAX_SLIDING_CONTACTS = 64
MAX_REFLECTIONS = 1000
# From the second contact on, a slide leaves the surface at this slope. On a concave surface the
# exact tangent would touch again at once and make no progress.
DEPARTURE_SLOPE = 0.02
CORNER_FRACTION = 1e-6  # two contacts within this fraction of a displacement are at one corner
SMOOTH_COSINE = 0.95  # of the angle between two normals of one smooth surface
MAX_CREASES = 3  # for one displacement; with more, three surfaces block it

# The fraction of a displacement that is free (infinite without a contact), the unit normal that
# points into the fluid (zero if the start is inside the obstacle), and the `BoundaryRule`.
Contact = tuple[float, Vec, int]


class Obstacle(Protocol):
    """Anything that the contact routine can move a point along."""

    def find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        """Return the first contact on the segment. The point of contact must be in the fluid."""


def make_solid_contact(fraction: float, normal: Vec) -> Contact:
    """Return a contact with a surface along which swimmers slide."""
    return fraction, normal, SLIDING


def make_no_contact() -> Contact:
    """Return the result for a segment that touches nothing."""
    return make_solid_contact(math.inf, Vec())


def get_earlier_contact(first: Contact, second: Contact) -> Contact:
    """Return the contact that has the smaller fraction."""
    return first if first[0] <= second[0] else second


def resolve_displacement(
    obstacle: Obstacle, start: Vec, displacement: Vec, time: float, is_brownian: bool
) -> tuple[Vec, Vec, Vec]:
    """Move a point by `displacement` without entering `obstacle`.

    Swimming and advection slide along solids. A Brownian displacement is reflected specularly,
    which preserves a uniform density for any shape and step length.

    Args:
        obstacle: The solids and walls.
        start: A point in the fluid.
        displacement: The displacement in the absence of obstacles.
        time: The time at which moving obstacles are evaluated.
        is_brownian: Whether the displacement is thermal noise.

    Returns:
        The end point, the parity (±1 for each axis) of the reflections at reflecting edges,
        and the normal of the last solid that was touched, which is zero if none was.
    """
    position, remainder, parity = start, displacement, Vec(1.0, 1.0, 1.0)
    last_normal, remaining_fraction, crease_count = Vec(), 1.0, 0
    for _ in range(MAX_REFLECTIONS if is_brownian else MAX_SLIDING_CONTACTS):
        fraction, normal, rule = obstacle.find_first_contact(position, remainder, time)
        if fraction > 1:
            return position + remainder, parity, last_normal
        if normal.dot(normal) == 0:
            return position, parity, -remainder.unit()
        position, remainder = position + remainder * fraction, remainder * (1 - fraction)
        remaining_fraction *= 1 - fraction
        approach = remainder.dot(normal)
        if rule == REFLECTING:
            remainder = remainder - normal * (2 * approach)
            parity = parity - apply_parity(apply_parity(normal, normal), parity) * 2
            continue
        if is_brownian:
            remainder = remainder - normal * (2 * approach) if approach < 0 else -remainder
        else:
            drift = apply_parity(displacement, parity) * remaining_fraction
            # Repeated contacts with one smooth surface accumulate their departure slopes.
            slide = remainder if normal.dot(last_normal) > SMOOTH_COSINE else drift
            slide = slide - normal * min(slide.dot(normal), 0.0)
            if slide.dot(drift) <= 0:
                return position, parity, normal
            if last_normal.dot(last_normal) > 0:
                slide = slide + normal * (DEPARTURE_SLOPE * slide.norm())
            is_corner = fraction < CORNER_FRACTION or slide.dot(remainder) <= 0
            if is_corner and slide.dot(last_normal) < 0:
                # Both surfaces block it, so it follows their crease, which in 2D is a point.
                crease, crease_count = last_normal.cross(normal).unit(), crease_count + 1
                slide = crease * drift.dot(crease)
                if slide.dot(slide) == 0 or crease_count > MAX_CREASES:
                    return position, parity, normal
            remainder = slide
        last_normal = normal
    if is_brownian:  # rejecting the whole displacement keeps the density uniform
        return start, Vec(1.0, 1.0, 1.0), last_normal
    return position, parity, last_normal


def apply_parity(vector: Vec, parity: Vec) -> Vec:
    """Return `vector` with each component multiplied by that of `parity`."""
    return Vec(vector.x * parity.x, vector.y * parity.y, vector.z * parity.z)
