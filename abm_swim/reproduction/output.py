"""The output directory of a reproduction: data, figures, comparison.csv and report.md."""

import glob
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from matplotlib import style

from abm_swim.plots.style import PAPER
from abm_swim.reproduction.claims import Claim
from abm_swim.reproduction.scripts import Data, Run
from abm_swim.results.netcdf import load, save
from abm_swim.support.files import write_atomically, write_csv
from abm_swim.support.usercode import format_error

FORMAT_VERSION = 1  # of comparison.csv
CSV_HEADER = (
    *("figure", "quantity", "paper", "paper_value", "paper_error", "ours", "ours_error", "n"),
    *("control", "control_error", "protocol", "verdict", "format_version"),
)
REPORT_HEADER = ("Figure", "Quantity", "Paper", "Ours", "Control", "n", "Protocol", "Verdict")


def list_saved_figures(directory: Path) -> list[str]:
    """Return the names of the figures that have data in `directory`."""
    return sorted({path.name.partition(".")[0] for path in directory.glob("[!.]*.*.nc")})


def load_figure_data(directory: Path, name: str) -> Data:
    """Load the datasets that `simulate` returned for a figure, from the files NAME.PART.nc."""
    paths = sorted(directory.glob(f"{glob.escape(name)}.*.nc"))
    return {path.stem.partition(".")[2]: load(path) for path in paths}


class Reproduction:
    """A directory of figures with their data and claims. A failure affects only its own figure."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.claims: dict[str, list[Claim]] = {}
        self.failures: dict[str, str] = {}
        self._run_descriptions: dict[str, None] = {}

    def add_figure(self, name: str, script: ModuleType, run: Run | None, draw: bool = True) -> None:
        """Simulate, compare and draw one figure, and rewrite comparison.csv and report.md.

        Args:
            name: The start of the figure's file names.
            script: Its module.
            run: The options of `simulate`. With None, the saved data is used.
            draw: False skips drawing.
        """
        try:
            if run:
                description = f"seed {run.seed}, {run.size('full', 'quick')} size"
                for part, dataset in script.simulate(run).items():
                    save(
                        dataset.assign_attrs(run=description), self.directory / f"{name}.{part}.nc"
                    )
            data = load_figure_data(self.directory, name)
            self._run_descriptions |= {dataset.attrs["run"]: None for dataset in data.values()}
            self.claims[name] = script.compare(data)
            if draw:
                self._draw_figure(name, script, data)
        except Exception as error:
            self.failures[name] = format_error(error, full_path=False)
        self._write_table()
        with write_atomically(self.directory / "report.md", overwrite=True) as path:
            path.write_text(self.format_report(), encoding="utf-8")

    def _draw_figure(self, name: str, script: ModuleType, data: Data) -> None:
        with style.context(PAPER):
            figure = script.draw(data)
            for suffix in ("png", "pdf"):
                with write_atomically(self.directory / f"{name}.{suffix}", overwrite=True) as path:
                    figure.savefig(path)
                figure.set_layout_engine("none")  # both formats get the same layout

    def _write_table(self) -> None:
        rows: list[Sequence[object]] = [CSV_HEADER]
        for name, claims in self.claims.items():
            for claim in claims:
                paper = claim.paper
                published = (paper, paper.value, paper.error or "") if paper else ("",) * 3
                measured = (*claim.ours, claim.n, *(claim.control or ("", "")))
                status = (claim.protocol, claim.verdict, FORMAT_VERSION)
                rows.append((name, claim.quantity, *published, *measured, *status))
        cells = [map(_round_cell, row) for row in rows]
        write_csv(self.directory / "comparison.csv", cells, "utf-8-sig")

    def format_verdict_counts(self) -> str:
        """Return a sentence with the number of claims that got each verdict."""
        counts = Counter(claim.verdict for claims in self.claims.values() for claim in claims)
        text = ", ".join(f"{verdict} {counts[verdict]}" for verdict in sorted(counts) if verdict)
        return f"Verdicts: {text or 'none'}."

    def format_report(self) -> str:
        """Return the comparison as Markdown."""
        rows: list[Sequence[object]] = [REPORT_HEADER, ("---",) * len(REPORT_HEADER)]
        for name, claims in self.claims.items():
            for claim in claims:
                numbers = (claim.paper or "", claim.ours, claim.control or "", claim.n)
                rows.append((name, claim.quantity, *numbers, claim.protocol, claim.verdict))
        runs = "; ".join(self._run_descriptions)
        lines = ["# The papers' numbers and ours", ""]
        lines += [f"Run: {runs}. ± is a standard error. {self.format_verdict_counts()}", ""]
        lines += ["| " + " | ".join(map(_escape_markdown, row)) + " |" for row in rows]
        for name, cause in self.failures.items():
            lines += ["", _escape_markdown(f"{name} failed: {cause}")]
        return "\n".join(lines) + "\n"


def _round_cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else float(f"{value:.6g}")


def _escape_markdown(value: object) -> str:
    """Return `value` as one line that neither ends a table cell nor is parsed as HTML."""
    return " ".join(str(value).split()).replace("|", r"\|").replace("<", "&lt;")
