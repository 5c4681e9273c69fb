"""Drawing of solids that rings bound: polygons and image masks."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection
from numpy.typing import ArrayLike

from abm_swim.geometry.domain import Domain

FACE_COLOR, EDGE_COLOR = "0.6", "0.3"
MAX_PRISM_EDGE_COUNT = 16  # along z, for each ring
MAX_IMAGE_COUNT = 400  # periodic images of one solid; a wider view shows only the original


def draw_outline(ax: Axes, rings: Sequence[ArrayLike], box: Domain) -> None:
    """Draw one solid and its periodic images in the view, which must already be set.

    Args:
        ax: The axes. In 3D the solid is a wireframe prism that spans the view along z.
        rings: Closed rings of points [x, y]. A hole runs opposite to the ring around it.
        box: The domain, for its periodic edges.
    """
    arrays = [np.asarray(ring, dtype=float) for ring in rings]
    for shift in _iter_image_shifts(ax, np.vstack(arrays), box):
        if isinstance(ax, Axes3D):
            lines = [line for ring in arrays for line in _build_prism(ring + shift, ax.get_zlim())]
            wireframe = Line3DCollection(lines, colors=EDGE_COLOR, linewidths=0.4, axlim_clip=True)
            ax.add_collection3d(wireframe, autolim=False)
        else:
            path = Path.make_compound_path(*(Path(ring + shift, closed=True) for ring in arrays))
            # Above the arrows of a flow, and below tracks. Unlike add_patch, this keeps the view.
            ax.add_artist(PathPatch(path, fc=FACE_COLOR, ec=EDGE_COLOR, lw=0.6, zorder=1.5))


def _iter_image_shifts(ax: Axes, points: np.ndarray, box: Domain) -> Iterator[np.ndarray]:
    size, view = np.array(box.size[:2]), np.sort([ax.get_xlim(), ax.get_ylim()]).T
    is_periodic = np.array(box.edges[:2]) == "periodic"
    first = (np.floor((view[0] - points.max(axis=0)) / size).astype(int) + 1) * is_periodic
    last = (np.ceil((view[1] - points.min(axis=0)) / size).astype(int) - 1) * is_periodic
    if np.prod(last - first + 1.0) > MAX_IMAGE_COUNT:
        first = last = np.zeros(2, dtype=int)
    for indices in itertools.product(*map(range, first, last + 1, strict=True)):
        yield size * indices


def _build_prism(ring: np.ndarray, heights: Sequence[float]) -> list[np.ndarray]:
    """Return the polylines of both ends of a prism, and of some of its edges along z."""
    bottom, top = (np.insert(ring, 2, height, axis=1) for height in heights)
    stride = len(ring) // MAX_PRISM_EDGE_COUNT + 1
    return [bottom, top, *np.stack([bottom, top], axis=1)[:-1:stride]]
