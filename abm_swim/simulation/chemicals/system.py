"""The chemicals of a model: their grids, their reset and their stage of a step."""

import itertools
import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.layout import get_layout, iter_column_attributes
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.fields.chemical.solids import Solids
from abm_swim.simulation.episode import Status

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel

BETWEEN_EPISODES = (Status.EMPTY, Status.IDLE, Status.PLACED, Status.UNPLACED)


class ChemicalSystem:
    """Binds the `ChemicalField`s of one model to its domain, and advances them.

    Attributes:
        fields: The chemicals, also those that appear only within a sum or another field.
        before_advance: Called with the time of the current values, before they are replaced.
    """

    def __init__(self, model: SwimModel) -> None:
        self.model = model
        self.fields: list[ChemicalField] = []
        self.before_advance: Callable[[float], None] | None = None
        self._geometry_key: object = None
        self._token = object()  # marks its fields, without making them refer to the model

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"before_advance": None}  # a copy is not being recorded

    @property
    def is_stale(self) -> bool:
        """Whether a chemical was added to the model or removed from it since `bind_fields`."""
        return _find_chemicals(self.model.fields.values()) != self.fields

    def count_fields(self) -> int:
        """Return the number of accounts that a swimmer needs, after binding new chemicals."""
        if self.is_stale:
            self.model.prepare(settle_dt=False)
        return 1 + max((field._chemical_index for field in self.fields), default=-1)

    def bind_fields(self) -> None:
        """Give a grid to each new chemical, and to all of them if the geometry has changed."""
        model, previous = self.model, self.fields
        self._require_ownership(fields := _find_chemicals(model.fields.values()))
        if fields:
            region = model.fields.valid_region
            has_solids = model.domain.solids or any(
                field._has_custom_solids() or field._get_solid_size() < np.inf
                for _, field in region._get_components()
            )
            solids = Solids(domain=model.domain, region=region if has_solids else Field())
            key = _compute_geometry_key(solids)
            used_indices = {field._chemical_index for field in fields if field in previous}
            free_indices = (index for index in itertools.count() if index not in used_indices)
            for field in fields:
                if field._owner is not self._token or key != self._geometry_key:
                    field._bind(model.domain, solids if has_solids else None, field in previous)
                    field._owner = self._token
                if field not in previous:  # the others keep their accounts
                    field._chemical_index = next(free_indices)  # type: ignore[misc]
            self._geometry_key = key
            spacing = np.min([field._grid.spacing for field in fields], axis=0)
            model.__dict__["_chemical_spacing"] = Vec(*spacing.tolist())
        for field in previous:
            if field not in fields and field._owner is self._token:
                field._chemical_index, field._owner = -1, None  # type: ignore[misc]
        self.fields, model.__dict__["_prefetches_blocks"] = fields, bool(fields)

    def _require_ownership(self, fields: list[ChemicalField]) -> None:
        for field in fields:
            if field._owner is not self._token and field in self.fields:
                raise InputError(
                    f"The ChemicalField {field._name!r} was given to another model after this "
                    "one, and it holds the concentrations of one model only. Create a new "
                    "ChemicalField for each model."
                )

    def reset(self) -> None:
        """Restore the initial concentrations, and empty every swimmer's accounts."""
        self._require_ownership(self.fields)
        for field in self.fields:
            field._reset()
        for population in self.model.populations if self.fields else ():
            population.clear_accounts(np.arange(population.row_count))

    def reset_between_episodes(self) -> None:
        """Call `reset` if no swimmer of the model is within an episode."""
        if self.fields and all(
            np.isin(population.get_status(), BETWEEN_EPISODES).all()
            for population in self.model.populations
        ):
            self.reset()

    def advance(self, dt: float) -> None:
        """Apply the swimmers' amounts, and advance each chemical over the `dt` that just ended."""
        model = self.model
        self._require_ownership(self.fields)
        if self.before_advance:
            self.before_advance(model.clock - dt)
        for field in self.fields:
            index, exchange = field._chemical_index, field._transport.exchange
            for population in model.populations:
                population.deposit_amounts(index, exchange, field._name)
            field._advance(model.fields.flow, model.clock - dt, dt, model.compile)
            for population in model.populations:
                population.credit_uptake(index, exchange)


def _find_chemicals(fields: Iterable[Field]) -> list[ChemicalField]:
    chemicals: list[ChemicalField] = []
    for field in fields:
        chemicals += [field] if isinstance(field, ChemicalField) else _find_chemicals(field.terms())
    return list(dict.fromkeys(chemicals))


def _compute_geometry_key(solids: Solids) -> object:
    """Return a value that changes with the box or the solids, but not when they are copied."""
    values = (np.ascontiguousarray(vars(o)[name]) for _, o, name in iter_column_attributes(solids))
    return get_layout(solids), [zlib.crc32(array.data) for array in values]
