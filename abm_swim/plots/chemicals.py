"""Plots of the recorded frames of a chemical."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.plots.fields import AMOUNT
from abm_swim.plots.scenes import draw_scene
from abm_swim.plots.style import format_label, get_or_create_axes, get_scene
from abm_swim.results.chemicals import TIME_DIM, get_frames, list_chemical_names

CONTOUR_LEVEL_COUNT = 16


def chemical(
    data: xr.Dataset,
    name: str | None = None,
    ax: Axes | None = None,
    *,
    time: float | None = None,
    limits: tuple[float, float] | None = None,
    colorbar: bool = True,
) -> Axes:
    """Draw one recorded frame of a chemical, with the solids and the target.

    In 3D, each of three walls shows the mean concentration along the axis across that wall.

    Args:
        data: The result of `sw.record` or `sw.evaluate` with `chemicals_every`.
        name: The chemical's name in the model. The default is the first.
        ax: The axes to draw on. The default is a new figure.
        time: The frame nearest to this time is drawn. The default is the last.
        limits: The concentrations at the ends of the colour scale. The default is the frame's.
        colorbar: Draw a colour bar.

    Returns:
        The axes.
    """
    drawing, scene = ChemicalDrawing(data, name), get_scene(data)
    ax, time = (
        get_or_create_axes(ax, len(scene["low"])),
        drawing.times[-1] if time is None else time,
    )
    drawing.norm = Normalize(*limits) if limits else drawing.compute_norm([time])
    drawing.draw(ax, time)
    if colorbar:
        drawing.draw_colorbar(ax)
    draw_scene(ax, scene, np.array(scene["low"]), np.array(scene["high"]), data)
    return ax


class ChemicalDrawing:
    """Draws the frames of one chemical, which it reads one at a time.

    Attributes:
        times: The time of each frame.
        norm: The colour scale.

    Raises:
        InputError: `data` has no frames of a chemical with this name.
    """

    def __init__(self, data: xr.Dataset, name: str | None = None) -> None:
        if not (names := list_chemical_names(data)):
            raise InputError(
                "These results have no frames of a chemical. Record some by passing "
                "chemicals_every=... to sw.record or sw.evaluate."
            )
        if name is not None and name not in names:
            raise make_unknown_name_error("chemical", name, names)
        self._name, self._scene = name or names[0], get_scene(data)
        self._frames = get_frames(data, self._name)
        self._artists: list[Artist] = []
        self.times, self.norm = self._frames[TIME_DIM].to_numpy(), Normalize()

    def _read_images(self, time: float) -> list[np.ndarray]:
        """Return the frame nearest to `time`; in 3D, its means along x, y and z."""
        values = self._frames[int(abs(self.times - time).argmin())].to_numpy()
        return [values] if values.ndim == 2 else [values.mean(axis) for axis in range(3)]

    def compute_norm(self, times: np.ndarray | list[float]) -> Normalize:
        """Return a colour scale that spans the frames at `times`, except for narrow peaks."""
        ranges = [np.percentile(i, [0, 99.9, 100]) for t in times for i in self._read_images(t)]
        low, (_, high, peak) = np.min(ranges), np.max(ranges, axis=0)
        return Normalize(low, high if high > low else peak if peak > low else low + (low or 1))

    def draw(self, ax: Axes, time: float) -> None:
        """Replace the drawn frame by the one nearest to `time`, without changing the view."""
        for artist in self._artists:
            artist.remove()
        images, low, high = self._read_images(time), self._scene["low"], self._scene["high"]
        style: dict[str, Any] = {"cmap": AMOUNT, "norm": self.norm, "zorder": 0}
        limits = {f"{axis}lim": getattr(ax, f"get_{axis}lim")() for axis in "xyz"[: len(low)]}
        if len(images) == 1:
            extent = (low[0], high[0], low[1], high[1])
            aspect = ax.get_aspect()
            self._artists = [
                ax.imshow(images[0].T, origin="lower", extent=extent, aspect=aspect, **style)
            ]
        else:
            walls = enumerate(zip(images, (low[0], high[1], low[2]), strict=True))
            self._artists = [self._draw_wall(ax, axis, *wall) for axis, wall in walls]
        ax.set(**limits)

    def _draw_wall(self, ax: Axes, axis: int, image: np.ndarray, offset: float) -> Artist:
        image = np.pad(image, 1, "edge")  # so that it reaches the edges of the box
        axes = [
            np.concatenate([[low], self._frames[dim], [high]])
            for dim, low, high in zip(
                self._frames.dims[1:], self._scene["low"], self._scene["high"], strict=True
            )
        ]
        del axes[axis]
        arrays = list(np.meshgrid(*axes, indexing="ij"))
        arrays.insert(axis, image)
        levels = np.linspace(self.norm.vmin or 0, self.norm.vmax or 1, CONTOUR_LEVEL_COUNT + 1)
        wall: dict[str, Any] = {
            "zdir": "xyz"[axis],
            "offset": offset,
            "extend": "both",
            "zorder": 0,
        }
        return ax.contourf(*arrays, levels=levels, cmap=AMOUNT, norm=self.norm, **wall)

    def draw_colorbar(self, ax: Axes) -> None:
        """Add a colour bar beside `ax`."""
        is_projected = self._frames.ndim == 4
        name = f"{self._name}, mean across each wall" if is_projected else self._name
        label = format_label(name, self._frames.attrs.get("units"))
        pad = 0.1 if is_projected else 0.05
        ax.figure.colorbar(
            ScalarMappable(self.norm, AMOUNT), ax=ax, label=label, shrink=0.8, pad=pad
        )
