"""Walls and flows: `python tests/benchmarks/walls.py [loop] [segments] [turbulence] [accuracy]`.

loop: spheroids among polygons in a gridded flow, against a hand-written scalar numba loop that has
the same integrator, tables and cell lists. Exits 1 if the ratio is under 2.

segments: a step among 10,000 segments against a step among 10. Exits 1 if a ratio is over 2.

turbulence: a step in a random flow and in 2D turbulence against one in a gridded Taylor-Green flow.

accuracy: the error of a Hele-Shaw flow past a cylinder, by the size of its cells.

Each ratio is the mean over interleaved runs on one thread, in CPU time, with its standard error.
"""

import math
import sys
import time

import numba
import numpy as np

import abm_swim as sw

SIZE, DT, STEP_COUNT, SWIMMER_COUNT, RUN_COUNT = math.tau, 0.005, 100, 4096, 9
ASPECT_RATIO, ROTATIONAL_DIFFUSIVITY = 4.0, 1.0


def make_polygon(center, radius, vertex_count):
    angles = 0.1 + np.arange(vertex_count) * math.tau / vertex_count
    return sw.Polygon(center + radius * np.column_stack([np.cos(angles), np.sin(angles)]))


def make_pillars(count_per_side, vertex_count):
    """Return a square lattice of polygons that cover about an eighth of the box."""
    centers = (np.indices((count_per_side,) * 2).reshape(2, -1).T + 0.5) * SIZE / count_per_side
    return [make_polygon(center, 0.2 * SIZE / count_per_side, vertex_count) for center in centers]


def make_vortex_grid():
    x = np.arange(128) * SIZE / 128
    across, up = np.meshgrid(x, x)
    u, v = -0.5 * np.cos(across) * np.sin(up), 0.5 * np.sin(across) * np.cos(up)
    return sw.GriddedFlow.from_arrays(x, x, u, v, edges="periodic")


def make_model(solids, flow, dt=DT, rotational_diffusivity=ROTATIONAL_DIFFUSIVITY):
    domain = sw.Periodic(SIZE, SIZE, solids=solids)
    model = sw.SwimModel(domain, {"flow": flow}, dt=dt, rng=0, threads=1)
    sw.Swimmer.create_agents(
        model,
        SWIMMER_COUNT,
        aspect_ratio=ASPECT_RATIO,
        rotational_diffusivity=rotational_diffusivity,
        sensor=sw.Sensor(interval=dt * STEP_COUNT),
    )
    model.advance(5 * STEP_COUNT)  # compiles, and lets swimmers accumulate at the walls
    return model


def advance_model(model):
    """Advance `model`, and return the number of substeps."""
    before = model.swimmer_steps
    model.advance(STEP_COUNT)
    return model.swimmer_steps - before


