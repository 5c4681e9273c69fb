"""A browser tab with the viewer, and the actions that tests take in it."""

import re
import time

import numpy as np

FIND_COLORED_PIXELS = """(canvas, channel) => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixels = [];
    for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 20 && data[i + channel] > data[i + 2 - channel] + 120)
            pixels.push([(i / 4) % canvas.width, Math.floor(i / 4 / canvas.width)]);
    return pixels;
}"""
COUNT_SOLID_PIXELS = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).filter(color => color === 0xffb6afa9).length;
}"""
# Resolves once the page has had no pending request for three screen refreshes.
WAIT_UNTIL_IDLE = """async (timeout) => {
    const viewer = document.querySelector(".sw-viewer"), deadline = performance.now() + timeout;
    for (let count = 0; count < 3; count = viewer.dataset.isWaiting === "false" ? count + 1 : 0) {
        if (performance.now() > deadline) throw new Error("the page did not become idle");
        await new Promise(requestAnimationFrame);
    }
}"""


class Tab:
    def __init__(self, context, url, timeout_seconds):
        from playwright.sync_api import expect

        self.expect, self.timeout_seconds, self.errors = expect, timeout_seconds, []
        self.page = page = context.new_page()
        page.set_default_timeout(1000 * timeout_seconds)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("response", lambda r: r.ok or self.errors.append(f"{r.status} {r.url}"))
        page.goto(url)
        self.wait_for_model()

    def find(self, class_name):
        return self.page.locator(f".sw-{class_name}")

    def get_text(self, class_name):
        return self.find(class_name).inner_text()

    def wait_for_text(self, class_name, text):
        self.expect(self.find(class_name)).to_contain_text(text)

    def get_input(self, label):
        return self.page.get_by_label(label, exact=True)

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.get_button(name).click()

    def wait_until(self, condition):
        deadline = time.monotonic() + self.timeout_seconds
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(30)

    def wait_until_idle(self):
        self.page.evaluate(WAIT_UNTIL_IDLE, 1000 * self.timeout_seconds)

    def wait_for_model(self):
        self.wait_for_text("groups", "swimmer")

    def open_link(self, fragment):
        """Follow a link within this page, and pause."""
        previous = self.find("viewer").get_attribute("data-setup-version")
        self.page.evaluate(
            "fragment => { location.hash = fragment + '&view.nonce=' + Math.random(); }", fragment
        )
        self.expect(self.find("viewer")).not_to_have_attribute("data-setup-version", previous)
        self.pause()

    def pause(self):
        if self.get_button("Pause").is_visible():
            self.click("Pause")
        self.wait_until_idle()

    def pause_at_start(self):
        self.pause()
        self.click("Reset")
        self.wait_until_idle()

    def set_parameter(self, label, text):
        self.get_input(label).fill(text)
        self.get_input(label).press("Enter")
        self.wait_until_idle()

    def get_time(self):
        return float(self.get_text("clock").split()[2])

    def play_until(self, end_time):
        self.click("Play")
        self.wait_until(lambda: self.get_time() >= end_time)
        self.pause()

    def train(self):
        self.click("Train")
        self.wait_for_text("result", "standard error")
        self.expect(self.get_button("Pause")).to_be_visible()
        self.pause()

    def get_image(self, canvas_name="markers"):
        return self.find(canvas_name).evaluate("canvas => canvas.toDataURL()")

    def get_colored_pixels(self, canvas_name, color):
        """Return the pixels (x, y) of a canvas that are "blue" or "orange"."""
        pixels = self.find(canvas_name).evaluate(
            FIND_COLORED_PIXELS, {"blue": 2, "orange": 0}[color]
        )
        return np.reshape(pixels, (-1, 2))

    def measure_solid_area(self):
        """Return the area of the drawn solids, in the units of the ruler."""
        length = float(self.get_text("ruler").split()[0])
        pixels_per_length = self.find("ruler-line").bounding_box()["width"] / length
        return self.find("field").evaluate(COUNT_SOLID_PIXELS) / pixels_per_length**2

    def drag(self, dx, dy):
        self.page.mouse.move(600, 300)
        self.page.mouse.down()
        self.page.mouse.move(600 + dx, 300 + dy, steps=3)
        self.page.mouse.up()
        self.wait_until_idle()

    def get_table_values(self):
        cells = self.page.locator(".sw-q-table td").all_inner_texts()
        return [float(cell.replace("−", "-")) for cell in cells]

    def download(self, button_name):
        """Return the name and the content of the file that a button downloads."""
        with self.page.expect_download() as download:
            self.click(button_name)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def choose_files(self, label, files):
        payloads = [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in files.items()]
        self.get_input(label).set_input_files(payloads)

    def get_swimmer_id(self):
        return int(re.findall(r"\d+", self.get_text("swimmer-name"))[0])
