import math
from pathlib import Path

import numpy as np
import pytest

import abm_swim as sw

VERSION_1 = Path(__file__).with_name("policy_version_1.json")


def test_a_version_1_file_opens_and_is_read_by_name():
    policy = sw.Policy.load(VERSION_1)
    assert (policy["dim", "down"], policy["bright, up"]) == ("turn", "go")
    assert policy.table.loc[("bright", "down"), "go"] == 3.5
    with pytest.raises(sw.InputError, match="bright, up"):
        policy["brite", "up"]


def test_saving_keeps_every_digit_and_overwrites_nothing(tmp_path):
    policy = sw.Policy({"θ": ["≤ 0", "> 0"]}, ["a", "b"], np.random.default_rng(0).random((2, 2)))
    policy.save(path := tmp_path / "policy.json")
    with pytest.raises(sw.InputError, match="already exists"):
        sw.Policy.load(VERSION_1).save(path)
    loaded = sw.Policy.load(path)
    assert loaded.states == policy.states and np.array_equal(loaded.values, policy.values)


@pytest.mark.parametrize(
    ("old", "new"),
    [("}", ""), ('version": 1', 'version": 99'), ("3.5", "NaN"), (", [0.0, 3.5]", "")],
)
def test_a_damaged_or_newer_file_is_rejected(tmp_path, old, new):
    (path := tmp_path / "policy.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(sw.InputError, match=r"damaged|version 99|finite values"):
        sw.Policy.load(path)


def make_model(learner, beta, count=32):
    flow = sw.PerturbedTaylorGreen(beta=beta)
    model = sw.SwimModel(sw.Periodic(math.tau, math.tau), {"flow": flow}, rng=5)
    sw.GyrotacticSwimmer.create_agents(model, count, speed=0.1, alignment_time=0.3, learner=learner)
    return model


def test_a_policy_for_another_sensor_is_rejected():
    with pytest.raises(sw.InputError, match="sensor that it was learnt with"):
        make_model(sw.FixedPolicy(sw.Policy.load(VERSION_1)), 1)


def test_a_function_of_names_makes_a_policy():
    rule = sw.FixedPolicy(lambda vorticity, heading: heading if vorticity == "weak" else "up")
    policy = next(iter(make_model(rule, 1, 1).agents)).learner.policy()
    assert (policy["weak", "left"], policy["clockwise", "left"]) == ("left", "up")


@pytest.mark.slow
def test_a_learnt_policy_is_saved_and_still_climbs_in_another_flow(tmp_path):
    def measure_ascent(learner):
        height = sw.evaluate(make_model(learner, 0.7), 1000, every=500)["height"]
        return float((height[2] - height[1]).mean()) / 50

    model = make_model(sw.QLearner(gamma=0.97, epsilon=0, initial=100, trace_decay=0.6), 1)
    sw.train(model, 60, decisions=400)
    sw.Select(500, starts=64).run(model)
    next(iter(model.agents)).learner.policy().save(tmp_path / "policy.json")
    assert measure_ascent(sw.FixedPolicy(sw.Policy.load(tmp_path / "policy.json"))) > 1.2
    assert measure_ascent(sw.FixedPolicy("up")) < 0.1


def save_and_load(policy):
    return sw.Policy.from_json(policy.to_json())


def make_sperm(learner, interval, dt=None):
    fields = {"attractant": sw.PointSource()}
    model = sw.SwimModel(sw.Domain(500, 500), fields, dt=dt, rng=1, compile=False)
    bins = {"concentration": sw.Change(sw.Bins([0.0], ["falling", "rising"]))}
    sensor = sw.Sensor(bins, interval=interval)
    return model, sw.Sperm(model, position=(200, 0), sensor=sensor, learner=learner)


@pytest.mark.parametrize("is_initial", [False, True])
def test_a_loaded_policy_restores_the_sensor_and_epsilon(is_initial):
    model, source = make_sperm(sw.QLearner(frozen_epsilon=0.3), interval=0.5)
    source.learner.q = np.eye(3)[:2]
    source.sensor.patience, source.sensor._channels.bins.bins.edges = 2.0, (1e-3,)
    policy = save_and_load(source.learner.policy())
    learner = sw.QLearner(initial=policy) if is_initial else sw.FixedPolicy(policy)
    other_model, _ = make_sperm(learner, interval=1.0)
    expected, actual = sw.evaluate(model, 20), sw.evaluate(other_model, 20)
    np.testing.assert_array_equal(actual["position"], expected["position"])


def test_a_policy_whose_interval_does_not_fit_dt_names_the_mismatch():
    policy = make_sperm(sw.QLearner(), interval=0.5)[1].learner.policy()
    with pytest.raises(sw.InputError, match=r"interval is 0\.5.*dt = 1"):
        make_sperm(sw.FixedPolicy(policy), interval=1.0, dt=1.0)


def test_a_policy_with_a_setting_that_the_sensor_lacks_names_it():
    policy = make_sperm(sw.QLearner(), interval=0.5)[1].learner.policy()
    policy.sensor_settings["angle"] = 1.3
    with pytest.raises(sw.InputError, match=r"'angle' = 1\.3"):
        make_sperm(sw.FixedPolicy(save_and_load(policy)), interval=0.5)


def list_strategies():
    """Return the scenario and the name of each strategy that has a table or a network."""
    pairs = [
        (name, strategy)
        for name in ("gravitaxis", "chemotaxis", "flow_navigation", "phototaxis", "measured_flow")
        for strategy in sw.load_scenario(name).Parameters.choices("strategy")
    ]
    return [pair for pair in pairs if pair[1] != "surfing"]


@pytest.mark.parametrize(("name", "strategy"), list_strategies())
def test_the_policy_of_every_strategy_behaves_the_same_after_saving(name, strategy):
    scenario = sw.load_scenario(name)
    model, other_model = (
        scenario.build(scenario.parameters(strategy=strategy, swimmers=1)) for _ in range(2)
    )
    source = next(iter(model.agents))
    rng = np.random.default_rng(0)
    if strategy == "neural":
        network = source.learner.policy()
        for weights, _ in network.layers:
            weights[:] = rng.normal(size=weights.shape)
        model.populations[0].load_policy(network)
    else:
        source.learner.q = rng.random(source.learner.q.shape)
        source.learner.frozen_epsilon = 0.25
    source.sensor.interval *= 2  # as a search over intervals does
    other_model.populations[0].load_policy(save_and_load(source.learner.policy()))
    model.compile = other_model.compile = False
    duration = 6 * source.sensor.interval
    expected, actual = (sw.evaluate(m, duration, every=duration) for m in (model, other_model))
    np.testing.assert_array_equal(actual["position"], expected["position"])
