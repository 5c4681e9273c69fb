"""Starting or resuming a sweep. Each run is saved when it ends."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import pandas as pd
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.experiments.output_directory import lock_output_directory, prepare_output_directory
from abm_swim.experiments.replicas import route_replicas_argument, validate_replica_count
from abm_swim.experiments.revisions import get_previous_values
from abm_swim.experiments.scenario import Scenario, load_scenario
from abm_swim.experiments.settings import Settings, read_saved_defaults
from abm_swim.experiments.signals import StopRequest
from abm_swim.experiments.source import ScenarioSource
from abm_swim.experiments.sweeps import tables
from abm_swim.experiments.sweeps import workers as executors
from abm_swim.experiments.sweeps.grids import Grid, SweepTask
from abm_swim.experiments.sweeps.workers import DaskScheduler, RunOutcome, SweepConfig
from abm_swim.results.netcdf import save
from abm_swim.support.files import read_json, write_atomically, write_csv, write_json
from abm_swim.support.limits import require_count

FORMAT, VERSION = "abm_swim sweep run", 1
OUTPUT_NAMES = ("sweep.csv", "sweep.nc", "sweep.png")
logger = logging.getLogger("abm_swim")

type ProgressCallback = Callable[[str, float], object]


@dataclass(frozen=True)
class Sweep:
    """The results of a sweep.

    Attributes:
        table: A row for each run, as in sweep.csv.
        data: Each measure over the varied parameters and `replicate`, as in sweep.nc.
        folder: The output directory.
        ran: The number of runs that this call executed, as opposed to read from the directory.
    """

    table: pd.DataFrame
    data: xr.Dataset
    folder: Path
    ran: int

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of the runs that failed. Resuming retries them."""
        return self.table[self.table["failure"].notna()]

    def warn_about_failures(self) -> None:
        """Issue a `RuntimeWarning` if any run failed."""
        if len(causes := self.failures["failure"]):
            message = f"{len(causes)} of {len(self.table)} runs failed. The first: {causes.iloc[0]}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def sweep(
    scenario: str | Path,
    vary: Mapping[str, Iterable[object]],
    out: str | Path | None = None,
    *,
    replicates: int = 1,
    replicas: int | None = None,
    workers: int | None = None,
    scheduler: DaskScheduler | None = None,
    **values: object,
) -> Sweep:
    """Run a scenario at every combination of the values in `vary`. Saved runs are not repeated.

    Args:
        scenario: The name of a bundled scenario, or the path of a `.py` file.
        vary: The values of each parameter to vary.
        out: The output directory; by default, a new one in ./results.
        replicates: The number of runs at each point, each with its own seed and row.
        replicas: The number of replicas that each run averages, as for `Study`.
        workers: The number of local processes; by default, one for each core.
        scheduler: A Dask client or cluster, or a scheduler's address, to run on instead.
        **values: The other parameters, and the sweep's `seed`.

    Returns:
        A `Sweep`, with a `table` of the runs, their `data` and the `failures`.
    """
    loaded, directory = load_scenario(scenario), None if out is None else Path(out)
    fixed, replicas = route_replicas_argument(loaded, values, replicas)
    result = run_sweep(loaded, fixed, vary, replicates, directory, workers, scheduler, replicas)
    result.warn_about_failures()
    return result


