"""`abm-swim reproduce`, on figures that take no time."""

import csv
from pathlib import Path

import pytest

from abm_swim.cli import main

SCRIPT = """
import xarray as xr
import abm_swim as sw
rp = sw.reproduction

def simulate(run):
    {simulate}
    return {{"beta0.3": xr.Dataset({{"speed": ("swimmer", [1.0 + run.seed, 3.0 + run.seed])}})}}

def draw(data):
    {draw}
    figure = sw.plots.figure(1, 1)
    figure.add_subplot().plot(data["beta0.3"]["speed"])
    return figure

def compare(data):
    speed = data["beta0.3"]["speed"]
    return [rp.Claim({quantity!r}, speed, "frozen", rp.Value(20, 1), control=[0, 0])]
"""


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_script(name, simulate="", draw="", quantity="speed"):
    text = SCRIPT.format(simulate=simulate, draw=draw, quantity=quantity)
    Path(name).write_text(text, encoding="utf-8")
    return name


def run_reproduce(*arguments):
    try:
        main(["reproduce", *arguments])
    except SystemExit as exit_error:
        return exit_error.code
    return 0


def read_comparison():
    with open("out/comparison.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_writes_figure_data_and_comparison(capsys):
    assert run_reproduce(write_script("my_fig.py"), "--out", "out", "--seed", "1") == 0
    names = {"my-fig.png", "my-fig.pdf", "my-fig.beta0.3.nc", "comparison.csv", "report.md"}
    assert {path.name for path in Path("out").iterdir()} == names
    (row,) = read_comparison()
    keys = ("paper_value", "paper_error", "ours", "ours_error", "n", "control", "verdict")
    assert [row[key] for key in keys] == ["20", "1", "3.0", "1.0", "2", "0.0", "differs"]
    assert "seed 1, full size" in Path("out/report.md").read_text(encoding="utf-8")
    assert "differs" in capsys.readouterr().out


def test_failure_keeps_other_figures_and_saved_data(capsys):
    scripts = (
        write_script("a.py", simulate="1 / 0"),
        write_script("b.py", draw="1 / 0"),
        write_script("c.py"),
    )
    assert run_reproduce(*scripts, "--out", "out") == 1
    assert "a failed: a.py, line 7: ZeroDivisionError" in capsys.readouterr().err
    assert [row["figure"] for row in read_comparison()] == ["b", "c"]
    assert Path("out/c.png").exists()
    assert "b failed" in Path("out/report.md").read_text(encoding="utf-8")


def test_redrawing_simulates_nothing_and_keeps_every_row():
    assert (
        run_reproduce(write_script("a.py", draw="1 / 0"), write_script("b.py"), "--out", "out") == 1
    )
    before = read_comparison()
    assert run_reproduce(write_script("a.py", simulate="1 / 0"), "--redraw", "--out", "out") == 2
    assert run_reproduce("a.py", "b.py", "--redraw", "--out", "out") == 0
    assert Path("out/a.png").exists()
    assert read_comparison() == before


def test_csv_and_markdown_escape_text():
    run_reproduce(write_script("a.py", quantity="=1+1 | <b>"), "--out", "out")
    assert read_comparison()[0]["quantity"] == "'=1+1 | <b>"
    assert r"=1+1 \| &lt;b>" in Path("out/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sperm-2", "sperm-22"], "Did you mean 'sperm-2'"),
        (["missing.py"], "no file missing.py"),
        (["full/empty.py"], "needs simulate(run)"),
        (["sperm-2", "--out", "full"], "not an empty directory"),
        (["--seed", "-1"], "seed is -1"),
        (["--redraw"], "--redraw takes --out"),
        (["--redraw", "--out", "full"], "contains no data"),
    ],
)
def test_invalid_input_exits_with_2_before_any_output(arguments, message, capsys):
    Path("full").mkdir()
    Path("full/empty.py").touch()
    assert run_reproduce(*arguments) == 2
    assert message in capsys.readouterr().err
    assert sorted(map(str, Path().rglob("*"))) == ["full", str(Path("full/empty.py"))]
