"""Playback between steps, trails, and Mesa's time loop in the viewer."""

import math

import mesa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.viewer import Viewer
from abm_swim.viewer.playback import PlaybackBuffer


def make_sperm_model():
    fields = {"attractant": sw.PointSource(center=(500, 0))}
    model = sw.SwimModel(sw.Domain(100, 100), fields, rng=1, threads=1)
    sw.Sperm.create_agents(model, 2, position=(0, 0), heading=(1, 0), curvature_step=0.0)
    return model


def make_straight_model(domain, model_class=sw.SwimModel, **options):
    model = model_class(domain, rng=0, compile=False, **options)
    sw.Swimmer(model, position=(7.3, 5), heading=(1, 0))
    return model


def play_first_trail(playback, duration, frame_count):
    """Return the times and the points of the first trail, without the interpolated points."""
    trails = [playback.advance(duration, limit_frame_time=False)[1] for _ in range(frame_count)]
    times = np.concatenate([trail.times[:-1] for trail in trails])
    return times, np.concatenate([trail.points[:-1, 0, 0] for trail in trails])


def test_samples_between_steps_lie_on_the_exact_circle():
    playback = PlaybackBuffer(model := make_sperm_model(), rate=5.0)
    times, points = play_first_trail(playback, 0.07, 30)
    assert np.diff(times) == pytest.approx(0.5 / 12)
    assert playback.time == pytest.approx(2.1)
    expected = (1 - np.exp(3.6j * times)) * 1j / 0.03
    assert points[:, 0] + 1j * points[:, 1] == pytest.approx(expected, abs=1e-4)
    assert (model.dt, model.clock, model.steps) == (0.5, pytest.approx(2.5), 5)


@settings(max_examples=20)
@given(st.sampled_from([2e-5, 0.01, 3.0]), st.lists(st.floats(0, 4), min_size=1, max_size=6))
def test_displayed_position_is_exact_for_any_ratio_of_dt_to_the_frame(dt, durations):
    playback = PlaybackBuffer(make_straight_model(sw.Periodic(10, 10), dt=dt), rate=1.0)
    for duration in durations:
        previous_time = playback.time
        sample, _ = playback.advance(duration * dt, limit_frame_time=False)
        assert playback.time == pytest.approx(previous_time + duration * dt, abs=1e-5 * dt)
        assert sample.positions[0][0, 0] == pytest.approx(7.3 + playback.time, abs=1e-5 * dt)


def test_a_model_with_a_tiny_dt_plays_in_slow_motion():
    model = make_straight_model(sw.Periodic(10, 10), dt=2e-5)
    playback = PlaybackBuffer(model, rate=1.0)
    for _ in range(5):
        playback.advance(1.0)
    assert playback.is_slowed
    assert 5 <= model.steps < 50_000  # 250,000 were requested
    assert playback.time == pytest.approx(model.clock)


def test_a_trail_begins_anew_with_each_episode():
    model = make_sperm_model()
    model.protocol.duration = 1.0
    model.restart(math.inf)
    playback = PlaybackBuffer(model, rate=5.0)
    playback.advance(0)
    times, points = play_first_trail(playback, 0.1, 25)
    assert times[points[:, 3] > 0] == pytest.approx([1, 2])
    assert not points[points[:, 3] > 0, :2].any()


def test_losses_cut_the_trail_and_are_counted():
    model = make_straight_model(sw.Domain(10, 10, edges="absorbing"), dt=1.0)
    model.restart(math.inf)
    playback = PlaybackBuffer(model, rate=5.0)
    _, points = play_first_trail(playback, 1.0, 10)
    assert (points[1:, 3] > 0).tolist() == (np.diff(points[:, 0]) < 0).tolist()
    assert playback.outcomes.lost_counts[model.populations[0]] == 3


@pytest.mark.parametrize(("stop_on_arrival", "expected"), [(True, 3), (False, 1)])
def test_arrivals_are_counted(make_client, stop_on_arrival, expected):
    model = make_straight_model(sw.Domain(20, 20), dt=1.0, target=sw.Ball((11, 5), 1))
    model.protocol.stop_on_arrival = stop_on_arrival
    client = make_client(model)
    client.run_command("restart")
    client.take_steps(4)
    assert client.take_steps(6)["frame"]["details"]["populations"][0]["arrival_count"] == expected


