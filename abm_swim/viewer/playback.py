"""Smooth playback of a model that advances only by whole steps."""

import dataclasses
import math
import time
from collections import deque
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from abm_swim.simulation.groups import RowSelection, count_swimmers
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer.outcomes import OutcomeCounter
from abm_swim.viewer.samples import Membership, Sample, Segment
from abm_swim.viewer.trails import NO_SWIMMER, TrailSlots

MAX_SAMPLE_COUNT = 512  # in one recording
MAX_RECORDED_POSITIONS = 100_000  # samples × swimmers in one recording
SAMPLES_PER_SECOND = 120  # of wall time
# The wall time for which one frame may simulate. A slower model plays in slow motion.
FRAME_BUDGET_SECONDS, FAST_FORWARD_BUDGET_SECONDS = 0.009, 0.03


class TrailPoints(NamedTuple):
    """The points that one frame adds to the trails, as from `TrailSlots.collect_points`."""

    times: list[float]
    points: np.ndarray


class PlaybackBuffer:
    """Records a step or more ahead of the displayed time, and interpolates between the samples.

    Between calls the model is at a whole step, so other code can use it at any time.

    Attributes:
        rate: The model time that is shown in one second at normal speed.
        time: The displayed time.
        is_slowed: Whether the latest recording was shortened to fit the frame's time budget.
    """

    def __init__(self, model: SwimModel, rate: float) -> None:
        self.model, self.rate, self.is_slowed = model, rate, False
        self.outcomes, self.trails = OutcomeCounter(), TrailSlots(len(model.populations))
        self._membership = Membership.from_model(model)
        self._seconds_per_step = FAST_FORWARD_BUDGET_SECONDS
        self._segments: deque[Segment] = deque()
        # The segment before the latest recording, if that is one step long. Its decisions are those
        # in force during that step, whereas the model already holds the next ones.
        self._step_start: Segment | None = None
        self._index = 0  # in the first segment, of the last sample that is not after `time`
        self._record(sample_count=1, steps_per_sample=0, samples_per_step=1)
        self.time = self._end_time

    @property
    def _end_time(self) -> float:
        return float(self._segments[-1].times[-1])

    @property
    def is_stale(self) -> bool:
        """Whether other code has advanced the model, or added or removed agents."""
        is_same_time = math.isclose(self.model.clock, self._end_time, abs_tol=1e-6 * self.model.dt)
        return not is_same_time or self.model.membership_version != self._membership.version

    def advance(
        self,
        duration: float,
        speed: float = 1.0,
        limit_frame_time: bool = True,
        selected_id: int = NO_SWIMMER,
    ) -> tuple[Sample, TrailPoints]:
        """Advance the displayed time.

        Args:
            duration: The model time to advance by.
            speed: The factor on the playback rate. It sets the spacing of the samples.
            limit_frame_time: Advance by less if the simulation would exceed the time budget.
            selected_id: A swimmer that must have a trail.

        Returns:
            The swimmers at the new time, and the trail points since the previous time.
        """
        tolerance = 1e-6 * self.model.dt
        if (shortfall := self.time + duration - self._end_time) > tolerance:
            self._record_ahead(shortfall - tolerance, speed, limit_frame_time)
        self.time = min(self.time + duration, self._end_time)
        if len(self.trails.ids) != len(self.model.populations):
            self.trails = TrailSlots(len(self.model.populations))
        times, points = self._consume_samples(self.time + tolerance, selected_id)
        sample = self._interpolate_sample()
        previous, is_within_step = self._step_start, self.time < self._end_time - tolerance
        if previous and previous.membership is sample.membership and is_within_step:
            sample = dataclasses.replace(sample, decisions=previous.decisions)
        positions = [array[None] for array in sample.positions]
        points.append(self.trails.collect_points(sample.membership, positions, selected_id))
        return sample, TrailPoints([*times, self.time], np.concatenate(points))

    def _consume_samples(
        self, end_time: float, selected_id: int
    ) -> tuple[list[float], list[np.ndarray]]:
        """Move to the last sample before `end_time`. Return the times and trail points passed."""
        times: list[float] = []
        points: list[np.ndarray] = []
        previous_time, first = self._segments[0].times[self._index], self._index + 1
        while True:
            segment = self._segments[0]
            end = int(np.searchsorted(segment.times, end_time))
            if end > first:
                edges = np.append(previous_time, segment.times[first:end])
                positions = [array[first:end] for array in segment.values]
                points.append(
                    self.trails.collect_points(
                        segment.membership, positions, selected_id, segment.episode_starts, edges
                    )
                )
                times += edges[1:].tolist()
                previous_time, self._index = edges[-1], end - 1
            if len(self._segments) == 1 or self._segments[1].times[0] >= end_time:
                return times, points
            self._segments.popleft()
            first = 0

    def _interpolate_sample(self) -> Sample:
        """Return the current sample, with positions moved linearly towards the next one."""
        segment = self._segments[0]
        sample, start_time = segment.get_sample(self._index), segment.times[self._index]
        if self.time - start_time <= 1e-6 * self.model.dt:
            return sample
        is_last = self._index == len(segment.times) - 1
        following, index = (self._segments[1], 0) if is_last else (segment, self._index + 1)
        end_time, positions = following.times[index], []
        for population, start in enumerate(sample.positions):
            end, began = (
                following.values[population][index, :3],
                following.episode_starts[population],
            )
            fraction = float((self.time - start_time) / (end_time - start_time))
            has_jumped = (start_time < began) & (began < end_time)  # to the start of a new episode
            if following.membership is segment.membership:
                positions.append(position := end - start)
                position *= fraction
                position += start
                position[:, has_jumped] = start[:, has_jumped]
                continue
            ids = segment.membership.ids[population], following.membership.ids[population]
            _, old, new = np.intersect1d(*ids, assume_unique=True, return_indices=True)
            positions.append(start.copy())
            positions[-1][:, old] += fraction * ~has_jumped[new] * (end[:, new] - start[:, old])
        return dataclasses.replace(sample, positions=positions)

    def _record_ahead(self, duration: float, speed: float, limit_frame_time: bool) -> None:
        """Record at least `duration` more, or as much of it as fits the time budget."""
        model = self.model
        step_count = math.ceil(duration / model.dt)
        budget = FAST_FORWARD_BUDGET_SECONDS if speed > 1 else FRAME_BUDGET_SECONDS
        max_step_count = max(1, int(budget / self._seconds_per_step))
        self.is_slowed = limit_frame_time and step_count > max_step_count
        step_count = max_step_count if self.is_slowed else step_count
        swimmer_count = count_swimmers(self._membership.selection)
        capacity = int(np.clip(MAX_RECORDED_POSITIONS // (swimmer_count + 1), 1, MAX_SAMPLE_COUNT))
        spacing = self.rate * min(speed, 1) / SAMPLES_PER_SECOND
        samples_per_step = max(1, min(math.ceil(model.dt / spacing), capacity // step_count))
        if model.has_interactions or not model.compiled:
            samples_per_step = 1
        steps_per_sample = max(
            math.ceil(step_count / capacity), min(step_count, int(spacing / model.dt))
        )
        interval_count = math.ceil(step_count / steps_per_sample)
        self._step_start = self._segments[-1] if step_count == 1 else None
        start = time.perf_counter()
        self._record(interval_count * samples_per_step, steps_per_sample, samples_per_step)
        elapsed = time.perf_counter() - start + 1e-9
        self._seconds_per_step = elapsed / (interval_count * steps_per_sample)

    def _select_swimmers(self) -> RowSelection:
        if self._membership.version != self.model.membership_version:
            self._membership = Membership.from_model(self.model)
        return self._membership.selection

    def _record(self, sample_count: int, steps_per_sample: int, samples_per_step: int) -> None:
        """Append samples that are `steps_per_sample / samples_per_step` steps apart."""
        model = self.model
        # `subdivide_steps` makes the model pack its values again, which costs about a millisecond.
        subdivision = model.subdivide_steps(samples_per_step) if samples_per_step > 1 else None
        with subdivision or nullcontext(), self.outcomes.log_episodes(self._select_swimmers()):
            tick_count = steps_per_sample * model.ticks_per_step // samples_per_step
            for frames in model.scheduler.record(sample_count, tick_count, self._select_swimmers):
                self._segments.append(Segment.from_frames(model, frames, self._membership))
