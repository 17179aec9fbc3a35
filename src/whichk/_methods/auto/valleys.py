"""The evidence between neighbouring clusters, and whether k-means would find them."""

import math

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.lloyd import lloyd, nearest
from whichk._cluster.partition import rows_by_cluster
from whichk._cluster.search import Search, better
from whichk._decision import Border
from whichk._kernels.borders import deepest_valley, fisher_places
from whichk._methods.auto.graph import Graph, Groups
from whichk._methods.auto.network import Network
from whichk._rows.points import Points

_BINS = 40
# Clusters stand apart if the valley holds under this share of the lesser side: Gaussians 5 deviations apart.
_APART_FILL = 0.22
_SURE_VALLEY = 3.3  # a z-score that even rows pass in under 1% of simulations
_PROFILE_ROWS = 1500
# Above this dimension every row is far from all others, so a distance from the other cluster shows nothing.
_CURVED_DIMENSION = 3.5
# k-means finds the clusters if it gives each this share of its rows, and all of them that share.
_EACH_RECALL, _TOTAL_RECALL = 0.7, 0.92
_KMEANS_ROWS, _KMEANS_ROWS_EACH = 1000, 40


def borders_of(graph: Graph, labels: Ints, are_blobs: bool, network: Network) -> tuple[Border, ...]:
    """`labels` are those of the graph's rows, in its order."""
    groups = Groups(graph, labels)
    pairs, members, borders = groups.neighbouring(2), rows_by_cluster(labels), []
    # One bit of evidence at even odds.
    strengths = np.logaddexp(0, network(groups.border_features(pairs, are_blobs)).mean(axis=1)) / math.log(2)
    for (one, two), strength in zip(pairs.tolist(), strengths.tolist(), strict=True):
        first, second = members[one], members[two]
        places = np.empty(len(first) + len(second))
        if are_blobs or graph.dimension > _CURVED_DIMENSION:
            fisher_places(graph.points, first, second, groups.centres, groups.scatters, one, two, places)
        else:
            places = _across(graph.points[first], graph.points[second])
        sides = np.sort(places[: len(first)]), np.sort(places[len(first) :])
        valley, log_fill, _, cut = deepest_valley(places, *(side[len(side) // 2] for side in sides))
        # A few rows have no valley to count, but may have a gap as wide as either side.
        is_wide = sides[1][0] - sides[0][-1] >= min(side[-1] - side[0] for side in sides)
        apart = strength >= 1 and (is_wide or (log_fill < math.log(_APART_FILL) and valley > _SURE_VALLEY))
        cut = (sides[1][0] + sides[0][-1]) / 2 if sides[1][0] > sides[0][-1] else cut
        borders.append(Border(one, two, bool(apart), strength, *_histogram(sides), cut))
    return tuple(borders)


def _across(first: Floats, second: Floats) -> Floats:
    """Each row's distance from the other cluster, less half the least; negative in the first."""
    one, two = (
        np.sqrt(nearest(own, other[:: 1 + len(other) // _PROFILE_ROWS]).first)
        for own, other in ((first, second), (second, first))
    )
    return np.concatenate((one.min() / 2 - one, two - one.min() / 2))


def _histogram(sides: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """From the 1st percentile of either to the 99th."""
    low = min(side[len(side) // 100] for side in sides)
    high = max(side[-1 - len(side) // 100] for side in sides)
    margin = (high - low) / _BINS or 1.0
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    return edges, np.diff([np.searchsorted(side, edges) for side in sides]).astype(float)


def are_round(points: Floats, labels: Ints, rng: np.random.Generator) -> bool:
    """Whether the best k-means partition, outliers aside, is this one."""
    groups = rows_by_cluster(labels)
    k, step = len(groups), max(1, len(labels) // max(_KMEANS_ROWS, _KMEANS_ROWS_EACH * len(groups)))
    rows = np.concatenate([own[::step] for own in groups])
    block, centres = (
        Points.unweighted(points[rows]).whole,
        np.array([points[own].mean(axis=0) for own in groups]),
    )
    fit = better(lloyd(block, centres, 20, 1e-4), Search(block, rng).fresh(k))
    table = np.bincount(labels[rows] * k + fit.labels, minlength=k * k).reshape(k, k)
    kept = table.max(axis=1)
    one_each = len(set(table.argmax(axis=1))) == k
    return bool(
        one_each
        and (kept >= _EACH_RECALL * table.sum(axis=1)).all()
        and kept.sum() >= _TOTAL_RECALL * len(rows)
    )
