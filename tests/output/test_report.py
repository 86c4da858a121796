"""The report, in a real browser."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from sar_yolo.card import Scaling
from sar_yolo.output import report
from sar_yolo.output.detections import Detections, Failure, Origin

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/screenshot_report.py"))
ROWS = [[20, 20, 40, 30, 0.9], [150, 60, 160, 80, 0.6], [90, 40, 110, 60, 0.3]]
MARKUP = "<b id=\"made\">&amp; '{{ 1 }}' <!-- <b>"
GREY_AT = """async ([dx, dy]) => {
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    const canvas = document.querySelector("canvas");
    return canvas.getContext("2d").getImageData(canvas.width / 2 + dx, canvas.height / 2 + dy, 1, 1).data[0];
}"""


@pytest.fixture(scope="module")
def tab():
    if not TOOL["find_chromium"]():
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield TOOL["launch"](playwright).new_page(viewport={"width": 1200, "height": 600}, offline=True)


@pytest.fixture
def show(tab, tmp_path):
    """Opens a result's report, and fails the test on any request, script error or breach of the page's policy."""
    path, faults = tmp_path / "a.html", []
    listeners = {
        "request": lambda request: request.url.startswith(("data:", path.as_uri())) or faults.append(request.url),
        "console": lambda message: message.type != "error" or faults.append(message.text),
        "pageerror": lambda error: faults.append(error.message),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(detections):
        detections.save(path)
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def three(result):
    """Ships that are 250, 200 and 150 bright, on a sea of 30."""
    pixels = np.full((100, 200), 30, np.uint8)
    for (x0, y0, x1, y1, _), grey in zip(ROWS, (250, 200, 150), strict=True):
        pixels[y0:y1, x0:x1] = grey
    return result(ROWS, pixels, hulls=np.array([[90, 9, 0], [np.nan] * 3, [100, 9, 0]]))


def column(page, name, rows=":not([hidden])"):
    return page.locator(f"tbody tr{rows} .{name}").all_text_contents()


def sees(page, grey, dx=0, dy=0):
    """Whether the picture comes to show `grey` at (dx, dy) from its middle."""
    return any(abs(page.evaluate(GREY_AT, [dx, dy]) - grey) < 9 for _ in range(30))


def test_the_table_sorts_and_the_slider_filters(show, three):
    page = show(three)
    assert page.title() == "3 ships in a.tif"
    assert column(page, "score") == ["0.90", "0.60", "0.30"]
    for lengths in (["90 m", "100 m", "—"], ["100 m", "90 m", "—"]):
        page.get_by_role("button", name="Length").click()
        assert column(page, "length_m") == lengths
    page.get_by_label("Lowest score").fill("0.6")
    assert (column(page, "score"), page.inner_text("#shown")) == (["0.90", "0.60"], "2 of 3 shown")
    page.click("canvas")  # the ship in the middle is filtered out
    assert column(page, "score", "[aria-selected]") == []


def test_the_picture_and_the_table_are_linked_for_mouse_and_keyboard(show, three):
    page = show(three)
    frame = page.locator("canvas").bounding_box()
    zoom, x, y = frame["width"] / 200, frame["width"] / 2, frame["y"] + frame["height"] / 2
    assert sees(page, 150)
    page.mouse.click(x + 55 * zoom, y + 20 * zoom)
    assert column(page, "score", "[aria-selected]") == ["0.60"]

    page.mouse.down()
    page.mouse.move(x, y)
    page.mouse.up()
    assert sees(page, 200)
    assert sees(page, 30, 8 * zoom)
    page.mouse.wheel(0, -300)
    assert sees(page, 200, 8 * zoom)
    page.keyboard.press("ArrowRight")
    assert sees(page, 200, -80)
    page.keyboard.press("0")
    assert sees(page, 150)

    page.click("tbody tr")
    assert sees(page, 250)
    page.keyboard.press("ArrowDown")
    assert sees(page, 200)
    assert column(page, "score", ":focus[aria-selected]") == ["0.60"]


def test_a_reduced_scene_shows_its_ships_at_full_resolution(show, result):
    pixels = np.zeros((60, 9000), np.uint8)
    pixels[20:40, 6000:6020:2] = 240
    page = show(result([6000, 20, 6020, 40, 0.9], pixels))
    assert page.inner_text("#status").startswith("Reduced 3×")
    page.click("tbody tr")
    assert [sees(page, grey, 2 + 4 * across) for across, grey in enumerate([240, 0, 240, 0])] == [True] * 4
    expect(page.locator("tbody img")).to_have_js_property("naturalWidth", 48)


def test_every_source_is_accounted_for_and_names_stay_text(show, result, three, tmp_path):
    calm = result(pixels=np.full((50, 50), 90, np.uint8), source=f"</script>{MARKUP}")
    gone = result([1, 2, 9, 9, 0.7], source=MARKUP, label=MARKUP)
    gone.searches = [replace(gone.searches[0], origin=Origin(tmp_path / "gone.tif", Scaling()))]
    page = show(Detections.join([three, calm, gone], [Failure(MARKUP, "the file is empty")]))
    assert page.locator("option").all_text_contents() == [
        "3 ships: a.tif", f"0 ships: </script>{MARKUP}", f"1 ship: {MARKUP}",
    ]  # fmt: skip
    assert (column(page, "label")[1], column(page, "source")[1], page.locator("b").count()) == (MARKUP, MARKUP, 0)
    assert page.get_by_role("alert").inner_text().startswith("Incomplete: 1 source could not be searched")
    page.get_by_label("Next source").click()
    assert sees(page, 90)
    page.click("tbody tr:nth-child(2)")
    assert page.inner_text("#status").startswith("No picture")
    page.get_by_role("button", name="Search record").click()
    for fact in ("sar-yolo 1.2.3", "best.pt", "ab" * 32, "conf\n0.25", f"{MARKUP}\nthe file is empty"):
        assert fact in page.inner_text("dialog")


def test_no_ships_differs_from_no_search_in_light_and_dark(show, result):
    for found, words, scheme, ground in [
        (result(), "No ships were found.", "dark", "rgb(17, 22, 29)"),
        (Detections(), "Nothing was searched.", "light", "rgb(255, 255, 255)"),
    ]:
        page = show(found)
        page.emulate_media(color_scheme=scheme)
        expect(page.get_by_text(words)).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", ground)


def test_past_the_limit_the_best_ships_are_shown_and_the_page_says_so(show, three, monkeypatch):
    monkeypatch.setattr(report, "MOST_SHIPS", 2)
    page = show(Detections(reversed(list(three))))  # also with no record of their search
    assert (page.title(), column(page, "score")) == ("3 ships in a.tif", ["0.90", "0.60"])
    assert page.inner_text(".notice").startswith("Only the 2 ships with the highest scores")


def test_two_thousand_ships_are_all_there(show, result):
    rows = [[x, y, x + 4, y + 4, (x + y) / 900] for x in range(0, 500, 10) for y in range(0, 400, 10)]
    page = show(result(rows, np.zeros((400, 500), np.uint8)))
    assert page.locator("tbody img").count() == 2000
    page.fill("#score", "0.5")
    page.click("th.x0")
    assert column(page, "x0") == [str(row[0]) for row in rows if row[4] >= 0.5]
