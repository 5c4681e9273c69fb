"""Plots of a field, alone or as the background of tracks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.fields.chemical.field import ChemicalField
from abm_swim.fields.gridded.base import Gridded
from abm_swim.fields.hele_shaw import HeleShawFlow
from abm_swim.fields.sampling import sample
from abm_swim.geometry.outlines import get_rings
from abm_swim.plots.solids import draw_outline
from abm_swim.plots.style import format_label, get_or_create_axes, set_map_aspect

# Low-saturation colormaps, so that tracks remain visible.
VORTICITY = colors.ListedColormap(colormaps["PRGn"](np.linspace(0.25, 0.75, 128)))
AMOUNT = colors.ListedColormap(colormaps["YlGn"](np.linspace(0.0, 0.6, 128)))


def field(
    field: Field,
    box: Sequence[float] | None = None,
    ax: Axes | None = None,
    *,
    time: float = 0.0,
    z: float | None = None,
    name: str = "",
    time_unit: str = "",
    colorbar: bool = True,
    arrows: bool = True,
    wrap: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Axes:
    """Draw a field. Solid and unknown regions are grey.

    A flow shows its vorticity and arrows, another vector field its arrows, and a scalar field
    its value.

    Args:
        field: The field.
        box: (left, right, bottom, top). The default is the window of a gridded field, or
            the box of a chemical.
        ax: The axes to draw on. The default is a new figure.
        time: The time at which the field is sampled.
        z: The plane in which a 3D field is cut. The default is 0, or the middle of its window.
        name: The label of a scalar field. The default is its name in the model.
        time_unit: The time unit in the label of the vorticity.
        colorbar: Draw a colour bar.
        arrows: Draw the arrows of a vector field.
        wrap: A function that maps points to the positions at which the field is sampled.

    Returns:
        The axes.

    Raises:
        InputError: `box` is omitted for a field that is not gridded.
    """
    grid = _find_gridded_field(field)
    if isinstance(field, ChemicalField):
        cells = field._grid
        corners = np.column_stack([cells.low, cells.low + cells.spacing * cells.shape])
        box = corners[:2].ravel().tolist() if box is None else box
        z = float(corners[2].mean()) if z is None and cells.dims == 3 else z
    if z is None:
        z = float(np.mean(grid.extent[2])) if grid and grid.dims == 3 else 0.0
    if box is not None:
        ax = get_or_create_axes(ax)
    elif grid is None:
        raise InputError(f"{field!r} has no window. Give box=(left, right, bottom, top).")
    else:
        ax = get_or_create_axes(ax)
        box, unit = (*grid.extent[0], *grid.extent[1]), grid.length_unit
        ax.set(xlabel=format_label("x", unit), ylabel=format_label("y", unit))
        if grid.dims == 3:
            ax.set_title(format_label(f"z = {z:.4g}", unit), loc="right")
    points = compute_cell_centers(box, 110)
    sample_points = wrap(points) if wrap else points
    if grid and grid.duration:  # tracks can outlast the frames
        time = min(time, grid.duration) if grid.after == "end" else time
    sample_points = np.insert(sample_points, 2, z, axis=-1)
    values, curl = sample(field, sample_points, time)
    if isinstance(field, ChemicalField) and (solids := field._solids):
        values[np.apply_along_axis(lambda p: solids.contains(Vec(*p)), -1, sample_points)] = np.nan
    style: dict[str, Any] = {
        "extent": box,
        "origin": "lower",
        "interpolation": "bilinear",
        "zorder": 0,
    }
    image, title = None, format_label(name or field._name, field.unit)
    if curl is not None:
        limit = np.nanpercentile(np.append(np.abs(curl[..., 2]), 0), 99) or 1
        limit = max(limit, 5 * abs(np.nanmean(np.append(curl[..., 2], 0))))  # for uniform shear
        cmap = VORTICITY.with_extremes(bad="0.6")
        image = ax.imshow(curl[..., 2], cmap=cmap, vmin=-limit, vmax=limit, **style)
        time_unit = time_unit or (grid.time_unit if grid else "")
        title = format_label("vorticity", time_unit and f"1/{time_unit}")
    elif values.ndim == 2:
        image = ax.imshow(
            values, cmap=AMOUNT.with_extremes(bad="0.6"), norm=_choose_norm(values), **style
        )
    if values.ndim == 3 and arrows and np.nansum(np.abs(values[..., :2])):
        _draw_arrows(ax, points, values[..., :2], image is not None)
    if image and colorbar:
        ax.figure.colorbar(image, ax=ax, label=title, shrink=0.8)
    ax.set(xlim=box[:2], ylim=box[2:])
    set_map_aspect(ax)
    if isinstance(grid, HeleShawFlow):  # its table continues into the solids
        for solid in grid.domain.solids:
            draw_outline(ax, [np.vstack([r, r[:1]]) for r in get_rings(solid)], grid.domain)
    return ax


def compute_cell_centers(box: Sequence[float], side: int) -> np.ndarray:
    """Return the centres [row, column, axis] of about `side`² square cells that tile `box`."""
    aspect = np.clip(np.sqrt((box[1] - box[0]) / (box[3] - box[2])), 0.25, 4)
    spans = zip(box[::2], box[1::2], (round(side * aspect), round(side / aspect)), strict=True)
    centers = [low + (np.arange(n) + 0.5) / n * (high - low) for low, high, n in spans]
    return np.stack(np.meshgrid(*centers), axis=-1)


def choose_scalar_norm(low: float, median: float, high: float) -> colors.Normalize:
    """Return a logarithmic norm for values with a sharp peak, and otherwise a linear one."""
    has_peak = low > 0 and 5 * median < high < 1e4 * low
    return (colors.LogNorm if has_peak else colors.Normalize)(low, high)


def _find_gridded_field(field: Field) -> Gridded | None:
    """Return the first gridded term of `field`, or None."""
    if isinstance(field, Gridded):
        return field
    return next(filter(None, map(_find_gridded_field, field.terms())), None)


def _choose_norm(values: np.ndarray) -> colors.Normalize:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return colors.Normalize(0, 1)
    return choose_scalar_norm(*np.percentile(finite, [0, 50, 99.8]))


def _draw_arrows(ax: Axes, points: np.ndarray, vectors: np.ndarray, has_image: bool) -> None:
    """Draw arrows clipped to the 95th percentile of length, so that outliers hide no others."""
    stride = 5 if has_image else 12
    subset = (slice(2, None, stride),) * 2
    lengths = np.linalg.norm(vectors, axis=-1)
    max_length = np.percentile(lengths[lengths > 0], 95)
    arrows = (vectors / np.maximum(lengths, max_length)[..., None])[subset]
    ax.quiver(
        *np.moveaxis(points[subset], -1, 0),
        *np.moveaxis(arrows, -1, 0),
        color="0.45" if has_image else "#E6B800",
        pivot="middle",
        width=0.003,
        scale_units="width",
        scale=1.1 * points.shape[1] / stride,
    )
