"""Every scenario through every interface, small and large: python tests/benchmarks/interfaces.py

Names after the command pick scenarios. The last is a user's file, from outside the package.
`--commands` times the whole of `abm-swim run` at each size instead.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import abm_swim as sw
from abm_swim.experiments.catalog import list_bundled_scenarios
from abm_swim.gym import SwimVectorEnv

SIZES = (1, 10, 1000, 100_000)
EXTERNAL_SCENARIO = str(Path(__file__).parents[1] / "journey" / "rheotaxis.py")
COLUMNS = ("build (s)", "train", "evaluate", "step()", "record", "gym", "plot (s)", "save (s)")


def time_call(function, *args, **options):
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def measure_interfaces(scenario, count, directory):
    build_time, model = time_call(scenario.build, scenario.parameters(swimmers=count))
    model.threads, steps = 1, 10 * int(np.clip(50_000 // count, 2, 500))
    model.step()

    def time_per_step(function, *args, **options):
        before = model.swimmer_steps
        elapsed, result = time_call(function, *args, **options)
        return elapsed / (model.swimmer_steps - before) * 1e9, result

    options_for_run = {"duration": steps * model.dt, "stop_on_arrival": False}
    learning = any(population.learns for population in model.populations)
    trained, _ = time_per_step(sw.train, model, 1, learning=learning, **options_for_run)
    evaluated, _ = time_per_step(
        sw.evaluate, model, every=options_for_run["duration"], **options_for_run
    )
    stepped, _ = time_per_step(lambda: [model.step() for _ in range(steps)])
    model.restart()
    recorded, tracks = time_per_step(
        sw.record, model, options_for_run["duration"], every=10 * model.dt
    )
    gym_time = np.nan  # for swimmers that have nothing to choose
    if len(model.agents[0].learner.actions) > 1:
        env = SwimVectorEnv(model)
        env.reset(seed=0)
        actions = np.zeros(env.num_envs, dtype=int)
        gym_time, _ = time_per_step(lambda: [env.step(actions) for _ in range(steps // 10)])
    figure = Figure()
    ax = figure.add_subplot(projection="3d" if model.domain.dims == 3 else None)
    field = next(iter(model.fields.values()), None)
    plotted, _ = time_call(
        lambda: sw.plots.tracks(tracks, field, ax).figure.savefig(directory / "t.png")
    )
    saved, _ = time_call(sw.save, tracks, directory / "tracks.nc", overwrite=True)
    return build_time, trained, evaluated, stepped, recorded, gym_time, plotted, saved


def time_command(*arguments):
    command_line = [sys.executable, "-m", "abm_swim", *map(str, arguments)]
    return time_call(subprocess.run, command_line, check=True, capture_output=True)[0]


def time_commands(names, directory):
    print(f"{'seconds; million steps':22}" + "".join(f"{count:>18,}" for count in SIZES))
    for name in names:
        print(f"{Path(name).stem:22}", end="")
        for count in SIZES:
            out = tempfile.mkdtemp(dir=directory)
            elapsed = time_command("run", name, "--swimmers", count, "--out", out)
            steps = json.loads(Path(out, "summary.json").read_text())["swimmer_steps"]
            print(f"{elapsed:10.1f}{steps / 1e6:8,.0f}", end="", flush=True)
        print()


def main(directory):
    names = [name for name in sys.argv[1:] if name != "--commands"] or [
        *list_bundled_scenarios(),
        EXTERNAL_SCENARIO,
    ]
    if "--commands" in sys.argv:
        return time_commands(names, directory)
    print(f"abm-swim --help: {sw.mean([time_command('--help') for _ in range(5)])} s")
    small = ("run", "gravitaxis", "--swimmers", 10, "--strategy", "paper", "--episodes", 10)
    first_result_times = [time_command(*small, "--out", directory / f"small{n}") for n in range(5)]
    print(f"A first small result: {sw.mean(first_result_times)} s")
    for index, name in enumerate(names):
        scenario = sw.load_scenario(name)
        model = scenario.build(scenario.parameters(swimmers=1))
        compiling, _ = time_call(lambda m=model: m.compiled)
        vectorised = all(p.get_kernel().vectorised("integrate_substep") for p in model.populations)
        cold = time_command("run", name, "--out", directory / str(index))
        print(
            f"\n{scenario.title}: default {cold:.1f} s, compiling {compiling:.1f} s, {vectorised=}"
        )
        print(f"{'swimmers':>10}" + "".join(f"{c:>11}" for c in COLUMNS), " ns a swimmer step")
        for count in SIZES:
            times = measure_interfaces(scenario, count, directory)
            print(f"{count:>10,}" + "".join(f"{x:>11,.{2 if x < 10 else 0}f}" for x in times))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
