"""The amounts that swimmers add to a chemical's grid and take from it in one step.

Swimmers are visited in row order on one thread, so sums do not depend on the thread count.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from abm_swim.engine.lanes import prefetch
from abm_swim.engine.layout import LANES
from abm_swim.engine.vec import Vec
from abm_swim.fields.chemical.grid import Grid
from abm_swim.fields.chemical.stencils import Layer, Stencil, Weights
from abm_swim.fields.method_kernel import MethodKernel

SECRETED, REQUESTED, UPTAKE = range(3)  # the columns of an account
VALUES_PER_CACHE_LINE = 8


class Columns(NamedTuple):
    """The number of rows of a store, and the first columns of the position and of one account."""

    row_count: int
    position: int
    account: int


class Deposit(enum.IntEnum):
    """The bits of the result of `deposit_amounts`."""

    HAS_SECRETION = 1
    HAS_REQUESTS = 2
    HAS_INVALID_AMOUNT = 4


def _prefetch_columns(data: np.ndarray, block: int, first_column: int, column_count: int) -> None:
    start = (block * data.shape[1] + first_column) * LANES
    for index in range(start, start + column_count * LANES, VALUES_PER_CACHE_LINE):
        prefetch(data, index)


def _buffer_weights(
    stencil: Stencil, data: np.ndarray, block: int, columns: Columns, buffer: np.ndarray
) -> int:
    """Compute the weights of one block, in a loop that vectorises. Return its number of lanes."""
    lane_count, first = min(LANES, columns.row_count - block * LANES), columns.position
    _prefetch_columns(data, block + 1, first, stencil.dims)
    _prefetch_columns(data, block + 1, columns.account, 3)
    for lane in range(lane_count):
        z = float(data[block, first + 2, lane]) if stencil.dims == 3 else 0.0
        position = Vec(float(data[block, first, lane]), float(data[block, first + 1, lane]), z)
        buffer[lane], lower, upper = stencil.compute_weights(position)
        _write_layer(buffer, LANES + lane, lower)
        if stencil.dims == 3:
            _write_layer(buffer, 5 * LANES + lane, upper)
    return lane_count


def _write_layer(buffer: np.ndarray, i: int, layer: Layer) -> None:
    buffer[i], buffer[i + LANES], buffer[i + 2 * LANES], buffer[i + 3 * LANES] = layer


def _read_layer(buffer: np.ndarray, i: int) -> Layer:
    return buffer[i], buffer[i + LANES], buffer[i + 2 * LANES], buffer[i + 3 * LANES]


def _read_weights(buffer: np.ndarray, lane: int) -> Weights:
    return buffer[lane], _read_layer(buffer, LANES + lane), _read_layer(buffer, 5 * LANES + lane)


def _are_valid(amounts: np.ndarray) -> bool:
    valid_count = 0
    for lane in range(len(amounts)):
        valid_count += int((amounts[lane] >= 0) & (amounts[lane] < math.inf))
    return valid_count == len(amounts)


def _scatter_amounts(
    stencil: Stencil, buffer: np.ndarray, amounts: np.ndarray, table: np.ndarray
) -> bool:
    """Add the amounts of one block to `table`. Return whether any is positive."""
    positive_count = 0
    for lane in range(len(amounts)):
        positive_count += int(amounts[lane] > 0)
    for lane in range(len(amounts) if positive_count else 0):
        stencil.scatter(table, _read_weights(buffer, lane), amounts[lane])
    return positive_count > 0


def deposit_amounts(
    stencil: Stencil,
    data: np.ndarray,
    columns: Columns,
    buffer: np.ndarray,
    secreted_amounts: np.ndarray,
    requested_amounts: np.ndarray,
) -> int:
    """Move the swimmers' secretion to the grid, and add up their requests there.

    Args:
        stencil: The weights.
        data: The values of the swimmers, indexed by block, column and lane.
        columns: The columns of `data` to use.
        buffer: Space for the weights of one block.
        secreted_amounts: A padded array that receives the secretion.
        requested_amounts: A padded array that receives the requests.

    Returns:
        A combination of `Deposit` bits.
    """
    result = 0
    for block in range((columns.row_count + LANES - 1) // LANES):
        lane_count = _buffer_weights(stencil, data, block, columns, buffer)
        secreted = data[block, columns.account + SECRETED, :lane_count]
        requested = data[block, columns.account + REQUESTED, :lane_count]
        if not (_are_valid(secreted) & _are_valid(requested)):
            return result | Deposit.HAS_INVALID_AMOUNT
        if _scatter_amounts(stencil, buffer, secreted, secreted_amounts):
            result |= Deposit.HAS_SECRETION
            for lane in range(lane_count):
                secreted[lane] = 0.0
        if _scatter_amounts(stencil, buffer, requested, requested_amounts):
            result |= Deposit.HAS_REQUESTS
    return result


def credit_uptake(
    stencil: Stencil,
    data: np.ndarray,
    columns: Columns,
    buffer: np.ndarray,
    granted_fractions: np.ndarray,
) -> int:
    """Add to each uptake the granted fraction of its request; all if there are no fractions."""
    for block in range((columns.row_count + LANES - 1) // LANES):
        requested = data[block, columns.account + REQUESTED]
        uptake = data[block, columns.account + UPTAKE]
        if len(granted_fractions):
            for lane in range(_buffer_weights(stencil, data, block, columns, buffer)):
                weights = _read_weights(buffer, lane)
                requested[lane] *= stencil.interpolate(granted_fractions, weights, 1, 0)
        else:
            _prefetch_columns(data, block + 1, columns.account + REQUESTED, 2)
        for lane in range(min(LANES, columns.row_count - block * LANES)):
            uptake[lane] += requested[lane]
            requested[lane] = 0.0
    return 0


class Exchange:
    """The buffers of one step. Call `deposit`, then `take_amounts`, then `credit`."""

    def __init__(self, grid: Grid, stencil: Stencil) -> None:
        self._grid, self._stencil = grid, stencil
        self._secreted, self._requested = np.zeros((2, math.prod(grid.padded_shape)))
        self._concentrations = np.zeros((2, *grid.shape))
        self._granted_fractions = np.zeros(0)
        self._weights = np.zeros(9 * LANES)
        self._deposit_kernel = MethodKernel(deposit_amounts)
        self._credit_kernel = MethodKernel(credit_uptake)
        self._flags, self._has_requests = 0, False

    def clear(self) -> None:
        """Discard the deposits of a step that failed."""
        self._secreted[:] = self._requested[:] = self._flags = 0

    def deposit(self, data: np.ndarray, columns: Columns, compiled: bool) -> bool:
        """Collect the amounts of one store. Return whether all of them are valid."""
        args = (data, columns, self._weights, self._secreted, self._requested)
        flags = self._deposit_kernel(self._stencil, *args, compiled=compiled)
        self._flags |= flags
        return not flags & Deposit.HAS_INVALID_AMOUNT

    def take_amounts(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return the secretion and the requests as concentrations; None for either if it is 0."""
        flags, self._flags = self._flags, 0
        self._has_requests = bool(flags & Deposit.HAS_REQUESTS)
        self._granted_fractions = np.zeros(0)
        return (
            self._convert_amounts(self._secreted, 0) if flags & Deposit.HAS_SECRETION else None,
            self._convert_amounts(self._requested, 1) if self._has_requests else None,
        )

    def _convert_amounts(self, amounts: np.ndarray, buffer_index: int) -> np.ndarray:
        grid, concentrations = self._grid, self._concentrations[buffer_index]
        np.multiply(grid.fold_ghosts(amounts), 1 / grid.cell_volume, out=concentrations)
        amounts[:] = 0
        return concentrations

    def limit_requests(self, granted_fractions: np.ndarray) -> None:
        """Grant only this fraction of the requests in each cell."""
        self._granted_fractions = self._grid.pad(granted_fractions)

    def credit(self, data: np.ndarray, columns: Columns, compiled: bool) -> None:
        """Give the swimmers of one store what they were granted."""
        if self._has_requests:
            args = (data, columns, self._weights, self._granted_fractions)
            self._credit_kernel(self._stencil, *args, compiled=compiled)
