"""Mesa's continuous space, synchronised with the swimmers and with the domain's edges."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, override

import mesa
import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from abm_swim.engine.vec import Vec
from abm_swim.geometry.domain import Domain

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.population import Population


class SwimSpace(ContinuousSpace):
    """Holds a wrapped copy of each swimmer's position, which is updated when a query needs it.

    Attributes:
        is_stale: Whether a swimmer may have moved since the copy was updated.
    """

    def __init__(self, model: SwimModel) -> None:
        self._model, self.is_stale = model, True
        self._indices: list[tuple[Population, np.ndarray, list[int]]] | None = None
        super().__init__(np.zeros((model.domain.dims, 2)), random=model.random)

    def set_domain(self, domain: Domain) -> None:
        """Take the box and the edges of `domain`."""
        self.dimensions = np.column_stack([domain.low, domain.high])[: domain.dims]
        self.size, self.center = np.ptp(self.dimensions, axis=1), self.dimensions.mean(axis=1)
        self.torus, self.is_stale = "periodic" in domain.edges, True
        self._is_periodic = np.array(domain.edges) == "periodic"
        self._has_walls = ~self._is_periodic & (np.array(domain.edges) != "open")

    @property
    def agent_positions(self) -> np.ndarray:
        """The wrapped position of each of `active_agents`."""
        if self._indices is None:
            index = {id(agent): i for i, agent in enumerate(self.active_agents)}
            self._indices = [
                (population, rows, [index[id(s)] for s in population.get_swimmers(rows)])
                for population in self._model.populations
                for rows in [population.rows]
            ]
            self.is_stale = True
        if self.is_stale:
            self.is_stale = False
            for population, rows, indices in self._indices:
                self.is_stale |= population.is_running_hooks  # hooks move swimmers at any time
                positions = population.get_values("position", rows)
                self._positions[indices] = self.torus_correct(positions)
        return self._positions

    @agent_positions.setter
    def agent_positions(self, positions: np.ndarray) -> None:
        self._positions, self._indices = positions, None  # Mesa sets it as agents come and go

    @override
    def in_bounds(self, point: ArrayLike) -> bool:
        point = np.asarray(point)
        is_inside = (point >= self.dimensions[:, 0]) & (point <= self.dimensions[:, 1])
        if not is_inside[self._has_walls].all():
            raise ValueError(f"Point {point} is behind a wall of the domain.")
        return bool(is_inside[self._is_periodic].all())

    @override
    def torus_correct(self, point: ArrayLike) -> np.ndarray:
        return self._model.domain.wrap_all(np.asarray(point, dtype=float))

    @override
    def calculate_difference_vector(
        self, point: ArrayLike, agents: Iterable[mesa.Agent] | None = None
    ) -> np.ndarray:
        positions = self.agent_positions
        if agents is not None:
            positions = np.reshape([a.position[: self.ndims] for a in agents], (-1, self.ndims))
        offsets = self._model.domain.separation(Vec(*np.asarray(point)), Vec(*positions.T))
        return np.column_stack(offsets[: self.ndims])

    @override
    def calculate_distances(
        self, point: ArrayLike, agents: Iterable[mesa.Agent] | None = None, **options: object
    ) -> tuple[np.ndarray, list[mesa.Agent]]:
        agents = None if agents is None else list(agents)
        offsets = self.calculate_difference_vector(point, agents)
        if options := {k: v for k, v in options.items() if not k.startswith("_")}:
            origin = np.asarray(point, dtype=float)[None, : self.ndims]
            distances = cdist(origin, origin + offsets, **options)[0]
        else:
            distances = np.linalg.norm(offsets, axis=1)
        return distances, self.active_agents if agents is None else agents
