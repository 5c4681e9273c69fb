"""Swimmers in gridded fields."""

import math

import numpy as np
import pytest

import abm_swim as sw

X = np.linspace(0, 20, 21)
XX, YY = np.meshgrid(X, X)
ONES = np.ones_like(XX)


def make_tracer_model(flow, position, **options):
    model = sw.SwimModel(flow.domain, {"flow": flow}, rng=0, compile=False, **options)
    sw.Swimmer(model, speed=0.0, position=position)
    return model


def test_one_centimetre_a_second_moves_a_tracer_ten_millimetres(tmp_path):
    rows = [f"{x};{y};1,0;0" for x in X for y in (0, 1)]
    text = "\n".join(["x [mm];y [mm];u [cm/s];v [cm/s]", *rows]).replace(".", ",")
    (tmp_path / "flow.csv").write_text(text)
    tracks = sw.evaluate(make_tracer_model(sw.GriddedFlow(tmp_path / "flow.csv"), (2, 0.5)), 1.0)
    np.testing.assert_allclose(tracks["position"][-1, 0], (12, 0.5))


@pytest.mark.parametrize(("speed", "end_time"), [(10.0, 0.45), (0.1, 2.0)])
def test_the_episode_ends_at_the_edge_or_after_the_last_frame(speed, end_time):
    u = np.stack([ONES, ONES]) * speed
    flow = sw.GriddedFlow.from_arrays(X, X, u, 0 * u, t=[0, 2])
    model = make_tracer_model(flow, (15.5, 5))
    tracks = sw.evaluate(model, 5.0)
    assert "2: lost" in tracks["outcome"].attrs["meanings"] and tracks["outcome"].item() == 2
    assert model.agents.get("episode")[0].end_time == pytest.approx(end_time, abs=1e-5)


def test_a_flow_that_starts_from_rest_is_resolved():
    rotation_rate = np.array([0, 20.0])[:, None, None]
    flow = sw.GriddedFlow.from_arrays(
        X, X, rotation_rate * (10 - YY), rotation_rate * (XX - 10), t=[0, 1]
    )
    end = sw.evaluate(make_tracer_model(flow, (13, 10)), 1.0)["position"][-1, 0]
    np.testing.assert_allclose(end, (10 + 3 * math.cos(10), 10 + 3 * math.sin(10)), atol=0.05)


@pytest.mark.slow
def test_fast_swimmers_never_enter_or_cross_a_block_of_nan():
    u = np.where((XX == 12) | ((abs(XX - 8) < 3) & (abs(YY - 10) < 3)), np.nan, 1.0)
    flow = sw.GriddedFlow.from_arrays(X, X, u, 0 * u, edges="wall")
    model = sw.SwimModel(flow.domain, {"flow": flow}, rng=0, threads=1)
    speeds = np.geomspace(1, 1000, 64)
    sw.Swimmer.create_agents(
        model, 64, speed=speeds, position=(2, 10), heading=(1, 0), rotational_diffusivity=0.2
    )
    x, y = np.moveaxis(sw.evaluate(model, 20.0)["position"].values, -1, 0)
    assert model.compiled and np.isfinite(x + y).all()
    assert not ((abs(x - 8) <= 2) & (abs(y - 10) <= 2)).any()  # the hull of the solid nodes
    assert 11.4 < x.max() < 11.5 and min(x.min(), y.min()) > -1e-5 and y.max() < 20 + 1e-5


@pytest.mark.slow
def test_naive_swimmers_climb_through_gridded_vortices_as_through_analytic_ones():
    x = np.arange(256) * math.tau / 256
    u, v = -0.5 * np.outer(np.sin(x), np.cos(x)), 0.5 * np.outer(np.cos(x), np.sin(x))
    heights_gained = []
    for flow in (sw.TaylorGreen(), sw.GriddedFlow.from_arrays(x, x, u, v, edges="periodic")):
        model = sw.SwimModel(sw.Periodic(math.tau, math.tau), {"flow": flow}, rng=0, threads=1)
        sw.GyrotacticSwimmer.create_agents(model, 256, speed=1.0, learner=sw.FixedPolicy("up"))
        heights_gained.append(sw.evaluate(model, 200.0, every=200.0)["reward"].mean().item())
    assert heights_gained[0] > 30 and heights_gained[1] == pytest.approx(
        heights_gained[0], rel=0.02
    )
    assert model.populations[0].compilation.get_kernel().vectorised("integrate_substep")


class GradientFollower(sw.Swimmer):
    food: sw.Field

    def velocity(self):
        return self.gradient(self.food) * self.sample(self.food)


@pytest.mark.slow
def test_summed_unsteady_3d_fields_run_compiled_as_in_python():
    rng, axis = np.random.default_rng(0), np.arange(5.0)
    u, v, w, food = rng.normal(size=(4, 3, 5, 5, 5))
    u[:, :2, :2, :2] = np.nan
    options = {"z": axis, "t": [0, 0.2, 0.4], "edges": "periodic", "after": "loop"}
    flow = sw.GriddedFlow.from_arrays(axis, axis, u, v, w=w, **options)
    fields = {
        "flow": 0.5 * flow + sw.Shear(rate=0.1),
        "food": sw.GriddedField.from_arrays(axis, axis, food, **options) + sw.LinearGradient(),
    }
    tracks = []
    for compiled in (True, False):
        model = sw.SwimModel(flow.domain, fields, rng=0, compile=compiled)
        GradientFollower.create_agents(model, 4)
        tracks.append(sw.evaluate(model, 1.0)["position"].values)
        assert model.compiled == compiled
    assert np.ptp(tracks[0], axis=0).min() > 0.01
    np.testing.assert_allclose(*tracks, atol=1e-8)
