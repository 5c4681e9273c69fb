"""Plots of policies, and in detail of tables."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from abm_swim.learners.network import Network
from abm_swim.learners.policy import Policy
from abm_swim.plots.networks import draw_network
from abm_swim.plots.style import COLOURS, escape_mathtext, get_or_create_axes

MAX_LABELED_STATE_COUNT = 40
MAX_MAP_COUNT = 36


def policy(
    policy: Policy | Network,
    ax: Axes | None = None,
    colorbar: bool = True,
    inputs: Sequence[str] | None = None,
) -> Axes:
    """Draw how far each action's value is below the best in each state. A dot marks the best.

    A table of over 40 states is drawn as maps of the best action. States in which all actions
    tie, as in those never visited, are grey. For a network, it draws the action over the typical
    range of one or two inputs, with the other inputs at their typical values.

    Args:
        policy: The policy.
        ax: The axes to draw on. The default is a new figure.
        colorbar: Draw a colour bar.
        inputs: For a network, one or two of its `input_names`. The default is the two that
            affect its outputs most.

    Returns:
        The axes.
    """
    if isinstance(policy, Network):
        return draw_network(policy, get_or_create_axes(ax), colorbar, inputs)
    ax, values = get_or_create_axes(ax), policy.values
    has_best_action = np.ptp(values, axis=1) > 0
    if len(values) > MAX_LABELED_STATE_COUNT:
        return _draw_best_actions(policy, has_best_action, ax, colorbar)
    loss = np.where(has_best_action[:, None], values - values.max(axis=1, keepdims=True), np.nan)
    colormap = colormaps["Blues"].with_extremes(bad="0.85")
    min_loss = min(loss[has_best_action].ravel(), default=-1)
    image = ax.imshow(loss, colormap, aspect="auto", interpolation="nearest", vmin=min_loss, vmax=0)
    ax.plot(
        values[has_best_action].argmax(axis=1),
        np.flatnonzero(has_best_action),
        "o",
        color="white",
        ms=4,
    )
    _set_tick_labels(ax.xaxis, "action (a dot marks the best)", policy.actions)
    _set_tick_labels(ax.yaxis, f"state: {', '.join(policy.states)}", policy.state_names)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label="Q − best Q in that state")
    return ax


def _draw_best_actions(
    policy: Policy, has_best_action: np.ndarray, ax: Axes, colorbar: bool
) -> Axes:
    action_count, sizes = len(policy.actions), [len(bins) for bins in policy.states.values()]
    best = np.where(has_best_action, policy.values.argmax(axis=1), np.nan).reshape(sizes)
    fits_palette = action_count <= len(COLOURS)
    colormap = (
        ListedColormap(COLOURS[:action_count])
        if fits_palette
        else colormaps["turbo"].resampled(action_count)
    )
    style: dict[str, Any] = {
        "cmap": colormap.with_extremes(bad="0.85"),
        "clim": (-0.5, action_count - 0.5),
    }
    style |= {"aspect": "auto", "interpolation": "nearest"}
    is_tiled = len(sizes) > 2 and min(sizes[:2]) > 3 and math.prod(sizes[2:]) <= MAX_MAP_COUNT
    image = (_draw_maps if is_tiled else _draw_rows)(policy.states, best, ax, style)
    if colorbar:
        color_bar = ax.figure.colorbar(image, ax=ax, shrink=0.6)
        _set_tick_labels(color_bar.ax.yaxis, "best action (grey: none yet)", policy.actions)
    return ax


def _draw_rows(
    states: dict[str, list[str]], best: np.ndarray, ax: Axes, style: dict[str, Any]
) -> AxesImage:
    """Draw one image with the last sensed quantity along x and the others along y."""
    *others, last = states
    image = ax.imshow(best.reshape(-1, best.shape[-1]), **style)
    _set_tick_labels(ax.xaxis, last, states[last])
    _set_tick_labels(ax.yaxis, ", ".join(others), _list_bin_combinations(states, others))
    return image


def _draw_maps(
    states: dict[str, list[str]], best: np.ndarray, ax: Axes, style: dict[str, Any]
) -> AxesImage:
    """Draw an image over the first two quantities for each combination of the others."""
    x_name, y_name, *others = states
    titles = _list_bin_combinations(states, others)
    columns = math.ceil(math.sqrt(len(titles)))
    rows = math.ceil(len(titles) / columns)
    for i, tile in enumerate(best.reshape(*best.shape[:2], -1).T):
        row, column = divmod(i, columns)
        inset = ax.inset_axes((column / columns, 1 - (row + 1) / rows, 0.92 / columns, 0.8 / rows))
        image = inset.imshow(tile, origin="lower", **style)
        inset.set(xticks=[], yticks=[])
        inset.set_title(escape_mathtext(titles[i]), fontsize="x-small", pad=2)
        if (row, column) == (rows - 1, 0):
            for axis, name in ((inset.xaxis, x_name), (inset.yaxis, y_name)):
                end_labels = [escape_mathtext(states[name][end]) for end in (0, -1)]
                axis.set_ticks([0, len(states[name]) - 1], end_labels, fontsize="x-small")
    ax.set_axis_off()
    caption = f"{x_name} across and {y_name} up, for each {', '.join(others)}"
    ax.annotate(
        escape_mathtext(caption), (0.5, 0), (0, -28), "axes fraction", "offset points", ha="center"
    )
    return image


def _list_bin_combinations(states: dict[str, list[str]], names: Sequence[str]) -> list[str]:
    return [", ".join(bins) for bins in itertools.product(*(states[name] for name in names))]


def _set_tick_labels(axis: XAxis | YAxis, title: str, names: Sequence[str]) -> None:
    """Label the cells along an axis, or as many of them as fit."""
    is_horizontal = axis.axis_name == "x"
    cells = range(
        0, len(names), -(-len(names) // (20 if is_horizontal else MAX_LABELED_STATE_COUNT))
    )
    labels = [escape_mathtext(names[cell]) for cell in cells]
    is_dense = len(labels) * max(map(len, labels)) > 40 if is_horizontal else len(labels) > 20
    axis.set_ticks(cells, labels, fontsize="x-small" if is_dense else "small")
    axis.set_tick_params(labelrotation=90 * (is_horizontal and is_dense))
    axis.set_label_text(escape_mathtext(title))
