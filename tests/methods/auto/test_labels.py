"""The default method's labels for new rows, and for other values of k."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import whichk
from tests.datasets import around, three_blobs, three_repeated_rows

# Two close pairs, far from one another.
PAIRS, PAIR_LABELS = around(np.array([[0.0, 0], [8, 0], [0, 40], [9, 40]]), 100)
HUMP = np.random.default_rng(0).normal(size=(400, 3))


def moons(seed):
    return make_moons(500, noise=0.06, random_state=seed)


def wide(seed):
    return around(9 * np.eye(3, 100), 60, seed)


def blobs(seed):
    return three_blobs(100, seed)


@pytest.mark.parametrize("draw", [moons, wide, blobs])
def test_predict_repeats_the_labels_and_places_new_rows_after_pickling(draw):
    (points, _), (new, labels) = draw(0), draw(1)

    result = pickle.loads(pickle.dumps(whichk.find_k(points)))

    assert (result.predict(points) == result.labels).all()
    assert adjusted_rand_score(labels, result.predict(new)) > 0.98


@pytest.mark.parametrize("draw", [moons, wide, blobs])
def test_a_row_far_from_every_cluster_gets_none(draw):
    points = draw(0)[0]
    far = points[:1].copy()
    far[0, -1] += 60  # for wide rows, in a direction that the view leaves out

    assert whichk.find_k(points).predict(far).tolist() == [-1]


def test_the_empty_middle_of_a_ring_is_in_no_cluster():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 600)
    ring = np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(1).normal(0, 0.05, (600, 2))

    assert whichk.find_k(ring).predict([[0, 0], [0, 1]]).tolist() == [-1, 0]


def test_firmness_falls_towards_the_border():
    points, _ = around(np.array([[0.0, 0], [5, 0]]), 400)

    firmness = whichk.find_k(points).firmness

    assert (
        firmness[abs(points[:, 0] - 2.5) < 0.3].max() < firmness[np.linalg.norm(points, axis=1) < 0.5].min()
    )


def test_a_smaller_k_merges_the_closest_clusters():
    result = whichk.find_k(PAIRS, k=2)

    assert adjusted_rand_score(PAIR_LABELS // 2, result.labels) == 1
    assert result.alternatives[0] == 4


@pytest.mark.parametrize("k", [5, 9])
def test_a_larger_k_only_splits(k):
    result = whichk.find_k(PAIRS, k=k)

    assert result.k == len(set(zip(result.labels, PAIR_LABELS, strict=True))) == k
    assert (result.predict(PAIRS) == result.labels).all()


def test_splitting_a_curve_leaves_the_other_whole():
    points, labels = moons(0)

    assert len(set(zip(whichk.find_k(points, k=3).labels, labels, strict=True))) == 3


def test_the_k_that_was_found_changes_nothing():
    free, asked = whichk.find_k(PAIRS), whichk.find_k(PAIRS, k=4)

    assert (asked.labels == free.labels).all()
    assert asked.verdict == free.verdict


@pytest.mark.parametrize(("ks", "k"), [(range(2, 10), 4), (range(1, 4), 2), (range(7, 12), 7)])
def test_an_answer_outside_a_range_is_brought_inside(ks, k):
    assert whichk.find_k(PAIRS, k=ks).k == k


def test_without_clusters_a_range_gives_the_segmentation():
    segments = whichk.find_k(HUMP).segmentation

    result = whichk.find_k(HUMP, k=range(2, 9))

    assert result.k == segments
    assert any("no separate clusters" in note for note in result.to_dict()["notes"])


def test_more_clusters_than_different_rows_are_not_made_up():
    result = whichk.find_k(three_repeated_rows(), k=5)

    assert result.k == 3
    assert any("too few different rows" in note for note in result.to_dict()["notes"])
