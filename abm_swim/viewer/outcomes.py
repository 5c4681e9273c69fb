"""Live counts of the swimmers that arrive or are lost during playback."""

import collections
import contextlib
from collections.abc import Iterator

import numpy as np

from abm_swim.simulation.compilation import EMPTY_BUFFER
from abm_swim.simulation.decisions import LOGGED_QUANTITIES
from abm_swim.simulation.episode import Outcome, Status
from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.population import Population

ARRIVAL_TIME, OUTCOME = map(LOGGED_QUANTITIES.index, ("arrival_time", "outcome"))
FINISHED_COUNT = "episode.finished_episode_count"
MAX_LOGGED_EPISODES = 256  # of one swimmer in one frame
MAX_LOG_ENTRIES = 400_000  # episodes × swimmers


class OutcomeCounter:
    """Counts outcomes by population, over all episodes since it was created."""

    def __init__(self) -> None:
        self.lost_counts: collections.Counter[Population] = collections.Counter()
        self._arrival_counts: collections.Counter[Population] = collections.Counter()
        self._logs: dict[Population, np.ndarray] = {}

    @contextlib.contextmanager
    def log_episodes(self, selection: RowSelection) -> Iterator[None]:
        """Count the episodes that end within this context, in which `selection` is recorded."""
        for population, rows in selection:
            if len(finished_rows := rows[population.get_values(FINISHED_COUNT, rows) > 0]):
                population.set_values(FINISHED_COUNT, 0, finished_rows)  # it indexes the log
            population.episode_log = self._get_log(population)
        try:
            yield
        finally:
            for population, _ in selection:
                population.episode_log = EMPTY_BUFFER
                self._drain_log(population)

    def _get_log(self, population: Population) -> np.ndarray:
        log = self._logs.get(population)
        if log is None or log.shape[2] < population.row_count:
            depth = int(
                np.clip(MAX_LOG_ENTRIES // (population.row_count + 1), 2, MAX_LOGGED_EPISODES)
            )
            shape = (depth, len(LOGGED_QUANTITIES), population.row_count)
            log = self._logs[population] = np.zeros(shape)
        return log

    def _drain_log(self, population: Population) -> None:
        for episode in self._logs[population]:
            outcomes = episode[OUTCOME]
            if not len(indices := np.flatnonzero(outcomes != Outcome.UNFINISHED)):
                break
            self._arrival_counts[population] += int(
                np.isfinite(episode[ARRIVAL_TIME, indices]).sum()
            )
            self.lost_counts[population] += int((outcomes[indices] == Outcome.LOST).sum())
            outcomes[indices] = Outcome.UNFINISHED

    def count_arrivals(self, population: Population) -> int:
        """Return the number of episodes with an arrival, unfinished ones included."""
        has_arrived = np.isfinite(population.get_values("episode.arrival_time"))
        status = population.get_status(np.flatnonzero(has_arrived))
        unfinished_count = int(np.isin(status, (Status.SWIMMING, Status.STOPPED)).sum())
        return self._arrival_counts[population] + unfinished_count
