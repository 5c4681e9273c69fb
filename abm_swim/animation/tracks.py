"""Animating tracks that were recorded or measured earlier."""

from pathlib import Path

import xarray as xr

from abm_swim.analysis.points import validate_tracks
from abm_swim.animation.drawing import render_frames
from abm_swim.animation.film import MAX_DPI, MAX_FRAMES
from abm_swim.animation.video import check_animation, write_video
from abm_swim.support.limits import require_number


def animate_tracks(
    tracks: xr.Dataset,
    path: str | Path,
    *,
    frames: int = 150,
    dpi: int = 100,
    chemical: str | None = None,
) -> None:
    """Write an animation of existing tracks, in which each swimmer is drawn while it exists.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        path: A new .gif or .mp4 file.
        frames: The maximum number of frames, which play at 20 a second.
        dpi: The resolution of the figure, which measures 5.6 by 4.8 inches.
        chemical: The recorded chemical to show behind the swimmers; by default the first, if any.

    Raises:
        InputError: `path` cannot be written, or `frames` or `dpi` is out of range.
    """
    check_animation(path)
    require_number("frames", frames, integer=True, ge=1, le=MAX_FRAMES)
    require_number("dpi", dpi, integer=True, ge=1, le=MAX_DPI)
    write_video(render_frames(None, validate_tracks(tracks), frames, dpi, chemical), path)
