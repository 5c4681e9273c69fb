"""Starting the viewer's server: its assets and its errors."""

import importlib.metadata
import runpy
import socket
import urllib.request
from pathlib import Path

import pytest

from abm_swim.cli import main

serving = runpy.run_path(str(Path(__file__).with_name("serving.py")))


@pytest.mark.slow
def test_scripts_are_served_from_an_environment_layered_on_another(tmp_path):
    script = f"import sys; sys.prefix = {str(tmp_path)!r}; from abm_swim.cli import main; main()"
    asset = next(f for f in importlib.metadata.files("solara-assets") if f.name == "require.js")
    with serving["run_server"](script=("-c", script)) as (_, url):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(
            f"{url}/_solara/cdn/{asset.as_posix().partition('/cdn/')[2]}", timeout=60
        ) as response:
            assert response.read() == asset.read_binary()
        with opener.open(url, timeout=60) as page:
            assert b"anywidget/extension" in page.read()


def get_error_line(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["view", *arguments, "--no-open"])
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_a_busy_port_gets_a_one_line_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "Pass --port 0" in get_error_line(capsys, "--port", str(listener.getsockname()[1]))


@pytest.mark.parametrize("missing", ["solara", "solara-assets", "anywidget"])
def test_a_missing_extra_gets_a_one_line_error(capsys, monkeypatch, missing):
    find_distributions = importlib.metadata.distributions
    monkeypatch.setattr(
        importlib.metadata,
        "distributions",
        lambda name: () if name == missing else find_distributions(name=name),
    )
    assert 'pip install ".[view]"' in get_error_line(capsys)


def test_invalid_arguments_are_rejected_before_serving(capsys):
    assert "Did you mean 'gravitaxis'" in get_error_line(capsys, "gravitaxi", "--port", "0")
    assert "phi is '-1'" in get_error_line(capsys, "--phi=-1", "--port", "0")
