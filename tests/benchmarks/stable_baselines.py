"""Check `NeuralPolicy.from_stable_baselines3` against the real library.

Run it in a separate environment that has abm-swim[gym] and stable-baselines3:

    python tests/benchmarks/stable_baselines.py [--write-sample]

Each agent trains briefly through our environments. Swimmers then follow the converted network, and
each of their actions is compared with `agent.predict`. `--write-sample` saves the agents' layers
and actions for tests/learners/test_stable_baselines.py, which runs without the library.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import VecNormalize

import abm_swim as sw
from abm_swim.gym import SwimEnv, SwimVecEnv

SAMPLE_PATH = Path(__file__).parents[1] / "learners" / "stable_baselines_agents.json"
SAMPLE_SIZE, MAX_DIFFERENCE = 24, 1e-4  # the library computes in single precision
ACTIONS = {
    "named": {"left": -1.0, "straight": 0.0, "right": 1.0},
    "range": sw.ActionRange(-0.5, 2.0),
    "box": sw.ActionRange((-0.3, 0.0), (0.3, 0.5)),
    "direction": sw.ActionDirection(),
}
# The algorithm, the actions, the observation, the activation, and whether to use VecNormalize.
CASES = [
    ("PPO", "direction", "readings", "Tanh", True),
    ("PPO", "box", "readings", "ReLU", False),
    ("PPO", "named", "state", "Tanh", False),
    ("A2C", "range", "readings", "Tanh", True),
    ("DQN", "named", "readings", "ReLU", True),
    ("SAC", "range", "readings", "ReLU", True),
    ("TD3", "box", "readings", "ReLU", False),
    ("DDPG", "direction", "readings", "Tanh", False),
]


class Turner(sw.Swimmer):
    rotational_diffusivity = 0.5
    rate: float = 0.0

    def act(self, value):
        self.rate = value

    def turning(self):
        return sw.Vec(0, 0, self.rate)

    def reward(self):
        return self.displacement.y


class Steerer(Turner):
    def act(self, value):
        self.rate = value.x - value.y


def build_model(actions, observation, learner, count):
    model = sw.SwimModel(sw.Periodic(math.tau, math.tau), dt=0.5, rng=0, threads=1)
    sensor = sw.Sensor(["heading.x", "location.y"], history_length=1)
    if observation == "state":
        sensor = sw.Sensor({"heading_angle": sw.Sectors(4), "location.y": [2, 4]})
    cls = Turner if actions in ("named", "range") else Steerer
    cls.create_agents(model, count, actions=ACTIONS[actions], sensor=sensor, learner=learner)
    return model


def train_agent(algorithm, actions, observation, activation, normalizes):
    """Return an agent after saving and loading it, and its VecNormalize or None."""
    model = build_model(actions, observation, sw.RandomPolicy(), 8)
    model.compile = False
    env = (SwimVecEnv if normalizes else SwimEnv)(model, decisions=10)
    env = VecNormalize(env, clip_obs=1.5) if normalizes else env
    options = {"net_arch": [5, 4], "activation_fn": getattr(torch.nn, activation)}
    settings = {"n_steps": 64} if algorithm == "PPO" else {}
    agent = getattr(sb3, algorithm)("MlpPolicy", env, policy_kwargs=options, seed=1, **settings)
    agent.learn(256)
    with torch.no_grad():  # so that every action occurs, and some continuous ones are clipped
        for parameter in agent.policy.parameters():
            parameter += (0.7 if parameter.ndim == 2 else 0.1) * torch.randn_like(parameter)
    with tempfile.TemporaryDirectory() as directory:
        agent.save(f"{directory}/agent")
        return type(agent).load(f"{directory}/agent", env), env if normalizes else None


def describe_module(module):
    """Return the class names and the weights of a module's tree, without the critics."""
    children = {
        name: describe_module(child)
        for name, child in module._modules.items()
        if not any(word in name for word in ("critic", "value", "target", "vf"))
    }
    arrays = {name: values.tolist() for name, values in module.named_parameters(recurse=False)}
    return {"class": type(module).__name__, "modules": children, "arrays": arrays}


def describe_space(space):
    if hasattr(space, "n"):
        return {"n": int(space.n)}
    return {"low": space.low.tolist(), "high": space.high.tolist()}


def check_case(algorithm, actions, observation, activation, normalizes):
    """Print the largest difference between the actions, and return the case's sample."""
    agent, normalizer = train_agent(algorithm, actions, observation, activation, normalizes)
    model = build_model(actions, observation, sw.NeuralPolicy.from_stable_baselines3(agent), 500)
    population, differences = model.populations[0], []
    for _ in range(20):
        model.advance(1)
        inputs = population.get_readings(population.rows).astype(np.float32)
        inputs = population.get_values("state") if observation == "state" else inputs
        normalized = normalizer.normalize_obs(inputs) if normalizes else inputs
        expected = predicted = agent.predict(normalized, deterministic=True)[0]
        actual = population.get_values("action" if actions == "named" else "_actions.chosen")
        if actions == "direction":
            expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
        expected = expected.reshape(500, -1)
        differences.append(abs(actual.reshape(500, -1)[:, : expected.shape[1]] - expected).max())
    detail = f"{len(np.unique(predicted))} different actions"
    if actions != "named":
        is_at_bound = (predicted == agent.action_space.low) | (predicted == agent.action_space.high)
        detail = f"{is_at_bound.mean():.0%} at a bound"
    name = f"{algorithm}, {actions}, {observation}, {activation}" + ", VecNormalize" * normalizes
    print(f"{name}: 10,000 actions differ by at most {max(differences):.1e} ({detail})", flush=True)
    assert model.compiled and max(differences) < MAX_DIFFERENCE
    statistics = normalizer and {
        "mean": normalizer.obs_rms.mean.tolist(),
        "var": normalizer.obs_rms.var.tolist(),
        "clip_obs": normalizer.clip_obs,
        "epsilon": normalizer.epsilon,
    }
    return name, {
        "policy": describe_module(agent.policy),
        "squash_output": agent.policy.squash_output,
        "observation_space": describe_space(agent.observation_space),
        "action_space": describe_space(agent.action_space),
        "normalizer": statistics,
        "observations": inputs[:SAMPLE_SIZE].tolist(),
        "actions": predicted[:SAMPLE_SIZE].tolist(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write-sample", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"stable-baselines3 {sb3.__version__}, torch {torch.__version__}")
    samples = dict(check_case(*case) for case in CASES)
    if arguments.write_sample:
        content = {"stable_baselines3": sb3.__version__, "agents": samples}
        rounded = json.loads(json.dumps(content), parse_float=lambda x: float(f"{float(x):.9g}"))
        SAMPLE_PATH.write_text(json.dumps(rounded, separators=(",", ":")) + "\n")
