"""Rendering tracks as images, with fading trails over the field."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from abm_swim import plots
from abm_swim.experiments.report import get_background_field
from abm_swim.fields.base import Field
from abm_swim.fields.sampling import sample
from abm_swim.geometry.domain import Domain
from abm_swim.plots.chemicals import ChemicalDrawing
from abm_swim.plots.scenes import make_box, set_view
from abm_swim.plots.style import escape_mathtext, get_scene, split_groups
from abm_swim.plots.tracks import join_tracks
from abm_swim.results.chemicals import list_chemical_names
from abm_swim.simulation.model import SwimModel
from abm_swim.tables.ragged import get_points

TRAIL_FRAME_COUNT = 24
MAX_TRAILED_COUNT = 50  # a larger group is drawn without trails
MARKER_SIZE = 5.5  # in points
TRAIL_SEGMENT_COUNT = 6  # each has its own opacity


def render_frames(
    model: SwimModel | None,
    data: xr.Dataset,
    frame_count: int,
    dpi: int,
    chemical: str | None = None,
) -> Iterator[Image.Image]:
    """Yield up to `frame_count` images of `data`, over its chemical or a field of `model`."""
    dims, times, box = data.sizes["axis"], data["time"].to_numpy(), make_box(get_scene(data))
    time_unit = data.attrs.get("time_unit", "")
    figure = Figure((5.6, 4.8), dpi=dpi, layout="compressed")
    canvas = FigureCanvasAgg(figure)
    ax = figure.add_subplot(projection="3d" if dims == 3 else None)
    plots.tracks(data, None, ax, most=data.sizes["swimmer"])  # sets the view, target and legend
    for line in list(ax.lines):
        line.remove()
    ax.set_autoscale_on(False)
    background: _Background | _ChemicalBackground | None = None
    if chemical is not None or list_chemical_names(data):
        background = _ChemicalBackground(ax, data, chemical)
    elif model is not None and dims == 2 and (field := get_background_field(model)):
        background = _Background(ax, field, box, time_unit, times[-1])
    canvas.draw()
    figure.set_layout_engine("none")
    static_region = canvas.copy_from_bbox(figure.bbox)
    populations = model.populations if model is not None and dims == 2 else []
    radii = {p.group: p.prototype.radius for p in populations if p.stores("radius")}
    groups = [
        _GroupArtists(ax, box, colour, group, radii.get(name, 0.0))
        for name, colour, group in split_groups(data)
    ]
    bbox = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    clock = figure.text(
        0.98, 0.98, "", animated=True, bbox=bbox, ha="right", va="top", transform=ax.transAxes
    )
    stride = math.ceil(len(times) / frame_count)
    digits = max(0, 2 - math.floor(math.log10(times[-1] - times[0] or 1)))
    for index in range((len(times) - 1) % stride, len(times), stride):
        if background and background.is_unsteady:
            background.draw(times[index])
            canvas.draw()
        else:
            canvas.restore_region(static_region)
        for group in reversed(groups):
            group.draw(max(0, index - TRAIL_FRAME_COUNT * stride), index)
        clock.set_text(escape_mathtext(f"t = {times[index]:.{digits}f} {time_unit}".strip()))
        figure.draw_artist(clock)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


class _Background:
    """A 2D field, drawn on the colour scale of its first frame."""

    def __init__(self, ax: Axes, field: Field, box: Domain, time_unit: str, end: float) -> None:
        self.ax, self.field, self.box, self.time_unit = ax, field, box, time_unit
        self.artists: set[Artist] = set()
        self.view = (*ax.get_xlim(), *ax.get_ylim())
        self.draw(0.0)
        rng = np.random.default_rng(0)
        probes = box.wrap_all(rng.uniform(self.view[::2], self.view[1::2], (20, 2)))
        first, *later = (sample(field, probes, fraction * end)[0] for fraction in (0, 0.37, 1))
        self.is_unsteady = not all(np.array_equal(first, each, equal_nan=True) for each in later)

    def draw(self, time: float) -> None:
        """Replace the drawn field by that at `time`."""
        ax, norms = self.ax, [image.norm for image in self.ax.images]
        for artist in self.artists:
            artist.remove()
        other_artists = set(ax.get_children())
        plots.field(
            self.field,
            self.view,
            ax,
            time=time,
            colorbar=not norms,
            wrap=self.box.wrap_all,
            time_unit=self.time_unit,
        )
        self.artists = set(ax.get_children()) - other_artists
        for image, norm in zip(ax.images, norms, strict=False):
            image.set_norm(norm)


class _ChemicalBackground:
    """A recorded chemical, drawn on one colour scale for all of its frames."""

    is_unsteady = True

    def __init__(self, ax: Axes, data: xr.Dataset, name: str | None) -> None:
        self.ax, self.drawing, scene = ax, ChemicalDrawing(data, name), get_scene(data)
        self.drawing.norm = self.drawing.compute_norm(self.drawing.times)
        self.drawing.draw_colorbar(ax)
        set_view(ax, np.array(scene["low"]), np.array(scene["high"]), data)

    def draw(self, time: float) -> None:
        """Replace the drawn frame by the one nearest to `time`."""
        self.drawing.draw(self.ax, time)


class _GroupArtists:
    """The markers and fading trails of one group's swimmers."""

    def __init__(
        self, ax: Axes, box: Domain, colour: str, group: xr.Dataset, radius: float
    ) -> None:
        self.ax, self.box, self.points = ax, box, get_points(group["position"].variable)
        empty = np.empty((box.dims, 0))
        self.trails = [  # from the oldest segment to the newest
            ax.plot(*empty, lw=1.3, alpha=alpha, solid_capstyle="butt", c=colour, animated=True)[0]
            for alpha in np.linspace(0, 1, TRAIL_SEGMENT_COUNT + 1)[1:]
        ]
        (self.markers,) = ax.plot(
            *empty, "o", ms=MARKER_SIZE, mec="w", mew=0.6, c=colour, animated=True
        )
        if group.sizes["swimmer"] > MAX_TRAILED_COUNT:
            self.trails = []
        if list_chemical_names(group) and group.sizes["swimmer"] > MAX_TRAILED_COUNT:
            size = MARKER_SIZE * math.sqrt(MAX_TRAILED_COUNT / group.sizes["swimmer"])
            self.markers.set(ms=max(0.6, 1.5 * size), mew=0)  # so that the chemical stays visible
        if radius > 0:
            points_per_length = ax.bbox.width / np.ptp(ax.get_xlim()) * 72 / ax.figure.dpi
            self.markers.set(ms=max(2.0, 2 * radius * points_per_length), mew=0)

    def draw(self, first_index: int, index: int) -> None:
        """Draw the swimmers that exist in frame `index`, with trails back to `first_index`."""
        frames = self.points.frame_index
        recent = self.points.select((frames >= first_index) & (frames <= index))
        limits = np.linspace(first_index, index, TRAIL_SEGMENT_COUNT + 1).round()
        for line, (start, end) in zip(self.trails, pairwise(limits), strict=False):
            segment = recent.select((recent.frame_index >= start) & (recent.frame_index <= end))
            self._draw_line(line, join_tracks(segment, self.box))
        self._draw_line(self.markers, self.box.wrap_all(recent.values[recent.frame_index == index]))

    def _draw_line(self, line: Line2D, positions: np.ndarray) -> None:
        getattr(line, "set_data_3d", line.set_data)(*positions.T)
        self.ax.draw_artist(line)
