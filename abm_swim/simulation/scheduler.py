"""The one place where time advances. Phases, Gymnasium and the viewer request steps from it.

In independent mode, each population takes many steps in one kernel call, up to Mesa's next event.
When swimmers interact, divide, die or share a chemical, or Python code runs in every step, a step
has the stages that `stages.py` lists.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from abm_swim.errors import InputError
from abm_swim.simulation import mesa_clock
from abm_swim.simulation.compilation import EMPTY_BUFFER
from abm_swim.simulation.frames import Frames
from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.interactions.arrays import Control
from abm_swim.simulation.population import Population
from abm_swim.simulation.staged_kernel import INTERRUPTED, Stage
from abm_swim.simulation.stages import StageRunner
from abm_swim.simulation.step_kernel import STILL_ACTIVE

if TYPE_CHECKING:
    from abm_swim.simulation.swimmer import Swimmer


class Scheduler(StageRunner):
    """Advances the populations, the clock and Mesa's events of one model."""

    @contextlib.contextmanager
    def use_clones(self, *clones: Population) -> Iterator[None]:
        """Advance `clones` instead of the model's own swimmers."""
        self._clones = clones
        try:
            yield
        finally:
            self._clones, self._results = (), {}

    @property
    def is_stepwise(self) -> bool:
        """Whether Python code runs in every step. Reading it compiles the swimmers."""
        return self.model.has_python_stage or not self.model.compiled

    def advance(self, step_count: int, until_idle: Sequence[Population] = ()) -> bool:
        """Take `step_count` steps. With 0, only start pending episodes and take due readings.

        Args:
            step_count: The number of steps.
            until_idle: Stop early, as soon as no swimmer of these populations is active.

        Returns:
            Whether a swimmer of `until_idle` is still active; of any population, if that is empty.
        """
        model, is_stepwise = self.model, self.is_stepwise
        if until_idle or not step_count:
            self._run_ticks(0, is_stepwise)
        while step_count > 0 and (not until_idle or self._is_active(until_idle)):
            if batch_size := 0 if is_stepwise else self._count_steps_without_events(step_count):
                self._run_batch(batch_size, until_idle)
            elif self.is_in_mesa_step:
                self.run_step()
            else:
                model.step()
            step_count -= batch_size or 1
        return self._is_active(until_idle or self.populations)

    def _count_steps_without_events(self, limit: int) -> int:
        if self.is_in_mesa_step:
            return limit
        return mesa_clock.count_steps_without_events(self.model, limit)

    def _run_batch(self, step_count: int, until_idle: Sequence[Population]) -> None:
        model = self.model
        model.prepare()
        if self._has_compiled_stages:
            return self._run_staged_batch(step_count, until_idle)
        tick_count = step_count * model.ticks_per_step
        self._results = {population: population.run(tick_count) for population in self.populations}
        if until_idle:  # the clocks must not depend on how many steps were requested
            tick_count = min(tick_count, max(self._results[p] for p in until_idle))
        self._skip_ticks(tick_count)

    def _skip_ticks(self, tick_count: int) -> None:
        self.model.add_ticks(tick_count)
        self._skip_mesa_steps(-(-tick_count // self.model.ticks_per_step))

    def _skip_mesa_steps(self, step_count: int) -> None:
        if not self.is_in_mesa_step:
            mesa_clock.skip_steps(self.model, step_count)

    def _run_staged_batch(self, step_count: int, until_idle: Sequence[Population]) -> None:
        model, remaining = self.model, step_count
        if not (model.is_staged or until_idle) and model.ticks_per_step == 1:
            return self._run_chemical_steps(step_count)
        while remaining and (not until_idle or self._is_active(until_idle)):
            remaining -= self._run_staged_steps(remaining)
        self._skip_mesa_steps(step_count - remaining)

    def _run_chemical_steps(self, step_count: int) -> None:
        """Take steps in which only chemicals couple the swimmers.

        Each kernel call takes the readings of the previous step and then moves, so a large store
        passes through the CPU's cache once in a step, and not twice.
        """
        if any(population.has_new_episodes for population in self.populations):
            self._start_episodes()
        finished_count = 0
        try:
            while finished_count < step_count:
                for population in self.populations:
                    population.run(1, defer_readings=True)
                self._advance_environment(1)
                finished_count += 1
        finally:
            self._skip_mesa_steps(finished_count)
        self._decide()

    def _is_active(self, populations: Sequence[Population]) -> bool:
        return any(self._results.get(p) == STILL_ACTIVE for p in populations)

    def record(
        self, frame_count: int, ticks_per_frame: int, select: Callable[[], RowSelection]
    ) -> Iterator[Frames]:
        """Advance by `ticks_per_frame` before each of `frame_count` frames.

        Args:
            frame_count: The number of frames.
            ticks_per_frame: A multiple or a divisor of the model's `ticks_per_step`, or 0.
            select: Returns the swimmers to record. It is called again when they may have changed.

        Yields:
            The frames, in one or more consecutive parts.
        """
        model, is_stepwise = self.model, self.is_stepwise
        ticks_per_step = model.ticks_per_step
        while frame_count > 0:
            step_count = -(-frame_count * ticks_per_frame // ticks_per_step)
            step_count = (
                0
                if is_stepwise or self._has_compiled_stages
                else self._count_steps_without_events(step_count)
            )
            count = min(frame_count, step_count * ticks_per_step // max(1, ticks_per_frame))
            if count:
                yield self._record_batch(Frames(model, select(), count, ticks_per_frame))
            elif 0 < ticks_per_frame < ticks_per_step:
                count = min(frame_count, ticks_per_step // ticks_per_frame)
                self._frames = frames = Frames(model, select(), count, ticks_per_frame)
                try:
                    if count * ticks_per_frame == ticks_per_step:
                        model.step()
                    else:
                        self._run_ticks(count * ticks_per_frame, is_stepwise)
                finally:
                    self._frames = None
                if count > 1:
                    yield frames.drop_last()  # which must also show what followed the move
                yield self._record_batch(Frames(model, select(), 1, 0))
            else:
                self.advance(ticks_per_frame // ticks_per_step)
                yield self._record_batch(Frames(model, select(), 1, 0))
            frame_count -= count or 1

    def _record_batch(self, frames: Frames) -> Frames:
        self.model.prepare()
        for population in self.populations:
            buffer = frames.get_buffer(population)
            self._results[population] = population.run(frames.ticks_per_frame, buffer)
        self._skip_ticks(frames.ticks_per_frame * frames.count)
        return frames

    def run_step(self) -> None:
        """Take one step without moving Mesa's clock. `SwimModel.step` calls this."""
        model = self.model
        model.prepare()
        has_stages = model.has_python_stage
        for population in self.populations:
            has_stages |= not population.ran_compiled
        if self._has_compiled_stages and not (has_stages or self._frames):
            self._run_staged_steps(1)
        else:
            self._run_ticks(model.ticks_per_step, has_stages)

    def _run_ticks(self, tick_count: int, has_stages: bool) -> None:
        model = self.model
        if not tick_count:
            model.prepare()
        if not (has_stages or self._has_compiled_stages or self._frames):
            self._results = {p: p.run(tick_count) for p in self.populations}
            model.add_ticks(tick_count)
            return
        if not tick_count or any(p.has_new_episodes for p in self.populations):
            self._start_episodes()
        if tick_count:
            for population in self.populations:
                self._move(population, tick_count)
            self._complete_step(tick_count)

    def _run_staged_steps(self, limit: int) -> int:
        """Take up to `limit` steps without Python stages. Return how many were taken."""
        model, populations = self.model, self.populations
        needs_separate_stages = bool(model._chemicals.fields) or any(
            p.has_new_episodes or p.benefits_from_threads for p in populations
        )
        if needs_separate_stages or len(populations) != 1:
            if model._has_pairs and not (needs_separate_stages or model._has_lifecycle):
                self._run_pair_step()
            else:
                self._run_ticks(model.ticks_per_step, has_stages=True)
            return 1
        (population,) = populations
        control = self.get_pair_arrays().control
        control[Control.STEP_COUNT] = 0
        try:
            result = self._run_stages(population, Stage.WHOLE_STEP, ~model.ticks_per_step, limit)
        finally:
            step_count = int(control[Control.STEP_COUNT])
            model.add_ticks(step_count * model.ticks_per_step)
        self._results = {population: result}
        if result == INTERRUPTED:
            self._complete_step(model.ticks_per_step)
        return step_count + (result == INTERRUPTED)

    def step_swimmer(self, population: Population, swimmer: Swimmer) -> None:
        """Take one step with one swimmer, in Python. `Swimmer.step` calls this."""
        model, frames = self.model, self._frames
        if not population.holds(swimmer):
            raise InputError(f"{swimmer!r} was removed from its model, so it cannot step.")
        model.prepare()
        population.run(
            frames.ticks_per_frame if frames else model.ticks_per_step,
            frames.get_buffer(population) if frames else EMPTY_BUFFER,
            defer_readings=self.is_in_mesa_step and population.compilation.overrides_step,
            swimmer=swimmer,
        )