def run_sweep(
    scenario: Scenario,
    values: Mapping[str, object],
    vary: Mapping[str, Iterable[object]],
    replicates: int,
    output_directory: Path | None,
    workers: int | None = None,
    scheduler: DaskScheduler | None = None,
    replicas: int | None = None,
    progress: ProgressCallback = lambda name, fraction: None,
) -> Sweep:
    """Start or resume a sweep. The arguments are those of `sweep`, and a progress callback.

    Returns:
        The results of all runs.

    Raises:
        InputError: An argument is invalid, or conflicts with the saved sweep.
    """
    require_count("workers", workers)
    validate_replica_count(replicas)
    if workers and scheduler is not None:
        raise InputError(
            "workers counts local processes, but a scheduler has its own. Give only one of them."
        )
    scenario = (source := ScenarioSource.read(scenario)).load_scenario()
    saved_values, saved_replicas = read_saved_defaults(output_directory, scenario)
    defaults = {name: value for name, value in saved_values.items() if name not in vary}
    grid = Grid(scenario, {**defaults, **values}, vary, replicates)
    config = SweepConfig(source, replicas or saved_replicas)
    settings = Settings.create(source, grid.fixed, config.replicas, grid.vary, grid.replicates)
    with (
        executors.connect_to_dask(scheduler) as client,
        lock_output_directory(output_directory, scenario, settings) as directory,
        StopRequest(directory) as stop,
    ):
        added_values = get_previous_values(scenario)
        outcomes = {task.name: _read_outcome(directory, task, added_values) for task in grid.tasks}
        missing = [task for task in grid.tasks if "summary" not in outcomes[task.name]]
        if missing:
            prepare_output_directory(directory, scenario, settings)
            if client:
                results = executors.execute_on_dask(config, missing, client, stop)
            else:
                results = executors.execute_locally(config, missing, workers, stop)
            with contextlib.closing(results):
                _save_outcomes(results, outcomes, len(missing), directory, stop, progress)
        rows = tables.build_rows(grid, outcomes)
        data = tables.build_dataset(scenario, grid, outcomes)
        if not (settings.finished and all((directory / name).exists() for name in OUTPUT_NAMES)):
            _write_outputs(rows, data, directory)
            settings.finished = True
            settings.write(directory)
    return Sweep(pd.DataFrame(rows), data, directory, len(missing))


def _save_outcomes(
    results: Iterable[tuple[SweepTask, RunOutcome]],
    outcomes: dict[str, RunOutcome],
    missing_count: int,
    directory: Path,
    stop: StopRequest,
    progress: ProgressCallback,
) -> None:
    """Write each result to `directory` when it arrives, and add it to `outcomes`."""
    label, logged_notices = f"{len(outcomes):,} runs", set[str]()
    progress(label, 1 - missing_count / len(outcomes))
    for finished_count, (task, outcome) in enumerate(results, len(outcomes) - missing_count + 1):
        for notice in set(outcome.pop("notices", ())) - logged_notices:
            logged_notices.add(notice)
            logger.warning("Note: %s", notice)
        with stop.defer_signals():
            content = {"parameters": task.values, "replicate": task.replicate, **outcome}
            write_json(_get_outcome_path(directory, task), FORMAT, VERSION, content)
        outcomes[task.name] = outcome
        progress(label, finished_count / len(outcomes))


def _get_outcome_path(directory: Path, task: SweepTask) -> Path:
    return directory / "runs" / f"{task.name}.json"


def _read_outcome(
    directory: Path, task: SweepTask, added_values: Mapping[str, object]
) -> RunOutcome:
    """Read a saved run. One from an earlier revision lacks the parameters in `added_values`."""
    if not (path := _get_outcome_path(directory, task)).exists():
        return {}
    content = read_json(path, FORMAT, VERSION, fix := "Remove it, and that run is repeated.")
    has_summary = isinstance(content.get("summary"), dict) and "groups" in content
    values = content.get("parameters")
    is_same_run = isinstance(values, dict) and {**added_values, **values} == task.values
    if not (is_same_run and (has_summary or "failure" in content)):
        raise InputError(f"{path} is damaged: it does not contain the run {task.name}. {fix}")
    return cast(RunOutcome, content)


def _write_outputs(rows: Sequence[Mapping[str, object]], data: xr.Dataset, directory: Path) -> None:
    from abm_swim.plots.sweeps import draw_overview

    table_path, data_path, figure_path = (directory / name for name in OUTPUT_NAMES)
    write_csv(table_path, [rows[0], *(row.values() for row in rows)])
    save(data, data_path, overwrite=True)
    with write_atomically(figure_path, overwrite=True) as path:
        draw_overview(data).savefig(path, dpi=130)
