"""What a frame holds: colors, descriptions, the inspected swimmer and the field."""

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.plots.fields import AMOUNT
from abm_swim.viewer.background import Background
from abm_swim.viewer.descriptions import describe_population


@pytest.mark.parametrize("quantity", ["state", "action"])
def test_colors_have_the_labels_of_states_and_actions(client, quantity):
    client.take_steps(3)
    reply = client.send_request(color_by=quantity)
    labels = reply["frame"]["color_scale"]["labels"]
    assert labels == {"state": ["going left", "going right"], "action": ["left", "right"]}[quantity]
    assert reply["colors"].tolist() == [getattr(agent, quantity) for agent in client.model.agents]


def test_signal_colors_are_proportional_to_the_signal(client):
    reply = client.send_request(color_by="progress (mm)")
    low, _, high = reply["frame"]["color_scale"]["ticks"]
    expected = np.clip(64 * (reply["positions"][0] - low) / (high - low), 0, 63)
    assert reply["colors"] == pytest.approx(expected, abs=1)


def test_ids_are_sent_only_when_they_change(client):
    membership = client.send_request()["frame"]["membership"]
    assert "ids" not in client.send_request({"command": "step"}, membership=membership)


def test_an_exploratory_action_is_marked(make_client):
    model = sw.SwimModel(sw.Periodic(5, 5), rng=0, compile=False)
    sw.Swimmer(model, actions=("best", "other"), learner=sw.FixedPolicy("best", epsilon=0.5))
    client = make_client(model)
    swimmers = [client.take_steps(1)["frame"]["swimmer"] for _ in range(30)]
    pairs = {(swimmer["action"], swimmer["action_note"]) for swimmer in swimmers}
    assert pairs == {("best", ""), ("other", "exploratory")}


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (sw.QLearner(), "Each learns which of 4 actions to take, from vorticity and heading."),
        (sw.QLearner(shared=True), "They learn together which of 4 actions"),
        (sw.RandomPolicy(), "Each takes one of 4 actions at random."),
        (sw.FixedPolicy("up"), "Each always takes the action “up”."),
        (sw.FixedPolicy(lambda vorticity, heading: heading), "A fixed table says which of 4"),
        (sw.Surfing(horizon=1), sw.Surfing.__doc__[:10]),
    ],
)
def test_a_group_is_described_by_its_learner(learner, expected):
    model = sw.SwimModel(sw.Periodic(6, 6), {"flow": sw.TaylorGreen()}, compile=False)
    sw.GyrotacticSwimmer(model, learner=learner)
    assert describe_population(model.populations[0]).startswith(expected)


@pytest.mark.parametrize("is_unsteady", [True, False])
def test_the_field_is_sent_again_only_if_it_changes(is_unsteady):
    flow = sw.FunctionFlow(lambda at, t: sw.Vec(0, at.x**2 * (1 + is_unsteady * t)))
    background = Background(sw.SwimModel(sw.Domain(1, 1), {"flow": flow}, compile=False))
    message, arrays = background.update("flow", [0, 1, 0, 1], 0.0)
    assert message["scale"]["ticks"] == pytest.approx(
        [-63 / 32, 0, 63 / 32]
    )  # 2x at the last pixel
    assert arrays["arrows"][0, -1] == pytest.approx([0, 1])
    background.next_update_time = 0
    update = background.update("flow", [0, 1, 0, 1], 1.0)
    if is_unsteady:
        assert update[0]["scale"]["ticks"][-1] == pytest.approx(63 / 16)
    else:
        assert update is None


def test_a_flow_without_vorticity_is_colored_by_its_speed():
    flow = sw.FunctionFlow(lambda at, t: sw.Vec(3, 4))
    background = Background(sw.SwimModel(sw.Domain(1, 1), {"flow": flow}, compile=False))
    scale = background.update("flow", [0, 1, 0, 1], 0.0)[0]["scale"]
    assert (scale["title"], scale["ticks"][0]) == ("flow speed, linear", 5)


def make_chemical_model(dims):
    """Return a model with a decaying ramp along x, and a constant ramp along the last axis."""
    shape = (8, 3, 4) if dims == 3 else (8, 4)
    fields = {
        "food": sw.ChemicalField(shape, 0, decay_rate=1, initial=lambda at: at.x, unit="µM"),
        "waste": sw.ChemicalField(shape, 0, initial=lambda at: at[dims - 1]),
    }
    model = sw.SwimModel(sw.Periodic(*shape), fields, dt=0.5, rng=0, compile=False)
    sw.Swimmer(model)
    return model


@pytest.mark.parametrize("dims", [2, 3])
def test_a_chemical_is_shown_live_on_a_steady_scale(make_client, dims):
    def request_image(layer, *commands):
        reply = client.send_request(*commands, layer=layer, box=[-9, 9, -9, 9])
        assert reply["background"]["box"] == [0, 8, 0, 4]
        return reply["background"]["scale"], reply["image"]

    client, (x, z) = make_client(make_chemical_model(dims)), np.mgrid[0.5:8, 0.5:4].mT
    for step_count in range(3):
        scale, image = request_image("food", *[{"command": "step"}] * (step_count > 0))
        assert (scale["title"], scale["ticks"]) == ("food (µM), square root", [0, 2.5, 10])
        expected = AMOUNT(np.sqrt(x * np.exp(-0.5 * step_count) / 10), bytes=True)
        assert image.astype(int) == pytest.approx(expected, abs=3)
    scale, image = request_image("waste")
    assert image.astype(int) == pytest.approx(AMOUNT(np.sqrt(z / 4), bytes=True), abs=3)
