"""Training of networks within `Train`, where each episode is a generation of their evolution."""

import math
from collections.abc import Generator, Mapping
from functools import partial

import numpy as np

from abm_swim.learners.neural import NeuralPolicy
from abm_swim.phases import evolution_strategy as strategy
from abm_swim.phases.base import Memo
from abm_swim.phases.trials import Candidates, Trials
from abm_swim.simulation.decisions import LOGGED_QUANTITIES
from abm_swim.simulation.population import Population

EPISODES_PER_GENERATION = strategy.CANDIDATE_COUNT * strategy.EPISODES_PER_CANDIDATE


def evolve_network(population: Population, memo: Memo, prefix: str) -> Generator[float]:
    """Maximise the total reward of the episodes that the model's `protocol` defines.

    Args:
        population: Swimmers with a `NeuralPolicy`. Its `episode_log` has an entry for each
            generation, which receives some of the candidates' episodes.
        memo: The progress of the phase.
        prefix: The start of this population's keys in `memo`.

    Yields:
        The fraction of the generations that are done.
    """
    model, learner, log = population.model, population.prototype.learner, population.episode_log
    assert isinstance(learner, NeuralPolicy)
    if f"{prefix}done" in memo:
        return
    trials, duration = Trials(population, memo, None, math.inf, prefix), model.protocol.duration
    min_duration = model.protocol.decisions * (population.prototype.sensor.interval or model.dt)
    parameters = yield from strategy.prepare_network(trials, learner, min(duration, min_duration))
    settings = (strategy.LEARNING_RATE, strategy.MUTATION_SCALE)
    sizes = learner._network.layer_sizes
    optimizer = strategy.NetworkOptimizer(parameters, sizes, *settings, trials.rng)
    for generation, progress in enumerate(np.linspace(0, 1, len(log))):
        trials.score = partial(_log_and_score, log[generation])
        proposals = optimizer.propose_candidates(strategy.CANDIDATE_COUNT)
        candidates = Candidates.from_parameters(proposals)
        steps = trials.compute_mean_scores(
            candidates, strategy.EPISODES_PER_CANDIDATE, duration, 0.0, is_paired=True
        )
        optimizer.update((yield from _report_progress(steps, generation / len(log))), progress)
        population.set_policy_parameters(optimizer.parameters)
    rows = population.rows
    update_counts = population.get_totals(rows)["learning_steps"] + trials.totals[1] / len(rows)
    population.set_values("episode.update_count", update_counts, rows)
    memo[f"{prefix}done"], model.clock = np.array(True), 0.0


def _log_and_score(log: np.ndarray, totals: Mapping[str, np.ndarray]) -> np.ndarray:
    """Write episodes of different candidates and starts to `log`, and return all rewards."""
    stride = strategy.EPISODES_PER_CANDIDATE + 1  # odd, so no episode is selected twice
    indices = np.arange(log.shape[1]) * stride % EPISODES_PER_GENERATION
    log[:] = [totals[name][indices] for name in LOGGED_QUANTITIES]
    return totals["reward"]


def _report_progress[T](
    steps: Generator[float, None, T], fraction: float
) -> Generator[float, None, T]:
    """Run `steps`, but yield `fraction` in place of its values."""
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value
        yield fraction