def compare_timings(label, run, run_reference):
    """Print and return the time of a substep in `run` over that in `run_reference`."""
    times = np.empty((RUN_COUNT, 2))
    for index in np.ndindex(times.shape):
        start = time.process_time()
        substep_count = (run, run_reference)[index[1]]()
        times[index] = (time.process_time() - start) / substep_count * 1e9
    ratios, (first, second) = times[:, 0] / times[:, 1], times.mean(axis=0)
    error = ratios.std(ddof=1) / math.sqrt(RUN_COUNT)
    print(f"{label}: {first:.1f} ns against {second:.1f} ns, {ratios.mean():.2f} ± {error:.2f}")
    return ratios.mean()


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def evaluate_rates(table, x, y, px, py, shape_factor):
    """Return the velocity and the angular velocity, from nodes of u, v, curl and strain."""
    cell_count = table.shape[0] - 1
    x, y = x * (1 / SIZE), y * (1 / SIZE)
    x, y = (x - np.floor(x)) * cell_count, (y - np.floor(y)) * cell_count
    i, j = np.uint32(min(x, cell_count - 1)), np.uint32(min(y, cell_count - 1))
    fx, fy = x - i, y - j

    def interpolate(k):
        lower = table[j, i, k] + (table[j, i + 1, k] - table[j, i, k]) * fx
        upper = table[j + 1, i, k] + (table[j + 1, i + 1, k] - table[j + 1, i, k]) * fx
        return lower + (upper - lower) * fy

    jeffery = interpolate(4) * (px * px - py * py) - 2 * interpolate(3) * px * py
    return interpolate(0) + px, interpolate(1) + py, 0.5 * interpolate(2) + shape_factor * jeffery


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def slide_along_segments(segments, cells, side, x, y, dx, dy):
    """Return the displacement that the segments allow, for a start within the box."""
    total_x = total_y = 0.0
    for _ in range(4):
        earliest, hit = 1.0, -1
        left, right = min(x, x + dx) * side / SIZE, max(x, x + dx) * side / SIZE
        bottom, top = min(y, y + dy) * side / SIZE, max(y, y + dy) * side / SIZE
        for row in range(max(0, int(bottom)), min(side, int(top) + 1)):
            for column in range(max(0, int(left)), min(side, int(right) + 1)):
                for i in range(cells[row * side + column, 0], cells[row * side + column, 1]):
                    nx, ny, ox, oy = (
                        segments[i, 4],
                        segments[i, 5],
                        x - segments[i, 0],
                        y - segments[i, 1],
                    )
                    height, approach = ox * nx + oy * ny, -(dx * nx + dy * ny)
                    if approach > 1e-14 and -1e-10 < height < approach * earliest:
                        along = (oy * nx - ox * ny) + (dy * nx - dx * ny) * height / approach
                        if -1e-10 <= along <= segments[i, 6] + 1e-10:
                            earliest, hit = max(0.0, (height - 1e-9) / approach), i
        x, y = x + dx * earliest, y + dy * earliest
        total_x, total_y = total_x + dx * earliest, total_y + dy * earliest
        if hit < 0:
            break
        nx, ny = segments[hit, 4], segments[hit, 5]
        along = (dy * nx - dx * ny) * (1 - earliest)
        dx, dy = -ny * along, nx * along
    return total_x, total_y


@numba.njit(fastmath=True, error_model="numpy")
def advance_loop(state, table, segments, cells, clearances, noise, rng):
    shape_factor, side = 1 - 2 / (ASPECT_RATIO**2 + 1), round(math.sqrt(len(cells)))
    for _ in range(STEP_COUNT):  # as the outer loop, which lets the swimmers' steps overlap
        for index in range(len(state)):
            x, y, px, py = state[index, 0], state[index, 1], state[index, 2], state[index, 3]
            increment = noise * rng.standard_normal()
            u, v, rate = evaluate_rates(table, x, y, px, py, shape_factor)
            angle = rate * DT + increment
            cosine = 1 - 0.5 * angle * angle
            qx, qy = px * cosine - py * angle, py * cosine + px * angle
            u2, v2, rate2 = evaluate_rates(table, x + u * DT, y + v * DT, qx, qy, shape_factor)
            angle = 0.5 * (rate + rate2) * DT + increment
            even = 1 - angle * angle * (1 / 12)
            scale = 1 / (even * even + 0.25 * angle * angle)
            cosine, sine = 1 - 0.5 * scale * angle * angle, even * scale * angle
            dx, dy = 0.5 * (u + u2) * DT, 0.5 * (v + v2) * DT
            wx, wy = x - SIZE * np.floor(x * (1 / SIZE)), y - SIZE * np.floor(y * (1 / SIZE))
            cell = min(int(wy * side / SIZE), side - 1) * side + min(
                int(wx * side / SIZE), side - 1
            )
            if dx * dx + dy * dy >= clearances[cell] ** 2:
                dx, dy = slide_along_segments(segments, cells, side, wx, wy, dx, dy)
            state[index, 0], state[index, 1] = x + dx, y + dy
            state[index, 2], state[index, 3] = px * cosine - py * sine, py * cosine + px * sine
    return STEP_COUNT * len(state)


