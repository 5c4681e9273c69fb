"""The state of all swimmers at one time, and over consecutive times."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from abm_swim.learners.neural import NeuralPolicy
from abm_swim.simulation.frames import Frames, count_recorded_quantities
from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.simulation.step_kernel import RECORDED_ATTRIBUTES

POSITION, HEADING, STATE, ACTION = map(
    RECORDED_ATTRIBUTES.index, ("position.x", "heading.x", "state", "action")
)


class Decisions(NamedTuple):
    """The numbers of a population's latest decisions, which recordings omit. A row is a swimmer.

    Attributes:
        readings: A column for each sensed quantity; None if all of them have bins.
        inputs: The inputs of the network; None for other learners.
        action_values: The components of a continuous action; None for named actions.
    """

    readings: np.ndarray | None
    inputs: np.ndarray | None
    action_values: np.ndarray | None

    @classmethod
    def from_population(cls, population: Population, rows: np.ndarray) -> Self:
        """Return the current values of `rows`."""
        swimmer, readings, inputs, action_values = population.prototype, None, None, None
        if swimmer.sensor._unbinned_quantities and len(rows):
            readings = population.get_readings(rows)[:, : len(swimmer.sensor.states)]
        if isinstance(swimmer.learner, NeuralPolicy):
            inputs = np.column_stack([population.get_values("learner._network.inputs", rows)])
        if swimmer._actions.is_continuous:
            values = np.column_stack([population.get_values("_actions.chosen", rows)])
            action_values = values[:, : len(swimmer.learner.actions)]
        return cls(readings, inputs, action_values)


@dataclass(frozen=True)
class Membership:
    """The swimmers that exist at one time. Rows are reused, so only an id identifies a swimmer.

    Attributes:
        version: The model's `membership_version`.
        selection: The rows of every population, empty populations included.
        ids: The `unique_id` of each of these rows, by population.
        parent_ids: Likewise for their parents; -1 where there is none.
    """

    version: int
    selection: RowSelection
    ids: list[np.ndarray]
    parent_ids: list[np.ndarray]

    @classmethod
    def from_model(cls, model: SwimModel) -> Self:
        """Return the current membership of `model`."""
        selection = [(population, population.rows) for population in model.populations]
        ids = [population.get_ids(rows) for population, rows in selection]
        parent_ids = [population.get_parent_ids(rows) for population, rows in selection]
        return cls(model.membership_version, selection, ids, parent_ids)

    def find_swimmer(self, swimmer_id: int) -> tuple[int, int] | None:
        """Return the index of a swimmer's population and its index there; None if it is absent."""
        for population_index, ids in enumerate(self.ids):
            if len(indices := np.flatnonzero(ids == swimmer_id)):
                return population_index, int(indices[0])
        return None

    def read_decisions(self) -> list[Decisions]:
        """Return the latest decisions, by population."""
        return [Decisions.from_population(population, rows) for population, rows in self.selection]

    def read_radii(self) -> list[np.ndarray | None]:
        """Return the current radii, by population; None where no radius is declared."""
        return [
            population.get_values("radius", rows) if population.stores("radius") else None
            for population, rows in self.selection
        ]


@dataclass(frozen=True)
class Sample:
    """The swimmers at one time. Each list has an entry for each population.

    Attributes:
        values: Indexed by quantity and swimmer, with the quantities of `Frames`.
        positions: Indexed by axis and swimmer. They may be interpolated between two recordings.
    """

    membership: Membership
    values: list[np.ndarray]
    positions: list[np.ndarray]
    radii: list[np.ndarray | None]
    decisions: list[Decisions]

    @classmethod
    def from_model(cls, model: SwimModel) -> Self:
        """Return the current state without running a kernel, so signals are NaN."""
        membership, values = Membership.from_model(model), []
        paths = {"position": POSITION, "_heading": HEADING, "state": STATE, "action": ACTION}
        for population, rows in membership.selection:
            array = np.full((count_recorded_quantities(population), len(rows)), np.nan)
            array[:STATE] = 0.0  # a 2D store may omit the third components
            for path, first in paths.items():
                components = np.atleast_2d(population.get_values(path, rows).T)
                array[first : first + len(components)] = components
            values.append(array)
        positions, radii = [array[:3] for array in values], membership.read_radii()
        return cls(membership, values, positions, radii, membership.read_decisions())


@dataclass(frozen=True)
class Segment:
    """Consecutive recorded samples of the same swimmers. Lists have an entry per population.

    Attributes:
        values: Indexed by sample, quantity and swimmer.
        episode_starts: The time at which each swimmer's latest episode began, minus a fraction of
            a tick, so that it lies strictly before the first sample of that episode.
        decisions: As they were when the segment was recorded.
    """

    times: np.ndarray
    membership: Membership
    values: list[np.ndarray]
    radii: list[np.ndarray | None]
    episode_starts: list[np.ndarray]
    decisions: list[Decisions]

    @classmethod
    def from_frames(cls, model: SwimModel, frames: Frames, membership: Membership) -> Self:
        """Return the segment for `frames`, which the scheduler has just yielded."""
        reference_time = model.clock - 0.25 * model.dt / model.ticks_per_step
        starts = [
            reference_time - p.get_values("time", rows) + p.get_values("episode.start_time", rows)
            for p, rows in membership.selection
        ]
        values = [frames.buffers[population] for population, _ in membership.selection]
        radii, decisions = membership.read_radii(), membership.read_decisions()
        return cls(frames.times, membership, values, radii, starts, decisions)

    def get_sample(self, index: int) -> Sample:
        """Return the sample with this index."""
        values = [array[index] for array in self.values]
        positions = [array[:3] for array in values]
        return Sample(self.membership, values, positions, self.radii, self.decisions)
