"""Programs that follow the manual of an earlier release run unchanged.

VERSION/manual/PAGE.txt has the Python blocks of that page, and VERSION/sperm_5.txt is a figure
script, copied as docs/validation.md describes. Never edit these files.
"""

import runpy
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot

from abm_swim.cli import main

pytestmark = pytest.mark.slow
SAMPLES = Path(__file__).parent


@pytest.mark.parametrize(
    "path", sorted(SAMPLES.glob("*/manual/*.txt")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_python_blocks_run_unchanged(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "sw" in runpy.run_path(str(shutil.copy(path, tmp_path / f"{path.stem}.py")))
    pyplot.close("all")


def test_copied_figure_script_runs_unchanged(tmp_path):
    script = shutil.copy(SAMPLES / "0.1.0" / "sperm_5.txt", tmp_path / "sperm_5.py")
    main(["reproduce", str(script), "--quick", "--out", str(tmp_path / "out")])
    assert (tmp_path / "out" / "sperm-5.png").exists()
