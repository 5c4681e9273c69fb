"""`abm-swim flow`."""

import json

import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread

from abm_swim.cli import main


@pytest.fixture(autouse=True)
def write_table(tmp_path, monkeypatch):
    """u = x + 2y in m/s over mm, with one gap and a masked column at x = 6."""
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{x},{y},{'NaN' if x == 6 or (x, y) == (2, -2) else x + 2 * y},1"
        for x in range(7)
        for y in range(-4, 1)
    ]
    (tmp_path / "flow.csv").write_text("\n".join(["x [mm],y [mm],u [m/s],v [m/s]", *rows]))


@pytest.fixture
def run_command(capsys):
    def run_command(line):
        main(["flow", *line.split()])
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in line else out

    return run_command


def test_summary_is_printed(run_command):
    text = run_command("flow.csv --at 1 -1")
    for expected in ("7 × 5, steady", "-4 to 0 mm", "1 to 8.06226 m/s", "1 interpolated, 5 solid"):
        assert expected in text
    assert "u = -1 m/s, v = 1 m/s, vorticity = -2000 1/s" in text


def test_a_sample_is_in_the_files_own_units(run_command):
    result = run_command("flow.csv --at 2.5 -1.75 --json")
    assert [result["u"], result["v"], result["velocity_unit"]] == [pytest.approx(-1), 1, "m/s"]
    assert run_command("flow.csv --at 2500 -1750 --units um/s --json")["u"] == pytest.approx(-1e6)


def test_a_rounded_coordinate_means_its_node(run_command):
    assert run_command("flow.csv --at 3.0004 0.0004 --json")["u"] == 3


def test_a_solid_has_no_velocity(run_command):
    result = run_command("flow.csv --at 5.9 -1 --json")
    assert result["in_solid"] and result["u"] is None
    assert "(5.9, -1): solid" in run_command("flow.csv --at 5.9 -1")


@pytest.mark.parametrize("files", ["f*.txt", "f10.txt f11.txt f9.txt"])
def test_pixel_frames_are_ordered_by_number_and_calibrated(run_command, tmp_path, files):
    for n in (9, 10, 11):
        rows = [f"{x} {y} {n} {y}" for x in (0, 10) for y in (0, 10)]
        (tmp_path / f"f{n}.txt").write_text("\n".join(rows))
    options = "--scale 0.1mm --frame-interval 2ms --interval 1s --y-axis down"
    result = run_command(f"{files} {options} --at 0.5 0 --time 0.5 --json")
    assert (result["u"], result["v"]) == pytest.approx((9.5 * 50, -500))


def test_a_3d_flow_with_unusual_names(run_command, capsys):
    data = xr.Dataset(coords=dict.fromkeys("xyz", np.arange(3.0)))
    zero = 0 * data.x * data.y * data.z
    data.assign(east=zero + data.z, north=zero, w=zero + 2).to_netcdf("deep.nc")
    with pytest.raises(SystemExit, match="2"):
        run_command("deep.nc")
    assert "--variables u=NAME,v=NAME." in capsys.readouterr().err
    result = run_command("deep.nc --variables u=east,v=north --at 1 1 0.5 --json")
    assert [result[key] for key in ("u", "w", "vorticity")] == [0.5, 2, [0, 1, 0]]


def test_plot_is_written_and_never_overwritten(run_command):
    run_command("flow.csv --plot flow.png")
    grey = (np.abs(imread("flow.png")[..., :3] - 0.6) < 0.01).all(axis=-1)
    assert 0.02 < grey.mean() < 0.1
    with pytest.raises(SystemExit, match="2"):
        run_command("flow.csv --plot flow.png")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a file"),
        ("scale.txt", "scale.txt: No such file"),
        ("flow.csv --at 9 -1", "outside the window: x from 0 to 6"),
        ("flow.csv --at nan -1", "outside the window"),
        ("flow.csv --at 1", "give --at X Y."),
        ("flow.csv --plot flow.doc", "must end in .png"),
        ("flow.csv --scale 2mm", "flow.csv: --scale is for positions in pixels"),
        ("flow.csv --length-unit m", "another unit than --length-unit. Leave --length-unit out."),
        ("flow.csv --variables east", "--variables 'east' must be pairs"),
        ("flow.csv flow.csv", "as in --interval '0.1 s'"),
        ("flow.csv flow.csv --interval 1s --time 2", "frames run from 0 to 1"),
    ],
)
def test_invalid_input_exits_2_and_names_the_option(run_command, capsys, line, message):
    with pytest.raises(SystemExit, match="2") as exit_info:
        run_command(line)
    assert exit_info.value.code == 2 and message in capsys.readouterr().err
