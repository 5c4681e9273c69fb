import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

import abm_swim as sw


class Linear(sw.Flow):
    matrix: np.ndarray

    def velocity(self, position, time):
        return sw.Vec(*(self.matrix @ np.array(position)))


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sampled_from([2, 3]), st.floats(0, 10), st.integers(0, 1000))
def test_a_surfer_steers_along_the_matrix_exponential(dims, horizon, seed):
    matrix = np.pad(np.random.default_rng(seed).normal(size=(dims, dims)), (0, 3 - dims))
    fields = {"flow": Linear(matrix=matrix)}
    model = sw.SwimModel(sw.Domain(*[1] * dims), fields, rng=1, compile=False)
    surfer = sw.GyrotacticSwimmer(model, sensor=sw.Sensor(), learner=sw.Surfing(horizon=horizon))
    model.advance(0)
    exact = expm(horizon * matrix).T[:, dims - 1]
    assert tuple(surfer.preferred) == pytest.approx(exact / np.linalg.norm(exact), abs=1e-4)
