import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

import whichk
from tests.answers import AWKWARD, answer, awkward_answer, border, shops
from tests.datasets import around, grid_of_blobs, three_blobs, three_repeated_rows

SMALLEST_TEXT = """() => Math.min(...[...document.body.querySelectorAll("*")]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report. The test fails if the page logs, alerts or asks for anything."""
    page, events, path = browser.new_page(), [], tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))

    def open_report(result):
        result.to_html(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def wide(k, n_columns, rows_each):
    return answer(*around(3 * np.random.default_rng(1).normal(size=(k, n_columns)), rows_each))


def test_the_sections_come_in_order_and_the_switch_works(opened):
    page = opened(answer(*shops(), borders=(border(0, 1, True),)))

    sections = page.eval_on_selector_all("body > header, section", "all => all.map(e => e.id)")
    assert (
        " ".join(sections)
        == "verdict clusters outcomes members picture switch odd-rows evidence decisions command"
    )
    assert page.eval_on_selector_all("nav a", "all => all.map(e => e.hash.slice(1))") == sections[1:]
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator("#given")).to_have_text("whichk t.csv")
    expect(page.locator(".panel:visible h3")).to_have_text(["2 clusters"])
    page.locator(".tabs label", has_text="k = 3").click()
    expect(page.locator(".panel:visible h3")).to_have_text(["3 clusters"])
    expect(page.locator(".panel:visible .origin")).to_have_text(
        ["“High staff”, as before", *["Part of “Low staff”"] * 2]
    )
    page.keyboard.press("ArrowRight")
    expect(page.locator(".panel:visible h3")).to_have_text(["4 clusters"])


@pytest.mark.parametrize(
    "make",
    [
        awkward_answer,
        lambda: answer(*shops(["long_" * 30, "Wide" * 30, "noise", "x" * 200])),
        lambda: answer(
            np.random.default_rng(0).normal(size=(200, 1)), np.zeros(200, dtype=int), segmentation=2
        ),
        lambda: answer(*grid_of_blobs(10, 5, 10)),
        lambda: wide(12, 384, 10),
    ],
    ids=["awkward", "long names", "k=1, one column", "k=50", "384 columns"],
)
def test_the_page_fits_a_phone_a_monitor_and_paper(opened, make):
    page = opened(make())

    for media, width in (("screen", 375), ("screen", 1400), ("print", 688)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SMALLEST_TEXT) >= 10
        assert page.locator("#picture svg").bounding_box()["width"] > 250
    expect(page.locator(".tabs label:visible")).to_have_count(0)
    assert page.locator(".panel:visible").count() >= 1


def test_users_text_stays_text(opened):
    result = awkward_answer()
    page = opened(result)

    assert all(
        text in page.inner_text("body") for text in [*AWKWARD, "<b>北京</b>", "<img src=x>", "</style>"]
    )
    page.get_by_role("searchbox").fill("shop aa")
    expect(page.locator("#search li")).to_contain_text("Shop Aa <img src=x>")
    assert [page.locator(tag).count() for tag in ("script", "img")] == [1, 0]
    assert "<script" not in result._repr_html_()


def test_the_notebook_card_is_compact_and_styles_only_itself(browser):
    card = wide(40, 30, 20)._repr_html_()
    page = browser.new_page()

    page.set_content(f"<h3 class='muted'>outside</h3>{card}")

    selectors = page.evaluate("[...document.styleSheets[0].cssRules].map(rule => rule.selectorText)")
    assert all(selector.startswith(".whichk") for selector in selectors)
    assert "40 clusters" in page.inner_text(".whichk h2")
    assert page.locator(".whichk").bounding_box()["height"] < 900
    page.close()


def test_a_page_that_has_no_room_for_every_name_says_so():
    values, labels = three_blobs(4000)
    frame = pl.DataFrame(
        {"customer_id": [f"{'Café&Co' * 5}{row}" for row in range(12_000)], "a": values[:, 0]}
    )

    page = answer(frame.vstack(frame.with_columns(pl.col("customer_id") + "é")), np.tile(labels, 2)).to_html()

    held = re.search(r"holds only ([\d,]+) of the 24,000 customers", page)[1]
    assert page.count("<tr><td>", page.index('id="members"'), page.index('id="picture"')) == int(
        held.replace(",", "")
    )
    assert 1_500_000 < len(page.encode()) < 2_000_000


def test_the_page_stays_under_2_mb_with_everything_at_its_largest():
    values, labels = around(3 * np.random.default_rng(1).normal(size=(400, 40)), 25)
    frame = pl.DataFrame(values, schema=[f"{'很长的名字' * 12}{j}" for j in range(40)], orient="row")
    frame = frame.with_columns(
        **{f"kind {j}": pl.Series([f"v{(i + j) % (20 + j)}" for i in range(10_000)]) for j in range(10)},
        customer_id=pl.Series([f"C{row}" for row in range(10_000)]),
    )

    assert len(answer(frame, labels).to_html().encode()) < 2_000_000


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (three_repeated_rows(), {}),
        (np.ones((20, 3)), {}),
        (np.array([[0.0], [1.0]]), {}),
        (np.eye(5), {"k": 5}),
        (three_blobs()[0] * 1e-10 + 1, {"method": "elbow"}),
        (cdist(*[three_blobs()[0]] * 2), {"method": "silhouette", "metric": "precomputed"}),
        (pl.DataFrame({"a": list("xxyy") * 10, "b": list("ppqq") * 10, "c": list("uvuv") * 10}), {}),
    ],
    ids=["repeats", "equal", "two rows", "a row each", "tiny", "distances", "categories"],
)
def test_degenerate_tables_have_every_output(data, options):
    result = whichk.find_k(data, **options)

    page = result.to_html()

    assert result.to_dict()["summary"] in page
    assert "nan" not in page.lower()
    assert str(result).startswith(result.to_dict()["summary"])
    assert result.plot().axes
