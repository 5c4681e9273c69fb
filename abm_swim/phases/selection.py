"""Selection of the best of several tables, validated against a baseline."""

import logging
import math
from collections.abc import Generator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import override

import numpy as np
import xarray as xr

from abm_swim.analysis.estimates import SHARED_TABLE_NOTE, mean
from abm_swim.learners.fixed import PolicyLike, encode_policy
from abm_swim.phases.base import Memo, Phase, Steps, use_episode_config
from abm_swim.phases.trials import (
    Candidates,
    Score,
    Scores,
    Trials,
    get_trial_population,
)
from abm_swim.results import datasets
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.support.limits import count_whole_steps, require_number

MAX_FINALISTS = 128
REDUCTION_FACTOR = 4  # one table in this many survives a round
MIN_LEAD_IN_ERRORS = 2.0  # standard errors by which the winner must beat the baseline
MIN_RELATIVE_GAIN = 0.01  # so that a table equivalent to the baseline cannot win by chance
logger = logging.getLogger("abm_swim")


@dataclass(frozen=True)
class Select(Phase):
    """Give every swimmer of a group the best of the tables that the first 128 have learnt.

    Tables compete in rounds, frozen and on common starts, and the best quarter advances. The
    winner is then scored on new starts, so the result is free of selection bias. It has
    `score`, `baseline_score`, their `_error`s, `kept_baseline`, the sensor's `interval`, and
    the `trial_episodes` and `trial_decisions` that were simulated.

    Attributes:
        duration: The length of an episode.
        warmup: Reward earned before this time does not count.
        stop_on_arrival: Arriving ends an episode.
        score: What to maximise; by default the reward. It gets a dict of arrays, `reward`,
            `duration`, `decisions`, `arrival_time`, `outcome` and `streak`, and returns one.
        baseline: A policy, as for `FixedPolicy`. It is kept unless the winner beats it by two
            standard errors and by 1%.
        starts: The episodes of the final comparison. Each round has twice as many in total.
        max_starts: While the winner and the baseline are within two standard errors, repeat the
            final comparison on new starts, up to this total. By default it is not repeated.
        group: By default, the model's first.
    """

    duration: float
    _: KW_ONLY
    warmup: float = 0.0
    stop_on_arrival: bool = True
    score: Score | None = None
    baseline: PolicyLike | None = None
    starts: int = 1024
    max_starts: int | None = None
    group: str | None = None

    @override
    def check(self, model: SwimModel) -> None:
        require_number("starts", self.starts, integer=True, ge=2)
        if self.max_starts is not None:
            require_number("max_starts", self.max_starts, integer=True, ge=self.starts)
        self._build_config()
        count_whole_steps("duration", self.duration, model.dt)
        require_number("warmup", self.warmup, ge=0, lt=self.duration)
        self._build_baseline(get_trial_population(model, self.group))

    def _build_config(self) -> EpisodeConfig:
        return EpisodeConfig(
            learning=False,
            stop_on_arrival=self.stop_on_arrival,
            duration=self.duration,
            randomize_start_time=True,
        )

    def _build_baseline(self, population: Population) -> list[Candidates]:
        learner = population.prototype.learner
        policies = [] if self.baseline is None else [self.baseline]
        return [Candidates.from_parameters([encode_policy(p, learner)]) for p in policies]

    def _estimate_time(self, finalists: int) -> float:
        """Return the simulation time of all rounds and of the final comparison."""
        return (
            2 * self.starts * self.duration * (1 + math.ceil(math.log(finalists, REDUCTION_FACTOR)))
        )

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        population = get_trial_population(model, self.group)
        with use_episode_config(model, self._build_config()):
            tables = population.get_distinct_policy_parameters(population.rows[:MAX_FINALISTS])
            trials = Trials(population, memo, self.score, self._estimate_time(len(tables)))
            return (yield from self._adopt_winner(trials, Candidates.from_parameters(tables)))

    def _run_successive_halving(
        self, trials: Trials, candidates: Candidates
    ) -> Generator[float, None, Candidates]:
        while (count := len(candidates.parameters)) > 1:
            starts = max(1, 2 * self.starts // count)
            scores = yield from trials.run(candidates, starts, self.duration, self.warmup)
            ranking = np.argsort(-scores.mean(axis=1), kind="stable")
            candidates = candidates.select(ranking[: math.ceil(count / REDUCTION_FACTOR)])
        return candidates

    def _run_final_comparison(self, trials: Trials, candidates: Candidates) -> Scores:
        """Return the scores of the winner and of the baseline, if any, on common starts."""
        batches = []
        for _ in range((self.max_starts or self.starts) // self.starts):
            batch = yield from trials.run(candidates, self.starts, self.duration, self.warmup)
            batches.append(batch)
            scores = np.hstack(batches)
            difference = mean(scores[0] - scores[-1])
            if abs(difference.value) >= MIN_LEAD_IN_ERRORS * difference.error:
                break
        return scores

    def _adopt_winner(self, trials: Trials, finalists: Candidates) -> Steps:
        population = trials.population
        winner = yield from self._run_successive_halving(trials, finalists)
        candidates = Candidates.concatenate([winner, *self._build_baseline(population)])
        scores = yield from self._run_final_comparison(trials, candidates)
        difference = mean(scores[0] - scores[-1])
        threshold = max(
            MIN_LEAD_IN_ERRORS * difference.error, MIN_RELATIVE_GAIN * abs(scores[-1].mean())
        )
        keeps_baseline = len(scores) > 1 and not difference.value > threshold
        population.set_policy_parameters(candidates.parameters[int(keeps_baseline)])
        if not np.isnan(interval := candidates.intervals[int(keeps_baseline)]):
            population.set_values("sensor.interval", interval, population.rows)
        if keeps_baseline:
            logger.info(
                "The baseline policy%s is kept: on %d validation starts it scored %s, and the "
                "best policy found, with %s, did not clearly beat it.",
                *(f" ({self.baseline!r})" * isinstance(self.baseline, str), len(scores[0])),
                *(mean(scores[1]), mean(scores[0])),
            )
        episodes, decisions, _ = trials.totals
        variables = {
            "kept_baseline": int(keeps_baseline),
            "trial_episodes": episodes,
            "trial_decisions": decisions,
        }
        variables["interval"] = population.get_values("sensor.interval", population.rows)[0]
        for name, values in zip(("score", "baseline_score"), scores, strict=False):
            variables[name], variables[f"{name}_error"] = mean(values)
        labels = datasets.build_labels(population.model, [(population, population.rows[:1])])
        return xr.Dataset(variables, attrs=labels.attrs)


def training_effort(results: Mapping[str, xr.Dataset]) -> dict[str, int | str]:
    """Return entries for a scenario's summary, if `Select` or `Search` gave a group one table.

    Args:
        results: The result of each phase.

    Returns:
        `training_decisions`, which counts the learning steps of every swimmer and all trials, and
        `errors_cover`, which says that errors within one replica leave out the training. The
        dict is empty if no table was selected.
    """
    trials = [data["trial_decisions"] for data in results.values() if "trial_decisions" in data]
    if not trials:
        return {}
    learnt = [data["learning_steps"].sum() for data in results.values() if "learning_steps" in data]
    total = int(sum(trials) + max(learnt, default=0))
    return {"training_decisions": total, **SHARED_TABLE_NOTE}
