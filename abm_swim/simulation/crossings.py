"""The first crossing of the target or an absorbing plane along the path of a substep.

Surfaces are indexed: 2 × axis for a low plane, 2 × axis + 1 for a high plane, and 2 × dims for
the target. The clearance is the signed distance to a surface, positive before the crossing.
"""

import math
from typing import TYPE_CHECKING

from abm_swim.engine.stream import Stream
from abm_swim.engine.vec import Vec
from abm_swim.geometry.contact import apply_parity
from abm_swim.geometry.domain import get_axis_vector
from abm_swim.simulation.paths import (
    SubstepPath,
    compute_acceleration,
    compute_drift,
    compute_max_deviation,
    compute_max_speed,
    compute_path_position,
    compute_path_tangent,
)

if TYPE_CHECKING:
    from abm_swim.simulation.environment import Environment
    from abm_swim.simulation.swimmer import Swimmer

MAX_ITERATIONS = 100_000
# The fraction of the substep (infinite without a crossing), the position and the surface's index.
Crossing = tuple[float, Vec, int]


def may_cross_surface(model: Environment, path: SubstepPath, include_target: bool) -> bool:
    """Return False if `path` cannot reach a surface. This test is cheap and vectorises."""
    start, end, margin = path.start, path.end, compute_max_deviation(path)
    is_near = False
    if model._has_absorbing_planes:
        low, high = model._absorbing_low, model._absorbing_high
        is_near = _is_near_plane(start.x, end.x, low.x + margin, high.x - margin)
        is_near |= _is_near_plane(start.y, end.y, low.y + margin, high.y - margin)
        if model.domain.dims == 3:
            is_near |= _is_near_plane(start.z, end.z, low.z + margin, high.z - margin)
    if model._has_target:
        chord, reach = end - start, model.target.radius + margin
        offset, squared_length = (
            model.domain.separation(start, model.target.center),
            chord.dot(chord),
        )
        fraction = offset.dot(chord) / (squared_length + 1e-100)
        gap = offset - chord * (0.0 if fraction < 0 else 1.0 if fraction > 1 else fraction)
        is_near_target = gap.dot(gap) <= reach * reach
        # Any other periodic image is at least half a period from the start.
        free_length = model._half_period - reach
        is_near_target |= (free_length <= 0) | (squared_length >= free_length * free_length)
        is_near |= include_target & is_near_target
    if model._has_reflecting_edges and (model._has_target or model._has_absorbing_planes):
        is_near |= model.domain.reflect_position(end)[0] != end
    return is_near


def _is_near_plane(start: float, end: float, low: float, high: float) -> bool:
    return (start < low) | (end < low) | (start > high) | (end > high)


def find_first_crossing(swimmer: Swimmer, path: SubstepPath, include_target: bool) -> Crossing:
    """Return the first crossing on `path`, which is random if the swimmer diffuses."""
    model = swimmer.model
    first_surface = 0 if model._has_absorbing_planes else 2 * swimmer.dims
    surfaces = (first_surface, 2 * swimmer.dims + (1 if include_target else 0))
    if path.variance > 0:
        return _sample_brownian_crossing(model, swimmer.rng, path, surfaces)
    return _find_smooth_crossing(model, path, surfaces)


def get_clearance(model: Environment, surface: int, position: Vec) -> tuple[float, Vec]:
    """Return the clearance of a surface, and its gradient, at a position on an unreflected path."""
    position, parity = model.domain.reflect_position(position)
    if surface == 2 * model.domain.dims:
        offset = model.domain.separation(model.target.center, position)
        return offset.norm() - model.target.radius, apply_parity(offset.unit(), parity)
    axis = surface // 2
    normal = apply_parity(get_axis_vector(axis), parity)
    if surface % 2 == 0:
        return position[axis] - model._absorbing_low[axis], normal
    return model._absorbing_high[axis] - position[axis], -normal