def test_a_viewer_follows_changes_by_other_code(make_client):
    viewer = Viewer(model := make_sperm_model())
    client = make_client(viewer.session)
    assert viewer.model is model
    assert client.take_steps(1)["frame"]["time"] == pytest.approx(0.5) == model.clock
    first, second = model.agents
    first.remove()
    model.advance(3)
    reply = client.send_request()
    assert reply["frame"]["swimmer"]["id"] == second.unique_id
    assert reply["positions"][:, 0] == pytest.approx(second.position[:2], abs=1e-4)
    assert list(reply["frame"]["swimmer"]["signals"]) == ["distance", "curvature"]
    with pytest.raises(sw.InputError, match="no swimmers"):
        Viewer(sw.SwimModel(sw.Periodic(1, 1)))


def test_scheduled_events_fire_at_their_mesa_time(make_client):
    model, calls = make_sperm_model(), []

    def stop_swimmers():
        calls.append((model.time, model.clock))
        sw.set_values(model.agents, "speed", np.zeros(2))

    model.schedule_event(stop_swimmers, at=5)
    client = make_client(model)
    before = client.wait_until(
        lambda _: client.send_request(elapsed_seconds=0.1)["frame"]["time"] > 3
    )
    assert calls == [(5, pytest.approx(2.5))]
    assert model.steps == model.time == round(model.clock / model.dt)
    assert client.take_steps(2)["positions"] == pytest.approx(before["positions"])


@pytest.mark.parametrize("hook", ["step", "update_environment"])
def test_an_overridden_hook_runs_in_each_step_and_can_collect_data(make_client, hook):
    def collect_data(self):
        getattr(sw.SwimModel, hook)(self)
        self.datacollector.collect(self)

    model_class = type("Collecting", (sw.SwimModel,), {hook: collect_data})
    model = make_straight_model(sw.Periodic(10, 10), model_class, dt=0.5)
    model.datacollector = mesa.DataCollector(agent_reporters={"x": lambda a: a.position.x})
    client = make_client(model)
    client.take_steps(2)
    client.wait_until(lambda _: client.send_request(elapsed_seconds=0.03)["frame"]["time"] > 3)
    collected = model.datacollector.get_agent_vars_dataframe()["x"]
    assert collected.to_numpy() == pytest.approx(7.3 + 0.5 * np.arange(1, model.steps + 1))


def test_playback_restarts_when_a_recorded_flow_ends(make_client):
    class RecordedFlow(sw.Flow):
        duration = 3.0

        def velocity(self, position, time):
            return sw.Vec(0.1, 0)

        def covers(self, position, time):
            return time <= 3

    model = sw.SwimModel(sw.Periodic(1, 1), {"flow": RecordedFlow()}, rng=0, compile=False)
    sw.Swimmer(model)
    client = make_client(model)
    times = [client.take_steps(1)["frame"]["time"] for _ in range(40)]
    assert 2.5 < max(times) <= 3
    assert times[-1] < 2


def test_each_trail_stays_with_one_swimmer_while_rows_are_reused(make_client, dividing_path):
    client = make_client(dividing_path)
    replies = [client.send_request(elapsed_seconds=0.04) for _ in range(100)]
    points = np.concatenate([reply["trails"][:, 0] for reply in replies])
    y, begins = points[..., 1], points[1:, :, 3] > 0
    jumps = np.isfinite(y[1:]) & (y[1:] != y[:-1])  # each swimmer has a y of its own
    assert jumps.sum() >= 6
    assert (jumps == (begins & np.isfinite(y[1:]))).all()
    assert client.model.populations[0].row_count < replies[-1]["ids"].max() - 3


def test_the_selection_follows_an_id_until_that_swimmer_is_removed(make_client, dividing_path):
    client = make_client(dividing_path)
    assert client.take_steps(6)["ids"].tolist() == [1, 2, 3, 4]
    client.run_command("select_swimmer", swimmer_id=4)
    while (reply := client.take_steps(1))["frame"]["swimmer"]["id"] == 4:
        swimmer = reply["frame"]["swimmer"]
        assert (swimmer["parent_id"], reply["positions"][1, swimmer["index"]]) == (1, 3)
        assert reply["frame"]["time"] < 4
    assert reply["notes"] == ["Swimmer 4 was removed from the model."]
    assert set(reply["radii"]) == {0.5}


def test_restart_and_measuring_bring_back_the_original_swimmers(make_client, dividing_path):
    client = make_client(dividing_path)
    assert client.take_steps(12)["ids"].min() > 3
    assert client.run_command("restart")["ids"].tolist() == [1, 2, 3]
    assert int(client.train()["result"]["rows"][0][1]) > 6
    assert client.send_request()["ids"].tolist() == [1, 2, 3]
