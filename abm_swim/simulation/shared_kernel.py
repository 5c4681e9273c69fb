"""The kernel of swimmers that update one table, which gives the results of one thread on many.

The lanes are divided into chunks. Decisions and episode starts can access the table, so they are
*ordered stages*: they run one at a time, by tick, then by stage within the tick, then by chunk.
That is the order of `step_kernel.run`. Planning, moving and sensing run in parallel.

Each chunk publishes the *turn* of its next ordered stage, or a lower bound while it moves. Turns
only increase, so a thread may claim the chunk that has the earliest turn. It first leaves a chunk
to the thread that usually runs it, unless that thread sleeps.
"""

import numpy as np

from abm_swim.engine.atomics import compare_and_swap, load_acquire, store_release
from abm_swim.engine.lanes import Lanes, get_blocks
from abm_swim.engine.layout import LANES
from abm_swim.simulation import step_kernel
from abm_swim.simulation.compaction import restore_lanes
from abm_swim.simulation.decisions import make_pending_decisions
from abm_swim.simulation.step_kernel import DECISIONS_PENDING, FAULT

MAX_POLL_COUNT = 5000  # some tens of microseconds, after which a thread sleeps
WAITING = 1  # the kernel's result if the thread should sleep and call again
# The rows of the schedule. `IS_AWAKE` has a column for each thread, the others for each chunk.
TURN, RESULT, IS_AWAKE = range(3)
# A turn is `tick * TICK + stage * STAGE`, plus `CLAIMED` while a thread runs the chunk. Even
# stages start episodes, and odd stages make decisions.
CLAIMED, STAGE, TICK = 1, 2, 2**24
ABORTED, FINISHED = -2, 2**62
MAX_TICK_COUNT = FINISHED // TICK - 1
NO_SCHEDULE = np.zeros((3, 0), dtype=np.int64)


def run_shared(
    lanes: Lanes,
    tick_count: int,
    has_external_changes: bool,
    episode_log: np.ndarray,
    trajectory_buffer: np.ndarray,
    schedule: np.ndarray,
    thread_index: int,
    thread_count: int,
) -> int:
    """Do one thread's part of `step_kernel.run`.

    Args:
        lanes: All swimmers.
        tick_count: As for `step_kernel.run`.
        has_external_changes: As for `step_kernel.run`.
        episode_log: As for `step_kernel.run`.
        trajectory_buffer: As for `step_kernel.run`. It must be empty if there is a `schedule`.
        schedule: The array that the threads share, or `NO_SCHEDULE` to do all the work.
        thread_index: The index of this thread.
        thread_count: The number of threads.

    Returns:
        With a schedule, `WAITING` or 0. Otherwise the result of `step_kernel.run`.
    """
    chunk_count = schedule.shape[1]
    if chunk_count == 0:
        arguments = (has_external_changes, episode_log, trajectory_buffer)
        return step_kernel.run(lanes, tick_count, *arguments)
    turns, is_awake, poll_count = schedule[TURN], schedule[IS_AWAKE], 0
    store_release(is_awake, thread_index, 1)
    while poll_count < MAX_POLL_COUNT:
        index, turn = _find_earliest_turn(turns)
        if turn in (ABORTED, FINISHED):
            break
        owner, poll_count = index % thread_count, poll_count + 1  # whose cache holds the chunk
        is_reserved = owner != thread_index and poll_count < MAX_POLL_COUNT // 2
        if turn & CLAIMED or (is_reserved and load_acquire(is_awake, owner)):
            continue
        if compare_and_swap(turns, index, turn, turn + CLAIMED):
            chunk = _get_chunk(lanes, index, chunk_count)
            options = (tick_count, has_external_changes, episode_log)
            store_release(turns, index, _run_turn(chunk, schedule, index, turn, *options))
            poll_count = 0
    store_release(is_awake, thread_index, 0)
    return WAITING if poll_count == MAX_POLL_COUNT else 0


def _find_earliest_turn(turns: np.ndarray) -> tuple[int, int]:
    earliest_index, earliest_turn = 0, FINISHED
    for index in range(len(turns)):
        turn = load_acquire(turns, index)
        if turn // STAGE < earliest_turn // STAGE:
            earliest_index, earliest_turn = index, turn
    return earliest_index, earliest_turn


def _get_chunk(lanes: Lanes, index: int, chunk_count: int) -> Lanes:
    """Return a chunk. The last also gets the partial block, which alone might run scalar code."""
    block_count = len(lanes) // LANES
    stop = block_count * (index + 1) // chunk_count + (index == chunk_count - 1)
    return get_blocks(lanes, block_count * index // chunk_count, stop)


def _run_turn(
    chunk: Lanes,
    schedule: np.ndarray,
    index: int,
    turn: int,
    tick_count: int,
    has_external_changes: bool,
    episode_log: np.ndarray,
) -> int:
    """Run an ordered stage, then advance to the next one. Return the chunk's next turn."""
    needs_planning, defers_readings = has_external_changes or turn > 0, tick_count < 0
    tick_count, tick = ~tick_count if defers_readings else tick_count, turn // TICK
    if turn & STAGE:
        turn += STAGE
        if make_pending_decisions(chunk, episode_log):
            return turn
    elif needs_planning:
        step_kernel.process_pending_statuses(chunk)
    store_release(schedule[TURN], index, turn + STAGE + CLAIMED)
    result, remaining = step_kernel.advance_to_decisions(
        chunk, tick_count, tick_count - tick, needs_planning, defers_readings
    )
    if result == DECISIONS_PENDING:
        return max(turn, (tick_count - remaining) * TICK) + STAGE
    restore_lanes(chunk)
    schedule[RESULT, index] = result
    return ABORTED if result == FAULT else FINISHED
