"""The snapshot and the pair pass of one block of swimmers. It runs in Python or compiled.

A swimmer reads only the snapshot and writes only itself, so blocks can run on any thread.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy import uint64 as unsigned

from abm_swim.engine.lanes import Lanes, map_lanes
from abm_swim.engine.layout import LANES
from abm_swim.simulation.episode import Status
from abm_swim.simulation.interactions.arrays import Control, PairArrays, get_point
from abm_swim.simulation.interactions.neighbor_lists import get_snapshot_position

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer


def _is_visible(status: int) -> bool:
    is_waiting = (status == Status.AWAITING_ACTION) | (status == Status.ACTION_RECEIVED)
    return (status == Status.SWIMMING) | is_waiting


def write_snapshot(block: Lanes, arrays: PairArrays) -> None:
    """Copy the swimmers to the snapshot, and mark the lists as stale if one has left its skin."""
    model, first_index, is_stale = block[0].model, block[0]._snapshot_index, False
    write_row, margin = model._write_snapshot_row, 0.5 * arrays.control[Control.SKIN]
    for lane in range(len(block)):
        swimmer, index = block[lane], first_index + lane
        if not _is_visible(swimmer.episode.status):
            arrays.snapshot[unsigned(index * model._snapshot_width)] = math.nan
            continue
        write_row(swimmer, arrays.snapshot, index * model._snapshot_width)
        arrays.radii[unsigned(index)] = radius = swimmer.interaction_radius
        shift = swimmer.position - get_point(arrays.reference, index)
        allowed = margin - max(0.0, radius - arrays.reference[unsigned(4 * index + 3)])
        is_stale |= not ((shift.dot(shift) <= allowed * allowed) & (allowed > 0))
    if is_stale:
        arrays.control[Control.IS_STALE] = 1


def run_pair_pass(block: Lanes, arrays: PairArrays, only_new_episodes: bool) -> None:
    """Reset the accumulators, and call `interact_with` for each neighbour of each swimmer.

    Slot k of all lanes is first copied to the swimmers' own columns, so that the loop over the
    hook has contiguous inputs and vectorises.

    Args:
        block: At most `LANES` swimmers.
        arrays: The snapshot and current lists.
        only_new_episodes: Skip the swimmers that have already taken a reading in their episode.
    """
    model, first_index = block[0].model, block[0]._snapshot_index
    if not map_lanes(begin_pair_pass, block, only_new_episodes):
        return
    start = first_index * (len(arrays.lists) // len(arrays.radii))
    for slot in range(arrays.slot_counts[first_index // LANES]):
        for lane in range(min(len(block), LANES)):
            swimmer, index = block[lane], int(arrays.lists[unsigned(start + slot * LANES + lane)])
            swimmer._candidate_index = index
            swimmer._candidate_position = get_snapshot_position(model, arrays.snapshot, index)
        map_lanes(interact_with_candidate, block, arrays.snapshot)
    if model._has_forces:
        map_lanes(validate_forces, block)


def begin_pair_pass(swimmer: Swimmer, only_new_episodes: bool) -> bool:
    """Reset the accumulators if the swimmer takes part in this pass. Return whether it does."""
    episode, radius = swimmer.episode, swimmer.interaction_radius
    takes_part = _is_visible(episode.status) and not (
        only_new_episodes and episode.last_decision_state >= 0
    )
    if takes_part:
        reset = swimmer._reset_accumulators
        reset(swimmer)
    swimmer._pair_origin = swimmer.position
    swimmer._pair_radius_squared = radius * radius if takes_part and radius > 0 else -1.0
    return takes_part


def interact_with_candidate(swimmer: Swimmer, snapshot: np.ndarray) -> None:
    """Call the hook if the swimmer's current candidate is within its radius."""
    model = swimmer.model
    offset = model.domain.separation(swimmer._pair_origin, swimmer._candidate_position)
    if offset.dot(offset) <= swimmer._pair_radius_squared:
        read_row = model._read_snapshot_row
        swimmer._neighbor_count += 1
        other = read_row(snapshot, swimmer._candidate_index * model._snapshot_width)
        swimmer._call_interact_with(other, offset)


def validate_forces(swimmer: Swimmer) -> None:
    """Flag a swimmer that would move beyond its radius, or turn by over π, in one step."""
    dt = swimmer.model.dt
    shift = swimmer._force * (swimmer.mobility * dt)
    turn = swimmer._torque * (swimmer.rotational_mobility * dt)
    is_valid = (shift.dot(shift) <= swimmer._pair_radius_squared) & (turn.dot(turn) <= math.pi**2)
    if swimmer._pair_radius_squared > 0 and not is_valid:
        swimmer.episode.status = Status.BAD_FORCE
