"""Colors of groups, and of swimmers by their state, action, heading, a reading or a signal."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from abm_swim.learners.continuous import CONTINUOUS_SPACES, ActionDirection
from abm_swim.plots.style import COLOURS
from abm_swim.simulation.groups import get_group_names
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.viewer.inspector import count_states, get_sensed_bins, get_signal_indices
from abm_swim.viewer.messages import Message
from abm_swim.viewer.samples import ACTION, HEADING, STATE, Sample

ACTION_DIRECTION = "action direction"
RAMP_SIZE = 64
UNKNOWN = 255  # the color index of a swimmer without a value
MAX_CATEGORY_COUNT = 12  # more categories get a ramp instead of a legend
CATEGORY_COLORS = [to_hex(color) for color in colormaps["tab10"](np.arange(10))]
CATEGORY_COLORS += ["#000075", "#5a0000"]
RAMPS = {
    name: [to_hex(color) for color in colormaps[name](np.linspace(0, end, RAMP_SIZE))]
    for name, end in {"plasma": 0.85, "turbo": 1.0, "hsv": 1.0}.items()
}


def get_group_color(model: SwimModel, group: str) -> str:
    """Return the color that `group` has in figures too."""
    return COLOURS[get_group_names(model).index(group) % len(COLOURS)]


def list_color_options(model: SwimModel) -> list[str]:
    """Return the quantities by which the swimmers of `model` can be colored."""
    swimmers = [population.prototype for population in model.populations]
    has_option = {
        "group": True,
        "state": any(count_states(swimmer) > 1 for swimmer in swimmers),
        "action": any(_count_actions(swimmer) > 1 for swimmer in swimmers),
        ACTION_DIRECTION: any(isinstance(s._actions.space, ActionDirection) for s in swimmers),
        "heading": True,
    }
    labels = [option for option, is_present in has_option.items() if is_present]
    for get_indices in (_get_action_columns, _get_reading_columns, get_signal_indices):
        labels += [label for swimmer in swimmers for label in get_indices(swimmer)]
    return list(dict.fromkeys(labels))


def _get_action_columns(swimmer: Swimmer) -> dict[str, int]:
    """Return the column of each component of a continuous action, by its label."""
    names = swimmer.learner.actions if swimmer._actions.is_continuous else []
    return {f"action {name}": column for column, name in enumerate(names)}


def _get_reading_columns(swimmer: Swimmer) -> dict[str, int]:
    """Return the column of each sensed quantity without bins, by its label."""
    names, unbinned = swimmer.sensor.states, swimmer.sensor._unbinned_quantities
    return {f"sensed {name}": column for column, name in enumerate(names) if name in unbinned}


def color_swimmers(sample: Sample, quantity: str) -> tuple[Message, np.ndarray]:
    """Color swimmers by one of `list_color_options` other than "group".

    Args:
        sample: The swimmers.
        quantity: The quantity to show.

    Returns:
        The color scale, and each swimmer's index into its `colors`.
    """
    prototypes = [population.prototype for population, _ in sample.membership.selection]
    if quantity == "state":
        return _color_categories(sample, STATE, prototypes, count_states, _get_state_name)
    if quantity == "action":
        return _color_categories(sample, ACTION, prototypes, _count_actions, _get_action_name)
    if quantity == "heading":
        x, y = np.concatenate([values[HEADING : HEADING + 2] for values in sample.values], axis=1)
        return _color_directions(x, y)
    if quantity == ACTION_DIRECTION:
        x, y = (_gather_values(sample, prototypes, f"action {axis}") for axis in "xy")
        return _color_directions(x, y)
    values = _gather_values(sample, prototypes, quantity)
    low, high = _get_action_bounds(prototypes, quantity) or _estimate_range(values)
    scale: Message = {"colors": RAMPS["plasma"], "ticks": [low, (low + high) / 2, high]}
    return scale, _convert_to_indices((values - low) / (high - low or 1))


def _color_directions(x: np.ndarray, y: np.ndarray) -> tuple[Message, np.ndarray]:
    scale: Message = {"colors": RAMPS["hsv"], "ticks": ["+x", "+y", "−x", "−y", "+x"]}
    return scale, _convert_to_indices(np.arctan2(y, x) / math.tau % 1)


def _gather_values(sample: Sample, prototypes: Sequence[Swimmer], label: str) -> np.ndarray:
    """Return a signal, a reading or an action's component for all swimmers; NaN where absent."""
    parts = []
    for swimmer, values, decisions in zip(prototypes, sample.values, sample.decisions, strict=True):
        part = np.full(values.shape[1], np.nan)
        for get_columns, array in (
            (_get_action_columns, decisions.action_values),
            (_get_reading_columns, decisions.readings),
            (get_signal_indices, values.T),
        ):
            if array is not None and (column := get_columns(swimmer).get(label)) is not None:
                part = array[:, column]
        parts.append(part)
    return np.concatenate(parts)


