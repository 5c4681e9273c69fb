"""The kernel of a model whose swimmers interact, divide or die. It runs in Python or compiled.

The scheduler calls it for one stage of one population at a time. A model with one population
and no Python between the stages runs all stages of many steps in a single call.
"""

import enum
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.lanes import Lanes, get_block, map_lanes
from abm_swim.engine.layout import LANES
from abm_swim.simulation import step_kernel
from abm_swim.simulation.episode import Status
from abm_swim.simulation.interactions.arrays import Control, PairArrays
from abm_swim.simulation.interactions.neighbor_lists import build_neighbor_lists
from abm_swim.simulation.interactions.pair_pass import run_pair_pass, write_snapshot
from abm_swim.simulation.step_kernel import FAULT, STILL_ACTIVE

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

INTERRUPTED = FAULT + 1  # after the swimmers moved, Python must complete the step


class Stage(enum.IntEnum):
    """The bits that select what `run_stages` does, in order of execution."""

    ADVANCE = 1  # `step_kernel.run`, with the given ticks
    SNAPSHOT = 2
    SEARCH = 4  # rebuild the neighbour lists if they are stale
    INTERACT = 8
    DECIDE = 16
    WHOLE_STEP = 31
    ONLY_NEW_EPISODES = 32  # restricts `INTERACT`


def run_stages(
    lanes: Lanes,
    tick_count: int,
    has_external_changes: bool,
    episode_log: np.ndarray,
    trajectory_buffer: np.ndarray,
    stages: int,
    step_count: int,
    shared_arrays: tuple[np.ndarray, ...],
) -> int:
    """Run `stages`, `step_count` times or until no swimmer is active.

    Args:
        lanes: The swimmers. They must be all swimmers of the model if `step_count` exceeds 1.
        tick_count: As for `step_kernel.run`.
        has_external_changes: As for `step_kernel.run`.
        episode_log: As for `step_kernel.run`.
        trajectory_buffer: As for `step_kernel.run`.
        stages: A combination of `Stage` bits.
        step_count: The number of repetitions. `Control.STEP_COUNT` counts the complete ones.
        shared_arrays: The fields of a `PairArrays`.

    Returns:
        `INTERRUPTED`, or a result of `step_kernel.run`.
    """
    arrays, model, result = PairArrays(*shared_arrays), lanes[0].model, 0
    control, block_count = arrays.control, (len(lanes) + LANES - 1) // LANES
    is_whole_step = stages == Stage.WHOLE_STEP
    for _ in range(step_count):
        result = 0
        for index in range(block_count if stages & (Stage.ADVANCE | Stage.SNAPSHOT) else 0):
            block = get_block(lanes, index)
            if stages & Stage.ADVANCE:
                arguments = (has_external_changes, episode_log, trajectory_buffer)
                result = max(result, step_kernel.run(block, tick_count, *arguments))
                if model._has_lifecycle and map_lanes(has_request, block):
                    control[Control.HAS_REQUESTS] = 1
            if model._has_pairs and stages & Stage.SNAPSHOT:
                write_snapshot(block, arrays)
        if result == FAULT:
            break
        if is_whole_step and control[Control.HAS_REQUESTS]:
            return INTERRUPTED
        if model._has_pairs and stages & Stage.SEARCH:
            control[Control.LIST_AGE] += 1
            if control[Control.IS_STALE]:
                build_neighbor_lists(model, arrays)
            if control[Control.REQUIRED_CAPACITY]:
                return INTERRUPTED
        if is_whole_step:
            result, has_external_changes = 0, False
        for index in range(block_count if stages & (Stage.INTERACT | Stage.DECIDE) else 0):
            block = get_block(lanes, index)
            if model._has_pairs and stages & Stage.INTERACT:
                run_pair_pass(block, arrays, stages & Stage.ONLY_NEW_EPISODES != 0)
            if stages & Stage.DECIDE:
                arguments = (has_external_changes, episode_log, trajectory_buffer)
                result = max(result, step_kernel.run(block, 0, *arguments))
        if is_whole_step and result != FAULT:
            control[Control.STEP_COUNT] += 1
        if result != STILL_ACTIVE:
            break
    return result


def has_request(swimmer: Swimmer) -> bool:
    """Return whether the swimmer has requested a birth or its own removal."""
    is_used = swimmer.episode.status != Status.EMPTY
    return is_used & ((swimmer._offspring_count > 0) | swimmer._is_removal_requested)
