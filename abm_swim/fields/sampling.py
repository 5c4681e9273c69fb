"""A field's values at many points at once, for figures."""

from typing import TYPE_CHECKING, override

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.engine.lanes import Lanes, map_lanes
from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field, Flow

MIN_COMPILED_POINT_COUNT = 30_000  # fewer points take less time in Python than compiling does


class ProbeModel(Part):
    """The model of probes, which holds only the sampled field."""

    _is_model_level = True
    field: Field


class Probe(Part):
    """Samples a scalar field at one point."""

    position: Vec = Vec()
    value: Vec = Vec()
    curl: Vec = Vec()
    is_free: bool = True

    if TYPE_CHECKING:
        model: ProbeModel

    def read_field(self, time: float) -> None:
        """Store the field's value at `position` and `time`."""
        self.value = Vec(self.model.field.value(self.position, time))


class VectorProbe(Probe):
    """Samples a vector field at one point."""

    @override
    def read_field(self, time: float) -> None:
        self.value = self.model.field.value(self.position, time)


class FlowProbe(Probe):
    """Samples a flow and its vorticity at one point."""

    @override
    def read_field(self, time: float) -> None:
        flow: Flow = self.model.field  # type: ignore[assignment]  # numba cannot compile a cast
        self.value = flow.velocity(self.position, time)
        self.curl = flow.vorticity(self.position, time)


def _run_probe(probe: Probe, time: float) -> int:
    field = probe.model.field
    probe.is_free = field.covers(probe.position, time) and not field.blocks(probe.position, time)
    if probe.is_free:
        probe.read_field(time)
    return 0


def _run_probes(lanes: Lanes, time: float) -> int:
    return map_lanes(_run_probe, lanes, time)


def sample(
    field: Field, points: ArrayLike, time: float = 0.0, compiled: bool | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Evaluate a field at many points.

    Args:
        field: Any field or flow.
        points: Positions, with shape (..., 2) or (..., 3).
        time: The time at which to evaluate it.
        compiled: Whether to compile, which pays for a field that is sampled repeatedly. By
            default, only 30,000 points or more are sampled in compiled code.

    Returns:
        The values, and the vorticity if `field` is a flow (otherwise None). Vectors have a last
        axis of length 3. Both are NaN where the field is solid or undefined.

    Raises:
        InputError: `points` is empty or has another shape.
    """
    points = np.asarray(points, dtype=float)
    if points.shape[-1:] not in ((2,), (3,)) or not points.size:
        raise InputError(
            f"points has the shape {points.shape}, but must be one or more positions, with x, y "
            "and optionally z along the last axis."
        )
    shape, positions = points.shape[:-1], np.reshape(points, (-1, points.shape[-1]))
    positions = np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])])
    is_flow = isinstance(field, Flow)
    is_vector = isinstance(field.value(Vec(*positions[0].tolist()), time), Vec)
    prototype = (FlowProbe if is_flow else VectorProbe if is_vector else Probe)()
    model, store = ProbeModel(field=field), Store(prototype, lambda name: field)
    store.fill(store.grow(len(positions)), prototype)
    store.set("position", positions)
    kernel = None
    if len(positions) >= MIN_COMPILED_POINT_COUNT if compiled is None else compiled:
        from abm_swim.compiler.kernel import get_kernel

        kernel = get_kernel(_run_probes, store.layout, get_layout(model), (0.0,))
    if kernel and not kernel.failure:
        kernel(store, pack_values(model, get_layout(model)), (float(time),))
    else:
        store.running, prototype.model = True, model
        for row in range(len(positions)):
            store.bind(prototype, row)
            _run_probe(prototype, time)
    mask = np.where(store.get("is_free"), 1.0, np.nan)[:, None]
    values, curl = ((store.get(name) * mask).reshape(*shape, 3) for name in ("value", "curl"))
    return values if is_vector else values[..., 0], curl if is_flow else None
