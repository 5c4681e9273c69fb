"""Swimmers that update one table give the results of one thread on any number of threads."""

import math
import time

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.compiler import kernel
from abm_swim.simulation import kernel_calls, shared_kernel, shared_threads


class Climber(sw.Swimmer):
    """Its readings fall on different ticks in different rows, and its episodes end at random."""

    actions = {"left": 1.0, "straight": 0.0, "right": -1.0}
    rotational_diffusivity = 0.05
    rate: float = 0.0
    divisor: float = 1.0
    division_age: float = 0.0
    min_lifetime: float = 1.0

    def act(self, value):
        self.rate = value

    def turning(self):
        return sw.Vec(0, 0, self.rate)

    def reward(self):
        return self.displacement.y / (self.divisor if self.age >= self.division_age else 1.0)

    def lost(self):
        return self.age > self.min_lifetime and self.heading.y < 0.8


def make_model(count, threads, compile=True):
    model = sw.SwimModel(sw.Periodic(5, 5), dt=0.1, rng=2, threads=threads, compile=compile)
    sensor = sw.Sensor({"heading_angle": sw.Sectors(8)}, interval=0.1)
    learner = sw.QLearner(shared=True, alpha=0.2, epsilon=0.3, trace_decay=0.5, keep_every=1)
    swimmers = Climber.create_agents(model, count, sensor=sensor, learner=learner)
    sw.set_values(swimmers, "sensor.interval", 0.1 * (1 + np.arange(count) // 50 % 4))
    model.restart(episodes=math.inf)
    return model


@pytest.fixture(autouse=True)
def threaded_calls(monkeypatch):
    """Use threads in every call, even on a busy machine, and list those calls."""
    calls, run_on_threads = [], shared_threads.run_on_threads
    monkeypatch.setattr(kernel_calls, "MIN_THREADED_STEPS", 0)
    monkeypatch.setattr(kernel_calls, "MIN_SUBSTEPS_PER_TURN", 1)
    monkeypatch.setattr(shared_threads, "BACKOFF_FACTOR", 0)
    monkeypatch.setattr(shared_threads, "_backoff_deadline", 0.0)
    monkeypatch.setattr(
        shared_threads, "run_on_threads", lambda *args: calls.append(args) or run_on_threads(*args)
    )
    return calls


@pytest.mark.parametrize(("count", "threads"), [(129, 2), (700, 2), (700, 3), (1300, 7)])
def test_results_depend_neither_on_threads_nor_on_calls(count, threads, threaded_calls):
    sequential, threaded = make_model(count, 1), make_model(count, threads)
    sequential.advance(200)
    assert not threaded_calls
    for step_count in (0, 1, 7, 92, 100):
        threaded.advance(step_count)
    assert threaded_calls and threaded.compiled
    expected, actual = (model.populations[0].state_dict() for model in (sequential, threaded))
    assert expected["episode.finished_episode_count"].sum() > count / 4
    for path in expected:
        np.testing.assert_array_equal(actual[path], expected[path], err_msg=path)


def test_training_ends_at_the_same_tick_on_any_thread_count():
    models = [make_model(300, threads) for threads in (1, 3)]
    expected, actual = (sw.train(model, 3, duration=4) for model in models)
    assert actual.equals(expected)
    assert models[0].steps == models[1].steps


@pytest.mark.parametrize("row", [0, 70, 299])
@pytest.mark.parametrize(
    ("divisor", "error", "message"),
    [
        (0.0, ZeroDivisionError, "division by zero"),
        (1e-320, sw.SimulationError, "reward"),
    ],
)
def test_an_error_in_one_chunk_stops_every_thread(row, divisor, error, message):
    model = make_model(300, 2)
    model.agents[row].divisor = divisor
    with pytest.raises(error, match=message):
        model.advance(100)


@pytest.mark.parametrize(("count", "expected"), [(300, 0), (1100, 1)])
def test_threads_need_enough_work_between_readings(count, expected, monkeypatch, threaded_calls):
    monkeypatch.setattr(kernel_calls, "MIN_SUBSTEPS_PER_TURN", 512)
    make_model(count, 2).advance(10)
    assert len(threaded_calls) == expected


def test_a_stall_suspends_threads_in_this_call_and_in_later_ones(monkeypatch, threaded_calls):
    def call_kernel(schedule, thread_index, thread_count):
        call_counts[thread_index] += 1
        time.sleep(0.002)  # which takes no CPU time, as if the thread were preempted
        return shared_kernel.WAITING if call_counts[0] < 30 else 0

    monkeypatch.setattr(shared_threads, "BACKOFF_FACTOR", 1e9)
    monkeypatch.setattr(shared_threads, "MAX_BACKOFF_SECONDS", 60)
    call_counts = [0, 0]
    shared_threads.run_on_threads(call_kernel, 128, 2)
    assert call_counts[0] == 30 and call_counts[1] <= 2
    make_model(300, 2).advance(10)
    assert len(threaded_calls) == 1


@pytest.mark.parametrize("has_other_threads", [False, True])
def test_after_ctrl_c_every_swimmer_has_taken_every_step(monkeypatch, has_other_threads):
    def interrupt_first_thread(function, thread_count):
        def run_thread(thread_index):
            if thread_index == 0:
                raise KeyboardInterrupt("Ctrl-C")
            return function(thread_index)

        return map_threads(run_thread, thread_count if has_other_threads else 1)

    sequential, threaded, map_threads = make_model(300, 1), make_model(300, 3), kernel.map_threads
    sequential.advance(50)
    monkeypatch.setattr(kernel, "map_threads", interrupt_first_thread)
    with pytest.raises(KeyboardInterrupt, match="Ctrl-C"):
        threaded.advance(50)
    positions = [sw.get_values(model.agents, "position") for model in (sequential, threaded)]
    assert np.array_equal(*positions)


def test_hooks_that_read_the_table_stay_on_one_thread():
    class Reader(Climber):
        def reward(self):
            return self.learner.q[0, 0]

    for cls, expected in ((Climber, False), (Reader, True)):
        model = sw.SwimModel(sw.Periodic(5, 5))
        cls.create_agents(model, 2, learner=sw.QLearner(shared=True))
        assert model.populations[0]._hooks_use_learner == expected
