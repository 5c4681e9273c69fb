import math

import pytest

import abm_swim as sw

SCENARIO = sw.load_scenario("gravitaxis")
BEST_KNOWN_SPEED = 1.95  # of 12-state tables at Φ = 0.1, Ψ = 3, from a separate integrator


def run_study(replicas=1, **values):
    return sw.run_scenario("gravitaxis", seed=11, threads=1, replicas=replicas, **values)


def run_gravitaxis(**values):
    return run_study(**values).summary


@pytest.mark.parametrize(("phi", "psi"), [(0.3, 1), (0.1, 0.3)])
def test_naive_swimmers_are_trapped_where_the_paper_says(phi, psi):
    summary = run_gravitaxis(strategy="naive", phi=phi, psi=psi)
    assert abs(summary["ascent_speed"]) < 0.02 and summary["trapped_fraction"] > 0.95


@pytest.mark.parametrize(("phi", "psi", "speed"), [(1, 1, 0.954), (0.3, 3, 0.169)])
def test_naive_swimmers_climb_elsewhere_as_a_separate_integrator_found(phi, psi, speed):
    summary = run_gravitaxis(strategy="naive", phi=phi, psi=psi, swimmers=1024)
    assert summary["ascent_speed"] == pytest.approx(speed, abs=0.015)


def test_the_paper_strategy_has_the_papers_protocol():
    parameters = SCENARIO.parameters(strategy="paper")
    phases = SCENARIO.module.build_training_phases(parameters)
    assert phases == {"training": sw.Train(200, decisions=1000, curves=1000)}
    learner = SCENARIO.module.build_learner(parameters)
    assert (learner.alpha, learner.gamma, learner.epsilon, learner.initial) == (0.1, 0.99, 0, 300)
    assert (learner.trace_decay, learner.alpha_decay) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "min_speed"),
    [
        ({"phi": 0.3, "psi": 1, "swimmers": 64, "episodes": 50}, 1.25),
        ({"phi": 0.1, "psi": 0.3, "swimmers": 8}, 2.5),
    ],
)
def test_the_papers_learner_escapes(values, min_speed):
    study = run_study(strategy="paper", **values)
    speeds, _ = SCENARIO.module.compute_ascent(study.results["evaluation"], values["phi"])
    assert speeds[speeds["group"] == "paper"].median() >= min_speed
    assert "errors_cover" not in study.summary


@pytest.mark.slow
def test_default_is_near_the_best_known_table_where_q_learning_alone_is_not():
    study = run_study(phi=0.1, psi=3)
    assert study.summary["ascent_speed"] > 0.95 * BEST_KNOWN_SPEED
    learners = [swimmer.learner for swimmer in study.model.agents if swimmer.group == "q-learning"]
    assert {(type(learner), learner.q.shape) for learner in learners} == {(sw.QLearner, (12, 4))}
    learning_step_count = study.summary["training_decisions"] - int(
        study.results["selection"]["trial_decisions"]
    )
    assert learning_step_count == pytest.approx(128 * 40 * 400, rel=0.1)


def test_selected_tables_beat_the_papers_learner_over_five_replicas():
    summary = run_gravitaxis(replicas=None, swimmers=32, episodes=20, refinement=0, duration=250)
    assert summary["ascent_speed"] > 1.35 and summary["kept_naive"] is False
    assert (summary["replica_count"], summary["errors_cover"]) == (5, "training and starts")


def test_the_naive_policy_is_kept_where_training_has_not_beaten_it():
    summary = run_gravitaxis(phi=1, psi=1, episodes=1, refinement=0, swimmers=16, duration=250)
    assert summary["kept_naive"] is True
    assert summary["ascent_speed"] == summary["naive_ascent_speed"] > 0.9


def test_short_evaluation_is_not_below_naive():
    options = {"phi": 1, "psi": 3, "duration": 10, "episodes": 10, "swimmers": 1024}
    summary = run_gravitaxis(refinement=3, **options)
    assert summary["ascent_speed"] >= summary["naive_ascent_speed"]
    long_validation = run_gravitaxis(validation=500, refinement=0, **options)
    assert long_validation["ascent_speed"] < long_validation["naive_ascent_speed"]


@pytest.mark.slow
def test_search_finds_a_table_near_the_best_known():
    summary = run_gravitaxis(strategy="search", phi=0.1, psi=3, validation=1000)
    assert summary["ascent_speed"] > 0.95 * BEST_KNOWN_SPEED


@pytest.mark.slow
def test_the_gradient_sensor_climbs_where_twelve_states_cannot():
    assert run_gravitaxis(sensor="gradient", phi=0.3, psi=3)["ascent_speed"] > 1.2


@pytest.mark.slow
def test_optimum_matches_the_reward_rate_of_value_iteration():
    study = sw.run_scenario("gravitaxis", strategy="optimum", threads=1)
    predicted = float(study.results["optimum"]["reward_rate"]) / 0.3
    assert study.summary["ascent_speed"] == pytest.approx(1.66, abs=0.02)
    assert study.summary["ascent_speed"] == pytest.approx(predicted, rel=0.03)


def test_gain_is_undefined_if_naive_return_is_near_zero():
    compute_gain = SCENARIO.module.compute_gain
    assert compute_gain(sw.Estimate(30, 0), sw.Estimate(20, 0)) == (0.5, 0)
    assert math.isnan(compute_gain(sw.Estimate(30, 1), sw.Estimate(0.1, 0.01)).value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dims": 3, "sensor": "gradient"}, "only in 2D"),
        ({"dims": 3, "beta": 0.5}, "cannot be perturbed"),
        ({"sway": 1, "beta": 0.5}, "not both"),
        ({"sway": 1, "strategy": "optimum"}, "steady"),
    ],
)
def test_incompatible_options_raise_input_error(values, message):
    with pytest.raises(sw.InputError, match=message):
        run_gravitaxis(**values)
