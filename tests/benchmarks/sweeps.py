"""What a sweep and a streamed recording cost: python tests/benchmarks/sweeps.py [RUNS]

This file is also the scenario that is swept. Each rate is taken between two saved runs, so it
leaves out starting the workers and compiling; the whole time is printed beside it.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import abm_swim as sw


class Parameters(sw.Parameters):
    speed: float = 0.3
    swimmers: int = 16
    duration: float = 50.0


def build(p):
    domain = sw.Periodic(6.283185307179586, 6.283185307179586)
    model = sw.SwimModel(domain, {"flow": sw.TaylorGreen()}, rng=p.seed, threads=1)
    sw.GyrotacticSwimmer.create_agents(model, p.swimmers, speed=p.speed)
    return model


def phases(p):
    return {
        "training": sw.Train(2, duration=p.duration),
        "evaluation": sw.Evaluate(p.duration, every=p.duration),
    }


def time_sweep(run_count, workers, **values):
    """Return the seconds per run once all workers have started, and those of the whole sweep."""
    with tempfile.TemporaryDirectory(dir=".") as directory:  # on a real disk, as each run is synced
        start_time, speeds = time.perf_counter(), [0.1 + i / run_count for i in range(run_count)]
        sw.sweep(__file__, {"speed": speeds}, directory, workers=workers, **values)
        total_seconds = time.perf_counter() - start_time
        end_times = sorted(path.stat().st_mtime for path in Path(directory, "runs").iterdir())[
            run_count // 5 :
        ]
    return (end_times[-1] - end_times[0]) / (len(end_times) - 1), total_seconds


def time_stepping(**values):
    """Return the seconds that the model steps of one run take, without any overhead."""
    p = Parameters(**values)
    build(p).advance(1)
    times = []
    for model in [build(p) for _ in range(20)]:
        model.advance(0)
        start_time = time.perf_counter()
        model.advance(round(3 * p.duration / model.dt))
        times.append(time.perf_counter() - start_time)
    return min(times)


def measure_recording(duration):
    """Print the peak memory, file size and seconds of a recording. It needs a new process."""
    model = build(Parameters(swimmers=512))
    with tempfile.TemporaryDirectory(dir=".") as directory:
        sw.evaluate(model, 1.0)
        start_time = time.perf_counter()
        sw.evaluate(model, duration, every=0.5, to=(path := Path(directory, "tracks.nc"))).close()
        seconds, peak = (
            time.perf_counter() - start_time,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        print(peak / (1e6 if sys.platform == "darwin" else 1e3), path.stat().st_size / 1e6, seconds)


def print_speedup(one_worker, two_workers):
    steady, total = (one / two for one, two in zip(one_worker, two_workers, strict=True))
    print(f"  two workers over one: {steady:.2f} ({total:.2f} with the start)")


def main(run_count):
    cpu_start = sum(os.times()[:4])
    run_seconds, total_seconds = one_worker = time_sweep(run_count, 1)
    cpu_seconds, step_seconds = sum(os.times()[:4]) - cpu_start, time_stepping()
    print(f"{run_count:,} small runs, one worker: {total_seconds:.1f} s in all")
    print(f"  stepping: {1e3 * step_seconds:.1f} ms per run")
    for label, seconds in {
        "beyond stepping (target: under 20)": run_seconds,
        "with start, compiling and figure": total_seconds / run_count,
        "the same in CPU time, of all processes": cpu_seconds / run_count,
    }.items():
        print(f"  {label}: {1e3 * (seconds - step_seconds):.1f} ms per run")
    print_speedup(one_worker, time_sweep(run_count, 2))
    timings = [time_sweep(run_count // 10, n, swimmers=256, duration=500.0) for n in (1, 2)]
    print(f"{run_count // 10:,} runs of {timings[0][0]:.2f} s (target: 1.7 with the start)")
    print_speedup(*timings)
    peaks = []
    for duration in ("1500", "15000"):
        output = subprocess.check_output(
            [sys.executable, __file__, "record", duration], timeout=600
        )
        peak, size, seconds = map(float, output.split())
        peaks.append(peak)
        print(f"A recording of {size:,.0f} MB: peak memory {peak:,.0f} MB, {seconds:.1f} s")
    print(f"  memory for ten times the recording: {peaks[1] / peaks[0]:.2f} times (target: flat)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["record"]:
        measure_recording(float(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1000)
