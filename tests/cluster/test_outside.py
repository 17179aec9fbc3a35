import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import DBSCAN, AgglomerativeClustering, Birch, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, Isomap
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, StandardScaler

import whichk
from tests.datasets import three_blobs, three_repeated_rows
from whichk import DataError
from whichk._cluster.catalog import choose_clusterer
from whichk._criteria.catalog import CATALOG
from whichk._rows.points import Points
from whichk._seeds import Seeds

ROWS, TRUTH = three_blobs()
WEIGHTS = np.arange(150) % 3 + 1.0
NOISY = np.c_[ROWS, 3 * np.random.default_rng(1).normal(size=(150, 15))]


def average_linkage(rows, k):
    return fcluster(linkage(rows, "average"), k, "maxclust")


def fitted(spec, ks, weights=None, rows=ROWS):
    points = Points(rows, np.ones(len(rows)) if weights is None else weights)
    return choose_clusterer(spec, "euclidean").fit(points, ks, Seeds.root(0))


@pytest.mark.parametrize(
    "spec",
    [
        "K-Means",
        "fuzzy c-means",
        "GaussianMixture",
        "hierarchical",
        KMeans(),
        Birch(),
        AgglomerativeClustering(),
        GaussianMixture(),
        BayesianGaussianMixture(),
        whichk.FuzzyCMeans(),
        make_pipeline(StandardScaler(copy=False), "passthrough", make_pipeline(PCA(2), KMeans())),
        average_linkage,
        lambda rows, k: [f"group {label}" for label in average_linkage(rows, k)],
    ],
    ids=lambda spec: spec if isinstance(spec, str) else type(spec).__name__,
)
def test_any_clusterer_finds_the_blobs_and_nothing_given_is_changed(spec):
    rows, before = ROWS.copy(), repr(spec)

    result = whichk.find_k(rows, method="silhouette", clusterer=spec, k=range(1, 6))

    assert adjusted_rand_score(result.labels, TRUTH) == 1
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(three_blobs(seed=1)[0]), result.labels)
    assert_array_equal(rows, ROWS)
    assert repr(spec) == before
    assert not hasattr(spec, "n_features_in_")


def test_unseeded_clusterers_are_seeded_and_a_given_seed_is_kept():
    def shuffled(rows, k, rng=None):
        return np.random.default_rng(rng).integers(k, size=len(rows))

    for spec in (
        KMeans(init="random", n_init=1),
        make_pipeline(StandardScaler(), GaussianMixture()),
        shuffled,
    ):
        assert_array_equal(fitted(spec, [9])[9].labels, fitted(spec, [8, 9])[9].labels)
    assert_array_equal(
        fitted(KMeans(random_state=5), [9])[9].labels, KMeans(9, random_state=5).fit(ROWS).labels_
    )


def test_bic_scores_the_mixture_that_was_given():
    def peer(k):
        return GaussianMixture(k, covariance_type="diag", random_state=0)

    result = whichk.find_k(ROWS, method="bic", clusterer=peer(1), k=range(1, 5), scale=False)
    assert_allclose(
        list(result.criteria["bic"].scores.values()), [peer(k).fit(ROWS).bic(ROWS) for k in range(1, 5)]
    )


def test_weights_are_passed_on():
    seen = []

    def noting(rows, k, sample_weight=None):
        seen.append(sample_weight)
        return TRUTH

    fitted(noting, [3], WEIGHTS / 7)
    assert_array_equal(seen, [WEIGHTS / 7])
    heavy, pipeline = np.where(TRUTH == 0, 1e6, 0.5), make_pipeline(StandardScaler(with_std=False), KMeans())
    assert len(set(fitted(pipeline, [3], heavy)[3].labels[TRUTH == 0])) == 3


@pytest.mark.parametrize(
    "last", [KMeans(n_init=3, random_state=0), GaussianMixture(random_state=0)], ids=repr
)
def test_every_criterion_scores_a_pipeline_where_it_clustered(last):
    options = {"method": list(CATALOG), "k": range(1, 5), "scale": False}
    projected = PCA(2).fit_transform(NOISY)

    piped = whichk.find_k(NOISY, clusterer=make_pipeline(PCA(2), last), **options)
    direct = whichk.find_k(projected, clusterer=last, **options)

    assert piped.criteria["silhouette"].scores[3] == pytest.approx(silhouette_score(projected, TRUTH))
    for name, curve in direct.criteria.items():
        assert piped.criteria[name].scores == pytest.approx(curve.scores, nan_ok=True), name
    assert_allclose(piped.firmness, direct.firmness)
    assert_allclose(piped._decision.space.points, projected, atol=1e-9)
    assert any("after the pipeline's PCA" in note for note in piped.to_dict()["notes"])


@pytest.mark.parametrize(
    ("leading", "rest"),
    [
        (PCA(2).set_output(transform="pandas"), [AgglomerativeClustering()]),
        (make_pipeline(PCA(2), KBinsDiscretizer(3, strategy="uniform")), [KMeans(n_init=5)]),
        (
            PCA(2),
            [
                FunctionTransformer(pairwise_distances),
                AgglomerativeClustering(metric="precomputed", linkage="average"),
            ],
        ),
    ],
    ids=["frame", "sparse", "distances"],
)
def test_a_pipeline_is_scored_on_its_last_coordinates(leading, rest):
    result = whichk.find_k(NOISY, "silhouette", k=3, clusterer=make_pipeline(leading, *rest), scale=False)

    expected = silhouette_score(leading.fit_transform(NOISY), result.labels)
    assert result.criteria["silhouette"].scores[3] == pytest.approx(expected)
    assert_array_equal(result.predict(NOISY[::7]), result.labels[::7])


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_far_row_does_not_shape_the_steps_of_a_pipeline(metric):
    rows, step = np.r_[ROWS, [[1e4, 0]]], Isomap(n_neighbors=149, metric=metric)
    data = cdist(rows, rows) if metric == "precomputed" else rows

    result = whichk.find_k(
        data, "silhouette", k=range(2, 5), clusterer=make_pipeline(step, KMeans()), metric=metric, scale=False
    )

    assert result.labels[-1] == -1
    assert result.criteria["silhouette"].scores[3] == pytest.approx(silhouette_score(ROWS, TRUTH))
    assert "3 clusters" in str(result)


