"""Packing the active swimmers of each block into as few vectors as possible.

A vector costs as much with one active lane as with all, but nothing with none. The active swimmers
keep their order, and each swimmer is back in its own row when the kernel returns, so no result
changes.
"""

from typing import TYPE_CHECKING

from abm_swim.engine.lanes import Lanes, get_block, permute_lanes
from abm_swim.engine.layout import LANES
from abm_swim.simulation.episode import is_active

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

VECTOR_WIDTH = 8
# How often to try. Permuting a block takes about as long as 30 substeps of one vector.
SUBSTEPS_PER_COMPACTION, FRAMES_PER_COMPACTION = 48, 16


def compact_lanes(lanes: Lanes) -> None:
    """Move the active swimmers to the front of each block in which that frees a vector.

    The caller must have processed pending statuses, so that no other swimmer has work to do.
    """
    for index in range((len(lanes) + LANES - 1) // LANES):
        block, active_count, vector_count, vector_end = get_block(lanes, index), 0, 0, 0
        for lane in range(len(block)):
            if is_active(block[lane].episode.status):
                active_count, vector_count = active_count + 1, vector_count + (lane >= vector_end)
                vector_end = (lane | (VECTOR_WIDTH - 1)) + 1
        if active_count > (vector_count - 1) * VECTOR_WIDTH:
            continue
        is_permuted, front, back = block[0].episode.home_lane > 0, 0, active_count
        for lane in range(len(block)):
            episode = block[lane].episode
            episode.home_lane = episode.home_lane if is_permuted else lane + 1
            is_kept = is_active(episode.status)
            episode.decision_queue = front if is_kept else back
            front, back = front + is_kept, back + (not is_kept)
        permute_lanes(_get_target_lane, block)


def restore_lanes(lanes: Lanes) -> None:
    """Undo `compact_lanes`."""
    for index in range((len(lanes) + LANES - 1) // LANES):
        block = get_block(lanes, index)
        if block[0].episode.home_lane > 0:
            for lane in range(len(block)):
                episode = block[lane].episode
                episode.decision_queue, episode.home_lane = episode.home_lane - 1, 0
            permute_lanes(_get_target_lane, block)


def _get_target_lane(swimmer: Swimmer) -> int:
    return swimmer.episode.decision_queue
