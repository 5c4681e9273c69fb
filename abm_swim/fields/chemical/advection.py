"""Conservative advection of a chemical by the model's flow.

Fluxes are upwind, with slopes that the monotonised central limiter bounds, and each substep is
Heun's method. That is second order, and keeps concentrations non-negative.
"""

import math

import numpy as np

from abm_swim.engine.vec import Vec
from abm_swim.errors import SimulationError
from abm_swim.fields.base import Flow
from abm_swim.fields.chemical.diffusion import DecaySolver, make_solver
from abm_swim.fields.chemical.grid import AFTER, BEFORE, FIRST, LAST, EdgeRule, Grid, slice_axis
from abm_swim.fields.method_kernel import MethodKernel
from abm_swim.geometry.domain import Domain

MAX_COURANT_NUMBER = 0.5  # summed over the outflow faces of a cell, for positivity
MAX_SUBSTEPS = 100_000
MIN_COMPILED_CELL_COUNT = 1000  # from which the flow is sampled compiled, even in Python mode
DIVERGENCE_TOLERANCE = 1e-12  # relative to the largest rate through a face
RELAXATION_TIME = 1e7  # in diffusion times across the box; a step this long reaches steady state


def sample_faces(
    flow: Flow, first: Vec, spacing: Vec, axis: int, time: float, velocities: np.ndarray
) -> int:
    """Multiply each nonzero entry of `velocities` by the flow along `axis` there. Return 0."""
    for i in range(velocities.shape[0]):
        for j in range(velocities.shape[1]):
            for k in range(velocities.shape[2]):
                if velocities[i, j, k] != 0:
                    position = first + Vec(i * spacing.x, j * spacing.y, k * spacing.z)
                    velocities[i, j, k] *= flow.velocity(position, time)[axis]
    return 0


