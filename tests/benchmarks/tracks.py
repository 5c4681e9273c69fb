"""Measured tracks: `python tests/benchmarks/tracks.py reading | msd | coverage [TRIAL_COUNT]`.

reading: CPU time against `pandas.read_csv`, and peak memory, for a million rows.
msd: values and CPU time against trackpy, which must be installed.
coverage: how often the 95% intervals of `sw.fit_parameters` contain the true values.

Each exits with status 1 if it misses its target.
"""

import runpy
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import abm_swim as sw

SYNTHETIC = runpy.run_path(str(Path(__file__).parents[1] / "fitting" / "synthetic_tracks.py"))


def make_random_walks(track_count, point_count, frame_count, gap_fraction=0.0):
    """Return a table sorted by frame, as trackpy's is."""
    rng = np.random.default_rng(0)
    starts = rng.integers(frame_count - point_count + 1, size=(track_count, 1))
    steps = rng.normal(size=(2, track_count, point_count))
    x, y = (steps.cumsum(axis=2) + rng.uniform(0, 1000, (2, track_count, 1))).reshape(2, -1)
    particles = np.arange(track_count).repeat(point_count)
    frames = (starts + np.arange(point_count)).ravel()
    table = pd.DataFrame({"frame": frames, "particle": particles, "x": x, "y": y})
    table = table[rng.random(len(table)) >= gap_fraction]
    return table.sort_values("frame", kind="stable", ignore_index=True)


def compare_timings(*calls, repeat_count=3):
    """Return the least CPU time of each call, measured in alternation."""
    rounds = [
        [timeit.timeit(call, timer=time.process_time, number=1) for call in calls]
        for _ in range(repeat_count)
    ]
    return np.min(rounds, axis=0)


def measure_reading():
    ratios = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "tracks.csv"
        for frame_count, decimals in ((1000, 3), (100_000, 3), (100_000, 15)):
            make_random_walks(20_000, 50, frame_count).round(decimals).to_csv(path, index=False)
            ours, pandas = compare_timings(lambda: sw.read_tracks(path), lambda: pd.read_csv(path))
            tracemalloc.start()
            tracks = sw.read_tracks(path)
            reading_peak = tracemalloc.get_traced_memory()[1]
            sw.analysis.compute_motility(tracks), sw.analysis.mean_squared_displacement(tracks)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            ratios.append(ours / pandas)
            print(
                f"{frame_count:,} frames, {decimals} decimals: {ours:.2f} s, "
                f"{ratios[-1]:.1f} times read_csv; peak {reading_peak / 1e6:.0f} MB, "
                f"{peak / 1e6:.0f} MB with statistics; "
                f"dense positions would take {tracks['position'].nbytes / 1e6:,.0f} MB"
            )
    return max(ratios) <= 3


def compare_with_trackpy(table, lag_count):
    import trackpy

    tracks, lags = sw.read_tracks(table), np.arange(1, lag_count + 1)
    actual = sw.analysis.mean_squared_displacement(tracks, lags)["mean"][0].to_numpy()
    expected = trackpy.imsd(table, 1, 1, lag_count).mean(axis=1).to_numpy()
    alone, with_reading, *theirs = compare_timings(
        lambda: sw.analysis.mean_squared_displacement(tracks, lags),
        lambda: sw.analysis.mean_squared_displacement(sw.read_tracks(table), lags),
        lambda: trackpy.imsd(table, 1, 1, lag_count),
        lambda: trackpy.emsd(table, 1, 1, lag_count),
    )
    return min(theirs) / alone, min(theirs) / with_reading, np.abs(actual / expected - 1).max()


def measure_msd():
    passed = True
    for track_count, point_count, gap_fraction in (
        (1000, 50, 0),
        (500, 200, 0),
        (100, 200, 0.03),
        (100, 2000, 0),
        (20, 20_000, 0),
    ):
        table = make_random_walks(track_count, point_count, 2 * point_count, gap_fraction)
        speedup, total_speedup, difference = compare_with_trackpy(table, min(100, point_count - 1))
        passed &= speedup >= 2 and difference < 1e-6
        print(
            f"{track_count:,} tracks of {point_count:,} points, {gap_fraction:.0%} missing: "
            f"{speedup:.1f} times as fast, {total_speedup:.1f} including read_tracks; "
            f"relative difference {difference:.0e}"
        )
    return passed


def measure_coverage(trial_count=100, first_seed=1000):
    passed = True
    for swimmer_class, truth in SYNTHETIC["CASES"]:
        ranges, start = {name: SYNTHETIC["RANGES"][name] for name in truth}, time.process_time()
        fits = []
        for seed in range(first_seed, first_seed + trial_count):
            tracks = SYNTHETIC["make_tracks"](seed, **truth)
            fit = sw.fit_parameters(tracks, swimmer_class, ranges, rng=seed, threads=1)
            fits.append((fit.parameters | {"noise": fit.localization_noise}, fit.p_value))
        print(
            f"{swimmer_class.__name__}: {(time.process_time() - start) / trial_count:.1f} s "
            f"a fit; p < 0.01 in {sum(p < 0.01 for _, p in fits)} of {trial_count}"
        )
        for name, expected in (truth | {"noise": SYNTHETIC["NOISE"]}).items():
            value, low, high, is_determined = np.transpose([each[name] for each, _ in fits])
            covered_count = ((low <= expected) & (expected <= high)).sum()
            passed &= covered_count >= 0.85 * trial_count
            print(
                f"  {name} = {expected}: covered in {covered_count}, determined in "
                f"{is_determined.sum():.0f}; mean {sw.mean(value)}, "
                f"spread {value.std(ddof=1):.2g}, "
                f"median half-width {np.median(high - low) / 2:.2g}",
                flush=True,
            )
    return passed


if __name__ == "__main__":
    measure = {"reading": measure_reading, "msd": measure_msd, "coverage": measure_coverage}
    sys.exit(not measure[sys.argv[1]](*map(int, sys.argv[2:])))
