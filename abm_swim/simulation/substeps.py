"""One substep of one swimmer: its duration, the motion, and the boundaries that it meets."""

import math
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.lanes import Lanes
from abm_swim.engine.vec import Vec
from abm_swim.simulation.episode import Status, is_active
from abm_swim.simulation.events import check_event_hooks, mirror_frame
from abm_swim.simulation.integrator import is_turning_out_of_plane

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

MAX_SUBSTEPS = 100_000
FINISHED, COLLISION_PENDING, NOT_FINITE = 0, 1, 2  # results of a substep; a loop keeps the largest


def choose_substeps(swimmer: Swimmer) -> None:
    """Divide the model's step into substeps that are short enough for this swimmer."""
    episode, dt = swimmer.episode, swimmer.model._dt
    count = np.ceil(dt / swimmer.longest_step() - 1e-9)
    if not 0 <= count <= MAX_SUBSTEPS:
        episode.status = Status.BAD_STEP
    episode.substep_count = count = count if 1 < count <= MAX_SUBSTEPS else 1.0
    episode.substep_duration = dt / count
    if is_turning_out_of_plane(swimmer):
        episode.status = Status.BAD_TURN


def integrate_substep(swimmer: Swimmer, substep: float) -> int:
    """Advance one substep, in code that vectorises.

    A swimmer that may have met an obstacle is left for `resolve_collisions` to finish.

    Args:
        swimmer: The swimmer.
        substep: The index of the substep within the model's step.

    Returns:
        `FINISHED`, `COLLISION_PENDING`, or `NOT_FINITE` if the position or heading is not.
    """
    model, episode = swimmer.model, swimmer.episode
    if not is_active(episode.status) or substep >= episode.substep_count:
        return FINISHED
    dt, start, time = episode.substep_duration, swimmer.position, swimmer.time
    if episode.status == Status.STOPPED:
        swimmer.time = time + dt
        return FINISHED
    swimmer.evolve(0.5 * dt)
    swimmer.move(dt)
    swimmer.time = time + dt
    position, heading = swimmer.position, swimmer._heading
    if not abs(position.x + position.y + position.z + heading.x) < math.inf:
        return NOT_FINITE
    if model._may_collide(swimmer, start):
        episode.proposed_position, swimmer.position = position, start
        episode.collision_pending = 1
        return COLLISION_PENDING
    if model._has_solids:
        episode.brownian_displacement = Vec()
    if model._has_reflecting_edges:
        swimmer.position, parity = model.domain.reflect_position(position)
        mirror_frame(swimmer, parity)
    swimmer.evolve(0.5 * dt)
    check_event_hooks(swimmer)
    return FINISHED


def resolve_collisions(lanes: Lanes) -> None:
    """Finish the substeps that may meet a solid, the target or an edge, in scalar code."""
    for index in range(len(lanes)):
        swimmer = lanes[index]
        if swimmer.episode.collision_pending:
            swimmer.episode.collision_pending = 0
            start, swimmer.position = swimmer.position, swimmer.episode.proposed_position
            swimmer.model._finish_substep(swimmer, start)