class Advection:
    """The flow through the faces of a grid, in cells per unit of time."""

    def __init__(self, grid: Grid, domain: Domain) -> None:
        self._grid, self._kernel = grid, MethodKernel(sample_faces)
        # The flow passes through these edges, whose pressure is 0 in the projection.
        self._is_permeable = tuple(
            (_is_permeable(low, edge), _is_permeable(high, edge))
            for (low, high), edge in zip(grid.edges, domain.edges, strict=True)
        )
        self._face_masks = [is_open.copy() for is_open in grid.is_open]
        for axis, mask in enumerate(self._face_masks):
            for side, is_permeable in zip((FIRST, LAST), self._is_permeable[axis], strict=True):
                slice_axis(mask, axis, side)[...] &= is_permeable or grid.is_periodic[axis]
        self._pressure_solver: DecaySolver | None = None
        self._samples: list[np.ndarray] = []
        self._forward_rates: list[np.ndarray] = []
        self._backward_rates: list[np.ndarray] = []
        self._max_outflow_rate = 0.0

    def set_flow(self, flow: Flow, time: float, compiled: bool) -> None:
        """Sample `flow` at `time`.

        Raises:
            SimulationError: A velocity is not finite.
        """
        grid = self._grid
        compiled |= grid.is_fluid.size >= MIN_COMPILED_CELL_COUNT
        samples = [self._sample_axis(flow, axis, time, compiled) for axis in range(grid.dims)]
        if self._samples and all(map(np.array_equal, samples, self._samples, strict=True)):
            return
        if not all(np.isfinite(rates).all() for rates in samples):
            raise SimulationError(
                f"At time {time:.6g}, the flow is not finite on the grid of a chemical. Make it "
                "finite everywhere in the domain's box, except inside solids."
            )
        self._samples, rates = samples, self._remove_divergence(samples)
        self._forward_rates = [np.maximum(rate, 0) for rate in rates]
        self._backward_rates = [np.minimum(rate, 0) for rate in rates]
        outflow_rates = [
            slice_axis(self._forward_rates[axis], axis, AFTER)
            - slice_axis(self._backward_rates[axis], axis, BEFORE)
            for axis in range(grid.dims)
        ]
        self._max_outflow_rate = float(np.max(sum(outflow_rates)))

    def _sample_axis(self, flow: Flow, axis: int, time: float, compiled: bool) -> np.ndarray:
        grid = self._grid
        rates = self._face_masks[axis] / grid.spacing[axis]
        first = Vec(*(grid.low + 0.5 * grid.spacing * (np.arange(grid.dims) != axis)).tolist())
        args = (first, Vec(*grid.spacing.tolist()), axis, time, np.atleast_3d(rates))
        self._kernel(flow, *args, compiled=compiled)
        if grid.is_periodic[axis]:
            slice_axis(rates, axis, LAST)[...] = slice_axis(rates, axis, FIRST)
        return rates

    def _remove_divergence(self, rates: list[np.ndarray]) -> list[np.ndarray]:
        """Subtract a pressure gradient, so that a uniform concentration stays uniform."""
        grid = self._grid
        divergence = np.sum([np.diff(rate, axis=axis) for axis, rate in enumerate(rates)], axis=0)
        if abs(divergence).max() <= DIVERGENCE_TOLERANCE * max(abs(r).max() for r in rates):
            return rates
        # Unlike Poisson's equation, a long diffusion step is not singular in a closed compartment.
        duration = RELAXATION_TIME * math.hypot(*grid.spacing * grid.shape) ** 2
        if self._pressure_solver is None:
            self._pressure_solver = make_solver(grid, self._is_permeable, 1.0, 0.0, duration)
        pressure = self._pressure_solver.solve(None, -duration * divergence)
        corrected = []
        for axis, rate in enumerate(rates):
            first, last = slice_axis(pressure, axis, FIRST), slice_axis(pressure, axis, LAST)
            low, high = (last, first) if grid.is_periodic[axis] else (-first, -last)
            differences = np.diff(pressure, axis=axis, prepend=low, append=high)
            corrected.append(rate - differences * self._face_masks[axis] / grid.spacing[axis] ** 2)
        return corrected

    def count_substeps(self, dt: float) -> int:
        """Return the number of substeps in which `advect` can cover `dt`.

        Raises:
            SimulationError: That is over `MAX_SUBSTEPS`.
        """
        count = max(1, math.ceil(self._max_outflow_rate * dt / MAX_COURANT_NUMBER))
        if count > MAX_SUBSTEPS:
            raise SimulationError(
                f"The flow needs {count:,} substeps to carry a chemical for dt = {dt:g}, but the "
                f"limit is {MAX_SUBSTEPS:,}. Use a smaller dt or a coarser grid."
            )
        # Rounding up to three significant bits lets an unsteady flow reuse its diffusion solvers.
        unit = 2 ** max(0, count.bit_length() - 3)
        return -(-count // unit) * unit

    def advect(self, values: np.ndarray, dt: float) -> np.ndarray:
        """Return `values` after one substep of length `dt`."""
        predicted = values + dt * self._compute_rate_of_change(values)
        corrected = predicted + dt * self._compute_rate_of_change(predicted)
        return np.maximum(0.5 * (values + corrected), 0.0)  # which removes only rounding errors

    def _compute_rate_of_change(self, values: np.ndarray) -> np.ndarray:
        grid, change = self._grid, np.zeros(values.shape)
        padded = grid.pad(values).reshape(grid.padded_shape)
        for axis, rules in enumerate(grid.edges):
            line = padded[*grid.interior[:axis], :, *grid.interior[axis + 1 :]]
            differences = np.diff(line, axis=axis)
            if grid.has_solids:
                differences *= grid.is_open[axis]
            left, right = (slice_axis(differences, axis, side) for side in (BEFORE, AFTER))
            half_slopes = np.minimum(0.25 * (left + right), np.maximum(np.minimum(left, right), 0))
            np.maximum(half_slopes, np.minimum(np.maximum(left, right), 0), out=half_slopes)
            at_low_faces, at_high_faces = values - half_slopes, values + half_slopes
            if grid.is_periodic[axis]:
                inflows = [slice_axis(at_high_faces, axis, -1), slice_axis(at_low_faces, axis, 0)]
            else:
                inflows = [np.array(0.0 if isinstance(rule, str) else rule) for rule in rules]
            forward, backward = self._forward_rates[axis], self._backward_rates[axis]
            fluxes = np.empty(forward.shape)
            slice_axis(fluxes, axis, 0)[...] = inflows[0]
            slice_axis(fluxes, axis, AFTER)[...] = at_high_faces
            fluxes *= forward
            slice_axis(fluxes, axis, BEFORE)[...] += (
                slice_axis(backward, axis, BEFORE) * at_low_faces
            )
            slice_axis(fluxes, axis, -1)[...] += slice_axis(backward, axis, -1) * inflows[1]
            change -= np.diff(fluxes, axis=axis)
        return change


def _is_permeable(rule: EdgeRule, domain_edge: str) -> bool:
    return rule not in ("periodic", "no-flux") and domain_edge not in ("reflecting", "sliding")
