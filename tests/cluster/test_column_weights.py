import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from tests import datasets
from whichk import SAFCM, FuzzyCMeans

BLOBS, CLASSES = datasets.three_blobs()
NOISY = np.c_[BLOBS, 20 * np.random.default_rng(1).normal(size=(150, 12))]


@pytest.mark.parametrize("kind", [FuzzyCMeans, SAFCM])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_noise_columns_fade_and_the_clusters_come_back(kind, store):
    plain, weighted = kind().fit(store(NOISY)), kind(weigh_columns=True).fit(store(NOISY))

    assert plain.column_weights_ is None
    assert adjusted_rand_score(CLASSES, plain.labels_) < 0.2
    assert adjusted_rand_score(CLASSES, weighted.labels_) == 1
    assert weighted.column_weights_.sum() == pytest.approx(1)
    assert weighted.column_weights_[:2].sum() > 0.95


def test_weights_and_distances_are_as_documented():
    model = FuzzyCMeans(weigh_columns=True).fit(NOISY)
    within = np.mean([NOISY[model.labels_ == c].var(axis=0) for c in range(3)], axis=0) / NOISY.var(axis=0)
    shares = np.maximum(1 - within - 2 / 149, 1e-9)
    differences = (NOISY[:, None] - model.cluster_centers_) / NOISY.std(axis=0)

    assert_allclose(model.column_weights_, shares / shares.sum())
    assert_allclose(model.transform(NOISY) ** 2, differences**2 @ model.column_weights_)
    assert_allclose(model.predict(NOISY), model.labels_)


def test_units_offsets_and_constant_columns_change_no_weight():
    changed = np.c_[NOISY * np.geomspace(1e-100, 1e100, 14), np.full(150, 0.1)]
    changed[:, 7] += 1e13

    plain, other = (FuzzyCMeans(weigh_columns=True).fit(rows) for rows in (NOISY, changed))

    assert_allclose(other.column_weights_, np.r_[plain.column_weights_, 0], atol=1e-6)
    assert_allclose(other.cluster_centers_[:, -1], 0.1)


def test_two_humped_columns_are_found_where_nothing_correlates_with_them():
    rows, classes = datasets.around(6.0 * np.indices((2, 2)).reshape(2, -1).T, 80)
    rows = np.c_[rows / rows.std(axis=0), np.random.default_rng(1).normal(size=(320, 40))]

    assert adjusted_rand_score(classes, FuzzyCMeans(4, weigh_columns=True).fit_predict(rows)) > 0.95


@pytest.mark.parametrize("estimator", [FuzzyCMeans(1, weigh_columns=True), SAFCM(weigh_columns=True)])
def test_one_cluster_leaves_the_weights_equal(estimator):
    assert_allclose(estimator.fit(np.ones((20, 4))).column_weights_, 0.25)


def test_weights_do_little_harm_where_every_column_tells_something():
    rows, classes = load_wine(return_X_y=True)

    model = SAFCM(weigh_columns=True).fit(scale(rows))

    assert model.n_clusters_ == 3
    assert adjusted_rand_score(classes, model.labels_) > 0.85
