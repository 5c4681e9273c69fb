"""The Python side of the pair pass: the shared arrays, their growth, and error messages."""

from collections.abc import Sequence

import numpy as np

from abm_swim.engine.layout import LANES
from abm_swim.errors import SimulationError
from abm_swim.simulation.interactions.arrays import Control, PairArrays, allocate_pair_arrays
from abm_swim.simulation.population import Population
from abm_swim.support.limits import require_memory

INITIAL_CAPACITY = 16  # slots in each neighbour list


class PairSystem:
    """Keeps `PairArrays` that fit a set of populations. Results do not depend on its state."""

    def __init__(self) -> None:
        self.arrays = allocate_pair_arrays(LANES, 1, 1)
        self._capacity = INITIAL_CAPACITY
        self._key: object = None
        self._starts: dict[Population, int] = {}

    def __reduce__(self) -> tuple[type[PairSystem], tuple[()]]:
        return PairSystem, ()

    def fit(self, populations: Sequence[Population], row_width: int) -> PairArrays:
        """Return arrays for `populations`, and give their rows consecutive snapshot indices."""
        key = (row_width, *[(population, population.row_version) for population in populations])
        if key != self._key:
            block_counts = [-(-population.row_count // LANES) for population in populations]
            starts = LANES * np.cumsum([0, *block_counts])
            self._starts = dict(zip(populations, starts.tolist(), strict=False))
            for population, start in self._starts.items():
                population.assign_snapshot_indices(start)
            count = max(LANES, int(starts[-1]))
            if (
                self.arrays.snapshot.size != (count + 1) * row_width
                or len(self.arrays.radii) != count
            ):
                self.arrays = allocate_pair_arrays(count, row_width, self._capacity)
            elif row_width:  # rows may have moved to another population
                self.arrays.snapshot[:] = np.nan
            self._key = key
        return self.arrays

    def grow_lists(self) -> None:
        """Enlarge the lists if the last rebuild overflowed."""
        control, count = self.arrays.control, len(self.arrays.radii)
        if not (required := int(control[Control.REQUIRED_CAPACITY])):
            return
        require_memory(
            4 * count * required,
            f"Neighbour lists for {count:,} swimmers, of which one has {required:,} neighbours,",
            "Use a smaller interaction_radius, or spread the swimmers out.",
        )
        self._capacity, control[Control.REQUIRED_CAPACITY] = required + required // 4, 0
        self.arrays = self.arrays._replace(lists=np.empty(count * self._capacity, np.int32))

    def explain_error(self, error: Exception) -> Exception:
        """Return `error`, or a better one if two swimmers are at the same point."""
        is_singular = isinstance(error, ZeroDivisionError) or "force or torque" in str(error)
        for first, second in self._find_coincident_ids()[:is_singular]:
            return SimulationError(
                f"Swimmers {first} and {second} are at the same point, where a force that divides "
                f"by their distance is undefined ({type(error).__name__}: {error}). Start them "
                "apart, give spawn_offspring an offset, or test for a zero offset in interact_with."
            )
        return error

    def _find_coincident_ids(self) -> list[tuple[int, int]]:
        arrays, populations = self.arrays, list(self._starts)
        rows = arrays.snapshot.reshape(len(arrays.radii) + 1, -1)
        if not populations or not rows.size:
            return []
        ids, domain = np.zeros(len(rows), dtype=int), populations[0].model.domain
        for population, start in self._starts.items():
            ids[start : start + population.row_count] = population.get_ids(slice(None))
        points = domain.wrap_all(rows[:, : domain.dims])
        order = np.lexsort(points.T)
        is_repeated = (points[order[1:]] == points[order[:-1]]).all(axis=1)
        return [(ids[order[i]], ids[order[i + 1]]) for i in np.flatnonzero(is_repeated)[:1]]
