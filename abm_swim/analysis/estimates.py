"""Means and their standard errors. Every error that the package reports is computed here."""

import json
import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from abm_swim.errors import InputError, make_unknown_name_error

# Swimmers that share one table are not independent samples of the result of training.
SHARED_TABLE_NOTE = {"errors_cover": "starts only (one table)"}
# Marks a statistic that is NaN where a swimmer was not observed. `mean` omits those values.
NAN_IS_UNOBSERVED = {"nan_meaning": "not observed"}
DEFAULT_GROUP = "all"  # of data without a `group` coordinate


class Estimate(NamedTuple):
    """A value and its standard error. NaN stands for undefined."""

    value: float
    error: float

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        if not 0 < self.error < math.inf:
            text = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.4g}"
            return text + (" ± 0" if self.error == 0 else "")
        exponent = math.floor(math.log10(self.error))
        if not -6 < exponent < 12:  # such as a diffusivity in m²/s
            digits = math.floor(math.log10(np.clip(abs(self.value) / 10.0**exponent, 1, 1e5))) + 2
            return f"{self.value:.{digits}g} ± {self.error:.2g}"
        digits = max(0, 1 - exponent)
        return f"{self.value:,.{digits}f} ± {self.error:,.{digits}f}"


def _compute_nan_mean(samples: np.ndarray) -> np.ndarray:
    """Average over the last axis without NaN. Unlike `np.nanmean`, an empty slice is silent."""
    with np.errstate(invalid="ignore"):
        return np.nansum(samples, axis=-1) / (~np.isnan(samples)).sum(axis=-1)


def compute_mean_and_error(
    values: ArrayLike, axis: int = -1, replicas: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the mean along one axis and its standard error, omitting NaN.

    Args:
        values: The samples.
        axis: The axis that indexes the samples.
        replicas: A label for each index of `axis`. Samples with the same label are not
            independent, so they are averaged first and count as one.

    Returns:
        The mean and the error, without `axis`. The error is NaN for fewer than two samples.
    """
    samples = np.moveaxis(np.asarray(values, dtype=float), axis, -1)
    if replicas is not None and samples.shape[-1]:
        order = np.argsort(replicas, kind="stable")
        starts = np.unique(np.asarray(replicas)[order], return_index=True)[1]
        by_replica = np.split(samples[..., order], starts[1:], axis=-1)
        samples = np.stack([_compute_nan_mean(part) for part in by_replica], axis=-1)
    count, average = (~np.isnan(samples)).sum(axis=-1), _compute_nan_mean(samples)
    with np.errstate(invalid="ignore"):
        variance_of_mean = _compute_nan_mean((samples - average[..., None]) ** 2) / (count - 1)
    return average, np.sqrt(variance_of_mean)


def get_replicas(data: xr.DataArray | xr.Dataset) -> np.ndarray | None:
    """Return the replica of each swimmer, or None if the swimmers are independent."""
    if "replica" not in data.coords:
        return None
    return np.broadcast_to(data["replica"].to_numpy(), data.sizes["swimmer"])


def get_groups(data: xr.DataArray | xr.Dataset) -> np.ndarray:
    """Return the group name of each swimmer."""
    names = data["group"].to_numpy() if "group" in data.coords else DEFAULT_GROUP
    return np.broadcast_to(names, data.sizes["swimmer"])


def mean(values: ArrayLike | xr.DataArray, group: str | None = None) -> Estimate:
    """Compute the mean of independent values, such as one for each swimmer.

    Swimmers that interact are not independent. If `values` has a `replica` coordinate, the mean
    and its error are over the replicas' means, and the error is undefined for a single replica.

    A NaN, such as the `arrival_time` of a swimmer that never arrived, makes the mean undefined.
    Only in the results of `sw.analysis`, where NaN marks an unobserved swimmer, is it omitted.

    Args:
        values: Numbers of any shape.
        group: Use only the swimmers of this group. `values` must have a `group` coordinate.

    Returns:
        The mean and its standard error.

    Raises:
        InputError: `values` has no group of that name.
    """
    replicas, omit_nan = None, False
    if group is not None:
        values = _select_group(values, group)
    if isinstance(values, xr.DataArray):
        omit_nan = values.attrs.get("nan_meaning") == NAN_IS_UNOBSERVED["nan_meaning"]
        if "replica" in values.coords:
            replicas = values["replica"].variable.set_dims(values.sizes).to_numpy().ravel()
    samples = np.asarray(values, dtype=float).ravel()
    if not omit_nan and np.isnan(samples).any():
        return Estimate(math.nan, math.nan)
    return Estimate(*map(float, compute_mean_and_error(samples, replicas=replicas)))


def _select_group(values: object, group: str) -> xr.DataArray:
    if not isinstance(values, xr.DataArray) or "group" not in values.coords:
        raise InputError(f"group={group!r} needs values with a `group` coordinate. Omit it.")
    if "swimmer" not in values.dims:
        raise InputError(f"group={group!r} needs a value for each swimmer. Use .sel(group=...).")
    groups = values["group"]
    declared = json.loads(groups.attrs.get("names", "[]"))  # a selection may have emptied a group
    if group not in declared and group not in groups.values:
        raise make_unknown_name_error("group", group, declared or np.unique(groups.values).tolist())
    return values.isel(swimmer=groups.values == group)


def average_by_group(values: xr.DataArray) -> xr.Dataset:
    """Average a per-swimmer statistic over each group, omitting NaN.

    Args:
        values: An array with a `swimmer` dimension. If it has a `replica` coordinate, the mean
            and its error are over the replicas' means.

    Returns:
        `mean` and its standard `error`, by group and by the other dimensions of `values`.
    """
    values = values.transpose(..., "swimmer")
    samples, groups, replicas = values.to_numpy(), get_groups(values), get_replicas(values)
    names = list(dict.fromkeys(groups.tolist()))
    results = np.empty((2, len(names), *samples.shape[:-1]))
    for index, name in enumerate(names):
        member = groups == name
        member_replicas = None if replicas is None else replicas[member]
        results[:, index] = compute_mean_and_error(samples[..., member], replicas=member_replicas)
    dims = ("group", *values.dims[:-1])
    attrs = {"units": values.attrs["units"]} if "units" in values.attrs else {}
    coords = {name: c.variable for name, c in values.coords.items() if "swimmer" not in c.dims}
    variables = {"mean": (dims, results[0], attrs), "error": (dims, results[1], attrs)}
    return xr.Dataset(variables, coords | {"group": names})
