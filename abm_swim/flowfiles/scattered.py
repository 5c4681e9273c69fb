"""Linear interpolation between nodes without connectivity, and detection of the holes among them.

A Delaunay triangulation covers the convex hull, so it also covers pillars and concave walls. A
simplex is taken to be solid if all its vertices are no-slip nodes, or if its circumsphere, which
contains no node, is much larger than the local node spacing.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree, QhullError

from abm_swim.errors import InputError
from abm_swim.flowfiles.mesh import Mesh

MAX_NODE_COUNTS = {2: 2_000_000, 3: 500_000}  # by dimension: the triangulation takes about 1 GB
NEIGHBOR_COUNTS = {2: 12, 3: 24}  # an empty sphere that could hold this many nodes is a hole
NO_SLIP_RATIO = 1e-6  # of the neighbours' speed: solvers leave rounding errors on walls
CHUNK_SIZE = 100_000  # grid nodes that are located at once


def _find_no_slip_nodes(values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Find the nodes that are at rest in every frame, although one of their `neighbors` is not."""
    if values.shape[-1] == 1:  # a scalar of zero does not indicate a wall
        return np.zeros(len(values), bool)
    speed = np.abs(np.nan_to_num(values)).max(axis=(1, 2))
    return speed < NO_SLIP_RATIO * speed[neighbors].max(axis=1)


def _find_oversized_simplices(triangulation: Delaunay, spacing: np.ndarray) -> np.ndarray:
    """Find the simplices whose circumradius exceeds the local scale at all their vertices."""
    # The facets of the lifted paraboloid give the circumcentres, even of degenerate simplices.
    simplices, facets = triangulation.simplices, triangulation.equations
    with np.errstate(divide="ignore", invalid="ignore"):
        centers = facets[:, :-2] / (-2 * triangulation.paraboloid_scale * facets[:, -2:-1])
    radii = np.linalg.norm(centers - triangulation.points[simplices[:, 0]], axis=1)
    # In a boundary layer, the long side of the elements sets the scale.
    smallest_radii = np.full(len(spacing), np.inf)
    np.fmin.at(smallest_radii, simplices, radii[:, None])
    return ~(radii <= np.maximum(spacing, 2 * smallest_radii)[simplices].max(axis=1))


def _fill_small_gaps(
    values: np.ndarray, solid: np.ndarray, adjacency: sparse.csr_array, max_gap: int
) -> None:
    """Give each node in a gap of up to `max_gap` the mean of its valid neighbours, in place."""
    for frame, is_solid in zip(values.swapaxes(0, 1), solid, strict=True):
        is_valid = np.isfinite(frame[:, 0])
        missing = np.flatnonzero(~is_valid)
        _, labels = connected_components(adjacency[missing][:, missing], directed=False)
        gaps = missing[(np.bincount(labels)[labels] <= max_gap) & ~is_solid[missing]]
        with np.errstate(invalid="ignore"):
            frame[gaps] = (
                adjacency[gaps]
                @ np.nan_to_num(frame)
                / (adjacency[gaps] @ is_valid[:, None].astype(float))
            )


def _triangulate(points: np.ndarray) -> tuple[Delaunay, sparse.csr_array]:
    if len(points) > (limit := MAX_NODE_COUNTS[points.shape[1]]):
        raise InputError(
            f"there are {len(points):,} scattered nodes, and the limit is {limit:,}. Export a part "
            "of them, a regular grid, or a VTK file with the mesh's cells."
        )
    try:
        triangulation = Delaunay(points)
    except QhullError as error:
        raise InputError(
            f"the nodes cannot be triangulated ({str(error).splitlines()[0]}). Export more of them."
        ) from None
    offsets, neighbors = triangulation.vertex_neighbor_vertices
    shape = (len(points), len(points))
    return triangulation, sparse.csr_array((np.ones(len(neighbors)), neighbors, offsets), shape)


def interpolate_scattered(mesh: Mesh, nodes: dict[str, np.ndarray], max_gap: int) -> np.ndarray:
    """Return values [z, y, x, frame, component] at `nodes`, with NaN in holes."""
    from threadpoolctl import threadpool_limits

    points, values = mesh.get_points(), mesh.get_values()
    center, half_size = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) / 2
    points -= center  # Qhull loses precision far from the origin
    triangulation, adjacency = _triangulate(points)
    _fill_small_gaps(values, mesh.data["solid"].to_numpy(), adjacency, max_gap)
    tree = KDTree(points)
    distances, neighbors = tree.query(points, min(NEIGHBOR_COUNTS[len(nodes)] + 1, len(points)))
    spacing = distances[:, -1]
    is_no_slip = _find_no_slip_nodes(values, neighbors)
    is_wall = is_no_slip[triangulation.simplices].all(axis=1)
    is_hole = is_wall | _find_oversized_simplices(triangulation, spacing)
    margins = np.where(is_no_slip, 0, spacing[neighbors].max(axis=1))

    def interpolate_chunk(targets: np.ndarray) -> np.ndarray:
        result = np.full((len(targets), *values.shape[1:]), np.nan)
        simplex = triangulation.find_simplex(targets, tol=1e-9)
        is_inside = (simplex >= 0) & ~is_hole[simplex]
        transform = triangulation.transform[simplex[is_inside]]
        weights = np.einsum("nij,nj->ni", transform[:, :-1], targets[is_inside] - transform[:, -1])
        weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
        vertices = triangulation.simplices[simplex[is_inside]]
        result[is_inside] = sum(
            weight[:, None, None] * values[vertex]
            for weight, vertex in zip(weights.T, vertices.T, strict=True)
        )
        # Nodes seldom reach the bounding box exactly, and that margin must not close an outlet.
        outside = np.flatnonzero(~is_inside)
        distance, nearest = tree.query(targets[outside], distance_upper_bound=margins.max())
        nearest = np.minimum(nearest, len(points) - 1)  # the distance is inf if there is none
        edge_distance = (half_size - np.abs(targets[outside])).min(axis=1)
        is_margin = np.maximum(distance, edge_distance) < margins[nearest]
        result[outside[is_margin]] = values[nearest[is_margin]]
        return result

    targets = np.stack(np.meshgrid(*nodes.values(), indexing="ij"), axis=-1) - center
    chunks = np.array_split(targets.reshape(-1, len(nodes)), 1 + targets[..., 0].size // CHUNK_SIZE)
    # SciPy calls LAPACK once for each simplex, which BLAS threads slow down on a busy machine.
    with threadpool_limits(1):
        result = np.concatenate([interpolate_chunk(chunk) for chunk in chunks])
    return result.reshape(*targets.shape[:-1], *values.shape[1:])
