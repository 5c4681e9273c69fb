"""Conversion of a user's initial values and steady sources to arrays on a chemical's grid."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.fields.chemical.grid import Grid
from abm_swim.fields.chemical.solids import Solids
from abm_swim.fields.chemical.stencils import Stencil
from abm_swim.fields.sampling import sample
from abm_swim.geometry.balls import Ball
from abm_swim.support.limits import require_number
from abm_swim.support.usercode import get_signature

Profile = ArrayLike | Callable[[Vec], float] | Field
Source = tuple[Ball | Sequence[float], float]  # a ball or a point, and its amount per unit of time
POINTS_PER_CELL = 3  # along each direction of the surface of a source
MAX_SURFACE_POINTS = 20_000
SURFACE_RADIUS_FACTOR = 1 + 1e-6  # puts the points outside a solid ball


def validate_profile(name: str, profile: Profile, shape: tuple[int, ...]) -> Profile:
    """Validate what can be validated of `profile` without a domain.

    Args:
        name: The parameter's name, for error messages.
        profile: A number, an array, a field or a function of the position.
        shape: The shape of the grid.

    Returns:
        A field or a function unchanged, and anything else as a new array.

    Raises:
        InputError: `profile` has the wrong shape, arguments or values.
    """
    if isinstance(profile, Field):
        return profile
    if callable(profile):
        try:
            get_signature(profile).bind("position")
        except TypeError:
            raise InputError(
                f"The function {name} must take one argument, the position, as in "
                "`lambda position: math.exp(-position.x)`."
            ) from None
        return profile
    try:
        array = np.array(profile)
    except ValueError:  # rows of different lengths
        array = np.array(None)
    if array.dtype.kind not in "biuf" or array.shape not in ((), shape):
        given = f"has shape {array.shape}" if array.dtype.kind in "biuf" else f"is {profile!r:.80}"
        raise InputError(
            f"{name} {given}, but must be a number, a function of the position, or an array of "
            f"numbers with the grid's shape {shape}, whose first index is x."
        )
    is_invalid = ~(np.isfinite(array) & (array >= 0))
    if is_invalid.any():
        index = tuple(np.argwhere(is_invalid)[0].tolist())
        raise InputError(
            f"{name} is {array[index]}{f' in cell {index}' if index else ''}, but must be a "
            "finite number ≥ 0."
        )
    array = array.astype(float)
    array.flags.writeable = False  # changing it in place would have no effect
    return array


def evaluate_profile(name: str, profile: Profile, grid: Grid) -> np.ndarray:
    """Return the value of a validated `profile` in each cell, and 0 in solid cells."""
    if isinstance(profile, Field) or callable(profile):
        points = np.stack(np.meshgrid(*grid.get_centers(), indexing="ij"), axis=-1)[grid.is_fluid]
        values = np.zeros(grid.shape)
        if isinstance(profile, Field):
            values[grid.is_fluid] = sample(profile, points)[0]
        else:
            values[grid.is_fluid] = [_call_profile(name, profile, p) for p in points.tolist()]
        profile = validate_profile(name, values, grid.shape)
    return np.where(grid.is_fluid, np.asarray(profile), 0.0)


def _call_profile(name: str, function: Callable[[Vec], float], point: list[float]) -> float:
    value = function(Vec(*point))
    try:
        return float(value)
    except TypeError, ValueError:
        raise InputError(
            f"The function {name} returned {value!r:.80} at {tuple(point)}, but must return one "
            "number."
        ) from None


def validate_sources(sources: Sequence[Source], dims: int) -> tuple[tuple[Ball, float], ...]:
    """Return `sources` as pairs of a ball and a rate. A point has the radius 0.

    Raises:
        InputError: An entry is not such a pair, or a rate is negative.
    """
    try:
        pairs = [(location, rate) for location, rate in sources]
    except TypeError, ValueError:
        pairs = [((), 0.0)]
    if not all(isinstance(where, Ball) or np.shape(where) in ((dims,), (3,)) for where, _ in pairs):
        raise InputError(
            f"sources is {sources!r:.200}, but must be a list of pairs (location, rate), where a "
            f"location is a Ball or a point with {dims} coordinates."
        )
    for _, rate in pairs:
        require_number("The rate of a source", rate, ge=0)
    return tuple(
        (Ball(where.center, where.radius) if isinstance(where, Ball) else Ball(where), float(rate))
        for where, rate in pairs
    )


def compute_source_rates(
    sources: Sequence[tuple[Ball, float]], grid: Grid, stencil: Stencil, solids: Solids | None
) -> np.ndarray:
    """Return the concentration that `sources` add to each cell in a unit of time.

    Raises:
        InputError: No part of a source is in the fluid.
    """
    amounts = np.zeros(math.prod(grid.padded_shape))
    for ball, rate in sources:
        points = _sample_surface(ball, grid)
        is_inside = (points >= grid.low) & (points <= grid.low + grid.spacing * grid.shape)
        points = points[(is_inside | grid.is_periodic).all(axis=1)]
        positions = [Vec(*point) for point in points.tolist()]
        if solids is not None:
            positions = list(itertools.filterfalse(solids.contains, positions))
        if not positions or (grid.dims == 2 and ball.center.z):
            raise InputError(
                f"The source at {tuple(ball.center)} with radius {ball.radius:g} is outside the "
                "domain's box or inside a solid. For a solid ball that releases a chemical, give "
                "that Ball as the location."
            )
        for position in positions:
            stencil.scatter(amounts, stencil.compute_weights(position), rate / len(positions))
    return grid.fold_ghosts(amounts) / grid.cell_volume


def _sample_surface(ball: Ball, grid: Grid) -> np.ndarray:
    """Return evenly spaced points on the circle or the sphere, or the centre of a point."""
    center = np.array(ball.center[: grid.dims])
    if ball.radius == 0:
        return center[None]
    circle_count = math.ceil(math.tau * ball.radius / grid.spacing.min() * POINTS_PER_CELL)
    count = 4 * min(MAX_SURFACE_POINTS // 4, 4 + circle_count ** (grid.dims - 1) // 4)
    fractions = (np.arange(count) + 0.5) / count
    if grid.dims == 2:
        directions = [np.cos(math.tau * fractions), np.sin(math.tau * fractions)]
    else:  # a Fibonacci lattice
        z, angles = 1 - 2 * fractions, math.pi * (1 + math.sqrt(5)) * np.arange(count)
        directions = [np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z]
    return center + ball.radius * SURFACE_RADIUS_FACTOR * np.column_stack(directions)
