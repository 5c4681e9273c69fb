"""`abm-swim sweep` and `abm-swim resume`."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import cyclopts

from abm_swim.cli.options import Tokens, call_with_scenario
from abm_swim.cli.run import exit_on_signal, run_and_print_summary
from abm_swim.errors import InputError

if TYPE_CHECKING:
    from abm_swim.experiments.scenario import Scenario

MAX_PRINTED_FAILURES = 5


def sweep(*tokens: Tokens) -> None:
    """Run a scenario over a grid of parameters."""
    call_with_scenario("sweep", _start_sweep, tokens)


def _start_sweep(
    scenario: Scenario,
    values: Mapping[str, object],
    *,
    vary: Annotated[list[str], cyclopts.Parameter(negative=(), metavar="NAME=A,B,...")],
    out: Path | None = None,
    replicates: int = 1,
    replicas: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Run a scenario at every combination of some values. Saved runs are not repeated.

    Args:
        scenario: The scenario.
        values: Its fixed parameter values.
        vary: A parameter and its values. Give it once for each parameter.
        out: The output directory; by default, a new one in ./results.
        replicates: Runs at each point, each with its own seed and row.
        replicas: Independent repetitions that each run averages, as for abm-swim run.
        workers: Local processes; by default, one for each core. Results do not depend on it.
        scheduler: The address of a Dask scheduler to run on instead.

    Raises:
        InputError: An element of `vary` has no values.
    """
    axes: dict[str, list[str]] = {}
    for text in vary:
        name, _, value_list = text.partition("=")
        if not (options := [value.strip() for value in value_list.split(",") if value.strip()]):
            raise InputError(f"--vary is {text!r}, but must be like --vary phi=0.1,0.3.")
        axes.setdefault(name.strip().replace("-", "_"), []).extend(options)
    _sweep_and_print_status(scenario, values, axes, replicates, out, workers, scheduler, replicas)


def resume(
    directory: Path,
    /,
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Continue a run or a sweep that was stopped, and retry the runs that failed.

    Args:
        directory: Its --out directory.
        threads: For a run: threads to run on; by default, one for each core.
        workers: For a sweep: local processes; by default, one for each core.
        scheduler: For a sweep: the address of a Dask scheduler to run on instead.
    """
    from abm_swim.experiments.launch import enter_original_directory, validate_resume_options

    with enter_original_directory(directory) as (scenario, settings, out):
        validate_resume_options(settings, directory, threads, workers, scheduler)
        values = settings.parameters
        if settings.kind == "run":
            run_and_print_summary(scenario, values, out=out, threads=threads)
        else:
            axes, replicates = settings.vary, settings.replicates
            _sweep_and_print_status(scenario, values, axes, replicates, out, workers, scheduler)


def _sweep_and_print_status(
    scenario: Scenario,
    values: Mapping[str, object],
    vary: Mapping[str, Iterable[object]],
    replicates: int,
    out: Path | None,
    workers: int | None,
    scheduler: str | None,
    replicas: int | None = None,
) -> None:
    from abm_swim.cli.console import console, show_progress
    from abm_swim.experiments.sweeps.sweep import run_sweep

    with exit_on_signal(), show_progress() as progress:
        result = run_sweep(
            scenario, values, vary, replicates, out, workers, scheduler, replicas, progress
        )
    run_count, failures = len(result.table), result.failures
    status = f"{run_count - len(failures):,} of {run_count:,} runs are done"
    if result.ran < run_count:
        status += f" ({run_count - result.ran:,} from before)"
    console.print(
        f"{status}. See sweep.csv, sweep.nc and sweep.png in {result.folder}", soft_wrap=True
    )
    if len(failures):
        dims = [dim for dim in result.data["seed"].dims if dim in failures]
        for row in failures.head(MAX_PRINTED_FAILURES).to_dict("records"):
            point = ", ".join(f"{dim}={row[dim]}" for dim in dims)
            print(f"Failed at {point}: {row['failure']}", file=sys.stderr)
        retry = f"To retry them: abm-swim resume {result.folder}"
        print(f"Error: {len(failures):,} of {run_count:,} runs failed. {retry}", file=sys.stderr)
        sys.exit(1)
