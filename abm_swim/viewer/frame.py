"""The arrays and counts with which the page draws one frame."""

from collections.abc import Sequence

import numpy as np

from abm_swim.simulation.groups import count_swimmers
from abm_swim.viewer.colors import get_group_color
from abm_swim.viewer.inspector import compute_signal_means
from abm_swim.viewer.messages import Arrays, Message
from abm_swim.viewer.outcomes import OutcomeCounter
from abm_swim.viewer.samples import HEADING, Sample

MAX_HEADING_COUNT = 25_000  # more swimmers are drawn without their headings


def encode_swimmers(sample: Sample, dims: int) -> Arrays:
    """Convert a sample to compact arrays, with the populations concatenated.

    Args:
        sample: The swimmers.
        dims: The number of dimensions.

    Returns:
        `positions`, indexed by axis and swimmer. Also `headings`, likewise and scaled to ±127,
        unless there are too many swimmers, and `radii` if any population declares them.
    """
    arrays = {"positions": np.concatenate([p[:dims] for p in sample.positions], axis=1, dtype="f4")}
    if count_swimmers(sample.membership.selection) <= MAX_HEADING_COUNT:
        headings = np.concatenate([v[HEADING : HEADING + dims] for v in sample.values], axis=1)
        arrays["headings"] = np.where(np.isnan(headings), 0, 127 * headings).astype("i1")
    if any(radii is not None and radii.ndim == 1 for radii in sample.radii):
        parts = [
            radii if radii is not None and radii.ndim == 1 else np.zeros(len(ids))
            for radii, ids in zip(sample.radii, sample.membership.ids, strict=True)
        ]
        arrays["radii"] = np.concatenate(parts, dtype="f4")
    return arrays


def describe_populations(sample: Sample) -> list[Message]:
    """Return the group, the color and the size of each population."""
    return [
        {"group": p.group, "color": get_group_color(p.model, p.group), "count": len(rows)}
        for p, rows in sample.membership.selection
    ]


def summarize_populations(
    sample: Sample, outcomes: OutcomeCounter | None, descriptions: Sequence[str]
) -> list[Message]:
    """Return the description, the signal means and the outcome counts of each population."""
    return [
        {
            "description": description,
            "means": compute_signal_means(population.prototype, values),
            "arrival_count": outcomes.count_arrivals(population) if outcomes else 0,
            "lost_count": outcomes.lost_counts[population] if outcomes else 0,
        }
        for (population, _), values, description in zip(
            sample.membership.selection, sample.values, descriptions, strict=False
        )
    ]
