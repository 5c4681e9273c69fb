"""`sw.fit_parameters`."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from abm_swim.analysis.estimates import get_replicas
from abm_swim.analysis.points import extract_evenly_spaced_points, validate_tracks
from abm_swim.analysis.steps import compute_lengths
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.fitting.moments import MIN_SAMPLE_COUNT, Moments, choose_lags
from abm_swim.fitting.result import Fit, FittedParameter
from abm_swim.fitting.simulator import ModelSpec, Simulator
from abm_swim.fitting.solver import solve_least_squares
from abm_swim.geometry.domain import Domain
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.support.limits import require_number
from abm_swim.tables.ragged import Points

BOOTSTRAP_DRAW_COUNT = 500
MIN_ERROR = 1e-4  # of a statistic, which is dimensionless
MAX_PARAMETER_COUNT = 8
UNDEFINED_RESIDUAL = 1e3  # of a statistic that no simulated track lasts long enough to have


def fit_parameters(
    tracks: xr.Dataset,
    swimmer_class: type[Swimmer],
    parameters: Mapping[str, tuple[float, float]],
    *,
    fixed: Mapping[str, object] | None = None,
    localization_noise: float | None = None,
    domain: Domain | None = None,
    fields: Mapping[str, Field] | None = None,
    warmup_time: float = 0.0,
    rng: int = 0,
    threads: int | None = None,
) -> Fit:
    """Fit parameters of a swimmer class to tracks, by matching the statistics of simulations.

    Each simulation has up to ten copies of every track, with its frame interval, length, gaps and
    first position, and with a random heading. Statistics of distances and turning angles at lags
    of 1, 2, 4, ... frames are matched by least squares. The intervals come from resampling the
    tracks, and include the noise of the simulation.

    Args:
        tracks: The result of `sw.read_tracks`, `sw.record` or `sw.evaluate`. Groups are pooled.
        swimmer_class: `sw.Swimmer` or a subclass whose swimmers do not interact.
        parameters: The search range of each parameter in the units of `tracks`, as in
            `{"speed": (5, 200)}`. A range of positive values is searched logarithmically.
        fixed: Other keyword arguments for `create_agents`.
        localization_noise: The standard deviation of the error in each coordinate. By default
            it is fitted too.
        domain: The model's domain. The default is open space. With a 3D domain, 2D tracks are
            taken to be a projection along z.
        fields: The model's fields. Every simulated track starts at time 0.
        warmup_time: How long to simulate before each track starts, so that the heading and
            internal variables reach their steady state.
        rng: The seed of the simulations and of the bootstrap.
        threads: The number of threads, as for `sw.SwimModel`.

    Returns:
        The estimates with 95% intervals, a test of the model, and a method that plots both.

    Raises:
        InputError: An argument is invalid, or fewer than five tracks have three points in a row.
    """
    bounds = _validate_bounds(parameters, fixed or {})
    require_number("localization_noise", localization_noise or 0, ge=0)
    require_number("warmup_time", warmup_time, ge=0)
    if not (isinstance(swimmer_class, type) and issubclass(swimmer_class, Swimmer)):
        raise InputError(f"swimmer_class is {swimmer_class!r}, but must be a sw.Swimmer class.")
    tracks, generator = validate_tracks(tracks), np.random.default_rng(rng)
    dims = tracks.sizes["axis"]
    if (domain := domain or Domain(*[1.0] * dims)).dims < dims:
        raise InputError(f"domain is {domain.dims}D, but the tracks are {dims}D.")
    points, interval = extract_evenly_spaced_points(tracks, "position")
    sample_index = _index_samples(tracks, points)
    if not (lags := choose_lags(points, sample_index)):
        raise InputError(
            f"A fit needs {MIN_SAMPLE_COUNT} independent tracks, or replicas, with three points in "
            "consecutive frames. These tracks have fewer."
        )
    spec = ModelSpec(swimmer_class, fixed or {}, domain, fields or {}, warmup_time, threads)
    simulator = Simulator(spec, points, interval, generator)
    for corner in bounds.T.tolist():
        simulator.validate_values(dict(zip(parameters, corner, strict=True)))

    measured_moments, simulated_moments = Moments(points, lags), Moments(simulator.template, lags)
    target, samples = measured_moments.compute(points.values), sample_index[points.swimmer_index]
    draws = measured_moments.resample(points.values, samples, BOOTSTRAP_DRAW_COUNT, generator)
    # The simulation adds its own variance, and a bootstrap of n samples lacks 1/n of the data's.
    variance_factor = (1 + 1 / simulator.copy_count) * (1 + 1 / samples.max())
    deviations = np.nan_to_num(draws - target) * math.sqrt(variance_factor)
    deviations += MIN_ERROR * generator.standard_normal(deviations.shape)
    starts, ends, *_ = measured_moments.pairs[0]
    steps = compute_lengths(points.values[ends] - points.values[starts])
    max_noise = math.sqrt((steps**2).mean() / (2 * dims))  # if the steps were nothing but noise

    def decode_point(point: np.ndarray) -> tuple[dict[str, float], float]:
        """Map a point in the unit cube to the values of the parameters and of the noise."""
        values = dict(
            zip(parameters, map(_interpolate_range, bounds, point, strict=False), strict=True)
        )
        if localization_noise is None:
            return values, max_noise * math.sqrt(max(0, point[-1]))
        return values, localization_noise

    def compute_residuals(point: np.ndarray) -> np.ndarray:
        statistics = simulated_moments.compute(simulator.simulate(*decode_point(point)))
        return np.nan_to_num(statistics - target, nan=UNDEFINED_RESIDUAL)

    is_nuisance = np.array([False] * len(bounds) + [True] * (localization_noise is None))
    solution = solve_least_squares(compute_residuals, deviations, is_nuisance, generator)
    best, low, high = map(decode_point, solution[:3])
    estimates = {
        name: FittedParameter(best[0][name], low[0][name], high[0][name], is_determined)
        for name, is_determined in zip(parameters, solution.is_determined.tolist(), strict=False)
    }
    noise = FittedParameter(best[1], low[1], high[1], True)
    simulated = simulator.build_dataset(simulator.simulate(*best), tracks)
    return Fit(estimates, noise, solution.p_value, tracks, simulated)


def _interpolate_range(limits: np.ndarray, fraction: float) -> float:
    low, high = limits
    value = low * (high / low) ** fraction if low > 0 else low + fraction * (high - low)
    return float(np.clip(value, low, high))


def _validate_bounds(
    parameters: Mapping[str, tuple[float, float]], fixed: Mapping[str, object]
) -> np.ndarray:
    """Return the search ranges as [parameter, end]."""
    if not (isinstance(parameters, Mapping) and 0 < len(parameters) <= MAX_PARAMETER_COUNT):
        raise InputError(
            f"parameters is {parameters!r}, but must map 1 to {MAX_PARAMETER_COUNT} names to "
            "search ranges, as in {'speed': (5, 200)}."
        )
    for name, limits in parameters.items():
        is_pair = np.shape(limits) == (2,) and np.asarray(limits).dtype.kind in "iuf"
        if not (is_pair and -math.inf < limits[0] < limits[1] < math.inf):
            raise InputError(f"The range of {name} is {limits!r}, but must be finite (low, high).")
        if name in fixed:
            raise InputError(f"{name} is in both parameters and fixed. Remove it from one.")
    return np.array(list(parameters.values()), dtype=float)


def _index_samples(tracks: xr.Dataset, points: Points) -> np.ndarray:
    """Map each swimmer to its independent sample: its replica, or else its own track."""
    replicas = get_replicas(tracks)
    labels = np.arange(tracks.sizes["swimmer"]) if replicas is None else replicas
    observed = np.unique(labels[np.unique(points.swimmer_index)])
    return np.searchsorted(observed, labels)
