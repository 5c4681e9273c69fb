"""The engine beside its peers, as ratios in one run: python tests/benchmarks/speed.py

`--avx2` limits every implementation to AVX2. `--scaling` goes to a million swimmers. `--shared`
times a shared table on one thread and on two.
"""

import importlib.util
import math
import os
import platform
import runpy
import shutil
import sys
import tempfile

if "--avx2" in sys.argv:
    os.environ["NUMBA_CPU_NAME"] = "haswell"
    os.environ["NUMBA_CPU_FEATURES"] = "+avx,+avx2,+fma,+bmi,+bmi2,+sse4.2,+popcnt"

import reference_implementations
from timing import compare_timings

import abm_swim as sw

COUNT = 4096


def make_gyrotactic_model(count, threads=1, cls=sw.GyrotacticSwimmer, shared=False):
    model = sw.SwimModel(
        sw.Periodic(math.tau, math.tau), {"flow": sw.TaylorGreen()}, dt=0.1, rng=0, threads=threads
    )
    learner = sw.QLearner(alpha=0.1, gamma=0.99, epsilon=0, initial=300, shared=shared)
    cls.create_agents(model, count, learner=learner)
    return model


class Subclass(sw.GyrotacticSwimmer):
    """The same swimmer as a user might write it again."""

    def turning(self):
        p, k = self.heading, self.preferred
        return sw.Vec(0, 0, (p.x * k.y - p.y * k.x) / (2 * self.alignment_time))

    def reward(self):
        return self.displacement.y


def make_training_function(model):
    return lambda steps: sw.train(model, 1, duration=steps * model.dt)


def make_stepping_function(model):
    def advance(steps):
        for _ in range(steps):
            model.step()

    return advance


def measure_against_peers():
    entries = {
        "abm_swim, sw.train": (make_training_function(make_gyrotactic_model(COUNT)), COUNT, 5000),
        "abm_swim, a user's subclass": (
            make_training_function(make_gyrotactic_model(COUNT, cls=Subclass)),
            COUNT,
            5000,
        ),
        "scalar numba loop": (reference_implementations.make_numba(COUNT), COUNT, 500),
        "NumPy": (reference_implementations.make_numpy(COUNT), COUNT, 200),
        "idiomatic Mesa": (reference_implementations.make_mesa(COUNT), COUNT, 10),
    }
    if importlib.util.find_spec("jax"):
        entries["JAX"] = (reference_implementations.make_jax(COUNT), COUNT, 200)
    compare_timings(f"{COUNT:,} learning gyrotactic swimmers, one core", entries)
    entries = {
        "abm_swim": (make_training_function(make_gyrotactic_model(1)), 1, 2_000_000),
        "scalar numba loop": (reference_implementations.make_numba(1), 1, 2_000_000),
    }
    compare_timings("One swimmer", entries)
    entries = {
        "abm_swim": (make_stepping_function(make_gyrotactic_model(1000)), 1000, 5000),
        "idiomatic Mesa": (reference_implementations.make_mesa(1000), 1000, 25),
    }
    compare_timings("A loop of model.step() on 1,000 swimmers", entries)


def make_sperm_model(count, threads=1, cls=sw.Sperm, shared=False):
    fields = {"attractant": sw.PointSource()}
    model = sw.SwimModel(sw.Domain(1000, 1000), fields, rng=0, threads=threads)
    learner = sw.QLearner(alpha=1, gamma=0.8, epsilon=0.1, shared=shared)
    cls.create_agents(model, count, position=(360, -360), learner=learner)
    return model


class SpermSubclass(sw.Sperm):
    """The same cell, with a user's hooks, whose arithmetic is checked."""

    def act(self, value):
        self.level = min(4.0, max(-4.0, self.level + value))
        self.curvature = self.base_curvature + self.level * self.curvature_step
        self._concentration_before = self.concentration

    def reward(self):
        return 1 / self._concentration_before - 1 / self.concentration


def measure_sperm():
    subclass_model = make_sperm_model(COUNT, cls=SpermSubclass)
    entries = {
        "abm_swim": (make_training_function(make_sperm_model(COUNT)), COUNT, 1000),
        "abm_swim, a user's subclass": (make_training_function(subclass_model), COUNT, 1000),
        "scalar numba loop": (reference_implementations.make_numba_sperm(COUNT), COUNT, 1000),
    }
    compare_timings(f"{COUNT:,} learning sperm; a step is a decision", entries)


def measure_shared_table():
    def make_gyrotactic(count, threads):
        return make_gyrotactic_model(count, threads, shared=True)

    def make_sperm(count, threads):
        return make_sperm_model(count, threads, shared=True)

    cases = [("gyrotactic swimmers", make_gyrotactic, count) for count in (256, COUNT)]
    cases += [("sperm", make_sperm, count) for count in (1024, COUNT)]  # 2 threads need 1,024
    for name, make_model, count in cases:
        entries = {
            f"{n} thread(s)": (make_training_function(make_model(count, n)), count, 2**22 // count)
            for n in (2, 1)
        }
        compare_timings(f"{count:,} {name} learn one table", entries, rounds=5)


def measure_tutorial():
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copy(sw.load_scenario("phototaxis").module.__file__, directory)
        euglena = runpy.run_path(copy)["Euglena"]

    def make_entry(cls, count, steps, compile=True, **values):
        options = {"dt": 0.1, "rng": 0, "threads": 1, "compile": compile}
        model = sw.SwimModel(sw.Periodic(2000, 2000), {"light": sw.Light()}, **options)
        cls.create_agents(model, count, learner=sw.QLearner(), **values)
        return make_training_function(model), count, steps

    similar_values = {
        "sensor": sw.Sensor({"heading.y": [-0.5, 0.5]}, interval=0.5),
        "diffusivity": 0,
    }
    entries = {
        "compiled": make_entry(euglena, COUNT, 2000),
        "the same class in Python": make_entry(euglena, 16, 100, compile=False),
        "GyrotacticSwimmer in still water, 3 states": make_entry(
            sw.GyrotacticSwimmer, COUNT, 2000, **similar_values
        ),
    }
    compare_timings("The tutorial's swimmer, copied elsewhere", entries)


def measure_scaling():
    counts = (1000, 10_000, 100_000, 1_000_000)
    entries = {
        f"{n:,}": (make_training_function(make_gyrotactic_model(n)), n, 2000) for n in counts
    }
    compare_timings("Swimmers, for 2,000 steps", entries, rounds=3)


def main():
    from abm_swim.compiler.loops import WIDTH

    print(f"{platform.machine()}, {os.cpu_count()} cores, vectors of {WIDTH // 2} float64")
    if "--scaling" in sys.argv:
        return measure_scaling()
    if "--shared" in sys.argv:
        return measure_shared_table()
    entries = {
        f"{n} thread(s)": (make_training_function(make_gyrotactic_model(COUNT, n)), COUNT, 10_000)
        for n in (2, 1)
    }
    compare_timings("Threads", entries)
    if hasattr(os, "sched_setaffinity"):  # or JAX would use every core
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    measure_against_peers()
    measure_sperm()
    measure_tutorial()


if __name__ == "__main__":
    main()
