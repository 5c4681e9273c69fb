"""A study repeats a scenario whose swimmers are not independent samples."""

import math
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import abm_swim as sw
from abm_swim.experiments.replicas import derive_replica_seed

TINY = Path(__file__).parents[1] / "formats" / "tiny.py"
PHASES = """
def phases(p):
    return {{"choice": sw.{}, "evaluation": sw.Evaluate(1.0)}}
"""
# All swimmers get one random speed, as they would get one policy from training.
SHARED_RANDOM_SPEED = """
def build(p):
    model = sw.SwimModel(sw.Periodic(4, 4), dt=1.0, rng=p.seed, compile=False)
    speeds = model.rng.normal(10, 1) + model.rng.normal(0, 0.1, 4)
    Climber.create_agents(model, 4, speed=speeds, heading=(0, 1), learner=sw.QLearner(shared=True))
    return model

def phases(p):
    return {"evaluation": sw.Evaluate(1.0)}

Climber.turning = lambda self: sw.Vec()
"""


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("abm_swim.experiments.report.draw_figures", lambda study: [])


def write_scenario(appended_source):
    (path := Path("mine.py")).write_text(TINY.read_text() + appended_source)
    return path


def test_replica_seeds_are_distinct_across_neighbouring_studies():
    seeds = [derive_replica_seed(seed, index) for seed in range(1000) for index in range(20)]
    assert len(set(seeds)) == len(seeds) and max(seeds) < 10**15
    assert seeds[::20] == list(range(1000))


def test_independent_swimmers_get_one_replica():
    assert not {"replica_count", "errors_cover"} & sw.run_scenario(TINY).summary.keys()


@pytest.mark.parametrize(
    "phase",
    ["Select(1.0, starts=2)", "Search(1.0, starts=2, generations=1, candidates=2, tries=1)"],
)
def test_selecting_one_policy_adds_replicas(phase):
    assert sw.run_scenario(write_scenario(PHASES.format(phase))).summary["replica_count"] == 2


def test_interacting_swimmers_get_an_error_only_from_replicas():
    path = write_scenario("\nClimber.step = lambda self: sw.Swimmer.step(self)\n")
    assert sw.run_scenario(path, replicas=1).summary["score_error"] is None
    summary = sw.run_scenario(path).summary
    assert summary["replica_count"] == 2 and summary["score_error"] > 0


def test_summary_is_the_mean_of_single_runs_whose_data_is_kept():
    study = sw.run_scenario(TINY, shared=True, seed=3, replicas=3, out="out")
    table = pd.read_csv("out/replicas.csv")
    singles = [sw.run_scenario(TINY, shared=True, seed=seed, replicas=1) for seed in table["seed"]]
    scores = [single.summary["score"] for single in singles]
    assert table["seed"][0] == 3 and table["score"].tolist() == scores and len(set(scores)) == 3
    assert study.measures["score"].value == pytest.approx(np.mean(scores))
    assert study.summary["swimmer_steps"] == sum(s.summary["swimmer_steps"] for s in singles)
    assert study.summary == sw.run_scenario(TINY, shared=True, seed=3, replicas=3).summary
    assert study.summary["errors_cover"] == "training and starts"
    assert "one table" in singles[0].summary["errors_cover"]
    for directory, single in zip(("out", "out/replicas/1", "out/replicas/2"), singles, strict=True):
        xr.testing.assert_equal(sw.load(f"{directory}/onward.nc"), single.results["onward"])
        assert Path(directory, "policy.json").exists()
    assert not list(Path("out").rglob("checkpoint.npz"))


@pytest.mark.slow
def test_printed_error_matches_the_closed_form_for_a_shared_random_speed():
    path = write_scenario(SHARED_RANDOM_SPEED)
    estimate = sw.run_scenario(path, replicas=100).measures["score"]
    assert estimate.error == pytest.approx(1 / math.sqrt(100), rel=0.25)
    assert estimate.value == pytest.approx(10, abs=0.35)


def test_fixed_measure_is_applied_to_saved_replicas_without_simulating(monkeypatch):
    measure = "\ndef measure(p, results): return {'x': results['onward']['reward'].sum() / %d}"
    with pytest.raises(KeyError, match="onwar"):
        path = write_scenario((measure % 1).replace("'onward'", "'onwar' + 'd' * (p.seed > 0)"))
        sw.run_scenario(path, shared=True, out="out")
    expected = sw.run_scenario(write_scenario(measure % 2), shared=True).summary
    monkeypatch.setattr(sw.Train, "steps", None)
    assert expected.items() < sw.resume("out").items()


@pytest.mark.parametrize("out", [None, "out"])
def test_finished_replicas_are_released(monkeypatch, out):
    monkeypatch.setattr("abm_swim.experiments.study.MAX_GARBAGE_BYTES", -(2**62))
    path = write_scenario("")
    module, models, live_counts = sw.load_scenario(path).module, weakref.WeakSet(), []
    original_build = module.build

    def build(parameters):
        models.add(model := original_build(parameters))
        live_counts.append(len(models))
        return model

    monkeypatch.setattr(module, "build", build)
    sw.run_scenario(path, replicas=4, out=out)
    assert live_counts == [1, 2, 2, 2]


def test_measure_is_called_once_for_each_replica():
    logging_measure = """
def measure(p, results):
    with open("calls.txt", "a") as file:
        print(p.seed, file=file)
    return {"score": 1.0}
"""
    Path("logged.py").write_text(TINY.read_text() + logging_measure)
    assert sw.run_scenario("logged.py", out="out", replicas=2).summary["score"] == 1
    assert sorted(map(int, Path("calls.txt").read_text().split())) == [0, derive_replica_seed(0, 1)]


def test_phase_named_policies_keeps_its_result():
    phases = (
        '\nphases = lambda p: {"training": sw.Train(2, duration=3), "policies": sw.Evaluate(1)}\n'
    )
    Path("named.py").write_text(TINY.read_text() + phases)
    sw.run_scenario("named.py", out="out")
    assert "position" in sw.load("out/policies.nc")
    assert "value" in sw.load("out/policies_.nc")
