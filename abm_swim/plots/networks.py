"""Plots of the action that a network chooses, as a function of one or two of its inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.continuous import CONTINUOUS_SPACES, ActionDirection
from abm_swim.learners.network import Network
from abm_swim.plots.style import COLOURS, escape_mathtext

GRID_SIZE, ARROW_STRIDE = 105, 7  # points along each axis, and between arrows
RANGE_IN_SCALES = 1.5  # on each side of an input's offset
MAX_LABELED_ACTION_COUNT = 16


def draw_network(network: Network, ax: Axes, colorbar: bool, inputs: Sequence[str] | None) -> Axes:
    """Draw a map of the action over two inputs, or a curve over one. See `plots.policy`."""
    indices, names = _select_inputs(network, inputs), network.input_names
    steps = np.linspace(-RANGE_IN_SCALES, RANGE_IN_SCALES, GRID_SIZE)
    axes = [network.input_offsets[i] + network.input_scales[i] * steps for i in indices]
    values = np.tile(network.input_offsets, (*map(len, axes), 1))
    values[..., indices] = np.stack(np.meshgrid(*axes), axis=-1)
    actions = network.compute_actions(values)
    suffix = " (other inputs at their typical values)" * (len(names) > len(indices))
    ax.set_xlabel(escape_mathtext(names[indices[0]] + suffix))
    if len(indices) == 1:
        _draw_curve(network, axes[0], actions, ax)
    else:
        ax.set_ylabel(escape_mathtext(names[indices[1]]))
        _draw_map(network, axes, actions, ax, colorbar)
    return ax


def _select_inputs(network: Network, inputs: Sequence[str] | None) -> list[int]:
    """Return the indices of `inputs`, or of the two whose change affects the outputs most."""
    names = network.input_names
    if inputs is None:
        changes = np.diag(network.input_scales)
        higher, lower = (
            network.compute_outputs(network.input_offsets + sign * changes) for sign in (1, -1)
        )
        return sorted(np.argsort(-np.linalg.norm(higher - lower, axis=1), kind="stable")[:2])
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    for name in inputs:
        if name not in names:
            raise make_unknown_name_error("input", name, names)
    if not 1 <= len(set(inputs)) == len(inputs) <= 2:
        raise InputError(f"inputs is {inputs}, but must name one or two different inputs.")
    return [names.index(name) for name in inputs]


def _list_action_labels(network: Network) -> tuple[range, list[str]]:
    """Return the indices of the named actions that get a label, and those labels."""
    count = network.layer_sizes[-1]
    names = network.actions if isinstance(network.actions, list) else range(count)
    indices = range(0, count, math.ceil(count / MAX_LABELED_ACTION_COUNT))
    return indices, [escape_mathtext(names[index]) for index in indices]


def _draw_curve(network: Network, values: np.ndarray, actions: np.ndarray, ax: Axes) -> None:
    ax.set_ylabel("action")
    if isinstance(space := network.actions, CONTINUOUS_SPACES):
        for name, colour, component in zip(space.names, COLOURS, actions.T, strict=False):
            ax.plot(values, component, color=colour, label=name)
        if len(space.names) > 1:
            ax.legend(frameon=False)
    else:
        ax.step(values, actions, color=COLOURS[0], where="mid")
        ax.set_yticks(*_list_action_labels(network))
        ax.set_ylim(-0.5, network.layer_sizes[-1] - 0.5)


def _draw_map(
    network: Network, axes: list[np.ndarray], actions: np.ndarray, ax: Axes, colorbar: bool
) -> None:
    space, count = network.actions, network.layer_sizes[-1]
    if not isinstance(space, CONTINUOUS_SPACES):
        colormap = ListedColormap(COLOURS[:count]) if count <= len(COLOURS) else colormaps["turbo"]
        colors, label, limits = actions, "action", (-0.5, count - 0.5)
    elif isinstance(space, ActionDirection) and count == 2:
        colors = np.degrees(np.arctan2(actions[..., 1], actions[..., 0]))
        colormap = colormaps["twilight"]
        label, limits = "angle of the action from +x (degrees)", (-180, 180)
    elif count == 2:
        colors, colormap, label = (
            np.hypot(*actions.T).T,
            colormaps["viridis"],
            "length of the action",
        )
        limits = (0, colors.max())
    else:
        colors, colormap, limits = (
            actions[..., -1],
            colormaps["viridis"],
            (space.low[-1], space.high[-1]),
        )
        label = "action" if count == 1 else "z of the action (arrows show x and y)"
    mesh = ax.pcolormesh(*axes, colors, cmap=colormap, clim=limits, rasterized=True)
    if isinstance(space, CONTINUOUS_SPACES) and count > 1:
        sparse = slice(ARROW_STRIDE // 2, None, ARROW_STRIDE)
        x, y, *_ = np.moveaxis(actions[sparse, sparse], -1, 0)
        style: dict[str, Any] = {
            "color": "white",
            "edgecolor": "black",
            "linewidth": 0.5,
            "pivot": "middle",
        }
        ax.quiver(axes[0][sparse], axes[1][sparse], x, y, **style)
    if colorbar:
        color_bar = ax.figure.colorbar(mesh, ax=ax, label=label)
        if not isinstance(space, CONTINUOUS_SPACES):
            color_bar.ax.set_yticks(*_list_action_labels(network))
