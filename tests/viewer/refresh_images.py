"""Save the manual's pictures of the viewer: docs/images/viewer.png and docs/images/gallery/.

python tests/viewer/refresh_images.py [SCENARIO ...]   (by default, all bundled scenarios)
"""

import io
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from abm_swim.experiments.catalog import list_bundled_scenarios

DIRECTORY = Path(__file__).parent
IMAGE_DIRECTORY = DIRECTORY.parents[1] / "docs" / "images"
serving = runpy.run_path(str(DIRECTORY / "serving.py"))
Tab = runpy.run_path(str(DIRECTORY / "tab.py"))["Tab"]

TIMEOUT_SECONDS = 900
MAX_GALLERY_BYTES, MAX_PAGE_BYTES = 60_000, 250_000
PAGE_SCENARIO = "gravitaxis"
GALLERY_STYLE = """.sw-viewport { flex: none !important; width: 480px; height: 360px }
    .sw-field-scale { top: 8px; bottom: auto !important }
    .sw-status { display: none }"""


class Picture(NamedTuple):
    """What to show of a scenario.

    Attributes:
        time: The model time.
        settings: Further entries of the link.
        is_trained: Whether to train first.
        zoom_step_count: The number of times to press "+".
    """

    time: float
    settings: str = ""
    is_trained: bool = True
    zoom_step_count: int = 0


PICTURES = {
    "active_discs": Picture(4, "swimmers=1400&view.speed=8&view.trails=0", is_trained=False),
    "aggregation": Picture(20, "swimmers=2500&view.speed=2&view.trails=0", is_trained=False),
    "chemotaxis": Picture(14, "swimmers=32&view.trails=7"),
    "chemotaxis_in_flow": Picture(11, "swimmers=24&view.trails=7", zoom_step_count=2),
    "flocking": Picture(30, "swimmers=120"),
    "flow_navigation": Picture(12, "swimmers=64"),
    "gravitaxis": Picture(16),
    "maze": Picture(150),
    "measured_flow": Picture(4, "swimmers=48"),
    "microchannel": Picture(6, "swimmers=64"),
    "phototaxis": Picture(12, "swimmers=64&view.trails=7"),
    "predator_prey": Picture(20, "swimmers=150"),
    "run_and_tumble": Picture(60, "swimmers=48&view.trails=8"),
    "sperm_race": Picture(12, "swimmers=96&view.trails=7"),
}


def save_image(screenshot, path, max_bytes):
    """Halve a screenshot's resolution, and save it with as many colors as `max_bytes` allows."""
    image = Image.open(io.BytesIO(screenshot)).convert("RGB").reduce(2)
    for color_count in (256, 192, 128, 96, 64, 48, 32):
        reduced = image.quantize(color_count, Image.Quantize.MEDIANCUT, kmeans=5)
        reduced.save(buffer := io.BytesIO(), "png", optimize=True)
        if buffer.tell() < max_bytes:
            path.write_bytes(buffer.getvalue())
            return print(f"{path.name}: {color_count} colors, {buffer.tell():,} bytes", flush=True)
    raise ValueError(f"{path.name} exceeds {max_bytes:,} bytes with {color_count} colors.")


def save_pictures(tab, name):
    picture = PICTURES[name]
    style = tab.page.add_style_tag(content=GALLERY_STYLE)
    tab.open_link(f"scenario={name}&{picture.settings}")
    if picture.is_trained:
        tab.train()
    tab.click("Restart")
    tab.page.keyboard.type("+" * picture.zoom_step_count)
    tab.wait_until_idle()
    tab.play_until(picture.time)
    path = IMAGE_DIRECTORY / "gallery" / f"{name}.png"
    save_image(tab.find("viewport").screenshot(), path, MAX_GALLERY_BYTES)
    style.evaluate("element => element.remove()")
    if name == PAGE_SCENARIO:
        expect(tab.find("replica-note")).to_be_hidden()
        tab.wait_until_idle()
        save_image(tab.page.screenshot(), IMAGE_DIRECTORY / "viewer.png", MAX_PAGE_BYTES)


def main(names):
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    (IMAGE_DIRECTORY / "gallery").mkdir(exist_ok=True)
    with serving["run_server"](names[0]) as (_, url), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=serving["find_chromium"](playwright))
        size = {"width": 1280, "height": 800}
        tab = Tab(browser.new_context(viewport=size, device_scale_factor=2), url, TIMEOUT_SECONDS)
        for name in names:
            save_pictures(tab, name)


if __name__ == "__main__":
    main(sys.argv[1:] or list(list_bundled_scenarios()))
