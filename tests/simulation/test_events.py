"""Arrival, absorption and loss between readings, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import k0

import abm_swim as sw
from abm_swim.simulation.episode import EpisodeConfig, Outcome


def make_model(domain, fields=None, *, compile=False, stop=True, at_readings=False, **options):
    model = sw.SwimModel(domain, fields, rng=0, threads=1, compile=compile, **options)
    model.protocol = EpisodeConfig(stop_on_arrival=stop, arrival_at_readings=at_readings)
    return model


def run_for(model, duration):
    model.advance(round(duration / model.dt))


def get_end_times(model):
    return np.array([swimmer.episode.end_time for swimmer in model.agents])


@pytest.mark.parametrize(("speed", "radius", "interval"), [(20, 0.5, 0), (120, 50, 2)])
@pytest.mark.parametrize("is_solid", [False, True])
def test_fast_swimmers_stop_at_the_target_surface(speed, radius, interval, is_solid):
    target = sw.Ball(radius=radius)
    model = make_model(sw.Domain(1, 1, solids=[target] * is_solid), target=target)
    distances = radius + speed * np.linspace(0.03, 1.9, 7)
    positions = [(-distance, 0) for distance in distances]
    sensor = sw.Sensor(interval=interval)
    sw.Swimmer.create_agents(
        model, 7, speed=speed, position=positions, heading=(1, 0), sensor=sensor
    )
    run_for(model, 2)
    np.testing.assert_allclose(get_end_times(model), (distances - radius) / speed, atol=1e-8)
    for swimmer in model.agents:
        assert swimmer.episode.outcome == Outcome.ARRIVED
        assert swimmer.episode.arrival_time == swimmer.episode.end_time
        assert swimmer.position == pytest.approx((-radius, 0, 0), abs=1e-6)
        assert model.is_free(swimmer.position) and swimmer.episode.streak == 1


def test_arrival_at_readings_ignores_a_crossing_between_them():
    model = make_model(sw.Domain(1, 1), target=sw.Ball(radius=0.5), at_readings=True)
    positions = [(-3, 0), (-4.2, 0)]
    passing, landing = sw.Swimmer.create_agents(
        model, 2, speed=20, position=positions, heading=(1, 0)
    )
    run_for(model, 1)
    assert math.isnan(passing.episode.arrival_time)
    assert landing.episode.arrival_time == pytest.approx(0.2)


def test_a_swimmer_that_does_not_stop_keeps_its_path_and_its_first_arrival_time():
    model = make_model(sw.Domain(1, 1), target=sw.Ball(radius=0.5), stop=False)
    swimmer = sw.Swimmer(model, speed=20, position=(-3, 0), heading=(1, 0))
    run_for(model, 1)
    assert swimmer.episode.arrival_time == pytest.approx(0.125)
    assert swimmer.position.x == pytest.approx(17) and math.isnan(swimmer.episode.end_time)


@given(st.sampled_from([2, 3]), st.floats(0.005, 0.2), st.floats(0.1, 0.9), st.floats(0, 1.3))
def test_arcs_and_helices_cross_the_target_at_the_exact_time(dims, curvature, time, miss):
    torsion = 0.01 * (dims == 3)
    model = make_model(sw.Domain(*[1] * dims), {"attractant": sw.PointSource(center=(0, -999))})
    values = {"base_curvature": curvature, "base_torsion": torsion}
    sperm = sw.Sperm(model, learner=sw.FixedPolicy("keep"), **values)
    start, t, n, b = map(np.array, (sperm.position, sperm.heading, sperm.normal, sperm.binormal))
    rate = math.hypot(curvature, torsion)

    def get_position(time):
        angle = 120 * rate * np.asarray(time)[..., None]
        circle = (t * curvature - b * torsion) / rate * np.sin(angle) + n * (1 - np.cos(angle))
        axial = (t * torsion + b * curvature) * angle * torsion / rate**3
        return start + axial + circle * curvature / rate**2

    def get_clearance(time):
        return np.linalg.norm(get_position(time) - center, axis=-1) - 1

    center = get_position(time) + miss * n
    model.target = sw.Ball(center.tolist(), 1.0)
    run_for(model, 1)
    times = np.linspace(0, 1, 100_001)
    clearances = get_clearance(times)
    if clearances.min() > 1e-5:
        assert math.isnan(sperm.episode.arrival_time)
    elif clearances.min() < -1e-5 and clearances[0] > 0:
        index = np.argmax(clearances < 0)
        expected = brentq(get_clearance, times[index - 1], times[index])
        assert sperm.episode.arrival_time == pytest.approx(expected, abs=1e-7)
        assert sperm.position == pytest.approx(get_position(expected), abs=1e-5)
        tangent = (get_position(expected + 1e-6) - get_position(expected - 1e-6)) / 240e-6
        assert sperm.heading == pytest.approx(tangent, abs=1e-5)


def test_a_periodic_image_of_the_target_is_found_within_one_step():
    model = make_model(sw.Periodic(10, 10), target=sw.Ball((5, 5), 0.2))
    swimmer = sw.Swimmer(model, speed=1000, position=(6, 4), heading=(29, 1))
    run_for(model, 0.1)
    assert swimmer.episode.arrival_time == pytest.approx((math.hypot(29, 1) - 0.2) / 1000)


def test_the_target_is_found_after_a_reflection_within_one_substep():
    domain = sw.Domain(10, 10, edges="reflecting")
    model = make_model(domain, target=sw.Ball((9.7, 5.3), 0.05))
    swimmer = sw.Swimmer(model, speed=10, position=(9.9, 4.9), heading=(1, 1))
    run_for(model, 0.1)
    assert swimmer.episode.arrival_time == pytest.approx((0.4 * math.sqrt(2) - 0.05) / 10)
    assert swimmer.heading.x < 0


def test_a_target_inside_a_solid_is_never_reached():
    model = make_model(sw.Domain(1, 1, solids=[sw.Ball(radius=1)]), target=sw.Ball(radius=0.99))
    swimmer = sw.Swimmer(model, position=(-1.55, 0), heading=(1, 0))
    run_for(model, 1)
    assert math.isnan(swimmer.episode.arrival_time)


def test_an_arc_that_leaves_and_returns_within_a_substep_is_absorbed():
    domain = sw.Domain((-999, 999), (-999, 49.999), edges="absorbing")
    model = make_model(domain, {"attractant": sw.PointSource(center=(0, -99))})
    values = {"position": (0, 0), "heading": (1, 0), "base_curvature": 0.04}
    sperm = sw.Sperm(model, learner=sw.FixedPolicy("keep"), **values)
    run_for(model, 1)
    assert sperm.episode.end_time == pytest.approx(math.acos(1 - 49.999 / 25) / 4.8)
    assert (sperm.episode.outcome, sperm.position.y) == (Outcome.LOST, pytest.approx(49.999))


def test_training_logs_the_duration_up_to_the_crossing():
    model = make_model(sw.Domain(4, 4, edges="absorbing"))
    sensor = sw.Sensor(interval=1.0)
    sw.Swimmer(model, position=(1, 2.77), heading=(0, 1), sensor=sensor, learner=sw.QLearner())
    np.testing.assert_allclose(sw.train(model, 2, duration=5.0)["duration"], 1.23)


class DiscField(sw.Field):
    def value(self, position, time):
        return 0.0

    def covers(self, position, time):
        return position.norm() > 0.3


def test_a_hole_in_a_valid_region_is_found_within_a_step():
    model = make_model(sw.Domain(10, 10), {"field": DiscField()})
    swimmer = sw.Swimmer(model, speed=20, position=(-3, 0), heading=(1, 0))
    run_for(model, 1)
    assert (swimmer.episode.end_time, swimmer.position.x) == pytest.approx((0.135, -0.3))


class StripSwimmer(sw.Swimmer):
    def arrived(self):
        return 0.25 < self.position.x < 0.45

    def lost(self):
        return -0.45 < self.position.x < -0.25


def test_overridden_event_hooks_are_tested_at_every_substep():
    model = make_model(sw.Domain(1, 1), dt=0.1, target=sw.Ball((0.1, 0), 0.01))
    sensor, headings = sw.Sensor(interval=1.0), [(1, 0), (-1, 0)]
    swimmers = StripSwimmer.create_agents(
        model, 2, position=(0, 0), heading=headings, sensor=sensor
    )
    run_for(model, 1)
    assert [swimmer.episode.outcome for swimmer in swimmers] == [Outcome.ARRIVED, Outcome.LOST]
    np.testing.assert_allclose(get_end_times(model), 0.3)


def assert_mean_passage_time(model, expected, position, interval=0.0):
    sensor = sw.Sensor(interval=interval)
    sw.Swimmer.create_agents(
        model, 40_000, speed=0, diffusivity=1, position=position, sensor=sensor
    )
    run_for(model, math.ceil(16 * expected))
    times = get_end_times(model)
    assert np.isfinite(times).all() and times.mean() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize(("width", "interval"), [(0.1, 0), (1, 0), (10, 0), (10, 0.5)])
def test_mean_first_passage_time_from_a_slab(dims, width, interval):
    domain = sw.Domain(*[width] * dims, edges=["absorbing"] + ["open"] * (dims - 1))
    model = make_model(domain, compile=True)
    assert_mean_passage_time(model, width**2 / 8, [width / 2] * dims, interval)


@pytest.mark.parametrize(
    ("dims", "radius", "distance"), [(2, 0.2, 0.3), (3, 0.2, 0.3), (3, 2, 2.4)]
)
def test_first_passage_to_a_ball_in_free_space(dims, radius, distance):
    """The Laplace transform of the passage time is K0(r)/K0(R), or R exp(R − r)/r, at rate D."""
    model = make_model(sw.Domain(*[1] * dims), target=sw.Ball(radius=radius), compile=True)
    position = (distance, 0, 0)[:dims]
    sw.Swimmer.create_agents(model, 40_000, speed=0, diffusivity=1, position=position)
    run_for(model, 8)
    expected = (
        radius / distance * math.exp(radius - distance) if dims == 3 else k0(distance) / k0(radius)
    )
    assert np.nan_to_num(np.exp(-get_end_times(model))).mean() == pytest.approx(expected, rel=0.015)


def test_mean_first_passage_time_to_a_solid_target_in_a_periodic_box():
    """From a uniform start it is L² (ln(L/R) − 1.3105 + π R²/L²) / 2πD (1 − π R²/L²)."""
    target = sw.Ball((1, 1), 0.2)
    model = make_model(sw.Periodic(2, 2, solids=[target]), target=target, compile=True)
    area_fraction = math.pi / 100
    expected = 4 * (math.log(10) - 1.3105 + area_fraction) / (math.tau * (1 - area_fraction))
    sw.Swimmer.create_agents(model, 40_000, speed=0, diffusivity=1)
    run_for(model, 12)
    assert get_end_times(model).mean() == pytest.approx(expected, rel=0.02)


def test_events_do_not_depend_on_mode_threads_or_call_boundaries():
    results = []
    for compile, threads, calls in [(False, 1, 1), (True, 1, 1), (True, 2, 5)]:
        target = sw.Ball((1, 1), 0.2)
        model = make_model(sw.Periodic(2, 2, solids=[target]), target=target, compile=compile)
        model.threads = threads
        sw.Swimmer.create_agents(model, 70, diffusivity=1, rotational_diffusivity=0.1)
        for _ in range(calls):
            model.advance(5 // calls)
        results.append(get_end_times(model))
    assert 10 < np.isfinite(results[0]).sum() < 70
    np.testing.assert_allclose(results[0], results[1], atol=1e-7)
    np.testing.assert_array_equal(results[1], results[2])
