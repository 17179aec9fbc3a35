"""Indices of one hard partition, from its centres and the rows' distances to them."""

import math

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition, partition_from_labels, squares_to_own_centre
from whichk._criteria.criterion import Criterion
from whichk._criteria.geometry import each_hard_partition
from whichk._criteria.rules import highest, lowest
from whichk._rows.points import Points


def calinski_harabasz(partition: Partition) -> float:
    """The variance between clusters over the variance within them."""
    k, n_rows = partition.k, partition.n_rows
    if k < 2 or n_rows <= k:
        return math.nan
    between = partition.sizes @ partition.squared_centre_distances @ partition.sizes / (2 * n_rows)
    return float(between * (n_rows - k) / (partition.inertia * (k - 1))) if partition.inertia else math.inf


def davies_bouldin(points: Points, partition: Partition) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' radii to the gap between their centres."""
    if partition.k < 2:
        return math.nan
    gaps = np.sqrt(partition.squared_centre_distances)
    np.fill_diagonal(gaps, math.inf)
    if gaps.min() == 0:
        return math.inf
    radii = _summed_distances(points, partition) / partition.sizes
    return float((np.add.outer(radii, radii) / gaps).max(axis=1).mean())


def pbm(points: Points, partition: Partition) -> float:
    """The square of: the fall in summed distance to the centre, times the widest gap, over k."""
    if partition.k < 2:
        return math.nan
    as_one = partition_from_labels(points, np.minimum(partition.labels, 0))
    before, after = (float(_summed_distances(points, part).sum()) for part in (as_one, partition))
    return (
        (before / after / partition.k) ** 2 * float(partition.squared_centre_distances.max())
        if after
        else math.inf
    )


def _summed_distances(points: Points, partition: Partition) -> Floats:
    labels = partition.labels
    distances = np.sqrt(squares_to_own_centre(points.values, labels, partition.centres))
    placed = labels >= 0
    return np.bincount(labels[placed], (points.weights * distances)[placed], partition.k).astype(float)


CALINSKI_HARABASZ = Criterion(
    "calinski_harabasz",
    each_hard_partition(lambda _, partition: calinski_harabasz(partition)),
    highest,
    source="Caliński and Harabasz (1974), Communications in Statistics 3(1)",
    rule="highest",
    quantity="Calinski-Harabasz index",
)
DAVIES_BOULDIN = Criterion(
    "davies_bouldin",
    each_hard_partition(davies_bouldin),
    lowest,
    source="Davies and Bouldin (1979), IEEE TPAMI 1(2)",
    rule="lowest",
    quantity="Davies-Bouldin index",
    needs="rows",
)
PBM = Criterion(
    "pbm",
    each_hard_partition(pbm),
    highest,
    source="Pakhira, Bandyopadhyay and Maulik (2004), Pattern Recognition 37(3)",
    rule="highest",
    quantity="PBM index",
    needs="rows",
)
