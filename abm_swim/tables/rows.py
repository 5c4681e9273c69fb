"""Parsing the rows of a text table, and locating the line that prevents it."""

import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from abm_swim.errors import InputError
from abm_swim.tables.header import MISSING_VALUES, NUMBER, Layout, open_text, split_cells

_GROUPED_THOUSANDS = re.compile(r"[-+]?([1-9]\d{0,2})([.,])\d{3}")
_SAMPLE_ROW_COUNT = 1000


def _iter_rows(path: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield line numbers and cells. This is slower than pandas, so it serves only the checks."""
    with open_text(path, layout.start) as file:
        for line_number, line in enumerate(file, layout.start + 1):
            if any(cells := split_cells(line, layout.separator)):
                yield line_number, cells


def _check_cell_count(line_number: int, cells: list[str], expected: int) -> None:
    if len(cells) < expected or any(cells[expected:]):
        cause = "is truncated or damaged" if len(cells) < expected else "is not one table"
        raise InputError(
            f"line {line_number} has {len(cells)} values where {expected} are expected, so the "
            f"file {cause}. Correct the line or export the file again."
        )


def _check_line_lengths(path: Path, layout: Layout, table: pd.DataFrame) -> None:
    """Reject long rows, and short ones, which pandas pads with NaN like missing values."""
    count = layout.column_count
    is_suspect = table[count - 1].isna() | table.iloc[:, count:].notna().any(axis=1)
    if not (suspects := set(table.index[is_suspect].tolist())):
        return
    with open_text(path, layout.start) as file:
        for line_number, line in enumerate(file, layout.start + 1):
            if line_number in suspects and (
                layout.separator == " " or line.count(layout.separator) != count - 1
            ):
                _check_cell_count(line_number, split_cells(line, layout.separator), count)


def _check_thousands(path: Path, layout: Layout, table: pd.DataFrame) -> None:
    """Reject a table in which "1,020" may mean 1020, as no other cell shows a decimal mark."""
    examples: dict[int, str] = {}  # by column
    may_be_thousands: dict[int, bool] = {}
    has_hundreds = set()
    fractional = None
    for row_count, (line_number, cells) in enumerate(_iter_rows(path, layout), 1):
        for column, cell in enumerate(cells):
            if match := _GROUPED_THOUSANDS.fullmatch(cell):
                if column not in table:
                    continue
                examples.setdefault(column, f"line {line_number}, column {column + 1}: {cell!r}")
                # Positions such as 370,582 are common, so larger values need more evidence.
                is_small = match[2] == "," and len(match[1]) == 1
                may_be_thousands[column] = may_be_thousands.get(column, True) and is_small
            elif ("." in cell or "," in cell) and NUMBER.fullmatch(cell):
                return
            elif re.fullmatch(r"[-+]?[1-9]\d\d", cell):
                has_hundreds.add(column)
        if row_count >= _SAMPLE_ROW_COUNT:
            if fractional is None:
                fractional = {c for c in table if (abs(table[c] - table[c].round()) > 0).any()}
            if fractional <= examples.keys():
                break
    for column, example in examples.items():
        if column in has_hundreds or all(may_be_thousands.values()):
            raise InputError(
                f"{example} has either a thousands separator or a decimal mark. Export the table "
                "without thousands separators, or with another number of decimals than three."
            )


def _check_cells(path: Path, layout: Layout, numeric_columns: Sequence[int]) -> None:
    """Raise an `InputError` for the first row or cell that pandas cannot parse."""
    marks: dict[str, str] = {}
    for line_number, cells in _iter_rows(path, layout):
        _check_cell_count(line_number, cells, layout.column_count)
        for column in numeric_columns:
            cell = cells[column]
            if cell not in MISSING_VALUES and not NUMBER.fullmatch(cell):
                raise InputError(
                    f"line {line_number}, column {column + 1}: {cell[:40]!r} is not a number. "
                    "Write a plain number, or NaN for a missing one."
                )
            for mark in set(cell) & {".", ","}:
                marks.setdefault(mark, f"{cell!r} on line {line_number}")
        if len(marks) == 2:
            raise InputError(
                f"{marks['.']} and {marks[',']} differ in their decimal mark. "
                "Use one mark, and no thousands separator."
            )


def parse_rows(
    path: Path, layout: Layout, numeric_columns: Sequence[int], label_columns: Sequence[int] = ()
) -> pd.DataFrame:
    """Parse the data of a table, with a decimal point or a decimal comma.

    Args:
        path: The file.
        layout: Where its data start, and their separator.
        numeric_columns: The indices of the columns that must hold numbers.
        label_columns: The indices of the columns that hold labels, which may be numbers or text.

    Returns:
        The rows that are not blank, indexed by line number, with column indices as labels.

    Raises:
        InputError: A row has the wrong length, or a number is invalid or ambiguous.
    """
    first_cells = next(_iter_rows(path, layout))[1]
    dtypes = dict.fromkeys(label_columns, "category") | dict.fromkeys(numeric_columns, "float")
    # Numbers parse much faster than categories, so labels that start as integers try that first.
    integers = {
        n: "float"
        for n in label_columns
        if re.fullmatch(r"\d{1,9}", "".join(first_cells[n : n + 1]))
    }
    for attempt, decimal in itertools.product([dtypes | integers, dtypes][not integers :], ".,"):
        with open_text(path, layout.start) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # about unused columns
            try:
                table = pd.read_csv(
                    file,
                    sep=r"\s+" if layout.separator == " " else layout.separator,
                    names=range(max(layout.column_count, len(first_cells))),
                    dtype=attempt,
                    decimal=decimal,
                    na_values=list(MISSING_VALUES),
                    skipinitialspace=True,
                    skip_blank_lines=False,
                )
            except ValueError:
                continue
        table.index += layout.start + 1
        if table[numeric_columns[0]].hasnans:
            table = table.dropna(how="all")
        _check_line_lengths(path, layout, table)
        _check_thousands(path, layout, table[list(dict.fromkeys(numeric_columns))])
        return table
    _check_cells(path, layout, numeric_columns)
    raise InputError("the rows do not form one table. Check for stray quotation marks.")
