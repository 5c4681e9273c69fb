from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import abm_swim as sw

navigation = sw.load_scenario("flow_navigation").module


def run_navigation(strategy, **values):
    options = {"seed": 11, "threads": 1, "replicas": 1}
    return sw.run_scenario("flow_navigation", strategy=strategy, **options, **values)


def test_naive_and_surfing_scores_match_published_values():
    summary = run_navigation("surfing").summary
    assert abs(summary["naive_score"] - 1) < 3 * summary["naive_score_error"]
    assert summary["score"] == pytest.approx(1.48, abs=0.02)


@pytest.mark.parametrize(("values", "interval"), [({}, 1.0), ({"interval": 0.2}, 0.2)])
def test_actions_change_once_per_interval(values, interval):
    tracks = run_navigation("random", swimmers=12, **values).results["tracks"]
    has_changed = (tracks["action"].isel(swimmer=slice(12)).diff("time") != 0).any("swimmer")
    change_times = has_changed["time"].values[has_changed.values]
    np.testing.assert_allclose(np.diff(change_times), interval)
    assert len(change_times) >= 40 / interval - 1


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "min_score"), [("search", 1.62), ("optimum", 1.69)])
def test_tables_score_between_published_learners_and_the_limit(strategy, min_score):
    assert min_score < run_navigation(strategy).summary["score"] < 1.75


def test_surfing_on_vorticity_matches_the_published_score_in_the_abc_flow():
    assert run_navigation("surfing", flow="abc", swimmers=2048).summary["score"] == pytest.approx(
        2.08, abs=0.03
    )


@pytest.mark.slow
def test_a_short_search_of_a_network_beats_the_published_ppo_agent():
    p = navigation.Parameters(strategy="neural", seed=11)
    model, phases = navigation.build(p), navigation.phases(p)
    replace(phases["search"], generations=250, tries=4, lineages=1).run(model)
    measures = navigation.measure(p, {"evaluation": phases["evaluation"].run(model)})
    assert 1.62 < measures["score"].value < 1.75


def test_training_sees_earlier_frames_in_all_symmetries_and_evaluation_does_not(monkeypatch):
    times = np.arange(0, navigation.HELD_OUT_START + navigation.FRAME_SPAN + 1)
    coordinates = {"t": times, "y": np.arange(4) * np.pi / 2, "x": np.arange(4) * np.pi / 2}
    u = xr.DataArray(np.zeros((len(times), 4, 4)), coordinates)
    v = (u + 1).where(u["t"] > navigation.FRAME_SPAN, 0)  # only the held-out frames have a current
    frames = sw.GriddedFlow(xr.Dataset({"u": u, "v": v}), edges="periodic", after="loop")
    monkeypatch.setattr(navigation, "simulate_frames", lambda: frames)
    p = navigation.Parameters(flow="turbulence", strategy="random", swimmers=40, interval=1)
    model = navigation.build(p)
    model.compile = False

    def list_axes(_):
        axes.update((tuple(agent.x_axis), tuple(agent.y_axis)) for agent in model.agents)

    axes = set()
    training = navigation.Train(1, duration=5, learning=False).run(model, list_axes)
    assert sw.mean(training["reward"], "naive").value == pytest.approx(2 * 5) and len(axes) == 8
    evaluation = navigation.phases(p)["evaluation"].run(model)
    assert sw.mean(evaluation["reward"], "naive").value == pytest.approx((2 + 1) * 5)
