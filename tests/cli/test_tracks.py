"""`abm-swim tracks`."""

import json

import pandas as pd
import pytest
from matplotlib.image import imread

from abm_swim.cli import main


@pytest.fixture(autouse=True)
def write_table(tmp_path, monkeypatch):
    """Write straight tracks at 1 and 3 pixels a frame, each with a gap."""
    monkeypatch.chdir(tmp_path)
    tracks = {"=slow": 1, "fast": 3}
    rows = [f"{name},{f},{v * f},{v}" for name, v in tracks.items() for f in (0, 1, 2, 4)]
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("\n".join(["track,frame,x,y", *rows]))


def run_command(capsys, line):
    main(["tracks", *line.split()])
    return capsys.readouterr().out


def test_summary_as_text_and_as_json(capsys):
    text = run_command(capsys, "a.csv --scale 2um --frame-interval 500ms")
    assert "8, with 2 missing in gaps" in text and "8.0 ± 4.0 µm/s" in text
    summary = json.loads(run_command(capsys, "a.csv b.csv --json"))
    assert (summary["track_count"], summary["point_count"]) == (4, 16)
    assert summary["curvilinear_velocity"] == 2 and summary["tumble_rate"] is None
    assert summary["groups"]["b"]["curvilinear_velocity_error"] == 1


def test_outputs_are_written_and_never_overwritten(capsys):
    run_command(capsys, "a.csv --scale 2um --frame-interval 1s --out results")
    table = pd.read_csv("results/tracks.csv")
    assert table["track"].tolist() == ["'=slow", "fast"]
    assert table["curvilinear_velocity [µm/s]"].tolist() == [2, 6]
    assert imread("results/tracks.png").std() > 0
    with pytest.raises(SystemExit, match="2"):
        run_command(capsys, "a.csv --out results")
    assert pd.read_csv("results/tracks.csv").equals(table)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a file"),
        ("c.csv", "c.csv: No such file"),
        ("a.csv --frame-interval 2mm", "unit of --frame-interval, is not a time"),
        ("a.csv --variables track=", "--variables track=NAME"),
    ],
)
def test_invalid_input_exits_2_and_names_the_option(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        run_command(capsys, line)
    assert message in capsys.readouterr().err
