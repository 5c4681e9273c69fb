"""The checks before saved work resumes."""

import hashlib

import pytest

import abm_swim as sw
from abm_swim.experiments.settings import Settings
from abm_swim.experiments.source import ScenarioSource


def create_settings(flow):
    source = ScenarioSource.read(sw.load_scenario("measured_flow"))
    return Settings.create(source, {"flow": str(flow), "units": "mm/s"}, 1)


def test_the_digest_of_one_file_is_its_sha256(tmp_path):
    (path := tmp_path / "1.txt").write_bytes(b"frame")
    assert create_settings(path).inputs == {str(path): hashlib.sha256(b"frame").hexdigest()}


@pytest.mark.parametrize("name", ["2.txt", "3.txt"])
def test_an_edited_or_added_file_of_a_pattern_prevents_resuming(tmp_path, name):
    scenario, pattern = sw.load_scenario("measured_flow"), tmp_path / "*.txt"
    for number in "12":
        (tmp_path / f"{number}.txt").write_text(number)
    saved = create_settings(pattern)
    create_settings(pattern).inherit_state(saved, scenario, tmp_path)
    (tmp_path / name).write_text("new")
    with pytest.raises(sw.InputError, match=r"\*\.txt has changed"):
        create_settings(pattern).inherit_state(saved, scenario, tmp_path)
