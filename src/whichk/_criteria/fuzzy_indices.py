"""Compactness over separation: the four indices that Ren, Liu, Wang and Yi (2016) compare. Lower is better.

Each is infinite for a flawed partition, as where two centres coincide, for that k is one too many.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Criterion, each_partition
from whichk._criteria.rules import lowest


def xie_beni(partition: Partition) -> float:
    """Mean scatter per row over the squared gap between the two closest centres."""
    if partition.flaw:
        return math.inf
    return partition.inertia / (partition.n_rows * _closest_gap(partition))


def kwon(partition: Partition) -> float:
    """Xie-Beni times n, with a penalty that stops it from falling as k nears n.

    The penalty is measured from the mean of the centres, as Ren et al. do; Kwon uses the mean of the rows.
    """
    if partition.flaw:
        return math.inf
    return (partition.inertia + float(_off_centre(partition).mean())) / _closest_gap(partition)


def bensaid(partition: Partition, *, allow_coincident: bool = False) -> float:
    """Each cluster's mean scatter over its summed squared gaps to the other centres, added up."""
    if partition.flaw and not allow_coincident:
        return math.inf
    return _sum_of_ratios(partition.scatter, partition.sizes * partition.squared_centre_distances.sum(axis=1))


def ren(partition: Partition, *, allow_coincident: bool = False) -> float:
    """Bensaid's index with Kwon's penalty and mean gaps: the paper's V_R."""
    if partition.flaw and not allow_coincident:
        return math.inf
    compactness = partition.scatter + partition.sizes * _off_centre(partition) / partition.k
    separation = partition.squared_centre_distances.sum(axis=1) / (partition.k - 1)
    return _sum_of_ratios(compactness, partition.sizes * separation)


def _closest_gap(partition: Partition) -> float:
    return float(partition.squared_centre_distances[~np.eye(partition.k, dtype=bool)].min())


def _off_centre(partition: Partition) -> Floats:
    squares: Floats = np.square(partition.centres - partition.centres.mean(axis=0)).sum(axis=1)
    return squares


def _sum_of_ratios(above: Floats, below: Floats) -> float:
    return float((above / below).sum()) if below.min() > 0 else math.inf


def _criterion(index: Callable[[Partition], float], quantity: str, source: str) -> Criterion:
    return Criterion(
        index.__name__,
        each_partition(index),
        lowest,
        source=source,
        rule="lowest",
        quantity=quantity,
        clusterer="fuzzy",
    )


XIE_BENI = _criterion(xie_beni, "Xie-Beni index", "Xie and Beni (1991), IEEE TPAMI 13(8)")
BENSAID = _criterion(bensaid, "Bensaid index", "Bensaid et al. (1996), IEEE Trans. Fuzzy Systems 4(2)")
KWON = _criterion(kwon, "Kwon index", "Kwon (1998), Electronics Letters 34(22)")
REN = _criterion(ren, "Ren index", "Ren et al. (2016), Computational Intelligence and Neuroscience")

Indices = dict[str, Callable[[Partition], float]]
INDICES: Indices = {index.__name__: index for index in (xie_beni, bensaid, kwon, ren)}
# Two of the formulas stay finite where centres coincide, and the paper's tables rank those fits too.
PUBLISHED_INDICES: Indices = INDICES | {
    "bensaid": partial(bensaid, allow_coincident=True),
    "ren": partial(ren, allow_coincident=True),
}
