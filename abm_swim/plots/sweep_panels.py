"""The two kinds of panel in a sweep's figure: lines with error bars, and heat maps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from abm_swim.analysis.estimates import Estimate
from abm_swim.plots.style import COLOURS, escape_mathtext, format_label

MAX_ANNOTATED_CELL_COUNT = 6  # along one side of a heat map; more leave no space for numbers
MAX_LEGEND_ENTRY_COUNT = 8
CONTROL_STYLES = ("s--", "^:", "v-.")  # Matplotlib format strings


class Series(NamedTuple):
    """A measure's mean and standard error over the varied parameters."""

    name: str
    mean: xr.DataArray
    error: xr.DataArray


def is_numeric(coordinate: xr.DataArray) -> bool:
    """Return whether `coordinate` holds numbers, as opposed to names."""
    return coordinate.dtype.kind in "iuf"


def draw_lines(ax: Axes, series: Sequence[Series]) -> None:
    """Draw a measure and its controls, in that order, over their first dimension.

    Each value of a second dimension gets a colour, and the controls then get line styles.
    """
    x_coordinate, *other_coordinates = (series[0].mean[dim] for dim in series[0].mean.dims)
    if other_coordinates:
        _draw_line_for_each_value(ax, series, other_coordinates[0])
    else:
        for index, line in enumerate(series):
            _draw_line(ax, line, "o-", COLOURS[index % len(COLOURS)], index, len(series))
        if len(series) > 1:
            ax.legend(frameon=False, fontsize="small")
    _format_x_axis(ax, x_coordinate)
    ax.set_ylabel(escape_mathtext(f"{series[0].name} ± s.e."))


def _draw_line_for_each_value(ax: Axes, series: Sequence[Series], coordinate: xr.DataArray) -> None:
    labels, count = _format_values(coordinate), coordinate.size
    is_ordered = is_numeric(coordinate) or count > len(COLOURS)
    colours = colormaps["plasma"](np.linspace(0, 0.85, count)) if is_ordered else COLOURS
    styles = ["o-", *(CONTROL_STYLES[i % len(CONTROL_STYLES)] for i in range(len(series) - 1))]
    for index in range(count):
        for (name, mean, error), style in zip(series, styles, strict=True):
            line = Series(name, mean[:, index], error[:, index])
            _draw_line(ax, line, style, colours[index], index, count)
    listed = np.linspace(0, count - 1, min(count, MAX_LEGEND_ENTRY_COUNT)).round().astype(int)
    handles = [Line2D([], [], color=colours[index], label=labels[index]) for index in listed]
    for (name, _, _), style in zip(series[1:], styles[1:], strict=True):
        label = escape_mathtext(name)
        handles.append(Line2D([], [], color="0.4", marker=style[0], ls=style[1:], label=label))
    title = _format_axis_label(coordinate)
    ax.legend(handles=handles, frameon=False, fontsize="small", title=title)


def _draw_line(ax: Axes, line: Series, style: str, colour: object, index: int, count: int) -> None:
    """Draw line `index` of `count`. Over named values, points are staggered and not joined."""
    coordinate = line.mean[line.mean.dims[0]]
    x = coordinate.values
    if not is_numeric(coordinate):
        x, style = np.arange(len(x)) + min(0.1, 0.8 / count) * (index - (count - 1) / 2), style[0]
    label = escape_mathtext(line.name)
    ax.errorbar(x, line.mean, line.error, fmt=style, color=colour, ms=4, capsize=3, label=label)


def _format_x_axis(ax: Axes, coordinate: xr.DataArray) -> None:
    x = coordinate.values
    if not is_numeric(coordinate):
        ax.set_xticks(range(len(x)), _format_values(coordinate))
        ax.set_xlim(-0.5, len(x) - 0.5)
    elif len(x) > 2 and x[0] > 0 and np.diff(x)[-1] > 4 * np.diff(x)[0] and x[-1] >= 20 * x[0]:
        ax.set_xscale("log")
        step = math.ceil(len(x) / 8)
        ax.set_xticks(x[::step], _format_values(coordinate)[::step])
        ax.set_xticks([], minor=True)
    ax.set_xlabel(_format_axis_label(coordinate))


def _format_values(coordinate: xr.DataArray) -> list[str]:
    values = coordinate.values
    return [
        f"{value:.4g}" if is_numeric(coordinate) else escape_mathtext(value) for value in values
    ]


def _format_axis_label(coordinate: xr.DataArray) -> str:
    return format_label(str(coordinate.name), coordinate.attrs.get("units"))


def draw_heat_maps(axes: Sequence[Axes], series: Sequence[Series]) -> None:
    """Draw each of `series` on its own axes, all with one colour scale."""
    norm = Normalize()
    norm.autoscale(np.ma.masked_invalid([item.mean.values for item in series]).compressed())
    for ax, item in zip(axes, series, strict=True):
        _draw_heat_map(ax, item, norm)


def _draw_heat_map(ax: Axes, series: Series, norm: Normalize) -> None:
    """Draw evenly spaced cells. Where numbers do not fit, a dot's width shows the error."""
    values, errors = series.mean.values.T, series.error.values.T
    image = ax.imshow(values, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
    ax.set_facecolor("0.85")
    for axis, dim in zip((ax.xaxis, ax.yaxis), series.mean.dims, strict=True):
        names = _format_values(series.mean[dim])
        step = math.ceil(len(names) / 8)
        axis.set_ticks(range(0, len(names), step), names[::step])
        axis.set_label_text(_format_axis_label(series.mean[dim]))
    title, (rows, columns) = f"{series.name} ± s.e.", np.nonzero(np.isfinite(values))
    if max(values.shape) <= MAX_ANNOTATED_CELL_COUNT:
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            value, cell_error = values[row, column], errors[row, column]
            annotation = str(Estimate(value, cell_error)).replace(" ±", "\n±")
            colour = "black" if np.asarray(norm(value)) > 0.55 else "white"
            ax.text(
                column, row, annotation, ha="center", va="center", fontsize="small", color=colour
            )
    elif (max_error := np.nan_to_num(errors).max()) > 0:
        width = 110 / max(values.shape) * np.nan_to_num(errors[rows, columns]) / max_error
        ax.scatter(columns, rows, width**2, "white", edgecolors="0.2", linewidths=0.4)
        title = f"{series.name} (dots: s.e., up to {max_error:.2g})"
    ax.figure.colorbar(image, ax=ax, label=escape_mathtext(title))
