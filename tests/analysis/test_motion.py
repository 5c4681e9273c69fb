import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw


def test_active_brownian_particles_match_their_closed_forms():
    model = sw.SwimModel(sw.Domain(1, 1), dt=0.1, rng=0)
    for group, speed in {"slow": 1.0, "fast": 3.0}.items():
        sw.Swimmer.create_agents(model, 300, speed=speed, rotational_diffusivity=0.5, group=group)
    tracks = sw.record(model, 20.1, every=0.2)
    msd = sw.analysis.mean_squared_displacement(tracks).sel(group="fast")
    correlation = sw.analysis.heading_autocorrelation(tracks).sel(group="slow")
    lag = msd["lag"] * 0.5
    assert lag[[0, -1]].values == pytest.approx([0.1, 10])
    exact = 2 * 9 / 0.5**2 * (lag - 1 + np.exp(-lag))
    assert (abs(msd["mean"] - exact) < 4 * msd["error"] + 0.005 * exact).all()
    assert (abs(correlation["mean"] - np.exp(-lag)) < 4 * correlation["error"]).all()
    assert (msd["error"] < 0.1 * exact).all()


def test_swimmers_count_only_until_they_arrive():
    model = sw.SwimModel(sw.Periodic(10, 20), target=sw.Ball((5, 2), 1.05), rng=0, compile=False)
    sw.Swimmer.create_agents(model, 2, position=[(5, 19), (1, 19)], heading=(0, 1), speed=2)
    tracks = sw.evaluate(model, 4)
    assert sw.analysis.drift(tracks)["mean"].values.ravel() == pytest.approx([0, 2])
    msd = sw.analysis.mean_squared_displacement(tracks)
    np.testing.assert_allclose(msd["mean"][0], (2 * msd["lag"]) ** 2)
    arrivals = sw.analysis.arrival_times(tracks).isel(group=0)
    assert (arrivals["arrived"], arrivals["mean_time"]) == (0.5, pytest.approx((0.975 + 4) / 2))
    assert arrivals["mean_time_error"] == pytest.approx((4 - 0.975) / 2)
    assert arrivals["arrived_by"].sel(time=[0.9, 1.0], method="nearest").values.tolist() == [0, 0.5]


def make_straight_tracks(speeds, frame_count=11, **coords):
    """Tracks along x at one frame per time unit, with no other variable than `position`."""
    times = np.arange(float(frame_count))
    position = times[:, None, None] * np.outer(speeds, (1, 0))
    coords = {name: ("swimmer", values) for name, values in coords.items()}
    variables = {"position": (("time", "swimmer", "axis"), position)}
    return xr.Dataset(variables, {"time": times, "axis": ["x", "y"], **coords})


@pytest.mark.parametrize("absent", [slice(6, None), slice(0, 5), [0, 3, 4, 10]])
def test_swimmers_count_while_they_exist(absent):
    tracks = make_straight_tracks([1, 1, 3, 3])
    tracks["position"][absent, 2:] = np.nan
    assert sw.analysis.velocities(tracks).sel(axis="x").values.tolist() == [1, 1, 3, 3]
    assert sw.analysis.drift(tracks)["mean"].values.tolist() == [[2, 0]]
    msd = sw.analysis.mean_squared_displacement(tracks)["mean"][0]
    assert msd.sel(lag=[1, 10]).values.tolist() == pytest.approx([5, 100])


def test_swimmers_with_fewer_than_two_positions_are_omitted_from_the_mean():
    tracks = make_straight_tracks([1, 3, 9, 9])
    tracks["position"][:-1, 2] = tracks["position"][:, 3] = np.nan
    assert sw.mean(sw.analysis.velocities(tracks).sel(axis="x") / 2) == (1, 0.5)
    assert sw.analysis.mean_squared_displacement(tracks)["mean"][0, 0] == pytest.approx(5)


