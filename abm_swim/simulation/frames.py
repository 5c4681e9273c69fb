"""Consecutive frames of a recording, as the kernels write them."""

from typing import TYPE_CHECKING, Self

import numpy as np

from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.population import Population
from abm_swim.simulation.step_kernel import RECORDED_ATTRIBUTES

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel


def count_recorded_quantities(population: Population) -> int:
    """Return the number of values that a frame holds for each swimmer of `population`."""
    return len(RECORDED_ATTRIBUTES) + len(population.prototype.signals)


class Frames:
    """Trajectory buffers for a fixed selection of swimmers.

    Attributes:
        selection: The recorded rows.
        times: The model's clock at each frame.
        buffers: For each population of `selection`, an array indexed by frame, quantity and
            swimmer. The quantities are `RECORDED_ATTRIBUTES`, followed by the signals.
    """

    def __init__(
        self, model: SwimModel, selection: RowSelection, count: int, ticks_per_frame: int
    ) -> None:
        self.selection, self.count, self.ticks_per_frame = selection, count, ticks_per_frame
        self.times = model.clock + np.arange(1, count + 1) * ticks_per_frame * model._dt
        self.buffers = {
            population: np.full((count, count_recorded_quantities(population), len(rows)), np.nan)
            for population, rows in selection
        }
        rows_by_population = dict(selection)
        for population in model.populations:
            population.assign_output_indices(rows_by_population.get(population, np.arange(0)))

    def get_buffer(self, population: Population) -> np.ndarray:
        """Return the buffer of `population`, which has no columns if it is not selected."""
        buffer = self.buffers.get(population)
        return np.zeros((self.count, 0, 0)) if buffer is None else buffer

    def drop_last(self) -> Self:
        """Discard the last frame, and return this object."""
        self.count, self.times = self.count - 1, self.times[:-1]
        self.buffers = {population: buffer[:-1] for population, buffer in self.buffers.items()}
        return self
