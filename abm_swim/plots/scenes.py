"""The view of a recorded scene, with its solids and its target."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from abm_swim.geometry.domain import Domain
from abm_swim.plots.solids import draw_outline
from abm_swim.plots.style import Scene, format_label, set_map_aspect


def make_box(scene: Scene) -> Domain:
    """Create the domain of a scene, without its solids."""
    return Domain(*zip(scene["low"], scene["high"], strict=True), edges=scene["edges"])


def draw_scene(ax: Axes, scene: Scene, low: np.ndarray, high: np.ndarray, data: xr.Dataset) -> None:
    """Draw the solids and the target, and call `set_view`."""
    for ball in scene["solids"]:
        _draw_ball(ax, ball, facecolor="0.6", edgecolor="0.3", zorder=1)
    _draw_ball(ax, scene["target"], facecolor="none", edgecolor="black", zorder=4)
    set_view(ax, low, high, data)
    for rings in scene.get("outlines", ()):
        draw_outline(ax, rings, make_box(scene))


def set_view(ax: Axes, low: np.ndarray, high: np.ndarray, data: xr.Dataset) -> None:
    """Show the box from `low` to `high`, and label the axes with the length unit of `data`."""
    unit = data.attrs.get("length_unit", "")
    for name, start, end in zip("xyz", low, high, strict=False):
        ax.set(**{f"{name}lim": (start, end), f"{name}label": format_label(name, unit)})
    if not isinstance(ax, Axes3D):
        set_map_aspect(ax)
        return
    ax.set_box_aspect(high - low, zoom=0.85)  # leaves space for the labels
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_major_locator(MaxNLocator(3))
        axis.set_pane_color("none")
        axis.labelpad = 12


def _draw_ball(ax: Axes, ball: list[float], facecolor: str, edgecolor: str, zorder: int) -> None:
    x, y, z, radius = ball
    if radius and isinstance(ax, Axes3D):
        azimuth, polar = np.meshgrid(np.linspace(0, 2 * np.pi, 17), np.linspace(0, np.pi, 9))
        ring = radius * np.sin(polar)
        mesh = x + ring * np.cos(azimuth), y + ring * np.sin(azimuth), z + radius * np.cos(polar)
        ax.plot_wireframe(*mesh, color=edgecolor, lw=0.4)
    elif radius:
        circle = Circle((x, y), radius, facecolor=facecolor, edgecolor=edgecolor, zorder=zorder)
        ax.add_patch(circle)
