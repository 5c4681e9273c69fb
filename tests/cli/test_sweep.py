"""`abm-swim sweep`, and `abm-swim resume` of a sweep."""

import socket
from pathlib import Path

import pandas as pd
import pytest

from abm_swim.cli import main

TINY = Path(__file__).parents[1] / "formats" / "tiny.py"
FLAKY = """
import os

class Parameters(Parameters):
    top_speed: float | None = None

def measure(p, results):
    if p.top_speed == 2 and os.path.exists("broken"):
        raise ValueError("too fast")
    return {"score": sw.mean(results["evaluation"]["reward"])}
"""


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_exit_status(*arguments):
    with pytest.raises(SystemExit, match=r"^\d$") as exit_info:
        main(arguments)
    return exit_info.value.code


@pytest.mark.slow
def test_failed_run_sets_exit_status_and_resume_retries_it(capsys):
    Path("flaky.py").write_text(TINY.read_text() + FLAKY)
    Path("broken").touch()
    vary = ["--vary", "top-speed = None, 2,2.0,", "--vary", "speed=1,2"]
    assert (
        get_exit_status(
            "sweep", "flaky.py", *vary, "--noise", "0", "--workers", "1", "--out", "out"
        )
        == 1
    )
    assert "top_speed=2.0, speed=1.0, replicate=0: ValueError: too fast" in capsys.readouterr().err
    assert pd.read_csv("out/sweep.csv")["score"].isna().tolist() == [False, False, True, True]
    assert get_exit_status("resume", "out", "--threads", "1") == 2
    Path("broken").unlink()
    main(["resume", "out", "--workers", "1"])
    assert "4 of 4 runs are done (2 from before)" in capsys.readouterr().out
    table = pd.read_csv("out/sweep.csv")
    assert table["score"].notna().all() and table["failure"].isna().all()
    assert (table["noise"] == 0).all()
    assert Path("out/sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--vary"),
        (["--vary", "speed"], "like --vary phi=0.1,0.3"),
        (["--vary", "speed=1,x"], "speed is 'x'"),
        (["--vary", "speed=1", "--replicates", "many"], "--replicates"),
        (["--vary", "speed=1", "--scheduler", ""], "No Dask scheduler"),
    ],
)
def test_invalid_input_exits_with_2_and_creates_no_directory(capsys, options, message):
    assert get_exit_status("sweep", str(TINY), *options, "--out", "out") == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_unreachable_scheduler_exits_with_2(capsys, monkeypatch):
    monkeypatch.setattr("abm_swim.experiments.sweeps.workers.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_port.getsockname()[1]}"
        assert get_exit_status("sweep", str(TINY), "--vary", "speed=1", "--scheduler", address) == 2
    assert f"No Dask scheduler answers at '{address}'" in capsys.readouterr().err
    assert not list(Path().iterdir())
