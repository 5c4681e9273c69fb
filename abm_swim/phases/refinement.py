"""Refinement of learnt tables by mutation and selection."""

import math
from collections.abc import Generator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import override

import numpy as np

from abm_swim.phases.base import Memo, Steps, use_episode_config
from abm_swim.phases.selection import MAX_FINALISTS, Select
from abm_swim.phases.trials import Candidates, Trials, get_tabular_population
from abm_swim.simulation.model import SwimModel
from abm_swim.support.limits import require_count, require_memory, require_number

# Each stage of a generation: the initial episodes per candidate, and the fraction that it keeps.
STAGES = ((2, 0.25), (6, 0.5))
DURATION_EXPONENT = 0.85  # of the growth in time per candidate; the rest goes to more starts
MUTATED_STATE_COUNT = 1.25  # the mean over children, after the first generation
MIGRATION_PROBABILITY = 0.05  # that a child takes the interval of a random parent
OVERSAMPLING_FACTOR = 3  # the extra children replace duplicates
RELATIVE_MARGIN = 1e-3  # by which a mutated action leads, as a fraction of the range of values
LEADER_COUNT = 4  # of each generation, which can become finalists
FINALIST_COUNT = 16


@dataclass(frozen=True)
class Refine(Select):
    """Improve the tables that `Train` has produced, and give the best to every swimmer of a group.

    Q-learning assumes that the state determines the future. With a coarse sensor it does not, and
    the learnt tables can be far from the best. This phase is a genetic algorithm that starts from
    them and maximises the score itself. A child takes the values of each state from a random
    parent, and in a few states a random action is raised just above the best. The first generation
    mutates up to all states. No Q-learning happens in this phase.

    Each generation scores all candidates on a few common starts, and the best quarter on three
    times as many. The best eighth become parents. The latest leaders then compete as in `Select`,
    whose options and result this shares. The result also has the parents' `best_score` and
    `mean_score` over `generation`, scaled to episodes of full length.

    Attributes:
        generations: The number of generations.
        candidates: The tables in the first generation. It has at least as many children as there
            are learnt tables, which also compete.
        shortest: The first generation's episodes last this fraction of `duration`. The number of
            candidates then falls to this fraction, while each gets longer and more episodes.
        intervals: Try each of these times between readings. Each has an equal number of parents,
            and the swimmers get the winner's along with its table.
    """

    _: KW_ONLY
    generations: int = 30
    candidates: int = 1024
    shortest: float = 1.0
    intervals: Sequence[float] = ()

    @override
    def check(self, model: SwimModel) -> None:
        super().check(model)
        for name in ("generations", "candidates"):
            require_count(name, getattr(self, name))
        require_number("shortest", self.shortest, gt=0, le=1)
        self._count_ticks(model)
        population = get_tabular_population(model, self.group)
        table_bytes = population.get_q_tables(population.rows[:1]).nbytes
        byte_count = 4 * OVERSAMPLING_FACTOR * self.candidates * table_bytes
        require_memory(byte_count, "The candidates", "Use fewer, or fewer states.")

    def _count_ticks(self, model: SwimModel) -> int:
        """Return the ticks per step with which every interval is a whole number of ticks."""
        for interval in self.intervals:
            require_number("An interval", interval, gt=0)
        return math.lcm(*(model._count_required_ticks("An interval", i) for i in self.intervals))

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        population = get_tabular_population(model, self.group)
        with (
            use_episode_config(model, self._build_config()),
            model.subdivide_steps(self._count_ticks(model)),
        ):
            episode_count = self.generations * self.candidates * _count_episodes_per_candidate()
            planned_time = episode_count * self.shortest * self.duration
            planned_time += self._estimate_time(FINALIST_COUNT)
            trials = Trials(population, memo, self.score, planned_time)
            tables = population.get_distinct_policy_parameters(population.rows[:MAX_FINALISTS])
            tables = memo.setdefault("learnt_tables", tables)
            learnt = [Candidates.from_parameters(tables, i) for i in self.intervals or (math.nan,)]
            finalists = yield from self._evolve(trials, Candidates.concatenate(learnt))
            result = yield from self._adopt_winner(trials, finalists)
        best, average = memo["curve"].T
        result = result.assign_coords(generation=np.arange(1, self.generations + 1))
        return result.assign(best_score=("generation", best), mean_score=("generation", average))

    def _evolve(self, trials: Trials, parents: Candidates) -> Generator[float, None, Candidates]:
        """Run all generations, log them in `memo["curve"]`, and return the finalists."""
        dt, leaders = trials.population.model.dt, []
        action_count = len(trials.population.prototype.learner.actions)
        curve = trials.memo.setdefault("curve", np.full((self.generations, 2), np.nan))
        for generation, progress in enumerate(np.linspace(0, 1, self.generations)):
            growth = self.shortest**-progress  # of the time that is spent on a candidate
            fraction = self.shortest * growth**DURATION_EXPONENT
            duration = dt * max(1, round(fraction * self.duration / dt))
            count = max(round(self.candidates / growth), 2 * len(parents.intervals))
            children = _create_children(
                parents, action_count, OVERSAMPLING_FACTOR * count, generation == 0, trials.rng
            )
            candidates = _drop_duplicates(Candidates.concatenate([parents, children]), action_count)
            candidates = candidates.select(slice(count))
            parents, scores = yield from _select_parents(
                trials,
                candidates,
                growth ** (1 - DURATION_EXPONENT),
                duration,
                fraction * self.warmup,
            )
            curve[generation] = scores[0] / fraction, scores.mean() / fraction
            leaders.append(parents.select(slice(LEADER_COUNT)))
            if not trials.is_replaying:  # so that the viewer shows the current best
                trials.population.set_policy_parameters(parents.parameters[0])
        finalists = _drop_duplicates(Candidates.concatenate(leaders[::-1]), action_count)
        return finalists.select(slice(FINALIST_COUNT))


