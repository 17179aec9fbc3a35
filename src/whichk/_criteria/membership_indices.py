"""Indices of a fuzzy partition's memberships."""

import math
from collections.abc import Callable

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition, squares_to_own_centre
from whichk._criteria.criterion import Criterion, with_rows
from whichk._criteria.rules import Rule, highest, lowest
from whichk._rows.points import Points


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


def _criterion(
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


PARTITION_COEFFICIENT = _criterion(
    "partition_coefficient",
    lambda points, memberships, _: partition_coefficient(memberships, points.weights),
    highest,
    "Bezdek (1974), Journal of Mathematical Biology 1(1)",
    "Partition coefficient",
)
MODIFIED_PARTITION_COEFFICIENT = _criterion(
    "modified_partition_coefficient",
    lambda points, memberships, _: modified_partition_coefficient(memberships, points.weights),
    highest,
    "Davé (1996), Pattern Recognition Letters 17(6)",
    "Modified partition coefficient",
)
PARTITION_ENTROPY = _criterion(
    "partition_entropy",
    lambda points, memberships, _: partition_entropy(memberships, points.weights),
    lowest,
    "Bezdek (1981), Pattern Recognition with Fuzzy Objective Function Algorithms",
    "Partition entropy",
)
FUKUYAMA_SUGENO = _criterion(
    "fukuyama_sugeno",
    lambda points, memberships, fit: fukuyama_sugeno(points, memberships, fit.centres, fit.m),
    lowest,
    "Fukuyama and Sugeno (1989), 5th Fuzzy Systems Symposium",
    "Fukuyama-Sugeno index",
)
