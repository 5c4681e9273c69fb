"""Colours, labels and helpers that all figures share."""

import json
from typing import Any, NotRequired, TypedDict

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from abm_swim.analysis.estimates import get_groups
from abm_swim.tables.ragged import get_points

# Okabe and Ito's palette, which colour-blind readers can distinguish. Groups take them in order.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREYS = LinearSegmentedColormap.from_list("greys", ["white", "0.62"])  # for a track's background
MAX_ASPECT_RATIO = 10  # of a view that is drawn to scale
SCALE_NOTE = "not to scale"
# For `matplotlib.rc_context`: figures printed at their own size, 3.4 or 7 inches wide.
PAPER: dict[Any, Any] = {  # Matplotlib's stubs type the keys as literals
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "figure.titlesize": 8,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.5,
    "errorbar.capsize": 1.5,
    "grid.color": "0.88",
    "legend.frameon": False,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # journals reject the default, Type 3
}


class Scene(TypedDict):
    """The `scene` attribute of a Dataset. A ball is a list of x, y, z and the radius."""

    low: list[float]
    high: list[float]
    edges: list[str]
    solids: list[list[float]]
    outlines: NotRequired[list[list[list[list[float]]]]]  # for each solid, closed rings of [x, y]
    target: list[float]
    groups: list[str]


def figure(width: float, height: float) -> Any:  # the stubs of Figure.subfigures are too vague
    """Create an empty figure with a constrained layout, without opening a window.

    Args:
        width: The width in inches.
        height: The height in inches.

    Returns:
        The figure.
    """
    return Figure((width, height), layout="constrained")


def get_or_create_axes(ax: Axes | None, dims: int = 2) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(projection="3d" if dims == 3 else None)


def escape_mathtext(text: object) -> str:
    """Escape a user's text so that Matplotlib does not parse it as mathtext."""
    return str(text).replace("$", r"\$")


def format_label(name: str, unit: str | None) -> str:
    """Format an axis label as "name (unit)"."""
    return escape_mathtext(f"{name} ({unit})" if unit else name)


def get_scene(tracks: xr.Dataset) -> Scene:
    """Return the `scene` attribute, or without one an open box that contains the positions."""
    if "scene" in tracks.attrs:
        return json.loads(tracks.attrs["scene"])
    positions = get_points(tracks["position"].variable).values
    low, high = positions.min(axis=0).tolist(), (positions.max(axis=0) + 1e-9).tolist()
    edges, groups = ["open"] * len(low), list(dict.fromkeys(get_groups(tracks).tolist()))
    return Scene(low=low, high=high, edges=edges, solids=[], target=[0, 0, 0, 0], groups=groups)


def split_groups(data: xr.Dataset) -> list[tuple[str, str, xr.Dataset]]:
    """Return the name, colour and data of each group in `data`."""
    data = data if "swimmer" in data.dims else data.expand_dims("swimmer")
    groups = get_groups(data)
    declared = get_scene(data)["groups"] if "scene" in data.attrs else []
    return [
        (name, COLOURS[index % len(COLOURS)], data.isel(swimmer=np.flatnonzero(groups == name)))
        for index, name in enumerate(dict.fromkeys([*declared, *groups.tolist()]))
        if name in groups
    ]


def set_map_aspect(ax: Axes) -> None:
    """Give both axes one scale, unless the view is too narrow to show any detail."""
    width, height = abs(np.diff([ax.get_xlim(), ax.get_ylim()]).ravel())
    is_narrow = max(width, height) > MAX_ASPECT_RATIO * min(width, height)
    ax.set_aspect("auto" if is_narrow else "equal")
    titles = [text for text in ax.get_title("right").split(", ") if text not in ("", SCALE_NOTE)]
    ax.set_title(", ".join(titles + [SCALE_NOTE] * bool(is_narrow)), loc="right")
