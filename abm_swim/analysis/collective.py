"""Statistics of the swimmers that exist at the same time: alignment, structure and clusters.

Each function takes all groups together, and each replica separately. Select a group or a range of
times first, as in `tracks.isel(swimmer=tracks["group"] == "prey", time=slice(100, None))`.
"""

import json
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from abm_swim.analysis.estimates import compute_mean_and_error, get_replicas
from abm_swim.analysis.points import extract_points, format_unit, make_statistic, validate_tracks
from abm_swim.errors import InputError
from abm_swim.support.limits import require_memory, require_number
from abm_swim.tables.ragged import Points


class _Box(NamedTuple):
    """The domain of a recording."""

    low: np.ndarray
    size: np.ndarray
    is_periodic: np.ndarray

    def build_tree(self, positions: np.ndarray) -> cKDTree:
        """Build a tree that measures distances to the nearest periodic image."""
        offsets = positions - self.low
        # The first remainder of a tiny negative offset rounds up to the size itself.
        offsets = np.where(self.is_periodic, offsets % self.size % self.size, offsets)
        return cKDTree(offsets, boxsize=self.size * self.is_periodic)


def _get_box(tracks: xr.Dataset) -> _Box:
    dims = tracks.sizes["axis"]
    if "scene" not in tracks.attrs:
        return _Box(np.zeros(dims), np.ones(dims), np.zeros(dims, dtype=bool))
    scene = json.loads(tracks.attrs["scene"])
    low, high = np.array(scene["low"], dtype=float), np.array(scene["high"], dtype=float)
    return _Box(low[:dims], (high - low)[:dims], np.array(scene["edges"][:dims]) == "periodic")


def _compute_ball_volume[T: (float, np.ndarray)](radius: T, dims: int) -> T:
    return math.pi ** (dims / 2) / math.gamma(dims / 2 + 1) * radius**dims


