"""The probability of each k, the levels, and the answer at another k."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import whichk
from tests.datasets import around, three_blobs

TRIANGLE = np.array([[0.0, 0], [1, 0], [0.5, 0.87]])
NESTED, NESTED_LABELS = around((60 * TRIANGLE[:, None] + 8 * TRIANGLE).reshape(9, 2), np.arange(60, 69))
TABLES = {
    "blobs": three_blobs()[0],
    "iris": load_iris().data,
    "hump": np.random.default_rng(0).normal(size=(300, 3)),
    "nested": NESTED,
}


@pytest.mark.parametrize("name", TABLES)
def test_the_answer_and_its_verdict_follow_from_the_probabilities(name):
    result = whichk.find_k(TABLES[name])

    ks, chances = zip(*result.k_probabilities.items(), strict=True)

    assert list(chances) == sorted(chances, reverse=True)
    assert 0.95 < sum(chances) < 1.001
    assert ks[:2] == (result.k, result.alternatives[0])
    assert result.verdict == ("clear" if chances[0] >= 0.85 else "likely" if chances[0] >= 0.6 else "close")


def test_the_probabilities_reach_every_output():
    result = whichk.find_k(TABLES["iris"])
    said = f"k = 3: {result.k_probabilities[3]:.0%}"

    assert result.to_dict()["k_probabilities"] == {str(k): p for k, p in result.k_probabilities.items()}
    assert said in str(result)
    assert said in result.to_html()


def test_other_methods_state_no_probabilities():
    assert whichk.find_k(TABLES["blobs"], "elbow").k_probabilities == {}


def test_groups_of_groups_are_given_as_levels():
    result = whichk.find_k(NESTED)

    assert result.to_dict()["levels"] == [3, 9]
    assert "3 groups, which split into 9" in str(result)
    assert adjusted_rand_score(NESTED_LABELS // 3, result.at(3).labels) > 0.99
    assert adjusted_rand_score(NESTED_LABELS, result.at(9).labels) > 0.99


def test_evenly_placed_clusters_have_no_levels():
    assert not whichk.find_k(around(10 * np.eye(6), 60)[0]).to_dict()["levels"]


@pytest.mark.parametrize("method", ["auto", "silhouette", "bic"])
@pytest.mark.parametrize("sample", ["auto", 100])
def test_at_and_k_and_the_tabs_give_the_same_numbers(method, sample):
    result = whichk.find_k(TABLES["iris"], method, sample=sample)
    ks = [k for k in (2, 3, 4, 5) if k != result.k]

    tabs = result._answer.labels_at(ks)

    for k in ks:
        labels = result.at(k).labels
        assert_array_equal(labels[result._answer.sampled], tabs[k])
        assert_array_equal(labels, whichk.find_k(TABLES["iris"], method, k=k, sample=sample).labels)


def test_at_works_after_pickling():
    result = whichk.find_k(NESTED)

    assert_array_equal(pickle.loads(pickle.dumps(result)).at(4).labels, result.at(4).labels)


@pytest.mark.parametrize("k", [0, 2.5, "3"])
def test_at_refuses_what_is_no_number_of_clusters(k):
    with pytest.raises(whichk.DataError):
        whichk.find_k(TABLES["blobs"]).at(k)


def test_a_range_that_holds_the_coarser_level_gives_it():
    assert whichk.find_k(NESTED, k=range(2, 7)).k == 3


def test_more_clusters_than_there_are_cut_along_the_noise_too():
    rng = np.random.default_rng(0)
    table = np.c_[around(np.array([[0.0], [9]]), 200)[0], rng.normal(size=(400, 2))]

    result = whichk.find_k(table, k=6)

    assert set(result.to_dict()["columns"]["transforms"].values()) == {"standardised"}
    assert max(abs(cluster["mean"]["x1"]) for cluster in result.clusters) > 0.5
    assert_array_equal(result.predict(table), result.labels)


def test_editing_the_labels_leaves_the_result_alone():
    result = whichk.find_k(TABLES["blobs"])

    result.labels[:] = 0

    assert [cluster["size"] for cluster in result.clusters] == [50, 50, 50]
