"""Encoding images as a GIF or MP4 file."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.animation import FFMpegWriter
from PIL import Image

from abm_swim.errors import InputError
from abm_swim.support.files import require_unused_path, write_atomically

FRAMES_PER_SECOND = 20


def check_animation(path: str | Path) -> None:
    """Check that an animation can be written to `path`, before any frame is rendered.

    Raises:
        InputError: The suffix is unsupported, ffmpeg is missing, or the path is unusable.
    """
    path = Path(path)
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise InputError(f"The animation is {path}, but its name must end in .gif or .mp4.")
    if path.suffix.lower() == ".mp4" and not FFMpegWriter.isAvailable():
        raise InputError(f"{path} needs ffmpeg, which is not installed. Install it, or use .gif.")
    require_unused_path(path)
    if not (directory := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise InputError(f"{path} cannot be written, as {directory} is not a directory.")


def write_video(frames: Iterator[Image.Image], path: str | Path) -> None:
    """Write a new file in the format that its suffix names."""
    with write_atomically(path) as temporary:
        (_write_gif if temporary.suffix.lower() == ".gif" else _write_mp4)(frames, temporary)


def _write_gif(frames: Iterator[Image.Image], path: Path) -> None:
    """Use one palette without dithering, so that static regions compress well."""
    images = list(frames)
    palette = images[len(images) // 2].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in images)
    colours, background = palette.getpalette() or [], 3 * np.asarray(first)[0, 0].item()
    colours[background : background + 3] = (
        255,
        255,
        255,
    )  # quantization would tint the white background
    for image in (first, *rest):
        image.putpalette(colours)
    first.save(path, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)


def _write_mp4(frames: Iterator[Image.Image], path: Path) -> None:
    """Encode H.264 with even dimensions and 4:2:0 chroma, which presentation programs require.

    Raises:
        OSError: ffmpeg failed.
    """
    command = [FFMpegWriter.bin_path(), "-loglevel", "error", "-f", "image2pipe", "-c:v", "ppm"]
    command += ["-framerate", str(FRAMES_PER_SECOND), "-i", "-", "-pix_fmt", "yuv420p"]
    command += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white", str(path.absolute())]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        for image in frames:
            image.save(ffmpeg.stdin, "ppm")
    if ffmpeg.returncode:
        raise OSError("ffmpeg could not write the animation. Save it as a .gif instead.")
