"""Conversion of plain arrays to a labelled Dataset."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from abm_swim.errors import InputError


def build_grid_dataset(
    axes: Mapping[str, ArrayLike | None], values: Mapping[str, ArrayLike | None]
) -> xr.Dataset:
    """Label arrays with their dimensions.

    Args:
        axes: The coordinates x, y, z and t, each 1D or from `np.meshgrid`. None omits one.
        values: Arrays indexed [t, z, y, x], by name. None omits one.

    Returns:
        A Dataset with one variable for each array. Masked entries are NaN.

    Raises:
        InputError: If an array is not numeric, or the shapes are inconsistent.
    """
    arrays = {}
    for name, given in {**axes, **values}.items():
        try:
            if given is not None:
                arrays[name] = np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
        except TypeError, ValueError:
            raise InputError(f"{name} is {given!r:.80}, but must be an array of numbers.") from None
    order = [axis for axis in "tzyx" if axis in arrays]
    shape = np.shape(arrays.get(next(iter(values)), 0.0))
    dims = [f"along {axis}" for axis in order]
    variables = {}
    for name, array in arrays.items():
        is_1d_axis = name in order and array.ndim == 1
        start = order.index(name) if is_1d_axis else int(name in order and "t" in order)
        dim_range = slice(start, start + 1 if is_1d_axis else None)
        if len(shape) != len(order) or array.shape != shape[dim_range]:
            shapes = ", ".join(f"{key} {other.shape}" for key, other in arrays.items())
            raise InputError(
                f"The array shapes are inconsistent: {shapes}. Index the values as "
                f"[{', '.join(order)}], and give each axis as a 1D array or from np.meshgrid."
            )
        variables[name] = (dims[dim_range], array)
    return xr.Dataset(variables)
