"""The gridded flow and the gridded scalar field."""

from collections.abc import Sequence
from typing import Any, Self, override

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Flow
from abm_swim.fields.gridded.arrays import build_grid_dataset
from abm_swim.fields.gridded.base import Differentiate, Gridded
from abm_swim.fields.gridded.nodes import NodeGrid
from abm_swim.flowfiles.read import Source, read_flow, read_scalar
from abm_swim.geometry.grid import Table


class GriddedFlow(Flow, Gridded):
    """A flow in 2D or 3D, steady or a sequence of frames, interpolated linearly between nodes.

    Velocities are in `length_unit` per `time_unit`, and time counts from the first frame.
    Swimmers slide along a smooth surface that passes between the solid and the fluid nodes.

    Args:
        source: A file, a list or pattern of files with one frame each, or an xarray Dataset.
        edges: What lies beyond the grid; one rule, or one for each axis. "end": the swimmer is
            lost and its episode ends. "wall": a solid. "hold": the values at the edge.
            "periodic": the first node follows the last, unless the last already repeats it.
        after: What follows the last frame: "end", "hold" or "loop", likewise.
        smoothing: The σ, in grid steps, of a Gaussian that smooths the velocity gradient, and
            therefore both `derivative` and `vorticity`.
        **options: Those of `flowfiles.read_flow`, such as `scale` and `variables`.
    """

    _x_derivative: Table
    _y_derivative: Table
    _z_derivative: Table
    _curl: Table  # of the three tables above; a sphere needs only this
    # The strain rate E, less a multiple of the identity, which takes fewer lookups than ∇u.
    _strain: Table  # in 2D, (E_xx − E_yy) / 2 and E_xy; in 3D, E_xx − E_zz and E_yy − E_zz
    _shear_strain: Table  # in 3D, E_yz, E_zx and E_xy

    def __init__(
        self,
        source: Source,
        *,
        edges: str | Sequence[str] = "end",
        after: str = "end",
        smoothing: float = 0.0,
        **options: Any,
    ) -> None:
        data = read_flow(source, **options)
        self._build_tables(data, [name for name in "uvw" if name in data], edges, after, smoothing)

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        u: ArrayLike,
        v: ArrayLike,
        *,
        z: ArrayLike | None = None,
        w: ArrayLike | None = None,
        t: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """Build from velocities indexed [t, z, y, x]. Axes are 1D, or come from `np.meshgrid`."""
        data = build_grid_dataset({"x": x, "y": y, "z": z, "t": t}, {"u": u, "v": v, "w": w})
        return cls(data, **options)

    @property
    def typical(self) -> tuple[float, float]:
        """The typical speed and vorticity magnitude: medians, or half the means if larger."""
        return self._values.compute_typical_norm(), self._curl.compute_typical_norm()

    @override
    def _build_derivative_tables(
        self, grid: NodeGrid, differentiate: Differentiate
    ) -> dict[str, Table]:
        axes = grid.spatial_axis_names
        names = "uvw"[: len(axes)]
        self._steepest_point = grid.find_largest_jump(names)
        gradient = {axis: [differentiate(name, axis) for name in names] for axis in axes}
        tables = {"_z_derivative": Table(np.zeros(0)), "_shear_strain": Table(np.zeros(0))}
        tables |= {f"_{axis}_derivative": grid.build_table(*gradient[axis]) for axis in axes}
        curl = [gradient["x"][1] - gradient["y"][0]]
        if "z" in axes:
            curl[:0] = gradient["y"][2] - gradient["z"][1], gradient["z"][0] - gradient["x"][2]
            dx, dy, dz = gradient.values()
            tables["_strain"] = grid.build_table(dx[0] - dz[2], dy[1] - dz[2])
            shears = 0.5 * (dy[2] + dz[1]), 0.5 * (dz[0] + dx[2]), 0.5 * (dx[1] + dy[0])
            tables["_shear_strain"] = grid.build_table(*shears)
        else:
            (du_dx, dv_dx), (du_dy, dv_dy) = gradient.values()
            tables["_strain"] = grid.build_table(0.5 * (du_dx - dv_dy), 0.5 * (du_dy + dv_dx))
        return tables | {"_curl": grid.build_table(*curl)}

    @override
    def _get_steepest_point(self) -> tuple[Vec, float, float] | None:
        is_modified = type(self).velocity is not GriddedFlow.velocity
        return None if is_modified else (*self._steepest_point, self._cell_size)

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return self._interpolate(self._values, position, time)

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> Vec:
        result = Vec()
        if direction.x != 0:
            result = result + self._interpolate(self._x_derivative, position, time) * direction.x
        if direction.y != 0:
            result = result + self._interpolate(self._y_derivative, position, time) * direction.y
        if self.dims == 3 and direction.z != 0:
            result = result + self._interpolate(self._z_derivative, position, time) * direction.z
        return result

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        curl = self._interpolate(self._curl, position, time)
        return curl if self.dims == 3 else Vec(0, 0, curl.x)

    @override
    def _apply_strain(self, position: Vec, time: float, direction: Vec) -> Vec:
        first, second, _ = self._interpolate(self._strain, position, time)
        x, y, z = direction
        if self.dims == 2:
            return Vec(first * x + second * y, second * x - first * y)
        yz, zx, xy = self._interpolate(self._shear_strain, position, time)
        return Vec(first * x + xy * y + zx * z, xy * x + second * y + yz * z, zx * x + yz * y)


class GriddedField(Gridded):
    """A scalar field on a grid, such as a concentration.

    Args:
        source: As for `GriddedFlow`, or a DataArray.
        edges: As for `GriddedFlow`.
        after: As for `GriddedFlow`.
        smoothing: The σ, in grid steps, of a Gaussian that smooths the gradient.
        **options: Those of `flowfiles.read_scalar`.
    """

    _gradient: Table

    def __init__(
        self,
        source: Source | xr.DataArray,
        *,
        edges: str | Sequence[str] = "end",
        after: str = "end",
        smoothing: float = 0.0,
        **options: Any,
    ) -> None:
        value = read_scalar(source, **options)
        data = value.to_dataset().reset_coords().assign_attrs(value.attrs)
        self._build_tables(data, ["value"], edges, after, smoothing)

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        value: ArrayLike,
        *,
        z: ArrayLike | None = None,
        t: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """Build from values indexed [t, z, y, x]. Axes are 1D, or come from `np.meshgrid`."""
        data = build_grid_dataset({"x": x, "y": y, "z": z, "t": t}, {"value": value})
        return cls(data, **options)

    unit = property(lambda self: self._data.attrs["units"])  # type: ignore[assignment]

    @override
    def _build_derivative_tables(
        self, grid: NodeGrid, differentiate: Differentiate
    ) -> dict[str, Table]:
        columns = (differentiate("value", axis) for axis in grid.spatial_axis_names)
        return {"_gradient": grid.build_table(*columns)}

    @override
    def value(self, position: Vec, time: float) -> float:
        return self._interpolate(self._values, position, time).x

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> float:
        return self._interpolate(self._gradient, position, time).dot(direction)

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        return self._interpolate(self._gradient, position, time)
