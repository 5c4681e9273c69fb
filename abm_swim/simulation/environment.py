"""What compiled code sees of a model: its domain, fields and target, and derived values."""

import math
from typing import Final

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.collection import Fields
from abm_swim.geometry.balls import Ball
from abm_swim.geometry.contact import Contact, get_earlier_contact
from abm_swim.geometry.domain import Domain
from abm_swim.simulation import collisions
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.events import process_region_exit
from abm_swim.simulation.resolution import compute_substep_rates

DEFAULT_DT = 0.1


class Environment(Part):
    """The base class of `SwimModel` that holds the declared values, which hooks can read."""

    _is_model_level = True
    _compiled_names = {"dt": "_dt"}
    domain: Domain
    fields: Fields
    target: Ball
    protocol: EpisodeConfig = EpisodeConfig()
    _dt: float = param(DEFAULT_DT, gt=0)
    _substeps_per_time: float = 0.0  # that the flow requires
    _substeps_per_length: float = 0.0  # that the flow, walls and solids require
    _period: float = 0.0  # the longest of any field
    _absorbing_low: Vec = Vec()  # the corners of the box that absorbing planes bound;
    _absorbing_high: Vec = Vec()  # infinite where there is no plane
    _crossing_scale: float = 0.0  # the least of the target's radius and that box's sides
    _half_period: float = 0.0  # of the shortest periodic axis; infinite without one
    _chemical_spacing: Vec = Vec(1, 1, 1)  # of the finest grid of a chemical, along each axis
    # Compile-time flags, by which a kernel omits the features that its model does not use.
    _has_target: Final[bool] = False
    _has_absorbing_planes: Final[bool] = False
    _has_reflecting_edges: Final[bool] = False
    _has_custom_edges: Final[bool] = False  # described only by a field's `covers`
    _has_solids: Final[bool] = False  # of the domain or of a field, or sliding edges
    _has_custom_solids: Final[bool] = False  # described only by a field's `blocks` and `slide`
    _has_obstacles: Final[bool] = False  # anything for which `resolve_collisions` must run
    _prefetches_blocks: Final[bool] = False  # for kernels that take one step in each call
    # The stages of collision handling. Numba compiles both arms of a branch on a flag, so an
    # unused stage is replaced by an empty function, which takes no time to compile.
    _may_collide: Final[collisions.Stage[bool]] = collisions.skip_stage
    _finish_substep: Final[collisions.Stage[object]] = collisions.skip_stage
    _find_end_point: Final[collisions.Stage[collisions.EndPoint]] = collisions.reflect_at_edges
    _process_crossings: Final[collisions.CrossingStage] = collisions.skip_crossings
    _process_region_exit: Final[collisions.Stage[object]] = collisions.skip_stage
    _process_contact: Final[collisions.Stage[object]] = collisions.skip_stage

    def is_free(self, position: Vec, time: float = 0.0) -> bool:
        """Return whether a swimmer can be at `position` at `time`."""
        is_covered = self.fields.valid_region.covers(self.domain.wrap(position), time)
        return is_covered and not (self.domain.blocks(position) or self.is_blocked(position, time))

    def is_blocked(self, position: Vec, time: float) -> bool:
        """Return whether `position` is inside a solid of the domain or of a field."""
        domain, region = self.domain, self.fields.valid_region
        return domain._solids.contains(domain, position) or region.blocks(
            domain.wrap(position), time
        )

    def find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        """Return the first contact of a segment with any solid or reflecting edge."""
        domain, region = self.domain, self.fields.valid_region
        return get_earlier_contact(
            domain.find_first_contact(start, displacement, time),
            region._find_first_contact(domain.wrap(start), displacement, time),
        )

    def _update_derived_values(self) -> None:
        """Validate the fields, and compute the flags and how finely motion must be resolved."""
        domain, region = self.domain, self.fields.valid_region
        if domain.dims == 2 and self.target.center.z:
            raise InputError(f"The target is at {self.target.center}, but the domain is 2D.")
        self.fields.bind_domain(domain)
        bounded_fields = [field for _, field in region._get_components()]
        low, high = self._compute_absorbing_box()
        sizes = np.array(domain.size[: domain.dims])
        is_periodic = np.array(domain.edges) == "periodic"
        has_target, has_planes = self.target.radius > 0, bool(np.isfinite([low, high]).any())
        has_custom_solids = any(field._has_custom_solids() for field in bounded_fields)
        has_masks = any(field._get_solid_size() < math.inf for field in bounded_fields)
        has_solids = (
            bool(domain.solids) or "sliding" in domain.edges or has_masks or has_custom_solids
        )
        has_obstacles = has_solids or has_target or has_planes or region.bounded
        has_custom_edges = any(
            field._has_custom_edges()
            or np.isfinite(
                np.array(field._get_valid_bounds())[:, : domain.dims][:, is_periodic]
            ).any()
            for field in bounded_fields
        )
        substeps_per_time, substeps_per_length = compute_substep_rates(self)
        skip = collisions.skip_stage
        self.__dict__.update(  # bypasses the version tokens: derived values are not edits
            _substeps_per_time=substeps_per_time,
            _substeps_per_length=substeps_per_length,
            _period=max([0.0, *[field.period for field in self.fields.values()]]),
            _absorbing_low=low,
            _absorbing_high=high,
            _crossing_scale=min(self.target.radius or math.inf, *(high - low)),
            _half_period=0.5 * float(sizes[is_periodic].min(initial=math.inf)),
            _has_target=has_target,
            _has_absorbing_planes=has_planes,
            _has_reflecting_edges="reflecting" in domain.edges,
            _has_custom_edges=has_custom_edges,
            _has_solids=has_solids,
            _has_custom_solids=has_custom_solids,
            _has_obstacles=has_obstacles,
            _may_collide=collisions.may_collide if has_obstacles else skip,
            _finish_substep=collisions.finish_substep if has_obstacles else skip,
            _find_end_point=(
                collisions.move_among_solids if has_solids else collisions.reflect_at_edges
            ),
            _process_crossings=(
                collisions.process_substep_crossings
                if has_target or has_planes
                else collisions.skip_crossings
            ),
            _process_region_exit=process_region_exit if region.bounded else skip,
            _process_contact=collisions.process_contact if has_solids else skip,
        )

    def _compute_absorbing_box(self) -> tuple[Vec, Vec]:
        """Return the box that the domain's absorbing edges and the edges of grids bound."""
        domain = self.domain
        low, high = np.full(3, -math.inf), np.full(3, math.inf)
        for _, field in self.fields.valid_region._get_components():
            field_low, field_high = field._get_valid_bounds()
            low, high = np.maximum(low, field_low), np.minimum(high, field_high)
        for axis, edge in enumerate(domain.edges):
            if edge == "absorbing":
                low[axis] = max(low[axis], domain.low[axis])
                high[axis] = min(high[axis], domain.high[axis])
            elif edge == "periodic":  # positions are unwrapped, so `covers` alone applies
                low[axis], high[axis] = -math.inf, math.inf
            elif edge in ("reflecting", "sliding"):  # no swimmer reaches a plane behind the edge
                low[axis] = low[axis] if low[axis] > domain.low[axis] else -math.inf
                high[axis] = high[axis] if high[axis] < domain.high[axis] else math.inf
        return Vec(*low.tolist()), Vec(*high.tolist())
