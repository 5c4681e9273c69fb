"""Converted agents give the actions that Stable-Baselines3 gave.

tests/benchmarks/stable_baselines.py saved the sample from the real library.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

import abm_swim as sw

SAMPLES = json.loads(Path(__file__).with_name("stable_baselines_agents.json").read_text())["agents"]


class Module(SimpleNamespace):
    def __iter__(self):
        return iter(vars(self).values())


def build_module(description):
    modules = {name: build_module(child) for name, child in description["modules"].items()}
    arrays = {name: np.array(values) for name, values in description["arrays"].items()}
    return type(description["class"], (Module,), {})(**modules, **arrays)


def build_space(description):
    if "n" in description:
        return spaces.Discrete(description["n"])
    return spaces.Box(*np.array([description["low"], description["high"]], dtype=np.float32))


def build_agent(sample):
    policy, normalizer = build_module(sample["policy"]), None
    policy.squash_output = sample["squash_output"]
    if values := sample["normalizer"]:
        statistics = SimpleNamespace(mean=np.array(values["mean"]), var=np.array(values["var"]))
        normalizer = SimpleNamespace(norm_obs=True, obs_rms=statistics, **values)
    return SimpleNamespace(
        policy=policy,
        observation_space=build_space(sample["observation_space"]),
        action_space=build_space(sample["action_space"]),
        get_vec_normalize_env=lambda: normalizer,
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_the_network_gives_the_saved_actions(name):
    sample = SAMPLES[name]
    network = sw.NeuralPolicy.from_stable_baselines3(build_agent(sample)).policy()
    inputs = np.array(sample["observations"])
    inputs = np.eye(sample["observation_space"]["n"])[inputs] if inputs.ndim == 1 else inputs
    assert len(np.unique(sample["actions"])) > 1
    np.testing.assert_allclose(network.compute_actions(inputs), sample["actions"], atol=1e-4)


class Replayer(sw.Swimmer):
    """Is given the sample's observations as its readings."""

    first: float = 0.0
    second: float = 0.0
    latest: sw.Vec = sw.Vec()

    def act(self, value):
        self.latest = value


def test_swimmers_follow_an_agent_with_a_history_and_a_direction():
    sample = SAMPLES["PPO, direction, readings, Tanh, VecNormalize"]
    observations, actions = np.array(sample["observations"]), np.array(sample["actions"])
    model = sw.SwimModel(sw.Periodic(4, 4), dt=1.0, rng=0, compile=False)
    swimmers = Replayer.create_agents(
        model,
        len(actions),
        actions=sw.ActionDirection(),
        sensor=sw.Sensor(["first", "second"], history_length=1),
        learner=sw.NeuralPolicy.from_stable_baselines3(build_agent(sample)),
    )
    for readings in (observations[:, 2:], observations[:, :2]):
        sw.set_values(swimmers, "first", readings[:, 0])
        sw.set_values(swimmers, "second", readings[:, 1])
        model.advance(1)
    model.advance(0)
    expected = actions / np.linalg.norm(actions, axis=1, keepdims=True)
    np.testing.assert_allclose(sw.get_values(swimmers, "latest")[:, :2], expected, atol=1e-4)


def test_swimmers_follow_an_agent_that_observed_the_state():
    sample = SAMPLES["PPO, named, state, Tanh"]
    model = sw.SwimModel(sw.Periodic(4, 4), dt=1.0, rng=0, compile=False)
    swimmers = Replayer.create_agents(
        model,
        len(sample["actions"]),
        first=sample["observations"],
        actions={"a": (1, 0), "b": (0, 1), "c": (1, 1)},
        sensor=sw.Sensor({"first": sw.Levels(0, 11)}),
        learner=sw.NeuralPolicy.from_stable_baselines3(build_agent(sample)),
    )
    model.advance(1)
    assert swimmers.get("action") == sample["actions"]


def test_unsupported_agents_raise_input_error():
    with pytest.raises(sw.InputError, match=r"PPO\.load"):
        sw.NeuralPolicy.from_stable_baselines3("agent.zip")
    agent = build_agent(SAMPLES["PPO, named, state, Tanh"])
    vars(agent.policy.mlp_extractor.policy_net)["1"] = type("ELU", (Module,), {})()
    with pytest.raises(sw.InputError, match="layers are Linear, ELU"):
        sw.NeuralPolicy.from_stable_baselines3(agent)
    agent.policy.pi_features_extractor = type("NatureCNN", (Module,), {})()
    with pytest.raises(sw.InputError, match="NatureCNN"):
        sw.NeuralPolicy.from_stable_baselines3(agent)
    agent.action_space = spaces.MultiDiscrete([2, 2])
    with pytest.raises(sw.InputError, match="action space is MultiDiscrete"):
        sw.NeuralPolicy.from_stable_baselines3(agent)
