"""Gridded flows: `python tests/benchmarks/gridded.py [speed] [scenario] [accuracy]`.

speed: tracers in a periodic 256 × 256 Taylor-Green grid, at second order on one thread, against
the Parcels that is installed (`uv run --with "parcels>=4"`, or "parcels<4" for its compiled
version). Each figure is the least CPU time of three runs, without compiling or output. Exits 1 if
the ratio is under 50.

scenario: a substep of an active swimmer in `measured_flow`, where about half of the swimmers leave
the window early, in turn with a step of those tracers. Its swimmers also have noise, a mask and
edges.

accuracy: how the grid's error falls with its step, and gyrotactic swimmers' ascent speeds on the
256 × 256 grid against the analytic flow. Exits 1 if they differ by over 2% and 2 standard errors.
"""

import math
import sys
import time
import warnings

import numpy as np
import xarray as xr
from timing import print_timings

import abm_swim as sw

DT, STEPS = 0.0625, 32


def make_nodes(n, closed=False):
    x = np.arange(n + closed) * math.tau / n
    across, up = np.meshgrid(x, x)
    return x, x, -0.5 * np.cos(across) * np.sin(up), 0.5 * np.sin(across) * np.cos(up)


def make_gridded_flow(n):
    return sw.GriddedFlow.from_arrays(*make_nodes(n), edges="periodic")


def measure_cost(advance):
    """The least CPU time of three calls."""
    times = []
    for _ in range(3):
        start = time.process_time()
        advance()
        times.append(time.process_time() - start)
    return min(times)


def make_tracer_model(starts, flow):
    model = sw.SwimModel(flow.domain, {"flow": flow}, dt=DT, rng=0, threads=1)
    sensor = sw.Sensor(interval=DT * STEPS)
    sw.Swimmer.create_agents(model, len(starts), speed=0.0, position=starts, sensor=sensor)
    return model


def time_abm_swim(starts, flow):
    """Nanoseconds a step, and where the tracers are after the first STEPS."""
    model = make_tracer_model(starts, flow)
    model.advance(STEPS)
    assert model.swimmer_steps == STEPS * len(starts), "both must take the same steps"
    ends = sw.get_values(model.agents, "position")
    return measure_cost(lambda: model.advance(STEPS)) / (STEPS * len(starts)) * 1e9, ends


def integrate_heun(particle, fieldset, time):
    u1, v1 = fieldset.UV[time, particle.depth, particle.lat, particle.lon, particle]
    x, y = particle.lon + u1 * particle.dt, particle.lat + v1 * particle.dt
    u2, v2 = fieldset.UV[time + particle.dt, particle.depth, y, x, particle]
    particle_dlon += (u1 + u2) / 2 * particle.dt  # noqa: F821, F841
    particle_dlat += (v1 + v2) / 2 * particle.dt  # noqa: F821, F841


def run_parcels_3(parcels, starts):
    """Its last version with a compiler, which needs gcc, and has no second-order kernel."""
    x, y, u, v = make_nodes(256, closed=True)
    fields = parcels.FieldSet.from_data({"U": u, "V": v}, {"lon": x, "lat": y}, mesh="flat")
    tracers = parcels.ParticleSet(fields, parcels.JITParticle, lon=starts[:, 0], lat=starts[:, 1])
    return tracers, tracers.Kernel(integrate_heun), ("lon_nextloop", "lat_nextloop")


def run_parcels_4(parcels, starts):
    """A steady, flat field: its quickest case."""
    x, y, u, v = make_nodes(256, closed=True)
    topology = {
        "cf_role": "grid_topology",
        "topology_dimension": 2,
        "node_dimensions": "XG YG",
        "node_coordinates": "lon lat",
        "face_dimensions": "XC:XG (padding:low) YC:YG (padding:low)",
    }
    data = xr.Dataset(
        {"U": (("YG", "XG"), u), "V": (("YG", "XG"), v), "grid": ((), 0, topology)},
        {"lon": ("XG", x), "lat": ("YG", y)},
        {"Conventions": "SGRID"},
    )
    fields = parcels.FieldSet.from_sgrid_conventions(data, mesh="flat")
    tracers = parcels.ParticleSet(fields, x=starts[:, 0], y=starts[:, 1])
    return tracers, parcels.kernels.AdvectionRK2, ("x", "y")


def time_parcels(parcels, starts):
    """As `ours`. The tracers stay in their vortex, so Parcels need not wrap them."""
    setup = run_parcels_3 if parcels.__version__.lstrip("v").startswith("3") else run_parcels_4
    tracers, kernel, names = setup(parcels, starts)

    def advance(steps):
        tracers.execute(kernel, runtime=steps * DT, dt=DT, verbose_progress=False)

    advance(STEPS)
    ends = np.column_stack([getattr(tracers, name) for name in names])
    overhead = measure_cost(lambda: advance(1))  # of a call, which is not a cost of stepping
    return (measure_cost(lambda: advance(11)) - overhead) / (10 * len(starts)) * 1e9, ends


