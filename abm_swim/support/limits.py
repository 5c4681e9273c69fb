"""Validation of numbers, durations and memory requirements before any work is done."""

import math
import numbers
import operator
from dataclasses import dataclass

import numpy as np
import psutil

from abm_swim.errors import InputError

COMPARISONS = {
    "gt": (">", operator.gt),
    "ge": ("≥", operator.ge),
    "lt": ("<", operator.lt),
    "le": ("≤", operator.le),
}


@dataclass(frozen=True)
class Bounds:
    """The limits on a number. None means that a limit does not apply."""

    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None

    def contains(self, values: np.ndarray | float) -> bool:
        """Return whether all `values` satisfy every limit."""
        return all(np.all(COMPARISONS[key][1](values, limit)) for key, limit in self._get_limits())

    def __str__(self) -> str:
        limits = self._get_limits()
        return " and ".join(f"{COMPARISONS[key][0]} {limit:.10g}" for key, limit in limits)

    def _get_limits(self) -> list[tuple[str, float]]:
        return [(key, limit) for key, limit in vars(self).items() if limit is not None]


def require_number(name: str, value: object, *, integer: bool = False, **limits: float) -> None:
    """Validate that `value` is a finite number within `limits`.

    Args:
        name: The parameter's name, for the error message.
        value: The value to validate.
        integer: Whether `value` must be an integer.
        **limits: Any of `gt`, `ge`, `lt` and `le`.

    Raises:
        InputError: `value` has another type or is out of range.
    """
    bounds = Bounds(**limits)
    is_finite = isinstance(value, numbers.Integral) or (
        not integer and isinstance(value, numbers.Real) and math.isfinite(value)
    )
    if not (is_finite and bounds.contains(np.asarray(value))):
        expected = f"a {'whole' if integer else 'finite'} number {bounds}".strip()
        raise InputError(f"{name} is {value!r}, but must be {expected}.")


def require_count(name: str, value: object, minimum: int = 1) -> None:
    """Validate that `value` is None or an integer of at least `minimum`."""
    if value is not None:
        require_number(name, value, integer=True, ge=minimum)


def require_memory(byte_count: float, subject: str, fix: str) -> None:
    """Validate that `subject` needs at most half of the available memory.

    Args:
        byte_count: The memory that `subject` would take.
        subject: What would be allocated, as the subject of a sentence.
        fix: A sentence that tells the user how to reduce it.

    Raises:
        InputError: `byte_count` is too large.
    """
    if byte_count > 1e8 and byte_count > (available := psutil.virtual_memory().available) / 2:
        raise InputError(
            f"{subject} would take {byte_count / 1e9:,.1f} GB, over half of the "
            f"{available / 1e9:,.1f} GB of memory that is free. {fix}"
        )


def count_whole_steps(name: str, duration: float, dt: float) -> int:
    """Convert a duration to a number of steps.

    Args:
        name: The parameter's name, for the error message.
        duration: The duration to convert.
        dt: The duration of one step.

    Returns:
        `duration / dt`.

    Raises:
        InputError: `duration` is negative, or is not a multiple of `dt`.
    """
    require_number(name, duration, ge=0)
    require_number(name, duration, lt=1e15 * dt)
    if abs((step_count := round(duration / dt)) * dt - duration) > 1e-9 * duration:
        raise InputError(
            f"{name} is {duration:g}, but must be a whole number of steps of dt = {dt:g}. "
            "Change it, or pass the model a dt that divides it."
        )
    return step_count
