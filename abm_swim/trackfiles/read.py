"""From any source of tracks to a Dataset: read, sort, calibrate and join."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.tables.columns import Choices, parse_choices
from abm_swim.tables.header import read_first_lines
from abm_swim.tables.sources import list_sources, name_source_in_errors
from abm_swim.tables.units import (
    calibrate_lengths,
    choose_unit,
    get_conversion_factor,
    parse_quantity,
    parse_speed_unit,
    parse_unit,
)
from abm_swim.trackfiles.dataset import build_dataset, join_track_tables
from abm_swim.trackfiles.indexing import SortedTracks, build_time_axis, sort_points
from abm_swim.trackfiles.table import RawTracks, read_dataframe, read_table
from abm_swim.trackfiles.trackmate import read_trackmate_xml

type SingleSource = str | os.PathLike[str] | pd.DataFrame


def read_tracks(
    source: SingleSource | Sequence[SingleSource],
    *,
    variables: Choices | str | None = None,
    scale: str | float | None = None,
    frame_interval: str | float | None = None,
    length_unit: str = "",
    time_unit: str = "",
    y_axis: str = "up",
    units: str = "",
) -> xr.Dataset:
    """Read measured tracks, as a Dataset that `sw.analysis` and `sw.plots` treat like a recording.

    Args:
        source: A text table with a row for each point (TrackMate, trackpy, ImageJ's tracking
            plug-ins, or any with a track, a time or frame, and coordinates), a TrackMate XML
            file or a DataFrame. In a list, or a pattern such as `movies/*.csv`, each source is a
            group named after its file.
        variables: Labels for the columns that are not recognized, as in `{"track": "cell"}` or
            "track=cell". The keys are track, t, frame, x, y, z, parent, group and replica.
            Unnamed columns count from 1, and None ignores a column.
        scale: The length of a pixel, such as "1.3 µm". It applies to z too.
        frame_interval: The time between frames, such as "70 ms" or "1/14.2 s". It multiplies the
            frame numbers, replaces any other times, and gives a result in seconds.
        length_unit: The unit of the coordinates where the source states none.
        time_unit: The unit of the times where the source states none.
        y_axis: Where the source's y points. "down", as in an image, negates y.
        units: A length to convert to, or a length and a time written as a speed: "µm/s".

    Returns:
        `position` and `heading` by time, swimmer and axis, and each track's `start_time` and
        `duration`. Positions are NaN outside a track and in its gaps, and the heading points to
        the track's next position. A constant z is dropped. A track ends where it divides, and
        `parent` is the swimmer that each daughter came from, or −1. `track` is the source's own
        label, which TrackMate gives to a whole lineage. Large data are stored by point and
        expanded only where you access the values. Rows without a track or a position are skipped,
        and counted in the attribute `skipped_row_count`.

    Raises:
        InputError: The source is empty, truncated or ambiguous, or an option contradicts it.
    """
    _validate_y_axis(y_axis)
    sources = list_sources(source)
    parts = _read_sources(sources, parse_choices(variables), frame_interval is not None)
    positions = np.concatenate([part.positions for part in parts])
    if positions.shape[1] == 3 and not np.ptp(positions[:, 2]):
        positions = np.ascontiguousarray(positions[:, :2])
    distinct_times = np.unique(np.concatenate([part.times for part in parts]))
    times, frames = build_time_axis(distinct_times)
    frame_index = np.concatenate(
        [frames[np.searchsorted(distinct_times, part.times)][part.time_index] for part in parts]
    )
    with name_source_in_errors(sources[0]):
        pixel = None if scale is None else parse_quantity(scale, "length", "scale", True)
        axis_units = {axis: parts[0].units[axis] for axis in "xyz"[: positions.shape[1]]}
        factors, length_unit = calibrate_lengths(axis_units, length_unit, pixel)
        time_factor, time_unit = _calibrate_times(
            distinct_times, parts[0].units["t"], time_unit, frame_interval
        )
        if units:
            owner, advice = f"units={units!r}", "Give scale and frame_interval, with their units."
            target_length, target_time = parse_speed_unit(units, "units")
            if target_time == "frame" and "frame" not in units.lower():  # only a length
                target_time = time_unit
            positions *= get_conversion_factor(length_unit, target_length, owner, advice)
            time_factor *= get_conversion_factor(time_unit, target_time, owner, advice)
            length_unit, time_unit = target_length, target_time
    factors["y"] *= -1 if y_axis == "down" else 1
    for column, factor in zip(positions.T, factors.values(), strict=True):
        column *= factor
    attrs = {"length_unit": length_unit, "time_unit": time_unit}
    table = join_track_tables(parts, sources)
    return build_dataset(table, times * time_factor, frame_index, positions, attrs).assign_attrs(
        source_format=", ".join(dict.fromkeys(part.format for part in parts)),
        skipped_row_count=sum(part.skipped_row_count for part in parts),
    )


def _read_sources(
    sources: Sequence[object], choices: Choices, has_frame_interval: bool
) -> list[SortedTracks]:
    parts = []
    for source in sources:
        with name_source_in_errors(source):
            raw = _read_source(source, choices)
            parts.append(sort_points(raw, _choose_time_role(raw, has_frame_interval)))
            if parts[-1].units != parts[0].units:
                raise InputError(
                    f"its axes and units, {parts[-1].units}, differ from those of the first "
                    f"source, {parts[0].units}. Export all alike, or read them separately."
                )
    return parts


def _validate_y_axis(y_axis: str) -> None:
    if y_axis not in ("up", "down"):
        raise make_unknown_name_error("y_axis", y_axis, ("up", "down"))


def _read_source(source: object, choices: Choices) -> RawTracks:
    if isinstance(source, pd.DataFrame):
        return read_dataframe(source, choices)
    if not isinstance(source, str | os.PathLike):
        raise InputError("expected a path, a DataFrame or a list of them.")
    path = Path(source).expanduser()
    lines = read_first_lines(path, "TrackMate XML")
    if "".join(lines[:10]).lstrip().startswith("<"):
        return read_trackmate_xml(path)
    return read_table(path, lines, choices)


def _choose_time_role(raw: RawTracks, has_frame_interval: bool) -> str:
    has_times = "t" in raw.table and raw.table["t"].notna().any()
    return "frame" if "frame" in raw.table and (has_frame_interval or not has_times) else "t"


def _calibrate_times(
    times: np.ndarray, stated_unit: str, time_unit: str, frame_interval: str | float | None
) -> tuple[float, str]:
    """Return the factor for `times`, and the resulting unit."""
    given_unit = parse_unit(time_unit, "time", "time_unit")
    if frame_interval is None:
        return 1.0, choose_unit([stated_unit], given_unit, "time_unit", "")
    if stated_unit not in ("", "frame") or (times != times.round()).any():
        raise InputError(
            f"frame_interval is for frame numbers, but t is in {stated_unit or 'fractions'}. Leave "
            "it out, or if t does count frames, use variables={'frame': 't'}."
        )
    magnitude, unit = parse_quantity(frame_interval, "time", "frame_interval", True)
    if not (unit := unit or given_unit):
        return magnitude, ""
    return magnitude * get_conversion_factor(unit, "s", "frame_interval", "Give a time."), "s"
