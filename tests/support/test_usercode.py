"""Errors are located in users' files, not in libraries."""

import json

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.support.usercode import format_error, is_framework_module, is_library_file


def test_scenarios_are_users_files_and_installed_code_is_not(tmp_path):
    scenario = sw.load_scenario("phototaxis").module
    assert not any(
        map(is_library_file, [scenario.__file__, str(tmp_path / "mine.py"), "<ipython-1>"])
    )
    assert all(map(is_library_file, [np.__file__, json.__file__, sw.plots.__file__]))
    assert is_library_file("/home/me/scenarios/.venv/lib/site-packages/scipy/stats.py")
    assert is_framework_module(sw.Swimmer.__module__)
    assert not any(map(is_framework_module, [scenario.__name__, "abm_swim_extras", None]))


def test_an_error_inside_a_library_names_the_users_line():
    with pytest.raises(ValueError, match="Expecting property name") as caught:
        json.loads("{")
    line = caught.tb.tb_lineno
    assert format_error(caught.value).startswith(f"{__file__}, line {line}: JSONDecodeError: ")
    assert format_error(caught.value, full_path=False).startswith(
        f"test_usercode.py, line {line}: "
    )
