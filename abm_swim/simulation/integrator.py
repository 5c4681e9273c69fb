"""The stochastic Heun integrator for swimming, advection and Brownian noise."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from abm_swim.engine.vec import Vec
from abm_swim.simulation.rotations import (
    apply_rotation,
    compute_exact_coefficients,
    compute_pade_coefficients,
)

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

Rates = tuple[Vec, Vec, Vec]  # the swimming velocity, the fluid's velocity, the angular velocity
type RateFunction = Callable[[Swimmer], Rates]


def integrate_heun_step(swimmer: Swimmer, dt: float) -> None:
    """Integrate dx = (u + v) dt + √(2D) dW, and a frame that rotates at Ω + ω/2 with noise.

    The frame is only ever rotated, so it stays orthonormal. In still water the step follows
    the screw motion of its mean rotation, which is exact if the swimmer's own rates are steady.

    Args:
        swimmer: The swimmer, whose position, frame and time are updated.
        dt: The duration of the step.
    """
    start, heading, normal = swimmer.position, swimmer._heading, swimmer._normal
    translational_noise, rotational_noise = _sample_brownian_increments(swimmer, dt)
    if swimmer.model._has_solids:  # which reflect noise, but deflect the rest of the motion
        swimmer.episode.brownian_displacement += translational_noise
    if swimmer.model._has_forces:  # constant during a step, so they enter as the noise does
        translational_noise += swimmer._force * (swimmer.mobility * dt)
        torque = swimmer._torque if swimmer.dims == 3 else Vec(0, 0, swimmer._torque.z)
        rotational_noise += torque * (swimmer.rotational_mobility * dt)
    own_velocity, flow_velocity, angular_velocity = swimmer.model._evaluate_rates(swimmer)
    predictor, is_still = angular_velocity * dt + rotational_noise, swimmer.model.fields.flow.still
    # Rotations in a flow are small, so there the Taylor coefficients suffice.
    predictor_a, predictor_b = compute_pade_coefficients(predictor) if is_still else (1.0, 0.5)
    swimmer.position = start + (own_velocity + flow_velocity) * dt + translational_noise
    swimmer.time += dt
    _rotate_frame(swimmer, heading, normal, predictor, predictor_a, predictor_b)

    next_own_velocity, next_flow_velocity, next_angular_velocity = swimmer.model._evaluate_rates(
        swimmer
    )
    rotation = (angular_velocity + next_angular_velocity) * (0.5 * dt) + rotational_noise
    if is_still:
        a, b, c = compute_exact_coefficients(rotation)
        unrotated = apply_rotation(next_own_velocity, predictor, -predictor_a, predictor_b)
        mean_velocity = apply_rotation((own_velocity + unrotated) * 0.5, rotation, b, c)
    else:
        a, b = compute_pade_coefficients(rotation)
        mean_velocity = (
            own_velocity + flow_velocity + next_own_velocity + next_flow_velocity
        ) * 0.5
    swimmer.position = start + mean_velocity * dt + translational_noise
    _rotate_frame(swimmer, heading, normal, rotation, a, b)


def evaluate_sphere_rates(swimmer: Swimmer) -> Rates:
    """Return the rates of a body that only vorticity rotates."""
    flow, location, time = swimmer.model.fields.flow, swimmer.location, swimmer.time
    angular_velocity = swimmer.turning() + flow.vorticity(location, time) * 0.5
    if swimmer.dims == 2:
        angular_velocity = Vec(0, 0, angular_velocity.z)
    return swimmer.velocity(), flow.velocity(location, time), angular_velocity


def evaluate_spheroid_rates(swimmer: Swimmer) -> Rates:
    """Return the rates with Jeffery's term Λ p × E p, for the heading p and the strain rate E."""
    own_velocity, flow_velocity, angular_velocity = evaluate_sphere_rates(swimmer)
    heading = swimmer._heading
    strain = swimmer.model.fields.flow._apply_strain(swimmer.location, swimmer.time, heading)
    rotation = heading.cross(strain) * swimmer._get_shape_factor()
    if swimmer.dims == 2:
        rotation = Vec(0, 0, rotation.z)
    return own_velocity, flow_velocity, angular_velocity + rotation


def is_turning_out_of_plane(swimmer: Swimmer) -> bool:
    """Return whether a 2D swimmer pitches without yawing. Rolling about its heading is allowed."""
    if swimmer.dims == 3:
        return False
    turning = swimmer.turning()
    pitch_rate, roll_rate = turning.dot(swimmer.normal), turning.dot(swimmer._heading)
    return turning.z == 0 and abs(pitch_rate) > 1e-6 * abs(roll_rate)


def _sample_brownian_increments(swimmer: Swimmer, dt: float) -> tuple[Vec, Vec]:
    """Return the Brownian displacement and rotation vector of one step."""
    if swimmer.diffusivity + swimmer.rotational_diffusivity == 0:
        return Vec(), Vec()
    variance = 2 * dt * swimmer.diffusivity
    angle_variance = 2 * dt * swimmer.rotational_diffusivity
    x, y = swimmer.rng.normal_pair(variance)
    about_z, about_x = swimmer.rng.normal_pair(angle_variance)
    if swimmer.dims == 2:
        return Vec(x, y), Vec(0, 0, about_z)
    z, about_y = swimmer.rng.normal_pair(1.0)
    displacement = Vec(x, y, z * math.sqrt(variance))
    return displacement, Vec(about_x, about_y * math.sqrt(angle_variance), about_z)


def _rotate_frame(
    swimmer: Swimmer, heading: Vec, normal: Vec, rotation: Vec, a: float, b: float
) -> None:
    swimmer._heading = apply_rotation(heading, rotation, a, b)
    if swimmer.dims == 3:
        swimmer._normal = apply_rotation(normal, rotation, a, b)
