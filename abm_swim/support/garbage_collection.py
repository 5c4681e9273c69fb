"""Suspend garbage collection while many long-lived objects are created."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def disable_gc() -> Iterator[None]:
    """Disable collections, which would free nothing and take 20 to 33% of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def promote_to_oldest_generation() -> None:
    """Move all objects to the oldest generation, which saves 0.5 s after a compilation."""
    if not gc.get_freeze_count():  # otherwise this would unfreeze the objects that the user froze
        gc.freeze()
        gc.unfreeze()  # into the oldest generation
