"""The compile-time values by which a model's kernels omit what none of its swimmers does."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from abm_swim.simulation.clock import Clock
from abm_swim.simulation.coupling import require_interaction_radius
from abm_swim.simulation.integrator import (
    RateFunction,
    evaluate_sphere_rates,
    evaluate_spheroid_rates,
)
from abm_swim.simulation.interactions.snapshot import (
    SnapshotField,
    define_snapshot,
    make_snapshot_reader,
    make_snapshot_writer,
)

DEFAULT_FIELDS = (SnapshotField("position", "vec", 2),)


class FeatureFlags(Clock):
    """The base class of `SwimModel` that combines the `Features` of its populations."""

    _has_pairs: Final[bool] = False
    _has_forces: Final[bool] = False
    _has_lifecycle: Final[bool] = False
    _evaluate_rates: Final[RateFunction] = evaluate_sphere_rates
    _snapshot_width: Final[int] = 0
    _write_snapshot_row: Final[Callable[..., None]] = make_snapshot_writer(DEFAULT_FIELDS)
    _read_snapshot_row: Final[Callable[..., object]] = make_snapshot_reader(DEFAULT_FIELDS)

    if TYPE_CHECKING:

        @property
        def has_python_stage(self) -> bool: ...  # noqa: D102

    def invalidate_features(self) -> None:
        """Make the next `prepare` find out again whether swimmers interact, divide or die."""
        self._are_features_current = False

    def _update_features(self) -> None:
        features = [population.features for population in self.populations]
        has_pairs = any(feature.interacts for feature in features)
        if has_pairs and not self.has_python_stage:
            require_interaction_radius(self.populations)
        fields = define_snapshot(self.populations) if has_pairs else DEFAULT_FIELDS
        has_spheroids = any(feature.has_spheroids for feature in features)
        constants = {
            "_evaluate_rates": evaluate_spheroid_rates if has_spheroids else evaluate_sphere_rates,
            "_has_pairs": has_pairs,
            "_has_forces": any(feature.has_forces for feature in features),
            "_has_lifecycle": any(feature.spawns or feature.removes for feature in features),
            "_snapshot_width": has_pairs * sum(field.width for field in fields),
            "_write_snapshot_row": make_snapshot_writer(fields),
            "_read_snapshot_row": make_snapshot_reader(fields),
        }
        for name, value in constants.items():
            if getattr(self, name) != value:
                setattr(self, name, value)
        self.is_staged, self._are_features_current = has_pairs or self._has_lifecycle, True
