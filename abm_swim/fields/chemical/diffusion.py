"""Solvers for one step of ∂c/∂t = D ∇²c − k c + s, with the second-order Laplacian of a grid.

Each is stable for any step, keeps concentrations non-negative, and gives the exact total amount
and the exact steady state of the discrete equation.
"""

import functools
from collections.abc import Sequence
from typing import override

import numpy as np
import threadpoolctl
from scipy import fft, sparse, special
from scipy.sparse import csgraph, linalg

from abm_swim.fields.chemical.grid import AFTER, FIRST, LAST, Grid, slice_axis

# The most fluid cells for which a sparse factorisation has little enough fill-in, by dimension.
MAX_FACTORED_CELL_COUNTS = {2: 300_000, 3: 10_000}
CG_TOLERANCE = 1e-14
# The relative error of a solution's total is the largest diagonal entry times the machine epsilon.
MAX_UNCORRECTED_DIAGONAL = 1000
# By whether the low and the high edge are held: the transform, its inverse, its type, and the
# wavenumber of the first mode in half periods.
TRANSFORMS = {
    (False, False): (fft.dct, fft.idct, 2, 0.0),
    (True, True): (fft.dst, fft.idst, 2, 1.0),
    (False, True): (fft.dct, fft.idct, 4, 0.5),
    (True, False): (fft.dst, fft.idst, 4, 0.5),
}
HeldEdges = tuple[tuple[bool, bool], ...]  # for each axis; such an edge has the value 0 here


class DecaySolver:
    """The exact step of a chemical that does not diffuse. Its subclasses add diffusion."""

    def __init__(self, grid: Grid, decay_exponent: float | np.ndarray) -> None:
        self._shape = grid.shape
        self._value_factor = np.exp(-decay_exponent)
        self._source_factor = special.exprel(-decay_exponent)

    def solve(self, values: np.ndarray | None, added: np.ndarray | None) -> np.ndarray:
        """Take the step.

        Args:
            values: The concentrations before the step, or None for 0.
            added: The concentrations that are supplied at a constant rate during it, or None.

        Returns:
            The concentrations after the step, in an array that the next call may overwrite.
        """
        result = np.zeros(self._shape) if values is None else values * self._value_factor
        if added is not None:
            result += added * self._source_factor
        return result

    @functools.cached_property
    def uniform_response(self) -> np.ndarray:
        """What remains after the step of a concentration of 1 that is added everywhere."""
        return self.solve(None, np.ones(self._shape)).copy()


