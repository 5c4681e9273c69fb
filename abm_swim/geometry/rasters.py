"""Rasterisation of directed segments, which are rows of the form [start or end, x or y]."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from abm_swim.support.limits import require_memory

CELL_MARGIN = 1e-3  # in cells; a cell lists the segments that pass within this distance
MEMORY_FIX = "Use fewer or shorter edges, and solids that are not much larger than the domain."


def build_segments(
    rings: Iterable[np.ndarray], low: np.ndarray, size: np.ndarray, is_periodic: Sequence[bool]
) -> np.ndarray:
    """Return the edges of `rings`, and of each periodic image of them that touches the box."""
    rings = list(rings)
    # The rings of one solid share their images, or a hole could outlast the ring around it.
    edges = np.concatenate([np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings])
    first = np.ceil((low - edges.max(axis=(0, 1))) / size - 1e-6)
    last = np.floor((low + size - edges.min(axis=(0, 1))) / size + 1e-6)
    shifts = [range(int(first[i]), int(last[i]) + 1) if is_periodic[i] else [0] for i in (0, 1)]
    image_count = len(shifts[0]) * len(shifts[1])
    require_memory(500.0 * len(edges) * image_count, "The images of a solid", MEMORY_FIX)
    return np.concatenate([edges + size * shift for shift in itertools.product(*shifts)])


def _enumerate_repeats(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each index `counts[index]` times, and the numbers from 0 to that count."""
    require_memory(200.0 * counts.sum(), "The index of the solids' edges", MEMORY_FIX)
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (counts.cumsum() - counts)[indices]


def scan_rows(segments: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intersect closed rings with the rows of a grid.

    Args:
        segments: The edges of the rings, each with its solid on the left.
        x: The ascending coordinates of the columns.
        y: The ascending coordinates of the rows.

    Returns:
        The number of solids that contain each node [y, x], and whether an edge passes between
        the node and the previous one in its row.
    """
    (x0, y0), (x1, y1) = segments.transpose(1, 2, 0)
    first, last = np.searchsorted(y, np.minimum(y0, y1)), np.searchsorted(y, np.maximum(y0, y1))
    i, offsets = _enumerate_repeats(last - first)
    rows = first[i] + offsets
    columns = np.searchsorted(x, x0[i] + (y[rows] - y0[i]) / (y1 - y0)[i] * (x1 - x0)[i])
    changes = np.zeros((len(y), len(x) + 1), dtype=np.int32)
    np.add.at(changes, (rows, columns), np.where(y1 < y0, 1, -1)[i])
    is_crossed = np.zeros(changes.shape, dtype=bool)
    is_crossed[rows, columns] = True
    return changes.cumsum(axis=1, dtype=np.int32)[:, :-1], is_crossed[:, :-1]


def list_cell_segments(segments: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the cells that each segment touches.

    Args:
        segments: The segments, in units of cells from the corner of the grid.
        counts: The number of cells along x and y.

    Returns:
        The flat index of a cell, ascending, and the index of a segment, for each such pair.
    """
    starts, spans = segments[:, 0], segments[:, 1] - segments[:, 0]
    piece_counts = (2 * abs(spans).max(axis=1)).astype(int) + 1  # a piece touches ≤ 2 × 2 cells
    i, offsets = _enumerate_repeats(piece_counts)
    pieces = spans[i] / piece_counts[i, None]
    centers, reach = starts[i] + pieces * (offsets[:, None] + 0.5), abs(pieces) / 2 + CELL_MARGIN
    keys = []
    for corner in itertools.product((-1, 1), repeat=2):
        cells = np.floor(centers + reach * corner).astype(np.int64)
        is_inside = ((cells >= 0) & (cells < counts)).all(axis=1)
        keys.append(((cells[:, 1] * counts[0] + cells[:, 0]) * len(segments) + i)[is_inside])
    return np.divmod(np.unique(np.concatenate(keys)), len(segments))
