"""From a wheel, outside the checkout: check, run, sweep, plot and view a user's scenario."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

TIMEOUT_SECONDS = 300
ROOT = Path(__file__).parents[2]
FIGURE_SCRIPT = """
import abm_swim as sw
assert "site" in sw.__file__, sw.__file__
tracks = sw.load("measured/evaluation.nc")
sw.plots.tracks(tracks, over=sw.GriddedFlow("piv.csv"), wrap=True).figure.savefig("mine.png")
"""


@pytest.fixture(scope="module")
def wheel_environment(tmp_path_factory):
    """Return `subprocess` options for an empty directory, with `abm_swim` from a new wheel."""
    from setuptools import build_meta

    source, site, directory = map(tmp_path_factory.mktemp, ("source", "site", "work"))
    for name in ("abm_swim", "scenarios"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = f"import {build_meta.__name__} as b; b.build_wheel('dist')"
    subprocess.run(
        [sys.executable, "-c", build],
        cwd=source,
        check=True,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(site)
    shutil.copy(Path(__file__).with_name("rheotaxis.py"), directory)
    return {"cwd": directory, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}


def run_command(wheel_environment, arguments):
    process = subprocess.run(
        [sys.executable, "-m", "abm_swim", *arguments.split()],
        **wheel_environment,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.slow
def test_check_run_in_a_measured_flow_sweep_and_draw(wheel_environment):
    directory = wheel_environment["cwd"]
    assert {"gravitaxis", "chemotaxis"} < set(run_command(wheel_environment, "list").split())
    assert "ok   vectorised" in run_command(wheel_environment, "check rheotaxis.py")

    x, y = np.meshgrid(np.linspace(0, 10, 21), np.linspace(-1, 1, 17))
    columns = {"X [mm]": x, "Y [mm]": y, "U [m/s]": 6e-4 * (1 - y**2), "V [m/s]": 0 * y}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    table.to_csv(directory / "piv.csv", sep=";", decimal=",", index=False)
    run_command(
        wheel_environment, "run rheotaxis.py --flow piv.csv --out measured --animation swim.gif"
    )
    measured = json.loads((directory / "measured" / "summary.json").read_text())
    assert measured["compiled"]
    assert measured["score"] > measured["control_score"] + 5 * measured["control_score_error"]

    run_command(
        wheel_environment,
        "sweep rheotaxis.py --vary speed=0.3,0.5 --vary current=0.2,0.6 --workers 1 --out map",
    )
    scores = pd.read_csv(directory / "map" / "sweep.csv").set_index(["speed", "current"])["score"]
    assert scores[0.5, 0.2] > scores[0.5, 0.6] > scores[0.3, 0.6]
    assert scores[0.5, 0.6] == pytest.approx(measured["score"], abs=6 * measured["score_error"])

    subprocess.run(
        [sys.executable, "-c", FIGURE_SCRIPT],
        **wheel_environment,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    for name in ("mine.png", "map/sweep.png", "swim.gif"):
        assert np.asarray(Image.open(directory / name).convert("L")).std() > 10


@pytest.mark.slow
def test_wheel_serves_the_viewer(wheel_environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [
        sys.executable,
        "-m",
        "abm_swim",
        "view",
        "rheotaxis.py",
        "--no-open",
        "--port",
        str(port),
    ]
    with subprocess.Popen(arguments, **wheel_environment) as server:
        try:
            for _ in range(120):
                time.sleep(0.5)
                assert server.poll() is None
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"solara" in opener.open(f"http://127.0.0.1:{port}/", timeout=60).read()
        finally:
            server.kill()
    packaged_files = {
        path.name
        for path in Path(wheel_environment["env"]["PYTHONPATH"], "abm_swim/viewer").iterdir()
    }
    assert packaged_files >= {path.name for path in (ROOT / "abm_swim/viewer").glob("*.*")}