def _count_episodes_per_candidate() -> float:
    """Return the mean number of episodes that a generation spends on one candidate."""
    starts, kept_fractions = np.transpose(STAGES)
    return float(starts @ np.cumprod([1, *kept_fractions[:-1]]))


def _select_parents(
    trials: Trials, candidates: Candidates, start_factor: float, duration: float, warmup: float
) -> Generator[float, None, tuple[Candidates, np.ndarray]]:
    """Run the `STAGES`. Return the remaining candidates and their mean scores, best first."""
    scores = np.zeros((len(candidates.intervals), 0))
    for starts, kept_fraction in STAGES:
        # A block of swimmers takes readings at the shortest interval of any of them.
        order = np.argsort(candidates.intervals, kind="stable")
        candidates = candidates.select(order)
        added = yield from trials.run(candidates, round(start_factor * starts), duration, warmup)
        scores = np.hstack([scores[order], added])
        kept = _rank_by_interval(scores.mean(axis=1), candidates.intervals, kept_fraction)
        candidates, scores = candidates.select(kept), scores[kept]
    return candidates, scores.mean(axis=1)


def _create_children(
    parents: Candidates,
    action_count: int,
    count: int,
    is_first_generation: bool,
    rng: np.random.Generator,
) -> Candidates:
    """Return `count` mutated children. Only parents with the same interval are crossed."""
    parent_tables = parents.parameters.reshape(len(parents.intervals), -1, action_count)
    parent_count, state_count, _ = parent_tables.shape
    groups = np.unique(parents.intervals, return_inverse=True)[1]
    first = rng.integers(parent_count, size=count)
    sources = np.zeros((count, state_count), dtype=int)
    for group in np.unique(groups):
        is_member = groups[first] == group
        shape = (is_member.sum(), state_count)
        sources[is_member] = rng.choice(np.flatnonzero(groups == group), shape)
    # Half of the children cross every state, and the others a uniformly random fraction.
    is_crossed = rng.random(sources.shape) < 2 * rng.random((count, 1))
    tables = parent_tables[np.where(is_crossed, sources, first[:, None]), np.arange(state_count)]
    if is_first_generation:  # the learnt tables may all be near one local optimum
        rates = rng.random((count, 1))
    else:
        rates = rng.exponential(MUTATED_STATE_COUNT / state_count, (count, 1))
    children, states = np.nonzero(rng.random((count, state_count)) < rates)
    values = tables[children, states]
    offsets = rng.integers(1, max(2, action_count), size=len(states))
    actions = (values.argmax(axis=1) + offsets) % action_count
    margin = RELATIVE_MARGIN * (np.ptp(parent_tables) or 1.0)
    tables[children, states, actions] = values.max(axis=1) + margin
    is_migrant = rng.random(count) < MIGRATION_PROBABILITY
    random_intervals = rng.choice(parents.intervals, count)
    intervals = np.where(is_migrant, random_intervals, parents.intervals[first])
    return Candidates(tables.reshape(count, -1), intervals)


def _drop_duplicates(candidates: Candidates, action_count: int) -> Candidates:
    """Return the first of all candidates with the same interval and the same greedy actions."""
    tables = candidates.parameters.reshape(len(candidates.intervals), -1, action_count)
    is_greedy = tables == tables.max(axis=2, keepdims=True)
    indices: dict[bytes, int] = {}
    for index, (mask, interval) in enumerate(zip(is_greedy, candidates.intervals, strict=True)):
        indices.setdefault(mask.tobytes() + interval.tobytes(), index)
    return candidates.select(np.array(list(indices.values())))


def _rank_by_interval(scores: np.ndarray, intervals: np.ndarray, fraction: float) -> np.ndarray:
    """Return the indices of about `fraction` of `scores`, equally many per interval, best first."""
    ranking = np.argsort(-scores, kind="stable")
    values, groups = np.unique(intervals[ranking], return_inverse=True)
    count = max(2, math.ceil(fraction * len(scores) / len(values)))
    ranks = [np.flatnonzero(groups == group)[:count] for group in range(len(values))]
    return ranking[np.sort(np.concatenate(ranks))]
