"""The arrays that the kernels of all populations share during a coupled step.

The functions that use them convert indices to unsigned integers, which spares compiled code the
test for a negative index.
"""

import enum
from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from abm_swim.engine.layout import LANES
from abm_swim.engine.vec import Vec


class Control(enum.IntEnum):
    """The indices of the scalars in `PairArrays.control`."""

    HAS_REQUESTS = 0  # a swimmer has requested a birth or its removal
    IS_STALE = 1  # the neighbour lists must be rebuilt
    REQUIRED_CAPACITY = 2  # the longest list, if it did not fit; otherwise 0
    SKIN = 3  # the distance by which the lists reach beyond each interaction radius
    LIST_AGE = 4  # the pair passes since the lists were built
    REBUILDS_WITHOUT_SKIN = 5  # that remain until a skin is tried again
    STEP_COUNT = 6  # the steps that the latest call completed


class PairArrays(NamedTuple):
    """Arrays with an entry for each row of each population, in order, padded to whole blocks.

    Attributes:
        control: Scalars, indexed by `Control`.
        snapshot: A row of values for each swimmer, starting with its position. That is NaN for
            a swimmer that others cannot see, and in one extra row at the end.
        radii: The interaction radius.
        reference: x, y, z and the radius when the lists were built.
        lists: Snapshot indices of possible neighbours in ascending order, indexed by block, slot
            and lane. Unused slots hold the index of the extra row.
        list_sizes: The length of each list.
        slot_counts: The length of the longest list in each block.
        cell_starts: The first entry of each cell in `cell_members`.
        cell_members: Snapshot indices, sorted by cell.
        cell_points: x, y, z and the squared reach of each entry of `cell_members`.
        scratch: Temporary indices.
    """

    control: np.ndarray
    snapshot: np.ndarray
    radii: np.ndarray
    reference: np.ndarray
    lists: np.ndarray
    list_sizes: np.ndarray
    slot_counts: np.ndarray
    cell_starts: np.ndarray
    cell_members: np.ndarray
    cell_points: np.ndarray
    scratch: np.ndarray


def allocate_pair_arrays(count: int, row_width: int, capacity: int) -> PairArrays:
    """Allocate arrays for `count` rows, a multiple of `LANES`, with `capacity` slots per list."""
    control = np.zeros(len(Control))
    control[Control.IS_STALE] = 1
    return PairArrays(
        control=control,
        snapshot=np.full((count + 1) * row_width, np.nan),
        radii=np.zeros(count),
        reference=np.full(4 * count, np.nan),
        lists=np.empty(count * capacity, np.int32),
        list_sizes=np.zeros(count, np.int32),
        slot_counts=np.zeros(count // LANES, np.int32),
        cell_starts=np.zeros(4 * count + 2, np.int32),
        cell_members=np.zeros(count, np.int32),
        cell_points=np.zeros(4 * count),
        scratch=np.zeros(count + 1, np.int32),
    )


def get_point(points: np.ndarray, index: int) -> Vec:
    """Return entry `index` of an array that has four values per entry."""
    start = 4 * index
    return Vec(points[unsigned(start)], points[unsigned(start + 1)], points[unsigned(start + 2)])


def set_point(points: np.ndarray, index: int, point: Vec, fourth_value: float) -> None:
    """Write entry `index` of an array that has four values per entry."""
    start = 4 * index
    points[unsigned(start)], points[unsigned(start + 1)] = point.x, point.y
    points[unsigned(start + 2)], points[unsigned(start + 3)] = point.z, fourth_value
