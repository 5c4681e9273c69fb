"""The statistics that a fit matches. All are dimensionless or logarithms, and pooled over tracks.

At lags of 1, 2, 4, ... frames they are the mean distance moved, and the mean of cos θ, cos² θ and
(in 2D) sin θ for the angle θ between consecutive displacements. Together cos θ and cos² θ
distinguish a few large turns from many small ones. The spread of the step length and the mean
direction of the steps complete the set.
"""

import math
from collections.abc import Iterator

import numpy as np

from abm_swim.tables.ragged import Points

MAX_LAG_COUNT = 8
MIN_SAMPLE_COUNT = 5  # independent tracks that must span a lag twice
TINY = 1e-300


def _find_later_rows(points: Points, lag: int) -> np.ndarray:
    """Return the row of the point `lag` frames after each point on its track, or −1."""
    keys = points.swimmer_index * (points.frame_index.max(initial=0) + lag + 1) + points.frame_index
    rows = np.minimum(np.searchsorted(keys, keys + lag), len(keys) - 1)
    return np.where(keys[rows] == keys + lag, rows, -1)


def _index_pairs(points: Points, lag: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the first and last row of each pair, then the indices of pairs that are adjacent."""
    later_rows = _find_later_rows(points, lag)
    has_pair = later_rows >= 0
    starts, ends = np.flatnonzero(has_pair), later_rows[has_pair]
    before = np.flatnonzero(has_pair[ends])
    return starts, ends, before, (has_pair.cumsum() - 1)[ends[before]]


def choose_lags(points: Points, sample_index: np.ndarray) -> list[int]:
    """Return the lags that enough samples span. `sample_index` maps tracks to samples."""
    lags: list[int] = []
    while True:
        starts, _, before, _ = _index_pairs(points, lag := 2 ** len(lags))
        sample_count = len(np.unique(sample_index[points.swimmer_index[starts[before]]]))
        if sample_count < max(MIN_SAMPLE_COUNT, sample_index.max(initial=0) / 10 * (lag > 1)):
            return lags[:: max(1, math.ceil(len(lags) / MAX_LAG_COUNT))]
        lags.append(lag)


class Moments:
    """Computes the statistics for any positions that share one pattern of tracks and frames."""

    def __init__(self, points: Points, lags: list[int]) -> None:
        self.pairs = [_index_pairs(points, lag) for lag in lags]

    def _iter_terms(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the rows and values of each mean, in the order that `_transform` expects."""
        coordinates, angular_terms = np.ascontiguousarray(positions.T), []
        for index, (starts, ends, before, after) in enumerate(self.pairs):
            steps = coordinates.take(ends, axis=1) - coordinates.take(starts, axis=1)
            lengths = np.sqrt(np.einsum("ij,ij->j", steps, steps))
            steps /= lengths + TINY
            if index == 0:
                yield starts, lengths**2
                angular_terms += [(starts, component) for component in steps]
            yield starts, lengths
            first, second = steps.take(before, axis=1), steps.take(after, axis=1)
            rows, cosines = starts[before], np.einsum("ij,ij->j", first, second)
            angular_terms += [(rows, cosines), (rows, cosines**2)]
            if len(steps) == 2:
                angular_terms.append((rows, first[0] * second[1] - first[1] * second[0]))
        yield from angular_terms

    def _transform(self, means: np.ndarray) -> np.ndarray:
        """Take logarithms of the distances, relative to one step so that they correlate less."""
        count = 1 + len(self.pairs)
        logs = np.log(means[..., :count] + TINY)
        logs -= logs[..., 1:2] * np.array([2, 0, *[1] * (count - 2)])
        return np.concatenate([logs, means[..., count:]], axis=-1)

    def compute(self, positions: np.ndarray) -> np.ndarray:
        """Return the statistics of `positions` [point, axis], omitting NaN."""
        terms = (values for _, values in self._iter_terms(positions))
        if np.isnan(positions).any():
            terms = (values[~np.isnan(values)] for values in terms)
        return self._transform(np.array([v.mean() if len(v) else np.nan for v in terms]))

    def resample(
        self, positions: np.ndarray, samples: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the statistics of `count` bootstrap draws. `samples` labels each point's track."""
        size = samples.max() + 1
        totals = np.array(
            [
                (np.bincount(samples[rows], values, size), np.bincount(samples[rows], None, size))
                for rows, values in self._iter_terms(positions)
            ]
        )
        weights = (np.bincount(rng.integers(size, size=size), None, size) for _ in range(count))
        draws = np.array([totals @ each for each in weights])
        with np.errstate(invalid="ignore"):
            return self._transform(draws[..., 0] / draws[..., 1])
