"""Tracks with known parameters, from an integrator that shares no code with the package."""

import math

import numpy as np
import pandas as pd

import abm_swim as sw

NOISE, FRAME_INTERVAL, SUBSTEP_COUNT = 0.15, 0.1, 200
RANGES = {"speed": (2, 200), "rotational_diffusivity": (0.01, 5), "tumble_rate": (0.02, 10)}


class Tumbler(sw.Swimmer):
    tumble_rate: float = sw.param(1.0, ge=0)

    def evolve(self, dt):
        if self.rng.random() < 1 - math.exp(-self.tumble_rate * dt):
            self.heading = self.rng.direction(self.dims)


CASES = [
    (sw.Swimmer, {"speed": 20, "rotational_diffusivity": 0.5}),
    (Tumbler, {"speed": 20, "rotational_diffusivity": 0.5, "tumble_rate": 1}),
]


def make_tracks(seed, speed, rotational_diffusivity=0, tumble_rate=0, track_count=30):
    """Return 2D tracks of 20 to 60 frames, with localization noise and 2% of points missing."""
    rng, dt = np.random.default_rng([seed, 1]), FRAME_INTERVAL / SUBSTEP_COUNT
    shape = (track_count, 60 * SUBSTEP_COUNT)
    turns = math.sqrt(2 * rotational_diffusivity * dt) * rng.normal(size=shape)
    is_tumble = rng.random(shape) < tumble_rate * dt
    is_tumble[:, 0] = True
    angles = (turns + is_tumble * rng.uniform(0, math.tau, shape)).cumsum(axis=1)
    paths = (speed * dt * np.exp(1j * angles)).cumsum(axis=1)
    is_observed = np.arange(60) < rng.integers(20, 61, (track_count, 1))
    tracks, frames = np.nonzero(is_observed & (rng.random((track_count, 60)) > 0.02))
    points = paths[tracks, frames * SUBSTEP_COUNT]
    x, y = np.array([points.real, points.imag]) + NOISE * rng.normal(size=(2, len(points)))
    table = pd.DataFrame({"track": tracks, "frame": frames, "x": x, "y": y})
    return sw.read_tracks(table, scale="1 µm", frame_interval=f"{FRAME_INTERVAL} s")
