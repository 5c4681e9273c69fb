"""Reading a text table that has one row for each grid point."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.dialects import Header, parse_header, read_tecplot_blocks
from abm_swim.flowfiles.grid import check_point_count
from abm_swim.flowfiles.roles import AXES, FLOW, RawField, assign_field_roles, guess_role
from abm_swim.tables.columns import Choices, make_labels_unique, split_unit
from abm_swim.tables.header import detect_layout, read_first_lines
from abm_swim.tables.rows import parse_rows

_MAX_FLAG_CODE = 3  # the largest that PIV programs write
_COMSOL_TIME = re.compile(r"(?i)(.*@.*?)\bt=([-+]?[\d.]+(?:e[-+]?\d+)?)(.*)")


def _infer_flag_columns(table: pd.DataFrame) -> dict[str, int]:
    """Infer the roles of columns 5 and 6 after an unnamed x, y, u, v from their values.

    Returns:
        The column index of each flag.

    Raises:
        InputError: The values fit no known program.
    """
    coded = [n for n in table.columns[4:6] if table[n].isin(range(-9, _MAX_FLAG_CODE + 1)).all()]
    if table.shape[1] == 6 and 5 in coded:  # OpenPIV: flags or a signal-to-noise ratio, then mask
        return {"flags": 4, "mask": 5} if 4 in coded else {"flags": 5}
    if 4 not in coded:
        if table.shape[1] <= 5:  # no fifth column, or a signal-to-noise ratio
            return {}
    elif (table[4] < 0).any():
        return {"chc": 4}
    elif table[2][table[4] == 0].isna().all():  # PIVlab's type 0 is always written as NaN
        return {"type": 4}
    elif (table[4][table[2].notna()] == 0).mean() > 0.5:
        return {"flags": 4}
    raise InputError(
        f"the meaning of the {table.shape[1]} unnamed columns is ambiguous. Add a header line "
        "such as 'x y z u v w', or 'x y u v flags' if 1 marks a bad vector, or 'x y u v valid' "
        "if 1 marks a good one."
    )


def _group_columns_by_time(labels: Sequence[str]) -> tuple[dict[str, list[int]], list[float]]:
    """Join the columns that COMSOL writes for one expression: `u @ t=0`, `u @ t=0.5` and so on.

    Returns:
        The column indices for each label, and the times, which are empty for a steady table.

    Raises:
        InputError: The expressions have different times.
    """
    columns: dict[str, list[int]] = {}
    times: dict[str, list[float]] = {}
    for index, label in enumerate(labels):
        if match := _COMSOL_TIME.fullmatch(label):
            label = (match[1] + match[3]).rstrip(" ,;@")
            times.setdefault(label, []).append(float(match[2]))
        columns.setdefault(label, []).append(index)
    if len(set(map(tuple, times.values()))) > 1:
        raise InputError(f"{', '.join(times)} have different times. Export them at the same times.")
    return columns, next(iter(times.values()), [])


def _assign_columns(
    labels: list[str], by_position: bool, choices: Choices, components: Sequence[str]
) -> dict[str, str]:
    guesses = {label: guess_role(label) for label in labels}
    names = {split_unit(label)[0]: label for label in labels}
    if "T" in names and "x" in names:  # an upper-case T among lower-case names is the temperature
        guesses[names["T"]] = None
    if by_position and (components == FLOW or len(labels) == 3):
        guesses.update(zip(labels, ("x", "y", *components[:2]), strict=False))
    return assign_field_roles(guesses, choices, components)


def _check_row_count(header: Header, table: pd.DataFrame) -> None:
    if header.row_count not in (None, len(table)):
        raise InputError(
            f"the header declares {header.row_count:,} rows, but there are {len(table):,} up to "
            f"line {table.index[-1]}, so the file is truncated or was edited. Export it again."
        )


def read_table(path: Path, choices: Choices, components: Sequence[str]) -> RawField:
    """Read the columns of a table, by role."""
    lines = read_first_lines(path, "NetCDF nor VTK")
    if blocks := read_tecplot_blocks(path, lines):
        header, table = blocks
    else:
        layout = detect_layout(lines, "x, y, u, v")
        header = parse_header(lines, layout, choices)
        layout.column_count = len(header.labels) or layout.column_count
        check_point_count(header.row_count or 0)
    labels = header.labels or [str(n + 1) for n in range(layout.column_count)]
    indices, times = _group_columns_by_time(make_labels_unique(labels))
    by_position = not header.labels and not choices.keys() & {*AXES, *components}
    assigned = _assign_columns(list(indices), by_position, choices, components)
    columns = {role: indices[label] for role, label in assigned.items()}
    if not blocks:
        used = [index for each in columns.values() for index in each]
        table = parse_rows(path, layout, used if header.labels else range(len(labels)))
    if by_position and not choices:
        flags = _infer_flag_columns(table.iloc[:, : len(labels)])
        columns |= {role: [index] for role, index in flags.items()}
    _check_row_count(header, table)

    ignored = {}
    if "flags" in columns and "flags" not in choices:
        codes = table[columns["flags"]].to_numpy()
        if codes.min() > _MAX_FLAG_CODE:  # a bit field of unknown meaning, which is never 0
            ignored["ignored_column"] = labels[columns.pop("flags")[0]]

    arrays: dict[str, xr.Variable] = {}
    if times:
        arrays["t"] = xr.Variable("time", times, {"units": "s"})
    for role, each in columns.items():
        attrs = {"units": split_unit(labels[each[0]].partition(" @")[0])[1]}
        variable = xr.Variable(("row", "time"), table[each].to_numpy(), attrs)
        arrays[role] = variable if each[1:] else variable.squeeze("time")
    raw = RawField(arrays, header.format)
    raw.attrs.update(ignored)
    raw.line_numbers = None if blocks or times[1:] else table.index.to_numpy()
    raw.zero_is_missing = header.format == "DaVis" and components == FLOW
    if header.format == "PIVlab":  # calibration can reverse y, and the file does not record that
        raw.y_axis = "down" if arrays["y"].attrs["units"].lower() == "px" else "unknown"
    return raw
