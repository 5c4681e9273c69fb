"""Starting a viewer's server and finding a browser, for tests and for the benchmark."""

import concurrent.futures
import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

TIMEOUT_SECONDS = int(os.environ.get("VIEWER_TEST_TIMEOUT_SECONDS", 120))


@contextlib.contextmanager
def run_server(*arguments, script=("-m", "abm_swim"), **environment):
    """Run `abm-swim view` on a free port, and yield its process and its URL."""
    command = [sys.executable, *script, "view", *map(str, arguments), "--port", "0", "--no-open"]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        try:
            line = executor.submit(process.stdout.readline).result(TIMEOUT_SECONDS)
            yield process, next(word for word in line.split() if word.startswith("http"))
        finally:
            process.kill()
            process.communicate(timeout=TIMEOUT_SECONDS)


def find_chromium(playwright):
    """Return the path of Playwright's Chromium, or else of the system's; None without either."""
    path = Path(playwright.chromium.executable_path)
    return path if path.exists() else shutil.which("chromium") or shutil.which("chromium-browser")
