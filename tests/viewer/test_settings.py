"""Parameters, links, uploads and reloading."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm_swim.experiments.catalog import list_bundled_scenarios
from abm_swim.experiments.scenario import load_scenario
from abm_swim.viewer import controls, uploads
from abm_swim.viewer.session import Session


def get_control(reply, name):
    return next(control for control in reply["setup"]["controls"] if control["name"] == name)


def restore_link(client, key="drifters.py", typed_values=None, **values):
    return client.run_command(
        "restore_link", key=key, link_values=values, typed_values=typed_values or {}
    )


def test_the_command_reproduces_the_parameters(client):
    client.set_parameter("notes", "it's $here")
    words = shlex.split(client.set_parameter("speed", "0.123456789")["setup"]["command"])[3:]
    assert words == ["--speed", "0.123456789", "--duration", "2", "--notes", "it's $here"]


def test_a_rejected_value_loses_nothing(client):
    model = client.model
    reply = client.set_parameter("crowd", "900000000")
    assert "900,000,000 swimmers, but the viewer shows up to 100,000" in reply["error"]
    assert get_control(reply, "crowd")["is_pending"] and "crowd" not in reply["setup"]["command"]
    assert "error" not in client.set_parameter("crowd", "6")
    assert client.model is model


def test_remote_visitors_cannot_name_or_upload_files(make_client, drifters_path):
    client = make_client(drifters_path, {"notes": "mine.txt"}, is_local=False)
    assert get_control(client.send_request(), "notes")["is_locked"]
    assert "only the command line" in client.set_parameter("notes", "other.txt")["error"]
    assert (
        "only the command line"
        in client.upload_files({"a": b""}, "set_file", name="notes")["error"]
    )
    assert "only the command line" in restore_link(client, typed_values={"notes": "a"})["notes"][0]
    assert "Unknown scenario" in client.run_command("open_scenario", key=__file__)["error"]
    assert client.session.settings.study.parameters.notes == "mine.txt"


def test_a_link_is_validated_and_names_no_file(client, dividing_path):
    reply = restore_link(client, speed="3", notes="other.txt", colour="red")
    assert reply["setup"]["link_values"] == {"speed": "3"}
    assert "A link cannot set notes" in reply["notes"][0] and "'colour'" in reply["notes"][1]
    assert "Its range: ≥ 0 and ≤ 20" in restore_link(client, speed="-1")["error"]
    reply = restore_link(client, dividing_path)
    assert reply["setup"]["scenario"] == "drifters.py" and "this server lacks" in reply["notes"][0]


def test_uploads_are_limited_and_removed(client, monkeypatch):
    reply = client.upload_files({"../a b.txt": b"text"}, "set_file", name="notes")
    path = Path(client.session.settings.study.parameters.notes)
    assert (path.name, path.read_bytes()) == ("a b.txt", b"text")
    assert path.parent.name.startswith("abm_swim-")
    assert reply["setup"]["command"].endswith("--notes 'a b.txt'")
    assert reply["setup"]["typed_values"] == {}
    client.set_parameter("notes", "")
    assert not path.parent.exists()
    with pytest.raises(uploads.InputError, match="With big, the files exceed"):
        uploads.Uploads(max_byte_count=3).append_chunk("big", b"four", is_first=True)


def test_the_file_count_of_an_upload_is_limited():
    received = uploads.Uploads(max_byte_count=1)
    for index in [*range(uploads.MAX_UPLOAD_FILE_COUNT), 0]:
        received.append_chunk(f"{index}.txt", b"", is_first=False)
    with pytest.raises(uploads.InputError, match="2,000 files"):
        received.append_chunk("extra.txt", b"", is_first=False)


def test_reset_and_parameters_use_the_current_source(make_client, drifters_path, tmp_path):
    text = Path(drifters_path).read_text().replace("option(6,", "option(viewer_helper.COUNT,")
    (path := tmp_path / "mine.py").write_text(
        text.replace("import abm", "import viewer_helper\nimport abm")
    )
    (helper_path := tmp_path / "viewer_helper.py").write_text("COUNT = 2")
    client = make_client(path)
    assert len(client.send_request()["ids"]) == 4
    helper_path.write_text("COUNT = 3")
    assert len(client.run_command("reset")["ids"]) == 6
    helper_path.write_text("COUNT = 1 / 0")
    assert "viewer_helper.py, line 1" in client.run_command("reset")["error"]
    assert "viewer_helper.py, line 1" in client.set_parameter("speed", "2")["error"]
    helper_path.write_text("COUNT = 4")
    reply = client.run_command("reset")
    assert len(reply["ids"]) == 8 and reply["setup"]["link_values"] == {"speed": "2"}


@pytest.mark.parametrize(
    ("addition", "values", "expected"),
    [("", {}, 300), ("", {"crowd": 700}, 700), ("VIEW_DEFAULTS = {'crowd': 9}", {}, 9)],
)
def test_a_scenario_opens_with_a_visible_count(drifters_path, tmp_path, addition, values, expected):
    text = Path(drifters_path).read_text().replace("option(6,", "option(600,")
    (path := tmp_path / "many.py").write_text(text + addition)
    reply, _ = Session(path, values).process_request({})
    assert reply["setup"]["command"].endswith(f"--crowd {expected}")


@pytest.mark.parametrize("addition", ["", "VIEW_DEFAULTS = {'crowd': 300}"])
def test_a_link_opens_with_a_visible_count_unless_it_has_one(drifters_path, tmp_path, addition):
    text = Path(drifters_path).read_text().replace("option(6,", "option(600,")
    (path := tmp_path / "many.py").write_text(text + addition)
    session = Session(path, {})
    for link_values, expected in [({"seed": "1"}, 300), ({"crowd": "600"}, 600)]:
        command = {"key": "many.py", "link_values": link_values, "typed_values": {}}
        reply, _ = session.process_request({"commands": [{"command": "restore_link"} | command]})
        assert session.settings.study.parameters.crowd == expected
        assert reply["setup"]["link_values"] == link_values | {"crowd": str(expected)}


@pytest.mark.parametrize("name", list_bundled_scenarios())
def test_every_scenario_opens_with_sliders_that_contain_their_defaults(name):
    reply, _ = Session(name, {}).process_request({})
    assert "error" not in reply
    for control in reply["setup"]["controls"]:
        default = controls.get_default(load_scenario(name), control["name"])
        if slider := control["slider"]:
            assert slider["low"] <= default <= slider["high"]


def test_an_optional_literal_is_a_menu_that_a_link_can_set(make_client, drifters_path, tmp_path):
    declaration = 'goal: Literal["near", "far"] | None = None\n    dims:'
    (path := tmp_path / "goals.py").write_text(
        Path(drifters_path).read_text().replace("dims:", declaration, 1)
    )
    client = make_client(path, {"goal": None})
    assert get_control(client.send_request(), "goal")["choices"] == ["", "near", "far"]
    assert restore_link(client, "goals.py", goal="Far")["notes"] == []
    assert client.session.settings.study.parameters.goal == "far"


def test_a_slider_excludes_an_open_bound():
    slider = controls.compute_slider(0.5, {"gt": 0, "lt": 1})
    assert slider == {"low": 0.01, "high": 0.99, "is_logarithmic": False}
    assert controls.compute_slider(0, {"ge": 0}) is None


COMMANDS = [
    *({"command": name} for name in ("reset", "restart", "step", "download_policy")),
    *({"command": name} for name in ("start_training", "stop_training")),
    *({"command": "freeze", "is_frozen": value} for value in (True, False)),
    {"command": "set_parameter", "name": "crowd", "text": "2"},
    {"command": "set_parameter", "name": "dims", "text": "3"},
    {"command": "select_swimmer", "swimmer_id": 11},
]
COLOR_OPTIONS = st.sampled_from(["group", "state", "action", "heading", "progress (mm)"])


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from(COMMANDS), max_size=3), COLOR_OPTIONS), max_size=6)
)
def test_commands_work_in_any_order(drifters_path, requests):
    session = Session(drifters_path, {"episodes": 3, "duration": 2})
    for commands, color_by in requests:
        for batch in (commands, []):
            fields = {"elapsed_seconds": 0.1, "include_details": True, "color_by": color_by}
            version = {"setup_version": session.setup_version}
            reply, arrays = session.process_request({"commands": batch} | version | fields)
            assert "error" not in reply
        assert np.isfinite(arrays["positions"]).all()


@pytest.mark.parametrize(("name", "expected"), [("measured_flow", True), ("gravitaxis", False)])
def test_a_generated_flow_is_called_a_synthetic_sample(name, expected):
    reply, _ = Session(name, {}).process_request({})
    assert ("synthetic sample" in reply["setup"]["data_note"]) == expected
