"""Plots of the measures of a sweep over its parameters."""

import itertools
import json
import math

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_swim.analysis.estimates import compute_mean_and_error
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.plots.style import COLOURS, escape_mathtext, get_or_create_axes
from abm_swim.plots.sweep_panels import Series, draw_heat_maps, draw_lines, is_numeric

METADATA_VARIABLES = ("seed", "swimmer_steps", "compiled")
MAX_PLOT_COUNT = 12  # in the overview; a plot is one measure at one value of further parameters
PANEL_WIDTH, PANEL_HEIGHT = 5.2, 3.9  # inches


def average_replicates(data: xr.Dataset, measure: str) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the mean over replicates and its standard error, or a single run's own error."""
    if measure not in data.data_vars:
        raise make_unknown_name_error("measure", measure, map(str, data.data_vars))
    values = data[measure] if "replicate" in data.dims else data[measure].expand_dims("replicate")
    template = values.isel(replicate=0, drop=True)
    mean, error = compute_mean_and_error(values, values.get_axis_num("replicate"))
    run_errors = data.get(f"{measure}_error", math.nan) + 0 * values
    single_run_error = run_errors.sum("replicate", min_count=1)
    return template.copy(data=mean), template.copy(data=error).fillna(single_run_error)


def sweep(
    data: xr.Dataset, measure: str | None = None, ax: Axes | None = None, *, hue: str | None = None
) -> Axes:
    """Draw one measure with its standard errors, as lines over one parameter or a map over two.

    Controls are drawn with the lines. In a new figure, their heat maps stand beside the measure's.

    Args:
        data: The result of `sw.sweep`.
        measure: The variable to draw. The default is the first measure.
        ax: The axes to draw on. The default is a new figure.
        hue: One of two varied parameters. Each of its values then gets a line with error bars,
            in place of a heat map. That is the default for a parameter with a few named values.

    Returns:
        The axes that show `measure`.

    Raises:
        InputError: `measure` or `hue` is unknown, or the sweep varies more than two parameters.
    """
    series = _get_series(data, measure or next(iter(_list_measures(data)), "a measure"), hue)
    if hue is not None or not _needs_heat_map(series[0]):
        draw_lines(ax := get_or_create_axes(ax), series)
    elif ax is not None:
        draw_heat_maps([ax], series[:1])
    else:
        from matplotlib import pyplot

        figure = pyplot.figure(
            None, (PANEL_WIDTH * len(series), PANEL_HEIGHT), layout="constrained"
        )
        axes = figure.subplots(1, len(series), squeeze=False)[0]
        draw_heat_maps(axes, series)
        return axes[0]
    return ax


def draw_overview(data: xr.Dataset) -> Figure:
    """Draw each measure, once for each value of any parameters past the second."""
    dims, measures = _list_varied_dims(data), _list_measures(data)
    choices = itertools.product(*(data[dim].values.tolist() for dim in dims[2:]))
    slices = [dict(zip(dims[2:], choice, strict=True)) for choice in choices]
    plots = [
        (_get_series(data.sel(fixed), measure), [f"{k} = {value}" for k, value in fixed.items()])
        for measure, fixed in itertools.islice(itertools.product(measures, slices), MAX_PLOT_COUNT)
    ]
    has_heat_maps = bool(plots) and _needs_heat_map(plots[0][0][0])
    if has_heat_maps:  # a row for each plot: its lines, its heat map, and those of its controls
        column_count, row_count = 1 + max(len(series) for series, _ in plots), len(plots)
    else:
        column_count = len(slices) if 1 < len(slices) <= 4 else 2 if len(plots) == 4 else 3
        column_count = max(1, min(column_count, len(plots)))
        row_count = max(1, math.ceil(len(plots) / column_count))
    size = PANEL_WIDTH * column_count, PANEL_HEIGHT * row_count + 0.3
    figure = Figure(size, layout="constrained")
    for index, (series, conditions) in enumerate(plots):
        mapped = series if has_heat_maps else []
        axes = []
        for position, item in enumerate(
            [series[0], *mapped], index * (column_count if mapped else 1)
        ):
            axes.append(ax := figure.add_subplot(row_count, column_count, position + 1))
            ax.set_title(escape_mathtext(", ".join([item.name, *conditions])), fontsize="medium")
        draw_lines(axes[0], series)
        draw_heat_maps(axes[1:], mapped)
    count, total = data.sizes["replicate"], len(measures) * len(slices)
    title = f"{data.attrs['scenario']}: " + (f"mean of {count} runs" if count > 1 else "one run")
    title += " a point" + (f" ({len(plots)} of {total} plots)" if total > len(plots) else "")
    figure.suptitle(escape_mathtext(title if plots else "No run has produced a measure"))
    return figure


def _get_series(data: xr.Dataset, measure: str, hue: str | None = None) -> list[Series]:
    """Return `measure` and then its controls, over one or two sorted dimensions; `hue` is last."""
    dims = _list_varied_dims(data)
    if len(dims) > 2:
        raise InputError(f"The sweep varies {', '.join(dims)}. Fix all but two with data.sel().")
    if hue is not None and hue not in dims:
        raise make_unknown_name_error("varied parameter", hue, dims)
    data = data.squeeze([dim for dim in data["seed"].dims if dim not in (*dims, "replicate")])
    if not dims:
        data, dims = data.expand_dims(run=["all"]), ["run"]
    data = data.sortby([dim for dim in dims if is_numeric(data[dim])])
    dims.sort(key=lambda dim: dim == hue)
    controls = [name for name in _list_control_names(data, measure) if name in data]
    return [
        Series(name, *(values.transpose(*dims) for values in average_replicates(data, name)))
        for name in (measure, *controls)
    ]


def _needs_heat_map(series: Series) -> bool:
    coordinates = [series.mean[dim] for dim in series.mean.dims[1:]]
    return any(is_numeric(values) or values.size > len(COLOURS) for values in coordinates)


def _list_varied_dims(data: xr.Dataset) -> list[str]:
    """Return the parameters with several values, numeric ones first, or else the first one."""
    dims = [str(dim) for dim in data["seed"].dims if dim != "replicate"]
    varied = [dim for dim in dims if data.sizes[dim] > 1]
    return sorted(varied, key=lambda dim: not is_numeric(data[dim])) or dims[:1]


def _list_control_names(data: xr.Dataset, measure: str) -> list[str]:
    return [f"{group}_{measure}" for group in json.loads(data.attrs["groups"])]


def _list_measures(data: xr.Dataset) -> list[str]:
    names = [str(name) for name in data.data_vars if name not in METADATA_VARIABLES]
    secondary = {
        other for name in names for other in (f"{name}_error", *_list_control_names(data, name))
    }
    primary = [name for name in names if name not in secondary]
    return [name for name in primary if f"{name}_error" in names] or primary  # others are metadata
