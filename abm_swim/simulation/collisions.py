"""The stages that finish a substep near a solid, the target or an edge.

`Environment` holds the stages that its model needs, and an empty function for each of the others.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from abm_swim.engine.vec import Vec
from abm_swim.geometry.contact import apply_parity, resolve_displacement
from abm_swim.simulation.crossings import may_cross_surface
from abm_swim.simulation.episode import Status
from abm_swim.simulation.events import (
    check_event_hooks,
    is_arrival_pending,
    mirror_frame,
    process_crossings,
)
from abm_swim.simulation.paths import SubstepPath, get_substep_path

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

# A stage takes a swimmer at the end of its unobstructed path, and the start of that path.
type Stage[Result] = Callable[[Swimmer, Vec], Result]
type CrossingStage = Callable[[Swimmer, Vec, Vec, bool], None]
# The end point, the parity of the reflections at edges, and the normal of the last solid that was
# touched, which is zero if none was.
EndPoint = tuple[Vec, Vec, Vec]


def skip_stage(swimmer: Swimmer, start: Vec) -> bool:
    """Do nothing, and return False."""
    return False


def skip_crossings(swimmer: Swimmer, start: Vec, end: Vec, touched_solid: bool) -> None:
    """Do nothing, for a model without a target or absorbing planes."""


def may_collide(swimmer: Swimmer, start: Vec) -> bool:
    """Return False if the substep certainly met no obstacle. This test vectorises."""
    model, end, time = swimmer.model, swimmer.position, swimmer.time
    if model._has_custom_solids or model._has_custom_edges:
        return True
    domain, region, location = model.domain, model.fields.valid_region, swimmer.location
    is_near = not region.covers(location, time)
    if model._has_solids:
        noise = swimmer.episode.brownian_displacement
        length = (end - start - noise).norm() + noise.norm()
        is_near |= length >= domain._get_clearance(start)  # which need not wait for `end`
        is_near |= length >= region._get_clearance(location, time)
    if model._has_reflecting_edges:  # the other tests apply only to an unreflected path
        is_near |= domain.reflect_position(end)[0] != end
    path = get_substep_path(swimmer, start)
    return is_near | may_cross_surface(model, path, is_arrival_pending(swimmer))


def finish_substep(swimmer: Swimmer, start: Vec) -> None:
    """Apply solids and edges, process the events on the path, and finish `evolve`."""
    model, episode = swimmer.model, swimmer.episode
    end, parity, normal = model._find_end_point(swimmer, start)
    model._process_crossings(swimmer, start, end, normal.dot(normal) > 0)
    if episode.status != Status.STOPPED:
        swimmer.position = end
        mirror_frame(swimmer, parity)
        model._process_region_exit(swimmer, start)
        model._process_contact(swimmer, normal)
    remaining_duration = 0.5 * episode.substep_duration
    if episode.status == Status.STOPPED:
        remaining_duration -= swimmer.time - episode.end_time
    if remaining_duration > 0:
        swimmer.evolve(remaining_duration)
    if episode.status == Status.SWIMMING:
        check_event_hooks(swimmer)


def process_contact(swimmer: Swimmer, normal: Vec) -> None:
    """Call the hook `handle_contact` if the substep touched a solid."""
    if normal.dot(normal) > 0 and swimmer.episode.status == Status.SWIMMING:
        swimmer._call_handle_contact(normal)


def reflect_at_edges(swimmer: Swimmer, start: Vec) -> EndPoint:
    """Return the end point of a substep in a model without solids."""
    end, parity = swimmer.model.domain.reflect_position(swimmer.position)
    return end, parity, Vec()


def move_among_solids(swimmer: Swimmer, start: Vec) -> EndPoint:
    """Return the end point after sliding the drift along solids, then reflecting the noise."""
    model, time, noise = swimmer.model, swimmer.time, swimmer.episode.brownian_displacement
    swimmer.episode.brownian_displacement = Vec()
    displacement = swimmer.position - start - noise
    position, parity, last_normal = start, Vec(1.0, 1.0, 1.0), Vec()
    for stage in range(2 if noise.dot(noise) > 0 else 1):
        is_brownian = stage == 1
        end, flips, normal = resolve_displacement(model, position, displacement, time, is_brownian)
        if model._has_custom_solids:
            proposed = end - position
            allowed = model.fields.valid_region.slide(model.domain.wrap(position), time, proposed)
            if (allowed - proposed).norm() > 1e-9 * proposed.norm():
                # Without a normal to reflect about, rejection keeps the density uniform.
                end = position if is_brownian else position + allowed
                normal = (allowed - proposed).unit()
        is_uncertain = model._has_custom_solids or normal.dot(normal) > 0
        if is_uncertain and model.is_blocked(end, time):
            end, normal = position, (position - end).unit()
        position, parity = end, apply_parity(parity, flips)
        displacement = apply_parity(noise, parity)
        last_normal = normal if normal.dot(normal) > 0 else last_normal
    return position, parity, last_normal


def process_substep_crossings(swimmer: Swimmer, start: Vec, end: Vec, touched_solid: bool) -> None:
    """Process the crossings of the unobstructed path, then those of the deflected chord."""
    model, path = swimmer.model, get_substep_path(swimmer, start)
    for attempt in range(2 if touched_solid else 1):
        is_near = may_cross_surface(model, path, is_arrival_pending(swimmer))
        if is_near and swimmer.episode.status != Status.STOPPED:
            process_crossings(swimmer, path, model._has_solids and attempt == 0)
        path = SubstepPath(start, end, Vec(), Vec(), 0.0)
