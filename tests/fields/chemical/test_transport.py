"""Diffusion, decay, sources and advection of a chemical without swimmers, against closed forms."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import abm_swim as sw
from abm_swim.fields.chemical import diffusion

DISTANT_BALL = sw.Ball((0.3, 0.3), 0.25)  # selects the solver for solids, far from the chemical


def evolve(field, domain, duration, step_count, flow=None):
    fields = {"chemical": field} | ({"flow": flow} if flow else {})
    model = sw.SwimModel(domain, fields, dt=duration / step_count, compile=False)
    model.advance(step_count)
    return model


def get_points(field):
    return np.stack(np.meshgrid(*field.cell_centers, indexing="ij"), axis=-1)


def compute_gaussian(points, center, variance):
    squared_distance = ((points - center) ** 2).sum(axis=-1)
    return np.exp(-squared_distance / (2 * variance)) / (math.tau * variance) ** (len(center) / 2)


def measure_green_error(count, dims, step_count=1, solids=(), velocity=None):
    """Return the largest error, relative to the peak, of a pulse that spreads and decays."""
    diffusivity, decay_rate, variance, center = 0.1, 0.3, 0.3, np.full(dims, 4.0)
    field = sw.ChemicalField((count,) * dims, diffusivity, decay_rate)
    flow = velocity and sw.FunctionFlow(get_uniform_velocity, u=velocity[0], v=velocity[1])
    model = evolve(field, sw.Periodic(*[8] * dims, solids=solids), 1.0, step_count, flow)
    field.values = compute_gaussian(get_points(field), center, variance)
    model.advance(step_count)
    expected = compute_gaussian(
        get_points(field), center + (velocity or 0), variance + 2 * diffusivity
    ) * math.exp(-decay_rate)
    return abs(field.values - expected).max() / expected.max()


def get_uniform_velocity(position, time, u, v):
    return sw.Vec(u, v)


def get_orders(errors):
    return [math.log2(coarse / fine) for coarse, fine in itertools.pairwise(errors)]


@pytest.mark.parametrize("dims", [2, 3])
def test_pulse_converges_to_greens_function_at_second_order_in_one_step(dims):
    errors = [measure_green_error(count, dims) for count in (24, 48, 96)]
    assert errors[-1] < 0.003
    assert get_orders(errors) == pytest.approx([2, 2], abs=0.25)


def test_pulse_among_solids_converges_at_second_order_in_space_and_first_in_time():
    errors = [measure_green_error(n, 2, n * n // 128, [DISTANT_BALL]) for n in (32, 64, 128)]
    assert errors[-1] < 0.003
    assert get_orders(errors) == pytest.approx([2, 2], abs=0.2)


def test_advected_pulse_converges_at_second_order():
    errors = [measure_green_error(n, 2, 4, velocity=(0.8, -0.5)) for n in (32, 64, 128)]
    assert errors[-1] < 0.003
    assert min(get_orders(errors)) > 1.6


@pytest.mark.parametrize("solids", [(), (DISTANT_BALL,)], ids=["box", "solids"])
@pytest.mark.parametrize("step_count", [1, 40])
def test_point_source_reaches_bessel_profile_for_any_step(solids, step_count):
    rate, diffusivity, decay_rate, source = 3.0, 0.5, 0.8, (6.02, 5.97)
    field = sw.ChemicalField((96, 96), diffusivity, decay_rate, sources=[(source, rate)])
    evolve(field, sw.Periodic(12, 12, solids=solids), 40.0, step_count)
    radii = np.linalg.norm(get_points(field) - source, axis=-1)
    expected = special.k0(radii * math.sqrt(decay_rate / diffusivity)) * rate / math.tau
    is_compared = (radii > 0.6) & (radii < 3)
    assert field.values[is_compared] == pytest.approx(expected[is_compared] / diffusivity, rel=0.02)
    assert field.total_amount == pytest.approx(rate / decay_rate, rel=1e-11)


def test_solid_sphere_releases_from_its_surface():
    egg, rate, decay_length = sw.Ball((4, 4, 4), 1.0), 2.0, 1.0
    field = sw.ChemicalField((24, 24, 24), 1.0, decay_length**-2, sources=[(egg, rate)])
    evolve(field, sw.Periodic(8, 8, 8, solids=[egg]), 40.0, 1)
    radii = np.linalg.norm(get_points(field) - 4, axis=-1)
    expected = rate * np.exp(-(radii - 1)) / (4 * math.pi * radii * (1 + 1 / decay_length))
    is_compared = (radii > 1.6) & (radii < 2.5)
    assert field.values[is_compared] == pytest.approx(expected[is_compared], rel=0.1)
    assert field.total_amount == pytest.approx(rate, rel=1e-11)
    assert not field.values[radii < 1].any()


@pytest.mark.parametrize("solids", [(), (sw.Polygon([(-1, 0.8), (5, 0.8), (5, 2), (-1, 2)]),)])
@pytest.mark.parametrize(
    ("edges", "profile"),
    [
        ((2.0, 0.5), lambda x: (2 * np.sinh(4 - x) + 0.5 * np.sinh(x)) / np.sinh(4)),
        ((2.0, "no-flux"), lambda x: 2 * np.cosh(4 - x) / np.cosh(4)),
        (("no-flux", 2.0), lambda x: 2 * np.cosh(x) / np.cosh(4)),
    ],
)
def test_held_edges_give_hyperbolic_profiles(edges, profile, solids):
    field = sw.ChemicalField((80, 5), 0.7, 0.7, edges=[edges, "no-flux"])
    evolve(field, sw.Domain(4, 1, edges="sliding", solids=solids), 60.0, 3)
    for x in (0.0, 0.01, 1.234, 4.0):
        assert field.value(sw.Vec(x, 0.3), 0.0) == pytest.approx(profile(x), rel=2e-3)
        slope = (profile(x + 1e-6) - profile(x - 1e-6)) / 2e-6
        assert field.gradient(sw.Vec(x, 0.3), 0.0) == pytest.approx((slope, 0, 0), 0.04, 1e-3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.integers(1, 7), min_size=2, max_size=3),
    log_dt=st.floats(-4, 12),
    edge=st.sampled_from(["periodic", "sliding"]),
    diffusivity=st.sampled_from([0.0, 0.01, 1.0]),
    has_solid=st.booleans(),
    speed=st.sampled_from([0.0, 3.0]),
)
def test_amount_is_conserved_and_values_stay_bounded_for_any_step(
    shape, log_dt, edge, diffusivity, has_solid, speed
):
    dims, dt = len(shape), 10**log_dt
    initial = np.random.default_rng(0).random(shape) ** 20
    field = sw.ChemicalField(shape, diffusivity, initial=initial)
    solids = [sw.Ball([1.5] * dims, 0.9)] * has_solid
    flow = sw.FunctionFlow(get_swirl, speed=speed / dt) if speed else None
    model = evolve(field, sw.Domain(*[5] * dims, edges=edge, solids=solids), dt, 1, flow)
    model.restart()
    total = field.total_amount
    model.advance(3)
    assert field.total_amount == pytest.approx(total, rel=1e-12)
    assert 0 <= field.values.min() <= field.values.max() <= initial.max() * (1 + 1e-6)


def get_swirl(position, time, speed):
    return sw.Vec(1 + math.sin(position.y + position.x), math.cos(position.x)) * speed


@pytest.mark.parametrize("dims", [2, 3])
def test_iterative_solver_agrees_with_factorisation(dims, monkeypatch):
    results = []
    for limit in (10**6, 0):
        monkeypatch.setitem(diffusion.MAX_FACTORED_CELL_COUNTS, dims, limit)
        field = sw.ChemicalField((12,) * dims, 1.0, sources=[([0.5] * dims, 1.0)])
        evolve(field, sw.Periodic(*[4] * dims, solids=[sw.Ball([2] * dims, 1)]), 6.0, 2)
        assert field.total_amount == pytest.approx(6.0, rel=1e-12)
        results.append(field.values)
    assert results[0] == pytest.approx(results[1], rel=1e-10)


@pytest.mark.parametrize("factored_count", [0, 1000])
def test_very_long_step_levels_each_compartment(factored_count, monkeypatch):
    monkeypatch.setitem(diffusion.MAX_FACTORED_CELL_COUNTS, 2, factored_count)
    wall = sw.Polygon([(1.99, 0), (2.01, 0), (2.01, 2), (1.99, 2)])
    field = sw.ChemicalField((16, 8), 1.0, 0, lambda p: p.x, edges=[("no-flux", 7.0), "no-flux"])
    model = evolve(field, sw.Domain(4, 2, edges="sliding", solids=[wall]), 1e11, 1)
    assert field.values[:8].mean() == pytest.approx(1, rel=1e-14)
    assert field.values == pytest.approx(np.repeat([1, 7], 64).reshape(16, 8), rel=1e-4)
    model.dt = 1e13
    with pytest.raises(sw.InputError, match=r"product must be at most 6\.25e\+11"):
        model.step()


def test_flow_round_a_solid_keeps_a_uniform_concentration_uniform():
    field = sw.ChemicalField((24, 24), 0.0, initial=1.0)
    domain = sw.Periodic(6, 6, solids=[sw.Ball((3, 3), 1)])
    evolve(field, domain, 3.0, 3, sw.FunctionFlow(get_uniform_velocity, u=1.0, v=0.3))
    assert field.values[field.is_fluid] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("inlet", "expected"), [("open", 0.0), (0.4, 0.4)])
def test_flow_through_open_edges_replaces_the_contents(inlet, expected):
    field = sw.ChemicalField((20, 4), 0.0, initial=1.0, edges=[(inlet, "open"), "no-flux"])
    flow = sw.FunctionFlow(get_uniform_velocity, u=1.0, v=0.0)
    model = evolve(field, sw.Domain(4, 1, edges=("absorbing", "sliding")), 1.0, 1, flow)
    assert field.total_amount == pytest.approx(4 - (1 - expected), rel=1e-9)
    model.advance(9)
    assert field.values == pytest.approx(expected, abs=1e-6)


def test_unsteady_flow_moves_the_centroid_by_its_integral():
    field = sw.ChemicalField((60, 4), 0.0, initial=lambda p: math.exp(-4 * (p.x - 3) ** 2))
    flow = sw.FunctionFlow(lambda position, time: sw.Vec(math.sin(time), 0))
    evolve(field, sw.Periodic(8, 1), 2.0, 40, flow)
    centroid = np.average(field.cell_centers[0], weights=field.values[:, 0])
    assert centroid == pytest.approx(3 + 1 - math.cos(2), abs=0.005)


def test_changed_coefficients_sources_and_solids_take_effect():
    field = sw.ChemicalField((8, 8), 1.0, initial=1.0, production_rate=0.5)
    model = evolve(field, sw.Periodic(2, 2), 1.0, 1)
    assert field.total_amount == pytest.approx(6)
    field.sources, field.production_rate = [((1, 1), 4.0)], lambda position: 0.25
    model.step()
    assert field.total_amount == pytest.approx(11)
    field.decay_rate = 50.0
    model.step()
    assert field.total_amount == pytest.approx(5 / 50)
    model.domain = sw.Periodic(2, 2, solids=[sw.Ball((0.3, 0.3), 0.3)])
    model.step()
    assert field.values[1, 1] == 0 < field.values[4, 4]
