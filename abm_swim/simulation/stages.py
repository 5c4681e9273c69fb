"""The stages of one step of a coupled model.

1. Every swimmer moves, with the forces of the last pair pass.
2. Swimmers' secretion and consumption are applied, and the chemicals advance.
3. Requested births and deaths are applied.
4. The model's `update_environment()` runs.
5. The snapshot is copied, and the pair pass calls `interact_with`.
6. Every swimmer that is due senses, gets its reward, learns and decides.
7. Plain Mesa agents step.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from abm_swim.errors import SimulationError
from abm_swim.simulation.compilation import EMPTY_BUFFER
from abm_swim.simulation.episode import is_active
from abm_swim.simulation.frames import Frames
from abm_swim.simulation.interactions.arrays import Control, PairArrays
from abm_swim.simulation.interactions.system import PairSystem
from abm_swim.simulation.population import Population
from abm_swim.simulation.staged_kernel import INTERRUPTED, Stage

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel


class StageRunner:
    """The base class of `Scheduler` that runs single stages for all populations.

    Attributes:
        is_in_mesa_step: Whether Mesa is executing `step()` or an event.
        first_removable_id: A swimmer with a lower id that removes itself only ends its episode.
    """

    def __init__(self, model: SwimModel) -> None:
        self.model = model
        self.is_in_mesa_step = False
        self.first_removable_id = 0
        self._clones: tuple[Population, ...] = ()
        self._frames: Frames | None = None  # that the current step fills
        self._pairs = PairSystem()
        self._results: dict[Population, int] = {}  # of the latest kernel calls

    @property
    def populations(self) -> Sequence[Population]:
        """The populations that advance: the model's, or clones within `use_clones`."""
        return self._clones or tuple(self.model.populations)

    @property
    def _has_compiled_stages(self) -> bool:
        """Whether a step has stages even if no Python code of the user runs in it."""
        return self.model.is_staged or bool(self.model._chemicals.fields)

    def _start_episodes(self) -> None:
        """Place every new swimmer before any takes its first reading."""
        populations = self.populations
        for population in populations:
            population.run(0, defer_readings=True)
        has_new_episodes = any(population.has_new_episodes for population in populations)
        if self.model._has_pairs and has_new_episodes:
            self._run_pair_pass(Stage.INTERACT | Stage.ONLY_NEW_EPISODES)
        self._decide()

    def _advance_environment(self, tick_count: int) -> None:
        """Bring the clock and the chemicals to the time that the swimmers have reached."""
        model = self.model
        model.add_ticks(tick_count)
        if model._chemicals.fields and not self._clones:  # clones only read the chemicals
            model._chemicals.advance(tick_count * model._dt)

    def _complete_step(self, tick_count: int) -> None:
        """Run the stages that follow a move of `tick_count` ticks."""
        model = self.model
        self._advance_environment(tick_count)
        if model._has_lifecycle:
            self._apply_births_and_deaths()
        if model.has_python_stage:
            model._call_update_environment()
            model.prepare()
            for population in self.populations:  # it may have added swimmers
                if population.has_new_episodes:
                    population.run(0, defer_readings=True)
        if not model._has_pairs:
            self._decide()
        elif any(p.shares_policy and p.benefits_from_threads for p in self.populations):
            self._run_pair_pass(Stage.INTERACT)  # which can use threads, unlike the decisions
            self._decide()
        else:
            self._run_pair_pass(Stage.INTERACT | Stage.DECIDE)
        model.step_plain_agents()

    def _run_pair_step(self) -> None:
        """Take a step in which nothing happens between the move and the snapshot."""
        tick_count = self.model.ticks_per_step
        for population in self.populations:
            self._run_stages(population, Stage.ADVANCE | Stage.SNAPSHOT, ~tick_count)
        self.model.add_ticks(tick_count)
        self._run_pair_pass(Stage.INTERACT | Stage.DECIDE, has_snapshot=True)

    def _apply_births_and_deaths(self) -> None:
        control = self.get_pair_arrays().control
        if control[Control.HAS_REQUESTS] or self.model.has_python_stage:
            for population in self.populations:
                if not self._clones:
                    population.apply_births()
                population.apply_deaths(math.inf if self._clones else self.first_removable_id)
            control[Control.HAS_REQUESTS] = 0

    def _run_pair_pass(self, stages: int, has_snapshot: bool = False) -> None:
        populations = [population for population in self.populations if population.row_count]
        for population in () if has_snapshot else populations:
            population.run_stages(Stage.SNAPSHOT)
        # A call that searches runs on one thread, and an overflow of the lists interrupts it.
        first = populations[0]
        is_merged = not (first.benefits_from_threads or first.has_external_changes)
        first_stages = Stage.SEARCH | (stages if is_merged else 0)
        self._pairs.grow_lists()
        while (result := self._run_stages(first, first_stages)) == INTERRUPTED:
            self._pairs.grow_lists()
        self._results = {
            p: result if is_merged and p is first else self._run_stages(p, stages)
            for p in populations
        }

    def _run_stages(
        self, population: Population, stages: int, ticks: int = 0, count: int = 1
    ) -> int:
        try:
            return population.run_stages(stages, ticks, step_count=count)
        except (ZeroDivisionError, SimulationError) as error:
            if (explanation := self._pairs.explain_error(error)) is error:
                raise
            raise explanation from error

    def get_pair_arrays(self) -> PairArrays:
        """Return the arrays that the kernels of a staged model share."""
        return self._pairs.fit(self.populations, self.model._snapshot_width)

    def _move(self, population: Population, tick_count: int) -> None:
        frames = self._frames
        buffer = frames.get_buffer(population) if frames else EMPTY_BUFFER
        if not population.compilation.overrides_step:
            population.run(frames.ticks_per_frame if frames else tick_count, buffer, True)
            return
        if frames:  # in case a swimmer's step() does not move it
            population.run(0, buffer)
        for swimmer in population.get_swimmers(population.rows):
            if population.holds(swimmer) and is_active(swimmer.episode.status):
                swimmer.step()

    def _decide(self) -> None:
        self._results = {population: population.run(0) for population in self.populations}
