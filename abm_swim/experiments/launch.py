"""Starting a run, and resuming a run or a sweep from its output directory."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from abm_swim.errors import InputError
from abm_swim.experiments import checkpoints
from abm_swim.experiments.output_directory import lock_output_directory, prepare_output_directory
from abm_swim.experiments.replicas import (
    get_default_replica_count,
    get_replica_directory,
    route_replicas_argument,
    validate_replica_count,
)
from abm_swim.experiments.report import SUMMARY_NAME, read_summary, write_policies, write_report
from abm_swim.experiments.scenario import Scenario, load_scenario
from abm_swim.experiments.settings import Settings, read_saved_defaults
from abm_swim.experiments.signals import StopRequest
from abm_swim.experiments.source import ScenarioSource
from abm_swim.experiments.study import Study
from abm_swim.experiments.summaries import Summary
from abm_swim.experiments.sweeps.sweep import ProgressCallback, Sweep, run_sweep
from abm_swim.experiments.sweeps.workers import DaskScheduler


def run_scenario(
    scenario: str | Path,
    *,
    out: str | Path | None = None,
    threads: int | None = None,
    replicas: int | None = None,
    **values: object,
) -> Study:
    """Run a scenario.

    Args:
        scenario: The name of a bundled scenario, or the path of a `.py` file.
        out: An output directory. With one, this is `abm-swim run`: it writes checkpoints and the
            report there, or resumes from there.
        threads: The number of threads; by default, one for each core.
        replicas: The number of independent replicas, as for `Study`.
        **values: The scenario's parameters.

    Returns:
        The finished study.

    Raises:
        InputError: An argument is invalid, or the run in `out` is already finished.
    """
    loaded = load_scenario(scenario)
    given, replicas = route_replicas_argument(loaded, values, replicas)
    if out is None:
        return Study(loaded, loaded.parameters(**given), threads, replicas=replicas).run()
    studies: list[Study] = []
    run_in_directory(loaded, given, Path(out), threads, replicas=replicas, on_finish=studies.append)
    if not studies:
        raise InputError(
            f"The run in {out} is already finished. Choose another directory, or read this one: "
            "sw.resume returns its summary, and sw.load its data."
        )
    return studies[0]


def resume(
    folder: str | Path,
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: DaskScheduler | None = None,
) -> Summary | Sweep:
    """Complete a run or a sweep that was stopped, or read one that is finished.

    Args:
        folder: Its output directory.
        threads: For a run, the number of threads.
        workers: For a sweep, the number of local processes.
        scheduler: For a sweep, a Dask client, cluster or scheduler address.

    Returns:
        The summary of a run, or the `Sweep`.
    """
    with enter_original_directory(Path(folder)) as (scenario, settings, directory):
        validate_resume_options(settings, directory, threads, workers, scheduler)
        values = settings.parameters
        if settings.kind == "run":
            return read_summary(run_in_directory(scenario, values, directory, threads))
        result = run_sweep(
            scenario, values, settings.vary, settings.replicates, directory, workers, scheduler
        )
    result.warn_about_failures()
    return result


def validate_resume_options(
    settings: Settings,
    directory: Path,
    threads: int | None,
    workers: int | None,
    scheduler: DaskScheduler | None,
) -> None:
    """Raise `InputError` if an option does not apply to the kind of work in `directory`."""
    if settings.kind == "run" and (workers is not None or scheduler is not None):
        raise InputError(f"{directory} contains a run, which takes only --threads.")
    if settings.kind == "sweep" and threads is not None:
        raise InputError(
            f"{directory} contains a sweep, which takes only --workers or --scheduler."
        )


@contextlib.contextmanager
def enter_original_directory(output_directory: Path) -> Iterator[tuple[Scenario, Settings, Path]]:
    """Change to the working directory in which the work was started, for its relative paths.

    Yields:
        The scenario and the settings of `output_directory`, and a path to it that stays valid.
    """
    settings = Settings.read(output_directory)
    original = settings.directory
    must_change = os.path.isdir(original) and not os.path.samefile(original, ".")
    output_directory = output_directory.absolute() if must_change else output_directory
    with contextlib.chdir(original if must_change else "."):
        yield load_scenario(settings.scenario), settings, output_directory


def run_in_directory(
    scenario: Scenario,
    values: Mapping[str, object],
    output_directory: Path | None,
    threads: int | None = None,
    checkpoint_every: float = checkpoints.DEFAULT_INTERVAL_SECONDS,
    progress: ProgressCallback = lambda name, fraction: None,
    replicas: int | None = None,
    on_finish: Callable[[Study], object] = lambda study: None,
) -> Path:
    """Start or resume a run.

    Each replica has a directory with its own checkpoint, which is kept until the whole run is
    finished. Resuming therefore restores a finished replica and measures it again.

    Args:
        scenario: The scenario to run.
        values: Its parameter values.
        output_directory: By default, a new one in ./results.
        threads: The number of threads.
        checkpoint_every: The seconds between checkpoints.
        progress: Called with the name of the current stage and its completed fraction.
        replicas: The number of replicas; by default, that of the saved run or of `Study`.
        on_finish: Called after the report is written, unless the run was already finished.

    Returns:
        The output directory.

    Raises:
        InputError: An argument is invalid, or conflicts with the saved run.
    """
    if not 0 <= checkpoint_every <= math.inf:
        raise InputError(f"checkpoint_every is {checkpoint_every!r}, but must be seconds ≥ 0.")
    validate_replica_count(replicas)
    scenario = (source := ScenarioSource.read(scenario)).load_scenario()
    saved_values, saved_replicas = read_saved_defaults(output_directory, scenario)
    parameters = scenario.parameters(**{**saved_values, **values})
    study = Study(scenario, parameters, threads, output_directory or Path("results"), replicas=1)
    count = replicas or saved_replicas or get_default_replica_count(study.model, study.phases)
    settings = Settings.create(source, parameters.model_dump(mode="json"), count)

    def run_replica(index: int) -> None:
        def report_progress(name: str, fraction: float) -> None:
            total_fraction = replica.get_total_fraction(name, fraction)
            progress("replicas", (index - 1 + total_fraction) / (count - 1))

        replica = study.build_replica(index)
        (replica_directory := get_replica_directory(directory, index)).mkdir(
            parents=True, exist_ok=True
        )
        checkpoints.Checkpoints(replica).run(checkpoint_every, stop, report_progress)
        write_policies(replica, replica_directory)
        study.add_replica(replica)

    with (
        lock_output_directory(output_directory, scenario, settings) as directory,
        StopRequest(directory) as stop,
    ):
        if settings.finished and (directory / SUMMARY_NAME).exists():
            return directory
        prepare_output_directory(directory, scenario, settings)
        study.folder = directory
        checkpoints.Checkpoints(study).run(checkpoint_every, stop, progress)
        for index in range(1, count):
            run_replica(index)
        write_report(study, directory)
        on_finish(study)
        settings.finished = True
        settings.write(directory)
        for index in range(count):
            (get_replica_directory(directory, index) / checkpoints.NAME).unlink(missing_ok=True)
    return directory
