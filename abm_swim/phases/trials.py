"""Scoring of many policies at once, on clones of a group's swimmers."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.errors import InputError
from abm_swim.learners.fixed import RandomPolicy
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.qlearner import QLearner
from abm_swim.phases.base import Memo
from abm_swim.simulation import mesa_clock
from abm_swim.simulation.chunking import TARGET_CHUNK_SECONDS, ChunkSizeController
from abm_swim.simulation.coupling import describe_coupling
from abm_swim.simulation.episode import Status
from abm_swim.simulation.groups import get_population
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.simulation.storage import RNG_PATHS

BATCH_SIZE = 2048  # episodes that run in parallel; a stopped phase loses at most these
MAX_STEP_COUNT = 2**53  # of an episode that only its number of decisions limits
SAMPLED_START_COUNT, SAMPLED_TIME_COUNT = 16, 32  # for `Trials.sample_values`
Score = Callable[[Mapping[str, np.ndarray]], ArrayLike]
Scores = Generator[float, None, np.ndarray]


class Candidates(NamedTuple):
    """Policies as rows of flat parameters, with sensor intervals. NaN keeps the swimmer's own."""

    parameters: np.ndarray
    intervals: np.ndarray

    @classmethod
    def from_parameters(cls, parameters: ArrayLike, interval: float = np.nan) -> Candidates:
        """Return candidates that all have one interval."""
        parameters = np.asarray(parameters)
        return cls(parameters, np.full(len(parameters), interval))

    @classmethod
    def concatenate(cls, parts: Sequence[Candidates]) -> Candidates:
        """Return the candidates of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, indices: np.ndarray | slice) -> Candidates:
        """Return the candidates with these indices."""
        return Candidates(self.parameters[indices], self.intervals[indices])


def get_trial_population(model: SwimModel, group: str | None) -> Population:
    """Return the swimmers of `group`, which must be independent and follow a table or network."""
    population = get_population(model, group)
    name, learner = population.group, population.prototype.learner
    if not isinstance(learner, QLearner | NeuralPolicy) or isinstance(learner, RandomPolicy):
        raise InputError(
            f"Group {name!r} follows no table and no network. Give it a QLearner, a FixedPolicy "
            "or a NeuralPolicy as its learner."
        )
    if reason := describe_coupling(model):
        raise InputError(
            f"Policies cannot be scored in this model, because {reason}. Select, Search, "
            "ValueIteration and the training of a network use isolated copies of the swimmers, "
            "which would skip that code. Use Train with QLearner(shared=True), or train a network "
            "through abm_swim.gym and pass it to FixedPolicy."
        )
    return population


def get_tabular_population(model: SwimModel, group: str | None) -> Population:
    """Return the swimmers of `group`, which must be independent and follow a table."""
    population = get_trial_population(model, group)
    if not population.has_q_tables:
        raise InputError(f"Group {population.group!r} follows no table. Give it a QLearner.")
    return population


def restart_clones(clones: Population) -> Population:
    """Start one episode of each clone at time 0, and return `clones`."""
    clones.model.clock = 0.0
    clones.stop_episodes()
    clones.start_episodes(clones.rows)
    return clones


def advance_clones(clones: Population, step_count: int) -> Generator[None]:
    """Advance `clones` until they are idle, by at most `step_count`. Yield after slow chunks."""
    scheduler, chunks, is_active = clones.model.scheduler, ChunkSizeController([clones]), True
    while step_count > 0 and is_active:
        chunk_size = min(chunks.step_count, step_count)
        with chunks.measure(chunk_size), scheduler.use_clones(clones):
            is_active = scheduler.advance(chunk_size, until_idle=[clones])
        step_count -= chunk_size
        if chunks.seconds > TARGET_CHUNK_SECONDS / 4:
            yield


def rewind_mesa_clock(model: SwimModel, memo: Memo) -> None:
    """Reset Mesa's clock to `memo["mesa_steps"]`, because a resumed phase repeats later steps."""
    saved = memo.setdefault("mesa_steps", np.array(model.steps))
    mesa_clock.skip_steps(model, int(saved) - model.steps)


