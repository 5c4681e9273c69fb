import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm_swim import Estimate, InputError
from abm_swim.reproduction import Above, Claim, Example, Value, difference


def get_verdict(ours, paper):
    return Claim("quantity", ours, "protocol", paper).verdict


@pytest.mark.parametrize(
    ("ours", "paper", "expected"),
    [
        (Estimate(109, 3), Value(100, 4), "agrees"),  # the combined error is 5
        (Estimate(112, 3), Value(100, 4), "inconclusive"),
        (Estimate(84, 3), Value(100, 4), "differs"),
        (Estimate(100, 80), Value(100, 4), "inconclusive"),
        (Estimate(0.1, 1), Value(0), "agrees"),
        (Estimate(100, 0), Value.percent(50, 50), "agrees"),
        (Estimate(99, 0), Value.percent(50, 50), "agrees"),
        (Estimate(3.1, 1), Above(0), "agrees"),
        (Estimate(2.9, 1), Above(0), "inconclusive"),
        (Estimate(-3.1, 1), Above(0), "differs"),
        (Estimate(0, 0), Above(0), "inconclusive"),
        (np.arange(101), Example(90), "agrees"),
        (np.arange(101), Example(99), "differs"),
        ([5.0], Above(0), "inconclusive"),  # one run has no error
        (Estimate(math.nan, math.nan), Above(0), "undefined"),
        (Estimate(1, 1), None, ""),
    ],
)
def test_verdict_follows_from_the_numbers(ours, paper, expected):
    assert get_verdict(ours, paper) == expected


@settings(derandomize=True, max_examples=50)
@given(st.integers(-50, 50), st.integers(0, 20), st.integers(-50, 50), st.integers(0, 20))
def test_verdict_does_not_depend_on_the_unit_or_the_sign(ours, error, published, published_error):
    scaled = get_verdict(Estimate(-8 * ours, 8 * error), Value(-8 * published, 8 * published_error))
    assert get_verdict(Estimate(ours, error), Value(published, published_error)) == scaled


def test_false_positive_rate_matches_the_thresholds():
    samples = np.random.default_rng(0).normal(10, 2, (1000, 50))
    verdicts = [get_verdict(sample, Value(10)) for sample in samples]
    assert verdicts.count("differs") < 12
    assert 920 < verdicts.count("agrees") < 975


def test_a_claim_counts_its_runs_and_errors_add_in_quadrature():
    claim = Claim("quantity", [1, 3], "protocol", control=[0, 0])
    assert (claim.n, claim.ours, claim.control) == (2, (2, 1), (0, 0))
    assert difference(Estimate(5, 3), Estimate(1, 4)) == (4, 5)


def test_an_example_needs_the_runs():
    with pytest.raises(InputError, match="the value of each run"):
        Claim("speed", Estimate(1, 0.1), "", Example(1))
