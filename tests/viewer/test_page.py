"""The page, in a real browser."""

import io
import json
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from PIL import Image

import abm_swim.viewer

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.xdist_group("browser")]

LIST_CLIPPED_TEXT = """() => [...document.querySelectorAll(".sw-viewer *")]
    .filter(e => e.clientWidth && !e.matches("input, select") && e.scrollWidth > e.clientWidth + 1)
    .map(e => e.className || e.tagName)"""


def test_the_key_explains_the_picture_and_hides_groups(tab):
    assert "They learn to go <i>right</i>." in tab.get_text("key")
    assert "2 actions at random" in tab.get_text("key") and "periodic edge" in tab.get_text("key")
    assert "food, logarithmic" in tab.get_text("field-scale")
    assert len(tab.get_colored_pixels("markers", "orange")) > 100
    tab.get_input("Show control").click()
    tab.wait_until_idle()
    assert len(tab.get_colored_pixels("markers", "orange")) == 0
    tab.get_input("Colour").select_option("action")
    tab.wait_for_text("swimmer-scale", "left")
    assert tab.download("Save picture")[1].startswith(b"\x89PNG")
    tab.click("About")
    tab.wait_for_text("scenario-description", "The control group moves at random.")
    tab.click("Close")


def test_keyboard_plays_steps_and_selects_after_reset(tab):
    tab.click("Reset")
    tab.wait_until_idle()
    tab.page.keyboard.press(".")
    tab.wait_for_text("clock", "t = 0.25 s")
    tab.page.keyboard.press("n")
    tab.wait_for_text("swimmer-name", "Swimmer 2")
    tab.page.keyboard.press("Space")
    tab.wait_until(lambda: tab.get_time() > 1)
    tab.page.keyboard.press("Space")
    tab.wait_until_idle()
    assert len(tab.get_colored_pixels("raster", "blue")) > 30


def test_a_double_click_trains_once_and_the_policy_round_trips(tab):
    tab.set_parameter("duration", "2")
    tab.get_button("Train").dblclick()
    tab.wait_for_text("result", "score")
    tab.expect(tab.get_button("Pause")).to_be_visible()
    tab.pause()
    assert tab.find("curve").get_attribute("data-last-x") == "30"
    name, content = tab.download("Download policy")
    expected = pytest.approx(np.ravel(json.loads(content)["values"]), rel=1e-3, abs=1e-3)
    assert (name, tab.get_table_values()) == ("drifters-learners-swimmer1-policy.json", expected)
    tab.pause_at_start()
    tab.choose_files("Policy file", {"mine.json": content})
    tab.wait_until(lambda: tab.get_table_values() == expected)
    tab.choose_files("Policy file", {"bad.json": b"\x89PNG <img src=x>"})
    tab.wait_for_text("error", "bad.json is damaged, or is not a policy file.")
    x, y = tab.get_colored_pixels("markers", "orange")[0].tolist()
    tab.find("markers").click(position={"x": x, "y": y})
    tab.wait_for_text("origin", "control")
    assert "-control-" in tab.download("Download policy")[0]


def test_a_policy_for_other_swimmers_is_rejected_in_one_sentence(tab):
    content = json.loads(tab.download("Download policy")[1]) | {"actions": ["up", "down"]}
    tab.choose_files("Policy file", {"other.json": json.dumps(content).encode()})
    tab.wait_for_text("error", "other.json does not fit the group learners")
    assert tab.get_text("error").count(". ") == 0 and len(tab.get_text("error")) < 160


def test_a_kept_baseline_is_reported(tab, edit_scenario):
    edit_scenario(
        '"evaluation"', '"choice": sw.Select(1, baseline="right", starts=4), "evaluation"'
    )
    tab.open_link("scenario=drifters.py&episodes=2&duration=2")
    tab.train()
    assert tab.get_text("result-note").startswith("The baseline policy was kept")


def test_a_search_draws_its_curve(tab, edit_scenario):
    search = "sw.Search(1.0, generations=3, candidates=4, tries=2, starts=2)"
    edit_scenario("sw.Train(p.episodes, decisions=8, curves=6)", search)
    tab.set_parameter("duration", "2")
    tab.train()
    assert tab.find("curve").get_attribute("data-last-x") == "3"
    assert len(tab.get_colored_pixels("curve canvas", "blue")) > 100
    assert len(tab.get_colored_pixels("curve canvas", "orange")) > 100  # the control's level
    assert tab.get_text("level") == "control"