def test_equal_rows_stay_equal_through_a_pipeline():
    rounding = FunctionTransformer(lambda rows: rows + 1e-15 * np.arange(len(rows))[:, None])
    result = whichk.find_k(three_repeated_rows(), "elbow", clusterer=make_pipeline(rounding, KMeans()))
    assert (result.k, result.verdict) == (3, "clear")


@pytest.mark.parametrize(
    ("step", "message"),
    [(PCA(9), "pipeline's PCA failed"), (FunctionTransformer(lambda rows: rows + np.inf), "NaN or infinity")],
)
def test_a_step_that_fails_is_reported(step, message):
    with pytest.raises(DataError, match=message):
        whichk.find_k(ROWS, "silhouette", clusterer=make_pipeline(step, KMeans()))


@pytest.mark.parametrize("last", [KMeans(), whichk.FuzzyCMeans(), GaussianMixture()], ids=repr)
def test_a_weighted_pipeline_gives_the_same_under_metadata_routing(last):
    def scores():
        spec = make_pipeline(StandardScaler(), make_pipeline(PCA(2), last))
        result = whichk.find_k(NOISY, ["silhouette", "cv"], k=range(2, 5), clusterer=spec, weights=WEIGHTS)
        return [curve.scores for curve in result.criteria.values()]

    with config_context(enable_metadata_routing=True):
        routed = scores()

    assert routed == [pytest.approx(curve) for curve in scores()]


@pytest.mark.parametrize("wrap", [lambda step: step, make_union], ids=["alone", "in a union"])
@pytest.mark.parametrize("requested", [True, False])
def test_a_transformer_gets_the_weights_if_it_requests_them(wrap, requested):
    weights = np.where(TRUTH == 0, 5.5, 1.0)
    with config_context(enable_metadata_routing=True):
        spec = make_pipeline(wrap(StandardScaler().set_fit_request(sample_weight=requested)), KMeans())
        result = whichk.find_k(ROWS, "silhouette", k=3, clusterer=spec, weights=weights, scale=False)

    expected = StandardScaler().fit(ROWS, sample_weight=weights if requested else None).transform(ROWS)
    assert_allclose(result._decision.space.points, expected)


def test_whole_weights_become_repeats_and_others_are_refused():
    repeated = fitted(GaussianMixture(), [4], rows=ROWS.repeat(WEIGHTS.astype(int), 0))[4]
    assert fitted(GaussianMixture(), [4], WEIGHTS)[4].log_likelihood == pytest.approx(repeated.log_likelihood)
    with pytest.raises(DataError, match="GaussianMixture takes no sample_weight"):
        fitted(GaussianMixture(), [4], WEIGHTS / 7)


def test_a_k_that_goes_wrong_is_marked_and_the_rest_go_on():
    def unreliable(rows, k):
        if k == 6:
            raise ValueError("too many")
        return {2: TRUTH, 4: 2 * (TRUTH > 0), 5: 0 * TRUTH}.get(k, np.where(np.arange(150) < 5, -1, TRUTH))

    result = whichk.find_k(ROWS, method="silhouette", clusterer=unreliable, k=range(2, 7))

    assert [k for k, score in result.criteria["silhouette"].scores.items() if np.isfinite(score)] == [3]
    assert_array_equal(np.flatnonzero(result.labels == -1), np.arange(5))


def test_precomputed_distances_reach_a_clusterer_that_takes_them():
    spec = AgglomerativeClustering(metric="precomputed", linkage="average")
    result = whichk.find_k(
        cdist(ROWS, ROWS), method="dunn", clusterer=spec, metric="precomputed", k=range(2, 6)
    )
    assert adjusted_rand_score(result.labels, TRUTH) == 1


@pytest.mark.parametrize(
    ("spec", "metric", "message"),
    [
        ("wrad", "euclidean", "Did you mean 'ward'"),
        ("gmm", "precomputed", "needs coordinates"),
        (KMeans(), "precomputed", "precomputed distances"),
        (SpectralClustering(affinity="precomputed"), "precomputed", "precomputed distances"),
        (KMeans, "euclidean", r"KMeans\(\)"),
        (DBSCAN(), "euclidean", "no n_clusters"),
        (make_pipeline(TSNE(), KMeans()), "euclidean", "TSNE has no transform"),
        (PCA(), "euclidean", "gives no labels"),
        (3, "euclidean", "type int"),
        (lambda rows: TRUTH, "euclidean", r"\(X, k\)"),
        (lambda rows, k: TRUTH[1:], "euclidean", "one label for each of the 150 rows"),
        (lambda rows, k: KMeans(k).fit(rows), "euclidean", "gave KMeans"),
        (AgglomerativeClustering(distance_threshold=1), "euclidean", "failed at k = 2"),
    ],
)
def test_unusable_clusterers_are_refused_with_the_reason(spec, metric, message):
    with pytest.raises(DataError, match=message):
        choose_clusterer(spec, metric).fit(Points.unweighted(ROWS), [1, 2], Seeds.root(0))
