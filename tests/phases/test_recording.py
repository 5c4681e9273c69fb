"""Training, evaluating and recording: what the data holds, and what it costs."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.phases import recording
from abm_swim.simulation import chunking

TINY = Path(__file__).parents[1] / "formats" / "tiny.py"


def make_tiny_model(**values):
    scenario = sw.load_scenario(TINY)
    return scenario.build(scenario.parameters(**values))


def make_straight_model(count=1, **values):
    model = sw.SwimModel(sw.Periodic(12, 10), dt=0.1, rng=1, compile=False)
    sw.Swimmer.create_agents(model, count, position=(11, 9), heading=(1, 0), speed=3, **values)
    return model


def test_ten_steps_recorded_every_five():
    tracks = sw.record(make_straight_model(), 1.0, every=0.5)
    assert tracks["time"].values.tolist() == [0, 0.5, 1]
    np.testing.assert_allclose(tracks["position"][:, 0], [[11, 9], [12.5, 9], [14, 9]])


@pytest.mark.parametrize(
    ("duration", "every", "times"),
    [(0.7, 0.3, [0, 0.3, 0.6, 0.7]), (0.1, 0.05, [0, 0.05, 0.1]), (0.2, 5, [0, 0.2]), (0, 1, [0])],
)
def test_the_end_is_always_recorded(duration, every, times):
    model = make_straight_model()
    tracks = sw.record(model, duration, every=every)
    np.testing.assert_allclose(tracks["time"], times)
    np.testing.assert_allclose(tracks["position"][:, 0, 0], 11 + 3 * np.array(times))
    assert model.dt == 0.1


def test_results_record_their_provenance(tmp_path):
    study = sw.run_scenario(TINY, speed=2, seed=7)
    for name, data in study.results.items():
        sw.save(data, tmp_path / name)
        data = sw.load(tmp_path / name)
        xr.testing.assert_equal(data, study.results[name])
        assert json.loads(data.attrs["parameters"])["speed"] == 2
        assert data.attrs["seed"] == "7"
        assert json.loads(data.attrs["versions"])["numpy"] == np.__version__
        assert data["duration"].attrs["units"] == "s"
        assert data["group"].values.tolist() == ["smart"] * 2 + ["control"] * 2
    assert data["position"].attrs["units"] == data["height"].attrs["units"] == "µm"


@settings(derandomize=True, max_examples=6, deadline=None)
@given(step_count=st.integers(1, 9), buffer_bytes=st.integers(1, 2000), shared=st.booleans())
def test_results_do_not_depend_on_how_the_work_is_chunked(step_count, buffer_bytes, shared):
    expected = sw.run_scenario(TINY, shared=shared).results
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunking, "MAX_CHUNK_WORK", 20 * step_count)
        patch.setattr(recording, "BUFFER_BYTES", buffer_bytes)
        chunked = sw.run_scenario(TINY, shared=shared).results
    for name in expected:
        xr.testing.assert_identical(chunked[name], expected[name])


@pytest.mark.parametrize("shared", [False, True])
def test_training_in_two_calls_is_training_in_one(shared):
    one, two = make_tiny_model(shared=shared), make_tiny_model(shared=shared)
    expected = sw.train(one, 5, duration=3.0)["reward"]
    parts = [sw.train(two, count, duration=3.0)["reward"] for count in (2, 3)]
    np.testing.assert_array_equal(np.concatenate(parts), expected)
    xr.testing.assert_equal(sw.policies(one, "smart"), sw.policies(two, "smart"))


def test_recording_in_two_calls_is_recording_in_one():
    expected, model = sw.record(make_tiny_model(), 4.0, every=0.25), make_tiny_model()
    sw.record(model, 1.5, every=0.25)
    later = sw.record(model, 2.5, every=0.25)
    xr.testing.assert_equal(later, expected.sel(time=slice(1.5, None)))


def test_evaluating_changes_no_table():
    model = make_tiny_model()
    sw.train(model, 2, duration=3.0)
    learnt = sw.policies(model, "smart")
    sw.evaluate(model, 4.0)
    assert learnt["value"].any()
    xr.testing.assert_equal(sw.policies(model, "smart"), learnt)


def test_keeping_few_curves_still_trains_everyone():
    model = make_tiny_model()
    first = model.populations[0].swimmers[0]
    sensor = sw.Sensor({"heading.y": sw.Bins([0.0, 0.5])}, interval=1.0)
    type(first)(model, sensor=sensor, learner=sw.QLearner(), group="smart")
    assert sw.train(model, 2, duration=3.0, curves=1).sizes["swimmer"] == 2
    assert [s.learner.episodes for s in model.agents if s.group == "smart"] == [2, 2, 2]


def test_training_only_the_first_swimmers():
    model = make_tiny_model(swimmers=3)
    sw.train(model, 2, duration=3.0, swimmers=2)
    assert [s.learner.episodes for s in model.agents if s.group == "smart"] == [2, 2, 0]


def measure_peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_memory_grows_neither_with_the_run_nor_with_a_streamed_recording(tmp_path):
    model = make_tiny_model(fast=True, swimmers=32)
    sw.evaluate(model, 1.0, to=tmp_path / "warm.nc")
    short, long = (
        measure_peak_memory(lambda t=t: sw.evaluate(model, t, every=t)) for t in (100.0, 10_000.0)
    )
    assert long < short + 50_000
    short, long = (
        measure_peak_memory(lambda t=t: sw.evaluate(model, t, every=0.25, to=tmp_path / f"{t}.nc"))
        for t in (2500.0, 25_000.0)
    )
    assert long < 1.3 * short
    assert long < (tmp_path / "25000.0.nc").stat().st_size / 10


def test_a_streamed_recording_is_the_one_in_memory(tmp_path):
    sw.save(sw.evaluate(make_tiny_model(), 2.0, every=0.125), tmp_path / "kept.nc")
    streamed = sw.evaluate(make_tiny_model(), 2.0, every=0.125, to=tmp_path / "streamed.nc")
    xr.testing.assert_identical(streamed, sw.load(tmp_path / "kept.nc"))
    with pytest.raises(sw.InputError, match="already exists"):
        sw.evaluate(make_tiny_model(), 2.0, to=tmp_path / "kept.nc")
    assert {path.name for path in tmp_path.iterdir()} == {"kept.nc", "streamed.nc"}


def test_an_interrupted_stream_leaves_no_file(tmp_path):
    with pytest.raises(ZeroDivisionError, match="division by zero"):
        sw.record(make_tiny_model(), 2.0, to=tmp_path / "tracks.nc", progress=lambda done: 1 / 0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda m, _: sw.record(m, 1e10, every=0.25), "memory that is free.*to="),
        (lambda m, to: sw.record(m, 5e5, every=0.25, to=to), "but the disk"),
        (lambda m, _: sw.train(m, 10**12), "curves="),
        (lambda m, _: sw.train(m, 0), "episodes is 0"),
        (lambda m, _: sw.record(m, 1.1), "whole number of steps"),
        (lambda m, _: sw.record(m, 1.0, every=0.1), "whole number of steps"),
        (lambda m, _: sw.record(m, 1.0, every=-1), "every is -1"),
        (lambda m, _: sw.evaluate(m, float("nan")), "duration is nan"),
    ],
)
def test_what_cannot_be_done_is_rejected_before_any_work(function, message, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10**6}))
    model = make_tiny_model()
    with pytest.raises(sw.InputError, match=message):
        function(model, tmp_path / "tracks.nc")
    assert model.swimmer_steps == 0
    assert not list(tmp_path.iterdir())


def test_a_signal_cannot_hide_a_result():
    class Timed(sw.Swimmer):
        signals = {"duration": ""}
        duration: float = 5.0

    Timed(model := make_straight_model())
    with pytest.raises(sw.InputError, match="'duration', so a signal"):
        sw.record(model, 1.0)


def test_tracks_as_csv(tmp_path, monkeypatch):
    monkeypatch.setattr("abm_swim.results.export.CHUNK_ROW_COUNT", 5)
    tracks = sw.record(
        make_straight_model(2, group="=1+1"), 1.0, every=0.25 / 5, to=tmp_path / "tracks.nc"
    )
    sw.export_tracks(tmp_path / "tracks.nc", tmp_path / "tracks.csv")
    table = pd.read_csv(tmp_path / "tracks.csv")
    assert list(table)[:7] == ["time", "swimmer", "group", "x", "y", "heading_x", "heading_y"]
    assert table["swimmer"].tolist() == [1, 2] * 21
    assert set(table["group"]) == {"'=1+1"}
    np.testing.assert_allclose(table["x"], 11 + 3 * table["time"])
    np.testing.assert_allclose(table["y"], 9)
    sw.export_tracks(tracks.isel(swimmer=0), tmp_path / "one.csv")
    assert len(pd.read_csv(tmp_path / "one.csv")) == 21
    with pytest.raises(sw.InputError, match="already exists"):
        sw.export_tracks(tracks, tmp_path / "one.csv")
    with pytest.raises(sw.InputError, match="no positions"):
        sw.export_tracks(sw.train(make_tiny_model(), 1, duration=1.0), tmp_path / "curves.csv")


def test_an_overwritten_recording_is_read_as_it_is_now(tmp_path, monkeypatch):
    monkeypatch.setattr("abm_swim.results.netcdf.STREAMING_THRESHOLD_BYTES", 0)
    model, path, recordings = make_straight_model(), tmp_path / "tracks.nc", []
    for speed in (1, 2, 3):
        model.agents.set("speed", speed)
        recordings.append(sw.evaluate(model, 1.0, to=path, overwrite=True))
        assert sw.load(path)["position"][-1, 0, 0] == pytest.approx(11 + speed)
    assert [float(tracks["position"][-1, 0, 0]) for tracks in recordings] == pytest.approx(
        [12, 13, 14]
    )


def test_a_swimmer_added_later_has_its_own_velocity():
    model = sw.SwimModel(sw.Domain(4, 4, edges="absorbing"), dt=0.1, rng=0, compile=False)
    model.advance(50)
    sw.Swimmer(model, position=(1, 1), heading=(1, 0))
    velocity = sw.analysis.velocities(sw.record(model, 5.0))
    assert velocity.sel(axis="x").item() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_tracks_follow_swimmers_that_are_added_and_removed(tmp_path, is_streamed):
    model = make_straight_model(2)

    def replace_first():
        next(iter(model.agents)).remove()
        sw.Swimmer(model, position=(0, 0), heading=(0, 1))

    for time in (2, 4, 6):
        model.schedule_event(replace_first, at=time)
    tracks = sw.record(model, 0.8, every=0.1, to=tmp_path / "tracks.nc" if is_streamed else None)
    exists = tracks["position"].notnull().all("axis")
    assert tracks["swimmer"].values.tolist() == [1, 2, 3, 4, 5]
    assert (exists.sum("swimmer") == 2).all()
    assert exists.argmax("time").values.tolist() == [0, 0, 2, 4, 6]
    np.testing.assert_allclose(tracks["duration"], [0.2, 0.4, 0.4, 0.4, 0.2])
    np.testing.assert_allclose(sw.analysis.velocities(tracks).max("axis"), [3, 3, 1, 1, 1])
    assert [path.name for path in tmp_path.iterdir()] == ["tracks.nc"] * is_streamed
