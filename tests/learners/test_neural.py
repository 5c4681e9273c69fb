"""A network chooses the same actions in compiled code, in Python and with NumPy."""

import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw

QUANTITIES = ["heading.x", "position.y"]
HEADINGS = {"right": sw.Vec(1, 0), "up": sw.Vec(0, 1), "left": sw.Vec(-1, 0)}


class VectorRecorder(sw.Swimmer):
    """Keeps its latest action."""

    rotational_diffusivity = 1.0
    latest: sw.Vec = sw.Vec()

    def act(self, value):
        self.latest = value


class NumberRecorder(sw.Swimmer):
    rotational_diffusivity = 1.0
    latest: float = 0.0

    def act(self, value):
        self.latest = value


def make_network(sizes, actions=None, inputs="readings", seed=0, **options):
    rng = np.random.default_rng(seed)
    shapes = itertools.pairwise(sizes)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1]) / 4) for shape in shapes]
    return sw.Network(layers, inputs, actions, **options)


def make_model(actions, learner, count=5, sensor=None, compile=False):
    model = sw.SwimModel(sw.Periodic(4, 4), dt=0.1, rng=0, compile=compile, threads=1)
    is_number = isinstance(actions, sw.ActionRange) and len(actions.low) == 1
    sensor = sensor or sw.Sensor(QUANTITIES, interval=0.2)
    cls = NumberRecorder if is_number else VectorRecorder
    cls.create_agents(model, count, actions=actions, learner=learner, sensor=sensor)
    return model


def get_readings(model):
    population = model.populations[0]
    return population.get_readings(population.rows)


def evaluate_reference(network, inputs, activation, limit):
    values = np.clip((inputs - network.input_offsets) / network.input_scales, -limit, limit)
    for weights, biases in network.layers[:-1]:
        values = activation(values @ weights + biases)
    return values @ network.layers[-1][0] + network.layers[-1][1]


@pytest.mark.parametrize("compile", [False, True])
def test_direction_equals_a_separate_numpy_evaluation(compile):
    options = {"activation": "tanh", "input_offsets": np.arange(6) / 5, "input_scales": 0.7}
    network = make_network((6, 19, 3, 2), sw.ActionDirection(2), input_limit=1.5, **options)
    sensor = sw.Sensor(QUANTITIES, interval=0.2, history_length=2)
    model = make_model(sw.ActionDirection(), sw.FixedPolicy(network), 70, sensor, compile)
    model.advance(6)
    outputs = evaluate_reference(network, get_readings(model), np.tanh, 1.5)
    expected = outputs / np.linalg.norm(outputs, axis=1, keepdims=True)
    np.testing.assert_allclose(sw.get_values(model.agents, "latest")[:, :2], expected, atol=1e-12)
    np.testing.assert_allclose(network.compute_actions(get_readings(model)), expected, atol=1e-12)
    if compile:
        kernel = model.populations[0].get_kernel()
        loops = ("take_reading", "_write_network_inputs", "apply_tanh", "_apply_network_outputs")
        assert [name for name in loops if not kernel.vectorised(name)] == []


def test_lanes_of_one_vector_can_follow_different_networks():
    networks = [make_network((2, 9, 3), seed=seed, activation="relu") for seed in range(7)]
    model = make_model(HEADINGS, sw.NeuralPolicy(initial=networks[0]), 75, compile=True)
    indices = np.random.default_rng(1).integers(7, size=75)
    model.populations[0].share_policy_parameters(np.array([n.values for n in networks]), indices)
    model.advance(4)
    expected = [
        evaluate_reference(networks[index], readings, lambda x: np.maximum(x, 0), math.inf).argmax()
        for index, readings in zip(indices, get_readings(model), strict=True)
    ]
    assert model.compiled and len(set(expected)) == 3
    assert model.agents.get("action") == expected


