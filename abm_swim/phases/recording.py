"""Recording the tracks of a model from its current state."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.phases.base import (
    Memo,
    Phase,
    ProgressCallback,
    Steps,
    get_initial_attrs,
)
from abm_swim.results import chemicals, datasets
from abm_swim.results.netcdf import STREAMING_THRESHOLD_BYTES
from abm_swim.results.recorder import TrackRecorder
from abm_swim.results.streaming import get_unfinished_path, require_disk
from abm_swim.simulation.chunking import ChunkSizeController
from abm_swim.simulation.groups import count_swimmers, require_swimmers, select_rows
from abm_swim.simulation.model import SwimModel
from abm_swim.support.files import require_unused_path
from abm_swim.support.limits import (
    count_whole_steps,
    require_count,
    require_memory,
    require_number,
)

BUFFER_BYTES = 4 * 2**20  # that kernels fill in one call
DEFAULT_SAMPLES = 1_000_000  # frames × swimmers, when no recording interval is given


class FramePlan(NamedTuple):
    """When frames are taken, in units of `dt / frames_per_step`."""

    frames_per_step: int
    duration: int
    interval: int

    @property
    def last_frame(self) -> int:
        """The index of the frame at the end."""
        return -(-self.duration // self.interval)

    def compute_times(self, start_time: float, dt: float) -> np.ndarray:
        """Return the time of each frame."""
        offsets = np.append(np.arange(0, self.duration, self.interval), self.duration)
        return start_time + offsets * (dt / self.frames_per_step)


@dataclass(frozen=True)
class Record(Phase):
    """Continue the model from its current state, with learning as it is set, and keep the tracks.

    The result has `position` (unwrapped), `heading`, `state`, `action`, `reward_so_far` and the
    swimmers' signals over time. For each swimmer it has `learning_steps`, and its episode's
    `start_time`, `reward`, `duration`, `decisions`, `arrival_time`, `outcome` and `streak`.

    Attributes:
        duration: The time to record.
        every: The time between frames, a multiple or a divisor of `dt`; the end is always
            recorded. By default it is as short as a million samples allow.
        chemicals_every: The time between frames of each `ChemicalField`, a multiple of `dt`. They
            are in `NAME_concentration`, over `chemical_time`. By default none are recorded.
        swimmers: Record only the first this many swimmers of each group.
        to: A NetCDF file to which frames are streamed, so that they need not fit in memory.
        overwrite: Whether that file may replace an existing one.
        attrs: Additional attributes for the result.
    """

    duration: float
    _: KW_ONLY
    every: float | None = None
    chemicals_every: float | None = None
    swimmers: int | None = None
    to: str | Path | None = None
    overwrite: bool = False
    attrs: Mapping[str, str] = field(default_factory=dict, hash=False)

    def _plan_frames(self, model: SwimModel) -> FramePlan:
        if self.every is None:
            duration = count_whole_steps("duration", self.duration, model.dt)
            count = count_swimmers(select_rows(model, self.swimmers))
            max_frame_count = max(5, DEFAULT_SAMPLES // (count + 40))
            return FramePlan(1, duration, max(1, math.ceil(duration / max_frame_count)))
        require_number("every", self.every, gt=0)
        unit = min(self.every, model.dt)
        return FramePlan(
            count_whole_steps("dt", model.dt, unit),
            count_whole_steps("duration", self.duration, unit),
            count_whole_steps("every", self.every, unit),
        )

    def _estimate_size(self, model: SwimModel) -> tuple[int, int]:
        """Return the number of frames, and the bytes that they take for the current swimmers."""
        frame_count = self._plan_frames(model).last_frame + 1
        swimmer_count = count_swimmers(select_rows(model, self.swimmers))
        byte_count = frame_count * (datasets.count_sample_bytes(model) * swimmer_count + 8)
        if interval := self._count_chemical_steps(model):
            chemical_frame_count = math.ceil(self.duration / (interval * model.dt)) + 1
            byte_count += chemical_frame_count * chemicals.count_frame_bytes(model)
        return frame_count, byte_count

    def _count_chemical_steps(self, model: SwimModel) -> int:
        """Return the steps between frames of the chemicals; 0 if none are recorded."""
        if self.chemicals_every is None:
            return 0
        require_number("chemicals_every", self.chemicals_every, gt=0)
        if not chemicals.find_recorded_chemicals(model):
            raise InputError(
                f"chemicals_every is {self.chemicals_every:g}, but none of the model's fields is a "
                "ChemicalField. Leave it out."
            )
        return count_whole_steps("chemicals_every", self.chemicals_every, model.dt)

    @override
    def streamed(
        self, model: SwimModel, memo: Memo, path: Path, attrs: Mapping[str, str]
    ) -> Record:
        require_count("swimmers", self.swimmers)
        if memo:  # a resumed recording continues where it was being kept
            is_in_memory = "tracks.position" in memo
        else:
            is_small = self._estimate_size(model)[1] <= STREAMING_THRESHOLD_BYTES
            is_in_memory = self.to is None and is_small
        if is_in_memory:
            return self
        return dataclasses.replace(self, to=path, overwrite=True, attrs={**self.attrs, **attrs})

    @override
    def check(self, model: SwimModel) -> None:
        require_count("swimmers", self.swimmers)
        require_swimmers(model)
        frame_count, byte_count = self._estimate_size(model)
        subject = f"A recording of {frame_count:,} frames"
        if self.chemicals_every:
            subject += f", with chemicals_every={self.chemicals_every:g},"
        if self.to is None:
            fix = "Record less often, or fewer swimmers, or pass to='tracks.nc'."
            return require_memory(2 * byte_count, subject, fix)
        require_memory(
            32 * frame_count, f"The times of {frame_count:,} frames", "Record less often."
        )
        paths = (Path(self.to), get_unfinished_path(self.to))
        for path in () if self.overwrite else paths:
            require_unused_path(path)
        if not any(path.exists() for path in paths):  # otherwise its space may be allocated already
            require_disk(byte_count, subject, paths[0])

    @override
    def run(self, model: SwimModel, progress: ProgressCallback | None = None) -> xr.Dataset:
        if self.to is None:
            return super().run(model, progress)
        self.check(model)
        try:
            return super().run(model, progress)
        finally:  # without a checkpoint, nothing could finish it
            get_unfinished_path(self.to).unlink(missing_ok=True)

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        is_new = "start" not in memo
        plan = FramePlan(*memo.setdefault("plan", np.array(self._plan_frames(model))).tolist())
        start_time, dt = memo.setdefault("start", np.array([model.clock, model.dt])).tolist()
        times, chemical_times = plan.compute_times(start_time, dt), None
        if interval := self._count_chemical_steps(model) * plan.frames_per_step:
            chemical_times = plan._replace(interval=interval).compute_times(start_time, dt)
        attrs = get_initial_attrs(datasets.describe_model(model), memo) | dict(self.attrs)
        path = None if self.to is None else Path(self.to)
        recorder = TrackRecorder(
            model, memo, self.swimmers, times, chemical_times, attrs, path, is_new
        )
        with recorder, model.subdivide_steps(plan.frames_per_step):
            yield from _take_frames(
                model, recorder, plan, memo.setdefault("done", np.zeros(2, int))
            )
        return recorder.finish()


def _take_frames(
    model: SwimModel, recorder: TrackRecorder, plan: FramePlan, done: np.ndarray
) -> Iterator[float]:
    """Record the frames that remain. `done` holds the next frame and the elapsed time units."""
    chunks = ChunkSizeController(model.populations)
    while (frame := int(done[0])) <= plan.last_frame:
        yield done[1] / max(1, plan.duration)
        gap, frame_count = int(min(frame * plan.interval, plan.duration) - done[1]), 1
        if gap > chunks.step_count:  # only when frames are more than a step apart
            with chunks.measure(step_count := chunks.step_count):
                model.scheduler.advance(step_count)
            done[1] += step_count
            continue
        if gap == plan.interval:
            capacity = BUFFER_BYTES // recorder.bytes_per_frame // plan.frames_per_step
            frame_count = plan.frames_per_step * max(1, min(chunks.step_count // gap, capacity))
            frame_count = min(frame_count, plan.duration // plan.interval + 1 - frame)
        ticks_per_frame = gap * model.ticks_per_step // plan.frames_per_step
        with chunks.measure(gap * frame_count // plan.frames_per_step):
            for frames in model.scheduler.record(frame_count, ticks_per_frame, recorder.select):
                recorder.write(frame, frames)
                frame += frames.count
        done += (frame_count, gap * frame_count)


def record(
    model: SwimModel, duration: float, *, progress: ProgressCallback | None = None, **options: Any
) -> xr.Dataset:
    """Continue the model from its current state, and record it.

    Args:
        model: The model to advance.
        duration: The time to record.
        progress: Called several times a second with the fraction that is done.
        **options: The attributes of `Record`.

    Returns:
        The tracks, and the totals of each swimmer.
    """
    return Record(duration, **options).run(model, progress)
