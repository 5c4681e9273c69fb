"""Construction of Verlet neighbour lists. It runs in Python or compiled.

Each list is in ascending order, so sums over neighbours do not depend on when it was built.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy import uint64 as unsigned

from abm_swim.engine.layout import LANES
from abm_swim.engine.vec import Vec
from abm_swim.simulation.interactions.arrays import Control, PairArrays, set_point
from abm_swim.simulation.interactions.cell_list import (
    MARGIN,
    GridAxis,
    choose_grid,
    find_observers,
    sort_by_cell,
)

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel

SKIN_FRACTION = 0.3  # of the largest radius
MIN_LIST_AGE = 4  # a skin that is crossed in fewer steps costs more than it saves
SKIN_RETRY_INTERVAL = 100  # rebuilds


def build_neighbor_lists(model: SwimModel, arrays: PairArrays) -> None:
    """Rebuild the lists, or set `Control.REQUIRED_CAPACITY` if they do not fit."""
    control, row_count = arrays.control, len(arrays.radii)
    low, high, max_radius = _save_reference(model, arrays)
    control[Control.SKIN] = skin = SKIN_FRACTION * max_radius * _should_use_skin(control)
    axes = choose_grid(model, low, high, (max_radius + skin) * MARGIN, row_count)
    sort_by_cell(arrays, axes, skin)
    capacity = len(arrays.lists) // row_count
    longest = _fill_from_cells(model, arrays, axes, capacity)
    control[Control.REQUIRED_CAPACITY] = longest if longest > capacity else 0
    control[Control.LIST_AGE] = MIN_LIST_AGE  # so that an overflow does not disable the skin
    if longest <= capacity:
        _pad_lists(arrays, capacity)
        control[Control.IS_STALE] = control[Control.LIST_AGE] = 0


def _fill_from_cells(
    model: SwimModel, arrays: PairArrays, axes: tuple[GridAxis, ...], capacity: int
) -> int:
    """Append each row to the lists of those that reach it. Return the slots that this needs."""
    longest = 0
    for index in range(len(arrays.radii)):
        arrays.list_sizes[index] = 0
    for index in range(len(arrays.radii)):
        if not math.isnan(arrays.reference[4 * index]):
            for entry in range(find_observers(model, arrays, axes, index)):
                observer = int(arrays.cell_members[unsigned(arrays.scratch[entry])])
                size = int(arrays.list_sizes[unsigned(observer)])
                if size < capacity:
                    arrays.lists[unsigned(_get_list_index(observer, size, capacity))] = index
                arrays.list_sizes[unsigned(observer)] = size + (observer != index)
                longest = max(longest, size + 1)
    return longest


def _get_list_index(index: int, slot: int, capacity: int) -> int:
    lane = index & (LANES - 1)
    return (index - lane) * capacity + slot * LANES + lane


def get_snapshot_position(model: SwimModel, snapshot: np.ndarray, index: int) -> Vec:
    """Return the position in row `index` of the snapshot."""
    start = index * model._snapshot_width
    z = snapshot[unsigned(start + 2)] if model.domain.dims == 3 else 0.0
    return Vec(snapshot[unsigned(start)], snapshot[unsigned(start + 1)], z)


def _save_reference(model: SwimModel, arrays: PairArrays) -> tuple[Vec, Vec, float]:
    """Copy the positions and radii. Return their bounding box and the largest radius."""
    low, max_radius = Vec(math.inf, math.inf, math.inf), 0.0
    high = -low
    for index in range(len(arrays.radii)):
        point = get_snapshot_position(model, arrays.snapshot, index)
        set_point(arrays.reference, index, point, arrays.radii[index])
        if not math.isnan(point.x):
            low = Vec(min(low.x, point.x), min(low.y, point.y), min(low.z, point.z))
            high = Vec(max(high.x, point.x), max(high.y, point.y), max(high.z, point.z))
            max_radius = max(max_radius, arrays.radii[index])
    return low, high, max_radius


def _should_use_skin(control: np.ndarray) -> bool:
    if control[Control.SKIN] > 0 and control[Control.LIST_AGE] < MIN_LIST_AGE:
        control[Control.REBUILDS_WITHOUT_SKIN] = SKIN_RETRY_INTERVAL
    control[Control.REBUILDS_WITHOUT_SKIN] -= 1
    return bool(control[Control.REBUILDS_WITHOUT_SKIN] < 0)


def _pad_lists(arrays: PairArrays, capacity: int) -> None:
    row_count = len(arrays.radii)
    for block in range(row_count // LANES):
        slot_count = 0
        for index in range(block * LANES, (block + 1) * LANES):
            slot_count = max(slot_count, int(arrays.list_sizes[unsigned(index)]))
        arrays.slot_counts[block] = slot_count
        for slot in range(slot_count):
            for lane in range(LANES):
                position = unsigned((block * capacity + slot) * LANES + lane)
                is_used = slot < arrays.list_sizes[unsigned(block * LANES + lane)]
                arrays.lists[position] = arrays.lists[position] if is_used else row_count