def get_state(model):
    return np.hstack([sw.get_values(model.agents, name)[:, :2] for name in ("position", "heading")])


def benchmark_loop():
    flow, rng, ratios = make_vortex_grid(), np.random.default_rng(0), []
    tables = (flow._values, flow._curl, flow._strain)
    table = np.concatenate([t.numbers.reshape(129, 129, -1) for t in tables], axis=-1)
    for label, solids in (
        ("9 pillars", make_pillars(3, 12)),
        ("1 small pillar", [make_polygon(3, 0.4, 12)]),
    ):
        model = make_model(solids, flow, rotational_diffusivity=0)
        index = model.domain._solids
        arrays = (table, index.segments, index.cells.astype(np.int32), index.clearances)
        state = get_state(model)
        assert advance_loop(state, *arrays, 0.0, rng) == advance_model(model)
        error = np.quantile(abs(state - get_state(model)).max(axis=1), 0.99)
        assert error < 1e-3, f"the two paths differ by {error:g}"
        model = make_model(solids, flow)
        state, noise = get_state(model), math.sqrt(2 * ROTATIONAL_DIFFUSIVITY * DT)
        ratios.append(
            compare_timings(
                f"Scalar loop against abm_swim, {label}",
                lambda: advance_loop(state, *arrays, noise, rng),  # noqa: B023
                lambda: advance_model(model),  # noqa: B023
            )
        )
    print("Vectorised:", model.populations[0].get_kernel().vectorised("integrate_substep"))
    return min(ratios) >= 2


def benchmark_segments():
    flow, ratios = make_vortex_grid(), []
    reference = make_model(make_pillars(1, 10), flow)
    cases = {"one pillar": make_pillars(1, 10_000), "100 pillars": make_pillars(10, 100)}
    for label, solids in cases.items():
        model = make_model(solids, flow)
        ratios.append(
            compare_timings(
                f"10,000 segments in {label} against 10 in one",
                lambda: advance_model(model),  # noqa: B023
                lambda: advance_model(reference),
            )
        )
    return max(ratios) <= 2


def benchmark_turbulence():
    reference = make_model([], make_vortex_grid())
    frames = sw.simulate_turbulence(2, 0.1, spin_up=5)
    flows = {
        "A random flow": sw.RandomFlow(lambda k: k**-3, resolution=128),
        "2D turbulence": sw.GriddedFlow(frames, edges="periodic", after="loop"),
    }
    for label, flow in flows.items():
        model = make_model([], flow)
        compare_timings(
            f"{label} against a steady grid",
            lambda: advance_model(model),  # noqa: B023
            lambda: advance_model(reference),
        )
    return True


def benchmark_accuracy():
    domain = sw.Domain((-8, 8), (-8, 8), solids=[sw.Ball((0, 0), 1)])
    z = np.outer([1.03, 1.2, 2], np.exp(1j * np.linspace(0, math.tau, 50)))
    expected = (1 - 1 / z**2) / (1 - math.pi / 16**2)  # the box acts as a lattice of cylinders
    for cell_size in (0.16, 0.08, 0.04):
        flow = sw.HeleShawFlow(domain, cell_size=cell_size)
        velocity = sw.sample(flow, np.stack([z.real, z.imag], axis=-1))[0]
        errors = np.sqrt(np.mean(abs(velocity @ [1, -1j, 0] - expected) ** 2, axis=1))
        print(f"{1 / cell_size:g} cells in the radius: errors {errors.round(3)} at 1.03, 1.2 and 2")
    return True


if __name__ == "__main__":
    parts = {
        "loop": benchmark_loop,
        "segments": benchmark_segments,
        "turbulence": benchmark_turbulence,
        "accuracy": benchmark_accuracy,
    }
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))
