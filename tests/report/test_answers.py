"""The table of answers by latent class."""

import numpy as np
import polars as pl
import pytest

import whichk

SCALE = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def survey(n_items):
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 500, p=[0.2, 0.5, 0.3])
    leanings = np.array([rng.permutation([0, 2, 4]) for _ in range(n_items)])[:, classes]
    answers = SCALE[np.clip(leanings + rng.integers(-1, 2, leanings.shape), 0, 4)]
    pets = np.array(["cat", "dog", "fish"])[np.where(rng.random(500) < 0.8, classes, 0)]
    return pl.DataFrame({f"item {chr(97 + j)}": own for j, own in enumerate(answers)} | {"pet": pets})


def test_each_class_has_its_own_rows_answers_in_words():
    table = survey(4)
    result = whichk.find_k(table, "lca")

    for cluster in result.clusters:
        own = table.filter(result.labels == cluster["cluster"])
        assert list(cluster["answers"]) == table.columns
        assert list(cluster["answers"]["item a"]) == SCALE.tolist()
        for column, rates in cluster["answers"].items():
            assert rates == pytest.approx({said: (own[column] == said).mean() for said in rates}, abs=0.05)
    details = result.to_dict()["criteria"]["lca"]["details"]
    assert details["log_likelihood"]["3"] == result.criteria["lca"].details["log_likelihood"][3]
    assert details["entropy"]["1"] is None
    assert "log-likelihood  entropy" in str(result)
    assert "pet = dog" in str(result).split("Answers by class")[1] and 'id="answers"' in result.to_html()


def test_a_long_table_is_cut_but_not_in_the_json():
    result = whichk.find_k(survey(20), "lca", k=3)

    assert "of 21 questions differ most" in " ".join(str(result).split())
    assert len(result.clusters[0]["answers"]) == 21
