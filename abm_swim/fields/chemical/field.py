"""The public class of chemicals."""

import math
from collections.abc import Sequence
from typing import Final, cast, override

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field, Flow
from abm_swim.fields.chemical import profiles
from abm_swim.fields.chemical.grid import (
    EdgeRule,
    EdgeRules,
    Grid,
    get_default_edges,
    parse_edges,
    validate_shape,
)
from abm_swim.fields.chemical.profiles import Profile, Source
from abm_swim.fields.chemical.solids import Solids, build_grid
from abm_swim.fields.chemical.stencils import Stencil, build_stencil
from abm_swim.fields.chemical.tables import write_tables
from abm_swim.fields.chemical.transport import VERSIONS, Transport
from abm_swim.geometry.domain import Ball, Domain


class ChemicalField(Field):
    """A concentration c that obeys ∂c/∂t + u·∇c = D ∇²c − k c + sources − consumption.

    The flow u is the model's, and its solids are impermeable. Swimmers read the field as any
    other, and change it with `secrete_chemical` and `consume_chemical`. It returns to `initial`
    at the start of each episode. A concentration is an amount per area in 2D, and per volume in 3D.

    Args:
        shape: The number of cells along x, y and, in 3D, z. The cells tile the domain's box.
        diffusivity: D.
        decay_rate: k.
        initial: The first concentration: a number, an array with the shape `shape`, a function
            of the position, or another field.
        edges: One rule, or for each axis a rule or a pair (low, high). A rule is "periodic",
            "no-flux", a concentration at which the edge is held, or "open", through which only
            the flow carries the chemical. By default an axis is periodic if the domain's is,
            walls are "no-flux" and other edges are "open".
        sources: Pairs (location, amount per unit of time). A location is a point, or a `Ball`
            that releases the chemical from its surface.
        production_rate: The concentration that is added in a unit of time, in any form that
            `initial` takes.
        unit: The unit of concentration, for labels.

    Raises:
        InputError: An argument is invalid, or the grid has over 2²⁴ cells.
    """

    dims: Final[int]  # type: ignore[misc]
    unit: str = ""  # type: ignore[misc]
    diffusivity: float = param(ge=0)
    decay_rate: float = param(0.0, ge=0)
    _chemical_index: Final[int] = -1  # type: ignore[misc]
    _stencil: Stencil
    _concentrations: np.ndarray  # flat and padded
    _differences: np.ndarray  # likewise, with the central difference along each axis
    _initial_values: np.ndarray
    _source_rates: np.ndarray  # of `sources` and `production_rate`; empty if there are none

    def __init__(
        self,
        shape: Sequence[int],
        diffusivity: float,
        decay_rate: float = 0,
        initial: Profile = 0,
        *,
        edges: EdgeRules | None = None,
        sources: Sequence[Source] = (),
        production_rate: Profile = 0,
        unit: str = "",
    ) -> None:
        self._shape = shape = validate_shape(shape)
        super().__init__(dims=len(shape), diffusivity=diffusivity, decay_rate=decay_rate, unit=unit)
        self._edges = None if edges is None else parse_edges(edges, len(shape))
        self._bound_grid: Grid | None = None
        self._initial = profiles.validate_profile("initial", initial, shape)
        self._production_rate = profiles.validate_profile("production_rate", production_rate, shape)
        self._sources = profiles.validate_sources(sources, len(shape))
        self._owner: object = None  # identifies the model that advances it

    @override
    def value(self, position: Vec, time: float) -> float:
        stencil = self._stencil
        value = stencil.interpolate(self._concentrations, stencil.compute_weights(position), 1, 0)
        return value if value > 0 else 0.0  # at an edge that is held at 0, it may be −1e-17

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        stencil, table, dims = self._stencil, self._differences, self.dims
        weights, scale = stencil.compute_weights(position), stencil.density * 0.5
        return Vec(
            stencil.interpolate(table, weights, dims, 0) * scale.x,
            stencil.interpolate(table, weights, dims, 1) * scale.y,
            stencil.interpolate(table, weights, dims, 2) * scale.z if dims == 3 else 0.0,
        )

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> float:
        return self.gradient(position, time).dot(direction)

    @override
    def _get_chemical_index(self) -> int:
        return self._chemical_index

    @override
    def terms(self) -> list[Field]:
        return []  # a field that gives the initial values is not part of this one

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return self._shape

    @property
    def values(self) -> np.ndarray:
        """A read-only copy of the concentration in each cell, indexed by x, y and z.

        It is 0 in solids. Assign any form that `initial` takes to replace it.
        """
        values = self._grid.get_interior(self._concentrations).copy()
        values.flags.writeable = False
        return values

    @values.setter
    def values(self, profile: Profile) -> None:
        profile = profiles.validate_profile("values", profile, self._shape)
        self._write_values(profiles.evaluate_profile("values", profile, self._grid))

    @property
    def version(self) -> int:
        """A number that increases whenever `values` changes."""
        return self._transport.version

    @property
    def total_amount(self) -> float:
        """The integral of the concentration over the domain's box."""
        return float(self._grid.get_interior(self._concentrations).sum() * self._grid.cell_volume)

    @property
    def cell_centers(self) -> list[np.ndarray]:
        """For each axis, the coordinates of the centres of the cells."""
        return self._grid.get_centers()

    @property
    def is_fluid(self) -> np.ndarray:
        """For each cell, whether its centre is outside the solids."""
        return self._grid.is_fluid.copy()

    @property
    def edges(self) -> list[tuple[EdgeRule, EdgeRule]]:
        """The rules of the low and the high edge of each axis."""
        return list(self._grid.edges)

    @property
    def initial(self) -> Profile:
        """The concentration with which episodes start. Assigning it affects the next episode."""
        return self._initial

    @initial.setter
    def initial(self, profile: Profile) -> None:
        profile = profiles.validate_profile("initial", profile, self._shape)
        if self._bound_grid:
            self._initial_values = profiles.evaluate_profile("initial", profile, self._grid)
        self._initial = profile

    @property
    def production_rate(self) -> Profile:
        """The concentration that is added in a unit of time."""
        return self._production_rate

    @production_rate.setter
    def production_rate(self, profile: Profile) -> None:
        profile = profiles.validate_profile("production_rate", profile, self._shape)
        if self._bound_grid:
            self._set_source_rates(self._sources, self._evaluate_production(profile))
        self._production_rate = profile

    @property
    def sources(self) -> Sequence[Source]:
        """The steady sources, as pairs of a `Ball` and a rate. Assign a list to replace them."""
        return profiles.validate_sources(self._sources, self.dims)

    @sources.setter
    def sources(self, sources: Sequence[Source]) -> None:
        validated = profiles.validate_sources(sources, self.dims)
        if self._bound_grid:
            self._set_source_rates(validated, self._production_values)
        self._sources = validated

    @property
    def _grid(self) -> Grid:
        if self._bound_grid is None:
            raise InputError(
                "This ChemicalField has no cells yet, because they tile the domain of a model. "
                "Pass it to one first: sw.SwimModel(domain, {'attractant': field})."
            )
        return self._bound_grid

    def __getattr__(self, name: str) -> object:
        if name in ("_stencil", "_transport"):  # which are set together with the grid
            _ = self._grid
        return object.__getattribute__(self, name)

    def _bind(self, domain: Domain, solids: Solids | None, keeps_values: bool) -> None:
        """Build the grid on `domain`. With `keeps_values`, cells that stay fluid keep theirs."""
        if domain.dims != self.dims:
            raise InputError(
                f"A ChemicalField has the shape {self._shape}, but the domain is {domain.dims}D. "
                "Give one number of cells for each axis of the domain."
            )
        grid = build_grid(self._shape, self._edges or get_default_edges(domain), domain, solids)
        if not grid.is_fluid.any():
            raise InputError(
                f"Every cell of a ChemicalField with the shape {self._shape} has its centre "
                "inside a solid. Use more cells."
            )
        initial_values = profiles.evaluate_profile("initial", self._initial, grid)
        values = self.values * grid.is_fluid if keeps_values else initial_values
        self._bound_grid, self._solids, self._initial_values = grid, solids, initial_values
        self._stencil = build_stencil(grid, domain, solids)
        self._transport = Transport(grid, self._stencil, domain)
        self._concentrations = np.zeros(math.prod(grid.padded_shape))
        self._differences = np.zeros(self._concentrations.size * self.dims)
        self._set_source_rates(self._sources, self._evaluate_production(self._production_rate))
        self._write_values(values)

    def _evaluate_production(self, profile: Profile) -> np.ndarray:
        values = profiles.evaluate_profile("production_rate", profile, self._grid)
        return values if values.any() else np.zeros(())

    def _set_source_rates(
        self, sources: Sequence[tuple[Ball, float]], production: np.ndarray
    ) -> None:
        rates = profiles.compute_source_rates(sources, self._grid, self._stencil, self._solids)
        rates += production
        self._production_values = production
        self._source_rates = rates if rates.any() else np.zeros((0,) * self.dims)

    def _reset(self) -> None:
        self._transport.exchange.clear()
        self._write_values(self._initial_values)

    def _advance(self, flow: Flow, time: float, dt: float, compiled: bool) -> None:
        values = self._grid.get_interior(self._concentrations)
        rates = self._source_rates if self._source_rates.size else None
        coefficients = (self.diffusivity, self.decay_rate)
        self._write_values(
            self._transport.advance(values, rates, coefficients, flow, (time, dt), compiled)
        )

    def _write_values(self, values: np.ndarray) -> None:
        write_tables(self._grid, values, self._concentrations, self._differences)
        self._transport.version = next(VERSIONS)

    @override
    def __getstate__(self) -> object:
        state = cast(dict, super().__getstate__())
        if self._bound_grid:  # a user's functions may not be picklable
            state |= {"_initial": self._initial_values, "_production_rate": self._production_values}
        return state

    def __repr__(self) -> str:
        parameters = f"diffusivity={self.diffusivity:g}, decay_rate={self.decay_rate:g}"
        return f"{type(self).__name__}({self._shape}, {parameters})"
