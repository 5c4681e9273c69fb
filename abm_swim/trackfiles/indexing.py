"""Sorting points into tracks, and their times into frames."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_swim.errors import InputError
from abm_swim.tables.units import parse_unit
from abm_swim.trackfiles.table import RawTracks

MAX_FRAME_COUNT = 10_000_000
TIME_TOLERANCE = 0.2  # of a frame interval: files round their times, and cameras have jitter
MIN_ROUNDED_INTERVAL = 5  # integer times with shorter steps count frames, and are exact


@dataclass
class SortedTracks:
    """The points of one source, sorted by track and then by time."""

    tracks: pd.DataFrame  # a row each: track, point_count, parent_index, perhaps group and replica
    times: np.ndarray  # distinct and increasing
    time_index: np.ndarray  # of each point
    positions: np.ndarray  # [point, axis]
    units: dict[str, str]  # normalized, for t and each axis
    format: str
    skipped_row_count: int


def _factorize_labels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each row, −1 if blank, and the sorted labels, as integers if all are."""
    codes, labels = pd.factorize(column)
    labels = pd.Index(np.asarray(labels))
    if labels.dtype.kind not in "iuf":
        labels = labels.astype(str).str.strip()
    numbers = pd.to_numeric(labels, errors="coerce")
    if ((numbers % 1 == 0) & (abs(numbers) < 2**63)).all():
        labels = numbers.astype(np.int64)
    sorted_codes, labels = pd.factorize(labels, sort=True)
    return np.append(sorted_codes, -1)[codes], labels


def _select_valid_rows(raw: RawTracks, time_role: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows that have a track and a position, and the axes that have values."""
    table = raw.table
    axes = ["x", "y", "z"] if "z" in table and table["z"].notna().any() else ["x", "y"]
    is_valid = table["track"].notna().to_numpy()
    for axis in axes:
        is_valid = is_valid & np.isfinite(table[axis].to_numpy())
    table = table if is_valid.all() else table[is_valid]
    if not (has_time := np.isfinite(table[time_role].to_numpy())).all():
        raise InputError(
            f"{raw.row_noun} {table.index[has_time.argmin()]:.0f} has a position but no "
            f"{time_role}. Give it one, or remove it."
        )
    return table, axes


def _index_tracks(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the track index of each row, and a table with the labels and parent of each track."""
    context = [role for role in ("group", "replica") if role in table]
    id_role = "segment" if "segment" in table else "track"
    roles = dict.fromkeys([*context, "track", id_role, *({"parent"} & set(table))])
    factorized = {role: _factorize_labels(table[role]) for role in roles}
    first_role, *other_roles = dict.fromkeys([*context, "track", id_role])
    track_index = factorized[first_role][0]
    for codes, labels in (factorized[role] for role in other_roles):
        track_index = pd.factorize(track_index * (len(labels) + 1) + codes, sort=True)[0]
    point_counts = np.bincount(track_index)
    rows = np.empty(len(point_counts), dtype=int)
    rows[track_index] = np.arange(len(table))  # any row of each track
    tracks = pd.DataFrame({"point_count": point_counts, "parent_index": -1})
    for role, (codes, labels) in factorized.items():
        tracks[role] = np.append(labels.to_numpy(object), "")[codes[rows]]
    if "parent" in tracks:
        ids, parents = (
            pd.MultiIndex.from_frame(tracks[[*context, role]].astype(str))
            for role in (id_role, "parent")
        )
        parent_index = ids.get_indexer(parents)
        tracks["parent_index"] = np.where(parent_index == tracks.index, -1, parent_index)
    return track_index, tracks


def _check_for_summary_row(tracks: pd.DataFrame) -> None:
    """Reject a row such as a spreadsheet's "Total", which would count as a track of one point."""
    for label in tracks["track"][tracks["point_count"] == 1]:
        if str(label).lower().rstrip(":") in ("total", "sum", "mean", "average"):
            raise InputError(f"the row {label!r} is a summary, and not a point. Remove it.")


def sort_points(raw: RawTracks, time_role: str) -> SortedTracks:
    """Sort the points of one source, by the times in the column `time_role`.

    Returns:
        The tracks, without the rows that lack a track or a position.

    Raises:
        InputError: No track has two points, or one has two points at the same time.
    """
    table, axes = _select_valid_rows(raw, time_role)
    track_index, tracks = _index_tracks(table)
    if not (tracks["point_count"] > 1).any():
        raise InputError(
            "no track has two points with positions. Link the spots into tracks first, or name "
            "the column that identifies them with variables={'track': NAME}."
        )
    _check_for_summary_row(tracks)
    time_index, times = pd.factorize(table[time_role].to_numpy(), sort=True)
    keys = track_index * len(times) + time_index
    order: np.ndarray | slice = slice(None)
    if not (keys[1:] > keys[:-1]).all():
        order = np.argsort(keys)
        if (is_repeat := np.diff(keys[order]) == 0).any():
            first, second = np.sort(order[is_repeat.argmax() :][:2])
            raise InputError(
                f"track {tracks['track'][track_index[first]]} has two points at {time_role} = "
                f"{times[time_index[first]]:g}, in {raw.row_noun}s {table.index[first]:.0f} and "
                f"{table.index[second]:.0f}. If the table holds several movies, name the column "
                "that distinguishes them with variables={'group': NAME}. If the track divides, "
                "read TrackMate's XML file, or give each daughter a track of its own."
            )
    positions = np.stack([table[axis].to_numpy()[order] for axis in axes], axis=1)
    units = {axis: parse_unit(raw.units[axis], "length", axis) for axis in axes}
    units["t"] = "frame" if time_role == "frame" else parse_unit(raw.units["t"], "time", "t")
    skipped_row_count = len(raw.table) - len(table)
    return SortedTracks(
        tracks, times, time_index[order], positions, units, raw.format, skipped_row_count
    )


def build_time_axis(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place distinct, increasing times on an evenly spaced axis that includes the empty frames.

    Returns:
        The axis, and the index in it of each time. Irregular times are their own axis.
    """
    steps = np.diff(times)
    is_new_frame = steps > 1e-6 * np.median(steps[steps > 1e-12 * np.abs(times).max()])
    frames = times[np.append(True, is_new_frame)]
    steps = np.diff(frames)
    if (steps == steps.round()).all() and steps.min() < MIN_ROUNDED_INTERVAL:
        interval = np.gcd.reduce(steps.astype(np.int64))
    else:
        interval = steps[steps < 1.5 * steps.min()].mean()
    frame_index = np.append(0, (steps / interval).round().cumsum())
    merged_index = np.append(0, is_new_frame.cumsum())
    if frame_index[-1] < MAX_FRAME_COUNT:
        frame_index = frame_index.astype(int)
        axis, interval = np.linspace(frames[0], frames[-1], frame_index[-1] + 1, retstep=True)
        if np.abs(axis[frame_index] - frames).max() <= TIME_TOLERANCE * interval:
            return axis, frame_index[merged_index]
    return frames, merged_index
