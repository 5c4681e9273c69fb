"""The threads that run `shared_kernel`, and their backoff on a machine without free cores.

These threads wait for each other at every reading, so all stall while one is preempted. After such
a stall, the calling thread works alone for a multiple of its duration, which bounds the slowdown.
"""

import threading
import time
from collections.abc import Callable

import numpy as np

from abm_swim.engine.layout import LANES
from abm_swim.simulation.shared_kernel import ABORTED, IS_AWAKE, NO_SCHEDULE, RESULT, TURN, WAITING

CHUNKS_PER_THREAD = 4
SLEEP_SECONDS = 5e-5
MIN_STALL_SECONDS, MIN_STALL_FRACTION = 1e-3, 0.2  # smaller stalls occur on an idle machine too
BACKOFF_FACTOR, MAX_BACKOFF_SECONDS = 20, 5.0

_backoff_deadline = 0.0


def get_backoff_seconds() -> float:
    """Return for how much longer the calling thread should work alone, or 0."""
    return max(0.0, _backoff_deadline - time.perf_counter())


def _record_stall(stall_seconds: float, total_seconds: float) -> None:
    global _backoff_deadline
    if stall_seconds > max(MIN_STALL_SECONDS, MIN_STALL_FRACTION * total_seconds):
        backoff_seconds = min(BACKOFF_FACTOR * stall_seconds, MAX_BACKOFF_SECONDS)
        _backoff_deadline = max(_backoff_deadline, time.perf_counter() + backoff_seconds)


def run_on_threads(call_kernel: Callable[..., int], row_count: int, thread_count: int) -> int:
    """Run `shared_kernel.run_shared` on several threads.

    As on one thread, Ctrl-C takes effect after the last tick, so that all swimmers have one time.

    Args:
        call_kernel: Calls the kernel with the last three arguments of `run_shared`.
        row_count: The number of swimmers, which must fill at least one block for each thread.
        thread_count: The number of threads.

    Returns:
        The result of `step_kernel.run`.
    """
    from abm_swim.compiler.kernel import map_threads

    chunk_count = min(row_count // LANES, CHUNKS_PER_THREAD * thread_count)
    schedule = np.zeros((len(NO_SCHEDULE), chunk_count), dtype=np.int64)
    has_ended, start, end = threading.Event(), time.perf_counter(), 0.0

    def run_until_waiting(thread_index: int) -> bool:
        wall_start, cpu_start = time.perf_counter(), time.thread_time()
        is_waiting = call_kernel(schedule, thread_index, thread_count) == WAITING
        seconds = time.perf_counter() - wall_start
        _record_stall(seconds - (time.thread_time() - cpu_start), seconds)
        return is_waiting

    def run_thread(thread_index: int) -> int:
        nonlocal end
        try:
            while run_until_waiting(thread_index):
                has_ended.wait(max(SLEEP_SECONDS, get_backoff_seconds() if thread_index else 0))
        finally:
            if schedule[IS_AWAKE, thread_index]:  # a hook raised, so its chunk stays claimed
                schedule[TURN] = ABORTED
            end = end or time.perf_counter()
            has_ended.set()
        return 0

    try:
        map_threads(run_thread, thread_count)
    except BaseException:
        run_thread(0)  # the other threads may not have started
        raise
    now = time.perf_counter()
    _record_stall(now - end, now - start)  # the wait for a thread that had no CPU
    return int(schedule[RESULT].max())
