"""The attributes and hooks with which a swimmer interacts, divides and dies."""

from collections.abc import Callable
from typing import Any, ClassVar, Final

from abm_swim.engine.attribute import accumulator, param
from abm_swim.engine.labels import decode_label
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec

NO_OFFSET = Vec()
# Public properties that are stored under another name, so that a subclass can reuse the name.
STORED_NAMES = {name: f"_{name}" for name in ("force", "torque", "neighbor_count")}
PAIR_SCRATCH_PATHS = (
    *("_snapshot_index", "_pair_origin", "_pair_radius_squared"),
    *("_candidate_index", "_candidate_position"),
)


class Interactor(Part):
    """The base class of `Swimmer` that declares interactions, births and deaths."""

    hooks: ClassVar[tuple[str, ...]] = ("interact_with",)
    _compiled_names = {"remove": "_request_removal", "unique_id": "_id", "group": "_group"}

    interaction_radius: float = param(0.0, ge=0)
    mobility: float = param(1.0, ge=0)
    rotational_mobility: float = param(1.0, ge=0)
    _force: Vec = accumulator(Vec(), in_plane=True)
    _torque: Vec = accumulator(Vec())
    _neighbor_count: int = accumulator(0)
    _reset_accumulators: Final[Callable[[Any], None]]  # type: ignore[misc]

    _id: int = 0
    _parent_id: int = -1
    _group_code: float = 0.0
    _offspring_count: int = 0
    _first_offspring_offset: Vec = param(Vec(), in_plane=True)
    _offspring_offset: Vec = param(Vec(), in_plane=True)  # of the latest request
    _is_removal_requested: bool = False

    _snapshot_index: int = 0
    _pair_origin: Vec = param(Vec(), in_plane=True)  # the position at the start of the pair pass
    _pair_radius_squared: float = 0.0  # negative if this swimmer skips the pass
    _candidate_index: int = 0
    _candidate_position: Vec = param(Vec(), in_plane=True)

    def interact_with(self, other: Any, offset: Vec) -> None:
        """Respond to one neighbour within `interaction_radius`, usually by adding to accumulators.

        Args:
            other: A read-only snapshot of the neighbour's attributes, and its `group`.
            offset: The vector from this swimmer to the nearest periodic image of the neighbour.
        """

    def _call_interact_with(self, other: Any, offset: Vec) -> None:
        self.interact_with(other, offset)

    def spawn_offspring(self, offset: Vec = NO_OFFSET) -> None:
        """Request a copy of this swimmer, which is created after the swimmers next move.

        The child has its parent's attributes and policy, a new id and its own random generator.

        Args:
            offset: The child's position relative to its parent. It is ignored if that position
                is behind a wall or inside a solid. Of three or more children that one swimmer
                requests in one step, all but the first get the last offset.
        """
        if self._offspring_count == 0:
            self._first_offspring_offset = offset
        self._offspring_count += 1
        self._offspring_offset = offset

    def _request_removal(self) -> None:
        self._is_removal_requested = True

    @property
    def force(self) -> Vec:
        """An accumulator. The swimmer's velocity gains `mobility * force`."""
        return self._force

    @force.setter
    def force(self, value: Vec) -> None:
        self._force = value

    @property
    def torque(self) -> Vec:
        """An accumulator. The angular velocity gains `rotational_mobility * torque`."""
        return self._torque

    @torque.setter
    def torque(self, value: Vec) -> None:
        self._torque = value

    @property
    def neighbor_count(self) -> int:
        """The number of swimmers within `interaction_radius` in the latest pair pass."""
        return self._neighbor_count

    @property
    def parent_id(self) -> int:
        """The `unique_id` of the swimmer that spawned this one, or -1."""
        return self._parent_id

    @property
    def _group(self) -> str:
        return decode_label(self._group_code)
