"""Stokes flow round a sphere, and Hele-Shaw flow round any solids."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw

BALL = sw.Ball((1, -2, 0.5), 2)
STREAM = sw.Vec(0.3, -0.2, 0.1)


@given(st.integers(0, 10**6), st.booleans())
def test_stokes_flow_solves_its_equations_and_boundary_conditions(seed, rotates):
    rng = np.random.default_rng(seed)
    flow = sw.StokesFlow(BALL, stream=STREAM, shear_rate=0.7, rotates=rotates)
    direction, axes = sw.Vec(*rng.normal(size=3)).unit(), [sw.Vec(*axis) for axis in np.eye(3)]
    surface_velocity = sw.Vec(0, 0, -0.35 * rotates).cross(direction * 2)
    assert flow.velocity(BALL.center + direction * 2, 0) == pytest.approx(surface_velocity)
    far_velocity = STREAM + sw.Vec(0.7e6 * direction.y)
    assert flow.velocity(BALL.center + direction * 1e6, 0) == pytest.approx(far_velocity, abs=1e-5)

    point = BALL.center + direction * rng.uniform(2.1, 6)
    gradient = np.array(flow.velocity_gradient(point, 0))
    differences = [sw.Field.derivative(flow, point, 0, axis) for axis in axes]
    np.testing.assert_allclose(gradient, np.transpose(differences), atol=1e-8)
    assert np.trace(gradient) == pytest.approx(0, abs=1e-12)
    # The curl of the Stokes equation: the vorticity is harmonic.
    neighbors = [flow.vorticity(point + axis * step, 0) for axis in axes for step in (-1e-3, 1e-3)]
    laplacian = (np.sum(neighbors, axis=0) - 6 * np.array(flow.vorticity(point, 0))) / 1e-6
    np.testing.assert_allclose(laplacian, 0, atol=1e-5)


def get_flux(flow, x, low, high):
    y = low + (np.arange(1000) + 0.5) / 1000 * (high - low)
    points = [sw.Vec(x, value) for value in y.tolist()]
    speeds = [0 if flow.domain.blocks(point) else flow.velocity(point, 0).x for point in points]
    return np.mean(speeds) * (high - low)


def make_rectangle(left, right, bottom, top):
    return sw.Polygon([(left, bottom), (left, top), (right, top), (right, bottom)])


def test_hele_shaw_flow_past_a_cylinder_is_the_potential_flow():
    flow = sw.HeleShawFlow(sw.Domain((-8, 8), (-8, 8), solids=[sw.Ball((0, 0), 1)]))
    stream = 1 / (1 - math.pi / 16**2)  # the box acts as a square lattice of cylinders
    for radius, tolerance in ((1.03, 0.08), (1.2, 0.02), (2, 0.005)):
        z = radius * np.exp(1j * np.linspace(0, math.tau, 50))
        velocity = sw.sample(flow, np.column_stack([z.real, z.imag]))[0]
        errors = velocity[:, 0] - 1j * velocity[:, 1] - stream * (1 - 1 / z**2)
        assert np.sqrt(np.mean(abs(errors) ** 2)) < tolerance
    z = 1.2 + 0.9j
    x_row, y_row, _ = flow.velocity_gradient(sw.Vec(z.real, z.imag), 0)
    assert complex(x_row.x, -x_row.y) == pytest.approx(2 * stream / z**3, rel=0.03)
    assert x_row.y == y_row.x


@pytest.mark.parametrize("edges", ["sliding", "periodic", ("periodic", "sliding")])
def test_hele_shaw_flux_is_the_same_through_every_section(edges):
    solids = [sw.Ball((1, 0.3), 0.6), sw.Polygon([(2, 1), (3.5, 0.6), (2.8, 1.2), (3, 2.2)])]
    flow = sw.HeleShawFlow(sw.Domain(4, 2, edges=edges, solids=solids), speed=3, cell_size=0.025)
    assert flow.flow_rate == pytest.approx(6)
    fluxes = [get_flux(flow, x, 0, 2) for x in np.linspace(0, 4, 12)]
    np.testing.assert_allclose(fluxes, 6, rtol=0.015)


def test_a_wall_that_is_thinner_than_a_cell_does_not_leak():
    wall = sw.Polygon([(1, -1), (1.001, -1), (2.001, 1.5), (2, 1.5)])
    flow = sw.HeleShawFlow(sw.Domain(4, 2, solids=[wall]), "right", "left", cell_size=0.02)
    assert get_flux(flow, 2.2, 0, 2) == pytest.approx(-2, rel=0.01)
    assert get_flux(flow, 1.8, 0, 1) == pytest.approx(0, abs=0.02)  # from the floor to the wall


def test_openings_can_be_parts_of_any_side():
    domain = sw.Domain(4, 2, solids=[make_rectangle(1.9, 2.1, 0.5, 2)])
    flow = sw.HeleShawFlow(domain, ("top", 0.5, 1), ("top", 3, 4), speed=2, cell_size=0.025)
    assert flow.flow_rate == pytest.approx(1)
    assert get_flux(flow, 2, 0, 2) == pytest.approx(1, rel=0.01)
    assert flow.velocity(sw.Vec(0.75, 2), 0).y < 0 < flow.velocity(sw.Vec(3.5, 2), 0).y


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"solids": [make_rectangle(1, 1.001, -1, 3)]}, (), "No fluid path"),
        ({"solids": [make_rectangle(1, 2, 0, 2)], "edges": ("periodic", "open")}, (), "No fluid"),
        ({"solids": [make_rectangle(-1, 5, -1, 3)]}, (), "No fluid path"),
        ({}, ("left", "left"), "overlap"),
        ({}, ("lft",), "inlet 'lft'"),
        ({}, (("left", 1),), r"must be a side, or \(side, low, high\)"),
        ({"edges": "periodic"}, ("left", "top"), "periodic edge"),
    ],
)
def test_invalid_openings_raise_input_error(options, arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.HeleShawFlow(sw.Domain(4, 2, **options), *arguments, cell_size=0.1)
