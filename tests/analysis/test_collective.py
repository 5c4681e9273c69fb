import json
import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw

DIMS = ("time", "swimmer", "axis")


def make_tracks(position, edges, replicas=None):
    """Positions in a box from -1 to 3 along each axis, with headings along the positions."""
    scene = {"low": [-1] * len(edges), "high": [3] * len(edges), "edges": edges}
    heading = position / np.linalg.norm(position, axis=2, keepdims=True)
    coords = {"time": np.arange(len(position))}
    coords |= {} if replicas is None else {"replica": ("swimmer", replicas)}
    variables = {"position": (DIMS, position), "heading": (DIMS, heading)}
    return xr.Dataset(variables, coords, {"scene": json.dumps(scene)})


@settings(max_examples=20)
@given(
    st.integers(0, 1000), st.lists(st.sampled_from(["periodic", "open"]), min_size=2, max_size=3)
)
def test_clusters_and_densities_equal_brute_force(seed, edges):
    rng, is_periodic = np.random.default_rng(seed), np.array(edges) == "periodic"
    position = rng.uniform(-2, 4, (2, 40, len(edges))) + 4 * is_periodic * rng.integers(-3, 3)
    position[1, :5] = np.nan
    replicas = rng.integers(0, 2, 40)
    tracks = make_tracks(position, edges, replicas)
    offsets = position[:, :, None] - position[:, None]
    offsets -= 4 * np.round(offsets / 4) * is_periodic
    adjacent = (np.linalg.norm(offsets, axis=3) <= 1.2) & (replicas[:, None] == replicas)
    absent = position[..., 0] * 0
    volume = math.pi * 1.2**2 if len(edges) == 2 else 4 / 3 * math.pi * 1.2**3
    densities = sw.analysis.local_density(tracks, 1.2)
    np.testing.assert_allclose(densities, (adjacent.sum(axis=2) - 1) / volume + absent)
    sizes = np.linalg.matrix_power(adjacent, 40).sum(axis=2) + absent
    np.testing.assert_array_equal(sw.analysis.cluster_sizes(tracks, 1.2), sizes)
    np.testing.assert_array_equal(sw.analysis.cluster_sizes(tracks.isel(time=1), 1.2), sizes[1])


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("edge", ["periodic", "reflecting"])
def test_pair_correlation_of_an_ideal_gas_is_one(dims, edge):
    position = np.random.default_rng(0).uniform(-1, 3, (10, 1000, dims))
    tracks = make_tracks(position, [edge] * dims, np.arange(1000) % 20)
    correlation = sw.analysis.pair_correlation(tracks, 2, bin_count=4)
    assert (abs(correlation["mean"] - 1) < 4 * correlation["error"]).all()
    assert (correlation["error"] < 0.03).all()


def test_pair_correlation_of_a_square_lattice_counts_its_shells():
    position = np.mgrid[0:8, 0:8].reshape(2, -1).T[None] / 2 + 0.1
    correlation = sw.analysis.pair_correlation(make_tracks(position, ["periodic"] * 2), 0.9, 3)
    neighbor_counts = correlation["mean"] * 63 / 16 * math.pi * np.diff([0, 0.09, 0.36, 0.81])
    np.testing.assert_allclose(neighbor_counts, [0, 4, 4])
    assert correlation["error"].isnull().all()


def test_polar_order_is_the_length_of_the_mean_heading_of_each_replica():
    position = np.array([[(1, 0), (0, 1), (2, 0), (-1, 0)], [(1, 0), (3, 0), (0, 1), (np.nan, 0)]])
    order = sw.analysis.polar_order(make_tracks(position, ["open"] * 2, [0, 0, 1, 1]))
    np.testing.assert_allclose(order, [[math.sqrt(0.5), 1], [0, 1]])
    assert sw.mean(order).value == pytest.approx((math.sqrt(0.5) + 2) / 4)
    pooled = sw.analysis.polar_order(make_tracks(position, ["open"] * 2).isel(time=0))
    assert pooled.shape == () and pooled == pytest.approx(math.sqrt(2) / 4)


def test_a_recording_supplies_its_periodic_box():
    model = sw.SwimModel(sw.Periodic(10, 10), rng=0, compile=False)
    sw.Swimmer.create_agents(model, 3, position=[(0.2, 5), (9.8, 5), (5, 5)], heading=(0, 1))
    tracks = sw.record(model, 0.2)
    assert (sw.analysis.cluster_sizes(tracks, 0.5) == [2, 2, 1]).all()
    np.testing.assert_allclose(sw.analysis.polar_order(tracks), 1)
    with pytest.raises(sw.InputError, match="half the shortest side of the box, 5"):
        sw.analysis.pair_correlation(tracks, 6)
    with pytest.raises(sw.InputError, match="radius is -1"):
        sw.analysis.local_density(tracks, -1)
