"""Exporting tracks as a CSV table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.results.netcdf import load
from abm_swim.support.files import escape_csv_formula, write_atomically
from abm_swim.tables.ragged import get_points, get_ragged_source

CHUNK_ROW_COUNT = 50_000


def export_tracks(
    tracks: xr.Dataset | str | Path, path: str | Path, overwrite: bool = False
) -> None:
    """Write tracks as CSV, with a row for each swimmer at each time at which it has a position.

    Args:
        tracks: A recording or measured tracks, or the path of a NetCDF file that holds them.
        path: The CSV file.
        overwrite: Replace the file if it exists.

    Raises:
        InputError: `tracks` has no positions, or `path` exists.
    """
    data = tracks if isinstance(tracks, xr.Dataset) else load(tracks)
    if "position" not in data:
        raise InputError(
            f"These results have no positions, only {', '.join(map(str, data))}. "
            "Export the result of sw.record or sw.evaluate."
        )
    names = [name for name in data if "time" in data[name].dims or name in ("position", "heading")]
    data = data[names]
    if missing_dims := [dim for dim in ("time", "swimmer") if dim not in data.dims]:
        data = data.expand_dims(missing_dims)
    with write_atomically(path, overwrite) as temporary, temporary.open("wb") as file:
        for index, chunk in enumerate(_iter_chunks(data)):
            table = _build_table(chunk.compute())
            table.to_csv(file, index=False, header=not index, lineterminator="\n")


def _iter_chunks(data: xr.Dataset) -> Iterator[xr.Dataset]:
    """Yield ranges of frames. Those of ragged tracks hold only the swimmers that appear in them."""
    position = data["position"].variable
    points = get_points(position) if get_ragged_source(position) else None
    swimmer_count = data.sizes["swimmer"]
    if points is not None:
        swimmer_count = int(np.bincount(points.frame_index).max(initial=0))
    step = max(1, CHUNK_ROW_COUNT // max(1, swimmer_count))
    for start in range(0, max(1, data.sizes["time"]), step):
        chunk = data.isel(time=slice(start, start + step))
        if points is not None:
            in_chunk = (points.frame_index >= start) & (points.frame_index < start + step)
            chunk = chunk.isel(swimmer=np.unique(points.swimmer_index[in_chunk]))
        yield chunk


def _build_table(data: xr.Dataset) -> pd.DataFrame:
    columns = {"time": data["time"], "swimmer": data["swimmer"]}
    if "group" in data.coords:
        escape = np.vectorize(escape_csv_formula, [object])
        columns["group"] = data["group"].copy(data=escape(data["group"].values))
    columns |= {name: data[name] for name in ("replica", "parent") if name in data.coords}
    for name, values in data.items():
        if "axis" in values.dims:
            prefix = "" if name == "position" else f"{name}_"
            columns |= {prefix + axis: values.sel(axis=axis) for axis in data["axis"].values}
        else:
            columns[str(name)] = values
    sizes = {dim: data.sizes[dim] for dim in ("time", "swimmer")}
    exists = data["position"].notnull().any("axis").variable.set_dims(sizes).values
    return pd.DataFrame(
        {
            escape_csv_formula(name): column.variable.set_dims(sizes).values[exists]
            for name, column in columns.items()
        }
    )
