"""Training in the viewer: curves, results and policy files."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.experiments.study import Study
from abm_swim.viewer.curves import EpisodeCurve, SearchCurve
from abm_swim.viewer.session import Session
from abm_swim.viewer.training import iter_control_progress, iter_training_progress, make_curves


def run_study(path, **values):
    scenario = sw.load_scenario(path)
    return Study(scenario, scenario.parameters(**values)).run()


def write_variant(source_path, tmp_path, old, new):
    text = Path(source_path).read_text()
    assert old in text
    (path := tmp_path / "variant.py").write_text(text.replace(old, new))
    return path


def test_curve_and_result_equal_those_of_a_run(client, drifters_path):
    client.take_steps(3)  # which must not affect them
    details, study = client.train(), run_study(drifters_path, duration=2)
    (curve,), reward = details["curves"], study.results["training"]["reward"]
    points = np.array(curve["points"])
    assert points[:, 1] == pytest.approx(reward.mean("swimmer").values)
    assert points[:, 2] == pytest.approx(reward.std("swimmer", ddof=1).values / math.sqrt(6))
    (level,) = curve["levels"]
    assert (level["label"], level["value"]) == ("control", pytest.approx(0, abs=0.9))
    measures = study.measures
    assert details["result"]["groups"] == ["learners", "control"]
    assert details["result"]["rows"] == [
        ["score", str(measures["score"]), str(measures["control_score"])]
    ]
    details = client.train()
    assert details["curves"][0]["points"][-1][0] == 60
    assert "differ from those of the command" in details["result"]["notes"][0]


def test_the_result_of_a_shared_table_covers_all_replicas(make_client, drifters_path, tmp_path):
    path = write_variant(drifters_path, tmp_path, "sw.QLearner()", "sw.QLearner(shared=True)")
    client = make_client(path, values := {"episodes": 2, "duration": 2})
    client.train()
    reply = client.wait_until(lambda r: r["frame"]["details"]["result"]["replica_fraction"] is None)
    rows = {name: values for name, *values in reply["frame"]["details"]["result"]["rows"]}
    assert rows["score"][0] == str(run_study(path, **values).measures["score"])
    assert rows["replica_count"][0] == "5"


def test_a_kept_baseline_is_reported(make_client, drifters_path, tmp_path):
    selection = '"selection": sw.Select(1, baseline="right", starts=4), "evaluation"'
    path = write_variant(drifters_path, tmp_path, '"evaluation"', selection)
    details = make_client(path, {"episodes": 2, "duration": 2}).train()
    assert details["result"]["notes"][0].startswith("The baseline policy was kept: it scored 1 ± 0")


class Climber(sw.Swimmer):
    actions = {"up": sw.Vec(0, 1), "down": sw.Vec(0, -1)}

    def act(self, value):
        self.heading = value

    def reward(self):
        return self.displacement.y


SEARCH = sw.Search(2.0, warmup=0.5, generations=3, candidates=4, tries=2, shortest=0.5, starts=2)


@pytest.mark.parametrize(
    ("phase", "last_value", "level"),
    [
        (SEARCH, 1.5, -1.5),
        (sw.Refine(2.0, generations=2, candidates=8, starts=2), 2, -2),
        (sw.Select(2.0, starts=2), -2, -2),
        (sw.ValueIteration(20.0), 1, -1),
    ],
)
def test_every_kind_of_training_has_a_curve_and_a_control_level(phase, last_value, level):
    model = sw.SwimModel(sw.Periodic(4, 4), rng=0, compile=False)
    for group in ("trained", "control"):
        sensor = sw.PoseSensor(cells=2, headings=1, interval=0.5)
        Climber(model, sensor=sensor, learner=sw.FixedPolicy("down"), group=group)
    curves, results = make_curves(model, phases := {"phase": phase}), {}
    list(iter_control_progress(model, curves, None))
    list(iter_training_progress(model, phases, curves, results))
    curve = curves["phase"].describe()
    assert curve["levels"][0]["value"] == pytest.approx(level)
    values = [point[1] for point in curve["points"]]
    if "best_score" in results["phase"]:
        assert values == pytest.approx(results["phase"]["best_score"].values)
    else:
        assert values[-1] == pytest.approx(last_value)


def test_the_curve_of_a_selection_has_each_round_and_ends_with_the_winner():
    model = sw.SwimModel(sw.Periodic(4, 4), rng=0, compile=False)
    for action in ("up", "down"):
        swimmer = Climber(model, sensor=sw.Sensor({}, interval=0.5), learner=sw.QLearner())
        swimmer.learner.q[0, swimmer.learner.actions.index(action)] = 1
    phases = {"phase": sw.Select(2.0, baseline="down", starts=2)}
    list(iter_training_progress(model, phases, curves := make_curves(model, phases), {}))
    assert np.ravel(curves["phase"].describe()["points"]) == pytest.approx([1, 0, 2, 2])


def test_the_curve_waits_for_the_slowest_swimmer():
    model = sw.SwimModel(sw.Periodic(1, 1), time_unit="s")
    curve, log = EpisodeCurve(model, sw.Train(3)), np.ones((3, 5, 2))
    log[2, :, 1] = np.nan
    curve.update({"log0": log}, 0.9)
    assert curve.describe()["title"] == "Length of an episode (s)"
    assert curve.describe()["points"] == [[1, 1, 0], [2, 1, 0]]


def test_the_curve_of_a_long_search_averages_consecutive_generations():
    curve = SearchCurve(sw.SwimModel(sw.Periodic(1, 1)), SEARCH)
    scores = np.full((300, 2), np.nan)
    scores[:7, 0] = np.arange(7)
    curve.update({"curve": scores}, 0.1)
    assert curve.describe()["points"] == [[3, 1], [6, 4], [7, 6]]


@pytest.mark.parametrize("is_frozen", [True, False])
def test_freezing_stops_learning_during_playback(client, is_frozen):
    client.run_command("freeze", is_frozen=is_frozen)
    frame = client.take_steps(6)["frame"]
    assert (frame["details"]["is_frozen"], frame["time"]) == (is_frozen, 1.5)
    assert np.any(frame["swimmer"]["table"]["values"]) != is_frozen


def test_training_never_ends_silently(client):
    client.set_parameter("episodes", "100000")
    for command in ("stop_training", "restart", "reset"):
        client.run_command("start_training")
        reply = client.run_command("freeze", is_frozen=True)
        assert reply["frame"]["progress"] and "Training continues" in reply["notes"][0]
        assert client.run_command(command)["notes"][0].startswith("Stopped at")


def test_the_shortest_training_has_a_frame_with_progress(make_client):
    model = sw.SwimModel(sw.Periodic(4, 4), rng=0, compile=False)
    Climber(model, learner=sw.QLearner())
    client = make_client(model, training=sw.Train(1, decisions=1))
    assert client.run_command("start_training")["frame"]["progress"] == ["training", 0]


def test_an_exception_stops_training(client):
    client.set_parameter("fails_after", "1")
    client.run_command("start_training")
    reply = client.wait_until(lambda reply: "error" in reply)
    assert "age exceeds fails_after" in reply["error"]
    assert client.send_request()["frame"]["progress"] is None


def test_a_policy_loads_into_the_first_group_alone(client):
    client.train()
    client.run_command("select_swimmer", swimmer_id=4)
    download = client.run_command("download_policy")["download"]
    assert download["name"] == "drifters-learners-swimmer4-policy.json"
    expected = list(client.model.agents)[3].learner.q.tolist()
    client.run_command("reset")
    reply = client.upload_files({"mine.json": download["text"].encode()}, "load_policy")
    tables = [swimmer.learner.q.tolist() for swimmer in client.model.agents]
    assert tables == [expected] * 6 + [[[0, 0], [0, 0]]] * 6
    assert "mine.json" in reply["frame"]["details"]["populations"][0]["description"]


STRATEGIES = [
    (name, strategy)
    for name in ("gravitaxis", "chemotaxis", "flow_navigation", "phototaxis")
    for strategy in sw.load_scenario(name).Parameters.choices("strategy")
]


@pytest.mark.parametrize(("name", "strategy"), STRATEGIES)
def test_a_policy_round_trips_for_every_strategy(name, strategy):
    def run_commands(session, *commands, buffers=()):  # without a frame, which would compile
        return session.process_request({"commands": list(commands)}, buffers)[0]

    source, target = (Session(name, {"strategy": strategy, "swimmers": 2}) for _ in range(2))
    run_commands(source)
    population = source.controller.model.populations[0]
    if not population.has_policy_parameters:
        assert "keeps no table" in run_commands(source, {"command": "download_policy"})["error"]
        return
    size = population.prototype.learner.policy().values.size
    population.set_policy_parameters(np.random.default_rng(0).random(size))
    if population.has_q_tables:
        population.set_values("learner.frozen_epsilon", 0.25, population.rows)
    interval = 2 * population.get_values("sensor.interval")[0]
    population.set_values("sensor.interval", interval, population.rows)
    text = run_commands(source, {"command": "download_policy"})["download"]["text"]
    upload = {"command": "upload_chunk", "file_name": "policy.json", "is_first": True}
    commands = upload, {"command": "load_policy"}, {"command": "download_policy"}
    reply = run_commands(target, *commands, buffers=[text.encode()])
    assert "error" not in reply
    assert reply["download"]["text"] == text
    loaded = target.controller.model.populations[0]
    assert set(loaded.get_values("sensor.interval", loaded.rows)) == {interval}
    if loaded.has_q_tables:
        assert set(loaded.get_values("learner.frozen_epsilon", loaded.rows)) == {0.25}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"states": {"light": ["a", "b"]}}, "sensed quantities are light, but the swimmers' are"),
        ({"states": {"heading.x": ["west", "east"]}}, "bins of heading.x are west, east, but"),
        ({"actions": ["up", "down"]}, "actions are up, down, but the swimmers' are left, right."),
        ({"values": [[1]]}, "is damaged, or is not a policy file."),
        ({"states": 3}, "is damaged, or is not a policy file."),
        ({"format_version": 99}, "has format version 99"),
    ],
)
def test_an_unsuitable_policy_gets_a_short_message_with_its_name(client, change, expected):
    content = json.loads(client.run_command("download_policy")["download"]["text"]) | change
    error = client.upload_files({"x.json": json.dumps(content).encode()}, "load_policy")["error"]
    assert error.startswith("x.json ") and expected in error and len(error) < 160
