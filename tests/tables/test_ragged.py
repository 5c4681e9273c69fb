"""Tracks that are stored by point behave like dense arrays."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw


def make_table(track_count, point_count, frame_count):
    rng = np.random.default_rng(0)
    frames = rng.integers(frame_count, size=(track_count, 1)) + np.arange(point_count)
    x, y = rng.normal(size=(2, frames.size))
    columns = {"track": np.arange(track_count).repeat(point_count), "frame": frames.ravel()}
    return pd.DataFrame(columns | {"x": x, "y": y}).sample(frac=0.9, random_state=0)


@pytest.fixture(scope="module")
def tracks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("abm_swim.trackfiles.dataset.MAX_DENSE_BYTES", 0)
        return sw.read_tracks(make_table(8, 10, 6))


def make_indexers(size):
    index = st.integers(-size, size - 1)
    slices = st.slices(size).filter(lambda each: len(range(size)[each]))
    return st.one_of(index, slices, st.lists(index, min_size=1, max_size=4))


@given(make_indexers(10), make_indexers(8), make_indexers(2))
def test_selections_equal_those_of_the_dense_array(tracks, time, swimmer, axis):
    key = {"time": time, "swimmer": swimmer, "axis": axis}
    xr.testing.assert_identical(tracks.isel(key).compute(), tracks.compute().isel(key))


@pytest.mark.parametrize(
    "statistic",
    [
        sw.analysis.velocities,
        sw.analysis.mean_squared_displacement,
        sw.analysis.heading_autocorrelation,
        sw.analysis.compute_motility,
        sw.analysis.polar_order,
    ],
)
def test_statistics_equal_those_of_the_dense_array(tracks, statistic):
    for key in ({}, {"time": slice(3, None, 2), "swimmer": [5, 1, 2]}, {"swimmer": 3}):
        expected = statistic(tracks.compute().isel(key))
        xr.testing.assert_allclose(statistic(tracks.isel(key)), expected)


def test_copies_and_files_hold_the_same_values(tracks, tmp_path):
    sw.save(tracks, tmp_path / "tracks.nc")
    sw.export_tracks(tracks, tmp_path / "tracks.csv")
    copies = [copy.deepcopy(tracks), pickle.loads(pickle.dumps(tracks))]
    for other in (
        *copies,
        sw.load(tmp_path / "tracks.nc"),
        sw.read_tracks(tmp_path / "tracks.csv"),
    ):
        np.testing.assert_allclose(other["position"], tracks["position"])
    assert len(pd.read_csv(tmp_path / "tracks.csv")) == 72


def test_memory_follows_the_number_of_points():
    table, ax = make_table(2000, 10, 100_000), sw.plots.figure(4, 4).add_subplot()
    sw.analysis.drift(sw.read_tracks(make_table(2, 10, 5)))  # so that no import is measured
    tracemalloc.start()
    try:
        tracks = sw.read_tracks(table)
        sw.analysis.drift(tracks), sw.analysis.mean_squared_displacement(tracks)
        sw.plots.tracks(tracks, ax=ax)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tracks["position"].nbytes > 3e9 and peak < 2e7
