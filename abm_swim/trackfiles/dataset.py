"""Labelling sorted points as the Dataset that a recording has."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from abm_swim.analysis.estimates import DEFAULT_GROUP
from abm_swim.tables.ragged import RaggedArray
from abm_swim.trackfiles.indexing import SortedTracks

MAX_DENSE_BYTES = 4 * 2**20  # larger positions stay ragged


def join_track_tables(parts: Sequence[SortedTracks], sources: Sequence[object]) -> pd.DataFrame:
    """Concatenate the tables of tracks, with the name of its source as each one's default group."""
    paths = [
        Path(source if isinstance(source, str | os.PathLike) else f"table {number}")
        for number, source in enumerate(sources, 1)
    ]
    stems_differ = len({path.stem for path in paths}) == len(paths)
    tables, track_count, replica_count = [], 0, 0
    for part, path in zip(parts, paths, strict=True):
        table = part.tracks.copy()
        if "group" not in table:
            table["group"] = (
                (path.stem if stems_differ else str(path)) if paths[1:] else DEFAULT_GROUP
            )
        if "replica" in table:
            table["replica"] = replica_count + pd.factorize(table["replica"])[0]
            replica_count = table["replica"].max() + 1
        table["parent_index"] += track_count * (table["parent_index"] >= 0)
        track_count += len(table)
        tables.append(table)
    return pd.concat(tables, join="inner", ignore_index=True)


def build_dataset(
    tracks: pd.DataFrame,
    times: np.ndarray,
    frame_index: np.ndarray,
    positions: np.ndarray,
    attrs: dict[str, str],
) -> xr.Dataset:
    """Label sorted points as a recording. `tracks` is the result of `join_track_tables`."""
    labels = tracks["track"].infer_objects()
    are_integers = labels.dtype.kind == "i"
    keeps_ids = are_integers and labels.is_unique and labels.min() >= 0
    ids = labels.to_numpy() if keeps_ids else np.arange(len(tracks))
    group_names = [str(name) for name in tracks["group"].unique()]
    length_attrs, time_attrs = {"units": attrs["length_unit"]}, {"units": attrs["time_unit"]}
    dims = positions.shape[1]
    coords = {
        "time": ("time", times, time_attrs),
        "swimmer": ids,
        "axis": list("xyz"[:dims]),
        "group": ("swimmer", tracks["group"].to_numpy(str), {"names": json.dumps(group_names)}),
        "parent": ("swimmer", np.append(ids, -1)[tracks["parent_index"]]),
        "track": ("swimmer", labels.to_numpy(None if are_integers else str)),
    }
    if "replica" in tracks:
        coords["replica"] = ("swimmer", tracks["replica"].to_numpy())
    offsets = np.append(0, tracks["point_count"].cumsum())
    storage = (len(times), len(tracks), dims), offsets, frame_index, positions
    starts, ends = times[frame_index[offsets[:-1]]], times[frame_index[offsets[1:] - 1]]
    variables = {
        "position": RaggedArray(*storage).make_variable(length_attrs),
        "heading": RaggedArray(*storage, as_headings=True).make_variable({}),
        "start_time": ("swimmer", starts, time_attrs),
        "duration": ("swimmer", ends - starts, time_attrs),
    }
    low, high = np.array([(column.min(), column.max()) for column in positions.T]).T
    padding = (low == high) * ((high - low).max() or 1) / 2
    scene = {"low": (low - padding).tolist(), "high": (high + padding).tolist()}
    scene |= {"edges": ["open"] * dims, "solids": [], "target": [0] * 4, "groups": group_names}
    data = xr.Dataset(variables, coords, attrs | {"scene": json.dumps(scene)})
    data.attrs["dt"] = float(np.median(np.diff(times)))
    return data.load() if data["position"].nbytes <= MAX_DENSE_BYTES else data
