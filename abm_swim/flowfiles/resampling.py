"""Resampling a mesh onto a regular grid, and measuring the error that this adds."""

import math

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from abm_swim.errors import InputError
from abm_swim.flowfiles.grid import MAX_POINT_COUNT
from abm_swim.flowfiles.mesh import Mesh
from abm_swim.flowfiles.scattered import NO_SLIP_RATIO, interpolate_scattered
from abm_swim.flowfiles.stretched import interpolate_stretched

ERROR_ATTRIBUTES = ("resampling_rms_error", "resampling_max_error", "resampling_lost_fraction")
DEFAULT_POINT_COUNT = 1_000_000  # the most in a default frame, unless the mesh has more nodes
DEFAULT_TOTAL_POINT_COUNT = 20_000_000  # the most over all frames, by default
MAX_POINTS_PER_NODE = 128  # by default
MAX_LOST_FRACTION = 0.5


def _estimate_spacings(points: np.ndarray) -> np.ndarray:
    """Return, for each axis, the lower quartile of the distance to the next node along it."""
    sample = points[:: 1 + len(points) // 20_000]
    distances, neighbors = KDTree(points).query(sample, range(2, min(len(points), 20) + 1))
    directions = np.abs(points[neighbors] - sample[:, None]).argmax(axis=-1)
    # If no neighbour lies along an axis, the farthest one is a lower bound.
    return np.array(
        [
            np.quantile(np.where(directions == axis, distances, distances[:, -1:]).min(1), 0.25)
            for axis in range(points.shape[1])
        ]
    )


def _choose_default_shape(mesh: Mesh, extents: np.ndarray, frame_count: int) -> np.ndarray:
    """Resolve the mesh's finer spacings with two steps, within the default point count."""
    node_count = mesh.data.sizes["node"]
    limit = min(MAX_POINTS_PER_NODE * node_count, max(DEFAULT_POINT_COUNT, node_count))
    limit = min(limit, max(DEFAULT_TOTAL_POINT_COUNT // frame_count, 8))
    if mesh.kind == "stretched grid":
        spacings = [np.diff(axis.to_numpy()) for axis in mesh.axes.values()]
        is_even = np.array([np.ptp(each) < 1e-3 * each.min() for each in spacings])
        steps = np.where(is_even, [s.mean() for s in spacings], [s.min() / 2 for s in spacings])
    else:
        steps = _estimate_spacings(mesh.get_points()) / 2
        is_even = np.zeros(len(extents), bool)
    while (shape := np.maximum(np.rint(extents / steps), 1) + 1).prod() > limit:
        # An evenly spaced axis keeps its nodes, unless another would have to lose some of its own.
        is_refined = ~is_even & (shape > [axis.size for axis in mesh.axes.values()])
        steps[is_refined if mesh.kind == "stretched grid" and is_refined.any() else ...] *= 1.02
    return shape


def _choose_nodes(mesh: Mesh, step: float | None, frame_count: int) -> dict[str, np.ndarray]:
    """Return the nodes of each axis of a grid that spans the mesh's bounding box."""
    axes = {name: axis.to_numpy() for name, axis in mesh.axes.items()}
    extents = np.array([np.ptp(axis) for axis in axes.values()])
    if step is None:
        shape = _choose_default_shape(mesh, extents, frame_count).tolist()
    else:
        if step > extents.min():
            raise InputError(
                f"grid_step={step:g} exceeds the mesh's shortest side, {extents.min():g}. Give it "
                "in the unit of the file's positions."
            )
        shape = [float(np.rint(extent / step)) + 1 for extent in extents.tolist()]
        if (point_count := math.prod(shape) * frame_count) > MAX_POINT_COUNT:
            raise InputError(
                f"grid_step={step:g} gives {point_count:.3g} points over all frames, and the limit "
                f"is {MAX_POINT_COUNT:,}. Give a larger step, or leave it out."
            )
    sized = zip(axes.items(), shape, strict=True)
    return {name: np.linspace(axis[0], axis[-1], int(size)) for (name, axis), size in sized}


def _mask_no_slip_faces(values: np.ndarray) -> None:
    """Set no-slip walls on the grid's faces to NaN in place, so that swimmers cannot exit there."""
    dims = values.ndim - 2
    walls = []
    for axis in range(dims):
        layers = np.moveaxis(values, axis, 0)
        for face, inner in ((layers[0], layers[1]), (layers[-1], layers[-2])):
            face_speed, inner_speed = (np.abs(each).max(axis=(-2, -1)) for each in (face, inner))
            is_at_rest = face_speed < NO_SLIP_RATIO * inner_speed
            # The opening excludes stagnation points and lines, and the dilation adds the corners.
            element = np.ones((3,) * (dims - 1), bool)
            is_wall = ndimage.binary_opening(is_at_rest, element)
            is_slow = face_speed <= NO_SLIP_RATIO * np.nan_to_num(inner_speed).max()
            walls.append((face, ndimage.binary_dilation(is_wall, element, mask=is_slow)))
    for face, is_wall in walls:
        face[is_wall] = np.nan


def _measure_errors(
    mesh: Mesh, nodes: dict[str, np.ndarray], values: np.ndarray
) -> tuple[float, float, float]:
    """Interpolate the grid at the mesh's nodes as a model does, with no weight on solid nodes.

    Returns:
        The rms error over the rms magnitude, the largest error over the largest magnitude, and
        the fraction of the nonzero values that have only solid grid nodes around them.
    """
    expected = mesh.get_values()
    coordinates = [
        np.interp(points, axis, np.arange(len(axis)))
        for points, axis in zip(mesh.get_points().T, nodes.values(), strict=True)
    ]

    def interpolate(array: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(array, coordinates, float, order=1, mode="nearest")

    actual = np.empty_like(expected)
    for frame in range(expected.shape[1]):
        weight = interpolate(np.isfinite(values[..., frame, 0]).astype(float))
        weight[weight < 1e-6] = np.nan
        for component in range(expected.shape[2]):
            array = np.nan_to_num(values[..., frame, component])
            actual[:, frame, component] = interpolate(array) / weight
    magnitudes, errors = (np.linalg.norm(each, axis=-1) for each in (expected, actual - expected))
    is_compared = np.isfinite(errors)
    if not is_compared.any():
        return math.nan, math.nan, 1.0
    if not (max_magnitude := np.nanmax(magnitudes)):
        return 0.0, 0.0, 0.0
    rms_magnitude = np.sqrt(np.nanmean(magnitudes**2))
    return (
        float(np.sqrt(np.nanmean(errors**2)) / rms_magnitude),
        float(np.nanmax(errors) / max_magnitude),
        float(1 - is_compared[magnitudes > NO_SLIP_RATIO * max_magnitude].mean()),
    )


def resample_mesh(mesh: Mesh, step: float | None, max_gap: int, file_count: int) -> xr.Dataset:
    """Interpolate a mesh linearly onto a regular grid.

    Args:
        mesh: The nodes and their values.
        step: The grid step, or None to derive it from the mesh.
        max_gap: The most missing nodes that may touch and still be interpolated.
        file_count: The number of files in the sequence, which share the limit on points.

    Returns:
        A grid as from `apply_flags`, solid outside the mesh, with the errors as attributes.

    Raises:
        InputError: The grid is too large, or too coarse to contain the mesh.
    """
    frame_count = mesh.data.sizes["t"]
    nodes = _choose_nodes(mesh, step, frame_count * file_count)
    if mesh.kind == "stretched grid":
        values = interpolate_stretched(mesh, nodes, max_gap)
    elif mesh.interpolate_in_cells:  # such a file has one frame
        values = mesh.interpolate_in_cells(mesh.get_values()[mesh.row_nodes, 0], nodes)
        values = values[..., None, :]
    else:
        values = interpolate_scattered(mesh, nodes, max_gap)
    if len(mesh.names) > 1:
        _mask_no_slip_faces(values)
    errors = _measure_errors(mesh, nodes, values)
    if errors[-1] > MAX_LOST_FRACTION:
        size = " × ".join(str(len(axis)) for axis in reversed(nodes.values()))
        raise InputError(
            f"a grid of {size} points loses {errors[-1]:.0%} of the mesh's nodes. Export a volume "
            "or a plane that is normal to an axis, or give a smaller grid_step."
        )

    grid = xr.Dataset(coords={n: (n, axis, mesh.axes[n].attrs) for n, axis in nodes.items()})
    grid = grid.assign_coords(mesh.data.coords)
    dims, components = ("t", *nodes), np.moveaxis(values, (-1, -2), (0, 1))
    for name, array in zip(mesh.names, components, strict=True):
        grid[name] = (dims, np.ascontiguousarray(array), mesh.data[name].attrs)
    solid = np.isnan(grid[mesh.names[0]].to_numpy())
    grid = grid.assign(solid=(dims, solid), filled=(dims, np.zeros_like(solid)))
    grid.attrs.update(zip(ERROR_ATTRIBUTES, errors, strict=True))
    grid.attrs.update(resampled_from=mesh.kind, resampled_node_count=mesh.data.sizes["node"])
    return grid if frame_count > 1 else grid.squeeze("t")
