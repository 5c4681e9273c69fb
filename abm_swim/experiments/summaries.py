"""Summaries: flat dicts of measures, with the standard error of `NAME` under `NAME_error`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from abm_swim.analysis.estimates import Estimate, mean
from abm_swim.errors import InputError

type Scalar = float | str | None
type Summary = dict[str, Scalar]


def flatten_measures(measures: Mapping[str, object]) -> Summary:
    """Convert a scenario's measures to Python scalars.

    Args:
        measures: An `Estimate` or a single value for each name.

    Returns:
        The summary. Undefined values are still NaN.

    Raises:
        InputError: A measure has several values, or none.
    """
    summary: Summary = {}
    for name, value in measures.items():
        if isinstance(value, Estimate):
            summary[name], summary[f"{name}_error"] = map(float, value)
        elif (array := np.asarray(value)).size != 1:
            raise InputError(
                f"The measure {name!r} has {array.size} values, but must have one. "
                "Return sw.mean(values) for it."
            )
        else:
            summary[name] = array.item()
    return summary


def replace_non_finite(summary: Summary) -> Summary:
    """Return `summary` with None in place of NaN and infinity, which JSON cannot represent."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in summary.items()
    }


def average_summaries(summaries: Sequence[Summary]) -> Summary:
    """Average the summaries of independent replicas.

    A number becomes the mean over the replicas in which it is defined, and a boolean the fraction
    in which it is true. If that omits any replica, `NAME_replica_count` counts the others. A value
    without an error is unchanged if all replicas agree on it. Distinct strings are joined.

    Args:
        summaries: The summary of each replica.

    Returns:
        The means, with their standard errors over replicas.
    """
    names = dict.fromkeys(name for summary in summaries for name in summary)
    error_names = {f"{name}_error" for name in names}
    averages: Summary = {}
    for name in (name for name in names if name not in error_names):
        error_name = f"{name}_error"
        defined = [summary for summary in summaries if _is_defined(summary.get(name))]
        values = [summary[name] for summary in defined]
        distinct_values = list(dict.fromkeys(values))
        if not all(isinstance(value, int | float) for value in values):
            averages[name] = ", ".join(map(str, distinct_values))
        elif len(distinct_values) <= 1 and error_name not in names:
            averages[name] = values[0] if values else summaries[0].get(name)
        else:
            errors = [summary.get(error_name) for summary in defined]
            estimate = _average_estimates(np.array(values, float), np.array(errors, float))
            averages[name], averages[error_name] = estimate
        if 0 < len(defined) < len(summaries):
            averages[f"{name}_replica_count"] = len(defined)
    return averages


def _is_defined(value: Scalar) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _average_estimates(values: np.ndarray, errors: np.ndarray) -> Estimate:
    """Return the mean of `values`, which have the standard errors `errors` within a replica."""
    if not np.isfinite(values).all():
        return Estimate(math.nan, math.nan)
    estimate, errors = mean(values), errors[np.isfinite(errors)]
    if len(values) < 2:
        return estimate
    within_error = math.sqrt(np.mean(errors**2)) if len(errors) else 0.0
    if np.ptp(values) == 0:  # the value does not depend on the seed, so replicas add no precision
        return Estimate(float(values[0]), within_error)
    # A few replicas can agree by chance more closely than their own sampling errors justify.
    return Estimate(estimate.value, max(estimate.error, within_error / math.sqrt(len(values))))


def merge_parameters_and_summary[P, S](
    parameters: Mapping[str, P], summary: Mapping[str, S], reserved: Sequence[str] = ()
) -> dict[str, P | S]:
    """Merge both. A parameter named as a measure or a `reserved` key becomes `parameter_NAME`."""
    renamed = {
        f"parameter_{name}" if name in summary or name in reserved else name: value
        for name, value in parameters.items()
    }
    return {**renamed, **summary}


def build_measure_rows(measures: Mapping[str, object], groups: Sequence[str]) -> list[list[str]]:
    """Return a row for each measure: its name, then its value for each of `groups`."""
    cells = dict(measures)
    for name, value in measures.items():
        if isinstance(value, float) and isinstance(error := cells.get(f"{name}_error"), float):
            cells[name] = Estimate(value, error)
            del cells[f"{name}_error"]
        elif isinstance(value, float) and name in cells:
            cells[name] = Estimate(value, math.nan)  # which rounds it
    control_names = {f"{group}_{name}" for group in groups for name in cells}
    return [
        [name, str(value), *(str(cells.get(f"{group}_{name}", "")) for group in groups[1:])]
        for name, value in cells.items()
        if name not in control_names
    ]
