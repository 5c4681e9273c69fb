"""Measure the figures in docs/learning.md.

    python tests/benchmarks/learning.py [PART ...] [--seeds N] [--first-seed 101]

The part `errors` checks the printed standard errors of whole runs against their spread over
ten seeds. Every other part trains one replica for each of three seeds, and prints the mean over
seeds with its standard error. Without a PART it runs `sperm`, which takes under a minute. The
part `flows` also reads the files after --flows. The manual gives the seeds of each figure.
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import abm_swim as sw

GRID_POINTS = list(itertools.product((1, 0.3, 0.1, 0.03, 0.01), (0.1, 0.3, 1, 3, 10)))  # Φ, Ψ
HARD_POINTS = ((0.3, 0.3), (0.1, 3))  # where Q-learning alone falls short
SPERM_KEYS = (
    *("success_rate", "mean_arrival_time", "stay_rate", "learning_steps", "training_decisions"),
)
MAX_SPREAD_RATIO = 1.5
ERROR_CASES = [  # the scenario, its parameters and its headline measure
    *(  # without Refine, which would make these 250 replicas slower
        ("gravitaxis", {"phi": phi, "psi": psi, "refinement": 0}, "ascent_speed")
        for phi, psi in ((0.3, 0.3), (0.3, 1), (0.1, 0.3), (0.1, 3), (1, 1))
    ),
    ("flow_navigation", {}, "score"),
    ("measured_flow", {"naive_baseline": False}, "score"),
    ("chemotaxis", {}, "mean_arrival_time"),
    ("chemotaxis_in_flow", {}, "mean_arrival_time"),
    ("chemotaxis_in_flow", {}, "score"),
    ("phototaxis", {}, "score"),
    ("run_and_tumble", {}, "score"),
]


def run_seeds(seeds, scenario, **values):
    """Return the summary of a run for each seed, and the CPU seconds per run."""
    start_time = time.process_time()
    runs = [sw.run_scenario(scenario, seed=seed, threads=1, **values).summary for seed in seeds]
    return runs, (time.process_time() - start_time) / len(runs)


def check_errors(seeds, scenarios=()):
    """Compare the standard deviation over seeds with the root mean square of the printed errors."""
    failure_count = 0
    for (scenario, values), cases in itertools.groupby(ERROR_CASES, lambda case: case[:2]):
        if scenarios and scenario not in scenarios:
            continue
        runs, seconds = run_seeds(seeds, scenario, **values)
        for *_, key in cases:
            means, errors = np.array([[run[key], run[f"{key}_error"]] for run in runs]).T
            spread, printed_error = means.std(ddof=1), math.sqrt(np.mean(errors**2))
            ratio = spread / printed_error if spread else 0.0
            failure_count += not ratio <= MAX_SPREAD_RATIO
            print(
                f"{scenario} {values} {key} {sw.mean(means)}; spread {spread:.2g}; printed error "
                f"{printed_error:.2g} [{errors.min():.2g}, {errors.max():.2g}]; ratio {ratio:.2f}; "
                f"{runs[0].get('replica_count', 1)} replicas; {seconds:.1f} s of CPU per run",
                flush=True,
            )
        if scenario == "gravitaxis":
            print(f"  {format_lead_over_naive(runs)}", flush=True)
    if failure_count:
        sys.exit(f"{failure_count} ratios exceed {MAX_SPREAD_RATIO}.")


def print_means(seeds, scenario, keys, format_note=None, **values):
    runs, seconds = run_seeds(seeds, scenario, replicas=1, **values)
    cells = []
    for key in (key for key in keys if key in runs[0]):
        samples = [run[key] for run in runs]
        if len(runs) == 1:  # the error is then over swimmers only
            cells.append(f"{key} {sw.Estimate(samples[0], runs[0].get(f'{key}_error', math.nan))}")
        else:
            extremes = f" [{min(samples):.4g}, {max(samples):.4g}]" * (key in keys[:2])
            cells.append(f"{key} {sw.mean(samples)}{extremes}")
    cells += [format_note(runs)] if format_note else []
    print(values, *cells, f"{seconds:.1f} s of CPU per run", sep="; ", flush=True)


def measure_sperm(seeds):
    for signal, distance in itertools.product((None, 1e5), (255, 509)):
        print_means(seeds, "chemotaxis", SPERM_KEYS, signal=signal, distance=distance)
    print_means(seeds, "chemotaxis", SPERM_KEYS, distance=1500)
    print_means(seeds, "chemotaxis", SPERM_KEYS, arrival="readings")


def measure_staying(seeds):
    print_means(seeds, "chemotaxis", SPERM_KEYS, strategy="search")


def measure_helices(seeds):
    for torsion in ("in-phase", "out-of-phase"):
        print_means(seeds, "chemotaxis", SPERM_KEYS, dims=3, torsion=torsion)


def format_lead_over_naive(runs):
    leads = [
        (run["ascent_speed"] - run["naive_ascent_speed"])
        / math.hypot(run["ascent_speed_error"], run["naive_ascent_speed_error"])
        for run in runs
    ]
    return f"minimum lead over naive {min(leads):.1f} errors"


def print_ascent(seeds, psi, phi, swimmers=512, **values):
    keys = ("ascent_speed", "naive_ascent_speed", "kept_naive", "training_decisions")
    values |= {"psi": psi, "phi": phi, "swimmers": swimmers}
    print_means(seeds, "gravitaxis", keys, format_lead_over_naive, **values)


def measure_ascent(seed, **values):
    """Return the ascent speeds of the strategy and of the naive group, in one replica."""
    scenario = sw.load_scenario("gravitaxis")
    parameters = scenario.parameters(seed=seed, swimmers=1024, **values)
    study = sw.Study(scenario, parameters, threads=1, replicas=1)
    del study.phases["returns"], study.phases["tracks"]  # they follow the evaluation
    results = study.run().results
    speeds, _ = scenario.module.compute_ascent(results["evaluation"], parameters.phi)
    if results.get("selection", results.get("search"))["kept_baseline"]:
        return (sw.mean(speeds).value,) * 2
    return sw.mean(speeds, parameters.strategy).value, sw.mean(speeds, "naive").value


def measure_grid(seeds, points=GRID_POINTS, **values):
    for phi, psi in points:
        runs = [measure_ascent(seed, phi=phi, psi=psi, **values) for seed in seeds]
        speeds, naive_speeds = np.transpose(runs)
        print(
            f"Φ {phi}; Ψ {psi}; {values}; ascent speed {sw.mean(speeds)} {speeds.round(3)}; "
            f"naive {sw.mean(naive_speeds)}; minimum lead {min(speeds - naive_speeds):.3f}",
            flush=True,
        )


def measure_search(seeds):
    measure_grid(seeds, strategy="search")


def measure_ablation(seeds):
    measure_grid(seeds, HARD_POINTS, refinement=0)
    measure_grid(seeds, HARD_POINTS, episodes=0)


def generate_flows():
    """Yield the name and the data of synthetic flows: steady and changing, in 2D and in 3D."""
    x, times = np.linspace(0, 2 * math.tau, 25), np.linspace(0, 20, 21)
    for name, t in (("steady", np.zeros(1)), ("sequence", times)):
        phase, z, y, x_grid = np.meshgrid(0.5 * t, x, x, x, indexing="ij", sparse=True)
        shifted_x, shifted_z = x_grid - phase, z + np.sin(phase)
        vortices = (-np.cos(shifted_x) * np.sin(y), np.sin(shifted_x) * np.cos(y))
        abc = (
            np.sin(shifted_z) + np.cos(y),
            np.sin(shifted_x) + np.cos(shifted_z),
            np.sin(y) + np.cos(shifted_x),
        )
        frames, options = (slice(None), {"t": t}) if len(t) > 1 else (0, {})
        for label, strength, stream in (("", 1.0, 0.0), (" in a stream", 0.2, 1.0)):
            u, v = (strength * component[frames, 0] for component in vortices)
            flow = sw.GriddedFlow.from_arrays(x, x, u + stream, v, **options)
            yield f"2D vortices{label}, {name}", flow.data
            u, v, w = (strength * component[frames] for component in np.broadcast_arrays(*abc))
            flow = sw.GriddedFlow.from_arrays(x, x, u + stream, v, z=x, w=w, **options)
            yield f"3D ABC{label}, {name}", flow.data


def measure_flows(seeds, files=()):
    def format_lead(runs):
        return f"minimum lead {min(run['score'] - run['naive_score'] for run in runs):.4f}"

    keys = ("score", "naive_score", "kept_naive")
    with tempfile.TemporaryDirectory() as directory:
        paths = [None, *files]
        for name, data in generate_flows():
            paths.append(Path(directory, f"{name}.nc"))
            data.to_netcdf(paths[-1])
        for path in paths:
            print_means(seeds, "measured_flow", keys, format_lead, flow=path)


def measure_gradient(seeds):
    for psi, phi in ((3, 0.3), (3, 0.1), (10, 0.3), (1, 0.3)):
        print_ascent(seeds, psi, phi, swimmers=128, sensor="gradient")
        for strategy in ("surfing", "optimum"):  # their policies do not depend on the seed
            print_ascent(seeds[:1], psi, phi, strategy=strategy)


PARTS = {
    "sperm": measure_sperm,
    "staying": measure_staying,
    "helices": measure_helices,
    "grid": measure_grid,
    "search": measure_search,
    "ablation": measure_ablation,
    "gradient": measure_gradient,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default="sperm", choices=[*PARTS, "errors", "flows"])
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--scenarios", nargs="+", default=(), help="limits the part `errors`")
    parser.add_argument("--flows", nargs="+", default=(), help="files for the part `flows`")
    options = parser.parse_args()
    for name in np.atleast_1d(options.parts):
        seed_count = options.seeds or (10 if name == "errors" else 3)
        seeds = range(options.first_seed, options.first_seed + seed_count)
        if name == "errors":
            check_errors(seeds, options.scenarios)
        elif name == "flows":
            measure_flows(seeds, options.flows)
        else:
            PARTS[name](seeds)
