import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

import whichk
from tests.answers import AWKWARD, answer, awkward_answer, border, shops
from tests.datasets import around, three_blobs
from whichk._decision import Curve
from whichk._errors import listed
from whichk._report.evidence import ColumnUse
from whichk._report.text import print_answer
from whichk._report.wording import amount, name, number, percent


def prose(result):
    return " ".join(str(result).split())


def test_the_text_gives_the_verdict_the_clusters_and_the_decisions():
    result = answer(*shops(), verdict="close", alternatives=[3], round=True, borders=(border(0, 1, True),))

    lines = str(result).splitlines()

    assert lines[:7] == [
        "2 clusters (close call: 3 also fits)",
        "",
        "  #  rows  share  what sets it apart: median (other rows)",
        "  0    60    60%  low staff: 5.5 (50)",
        "                  low sales: 1,500 (10,000)",
        "                  mostly region = north: 90% (0%)",
        lines[6],
    ]
    assert lines[6].strip().startswith("typical: Shop ")
    for said in (
        "stand apart",
        "k-means with k = 2 would find",
        "--use NAME",
        "--ignore NAME",
        "all 100 labelled",
    ):
        assert said in prose(result)


def test_overrides_are_spelt_for_python_callers():
    text = prose(replace(answer(*shops()), _from_shell=False))

    assert "use=[NAME]" in text
    assert "--use NAME" not in text


def test_overlaps_and_curved_clusters_are_named():
    borders = (border(2, 0, False), border(0, 1, True))

    text = prose(answer(*three_blobs(), borders=borders, round=False))

    assert "Cluster 1 stands apart. Clusters 0 and 2 overlap. k-means with k = 3 would not find" in text


def test_agreement_with_a_class_column():
    frame, labels = shops(("staff", "sales", "noise", "class"))

    assert "largely match the column class, which was not used: 94% of rows" in prose(answer(frame, labels))


def test_a_plain_category_is_only_mentioned_where_it_matches_well():
    frame, labels = shops()
    unrelated = frame.with_columns(region=np.tile(["north", "south"], 50))

    assert "largely match the column region" in prose(answer(frame, labels))
    assert "match" not in prose(answer(unrelated, labels))


def test_the_columns_have_the_transforms_of_the_view_that_decided():
    logged = answer(*shops(), transforms=("standardised", "logged and standardised", "standardised"))

    assert "Used staff and noise (standardised) sales (logged and standardised)" in prose(logged)
    assert "Used staff, sales and noise Leave" in prose(answer(*shops()))
    assert answer(*shops(), transforms=("", "", "")).to_dict()["columns"]["transforms"] == {}


def test_one_cluster_is_said_plainly_with_a_segmentation():
    values = np.random.default_rng(0).normal(size=(100, 2))

    text = prose(answer(values, np.zeros(100, dtype=int), segmentation=2))

    assert text.startswith("No separate clusters (clear; runner-up 2) The rows form one group")
    assert "2 segments" in text
    assert "high x0" in text


def test_the_probabilities_and_the_levels_follow_the_headline():
    text = prose(answer(*shops(), probabilities={2: 0.81, 6: 0.12, 3: 0.004}, levels=(2, 6)))

    assert (
        "Probability of k = 2: 81%, k = 6: 12%. There are 2 groups, which split into 6; -k 6 gives the 6."
        in text
    )


def test_a_given_k_claims_no_verdict():
    assert str(replace(answer(*shops()), _asked=True)).startswith("2 clusters (as asked)")


def test_a_sample_is_declared_with_the_smallest_cluster_that_it_could_show():
    text = prose(answer(*three_blobs(1000), sample=300))

    assert "300 random rows chose k; they could show a cluster of about 200 rows or more" in text


def test_a_curve_has_its_choice_marked_and_other_criteria_stand_beside_it():
    scores = {k: 100 / k for k in range(1, 101)}
    criteria = {"elbow": Curve(47, scores), "gap": Curve(None, scores), "thumb": Curve(9, scores)}

    text = str(answer(*three_blobs(), method="elbow", criteria=criteria))

    assert [line.split()[:2] for line in text.splitlines() if "<- chosen" in line] == [["47", "2.13"]]
    assert "k = 9    thumb (does not look at the data)\n  abstain  gap" in text
    assert len(text.splitlines()) < 60


@pytest.mark.parametrize(("k", "n_columns", "most_lines"), [(60, 2, 100), (3, 400, 50), (300, 20, 280)])
def test_many_clusters_or_columns_fit_80_columns(k, n_columns, most_lines):
    centres = 6 * np.random.default_rng(1).normal(size=(k, n_columns))

    lines = str(answer(*around(centres, 10))).splitlines()

    assert max(map(cell_len, lines)) <= 80
    assert k / 3 < len(lines) < most_lines


def test_users_text_is_neither_markup_nor_control():
    console = Console(file=io.StringIO(), width=80, color_system=None)

    print_answer(awkward_answer().evidence, console)

    text = console.file.getvalue()
    assert all(awkward in text for awkward in [*AWKWARD[:3], "年龄", "[red]", "\\x1b[2J"])
    assert not {"\x1b", "\x07"} & set(text)
    assert max(map(cell_len, text.splitlines())) <= 80


def test_the_rule_of_thumb_admits_that_it_ignores_the_data():
    assert "not look at the data" in prose(whichk.find_k(three_blobs()[0], method="thumb"))


def test_finding_k_describes_nothing_and_words_need_no_heavy_library():
    script = """
import sys, numpy, whichk
result = whichk.find_k(numpy.random.default_rng(0).normal(size=(60, 2)), method="elbow")
repr(result)
print(sorted(name for name in sys.modules if name.startswith(("whichk._report.evidence", "whichk._report"))))
str(result), result.to_dict()
print(sorted({"matplotlib", "jinja2", "sklearn", "pandas", "polars"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert done.stdout.split() == ["[]", "[]"]


@pytest.mark.parametrize(
    ("value", "resolve", "text"),
    [
        (38.64, np.inf, "38.6"),
        (4050.4, np.inf, "4,050"),
        (99.96, np.inf, "100"),
        (-0.001234, np.inf, "-0.00123"),
        (48.85661, 0.02, "48.857"),
        (0.0223, 58, "0.02"),
        (1e8 + 0.25, 0.05, "100,000,000.25"),
        (2.5e-10, np.inf, "2.5e-10"),
        (-0.0, 0, "0"),
        (np.nan, 1, "-"),
    ],
)
def test_numbers_keep_the_digits_that_matter(value, resolve, text):
    assert number(value, resolve) == text


def test_units_shares_lists_and_long_names():
    amounts = [amount(-1200, ColumnUse("x", "used", "", unit, "")) for unit in ("$", "%", "mm")]

    assert amounts == ["-$1,200", "-1,200%", "-1,200 mm"]
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert (listed("abc", 2), listed("abcd", 2)) == ("a, b and c", "a, b and 2 more")
    assert name("q" * 90 + "_2024") != name("q" * 90 + "_2025")


def test_abstaining_is_not_presented_as_a_finding():
    criteria = {"elbow": Curve(None, {1: 3.0, 2: 2.0}, note="No bend.")}

    text = prose(answer(three_blobs()[0], np.zeros(150, dtype=int), method="elbow", criteria=criteria))

    assert text.startswith("No clusters found")
    assert "elbow abstains. Rule:" in text
    assert "form one group" not in text


def test_a_narrow_code_page_loses_characters_and_not_the_answer():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)

    print_answer(awkward_answer().evidence, Console(file=stream))

    assert "?? Größe" in stream.buffer.getvalue().decode("cp1252")
