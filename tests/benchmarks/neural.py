"""Measure the figures in docs/neural-policies.md.

    python tests/benchmarks/neural.py PART ... [--seeds 3] [--first-seed 101]

Each seed trains one replica on one thread, and each figure is a mean over seeds with its standard
error. The defaults were tuned on seeds below 100. The part `ppo` needs a separate environment that
has abm-swim[gym] and stable-baselines3.
"""

import argparse
import math
import time
from functools import partial

import abm_swim as sw

FLOWS = ("taylor-green", "abc", "turbulence")
SPERM_KEYS = ("success_rate", "mean_arrival_time", "stay_rate")
TARGET_SCORE, MAX_SECONDS = 1.60, 100.0  # of the comparison with PPO
CHECK_GROWTH = 1.1  # the factor by which the training time grows between two evaluations
SHORT_SEARCH = sw.Search(
    20, generations=80, candidates=256, tries=4, starts=32, learning_rate=0.4, mutation_scale=0.6
)
# The number of environments, and the settings that differ from the library's defaults.
PPO_SETUPS = {
    "tuned": (256, {"n_steps": 40, "batch_size": 1024, "n_epochs": 4, "learning_rate": 3e-3}),
    "default": (8, {}),
}

navigation = sw.load_scenario("flow_navigation").module


def print_means(seeds, scenario, keys=("score",), **values):
    """Run `scenario` for each seed. Print the measures `keys` and the cost of a run."""
    start_time, summaries, episode_count = time.process_time(), [], 0
    for seed in seeds:
        run = sw.run_scenario(scenario, seed=seed, threads=1, replicas=1, **values)
        summaries.append(run.summary)
        episode_count = sum(int(data.get("trial_episodes", 0)) for data in run.results.values())
    seconds = (time.process_time() - start_time) / len(seeds)
    print(f"{scenario} {values}: {episode_count:,} trial episodes, {seconds:.0f} s of CPU per run")
    for key in keys:
        samples = [summary[key] for summary in summaries]
        print(f"  {key} {sw.mean(samples)} ({', '.join(f'{x:.4g}' for x in samples)})", flush=True)


def measure_flow(seeds, flow):
    for strategy in ("surfing", "neural"):
        print_means(seeds, "flow_navigation", flow=flow, strategy=strategy)


def measure_history(seeds):
    print_means(seeds, "flow_navigation", flow="turbulence", strategy="neural", history=1)


def measure_horizons(seeds):
    for horizon in (0.16, 0.23, 0.3):
        values = {"flow": "turbulence", "strategy": "surfing", "horizon": horizon}
        print_means(seeds[:1], "flow_navigation", **values)


def measure_tables(seeds):
    for strategy in ("search", "q-learning", "optimum"):
        print_means(seeds, "flow_navigation", strategy=strategy)


def measure_arrival(seeds):
    for distance in (255, 509):
        print_means(seeds, "chemotaxis", SPERM_KEYS, strategy="neural", distance=distance)


def measure_staying(seeds):
    print_means(seeds, "chemotaxis", SPERM_KEYS, strategy="neural", dims=3)


def measure_scenarios(seeds):
    print_means(seeds, "gravitaxis", ["ascent_speed"], strategy="neural")
    print_means(seeds, "measured_flow", ["score", "naive_score"], strategy="neural")


def build_navigation_model(seed, swimmer_count, learner):
    """Return the Taylor-Green task, with one group."""
    p = navigation.Parameters(strategy="neural")
    model = sw.SwimModel(
        sw.Periodic(math.tau, math.tau), {"flow": sw.TaylorGreen()}, rng=seed, threads=1
    )
    options = {"sensor": navigation.build_sensor(p), "actions": sw.ActionDirection()}
    navigation.Navigator.create_agents(
        model, swimmer_count, speed=p.speed, learner=learner, **options
    )
    return model


class ScoreMonitor:
    """Counts the CPU time of a training, without that of the evaluations that it makes."""

    def __init__(self, seed):
        self.seed, self.score, self.seconds = seed, -math.inf, 0.0
        self.start_time = time.process_time()

    def is_finished(self, get_network):
        """Evaluate the network if that is due. Return whether it is good enough or out of time."""
        if (seconds := time.process_time() - self.start_time) >= CHECK_GROWTH * self.seconds:
            task = navigation.TASKS["taylor-green"]
            model = build_navigation_model(self.seed + 1000, 8192, sw.FixedPolicy(get_network()))
            reward = sw.evaluate(model, task.duration, every=task.duration)["reward"]
            self.score = float(reward.mean()) / (task.speed * task.duration)
            self.seconds, self.start_time = seconds, time.process_time() - seconds
        return self.score >= TARGET_SCORE or self.seconds >= MAX_SECONDS


def train_with_search(seed):
    """Continue a network with short searches until it reaches the target. Return the monitor."""
    model = build_navigation_model(seed, 64, sw.NeuralPolicy())
    model.advance(1)  # compiles
    monitor = ScoreMonitor(seed)
    while True:
        SHORT_SEARCH.run(model)
        if monitor.is_finished(model.agents[0].learner.policy):
            return monitor


def train_with_ppo(seed, environment_count, settings):
    """Run PPO on our vector environment until it reaches the target, and return the monitor."""
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.vec_env import VecNormalize

    from abm_swim.gym import SwimVecEnv

    torch.set_num_threads(1)
    model = build_navigation_model(seed, environment_count, sw.RandomPolicy())
    env = VecNormalize(SwimVecEnv(model, decisions=40))
    env.reset()  # compiles
    agent = sb3.PPO("MlpPolicy", env, seed=seed, **settings)
    monitor = ScoreMonitor(seed)
    while True:
        agent.learn(agent.n_steps * env.num_envs, reset_num_timesteps=False)
        if monitor.is_finished(sw.NeuralPolicy.from_stable_baselines3(agent).policy):
            return monitor


def compare_with_ppo(seeds):
    trainers = {"Search": train_with_search}
    for name, (count, settings) in PPO_SETUPS.items():
        trainers[f"PPO, {name}"] = partial(
            train_with_ppo, environment_count=count, settings=settings
        )
    times = []
    for name, train in trainers.items():
        monitors = []
        for seed in seeds:
            monitors.append(monitor := train(seed))
            bound = "" if monitor.score >= TARGET_SCORE else "; a lower bound"
            print(f"  {monitor.score:.3f} after {monitor.seconds:.2f} s{bound}", flush=True)
        times.append(sw.mean([monitor.seconds for monitor in monitors]))
        print(f"{name}: {times[-1]} s; {times[-1].value / times[0].value:.1f} times", flush=True)


PARTS = {
    **{flow: partial(measure_flow, flow=flow) for flow in FLOWS},
    "history": measure_history,
    "horizons": measure_horizons,
    "tables": measure_tables,
    "arrival": measure_arrival,
    "staying": measure_staying,
    "scenarios": measure_scenarios,
    "ppo": compare_with_ppo,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=101)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](range(arguments.first_seed, arguments.first_seed + arguments.seeds))
