"""Recording of swimmers for an animation."""

import dataclasses
import math
import tempfile
from pathlib import Path

from abm_swim.animation.drawing import render_frames
from abm_swim.animation.playback import compute_playback_rate
from abm_swim.animation.video import FRAMES_PER_SECOND, check_animation, write_video
from abm_swim.errors import make_unknown_name_error
from abm_swim.experiments.study import Study
from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.phases.evaluation import Evaluate
from abm_swim.phases.recording import Record
from abm_swim.simulation.model import SwimModel
from abm_swim.support.limits import count_whole_steps, require_number

MAX_FRAMES, MAX_DPI = 1200, 300
SAMPLES_PER_FRAME = 8  # points of a trail, so that arcs are smooth
DEFAULT_SWIMMER_COUNT = 24  # in each group, if they are independent


def save_animation(study: Study, path: str | Path) -> None:
    """Animate a study's current swimmers, for no longer than its shortest recording."""
    model = study.model
    recordings = [phase for phase in study.phases.values() if isinstance(phase, Record)]
    longest = min(
        [15 * compute_playback_rate(model, recordings), *[phase.duration for phase in recordings]]
    )
    stop = all(getattr(phase, "stop_on_arrival", True) for phase in recordings)
    duration = max(1, round(longest / model.dt)) * model.dt
    animate(model, path, duration, stop_on_arrival=stop)


def animate(
    model: SwimModel,
    path: str | Path,
    duration: float | None = None,
    *,
    swimmers: int | None = None,
    frames: int = 150,
    dpi: int = 100,
    stop_on_arrival: bool = True,
    chemical: str | None = None,
) -> None:
    """Save an animation of frozen policies from new starts, as `sw.evaluate` runs them.

    Args:
        model: The model to run.
        path: A .gif or .mp4 file.
        duration: The model time to show; by default, a time that suits the swimmers' speed.
        swimmers: The number of swimmers to show in each group. By default it is 24, or all of
            them and their offspring if they interact.
        frames: The most frames, which are played at 20 per second.
        dpi: The resolution.
        stop_on_arrival: Whether a swimmer that arrives stops there.
        chemical: The name of the `ChemicalField` to show behind the swimmers; by default, the
            first. In 3D, each wall shows the mean concentration across that wall.

    Raises:
        InputError: An argument is out of range, or `path` cannot be written.
    """  # noqa: DOC501
    check_animation(path)
    names = [name for name, field in model.fields.items() if isinstance(field, ChemicalField)]
    if chemical is not None and chemical not in names:
        raise make_unknown_name_error("chemical", chemical, names)
    require_number("frames", frames, integer=True, ge=1, le=MAX_FRAMES)
    require_number("dpi", dpi, integer=True, ge=1, le=MAX_DPI)
    if duration is None:
        duration = (
            math.ceil(compute_playback_rate(model) * frames / FRAMES_PER_SECOND / model.dt)
            * model.dt
        )
    if swimmers is None and not model.has_interactions:
        swimmers = DEFAULT_SWIMMER_COUNT
    steps, sample_count = (
        max(1, count_whole_steps("duration", duration, model.dt)),
        frames * (SAMPLES_PER_FRAME if swimmers else 1),
    )
    every = model.dt * math.ceil(steps / sample_count)
    if steps < sample_count and not model.has_interactions:
        every = model.dt / (sample_count // steps)
    phase = Evaluate(duration, every=every, swimmers=swimmers, stop_on_arrival=stop_on_arrival)
    with tempfile.TemporaryDirectory() as directory:
        if names:  # their frames may not fit in memory
            interval = model.dt * math.ceil(steps / frames)
            phase = dataclasses.replace(phase, chemicals_every=interval, to=f"{directory}/film.nc")
        with phase.run(model) as data:
            write_video(render_frames(model, data, frames, dpi, chemical), path)
