"""Simulating tracks with the frame interval, lengths and gaps of measured ones."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from abm_swim.analysis.points import find_track_limits, get_episode_ends
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.geometry.domain import Domain
from abm_swim.phases.evaluation import evaluate
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.tables.ragged import DIMS, Points, concatenate_ranges

COPY_COUNT = 10  # simulated tracks for each measured one
MAX_SAMPLE_COUNT = 1_000_000  # simulated tracks × the frames of the longest
MIN_TRACK_COUNT = 20
# Events such as tumbles must occur between frames too. With 4 steps, the integrator's error in the
# length of a step biases the speed by 0.2%, which a few dozen good tracks resolve.
MIN_STEPS_PER_FRAME = 20
INTERVAL_TOLERANCE = 1e-3  # relative


@dataclass(frozen=True)
class ModelSpec:
    """Everything about the simulated model except the fitted values."""

    swimmer_class: type[Swimmer]
    fixed: Mapping[str, object]
    domain: Domain
    fields: Mapping[str, Field]
    warmup_time: float
    threads: int | None


def _choose_step(frame_interval: float, sensor_interval: float) -> tuple[float, int]:
    """Return a dt that divides the sensor's interval, and the number of such steps in a frame."""
    if not sensor_interval:
        return frame_interval / MIN_STEPS_PER_FRAME, MIN_STEPS_PER_FRAME
    step_count = MIN_STEPS_PER_FRAME
    while True:  # ends by the time that the sensor's interval has 1 / INTERVAL_TOLERANCE steps
        dt = sensor_interval / max(1, round(step_count * sensor_interval / frame_interval))
        if abs(dt * step_count / frame_interval - 1) <= INTERVAL_TOLERANCE:
            return dt, step_count
        step_count += 1


class Simulator:
    """Simulates copies of the measured tracks, with the same random numbers for all values.

    Attributes:
        template: The simulated points. Each track's frames count from 0, and the values are the
            standard normal deviates of its localization noise.
        track_count: The number of simulated tracks.
        copy_count: The number of simulated points for each measured point.
    """

    def __init__(
        self, spec: ModelSpec, points: Points, frame_interval: float, rng: np.random.Generator
    ) -> None:
        self.spec, self.frame_interval, self.seed = spec, frame_interval, int(rng.integers(2**63))
        first_rows, last_rows = find_track_limits(points)
        longest = int((points.frame_index[last_rows] - points.frame_index[first_rows]).max())
        self.warmup_frame_count = math.ceil(spec.warmup_time / frame_interval)
        limit = MAX_SAMPLE_COUNT // (longest + self.warmup_frame_count + 1)
        self.track_count = max(MIN_TRACK_COUNT, min(COPY_COUNT * len(first_rows), limit))
        originals = np.resize(rng.permutation(len(first_rows)), self.track_count)
        first_rows, counts = first_rows[originals], (last_rows - first_rows + 1)[originals]
        rows = concatenate_ranges(first_rows, counts)
        frames = points.frame_index[rows] - points.frame_index[first_rows].repeat(counts)
        noise = rng.standard_normal((len(rows), points.values.shape[1]))
        self.template = Points(np.arange(self.track_count).repeat(counts), frames, noise)
        self.copy_count = len(rows) / len(points.values)
        self.start_positions = points.values[first_rows]
        if (domain := spec.domain).dims > noise.shape[1]:  # the tracks are a projection along z
            heights = rng.uniform(domain.low.z, domain.high.z, self.track_count)
            self.start_positions = np.column_stack([self.start_positions, heights])
        self._simulate_cached = functools.lru_cache(4)(self._simulate_exact)

    def _create_model(
        self, values: Mapping[str, object], count: int, dt: float | None
    ) -> SwimModel:
        spec = self.spec
        model = SwimModel(spec.domain, spec.fields, dt=dt, rng=self.seed, threads=spec.threads)
        starts = {"position": self.start_positions[:count]}
        spec.swimmer_class.create_agents(model, count, **{**starts, **spec.fixed, **values})
        return model

    def validate_values(self, values: Mapping[str, float]) -> float:
        """Check that the class accepts `values`, and return its sensor's interval."""
        (swimmer,) = self._create_model(values, 1, None).agents
        if getattr(swimmer, "interaction_radius", 0):
            raise InputError(
                f"{type(swimmer).__name__} has an interaction_radius, but a fit simulates each "
                "track separately. Fit dilute tracks, with fixed={'interaction_radius': 0}."
            )
        return swimmer.sensor.interval or 0.0

    def _simulate_exact(self, items: tuple[tuple[str, float], ...]) -> np.ndarray:
        dt, step_count = _choose_step(self.frame_interval, self.validate_values(dict(items)))
        model = self._create_model(dict(items), self.track_count, dt)
        if model.compile and not model.compiled:
            raise InputError(
                f"A fit repeats its simulation many times, which takes hours in Python. "
                f"{model.notices[0]} To fit in Python anyway, set ABM_SWIM_PYTHON=1."
            )
        swimmers, frames, noise = self.template
        frames, every = frames + self.warmup_frame_count, dt * step_count
        tracks = evaluate(model, int(frames.max()) * every, every=every, stop_on_arrival=False)
        positions = tracks["position"].to_numpy()[frames, swimmers, : noise.shape[1]]
        positions[(frames - 1e-6) * every > get_episode_ends(tracks)[swimmers]] = np.nan
        return positions

    def simulate(self, values: Mapping[str, float], localization_noise: float) -> np.ndarray:
        """Return the observed position of each point of `template`."""
        exact = self._simulate_cached(tuple(values.items()))
        return exact + localization_noise * self.template.values

    def build_dataset(self, positions: np.ndarray, measured: xr.Dataset) -> xr.Dataset:
        """Label a result of `simulate` as tracks, with the units of `measured`."""
        swimmers, frames, _ = self.template
        dense = np.full((frames.max() + 1, self.track_count, positions.shape[1]), np.nan)
        dense[frames, swimmers] = positions
        coords = {
            "time": ("time", np.arange(len(dense)) * self.frame_interval, measured["time"].attrs),
            "axis": list("xyz"[: positions.shape[1]]),
            "group": ("swimmer", ["model"] * self.track_count),
        }
        attrs = {name: measured.attrs.get(name, "") for name in ("length_unit", "time_unit")}
        return xr.Dataset({"position": (DIMS, dense, measured["position"].attrs)}, coords, attrs)
