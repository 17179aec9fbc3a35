"""What must stand in the first lines."""

import numpy as np
import polars as pl

import whichk

GROUPS = np.arange(300) % 3


def table(**shifts):
    rng = np.random.default_rng(0)
    return pl.DataFrame({name: shift * GROUPS + rng.normal(size=300) for name, shift in shifts.items()})


def test_a_column_that_alone_makes_the_clusters_is_named_with_its_test():
    result = whichk.find_k(table(spend=10, height=0, rain=0))

    [caution] = result.to_dict()["cautions"]
    assert result.to_dict()["lone_column"] == "spend" and "ignore=['spend']" in caution
    assert " ".join(str(result).split("\n\n")[1].split()) == caution
    assert "One column alone" in result.to_html().split("<main>")[0]


def test_no_caution_where_others_differ_or_there_are_none_or_it_is_a_place():
    for shifts in {"spend": 10, "height": 0.6, "rain": 0}, {"spend": 10}, {"lat": 10, "lon": 0, "rain": 0}:
        assert whichk.find_k(table(**shifts), k=3).to_dict()["cautions"] == []


def test_a_doubt_comes_first_and_no_chance_is_given():
    rng, measures = np.random.default_rng(0), ["sleep", "mood", "steps", "pulse"]
    long = {
        "respondent_id": np.repeat(np.arange(100, 150), 4),
        "measure": measures * 50,
        "value": np.tile([7, 7, 70, 70], 50) + rng.normal(size=200),
    }

    result = whichk.find_k(pl.DataFrame(long))

    first, second, *rest = str(result).split("\n\n")
    assert "in doubt" in first and "long-format" in second and "long-format" not in "".join(rest)
    assert "chance" not in first and "Probability" not in str(result)
    assert "long-format" in result.to_dict()["cautions"][0]
    assert "long-format" in result.to_html().split("<main>")[0]
