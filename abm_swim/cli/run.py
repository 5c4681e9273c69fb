"""`abm-swim list` and `abm-swim run`."""

import contextlib
import gc
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from abm_swim.cli.options import Tokens, call_with_scenario
from abm_swim.errors import InputError
from abm_swim.experiments.catalog import list_bundled_scenarios
from abm_swim.support.garbage_collection import disable_gc, promote_to_oldest_generation

if TYPE_CHECKING:
    from abm_swim.experiments.scenario import Scenario
    from abm_swim.experiments.study import Study


def list_scenarios() -> None:
    """List the bundled scenarios."""
    for name, description in list_bundled_scenarios().items():
        print(f"{name:20}{description}")


def run(*tokens: Tokens) -> None:
    """Train, evaluate and plot a scenario."""
    call_with_scenario("run", run_and_print_summary, tokens)


def run_and_print_summary(
    scenario: Scenario,
    values: Mapping[str, object],
    *,
    replicas: int | None = None,
    threads: int | None = None,
    out: Path | None = None,
    animation: Path | None = None,
    checkpoint_every: float = 10.0,
) -> None:
    """Train, evaluate and plot a bundled scenario, or one in a .py file.

    Args:
        scenario: The scenario.
        values: Its parameter values.
        replicas: Independent repetitions to average; by default 5 if swimmers share a policy or
            interact, and otherwise 1.
        threads: Threads to run on; by default, one for each core. Results do not depend on it.
        out: The output directory; by default, a new one in ./results. A run that was stopped
            there resumes.
        animation: Also save an animation, as a .gif or (with ffmpeg) an .mp4 file.
        checkpoint_every: Seconds between checkpoints.

    Raises:
        InputError: `animation` is given for a run that is already finished.
    """
    scenario.parameters(**values)  # rejects an invalid value before the slow imports

    with disable_gc():  # imports create many long-lived objects
        import mesa  # noqa: F401  # it inspects the call stack, which is slow in a nested import

        from abm_swim.cli.console import console, print_measures, show_progress
        from abm_swim.experiments.launch import run_in_directory
        from abm_swim.simulation.groups import get_group_names

        promote_to_oldest_generation()

    if animation:
        from abm_swim.animation.film import save_animation
        from abm_swim.animation.video import check_animation

        check_animation(animation)
    measures: dict[str, object] = {}
    groups: list[str] = []

    def finish_run(study: Study) -> None:
        measures.update(study.measures)
        groups.extend(get_group_names(study.model))
        if animation:
            save_animation(study, animation)

    with exit_on_signal(), show_progress() as progress:
        directory = run_in_directory(
            scenario, values, out, threads, checkpoint_every, progress, replicas, finish_run
        )
    if groups:
        print_measures(measures, groups)
    elif animation:
        raise InputError(f"The run in {directory} is finished. To animate it, use another --out.")
    else:
        console.print("This run is already finished.")
    console.print(f"Results and figures are in {directory}", soft_wrap=True)


@contextlib.contextmanager
def exit_on_signal() -> Iterator[None]:
    """After SIGINT or SIGTERM, print the resume command and exit with the signal's status."""
    from abm_swim.experiments.signals import Stopped

    try:
        yield
    except Stopped as stopped:
        print(stopped, file=sys.stderr)
        gc.freeze()  # collecting the compiler's objects at exit takes most of a second
        sys.exit(stopped.exit_status)
