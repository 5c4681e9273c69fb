"""Interacting swimmers beside their peers: python tests/benchmarks/interactions.py [PART ...]

The parts are discs, boids, scaling, threads, births and values. `discs` needs the program `lmp`
of LAMMPS on the PATH, with its BROWNIAN, DIPOLE and OPT packages.
"""

import math
import re
import resource
import subprocess
import sys
import time

import mesa
import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from timing import compare_timings

import abm_swim as sw

CUTOFF = 2 ** (1 / 6)
SPACING = math.sqrt(math.pi / 4 / 0.6)  # of a square lattice with area fraction 0.6
COHESION, SEPARATION, ALIGNMENT = 0.03, 0.015, 0.05


class Disc(sw.Swimmer):
    """An active Brownian disc with WCA repulsion, as a user would write it."""

    speed = 24.0
    diffusivity = 1.0
    rotational_diffusivity = 3.0
    interaction_radius = CUTOFF

    def interact_with(self, other, offset):
        inverse_square = 1 / offset.dot(offset)
        sixth_power = inverse_square**3
        self.force -= offset * (24 * sixth_power * (2 * sixth_power - 1) * inverse_square)


def make_discs(side, threads=1, warmup=3000):
    domain = sw.Periodic(side * SPACING, side * SPACING)
    model = sw.SwimModel(domain, dt=2e-5, rng=1, threads=threads)
    Disc.create_agents(model, side**2, position=np.indices((side, side)).reshape(2, -1).T * SPACING)
    model.advance(warmup)
    return model


def time_lammps(skin, step_count):
    """Return the CPU time of `step_count` steps of the same discs, after the same warm-up."""
    script = f"""
        dimension 2
        atom_style hybrid dipole sphere
        lattice sq {SPACING**-2}
        region all block 0 100 0 100 -0.5 0.5
        create_box 1 all
        create_atoms 1 box
        mass 1 1
        set group all dipole/random 1 1
        pair_style lj/cut/opt {CUTOFF}
        pair_coeff 1 1 1 1
        neighbor {skin} bin
        timestep 2e-5
        fix 1 all propel/self dipole 24
        fix 2 all brownian/sphere 1 1 rng uniform gamma_t 1 gamma_r {1 / 3}
        run 3000
        run {step_count}
    """
    options = {"input": script, "text": True, "timeout": 600}
    output = subprocess.check_output(["lmp", "-log", "none"], **options)
    seconds, percent = re.findall(r"Loop time of (\S+).*?([\d.]+)% CPU use", output, re.S)[-1]
    return float(seconds) * float(percent) / 100


def measure_discs():
    ours, theirs = [], []
    for skin in (0.2, 0.3, 0.4) * 3:
        model, start = make_discs(100), time.process_time()
        model.advance(2000)
        ours.append(time.process_time() - start)
        theirs.append(time_lammps(skin, 2000))
    ours, theirs = np.reshape(ours, (3, 3)) * 50, np.reshape(theirs, (3, 3)) * 50
    best = theirs.mean(axis=0).argmin()
    print(f"10,000 discs: {sw.mean(ours)} ns per step; LAMMPS {sw.mean(theirs[:, best])}")
    print(f"LAMMPS with its best skin over ours: {sw.mean(theirs[:, best] / ours.mean(axis=1))}")


class Boid(sw.Swimmer):
    steering: sw.Vec = sw.accumulator(sw.Vec(), in_plane=True)

    def interact_with(self, other, offset):
        self.steering += offset * COHESION + other.heading * ALIGNMENT
        if offset.dot(offset) < 1:
            self.steering -= offset * SEPARATION

    def sense(self):
        self.heading = self.heading + self.steering / max(1, self.neighbor_count)


