import pytest

import abm_swim as sw


def run_chemotaxis(**values):
    return sw.run_scenario("chemotaxis", seed=11, threads=1, replicas=1, **values)


def test_friedrich_julicher_arrival_time_matches_separate_integrators():
    summary = run_chemotaxis(strategy="friedrich-julicher", distance=255, swimmers=256).summary
    assert summary["mean_arrival_time"] == pytest.approx(157, abs=8)


def test_the_papers_learner_always_arrives_in_episode_10():
    training = run_chemotaxis(strategy="paper").results["training"]
    assert training["arrival_time"].sel(episode=10).notnull().all()


@pytest.mark.parametrize(
    ("values", "min_rate", "max_time"),
    [({"distance": 255}, 0.99, 25), ({}, 0.99, 45), ({"signal": 1e5}, 0.98, 80)],
)
def test_default_meets_arrival_and_training_bounds(values, min_rate, max_time):
    summary = run_chemotaxis(**values).summary
    assert summary["success_rate"] >= min_rate
    assert summary["mean_arrival_time"] <= max_time < summary["control_mean_arrival_time"]
    assert summary["learning_steps"] <= 10_000 and "training_decisions" not in summary


@pytest.mark.slow
def test_search_learns_to_stay():
    summary = run_chemotaxis(strategy="search").summary
    assert summary["stay_rate"] >= 0.99 and summary["final_distance"] < 50


@pytest.mark.slow
@pytest.mark.parametrize("torsion", ["in-phase", "out-of-phase"])
def test_helices_arrive_within_70_decisions(torsion):
    summary = run_chemotaxis(dims=3, torsion=torsion).summary
    assert summary["success_rate"] >= 0.99 and summary["mean_arrival_time"] <= 70 * 0.5
