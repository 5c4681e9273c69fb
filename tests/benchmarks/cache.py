"""Start-up times with an empty and a filled kernel cache. Each measurement is a new process.

`python tests/benchmarks/cache.py [SCENARIO ...]` times the first step, in CPU seconds that include
the interpreter's start.

`python tests/benchmarks/cache.py --against OTHER/bin/abm-swim` times a small `abm-swim run` with a
filled cache, in turn with the same command of another installation.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import abm_swim as sw

ROUND_COUNT = 3
COMMAND_ROUND_COUNT = 4
SMALL_RUN = ("run", "gravitaxis", "--swimmers", "10", "--strategy", "paper", "--episodes", "10")
PROGRAM = """
import sys, time
import abm_swim as sw
scenario = sw.load_scenario(sys.argv[1])
model = scenario.build(scenario.parameters())
start = time.process_time()
model.step()
print(time.process_time(), time.process_time() - start)
assert model.compiled
"""


def measure_first_step(scenario, cache_directory):
    """Return the time since the process started, and the time of `step()` alone."""
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, scenario],
        env=os.environ | {"ABM_SWIM_CACHE_DIR": cache_directory, "OPENBLAS_NUM_THREADS": "1"},
        timeout=600,
    )
    return [float(word) for word in output.split()]


def compare_first_steps(scenarios):
    print(f"{'':34}{'empty cache (s)':>18}{'filled cache (s)':>18}{'ratio':>16}")
    for scenario in scenarios:
        times = np.zeros((ROUND_COUNT, 2, 2))  # round, empty or filled, interval
        for round_times in times:
            with tempfile.TemporaryDirectory() as directory:
                round_times[:] = [measure_first_step(scenario, directory) for _ in range(2)]
        for label, (empty, filled) in zip(("with imports", "first step()"), times.T, strict=True):
            columns = (
                f"{sw.mean(empty)!s:>18}{sw.mean(filled)!s:>18}{sw.mean(empty / filled)!s:>16}"
            )
            print(f"{scenario + ', ' + label:34}{columns}")


def measure_small_run(executable, directory):
    """Return the wall time and the CPU time of `SMALL_RUN`, with all caches in `directory`."""
    environment = os.environ | {  # so that both installations have bytecode, as installed ones do
        "ABM_SWIM_CACHE_DIR": directory,
        "PYTHONPYCACHEPREFIX": directory,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    start, cpu_start = time.perf_counter(), sum(os.times()[2:4])
    options = {"cwd": directory, "env": environment, "timeout": 600}
    subprocess.check_output([executable, *SMALL_RUN], **options)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu_start


def compare_small_runs(other_executable):
    executables = (Path(sys.executable).with_name("abm-swim"), Path(other_executable).absolute())
    with tempfile.TemporaryDirectory() as directory:
        rounds = range(COMMAND_ROUND_COUNT + 1)  # the first round fills the caches
        times = np.array([[measure_small_run(e, directory) for e in executables] for _ in rounds])
    print(f"abm-swim {' '.join(SMALL_RUN)}\n{'':12}{'this (s)':>18}{'other (s)':>18}{'ratio':>18}")
    for label, (this, other) in zip(("wall time", "CPU time"), times[1:].T, strict=True):
        print(f"{label:12}" + "".join(f"{sw.mean(x)!s:>18}" for x in (this, other, this / other)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--against"]:
        compare_small_runs(sys.argv[2])
    else:
        compare_first_steps(sys.argv[1:] or ["gravitaxis", "phototaxis", "chemotaxis"])
