"""Atomic access to an int64 array that threads share. Python mode has one thread."""

import numpy as np


def load_acquire(array: np.ndarray, index: int) -> int:
    """Return `array[index]`, and see everything that its writer did before writing it."""
    return int(array[index])


def store_release(array: np.ndarray, index: int, value: int) -> None:
    """Set `array[index]`, after all earlier writes of this thread."""
    array[index] = value


def compare_and_swap(array: np.ndarray, index: int, expected: int, value: int) -> bool:
    """Set `array[index]` to `value` if it equals `expected`. Return whether it did."""
    if array[index] != expected:
        return False
    array[index] = value
    return True
