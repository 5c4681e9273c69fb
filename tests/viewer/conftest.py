import json
import os
import re
import runpy
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from abm_swim.viewer.session import Session

DIRECTORY = Path(__file__).parent
serving = SimpleNamespace(**runpy.run_path(str(DIRECTORY / "serving.py")))
Tab = runpy.run_path(str(DIRECTORY / "tab.py"))["Tab"]

# Runs the command, and logs and blocks each connection and name lookup of the process.
AUDITED_MAIN = """
import os, sys
def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("the viewer must not use the network")
sys.addaudithook(block_network)
from abm_swim.cli import main
main(sys.argv[1:])
"""


class Client:
    """Sends requests to a `Session` as the page does, without a browser."""

    def __init__(self, source, values=None, **options):
        is_session = isinstance(source, Session)
        self.session = source if is_session else Session(source, values or {}, **options)

    @property
    def model(self):
        return self.session.controller.model

    def send_request(self, *commands, buffers=(), **fields):
        """Return the reply with its arrays, merged with the next one if it had only a setup."""
        replies = []
        while not replies or ("setup" in replies[-1] and len(replies) == 1):
            version = self.session.setup_version
            content = {"include_details": True, "setup_version": version} | fields
            reply, arrays = self.session.process_request(
                content | {"commands": [] if replies else list(commands)}, buffers
            )
            replies.append(json.loads(json.dumps(reply, allow_nan=False)) | arrays)
        return replies[-1] | replies[0] | {"notes": [n for r in replies for n in r["notes"]]}

    def run_command(self, command, /, **arguments):
        return self.send_request({"command": command, **arguments})

    def set_parameter(self, name, text):
        return self.run_command("set_parameter", name=name, text=text)

    def take_steps(self, count):
        return self.send_request(*[{"command": "step"}] * count)

    def upload_files(self, files, command, **arguments):
        chunks = [
            {"command": "upload_chunk", "file_name": name, "is_first": index == 0}
            for index, name in enumerate(files)
        ]
        return self.send_request(*chunks, {"command": command, **arguments}, buffers=files.values())

    def wait_until(self, condition):
        deadline = time.monotonic() + serving.TIMEOUT_SECONDS
        while not condition(reply := self.send_request()):
            assert "error" not in reply, reply["error"]
            assert time.monotonic() < deadline
            if not reply["frame"]["progress"]:
                time.sleep(0.05)  # replicas run in another thread
        return reply

    def train(self):
        """Train to the end, and return the details of the next frame."""
        reply = self.run_command("start_training")
        assert "error" not in reply, reply["error"]
        return self.wait_until(lambda r: "frame" in r and not r["frame"]["progress"])["frame"][
            "details"
        ]


@pytest.fixture
def make_client():
    clients = []

    def create_client(*arguments, **options):
        clients.append(Client(*arguments, **options))
        return clients[-1]

    yield create_client
    for client in clients:
        client.session.close()


@pytest.fixture(scope="session")
def drifters_path():
    return str(DIRECTORY / "drifters.py")


@pytest.fixture(scope="session")
def dividing_path():
    return str(DIRECTORY / "dividing.py")


@pytest.fixture
def client(make_client, drifters_path):
    client = make_client(drifters_path, {"duration": 2})
    client.send_request()
    return client


@pytest.fixture(scope="session")
def frame_files():
    """Three frames of a flow, as DaVis exports them, by file name."""
    header = '#DaVis 8.1.6 2D-vector 32 5 6 "position" "mm" "position" "mm" "velocity" "mm/s"'
    rows = [f"{x}\t{y}\t{1 + 0.1 * y}\t0.5" for y in range(4, -1, -1) for x in range(6)]
    return {f"B{index}.txt": "\n".join([header, *rows]).encode() for index in (1, 2, 3)}


@pytest.fixture(scope="module")
def browser():
    is_required = os.environ.get("ABM_SWIM_REQUIRE_BROWSER") == "1"
    skip_or_fail = pytest.fail if is_required else pytest.skip
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        skip_or_fail("Playwright is not installed")
    expect.set_options(timeout=1000 * serving.TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        if not (path := serving.find_chromium(playwright)):
            skip_or_fail("Chromium is not installed: run `playwright install chromium`")
        yield (launched := playwright.chromium.launch(executable_path=path))
        launched.close()


@pytest.fixture(scope="module")
def server(browser, drifters_path, tmp_path_factory):
    """One server for a copy of drifters.py, in an environment that asks for other settings."""
    directory = tmp_path_factory.mktemp("viewer")
    (network_log := directory / "network.log").touch()
    (scenario_path := directory / "drifters.py").write_text(Path(drifters_path).read_text())
    environment = dict.fromkeys(("HOST", "SOLARA_HOST", "UVICORN_HOST"), "127.0.0.2")
    environment |= {"SOLARA_TELEMETRY_MIXPANEL_ENABLE": "true", "SOLARA_ASSETS_PROXY": "false"}
    environment |= {"NETWORK_LOG": str(network_log), "ABM_SWIM_PYTHON": "1"}  # nothing compiles
    script = ("-c", AUDITED_MAIN)
    with serving.run_server(scenario_path, script=script, **environment) as (process, url):
        yield SimpleNamespace(
            process=process, url=url, network_log=network_log, scenario_path=scenario_path
        )


@pytest.fixture(scope="module")
def context(browser, server):
    """A browser context that logs and blocks every request that is not for the server."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.external_urls = []

    def block_request(route):
        context.external_urls.append(route.request.url)
        route.abort()

    context.route(re.compile(f"^(?!{re.escape(server.url)}/|blob:|data:)"), block_request)
    yield context
    context.close()


@pytest.fixture(scope="module")
def open_tab(context, server):
    return lambda fragment="": Tab(context, f"{server.url}/{fragment}", serving.TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def shared_tab(open_tab):
    return open_tab()


@pytest.fixture
def edit_scenario(tab, server):
    """A function that replaces text in the server's drifters.py. Reset loads the change."""

    def replace_text(old, new):
        text = server.scenario_path.read_text()
        assert old in text
        server.scenario_path.write_text(text.replace(old, new, 1))

    return replace_text


@pytest.fixture
def tab(shared_tab, server, drifters_path):
    """The shared tab, paused at the start of drifters.py with its defaults."""
    server.scenario_path.write_text(Path(drifters_path).read_text())
    shared_tab.page.set_viewport_size({"width": 1280, "height": 720})
    shared_tab.open_link("scenario=drifters.py")
    shared_tab.pause_at_start()
    shared_tab.click("Fit")
    shared_tab.errors.clear()
    yield shared_tab
    assert not shared_tab.errors
