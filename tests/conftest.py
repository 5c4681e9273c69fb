import math
import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

import abm_swim as sw

# Not the user's cache. Workers and subprocesses inherit it, and it is kept between runs.
os.environ["ABM_SWIM_CACHE_DIR"] = str(Path(__file__).parents[1] / ".kernel_cache")
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def make_taylor_green_model():
    """A factory of Taylor-Green models with learning gyrotactic swimmers. They share a kernel."""

    def make_model(count, seed=1, threads=1, compile=True, **values):
        model = sw.SwimModel(
            sw.Periodic(math.tau, math.tau),
            {"flow": sw.TaylorGreen()},
            dt=0.1,
            rng=seed,
            threads=threads,
            compile=compile,
        )
        sw.GyrotacticSwimmer.create_agents(model, count, **values)
        return model

    return make_model
