"""Runs and sweeps of bundled scenarios that an earlier release left unfinished.

Each directory VERSION/runs/SCENARIO was written by that release, which got SIGKILL during the
evaluation. Each sweep got it after its first run. Only `directory` in settings.json was edited.
expected.json has the measures of the same runs when that release was not interrupted. It has
none for measured_flow, whose paths along solids are now integrated differently.
"""

import json
import shutil
from pathlib import Path

import pytest

import abm_swim as sw
from abm_swim.cli import main
from abm_swim.experiments import revisions
from abm_swim.experiments.sweeps import workers

SAMPLES = Path(__file__).parent / "0.1.0"
EXPECTED_MEASURES = json.loads((SAMPLES / "expected.json").read_text())


@pytest.fixture(autouse=True)
def copy_samples(tmp_path, monkeypatch):
    def execute_in_process(config, tasks, *_):
        for task in tasks:
            yield task, workers.execute_run(config, task.values, 1)

    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    monkeypatch.setattr(workers, "execute_locally", execute_in_process)
    monkeypatch.setattr("abm_swim.experiments.report.draw_figures", lambda study: [])


def read_files(directory, pattern="[!.]*.*"):
    return {path: path.read_bytes() for path in Path(directory).rglob(pattern)}


def edit_settings(directory, **values):
    path = Path(directory, "settings.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.slow
@pytest.mark.parametrize("scenario", EXPECTED_MEASURES)
def test_run_resumes_with_one_replica(scenario):
    finished_phases = read_files(directory := f"runs/{scenario}", "*.nc")
    summary = sw.resume(directory, threads=1)
    expected = EXPECTED_MEASURES[scenario]
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert finished_phases.items() < read_files(directory).items()
    assert "replica_count" not in summary and not Path(directory, "replicas").exists()


@pytest.mark.slow
def test_original_command_resumes_with_the_previous_defaults(capsys):
    command = ["run", "flow_navigation", "--swimmers", "2", "--strategy", "random"]
    command += ["--out", "runs/flow_navigation"]
    with pytest.raises(SystemExit, match=r"^2$"):
        main([*command, "--interval", "1"])
    assert "interval was 0.2, not 1.0" in capsys.readouterr().err
    main(command)
    main(command)
    assert "already finished" in capsys.readouterr().out
    assert sw.resume("runs/flow_navigation")["interval"] == 0.2


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["gravitaxis", "flow_navigation"])
def test_sweep_keeps_its_runs_and_seeds(scenario):
    saved_runs = read_files(f"sweeps/{scenario}/runs")
    result = sw.resume(f"sweeps/{scenario}")
    assert (result.ran, len(result.table), len(result.failures)) == (3, 4, 0)
    assert saved_runs.items() < read_files(f"sweeps/{scenario}/runs").items()
    assert "replica_count" not in result.table
    assert sw.resume(f"sweeps/{scenario}").ran == 0


@pytest.mark.parametrize("directory", ["runs/chemotaxis_in_flow", "sweeps/chemotaxis_in_flow"])
def test_changed_model_keeps_every_file_and_gives_the_reason(directory):
    files = read_files(directory)
    with pytest.raises(sw.InputError, match=r"cannot continue.*egg's surface.*abm-swim 0\.1\.0"):
        sw.resume(directory)
    assert read_files(directory) == files


def test_finished_run_opens_although_its_model_has_changed():
    edit_settings(directory := "runs/chemotaxis_in_flow", finished=True)
    summary = {"format": "abm_swim summary", "format_version": 1, "score": 0.5}
    Path(directory, "summary.json").write_text(json.dumps(summary))
    assert sw.resume(directory) == {"score": 0.5}


def test_only_revisions_after_the_saved_one_prevent_resuming(monkeypatch):
    changes = [revisions.Revision("first", None), revisions.Revision("second", None)]
    monkeypatch.setitem(revisions.REVISIONS, "phototaxis", changes)
    edit_settings("runs/phototaxis", revision=2, versions={"abm-swim": "0.0.9"})
    with pytest.raises(sw.InputError, match=r"has changed: second\."):
        sw.resume("runs/phototaxis")
    edit_settings("runs/phototaxis", revision=4)
    with pytest.raises(sw.InputError, match="later revision 4"):
        sw.resume("runs/phototaxis")


def test_bundled_scenario_edited_within_one_release_does_not_resume():
    edit_settings(
        "runs/phototaxis", revision=1, versions=workers.VERSIONS, code="0", simulation="0"
    )
    with pytest.raises(sw.InputError, match="code of phototaxis differs"):
        sw.resume("runs/phototaxis")


@pytest.mark.parametrize("name", sorted(path.name for path in (SAMPLES / "runs").iterdir()))
def test_every_added_parameter_has_a_revision(name):
    scenario = sw.load_scenario(name)
    saved = json.loads(Path("runs", name, "settings.json").read_text())["parameters"]
    added = revisions.get_previous_values(scenario)
    assert scenario.Parameters.model_fields.keys() == saved.keys() | added.keys()
