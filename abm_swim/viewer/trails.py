"""The choice of the swimmers that leave trails, and the points of those trails."""

from collections.abc import Sequence

import numpy as np

from abm_swim.viewer.samples import Membership

MAX_TRAILS_PER_POPULATION, MAX_TRAIL_COUNT = 128, 1024
NO_SWIMMER = -1


class TrailSlots:
    """A fixed number of trails for each population. A swimmer keeps its slot while it exists.

    Attributes:
        ids: The swimmer in each slot, indexed by population and slot.
    """

    def __init__(self, population_count: int) -> None:
        size = max(1, min(MAX_TRAILS_PER_POPULATION, MAX_TRAIL_COUNT // max(1, population_count)))
        self.ids = np.full((population_count, size), NO_SWIMMER)
        self._indices = self.ids.copy()  # of those swimmers within their populations
        self._assigned_for: tuple[int, int] | None = None

    def _assign_slots(self, membership: Membership, selected_id: int) -> None:
        """Free the slots of removed swimmers, fill free slots, and include `selected_id`."""
        if self._assigned_for == (membership.version, selected_id):
            return
        self._assigned_for = membership.version, selected_id
        for slots, indices, ids in zip(self.ids, self._indices, membership.ids, strict=False):
            slots[~np.isin(slots, ids)] = NO_SWIMMER
            free_slots = np.flatnonzero(slots == NO_SWIMMER)
            new_ids = ids[~np.isin(ids, slots)][: len(free_slots)]
            slots[free_slots[: len(new_ids)]] = new_ids
            if selected_id in ids and selected_id not in slots:
                slots[0] = selected_id
            _, slot_indices, swimmer_indices = np.intersect1d(slots, ids, return_indices=True)
            indices[:] = NO_SWIMMER
            indices[slot_indices] = swimmer_indices

    def collect_points(
        self,
        membership: Membership,
        positions: Sequence[np.ndarray],
        selected_id: int,
        episode_starts: Sequence[np.ndarray] = (),
        time_edges: np.ndarray | None = None,
    ) -> np.ndarray:
        """Extract the trail points of consecutive samples.

        Args:
            membership: The swimmers in these samples.
            positions: For each population, an array indexed by sample, axis and swimmer.
            selected_id: A swimmer that must have a trail.
            episode_starts: As in `Segment`; needed with `time_edges`.
            time_edges: The time of the preceding sample, followed by those of these samples.

        Returns:
            An array indexed by sample, population, slot and component. The components are x, y
            and z (NaN in a free slot), and 1 where a trail begins anew or 0 where it continues.
        """
        previous_ids = self.ids.copy()
        self._assign_slots(membership, selected_id)
        points = np.zeros((len(positions[0]), *self.ids.shape, 4), dtype="f4")
        points[..., :3] = np.nan
        for population, indices in enumerate(self._indices[: len(positions)]):
            slots = np.flatnonzero(indices != NO_SWIMMER)
            view, swimmers = points[:, population], indices[slots]
            view[:, slots, :3] = positions[population][:, :3, swimmers].swapaxes(1, 2)
            if time_edges is not None:
                has_begun = time_edges[:, None] > episode_starts[population][swimmers]
                view[:, slots, 3] = has_begun[1:] & ~has_begun[:-1]
        points[0, self.ids != previous_ids, 3] = 1
        return points
