"""A (time, swimmer, axis) variable that stores only the points that exist.

Measured tracks are short compared with their movie, so a dense array would be mostly NaN.
`RaggedArray` is an xarray backend array: selections stay lazy, and values are expanded on access.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from abm_swim.support.limits import require_memory

DIMS = ("time", "swimmer", "axis")
type Key = tuple[int | np.integer | slice | np.ndarray, ...]


class Points(NamedTuple):
    """The finite entries of a variable, sorted by swimmer and then by time."""

    swimmer_index: np.ndarray
    frame_index: np.ndarray
    values: np.ndarray  # [point, axis]

    def select(self, rows: np.ndarray) -> Points:
        """Return the points that a boolean mask or an index array selects."""
        return Points(*(array[rows] for array in self))


def concatenate_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return `counts[i]` consecutive integers from `starts[i]`, for each i in turn."""
    return np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)


def _expand_key(key: Key, shape: tuple[int, ...]) -> list[np.ndarray]:
    return [
        np.arange(*part.indices(size)) if isinstance(part, slice) else np.atleast_1d(part) % size
        for part, size in zip(key, shape, strict=True)
    ]


@dataclass(eq=False)
class RaggedArray(BackendArray):
    """Positions stored by point, or the headings that follow from them.

    Attributes:
        shape: The numbers of frames, swimmers and axes.
        offsets: The first row of each swimmer, followed by the row count.
        frame_index: The frame of each row.
        positions: The coordinates of each row.
        as_headings: Return the unit vector to the next point of the track, not the position.
    """

    shape: tuple[int, int, int]
    offsets: np.ndarray
    frame_index: np.ndarray
    positions: np.ndarray
    as_headings: bool = False
    dtype = np.dtype(float)

    def make_variable(self, attrs: dict[str, str]) -> xr.Variable:
        """Wrap the array in a lazily indexed variable."""
        return xr.Variable(DIMS, indexing.LazilyIndexedArray(self), attrs)

    def select_points(self, key: Key) -> Points:
        """Return the points within an outer index whose frames are strictly increasing."""
        frames, swimmers, axes = _expand_key(key, self.shape)
        starts, ends = self.offsets[swimmers], self.offsets[swimmers + 1]
        counts = ends - starts
        swimmer_index = np.repeat(np.arange(len(swimmers)), counts)
        rows = concatenate_ranges(starts, counts)
        frame_index = self.frame_index[rows]
        if len(frames) < self.shape[0]:
            selected = np.isin(frame_index, frames)
            rows, swimmer_index = rows[selected], swimmer_index[selected]
            frame_index = np.searchsorted(frames, frame_index[selected])
        values = self.positions.take(rows, axis=0)
        if not self.as_headings:
            return Points(swimmer_index, frame_index, values.take(axes, axis=1))
        steps = self.positions[np.minimum(rows + 1, ends[swimmer_index] - 1)] - values
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        moved = lengths[:, 0] > 0
        headings = steps[moved] / lengths[moved]
        return Points(swimmer_index[moved], frame_index[moved], headings.take(axes, axis=1))

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read_dense)

    def _read_dense(self, key: Key) -> np.ndarray:
        frames, swimmers, axes = _expand_key(key, self.shape)
        require_memory(
            16.0 * len(frames) * len(swimmers) * len(axes),
            f"An array of {len(frames):,} frames by {len(swimmers):,} tracks",
            "Select fewer with isel(), or use sw.analysis and sw.export_tracks, which need none.",
        )
        distinct_frames, frame_order = np.unique(frames, return_inverse=True)
        points = self.select_points((distinct_frames, swimmers, axes))
        dense = np.full((len(distinct_frames), len(swimmers), len(axes)), np.nan)
        dense[points.frame_index, points.swimmer_index] = points.values
        is_scalar = [isinstance(part, int | np.integer) for part in key]
        return dense[frame_order].squeeze(tuple(np.flatnonzero(is_scalar)))


def get_ragged_source(variable: xr.Variable) -> tuple[RaggedArray, Key] | None:
    """Return the array and the selection behind `variable`, or None if it is not ragged."""
    lazy = variable._data  # xarray has no public accessor that leaves the data unloaded
    if not isinstance(lazy, indexing.LazilyIndexedArray) or variable.dims != DIMS:
        return None
    if not isinstance(lazy.array, RaggedArray):
        return None
    frames = _expand_key(lazy.key.tuple, lazy.array.shape)[0]
    return (lazy.array, lazy.key.tuple) if (np.diff(frames) > 0).all() else None


def get_points(variable: xr.Variable) -> Points:
    """Return the finite points of a dense or ragged variable over time, swimmer and axis."""
    if source := get_ragged_source(variable):
        return source[0].select_points(source[1])
    dense = variable.compute().transpose("swimmer", "time", "axis").to_numpy()
    exists = np.logical_and.reduce([np.isfinite(dense[..., i]) for i in range(dense.shape[2])])
    swimmer_index, frame_index = np.nonzero(exists)
    values = dense.reshape(-1, dense.shape[2]) if exists.all() else dense[exists]
    return Points(swimmer_index, frame_index, np.ascontiguousarray(values, dtype=float))
