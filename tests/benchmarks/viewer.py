"""The viewer in headless Chromium: the time to the first frame, frame rates and memory.

python tests/benchmarks/viewer.py                      the first frame and the main frame rates
python tests/benchmarks/viewer.py --all [SCENARIO ...]  each scenario at four sizes
python tests/benchmarks/viewer.py --memory MINUTES      memory while 10,000 swimmers play

Chromium is controlled through the DevTools protocol directly. Playwright subscribes to network
events, so the browser would encode every websocket message as text and send it to Playwright. With
100,000 swimmers that costs more than drawing them, and a user's browser does not do it.
"""

import argparse
import contextlib
import json
import os
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from interfaces import EXTERNAL_SCENARIO
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

import abm_swim as sw
from abm_swim.experiments.catalog import list_bundled_scenarios
from abm_swim.viewer.session import MAX_SWIMMER_COUNT

serving = runpy.run_path(str(Path(__file__).parents[1] / "viewer" / "serving.py"))
TIMEOUT_SECONDS = 300
ROUND_COUNT = 3
SIZES = (10, 1000, 10_000, 100_000)
MAIN_CASES = {"active_discs": [10_000], "gravitaxis": [128, 5_000, 50_000]}  # in each group
CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--remote-debugging-port=0"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
)
FRAME_COUNT = "Number(document.querySelector('.sw-viewer')?.dataset.frameCount ?? 0)"
TRAIN_BUTTON = "document.querySelector('.sw-training button')"


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return value


class Page:
    """A tab of 1366 × 720 pixels in a new browser, whose HTTP cache is empty."""

    def __init__(self, browser, websocket):
        self.browser, self.websocket, self.session = browser, websocket, {}
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", flatten=True, **target)
        size = {"width": 1366, "height": 720, "deviceScaleFactor": 1, "mobile": False}
        self.call_method("Emulation.setDeviceMetricsOverride", **size)

    def call_method(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters} | self.session
        self.websocket.send(json.dumps(request))
        while "id" not in (reply := json.loads(self.websocket.recv(TIMEOUT_SECONDS))):
            pass  # an event
        return reply["result"]

    def evaluate(self, expression):
        return self.call_method("Runtime.evaluate", expression=expression)["result"].get("value")

    def open_url(self, url):
        """Return the seconds from the request for `url` to the first drawn frame."""
        start_time = time.perf_counter()
        self.call_method("Page.navigate", url=url)
        wait_until(lambda: self.evaluate(FRAME_COUNT))
        return time.perf_counter() - start_time

    def show_scenario(self, name, swimmer_count):
        self.evaluate(f"location.hash = 'scenario={Path(name).name}&swimmers={swimmer_count}'")
        counts = (
            "[...document.querySelectorAll('.sw-counts')].map(e => e.textContent.split(' ')[0])"
        )
        wait_until(lambda: self.evaluate(f"{counts}.includes('{swimmer_count:,}')"))
        time.sleep(1)  # for the browser's optimising compiler


@contextlib.contextmanager
def open_browser():
    with sync_playwright() as playwright:
        executable = serving["find_chromium"](playwright)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        command = [executable, *CHROMIUM_FLAGS, f"--user-data-dir={directory}"]
        browser = psutil.Popen(command, stderr=subprocess.DEVNULL)
        try:
            port_file = Path(directory, "DevToolsActivePort")
            port, path = wait_until(lambda: port_file.exists() and port_file.read_text().split())
            with connect(f"ws://127.0.0.1:{port}{path}", proxy=None, max_size=None) as websocket:
                yield Page(browser, websocket)
        finally:
            browser.terminate()
            browser.wait(TIMEOUT_SECONDS)


def list_processes(page, server):
    return [server], [page.browser, *page.browser.children(recursive=True)]


def read_counters(page, server):
    """Return the wall time, the frame count, and the CPU seconds of the server and the browser."""
    cpu_seconds = [
        sum(sum(p.cpu_times()[:4]) for p in side) for side in list_processes(page, server)
    ]
    return np.array([time.perf_counter(), page.evaluate(FRAME_COUNT), *cpu_seconds])


def format_mean(values, digits=1):
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def report_frame_rate(page, server, label, seconds=3.0):
    readings = [read_counters(page, server)]
    for _ in range(ROUND_COUNT):
        time.sleep(seconds / ROUND_COUNT)
        readings.append(read_counters(page, server))
    wall_seconds, frame_counts, *cpu_seconds = np.diff(readings, axis=0).T
    server_ms, browser_ms = 1e3 * np.sum(cpu_seconds, axis=1) / max(1, frame_counts.sum())
    print(
        f"{label:42}{format_mean(frame_counts / wall_seconds):>11} frames/s; CPU time per frame: "
        f"server {server_ms:.1f} ms, browser {browser_ms:.1f} ms",
        flush=True,
    )


def measure_first_frame():
    """Start a new server and browser for each round. The first only fills the kernel cache."""
    seconds = []
    for _ in range(1 + ROUND_COUNT):
        with open_browser() as page:
            start_time = time.perf_counter()
            with serving["run_server"]("gravitaxis") as (_, url):
                seconds.append((page.open_url(url), time.perf_counter() - start_time))
    after_request, after_command = (format_mean(values, 2) for values in np.transpose(seconds[1:]))
    print(f"First frame: {after_request} s after the request, {after_command} s after the command")


def measure_frame_rates(cases):
    for name, swimmer_counts in cases.items():
        with open_browser() as page, serving["run_server"](name) as (server, url):
            page.open_url(url)
            for count in swimmer_counts:
                label = f"{Path(name).stem}, {count:,} in each group"
                page.show_scenario(name, count)
                report_frame_rate(page, server, label)
                page.evaluate(f"{TRAIN_BUTTON}.click()")
                wait_until(lambda: page.evaluate(f"{TRAIN_BUTTON}.textContent == 'Stop'"))
                report_frame_rate(page, server, "    in the 3 s after pressing Train")


def list_all_cases(names):
    """Return `SIZES` for each scenario, limited to the swimmers that the page accepts."""
    cases = {}
    for name in names or [*list_bundled_scenarios(), EXTERNAL_SCENARIO]:
        scenario = sw.load_scenario(name)
        group_count = len(scenario.build(scenario.parameters(swimmers=1)).populations)
        cases[str(name)] = [min(size, MAX_SWIMMER_COUNT // group_count) for size in SIZES]
    return cases


def measure_memory(minutes):
    with open_browser() as page, serving["run_server"]("gravitaxis") as (server, url):
        page.open_url(url)
        page.show_scenario("gravitaxis", 5_000)
        for index in range(1, 7):
            report_frame_rate(page, server, f"until {10 * minutes * index:.0f} s", 10 * minutes)
            sides = list_processes(page, server)
            sizes = [sum(p.memory_full_info().uss for p in side) / 1e6 for side in sides]
            print(f"    memory: server {sizes[0]:.0f} MB, browser {sizes[1]:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", nargs="*", metavar="SCENARIO")
    parser.add_argument("--memory", type=float, metavar="MINUTES")
    arguments = parser.parse_args()
    if arguments.memory:
        measure_memory(arguments.memory)
    elif arguments.all is not None:
        measure_frame_rates(list_all_cases(arguments.all))
    else:
        measure_first_frame()
        measure_frame_rates(MAIN_CASES)