@pytest.mark.parametrize(("low", "high"), [(-2.0, 6.0), ((0, -1), (1, 3)), ((0, 0, 1), (1, 2, 3))])
def test_outputs_are_mapped_onto_the_range_and_clipped(low, high):
    space = sw.ActionRange(low, high)
    network = make_network((2, len(space.low)), space, input_offsets=(0, 2), input_scales=0.15)
    model = make_model(space, sw.NeuralPolicy(initial=network), 30)
    model.advance(2)
    outputs = evaluate_reference(network, get_readings(model), None, math.inf)
    assert (abs(outputs) > 1).any() and (abs(outputs) < 1).any()
    expected = np.array(low) + np.subtract(high, low) * (np.clip(outputs, -1, 1) + 1) / 2
    actual = np.reshape(model.agents.get("latest"), (30, -1))[:, : len(space.low)]
    np.testing.assert_allclose(actual, expected, atol=1e-12)
    np.testing.assert_allclose(network.compute_actions(get_readings(model)), expected, atol=1e-12)


def test_named_actions_are_matched_by_name():
    network = make_network((2, 3), ["left", "right", "up"], input_offsets=(0, 2))
    model = make_model(HEADINGS, sw.FixedPolicy(network), 20)
    model.advance(2)
    expected = [network.actions[index] for index in network.compute_actions(get_readings(model))]
    assert [list(HEADINGS)[index] for index in model.agents.get("action")] == expected
    assert len(set(expected)) > 1


def test_inputs_are_the_numbers_that_the_sensor_would_bin():
    bins = {"position.x": sw.Memory(sw.Change()), "heading_angle": sw.Sectors(4), "age": [1]}
    model = make_model(HEADINGS, sw.NeuralPolicy(), 1, sw.Sensor(bins))
    swimmer, positions = model.agents[0], []
    for _ in range(3):
        model.advance(1)
        positions.append(swimmer.position.x)
    assert swimmer.learner.input_values == pytest.approx(
        {
            "Δposition.x": positions[2] - positions[1],
            "Δposition.x[−1]": positions[1] - positions[0],
            "cos(heading_angle)": swimmer.heading.x,
            "sin(heading_angle)": swimmer.heading.y,
            "age": 0.3,
        }
    )


def test_history_starts_with_the_first_reading_in_every_episode():
    model = make_model(
        HEADINGS, sw.NeuralPolicy(), 1, sw.Sensor(["age"], interval=0.2, history_length=3)
    )
    for _ in range(2):
        model.advance(4)
        np.testing.assert_allclose(get_readings(model), [[0.4, 0.2, 0, 0]], atol=1e-12)
        expected = {"age": 0.4, "Δage": 0.2, "Δage[−1]": 0.2, "Δage[−2]": 0.0}
        assert model.agents[0].learner.input_values == pytest.approx(expected)
        model.restart()


def test_random_continuous_actions_are_uniform():
    model = make_model(sw.ActionRange(2, 6), sw.RandomPolicy(), 400)
    model.advance(0)
    values = np.sort(model.agents.get("latest"))
    assert abs(values - np.linspace(2, 6, 400)).max() < 4 * 1.63 / math.sqrt(400)  # K-S, p = 0.01
    model = make_model(sw.ActionDirection(), sw.RandomPolicy(), 400)
    model.advance(0)
    directions = sw.get_values(model.agents, "latest")
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1)
    assert abs(directions.mean(axis=0)).max() < 0.12


@pytest.mark.parametrize(
    ("space", "action", "expected"),
    [(sw.ActionRange(0, 4), 3, 3), (sw.ActionDirection(), (3, 4), (0.6, 0.8, 0))],
)
def test_a_fixed_policy_takes_a_constant_continuous_action(space, action, expected):
    model = make_model(space, sw.FixedPolicy(action), 1)
    model.advance(1)
    assert model.agents[0].latest == pytest.approx(expected)


