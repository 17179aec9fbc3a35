import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import whichk
from tests import datasets
from whichk import DataError, find_k

BLOBS, TRUTH = datasets.three_blobs()


@pytest.mark.parametrize("method", ["auto", "elbow", "cv", "safcm"])
def test_a_sample_chooses_k_and_every_row_is_labelled_by_cluster_size(method):
    values, truth = datasets.three_blobs(20_000)
    values, truth = values[15_000:-5000], truth[15_000:-5000]

    result = find_k(values, method, sample=600)

    assert (result.k, len(result._answer.sampled)) == (3, 600)
    assert (result.labels == np.array([2, 0, 1])[truth]).mean() > 0.999
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(values[::997]), result.labels[::997])


def test_a_sample_never_misses_a_heavy_row():
    weights = np.ones(len(BLOBS))
    weights[[3, 77]] = 1e6
    assert {3, 77} <= set(find_k(BLOBS, "elbow", weights=weights, sample=20)._answer.sampled)


def test_rows_of_no_weight_choose_nothing_and_are_labelled():
    result = find_k(BLOBS, "silhouette", weights=((TRUTH != 2) & (np.arange(150) % 5 > 0)).astype(float))
    assert result.k == 2
    assert_array_equal(result.labels, np.array([1, 0, -1])[TRUTH])


def test_the_first_method_answers_and_adding_others_changes_no_curve():
    together = find_k(BLOBS, ["thumb", "safcm", "elbow"], k=range(1, 13))
    assert together.k == 9
    assert together.criteria["elbow"] == find_k(BLOBS, "elbow", k=range(1, 13)).criteria["elbow"]
    assert together.criteria["safcm"].k == 3


@pytest.mark.parametrize("options", [{}, {"method": "elbow"}, {"method": "safcm"}, {"clusterer": "ward"}])
@pytest.mark.parametrize("k", [1, 2, 5])
def test_one_k_means_cluster_into_so_many(options, k):
    result = find_k(BLOBS, k=k, **options)
    assert result.k == k
    assert set(result.labels) == set(range(k))


def test_the_default_chooses_k_for_a_given_clusterer():
    result = find_k(BLOBS, clusterer="gmm")
    assert adjusted_rand_score(TRUTH, result.labels) == 1
    assert result.memberships.shape == (150, 3)


def test_the_result_knows_its_call():
    call = find_k(BLOBS, "Elbow", k=range(1, 7), weights=np.ones(150), rng=3).command
    assert call == "whichk.find_k(data, method='Elbow', k=range(1, 7), weights=weights, rng=3)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "elbo"}, "Did you mean 'elbow'"),
        ({"method": []}, "No method"),
        ({"method": 3}, "no method 3"),
        ({"k": 0}, "between 1 and"),
        ({"k": range(1, 10**12)}, "between 1 and"),
        ({"k": range(2, 10**12, 2)}, "between 1 and"),
        ({"k": 2.5}, "whole number"),
        ({"k": range(5, 2)}, "whole number"),
        ({"k": [2, 4, 8]}, "no gaps"),
        ({"sample": 0.5}, "sample must be"),
        ({"rng": -1}, "seed"),
        ({"scale": "yes"}, "scale"),
        ({"metric": "manhattan"}, "metric"),
        ({"weights": np.eye(150)[0]}, "2 rows or more"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(DataError, match=message):
        find_k(BLOBS, **options)


def test_importing_loads_nothing_heavy():
    script = "import sys, whichk._cli.command; print({'numpy', 'numba', 'polars', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(whichk, name).__doc__ for name in dir(whichk))
    assert not hasattr(whichk, "find_c")
