"""The limit on consumption, by which no concentration becomes negative.

A request is a constant sink during the step, so diffusion refills its cell meanwhile. The amount
that is available therefore does not vanish on a fine grid, as the content of one cell does.
"""

import numpy as np

from abm_swim.fields.chemical.diffusion import DecaySolver

SMALLEST_FLOAT = np.finfo(float).tiny
ROUNDING_TOLERANCE = 2e-15  # relative to the largest concentration


def is_overdrawn(values: np.ndarray) -> bool:
    """Return whether a concentration is negative by more than a rounding error."""
    return bool(values.min() < -ROUNDING_TOLERANCE * values.max())


def limit_consumption(
    available: np.ndarray, requested: np.ndarray, solver: DecaySolver, supply_factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce the sinks of a step until they leave no concentration negative.

    Args:
        available: The concentrations at the end of the step without consumption.
        requested: The concentration that swimmers request from each cell.
        solver: The solver of the step.
        supply_factor: An upper bound on what a cell can supply, over its `available` value.

    Returns:
        The concentrations at the end of the step, and the granted fraction of each cell's requests.
    """
    available = np.maximum(available, 0)
    # The bound keeps one huge request from displacing the requests in other cells.
    sinks = np.minimum(requested, available * supply_factor)
    sinks *= _compute_fractions(available, solver.solve(None, sinks))
    # Sinks that were reduced by different factors can still overdraw a cell. The solver's matrix
    # is symmetric, so it also divides that deficit among the sinks that drew from the cell.
    depletion = solver.solve(None, sinks)
    remaining = available - depletion
    if is_overdrawn(remaining):
        deficit_fractions = 1 - _compute_fractions(available, depletion)
        uniform_response = solver.uniform_response
        sinks *= 1 - np.clip(solver.solve(None, deficit_fractions) / uniform_response, 0, 1)
    return remaining, _compute_fractions(sinks, requested)


def _compute_fractions(supply: np.ndarray, demand: np.ndarray) -> np.ndarray:
    """Return `supply` over `demand`, but at most 1."""
    demand = np.maximum(demand, SMALLEST_FLOAT)
    return np.minimum(supply, demand) / demand
