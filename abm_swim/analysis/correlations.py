"""Statistics of pairs of points that are a time lag apart on one track.

The sums over pairs are correlations, which FFTs give for all lags at once. Padding each track with
zeros to its length plus the longest lag prevents wrap-around.
"""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import fft

from abm_swim.analysis.estimates import average_by_group
from abm_swim.analysis.points import (
    divide_or_nan,
    extract_evenly_spaced_points,
    find_track_limits,
    make_statistic,
    validate_tracks,
)
from abm_swim.errors import InputError
from abm_swim.tables.ragged import Points, concatenate_ranges

MAX_DEFAULT_LAG_COUNT = 50
CHUNK_FRAME_COUNT = 16_384  # over all tracks of a chunk, so that it fits in the CPU cache
type PairSum = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def mean_squared_displacement(tracks: xr.Dataset, lags: ArrayLike | None = None) -> xr.Dataset:
    """Compute ⟨(x(t + lag) − x(t))²⟩ along each track, and average it over the tracks.

    Each track counts once at every lag that it spans. Pairs with a point in a gap are omitted.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        lags: Times that are multiples of the frame interval. The default is up to 50, spaced
            logarithmically from one frame to the longest track.

    Returns:
        `mean` and its standard `error`, by group and lag.
    """
    return _average_pairs(tracks, "position", _sum_squared_distances, lags, "{length}²")


def heading_autocorrelation(tracks: xr.Dataset, lags: ArrayLike | None = None) -> xr.Dataset:
    """Compute ⟨p(t + lag) · p(t)⟩ of the heading p along each track, and average it over them.

    Args:
        tracks: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        lags: As for `mean_squared_displacement`.

    Returns:
        `mean` and its standard `error`, by group and lag.
    """
    return _average_pairs(tracks, "heading", _sum_dot_products, lags, "")


def _sum_dot_products(values: np.ndarray, mask_spectrum: np.ndarray, size: int) -> np.ndarray:
    """Sum v(t) · v(t + lag) over t, for `values` [axis, track, frame] that are 0 in gaps."""
    spectra = fft.rfft(values, size)
    return fft.irfft((spectra.real**2 + spectra.imag**2).sum(axis=0), size)


def _sum_squared_distances(values: np.ndarray, mask_spectrum: np.ndarray, size: int) -> np.ndarray:
    """Sum |a − b|² = |a|² + |b|² − 2 a · b over the pairs of points that both exist."""
    spectra, squares = fft.rfft(values, size), fft.rfft((values**2).sum(axis=0), size)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
    return np.maximum(0, 2 * fft.irfft((squares * mask_spectrum.conj()).real - power, size))


def _convert_lags_to_frames(lags: ArrayLike, interval: float) -> np.ndarray:
    frames = np.ravel(lags) / interval
    if not (np.isfinite(frames) & (frames > 0.5) & np.isclose(frames, frames.round(), 1e-6)).all():
        raise InputError(
            f"lags={lags!r} must be positive multiples of the frame interval, {interval:.9g}."
        )
    return frames.round().astype(int)


def _iter_chunks(points: Points) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield tracks of similar length, aligned at their first frames.

    Yields:
        Swimmer indices, values [axis, track, frame], and a mask [track, frame] of the points.
    """
    first_rows, last_rows = find_track_limits(points)
    spans = points.frame_index[last_rows] - points.frame_index[first_rows] + 1
    remaining = np.argsort(-spans, kind="stable")
    while len(remaining):
        span = spans[remaining[0]]
        chunk = remaining[: max(1, CHUNK_FRAME_COUNT // span)]
        chunk = chunk[2 * spans[chunk] > span]
        remaining, counts = remaining[len(chunk) :], last_rows[chunk] - first_rows[chunk] + 1
        rows = concatenate_ranges(first_rows[chunk], counts)
        shifts = np.arange(len(chunk)) * span - points.frame_index[first_rows[chunk]]
        cells = points.frame_index[rows] + shifts.repeat(counts)
        columns = [*points.values.take(rows, axis=0).T, 1]
        dense = np.zeros((len(columns), len(chunk), span))
        for plane, column in zip(dense, columns, strict=True):
            plane.reshape(-1)[cells] = column
        yield points.swimmer_index[first_rows[chunk]], dense[:-1], dense[-1]


def _average_pairs(
    tracks: xr.Dataset, name: str, sum_pairs: PairSum, lags: ArrayLike | None, unit: str
) -> xr.Dataset:
    tracks = validate_tracks(tracks, name)
    points, interval = extract_evenly_spaced_points(tracks, name)
    if lags is None:
        first_frames, last_frames = (points.frame_index[r] for r in find_track_limits(points))
        longest = (last_frames - first_frames).max(initial=1)
        frame_lags = np.unique(np.geomspace(1, longest, MAX_DEFAULT_LAG_COUNT).round().astype(int))
    else:
        frame_lags = _convert_lags_to_frames(lags, interval)
    means = np.full((len(frame_lags), tracks.sizes["swimmer"]), np.nan)
    for swimmers, values, mask in _iter_chunks(points):
        if name == "position":  # a distant origin would increase the rounding error
            values -= values.sum(axis=2, keepdims=True) / mask.sum(axis=1, keepdims=True) * mask
        is_spanned = frame_lags < mask.shape[1]
        spanned = frame_lags[is_spanned]
        size = fft.next_fast_len(mask.shape[1] + spanned.max(initial=0), real=True)
        mask_spectrum = fft.rfft(mask, size)
        pair_counts = fft.irfft(mask_spectrum.real**2 + mask_spectrum.imag**2, size)[:, spanned]
        sums = sum_pairs(values, mask_spectrum, size)[:, spanned]
        means[np.ix_(is_spanned, swimmers)] = divide_or_nan(sums, pair_counts.round()).T
    lag_times = ("lag", frame_lags * interval, tracks["time"].attrs)
    statistic = make_statistic(tracks, means, unit, ("lag", "swimmer"), {"lag": lag_times})
    return average_by_group(statistic)
