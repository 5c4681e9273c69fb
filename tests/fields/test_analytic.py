import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw


class Swirl(sw.Flow):
    """A user's flow, with no derivatives."""

    rate: float = 1.5

    def velocity(self, position, time):
        return sw.Vec(-position.y, position.x) * self.rate


class Doubled(sw.TaylorGreen):
    def velocity(self, position, time):
        return super().velocity(position, time) * 2


FLOWS = [
    sw.TaylorGreen(u0=2),
    sw.PerturbedTaylorGreen(beta=0.3),
    sw.UnsteadyTaylorGreen(),
    sw.Shear(rate=0.7),
    sw.Poiseuille(speed=2, half_width=3),
    sw.ABCFlow(a=1, b=0.7, c=0.4),
    Swirl(),
    Doubled(),
    sw.FunctionFlow(lambda p, t, k=2.0: (math.sin(k * p.y + t), 0.0)),
    0.5 * sw.TaylorGreen() - Swirl(),
]
SCALARS = [
    sw.PointSource(center=(9, 9, 9)),
    sw.GaussianSource(width=3, center=(1, 2)),
    sw.LinearGradient(slope=(1, 2, 3)),
    sw.FunctionField(lambda p, t, a: a * p.x * p.y, a=3),
    sw.LinearGradient() + 2 * sw.GaussianSource(),
]
points = st.builds(sw.Vec, *[st.floats(-7, 7)] * 3)


def compute_jacobian(field, point, time, h=1e-3):
    """By fourth-order differences: rows are directions."""

    def get_value(offset):
        return np.array(field.value(sw.Vec(*(np.array(point) + offset)), time))

    return np.array(
        [
            8 * (get_value(e) - get_value(-e)) - get_value(2 * e) + get_value(-2 * e)
            for e in h * np.eye(3)
        ]
    ) / (12 * h)


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: type(flow).__name__)
@given(point=points, time=st.floats(0, 20))
def test_every_flow_is_incompressible_and_its_vorticity_is_its_curl(flow, point, time):
    d = compute_jacobian(flow, point, time)
    assert np.trace(d) == pytest.approx(0, abs=1e-8)
    curl = d[1, 2] - d[2, 1], d[2, 0] - d[0, 2], d[0, 1] - d[1, 0]
    assert flow.vorticity(point, time) == pytest.approx(curl, abs=1e-7)


@pytest.mark.parametrize("field", SCALARS, ids=lambda field: type(field).__name__)
@given(point=points)
def test_gradients(field, point):
    assert field.gradient(point, 0.0) == pytest.approx(
        compute_jacobian(field, point, 0.0), abs=1e-6
    )


@given(points)
def test_the_papers_formulas(p):
    taylor_green = sw.Vec(-math.cos(p.x) * math.sin(p.y), math.sin(p.x) * math.cos(p.y)) / 2
    assert sw.TaylorGreen().velocity(p, 0) == pytest.approx(taylor_green)
    first = -math.cos(p.x) * math.cos(p.y)
    second = -math.cos(2 * (p.x - 3.35)) * math.cos(2 * (p.y - 1.83))
    vorticity = sw.PerturbedTaylorGreen(beta=0.3).vorticity(p, 0).z
    assert -vorticity == pytest.approx(0.3 * first + 0.7 * second, abs=1e-12)
    moved = p - sw.Vec(0.5 * math.sin(1.5))
    assert sw.UnsteadyTaylorGreen().velocity(p, 3) == sw.TaylorGreen().velocity(moved, 0)


def test_derivatives_suit_a_domain_measured_in_metres():
    flow = sw.FunctionFlow(lambda p, t: (1e-6 * math.sin(p.y / 1e-6), 0.0))
    sw.SwimModel(sw.Domain(1e-5, 1e-5), {"flow": flow})
    assert flow.vorticity(sw.Vec(), 0).z == pytest.approx(-1, rel=1e-8)


def test_compiled_sampling_agrees_with_python():
    points = np.random.default_rng(0).uniform(-3, 3, (20, 2))
    field = FLOWS[-1] + FLOWS[-2] + FLOWS[-3]
    compiled, interpreted = (sw.sample(field, points, 1.0, compiled=c) for c in (True, False))
    np.testing.assert_allclose(compiled, interpreted, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sw.TaylorGreen() + sw.PointSource(), "add flows to flows"),
        (lambda: sw.PerturbedTaylorGreen(beta=2), "≥ 0 and ≤ 1"),
        (lambda: sw.TaylorGreen(u=1), "Did you mean 'u0'"),
        (lambda: sw.FunctionField(lambda x: x), r"takes \(position, time\)"),
        (lambda: sw.SwimModel(sw.Domain(1, 1), {"f": math.sin}), "FunctionField"),
        (lambda: sw.SwimModel(sw.Domain(1, 1), {"f": sw.ABCFlow()}), "is 3D"),
        (
            lambda: sw.SwimModel(sw.Domain(1, 1), {"f": sw.FunctionField(lambda p, t: "1")}),
            "number",
        ),
    ],
)
def test_invalid_fields_raise_input_error(make, message):
    with pytest.raises(sw.InputError, match=message):
        make()
