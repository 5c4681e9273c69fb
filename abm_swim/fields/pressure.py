"""A finite-volume solver of ∇²p = 0 among solids.

Each cell is sampled at 4 × 4 points, and adjacent points are linked unless a solid lies between
them. The linked points of a cell share one pressure, so a wall that divides a cell does not leak,
and the links across a face measure how much of it is open.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from abm_swim.errors import InputError
from abm_swim.geometry.domain import Domain
from abm_swim.geometry.outlines import get_rings
from abm_swim.geometry.rasters import build_segments, scan_rows

SAMPLES_PER_SIDE = 4
SAMPLE_OFFSET = 0.5 + 1e-5  # in sample spacings; no usual edge passes through such a point
INLET, OUTLET, CLOSED = -1, -2, -3  # what lies beyond a face on the box, in place of a volume


class Opening(NamedTuple):
    """The part of a side of the box between two coordinates. `side` is 0 or −1 along `axis`."""

    axis: int
    side: int
    low: float
    high: float


class Links(NamedTuple):
    """The links across the faces normal to one axis, indexed [row of samples, face]."""

    before: np.ndarray  # the index of the volume on the low side
    after: np.ndarray
    is_open: np.ndarray


def solve_face_fluxes(
    domain: Domain, counts: np.ndarray, inlet: Opening, outlet: Opening
) -> tuple[list[tuple[np.ndarray, np.ndarray]], float]:
    """Solve for the potential flow that has a mean speed of 1 over the inlet.

    Args:
        domain: A 2D domain.
        counts: The number of cells along x and y.
        inlet: Where fluid enters.
        outlet: Where it leaves.

    Returns:
        For each axis, the flux per unit length and the open fraction of each face normal to it,
        indexed [row, face]; and the open width of the inlet.

    Raises:
        InputError: If the openings are inconsistent, or no fluid path joins them.
    """
    _validate_openings(domain, inlet, outlet)
    spacing = np.array(domain.size[:2]) / counts
    steps = spacing / SAMPLES_PER_SIDE
    points = [
        domain.low[i] + (np.arange(counts[i] * SAMPLES_PER_SIDE) + SAMPLE_OFFSET) * steps[i]
        for i in (0, 1)
    ]
    is_open = _find_open_links(domain, points, steps)
    volumes = _label_volumes(is_open)
    volume_count = int(volumes.max()) + 1
    equations, all_links = [], []
    for axis, labels in enumerate((volumes, volumes.T)):
        beyond = [labels[:, -1], labels[:, 0]]
        if domain.edges[axis] != "periodic":
            beyond = [np.full(len(labels), CLOSED), np.full(len(labels), CLOSED)]
            for code, opening in ((INLET, inlet), (OUTLET, outlet)):
                if opening.axis == axis:
                    is_within = (opening.low < points[1 - axis]) & (points[1 - axis] < opening.high)
                    beyond[opening.side][is_within] = code
        padded, faces = np.column_stack([beyond[0], labels, beyond[1]]), SAMPLES_PER_SIDE
        before, after = padded[:, :-1:faces], padded[:, 1::faces]
        is_linked = is_open[axis][:, ::faces] & (before != CLOSED) & (after != CLOSED)
        all_links.append(links := Links(before, after, is_linked))
        equations.append(_build_differences(links, volume_count, inlet, axis))

    # A link's velocity is (differences @ pressure + drive) × conductance.
    matrix, source = sparse.csr_array((volume_count, volume_count)), np.zeros(volume_count)
    conductances = []
    for axis, (links, (differences, drive)) in enumerate(zip(all_links, equations, strict=True)):
        # An opening is half a cell from the centre, and a periodic face is listed twice.
        conductance, weight = np.ones((2, *links.is_open.shape))
        if domain.edges[axis] == "periodic":
            weight[:, -1] = 0
        else:
            conductance[:, [0, -1]] = weight[:, [0, -1]] = 2
        weight = weight[links.is_open] * spacing[1 - axis] / spacing[axis]
        matrix += differences.T @ sparse.diags_array(weight) @ differences
        source -= differences.T @ (weight * drive)
        conductances.append(conductance[links.is_open] / spacing[axis])
    pressure = _solve_singular_system(matrix, source)

    velocities = [np.zeros(links.is_open.shape) for links in all_links]
    for axis, (differences, drive) in enumerate(equations):
        velocities[axis][all_links[axis].is_open] = (differences @ pressure + drive) * conductances[
            axis
        ]
    links, coordinates = all_links[inlet.axis], points[1 - inlet.axis]
    is_inlet = links.is_open[:, inlet.side] & (inlet.low < coordinates) & (coordinates < inlet.high)
    inflow = velocities[inlet.axis][is_inlet, inlet.side] * (-1 if inlet.side else 1)
    if not inflow.sum() * spacing[inlet.axis] > 1e-7:
        raise InputError(
            "No fluid path leads from the inlet to the outlet. Choose open parts of the box, or a "
            "cell_size below the width of the narrowest channel. In an image, dark is solid."
        )
    results = [
        (_average_rows(velocity) / inflow.mean(), _average_rows(links.is_open))
        for velocity, links in zip(velocities, all_links, strict=True)
    ]
    return results, float(is_inlet.sum() * steps[1 - inlet.axis])


def _validate_openings(domain: Domain, inlet: Opening, outlet: Opening) -> None:
    if inlet[:2] == outlet[:2] and max(inlet.low, outlet.low) < min(inlet.high, outlet.high):
        raise InputError("The inlet and the outlet overlap. Give different sides, or parts of one.")
    is_periodic = "periodic" in (domain.edges[inlet.axis], domain.edges[outlet.axis])
    if is_periodic and (inlet.axis != outlet.axis or np.isfinite([inlet.low, outlet.low]).any()):
        raise InputError(
            "The inlet or the outlet is on a periodic edge, so they must be the two whole sides "
            "of that axis, such as 'left' and 'right'."
        )


def _find_open_links(
    domain: Domain, points: list[np.ndarray], steps: np.ndarray
) -> list[np.ndarray]:
    """Return for each axis whether the link before each sample, and after the last, is open."""
    low, size = np.array(domain.low[:2]), np.array(domain.size[:2])
    is_periodic = [edge == "periodic" for edge in domain.edges]
    rings = [get_rings(solid) for solid in domain.solids]
    segments = np.concatenate(
        [np.zeros((0, 2, 2)), *(build_segments(r, low, size, is_periodic) for r in rings)]
    )
    is_open = []
    for axis in (0, 1):
        # The outer links end just inside the box, so a solid that ends at its side closes them.
        inset = 0.01 * steps[axis]
        along = np.r_[low[axis] + inset, points[axis], low[axis] + size[axis] - inset]
        oriented = segments[:, ::-1, ::-1] if axis else segments
        solid_counts, is_crossed = scan_rows(oriented, along, points[1 - axis])
        links = (solid_counts[:, 1:] == 0) & ~is_crossed[:, 1:]
        if is_periodic[axis]:
            links[:, 0] = links[:, -1] = links[:, 0] & links[:, -1]
        is_open.append(links)
    return is_open


def _label_volumes(is_open: list[np.ndarray]) -> np.ndarray:
    """Return for each sample [y, x] the index of the connected part of its cell."""
    shape = (len(is_open[0]), len(is_open[1]))
    image = np.zeros((2 * shape[0] - 1, 2 * shape[1] - 1), dtype=bool)  # samples and their links
    image[::2, ::2] = True
    image[::2, 1::2], image[1::2, ::2] = is_open[0][:, 1:-1], is_open[1][:, 1:-1].T
    cell_borders = slice(2 * SAMPLES_PER_SIDE - 1, None, 2 * SAMPLES_PER_SIDE)
    image[cell_borders] = image[:, cell_borders] = False
    return ndimage.label(image)[0][::2, ::2] - 1


def _build_differences(
    links: Links, volume_count: int, inlet: Opening, axis: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the matrix and the constant term of the pressure drop along each open link."""
    before, after = links.before[links.is_open], links.after[links.is_open]
    drive = 1.0 * (before == INLET) - (after == INLET)
    if axis == inlet.axis and (links.before >= 0).all():  # a periodic axis has a pressure jump
        is_outer = np.isin(np.nonzero(links.is_open)[1], (0, links.is_open.shape[1] - 1))
        drive += is_outer * (-1.0 if inlet.side else 1.0)
    rows, columns = np.tile(np.arange(len(before)), 2), np.r_[before, after]
    signs, is_volume = np.repeat([1.0, -1.0], len(before)), columns >= 0
    entries = signs[is_volume], (rows[is_volume], columns[is_volume])
    return sparse.csr_array(entries, shape=(len(before), volume_count)), drive


def _solve_singular_system(matrix: sparse.csr_array, source: np.ndarray) -> np.ndarray:
    """Solve a Laplace system, with one pressure set to 0 in each region that has no opening."""
    is_fluid = matrix.diagonal() > 0
    pressure, matrix = np.zeros(len(source)), matrix[is_fluid][:, is_fluid]
    if is_fluid.any():
        regions = connected_components(matrix, directed=False)[1]
        has_opening = np.bincount(regions, matrix.sum(axis=1)) > 1e-6
        pins = np.zeros(len(regions))
        pins[np.unique(regions, return_index=True)[1][~has_opening]] = 1
        matrix = (matrix + sparse.diags_array(pins)).tocsc()
        pressure[is_fluid] = spsolve(matrix, source[is_fluid], "MMD_AT_PLUS_A")
    return pressure


def _average_rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, SAMPLES_PER_SIDE, values.shape[1]).mean(axis=1)