def test_a_network_is_trained_inspected_and_loaded(tab, edit_scenario):
    edit_scenario("sw.QLearner()", "sw.NeuralPolicy(hidden_sizes=(2,))")
    search = "sw.Search(1.0, generations=3, candidates=4, tries=2, starts=2)"
    edit_scenario("sw.Train(p.episodes, decisions=8, curves=6)", search)
    tab.set_parameter("duration", "2")
    tab.train()
    assert tab.find("curve").get_attribute("data-last-x") == "3"
    assert "1 → 2 → 2" in tab.get_text("network") and "heading.x" in tab.get_text("network")
    assert tab.get_text("network .sw-current").split()[0] == tab.get_text("action")
    content = tab.download("Download policy")[1]
    tab.pause_at_start()
    assert tab.download("Download policy")[1] != content
    tab.choose_files("Policy file", {"net.json": content})
    tab.wait_for_text("note", "Loaded net.json")
    assert tab.download("Download policy")[1] == content


def test_zero_episodes_are_reported(tab):
    tab.open_link("scenario=drifters.py&episodes=0&duration=2")
    tab.wait_for_text("training-hint", "there is nothing to train")
    tab.click("Measure")
    tab.wait_for_text("result", "score")


def test_swimmers_with_one_action_have_no_policy_controls(tab, edit_scenario):
    controls = tab.get_button("Download policy"), tab.get_input("Freeze policy")
    assert all(control.is_visible() for control in controls)
    edit_scenario('"left": sw.Vec(-1, 0), ', "")
    tab.click("Reset")
    for control in controls:
        tab.expect(control).to_be_hidden()


def test_an_exploratory_action_is_marked(tab, edit_scenario):
    edit_scenario("sw.QLearner()", 'sw.FixedPolicy("right", epsilon=0.5)')
    tab.click("Reset")
    texts = set()
    for _ in range(12):
        tab.click("Step")
        tab.wait_until_idle()
        texts.add(tab.get_text("action"))
    assert texts == {"right", "left (exploratory)"}


def test_reset_loads_an_edited_helper_module(tab, server, edit_scenario):
    helper_path = server.scenario_path.with_name("page_helper.py")
    edit_scenario("import abm_swim", "import page_helper\nimport abm_swim")
    edit_scenario("option(6,", "option(page_helper.COUNT,")
    for value, class_name, expected in [
        ("2", "groups", "2 swimmers"),
        ("3", "groups", "3 swimmers"),
        ("1 / 0", "error", "page_helper.py, line 1"),
    ]:
        helper_path.write_text(f"COUNT = {value}")
        tab.click("Reset")
        tab.wait_for_text(class_name, expected)
    tab.set_parameter("speed", "2")
    tab.wait_for_text("error", re.compile(r"page_helper.py, line 1.*previous model", re.DOTALL))


def test_a_scenario_keeps_its_values_while_another_is_shown(tab):
    tab.open_link("scenario=chemotaxis&swimmers=1")
    tab.open_link("scenario=drifters.py&seed=7&speed=2")
    for key, expected in [("chemotaxis", "--swimmers 1"), ("drifters.py", "--speed 2")]:
        tab.get_input("Scenario").select_option(key)
        tab.wait_for_text("command", expected)
    assert tab.get_input("seed").input_value() == "7"


def test_an_uploaded_image_becomes_the_maze(tab):
    tab.open_link("scenario=maze&swimmers=1")
    image = Image.new("L", (60, 40), "white")
    image.paste(0, (20, 10, 40, 25))
    image.save(buffer := io.BytesIO(), "png")
    tab.choose_files("image files", {"block.png": buffer.getvalue()})
    tab.wait_for_text("command", "--image block.png")
    tab.wait_until_idle()
    assert tab.measure_solid_area() == pytest.approx(40 * 30, rel=0.08)  # a pixel is 2 µm