def test_a_saved_network_restores_its_history_and_sensor_settings(tmp_path):
    sensor = sw.Sensor(QUANTITIES, interval=0.4, history_length=1)
    first = make_model(HEADINGS, sw.FixedPolicy(make_network((4, 5, 3))), 9, sensor)
    first.agents[0].learner.policy().save(tmp_path / "network.json")
    second = make_model(HEADINGS, sw.FixedPolicy(sw.Policy.load(tmp_path / "network.json")), 9)
    for model in (first, second):
        model.advance(9)
    assert second.agents[0].sensor.interval == 0.4
    assert second.agents[0].learner.input_values == first.agents[0].learner.input_values
    assert second.agents.get("action") == first.agents.get("action")


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
    st.sampled_from([None, ["a", "b"], sw.ActionRange((0, 1), (2, 3)), sw.ActionDirection(2)]),
    st.sampled_from([2.5, math.inf]),
)
def test_a_network_survives_its_file_exactly(sizes, actions, limit):
    inputs = [f"q{index}" for index in range(sizes[0])]
    network = make_network((*sizes, 2), actions, inputs, input_limit=limit, activation="relu")
    loaded = sw.Network.from_json(network.to_json())
    np.testing.assert_equal(vars(loaded), vars(network))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "exec"}, "activation"),
        ({"layers": []}, "each layer needs weights"),
        ({"layers": [{"weights": [[1, 2]], "biases": [0]}]}, "each layer needs weights"),
        ({"input_scales": [1, 0]}, "positive input_scales"),
        ({"inputs": [{"quantity": "a", "lag": 10**9}] * 2}, "lag"),
        ({"inputs": [{"quantity": "a", "function": "open"}] * 2}, "function"),
        ({"inputs": 3}, "damaged"),
        ({"actions": ["one"]}, "1 outputs"),
        ({"format_version": 2}, "Upgrade"),
    ],
)
def test_a_damaged_network_file_raises_input_error(change, message):
    content = json.loads(make_network((2, 3)).to_json()) | change
    with pytest.raises(sw.InputError, match=message):
        sw.Policy.from_json(json.dumps(content))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sw.NeuralPolicy(16), r"like \(16, 16\)"),
        (lambda: sw.NeuralPolicy((16, 0)), "size of a layer is 0"),
        (lambda: sw.NeuralPolicy(activation="tahn"), "tanh"),
        (lambda: sw.NeuralPolicy().policy(), "swimmer.learner.policy"),
        (lambda: sw.ActionRange(1, 1), "low < high"),
        (lambda: sw.ActionRange((0, 0), 1), "low < high"),
        (lambda: sw.Sensor(["age"], history_length=-1), "history_length is -1"),
        (lambda: make_model(HEADINGS, sw.NeuralPolicy(), sensor=sw.Sensor()), "0 inputs"),
        (lambda: sw.NeuralPolicy(reading_ranges={"a": (2, 1)}), "low < high"),
        (lambda: make_network((2, 3)).compute_actions([0, np.nan]), "contains NaN"),
        (lambda: sw.NeuralPolicy(reading_ranges=(0, 1)), "reading_ranges is"),
        (
            lambda: make_model(HEADINGS, sw.NeuralPolicy(reading_ranges={"c": (0, 1)})),
            "reading_ranges 'c'",
        ),
        (lambda: make_model(HEADINGS, sw.QLearner()), "without bins.*NeuralPolicy"),
        (lambda: make_model(sw.ActionDirection(), sw.QLearner()), "named actions"),
        (lambda: make_model(sw.ActionDirection(), sw.FixedPolicy("up")), "one of those actions"),
        (lambda: make_model(sw.ActionRange(0, 1), sw.FixedPolicy(2)), "one of those actions"),
        (lambda: make_model(HEADINGS, sw.FixedPolicy(make_network((3, 3)))), "has 3 inputs"),
        (lambda: make_model(HEADINGS, sw.FixedPolicy(make_network((2, 2)))), "among 2 actions"),
        (
            lambda: make_model(HEADINGS, sw.FixedPolicy(make_network((1, 3), None, ["c"]))),
            "input c",
        ),
        (lambda: make_model(HEADINGS, sw.FixedPolicy(make_network((2, 3)), 0.1)), "epsilon"),
    ],
)
def test_invalid_settings_raise_input_error(build, message):
    with pytest.raises(sw.InputError, match=message):
        build()


def test_a_reading_that_is_not_finite_stops_the_run():
    sensor = sw.Sensor(["episode.arrival_time"])
    with pytest.raises(sw.SimulationError, match="not finite"):
        make_model(HEADINGS, sw.NeuralPolicy(), 1, sensor).advance(1)
