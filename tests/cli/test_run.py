"""`abm-swim run`, and `abm-swim resume` of a run."""

import json
from pathlib import Path

import pytest

import abm_swim as sw
from abm_swim.cli import main

TINY = str(Path(__file__).parents[1] / "formats" / "tiny.py")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def disable_figures(monkeypatch):
    monkeypatch.setattr("abm_swim.experiments.report.draw_figures", lambda study: [])


def read_files(directory):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(directory).glob("[!.]*")
    }


def get_input_error(capsys, *arguments):
    with pytest.raises(SystemExit, match=r"^2$"):
        main(arguments)
    return capsys.readouterr().err


def test_run_writes_summary_data_and_figures(capsys):
    main(["run", TINY, "--speed", "2", "--seed", "3", "--out", "a/b"])
    assert {path.name for path in read_files("a/b")} == {
        *("settings.json", "summary.json", "policy.json", "policies.nc"),
        *("training.nc", "evaluation.nc", "onward.nc", "tracks.png", "learning.png", "policy.png"),
    }
    summary = json.loads(Path("a/b/summary.json").read_text())
    expected = sw.run_scenario(TINY, speed=2, seed=3).summary | {"speed": 2, "seed": 3}
    assert expected.items() < summary.items()
    assert summary["score"] == sw.load("a/b/evaluation.nc")["reward"][:2].mean()
    assert "score" in capsys.readouterr().out


def test_each_run_gets_a_new_directory(disable_figures):
    main(["run", TINY])
    first = read_files("results/tiny-001")
    main(["run", TINY])
    assert sw.run_scenario(TINY, out="out").summary.items() < sw.resume("results/tiny-001").items()
    with pytest.raises(sw.InputError, match="already finished"):
        sw.run_scenario(TINY, out="out")
    assert Path("results/tiny-002/summary.json").exists()
    assert read_files("results/tiny-001") == first


def test_results_are_never_overwritten(capsys, disable_figures):
    main(["run", TINY, "--out", "out"])
    before = read_files("out")
    main(["run", TINY, "--out", "out"])
    assert "already finished" in capsys.readouterr().out
    assert "speed was 1.0, not 2.0" in get_input_error(
        capsys, "run", TINY, "--speed", "2", "--out", "out"
    )
    assert "only --threads" in get_input_error(capsys, "resume", "out", "--workers", "2")
    assert read_files("out") == before
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    for out in ("mine", "mine/notes.txt", "mine/notes.txt/below"):
        assert "Choose another" in get_input_error(capsys, "run", TINY, "--out", out)
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_resume_after_figure_error_does_not_simulate(monkeypatch, disable_figures):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="1"):
        patch.setattr("abm_swim.experiments.report.draw_figures", lambda study: 1 / 0)
        main(["run", TINY, "--out", "out"])
    summary = Path("out/summary.json").read_text()
    monkeypatch.setattr("abm_swim.SwimModel.advance", None)  # any further simulation would fail
    main(["resume", "out"])
    assert Path("out/summary.json").read_text() == summary


def test_resume_after_fixing_measure_does_not_simulate(monkeypatch, disable_figures, capsys):
    source = (
        Path(TINY).read_text() + "\ndef measure(p, results): return {'n': len(results['trainin'])}"
    )
    Path("mine.py").write_text(source)
    with pytest.raises(SystemExit, match="1"):
        main(["run", "mine.py", "--out", "out"])
    error_output = capsys.readouterr().err
    assert "KeyError: 'trainin'" in error_output
    assert "mine.py" in error_output.splitlines()[1]
    fixed_source = source.replace("'trainin'", "'training'")
    Path("mine.py").write_text(fixed_source.replace("1.5 +", "2.5 +"))
    assert "code of mine.py differs" in get_input_error(capsys, "resume", "out")
    Path("mine.py").write_text(fixed_source)
    monkeypatch.setattr("abm_swim.SwimModel.advance", None)
    assert sw.resume("out")["n"] == 5
    Path("mine.py").write_text(
        fixed_source.replace("'n'", "'m'")
    )  # finished results stay as they are
    assert "code of mine.py differs" in get_input_error(capsys, "resume", "out")


def test_replicas_option_sets_the_count_and_the_table_shows_the_mean(capsys, disable_figures):
    main(["run", TINY, "--replicas", "2", "--out", "out"])
    summary = sw.resume("out")
    assert summary["replica_count"] == 2
    assert str(sw.Estimate(summary["score"], summary["score_error"])) in capsys.readouterr().out
    error_output = get_input_error(capsys, "run", TINY, "--replicas", "3", "--out", "out")
    assert "replicas was 2, not 3" in error_output


def test_parameter_named_replicas_hides_the_option(disable_figures):
    parameters = "\nclass Parameters(Parameters):\n    replicas: int = 1\n"
    Path("mine.py").write_text(Path(TINY).read_text() + parameters)
    main(["run", "mine.py", "--replicas", "7", "--out", "out"])
    assert sw.resume("out")["replicas"] == 7
    assert not Path("out/replicas").exists()
    assert sw.run_scenario("mine.py", replicas=3).parameters.replicas == 3


def test_unknown_group_raises_and_empty_group_is_undefined(disable_figures):
    reward = sw.run_scenario(TINY, out="out").results["evaluation"]["reward"]
    with pytest.raises(sw.InputError, match="Did you mean 'control'"):
        sw.mean(reward, "controls")
    assert str(sw.mean(reward[reward["group"] != "control"], "control")) == "undefined"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "Name a scenario"),
        (["run", "gravitaxs"], "Did you mean 'gravitaxis'"),
        (["run", "absent.py"], "no file absent.py"),
        (["run", TINY, "--speed", "-1"], "> 0 µm/s"),
        (["run", TINY, "--speed", "fast"], "speed is 'fast'"),
        (["run", TINY, "--sped", "1"], "--sped"),
        (["run", TINY, "--replicas", "0"], "replicas is 0"),
        (["run", TINY, "--replicas", "1000000"], "the limit is 10,000"),
        (["run", TINY, "--threads", "0"], "threads is 0"),
        (["run", TINY, "--checkpoint-every", "-1"], "checkpoint_every is -1"),
        (["run", TINY, "--duration", "1.1"], "whole number of steps"),
        (["run", TINY, "--duration", "1e12"], "would take"),
        (["resume", "absent"], "no run or sweep"),
    ],
)
def test_invalid_input_exits_with_2_and_creates_no_directory(capsys, arguments, message):
    assert message in get_input_error(capsys, *arguments)
    assert not list(Path().iterdir())
