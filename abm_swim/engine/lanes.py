"""Python implementations of the built-ins for loops over swimmers; `compiler` has the others."""

import bisect
import keyword
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from abm_swim.engine.generated import function_factory
from abm_swim.engine.layout import LANES
from abm_swim.errors import InputError

Lanes = Sequence[Any]


def map_lanes(function: Callable[..., int | None], lanes: Lanes, *args: object) -> int:
    """Call `function(lane, *args)` for every lane.

    Compiled, this loop is vectorised, so no lane may depend on another. It also visits a few
    zero-filled lanes past the end, which `function` must not modify.

    Args:
        function: Returns a bool, an integer that fits in 32 bits, or always None.
        lanes: The parts to visit.
        *args: Further arguments, equal for all lanes.

    Returns:
        The largest result, and at least 0.
    """
    return max([0, *[function(lane, *args) or 0 for lane in lanes]])


def map_disjoint_lanes(function: Callable[..., int | None], lanes: Lanes, *args: object) -> int:
    """Do as `map_lanes`, given that no lane accesses an array element that another lane writes."""
    return map_lanes(function, lanes, *args)


def map_narrow_lanes(function: Callable[..., int | None], lanes: Lanes, *args: object) -> int:
    """Do as `map_lanes`, in narrower vectors, for a `function` that has many live values."""
    return map_lanes(function, lanes, *args)


def get_blocks(lanes: Lanes, start: int, stop: int) -> Lanes:
    """Return the blocks `start:stop` of `lanes`. Only the last can have fewer than `LANES`."""
    return lanes[start * LANES : stop * LANES]


def get_block(lanes: Lanes, index: int) -> Lanes:
    """Return block `index` of `lanes`."""
    return get_blocks(lanes, index, index + 1)


def permute_lanes(get_target: Callable[[Any], int], block: Lanes) -> None:
    """Move the values of each lane of one block to the lane `get_target(lane)`.

    The order affects only the speed of compiled code, so Python mode leaves it unchanged.
    """


def prefetch(array: np.ndarray, flat_index: int) -> None:
    """Hint that this element of a contiguous array is needed soon. It may be out of range."""


def as_tuple(value: Any) -> tuple[float, ...]:
    """Return a tuple unchanged, and a number as a tuple of length 1."""
    return value if isinstance(value, tuple) else (value,)


@function_factory
def make_attribute_reader(names: tuple[str, ...]) -> Callable[[Any], tuple[float, ...]]:
    """Generate a compilable function that reads attributes of a part.

    Args:
        names: Dotted attribute paths, such as "position.x".

    Returns:
        A function from a part to the attributes' values, as floats.

    Raises:
        InputError: If a name is not a dotted path.
    """
    for name in names:
        if not all(word.isidentifier() and not keyword.iskeyword(word) for word in name.split(".")):
            raise InputError(f"{name!r} is not the name of an attribute, such as 'position.x'.")
    return eval(f"lambda part: ({''.join(f'1.0 * part.{name}, ' for name in names)})", {})


def count_edges_below(edges: tuple[float, ...], value: float) -> float:
    """Return how many of the ascending `edges` are less than `value`."""
    return float(bisect.bisect_left(edges, value))