def speed():
    good = True
    for count in (10_000, 100_000):
        starts = math.pi + np.random.default_rng(0).uniform(-1.5, 1.5, (count, 2))
        step, ends = time_abm_swim(starts, make_gridded_flow(256))
        x, y, u, v = make_nodes(256)
        u[:20, :20] = np.nan
        masked, _ = time_abm_swim(starts, sw.GriddedFlow.from_arrays(x, y, u, v, edges="periodic"))
        print(f"{count:,} tracers: {step:.1f} ns a step, or {masked:.1f} in a grid with a mask")
        try:
            with warnings.catch_warnings(action="ignore"):
                import parcels

                other, other_ends = time_parcels(parcels, starts)
        except ImportError:
            print("  Parcels is not installed, so there is no comparison.")
            continue
        apart = np.abs(ends - other_ends).max()
        print(
            f"  Parcels {parcels.__version__}: {other:,.0f} ns, {other / step:.0f} times as "
            f"long ({other / masked:.0f} with the mask); tracks end within {apart:.1g}"
        )
        good &= other / step >= 50 and apart < 1e-3
    return good


def scenario():
    definition = sw.load_scenario("measured_flow")
    parameters = definition.parameters()
    model = definition.build(parameters)
    model.threads, duration = 1, definition.module.build_task(parameters).duration
    starts = math.pi + np.random.default_rng(0).uniform(-1.5, 1.5, (10_000, 2))
    tracers = make_tracer_model(starts, make_gridded_flow(256))
    cases = {
        "10,000 tracers": (tracers, lambda: tracers.advance(4 * STEPS)),
        "measured_flow, training": (model, lambda: sw.train(model, 100, duration=duration)),
        "measured_flow, evaluation": (
            model,
            lambda: sw.train(model, 20, duration=duration, learning=False),
        ),
    }
    times = np.zeros((8, len(cases)))
    for row in times:
        for index, (timed_model, advance) in enumerate(cases.values()):
            start, step_count = time.process_time(), timed_model.swimmer_steps
            advance()
            row[index] = (time.process_time() - start) / (timed_model.swimmer_steps - step_count)
    print_timings("Finished swimmers, in CPU time", cases, times * 1e9)
    return True


def measure_ascents(flow, swimmers):
    """Ascent over swimming speed at Ψ = 1. Naive swimmers are trapped at Φ = 0.3, but not at 1."""
    model = sw.SwimModel(sw.Periodic(math.tau, math.tau), {"flow": flow}, rng=1, threads=1)
    groups = {
        "learned": (0.3, sw.QLearner(alpha=0.1, gamma=0.99, epsilon=0.0, initial=300.0)),
        "naive": (0.3, sw.FixedPolicy("up")),
        "fast naive": (1.0, sw.FixedPolicy("up")),
    }
    for name, (phi, learner) in groups.items():
        sw.GyrotacticSwimmer.create_agents(model, swimmers, speed=phi, learner=learner, group=name)
    sw.train(model, 200, decisions=1000)
    height = sw.evaluate(model, 2500.0, every=500.0)["height"]
    speeds = (height.isel(time=-1) - height.isel(time=1)) / 2000
    return {name: sw.mean(speeds / phi, name) for name, (phi, _) in groups.items()}


def accuracy():
    points, exact = np.random.default_rng(0).uniform(0, math.tau, (2000, 2)), sw.TaylorGreen()
    wanted, before = sw.sample(exact, points), None
    for n in (32, 64, 128, 256):
        found = sw.sample(make_gridded_flow(n), points)
        errors = np.array([np.std(a - b) for a, b in zip(found, wanted, strict=True)])
        orders = "" if before is None else f", orders {np.log2(before / errors).round(2)}"
        print(f"{n} × {n}: rms error {errors[0]:.1e} in u, {errors[1]:.1e} in vorticity{orders}")
        before = errors
    analytic, grid, good = (
        measure_ascents(exact, 256),
        measure_ascents(make_gridded_flow(256), 256),
        True,
    )
    for group, reference in analytic.items():
        print(f"{group} ascent speed: analytic {reference}, gridded {grid[group]}")
        allowed = max(0.02 * reference.value, 2 * math.hypot(reference.error, grid[group].error))
        good &= abs(grid[group].value - reference.value) <= allowed
    return good


if __name__ == "__main__":
    parts = {"speed": speed, "scenario": scenario, "accuracy": accuracy}
    passed = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
