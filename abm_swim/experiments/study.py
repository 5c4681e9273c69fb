"""Running a scenario from its parameters to its summary."""

import contextlib
import gc
import math
import re
from collections.abc import Iterator
from pathlib import Path

import psutil
import xarray as xr

from abm_swim.analysis.estimates import SHARED_TABLE_NOTE, Estimate
from abm_swim.errors import InputError
from abm_swim.experiments.parameters import Parameters
from abm_swim.experiments.replicas import (
    derive_replica_seed,
    get_default_replica_count,
    get_replica_directory,
    has_shared_learner,
    validate_replica_count,
)
from abm_swim.experiments.scenario import Scenario
from abm_swim.experiments.summaries import (
    Summary,
    average_summaries,
    flatten_measures,
    replace_non_finite,
)
from abm_swim.phases.base import Memo, Phase
from abm_swim.support.limits import require_count

MAX_GARBAGE_BYTES = 32 * 2**20  # memory growth at which finished replicas are garbage-collected


class Study:
    """One run of a scenario. The constructor validates everything; `steps` or `run` does the work.

    Swimmers that share a policy or interact are not independent samples. The study then repeats
    the whole scenario with other seeds, and its measures are means over these replicas. `model`
    and `results` are those of replica 0, which has the study's own seed.

    Args:
        scenario: From `sw.load_scenario`.
        parameters: From `scenario.parameters`.
        threads: The number of threads; by default, one for each core.
        folder: The directory that large recordings stream to; without one, they stay in memory.
        replicas: The number of replicas; by default 5, or 1 if the swimmers are independent.

    Attributes:
        results: The dataset of each finished phase.
        memo: The progress of the current phase.
    """

    def __init__(
        self,
        scenario: Scenario,
        parameters: Parameters,
        threads: int | None = None,
        folder: Path | None = None,
        replicas: int | None = None,
    ) -> None:
        require_count("threads", threads)
        validate_replica_count(replicas)
        self.scenario, self.parameters, self.folder = scenario, parameters, folder
        self.model = scenario.build(parameters)
        self.model.threads = threads or self.model.threads
        self.phases = scenario.phases(parameters, self.model)
        self.results: dict[str, xr.Dataset] = {}
        self.memo: Memo = {}
        if not self.phases:
            raise InputError(
                f"No phase of {scenario.title} has anything to do with these settings."
            )
        for name in self.phases:
            if not re.fullmatch(r"\w[\w .+=-]*", str(name)):
                raise InputError(f"Phase {name!r} names a file: use letters, digits, _ and -.")
            self._get_phase(name).check(self.model)
        self._replica_count = replicas or get_default_replica_count(self.model, self.phases)
        self._other_replicas: list[tuple[Summary, int]] = []  # measures and swimmer steps
        self._first_measures: dict[str, object] | None = None  # `measure` may be slow
        self._memory_threshold = 0

    def _get_attributes(self, phase_name: str) -> dict[str, str]:
        values = self.parameters.model_dump_json()
        return {"scenario": self.scenario.title, "phase": phase_name, "parameters": values}

    def _get_phase(self, name: str) -> Phase:
        if self.folder is None:
            return self.phases[name]
        path = self.folder / f"{name}.nc"
        return self.phases[name].streamed(self.model, self.memo, path, self._get_attributes(name))

    def steps(self) -> Iterator[tuple[str, float]]:
        """Run the remaining phases, and then the remaining replicas.

        Yields:
            The name of the current phase, or "replicas", and its completed fraction.
        """
        for name in self.phases:
            if name in self.results:
                continue
            with contextlib.closing(self._get_phase(name).steps(self.model, self.memo)) as steps:
                try:
                    while True:
                        yield name, next(steps)
                except StopIteration as end:
                    self.results[name] = end.value.assign_attrs(self._get_attributes(name))
                    self.memo, self._first_measures = {}, None
            yield name, 1.0
        for index in range(1 + len(self._other_replicas), self._replica_count):
            for fraction in self._run_replica(index):
                yield "replicas", (index - 1 + fraction) / (self._replica_count - 1)

    def _run_replica(self, index: int) -> Iterator[float]:
        replica = self.build_replica(index)
        for name, fraction in replica.steps():
            yield replica.get_total_fraction(name, fraction)
        self.add_replica(replica)

    def get_total_fraction(self, phase_name: str, phase_fraction: float) -> float:
        """Convert the completed fraction of one phase to that of all phases."""
        return (list(self.phases).index(phase_name) + phase_fraction) / len(self.phases)

    def build_replica(self, index: int) -> Study:
        """Return a study that consists of replica `index` alone."""
        # Models have reference cycles, and the collector's thresholds ignore the size of arrays.
        memory_bytes = psutil.Process().memory_info().rss
        self._memory_threshold = self._memory_threshold or memory_bytes + MAX_GARBAGE_BYTES
        if memory_bytes > self._memory_threshold:
            gc.collect()
        seed = derive_replica_seed(self.parameters.seed, index)
        parameters = self.parameters.model_copy(update={"seed": seed})
        directory = self.folder and get_replica_directory(self.folder, index)
        replica = Study(self.scenario, parameters, self.model.threads, directory, replicas=1)
        replica.model.notices = self.model.notices  # so that each is issued once
        return replica

    def add_replica(self, replica: Study) -> None:
        """Keep the measures of a finished replica."""
        measures = flatten_measures(replica.measures)
        self._other_replicas.append((measures, replica.model.swimmer_steps))

    def run(self) -> Study:
        """Run the remaining phases and replicas, and return this study."""
        for _ in self.steps():
            pass
        return self

    def _measure_first_replica(self) -> dict[str, object]:
        if self._first_measures is None:
            self._first_measures = self.scenario.measure(self.parameters, self.results)
        return self._first_measures | (SHARED_TABLE_NOTE if has_shared_learner(self.model) else {})

    @property
    def measures(self) -> dict[str, object]:
        """The scenario's measures, averaged over replicas: an `Estimate` or a plain value each."""
        first = self._measure_first_replica()
        if not self._other_replicas:
            return first
        summaries = [flatten_measures(first), *(summary for summary, _ in self._other_replicas)]
        averages = average_summaries(summaries)
        measures: dict[str, object] = dict(averages)
        for name in (name for name, value in first.items() if isinstance(value, Estimate)):
            value, error = averages[name], measures.pop(f"{name}_error", math.nan)
            if isinstance(value, float) and isinstance(error, float):
                measures[name] = Estimate(value, error)
        measures["errors_cover"] = "training and starts"
        measures.setdefault("replica_count", len(summaries))
        return measures

    @property
    def summary(self) -> Summary:
        """The measures as a flat dict, each error under its name + "_error"; None is undefined."""
        step_count = self.model.swimmer_steps + sum(count for _, count in self._other_replicas)
        totals = {"swimmer_steps": step_count, "compiled": self.model.compiled}
        return replace_non_finite(flatten_measures(self.measures | totals))

    @property
    def replica_summaries(self) -> list[Summary]:
        """The measures of each finished replica alone, as flat dicts."""
        first = flatten_measures(self._measure_first_replica())
        others = (summary for summary, _ in self._other_replicas)
        return [replace_non_finite(summary) for summary in (first, *others)]
