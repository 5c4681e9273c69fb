from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.geometry.contact import resolve_displacement


@pytest.mark.parametrize(
    ("size", "start", "end", "expected"),
    [
        ((10, 20), (5, 19.5), (5, 0.5), (0, 1)),
        ((100, 100), (51, 51), (49, 49), (-2, -2)),
        ((100, 100), (99, 1), (1, 99), (2, -2)),
    ],
)
def test_separation_uses_the_nearest_periodic_image(size, start, end, expected):
    separation = sw.Periodic(*size).separation(sw.Vec(*start), sw.Vec(*end))
    assert separation == pytest.approx((*expected, 0))


@given(st.floats(0, 100))
def test_a_reflecting_wall_is_a_mirror_at_any_speed(speed):
    domain = sw.Domain(4, (-1, 1), edges=("open", "reflecting"))
    end, parity = domain.reflect_position(sw.Vec(9, speed))
    assert end.y == pytest.approx(np.arcsin(np.sin(speed * np.pi / 2)) * 2 / np.pi, abs=1e-7)
    assert end.x == 9
    assert parity.y * np.cos(speed * np.pi / 2) > -1e-9


def test_walls_reflect_or_absorb_swimmers():
    model = sw.SwimModel(sw.Domain(4, 4, edges=("reflecting", "absorbing")), rng=0, compile=False)
    sw.Swimmer.create_agents(model, 2, position=(2, 2), heading=[(1, 0), (0, 1)])
    end = sw.evaluate(model, 3).isel(time=-1)
    np.testing.assert_allclose(end["position"], [(3, 2), (2, 4)])
    np.testing.assert_allclose(end["heading"][0], (-1, 0))
    assert end["outcome"].values.tolist() == [3, 2]  # out of time, lost
    assert end["duration"][1] == pytest.approx(2, abs=1e-8)


point = st.builds(sw.Vec, *[st.floats(-6, 6)] * 3)
BALLS = [sw.Ball((0, 0, 0), 2), sw.Ball((3, 0, 0), 1.5)]


@given(point, point, st.floats(0, 100), st.booleans())
def test_no_displacement_enters_or_crosses_a_solid(start, direction, length, is_brownian):
    domain = sw.Domain(*[(-7, 7)] * 3, edges=("open", "reflecting", "open"), solids=BALLS)
    vertices = []

    def record_contact(position, displacement, time):
        vertices.append(position)
        return domain.find_first_contact(position, displacement, time)

    if not domain.blocks(start):
        obstacle = SimpleNamespace(find_first_contact=record_contact)
        end = resolve_displacement(obstacle, start, direction * length, 0.0, is_brownian)[0]
        path = np.linspace(vertices, [*vertices[1:], end], 500)
        assert not domain.blocks(end)
        for ball in BALLS:
            distances = np.linalg.norm(path - np.array(ball.center), axis=-1)
            assert distances.min() > ball.radius - 1e-9


def test_a_swimmer_slides_around_a_disc_as_in_the_closed_form():
    """With its heading fixed along x, its angle from the stagnation point grows as v sin θ / R."""
    domain = sw.Domain((-3, 3), (-3, 3), solids=[sw.Ball((0, 0), 1)])
    model = sw.SwimModel(domain, dt=0.002, rng=0, compile=False)
    swimmer = sw.Swimmer(model, position=(-np.cos(0.1) - 1e-12, np.sin(0.1)), heading=(1, 0))
    model.advance(1000)
    angle = 2 * np.arctan(np.tan(0.05) * np.exp(2))
    assert swimmer.position[:2] == pytest.approx((-np.cos(angle), np.sin(angle)), abs=3e-3)


def test_fast_swimmers_stay_out_of_solids_across_periodic_edges():
    model = sw.SwimModel(sw.Periodic(5, 5, solids=[sw.Ball((0, 0), 1.5)]), dt=0.1, rng=0)
    sw.Swimmer.create_agents(model, 64, speed=300, diffusivity=5, rotational_diffusivity=1)
    position = sw.record(model, 5)["position"].values
    distance = np.linalg.norm((position + 2.5) % 5 - 2.5, axis=-1)
    assert 1.5 <= distance.min() < 1.51
    assert np.abs(position[-1] - position[0]).mean() > 50


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sw.Domain(1), "2 or 3 extents"),
        (lambda: sw.Domain(1, -2), "length > 0"),
        (lambda: sw.Domain(1, float("nan")), "length > 0"),
        (lambda: sw.Domain(1, 1, edges="reflect"), "Did you mean 'reflecting'"),
        (lambda: sw.Domain(1, 1, solids=[sw.Ball((0, 0, 1), 1)]), "must be 2D"),
        (
            lambda: sw.Swimmer(sw.SwimModel(sw.Domain(5, 5, 5, solids=BALLS)), position=(1, 0, 0)),
            "inside a solid",
        ),
    ],
)
def test_invalid_domains_raise_input_error(make, message):
    with pytest.raises(sw.InputError, match=message):
        make()
