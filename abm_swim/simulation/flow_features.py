"""The search for narrow features of a flow, such as jets, vortex cores and shear layers."""

import contextlib
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from abm_swim.engine.vec import Vec
from abm_swim.fields import flows
from abm_swim.fields.base import Flow
from abm_swim.geometry.domain import get_axis_vector

if TYPE_CHECKING:
    from abm_swim.simulation.environment import Environment

SAMPLE_COUNT = 1024
CANDIDATE_COUNT = 3  # the steepest samples, from which the gradient is maximised
MAX_SEARCH_STEPS = 60
MIN_WIDTH = 5e-4  # relative to the box; a discontinuity is resolved as a layer of this width
# The additive recurrence with these increments covers four dimensions evenly.
SEQUENCE_INCREMENTS = 1.1673039782614187 ** -np.arange(1.0, 5.0)


class FlowFeature(NamedTuple):
    """A local maximum of the velocity gradient.

    Attributes:
        gradient: The Frobenius norm of the velocity gradient there.
        width: The distance within which the gradient changes by half of that.
        speed: The speed of the model's whole flow there.
    """

    gradient: float
    width: float
    speed: float


def find_flow_features(model: Environment) -> list[FlowFeature]:
    """Return the steepest features of each term of the model's flow."""
    features = []
    for weight, flow in model.fields.flow._get_components():
        # The bundled analytic flows have one length scale, which a few samples find.
        if isinstance(flow, Flow) and type(flow).velocity.__module__ != flows.__name__:
            search = FeatureSearch(model, flow)
            with np.errstate(all="ignore"):
                for position, time in search.find_peaks():
                    gradient = abs(weight) * search.compute_gradient_norm(position, time)
                    if gradient > 0:
                        speed = search.evaluate_velocity(model.fields.flow, position, time).norm()
                        width = search.measure_width(position, time)
                        features.append(FlowFeature(gradient, width, speed if speed > 0 else 0.0))
    return features


class FeatureSearch:
    """Finite differences of one term of a model's flow, at the finest width that is resolved."""

    def __init__(self, model: Environment, flow: Flow) -> None:
        self.model, self.flow, self.known_peak = model, flow, flow._get_steepest_point()
        self.box_size = max(model.domain.size)
        self.step = self.known_peak[2] if self.known_peak else MIN_WIDTH * self.box_size
        self.axes = [get_axis_vector(axis) for axis in range(model.domain.dims)]
        self.directions = self.axes + [-axis for axis in self.axes]

    def evaluate_velocity(self, flow: Flow, position: Vec, time: float) -> Vec:
        """Return the velocity, or NaN where no swimmer can be or where `flow` is singular."""
        if self.model.is_free(position, time):
            with contextlib.suppress(ArithmeticError, ValueError):
                return flow.velocity(position, time)
        return Vec(math.nan, math.nan, math.nan)

    def compute_gradient(self, position: Vec, time: float) -> list[float]:
        """Return the components of the velocity gradient."""
        components: list[float] = []
        for axis in self.axes:
            ahead = self.evaluate_velocity(self.flow, position + axis * (0.5 * self.step), time)
            behind = self.evaluate_velocity(self.flow, position - axis * (0.5 * self.step), time)
            components.extend((ahead - behind) / self.step)
        return components

    def compute_gradient_norm(self, position: Vec, time: float) -> float:
        """Return the Frobenius norm of the components of the gradient that are finite."""
        return math.hypot(*filter(math.isfinite, self.compute_gradient(position, time)))

    def find_peaks(self) -> list[tuple[Vec, float]]:
        """Return the positions and times of the largest local maxima of the gradient."""
        if self.known_peak:
            return [self.known_peak[:2]]
        domain = self.model.domain
        fractions = (0.5 + np.arange(SAMPLE_COUNT)[:, None] * SEQUENCE_INCREMENTS) % 1
        points = (fractions * (*domain.size, self.flow.duration)).tolist()
        samples = [(domain.low + Vec(x, y, z), time) for x, y, z, time in points]
        samples.sort(key=lambda sample: -self._estimate_slope(*sample))
        # A compact feature can lie between the samples, but is usually centred on one of these.
        centers = [Vec(), *(value for value in vars(self.flow).values() if isinstance(value, Vec))]
        starts = samples[:CANDIDATE_COUNT] + [(c, 0.0) for c in centers if self._is_in_box(c)]
        peaks = [(self._maximize_gradient(position, time), time) for position, time in starts]
        # No step resolves a pole, such as a point vortex. Resolve all but 1% of the box instead.
        fallback = samples[SAMPLE_COUNT // 100]
        return [fallback if self._is_pole(*peak) else peak for peak in peaks]

    def _estimate_slope(self, position: Vec, time: float) -> float:
        """Return a velocity difference along one oblique direction, which ranks the samples."""
        step = Vec(1.0, 0.62, 0.38 * (len(self.axes) - 2)) * self.step
        ahead = self.evaluate_velocity(self.flow, position + step, time)
        slope = math.dist(ahead, self.evaluate_velocity(self.flow, position - step, time))
        return slope if slope < math.inf else 0.0

    def _is_in_box(self, position: Vec) -> bool:
        domain, margin = self.model.domain, 2 * self.step
        bounds = zip(domain.low, position, domain.high, strict=True)
        return all(low - margin <= x <= high + margin for low, x, high in bounds)

    def _maximize_gradient(self, position: Vec, time: float) -> Vec:
        """Return a nearby local maximum of the gradient's norm, by compass search."""
        largest, radius = self.compute_gradient_norm(position, time), 32 * self.step
        for _ in range(MAX_SEARCH_STEPS):
            trials = filter(self._is_in_box, (position + d * radius for d in self.directions))
            scored = [(self.compute_gradient_norm(trial, time), trial) for trial in trials]
            norm, trial = max(scored, default=(0.0, position))
            if norm > 1.01 * largest:
                largest, position = norm, trial
            elif (radius := radius / 2) < 0.5 * self.step:
                break
        return position

    def _is_pole(self, position: Vec, time: float) -> bool:
        """Return whether the speed falls steeply in every direction from `position`."""

        def get_max_speed(distance: float) -> float:
            points = (position + direction * distance for direction in self.directions)
            speeds = (self.evaluate_velocity(self.flow, point, time).norm() for point in points)
            return max(filter(math.isfinite, speeds), default=0.0)

        near, middle, far = (get_max_speed(steps * self.step) for steps in (0.5, 2.5, 8))
        return near > 1.5 * middle and middle > 1.5 * far

    def measure_width(self, position: Vec, time: float) -> float:
        """Return the distance within which the gradient changes by half of its norm."""
        gradient = np.array(self.compute_gradient(position, time))
        threshold, width = 0.5 * self.compute_gradient_norm(position, time), self.step
        while width < self.box_size:
            for direction in self.directions:
                change = gradient - self.compute_gradient(position + direction * width, time)
                if np.linalg.norm(change[np.isfinite(change)]) > threshold:
                    return width
            width *= math.sqrt(2)
        return width
