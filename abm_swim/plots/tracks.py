"""Plots of swimmers' tracks."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from abm_swim.analysis.points import find_track_limits, validate_tracks
from abm_swim.fields.base import Field
from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.geometry.domain import Domain
from abm_swim.plots.chemicals import ChemicalDrawing
from abm_swim.plots.fields import field
from abm_swim.plots.scenes import draw_scene, make_box
from abm_swim.plots.style import (
    Scene,
    escape_mathtext,
    get_or_create_axes,
    get_scene,
    split_groups,
)
from abm_swim.results.chemicals import list_chemical_names
from abm_swim.tables.ragged import Points, get_points


def tracks(
    data: xr.Dataset,
    over: Field | None = None,
    ax: Axes | None = None,
    *,
    most: int = 12,
    wrap: bool = True,
    legend: bool = True,
    colour: str | None = None,
    linewidth: float = 0.8,
    **background: Any,
) -> Axes:
    """Draw tracks as lines, with a dot at the last position of each.

    The view contains the whole of the first group's tracks; other groups may leave it.

    Args:
        data: The result of `sw.record`, `sw.evaluate` or `sw.read_tracks`.
        over: A field to draw behind 2D tracks. For a chemical, that is its last frame in `data`,
            or else its current values.
        ax: The axes to draw on. The default is a new figure.
        most: The maximum number of tracks in each group.
        wrap: Wrap the tracks into the periodic box.
        legend: Name the groups above the axes.
        colour: One colour for all groups.
        linewidth: The width of the lines, in points.
        **background: Options for `plots.field`.

    Returns:
        The axes.
    """
    data = validate_tracks(data)
    scene, dims = get_scene(data), data.sizes["axis"]
    ax, box, groups = get_or_create_axes(ax, dims), make_box(scene), split_groups(data)
    lines, ends = [], []
    for _, _, group in groups:
        points = get_points(group["position"].variable.isel(swimmer=slice(most)))
        lines.append(join_tracks(points, box if wrap else None))
        last_positions = points.values[find_track_limits(points)[1]]
        ends.append(box.wrap_all(last_positions) if wrap else last_positions)
    low, high = _compute_view(lines, scene, whole_box=over is not None and dims == 2)
    if dims == 2 and isinstance(over, ChemicalField) and over._name in list_chemical_names(data):
        drawing, time = ChemicalDrawing(data, over._name), background.get("time", data["time"][-1])
        drawing.norm = drawing.compute_norm([float(time)])
        drawing.draw(ax, float(time))
        if background.get("colorbar", True):
            drawing.draw_colorbar(ax)
    elif over is not None and dims == 2:
        defaults = {"time": float(data["time"][-1]), "time_unit": data.attrs.get("time_unit", "")}
        view = (low[0], high[0], low[1], high[1])
        field(over, view, ax, wrap=box.wrap_all, **defaults | background)
    handles = []
    for index, ((_, group_colour, _), line, end) in enumerate(
        zip(groups, lines, ends, strict=True)
    ):
        if dims == 3:  # 3D axes do not clip
            line, end = (np.where((p < low) | (p > high), np.nan, p) for p in (line, end))
        color, zorder = colour or group_colour, 2 + 1 / (1 + index)
        width, alpha = (0.8 * linewidth, 0.65) if index else (1.1 * linewidth, 1)
        handles += ax.plot(*line.T, lw=width, alpha=alpha, color=color, zorder=zorder)
        ax.plot(*end.T, "o", ms=1.5 + 3 * linewidth, mew=0, color=color, zorder=zorder)
    draw_scene(ax, scene, low, high, data)
    if legend:
        names = [escape_mathtext(name) for name, *_ in groups]
        drawn_legend = ax.legend(
            handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False
        )
        for handle in drawn_legend.get_lines():
            handle.set_linewidth(2)
    return ax


def join_tracks(points: Points, box: Domain | None) -> np.ndarray:
    """Return one polyline wrapped into `box`, with NaN between tracks and at periodic edges."""
    positions, is_break = points.values, np.diff(points.swimmer_index) != 0
    if box is not None:
        positions = box.wrap_all(points.values)
        images = np.round((points.values - positions) / box.size[: box.dims])
        is_break |= np.diff(images, axis=0).any(axis=1)
    return np.insert(positions, np.flatnonzero(is_break) + 1, np.nan, axis=0)


def _compute_view(
    lines: list[np.ndarray], scene: Scene, whole_box: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of the view. Along open axes it shrinks to the tracks and solids."""
    dims = len(scene["low"])
    balls = [np.array(ball) for ball in (scene["target"], *scene["solids"]) if ball[3]]
    ball_corners = [ball[:dims] + side * ball[3] for ball in balls for side in (-1, 1)]
    required = np.vstack([scene["low"], scene["high"], *lines[:1]])
    low, high = np.nanmin(required, axis=0), np.nanmax(required, axis=0)
    rings = [
        np.clip(ring, low[:2], high[:2]) for rings in scene.get("outlines", ()) for ring in rings
    ]
    prisms = [np.insert(ring, 2, (low[-1] + high[-1]) / 2, axis=1)[:, :dims] for ring in rings]
    visible = np.vstack([np.empty((0, dims)), *ball_corners, *prisms, *lines])
    visible = visible[((visible >= low) & (visible <= high)).all(axis=1)]
    if whole_box or not len(visible) or not (size := np.ptp(visible, axis=0)).any():
        return low, high
    # No side is under half the longest, and in 3D the view is a cube.
    half_size = 0.53 * np.maximum(size, size.max() * (1 if dims == 3 else 0.5))
    center, is_open = visible.min(axis=0) + size / 2, np.array(scene["edges"]) == "open"
    return np.where(is_open, center - half_size, low), np.where(is_open, center + half_size, high)
