import subprocess
import sys

import pytest

import abm_swim as sw
from abm_swim.cli import main
from abm_swim.experiments.catalog import list_bundled_scenarios


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run gravitaxis --phi -1", "phi is '-1': it should be greater than 0. Its range: > 0"),
        ("run gravitaxis --psi nan", "psi is 'nan'"),
        ("run gravitaxis --duration inf", "duration is 'inf'"),
        ("run gravitaxis --swimmers 1.5", "swimmers is '1.5'"),
        ("run gravitaxis --swimers 3", "Did you mean --swimmers"),
        ("run gravitaxis --strategy papr", "Did you mean 'paper'"),
        ("run gravitaxis --psi 0.05 --dt 0.1", "too coarse"),
        ("run gravitaxis --threads 0", "threads is 0"),
        ("run flow_navigation --interval 0.3", "must divide the duration"),
        ("run gravitxis", "Did you mean 'gravitaxis'"),
        ("run missing.py", "no file missing.py"),
        ("run", "Name a scenario"),
        ("runn gravitaxis", "run"),
    ],
)
def test_invalid_input_exits_with_2_before_any_output(line, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=r"^2$"):
        main(line.split())
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_help_gives_meaning_unit_range_and_default(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    main(["run", "chemotaxis", "--help"])
    assert "to the egg (≥ 0 and ≤ 10000 µm). [default: 509.0]" in capsys.readouterr().out


def test_list_names_every_scenario_and_each_builds(capsys):
    main(["list"])
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == list(list_bundled_scenarios()) and {"gravitaxis", "chemotaxis"} < set(names)
    for scenario in map(sw.load_scenario, names):
        assert len(scenario.build(scenario.parameters(swimmers=2)).agents) >= 2


def test_cli_defers_slow_imports():
    code = (
        "import sys, abm_swim.cli; print({'mesa', 'numba', 'numpy', 'xarray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "set()\n"
