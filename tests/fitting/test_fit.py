import io
import runpy
from pathlib import Path

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.fitting.simulator import _choose_step
from abm_swim.fitting.solver import solve_least_squares

SYNTHETIC = runpy.run_path(str(Path(__file__).with_name("synthetic_tracks.py")))
make_tracks, RANGES, Tumbler = SYNTHETIC["make_tracks"], SYNTHETIC["RANGES"], SYNTHETIC["Tumbler"]


def fit_tumbler(tracks, *names, **options):
    ranges = {name: RANGES[name] for name in names}
    return sw.fit_parameters(tracks, Tumbler, ranges, threads=1, **options)


@pytest.mark.slow
def test_parameters_of_a_user_class_are_recovered():
    truth = {"speed": 20, "rotational_diffusivity": 0.5, "tumble_rate": 1}
    fit = fit_tumbler(make_tracks(0, **truth), *truth)
    estimates = fit.parameters | {"noise": fit.localization_noise}
    for name, expected in (truth | {"noise": SYNTHETIC["NOISE"]}).items():
        value, low, high, is_determined = estimates[name]
        assert is_determined and abs(value - expected) < high - low < 1.5 * expected
    assert fit.values["speed"] == pytest.approx(20, rel=0.01)
    assert "do not rule out" in str(fit)
    figure = fit.plot()
    assert [len(ax.lines) for ax in figure.axes] == [2, 2, 2]
    figure.savefig(io.BytesIO())


@pytest.mark.slow
def test_a_rate_below_the_resolution_is_not_determined():
    tracks = make_tracks(1, speed=20, rotational_diffusivity=1, track_count=15)
    fit = fit_tumbler(tracks, "speed", "tumble_rate", fixed={"rotational_diffusivity": 1})
    assert [each.is_determined for each in fit.parameters.values()] == [True, False]
    assert "tumble_rate: not determined" in str(fit)


@pytest.mark.slow
def test_a_model_without_tumbles_is_rejected():
    tracks = make_tracks(2, speed=20, tumble_rate=2)
    options = {"fixed": {"tumble_rate": 0}, "localization_noise": SYNTHETIC["NOISE"]}
    fit = fit_tumbler(tracks, "speed", "rotational_diffusivity", **options)
    assert fit.p_value < 0.01 and "does not explain" in str(fit)


def solve_noisy_problem(function, size, seed):
    """Fit 12 statistics with errors of 0.01, and with simulation noise that is not smooth."""
    rng = np.random.default_rng(seed)
    measured = function(np.full(size, 0.5)) + 0.01 * rng.normal(size=12)
    deviations = 0.01 * np.sqrt(1.1) * rng.normal(size=(100, 12))

    def compute_residuals(point):
        return function(point) + 0.003 * rng.normal(size=12) - measured

    return solve_least_squares(compute_residuals, deviations, np.zeros(size, dtype=bool), rng)


def test_intervals_cover_the_truth():
    x = np.linspace(0, 1, 12)
    solutions = [
        solve_noisy_problem(lambda point: np.exp(point[0] - point[1] * x), 2, seed)
        for seed in range(30)
    ]
    assert (sum((each.low < 0.5) & (each.high > 0.5) for each in solutions) >= 25).all()
    assert all((each.high - each.low < 0.06).all() for each in solutions)


@pytest.mark.parametrize("seed", range(4))
def test_confounded_and_unused_parameters_are_not_determined(seed):
    x = np.linspace(0, 1, 12)
    solution = solve_noisy_problem(lambda p: np.exp(p[0] - (p[1] + p[2]) * x), 4, seed)
    assert solution.is_determined.tolist() == [True, False, False, False]


@pytest.mark.parametrize(("frame", "sensor"), [(1 / 14.2, 0.2), (0.1, 0), (3, 0.07), (0.01, 5)])
def test_the_step_divides_the_sensor_interval_and_the_frame_interval(frame, sensor):
    dt, step_count = _choose_step(frame, sensor)
    assert dt * step_count == pytest.approx(frame, rel=1e-3)
    assert sensor / dt == pytest.approx(round(sensor / dt))


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        (["speed"], {}, "search ranges"),
        ({"speed": 20}, {}, r"range of speed is 20"),
        ({"speed": (3, 1)}, {}, r"finite \(low, high\)"),
        ({"speed": (-1, 1)}, {}, "speed is -1"),
        ({"sped": (1, 2)}, {}, "speed"),
        ({"speed": (1, 2)}, {"fixed": {"speed": 1}}, "both parameters and fixed"),
        ({"speed": (1, 2)}, {"localization_noise": -1}, "localization_noise is -1"),
    ],
)
def test_invalid_arguments_raise_input_error(parameters, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.fit_parameters(make_tracks(0, 20, track_count=5), sw.Swimmer, parameters, **options)


def test_too_few_tracks_raise_input_error():
    with pytest.raises(sw.InputError, match="needs 5 independent tracks"):
        fit_tumbler(make_tracks(0, 20, track_count=4), "speed")


def test_interacting_swimmers_raise_input_error():
    with pytest.raises(sw.InputError, match="has an interaction_radius"):
        fit_tumbler(make_tracks(0, 20, track_count=5), "speed", fixed={"interaction_radius": 1})


@pytest.mark.slow
def test_the_speed_in_3d_is_recovered_from_a_projection():
    model, values = (
        sw.SwimModel(sw.Domain(1, 1, 1), rng=5, threads=1),
        {"rotational_diffusivity": 2},
    )
    sw.Swimmer.create_agents(model, 15, speed=10, **values)
    projection = sw.evaluate(model, 3, every=0.1).isel(axis=[0, 1])
    options = {"fixed": values, "domain": sw.Domain(1, 1, 1), "localization_noise": 0}
    fit = sw.fit_parameters(projection, sw.Swimmer, {"speed": (1, 100)}, threads=1, **options)
    assert fit.values["speed"] == pytest.approx(10, rel=0.08)  # the projected speed is 7.9


class LateImporter(sw.Swimmer):
    def start(self):
        import math

        self.speed *= math.exp(self.rng.normal())


def test_class_that_cannot_compile_is_refused_with_the_fix():
    tracks, message = make_tracks(0, speed=20), "hours in Python.*import math.*top of the file"
    with (
        pytest.warns(sw.PythonModeWarning, match="LateImporter"),
        pytest.raises(sw.InputError, match=message),
    ):
        sw.fit_parameters(tracks, LateImporter, {"speed": (1, 100)})
