"""Cells with a chemical beside NumPy and SciPy: python tests/benchmarks/chemicals.py [PART ...]

The parts are speed, threads, cells and grid. The model is Keller and Segel's. Its cells make no
decisions, so the readings of their sensor, which the NumPy script lacks, do not change it.
"""

import gc
import sys
import time
import tracemalloc

import numpy as np
from scipy import fft, ndimage, special
from timing import compare_timings

import abm_swim as sw

SIDE, DT, DIFFUSIVITY, DECAY_RATE = 64.0, 0.05, 1.0, 1.0
CELL_DIFFUSIVITY, SENSITIVITY = 1.0, 0.5  # below the onset of aggregation, so cells stay spread


class Cell(sw.Swimmer):
    """A cell as a user would write it."""

    attractant: sw.ChemicalField
    diffusivity = CELL_DIFFUSIVITY
    secretion_rate: float = 1.0

    def velocity(self):
        return self.gradient(self.attractant) * SENSITIVITY

    def evolve(self, dt):
        self.secrete_chemical(self.attractant, self.secretion_rate * dt)


def make_model(count, size, interval=0.0):
    field = sw.ChemicalField((size, size), DIFFUSIVITY, DECAY_RATE)
    domain = sw.Periodic(SIDE, SIDE)
    model = sw.SwimModel(domain, {"attractant": field}, dt=DT, rng=0, threads=1)
    sensor = sw.Sensor(interval=interval)
    Cell.create_agents(model, count, secretion_rate=SIDE**2 / count, sensor=sensor)
    model.advance(2)
    return model


class NumpyModel:
    """The same equations, weights and field update, with Heun's method or Euler's.

    Ghost cells replace index wrapping, one complex table holds both components of the gradient,
    and the weights of the deposit are reused for the next step's gradient.
    """

    def __init__(self, count, size, uses_heun):
        self.size, self.uses_heun, self.rng = size, uses_heun, np.random.default_rng(0)
        self.spacing = spacing = SIDE / size
        self.positions = self.rng.random((2, count)) * size  # in cells
        frequencies = np.ix_(fft.fftfreq(size), fft.rfftfreq(size))
        laplacian = sum((2 * np.sin(np.pi * f) / spacing) ** 2 for f in frequencies)
        exponent = (DECAY_RATE + DIFFUSIVITY * laplacian) * DT
        self.decay = np.exp(-exponent)
        self.gain = special.exprel(-exponent) * DT * SIDE**2 / count / spacing**2
        self.spectrum = np.zeros(exponent.shape, complex)
        self.drifts = np.zeros((size + 1) ** 2, complex)  # in cells per step
        self.stencil = self.compute_stencil(self.positions)

    def compute_stencil(self, positions):
        corners = np.floor(positions)
        x, y = positions - corners
        corners -= self.size * np.floor(corners * (1 / self.size))
        indices = (corners[0] * (self.size + 1) + corners[1]).astype(np.intp)
        xy = x * y
        x, y = x - xy, y - xy
        return indices, {0: 1 - x - y - xy, 1: y, self.size + 1: x, self.size + 2: xy}

    def interpolate_drift(self, stencil):
        indices, weights = stencil
        drift = sum(self.drifts[offset:].take(indices) * w for offset, w in weights.items())
        return drift.view(float).reshape(-1, 2).T

    def advance(self, step_count):
        size, noise_scale = self.size, np.sqrt(2 * CELL_DIFFUSIVITY * DT) / self.spacing
        for _ in range(step_count):
            drift = self.interpolate_drift(self.stencil)
            self.positions += drift + noise_scale * self.rng.standard_normal(self.positions.shape)
            if self.uses_heun:
                predicted_drift = self.interpolate_drift(self.compute_stencil(self.positions))
                self.positions += 0.5 * (predicted_drift - drift)
            self.stencil = indices, weights = self.compute_stencil(self.positions)
            counts = np.zeros((size + 1) ** 2)
            for offset, weight in weights.items():
                counts[offset:] += np.bincount(indices, weight, counts.size - offset)
            counts = counts.reshape(size + 1, size + 1)
            counts[0] += counts[-1]
            counts[:, 0] += counts[:, -1]
            self.spectrum = self.decay * self.spectrum + self.gain * fft.rfft2(counts[:-1, :-1])
            self.values = fft.irfft2(self.spectrum)
            padded = np.pad(self.values, (1, 2), "wrap") * (SENSITIVITY * DT / 2 / self.spacing**2)
            drifts = self.drifts.reshape(size + 1, size + 1)
            drifts.real = padded[2:, 1:-1] - padded[:-2, 1:-1]
            drifts.imag = padded[1:-1, 2:] - padded[1:-1, :-2]


class NdimageModel(NumpyModel):
    """Interpolates the gradient with SciPy's function for that, as most scripts would."""

    def compute_stencil(self, positions):
        self.latest_positions = positions
        return super().compute_stencil(positions)

    def interpolate_drift(self, stencil):
        drifts = self.drifts.reshape(self.size + 1, -1)[:-1, :-1]
        drift = ndimage.map_coordinates(drifts, self.latest_positions, order=1, mode="grid-wrap")
        return drift.view(float).reshape(-1, 2).T


def measure_speed():
    model, count = make_model(100_000, 256, interval=1.0), 100_000
    heun, euler = NumpyModel(count, 256, True), NumpyModel(count, 256, False)
    entries = {
        "abm_swim, a reading every 20 steps": model.advance,
        "abm_swim, a reading at every step": make_model(count, 256).advance,
        "NumPy and SciPy, the same scheme": heun.advance,
        "NumPy and SciPy, Euler's method": euler.advance,
        "The same scheme with map_coordinates": NdimageModel(count, 256, True).advance,
    }
    entries = {name: (advance, count, 20) for name, advance in entries.items()}
    compare_timings("100,000 cells on 256 × 256, CPU time", entries, clock=time.process_time)
    for name, field in {"abm_swim": model.fields["attractant"], "NumPy": heun}.items():
        print(f"{name}: concentration {field.values.mean():.3f}, σ {field.values.std():.3f}")


def measure_threads():
    model, count = make_model(100_000, 256, interval=1.0), 100_000
    model.threads = 2
    entries = {
        "abm_swim on 2 threads": (model.advance, count, 20),
        "NumPy and SciPy, the same scheme": (NumpyModel(count, 256, True).advance, count, 20),
    }
    compare_timings("100,000 cells on 256 × 256, wall time", entries, rounds=5)


def compare_sizes(title, sizes):
    """Print the time per step and the peak memory of models with these cell counts and sides."""
    entries, peaks = {}, []
    make_model(*sizes[0])  # so that compiling does not count as the memory of a model
    for count, size in sizes:
        gc.collect()
        tracemalloc.start()
        model = make_model(count, size)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        entries[f"{count:,} cells on {size} × {size}"] = (model.advance, 1000, 10)
    compare_timings(f"{title}: read ns as µs of CPU time per step", entries, 5, time.process_time)
    print("Peak memory:", ", ".join(f"{peak:.1f} MB" for peak in peaks))


def measure_cells():
    compare_sizes("Ten times the cells", [(50_000, 32), (500_000, 32)])


def measure_grid():
    compare_sizes("Ten times the grid points", [(64, 256), (64, 810)])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "threads", "cells", "grid"]:
        globals()[f"measure_{part}"]()
