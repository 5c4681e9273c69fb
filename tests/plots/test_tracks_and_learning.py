import io
import json

import matplotlib
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.plots.style import set_map_aspect

UNESCAPED = r"_cost $\nonsense{ and $5"  # unless escaped, legends omit it and mathtext fails


def make_results(groups, dims=2, edge="periodic", unit="", **variables):
    scene = {"low": [0] * dims, "high": [1] * dims, "edges": [edge] * dims, "solids": []}
    scene |= {"target": [0, 0, 0, 0], "groups": list(dict.fromkeys(groups))}
    coords = {"swimmer": range(len(groups)), "group": ("swimmer", groups)}
    attrs = {"scene": json.dumps(scene), "length_unit": unit, "time_unit": ""}
    return xr.Dataset(variables, coords, attrs)


def make_tracks(paths, groups=None, **options):
    paths = np.array(paths, dtype=float)
    position = (("swimmer", "time", "axis"), paths)
    return make_results(groups or ["a"] * len(paths), paths.shape[2], position=position, **options)


def make_curves(rewards, group="a"):
    data = make_results([group] * rewards.shape[1], reward=(("episode", "swimmer"), rewards))
    return data.assign_coords(episode=np.arange(1, len(rewards) + 1))


def make_axes(dims=2):
    return sw.plots.figure(5, 4).add_subplot(projection="3d" if dims == 3 else None)


def get_segment_lengths(ax):
    """Return the length of every drawn line segment."""
    lines = [line for line in ax.lines if line.get_linestyle() != "None"]
    points = [line.get_data_3d() if ax.name == "3d" else line.get_data() for line in lines]
    lengths = np.concatenate([np.linalg.norm(np.diff(p), axis=0) for p in points])
    return lengths[~np.isnan(lengths)]


def render_svg(ax):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_no_line_crosses_a_periodic_edge_or_joins_two_swimmers(seed, dims):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(4, 200, dims)) + rng.normal(size=(4, 1, dims))
    steps *= 0.05 / np.linalg.norm(steps, axis=2, keepdims=True)
    paths = steps.cumsum(axis=1) + rng.uniform(-3, 3, (4, 1, dims))
    lengths = get_segment_lengths(
        sw.plots.tracks(make_tracks(paths, list("aabb")), ax=make_axes(dims))
    )
    crossings = np.diff(np.floor(paths), axis=1).any(axis=2).sum()
    assert len(lengths) == 4 * 199 - crossings
    np.testing.assert_allclose(lengths, 0.05)


def test_unwrapped_tracks_are_whole_and_in_view():
    ax = sw.plots.tracks(make_tracks([[(0.5, 0.5), (0.5, 7.5)]]), ax=make_axes(), wrap=False)
    assert get_segment_lengths(ax).tolist() == [7]
    assert ax.get_ylim()[1] >= 7.5


@pytest.mark.parametrize("dims", [2, 3])
def test_a_control_that_leaves_the_view_does_not_shrink_the_learners(dims):
    paths = np.array([[0.1, 0.5, 2], [0.1, 0.5, 1000]])[..., None] * np.ones(dims)
    ax = sw.plots.tracks(make_tracks(paths, ["a", "control"], edge="open"), ax=make_axes(dims))
    assert 2 <= ax.get_xlim()[1] < 3


def test_a_swimmer_that_never_moves_is_shown_in_its_box():
    ax = sw.plots.tracks(make_tracks([[(0.5, 0.5)] * 2], edge="open"), ax=make_axes())
    assert ax.axis() == (0, 1, 0, 1)


def test_users_text_stays_text():
    data = make_tracks([[(0, 0), (0.5, 0.5)]], [UNESCAPED], unit=UNESCAPED)
    assert render_svg(sw.plots.tracks(data, ax=make_axes())).count(UNESCAPED) == 3
    data = make_curves(np.ones((3, 2)), UNESCAPED).rename(reward=UNESCAPED)
    assert render_svg(sw.plots.learning_curve(data, UNESCAPED, make_axes())).count(UNESCAPED) == 2
    policy = sw.Policy({UNESCAPED: [UNESCAPED, "b"]}, [UNESCAPED, "c"], np.eye(2))
    assert render_svg(sw.plots.policy(policy, make_axes())).count(UNESCAPED) == 3


