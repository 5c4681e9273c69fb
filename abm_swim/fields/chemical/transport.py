"""One step of a chemical: advection, consumption, and diffusion with decay and sources."""

import functools
import itertools

import numpy as np

from abm_swim.errors import InputError
from abm_swim.fields.base import Flow
from abm_swim.fields.chemical.advection import Advection
from abm_swim.fields.chemical.consumption import is_overdrawn, limit_consumption
from abm_swim.fields.chemical.diffusion import make_solver, sum_edge_values
from abm_swim.fields.chemical.exchange import Exchange
from abm_swim.fields.chemical.grid import Grid
from abm_swim.fields.chemical.stencils import Stencil
from abm_swim.geometry.domain import Domain

MAX_CACHED_SOLVERS = 4
MAX_DIFFUSION_NUMBER = 1e13  # D dt / h²; beyond it, the implicit step is singular to rounding
VERSIONS = itertools.count()


class Transport:
    """The solvers of one grid. It holds only caches between steps, so a copy starts empty.

    Attributes:
        exchange: Collects what swimmers secrete and request before each `advance`.
        version: Identifies the field's current values. It is no part of the model's state.
    """

    def __init__(self, grid: Grid, stencil: Stencil, domain: Domain) -> None:
        self._grid, self._stencil, self._domain = grid, stencil, domain
        self.exchange, self.version = Exchange(grid, stencil), next(VERSIONS)
        self._max_spread = MAX_DIFFUSION_NUMBER * grid.spacing.min() ** 2
        self._max_diagonal = 3 * float((grid.spacing**-2).sum())  # of −∇², at a held corner
        held = tuple((isinstance(low, float), isinstance(high, float)) for low, high in grid.edges)
        self._get_solver = functools.lru_cache(MAX_CACHED_SOLVERS)(
            functools.partial(make_solver, grid, held)
        )
        # A held edge is an edge at 0, plus this source per unit of diffusivity.
        values = [[0.0 if isinstance(rule, str) else rule for rule in pair] for pair in grid.edges]
        edge_rates = sum_edge_values(grid, values)
        self._edge_rates = edge_rates if edge_rates.any() else None

    def __reduce__(self) -> tuple[type[Transport], tuple[Grid, Stencil, Domain]]:
        return Transport, (self._grid, self._stencil, self._domain)

    @functools.cached_property
    def _advection(self) -> Advection:
        return Advection(self._grid, self._domain)

    def advance(
        self,
        values: np.ndarray,
        source_rates: np.ndarray | None,
        coefficients: tuple[float, float],
        flow: Flow,
        interval: tuple[float, float],
        compiled: bool,
    ) -> np.ndarray:
        """Take one step.

        Args:
            values: The concentration in each cell.
            source_rates: The concentration that steady sources add in a unit of time, or None.
            coefficients: The diffusivity and the decay rate.
            flow: The model's flow, which is sampled in the middle of the step.
            interval: The start time and the duration of the step.
            compiled: Whether the model runs compiled.

        Returns:
            The new concentrations, which rounding may have made slightly negative.

        Raises:
            InputError: The step is too long for double precision.
        """
        (time, dt), (diffusivity, decay_rate), substep_count = interval, coefficients, 1
        if self._grid.has_solids and diffusivity * dt > self._max_spread:
            raise InputError(
                f"A chemical has diffusivity = {diffusivity:g} and dt = {dt:g}, but among "
                f"solids their product must be at most {self._max_spread:.3g}, which is 10¹³ "
                "times the square of the grid spacing. Use a smaller dt."
            )
        if self._edge_rates is not None:
            source_rates = _add_optional(source_rates, diffusivity * self._edge_rates)
        if not flow.still:
            self._advection.set_flow(flow, time + 0.5 * dt, compiled)
            substep_count = self._advection.count_substeps(dt)
        substep = dt / substep_count
        solver, step_solver = (self._get_solver(*coefficients, span) for span in (substep, dt))
        added = None if source_rates is None else source_rates * substep
        if not flow.still:
            for _ in range(substep_count - 1):
                values = np.maximum(solver.solve(self._advection.advect(values, substep), added), 0)
            values = self._advection.advect(values, substep)

        def solve_with(exchanged: np.ndarray | None) -> np.ndarray:
            # The swimmers have already moved with the flow, so their exchange is not advected.
            if exchanged is None or substep_count == 1:
                return solver.solve(values, _add_optional(exchanged, added))
            return solver.solve(values, added) + step_solver.solve(None, exchanged)

        secreted, requested = self.exchange.take_amounts()
        if requested is None:
            return solve_with(secreted)
        result = solve_with(-requested if secreted is None else secreted - requested)
        if is_overdrawn(result):
            supply_factor = 1 + dt * (decay_rate + diffusivity * self._max_diagonal)
            args = (solve_with(secreted), requested, step_solver, supply_factor)
            result, granted_fractions = limit_consumption(*args)
            self.exchange.limit_requests(granted_fractions)
        return result


def _add_optional(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first + second
