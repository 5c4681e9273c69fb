"""Animations of swimmers."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image, ImageSequence

import abm_swim as sw
from abm_swim.animation.video import check_animation
from abm_swim.cli import main


def make_straight_swimmer_model(dims=2, fields=None):
    """One swimmer that goes right at unit speed, and crosses a periodic edge at time 1."""
    model = sw.SwimModel(sw.Periodic(*[10] * dims), fields, dt=0.1, rng=0, compile=False)
    sw.Swimmer(model, position=(9, 5, 5)[:dims], heading=(1, 0, 0)[:dims])
    return model


def read_frames(path):
    with Image.open(path) as animation:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(animation)]


def test_a_swimmer_crosses_a_periodic_edge_without_a_connecting_line(tmp_path):
    sw.animate(make_straight_swimmer_model(), tmp_path / "film.gif", 2.0, frames=5)
    animation = read_frames(tmp_path / "film.gif")
    cropped = [frame[100:-100] for frame in animation]  # without the legend
    first, *_, last = (np.flatnonzero((m[..., 2] > m[..., 0] + 40).any(axis=0)) for m in cropped)
    assert len(animation) == 5
    assert all((frame[0, 0] == 255).all() for frame in animation)
    assert first.min() > 400
    assert last.min() < 130 and last.max() > 400
    assert not ((last > 200) & (last < 380)).any()


@pytest.mark.parametrize("moves", [True, False])
def test_the_field_moves_if_it_depends_on_time(tmp_path, moves):
    field = sw.FunctionField(lambda at, time: abs(at.x - 5 - moves * time))
    sw.animate(
        make_straight_swimmer_model(fields={"odour": field}), tmp_path / "film.gif", 2.0, frames=2
    )
    first, last = (frame[110:150, 120:380] for frame in read_frames(tmp_path / "film.gif"))
    assert (first != last).any() == moves


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg is not installed")
def test_a_3d_model_is_animated_as_mp4(tmp_path):
    sw.animate(make_straight_swimmer_model(3), path := tmp_path / "film.MP4", 2.0, frames=4)
    probe = [
        "ffprobe",
        "-v",
        "error",
        "-of",
        "csv=p=0",
        "-show_entries",
        "stream=pix_fmt,nb_frames",
    ]
    assert subprocess.check_output([*probe, path], text=True, timeout=60).strip() == "yuv420p,4"


@pytest.mark.slow
def test_run_saves_an_animation(tmp_path):
    scenario, animation = (
        Path(__file__).parents[1] / "viewer" / "drifters.py",
        tmp_path / "new" / "film.gif",
    )
    options = ["--crowd", "1", "--speed", "20", "--out", tmp_path / "out", "--animation", animation]
    main(["run", *map(str, [scenario, *options])])
    assert len(read_frames(animation)) > 10


def test_a_file_that_cannot_be_written_raises_input_error(tmp_path, monkeypatch):
    (tmp_path / "old.gif").write_text("mine")
    monkeypatch.setattr("abm_swim.animation.video.FFMpegWriter.isAvailable", lambda: False)
    causes = {"a.avi": "must end in", "a.mp4": "needs ffmpeg", "old.gif": "already exists"}
    for name, cause in (causes | {"old.gif/a.gif": "not a directory"}).items():
        with pytest.raises(sw.InputError, match=cause):
            check_animation(tmp_path / name)
    with pytest.raises(sw.InputError, match=r"frames is 1000000.*1200"):
        sw.animate(make_straight_swimmer_model(), tmp_path / "long.gif", frames=10**6)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_swimmer_is_drawn_only_while_it_exists(tmp_path):
    position = np.full((60, 2, 2), np.nan)
    position[:10, 0], position[50:, 1] = (0, 0), (1, -0.5)
    tracks = xr.Dataset({"position": (("time", "swimmer", "axis"), position)})
    sw.animate_tracks(tracks, tmp_path / "tracks.gif")
    frames = np.array(read_frames(tmp_path / "tracks.gif"))
    blue_counts = (frames[..., 2] > frames[..., 0] + 40).sum(axis=(1, 2))
    has_marker = blue_counts > blue_counts.min() + 10  # the minimum is the legend's
    assert has_marker.tolist() == [True] * 10 + [False] * 40 + [True] * 10
