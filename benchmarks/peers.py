"""How each job is usually done without whichk."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from skfuzzy import cmeans
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import categories
from benchmarks.inputs import Table
from benchmarks.scoring import Answer

KS = range(2, 21)
Peer = Callable[[Table], object]

SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

X = StandardScaler().fit_transform(pd.read_csv(sys.argv[1]).select_dtypes("number"))
print(max(range(2, 21), key=lambda k: silhouette_score(X, KMeans(k, random_state=0).fit_predict(X))))
"""


def usual_loop(table: Table) -> list[float]:
    return [silhouette_score(table, KMeans(k, random_state=0).fit_predict(table)) for k in KS]


def ten_starts(table: Table, score: Callable[..., float] = lambda *_: 0) -> list[float]:
    return [score(table, KMeans(k, n_init=10, random_state=0).fit_predict(table)) for k in KS]


def cross_validated(table: Table) -> list[Table]:
    return [cross_val_score(KMeans(k, random_state=0), table, cv=5) for k in KS]


def mixtures(table: Table) -> list[float]:
    return [GaussianMixture(k, random_state=0).fit(table).bic(table) for k in KS]


def fuzzy(table: Table, ks: range = KS) -> list[float]:
    m = 2 if table.shape[1] <= 16 else 1.2  # at 2, wide data collapses in a few steps, which is no answer
    return [cmeans(table.T, k, m, 0.005, 300, seed=0)[-1] for k in ks]


def ward(table: Table) -> list[float]:
    if len(table) > 40_000:
        raise MemoryError("needs all pairs in memory")
    tree = linkage(table, "ward")
    return [calinski_harabasz_score(table, fcluster(tree, k, "maxclust")) for k in KS]


def gap(table: Table, references: int = 10) -> list[float]:
    """The loop of the gap-stat package."""
    rng, low, high = np.random.default_rng(0), table.min(axis=0), table.max(axis=0)
    tables = (table if i == 0 else rng.uniform(low, high, table.shape) for i in range(references + 1))
    return [KMeans(k, random_state=0).fit(each).inertia_ for each in tables for k in KS]


OF_METHOD: dict[str, Peer] = {
    "auto": usual_loop,
    "silhouette": usual_loop,
    "elbow": ten_starts,
    "calinski_harabasz": partial(ten_starts, score=calinski_harabasz_score),
    "davies_bouldin": partial(ten_starts, score=davies_bouldin_score),
    "cv": cross_validated,
    "gap": gap,
    "bic": mixtures,
    "safcm": fuzzy,
    "partition_coefficient": fuzzy,
}
OF_CLUSTERER: dict[str, Peer] = {
    "kmeans": OF_METHOD["calinski_harabasz"],
    "fuzzy": fuzzy,
    "gmm": mixtures,
    "ward": ward,
}


# Peers that choose k. Those that sweep it see so many rows, and the rest take their nearest centre.
SWEPT_ROWS, SWEPT_KS, WIDE_COLUMNS = 3000, range(2, 31), 64


def _scaled(table: Table) -> Table:
    """As an analyst would: standardised, unless the columns are so many that they share a unit."""
    table = table[:, table.std(axis=0) > 0].astype(float)
    return table if table.shape[1] >= WIDE_COLUMNS else (table - table.mean(axis=0)) / table.std(axis=0)


def _answer(labels: object) -> Answer:
    return Answer(max(len(set(np.asarray(labels).tolist()) - {-1}), 1), np.asarray(labels))


def by_silhouette(table: Table, seed: int) -> Answer:
    table = _scaled(table)
    some = np.random.default_rng(seed).permutation(table)[:SWEPT_ROWS]
    fits = [KMeans(k, random_state=seed).fit(some) for k in SWEPT_KS if 2 * k <= len(some)]
    return _answer(max(fits, key=lambda fit: silhouette_score(some, fit.labels_)).predict(table))


def by_bic(table: Table, seed: int) -> Answer:
    """Like mclust: up to 9 Gaussians with four shapes of covariance, on at most 20 components."""
    table = _scaled(table)
    table = PCA(20, random_state=seed).fit_transform(table) if table.shape[1] > 20 else table
    some = np.random.default_rng(seed).permutation(table)[: SWEPT_ROWS // 3]
    shapes = ("spherical", "diag", "tied", "full")
    fits = [
        GaussianMixture(k, covariance_type=shape, reg_covar=1e-3, random_state=seed).fit(some)
        for k in range(1, 10)
        for shape in shapes
    ]
    return _answer(min(fits, key=lambda fit: fit.bic(some)).predict(table))


def by_leiden(table: Table, seed: int) -> Answer:
    """The least that the name allows: 50 components, 15 neighbours with no weights, and igraph's default."""
    import igraph

    points = PCA(min(50, *table.shape), random_state=seed).fit_transform(table)
    neighbours = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(return_distance=False)
    graph = igraph.Graph(len(table), np.c_[np.arange(len(table)).repeat(15), neighbours.ravel()].tolist())
    return _answer(graph.community_leiden("modularity").membership)


def by_scanpy(table: Table, seed: int) -> Answer:
    """The same three steps as scanpy runs them."""
    import scanpy

    cells = scanpy.AnnData(table)
    if table.shape[1] > 50:
        scanpy.pp.pca(cells, random_state=seed)
    scanpy.pp.neighbors(cells, 15, random_state=seed)
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, directed=False, random_state=seed)
    return _answer(cells.obs["leiden"].cat.codes)


def by_umap(table: Table, _seed: int) -> Answer:
    """As BERTopic runs them. A seed would hold UMAP to one thread."""
    from umap import UMAP

    points = UMAP(15, 5, min_dist=0).fit_transform(table)
    return _answer(HDBSCAN(max(10, len(table) // 100), copy=True).fit_predict(points))


CHOOSERS = categories.CHOOSERS | {
    "peer-silhouette": by_silhouette,
    "peer-bic": by_bic,
    "peer-leiden": by_leiden,
    "peer-scanpy": by_scanpy,
    "peer-umap": by_umap,
}
