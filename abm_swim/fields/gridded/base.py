"""What gridded flows and scalar fields share: the extent, the solids and the interpolation."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Final, override

import numpy as np
import xarray as xr

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.fields.base import Bounds, Field
from abm_swim.fields.gridded.nodes import NodeGrid
from abm_swim.geometry.boundaries import (
    GRID_EDGE_RULES,
    GRID_TIME_RULES,
    BoundaryRule,
    parse_rules,
)
from abm_swim.geometry.contact import Contact, resolve_displacement
from abm_swim.geometry.domain import Domain, Solid
from abm_swim.geometry.grid import EDGE_TOLERANCE, AxisChain, Table, make_point
from abm_swim.geometry.masks import EmptyMask

MAX_SMOOTHING = 100
MASK_FEATURE_CELLS = 10  # masks get the substeps of a ball with a radius of this many cells
ABSORBING = int(BoundaryRule.ABSORBING)
Differentiate = Callable[[str, str], np.ndarray]  # from the names of a variable and an axis


class Gridded(Field):
    """A field that is interpolated from tables of node values."""

    dims: Final[int]  # type: ignore[misc]
    _data: xr.Dataset
    _edges: tuple[str, ...]
    _after: str
    _cell_size: float
    _extent: dict[str, tuple[float, float]]
    _axes: AxisChain
    _values: Table
    _fluid_mask: Table  # 1 at fluid nodes and 0 at solid nodes
    _solids: EmptyMask
    _has_solid_nodes: Final[bool]  # type: ignore[misc]

    def _build_tables(
        self,
        data: xr.Dataset,
        names: Sequence[str],
        edges: str | Sequence[str],
        after: str,
        smoothing: float,
    ) -> None:
        if not (isinstance(smoothing, numbers.Real) and 0 <= smoothing <= MAX_SMOOTHING):
            raise InputError(f"smoothing={smoothing!r} must be 0 to {MAX_SMOOTHING} grid steps.")
        dims = 2 + ("z" in data.dims)
        edge_names = tuple(edges) if isinstance(edges, list | tuple) else (str(edges),) * dims
        if len(edge_names) != dims:
            raise InputError(f"edges={edges!r} must be one rule, or one for each of {dims} axes.")
        rules = dict(
            zip("xyz", parse_rules("edge rule", edge_names, GRID_EDGE_RULES), strict=False)
        )
        (rules["t"],) = parse_rules("after", [after], GRID_TIME_RULES)
        grid = NodeGrid(data, names, rules)
        self._data, self._smoothing, self._edges, self._after = data, smoothing, edge_names, after
        self._extent = grid.extent
        scale, has_solid_nodes = data.attrs.get("velocity_scale", 1.0), not grid.is_fluid.all()

        def differentiate(name: str, axis: str) -> np.ndarray:
            return grid.smooth(grid.differentiate(name, axis), smoothing) * scale

        super().__init__(
            dims=dims,
            _cell_size=grid.cell_size,
            _axes=grid.build_axes(),
            _values=grid.build_table(*(grid.data[name].to_numpy() * scale for name in names)),
            _fluid_mask=grid.build_table(grid.is_fluid) if has_solid_nodes else Table(np.zeros(0)),
            _solids=grid.build_mask() if has_solid_nodes or "wall" in edge_names else EmptyMask(),
            _has_solid_nodes=has_solid_nodes,
            **self._build_derivative_tables(grid, differentiate),
        )

    def _build_derivative_tables(
        self, grid: NodeGrid, differentiate: Differentiate
    ) -> dict[str, Table]:
        """Return the tables of the subclass's derivatives, by attribute name."""
        raise NotImplementedError

    def _interpolate(self, table: Table, position: Vec, time: float) -> Vec:
        point = make_point(position, time)
        value = self._axes.interpolate(table, point, 0.0)
        if self._has_solid_nodes:  # they hold 0 and get no weight, as they are not still water
            value = value / (self._axes.interpolate(self._fluid_mask, point, 0.0).x + 1e-100)
        return value

    @override
    def covers(self, position: Vec, time: float) -> bool:
        return self._axes.get_edge_distance(make_point(position, time), ABSORBING) >= 0

    @override
    def blocks(self, position: Vec, time: float) -> bool:
        return self._solids.contains(position, time)

    @override
    def slide(self, position: Vec, time: float, move: Vec) -> Vec:
        end, _, normal = resolve_displacement(self._solids, position, move, time, False)
        return end - position if normal.dot(normal) > 0 else move

    @override
    def _find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        return self._solids.find_first_contact(start, displacement, time)

    @override
    def _get_clearance(self, position: Vec, time: float) -> float:
        return self._solids.get_clearance(position, time)

    @override
    def _has_custom_edges(self) -> bool:
        return type(self).covers is not Gridded.covers

    @override
    def _has_custom_solids(self) -> bool:
        return type(self).blocks is not Gridded.blocks or type(self).slide is not Gridded.slide

    @override
    def _get_valid_bounds(self) -> Bounds:
        low, high = super()._get_valid_bounds()
        margin = 0.5 * EDGE_TOLERANCE * self._cell_size
        for axis, (first, last) in enumerate(self.extent):
            if self._edges[axis] == "end":
                low[axis], high[axis] = first - margin, last + margin
        return low, high

    @override
    def _get_solid_size(self) -> float:
        edges = zip(self.extent, self._edges, strict=True)
        sizes = [last - first for (first, last), edge in edges if edge == "wall"]
        mask_size = MASK_FEATURE_CELLS * self._cell_size if self._has_solid_nodes else math.inf
        return min([mask_size, *sizes])

    @property
    @override
    def bounded(self) -> bool:
        has_end = "end" in self._edges or (self._after == "end" and self.duration > 0)
        return has_end or self._has_solid_nodes or "wall" in self._edges or super().bounded

    @property
    @override
    def period(self) -> float:
        return self.duration if self._after == "loop" else 0.0

    @property
    @override
    def duration(self) -> float:
        """The time from the first frame to the last, or the period of a loop; 0 if steady."""
        return self._extent.get("t", (0.0, 0.0))[1]

    @property
    def extent(self) -> list[tuple[float, float]]:
        """The low and high end of the grid along each axis."""
        return [self._extent[axis] for axis in "xyz"[: self.dims]]

    @property
    def domain(self) -> Domain:
        """The extent as a domain, with the `up` of the file.

        Raises:
            InputError: If the file does not give the direction of y.
        """
        direction = self._data.attrs["y_axis"] if self.dims == 2 else "up"
        if direction == "unknown":
            raise InputError(
                "The file does not say which way y points. Give y_axis='up' or y_axis='down'."
            )
        return self.domain_with(up=(0, -1) if direction == "down" else None)

    def domain_with(
        self, *, up: Sequence[float] | None = None, solids: Sequence[Solid] = ()
    ) -> Domain:
        """Return the extent as a domain with the given `up` and `solids`."""
        domain_edges = {"end": "absorbing", "periodic": "periodic"}
        edges = [domain_edges.get(edge, "open") for edge in self._edges]
        return Domain(*self.extent, edges=edges, up=up, solids=solids)

    # Read-only, because the tables are built from them once.
    data = property(lambda self: self._data, doc="What was read, as an xarray Dataset.")
    edges = property(lambda self: self._edges)
    after = property(lambda self: self._after)
    smoothing = property(lambda self: self._smoothing)
    length_unit = property(lambda self: self._data.attrs["length_unit"])
    time_unit = property(lambda self: self._data.attrs["time_unit"])

    def __repr__(self) -> str:
        size = " × ".join(str(self._data.sizes[axis]) for axis in "xyz"[: self.dims])
        frames = f", {self._data.sizes['t']} frames, after={self._after!r}" if self.duration else ""
        return f"{type(self).__name__}({size}{frames}, edges={self._edges})"
