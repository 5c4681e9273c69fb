"""Grids, seeds, tables and figures of sweeps. Most tests execute the runs in this process."""

import csv
import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import abm_swim as sw
from abm_swim.experiments.sweeps import workers
from abm_swim.experiments.sweeps.grids import Grid
from abm_swim.plots import sweeps as figures

TINY = Path(__file__).parents[2] / "formats" / "tiny.py"
EXECUTE_LOCALLY, OVERVIEW = workers.execute_locally, figures.draw_overview


@pytest.fixture(autouse=True)
def run_in_process(tmp_path, monkeypatch):
    def execute_in_reverse(config, tasks, *_):
        for task in reversed(tasks):
            yield task, workers.execute_run(config, task.values, 1)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "execute_locally", execute_in_reverse)
    monkeypatch.setattr(figures, "draw_overview", lambda data: Figure((1, 1)))


def write_scenario(appended_source, name="mine.py"):
    Path(name).write_text(TINY.read_text() + appended_source)
    return name


def get_seeds(vary, replicates=2, **values):
    tasks = Grid(sw.load_scenario(TINY), values, vary, replicates).tasks
    return {(t.values["speed"], t.values["noise"], t.replicate): t.values["seed"] for t in tasks}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 50), min_size=2, max_size=6, unique=True), st.integers(0, 2**64))
def test_seed_is_independent_of_the_grid(speeds, seed):
    small_grid = get_seeds({"speed": speeds[1:]}, seed=seed)
    large_grid = get_seeds(
        {"noise": [0, "0.10"], "speed": [f"{s}.0" for s in speeds[::-1]]}, 3, seed=seed
    )
    assert small_grid.items() < large_grid.items()
    assert len(set(large_grid.values())) == len(large_grid) == 6 * len(speeds)
    assert not set(small_grid.values()) & set(
        get_seeds({"speed": speeds[1:]}, seed=seed + 1).values()
    )
    assert max(large_grid.values()) < 10**15


def test_replicates_differ_and_are_reproducible():
    first, second = (sw.sweep(TINY, {"speed": [1]}, replicates=3, seed=5) for _ in range(2))
    assert first.folder != second.folder
    assert first.table["score"].nunique() == 3
    assert first.table.equals(second.table)


def test_rows_match_single_runs_and_the_dataset():
    result = sw.sweep(
        TINY, {"speed": np.array([2, 1]), "shared": [False, True]}, "out", replicates=2
    )
    data = sw.load("out/sweep.nc")
    assert dict(data.sizes) == {"speed": 2, "shared": 2, "replicate": 2}
    assert data["speed"].attrs["units"] == "µm/s"
    with open("out/sweep.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["speed"] for row in rows] == ["2.0"] * 4 + ["1.0"] * 4
    for row in rows:
        values = {name: row[name] for name in ("speed", "shared", "seed")}
        cell = data.sel(speed=float(row["speed"]), shared=row["shared"])
        cell = cell.sel(replicate=int(row["replicate"]))
        assert (
            float(row["score"]) == sw.run_scenario(TINY, **values).summary["score"] == cell["score"]
        )
        assert int(row["seed"]) == cell["seed"]
    assert result.failures.empty
    assert [row["replica_count"] for row in rows[:4]] == ["", "", "2", "2"]


def test_sweep_keeps_its_replica_count_when_it_grows():
    sw.sweep(TINY, {"speed": [1]}, "out", replicas=2)
    assert sw.sweep(TINY, {"speed": [1, 2]}, "out").table["replica_count"].tolist() == [2, 2]


def test_saved_runs_are_not_repeated():
    first = sw.sweep(TINY, {"speed": [1, 2]}, "out")
    modification_times = {path: path.stat().st_mtime_ns for path in Path("out").glob("s*")}
    assert sw.sweep(TINY, {"speed": [1, 2]}, "out").ran == sw.resume("out").ran == 0
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}
    grid = {"speed": [3, 2, 1], "noise": [0.1, 0.2]}
    grown = sw.sweep(TINY, grid, "out", replicates=2)
    assert grown.ran == 10
    assert set(first.table["score"]) < set(grown.table["score"])
    assert grown.table.equals(sw.sweep(TINY, grid, "fresh", replicates=2).table)
    assert Path("out/sweep.csv").read_text() == Path("fresh/sweep.csv").read_text()