def _find_smooth_crossing(
    model: Environment, path: SubstepPath, surfaces: tuple[int, int]
) -> Crossing:
    """Find the crossing by conservative advancement, which converges quadratically."""
    drift, acceleration = compute_drift(path), compute_acceleration(path)
    max_speed = compute_max_speed(path, drift)
    tolerance = 1e-11 * max_speed + 1e-14 * path.end.norm()
    fraction, position = 0.0, path.start
    for _ in range(MAX_ITERATIONS):
        tangent, step = compute_path_tangent(path, drift, fraction), math.inf
        for surface in range(surfaces[0], surfaces[1]):
            clearance, normal = get_clearance(model, surface, position)
            if clearance < -tolerance:
                return fraction, position, surface
            if clearance > max_speed:
                continue
            # The clearance is convex, so it stays above gap + rate × step − acceleration × step²/2.
            gap, rate = clearance + 2 * tolerance, tangent.dot(normal)
            root = math.sqrt(rate * rate + 2 * acceleration * gap)
            if rate < 0:
                step = min(step, 2 * gap / (root - rate))
            elif acceleration > 0:
                step = min(step, (root + rate) / acceleration)
            if model._has_reflecting_edges or model._half_period < math.inf:
                # That bound ignores the other images of the surface, which are no nearer.
                step = min(step, max(gap, 0.05 * model._crossing_scale) / max_speed)
        fraction += step
        if not fraction <= 1:
            break
        position = compute_path_position(path, drift, fraction)
    return math.inf, path.end, 0


def _sample_brownian_crossing(
    model: Environment, rng: Stream, path: SubstepPath, surfaces: tuple[int, int]
) -> Crossing:
    """Sample the Brownian bridge in segments that are short enough for surfaces to be flat."""
    drift, variance, scale = compute_drift(path), path.variance, model._crossing_scale
    max_speed = compute_max_speed(path, drift)
    min_step = min(scale * scale / (16 * variance), 0.2 * scale / max_speed)
    min_step = max(min(min_step, 0.1 / (path.rotation.norm() + 1e-100)), 1e-9)
    fraction, position, fluctuation = 0.0, path.start, Vec()
    while fraction < 1:
        nearest = math.inf
        for surface in range(surfaces[0], surfaces[1]):
            clearance = get_clearance(model, surface, position)[0]
            if clearance <= 0:
                return fraction, position, surface
            nearest = min(nearest, clearance)
        step = max(min_step, min(nearest * nearest / (36 * variance), 0.5 * nearest / max_speed))
        next_fraction, next_position = min(1.0, fraction + step), path.end
        step = next_fraction - fraction
        if next_fraction < 1:
            decay = (1 - next_fraction) / (1 - fraction)
            x, y = rng.normal_pair(variance * step * decay)
            z = rng.normal_pair(variance * step * decay)[0] if model.domain.dims == 3 else 0.0
            fluctuation = fluctuation * decay + Vec(x, y, z)
            next_position = compute_path_position(path, drift, next_fraction) + fluctuation
        earliest, crossed_surface = math.inf, 0
        for surface in range(surfaces[0], surfaces[1]):
            before = get_clearance(model, surface, position)[0]
            after = get_clearance(model, surface, next_position)[0]
            passage = _sample_passage_fraction(rng, before, after, variance * step)
            if passage < earliest:
                earliest, crossed_surface = passage, surface
        if earliest <= 1:
            position = position + (next_position - position) * earliest
            clearance, normal = get_clearance(model, crossed_surface, position)
            return fraction + step * earliest, position - normal * clearance, crossed_surface
        fraction, position = next_fraction, next_position
    return math.inf, path.end, 0


def _sample_passage_fraction(rng: Stream, before: float, after: float, variance: float) -> float:
    """Sample when a 1D Brownian bridge from `before` > 0 to `after` first reaches 0.

    Args:
        rng: The swimmer's random generator.
        before: The value at fraction 0.
        after: The value at fraction 1.
        variance: The variance of the unconditioned increment.

    Returns:
        A fraction f for which f / (1 − f) is inverse Gaussian, or infinity without a passage.
    """
    exponent = 2 * before * after / (variance + 1e-300)
    if exponent > 0 and (exponent > 40 or rng.random() >= math.exp(-exponent)):
        return math.inf
    # The transformation method of Michael, Schucany and Haas, in a form without cancellation.
    w = rng.normal() ** 2 / (abs(exponent) + 1e-100)
    ratio = 1 + w + math.sqrt(w * (w + 2))
    factor = ratio if rng.random() * (1 + ratio) < ratio else 1 / ratio
    return before / (before + abs(after) * factor)
