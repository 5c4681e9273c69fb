"""Expanding patterns to files, and naming the file in error messages."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence

from abm_swim.errors import InputError

# A minus sign counts only at the start of a word, so "frame-2" holds the number 2.
_REAL_NUMBER = re.compile(r"((?:(?<![^/\\_=])-)?\d+(?:\.\d+)?(?:[eE][-+]\d+)?)")
_INTEGER = re.compile(r"(\d+)")


def sort_by_numbers(paths: Sequence[str]) -> list[str]:
    """Sort paths by the real numbers in them, so that 10 follows 9 and 0.1 follows 0.05."""

    def make_key(path: str, pattern: re.Pattern[str]) -> tuple[str | float, ...]:
        return tuple(float(part) if i % 2 else part for i, part in enumerate(pattern.split(path)))

    # If "run2.1" and "run2.10" are both present, the digits after the point are a counter.
    are_distinct = len({make_key(path, _REAL_NUMBER) for path in paths}) == len(set(paths))
    return sorted(
        paths, key=lambda path: make_key(path, _REAL_NUMBER if are_distinct else _INTEGER)
    )


def list_sources(source: object) -> Sequence[object]:
    """Expand a source, a list of sources or a glob pattern.

    Returns:
        The sources. A list keeps its order, and a pattern's files are sorted by their numbers.

    Raises:
        InputError: The list is empty.
    """
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("The list of files is empty. Check the pattern that made it.")
        return source
    if not isinstance(source, str | os.PathLike) or os.path.exists(source):
        return [source]
    return sort_by_numbers(glob.glob(os.path.expanduser(source))) or [source]


@contextlib.contextmanager
def name_source_in_errors(source: object) -> Iterator[None]:
    """Prefix the message of an error with the path or the type of `source`.

    Raises:
        InputError: The block raised an `InputError` or an `OSError`.
    """
    name = source if isinstance(source, str | os.PathLike) else type(source).__name__
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}. Check the path.") from None
