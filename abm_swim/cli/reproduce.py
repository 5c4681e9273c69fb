"""`abm-swim reproduce`."""

import functools
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import cyclopts

from abm_swim.errors import InputError, SimulationError

if TYPE_CHECKING:
    from abm_swim.reproduction.output import Reproduction

Flag = Annotated[bool, cyclopts.Parameter(negative="")]


def reproduce(
    *figures: str, out: Path | None = None, seed: int = 0, quick: Flag = False, redraw: Flag = False
) -> None:
    """Redraw the papers' figures, and compare their numbers with ours.

    Args:
        figures: Any of sperm-2 to sperm-9, gravitaxis-1 to gravitaxis-4 and gravitaxis-unsteady,
            or your own .py files; by default, all thirteen.
        out: A new or empty output directory; by default, a new one in ./results.
        seed: Seed of all random numbers.
        quick: Use small samples, to test a script.
        redraw: Simulate nothing, but draw and compare again from the data in --out.

    Raises:
        InputError: An option is invalid.
        SimulationError: A figure failed. All others are still written.
    """
    if seed < 0:
        raise InputError(f"seed is {seed}, but must be a whole number ≥ 0.")
    if redraw and (out is None or seed or quick):
        raise InputError(
            "--redraw takes --out, the directory of an earlier run, but no --seed or --quick."
        )

    from abm_swim.cli.console import show_progress
    from abm_swim.experiments.output_directory import create_output_directory
    from abm_swim.reproduction.output import Reproduction
    from abm_swim.reproduction.scripts import Run, list_bundled_figures, load_figures

    scripts = load_figures(figures or list_bundled_figures())
    if redraw and out:
        result = _redraw_figures(scripts, out, require_all=bool(figures))
    else:
        result = Reproduction(create_output_directory(out, "reproduce"))
        with show_progress() as progress:
            for name, script in scripts.items():
                progress(name, 0)
                result.add_figure(name, script, Run(seed, quick, functools.partial(progress, name)))
                progress(name, name not in result.failures)
    _print_claims(result)
    if result.failures:
        lines = (f"{name} failed: {cause}" for name, cause in result.failures.items())
        raise SimulationError("\n".join(lines))


def _redraw_figures(
    scripts: Mapping[str, ModuleType], directory: Path, require_all: bool
) -> Reproduction:
    from abm_swim.cli.console import show_progress
    from abm_swim.reproduction.output import Reproduction, list_saved_figures
    from abm_swim.reproduction.scripts import list_bundled_figures, load_figures

    saved_names = list_saved_figures(directory)
    missing_data = [name for name in scripts if name not in saved_names]
    if missing_data and (require_all or not saved_names):
        raise InputError(
            f"{directory} contains no data of {missing_data[0]}. Run without --redraw first."
        )
    # The whole comparison is rewritten, so it also needs the figures that are not redrawn.
    bundled_names = [name for name in list_bundled_figures() if name in saved_names]
    all_scripts = {**load_figures(bundled_names), **scripts}
    if missing_scripts := [name for name in saved_names if name not in all_scripts]:
        raise InputError(
            f"{directory} also contains data of {missing_scripts[0]}. Name its .py file too."
        )
    result = Reproduction(directory)
    with show_progress() as progress:
        for index, name in enumerate(saved_names):
            progress("redrawing", index / len(saved_names))
            result.add_figure(name, all_scripts[name], None, draw=name in scripts)
        progress("redrawing", 1)
    return result


def _print_claims(result: Reproduction) -> None:
    from abm_swim.cli.console import console

    for name, claims in result.claims.items():
        console.print(name, style="bold")
        for claim in claims:
            references = {"paper": claim.paper, "control": claim.control}
            suffix = "".join(f"; {label} {value}" for label, value in references.items() if value)
            line = f"  {claim.verdict:13}{claim.quantity}: {claim.ours}{suffix}"
            console.print(line, soft_wrap=True)
    console.print(result.format_verdict_counts())
    console.print(f"Figures, data and report.md are in {result.directory}", soft_wrap=True)
