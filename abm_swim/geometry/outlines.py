"""Solids that closed rings in the x–y plane bound: polygons, and the dark regions of an image."""

import os

import contourpy
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from abm_swim.errors import InputError
from abm_swim.geometry.balls import Ball
from abm_swim.geometry.level_sets import compute_level_set
from abm_swim.support.limits import require_number

BALL_VERTEX_COUNT = 256
MAX_VERTEX_COUNT = 200_000
MAX_PIXEL_COUNT = 25_000_000
MIN_FEATURE_PIXELS = 10  # smaller features of an image get the substeps of a ball of this radius


class Outline:
    """A solid that is bounded by rings. In 3D it is a prism that is infinite along z.

    Attributes:
        rings: Read-only arrays of vertices [x, y], each with the solid on its left. The last
            vertex of a ring is joined to its first.
        feature_size: The length that substeps resolve, as they do the radius of a ball.
    """

    def __init__(self, rings: list[np.ndarray], min_feature_size: float = 0.0) -> None:
        for ring in rings:
            ring.flags.writeable = False
        self.rings = tuple(rings)
        radius = min(0.5 * float(np.ptp(ring, axis=0).max()) for ring in rings)
        self.feature_size = max(radius, min_feature_size)


class Polygon(Outline):
    """A solid polygon, which may be concave or thin. In 3D it is a prism along z.

    Args:
        vertices: From 3 to 200,000 points (x, y), in either order around the polygon.

    Raises:
        InputError: If `vertices` are not such points, or two edges cross or touch.
    """

    def __init__(self, vertices: ArrayLike) -> None:
        try:
            ring = np.array(vertices, dtype=float)
        except TypeError, ValueError:
            ring = np.zeros(0)
        if ring.ndim != 2 or ring.shape[1] < 2 or ring[:, 2:].any() or not np.isfinite(ring).all():
            raise InputError(
                f"vertices is {vertices!r:.100}, but must be finite points (x, y), "
                "such as [(0, 0), (2, 0), (1, 1)]."
            )
        if len(ring) > MAX_VERTEX_COUNT:
            raise InputError(f"A polygon has {len(ring):,} vertices, over {MAX_VERTEX_COUNT:,}.")
        ring = _drop_repeated_vertices(ring[:, :2])
        _validate_simple_ring(ring)
        area = 0.5 * _cross(ring - ring[:1], np.roll(ring, -1, axis=0) - ring[:1]).sum()
        if len(ring) < 3 or abs(area) <= 1e-12 * np.ptp(ring, axis=0).max() ** 2:
            raise InputError(
                f"The polygon {vertices!r:.100} has no area. It needs 3 or more vertices that "
                "are not on one line; give a thin wall a small thickness."
            )
        super().__init__([ring if area > 0 else ring[::-1]])

    @property
    def vertices(self) -> np.ndarray:
        """The vertices, anticlockwise."""
        return self.rings[0]

    def __repr__(self) -> str:
        x, y = self.vertices.mean(axis=0)
        return f"Polygon({len(self.vertices)} vertices around ({x:g}, {y:g}))"


class ImageMask(Outline):
    """The dark pixels of an image, as a solid with smooth outlines. In 3D it is a prism along z.

    The image is upright, with its lower left corner at the origin. A pixel is dark if it is
    nearer to the image's lowest brightness than to its highest. Transparent pixels are white.

    Args:
        path: A PNG or TIFF file with one frame of at most 25 million pixels.
        pixel_size: The side of a pixel, in the model's unit of length.

    Attributes:
        size: The width and the height of the image, in the model's unit of length.

    Raises:
        InputError: If the file cannot be read as such an image, or has only one brightness.
    """

    def __init__(self, path: str | os.PathLike[str], pixel_size: float) -> None:
        require_number("pixel_size", pixel_size, gt=0)
        self.path, self.pixel_size = os.path.expanduser(path), pixel_size
        brightness = _read_brightness(self.path)[::-1]
        darkest, brightest = float(brightness.min()), float(brightness.max())
        if not -np.inf < darkest < brightest < np.inf:
            raise InputError(
                f"The brightness of {self.path} is from {darkest:g} to {brightest:g}, but an "
                "ImageMask needs dark pixels for the solids and bright pixels for the fluid."
            )
        self.size = (brightness.shape[1] * pixel_size, brightness.shape[0] * pixel_size)
        rings = _trace_rings(brightness > 0.5 * (darkest + brightest))
        super().__init__([ring * pixel_size for ring in rings], MIN_FEATURE_PIXELS * pixel_size)

    def __repr__(self) -> str:
        return f"ImageMask({os.path.basename(self.path)!r}, pixel_size={self.pixel_size:g})"


