"""Interleaved timing, so that a busy machine slows all implementations alike."""

import time

import numpy as np

import abm_swim as sw


def compare_timings(title, entries, rounds=9, clock=time.perf_counter):
    """Print the time of each entry, which is `(advance, swimmer_count, step_count)`."""
    times = np.zeros((rounds + 1, len(entries)))
    for row in times:
        for index, (advance, swimmer_count, step_count) in enumerate(entries.values()):
            start = clock()
            advance(step_count)
            row[index] = (clock() - start) / (swimmer_count * step_count) * 1e9
    print_timings(title, entries, times)


def print_timings(title, names, times):
    """Print the mean of each column of `times`, in nanoseconds, and its ratio to the first."""
    print(f"\n{title}\n{'':44}{'ns per swimmer step':>22}{'over the first':>18}")
    for name, column in zip(names, times[1:].T, strict=True):  # the first round compiles
        print(f"{name:44}{sw.mean(column)!s:>22}{sw.mean(column / times[1:, 0])!s:>18}")
