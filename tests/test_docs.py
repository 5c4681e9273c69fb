import inspect
import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

import abm_swim as sw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_every_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / f"{page.stem}.py"
    script.write_text("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), "utf-8")
    names = runpy.run_path(str(script))
    assert "sw" in names
    if page.name == "tutorial.md":  # it ends with a scenario, which the commands then run
        source = script.read_text("utf-8")
        Path("thermotaxis.py").write_text(source[source.rindex("import abm_swim") :], "utf-8")
        summary = sw.run_scenario("thermotaxis.py", turn_rate=2).summary
        assert summary["compiled"]
        assert summary["score"] > summary["control_score"] + 5 * summary["control_score_error"]
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_api_page_lists_every_public_class_and_function():
    modules = (sw, sw.analysis, sw.plots, sw.flowfiles)
    expected = {
        f"{module.__name__}.{name}"
        for module in modules
        for name in module.__all__
        if inspect.isclass(value := getattr(module, name)) or inspect.isfunction(value)
    }
    assert not expected - set(re.findall(r":: (\S+)", (ROOT / "docs/api.md").read_text("utf-8")))


def test_gallery_has_a_picture_and_a_command_for_each_scenario():
    gallery = (ROOT / "docs/gallery.md").read_text("utf-8")
    expected = {path.stem for path in (ROOT / "scenarios").glob("[!_]*.py")}
    assert set(re.findall(r"gallery/(\w+)\.png", gallery)) == expected
    assert set(re.findall(r"abm-swim run (\w+)", gallery)) == expected
