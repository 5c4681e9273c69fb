import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw

seeded = settings(derandomize=True, max_examples=60, deadline=None)
numbers = st.floats(-100, 100)


def names(binning, values):
    binning.start()
    return [binning.names[int(binning.index(value))] for value in values]


@seeded
@given(st.lists(numbers, min_size=1, max_size=6, unique=True).map(sorted), numbers)
def test_bins_agree_with_numpy(edges, value):
    assert sw.Bins(edges).index(value) == np.digitize(value, edges, right=True)


def test_a_value_on_an_edge_falls_in_the_lower_bin():
    assert names(sw.Bins([0, 1]), [0, 1, 1.001]) == ["≤ 0", "0 to 1", "> 1"]


@seeded
@given(st.integers(1, 360), numbers)
def test_an_angle_falls_in_the_sector_with_the_nearest_centre(count, angle):
    index = sw.Sectors(count).index(angle)
    assert index in range(count)
    assert abs(math.remainder(angle - index * math.tau / count, math.tau)) <= math.pi / count + 1e-9


def test_change_compares_with_the_last_reading_of_this_episode():
    change = sw.Change()
    assert names(change, [5, 6, 4]) == ["falling", "rising", "falling"]
    assert names(change, [100]) == ["falling"]


def test_a_change_of_a_change_is_the_second_difference():
    second = sw.Change(sw.Change())
    assert names(second, [0, 1, 4, 9, 10])[2:] == ["rising", "rising", "falling"]


@seeded
@given(st.integers(2, 5), st.integers(1, 4), st.data())
def test_memory_names_the_latest_readings_newest_first(levels, readings, data):
    values = data.draw(st.lists(st.integers(0, levels - 1), min_size=1, max_size=10))
    memory = sw.Memory(sw.Levels(0, levels - 1), readings)
    names(memory, [levels - 1, 0])  # an earlier episode, which must leave no mark
    history = values[::-1] + [values[0]] * readings
    assert names(memory, values)[-1] == " after ".join(map(str, history[: readings + 1]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: sw.Bins([1, 1]),
        lambda: sw.Bins([0], ["same", "same"]),
        lambda: sw.Sectors(0),
        lambda: sw.Levels(2, 1),
        lambda: sw.Memory([0], 0),
        lambda: sw.Memory([0], 1.5),
        lambda: sw.Memory(sw.Sectors(100), 3),
        lambda: sw.GradientSensor(levels=1),
        lambda: sw.GradientSensor(rate=0),
        lambda: sw.PoseSensor(cells=300),
    ],
)
def test_invalid_bins_are_rejected(make):
    with pytest.raises(sw.InputError, match=r"must|need|out of range|limit"):
        make()
