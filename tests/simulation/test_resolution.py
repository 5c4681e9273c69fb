"""Default substeps in flows with narrow features, against SciPy's integrator."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import abm_swim as sw


class Jet(sw.Flow):
    width: float = 0.3
    offset: float = 0.0
    background_shear: float = 0.0

    def velocity(self, position, time):
        y = position.y - self.offset
        return sw.Vec(math.exp(-((y / self.width) ** 2)) + self.background_shear * y, 0)


def make_gridded_jet():
    x, y = np.linspace(-50, 50, 5), np.linspace(-50, 50, 4001)
    u = np.outer(np.exp(-((y / 0.3) ** 2)), np.ones(5))
    return sw.GriddedFlow.from_arrays(x, y, u, 0 * u)


def assert_paths_match_reference(flow, starts, speed, duration, tolerance):
    model = sw.SwimModel(sw.Domain((-50, 50), (-50, 50)), {"flow": flow}, rng=0, compile=False)
    values = {"heading": (0, 1), "speed": speed, "sensor": sw.Sensor(interval=0.5)}
    swimmers = sw.Swimmer.create_agents(model, len(starts), position=starts, **values)
    model.advance(round(duration / model.dt))

    def get_rates(time, state):
        position, angle = sw.Vec(*state[:2]), state[2]
        u, v, _ = flow.velocity(position, time)
        rotation_rate = flow.vorticity(position, time).z / 2
        return u + speed * math.cos(angle), v + speed * math.sin(angle), rotation_rate

    for swimmer, start in zip(swimmers, starts, strict=True):
        expected = solve_ivp(get_rates, (0, duration), [*start, math.pi / 2], max_step=0.004).y
        assert swimmer.position[:2] == pytest.approx(expected[:2, -1], abs=tolerance)


@pytest.mark.parametrize(
    ("make_flow", "offset"),
    [
        (Jet, 0),
        (lambda: Jet(offset=17.3), 17.3),
        (lambda: Jet(offset=-31.9, background_shear=0.1), -31.9),
        (lambda: 2 * Jet(offset=7.7) + 0.1 * sw.Shear(), 7.7),
        (make_gridded_jet, 0),
    ],
)
def test_a_narrow_jet_is_resolved(make_flow, offset):
    starts = [(0, offset - distance) for distance in (2.5, 3.1, 3.7, 4.4)]
    assert_paths_match_reference(make_flow(), starts, 5, 2, tolerance=0.01)


def test_tracers_that_a_stream_carries_across_a_jet_are_resolved():
    flow = Jet(offset=3.3) + sw.FunctionFlow(lambda position, time: (0.0, 5.0))
    assert_paths_match_reference(flow, [(0, 0), (0, 0.7)], 0, 2, tolerance=0.002)


def test_a_compact_vortex_is_resolved():
    def vortex(position, time):
        rate = 10 * math.exp(-position.dot(position) / 0.09)
        return -rate * position.y, rate * position.x

    assert_paths_match_reference(sw.FunctionFlow(vortex), [(0.1, -3), (-0.2, -3.3)], 5, 2, 0.02)


def count_substeps(flow, size):
    model = sw.SwimModel(sw.Domain(size, size), {"flow": flow}, dt=0.1, rng=0, compile=False)
    sw.GyrotacticSwimmer(model, position=(1, 1))
    model.advance(1)
    return model.swimmer_steps


def test_smooth_flows_keep_one_substep():
    def make_taylor_green_model(p, time):
        return -0.5 * math.cos(p.x) * math.sin(p.y), 0.5 * math.sin(p.x) * math.cos(p.y)

    assert count_substeps(sw.TaylorGreen(), math.tau) == 1
    assert count_substeps(sw.FunctionFlow(make_taylor_green_model), math.tau) == 1


def test_a_point_vortex_does_not_demand_unlimited_substeps():
    flow = sw.FunctionFlow(lambda p, time: (-p.y / p.dot(p), p.x / p.dot(p)))
    assert count_substeps(flow, (-5, 5)) < 10
