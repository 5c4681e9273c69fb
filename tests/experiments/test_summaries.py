"""Averaging the summaries of replicas."""

import math
import statistics

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.experiments.summaries import average_summaries, replace_non_finite


def average_columns(**columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return replace_non_finite(average_summaries(rows))


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=8, unique=True))
def test_plain_numbers_get_the_standard_error_over_replicas(values):
    error = statistics.stdev(values) / math.sqrt(len(values))
    assert average_columns(x=values) == pytest.approx({"x": np.mean(values), "x_error": error})


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": [1.0, 3.0], "x_error": [0.1, 0.1]}, {"x": 2, "x_error": 1}),
        ({"x": [1.0, 3.0], "x_error": [math.nan, None]}, {"x": 2, "x_error": 1}),
        ({"x": [1.0, 1.0, 1.0, 1.4], "x_error": [2.0] * 4}, {"x": 1.1, "x_error": 1}),
        ({"x": [0.1] * 3, "x_error": [0.5] * 3}, {"x": 0.1, "x_error": 0.5}),
        ({"x": [1.0, 1.0], "x_error": [0.0, 0.0]}, {"x": 1, "x_error": 0}),
        ({"x": [True, False]}, {"x": 0.5, "x_error": 0.5}),
        ({"x": [1.0, math.nan, 3.0]}, {"x": 2, "x_error": 1, "x_replica_count": 2}),
        (
            {"x": [None, 3.0], "x_error": [None, 1.0]},
            {"x": 3, "x_error": None, "x_replica_count": 1},
        ),
        ({"x": [math.nan] * 2, "x_error": [math.nan] * 2}, {"x": None, "x_error": None}),
        ({"x": [1.0, math.inf]}, {"x": None, "x_error": None}),
        ({"x": ["up", "left", "up"]}, {"x": "up, left"}),
        ({"fit_error": [1.0, 3.0]}, {"fit_error": 2, "fit_error_error": 1}),
    ],
)
def test_special_values_are_averaged_as_documented(columns, expected):
    assert average_columns(**columns) == pytest.approx(expected)


@pytest.mark.parametrize("value", [True, 3, 0.1, "up", None])
def test_constant_keeps_its_value_and_type(value):
    ((name, average),) = average_columns(x=[value] * 3).items()
    assert (name, average, type(average)) == ("x", value, type(value))


def test_measure_missing_from_a_replica_is_undefined_there():
    assert average_summaries([{}, {"x": 1.0}]) == {"x": 1.0, "x_replica_count": 1}


def test_the_default_score_needs_a_reward(tmp_path):
    (path := tmp_path / "planner.py").write_text("def build(parameters): ...")
    with pytest.raises(sw.InputError, match="Phase 'plan' of planner has no reward"):
        sw.load_scenario(path).measure(sw.Parameters(), {"plan": xr.Dataset()})
