"""Direct search over the parameters of a table or a network."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Protocol, override

import numpy as np

from abm_swim.learners.neural import NeuralPolicy
from abm_swim.phases import evolution_strategy
from abm_swim.phases.base import Memo, Steps, use_episode_config
from abm_swim.phases.cross_entropy import TableOptimizer
from abm_swim.phases.evolution_strategy import NetworkOptimizer, prepare_network
from abm_swim.phases.selection import MAX_FINALISTS, Select
from abm_swim.phases.trials import Candidates, Trials, get_trial_population
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.support.limits import count_whole_steps, require_count, require_memory, require_number

SCORE_AVERAGING_RATE = 0.25  # for comparing lineages
TABLE_SIZES = (30, 512, 8)  # the default generations, candidates and tries
NETWORK_SIZES = (
    evolution_strategy.GENERATION_COUNT,
    evolution_strategy.CANDIDATE_COUNT,
    evolution_strategy.EPISODES_PER_CANDIDATE,
)


class Optimizer(Protocol):
    """One lineage of a search. Each candidate is a row of flat policy parameters."""

    def propose_candidates(self, max_count: int) -> np.ndarray:
        """Return the next generation."""

    def update(self, scores: np.ndarray, progress: float) -> float:
        """Learn from that generation's scores, at `progress` from 0 to 1. Return its quality."""

    def list_leaders(self) -> np.ndarray:
        """Return the candidates to validate, the most promising first."""


