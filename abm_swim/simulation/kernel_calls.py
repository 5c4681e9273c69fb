"""Calls of the kernel of one population, compiled or in Python, on one thread or several."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from abm_swim.engine.layout import LANES
from abm_swim.learners.qlearner import QLearner
from abm_swim.simulation import shared_kernel, shared_threads, step_kernel
from abm_swim.simulation.compilation import EMPTY_BUFFER, STEP_ARGUMENTS, Compilation
from abm_swim.simulation.decisions import place_swimmers
from abm_swim.simulation.episode import Status
from abm_swim.simulation.faults import make_fault_error
from abm_swim.simulation.hook_analysis import find_attribute_names
from abm_swim.simulation.interactions.arrays import allocate_pair_arrays
from abm_swim.simulation.staged_kernel import Stage, run_stages
from abm_swim.simulation.storage import SwimmerStorage

if TYPE_CHECKING:
    from abm_swim.compiler.kernel import Kernel
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

MIN_THREADED_STEPS = 50_000  # swimmer steps in a call; below this, starting threads costs more
MIN_SUBSTEPS_PER_TURN = 512  # of a thread between readings; below this, taking turns costs more
MIN_THREADED_STAGE_ROWS = 20_000
DECIDING_STAGES = Stage.ADVANCE | Stage.DECIDE
STAGED_ARGUMENTS = (*STEP_ARGUMENTS, 0, 0, tuple(allocate_pair_arrays(LANES, 1, 1)))
SHARED_ARGUMENTS = (*STEP_ARGUMENTS, shared_kernel.NO_SCHEDULE, 0, 1)
MIN_COMPILED_PLACEMENTS = 4000  # fewer new swimmers are placed sooner in Python


class KernelCaller(SwimmerStorage):
    """The base class of `Population` that runs its kernel. Only the scheduler asks it to.

    Attributes:
        learns: Whether the swimmers have a learner that learns.
        shares_policy: Whether they all update one table.
        episode_log: Receives finished episodes, indexed by episode, quantity and swimmer.
        ran_compiled: Whether the latest call used a compiled kernel.
    """

    def __init__(self, model: SwimModel, prototype: Swimmer) -> None:
        super().__init__(model, prototype)
        self.learns = prototype.learner.learns
        self.shares_policy = self.learns and prototype.learner.shared
        self.compilation = Compilation(model, type(prototype), self.layout)
        self.episode_log, self.ran_compiled = EMPTY_BUFFER, False

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"compilation": (type(self.prototype), self._store.layout)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, compilation=Compilation(state["model"], *state["compilation"]))

    @property
    def requires_sequential_updates(self) -> bool:
        """Whether these swimmers may write to arrays that they share, so that order matters."""
        return self.shares_policy and (
            self.model.protocol.learning or type(self.prototype.learner) is not QLearner
        )

    def _place_swimmers(self, rows: np.ndarray) -> None:
        model = self.model
        if len(rows) >= MIN_COMPILED_PLACEMENTS and model.compile:
            from abm_swim.compiler.kernel import get_kernel

            model.prepare(settle_dt=False)
            kernel = get_kernel(place_swimmers, self._store.layout, model._layout, (rows,))
            if not kernel.failure:
                kernel(self._store, model._packed, (rows,), 1, True)
                return
        with self._run_hooks():
            place_swimmers(self.swimmers, rows.tolist())

    @property
    def benefits_from_threads(self) -> bool:
        """Whether a single stage of a step is worth dividing among threads."""
        return self.model.threads > 1 and self.row_count >= MIN_THREADED_STAGE_ROWS

    def get_kernel(self) -> Kernel | None:
        """Return the kernel that advances these swimmers, or None if they run in Python."""
        if self.model.is_staged:
            return self.compilation.get_kernel(run_stages, STAGED_ARGUMENTS)
        if self.shares_policy:
            return self.compilation.get_kernel(shared_kernel.run_shared, SHARED_ARGUMENTS)
        return self.compilation.get_kernel()

    def run(
        self,
        tick_count: int,
        trajectory_buffer: np.ndarray = EMPTY_BUFFER,
        defer_readings: bool = False,
        swimmer: Swimmer | None = None,
    ) -> int:
        """Advance by `tick_count` ticks, before each frame if `trajectory_buffer` has any.

        Args:
            tick_count: The number of ticks.
            trajectory_buffer: Receives frames, indexed by frame, quantity and swimmer.
            defer_readings: Leave the readings that are due at the end to the next call.
            swimmer: Advance only this swimmer, in Python.

        Returns:
            `STILL_ACTIVE`, or the number of ticks after which no swimmer was active.
        """
        ticks = ~tick_count if defer_readings else tick_count
        if self._preassigned_rows:
            self._apply_preassigned_values()
        if swimmer is not None:
            args = (ticks, self.has_external_changes, self.episode_log, trajectory_buffer)
            with self._run_hooks():
                return self._validate_result(step_kernel.run([swimmer], *args))
        return self.run_stages(Stage.ADVANCE, ticks, trajectory_buffer)

    def _apply_preassigned_values(self) -> None:
        """Start pending episodes, and then restore the values that were assigned before."""
        rows = {path: np.concatenate(parts) for path, parts in self._preassigned_rows.items()}
        values = {path: self._store.get(path, rows[path]) for path in rows}
        self._preassigned_rows = {}
        self.run_stages(Stage.ADVANCE, ~0)
        for path in rows:
            self._store.set(path, values[path], rows[path])
        self.has_external_changes = True

    def run_stages(
        self,
        stages: int,
        ticks: int = 0,
        trajectory_buffer: np.ndarray = EMPTY_BUFFER,
        step_count: int = 1,
    ) -> int:
        """Call `staged_kernel.run_stages`; in a model that is not staged, `step_kernel.run`."""
        model, kernel = self.model, self.get_kernel()
        args: tuple[Any, ...] = (ticks, self.has_external_changes)
        args += (self.episode_log, trajectory_buffer)
        if model.is_staged:
            args += (int(stages), step_count, tuple(model.scheduler.get_pair_arrays()))
        self.ran_compiled = kernel is not None
        if stages & DECIDING_STAGES:  # if a hook raises, the next call must plan the substeps again
            self.has_external_changes = True
        try:
            if kernel:
                model.space.is_stale = True
                call = self._call_staged_kernel if model.is_staged else self._call_step_kernel
                result = call(kernel, args)
            else:
                function: Callable[..., int] = run_stages if model.is_staged else step_kernel.run
                with self._run_hooks():
                    result = function(self._get_lanes(), *args)
        except BaseException:
            self._restore_row_order()
            raise
        if stages & DECIDING_STAGES:
            self.has_external_changes = False
            self.has_new_episodes &= ticks < 0  # deferred first readings are still due
        return self._validate_result(result)

    def _call_staged_kernel(self, kernel: Kernel, args: tuple[Any, ...]) -> int:
        ticks, has_external_changes, _, buffer, stages, *_ = args
        is_sequential = bool(stages & Stage.SEARCH) or not self.benefits_from_threads
        if stages & DECIDING_STAGES and self.requires_sequential_updates:
            is_only_move = stages == Stage.ADVANCE and ticks == ~1 and not buffer.size
            may_decide = not is_only_move or has_external_changes or self.has_new_episodes
            is_sequential |= may_decide or self._hooks_use_learner
        return kernel(self._store, self.model._packed, args, self.model.threads, is_sequential)

    def _call_step_kernel(self, kernel: Kernel, args: tuple[Any, ...]) -> int:
        (ticks, _, _, buffer), store, model_data = args, self._store, self.model._packed
        row_count, is_ordered = self.row_count, self.requires_sequential_updates
        if is_ordered and row_count > LANES and not buffer.size:  # most rows may be idle
            row_count = 1 + int(np.flatnonzero(self.get_status() != Status.IDLE).max(initial=0))
        is_large = row_count * abs(ticks) * (len(buffer) or 1) >= MIN_THREADED_STEPS
        threads = self.model.threads if is_large else 1
        thread_count = self._count_ordered_threads(threads, row_count) if is_ordered else 1
        if thread_count > 1:
            is_too_long = abs(ticks) > shared_kernel.MAX_TICK_COUNT
            if not (buffer.size or is_too_long or self._hooks_use_learner):
                return shared_threads.run_on_threads(
                    lambda *more: kernel(store, model_data, args + more, 1, True, row_count),
                    row_count,
                    thread_count,
                )
        if self.shares_policy:
            args += SHARED_ARGUMENTS[len(args) :]
        return kernel(store, model_data, args, threads, is_ordered, row_count)

    def _count_ordered_threads(self, max_threads: int, row_count: int) -> int:
        """Return how many threads gain from taking turns at a shared table, judged by row 0."""
        if max_threads == 1 or shared_threads.get_backoff_seconds():
            return 1
        interval, substep_count = (
            float(self._store.get(path, np.arange(1))[0])
            for path in ("sensor.interval", "episode.substep_count")
        )
        substeps = row_count * substep_count * max(interval, self.model.dt) / self.model._dt
        return int(min(max_threads, row_count // LANES, substeps / MIN_SUBSTEPS_PER_TURN))

    @property
    def _hooks_use_learner(self) -> bool:
        """Whether a user's hook may access the shared table outside a decision."""
        return "learner" in find_attribute_names(self.layout)

    def _validate_result(self, result: int) -> int:
        if result == step_kernel.FAULT:
            self._restore_row_order()
            raise make_fault_error(self._store, self._get_lanes())
        return result

    def _restore_row_order(self) -> None:
        """Undo `compact_lanes` after an error that ended the kernel before `restore_lanes`."""
        data, home_lanes = self._store.data, self._store.get("episode.home_lane")
        self._store.set("episode.home_lane", 0)
        rows = np.flatnonzero(home_lanes)
        data[rows // LANES, :, home_lanes[rows] - 1] = data[rows // LANES, :, rows % LANES]

    def _get_lanes(self) -> list[Swimmer]:
        """Return an agent for every row. Those of empty rows and of clones are temporary."""
        lanes = list(self.swimmers)
        rows = np.array([row for row, swimmer in enumerate(lanes) if swimmer is None], dtype=int)
        for row, proxy in zip(rows.tolist(), self._create_agents(rows), strict=True):
            lanes[row], self.swimmers[row] = proxy, None
        return cast("list[Swimmer]", lanes)
