"""The page as it is used: in Chromium and Firefox, on a phone, and with scripts off."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import whichk
from tests.answers import answer, campaign

# What does not fit; tables whose cue does not go with their scrolling; and words that break over two lines.
FLAWS = """() => {
    const flaws = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls"] : [];
    for (const frame of document.querySelectorAll(".scroll")) {
        const hidden = frame.scrollWidth - frame.clientWidth, cue = frame.querySelector(".cue").offsetWidth;
        if (cue ? !hidden : hidden > 2) flaws.push(`a cue of ${cue} pixels for ${hidden}`);
    }
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
    for (let text; text = texts.nextNode();)
        for (const word of text.data.matchAll(/--[a-z-]+|[A-Za-z]{2,}/g)) {
            range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
            const boxes = text.parentElement.checkVisibility() ? [...range.getClientRects()] : [];
            if (new Set(boxes.filter(box => box.width).map(box => box.top)).size > 1) flaws.push(word[0]);
        }
    return [flaws, [...document.querySelectorAll(".cue")].filter(cue => cue.offsetWidth).length];
}"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    frame, labels = campaign(450)
    frame = frame.rename({"PURCHASES": "PURCHASES_BY_INSTALLMENTS_IN_THE_YEAR"})
    frame = frame.with_columns(pl.col("customer_id").replace("C00200", "São Tomé"))
    result = answer(frame, labels, reading={"outcome": ["plan"]}).named({1: "Shoppers"})
    result.to_html(path := tmp_path_factory.mktemp("page") / "report.html")
    return path, result


def test_chromium_finds_a_row_and_fits_the_page(browser, report):
    path, result = report
    page = browser.new_page()
    page.goto(path.as_uri())

    page.get_by_role("searchbox").fill("sao to")
    expect(page.locator("#search li")).to_contain_text(
        f"São Tomé1 ShoppersFirmness: firm {result.firmness[200]:.2f}Second: "
    )
    page.get_by_role("searchbox").fill("c000")
    expect(page.get_by_role("status")).to_have_text("100 found; the first 20 are shown.")
    for width, scrolls in ((340, True), (1280, False)):
        page.set_viewport_size({"width": width, "height": 800})
        flaws, cues = page.evaluate(FLAWS)
        assert (flaws, cues > 0) == ([], scrolls)


def test_the_page_reads_with_scripts_off(browser, report):
    page = browser.new_page(java_script_enabled=False)
    page.goto(report[0].as_uri())

    page.locator("#members summary", has_text="Shoppers").click()
    page.locator(".tabs label", has_text="k = 2").click()

    expect(page.get_by_role("searchbox")).to_have_count(0)
    expect(page.locator("#members tr:visible", has_text="São Tomé")).to_contain_text("firm 0.5")
    expect(page.locator(".panel:visible code")).to_have_text("whichk t.csv -k 2 --labels labels-k2.csv")
    assert ":has(" not in report[0].read_text(encoding="utf-8")


def test_firefox_finds_a_row_switches_k_and_fits_the_page(firefox, report):
    path, _ = report
    # Its window cannot be as narrow as a phone, but a frame can.
    (framed := path.with_name("framed.html")).write_text('<iframe src="report.html" height="700"></iframe>')
    firefox.navigate(framed.as_uri())

    for width, scrolls in ((1280, False), (340, True)):
        firefox.switch_to_frame()
        firefox.execute_script(f"document.querySelector('iframe').width = {width}; document.body.offsetWidth")
        firefox.switch_to_frame(0)
        flaws, cues = firefox.execute_script(f"return ({FLAWS})()")
        assert (flaws, cues > 0) == ([], scrolls)
    firefox.find_element("css selector", "#search input").send_keys("sao to")
    firefox.find_element("css selector", "label[for=k4]").click()

    assert "Shoppers" in firefox.find_element("css selector", "#search li").text
    panels = firefox.find_elements("css selector", ".panel")
    assert [panel.get_attribute("id") for panel in panels if panel.is_displayed()] == ["at4"]


@pytest.mark.parametrize("method", ["elbow", "safcm", "auto"])
def test_a_members_second_cluster_is_the_next_nearest(method):
    rng = np.random.default_rng(0)
    x = np.repeat([0.0, 9, 18], [70, 60, 50]) + rng.normal(size=180)
    frame = pl.DataFrame({"name": [f"Town {chr(0x4E00 + row)}" for row in range(180)], "x": x})

    members = whichk.find_k(frame, method, k=3)._pictures.members

    assert [member.row.name for member in members] == frame["name"].to_list()
    sure = np.abs(x - 9) > 0.5
    assert (
        np.array([member.second for member in members])[sure].tolist()
        == np.where(np.abs(x - 9) > 4.5, 1, 2 * (x > 9))[sure].tolist()
    )