def _index_replicas(tracks: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct replicas, and the index among them of each swimmer's."""
    replicas = get_replicas(tracks)
    labels = np.zeros(tracks.sizes["swimmer"], dtype=int) if replicas is None else replicas
    return np.unique(labels, return_inverse=True)


def _iter_frames(tracks: xr.Dataset, name: str) -> Iterator[tuple[int, int, Points]]:
    """Yield the replica index, frame index and points of every frame that has swimmers."""
    points, frame_count = extract_points(tracks, name), tracks.sizes["time"]
    keys = _index_replicas(tracks)[1][points.swimmer_index] * frame_count + points.frame_index
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(rows):
            yield *divmod(int(keys[rows[0]]), frame_count), points.select(rows)


def _find_pairs(tree: cKDTree, distance: float) -> np.ndarray:
    if tree.n > 2000:  # fewer swimmers have too few pairs to exhaust the memory
        sample = tree.data[:: tree.n // 200]
        pair_count = tree.query_ball_point(sample, distance, return_length=True).mean() * tree.n / 2
        description = f"The pairs of swimmers within {distance:g}"
        require_memory(100 * pair_count, description, "Use a shorter distance.")
    return tree.query_pairs(distance, output_type="ndarray")


def _map_frames(
    selection: xr.Dataset, function: Callable[[cKDTree], np.ndarray], unit: str
) -> xr.DataArray:
    """Apply `function`, which returns a value for each swimmer, to the tree of every frame."""
    tracks = validate_tracks(selection)
    box, shape = _get_box(tracks), (tracks.sizes["time"], tracks.sizes["swimmer"])
    description = f"A result for {shape[0]:,} frames by {shape[1]:,} swimmers"
    require_memory(8.0 * math.prod(shape), description, "Select fewer frames with isel().")
    values = np.full(shape, np.nan)
    for _, frame, points in _iter_frames(tracks, "position"):
        values[frame, points.swimmer_index] = function(box.build_tree(points.values))
    result = make_statistic(tracks, values, unit, ("time", "swimmer"))
    return result if "time" in selection.dims else result.squeeze("time")


def _reduce_frames(
    selection: xr.Dataset, name: str, function: Callable[[np.ndarray], float]
) -> xr.DataArray:
    """Apply `function`, which returns one number, to the variable `name` in every frame."""
    tracks = validate_tracks(selection, name)
    replicas = _index_replicas(tracks)[0]
    values = np.full((len(replicas), tracks.sizes["time"]), np.nan)
    for replica, frame, points in _iter_frames(tracks, name):
        values[replica, frame] = function(points.values)
    result = make_statistic(tracks, values, "", ("replica", "time"), {"replica": replicas})
    result = result if "replica" in tracks.coords else result.squeeze("replica", drop=True)
    return result if "time" in selection.dims else result.squeeze("time")


def polar_order(tracks: xr.Dataset) -> xr.DataArray:
    """Compute the length of the mean heading in each frame.

    It is 1 for aligned swimmers, and about 1/√N for N swimmers with random headings.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`, or a selection.

    Returns:
        The order by time, and by replica if `tracks` has replicas. An empty frame has NaN.
    """
    return _reduce_frames(tracks, "heading", lambda p: float(np.linalg.norm(p.mean(axis=0))))


def pair_correlation(tracks: xr.Dataset, max_distance: float, bin_count: int = 50) -> xr.Dataset:
    """Compute the radial distribution function g(r), averaged over the frames.

    It is the density of other swimmers at the distance r from a swimmer, over that of uniformly
    random positions in the domain's box. Along periodic axes, distances are to the nearest image.
    Along other axes, swimmers outside the box are omitted, and each pair is weighted by the
    inverse probability that it fits in the box. Solids count as part of the volume.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`, or a selection.
        max_distance: The largest r, at most half the shortest side of the box.
        bin_count: The number of equal bins from 0 to `max_distance`.

    Returns:
        `mean` and its standard `error` over replicas, by `distance`, the centre of each bin.
        Frames are not independent, so the error is NaN without several replicas.

    Raises:
        InputError: `tracks` has no `scene` attribute, or `max_distance` is out of range.
    """
    tracks = validate_tracks(tracks)
    require_number("max_distance", max_distance, gt=0)
    require_number("bin_count", bin_count, integer=True, ge=1, le=100_000)
    if "scene" not in tracks.attrs:
        raise InputError("tracks has no `scene` attribute, so the volume of its box is unknown.")
    box = _get_box(tracks)
    if max_distance > (limit := box.size.min() / 2) * (1 + 1e-9):
        raise InputError(
            f"max_distance is {max_distance:g}, but must be at most half the shortest side of "
            f"the box, {limit:g}."
        )
    edges = np.linspace(0, max_distance, bin_count + 1)
    histograms = np.zeros((len(_index_replicas(tracks)[0]), bin_count))
    pair_counts = np.zeros((len(histograms), 1))
    for replica, _, points in _iter_frames(tracks, "position"):
        is_inside = (points.values >= box.low) & (points.values <= box.low + box.size)
        tree = box.build_tree(points.values[(is_inside | box.is_periodic).all(axis=1)])
        first, second = _find_pairs(tree, max_distance).T
        offsets = np.abs(tree.data[first] - tree.data[second])
        offsets = np.where(box.is_periodic, np.minimum(offsets, box.size - offsets), offsets)
        weights = 1 / (1 - offsets / box.size * ~box.is_periodic).prod(axis=1)
        distances = np.linalg.norm(offsets, axis=1)
        histograms[replica] += np.histogram(distances, edges, weights=weights)[0]
        pair_counts[replica] += tree.n * (tree.n - 1) / 2
    shell_fractions = np.diff(_compute_ball_volume(edges, len(box.size))) / box.size.prod()
    with np.errstate(invalid="ignore"):
        mean, error = compute_mean_and_error(histograms / pair_counts / shell_fractions, axis=0)
    centers = ("distance", (edges[1:] + edges[:-1]) / 2, {"units": format_unit(tracks, "{length}")})
    variables = {"mean": ("distance", mean), "error": ("distance", error)}
    return xr.Dataset(variables, {"distance": centers})


def cluster_sizes(tracks: xr.Dataset, distance: float) -> xr.DataArray:
    """Compute the number of swimmers in the cluster that each swimmer belongs to.

    Two swimmers within `distance` of each other, also across a periodic edge, are in one cluster.
    In the result, `max("swimmer")` is the largest cluster, and `(1 / sizes).sum("swimmer")` is the
    number of clusters.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`, or a selection.
        distance: The largest distance between the centres of two connected swimmers.

    Returns:
        The size by time and swimmer: 1 for an isolated swimmer, and NaN for an absent one.
    """
    require_number("distance", distance, gt=0)

    def compute_sizes(tree: cKDTree) -> np.ndarray:
        first, second = _find_pairs(tree, distance).T
        graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(tree.n, tree.n))
        labels = connected_components(graph, directed=False)[1]
        return np.bincount(labels)[labels]

    return _map_frames(tracks, compute_sizes, "")


def local_density(tracks: xr.Dataset, radius: float) -> xr.DataArray:
    """Compute the number of other swimmers within `radius` of each, per area or volume.

    Neighbours across a periodic edge count once, at their nearest image. The whole disc or sphere
    counts as the volume, so the density is lower within `radius` of a wall or a solid.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`, or a selection.
        radius: The radius of the disc or sphere.

    Returns:
        The number density by time and swimmer, NaN for an absent swimmer.
    """
    require_number("radius", radius, gt=0)

    def compute_densities(tree: cKDTree) -> np.ndarray:
        neighbor_counts = tree.query_ball_point(tree.data, radius, return_length=True) - 1
        return neighbor_counts / _compute_ball_volume(float(radius), tree.m)

    unit = "1/{length}" + ("³" if tracks.sizes.get("axis") == 3 else "²")
    return _map_frames(tracks, compute_densities, unit)


def compute_clustering(tracks: xr.Dataset, cell_size: float) -> xr.DataArray:
    """Compute the excess of pairs that share a cell of the box, over uniformly random positions.

    The result is ⟨n (n − 1)⟩ over its value for uniform positions, minus 1, for the counts n in
    the cells. It is 0 without clustering for any number of swimmers, and 1/f − 1 if they fill a
    fraction f of the cells. Swimmers outside the box are omitted; solids count as empty cells.

    Args:
        tracks: The result of `sw.record` or `sw.evaluate`, or a selection.
        cell_size: The side of a cell, which is rounded so that cells tile the box.

    Returns:
        The index by time, and by replica if `tracks` has replicas; NaN with under two swimmers.

    Raises:
        InputError: `tracks` has no `scene` attribute, or `cell_size` is out of range.
    """
    box = _get_box(validate_tracks(tracks))
    require_number("cell_size", cell_size, gt=0)
    if "scene" not in tracks.attrs:
        raise InputError("tracks has no `scene` attribute, so the size of its box is unknown.")
    counts = np.maximum(1, np.round(box.size / cell_size))
    if not 1 < counts.prod() < 1e15:
        raise InputError(
            f"cell_size is {cell_size:g}, but must divide the box of size {box.size} into "
            "between 2 and 10¹⁵ cells."
        )

    def compute_index(positions: np.ndarray) -> float:
        fractions = (positions - box.low) / box.size
        fractions = np.where(box.is_periodic, fractions % 1, fractions)
        fractions = fractions[((fractions >= 0) & (fractions <= 1)).all(axis=1)]
        if (total := len(fractions)) < 2:
            return math.nan
        cells = np.minimum(fractions * counts, counts - 1).astype(np.int64)
        sizes = np.unique_counts(np.ravel_multi_index(tuple(cells.T), counts.astype(int))).counts
        return counts.prod() * (sizes @ (sizes - 1)) / (total**2 - total) - 1

    return _reduce_frames(tracks, "position", compute_index)
