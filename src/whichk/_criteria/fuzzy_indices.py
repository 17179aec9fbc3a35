"""Indices of a fuzzy partition: of its centres' separation, and of its memberships.

The first four are those that Ren, Liu, Wang and Yi (2016) compare, and lower is better. Each of them is infinite
for a flawed partition, as where two centres coincide, for that k is one too many.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition, squares_to_own_centre
from whichk._criteria.criterion import Criterion, Rule, each_partition, highest, lowest, with_rows
from whichk._rows.points import Points


def xie_beni(partition: Partition) -> float:
    """Mean scatter per row over the squared distance between the two closest centres."""
    if partition.flaw:
        return math.inf
    return partition.inertia / (partition.n_rows * _least_separation(partition))


def kwon(partition: Partition) -> float:
    """Xie-Beni times n, with a penalty that stops it from falling as k nears n.

    The penalty is measured from the mean of the centres, as Ren et al. do; Kwon uses the mean of the rows.
    """
    if partition.flaw:
        return math.inf
    return (partition.inertia + float(_off_centre(partition).mean())) / _least_separation(partition)


def bensaid(partition: Partition, *, allow_coincident: bool = False) -> float:
    """Each cluster's mean scatter over its summed squared distances to the other centres, added up."""
    if partition.flaw and not allow_coincident:
        return math.inf
    return _sum_of_ratios(partition.scatter, partition.sizes * partition.squared_centre_distances.sum(axis=1))


def ren(partition: Partition, *, allow_coincident: bool = False) -> float:
    """Bensaid's index with Kwon's penalty and mean distances: the paper's V_R."""
    if partition.flaw and not allow_coincident:
        return math.inf
    compactness = partition.scatter + partition.sizes * _off_centre(partition) / partition.k
    separation = partition.squared_centre_distances.sum(axis=1) / (partition.k - 1)
    return _sum_of_ratios(compactness, partition.sizes * separation)


def _least_separation(partition: Partition) -> float:
    return float(partition.squared_centre_distances[~np.eye(partition.k, dtype=bool)].min())


def _off_centre(partition: Partition) -> Floats:
    squares: Floats = np.square(partition.centres - partition.centres.mean(axis=0)).sum(axis=1)
    return squares


def _sum_of_ratios(above: Floats, below: Floats) -> float:
    return float((above / below).sum()) if below.min() > 0 else math.inf


def _separation_criterion(index: Callable[[Partition], float], quantity: str, source: str) -> Criterion:
    return Criterion(
        index.__name__,
        each_partition(index),
        lowest,
        source=source,
        rule="lowest",
        quantity=quantity,
        clusterer="fuzzy",
    )


XIE_BENI = _separation_criterion(xie_beni, "Xie-Beni index", "Xie and Beni (1991), IEEE TPAMI 13(8)")
BENSAID = _separation_criterion(
    bensaid, "Bensaid index", "Bensaid et al. (1996), IEEE Trans. Fuzzy Systems 4(2)"
)
KWON = _separation_criterion(kwon, "Kwon index", "Kwon (1998), Electronics Letters 34(22)")
REN = _separation_criterion(
    ren, "Ren index", "Ren et al. (2016), Computational Intelligence and Neuroscience"
)

Indices = dict[str, Callable[[Partition], float]]
INDICES: Indices = {index.__name__: index for index in (xie_beni, bensaid, kwon, ren)}
# Two of the formulas stay finite where centres coincide, and the paper's tables rank those fits too.
PUBLISHED_INDICES: Indices = INDICES | {
    "bensaid": partial(bensaid, allow_coincident=True),
    "ren": partial(ren, allow_coincident=True),
}


def partition_coefficient(memberships: Floats, weights: Floats) -> float:
    """The mean sum of squared memberships: 1 for a hard partition, 1/k for an even one."""
    return float(np.average(np.einsum("ij,ij->i", memberships, memberships), weights=weights))


def modified_partition_coefficient(memberships: Floats, weights: Floats) -> float:
    """The partition coefficient, stretched to run from 0 to 1 at every k."""
    k = memberships.shape[1]
    return 1 - k / (k - 1) * (1 - partition_coefficient(memberships, weights)) if k > 1 else math.nan


def partition_entropy(memberships: Floats, weights: Floats) -> float:
    """The mean entropy of a row's memberships, in natural units."""
    logs = np.log(np.where(memberships > 0, memberships, 1.0))
    return float(np.average(-np.einsum("ij,ij->i", memberships, logs), weights=weights))


def fukuyama_sugeno(points: Points, memberships: Floats, centres: Floats, m: float) -> float:
    """The fuzzy scatter within clusters less that of the centres about the mean of the rows."""
    mean = points.weights @ points.values / points.weights.sum()
    pulls, offsets = memberships**m * points.weights[:, None], centres - mean
    # |x - v|² - |v - mean|² = |x - mean|² - 2 (x - mean)·(v - mean), which needs no distance to a centre.
    to_mean = squares_to_own_centre(points.values, np.zeros(len(pulls), np.int64), mean[None])
    sums = pulls.T @ points.values - np.outer(pulls.sum(axis=0), mean)
    return float(to_mean @ pulls.sum(axis=1) - 2 * np.vdot(sums, offsets))


def memberships_of(points: Points, partition: Partition) -> Floats:
    assert partition.assign is not None
    memberships = partition.assign(points.values).memberships
    assert memberships is not None
    return memberships


def _membership_criterion(
    name: str, index: Callable[[Points, Floats, Partition], float], choose: Rule, source: str, quantity: str
) -> Criterion:
    def score(points: Points, partition: Partition) -> float:
        return index(points, memberships_of(points, partition), partition)

    return Criterion(
        name,
        with_rows(score),
        choose,
        source=source,
        rule=choose.__name__,
        quantity=quantity,
        needs="rows",
        clusterer="fuzzy",
    )


PARTITION_COEFFICIENT = _membership_criterion(
    "partition_coefficient",
    lambda points, memberships, _: partition_coefficient(memberships, points.weights),
    highest,
    "Bezdek (1974), Journal of Mathematical Biology 1(1)",
    "Partition coefficient",
)
MODIFIED_PARTITION_COEFFICIENT = _membership_criterion(
    "modified_partition_coefficient",
    lambda points, memberships, _: modified_partition_coefficient(memberships, points.weights),
    highest,
    "Davé (1996), Pattern Recognition Letters 17(6)",
    "Modified partition coefficient",
)
PARTITION_ENTROPY = _membership_criterion(
    "partition_entropy",
    lambda points, memberships, _: partition_entropy(memberships, points.weights),
    lowest,
    "Bezdek (1981), Pattern Recognition with Fuzzy Objective Function Algorithms",
    "Partition entropy",
)
FUKUYAMA_SUGENO = _membership_criterion(
    "fukuyama_sugeno",
    lambda points, memberships, fit: fukuyama_sugeno(points, memberships, fit.centres, fit.m),
    lowest,
    "Fukuyama and Sugeno (1989), 5th Fuzzy Systems Symposium",
    "Fukuyama-Sugeno index",
)
