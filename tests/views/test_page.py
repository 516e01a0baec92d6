"""The report in headless Chromium: on a wide screen with a mouse, and on a phone."""

import base64
import csv
import io
import re
import shutil
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from npusim import Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.explore.padding import padded_layers
from npusim.results.records import Op
from npusim.views import page as page_module
from npusim.views.page import Verdict
from tests import handmade
from tests.missing import give_up
from tests.waiting import HANG_SECONDS

pytestmark = pytest.mark.slow

NAME = "</script>$x_1$,=1+1"
MARKUP = "=<b>&amp;%{x}<br>"  # a formula to a spreadsheet, and tags to Plotly
LONG = "net/stem/Relu6;net/stem/<img src=x onerror=alert(1)>/FusedBatchNorm(V3);" + "net/stem/" * 20
COMMAND = "npusim run '<i>m.tflite' --board " + "long/" * 30
VERDICTS = [Verdict("It reaches 30 fps.", True), Verdict("<b> is not as expected.", False)]
# What any advice may hold.
ADVICE = '<section id="advice"><code class="options">--cut "a b"</code><a href="#layer-1">a layer</a></section>'
WIDE, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 700}


class Watched(NamedTuple):
    page: Page
    complaints: list


def html_of(result, padding=(), verdicts=(), **more):
    arguments = {"advice": None, "command": COMMAND, "system_file": "", "checksum": "ab" * 32}
    return page_module.Page(result, padding, verdicts).html(**arguments | more)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, graph = tmp_path_factory.mktemp("report"), Graph()
    x = graph.input((1, 32, 32, 32), "int8", Quantization(1 / 128), "image", rms=0.58)
    for name, channels in {LONG: 16, MARKUP: 32, NAME: 17}.items():
        x = conv(graph, x, channels, name=name)
    (model := folder / "<i>m.tflite").write_bytes(graph.to_bytes([x]))
    simulator = Simulator(model, board=handmade.write_board(folder))
    result = simulator.estimate()
    result.write_csv(folder / "layers.csv")
    text = html_of(result, padding=padded_layers(simulator.program, result), verdicts=VERDICTS)
    (folder / "model.html").write_text(text.replace("<main>", f"<main>{ADVICE}"), encoding="utf-8")
    (folder / "mixed.html").write_text(html_of(handmade.mixed()), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        give_up("chromium is not installed")
    expect.set_options(timeout=1000 * HANG_SECONDS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@contextmanager
def opened(browser, path, screen, place=""):
    """Any error, dialogue or request is a complaint."""
    complaints, is_phone = [], screen is PHONE
    options = {"has_touch": is_phone, "is_mobile": is_phone, "permissions": ["clipboard-read", "clipboard-write"]}
    with browser.new_page(viewport=screen, offline=True, **options) as page:
        own = ("data:", path.as_uri())
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: complaints.append(dialog.dismiss() or dialog.message))
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.set_default_timeout(1000 * HANG_SECONDS)
        page.goto(path.as_uri() + place)
        yield Watched(page, complaints)
    assert complaints == []


@pytest.fixture(scope="module", params=[WIDE, PHONE], ids=["wide", "phone"])
def screen(request):
    return request.param


@pytest.fixture(scope="module")
def watched(browser, folder, screen):
    with opened(browser, folder / "model.html", screen) as watched:
        yield watched


@pytest.fixture
def page(watched):
    """The page is slow to load, so tests share it. Each starts at its top, with all of the run and all the rows."""
    page = watched.page
    page.locator("#search").fill("")
    page.locator("#whole-run").dispatch_event("click")
    page.evaluate("scrollTo(0, 0)")
    yield page
    assert watched.complaints == []


@pytest.fixture(scope="module")
def mixed(browser, folder, screen):
    with opened(browser, folder / "mixed.html", screen) as watched:
        yield watched.page


def press(locator, **options):
    return (locator.tap if locator.page.viewport_size == PHONE else locator.click)(**options)


def column(page, number):
    return page.locator(f"#layers tbody tr:visible td:nth-child({number})").all_inner_texts()


def names(page):
    return page.locator("#layers tbody tr:visible .whole-name").all_text_contents()


def shown(page):
    return page.evaluate("timeline.layout.xaxis.range")


def bar_of(page, title):
    """The first that the legend gives that title."""
    titles = page.evaluate("timeline.data.filter(trace => trace.type == 'bar').map(trace => trace.name)")
    return page.locator("#timeline .bars").nth(titles.index(title)).locator(".point path").first


def expect_at_row(page, layer):
    row = page.locator(f"#layer-{layer}")
    expect(row.locator(".index a")).to_be_focused()
    expect(row).to_have_attribute("aria-current", "true")
    expect(row).to_be_in_viewport()


def expect_on_timeline(page, layer):
    expect(page.locator("#picked-row")).to_have_attribute("href", f"#layer-{layer}")
    expect(page.locator("#timeline")).to_be_in_viewport(ratio=0.8)
    lit = "timeline.data.flatMap(trace => (trace.selectedpoints ?? []).map(index => trace.customdata[index]))"
    assert set(page.evaluate(lit)) == {layer}


def brightness(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L")) / 255


def test_the_first_screen_answers(page):
    for answer in ("#verdicts", "#speed", "#fit", "#first-step"):
        expect(page.locator(answer)).to_be_in_viewport(ratio=1)
    milliseconds, rate = (float(text.split()[0]) for text in page.locator("#speed b").all_inner_texts())
    assert milliseconds * rate == pytest.approx(1000, rel=0.01)
    assert re.search(r"latency, [\d.]+ to [\d.]+ ms", page.locator("#speed").inner_text())
    fit = " ".join(page.locator("#fit").inner_text().split())
    assert re.match(r"It fits the board ram arena [\d.]+ KiB of 256.0 KiB rom weights [\d.]+ KiB of 1.00 MiB", fit)
    verdicts = page.locator("#verdicts li").all_inner_texts()
    assert verdicts == ["Passed: It reaches 30 fps.", "Failed: <b> is not as expected."]


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_it_is_legible_in_the_systems_theme(page, screen, theme):
    page.emulate_media(color_scheme=theme)
    expect(page.locator("#theme")).to_have_attribute("aria-pressed", str(theme == "dark").lower())
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    assert page.locator("#layers").bounding_box()["width"] < screen["width"]
    assert page.locator(".drawing img").first.bounding_box()["width"] >= 1000
    for part in ("#speed", "#timeline", "#picture-1 .drawing"):
        pixels = brightness(page.locator(part))
        ink_on_white = 1 - pixels if theme == "dark" else pixels
        assert np.median(ink_on_white) > 0.85
        assert ink_on_white.min() < 0.35


def test_the_switch_overrules_the_systems_theme(mixed):
    for is_dark in (True, False):
        press(mixed.get_by_role("button", name="Dark"))
        mixed.emulate_media(color_scheme="light" if is_dark else "dark")
        assert (np.median(brightness(mixed.locator("#speed"))) < 0.5) == is_dark


def test_a_row_leads_to_its_place_and_a_bar_to_its_row(mixed):
    """Layer 3 is on the CPU from 6 to 15 us, and layer 4 on the NPU from 17.2 to 20."""
    for layer, title, place in ((3, "CPU, reference", [3.3, 17.7]), (4, "output unit", [15.52, 20])):
        press(mixed.locator(f"#layer-{layer} .operator"))
        expect_on_timeline(mixed, layer)
        assert shown(mixed) == pytest.approx(place)
        press(bar_of(mixed, title), force=True)
        expect_at_row(mixed, layer)
    mixed.go_back()
    expect_on_timeline(mixed, 4)


def test_the_keyboard_goes_both_ways(mixed):
    mixed.get_by_role("link", name="Layer 1 on the timeline").press("Enter")
    expect_on_timeline(mixed, 1)
    mixed.keyboard.press("ArrowRight")
    expect_on_timeline(mixed, 2)
    assert shown(mixed) == pytest.approx([5.8, 6.2])  # it is untimed
    mixed.keyboard.press("Enter")
    expect_at_row(mixed, 2)
    mixed.keyboard.press("Enter")
    mixed.keyboard.press("Escape")
    assert shown(mixed) == [0, 20]


def test_a_link_leads_to_a_row_that_the_search_has_hidden(page):
    page.locator("#search").fill("relu6")
    press(page.get_by_role("link", name="a layer"))
    expect_at_row(page, 1)


def test_the_buttons_move_along_the_timeline(page):
    _, end = shown(page)
    for name, parts in {"Zoom in": [0.3, 0.7], "Later": [0.5, 0.9], "Zoom out": [0, 1]}.items():
        press(page.get_by_role("button", name=name))
        assert shown(page) == pytest.approx([part * end for part in parts])


@pytest.mark.parametrize("screen", [WIDE], ids=["wide"], indirect=True)
def test_the_mouse_zooms_and_goes_back(page):
    _, end = shown(page)
    area = page.locator("#timeline .nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    # Plotly counts presses within 0.3 s as a double click, so the page's clock moves only between the two gestures.
    page.clock.set_fixed_time("2100-01-01T12:00")
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20, steps=4)
    page.mouse.up()
    page.wait_for_function("timeline.layout.xaxis.range[0] > 0")
    assert shown(page) == pytest.approx([end / 4, end / 2], rel=0.02)
    page.clock.set_fixed_time("2100-01-01T12:01")
    area.dblclick(delay=30)
    page.wait_for_function(f"timeline.layout.xaxis.range[1] == {end}")


def test_the_search_finds_any_part_of_a_name_or_an_operator(page):
    searches = {"&AMP;": [MARKUP], "conv_2D": [LONG, MARKUP, NAME], ".*": [], "batchnorm(v": [LONG]}
    for text, found in searches.items():
        page.get_by_role("searchbox").fill(text)
        assert sorted(names(page)) == sorted(found)
        assert page.locator("#found").inner_text() == f"{len(found)} of 3 layers"
    expect(page.locator("#layer-0 .whole-name")).to_be_visible()  # since the match is in the part that is cut


def test_a_long_name_opens_to_its_whole(page, screen):
    whole = page.locator("#layer-0 .whole-name")
    expect(whole).to_be_hidden()
    press(page.locator("#layer-0 summary"))
    assert whole.inner_text() == LONG
    assert page.locator("#layers").bounding_box()["width"] < screen["width"]
    press(page.locator("#layer-0 summary"))


def test_the_table_sorts_by_number_and_by_text(page):
    def cycles():
        return [int(text.replace(",", "")) for text in column(page, 4)]

    press(page.get_by_role("button", name="Cycles", exact=True))
    largest_first = cycles()
    assert largest_first == sorted(set(largest_first), reverse=True)
    press(page.get_by_role("button", name="Cycles", exact=True))
    assert cycles() == largest_first[::-1]
    press(page.get_by_role("button", name="#"))
    assert names(page) == [LONG, MARKUP, NAME]
    press(page.get_by_role("button", name="Layer", exact=True))
    assert names(page) == [NAME, MARKUP, LONG]


def test_a_term_explains_itself(page):
    assert page.evaluate("[...document.querySelectorAll('[popovertarget]')].every(term => term.popoverTargetElement)")
    for name, words in {"arena": "working memory", "Explain Bound by": "waiting for"}.items():
        press(page.get_by_role("button", name=name, exact=True))
        explanation = page.locator(".explanation:visible")
        expect(explanation).to_contain_text(words)
        expect(explanation).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")


def test_each_command_can_be_copied(page):
    for holder, text in {"#repeat": COMMAND, "#advice": '--cut "a b"'}.items():
        button = page.locator(f"{holder} .copy")
        press(button)
        page.wait_for_function("async text => text == await navigator.clipboard.readText()", arg=text)
        assert page.evaluate("navigator.clipboard.readText()") == text


@pytest.mark.parametrize("screen", [WIDE], ids=["wide"], indirect=True)
def test_names_stay_text_in_the_page_and_on_hover(page):
    assert page.locator("h1").inner_text() == "<i>m.tflite"
    assert page.locator("#padding .name").all_inner_texts() == [NAME]
    assert "17 output channels take as long as 24" in page.locator("#padding").inner_text()
    for layer, name in ((2, NAME), (1, MARKUP)):
        page.locator(f"#layer-{layer} .index a").click()
        assert page.locator("#picked-name").inner_text() == name
        label = page.locator("#timeline .bartext", has_text=name)
        widest = max(label.all(), key=lambda text: (text.bounding_box() or {"width": 0})["width"])
        widest.hover(force=True)
        expect(page.locator("#timeline .hovertext")).to_contain_text(re.compile(f"^{re.escape(name)}.*cycles from"))


def test_names_stay_text_in_the_plots(page):
    pictures = page.locator("img").all()
    assert len(pictures) == 4
    naming = 0
    for picture in pictures:
        assert picture.evaluate("image => image.naturalWidth") > 0
        drawing = ElementTree.fromstring(base64.b64decode(picture.get_attribute("src").partition(",")[2]))
        naming += any(NAME in (text.text or "") for text in drawing.iterfind(".//{*}text"))
    assert naming >= 3  # the layers, the roofline and the timeline


def test_names_stay_text_in_the_csv(folder):
    with open(folder / "layers.csv", newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [LONG, f"'{MARKUP}", NAME]


def test_the_cpus_operators_are_on_the_timeline_and_in_the_table(mixed):
    starts = mixed.evaluate("Object.fromEntries(timeline.data.map(each => [each.name, each.base ?? each.x]))")
    assert [starts[name] for name in ("CPU, reference", "host", "untimed")] == [[6], [3, 15], [6]]
    assert starts["output unit"] == [17.2, 17.5]
    assert handmade.ODD_NAME in mixed.locator("#timeline .bartext").all_text_contents()
    assert column(mixed, 6) == ["45.0%", "15.0%", "15.0%", "5.0%", ""]
    assert column(mixed, 5)[-1] == "untimed"
    assert mixed.locator("#speed b").all_inner_texts() == ["at least 20.0 \N{MICRO SIGN}s", "at most 50,000"]
    assert "--board" in mixed.locator("#fit").inner_text()


@pytest.fixture(scope="module")
def cpu_alone(browser, folder):
    (path := folder / "cpu.html").write_text(html_of(handmade.cpu_only()), encoding="utf-8")
    with opened(browser, path, PHONE, "#timeline-0") as watched:
        yield watched.page


def test_a_run_on_the_cpu_alone_opens_at_the_layer_in_its_address(cpu_alone):
    expect(cpu_alone.locator("#picked-name")).to_have_text("before")
    assert shown(cpu_alone) == pytest.approx([0, 4.8])
    assert cpu_alone.locator("img").count() == 2


def test_a_swipe_over_a_bar_only_scrolls_the_page(cpu_alone):
    page = cpu_alone
    box, top, before = bar_of(page, "CPU, optimised").bounding_box(), page.evaluate("scrollY"), shown(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    finger = page.context.new_cdp_session(page)
    finger.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    for moved in (30, 60, 90):
        finger.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": x, "y": y + moved}]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY < {top}")
    assert shown(page) == before


def test_hidden_work_does_not_take_the_colour_of_its_commands(monkeypatch):
    monkeypatch.setattr(page_module, "_PLOTS", {})
    ops = [
        Op("long", "conv", 0, 900, 0, {"mac": 900}),
        Op("hidden", "elementwise", 100, 800, 0, {"command_fetch": 5}),
        Op("silent", "dma", 100, 800, 0, {}),
        Op("tiny", "elementwise", 905, 911, 0, {"command_fetch": 5, "output": 1}),
    ]
    text = html_of(handmade.result_of(ops))
    rows = re.findall(r'(?s)<tr id="layer-(\d)".*?class="swatch ([\w-]+)"', text)
    assert dict(rows) == {"0": "cause-mac", "1": "off-path", "2": "off-path", "3": "cause-command_fetch"}
    assert re.search(r'"customdata":\[1,2\][^{}]*"marker":\{"color":"#D5D9DF"', text)
    assert "off the critical path" in re.search(r'(?s)id="timeline-legend">(.*?)</div>', text)[1]


def test_a_run_that_takes_no_time_has_a_page(browser, tmp_path):
    result = handmade.result_of([handmade.on_cpu("lawless", 0)], cpu_only=True)
    (path := tmp_path / "r.html").write_text(html_of(result), encoding="utf-8")
    with opened(browser, path, PHONE, "#layer-0") as (page, _):
        expect(page.locator("#layer-0")).to_have_attribute("aria-current", "true")
        assert page.locator("#found").inner_text() == "1 layer"
