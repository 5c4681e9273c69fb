import math

import numpy as np
import pytest

import abm_swim as sw

navigation = sw.load_scenario("flow_navigation").module
BOX = sw.Periodic(math.tau, math.tau)


class Jets(sw.Flow):
    """Vertical jets. Nothing beats swimming up the middle of the rising one, at x = π."""

    def velocity(self, position, time):
        return sw.Vec(0.0, -math.cos(position.x))


def make_model(flow, sensor, domain=BOX):
    model = sw.SwimModel(domain, {"flow": flow}, rng=2)
    body = {
        "speed": 0.5,
        "sensor": sensor,
        "actions": navigation.build_headings(navigation.Parameters()),
    }
    navigation.Navigator.create_agents(model, 64, learner=sw.FixedPolicy("0°"), **body)
    return model


@pytest.mark.slow
def test_it_finds_the_jet_and_predicts_the_speed_in_it():
    model = make_model(Jets(), sw.PoseSensor(cells=32, headings=1))
    result = sw.ValueIteration(100).run(model)
    assert float(result["reward_rate"]) == pytest.approx(1.5, abs=1e-6)
    assert float(result["value"].mean(["y", "heading"]).idxmax()) == pytest.approx(math.pi)
    tracks = sw.evaluate(model, 60, every=30)
    assert np.allclose((tracks["height"][2] - tracks["height"][1]) / 30, 1.5, atol=0.01)


@pytest.mark.parametrize(
    ("flow", "sensor", "domain", "words"),
    [
        (sw.UnsteadyTaylorGreen(), sw.PoseSensor(4, 1), BOX, "steady"),
        (sw.TaylorGreen(), sw.GradientSensor(), BOX, "PoseSensor"),
        (sw.TaylorGreen(), sw.PoseSensor(4, 1), sw.Domain(6, 6), "periodic"),
    ],
)
def test_what_it_cannot_solve_is_rejected(flow, sensor, domain, words):
    with pytest.raises(sw.InputError, match=words):
        sw.ValueIteration(10).run(make_model(flow, sensor, domain))
