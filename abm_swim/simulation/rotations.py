"""Rotations by Rodrigues' formula. A rotation vector is the axis times the angle φ."""

import math

from abm_swim.engine.vec import Vec


def apply_rotation(vector: Vec, rotation: Vec, a: float, b: float) -> Vec:
    """Return v + a r × v + b r × (r × v) for v = `vector` and r = `rotation`."""
    return (  # in the form that is shortest in 2D
        vector * (1 - b * rotation.dot(rotation))
        + (rotation * a).cross(vector)
        + rotation * (rotation.dot(vector) * b)
    )


def compute_exact_coefficients(rotation: Vec) -> tuple[float, float, float]:
    """Return sin φ / φ, (1 − cos φ) / φ² and (φ − sin φ) / φ³."""
    squared_angle = rotation.dot(rotation) + 1e-100
    half_angle = 0.5 * math.sqrt(squared_angle)
    sinc = math.sin(half_angle) / half_angle
    a = sinc * math.cos(half_angle)
    return a, 0.5 * sinc * sinc, (1 - a) / squared_angle


def compute_pade_coefficients(rotation: Vec) -> tuple[float, float]:
    """Return the (2, 2) Padé form of the first two: a true rotation, by φ to within φ⁵/720."""
    squared_angle = rotation.dot(rotation)
    even_part = 1 - squared_angle * (1 / 12)
    scale = 1 / (even_part * even_part + 0.25 * squared_angle)
    return even_part * scale, 0.5 * scale


def rotate_vector(vector: Vec, rotation: Vec) -> Vec:
    """Return `vector` rotated by the rotation vector `rotation`."""
    a, b, _ = compute_exact_coefficients(rotation)
    return apply_rotation(vector, rotation, a, b)
