"""Evaluating frozen policies in one recorded episode."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, override

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.phases.base import (
    Memo,
    ProgressCallback,
    Steps,
    restore_unselected_swimmers,
    start_unselected_swimmers,
    use_episode_config,
)
from abm_swim.phases.recording import Record
from abm_swim.results import datasets
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.groups import select_rows
from abm_swim.simulation.model import SwimModel
from abm_swim.support.limits import (
    require_memory,
    require_number,
)


@dataclass(frozen=True)
class Evaluate(Record):
    """One episode from a new start, with every policy frozen. The result is as for `Record`.

    Afterwards the model has its original swimmers, as after `Train`: offspring are removed, and a
    swimmer that died is back, with its policy.

    Attributes:
        stop_on_arrival: Whether a swimmer that arrives stops there.
        arrival_at_readings: Test for arrival only at sensor readings, not along the whole path.
        learning: With True, the swimmers learn during the recorded episode.
    """

    _: KW_ONLY
    stop_on_arrival: bool = True
    arrival_at_readings: bool = False
    learning: bool = False

    def _build_config(self) -> EpisodeConfig:
        return EpisodeConfig(
            learning=self.learning,
            stop_on_arrival=self.stop_on_arrival,
            arrival_at_readings=self.arrival_at_readings,
            duration=self.duration,
        )

    @override
    def check(self, model: SwimModel) -> None:
        self._build_config()
        super().check(model)

    @override
    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        with use_episode_config(model, self._build_config()):
            if not memo:
                model.clock = 0.0
                selection = select_rows(model, None if model.has_interactions else self.swimmers)
                start_unselected_swimmers(model, selection, memo)
                for population, rows in selection:
                    population.start_episodes(rows)
            try:
                with _undo_births_and_deaths(model, memo):
                    return (yield from super().steps(model, memo))
            finally:
                restore_unselected_swimmers(model, memo)


@contextlib.contextmanager
def _undo_births_and_deaths(model: SwimModel, memo: Memo) -> Iterator[None]:
    """On exit, give `model` the swimmers that it had at the start of the phase."""
    with contextlib.ExitStack() as stack:
        for index, population in enumerate(model.populations if model._has_lifecycle else ()):
            first_id = memo.setdefault("first_offspring_id", np.array(model.agent_id_counter))
            rows = memo.setdefault(f"original_rows{index}", population.rows)
            stack.enter_context(population.preserve_swimmers(rows))
            stack.callback(population.remove_offspring, int(first_id))
        yield


def evaluate(
    model: SwimModel,
    duration: float,
    *,
    progress: ProgressCallback | None = None,
    replicas: int = 1,
    **options: Any,
) -> xr.Dataset:
    """Run one episode with frozen policies, from new starts.

    Args:
        model: The model to evaluate.
        duration: The length of the episode.
        progress: Called several times a second with the fraction of a replica that is done.
        replicas: The number of independent runs of the whole model. Swimmers that interact are
            one sample, so their standard errors need several. The swimmers of each run get
            new ids and its index as their coordinate `replica`. Recorded chemicals get the
            dimension `chemical_replica`.
        **options: The attributes of `Evaluate` and `Record`.

    Returns:
        The tracks, and the totals of each swimmer.

    Raises:
        InputError: Several replicas are to be streamed to one file.
    """
    require_number("replicas", replicas, integer=True, ge=1)
    phase = Evaluate(duration, **options)
    if replicas == 1:
        return phase.run(model, progress)
    if phase.to is not None:
        raise InputError("Replicas cannot be streamed. Leave out `to`, and sw.save the result.")
    subject = f"A recording of {replicas:,} replicas"
    require_memory(2 * replicas * phase._estimate_size(model)[1], subject, "Record less often.")
    results = []
    for rng in model.rng.spawn(replicas):
        replica = copy.deepcopy(model)
        replica.reseed(rng)
        results.append(phase.run(replica, progress))
    return datasets.concatenate_replicas(results)
