"""Reading tracks from a text table or a DataFrame that has one row for each point."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from abm_swim.errors import InputError
from abm_swim.tables.columns import (
    POSITION_NAMES,
    Choices,
    assign_roles,
    make_labels_unique,
    normalize_name,
    require_roles,
    split_unit,
)
from abm_swim.tables.header import detect_layout, find_labels
from abm_swim.tables.rows import parse_rows

NUMERIC_ROLES = ("x", "y", "z", "t", "frame")
LABEL_ROLES = ("track", "parent", "group", "replica")

# Names are compared as `normalize_name` returns them.
_NAMES = {
    **{a: f"{POSITION_NAMES} centroid{{a}} {{a}}centroid".format(a=a) for a in "xyz"},
    "t": "t time positiont post timestamp",
    "frame": "frame frames frameno framenumber frameid frameindex slice slicen slicenº sliceno",
    "track": "track trackid trackn tracknº trackno tracknr tracknumber tid trajectory "
    "trajectoryid trajid particle particleid swimmer",
    "parent": "parent parentid parenttrackid",
    "group": "group",
    "replica": "replica",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
# In order of precedence. Beside a column such as TRACK_ID, these identify a spot and not a track.
_FALLBACK_TRACK_NAMES = ("cellid", "objectid", "id", "cell", "object", "label")
_FORMATS = {
    "TrackMate": ({"trackid", "spotid"}, {"trackid", "positiont"}),
    "trackpy": ({"particle", "frame"},),
    "Manual Tracking": ({"trackn", "slicen"},),
    "MTrackJ": ({"tid", "pid"},),
    "MosaicSuite": ({"trajectory", "m0"},),
}


@dataclass
class RawTracks:
    """The points of one source, in its own order and units.

    Attributes:
        table: A column for each role. A column `segment`, if present, identifies the tracks, and
            `track` then names their lineage.
        units: The unit that the source states for each numeric role.
        format: The program that wrote the source.
        row_noun: What the index of `table` counts, for error messages.
    """

    table: pd.DataFrame
    units: dict[str, str]
    format: str
    row_noun: str


def _guess_role(label: str) -> str | None:
    return _ROLES.get(normalize_name(label))


def _assign_columns(labels: Sequence[str], choices: Choices) -> dict[str, list[int]]:
    """Return the indices of each role's columns. trackpy writes the label `frame` twice."""
    unique_labels = make_labels_unique(labels)
    guesses = {label: _guess_role(label) for label in labels if label}
    if "track" not in guesses.values():
        names = {normalize_name(label): label for label in guesses}
        if fallbacks := [names[name] for name in _FALLBACK_TRACK_NAMES if name in names]:
            guesses[fallbacks[0]] = "track"
    guesses = {**dict.fromkeys(unique_labels), **guesses}
    assigned = assign_roles(guesses, choices, (*NUMERIC_ROLES, *LABEL_ROLES))
    require_roles(assigned, ("track", "x", "y", "frame" if "frame" in assigned else "t"), labels)
    return {
        role: [i for i in range(len(labels)) if label in (labels[i], unique_labels[i])]
        for role, label in assigned.items()
    }


def _select_columns(
    table: pd.DataFrame, labels: Sequence[str], columns: dict[str, list[int]], row_noun: str
) -> RawTracks:
    for role, (first, *repeats) in columns.items():
        if not all(table.iloc[:, first].equals(table.iloc[:, index]) for index in repeats):
            raise InputError(
                f"several columns are named {labels[first]}, and their values differ. "
                f"Choose with variables={{{role!r}: {make_labels_unique(labels)[first]!r}}}."
            )
    names = set(map(normalize_name, labels))
    programs = [name for name, sets in _FORMATS.items() if any(each <= names for each in sets)]
    selected = table.iloc[:, [indices[0] for indices in columns.values()]]
    units = {role: split_unit(labels[indices[0]])[1] for role, indices in columns.items()}
    return RawTracks(
        selected.set_axis(list(columns), axis=1), units, [*programs, "table"][0], row_noun
    )


def read_table(path: Path, lines: list[str], choices: Choices) -> RawTracks:
    """Read a text table whose first lines are `lines`."""
    layout = detect_layout(lines, "track, frame, x, y")
    labels = find_labels(lines, layout, _guess_role, choices)
    labels = labels or [str(n + 1) for n in range(layout.column_count)]
    layout.column_count = len(labels)
    columns = _assign_columns(labels, choices)
    numeric, categorical = (
        [index for role in roles for index in columns.get(role, ())]
        for roles in (NUMERIC_ROLES, LABEL_ROLES)
    )
    return _select_columns(parse_rows(path, layout, numeric, categorical), labels, columns, "line")


def read_dataframe(table: pd.DataFrame, choices: Choices) -> RawTracks:
    """Read a DataFrame, whose named index levels count as columns.

    Returns:
        The points. Datetimes and timedeltas become seconds.

    Raises:
        InputError: A coordinate or a time is not numeric.
    """
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    labels = [str(name) for name in table.columns]
    raw = _select_columns(table, labels, _assign_columns(labels, choices), "row")
    for role in raw.table.columns.intersection(NUMERIC_ROLES):
        values = raw.table[role]
        if values.dtype.kind in "mM":
            values = values - values.min() if values.dtype.kind == "M" else values
            values, raw.units[role] = values.dt.total_seconds(), "s"
        try:
            raw.table[role] = values.astype(float)
        except (ValueError, TypeError) as error:
            raise InputError(f"the column for {role} must hold numbers ({error}).") from None
    return raw
