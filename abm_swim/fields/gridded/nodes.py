"""Operations on the node values of a grid, from which tables are built. NaN marks a solid node."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr
from scipy import ndimage

from abm_swim.engine.vec import Vec
from abm_swim.geometry.boundaries import BoundaryRule
from abm_swim.geometry.grid import Axis, AxisChain, Table
from abm_swim.geometry.level_sets import compute_clearance, compute_level_set
from abm_swim.geometry.masks import Mask


class NodeGrid:
    """A Dataset on a regular grid, with a boundary rule for each axis.

    Args:
        data: Variables indexed [t, z, y, x], among them the mask `solid`.
        names: The variables that hold the field.
        rules: The `BoundaryRule` of each axis, by name.
    """

    def __init__(self, data: xr.Dataset, names: Collection[str], rules: Mapping[str, int]) -> None:
        self.rules = rules
        self.axis_names = [axis for axis in "tzyx" if axis in data.dims]
        self.spatial_axis_names = [axis for axis in "xyz" if axis in data.dims]
        self.is_periodic = {axis: rules[axis] == BoundaryRule.PERIODIC for axis in self.axis_names}
        self.spacing: dict[str, float] = {}
        self.cell_counts: dict[str, int] = {}
        self.extent: dict[str, tuple[float, float]] = {}
        for axis in self.axis_names:
            self.spacing[axis] = float(data[axis][-1] - data[axis][0]) / (data.sizes[axis] - 1)
            if self.is_periodic[axis] and _repeats_first_node(data, names, axis):
                data = data.isel({axis: slice(-1)})
            self.cell_counts[axis] = data.sizes[axis] - (not self.is_periodic[axis])
            low = 0.0 if axis == "t" else float(data[axis][0])
            self.extent[axis] = (low, low + self.cell_counts[axis] * self.spacing[axis])
        self.data, self.is_fluid = data, ~data["solid"].to_numpy()
        self.cell_size = min(self.spacing[axis] for axis in self.spatial_axis_names)

    def build_axes(self) -> AxisChain:
        """Return the axes that interpolate this grid's tables."""
        axes, stride = AxisChain(), 1
        for axis in reversed(self.axis_names):
            axes = Axis(
                coordinate="xyzt".index(axis),
                rule=self.rules[axis],
                low=self.extent[axis][0],
                density=1 / self.spacing[axis],
                cells=self.cell_counts[axis],
                stride=stride,
                rest=axes,
            )
            stride *= self.cell_counts[axis] + 1
        return axes

    def build_table(self, *columns: np.ndarray) -> Table:
        """Return a table of `columns`, with the first node repeated on each periodic axis."""
        padding = [(0, int(is_periodic)) for is_periodic in self.is_periodic.values()]
        return Table(*(np.pad(column, padding, "wrap") for column in columns))

    def build_mask(self) -> Mask:
        """Return the obstacle that the solid nodes and the sliding edges form."""
        shape, dims = self.is_fluid.shape, len(self.spatial_axis_names)
        frames = self.is_fluid.reshape(-1, *shape[-dims:])
        is_periodic = list(self.is_periodic.values())[-dims:]
        level, clearance = np.empty((2, *frames.shape))
        for index, frame in enumerate(frames):
            if index and np.array_equal(frame, frames[index - 1]):
                level[index], clearance[index] = level[index - 1], clearance[index - 1]
            else:
                level[index] = compute_level_set(frame, is_periodic)
                clearance[index] = compute_clearance(frame) * self.cell_size
        return Mask(
            axes=self.build_axes(),
            table=self.build_table(level.reshape(shape), clearance.reshape(shape)),
            cell_size=self.cell_size,
            frame_interval=self.spacing.get("t", 1.0),
        )

    def differentiate(self, name: str, axis: str) -> np.ndarray:
        """Differentiate a variable by central differences, or one-sided ones beside a boundary.

        Args:
            name: The name of the variable.
            axis: The name of the axis.

        Returns:
            The derivative, of second order wherever three consecutive nodes have values.
        """
        variable = self.data[name]
        values = variable.to_numpy()

        def get_difference(node_offset: int) -> np.ndarray:
            shift = variable.roll if self.is_periodic[axis] else variable.shift
            return np.asarray(shift({axis: -node_offset}).to_numpy() - values)

        forward, backward = get_difference(1), get_difference(-1)
        derivative = 0.5 * (forward - backward)
        for sign, difference in ((1, forward), (-1, backward)):
            if (is_one_sided := np.isnan(derivative) & ~np.isnan(difference)).any():
                near, far = difference[is_one_sided], get_difference(2 * sign)[is_one_sided]
                derivative[is_one_sided] = sign * np.where(np.isnan(far), near, 2 * near - far / 2)
        derivative[np.isnan(derivative) & ~np.isnan(values)] = 0.0
        return np.asarray(derivative / self.spacing[axis])

    def smooth(self, values: np.ndarray, width: float) -> np.ndarray:
        """Return the spatial Gaussian mean over the fluid nodes, with σ = `width` cells."""
        if not width:
            return values
        widths = [0.0 if axis == "t" else width for axis in self.axis_names]
        modes = ["wrap" if is_periodic else "constant" for is_periodic in self.is_periodic.values()]
        has_value = ~np.isnan(values)
        total = ndimage.gaussian_filter(np.nan_to_num(values), widths, mode=modes)
        weight = ndimage.gaussian_filter(has_value.astype(float), widths, mode=modes)
        return np.asarray(
            np.divide(total, weight, out=np.full_like(total, np.nan), where=has_value)
        )

    def find_largest_jump(self, names: Collection[str]) -> tuple[Vec, float]:
        """Return the position and time at which adjacent nodes differ most per unit length."""
        largest, coordinates = -1.0, dict.fromkeys("xyzt", 0.0)
        for axis in self.spatial_axis_names:
            axis_index = self.axis_names.index(axis)
            for name in names:
                jumps = np.nan_to_num(abs(np.diff(self.data[name].to_numpy(), axis=axis_index)))
                if jumps.size and (jump := jumps.max() / self.spacing[axis]) > largest:
                    largest, indices = jump, np.unravel_index(jumps.argmax(), jumps.shape)
                    for other, index in zip(self.axis_names, indices, strict=True):
                        offset = (int(index) + 0.5 * (other == axis)) * self.spacing[other]
                        coordinates[other] = self.extent[other][0] + offset
        return Vec(coordinates["x"], coordinates["y"], coordinates["z"]), coordinates["t"]


def _repeats_first_node(data: xr.Dataset, names: Collection[str], axis: str) -> bool:
    """Return whether the last node of a periodic axis repeats the first, as from np.linspace."""
    end_nodes = data[list(names)].isel({axis: [0, 1, -1]}).to_dataarray().fillna(0)
    first, second, last = end_nodes.transpose(axis, ...).to_numpy()
    low, next_coordinate = data[axis].to_numpy()[:2]
    is_cell_centred = abs(3 * low - next_coordinate) < 1e-3 * (next_coordinate - low)
    return not is_cell_centred and abs(last - first).max() < 1e-3 * abs(second - first).max()