def test_a_chemical_is_chosen_from_the_menu_and_follows_each_step(tab, edit_scenario):
    chemical = 'sw.ChemicalField((8, 8), 0, decay_rate=4, initial=2, unit="µM")'
    edit_scenario('{"food"', f'{{"trail": {chemical}, "food"')
    tab.click("Reset")
    tab.get_input("Field").select_option("food")
    tab.wait_for_text("field-scale", "food")
    tab.get_input("Field").select_option("trail")
    tab.wait_for_text("field-scale", "trail (µM), square root")
    images, scales = set(), set()
    for _ in range(3):
        tab.click("Step")
        tab.wait_until_idle()
        images.add(tab.get_image("field"))
        scales.add(tab.get_text("field-scale"))
    assert (len(images), len(scales)) == (3, 1)


def test_a_reply_after_the_timeout_is_still_used(tab):
    path = Path(abm_swim.viewer.__file__).with_name("frontend") / "connection.js"
    reply_count, pending_count = tab.page.evaluate(
        """async (source) => {
            const blob = new Blob([source], {type: "text/javascript"});
            const {Connection} = await import(URL.createObjectURL(blob));
            const ids = [], replies = [], model = {on() {}, send: ({id}) => ids.push(id)};
            const connection = new Connection(model, (reply) => replies.push(reply));
            connection.sendRequest({});
            connection.pending[0].startTime -= 1e6;
            connection.sendRequest({});
            for (const id of [ids[0], "another view"]) connection.listener({id, array_names: []});
            return [replies.length, connection.pending.length];
        }""",
        path.read_text(),
    )
    assert (reply_count, pending_count) == (1, 1)


def test_a_reload_restores_the_settings(tab):
    for label, text in {"seed": "7", "notes": "'mine.txt'"}.items():
        tab.set_parameter(label, text)
    tab.get_input("Unfold").click()
    assert tab.page.url.endswith("#scenario=drifters.py&seed=7&view.unfold=true")
    tab.page.reload()
    tab.wait_for_model()
    assert tab.get_text("command").endswith("--seed 7 --notes mine.txt")
    assert tab.get_input("Unfold").is_checked()
    tab.page.keyboard.press("Space")  # on a fresh page
    assert tab.get_button("Play").is_visible()


@pytest.mark.parametrize("dims", [2, 3])
def test_following_and_fit_show_every_group_when_unfolded(tab, dims):
    def count_pixels():
        return np.array([len(tab.get_colored_pixels("markers", c)) for c in ("blue", "orange")])

    tab.open_link(f"scenario=drifters.py&dims={dims}&speed=20")
    tab.pause_at_start()
    initial_counts = count_pixels()
    tab.get_input("Unfold").click()
    tab.play_until(3)
    assert (count_pixels() > 0.75 * initial_counts).all()
    tab.drag(300, 0)
    tab.page.keyboard.type("+" * 10)
    tab.click("Fit")
    tab.wait_until_idle()
    assert (count_pixels() > 0.75 * initial_counts).all()


def test_the_near_side_follows_a_drag_in_3d(tab):
    directory = Path(abm_swim.viewer.__file__).with_name("frontend")
    source = "".join((directory / name).read_text() for name in ("numbers.js", "camera.js"))
    shift = tab.page.evaluate(
        """async (source) => {
            const blob = new Blob([source], {type: "text/javascript"});
            const {Camera} = await import(URL.createObjectURL(blob));
            const edges = ["open", "open", "open"], target = [0, 0, 0, 0];
            const camera = new Camera({dims: 3, low: [-1, -1, -1], high: [1, 1, 1], edges, target});
            Object.assign(camera, {width: 500, height: 500, azimuth: 0}).update();
            const [x, y] = camera.project([0, -1, 0]);  // the camera looks along +y
            camera.rotate(20, 20);
            const [newX, newY] = camera.project([0, -1, 0]);
            return [newX - x, newY - y];
        }""",
        re.sub(r"(?m)^import .*", "", source),
    )
    assert min(shift) > 10


def test_a_disc_is_drawn_to_scale(tab, edit_scenario):
    edit_scenario("    signals", "    radius: float = 0.2\n    signals")
    tab.set_parameter("crowd", "1")
    assert tab.get_text("ruler") == "2 mm"
    expected = 0.4 * tab.find("ruler-line").bounding_box()["width"] / 2
    diameter = np.ptp(tab.get_colored_pixels("markers", "blue"), axis=0) + 1
    assert diameter == pytest.approx([expected, expected], abs=2)


