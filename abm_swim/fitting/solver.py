"""Least squares on simulated residuals in the unit cube, with bootstrap intervals.

Simulated residuals are rough on small scales. So finite differences use steps that change them by
several standard errors, and the bootstrap solves the linearized problem.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares, lsq_linear
from scipy.stats import qmc

type ResidualFunction = Callable[[np.ndarray], np.ndarray]

START_COUNT = 8
COARSE_ERROR = 0.02  # the minimum error in the first search, which widens narrow valleys
COARSE_STEP = 0.02
REFINEMENT_COUNT = 3
STEP_IN_ERRORS = 4.0
MAX_CORRELATION = 0.9


class Solution(NamedTuple):
    """A point in the unit cube, with a 95% interval for each coordinate."""

    point: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_determined: np.ndarray
    p_value: float


def _search_minimum(
    residuals: ResidualFunction, errors: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the point that a trust-region search reaches, and the Jacobian there."""

    def compute_jacobian(point: np.ndarray) -> np.ndarray:
        steps, center = np.where(point < 0.5, COARSE_STEP, -COARSE_STEP), residuals(point)
        differences = [residuals(point + step) - center for step in np.diag(steps)]
        return np.transpose(differences) / steps / errors[:, None]

    result = least_squares(
        lambda point: residuals(point) / errors,
        start,
        compute_jacobian,
        bounds=(0, 1),
        max_nfev=12,
        ftol=0.02,
        xtol=1e-3,
    )
    return result.x, result.jac


def _solve_linear(
    jacobian: np.ndarray, residual: np.ndarray, point: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Minimize the linearized residuals. Directions without an effect on them go to `prior`."""
    matrix = np.vstack([jacobian, np.eye(len(point))])
    target = np.concatenate([jacobian @ point - residual, prior])
    return lsq_linear(matrix, target, (0, 1), method="bvls").x.clip(0, 1)


def _refine_minimum(
    residuals: ResidualFunction, point: np.ndarray, jacobian: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take one Gauss-Newton step, with a new Jacobian from differences along principal axes.

    Along a poorly determined axis the difference is long, so that noise adds little to its slope.

    Returns:
        The new point, the Jacobian and the linearized residuals at that point.
    """
    _, slopes, axes = np.linalg.svd(jacobian, full_matrices=False)
    steps, columns = STEP_IN_ERRORS / np.maximum(slopes, STEP_IN_ERRORS), []
    for axis, step in zip(axes, steps, strict=True):
        ends = []
        for direction in (axis, -axis):
            distances = np.where(direction > 0, 1 - point, point) / np.maximum(abs(direction), 1e-9)
            ends.append(min(step, distances.min()))
        if sum(ends) < 0.2 * step:  # in a corner of the cube
            columns.append(jacobian @ axis)
        else:
            difference = residuals(point + ends[0] * axis) - residuals(point - ends[1] * axis)
            columns.append(difference / sum(ends))
    jacobian, residual = np.transpose(columns) @ axes, residuals(point)
    move = _solve_linear(jacobian, residual, point, point) - point
    move /= max(1, (np.abs(axes @ move) / steps).max())
    return point + move, jacobian, residual + jacobian @ move


def _list_boundary_points(point: np.ndarray, jacobian: np.ndarray, index: int) -> list[np.ndarray]:
    """Set one coordinate to each bound, with the others as they are and as they best compensate."""
    candidates, others = [], np.arange(len(point)) != index
    for bound in (0, 1):
        candidates.append(moved := np.where(others, point, bound))
        if others.any():
            candidates.append(compensated := moved.copy())
            shift, rest = jacobian @ (moved - point), point[others]
            compensated[others] = _solve_linear(jacobian[:, others], shift, rest, rest)
    return candidates


def solve_least_squares(
    residuals: ResidualFunction,
    deviations: np.ndarray,
    is_nuisance: np.ndarray,
    rng: np.random.Generator,
) -> Solution:
    """Minimize the sum of squares of `residuals`, each divided by its standard error.

    Args:
        residuals: The simulated statistics less the measured ones, at a point in the unit cube.
        deviations: Bootstrap draws of the error in those residuals, as [draw, statistic].
        is_nuisance: For each coordinate, whether it starts small and its bounds need no test.
        rng: The generator for start points and priors.

    Returns:
        The best point, and what the data determine about it.
    """
    errors = deviations.std(axis=0)

    def standardize(point: np.ndarray) -> np.ndarray:
        return residuals(point) / errors

    coarse_errors, size = np.maximum(errors, COARSE_ERROR), len(is_nuisance)
    starts = qmc.Sobol(size, rng=rng).random(START_COUNT) * np.where(is_nuisance, 0.2, 1)
    point = min(starts, key=lambda start: np.linalg.norm(residuals(start) / coarse_errors))
    for stage_errors in (coarse_errors, errors):
        point, jacobian = _search_minimum(residuals, stage_errors, point)
    for _ in range(REFINEMENT_COUNT):
        point, jacobian, residual = _refine_minimum(standardize, point, jacobian)

    # A random prior for each draw spreads the draws along any direction that the data leave free.
    deviations = deviations / errors
    draws = [_solve_linear(jacobian, residual + d, point, rng.random(size)) for d in deviations]
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    explained = deviations @ np.linalg.pinv(jacobian).T @ jacobian.T
    exceeding_count = (((deviations - explained) ** 2).sum(axis=1) >= residual @ residual).sum()

    # Linearization misses a plateau, such as that of a rate too low to matter, so test the bounds.
    max_cost = (standardize(point) ** 2).sum() + np.quantile((explained**2).sum(axis=1), 0.95)
    low, high = np.minimum(low, point), np.maximum(high, point)
    for index in np.flatnonzero(~is_nuisance).tolist():
        for candidate in _list_boundary_points(point, jacobian, index):
            if (standardize(candidate) ** 2).sum() <= max_cost:
                low, high = np.minimum(low, candidate), np.maximum(high, candidate)
    is_unbounded = ((low < 1e-6) | (high > 1 - 1e-6)) & ~is_nuisance
    with np.errstate(invalid="ignore", divide="ignore"):
        is_correlated = np.abs(np.atleast_2d(np.corrcoef(draws, rowvar=False))) > MAX_CORRELATION
    is_confounded = is_correlated[:, is_unbounded].any(axis=1)
    p_value = (exceeding_count + 1) / (len(deviations) + 1)
    return Solution(point, low, high, ~is_unbounded & ~is_confounded, float(p_value))