def test_ages_count_from_start_time():
    tracks = make_straight_tracks([1, 1]).assign_coords(time=50 + np.arange(11.0))
    tracks["position"][4:, 0, 0] = 3.5
    totals = {"start_time": [50, 50], "duration": [3.5, 10], "outcome": [1, 0]}
    totals["arrival_time"] = [3.5, np.nan]
    tracks = tracks.assign({name: ("swimmer", values) for name, values in totals.items()})
    assert sw.analysis.velocities(tracks).sel(axis="x").values.tolist() == [1, 1]
    assert sw.analysis.mean_squared_displacement(tracks, [2])["mean"].item() == pytest.approx(4)
    arrivals = sw.analysis.arrival_times(tracks).isel(group=0)
    assert arrivals["mean_time"] == (3.5 + 10) / 2
    assert arrivals["arrived_by"].sel(time=[53, 54]).values.tolist() == [0, 0.5]


def test_errors_are_over_replicas():
    tracks = make_straight_tracks([1, 1, 1, 3], replica=[0, 0, 0, 1])
    drift = sw.analysis.drift(tracks).sel(axis="x")
    assert (drift["mean"].item(), drift["error"].item()) == (2, 1)
    assert sw.analysis.mean_squared_displacement(tracks, [1])["error"].item() == pytest.approx(4)
    assert sw.analysis.drift(tracks.isel(swimmer=[0, 1]))["error"].isnull().all()


@given(st.integers(0, 1000), st.sampled_from([0, 0.2, 0.8]), st.sampled_from([2, 3]))
def test_mean_squared_displacement_equals_a_loop_over_pairs(seed, gap_fraction, dims):
    rng = np.random.default_rng(seed)
    position = rng.normal(size=(12, 5, dims))
    position[rng.random((12, 5)) < gap_fraction] = np.nan
    position[rng.integers(1, 13) :, 0] = np.nan
    tracks = xr.Dataset({"position": (("time", "swimmer", "axis"), position)})
    tracks = tracks.assign_coords(group=("swimmer", list("abcde"))).transpose("axis", ...)
    lags = np.arange(1, 12)
    squares = [((position[lag:] - position[:-lag]) ** 2).sum(axis=2) for lag in lags]
    expected = [np.ma.masked_invalid(each).mean(axis=0).filled(np.nan) for each in squares]
    actual = sw.analysis.mean_squared_displacement(tracks, lags)["mean"]
    np.testing.assert_allclose(actual.T, expected)


def test_one_selected_swimmer_is_a_track():
    track = make_straight_tracks([1, 3], swimmer=[7, 8], group=["a", "b"]).sel(swimmer=8)
    assert sw.analysis.drift(track)["mean"].sel(group="b").values.tolist() == [3, 0]


def test_invalid_tracks_raise_input_error():
    tracks = make_straight_tracks([1], frame_count=4)
    with pytest.raises(sw.InputError, match="variable 'heading'"):
        sw.analysis.heading_autocorrelation(tracks)
    with pytest.raises(sw.InputError, match="no variable 'arrival_time'"):
        sw.analysis.arrival_times(tracks)
    with pytest.raises(sw.InputError, match="multiples of the frame interval, 1"):
        sw.analysis.mean_squared_displacement(tracks, [1.5])
    with pytest.raises(sw.InputError, match=r"from 1 to 2\.4"):
        sw.analysis.mean_squared_displacement(tracks.assign_coords(time=[0, 1, 2.4, 3]))


def test_recorded_births_and_removals_count_while_the_swimmers_exist():
    model = sw.SwimModel(sw.Domain(1, 1), dt=0.5, rng=0, compile=False)
    slow = sw.Swimmer(model, heading=(1, 0), speed=1)

    def add_fast_swimmer():
        sw.Swimmer(model, heading=(1, 0), speed=3)

    model.schedule_event(add_fast_swimmer, at=4)
    model.schedule_event(slow.remove, at=6)
    tracks = sw.record(model, 6, every=0.5)
    assert tracks["position"].isnull().any(["time", "axis"]).all()
    assert sw.analysis.velocities(tracks).sel(axis="x").values == pytest.approx([1, 3])
    assert sw.analysis.mean_squared_displacement(tracks, [1])["mean"].item() == pytest.approx(5)