def test_learning_curve_is_the_mean_with_one_standard_error():
    ax = sw.plots.learning_curve(make_curves(np.array([[1.0, 3], [4, 8]])), ax=make_axes())
    assert ax.lines[0].get_xydata().tolist() == [[1, 2], [2, 6]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 4, 8}


def test_a_long_learning_curve_is_averaged_in_blocks():
    ax = sw.plots.learning_curve(make_curves(np.arange(1.0, 10_002)[:, None]), ax=make_axes())
    episodes, rewards = ax.lines[0].get_data()
    assert len(episodes) <= 200
    np.testing.assert_allclose(rewards, episodes)


def test_a_small_policy_marks_the_best_action_of_each_visited_state():
    policy = sw.Policy({"level": "xyz"}, "abc", [(1, 2, 0), (0, 0, 0), (-1, -2, 0)])
    ax = sw.plots.policy(policy, make_axes())
    assert ax.lines[0].get_xydata().tolist() == [[1, 0], [2, 2]]


def test_a_large_policy_is_a_map_of_the_best_action():
    values = np.zeros((100, 3))
    values[7], values[53] = (1, 2, 0), (-1, -2, 0)
    policy = sw.Policy({UNESCAPED: range(10), "level": range(10)}, [UNESCAPED, "b", "c"], values)
    ax = sw.plots.policy(policy, make_axes())
    best = ax.images[0].get_array()
    assert (best[0, 7], best[5, 3], best.count()) == (1, 2, 2)
    assert render_svg(ax).count(UNESCAPED) == 2


@pytest.mark.parametrize("states", [4, 100])
def test_an_untrained_policy_has_no_best_action(states):
    policy = sw.Policy({"level": range(states)}, "ab", np.zeros((states, 2)))
    assert sw.plots.policy(policy, make_axes()).images[0].get_array().count() == 0


def test_a_policy_over_positions_is_a_map_for_each_heading():
    states = {"x": list("abcde"), "y": list("wxyz"), "heading": ["left", "right", UNESCAPED]}
    values = np.zeros((5, 4, 3, 2))
    values[..., 0], values[4, 1, 2, 1] = 1, 2
    ax = sw.plots.policy(sw.Policy(states, ["stay", "go"], values.reshape(-1, 2)))
    maps = np.array([inset.images[0].get_array() for inset in ax.child_axes])
    assert maps.shape == (3, 4, 5) and np.argwhere(maps).tolist() == [[2, 1, 4]]
    ax.figure.savefig(io.BytesIO())


def test_a_field_is_labelled_with_its_name_in_the_model():
    model = sw.SwimModel(sw.Domain(1, 1), {"temperature": sw.LinearGradient()})
    ax = sw.plots.tracks(
        make_tracks([[[0, 0], [1, 1]]]).assign_coords(time=[0, 1]), model.fields["temperature"]
    )
    assert ax.images[0].colorbar.ax.get_ylabel() == "temperature"


@pytest.mark.parametrize("dims", [2, 3])
def test_a_track_ends_at_its_last_finite_position(dims):
    paths = np.array([[np.nan, 0.1, 0.2, np.nan], [np.nan] * 4])[..., None] * np.ones(dims)
    ax = sw.plots.tracks(make_tracks(paths, ["a", "b"]), ax=make_axes(dims))
    assert get_segment_lengths(ax) == pytest.approx([0.1 * dims**0.5])
    end = ax.lines[1].get_data_3d() if dims == 3 else ax.lines[1].get_data()
    assert np.ravel(end) == pytest.approx([0.2] * dims)
    ax.figure.savefig(io.BytesIO())


def test_learning_curve_omits_nan_and_averages_over_replicas():
    curves = make_curves(np.array([[1.0, 1, 3], [np.nan, 4, 8]]))
    curves = curves.assign_coords(replica=("swimmer", [0, 0, 1]))
    ax = sw.plots.learning_curve(curves, ax=make_axes())
    assert ax.lines[0].get_xydata().tolist() == [[1, 2], [2, 6]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 4, 8}


@pytest.mark.parametrize(("width", "expected"), [(1, "z = 0.5"), (50, "z = 0.5, not to scale")])
def test_setting_the_aspect_keeps_the_label_of_a_plane(width, expected):
    ax = sw.plots.figure(3, 3).add_subplot(xlim=(0, width))
    ax.set_title("z = 0.5", loc="right")
    set_map_aspect(ax)
    set_map_aspect(ax)  # as for tracks over a field
    assert ax.get_title("right") == expected
