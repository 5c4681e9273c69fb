"""A study that is rebuilt from its checkpoint continues exactly as it would have."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import abm_swim as sw
from abm_swim.experiments import scenario as scenarios
from abm_swim.experiments.checkpoints import Checkpoints
from abm_swim.experiments.signals import StopRequest
from abm_swim.experiments.study import Study
from abm_swim.phases import recording
from abm_swim.simulation import chunking

TINY = Path(__file__).parents[1] / "formats" / "tiny.py"


class Crash(Exception):
    pass


def build_study(file, directory, **values):
    if file != TINY:  # as in a new process
        scenarios.import_source.cache_clear()
    scenario = sw.load_scenario(file)
    directory.mkdir(exist_ok=True)
    return Study(scenario, scenario.parameters(**values), 1, directory, replicas=1)


def run_until_crash(study, chunk_count=np.inf):
    """Return whether the study finished, with a checkpoint after every chunk."""
    count = iter(range(10**6))

    def progress(name, done):
        if next(count) >= chunk_count:
            raise Crash("simulated crash")

    try:
        Checkpoints(study).run(0, StopRequest(study.folder), progress)
    except Crash:
        return False
    return True


def assert_same(one, other):
    assert list(one.results) == list(other.results) == list(one.phases)
    for name in one.results:
        xr.testing.assert_identical(one.results[name], other.results[name])
    for p, q in zip(one.model.populations, other.model.populations, strict=True):
        np.testing.assert_equal(p.state_dict(), q.state_dict())
    assert one.model.clock == other.model.clock
    assert one.summary == other.summary


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(
        chunking, "MAX_CHUNK_WORK", 60
    )  # three steps, so readings fall inside chunks
    monkeypatch.setattr("abm_swim.experiments.checkpoints.MAX_TIME_FRACTION", np.inf)


@pytest.mark.parametrize(
    ("values", "threshold"),
    [({}, 10**9), ({"shared": True}, 0), pytest.param({"fast": True}, 0, marks=pytest.mark.slow)],
)
def test_resuming_again_and_again_changes_nothing(tmp_path, monkeypatch, values, threshold):
    monkeypatch.setattr(recording, "STREAMING_THRESHOLD_BYTES", threshold)
    run_until_crash(uninterrupted := build_study(TINY, tmp_path / "clean", **values))
    attempts = 1
    while not run_until_crash(
        resumed := build_study(TINY, tmp_path / "interrupted", **values), chunk_count=3
    ):
        attempts += 1
        assert attempts < 40
    assert attempts > 8
    assert_same(resumed, uninterrupted)


HOOK = """
plain_build, plain_act = build, Climber.act
count = [0]

def act(self, value):
    plain_act(self, value)
    {}

class Timer(mesa.Agent):
    ticks = 0

    def step(self):
        self.ticks += 1

def build(p):
    model = plain_build(p)
    {}
    return model

Climber.act = act
"""
SAVED = {
    "a declared value of the model": (
        "self.model.target.radius += 1e-3; self.rate += self.model.target.radius",
        "",
    ),
    "the model's generators": ("self.rate += self.model.rng.random() + self.random.random()", ""),
    "a field's array": (
        "(a := self.model.fields['trail'].laid)[0] += 0.1; self.rate += a[0]",
        "model.fields['trail'] = Trail()",
    ),
}
UNSAVED = {
    "an undeclared attribute": ("self.n = getattr(self, 'n', 0) + 0.1; self.rate += self.n", ""),
    "one of a learner": (
        "self.learner.n = getattr(self.learner, 'n', 0) + 0.1; self.rate += self.learner.n",
        "",
    ),
    "one of the model": (
        "self.model.notes.append(1); self.rate += len(self.model.notes) / 9",
        "model.notes = []",
    ),
    "a global": ("count[0] += 1; self.rate += count[0] / 9", ""),
    "numpy's generator": ("self.rate += np.random.random()", "np.random.seed(1)"),
    "a plain agent": ("self.rate += self.model.timer.ticks / 9", "model.timer = Timer(model)"),
    "a removal": ("self.learner.episodes and self.unique_id == 1 and self.remove()", ""),
}
HEAD = """
import mesa
import numpy as np

class Trail(sw.Field):
    laid: np.ndarray = np.zeros(2)

    def value(self, position, time):
        return 0.0
"""


@pytest.mark.parametrize("case", [*SAVED, *UNSAVED])
def test_state_in_python_is_saved_or_recomputed(tmp_path, caplog, case):
    file = tmp_path / "hooked.py"
    file.write_text(TINY.read_text() + HEAD + HOOK.format(*(SAVED | UNSAVED)[case]))
    run_until_crash(uninterrupted := build_study(file, tmp_path / "clean", duration=1))
    assert ("a checkpoint cannot hold" in caplog.text) == (case in UNSAVED)
    assert not run_until_crash(
        build_study(file, tmp_path / "interrupted", duration=1), chunk_count=8
    )
    run_until_crash(resumed := build_study(file, tmp_path / "interrupted", duration=1))
    assert_same(resumed, uninterrupted)


SEARCH = """
def phases(p):
    trial = {"duration": 2.0, "starts": 2}
    return {
        "selection": sw.Select(**trial),
        "search": sw.Search(**trial, generations=2, candidates=4, tries=1),
        "evaluation": sw.Evaluate(1.0),
    }
"""


@pytest.mark.slow
def test_resuming_a_selection_and_a_search(tmp_path):
    (file := tmp_path / "searching.py").write_text(TINY.read_text() + SEARCH)
    run_until_crash(uninterrupted := build_study(file, tmp_path / "clean"))
    attempts = (build_study(file, tmp_path / "interrupted") for _ in range(30))
    assert_same(
        next(study for study in attempts if run_until_crash(study, chunk_count=3)), uninterrupted
    )


def test_a_crash_just_after_a_recording_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "STREAMING_THRESHOLD_BYTES", 0)
    run_until_crash(uninterrupted := build_study(TINY, tmp_path / "clean"))

    def crash(name, done):
        if (tmp_path / "interrupted" / "evaluation.nc").exists():
            raise Crash("simulated crash")

    with pytest.raises(Crash, match="simulated crash"):
        Checkpoints(build_study(TINY, tmp_path / "interrupted")).run(0, StopRequest(""), crash)
    run_until_crash(resumed := build_study(TINY, tmp_path / "interrupted"))
    assert_same(resumed, uninterrupted)


@pytest.mark.parametrize("missing_key", ["swimmers0/rate", "model/_dt", "swimmers1/learner._trace"])
def test_a_checkpoint_that_lacks_a_value_is_rejected(tmp_path, missing_key):
    run_until_crash(build_study(TINY, tmp_path), chunk_count=3)
    with np.load(tmp_path / "checkpoint.npz") as file:
        arrays = {name: file[name] for name in file if name != missing_key}
    np.savez(tmp_path / "checkpoint.npz", **arrays)
    with pytest.raises(sw.InputError, match=missing_key.partition("/")[2]):
        run_until_crash(build_study(TINY, tmp_path))


def test_a_checkpoint_of_other_swimmers_is_rejected(tmp_path):
    run_until_crash(build_study(TINY, tmp_path, swimmers=1), chunk_count=3)
    with pytest.raises(sw.InputError, match="not of this run"):
        run_until_crash(build_study(TINY, tmp_path, swimmers=3))