def test_sweep_resumes_after_disk_full_error(monkeypatch):
    def fail_fsync(descriptor):
        if len(list(Path("out").glob("runs/[!.]*"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*runs.*\.json"):
        patch.setattr(os, "fsync", fail_fsync)
        sw.sweep(TINY, {"speed": [1, 2, 3]}, "out")
    assert len(list(Path("out/runs").iterdir())) == 2
    resumed = sw.resume("out")
    assert resumed.ran == 1
    assert resumed.table.equals(sw.sweep(TINY, {"speed": [1, 2, 3]}).table)


def test_changed_settings_code_or_data_raise_input_error():
    Path("aside.py").write_text("GAIN = 1\n")
    Path("data.txt").write_text("1")
    file, options = write_scenario("\nimport aside\n"), {"replicates": 2, "label": "data.txt"}
    sw.sweep(file, {"speed": [1, 2]}, "out", **options)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}

    def assert_input_error(message, speeds=(1, 2), **values):
        with pytest.raises(sw.InputError, match=message):
            sw.sweep(file, {"speed": speeds}, "out", **options | values)

    assert_input_error("seed was 0, not 1", seed=1)
    assert_input_error("noise was 0.1, not 0.2", noise=0.2)
    assert_input_error("speed was 1.0, 2.0, not 2.0, 3.0", speeds=[2, 3])
    assert_input_error("has 2 replicates", replicates=1)
    assert_input_error("replicas was the default, not 2", replicas=2)
    with pytest.raises(sw.InputError, match="it is a sweep"):
        sw.run_scenario(file, out="out")
    Path("data.txt").write_text("2")
    assert_input_error("data.txt has changed")
    Path("aside.py").write_text("GAIN = 22\n")
    assert_input_error("the code of mine.py differs")
    assert before == {path: path.read_bytes() for path in Path("out").rglob("*.*")}


def test_edited_helper_module_is_reloaded():
    file = write_scenario("\nimport beside\nmeasure = lambda p, results: {'gain': beside.GAIN}\n")
    for gain in (1, 22):
        Path("beside.py").write_text(f"GAIN = {gain}\n")
        assert sw.sweep(file, {"speed": [1]}).table["gain"].tolist() == [gain]


FLAKY = """
import os

def measure(p, results):
    if p.speed == 2 and os.path.exists("broken"):
        {}
    return {{"score": p.speed}}
"""


def test_failed_run_is_recorded_and_retried():
    file = write_scenario(FLAKY.format("raise KeyError('flagellum')"))
    Path("broken").touch()
    with pytest.warns(RuntimeWarning, match="1 of 3 runs failed"):
        result = sw.sweep(file, {"speed": [1, 2, 3]}, "out")
    assert result.failures["failure"].tolist() == ["KeyError: 'flagellum'"]
    np.testing.assert_equal(result.data["score"].values.ravel(), [1, np.nan, 3])
    records = [json.loads(path.read_text()) for path in Path("out/runs").iterdir()]
    assert sum("mine.py" in record.get("traceback", "") for record in records) == 1
    Path("broken").unlink()
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    resumed = sw.resume("../out")
    assert (resumed.ran, resumed.table["score"].tolist()) == (1, [1, 2, 3])


@pytest.mark.slow
def test_worker_crash_fails_only_its_run(monkeypatch):
    monkeypatch.setattr(workers, "execute_locally", EXECUTE_LOCALLY)
    Path("broken").touch()
    with pytest.warns(RuntimeWarning, match="1 of 4 runs failed.*died"):
        result = sw.sweep(
            write_scenario(FLAKY.format("os._exit(9)")), {"speed": [1, 2, 3, 4]}, workers=1
        )
    assert result.failures["speed"].tolist() == [2]


def test_csv_escapes_formulas_and_renames_colliding_columns():
    measures = "{'speed': -1.5, 'seed': 3, '=sum': '@home', 'a/b': 1}"
    file = write_scenario(f"\nmeasure = lambda p, results: {measures}\n")
    result = sw.sweep(file, {"label": ["=1+1", 'a,"b"'], "speed": [2]}, "out")
    with open("out/sweep.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", 'a,"b"']
    expected = {"parameter_speed": "2.0", "speed": "-1.5", "measure_seed": "3", "'=sum": "'@home"}
    assert expected.items() < rows[0].items()
    assert result.data["speed"].dims == ("label", "parameter_speed", "replicate")


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"sped": [1]}, {}, "Did you mean 'speed'"),
        ({"speed": [1, -1]}, {}, "speed is -1"),
        ({"speed": []}, {}, "list of values"),
        ({"speed": 1}, {}, "list of values"),
        ({"seed": [1, 2]}, {}, "replicates"),
        ({"speed": [1]}, {"speed": 2}, "both varied and set"),
        ({"speed": [1]}, {"replicates": 0}, "replicates is 0"),
        ({"speed": [1]}, {"replicas": 0}, "replicas is 0"),
        ({"speed": [1]}, {"workers": 0}, "workers is 0"),
        ({"speed": range(1, 10**12)}, {}, "over the limit"),
    ],
)
def test_invalid_grid_raises_before_any_output(vary, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.sweep(TINY, vary, "out", **options)
    assert not Path("out").exists()


def test_figures_show_means_with_standard_errors():
    vary = {"speed": [2, 1], "noise": [0, 1], "label": ["$a$", "b"]}
    data = sw.sweep(TINY, vary, replicates=2, episodes=1, duration=1).data
    line = data.sel(noise=0, label="b")
    ax = figures.sweep(line, "score", Figure().add_subplot())
    scores = line["score"].sortby("speed").values
    points, _, (bars,) = ax.containers[0]
    np.testing.assert_allclose(points.get_ydata().astype(float), scores.mean(axis=1))
    np.testing.assert_allclose([bar[:, 1] for bar in bars.get_segments()], np.sort(scores))
    assert [text.get_text() for text in ax.get_legend().texts] == ["score", "control_score"]
    assert ax.get_xlabel() == "speed (µm/s)"
    single_replicate = line.isel(replicate=[0])
    np.testing.assert_equal(
        figures.average_replicates(single_replicate, "score")[1].values,
        single_replicate["score_error"][:, 0].values,
    )
    maps = [ax.images[0].get_array() for ax in OVERVIEW(data).axes if ax.images]
    means = data[["score", "control_score"]].sortby("speed").mean("replicate").to_dataarray()
    expected = means.transpose("label", "variable", "noise", "speed")
    np.testing.assert_allclose(maps, expected.values.reshape(4, 2, 2))
