"""The field behind the swimmers, as a small image with arrows."""

import math
import time
from collections.abc import Sequence

import numpy as np

from abm_swim.fields.base import Field, Flow
from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.fields.sampling import sample
from abm_swim.plots.fields import compute_cell_centers
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer.field_colors import FieldColorScale
from abm_swim.viewer.messages import Arrays, Message

# Along each side of a square image.
COMPILED_PIXEL_COUNT, PYTHON_PIXEL_COUNT, ARROW_COUNT = 128, 32, 16
MAX_CHEMICAL_PIXEL_COUNT = 256
# The delay before the next sampling, in multiples of the time that one takes.
UNSTEADY_DELAY_FACTOR, STEADY_DELAY_FACTOR = 3, 100
MIN_DELAY_SECONDS = 0.04  # because each image makes the browser redraw the solids and the arrows


def get_layers(model: SwimModel) -> dict[str, Field]:
    """Return the fields that can be shown. The flow is last, as its arrows accompany any layer."""
    layers = {name: field for name, field in model.fields.items() if not isinstance(field, Flow)}
    return layers | ({"flow": model.fields.flow} if len(layers) < len(model.fields) else {})


class Background:
    """Samples a field in the plane of a 2D model, or in an x–z slice of a 3D one.

    Attributes:
        next_update_time: The `time.perf_counter` before which playback gets no new image.
    """

    def __init__(self, model: SwimModel) -> None:
        self.model, domain = model, model.domain
        center = model.target.center if model.target.radius else domain.low + domain.size * 0.5
        self.slice_y = center.y
        self._request: tuple[str, Sequence[float]] | None = None
        self._scale, self._values = FieldColorScale(), np.zeros(0)
        self._sampled_version = math.nan  # the model time, or the `version` of a chemical
        self._sampling_seconds, self.next_update_time = math.inf, 0.0

    def invalidate(self) -> None:
        """Make the next `update` return an image with a new scale, even if nothing has changed."""
        self._request = None

    def update(
        self, name: str, box: Sequence[float], clock: float, is_paused: bool = False
    ) -> tuple[Message, Arrays] | None:
        """Sample a layer, if that is due.

        Args:
            name: The name of the layer.
            box: The region: left, right, bottom, top. A chemical covers the domain's box instead.
            clock: The model time.
            is_paused: Whether no further request may follow, so that a change must not wait.

        Returns:
            A description and the arrays `image` and `arrows`; None if nothing has changed.
        """
        layers, domain, start = get_layers(self.model), self.model.domain, time.perf_counter()
        if (field := layers.get(name)) is None:
            return None
        version = clock
        if isinstance(field, ChemicalField):
            axes, version = (0, domain.dims - 1), field.version
            box = [corner[axis] for axis in axes for corner in (domain.low, domain.high)]
        is_due = start >= self.next_update_time or (is_paused and version != self._sampled_version)
        if is_new_request := self._request != (name, box):
            self._scale, self._sampling_seconds = FieldColorScale(), math.inf
        elif not is_due:
            return None
        values, vorticity = self._sample_image(field, box, clock)
        has_changed = is_new_request or not np.array_equal(values, self._values, equal_nan=True)
        self._request, self._values, self._sampled_version = (name, box), values, version
        update = self._describe_image(name, box, clock, vorticity) if has_changed else None
        end = time.perf_counter()
        self._sampling_seconds = min(self._sampling_seconds, end - start)  # the first one compiles
        factor = UNSTEADY_DELAY_FACTOR if has_changed else STEADY_DELAY_FACTOR
        self.next_update_time = end + max(MIN_DELAY_SECONDS, factor * self._sampling_seconds)
        return update

    def _describe_image(
        self, name: str, box: Sequence[float], clock: float, vorticity: np.ndarray | None
    ) -> tuple[Message, Arrays]:
        layers, values, arrays = get_layers(self.model), self._values, {}
        message: Message = {"box": box, "slice_y": self.slice_y, "shape": values.shape[:2]}
        message["has_gaps"] = bool(np.isnan(values).any())
        is_vector = values.ndim == 3
        if vorticity is not None:
            message["scale"], arrays["image"] = self._colorize_flow(values, vorticity)
        elif not is_vector:
            field, scale = layers[name], self._scale
            is_chemical = isinstance(field, ChemicalField)
            colorize = scale.colorize_chemical if is_chemical else scale.colorize_scalar
            message["scale"], arrays["image"] = colorize(values, _append_unit(name, field.unit))
        if is_vector or "flow" in layers:
            source, axes = name if is_vector else "flow", [0, self.model.domain.dims - 1]
            vectors = np.nan_to_num(self._sample(layers[source], box, ARROW_COUNT, clock)[0])
            vectors = vectors[..., axes]
            max_length = np.percentile(np.hypot(*vectors.T), 98) or 1
            is_flow = isinstance(layers[source], Flow)
            message["arrows"] = {"name": source, "is_flow": is_flow, "shape": vectors.shape[:2]}
            arrays["arrows"] = (vectors / max_length).astype("f4")
        return message, arrays

    def _colorize_flow(
        self, velocity: np.ndarray, vorticity: np.ndarray
    ) -> tuple[Message, np.ndarray]:
        """Color a flow by its vorticity across the plane, or by its speed if it has none."""
        model = self.model
        length_unit, time_unit, dims = model.length_unit, model.time_unit, model.domain.dims
        if not np.nan_to_num(component := vorticity[..., 4 - dims]).any():
            unit = length_unit and time_unit and f"{length_unit}/{time_unit}"
            speed = np.linalg.norm(velocity, axis=-1)
            return self._scale.colorize_scalar(speed, _append_unit("flow speed", unit))
        title = "vorticity" if dims == 2 else "vorticity along y"
        return self._scale.colorize_signed(
            component, _append_unit(title, time_unit and f"1/{time_unit}")
        )

    def _sample_image(
        self, field: Field, box: Sequence[float], clock: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(field, ChemicalField):
            return self._read_cells(field), None
        pixel_count = COMPILED_PIXEL_COUNT if self.model.compile else PYTHON_PIXEL_COUNT
        return self._sample(field, box, pixel_count, clock)

    def _read_cells(self, field: ChemicalField) -> np.ndarray:
        """Return a chemical's cells in the displayed plane, by row and column."""
        values, is_fluid = field.values, field.is_fluid
        if values.ndim == 3:
            index = np.abs(field.cell_centers[1] - self.slice_y).argmin()
            values, is_fluid = values[:, index], is_fluid[:, index]
        counts = np.minimum(values.shape, MAX_CHEMICAL_PIXEL_COUNT)
        cells = np.ix_(
            *(
                ((np.arange(count) + 0.5) * size / count).astype(int)
                for size, count in zip(values.shape, counts, strict=True)
            )
        )
        return np.where(is_fluid[cells], values[cells], np.nan).T

    def _sample(
        self, field: Field, box: Sequence[float], pixel_count: int, clock: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        points, domain = compute_cell_centers(box, pixel_count), self.model.domain
        if domain.dims == 3:
            points = np.insert(points, 1, self.slice_y, axis=-1)
        return sample(field, domain.wrap_all(points), clock, compiled=self.model.compile)


def _append_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
