"""How finely a model's flow, walls and solids must be resolved."""

import math
import weakref
from typing import TYPE_CHECKING

import numpy as np

from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Flow
from abm_swim.geometry.balls import Ball
from abm_swim.simulation.flow_features import FlowFeature, find_flow_features

if TYPE_CHECKING:
    from abm_swim.simulation.environment import Environment

SAMPLE_COUNT = 32

# The search for features takes milliseconds, so an edit of the target or of another field must
# not repeat it. For each model: the flow and domain that were searched, and the result.
_feature_cache: weakref.WeakKeyDictionary[Environment, tuple[object, list[FlowFeature]]]
_feature_cache = weakref.WeakKeyDictionary()


def estimate_flow_scales(model: Environment) -> tuple[float, float]:
    """Return the 90th percentiles of the flow's speed and velocity gradient over the box."""
    flow, domain, samples = model.fields.flow, model.domain, []
    points = np.random.default_rng(0).random((0 if flow.still else SAMPLE_COUNT, 4))
    for *offset, time in (points * (*domain.size, flow.duration)).tolist():
        position = domain.low + Vec(*offset)
        if model.is_free(position, time):
            axes = np.eye(domain.dims).tolist()
            gradient = [flow.derivative(position, time, Vec(*axis)) for axis in axes]
            samples.append((flow.velocity(position, time).norm(), np.linalg.norm(gradient)))
    speed, gradient_norm = np.quantile(np.nan_to_num(samples or [(0, 0)]), 0.9, axis=0)
    return float(speed), float(gradient_norm)


def compute_substep_rates(model: Environment) -> tuple[float, float]:
    """Compute how many substeps the flow, the walls and the solids require.

    Args:
        model: A model whose fields are bound to its domain.

    Returns:
        The substeps per unit of time, and per unit of the length that a swimmer swims. The second
        is 0 only in still water without walls or solids, where any step is exact.
    """
    domain, (speed, gradient) = model.domain, estimate_flow_scales(model)
    sizes = [s.radius if isinstance(s, Ball) else s.feature_size for s in domain.solids]
    sizes = [size for size in sizes if size > 0]
    edges = zip(domain.size, domain.edges, strict=False)
    sizes += [size for size, edge in edges if edge not in ("open", "periodic")]
    boundary_rate = 10 / min(sizes, default=math.inf)
    fields = model.fields.valid_region._get_components()
    mask_rate = 10 / min(field._get_solid_size() for _, field in fields)
    flow_rate = 0.0 if model.fields.flow.still else max(4 * gradient / (speed + 1e-300), 1e-300)
    per_time = max(12.5 * gradient, boundary_rate * speed)
    per_length = max(boundary_rate, mask_rate, flow_rate)
    for feature in _get_flow_features(model):
        if feature.gradient > 2 * gradient:  # otherwise the limits above resolve it
            per_time = max(per_time, 4 * feature.gradient, feature.speed / feature.width)
            per_length = max(per_length, 4 / feature.width)
    return per_time, per_length


def _get_flow_features(model: Environment) -> list[FlowFeature]:
    flow: Flow = model.fields.flow
    if flow.still:
        return []
    parts = (flow, model.domain, model.fields.valid_region)
    key = [(layout := get_layout(part), pack_values(part, layout).tobytes()) for part in parts]
    if _feature_cache.get(model, (None,))[0] != key:
        _feature_cache[model] = key, find_flow_features(model)
    return _feature_cache[model][1]
