"""The loop of moving, sensing and deciding. The same source runs in Python and compiled.

Time is the outer loop and swimmers are the inner one. Functions that are passed to `map_lanes`
are vectorised. The loop counts time in ticks: a tick is the model's `dt`, or a fraction of it
when a recording or a sensor needs a finer resolution.
"""

from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.lanes import Lanes, map_lanes, map_narrow_lanes
from abm_swim.simulation.compaction import (
    FRAMES_PER_COMPACTION,
    SUBSTEPS_PER_COMPACTION,
    compact_lanes,
    restore_lanes,
)
from abm_swim.simulation.decisions import (
    make_pending_decisions,
    process_pending_status,
    take_reading,
)
from abm_swim.simulation.episode import Status, is_active
from abm_swim.simulation.substeps import (
    COLLISION_PENDING,
    NOT_FINITE,
    choose_substeps,
    integrate_substep,
    resolve_collisions,
)

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

# `run` returns the ticks until all lanes were idle, or one of these. Threads keep the maximum.
STILL_ACTIVE, FAULT = 2**62, 2**62 + 1
DECISIONS_PENDING = -1
NEVER = 2**30  # ticks
RECORDED_ATTRIBUTES = (
    *("position.x", "position.y", "position.z", "heading.x", "heading.y", "heading.z"),
    *("state", "action", "episode.reward"),
)


def run(
    lanes: Lanes,
    tick_count: int,
    has_external_changes: bool,
    episode_log: np.ndarray,
    trajectory_buffer: np.ndarray,
) -> int:
    """Advance by `tick_count` ticks, before each frame if `trajectory_buffer` has any.

    Args:
        lanes: The swimmers.
        tick_count: The number of ticks. `~n` advances by `n` and defers the final readings.
        has_external_changes: Whether a swimmer may have been changed since the last call.
        episode_log: Receives finished episodes, indexed by episode, quantity and swimmer.
        trajectory_buffer: Receives frames, indexed by frame, quantity and swimmer.

    Returns:
        `FAULT`, `STILL_ACTIVE`, or the number of ticks after which no swimmer was active.
    """
    result, defers_readings = 0, tick_count < 0
    tick_count = ~tick_count if defers_readings else tick_count
    for frame in range(max(1, len(trajectory_buffer))):
        is_changed = has_external_changes and frame == 0
        result = _advance(lanes, tick_count, is_changed, defers_readings, episode_log)
        if result == FAULT:
            break
        for i in range(len(lanes) if len(trajectory_buffer) else 0):
            _record_frame(lanes[i], trajectory_buffer, frame)
        if (frame + 1) % FRAMES_PER_COMPACTION == 0:
            compact_lanes(lanes)
    restore_lanes(lanes)
    return result


def _advance(
    lanes: Lanes,
    tick_count: int,
    has_pending_status: bool,
    defers_readings: bool,
    episode_log: np.ndarray,
) -> int:
    needs_planning, remaining = has_pending_status, tick_count
    while True:
        if has_pending_status:
            process_pending_statuses(lanes)
        result, remaining = advance_to_decisions(
            lanes, tick_count, remaining, needs_planning, defers_readings
        )
        if result != DECISIONS_PENDING:
            return result
        has_pending_status, needs_planning = make_pending_decisions(lanes, episode_log), True


def process_pending_statuses(lanes: Lanes) -> None:
    """Apply external actions, and start the episodes that are due."""
    for index in range(len(lanes)):
        process_pending_status(lanes[index])


def advance_to_decisions(
    lanes: Lanes, tick_count: int, remaining: int, needs_planning: bool, defers_readings: bool
) -> tuple[int, int]:
    """Plan, move and take readings, until one requires a decision or the ticks are used up.

    Args:
        lanes: The swimmers.
        tick_count: The number of ticks in this call of the kernel.
        remaining: How many of them are left.
        needs_planning: Whether a swimmer may have to choose its substeps first.
        defers_readings: Whether to omit the readings after the last tick.

    Returns:
        `DECISIONS_PENDING` or a result of `run`, and the number of ticks that are left.
    """
    while True:
        if needs_planning:
            ticks_until_reading = NEVER - map_lanes(plan_substeps, lanes)
        else:
            ticks_until_reading = NEVER - map_lanes(_get_reading_priority, lanes)
        if ticks_until_reading < 0:
            return FAULT, remaining
        if ticks_until_reading == NEVER:
            return tick_count - remaining, remaining
        span = ticks_until_reading if ticks_until_reading < remaining else remaining
        if span > 0 and _integrate_ticks(lanes, span, tick_count - remaining):
            return FAULT, remaining
        remaining -= span
        if span < ticks_until_reading or (defers_readings and remaining == 0):
            return STILL_ACTIVE, remaining
        if map_narrow_lanes(take_reading, lanes):
            return DECISIONS_PENDING, remaining
        needs_planning = True


def _integrate_ticks(lanes: Lanes, tick_count: int, elapsed_ticks: int) -> bool:
    """Move the swimmers, and return True after a fault."""
    # As a function of its own, this stays vectorised even if a sensor's code is not.
    substep_count = map_lanes(_count_substeps, lanes, float(tick_count))
    substeps_since_compaction = elapsed_ticks * substep_count % SUBSTEPS_PER_COMPACTION
    if substeps_since_compaction + tick_count * substep_count >= SUBSTEPS_PER_COMPACTION:
        compact_lanes(lanes)
    for _ in range(tick_count):
        for substep in range(substep_count):
            result = map_lanes(integrate_substep, lanes, float(substep))
            if result == NOT_FINITE:
                return True
            if lanes[0].model._has_obstacles and result == COLLISION_PENDING:
                resolve_collisions(lanes)
    return False


def _get_reading_priority(swimmer: Swimmer) -> int:
    """Return `NEVER` minus the ticks until the next reading; 0 if idle, more after a fault."""
    status = swimmer.episode.status
    priority = NEVER - np.int32(swimmer.episode.steps_until_reading) if is_active(status) else 0
    return NEVER + 1 if status >= Status.BAD_STATE else int(priority)


def plan_substeps(swimmer: Swimmer) -> int:
    """Apply a chosen action, schedule the next reading, and return the reading's priority."""
    episode, model = swimmer.episode, swimmer.model
    if is_active(episode.status) and episode.substeps_stale:
        episode.substeps_stale = 0
        if swimmer._actions.pending:
            swimmer._actions.pending = False
            swimmer.act(swimmer._actions.chosen)
        if episode.steps_until_reading < 0:
            interval = swimmer.sensor.interval if swimmer.sensor.interval > 0 else model.dt
            time_left = model.protocol.duration - swimmer.age
            delay = interval if interval < time_left else time_left
            tick_count = np.floor(delay * (1 / model._dt) + 0.5)
            episode.steps_until_reading = 1.0 if tick_count < 1 else tick_count
        choose_substeps(swimmer)
    return _get_reading_priority(swimmer)


def _count_substeps(swimmer: Swimmer, tick_count: float) -> int:
    """Account for the next `tick_count` ticks, and return the swimmer's substeps in each."""
    episode = swimmer.episode
    if not is_active(episode.status):
        return 0
    episode.steps_until_reading -= tick_count
    episode.total_substep_count += tick_count * episode.substep_count
    return int(np.int32(episode.substep_count))


def _record_frame(swimmer: Swimmer, trajectory_buffer: np.ndarray, frame: int) -> None:
    column = swimmer.episode.output_index
    if 0 <= column < trajectory_buffer.shape[2]:
        for index, value in enumerate(swimmer._read_recorded_attributes(swimmer)):
            trajectory_buffer[frame, index, column] = value
