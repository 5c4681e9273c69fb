"""The limit on the number of swimmers in a model."""

import contextlib
import contextvars
from collections.abc import Iterator

from abm_swim.errors import InputError

AGENT_BYTES = 1200  # a Python object, and its entries in Mesa's registries
_max_swimmer_count: contextvars.ContextVar[int | None] = contextvars.ContextVar(
    "max_swimmer_count", default=None
)


class TooManySwimmersError(InputError):
    """Creating swimmers would exceed the limit of `limit_swimmer_count`."""


@contextlib.contextmanager
def limit_swimmer_count(limit: int) -> Iterator[None]:
    """Raise `TooManySwimmersError`, before allocating, if a model would exceed `limit` swimmers."""
    token = _max_swimmer_count.set(limit)
    try:
        yield
    finally:
        _max_swimmer_count.reset(token)


def validate_swimmer_count(count: int) -> None:
    """Raise `TooManySwimmersError` if `count` exceeds the current limit."""
    if (limit := _max_swimmer_count.get()) is not None and count > limit:
        raise TooManySwimmersError(
            f"That makes at least {count:,} swimmers, but the viewer shows up to {limit:,} in "
            "total. Choose fewer, or use abm-swim run."
        )
