"""Neural policies, continuous actions and sensors without bins in the viewer."""

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.viewer.descriptions import describe_population


class Steered(sw.Swimmer):
    def act(self, value):
        self.heading = value if isinstance(value, sw.Vec) else sw.Vec(1, value)

    def reward(self):
        return self.displacement.y


NAMED_ACTIONS = {"right": sw.Vec(1, 0), "up": sw.Vec(0, 1)}
WEIGHTS = np.array([[0.1, -0.2], [0.05, 0.3]])


def make_model(actions, learner=None):
    """Return a model whose first group multiplies its position by `WEIGHTS`."""
    weights = WEIGHTS[:, :1] if isinstance(actions, sw.ActionRange) else WEIGHTS
    space = list(actions) if isinstance(actions, dict) else actions
    network = sw.Network([(weights, np.zeros(weights.shape[1]))], actions=space)
    model = sw.SwimModel(sw.Periodic(4, 4), dt=0.5, rng=0, compile=False)
    for group, chosen in {
        "first": learner or sw.NeuralPolicy(initial=network),
        "control": sw.RandomPolicy(),
    }.items():
        sensor = sw.Sensor(["position.x", "position.y"], interval=0.5)
        Steered.create_agents(model, 3, actions=actions, sensor=sensor, learner=chosen, group=group)
    return model


@pytest.mark.parametrize("actions", [NAMED_ACTIONS, sw.ActionDirection(2), sw.ActionRange(0, 4)])
def test_the_inspector_shows_inputs_outputs_and_the_action(make_client, actions):
    reply = make_client(make_model(actions)).take_steps(2)
    swimmer, position = reply["frame"]["swimmer"], reply["positions"][:, 0]
    names, inputs, _ = zip(*swimmer["network"]["inputs"], strict=True)
    outputs = np.array([value for _, value, _ in swimmer["network"]["outputs"]])
    assert (names, inputs) == (("position.x", "position.y"), pytest.approx(position))
    assert [value for _, value in swimmer["sensed"]] == pytest.approx(position)
    assert outputs == pytest.approx((position @ WEIGHTS)[: len(outputs)])
    assert swimmer["table"] is None
    match actions:
        case sw.ActionDirection():
            assert swimmer["action"] == pytest.approx(outputs / np.hypot(*outputs))
        case sw.ActionRange():
            assert swimmer["action"] == pytest.approx(2 + 2 * outputs)
        case _:
            assert swimmer["network"]["chosen_output"] == outputs.argmax()
            assert swimmer["action"] == list(actions)[outputs.argmax()]


def test_within_a_step_the_action_is_the_one_in_force(make_client):
    client = make_client(make_model(sw.ActionDirection(2)))
    before = client.take_steps(1)
    reply = client.send_request(elapsed_seconds=0.05)
    assert 0.5 < reply["frame"]["time"] < 1
    displacement = reply["positions"][:, 0] - before["positions"][:, 0]
    expected = displacement / np.hypot(*displacement)
    assert reply["frame"]["swimmer"]["action"] == pytest.approx(expected, abs=1e-4)


def test_swimmers_are_colored_by_continuous_actions_and_readings(make_client):
    client = make_client(make_model(sw.ActionDirection(2)))
    options = client.send_request(setup_version=None)["setup"]["scene"]["color_options"]
    assert options[:5] == ["group", "action direction", "heading", "action x", "action y"]
    client.take_steps(1)
    x, y = np.transpose([list(agent._actions.chosen)[:2] for agent in client.model.agents])
    expected = np.arctan2(y, x) / (2 * np.pi) % 1 * 64
    assert client.send_request(color_by="action direction")["colors"] == pytest.approx(
        expected, abs=1
    )
    assert client.send_request(color_by="action y")["colors"] == pytest.approx(32 + 32 * y, abs=1)
    reply = client.send_request(color_by="sensed position.y")
    low, _, high = reply["frame"]["color_scale"]["ticks"]
    expected = np.clip(64 * (reply["positions"][1] - low) / (high - low), 0, 63)
    assert reply["colors"] == pytest.approx(expected, abs=1)
    assert [group["description"] for group in reply["frame"]["details"]["populations"]] == [
        "A neural network chooses a direction, from position.x and position.y. "
        "Train looks for a better policy.",
        "Each chooses a direction at random.",
    ]


@pytest.mark.parametrize(
    ("actions", "value", "expected"),
    [(sw.ActionDirection(2), sw.Vec(0, 1), "(0, 1)"), (sw.ActionRange(0, 4), 2.5, "2.5")],
)
def test_a_constant_continuous_action_is_named_in_the_key(actions, value, expected):
    population = make_model(actions, sw.FixedPolicy(value)).populations[0]
    assert describe_population(population) == f"Each always takes the action {expected}."


def test_a_network_round_trips_and_fits_only_neural_swimmers(make_client, client):
    source = make_client(make_model(NAMED_ACTIONS))
    text = source.run_command("download_policy")["download"]["text"]
    files = {"net.json": text.encode()}
    target = make_client(make_model(NAMED_ACTIONS, sw.NeuralPolicy(hidden_sizes=())))
    assert "error" not in target.upload_files(files, "load_policy")
    assert target.run_command("download_policy")["download"]["text"] == text
    assert client.upload_files(files, "load_policy")["error"] == (
        "net.json does not fit the group learners: it holds a network and the swimmers have none, "
        "so choose a neural strategy."
    )
    table = client.run_command("download_policy")["download"]["text"].encode()
    assert "follow no table" in target.upload_files({"table.json": table}, "load_policy")["error"]


@pytest.mark.parametrize(
    "phase",
    [sw.Search(1.0, generations=2, candidates=4, tries=2, starts=2), sw.Train(2, duration=0.5)],
)
def test_a_network_is_trained_with_a_curve(make_client, phase):
    client = make_client(make_model(sw.ActionDirection(2), sw.NeuralPolicy((2,))), training=phase)
    (curve,) = client.train()["curves"]
    assert [point[0] for point in curve["points"]] == [1, 2]
    assert [level["label"] for level in curve["levels"]] == ["control"]
    assert client.session.display.selected.learner.policy().is_trained
