"""What each version saved still opens, and a damaged or newer file gets a clear message."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import abm_swim as sw

VERSIONS = sorted(path.parent for path in Path(__file__).parent.glob("*/stopped"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name, autouse=True)
def copy_samples(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "saved"))
    monkeypatch.setattr("abm_swim.experiments.report.draw_figures", lambda study: [])


def test_a_finished_run_opens():
    summary, tracks = sw.resume("run"), sw.load("run/evaluation.nc")
    assert summary["score"] == tracks["reward"][:2].mean()
    assert tracks["position"].attrs["units"] == "µm"
    first = sw.load("run/policies.nc")["value"][0]
    np.testing.assert_array_equal(sw.Policy.load("run/policy.json").values, first)
    sw.export_tracks("run/onward.nc", "now.csv")
    old = pd.read_csv("run/onward.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[old.columns], old)


def test_a_stopped_run_resumes():
    trained = Path("stopped/training.nc").read_bytes()
    assert sw.resume("stopped")["score"] == pytest.approx(sw.resume("run")["score"])
    assert Path("stopped/training.nc").read_bytes() == trained
    for name in ("evaluation.nc", "onward.nc"):
        resumed, uninterrupted = (
            sw.load(Path(directory, name))["position"] for directory in ("stopped", "run")
        )
        np.testing.assert_allclose(resumed, uninterrupted)


def test_a_sweep_opens():
    table, data = pd.read_csv("sweep/sweep.csv"), sw.load("sweep/sweep.nc")
    result = sw.resume("sweep")
    assert result.ran == 0
    np.testing.assert_allclose(result.table["score"], table["score"])
    np.testing.assert_array_equal(result.data["score"], data["score"])


FILES = ["run/settings.json", "run/summary.json", "sweep/runs/*", "stopped/training.nc"]
FILES += ["stopped/checkpoint.npz"]


def assert_rejected(path, message):
    with pytest.raises(sw.InputError, match=f"{path.name}.*{message}"):
        sw.resume(path.parts[0])


@pytest.mark.parametrize("pattern", [*FILES, "stopped/*.unfinished"])
@pytest.mark.parametrize("fraction", [0, 0.5, 0.99])
def test_a_file_that_is_truncated(pattern, fraction):
    path = next(Path().glob(pattern))
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert_rejected(path, "damaged")


@pytest.mark.parametrize("pattern", FILES)
def test_a_newer_file(pattern):
    path, newer = next(Path().glob(pattern)), {"format_version": 99}
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | newer))
    elif path.suffix == ".nc":
        with h5py.File(path, "r+") as file:
            file.attrs.update(newer)
    else:
        with np.load(path) as file:
            arrays = dict(file)
        np.savez(path, **arrays | {"header": json.dumps(json.loads(str(arrays["header"])) | newer)})
    assert_rejected(path, "version 99.*Upgrade")


@pytest.mark.parametrize("name", ["training.nc", "checkpoint.npz"])
def test_one_changed_bit(name):
    path = Path("stopped", name)
    if name == "training.nc":
        numbers = sw.load(path)["reward"].values
    else:
        with np.load(path) as file:
            numbers = file["swimmers0/position"]
    content = bytearray(path.read_bytes())
    content[content.index(numbers.tobytes())] ^= 1
    path.write_bytes(content)
    assert_rejected(path, "damaged")


def test_a_checkpoint_is_never_unpickled():
    np.savez(path := Path("stopped/checkpoint.npz"), header=np.array([{}], dtype=object))
    assert_rejected(path, "not plain arrays")


def test_an_unfinished_recording_is_not_read_as_complete():
    with pytest.raises(sw.InputError, match="cut short"):
        sw.load("stopped/evaluation.nc.unfinished")
