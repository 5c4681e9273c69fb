"""The first lines of a text table: its separator, its column labels and where its data start."""

import csv
import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from abm_swim.errors import InputError
from abm_swim.tables.columns import Choices, find_label, split_unit

MAX_BYTES = 1_000_000_000
HEADER_LINE_COUNT = 1000
SEPARATORS = (";", "\t", "|", " ", ",")  # the comma is last because it may be a decimal mark
MISSING_VALUES = frozenset(
    spelling
    for word in ("", "-", "NaN", "-NaN", "NA", "N/A", "null", "None", "#N/A", "#NUM!", "#DIV/0!")
    for spelling in (word, word.lower(), word.upper())
)
NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.ASCII)
_X_AND_Y = re.compile(r"(?i)(?=.*(?<![^\W_])x(?![^\W_]))(?=.*(?<![^\W_])y(?![^\W_]))")
type RoleGuesser = Callable[[str], str | None]


@dataclass
class Layout:
    """Where the data of a table start, and how its rows are split."""

    start: int  # the number of lines above the data
    separator: str  # a space stands for any run of white space
    column_count: int


def open_text(path: Path, skip: int = 0) -> TextIO:
    """Open a UTF-8 or UTF-16 file, after its first `skip` lines."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    text = path.open(encoding=encoding, errors="replace")
    for _ in range(skip):
        text.readline()
    return text


def read_first_lines(path: Path, other_format: str) -> list[str]:
    """Read the lines that may hold a header. `other_format` is the alternative to a table.

    Returns:
        Up to `HEADER_LINE_COUNT` lines.

    Raises:
        InputError: The file is empty, binary or larger than `MAX_BYTES`.
    """
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"the table has {size:,} bytes, and the limit is {MAX_BYTES:,}. Export a part of it."
        )
    with open_text(path) as file:
        lines = list(itertools.islice(file, HEADER_LINE_COUNT))
    if any("\0" in line for line in lines):
        raise InputError(
            f"the file is neither text nor {other_format}. Export it as text, such as CSV."
        )
    if not any(line.strip() for line in lines):
        raise InputError("the file is empty. Export it again.")
    return lines


def split_cells(line: str, separator: str) -> list[str]:
    """Split one line into stripped cells."""
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        cells = next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _drop_trailing_blanks(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _find_separator(line: str, header_line: str) -> str:
    """Return the separator that splits `line` into a row of data, or "" if none does."""
    best_separator, best_count = "", 1
    for separator in SEPARATORS:
        cells = split_cells(line, separator)
        number_count = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        word_count = sum(cell not in MISSING_VALUES for cell in cells) - number_count
        fits_header = number_count >= 3 and len(cells) == len(split_cells(header_line, separator))
        is_data = number_count >= 2 * word_count or fits_header
        if len(cells) >= 3 and number_count > best_count and is_data:
            best_separator, best_count = separator, number_count
    return best_separator


def detect_layout(lines: list[str], example_columns: str) -> Layout:
    """Find the first row of data. `example_columns` goes into the error message.

    Returns:
        The layout of the table.

    Raises:
        InputError: No line is a row of numbers.
    """
    header_line = ""
    for index, line in enumerate(lines):
        is_comment = re.match(r'[\s"]*[#%](?!DIV/0|N/A|NUM)', line)
        separator = "" if is_comment else _find_separator(line, header_line)
        # A title such as "Run 3 2024 12" is recognized by the column labels that follow it.
        following = [each for each in lines[index + 1 : index + 4] if _X_AND_Y.match(each)]
        if separator and (header_line or all(_find_separator(each, "") for each in following)):
            rows = [split_cells(each, separator) for each in lines[index : index + 200]]
            filled_count = max(len(_drop_trailing_blanks(cells)) for cells in rows)
            return Layout(index, separator, min(len(rows[0]), filled_count))
        if _X_AND_Y.match(line):
            header_line = line
    raise InputError(
        f"no row of numbers in lines 1 to {len(lines)}. Expected a table with a row for each "
        f"point, and columns such as {example_columns}."
    )


def _check_unit_row(cells: list[str], line_number: int) -> None:
    """Raise an `InputError` if the row below the labels is data with invalid cells, not units."""
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    if words and len(cells) - len(words) - cells.count("1") >= 2:  # 1 means dimensionless
        raise InputError(
            f"line {line_number}, column {cells.index(words[0]) + 1}: {words[0][:40]!r} is not a "
            "number. Write a plain number, or NaN for a missing one."
        )


def find_labels(
    lines: list[str], layout: Layout, guess_role: RoleGuesser, choices: Choices
) -> list[str]:
    """Find the column labels above the data, and join them to a row of units if one follows.

    Returns:
        The labels, or an empty list if the table has none.

    Raises:
        InputError: There are fewer labels than columns.
    """
    separator, column_count = layout.separator, layout.column_count
    rows = [(n, line.strip(" \n").lstrip("#% ")) for n, line in enumerate(lines[: layout.start], 1)]
    rows = [(n, line) for n, line in rows if line.strip(";,|\t")]
    unit_cells: list[str] = []
    unit_line_number = 0
    for line_number, line in reversed(rows):
        candidates = [
            split_cells(line, separator),
            re.split(r"\s{2,}", line),  # COMSOL pads labels that contain single spaces
            re.findall(r"\s*([^\]]+\])", line),  # PIVlab has spaces both in and between labels
            re.findall(r"[^\s\[(]+(?:\s*[\[(][^\])]*[\])])?(?:\s*@(?:\s*[^\s=]+=\S+)+)?", line),
            *(split_cells(line, other) for other in SEPARATORS),
        ]
        recognized = [
            _drop_trailing_blanks(cells)
            for cells in candidates
            if sum(guess_role(cell) in ("x", "y", "z", "u", "v") for cell in cells) >= 2
            or any(isinstance(name, str) and find_label(name, cells) for name in choices.values())
        ]
        if recognized:
            labels = min(recognized, key=lambda cells: abs(len(cells) - column_count))
            if len(labels) < column_count:
                raise InputError(
                    f"line {line_number} names {len(labels)} columns, but line {layout.start + 1} "
                    f"has {column_count} values. Name every column, and do not use commas both as "
                    "separators and as decimal marks."
                )
            _check_unit_row(unit_cells, unit_line_number)
            units = [unit.strip("[]() ") for unit in unit_cells] + [""] * len(labels)
            return [
                f"{label} [{unit}]" if unit and not split_unit(label)[1] else label
                for label, unit in zip(labels, units, strict=False)
            ]
        cells = _drop_trailing_blanks(candidates[0])
        unit_cells = cells if 2 <= len(cells) <= column_count else []
        unit_line_number = line_number
    last_cells = _drop_trailing_blanks(split_cells(rows[-1][1], separator)) if rows else []
    return last_cells if len(last_cells) == column_count else []
