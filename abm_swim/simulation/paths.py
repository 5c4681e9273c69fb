"""The path that a swimmer follows within one substep, apart from Brownian fluctuations."""

import math
from typing import TYPE_CHECKING, NamedTuple

from abm_swim.engine.vec import Vec
from abm_swim.simulation.rotations import apply_rotation, compute_exact_coefficients, rotate_vector

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer


class SubstepPath(NamedTuple):
    """A screw motion plus a uniform drift, as a function of the fraction of the substep.

    The screw motion is exact for a steady turn, and the drift makes it pass through both ends.

    Attributes:
        start: The position at fraction 0.
        end: The position at fraction 1, before reflecting edges and solids are applied.
        swimming: The swimmer's own velocity at the end, times the substep's duration.
        rotation: The swimmer's own angular velocity, times the substep's duration.
        variance: The variance of each component of the Brownian displacement.
    """

    start: Vec
    end: Vec
    swimming: Vec
    rotation: Vec
    variance: float


def get_substep_path(swimmer: Swimmer, start: Vec) -> SubstepPath:
    """Return the path of a swimmer that has just moved from `start`."""
    dt, rotation = swimmer.episode.substep_duration, swimmer.turning()
    if swimmer.dims == 2:
        rotation = Vec(0, 0, rotation.z)
    variance = 2 * swimmer.diffusivity * dt
    return SubstepPath(start, swimmer.position, swimmer.velocity() * dt, rotation * dt, variance)


def compute_drift(path: SubstepPath) -> Vec:
    """Return the part of the displacement that the screw motion does not account for."""
    return path.end - path.start - _integrate_screw(path, 1.0)


def compute_path_position(path: SubstepPath, drift: Vec, fraction: float) -> Vec:
    """Return the position after `fraction` of the substep."""
    return path.end - drift * (1 - fraction) - _integrate_screw(path, 1 - fraction)


def compute_path_tangent(path: SubstepPath, drift: Vec, fraction: float) -> Vec:
    """Return the derivative of the position with respect to `fraction`."""
    return drift + rotate_vector(path.swimming, path.rotation * (fraction - 1))


def compute_max_speed(path: SubstepPath, drift: Vec) -> float:
    """Return a positive upper bound on the norm of the tangent."""
    return drift.norm() + path.swimming.norm() + 1e-100


def compute_acceleration(path: SubstepPath) -> float:
    """Return the norm of the second derivative of the position, which is constant."""
    return path.rotation.cross(path.swimming).norm()


def compute_max_deviation(path: SubstepPath) -> float:
    """Return a bound on the distance from the chord, exceeded with a probability below 1e-7."""
    return 0.125 * compute_acceleration(path) + 3 * math.sqrt(path.variance)


def _integrate_screw(path: SubstepPath, span: float) -> Vec:
    """Return the displacement of the screw motion in the last `span` of the substep."""
    rotation = path.rotation * -span
    _, b, c = compute_exact_coefficients(rotation)
    return apply_rotation(path.swimming, rotation, b, c) * span
