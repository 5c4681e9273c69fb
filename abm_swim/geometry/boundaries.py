"""Boundary rules, shared by the edges of a domain, the edges of a grid and solids."""

import enum
from collections.abc import Mapping, Sequence

import numpy as np

from abm_swim.errors import make_unknown_name_error


class BoundaryRule(enum.IntEnum):
    """What happens to a swimmer that reaches a boundary."""

    OPEN = 0  # it passes; a grid holds its edge values
    PERIODIC = 1
    REFLECTING = 2  # its position and heading are mirrored
    ABSORBING = 3  # it stops and is lost
    SLIDING = 4  # it keeps the tangential part of its velocity


# The names that users give for the edges of a domain, the edges of a grid and the end of a grid's
# time axis.
DOMAIN_EDGE_RULES = {
    "open": BoundaryRule.OPEN,
    "periodic": BoundaryRule.PERIODIC,
    "reflecting": BoundaryRule.REFLECTING,
    "absorbing": BoundaryRule.ABSORBING,
    "sliding": BoundaryRule.SLIDING,
}
GRID_EDGE_RULES = {
    "end": BoundaryRule.ABSORBING,
    "wall": BoundaryRule.SLIDING,
    "hold": BoundaryRule.OPEN,
    "periodic": BoundaryRule.PERIODIC,
}
GRID_TIME_RULES = {
    "end": BoundaryRule.ABSORBING,
    "hold": BoundaryRule.OPEN,
    "loop": BoundaryRule.PERIODIC,
}


def parse_rules(
    label: str, names: Sequence[str], rules: Mapping[str, BoundaryRule]
) -> tuple[int, ...]:
    """Return the rule of each name as a plain int, or raise `InputError` for an unknown `label`."""
    for name in names:
        if name not in list(rules):
            raise make_unknown_name_error(label, name, rules)
    return tuple(int(rules[name]) for name in names)


def reflect_coordinate(x: float, low: float, high: float, rule: int) -> tuple[float, float]:
    """Return `x` mirrored into [low, high] if `rule` reflects, and the parity (±1) of that."""
    if rule != BoundaryRule.REFLECTING or low <= x <= high:
        return x, 1.0
    reflection_count = np.floor((x - low) / (high - low))
    is_odd = reflection_count - 2 * np.floor(reflection_count / 2)
    remainder = x - low - reflection_count * (high - low)
    x = high - remainder if is_odd else low + remainder
    return (low if x < low else high if x > high else x), 1 - 2 * is_odd
