"""A model's physical time, its step `dt`, and the ticks into which a step is divided."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.simulation.environment import DEFAULT_DT, Environment
from abm_swim.simulation.population import Population
from abm_swim.support.limits import count_whole_steps, require_number

MAX_TICKS_PER_STEP = 1000  # that a sensor's interval may require


class Clock(Environment):
    """The base class of `SwimModel` that keeps time.

    Kernels count ticks of length `_dt`. A step is one tick, unless a recording or a sensor
    needs more. Dividing a step changes neither when swimmers decide nor when `step()` is called.
    """

    _compiled_names = {"dt": "_step_duration"}
    _step_duration: float = param(DEFAULT_DT, gt=0)

    def _init_clock(self) -> None:
        self.populations: list[Population] = []
        self.chosen_dt: float | None = None
        self.ticks_per_step = 1
        self._epoch, self._tick_count, self._frames_per_step = 0.0, 0, 1
        self._is_dt_fixed = self._is_tick_current = False

    def _get_intervals(self) -> list[float]:
        """Return the distinct sensor intervals, in ascending order."""
        intervals = [p.get_values("sensor.interval", p.rows) for p in self.populations]
        return np.unique(np.concatenate([[], *intervals])).tolist()

    @property
    def dt(self) -> float:
        """The physical time of one `step()`."""
        if self._is_dt_fixed:
            return self._step_duration
        return min(self._get_intervals(), default=0.0) or DEFAULT_DT

    @dt.setter
    def dt(self, dt: float) -> None:
        require_number("dt", dt, gt=0)
        previous, self.chosen_dt = self.chosen_dt, float(dt)
        try:
            self.set_step(dt)
        except ValueError:
            self.chosen_dt = previous
            raise

    def set_step(self, dt: float) -> None:
        """Change `dt` without setting `chosen_dt`, so that swimmers' limits on that do not apply.

        Args:
            dt: The new step. It must divide every sensor's interval.
        """
        require_number("dt", dt, gt=0)
        for interval in self._get_intervals():
            count_whole_steps("A sensor's interval", interval, dt)
        for population in self.populations:
            population.prototype.check()
        self._step_duration, self._is_dt_fixed = dt, True
        self._update_tick()

    def check_interval(self, name: str, interval: float) -> None:
        """Validate a new sensor interval against `dt`."""
        if self._is_dt_fixed and self.ticks_per_step % self._count_required_ticks(name, interval):
            self._is_tick_current = False

    def _count_required_ticks(self, name: str, interval: float) -> int:
        """Return the ticks per step with which `interval` is a whole number of ticks."""
        dt = self._step_duration
        count = Fraction(interval / dt).limit_denominator(MAX_TICKS_PER_STEP).denominator
        if self.chosen_dt or not math.isclose(interval / dt * count, round(interval / dt * count)):
            count = 1
        count_whole_steps(name, interval, dt / count)
        return count

    def _update_tick(self) -> None:
        self._step_duration, self._is_dt_fixed = self.dt, True
        intervals = self._get_intervals()
        counts = [self._count_required_ticks("A sensor's interval", value) for value in intervals]
        self.ticks_per_step = math.lcm(self._frames_per_step, *counts)
        tick = self._step_duration / self.ticks_per_step
        if not math.isclose(tick, self._dt, rel_tol=1e-14):
            for population in self.populations:
                population.rescale_ticks(self._dt / tick)
            self.clock = self.clock  # the ticks so far had the old length
            self._dt = tick
        self._is_tick_current = True

    @contextlib.contextmanager
    def subdivide_steps(self, frames_per_step: int) -> Iterator[None]:
        """Make `ticks_per_step` a multiple of `frames_per_step`, for a recording."""
        self._frames_per_step = frames_per_step
        try:
            self._update_tick()
            yield
        finally:
            self._frames_per_step = 1
            self._update_tick()

    @property
    def clock(self) -> float:
        """The physical time."""
        return self._epoch + self._tick_count * self._dt

    @clock.setter
    def clock(self, time: float) -> None:
        self._epoch, self._tick_count = time, 0

    def add_ticks(self, count: int) -> None:
        """Advance `clock`. Only the scheduler calls this."""
        self.__dict__["_tick_count"] += count
