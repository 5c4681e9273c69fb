"""Events between readings: arrival, absorption, and leaving the region where fields are defined."""

import math
from typing import TYPE_CHECKING

from abm_swim.engine.vec import Vec
from abm_swim.geometry.balls import SURFACE_MARGIN
from abm_swim.geometry.contact import apply_parity
from abm_swim.simulation.crossings import find_first_crossing
from abm_swim.simulation.episode import Outcome, Status
from abm_swim.simulation.paths import SubstepPath
from abm_swim.simulation.rotations import rotate_vector

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

REGION_SAMPLES_PER_BOX = 256  # `covers` is sampled this finely along a path
MAX_REGION_SAMPLES = 10_000
BISECTION_COUNT = 40


def is_arrival_pending(swimmer: Swimmer) -> bool:
    """Return whether an arrival between readings would change the episode."""
    protocol = swimmer.model.protocol
    is_relevant = protocol.stop_on_arrival | math.isnan(swimmer.episode.arrival_time)
    return is_relevant & (not protocol.arrival_at_readings)


def check_event_hooks(swimmer: Swimmer) -> None:
    """Test `arrived()` and `lost()` at the end of a substep."""
    if is_arrival_pending(swimmer) and swimmer.arrived():
        _record_arrival(swimmer, swimmer.time)
    if swimmer.lost() and swimmer.episode.status == Status.SWIMMING:
        _stop_swimmer(swimmer, Outcome.LOST, swimmer.time)


def _record_arrival(swimmer: Swimmer, time: float) -> None:
    if math.isnan(swimmer.episode.arrival_time):
        swimmer.episode.arrival_time = time - swimmer.episode.start_time
    if swimmer.model.protocol.stop_on_arrival:
        _stop_swimmer(swimmer, Outcome.ARRIVED, time)


def _stop_swimmer(swimmer: Swimmer, outcome: int, time: float) -> None:
    episode = swimmer.episode
    episode.status, episode.outcome, episode.end_time = Status.STOPPED, outcome, time


def mirror_frame(swimmer: Swimmer, parity: Vec) -> None:
    """Apply reflections with this `parity` to the swimmer's heading and normal."""
    swimmer._heading = apply_parity(swimmer._heading, parity)
    if swimmer.dims == 3:
        swimmer._normal = apply_parity(swimmer._normal, parity)


def process_crossings(swimmer: Swimmer, path: SubstepPath, may_be_obstructed: bool) -> None:
    """Record an arrival on `path`, and stop the swimmer at a crossing that ends its episode.

    Args:
        swimmer: A swimmer with the time and frame of the end of `path`. Unless it is stopped,
            it keeps these, and the caller sets its position.
        path: The path of its latest substep.
        may_be_obstructed: Whether `path` ignores solids, so that one can hide a crossing.
    """
    model, episode = swimmer.model, swimmer.episode
    end_time, heading, normal = swimmer.time, swimmer._heading, swimmer._normal
    include_target = model._has_target and is_arrival_pending(swimmer)
    while True:
        fraction, position, surface = find_first_crossing(swimmer, path, include_target)
        if fraction > 1:
            return
        position, parity = model.domain.reflect_position(position)
        is_target, is_solid = surface == 2 * swimmer.dims, False
        if is_target:
            position, is_solid = _snap_to_target(swimmer, position)
        if may_be_obstructed and not is_solid:
            offset = position - path.start
            if model.find_first_contact(path.start, offset, end_time)[0] < 1 - 1e-6:
                return
        swimmer.position = _clamp_to_absorbing_box(swimmer, position)
        swimmer.time = end_time - (1 - fraction) * episode.substep_duration
        swimmer._heading = rotate_vector(heading, path.rotation * (fraction - 1))
        if swimmer.dims == 3:
            swimmer._normal = rotate_vector(normal, path.rotation * (fraction - 1))
        mirror_frame(swimmer, parity)
        if not is_target:
            _stop_swimmer(swimmer, Outcome.LOST, swimmer.time)
        elif swimmer.arrived():  # a subclass can require more than reaching the target
            _record_arrival(swimmer, swimmer.time)
        swimmer.time = end_time
        if episode.status == Status.STOPPED:
            return
        swimmer._heading, swimmer._normal, include_target = heading, normal, False
        if not model._has_absorbing_planes:
            return


def _snap_to_target(swimmer: Swimmer, position: Vec) -> tuple[Vec, bool]:
    """Return a point just inside the target, or just outside if it is solid, and if it is."""
    model = swimmer.model
    offset, radius = model.domain.separation(model.target.center, position), model.target.radius
    if offset.norm() < (1 - 1e-6) * radius:  # the substep began inside
        return position, False
    margin = offset.unit() * (SURFACE_MARGIN * radius)
    position = position - offset + offset.unit() * radius
    is_solid = model.domain.blocks(position - margin) and not model.domain.blocks(position + margin)
    return (position + margin if is_solid else position - margin), is_solid


def _clamp_to_absorbing_box(swimmer: Swimmer, position: Vec) -> Vec:
    low, high = swimmer.model._absorbing_low, swimmer.model._absorbing_high
    return Vec(
        min(max(position.x, low.x), high.x),
        min(max(position.y, low.y), high.y),
        min(max(position.z, low.z), high.z),
    )


def process_region_exit(swimmer: Swimmer, start: Vec) -> None:
    """Stop a swimmer that has moved from `start` where it first left the fields' valid region."""
    displacement, dt = swimmer.position - start, swimmer.episode.substep_duration
    size = swimmer.model.domain.size
    samples = displacement.norm() * REGION_SAMPLES_PER_BOX / min(size.x, size.y)
    sample_count = (
        1 + int(min(samples, MAX_REGION_SAMPLES)) if swimmer.model._has_custom_edges else 1
    )
    for index in range(sample_count):
        inside, outside = index / sample_count, (index + 1) / sample_count
        if not _is_covered(swimmer, displacement, outside):
            for _ in range(BISECTION_COUNT):
                middle = 0.5 * (inside + outside)
                if _is_covered(swimmer, displacement, middle):
                    inside = middle
                else:
                    outside = middle
            position = start + displacement * inside
            is_free = not swimmer.model.is_blocked(position, swimmer.time)
            swimmer.position = position if is_free else start
            _stop_swimmer(swimmer, Outcome.LOST, swimmer.time - (1 - inside) * dt)
            return


def _is_covered(swimmer: Swimmer, displacement: Vec, fraction: float) -> bool:
    """Return whether the fields were defined after `fraction` of the latest substep."""
    location = swimmer.model.domain.wrap(swimmer.position - displacement * (1 - fraction))
    time = swimmer.time - (1 - fraction) * swimmer.episode.substep_duration
    return swimmer.model.fields.valid_region.covers(location, time)