def test_a_polygon_is_drawn_with_its_periodic_image(tab, edit_scenario):
    edit_scenario("* p.dims),", "* p.dims, solids=[sw.Polygon([(8, 1), (12, 1), (12, 4)])]),")
    tab.set_parameter("crowd", "1")
    assert tab.measure_solid_area() == pytest.approx(6, rel=0.08)
    tab.wait_for_text("key", "solid")


def test_a_required_parameter_gets_a_box_and_errors_name_the_line(tab, edit_scenario):
    edit_scenario("    dims:", "    gain: float\n    dims:")
    tab.click("Reset")
    tab.wait_for_text("error", "gain has no default")
    tab.set_parameter("gain", "1")
    tab.set_parameter("fails after", "0.6")
    tab.click("Play")
    tab.wait_for_text("error", re.compile(r"^drifters.py, line \d+: ValueError: age exceeds"))


def test_frames_are_uploaded_before_their_interval_is_known(tab, frame_files):
    tab.open_link("scenario=measured_flow&swimmers=1")
    tab.wait_for_text("summary", "synthetic sample")
    tab.choose_files("flow files", frame_files)
    tab.wait_for_text("error", "interval")
    tab.set_parameter("interval", "1s")
    tab.wait_for_text("command", "--flow '*.txt' --swimmers 1 --interval 1s")
    assert "synthetic" not in tab.get_text("summary")
    options = tab.get_input("zero is missing").locator("option")
    assert options.all_inner_texts() == ["default: true", "true", "false"]


@pytest.mark.parametrize("labels", [("flow", "variables"), ("variables", "flow")])
def test_a_netcdf_path_and_its_variables_are_typed_in_either_order(tab, tmp_path, labels):
    component = (("y", "x"), np.ones((5, 6)), {"units": "mm/s"})
    axes = {
        "x": ("x", np.arange(6.0), {"units": "mm"}),
        "y": ("y", np.arange(5.0), {"units": "mm"}),
    }
    xr.Dataset({"first": component, "second": component}, axes).to_netcdf(tmp_path / "piv.nc")
    texts = {"flow": f"'{tmp_path / 'piv.nc'}'", "variables": "u=first,v=second"}
    tab.open_link("scenario=measured_flow&swimmers=1")
    for label in labels:
        tab.set_parameter(label, texts[label])
    tab.wait_for_text("command", "piv.nc --swimmers 1 --variables u=first,v=second")
    assert not tab.find("error").is_visible()


@pytest.mark.parametrize("width", [420, 900, 1280])
def test_no_text_is_clipped_and_the_form_is_within_reach(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 720})
    if width < 1000:
        tab.click("Parameters")
    tab.wait_until_idle()
    top, clipped = tab.get_input("crowd").bounding_box()["y"], tab.page.evaluate(LIST_CLIPPED_TEXT)
    if width < 1000:
        tab.click("Parameters")
    assert top < 200 and clipped == []
    assert width == 420 or tab.get_button("Train").bounding_box()["y"] < 200


def test_a_closed_tab_stops_its_work(tab, open_tab, server):
    def measure_cpu_seconds():
        before = sum(server.process.cpu_times()[:2])
        tab.page.wait_for_timeout(1000)
        return sum(server.process.cpu_times()[:2]) - before

    other = open_tab("#scenario=drifters.py&episodes=100000")
    other.click("Train")
    other.expect(other.get_input("Freeze policy")).to_be_disabled()
    assert measure_cpu_seconds() > 0.05
    other.page.close()
    tab.wait_until(lambda: measure_cpu_seconds() < 0.03)
    assert "episodes" not in tab.get_text("command")


def test_the_server_listens_on_loopback_and_contacts_nothing(tab, context, server):
    sockets = server.process.net_connections()
    assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    for path, headers in [
        ("/_solara/cdn/absent@1.0/absent.js", {}),
        ("/", {"Host": "elsewhere.invalid"}),
        ("/", {"Origin": "http://elsewhere.invalid"}),
    ]:
        assert context.request.get(server.url + path, headers=headers).status == 403
    assert context.external_urls == []
    assert server.network_log.read_text() == ""
