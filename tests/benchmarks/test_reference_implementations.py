"""The benchmark is fair only if its reference_implementations do what the product does."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import abm_swim as sw

reference_implementations = runpy.run_path(
    str(Path(__file__).with_name("reference_implementations.py"))
)


@pytest.mark.slow
def test_reference_implementations_learn_to_climb_as_the_product_does(make_taylor_green_model):
    model = make_taylor_green_model(
        256, learner=sw.QLearner(alpha=0.1, gamma=0.99, epsilon=0, initial=300)
    )
    advance = reference_implementations["make_numba"](256)
    model.advance(200_000)
    before, rival_before = np.array(model.agents.get("height")), advance(200_000)
    model.advance(20_000)
    ours, theirs = (
        sw.mean(model.agents.get("height") - before),
        sw.mean(advance(20_000) - rival_before),
    )
    assert ours.value > 10 * ours.error
    assert ours.value == pytest.approx(theirs.value, abs=4 * np.hypot(ours.error, theirs.error))
