import functools

import pytest

import abm_swim as sw
from abm_swim.cli import main

CLASSES = """
import itertools
import numpy as np
import abm_swim as sw

class Unseeded(sw.Swimmer):
    def turning(self):
        return sw.Vec(0, 0, np.random.normal())

class RoundingSensitive(sw.Swimmer):
    count: int = 2**53 + 1
    def evolve(self, dt):
        self.speed = float(self.count > 2.0**53)  # compiled code converts the int to a float

class OutOfRange(sw.Learner):
    def choose(self, state, rng):
        print("choosing")
        return 7
"""


def test_the_tutorial_passes_every_check(capsys):
    with pytest.raises(SystemExit, check=lambda stop: stop.code == 0):
        main(["check", sw.load_scenario("phototaxis").module.__file__])
    output = capsys.readouterr().out
    for finding in ("compiles", "vectorised", "Python and compiled steps agree", "a seed repeats"):
        assert f"ok   {finding}" in output


@pytest.mark.slow
def test_each_fault_is_reported(tmp_path):
    (path := tmp_path / "mine.py").write_text(CLASSES)
    report = sw.check(path)
    failures = "\n".join(text for verdict, text in report.lines if verdict == "FAIL")
    assert not report
    assert "mine.py, line 8 (`return sw.Vec(0, 0, np.random.normal())`)" in failures
    assert "a seed does not repeat" in failures
    assert "Python and compiled differ at step 1, in speed" in failures
    assert "chose action 7" in failures


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no swimmer"),
        ("x = (", "SyntaxError"),
        ("\nx = 1 / 0", "line 2: ZeroDivisionError"),
    ],
)
def test_a_file_that_cannot_be_checked_exits_with_2(tmp_path, capsys, text, message):
    (path := tmp_path / "mine.py").write_text(text)
    with pytest.raises(SystemExit, check=lambda stop: stop.code == 2):
        main(["check", str(path)])
    assert message in capsys.readouterr().err


class RoundingSensitivePair(sw.Swimmer):
    interaction_radius = 20.0
    count: int = 2**53 + 1
    total: float = sw.accumulator(0.0)

    def interact_with(self, other, offset):
        self.total += self.count > 2.0**53


@pytest.mark.slow
def test_a_difference_in_the_pair_pass_is_reported():
    assert "differ at step 1, in total" in repr(sw.check(RoundingSensitivePair))


def test_the_subject_may_be_any_callable_but_not_a_model_or_another_class():
    build = functools.partial(sw.SwimModel, sw.Periodic(1, 1), rng=0)
    assert "a seed repeats" in repr(sw.check(build))
    for subject in (build(), sw.SwimModel):
        with pytest.raises(sw.InputError, match="a function that builds a model"):
            sw.check(subject)
