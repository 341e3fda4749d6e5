"""The page, used with a mouse and keys in Chromium."""

import pytest

from ptoas.cli import main
from support.browser import CTRL, Browser, find_chromium
from support.reporting import ADD, FIRST_LINE, LOAD, STORE, flag, kernel, loop

pytestmark = pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH")

CHAIN = kernel(LOAD, *flag("MTE2", "V"), ADD, *flag("V", "MTE3"), STORE, "pto.barrier <PIPE_ALL>")
CYCLES = 628
"""The load runs from cycle 1 to 141, the addition from 356 to 420 and the store from 445 to 520."""
ADD_LINE = FIRST_LINE + 3


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(text=CHAIN, *words, name="k.pto", **window):
        (source := tmp_path / name).write_text(text)
        assert main(["report", str(source), "-o", str(tmp_path / "k.html"), *words]) == 0
        browser.open(tmp_path / "k.html", **window)
        return browser

    yield show
    assert browser.errors == []
    assert [each["request"]["url"] for each in browser.events("Network.requestWillBeSent")] == [
        (tmp_path / "k.html").as_uri()
    ]


def point(page, chart, label, cycle):
    """Beside a row's label, at a cycle of the whole run."""
    row = page.box(f"#{chart} .labels div:not(.addresses)", label)
    canvas = page.box(f"#{chart} canvas")
    return canvas["x"] + canvas["width"] * cycle / CYCLES, row["y"] + row["height"] / 2


def opacity(page, x, y):
    """How far the timeline's colour at a point is from white."""
    return page.value(f"""(() => {{
        const canvas = document.querySelector("#timeline canvas"), box = canvas.getBoundingClientRect();
        return 255 - Math.min(...canvas.getContext("2d").getImageData({x} - box.x, {y} - box.y, 1, 1).data);
    }})()""")


def tooltip(page, x, y):
    page.mouse("Moved", x, y)
    return page.text("#tooltip:not([hidden])")


def test_the_page_sums_up_the_run(show):
    page = show()
    assert page.texts("#figures b") == [f"{CYCLES}", "MTE2 22%", "vec 8%", "Proved"]
    assert page.texts("#costly tbody code") == ["tload", "tstore", "tadd"]
    assert "%n = 1" in page.text("#notices")


def test_an_op_has_a_tooltip_and_leads_to_its_line(show):
    page = show()
    place = point(page, "timeline", "vector", 390)
    assert "64 cycles on V, cycle 356 to 420" in tooltip(page, *place)
    page.click_at(*place)
    assert "pto.tadd ins(%a, %a) outs(%b_1)" in page.text(".line.chosen")
    assert page.texts("#costly .chosen code") == ["tadd"]
    page.click("#types")
    assert ADD in page.text(".line.chosen")


def test_a_line_lights_its_ops_and_dims_the_rest(show):
    page = show()
    load, add = point(page, "timeline", "load", 130), point(page, "timeline", "vector", 412)
    before = opacity(page, *load), opacity(page, *add)
    page.click(".line", "pto.tadd")
    assert opacity(page, *load) < before[0] / 2 and opacity(page, *add) == before[1] > 150
    page.press("Escape")
    assert opacity(page, *load) == before[0] and page.texts(".chosen") == []


def test_a_tile_in_the_map_leads_to_its_declaration_and_its_users(show):
    page = show()
    page.click_at(*point(page, "memory", "%b_1", 430))
    assert "vec bytes 8,192 to 16,383" in page.text("#selection")
    assert "%b_1 = pto.alloc_tile" in page.text(".line.chosen")
    assert [text.split("pto.")[1].split()[0] for text in page.texts(".line.related")] == ["tadd", "tstore"]


def test_a_flag_leads_to_its_hazard_and_back(show):
    page = show()
    page.click("#sync tbody tr", "MTE2→V")
    assert [text.split("pto.")[1][:4] for text in page.texts(".line.related")] == ["tloa", "set_", "tadd"]
    page.click("#sync a", f"line {ADD_LINE}")
    assert "pto.tadd" in page.text(".line.chosen")
    page.click(".line", "pto.set_flag[<PIPE_V>")
    assert page.texts("#sync .chosen code") == ["wait_flag V→MTE3 #0"]
    assert "Read after write: tadd" in tooltip(page, *point(page, "timeline", "vector", 200))


def test_zooming_and_panning_move_the_ops(show):
    page = show()
    (x, y), (far, _) = point(page, "timeline", "load", 1), point(page, "timeline", "load", 200)
    assert tooltip(page, far, y) == ""
    page.mouse("Wheel", x, y, deltaX=0, deltaY=-100, modifiers=CTRL)
    assert "tload" in tooltip(page, far, y)
    page.drag(far, y, far - 100)
    assert tooltip(page, far, y) == "" and page.texts(".chosen") == []
    page.press("a")
    assert "tload" in tooltip(page, far, y)
    page.click("#zoom-fit")
    assert tooltip(page, far, y) == ""


def test_keys_follow_the_critical_path_the_pipes_and_the_source(show):
    page = show()
    page.press("n", "n", "n", "p")
    assert page.text("#selection b") == "tadd"
    page.press("Tab", "Tab", "Tab", "Tab", "Tab", "ArrowUp")
    assert page.text("#selection b") == "tload"
    page.click(".line", "pto.tload")
    page.press("ArrowDown")
    assert "pto.set_flag" in page.text(".line.chosen")


def test_each_block_can_be_seen_and_the_path_leads_back_to_the_slowest(show):
    own = "%block = pto.get_block_idx", "%trips = arith.index_cast %block : i64 to index"
    page = show(kernel(*own, STORE, *loop(LOAD, end="%trips")), "--blocks", "2", "--enable-insert-sync")
    assert "load" in page.text("#timeline .labels")
    page.press("Tab", "Tab", "ArrowUp")
    assert "load" not in page.text("#timeline .labels")
    page.press("Tab", "n")
    assert (page.text("#block :checked"), page.text("#selection b")) == ("Block 1 (slowest)", "tload")


def test_a_narrow_dark_window(show):
    page = show(width=380, height=700, dark=True)
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.value("document.documentElement.scrollWidth") <= 380
    assert page.value(background) == "rgb(18, 22, 28)"
    page.click("#theme")
    assert page.value(background) == "rgb(246, 247, 249)"


def test_the_users_text_stays_text(show):
    markup = "</script><!--<script><img src=x onerror=alert(1)> $data &amp; \u2028é"
    text = kernel(f'{LOAD} loc("<u>front.py":7:1) // {markup}').replace("@k", '@"<b>k</script>"')
    page = show(text, "--enable-insert-sync", name="<i>&lt;.pto")
    assert (page.text("h1"), page.text("#file")) == ("@<b>k</script>", "<i>&lt;.pto")
    assert markup in page.value("document.getElementById('source').textContent")
    assert "<u>front.py:7" in page.text("#costly") and page.texts("img, u, h1 b") == []
