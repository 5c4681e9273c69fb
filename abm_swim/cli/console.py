"""Progress bars and tables of measures on the terminal."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import override

from rich.console import Console
from rich.progress import Progress, TaskID, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from abm_swim.errors import PythonModeWarning
from abm_swim.experiments.summaries import build_measure_rows

console = Console(markup=False, highlight=False, emoji=False)


class _ConsoleHandler(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage(), soft_wrap=True)


@contextlib.contextmanager
def show_progress() -> Iterator[Callable[[str, float], None]]:
    """Show progress bars, log messages and warnings.

    Yields:
        A callback that takes the name of a bar and its completed fraction.
    """
    logger, handler = logging.getLogger("abm_swim"), _ConsoleHandler()
    bars = Progress(*Progress.get_default_columns()[:3], TimeElapsedColumn(), console=console)
    task_ids: dict[str, TaskID] = {}

    def update_bar(name: str, fraction: float) -> None:
        if name not in task_ids:
            task_ids[name] = bars.add_task(Text(name).markup, total=1)
        bars.update(task_ids[name], completed=fraction)

    def log_warning(message: Warning | str, *_: object, **__: object) -> None:
        logger.warning("Note: %s", message)

    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with bars, warnings.catch_warnings():
            warnings.simplefilter("always", PythonModeWarning)
            warnings.showwarning = log_warning
            yield update_bar
    finally:
        logger.removeHandler(handler)


def print_measures(measures: Mapping[str, object], groups: Sequence[str]) -> None:
    """Print a row for each measure, with the first group's value and then its controls' values."""
    table = Table("± standard error", *groups, box=None)
    for row in build_measure_rows(measures, groups):
        table.add_row(*map(Text, row))
    console.print(table)
