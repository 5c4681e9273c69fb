"""Jeffery's rotation of spheroids, and the velocity gradients that drive it."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import abm_swim as sw
from abm_swim.simulation.integrator import evaluate_sphere_rates

AXIS = np.linspace(-4, 4, 5)
LINEAR_GRADIENT = np.array([[0.3, 0.9, -0.2], [-0.1, 0.2, 0.4], [0.5, 0.0, -0.5]])


def make_linear_grid(dims):
    coordinates = np.meshgrid(*[AXIS] * dims, indexing="ij")[::-1]
    u, v, *w = np.tensordot(LINEAR_GRADIENT[:dims, :dims], coordinates, 1)
    return sw.GriddedFlow.from_arrays(AXIS, AXIS, u, v, **{"z": AXIS, "w": w[0]} if w else {})


def make_model(flow, dims=2, compile=False):
    return sw.SwimModel(sw.Domain(*[(-4, 4)] * dims), {"flow": flow}, rng=0, compile=compile)


@pytest.mark.parametrize(("dims", "rate"), [(2, 1), (2, 0.79), (2, 6), (3, 0.79)])
def test_the_period_in_shear_is_jefferys_at_the_default_dt(dims, rate):
    ratios = np.array([0.1, 0.5, 1, 1.5, 2, 3, 5, 20])
    model = make_model(sw.Shear(rate=rate), dims, compile=True)
    start = {"position": (0, 0, 0)[:dims], "heading": (0.6, 0.5, 0.6)[:dims]}
    sw.Swimmer.create_agents(model, len(ratios), speed=0, aspect_ratio=ratios, **start)
    tracks = sw.record(model, round(1500 / rate, -1), every=0.1)
    for ratio, y in zip(ratios, tracks["heading"].values[..., 1].T, strict=True):
        rows = np.flatnonzero((y[:-1] > 0) & (y[1:] <= 0))
        times = 0.1 * (rows + y[rows] / (y[rows] - y[rows + 1]))
        assert np.diff(times).mean() == pytest.approx(math.tau * (ratio + 1 / ratio) / rate, 1e-3)


@pytest.mark.parametrize("dims", [2, 3])
def test_a_spheroid_in_a_gridded_flow_follows_jefferys_equation(dims):
    gradient, heading = LINEAR_GRADIENT[:dims, :dims], np.full(dims, dims**-0.5)
    model = make_model(make_linear_grid(dims), dims)
    swimmer = sw.Swimmer(model, position=[0] * dims, heading=heading, speed=0, aspect_ratio=3)
    np.testing.assert_allclose(
        np.array(swimmer.velocity_gradient)[:dims, :dims], gradient, 0, 1e-12
    )
    model.advance(30)
    strain, spin = (gradient + gradient.T) / 2, (gradient - gradient.T) / 2

    def compute_rate(time, p):
        return spin @ p + 0.8 * (strain @ p - (p @ strain @ p) * p)

    expected = solve_ivp(compute_rate, (0, 3), heading, rtol=1e-9).y[:, -1]
    np.testing.assert_allclose(swimmer.heading[:dims], expected, atol=1e-3)


class DoubledShear(sw.Shear):
    def velocity(self, position, time):
        return sw.Vec(2 * position.y)


@pytest.mark.parametrize(
    "flow",
    [
        sw.TaylorGreen(u0=2),
        sw.UnsteadyTaylorGreen(),
        sw.PerturbedTaylorGreen(beta=0.3, u0=2),
        sw.Poiseuille(speed=2, half_width=3),
        sw.ABCFlow(a=1, b=2, c=3),
        sw.Shear(rate=3) - 0.5 * sw.TaylorGreen(),
        DoubledShear(),
    ],
    ids=lambda flow: type(flow).__name__,
)
def test_the_velocity_gradient_equals_finite_differences(flow):
    point = sw.Vec(0.3, 1.1, -0.7)
    columns = [sw.Field.derivative(flow, point, 0.9, sw.Vec(*axis)) for axis in np.eye(3)]
    np.testing.assert_allclose(flow.velocity_gradient(point, 0.9), np.transpose(columns), atol=1e-8)


def get_angle_after_shear(cls, later=None, **values):
    model = make_model(sw.Shear())
    swimmer = cls(model, position=(0, 0), heading=(1, 0), speed=0, **values)
    model.advance(0 if later is None else 1)
    if later:
        assert model._evaluate_rates is evaluate_sphere_rates
        swimmer.heading, swimmer.aspect_ratio = sw.Vec(1, 0), later
    model.advance(10)
    return swimmer.heading_angle


class Rod(sw.Swimmer):
    aspect_ratio = 4.0


class GrowingRod(sw.Swimmer):
    def start(self):
        self.aspect_ratio = 4.0


class MeasuredRod(sw.Swimmer):
    @property
    def aspect_ratio(self):
        return 4.0


def test_the_aspect_ratio_applies_wherever_it_is_set():
    angles = [get_angle_after_shear(cls) for cls in (Rod, GrowingRod, MeasuredRod)]
    angles.append(get_angle_after_shear(sw.Swimmer, later=4.0))
    assert angles == pytest.approx([-math.atan(math.tan(1 / 4.25) / 4)] * 4, rel=1e-3)


def test_a_class_with_its_own_aspect_ratio_keeps_its_rotation():
    with pytest.warns(UserWarning, match="aspect_ratio for its own use"):

        class OwnRod(sw.Swimmer):
            aspect_ratio: float = 4.0

            def turning(self):
                return sw.Vec(0, 0, 0.1 * self.aspect_ratio)

    assert get_angle_after_shear(OwnRod) == pytest.approx(0.4 - 0.5)


def test_a_flow_can_have_its_own_attribute_named_velocity_gradient():
    with pytest.warns(UserWarning, match="not used as the hook"):

        class OwnShear(sw.Flow):
            velocity_gradient: float = 2.0

            def velocity(self, position, time):
                return sw.Vec(self.velocity_gradient * position.y)

    assert sw.Swimmer(make_model(OwnShear())).velocity_gradient[0].y == pytest.approx(2)


def test_the_aspect_ratio_must_be_positive():
    with pytest.raises(sw.InputError, match=r"aspect_ratio is 0, but must be .* > 0"):
        sw.Swimmer(make_model(sw.Shear()), aspect_ratio=0)
