"""Training: consecutive episodes of learning."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, override

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.phases.base import (
    Memo,
    Phase,
    ProgressCallback,
    Steps,
    get_initial_attrs,
    restore_unselected_swimmers,
    start_unselected_swimmers,
    use_episode_config,
)
from abm_swim.phases.network_training import EPISODES_PER_GENERATION, evolve_network
from abm_swim.phases.trials import get_trial_population
from abm_swim.results import datasets
from abm_swim.simulation.chunking import ChunkSizeController
from abm_swim.simulation.decisions import LOGGED_QUANTITIES
from abm_swim.simulation.episode import EpisodeConfig, Status
from abm_swim.simulation.groups import (
    RowSelection,
    count_swimmers,
    gather_attribute,
    require_swimmers,
    select_rows,
)
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.support.limits import require_count, require_memory

DEFAULT_DECISIONS = 1000


@dataclass(frozen=True)
class Train(Phase):
    """Episodes of learning, each from a new start.

    Swimmers that do not learn stay idle, unless the model is coupled. In a coupled model all
    swimmers take part, and their episodes start together. Each episode then starts with the
    original swimmers: offspring are removed, and a swimmer that removed itself is back.

    For a `NeuralPolicy`, each episode is one generation of the evolution strategy of `Search`,
    which maximises the total reward. The result then holds episodes of its candidates.

    The result has `reward`, `duration`, `decisions`, `arrival_time` and `outcome`, each over
    episode and swimmer.

    Attributes:
        episodes: The number of episodes that each swimmer runs.
        decisions: The most decisions in an episode; 1,000 if there is no other limit.
        duration: The longest time that an episode lasts.
        stop_on_arrival: Whether arriving ends an episode.
        arrival_at_readings: Test for arrival only at sensor readings, not along the whole path.
        learning: With False, every swimmer runs these episodes and none learns.
        swimmers: Train only this many swimmers in each group.
        curves: Keep the results of only this many swimmers in each group, to save memory.
    """

    episodes: int
    _: KW_ONLY
    decisions: int | None = None
    duration: float | None = None
    stop_on_arrival: bool = True
    arrival_at_readings: bool = False
    learning: bool = True
    swimmers: int | None = None
    curves: int | None = None

    @override
    def wanted(self, model: SwimModel) -> bool:
        return self.episodes > 0 and (not self.learning or bool(self._list_populations(model)))

    @override
    def check(self, model: SwimModel) -> None:
        for name in ("episodes", "decisions", "swimmers", "curves"):
            require_count(name, getattr(self, name))
        self._build_config(model)
        require_swimmers(model)
        if not (count := count_swimmers(self._select_logged(model))):
            raise InputError("No swimmer in the model learns. Give some `learner=QLearner()`.")
        for population in filter(self._evolves, model.populations):
            get_trial_population(model, population.group)
        subject = f"The results of {self.episodes:,} episodes of {count:,} swimmers"
        byte_count = 16 * len(LOGGED_QUANTITIES) * self.episodes * count
        require_memory(byte_count, subject, "Pass curves=1000.")

    def _build_config(self, model: SwimModel) -> EpisodeConfig:
        return EpisodeConfig(
            learning=self.learning,
            stop_on_arrival=self.stop_on_arrival,
            arrival_at_readings=self.arrival_at_readings,
            decisions=self.decisions or (DEFAULT_DECISIONS if self.duration is None else math.inf),
            duration=math.inf if self.duration is None else self.duration,
            randomize_start_time=not model.has_interactions,
        )

    def _evolves(self, population: Population) -> bool:
        return self.learning and population.trains_network

    def _list_populations(self, model: SwimModel) -> list[Population]:
        return [p for p in model.populations if p.learns or p.trains_network or not self.learning]

    def _select(self, model: SwimModel, limit: int | None, first_id: float) -> RowSelection:
        selection = select_rows(model, limit, self._list_populations(model))
        selection = [
            (p, rows[:EPISODES_PER_GENERATION] if self._evolves(p) else rows)
            for p, rows in selection
        ]
        return [(p, rows[p.get_ids(rows) < first_id]) for p, rows in selection]

    def _select_logged(self, model: SwimModel, first_id: float = math.inf) -> RowSelection:
        return self._select(
            model, min(filter(None, (self.swimmers, self.curves)), default=None), first_id
        )

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        with use_episode_config(model, self._build_config(model)):
            is_coupled, is_new = model.has_interactions, not memo
            first_id = int(memo.setdefault("first_offspring_id", np.array(model.agent_id_counter)))
            trainees = self._select(model, None if is_coupled else self.swimmers, first_id)
            networks = [p for p, _ in trainees if self._evolves(p)]
            trainees = [(p, rows) for p, rows in trainees if p not in networks]
            logged = self._select_logged(model, first_id)
            labels = datasets.build_labels(model, logged)
            labels.attrs = get_initial_attrs(labels.attrs, memo)
            if is_new:
                model.clock = 0.0
                start_unselected_swimmers(
                    model, select_rows(model) if is_coupled else trainees, memo
                )
            for index, (population, rows) in enumerate(logged):
                if is_new:
                    shape = (self.episodes, len(LOGGED_QUANTITIES), len(rows))
                    memo[f"log{index}"] = np.full(shape, np.nan)
                    population.assign_output_indices(rows)
                population.episode_log = memo[f"log{index}"]
            chunks, populations = ChunkSizeController(model.populations), [p for p, _ in trainees]
            model.scheduler.first_removable_id = first_id
            is_stepwise = model.scheduler.is_stepwise or model._has_lifecycle
            stage_count = len(networks) + bool(trainees)
            try:
                for index, population in enumerate(networks):
                    for fraction in evolve_network(population, memo, f"network{index}."):
                        yield (index + fraction) / stage_count
                while trainees and (fraction := self._start_due_episodes(model, trainees)) < 1:
                    yield (len(networks) + fraction) / stage_count
                    step_count = 1 if is_stepwise else chunks.step_count
                    with chunks.measure(step_count):
                        model.scheduler.advance(step_count, until_idle=populations)
            finally:
                restore_unselected_swimmers(model, memo)
                _remove_offspring(model)
                model.scheduler.first_removable_id = 0
            return datasets.build_episode_dataset(labels, [p.episode_log for p, _ in logged])

    def _start_due_episodes(self, model: SwimModel, trainees: RowSelection) -> float:
        """Start more episodes if all trainees are idle. Return the fraction of finished ones."""
        status = gather_attribute(trainees, "episode.status")
        counts = gather_attribute(trainees, "episode.finished_episode_count")
        counts = np.where(status == Status.EMPTY, self.episodes, np.minimum(counts, self.episodes))
        if not np.isin(status, (Status.IDLE, Status.EMPTY)).all():
            return min(float(counts.mean() / self.episodes), 1 - 1e-9)
        if (remaining := self.episodes - counts.min()) > 0:
            is_coupled = model.has_interactions
            is_synchronized = is_coupled or any(p.requires_sequential_updates for p, _ in trainees)
            if is_coupled:
                _remove_offspring(model)
                model.clock = model._period * model.rng.random() if model._period else 0.0
                for population in set(model.populations) - dict(trainees).keys():
                    population.start_episodes(population.rows, math.inf)
            for population, rows in trainees:
                rows = rows[population.get_status(rows) != Status.EMPTY]
                population.start_episodes(rows, 1 if is_synchronized else remaining)
        return float(counts.mean() / self.episodes)


def _remove_offspring(model: SwimModel) -> None:
    for population in model.populations:
        population.remove_offspring(model.scheduler.first_removable_id)


def train(
    model: SwimModel, episodes: int, *, progress: ProgressCallback | None = None, **options: Any
) -> xr.Dataset:
    """Train the model's learners.

    Args:
        model: The model to train.
        episodes: The number of episodes that each swimmer runs.
        progress: Called several times a second with the fraction that is done.
        **options: The attributes of `Train`.

    Returns:
        The learning curves: the totals of each episode of each swimmer.
    """
    return Train(episodes, **options).run(model, progress)
