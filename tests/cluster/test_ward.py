import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import whichk
from tests.datasets import three_blobs, three_repeated_rows
from whichk._cluster import ward
from whichk._cluster.partition import partition_from_labels
from whichk._cluster.ward import Ward, ward_tree
from whichk._rows.points import Points
from whichk._seeds import Seeds

SEEDS = Seeds.root(0)
RNG = np.random.default_rng(0)
TABLES = {
    "few": RNG.normal(size=(40, 3)),
    "narrow": RNG.normal(size=(1500, 2)),
    "wide": RNG.normal(size=(700, 140)),
    "offset": RNG.normal(size=(500, 30)) + 1e8,
    "far row": np.r_[RNG.normal(size=(500, 30)), np.full((1, 30), 1e9)],
    "growing gaps": np.arange(1200.0)[:, None] ** 2 + RNG.random((1200, 1)) / 10,
    "hubs": np.diag(RNG.lognormal(size=200)),
}


def assert_same_tree(tree, expected):
    assert_allclose(np.sqrt(2 * tree.costs), expected[::-1, 2][: len(tree.costs)], rtol=1e-6)
    for k in (2, 3, 7):
        assert adjusted_rand_score(tree.cut(k)[0], fcluster(expected, k, "maxclust")) == 1


@pytest.mark.parametrize("name", TABLES)
def test_tree_is_scipys(name):
    assert_same_tree(ward_tree(Points.unweighted(TABLES[name])), linkage(TABLES[name], "ward"))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_tree_of_precomputed_distances_is_scipys(metric):
    distances = pdist(TABLES["wide"][:300, :5], metric)
    tree = ward_tree(Points.unweighted(squareform(distances), "precomputed"))
    assert_same_tree(tree, linkage(distances, "ward"))


@given(seed=st.integers(0, 10**6), precomputed=st.booleans())
def test_weights_count_as_repeats(seed, precomputed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(30, 2)), rng.integers(1, 5, size=30)
    values, metric = (cdist(rows, rows), "precomputed") if precomputed else (rows, "euclidean")
    points = Points(values, weights.astype(float), metric)
    tree, repeated = ward_tree(points), np.repeat(np.arange(30), weights)

    assert_same_tree(tree._replace(slots=tree.slots[repeated]), linkage(rows[repeated], "ward"))
    fit = Ward().fit(points, [4], SEEDS)[4]
    members = [rows[repeated][fit.labels[repeated] == c] for c in range(4)]
    expected = [len(cluster) * cluster.var(axis=0).sum() for cluster in members]
    assert_allclose(fit.scatter, expected, atol=1e-12)
    assert_allclose(partition_from_labels(points, fit.labels).scatter, expected, atol=1e-12)


@pytest.mark.parametrize(
    "rows", [np.indices((40, 40)).reshape(2, -1).T * 1.0, np.eye(150)], ids=["grid", "simplex"]
)
def test_ties_fall_alike_for_any_row_order_and_threads(rows):
    order = np.random.default_rng(0).permutation(len(rows))
    with threadpool_limits(1):
        tree = ward_tree(Points.unweighted(np.ascontiguousarray(rows)))
    with threadpool_limits(2):
        shuffled = ward_tree(Points.unweighted(rows[order]))
    assert_array_equal(shuffled.cut(9)[0], tree.cut(9)[0][order])
    assert tree.costs.sum() == pytest.approx(len(rows) * rows.var(axis=0).sum())


def test_a_zero_distance_does_not_make_two_rows_equal():
    distances = squareform([0.0, 1.0, 5.0, 3.0, 2.0, 9.0])
    tree = ward_tree(Points.unweighted(distances, "precomputed"))
    assert_allclose(np.sqrt(2 * tree.costs), linkage(squareform(distances), "ward")[::-1, 2])


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_equal_rows_are_never_parted(metric):
    rows = three_repeated_rows()
    points = Points.unweighted(cdist(rows, rows) if metric == "precomputed" else rows, metric)
    fits = Ward().fit(points, [1, 3, 4], SEEDS)
    assert (fits[3].inertia, fits[3].flaw, fits[1].flaw) == (0, "", "")
    assert "only 3" in fits[4].flaw


def test_a_widening_sweep_builds_one_tree(monkeypatch):
    built, points = [], Points.unweighted(three_blobs()[0])
    monkeypatch.setattr(ward, "ward_tree", lambda points: built.append(1) or ward_tree(points))
    for ks in ([1, 2], [3, 4]):
        Ward().fit(points, ks, SEEDS)
    assert built == [1]


def test_coordinates_need_no_matrix():
    ward_tree(Points.unweighted(TABLES["narrow"]))
    tracemalloc.start()
    ward_tree(Points.unweighted(np.random.default_rng(0).normal(size=(10_000, 2))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # SciPy's takes 400 MB


@pytest.mark.parametrize("form", ["narrow", "wide", "precomputed"])
def test_find_k_labels_and_predicts(form):
    widen = np.eye(2, 20 if form == "wide" else 2)
    (rows, truth), new = three_blobs(100), three_blobs(100, seed=1)[0]
    rows, new = (
        (cdist(rows, rows), cdist(new, rows)) if form == "precomputed" else (rows @ widen, new @ widen)
    )
    metric = "precomputed" if form == "precomputed" else "euclidean"

    result = whichk.find_k(rows, method="silhouette", clusterer="ward", metric=metric)

    assert adjusted_rand_score(result.labels, truth) == 1
    assert_array_equal(result.predict(new), result.labels)
    assert result.firmness.mean() > 0.8
