"""The depth-averaged flow through a shallow chip of any outline."""

import math
from collections.abc import Mapping
from typing import override

import numpy as np
from scipy import ndimage

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.fields.gridded.arrays import build_grid_dataset
from abm_swim.fields.gridded.base import Differentiate
from abm_swim.fields.gridded.kinds import GriddedFlow
from abm_swim.fields.gridded.nodes import NodeGrid
from abm_swim.fields.pressure import Opening, solve_face_fluxes
from abm_swim.geometry.domain import Domain
from abm_swim.geometry.grid import Table
from abm_swim.support.limits import require_number

DEFAULT_CELL_COUNT, MAX_CELL_COUNT, MIN_SIDE_CELL_COUNT = 40_000, 1_000_000, 4
MIN_OPEN_FRACTION = 0.25  # of a cell's two faces; with less, a neighbour's velocity is used
SIDES: Mapping[str, tuple[int, int]] = {  # the axis, and the index of the side along it
    "left": (0, 0),
    "right": (0, -1),
    "bottom": (1, 0),
    "top": (1, -1),
}
Side = str | tuple[str, float, float]


class HeleShawFlow(GriddedFlow):
    """The depth-averaged flow round the solids of a 2D domain: u = −∇p, with ∇²p = 0.

    The pressure is uniform over the inlet and over the outlet. No fluid crosses a solid or the
    rest of the box, except at periodic edges. The flow slips along walls and has no vorticity.

    Args:
        domain: The box and its solids. Give the model the same domain.
        inlet: A side of the box: "left", "right", "bottom" or "top". A tuple such as
            ("left", 10, 30) is the part of that side between two coordinates.
        outlet: Likewise. On a periodic axis, the inlet and the outlet are its two whole sides.
        speed: The mean speed over the open part of the inlet.
        cell_size: The step of the grid. The default gives 40,000 cells; the limit is a million.

    Attributes:
        flow_rate: The area of fluid that passes per unit of time.

    Raises:
        InputError: If an argument is invalid, or no fluid path leads from inlet to outlet.
    """

    def __init__(
        self,
        domain: Domain,
        inlet: Side = "left",
        outlet: Side = "right",
        *,
        speed: float = 1.0,
        cell_size: float | None = None,
    ) -> None:
        if not isinstance(domain, Domain) or domain.dims != 2:
            raise InputError(f"domain is {domain!r:.200}, but HeleShawFlow needs a 2D Domain.")
        require_number("speed", speed)
        size = np.array(domain.size[:2])
        if cell_size is None:
            cell_size = math.sqrt(size.prod() / DEFAULT_CELL_COUNT)
        require_number("cell_size", cell_size, ge=math.sqrt(size.prod() / MAX_CELL_COUNT))
        counts = np.maximum(np.round(size / cell_size), MIN_SIDE_CELL_COUNT).astype(int)
        openings = _parse_opening("inlet", inlet), _parse_opening("outlet", outlet)
        faces, inlet_width = solve_face_fluxes(domain, counts, *openings)
        u, v = (_compute_cell_velocities(*faces[axis], axis) * speed for axis in (0, 1))
        x, y = (domain.low[i] + (np.arange(counts[i]) + 0.5) * size[i] / counts[i] for i in (0, 1))
        super().__init__(
            build_grid_dataset({"x": x, "y": y}, {"u": u, "v": v}),
            edges=["periodic" if edge == "periodic" else "hold" for edge in domain.edges],
        )
        self._domain, self.flow_rate = domain, speed * inlet_width

    @property
    @override
    def domain(self) -> Domain:
        """The domain for which the flow was solved."""
        return self._domain

    @override
    def _build_derivative_tables(
        self, grid: NodeGrid, differentiate: Differentiate
    ) -> dict[str, Table]:
        shear = 0.5 * (differentiate("u", "y") + differentiate("v", "x"))  # equal but for errors
        return super()._build_derivative_tables(
            grid,
            lambda name, axis: shear if name + axis in ("uy", "vx") else differentiate(name, axis),
        )

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return Vec()


def _parse_opening(label: str, side: Side) -> Opening:
    name, *span = side if isinstance(side, tuple | list) and side else (side,)
    if name not in list(SIDES):
        raise make_unknown_name_error(label, name, SIDES)
    if len(span) not in (0, 2):
        raise InputError(f"{label} is {side!r}, but must be a side, or (side, low, high).")
    for coordinate in span:
        require_number(f"A coordinate of the {label}", coordinate)
    return Opening(*SIDES[str(name)], *(sorted(map(float, span)) or (-math.inf, math.inf)))


def _compute_cell_velocities(flux: np.ndarray, aperture: np.ndarray, axis: int) -> np.ndarray:
    """Return one component at the cell centres, continued into the solids."""
    flux, aperture = (face[:, 1:] + face[:, :-1] for face in (flux, aperture))
    is_closed = aperture < 2 * MIN_OPEN_FRACTION
    if is_closed.all():
        flux, is_closed = np.zeros_like(flux), ~is_closed
    nearest = ndimage.distance_transform_edt(is_closed, return_distances=False, return_indices=True)
    velocity = (flux / np.maximum(aperture, MIN_OPEN_FRACTION))[tuple(nearest)]
    return velocity.T if axis else velocity
