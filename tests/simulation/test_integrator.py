"""Motion against closed forms and SciPy's integrator."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import abm_swim as sw

NO_NOISE = {"diffusivity": 0, "rotational_diffusivity": 0}
SOLVER_OPTIONS = {"rtol": 1e-11, "atol": 1e-11, "method": "DOP853"}


def make_sperm_model(dims, dt=None, compile=False, **fields):
    fields["attractant"] = sw.PointSource()
    return sw.SwimModel(sw.Domain(*[600] * dims), fields, dt=dt, rng=0, compile=compile)


@given(st.floats(0.001, 0.2), st.floats(-0.1, 0.1), st.sampled_from([2, 3]))
def test_sperm_follow_exact_circles_and_helices_in_single_steps(curvature, torsion, dims):
    model = make_sperm_model(dims)
    sperm = sw.Sperm(
        model, base_curvature=curvature, base_torsion=torsion, learner=sw.FixedPolicy("keep")
    )
    start, t, n, b = sperm.position, sperm.heading, sperm.normal, sperm.binormal
    model.advance(3)
    torsion, length = torsion * (dims == 3), 120 * 1.5
    rate = math.hypot(curvature, torsion)
    axis, across = (t * torsion + b * curvature) / rate, (t * curvature - b * torsion) / rate
    circle = across * math.sin(rate * length) + n * (1 - math.cos(rate * length))
    expected = start + axis * (length * torsion / rate) + circle * (curvature / rate**2)
    assert sperm.position == pytest.approx(expected, abs=1e-9)
    assert model.swimmer_steps == 3


@pytest.mark.parametrize("dims", [2, 3])
def test_diffusion_rotational_decorrelation_and_uniform_headings(dims):
    model = sw.SwimModel(sw.Domain(*[1] * dims), dt=0.1, rng=0)
    sw.Swimmer.create_agents(model, 20_000, speed=0, diffusivity=2, rotational_diffusivity=1)
    tracks = sw.record(model, 0.5, every=0.5)
    displacement, (first, last) = (
        tracks["position"].diff("time")[0].values,
        tracks["heading"].values,
    )
    for values, expected in [
        *[(displacement[:, axis] ** 2, 2 * 2 * 0.5) for axis in range(dims)],
        ((first * last).sum(axis=1), math.exp(-0.5 * (dims - 1))),
        (first[:, -1] ** 4, 3 / 8 if dims == 2 else 1 / 5),
        (displacement[:, 0] * displacement[:, 1], 0),
    ]:
        estimate = sw.mean(values)
        assert estimate.value == pytest.approx(expected, abs=4 * estimate.error)
    np.testing.assert_allclose(np.linalg.norm(last, axis=1), 1, atol=1e-12)
    assert model.populations[0].compilation.get_kernel().vectorised("integrate_substep")


def make_gyrotaxis_rates(flow, up):
    def get_rates(time, state):
        at, p = sw.Vec(*state[:3]), state[3:]
        turn = (up - (up @ p) * p) / 2 + np.cross(flow.vorticity(at, time), p) / 2
        return np.concatenate([np.array(flow.velocity(at, time)) + 0.3 * p, turn])

    return get_rates


@pytest.mark.parametrize(
    ("dims", "flow"),
    [(2, sw.TaylorGreen()), (2, sw.UnsteadyTaylorGreen()), (3, 0.3 * sw.ABCFlow()), (3, None)],
)
def test_the_integrator_is_of_second_order(dims, flow):
    errors = []
    for dt in (0.05, 0.025):
        model = sw.SwimModel(
            sw.Domain(*[6] * dims), {"flow": flow} if flow else {}, dt=dt, rng=0, compile=False
        )
        swimmer = sw.GyrotacticSwimmer(model, learner=sw.FixedPolicy("up"), **NO_NOISE)
        rates = make_gyrotaxis_rates(model.fields.flow, np.eye(3)[dims - 1])
        exact = solve_ivp(rates, (0, 4), [*swimmer.position, *swimmer.heading], **SOLVER_OPTIONS).y[
            :, -1
        ]
        model.advance(round(4 / dt))
        errors.append(np.linalg.norm(exact - [*swimmer.position, *swimmer.heading]))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)
    assert errors[1] < 1e-3


def test_any_flow_advects_and_rotates_the_sperm():
    model = make_sperm_model(2, flow=sw.FunctionFlow(lambda p, t: (2.0 * p.y, 0.0)))
    sperm = sw.Sperm(model, position=(0, 10), heading=(1, 0), learner=sw.FixedPolicy("keep"))
    model.advance(4)

    def get_rates(time, s):
        return 2 * s[1] + 120 * math.cos(s[2]), 120 * math.sin(s[2]), 120 * 0.03 - 1

    x, y, angle = solve_ivp(get_rates, (0, 2), [0, 10, 0], **SOLVER_OPTIONS).y[:, -1]
    assert sperm.position[:2] == pytest.approx((x, y), abs=0.5)  # of a path of 240
    assert sperm.heading[:2] == pytest.approx((math.cos(angle), math.sin(angle)), abs=1e-4)


def test_friedrich_julicher_against_a_separate_integrator():
    model = make_sperm_model(2)
    sperm = sw.FriedrichJulicherSperm(model, position=(180, -180), heading=(1, 0))
    model.advance(20)

    def get_rates(time, s):
        x, y, angle, a, p = s
        turn, c = 120 * (0.03 + 0.025 * (a - 1)), 10 / math.hypot(x, y)
        return (
            120 * math.cos(angle),
            120 * math.sin(angle),
            turn,
            (p * c - a) / 0.14,
            p * (1 - a) / 0.725,
        )

    exact = solve_ivp(
        get_rates, (0, 10), [180, -180, 0, 1, math.hypot(18, 18)], **SOLVER_OPTIONS
    ).y[:, -1]
    assert sperm.position[:2] == pytest.approx(exact[:2], abs=0.05)
    assert sperm.activity == pytest.approx(exact[3], abs=1e-3)


@pytest.mark.parametrize("cls", [sw.Sperm, sw.FriedrichJulicherSperm])
def test_a_swimmer_exactly_on_the_source_stays_finite(cls):
    model = make_sperm_model(2)
    swimmer = cls(model, position=(0, 0))
    model.advance(6)
    assert 0 < swimmer.position.norm() <= 3 * 120


def test_the_sperms_noises_have_the_stated_sizes():
    model = make_sperm_model(2)
    noises = {"binding_rate": 1e4, "curvature_noise": 0.005}
    sw.Sperm.create_agents(model, 2000, position=(500, 0), learner=sw.FixedPolicy("keep"), **noises)
    model.advance(0)
    for name, mean, deviation in [
        ("concentration", 0.02, math.sqrt(2e-6)),
        ("curvature", 0.03, 0.005),
    ]:
        values = (np.array(model.agents.get(name)) - mean) / deviation
        assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [sw.GyrotacticSwimmer, sw.Sperm, sw.FriedrichJulicherSperm])
@pytest.mark.parametrize("dims", [2, 3])
def test_every_swimmer_is_vectorised_in_every_analytic_field(cls, dims):
    cells = sw.TaylorGreen() + sw.UnsteadyTaylorGreen() + sw.PerturbedTaylorGreen()
    fields = {
        "attractant": sw.PointSource() + sw.GaussianSource() + sw.LinearGradient(),
        "flow": (cells if dims == 2 else sw.ABCFlow()) + sw.Shear() + 2 * sw.Poiseuille(),
    }
    solids = [sw.Ball(radius=1)] if cls is sw.Sperm else []
    model = sw.SwimModel(sw.Domain(*[10] * dims, edges="reflecting", solids=solids), fields, rng=0)
    cls(model)
    assert model.compiled and model.populations[0].compilation.get_kernel().vectorised(
        "integrate_substep"
    )