class Trials:
    """Scores policies, and keeps every score in `memo`, under keys that start with `prefix`.

    An algorithm that draws only from `rng` is resumed by running it again from its start: the
    scores that it has already received are returned without being simulated.
    """

    def __init__(
        self,
        population: Population,
        memo: Memo,
        score: Score | None,
        planned_time: float,
        prefix: str = "",
    ) -> None:
        if f"{prefix}seed" not in memo:
            memo[f"{prefix}seed"] = population.model.rng.integers(2**63, size=1)
            memo[f"{prefix}used"] = np.zeros(3)
        rewind_mesa_clock(population.model, memo)
        self.population, self.memo, self.score, self.prefix = population, memo, score, prefix
        self.rng = np.random.default_rng(memo[f"{prefix}seed"])
        self.totals = memo[f"{prefix}used"]  # episodes, decisions, and time that was allowed
        self._planned_time, self._call_count = planned_time, 0

    def _get_score_key(self, call_index: int) -> str:
        return f"{self.prefix}scores{call_index}"

    def run(
        self,
        candidates: Candidates,
        starts: int,
        duration: float,
        warmup: float,
        is_paired: bool = False,
    ) -> Scores:
        """Score each candidate on new starts.

        Args:
            candidates: The policies.
            starts: The number of episodes of each.
            duration: The length of an episode.
            warmup: Reward earned before this time does not count.
            is_paired: Each two consecutive candidates get starts and noise of their own. By
                default, all candidates get the same.

        Yields:
            The progress.

        Returns:
            The scores, by candidate and start.
        """
        self._call_count += 1
        key, seed = self._get_score_key(self._call_count), int(self.rng.integers(2**63))
        count = len(candidates.parameters)
        scores = self.memo.setdefault(key, np.full(count * starts, np.nan))
        for first in range(0, len(scores), BATCH_SIZE):
            if np.isnan(scores[first]):
                episodes = np.arange(first, min(first + BATCH_SIZE, len(scores)))
                clones = self._build_clones(candidates, episodes, starts, seed, is_paired)
                scores[episodes] = yield from self._score_clones(clones, duration, warmup)
                yield self.progress
        return scores.reshape(count, -1)

    def compute_mean_scores(
        self,
        candidates: Candidates,
        starts: int,
        duration: float,
        warmup: float,
        is_paired: bool = False,
    ) -> Scores:
        """Return the mean of `run` for each candidate. The memo then keeps only those means."""
        scores = yield from self.run(candidates, starts, duration, warmup, is_paired)
        means = self.memo[self._get_score_key(self._call_count)] = scores.mean(axis=1)
        return means

    def sample_values(
        self, path: str, candidates: Candidates, duration: float, rng: np.random.Generator
    ) -> Scores:
        """Return an attribute of the candidates' clones, at regular times of their episodes."""
        episodes = np.arange(len(candidates.parameters) * SAMPLED_START_COUNT)
        seed, model = int(rng.integers(2**63)), self.population.model
        clones = self._build_clones(candidates, episodes, SAMPLED_START_COUNT, seed, False)
        samples, rows = [], clones.rows
        for _ in range(SAMPLED_TIME_COUNT):
            for _ in advance_clones(clones, math.ceil(duration / model.dt / SAMPLED_TIME_COUNT)):
                yield self.progress
            samples.append(clones.get_values(path, rows))
            rows = rows[clones.get_status(rows) != Status.IDLE]
        self._count_episodes(clones, clones.get_totals(), 0.0)
        return np.concatenate(samples)

    @property
    def is_replaying(self) -> bool:
        """Whether a run that was stopped had progressed beyond this point."""
        return self._get_score_key(self._call_count + 1) in self.memo

    @property
    def progress(self) -> float:
        """The fraction of the planned simulation time that is done."""
        return min(1.0, float(self.totals[2]) / self._planned_time)

    def _build_clones(
        self, candidates: Candidates, episodes: np.ndarray, starts: int, seed: int, is_paired: bool
    ) -> Population:
        indices, start_indices = np.divmod(episodes, starts)
        offsets = starts * (indices // 2) * is_paired  # the index of each candidate's first start
        rows, rng = (
            self.population.rows,
            np.random.Generator(bit_generator := np.random.PCG64(seed)),
        )
        seeded = self.population.clone(
            rows[np.arange(offsets[0], offsets[-1] + starts) % len(rows)]
        )
        bit_generator.advance(int(offsets[0]) * len(RNG_PATHS))  # a batch can end within a pair
        seeded.seed(seeded.rows, rng)
        intervals, first, last = candidates.intervals[indices], indices[0], indices[-1]
        clones = seeded.clone(offsets - offsets[0] + start_indices)
        clones.share_policy_parameters(candidates.parameters[first : last + 1], indices - first)
        changed = np.flatnonzero(~np.isnan(intervals))
        clones.set_values("sensor.interval", intervals[changed], changed)
        return restart_clones(clones)

    def _score_clones(self, clones: Population, duration: float, warmup: float) -> Scores:
        model = clones.model
        model.protocol.duration = duration
        warmup_steps = round(warmup / model.dt)
        step_count = round(min(duration / model.dt, MAX_STEP_COUNT))
        for _ in advance_clones(clones, warmup_steps):
            yield self.progress
        warmup_reward = clones.get_totals()["reward"] if warmup_steps else 0.0
        for _ in advance_clones(clones, step_count - warmup_steps + 1):
            yield self.progress
        totals = clones.get_totals()
        totals["reward"] -= warmup_reward
        scores = np.asarray(self.score(totals) if self.score else totals["reward"], dtype=float)
        if scores.shape != (clones.row_count,) or not np.isfinite(scores).all():
            raise InputError(
                "score() must return one finite number for each episode. `arrival_time` is NaN "
                "where there was no arrival: use `duration`, or np.nan_to_num."
            )
        self._count_episodes(clones, totals, duration if duration < math.inf else 0.0)
        return scores

    def _count_episodes(
        self, clones: Population, totals: Mapping[str, np.ndarray], duration: float
    ) -> None:
        self.population.add_substep_count(clones.substep_count)
        self.totals += (clones.row_count, totals["decisions"].sum(), clones.row_count * duration)
        self.memo["mesa_steps"] = np.array(clones.model.steps)
