"""The measures of a finished study, as `abm-swim run` prints them."""

import threading
import time
from collections.abc import Mapping, Sequence

import xarray as xr

from abm_swim.analysis.estimates import Estimate
from abm_swim.experiments.study import Study
from abm_swim.experiments.summaries import build_measure_rows
from abm_swim.simulation.groups import get_group_names
from abm_swim.support.usercode import format_error
from abm_swim.viewer.messages import Message

IDLE_TIMEOUT_SECONDS = 2.0  # without a request, after which replicas pause


class StudyResult:
    """The table of measures of a study whose phases have finished.

    Any further replicas have their own models, so they run in a thread while the first one plays.
    The thread ends when the page stops sending requests, and the next request starts another.

    Args:
        study: The study, with the results of its first replica.
        notes: Sentences to show with the table.
    """

    def __init__(self, study: Study, notes: Sequence[str] = ()) -> None:
        self._study, self._steps = study, study.steps()
        self._notes = [*notes, *describe_kept_baselines(study.results)]
        self._groups = get_group_names(study.model)
        self._rows = build_measure_rows(study.measures, self._groups)
        self._thread: threading.Thread | None = None
        self._deadline = 0.0
        self.replica_fraction: float | None = 0.0  # None once all replicas have finished
        self._run_chunk()

    def _run_chunk(self) -> None:
        try:
            if progress := next(self._steps, None):
                self.replica_fraction = float(progress[1])
                return
            self._rows = build_measure_rows(self._study.measures, self._groups)
        except Exception as error:
            self._notes.append(
                f"This is one replica; the next failed. {format_error(error, False)}"
            )
        self.replica_fraction = None

    def _run_until_idle(self) -> None:
        while self.replica_fraction is not None and time.monotonic() < self._deadline:
            self._run_chunk()

    def continue_replicas(self) -> None:
        """Keep the remaining replicas running for the next `IDLE_TIMEOUT_SECONDS`."""
        self._deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
        if self.replica_fraction is not None and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run_until_idle, daemon=True)
            self._thread.start()

    def pause_replicas(self) -> None:
        """Make the thread end after its current chunk."""
        self._deadline = 0.0

    def describe(self) -> Message:
        """Return the table, its notes and the progress of the replicas."""
        return {
            "replica_fraction": self.replica_fraction,
            "groups": self._groups,
            "rows": self._rows,
            "notes": self._notes,
        }


def describe_kept_baselines(results: Mapping[str, xr.Dataset]) -> list[str]:
    """Return a sentence for each `Select` or `Search` in `results` that kept its baseline."""
    sentences = []
    for data in results.values():
        if data.get("kept_baseline", 0):
            score, baseline_score = (
                Estimate(float(data[name]), float(data[f"{name}_error"]))
                for name in ("score", "baseline_score")
            )
            sentences.append(
                f"The baseline policy was kept: it scored {baseline_score}, and the best policy "
                f"that training found, with {score}, did not clearly beat it."
            )
    return sentences
