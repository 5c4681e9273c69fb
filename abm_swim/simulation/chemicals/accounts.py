"""The methods with which a swimmer secretes and consumes, and the columns that they write."""

from typing import TYPE_CHECKING, override

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer

ACCOUNT_COLUMNS = ("secreted_amount", "requested_amount", "uptake")
UNKNOWN_CHEMICAL_MESSAGE = (
    "A swimmer secretes or consumes a ChemicalField that was not in its model when the swimmer was "
    "created. Pass the field to the model first: sw.SwimModel(domain, {'attractant': field})."
)


class AccountChain(Part):
    """A linked list with one account for each chemical. This base class is the empty list.

    It has no columns, so swimmers in a model without chemicals are no larger and no slower.
    """

    _is_empty = True

    def add_amounts(self, index: int, secreted_amount: float, requested_amount: float) -> None:
        """Add to the pending amounts of the chemical with this index."""
        self.get_uptake(index)

    def get_uptake(self, index: int) -> float:
        """Return the uptake of the chemical with this index.

        Raises:
            InputError: The list has no such account.
        """
        if self._is_empty:  # the `return` gives compiled code its type
            raise InputError(UNKNOWN_CHEMICAL_MESSAGE)
        return 0.0

    def clear(self) -> None:
        """Set every amount to 0, for a new episode."""

    def estimate_stiffness(self, swimmer: Swimmer) -> float:
        """Return the change of `swimmer.velocity()` per unit of distance, within a grid cell.

        A swimmer's own secretion has a sharp peak. With substeps longer than the inverse of this
        rate, the swimmer would overshoot that peak by more and more, and run away.
        """
        return 0.0


class ChemicalAccount(AccountChain):
    """What one swimmer has exchanged with one chemical. `exchange.py` relies on this order."""

    _is_empty = False
    secreted_amount: float = param(0.0, ge=0)  # since the field was last updated
    requested_amount: float = param(0.0, ge=0)  # likewise
    uptake: float = 0.0  # in this episode
    rest: AccountChain

    @override
    def add_amounts(self, index: int, secreted_amount: float, requested_amount: float) -> None:
        if index == 0:
            self.secreted_amount = _add_amount(self.secreted_amount, secreted_amount)
            self.requested_amount = _add_amount(self.requested_amount, requested_amount)
        else:
            self.rest.add_amounts(index - 1, secreted_amount, requested_amount)

    @override
    def get_uptake(self, index: int) -> float:
        return self.uptake if index == 0 else self.rest.get_uptake(index - 1)

    @override
    def clear(self) -> None:
        self.secreted_amount = self.requested_amount = self.uptake = 0.0
        self.rest.clear()

    @override
    def estimate_stiffness(self, swimmer: Swimmer) -> float:
        position, spacing = swimmer.position, swimmer.model._chemical_spacing
        offset = Vec(0.3 * spacing.x, 0.2 * spacing.y, 0.25 * spacing.z)  # off every symmetry axis
        velocity = swimmer.velocity()
        swimmer.position = position + offset
        change = swimmer.velocity() - velocity
        swimmer.position = position
        stiffness = change.norm() / offset.norm()
        return stiffness if stiffness > 0 else 0.0  # it is NaN where a field is undefined


def _add_amount(total: float, amount: float) -> float:
    """Return the sum; or a negative or NaN operand unchanged, for the deposit to report."""
    valid_sum = total + amount if amount >= 0 else amount
    return valid_sum if total >= 0 else total


def build_accounts(chemical_count: int) -> AccountChain:
    """Return empty accounts for `chemical_count` chemicals."""
    accounts = AccountChain()
    for _ in range(chemical_count):
        accounts = ChemicalAccount(rest=accounts)
    return accounts


def get_account_path(index: int, column: str) -> str:
    """Return the path in a swimmer's store of one of the `ACCOUNT_COLUMNS` of a chemical."""
    return f"_chemical_accounts{'.rest' * index}.{column}"


class Secretor(Part):
    """The base class of `Swimmer` that exchanges chemicals.

    Amounts add up until the swimmers next move, and are then applied at each swimmer's position.
    """

    _chemical_accounts: AccountChain = AccountChain()

    def secrete_chemical(self, field: Field, amount: float) -> None:
        """Release a chemical.

        Args:
            field: A `ChemicalField` of the model.
            amount: An amount ≥ 0. For a constant rate, pass `rate * dt` in `evolve`.
        """
        self._chemical_accounts.add_amounts(field._get_chemical_index(), 1.0 * amount, 0.0)

    def consume_chemical(self, field: Field, amount: float) -> None:
        """Request some of a chemical. Swimmers in a cell share in proportion to their requests.

        Args:
            field: A `ChemicalField` of the model.
            amount: An amount ≥ 0. `get_uptake` tells how much of it was available.
        """
        self._chemical_accounts.add_amounts(field._get_chemical_index(), 0.0, 1.0 * amount)

    def get_uptake(self, field: Field) -> float:
        """Return the amount of the `ChemicalField` that this swimmer consumed in this episode."""
        return self._chemical_accounts.get_uptake(field._get_chemical_index())