class MesaBoid(ContinuousSpaceAgent):
    def __init__(self, model, vision):
        super().__init__(model.space, model)
        self.position, angle = (
            model.rng.random(2) * model.space.size,
            model.rng.uniform(0, math.tau),
        )
        self.direction, self.vision = np.array([math.cos(angle), math.sin(angle)]), vision

    def step(self):
        neighbors, distances = self.get_neighbors_in_radius(self.vision)
        if neighbors:
            offsets = self.space.calculate_difference_vector(self.position, agents=neighbors)
            steering = offsets.sum(axis=0) * COHESION
            steering -= offsets[distances < 1].sum(axis=0) * SEPARATION
            steering += np.sum([other.direction for other in neighbors], axis=0) * ALIGNMENT
            self.direction += steering / len(neighbors)
            self.direction /= np.linalg.norm(self.direction)
        self.position += self.direction


def measure_boids():
    for count, size, vision in ((200, 100, 5), (400, 150, 15)):

        def make_ours(seed, count=count, size=size, vision=vision):
            model = sw.SwimModel(sw.Periodic(size, size), dt=1, rng=seed, threads=1)
            Boid.create_agents(model, count, interaction_radius=vision)
            model.advance(0)
            return lambda: model.advance(100)

        def make_mesa(seed, count=count, size=size, vision=vision):
            model = mesa.Model(rng=seed)
            model.space = ContinuousSpace([[0, size]] * 2, torus=True, random=model.random)
            MesaBoid.create_agents(model, count, vision)
            return lambda: [model.agents.shuffle_do("step") for _ in range(100)]

        times = np.zeros((7, 2))
        for seed, index in np.ndindex(times.shape):
            run = (make_ours, make_mesa)[index](seed)
            start = time.process_time()
            run()
            times[seed, index] = time.process_time() - start
        print(f"{count} boids, 100 steps: {sw.mean(times[:, 0] * 1e3)} ms", end="; ")
        print(f"Mesa over ours: {sw.mean(times[:, 1] / times[:, 0])}")


def measure_scaling():
    small, large = make_discs(100, warmup=1000), make_discs(1000, warmup=1000)
    entries = {"10,000": (small.advance, 10**4, 100), "1,000,000": (large.advance, 10**6, 100)}
    compare_timings("Discs", entries, rounds=3)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def measure_threads():
    entries = {f"{n} thread(s)": (make_discs(316, n, 1000).advance, 316**2, 200) for n in (2, 1)}
    compare_timings("100,000 discs", entries)


class Cell(sw.Swimmer):
    rate: float = 0.0

    def sense(self):
        if self.rng.random() < self.rate:
            self.spawn_offspring()
        if self.rng.random() < self.rate:
            self.remove()


def measure_births():
    for rate in (0.05, 0.005, 0.0005):
        times = []
        for value in (0.0, rate) * 5:
            model = sw.SwimModel(sw.Periodic(9, 9), rng=0, threads=1)
            Cell.create_agents(model, 10_000, rate=value)
            model.advance(1)
            start = time.process_time()
            model.advance(100)
            times.append(time.process_time() - start)
        event_count = 2 * (model.agent_id_counter - 1) - len(model.agents) - 10_000
        cost = sw.mean(np.subtract(times[1::2], times[::2]) / event_count * 1e6)
        print(f"{event_count / 100:.0f} births and deaths per step: {cost} µs each")


def measure_values():
    model = sw.SwimModel(sw.Periodic(9, 9), rng=0)
    swimmers, array = sw.Swimmer.create_agents(model, 10**6), np.ones(10**6)
    model.step()
    operations = {"NumPy copy": array.copy}
    for name, agents in (("model.agents", model.agents), ("the result of create_agents", swimmers)):
        operations[f"get_values, {name}"] = lambda a=agents: sw.get_values(a, "speed")
        operations[f"set_values, {name}"] = lambda a=agents: sw.set_values(a, "speed", array)
    entries = {name: (lambda _, run=run: run(), 10**6, 1) for name, run in operations.items()}
    compare_timings("A million values", entries)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["discs", "boids", "scaling", "threads", "births", "values"]:
        globals()[f"measure_{part}"]()
