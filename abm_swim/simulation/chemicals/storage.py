"""The access of chemicals to the accounts of a population."""

import functools
from typing import override

import numpy as np

from abm_swim.errors import SimulationError
from abm_swim.fields.chemical.exchange import Columns, Exchange
from abm_swim.simulation.chemicals.accounts import ACCOUNT_COLUMNS, get_account_path
from abm_swim.simulation.kernel_calls import KernelCaller


class AccountStorage(KernelCaller):
    """The base class of `Population` that passes its swimmers' amounts to chemicals."""

    @functools.cached_property
    def _account_offsets(self) -> list[int]:
        """For each chemical, the first column of its account."""
        slots = self.layout.columns.items()
        return [
            slot.offset
            for path, slot in slots
            if path.startswith("_chemical_accounts.") and path.endswith(ACCOUNT_COLUMNS[0])
        ]

    def _get_columns(self, index: int) -> Columns:
        position_offset = self.layout.columns["position"].offset
        return Columns(self.row_count, position_offset, self._account_offsets[index])

    def deposit_amounts(self, index: int, exchange: Exchange, name: str) -> None:
        """Pass the pending amounts of one chemical to its `exchange`.

        Args:
            index: The index of the chemical in the model.
            exchange: Its buffers.
            name: Its name, for the error message.

        Raises:
            SimulationError: An amount is negative or not finite.
        """
        if index >= len(self._account_offsets):
            return
        if exchange.deposit(self._store.data, self._get_columns(index), self.model.compile):
            return
        for method, column in (("secrete", "secreted_amount"), ("consume", "requested_amount")):
            amounts = self._store.get(get_account_path(index, column))
            for row in np.flatnonzero(~(np.isfinite(amounts) & (amounts >= 0)))[:1]:
                raise SimulationError(
                    f"At time {self.model.clock:.6g}, {type(self.prototype).__name__} "
                    f"{self._store.get('_id')[row]} passed the amount {amounts[row]:g} to "
                    f"{method}_chemical() for {name!r}, but it must be a finite number ≥ 0."
                )

    def credit_uptake(self, index: int, exchange: Exchange) -> None:
        """Add what `exchange` granted to each swimmer's uptake of the chemical with this index."""
        if index < len(self._account_offsets):
            exchange.credit(self._store.data, self._get_columns(index), self.model.compile)

    def clear_accounts(self, rows: np.ndarray, columns: tuple[str, ...] = ACCOUNT_COLUMNS) -> None:
        """Set these `columns` of every account of `rows` to 0."""
        for index in range(len(self._account_offsets)):
            for column in columns:
                self._store.set(get_account_path(index, column), 0.0, rows)

    @override
    def _allocate_rows(self, count: int) -> np.ndarray:
        """Skip the rows of removed swimmers whose last secretion is not deposited yet."""
        if not (self._account_offsets and self._free_rows):
            return super()._allocate_rows(count)
        rows, indices = np.array(self._free_rows), range(len(self._account_offsets))
        amounts = [self._store.get(get_account_path(i, "secreted_amount"), rows) for i in indices]
        is_pending = np.any(amounts, axis=0)
        self._free_rows = rows[~is_pending].tolist()
        allocated = super()._allocate_rows(count)
        self._free_rows += rows[is_pending].tolist()
        return allocated

    @override
    def remove_rows(self, rows: np.ndarray) -> None:
        super().remove_rows(rows)
        self.clear_accounts(rows, ("requested_amount",))  # their last secretion is still deposited
