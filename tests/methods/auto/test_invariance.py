"""What must not change the default method's answer, and the odd inputs that it must bear."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import whichk
from tests.datasets import around, three_blobs, three_repeated_rows

BLOBS, LABELS = three_blobs()
# Too close for the answer to be sure, so any change in the evidence would show.
CLOSE = around(3.6 * np.eye(4, 5), 60)[0] * [1, 1.1, 0.9, 1.2, 0.8]


def test_the_order_of_rows_and_columns_changes_no_label():
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(len(CLOSE)), rng.permutation(5)

    before, after = whichk.find_k(CLOSE), whichk.find_k(CLOSE[rows][:, columns])

    assert adjusted_rand_score(before.labels[rows], after.labels) == 1
    assert after.verdict == before.verdict


@pytest.mark.parametrize(
    "changed",
    [
        np.c_[CLOSE, CLOSE[:, 0]],
        np.c_[CLOSE, np.full(len(CLOSE), 7.0)],
        np.tile(CLOSE, (3, 1)),
        CLOSE * 1e-10,
        CLOSE * 1e100,
        CLOSE + 1e8,
    ],
    ids=["copied column", "constant column", "repeated rows", "tiny units", "huge units", "offset"],
)
def test_what_adds_no_evidence_changes_no_label(changed):
    assert adjusted_rand_score(whichk.find_k(CLOSE).labels, whichk.find_k(changed).labels[: len(CLOSE)]) == 1


@given(arrays(float, 5, elements=st.floats(-6, 6)), st.booleans())
def test_the_units_of_each_column_change_no_label(powers, has_gaps):
    gaps = has_gaps & (np.random.default_rng(0).random(CLOSE.shape) < 0.03)
    table = np.where(gaps, np.nan, CLOSE)

    before, after = whichk.find_k(table), whichk.find_k((table + 32) * 10**powers)

    assert adjusted_rand_score(before.labels, after.labels) == 1


def test_a_column_of_noise_is_left_out_and_printed_as_such():
    result = whichk.find_k(np.c_[BLOBS, np.random.default_rng(1).normal(0, 1e4, len(BLOBS))])

    assert adjusted_rand_score(LABELS, result.labels) == 1
    transforms = result.to_dict()["columns"]["transforms"]
    assert transforms == {"x0": "standardised", "x1": "standardised", "x2": "left out as noise"}


@pytest.mark.parametrize("scale", ["auto", True, False])
@pytest.mark.parametrize("distance", [100, 1e4, 1e12])
def test_one_far_row_is_an_outlier(distance, scale):
    result = whichk.find_k(np.vstack([BLOBS, [distance, -distance]]), scale=scale)

    assert result.labels[-1] == -1
    assert adjusted_rand_score(LABELS, result.labels[:-1]) == 1


def test_repeats_of_rounded_rows_are_no_evidence():
    fine, coarse = load_iris().data, np.round(np.random.default_rng(0).normal(0, 2, (60, 2)))

    assert whichk.find_k(np.vstack([fine, fine[:50]])).k == whichk.find_k(fine).k
    assert whichk.find_k(np.tile(coarse, (50, 1))).k == 1


def test_one_row_repeated_many_times_is_no_cluster():
    assert whichk.find_k(np.vstack([BLOBS, np.tile(BLOBS[0], (500, 1))])).k == 3


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_filled_gaps_make_no_cluster(share):
    rng = np.random.default_rng(0)
    blobs, hump = around(8 * np.eye(3, 6), 100)[0], rng.normal(size=(300, 6))
    gaps = rng.random(hump.shape) < share

    assert [whichk.find_k(np.where(gaps, np.nan, table)).k for table in (blobs, hump)] == [3, 1]


def test_weights_on_a_lattice_are_frequencies():
    rows = np.round(around(np.array([[0.0, 0], [6, 0]]), 500)[0])
    kinds, counts = np.unique(rows, axis=0, return_counts=True)

    assert whichk.find_k(kinds, weights=counts).k == whichk.find_k(rows).k == 2
    assert whichk.find_k(kinds, weights=counts / counts.sum()).k == 2


@pytest.mark.parametrize("factor", [1e-6, 0.37, 1000])
def test_rescaled_weights_add_no_evidence(factor):
    rng = np.random.default_rng(0)
    kinds, counts = np.unique(np.round(rng.normal(0, 3, (200, 2))), axis=0, return_counts=True)

    assert whichk.find_k(kinds, weights=factor * counts).k == 1


def test_rows_of_next_to_no_weight_make_no_cluster():
    assert whichk.find_k(BLOBS, weights=np.where(LABELS == 2, 1e-4, 1) * np.linspace(1, 1.1, 150)).k == 2


def test_scale_false_keeps_the_columns_as_given():
    points = np.c_[around(np.array([[0.0], [9]]), 100)[0], np.random.default_rng(1).normal(0, 1e4, (200, 8))]

    assert whichk.find_k(points).view == "standardised columns"
    assert whichk.find_k(points, scale=False).view == "columns as given"


def test_cosine_ignores_lengths():
    points, labels = around(10 * np.eye(4, 30), 60)
    lengths = np.random.default_rng(0).lognormal(0, 2, (len(points), 1))

    assert adjusted_rand_score(labels, whichk.find_k(points * lengths, metric="cosine").labels) == 1


def test_precomputed_distances_are_refused_with_a_way_out():
    distances = np.linalg.norm(BLOBS[:, None] - BLOBS, axis=2)

    with pytest.raises(whichk.DataError, match="silhouette"):
        whichk.find_k(distances, metric="precomputed")


def categories(purity):
    """Six questions of four answers; each of three classes gives its own with this probability."""
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(3), 150)
    answers = np.where(rng.random((450, 6)) < purity, classes[:, None], rng.integers(4, size=(450, 6)))
    return pl.DataFrame(
        np.array(list("wxyz"))[answers], schema=[f"q{number}" for number in range(6)]
    ), classes


def test_latent_classes_are_found_in_a_table_of_categories():
    table, classes = categories(purity=0.7)

    result = whichk.find_k(table)

    assert result.k == 3
    assert adjusted_rand_score(classes, result.labels) > 0.85
    assert (result.predict(table) == result.labels).all()


def test_independent_categories_are_one_cluster():
    assert whichk.find_k(categories(purity=0)[0]).k == 1


def test_an_unrelated_category_does_not_multiply_the_clusters():
    colours = np.random.default_rng(0).choice(["red", "green", "blue"], 600)
    points = three_blobs(200)[0]
    table = pl.DataFrame({"width": points[:, 0], "height": points[:, 1], "colour": colours})

    assert whichk.find_k(table, use="colour").k == 3


def test_a_few_much_repeated_rows_are_the_clusters():
    result = whichk.find_k(three_repeated_rows())

    assert adjusted_rand_score(np.repeat([0, 1, 2], 10), result.labels) == 1


@given(
    arrays(
        float,
        st.tuples(st.integers(2, 40), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, 2, 3, -7.5, 1e-9, 1e6]) | st.floats(-100, 100, width=32),
    ),
    st.sampled_from([None, 2, 5]),
)
def test_any_small_table_gets_labels_that_belong_to_its_k(table, k):
    result = whichk.find_k(table, k=k)

    assert set(result.labels) - {-1} == set(range(result.k))
    assert ((result.firmness >= 0) & (result.firmness <= 1)).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_that_lacks_a_column_is_still_found(seed):
    values, truth = around(10 * np.eye(3, 6), 200, seed)
    values[truth == 2, 5] = np.nan
    result = whichk.find_k(values)
    assert result.k == 3
    assert adjusted_rand_score(truth, result.labels) > 0.98


@pytest.mark.parametrize("method", ["auto", "silhouette"])
def test_rows_of_no_weight_make_no_cluster(method):
    values, truth = around(20 * np.eye(3), 1000)
    assert whichk.find_k(values, method, weights=(truth != 2) * 1.0).k == 2


def test_neither_a_copy_nor_an_unrelated_category_turns_a_rating_into_clusters():
    rng = np.random.default_rng(0)
    rating = rng.integers(1, 5, 600)
    assert whichk.find_k(np.c_[rating, 20 * rating]).k == 1
    frame = pl.DataFrame({"rating": rating, "shop": rng.choice(list("abc"), 600)})
    assert whichk.find_k(frame, use=["rating", "shop"]).k == 1


@pytest.mark.parametrize("copies", [10, 40, 300, 5000])
def test_identical_rows_apart_from_all_others_are_a_cluster(copies):
    active = np.random.default_rng(0).normal(50, 5, (200, 3))

    result = whichk.find_k(np.vstack([np.zeros((copies, 3)), active]))

    assert adjusted_rand_score(np.repeat([0, 1], [copies, 200]), result.labels) == 1
    assert result.k == 2


def test_a_copied_column_is_printed_as_left_out():
    transforms = whichk.find_k(np.c_[BLOBS, BLOBS[:, 0] / 2.54]).to_dict()["columns"]["transforms"]

    assert sorted(transforms.values()) == ["left out as redundant", "standardised", "standardised"]


@pytest.mark.parametrize("rows", [15, 100])
def test_weights_and_repeats_give_the_same_probabilities(rows):
    rng = np.random.default_rng(0)
    table, counts = rng.random((rows, 30)), rng.integers(0, 5, rows)

    weighted, repeated = whichk.find_k(table, weights=counts), whichk.find_k(table.repeat(counts, axis=0))

    assert weighted.k_probabilities == pytest.approx(repeated.k_probabilities, abs=1e-3)