@dataclass(frozen=True)
class Search(Select):
    """Evolve a table or a network, and give it to every swimmer of a group.

    It needs no reward along the way and no Markov state, only a score for an episode. Tables,
    which have one action in each state, evolve by the cross-entropy method on new common starts:
    a child copies one of the best tenth, then redraws some of its actions with probabilities
    fitted to that tenth. The weights of a `NeuralPolicy` follow an evolution strategy: each pair
    of candidates has opposite perturbations of one network and starts of its own, and the network
    then moves towards the better one of each pair.

    The leaders of all generations finally compete as in `Select`, whose options and result this
    shares. The result also has `best_score` and `mean_score` over `generation`, scaled to episodes
    of full length. For networks, `best_score` is the mean of the best lineage's candidates.

    Attributes:
        generations: The number of generations; by default 30 for a table and 300 for a network.
        candidates: The policies per generation; by default 512 tables or 128 networks. The first
            generation of tables has random ones and the swimmers' own.
        tries: The episodes that score a candidate; by default 8 for a table and 16 for a network.
            Networks are evaluated fastest with a multiple of 16.
        lineages: This many evolve separately for a third of the generations; the best continues.
            Use several if different seeds end at different scores.
        shortest: The first generation's episodes last this fraction of `duration`. Later ones
            grow to all of it, while the number of candidates falls in proportion.
        intervals: Search once for each of these times between readings. The swimmers get
            the winner's along with its policy.
        step: For tables: how far the probabilities move towards the best tenth's choices.
        blur: For tables whose actions sample a continuum, such as angles: the distance between
            their values over which a good action also favours its neighbours. It narrows to 30%.
        learning_rate: For networks: the largest change of a weight in one generation. It falls
            linearly to 5% of this.
        mutation_scale: For networks: the standard deviation of a candidate's perturbations. It
            falls geometrically to 30% of this. To refine a trained network, lower both.
    """

    _: KW_ONLY
    generations: int | None = None
    candidates: int | None = None
    tries: int | None = None
    lineages: int = 1
    step: float = 0.5
    shortest: float = 1.0
    blur: float = 0.0
    intervals: Sequence[float] = ()
    learning_rate: float = evolution_strategy.LEARNING_RATE
    mutation_scale: float = evolution_strategy.MUTATION_SCALE

    def _get_sizes(self, population: Population) -> list[int]:
        """Return the numbers of generations, of candidates and of tries."""
        is_network = isinstance(population.prototype.learner, NeuralPolicy)
        sizes = (self.generations, self.candidates, self.tries)
        defaults = NETWORK_SIZES if is_network else TABLE_SIZES
        return [size or default for size, default in zip(sizes, defaults, strict=True)]

    @override
    def check(self, model: SwimModel) -> None:
        super().check(model)
        for name in ("generations", "candidates", "tries", "lineages"):
            require_count(name, getattr(self, name))
        for name in ("step", "shortest"):
            require_number(name, getattr(self, name), gt=0, le=1)
        for name in ("learning_rate", "mutation_scale"):
            require_number(name, getattr(self, name), gt=0, le=100)
        require_number("blur", self.blur, ge=0)
        for interval in self.intervals:
            count_whole_steps("An interval", interval, model.dt)
        population = get_trial_population(model, self.group)
        generation_count, candidate_count, try_count = self._get_sizes(population)
        parameters = population.prototype.learner.policy().values
        size = (3 * parameters.nbytes + 8 * (try_count + generation_count)) * self.lineages
        require_memory(size * candidate_count, "The candidates", "Use fewer, or a smaller policy.")

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        population = get_trial_population(model, self.group)
        intervals = self.intervals or (math.nan,)
        generation_count, candidate_count, try_count = self._get_sizes(population)
        # The viewer reads the best and the mean score of each generation from here.
        memo.setdefault("curve", np.full((len(intervals), generation_count, 2), np.nan))
        with use_episode_config(model, self._build_config()):
            generation_count += (self.lineages - 1) * (generation_count // 3 + 1)
            episode_count = len(intervals) * generation_count * candidate_count * try_count
            planned_time = episode_count * self.shortest * self.duration
            planned_time += self._estimate_time(MAX_FINALISTS)
            trials = Trials(population, memo, self.score, planned_time)
            make_optimizer = yield from self._prepare_optimizers(trials)
            finalists = []
            for interval, curve in zip(intervals, memo["curve"], strict=True):
                lineages = [make_optimizer() for _ in range(self.lineages)]
                leaders = yield from self._evolve(trials, lineages, interval, curve)
                leaders = leaders[: max(1, MAX_FINALISTS // len(intervals))]
                finalists.append(Candidates.from_parameters(leaders, interval))
            result = yield from self._adopt_winner(trials, Candidates.concatenate(finalists))
        best, average = memo["curve"].reshape(-1, 2).T
        result = result.assign_coords(generation=np.arange(1, len(best) + 1))
        return result.assign(best_score=("generation", best), mean_score=("generation", average))

    def _prepare_optimizers(
        self, trials: Trials
    ) -> Generator[float, None, Callable[[], Optimizer]]:
        """Keep the swimmers' own policies in the memo, and return a factory of lineages."""
        population, learner = trials.population, trials.population.prototype.learner
        if isinstance(learner, NeuralPolicy):
            parameters = yield from prepare_network(trials, learner, self.duration)
            settings = (learner._network.layer_sizes, self.learning_rate, self.mutation_scale)
            return partial(NetworkOptimizer, parameters, *settings, trials.rng)
        generation_count, candidate_count, _ = self._get_sizes(population)
        values = population.prototype._actions.values
        tables = population.get_distinct_policy_parameters(population.rows[:MAX_FINALISTS])
        choices = tables.reshape(len(tables), -1, len(values)).argmax(axis=2)
        return partial(
            TableOptimizer,
            trials.memo.setdefault("own", choices),
            values,
            candidate_count,
            self.step,
            self.blur,
            math.ceil(MAX_FINALISTS / generation_count),
            trials.rng,
        )

    def _evolve(
        self,
        trials: Trials,
        lineages: list[Optimizer],
        interval: float,
        curve: np.ndarray,
    ) -> Generator[float, None, np.ndarray]:
        """Run one search, fill `curve`, and return the leaders of the best lineage."""
        population, dt = trials.population, trials.population.model.dt
        generation_count, candidate_count, try_count = self._get_sizes(population)
        qualities, is_paired = [0.0] * len(lineages), isinstance(lineages[0], NetworkOptimizer)
        for generation, progress in enumerate(np.linspace(0, 1, generation_count)):
            fraction = self.shortest ** (1 - progress)
            duration = dt * max(1, round(fraction * self.duration / dt))
            limit = max(2, round(candidate_count * self.shortest / fraction))
            proposals = [lineage.propose_candidates(limit) for lineage in lineages]
            candidates = Candidates.from_parameters(np.vstack(proposals), interval)
            scores = yield from trials.compute_mean_scores(
                candidates, try_count, duration, fraction * self.warmup, is_paired
            )
            parts = np.split(scores, np.cumsum([len(part) for part in proposals])[:-1])
            # Among candidates with different starts, the largest score would mostly measure luck.
            best_score = max(part.mean() for part in parts) if is_paired else scores.max()
            curve[generation] = best_score / fraction, scores.mean() / fraction
            for index, (lineage, part) in enumerate(zip(lineages, parts, strict=True)):
                quality = lineage.update(part, progress)
                qualities[index] += SCORE_AVERAGING_RATE * (quality - qualities[index])
            if generation == generation_count // 3:
                lineages = [lineages[np.argmax(qualities)]]
            if not trials.is_replaying:  # so that the viewer shows the current best
                best = candidates.parameters[scores.argmax()]
                if is_paired:  # an unperturbed network is better than any of its candidates
                    best = lineages[np.argmax(qualities[: len(lineages)])].list_leaders()[0]
                population.set_policy_parameters(best)
        return lineages[0].list_leaders()