def get_rings(solid: Ball | Outline) -> tuple[np.ndarray, ...]:
    """Return the rings of an outline, or a polygon that approximates the equator of a ball."""
    if isinstance(solid, Outline):
        return solid.rings
    angles = np.linspace(0, 2 * np.pi, BALL_VERTEX_COUNT, endpoint=False)
    return (solid.radius * np.column_stack([np.cos(angles), np.sin(angles)]) + solid.center[:2],)


def _read_brightness(path: str) -> np.ndarray:
    """Return the brightness of each pixel, with the top row first."""
    try:
        with Image.open(path) as file:
            frame_count = getattr(file, "n_frames", 1)
            if frame_count > 1 or file.width * file.height > MAX_PIXEL_COUNT:
                raise ValueError(f"it has {frame_count} frame(s) of {file.width} × {file.height}")
            image = ImageOps.exif_transpose(file)
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            return np.asarray(image.convert("F"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Cannot read the image {path}: {error}. Give a PNG or TIFF file with one frame of "
            f"at most {MAX_PIXEL_COUNT:,} pixels."
        ) from None


def _trace_rings(is_fluid: np.ndarray) -> list[np.ndarray]:
    """Return the zero contours of the mask's level set, in pixels, closed along its border."""
    level = np.pad(compute_level_set(is_fluid, (False, False)), 1, "edge")
    generator = contourpy.contour_generator(z=-np.pad(level, 1, constant_values=1))
    rings = []
    for line in generator.lines(0.0):  # directed with the higher values on the left
        ring = _drop_repeated_vertices((np.asarray(line) - 1.5).clip(0, is_fluid.shape[::-1]))
        edges = np.roll(ring, -1, axis=0) - ring
        rings.append(ring[abs(_cross(np.roll(edges, 1, axis=0), edges)) > 1e-9])
    return rings


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def _drop_repeated_vertices(ring: np.ndarray) -> np.ndarray:
    """Drop each vertex that equals the next to within rounding, as on a closed curve."""
    distances = abs(np.roll(ring, -1, axis=0) - ring).max(axis=1)
    return ring[distances > 1e-13 * abs(ring).max(initial=0)]


def _validate_simple_ring(ring: np.ndarray) -> None:
    """Raise `InputError` if two edges that are not adjacent intersect, by a sweep along x."""
    starts, ends = ring, np.roll(ring, -1, axis=0)
    low, high, count = np.minimum(starts, ends), np.maximum(starts, ends), len(ring)
    order = np.argsort(low[:, 0])
    limits = np.searchsorted(low[order, 0], high[order, 0], side="right")

    def is_straddled(edge: np.ndarray, other: np.ndarray) -> np.ndarray:
        direction = ends[edge] - starts[edge]
        sides = [np.sign(_cross(direction, p[other] - starts[edge])) for p in (starts, ends)]
        return sides[0] * sides[1] <= 0

    ranks, offset = np.arange(count), 1
    while len(ranks := ranks[ranks + offset < limits[ranks]]):
        i, j, offset = order[ranks], order[ranks + offset], offset + 1
        is_candidate = (low[i, 1] <= high[j, 1]) & (low[j, 1] <= high[i, 1])
        is_candidate &= (abs(i - j) > 1) & (abs(i - j) < count - 1)
        i, j = i[is_candidate], j[is_candidate]
        if len(i) and len(hits := np.flatnonzero(is_straddled(i, j) & is_straddled(j, i))):
            first, second = (
                "({:g}, {:g}) to ({:g}, {:g})".format(*starts[edge], *ends[edge])
                for edge in (i[hits[0]], j[hits[0]])
            )
            raise InputError(
                f"The polygon intersects itself: its edge from {first} meets its edge from "
                f"{second}. List the vertices in order around it, or split it into polygons."
            )
