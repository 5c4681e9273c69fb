import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw


def make_tracks(*paths, interval=0.5):
    """Return tracks from complex positions."""
    paths = np.transpose(paths)
    position = (("time", "swimmer", "axis"), np.stack([paths.real, paths.imag], axis=2))
    attrs = {"length_unit": "µm", "time_unit": "s"}
    return xr.Dataset({"position": position}, {"time": interval * np.arange(len(paths))}, attrs)


def test_motility_of_a_zigzag():
    index = np.arange(1001)
    zigzag = 3 * index + 4j * (index % 2)
    measures = sw.analysis.compute_motility(make_tracks(zigzag), window_size=3).isel(swimmer=0)
    average_path = 2 * math.hypot(3, 4 / 3)
    assert measures["curvilinear_velocity"] == pytest.approx(10)
    assert measures["straight_line_velocity"] == pytest.approx(6)
    assert measures["average_path_velocity"] == pytest.approx(average_path, rel=1e-3)
    ratios = [measures[name].item() for name in ("linearity", "straightness", "wobble")]
    assert ratios == pytest.approx([0.6, 6 / average_path, average_path / 10], rel=1e-3)
    assert measures["curvilinear_velocity"].attrs["units"] == "µm/s"


@given(st.integers(0, 1000), st.sampled_from([1, 3, 9]))
def test_velocities_are_ordered_and_independent_of_other_tracks(seed, window_size):
    rng = np.random.default_rng(seed)
    paths = (rng.normal(size=(3, 12)) + 1j * rng.normal(size=(3, 12))).cumsum(axis=1) + 1e3
    paths[rng.random(paths.shape) < 0.2] = np.nan
    measures = sw.analysis.compute_motility(make_tracks(*paths), window_size)
    assert (measures[["straightness", "wobble"]].to_dataarray() <= 1 + 1e-9).all()
    alone = sw.analysis.compute_motility(make_tracks(paths[1]), window_size)
    np.testing.assert_allclose(measures.to_dataarray()[:, 1], alone.to_dataarray()[:, 0])


def test_curvature_and_distributions_of_circles():
    circle = np.exp(0.5j * np.arange(20))
    tracks = make_tracks(4 * circle, 2 * circle.conj())
    tracks["position"][7, 0] = np.nan
    curvature = sw.analysis.compute_curvature(tracks)
    np.testing.assert_allclose(curvature.to_dataarray(), [[0.25, 0.5], [0.25, -0.5]])
    angles = sw.analysis.compute_turning_angle_distribution(tracks, [-1, -0.4, 0.4, 0.6])
    np.testing.assert_allclose(angles["mean"][0], [0.5 / 0.6, 0, 0.5 / 0.2])
    speeds = sw.analysis.compute_speed_distribution(tracks, [0, 3, 4])  # 1.98 and 3.96
    np.testing.assert_allclose(speeds.to_dataarray()[:, 0], [[1 / 6, 1 / 2]] * 2)


def test_curvature_of_a_helix():
    phase = 0.01 * np.arange(100)
    helix = np.stack([3 * np.cos(phase), 3 * np.sin(phase), 4 * phase], axis=1)[:, None]
    tracks = xr.Dataset({"position": (("time", "swimmer", "axis"), helix)})
    assert sw.analysis.compute_curvature(tracks)["curvature"] == pytest.approx(3 / 25, rel=1e-4)


def test_runs_are_split_at_a_sharp_turn_and_at_a_pause():
    steps = [1] * 4 + [1j] * 4 + [0.01j] * 3 + [1j] * 4
    segments = sw.analysis.segment_runs(make_tracks(np.cumsum([0, *steps])))
    assert segments["kind"].tolist() == ["run", "tumble", "run", "tumble", "run"]
    assert segments["start_time"].tolist() == [0.25, 1.75, 2.25, 4.25, 5.25]
    assert segments["duration"].tolist() == [1.5, 0.5, 2, 1, 2]
    assert segments["is_complete"].tolist() == [False, True, True, True, False]


def test_tumble_rate_of_a_poisson_process_in_short_tracks():
    rng = np.random.default_rng(0)
    turns = (rng.random((2000, 30)) < 0.05) * rng.uniform(1, 3, (2000, 30))
    tracks = make_tracks(*np.exp(1j * turns.cumsum(axis=1)).cumsum(axis=1), interval=0.1)
    statistics = sw.analysis.compute_tumble_statistics(tracks)
    assert sw.mean(statistics["tumble_rate"]).value == pytest.approx(0.5, rel=0.08)
    assert sw.mean(statistics["tumble_fraction"]).value == pytest.approx(0.05, rel=0.05)


def test_chemotactic_index():
    tracks = make_tracks([0, 3, 3 + 4j], [0, -1, -2], [1, 1, 1])
    index = sw.analysis.compute_chemotactic_index(tracks, (2, 0))
    np.testing.assert_allclose(index, [3 / 7, -1, np.nan])
    index = sw.analysis.compute_chemotactic_index(tracks, source=(3, 4))
    np.testing.assert_allclose(index[0], 5 / 7)
    with pytest.raises(sw.InputError, match="exactly one"):
        sw.analysis.compute_chemotactic_index(tracks)


def test_tracks_without_turns_give_undefined_statistics():
    tracks = make_tracks([0, 1])
    assert sw.analysis.segment_runs(tracks).empty
    assert sw.analysis.compute_tumble_statistics(tracks)["tumble_rate"].isnull().all()
    assert sw.analysis.compute_turning_angle_distribution(tracks)["mean"].isnull().all()