class SpectralSolver(DecaySolver):
    """The exact step in a box without solids, in the eigenvectors of the Laplacian."""

    def __init__(
        self, grid: Grid, held: HeldEdges, diffusivity: float, decay_rate: float, dt: float
    ) -> None:
        self._periodic_axes = [axis for axis in range(grid.dims) if grid.is_periodic[axis]]
        self._transforms = {a: TRANSFORMS[h] for a, h in enumerate(held) if not grid.is_periodic[a]}
        eigenvalues = []
        for axis, count in enumerate(grid.shape):
            if axis in self._transforms:
                frequencies = (np.arange(count) + self._transforms[axis][3]) / (2 * count)
            else:
                is_halved = axis == self._periodic_axes[-1]
                frequencies = fft.rfftfreq(count) if is_halved else fft.fftfreq(count)
            eigenvalues.append((2 * np.sin(np.pi * frequencies) / grid.spacing[axis]) ** 2)
        super().__init__(grid, (decay_rate + diffusivity * sum(np.ix_(*eigenvalues))) * dt)
        # The page faults of new arrays would take as long as the transforms.
        spectrum_type = complex if self._periodic_axes else float
        self._spectra = np.empty((2, *np.shape(self._value_factor)), spectrum_type)
        self._real_buffer = np.empty(grid.shape)

    def _transform(self, values: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        if self._transforms:
            buffer = self._real_buffer if self._periodic_axes else spectrum
            buffer[...], values = values, buffer
        for axis, (forward, _, kind, _) in self._transforms.items():
            values = forward(values, kind, axis=axis, overwrite_x=True)
        for axis in self._periodic_axes[-1:]:
            values = np.fft.rfft(values, axis=axis, out=spectrum)
        for axis in self._periodic_axes[:-1]:
            np.fft.fft(spectrum, axis=axis, out=spectrum)
        return values

    def _invert(self, spectrum: np.ndarray) -> np.ndarray:
        for axis in self._periodic_axes[:-1]:
            np.fft.ifft(spectrum, axis=axis, out=spectrum)
        result, buffer = spectrum, self._real_buffer
        for axis in self._periodic_axes[-1:]:
            result = np.fft.irfft(spectrum, buffer.shape[axis], axis, out=buffer)
        for axis, (_, inverse, kind, _) in self._transforms.items():
            result = inverse(result, kind, axis=axis, overwrite_x=True)
        return result

    @override
    def solve(self, values: np.ndarray | None, added: np.ndarray | None) -> np.ndarray:
        if values is None:
            (spectrum := self._spectra[0]).fill(0)
        else:
            spectrum = self._transform(values, self._spectra[0])
            spectrum *= self._value_factor
        if added is not None:
            added_spectrum = self._transform(added, self._spectra[1])
            added_spectrum *= self._source_factor
            spectrum += added_spectrum
        return self._invert(spectrum)


class ImplicitSolver(DecaySolver):
    """A backward Euler step among solids, with coefficients that make the decay exact."""

    def __init__(
        self, grid: Grid, held: HeldEdges, diffusivity: float, decay_rate: float, dt: float
    ) -> None:
        super().__init__(grid, decay_rate * dt)
        self._is_fluid = grid.is_fluid
        spread = diffusivity * dt * self._source_factor
        operator = _build_negative_laplacian(grid, held) * spread
        edge_terms = sum_edge_values(grid, held)[grid.is_fluid]
        self._row_sums = 1 + spread * edge_terms
        self._matrix = (sparse.eye_array(count := operator.shape[0]) + operator).tocsr()
        self._factors = self._compartments = None
        if self._matrix.diagonal().max() > MAX_UNCORRECTED_DIAGONAL:
            self._compartments = csgraph.connected_components(operator, directed=False)[1]
            self._is_closed = np.bincount(self._compartments, edge_terms) == 0
            self._cell_counts = np.bincount(self._compartments)
        if count <= MAX_FACTORED_CELL_COUNTS[grid.dims]:
            # Without pivoting, the factors of this M-matrix keep every solution non-negative.
            with _get_blas_controller().limit(limits=1):
                self._factors = linalg.splu(
                    self._matrix.T, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
                )

    @override
    def solve(self, values: np.ndarray | None, added: np.ndarray | None) -> np.ndarray:
        result = super().solve(values, added)
        right_side = result[self._is_fluid]
        with _get_blas_controller().limit(limits=1):  # or sums would depend on the thread count
            solution = (
                self._factors.solve(right_side) if self._factors else self._iterate(right_side)
            )
        if self._compartments is not None:  # correct the undamped, uniform mode of each
            deficits = np.bincount(self._compartments, right_side - solution) * self._is_closed
            solution += (deficits / self._cell_counts)[self._compartments]
        result[self._is_fluid] = solution
        return result

    def _iterate(self, right_side: np.ndarray) -> np.ndarray:
        scale = abs(right_side).max() or 1.0
        # With this initial guess, every iterate has the exact total in each closed compartment.
        guess = right_side / (scale * self._row_sums)
        return scale * linalg.cg(self._matrix, right_side / scale, guess, rtol=CG_TOLERANCE)[0]


@functools.cache
def _get_blas_controller() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _build_negative_laplacian(grid: Grid, held: HeldEdges) -> sparse.csr_array:
    """Return −∇² on the fluid cells, with no flux through closed faces."""
    indices = np.cumsum(grid.is_fluid).reshape(grid.shape) - 1
    count = int(grid.is_fluid.sum())
    links = sparse.csr_array((count, count))
    for axis, spacing in enumerate(grid.spacing):
        is_linked = slice_axis(grid.is_open[axis], axis, AFTER).copy()
        slice_axis(is_linked, axis, LAST)[...] &= grid.is_periodic[axis]
        pairs = indices[is_linked], np.roll(indices, -1, axis)[is_linked]
        links += sparse.csr_array((np.full(len(pairs[0]), spacing**-2), pairs), (count, count))
    links += links.T
    diagonal = links.sum(axis=1) + sum_edge_values(grid, held)[grid.is_fluid]
    return sparse.diags_array(diagonal) - links


def sum_edge_values(grid: Grid, edge_values: Sequence[Sequence[float]]) -> np.ndarray:
    """Return what the values at the low and high edge of each axis add to the Laplacian."""
    terms = np.zeros(grid.shape)
    for axis, values in enumerate(edge_values):
        for side, value in zip((FIRST, LAST), values, strict=True):
            slice_axis(terms, axis, side)[...] += 2 * value / grid.spacing[axis] ** 2
    return terms * grid.is_fluid


def make_solver(
    grid: Grid, held: HeldEdges, diffusivity: float, decay_rate: float, dt: float
) -> DecaySolver:
    """Return the solver of a step of length `dt` that suits `grid`."""
    if diffusivity == 0:
        return DecaySolver(grid, decay_rate * dt)
    solver = ImplicitSolver if grid.has_solids else SpectralSolver
    return solver(grid, held, diffusivity, decay_rate, dt)
