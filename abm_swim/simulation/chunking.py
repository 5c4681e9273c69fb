"""Division of a long run into chunks that are short enough for progress bars and Ctrl-C."""

import contextlib
import time
from collections.abc import Iterator, Sequence

import numpy as np

from abm_swim.simulation.population import Population

TARGET_CHUNK_SECONDS = 0.1
MAX_CHUNK_WORK = 3e7  # swimmer steps; a fast chunk predicts little if most swimmers were idle


class ChunkSizeController:
    """Chooses the number of steps in the next chunk. Results never depend on its choice.

    Attributes:
        step_count: The number of steps to take next.
        seconds: The wall time of the latest chunk.
    """

    def __init__(self, populations: Sequence[Population]) -> None:
        self.step_count, self.seconds = 1, 0.0
        row_count = sum(population.row_count for population in populations)
        # Each chunk loads every swimmer from memory, so large populations need longer chunks.
        scale = float(np.clip(row_count / 60_000, 1, 8))
        self._target_seconds = scale * TARGET_CHUNK_SECONDS
        self._max_step_count = max(1, int(scale * MAX_CHUNK_WORK / (row_count + 16)))

    @contextlib.contextmanager
    def measure(self, step_count: int) -> Iterator[None]:
        """Time a chunk of `step_count` steps, and choose the size of the next one."""
        start = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - start + 1e-6
        if step_count:
            estimate = int(step_count * self._target_seconds / self.seconds)
            self.step_count = max(1, min(estimate, self._max_step_count, 16 * self.step_count))