def _get_action_bounds(prototypes: Sequence[Swimmer], label: str) -> tuple[float, float] | None:
    """Return the range of a continuous action's component; None for another `label`."""
    bounds = [
        bound[column]
        for swimmer in prototypes
        if isinstance(space := swimmer._actions.space, CONTINUOUS_SPACES)
        and (column := _get_action_columns(swimmer).get(label)) is not None
        for bound in (space.low, space.high)
    ]
    return (min(bounds), max(bounds)) if bounds else None


def _estimate_range(values: np.ndarray) -> tuple[float, float]:
    """Return the 1st and the 99th percentile of up to 5,000 of the finite `values`."""
    if not len(finite := values[np.isfinite(values)]):
        return 0.0, 1.0
    low, high = np.percentile(finite[:: 1 + len(finite) // 5000], [1, 99])
    return float(low), float(high)


def _convert_to_indices(fractions: np.ndarray) -> np.ndarray:
    indices = np.clip(fractions * RAMP_SIZE, 0, RAMP_SIZE - 1)
    return np.where(np.isnan(indices), UNKNOWN, indices).astype("u1")


def _count_actions(swimmer: Swimmer) -> int:
    return 0 if swimmer._actions.is_continuous else len(swimmer.learner.actions)


def _get_action_name(swimmer: Swimmer, action: int) -> str:
    return swimmer.learner.actions[action]


def _get_state_name(swimmer: Swimmer, state: int) -> str:
    return ", ".join(name for _, name in get_sensed_bins(swimmer, state)) or "any"


def _color_categories(
    sample: Sample,
    quantity_index: int,
    prototypes: Sequence[Swimmer],
    count_categories: Callable[[Swimmer], int],
    get_name: Callable[[Swimmer, int], str],
) -> tuple[Message, np.ndarray]:
    """Color by an index that is recorded. Populations with the same categories share colors."""
    kinds: list[tuple[Swimmer, int]] = []  # with the offset of their categories
    parts, total = [], 0
    for prototype, values in zip(prototypes, sample.values, strict=True):
        attribute = "states" if quantity_index == STATE else "actions"
        names = getattr(prototype.learner, attribute)
        offset = next((o for kind, o in kinds if getattr(kind.learner, attribute) == names), total)
        if offset == total:
            kinds.append((prototype, offset))
            total += count_categories(prototype)
        is_known = (values[quantity_index] >= 0) & (count_categories(prototype) > 0)
        parts.append(np.where(is_known, values[quantity_index] + offset, np.nan))
    categories = np.concatenate(parts)

    def get_label(category: int) -> str:
        kind, offset = next(item for item in reversed(kinds) if item[1] <= category)
        return get_name(kind, category - offset)

    if total > MAX_CATEGORY_COUNT:
        scale: Message = {"colors": RAMPS["turbo"], "ticks": [get_label(0), get_label(total - 1)]}
        return scale, _convert_to_indices(categories / total)
    scale = {"colors": CATEGORY_COLORS[:total], "labels": list(map(get_label, range(total)))}
    return scale, np.nan_to_num(categories, nan=UNKNOWN).astype("u1")
