"""Packing active swimmers into fewer vectors changes no result, and no swimmer's row."""

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.compiler.kernel import get_kernel
from abm_swim.simulation import compaction
from abm_swim.simulation.episode import Status

from . import test_shared_kernel
from .test_shared_kernel import threaded_calls  # noqa: F401  # a fixture


def make_model(count, threads=1, compile=True):
    """Return swimmers that leave one by one, and whose updates of one table do not commute."""
    model = test_shared_kernel.make_model(count, threads, compile)  # and so the same kernel
    sw.set_values(model.agents, "min_lifetime", np.random.default_rng(0).uniform(0, 20, count))
    model.restart(episodes=1)
    return model


def assert_equal_states(actual, expected):
    for path in expected:
        np.testing.assert_array_equal(actual[path], expected[path], err_msg=path)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("count", [20, 200])
def test_a_long_call_equals_single_steps_which_never_compact(count, threads):
    stepped, advanced = make_model(count), make_model(count, threads)
    for _ in range(160):
        stepped.step()
    advanced.advance(160)
    expected = stepped.populations[0].state_dict()
    assert 0.3 < np.mean(expected["episode.status"] == Status.IDLE) < 0.9
    assert_equal_states(advanced.populations[0].state_dict(), expected)


def test_recorded_tracks_belong_to_their_swimmers():
    stepped, positions = make_model(100), []
    for _ in range(100):
        stepped.step()
        positions.append(sw.get_values(stepped.agents, "position")[:, 0])
    tracks = sw.record(make_model(100), 10, every=0.1)
    assert np.array_equal(
        tracks["position"].isel(axis=0).transpose("time", "swimmer")[1:], positions
    )


def test_compaction_keeps_the_order_of_active_swimmers_and_can_be_undone():
    model = make_model(100)
    model.advance(120)
    store = model.populations[0]._store
    before, is_active = model.populations[0].state_dict(), store.get("episode.status") == 1
    arguments = (store.layout, model._layout, ())
    kernel = get_kernel(compact_lanes_and_return, *arguments)
    kernel(store, model._packed, ())
    for block in (slice(0, 64), slice(64, 100)):
        expected = before["min_lifetime"][block][is_active[block]]
        assert np.array_equal(store.get("min_lifetime")[block][: len(expected)], expected)
    model.populations[0]._restore_row_order()
    assert_equal_states(model.populations[0].state_dict(), before)


def compact_lanes_and_return(lanes):
    compaction.compact_lanes(lanes)
    return 0


@pytest.mark.parametrize(("threads", "compile"), [(1, True), (2, True), (1, False)])
@pytest.mark.parametrize(
    ("divisor", "error", "message"),
    [(0.0, ZeroDivisionError, "division by zero"), (1e-320, sw.SimulationError, "Climber 20 ")],
)
def test_swimmers_are_in_their_rows_after_an_error(threads, compile, divisor, error, message):
    model = make_model(130 if compile else 20, threads, compile)
    swimmer = model.agents[19]
    swimmer.divisor, swimmer.min_lifetime, swimmer.division_age = divisor, 30, 12
    lifetimes = sw.get_values(model.agents, "min_lifetime")
    with pytest.raises(error, match=message):
        model.advance(200)
    assert np.array_equal(sw.get_values(model.agents, "min_lifetime"), lifetimes)
    assert not model.populations[0]._store.get("episode.home_lane").any()
