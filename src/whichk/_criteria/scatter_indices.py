"""Indices of the scatter of hard partitions: of one alone, or of W(k) beside its neighbours."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition, partition_from_labels, squares_to_own_centre, sum_by_cluster
from whichk._criteria.criterion import (
    Choice,
    Criterion,
    CurveMaker,
    Scores,
    defined,
    first_that,
    highest,
    lowest,
    with_rows,
)
from whichk._criteria.sweep import Sweep, dimensions, hardened, within
from whichk._rows.points import Points

_WORTH_A_CLUSTER = 10  # Hartigan's own rule of thumb


def calinski_harabasz(partition: Partition) -> float:
    """The variance between clusters over the variance within them."""
    k, n_rows = partition.k, partition.n_rows
    if k < 2 or n_rows <= k:
        return math.nan
    between = partition.sizes @ partition.squared_centre_distances @ partition.sizes / (2 * n_rows)
    return float(between * (n_rows - k) / (partition.inertia * (k - 1))) if partition.inertia else math.inf


def davies_bouldin(points: Points, partition: Partition) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' radii to their centres' distance."""
    if partition.k < 2:
        return math.nan
    apart = np.sqrt(partition.squared_centre_distances)
    np.fill_diagonal(apart, math.inf)
    if apart.min() == 0:
        return math.inf
    radii = _summed_distances(points, partition) / partition.sizes
    return float((np.add.outer(radii, radii) / apart).max(axis=1).mean())


def pbm(points: Points, partition: Partition) -> float:
    """The square of: the fall in summed distance to the centre, times the centres' greatest distance, over k."""
    if partition.k < 2:
        return math.nan
    as_one = partition_from_labels(points, np.minimum(partition.labels, 0))
    before, after = (float(_summed_distances(points, part).sum()) for part in (as_one, partition))
    return (
        (before / after / partition.k) ** 2 * float(partition.squared_centre_distances.max())
        if after
        else math.inf
    )


def _each_hard_partition(score: Callable[[Points, Partition], float]) -> CurveMaker:
    def on_hardened(points: Points, partition: Partition) -> float:
        hard = hardened(points, partition)
        return math.nan if hard.flaw else score(points, hard)

    return with_rows(on_hardened)


def _summed_distances(points: Points, partition: Partition) -> Floats:
    labels = partition.labels
    distances = np.sqrt(squares_to_own_centre(points.values, labels, partition.centres))
    return sum_by_cluster(labels, points.weights * distances, partition.k)


CALINSKI_HARABASZ = Criterion(
    "calinski_harabasz",
    _each_hard_partition(lambda _, partition: calinski_harabasz(partition)),
    highest,
    source="Caliński and Harabasz (1974), Communications in Statistics 3(1)",
    rule="highest",
    quantity="Calinski-Harabasz index",
)
DAVIES_BOULDIN = Criterion(
    "davies_bouldin",
    _each_hard_partition(davies_bouldin),
    lowest,
    source="Davies and Bouldin (1979), IEEE TPAMI 1(2)",
    rule="lowest",
    quantity="Davies-Bouldin index",
    needs="rows",
)
PBM = Criterion(
    "pbm",
    _each_hard_partition(pbm),
    highest,
    source="Pakhira, Bandyopadhyay and Maulik (2004), Pattern Recognition 37(3)",
    rule="highest",
    quantity="PBM index",
    needs="rows",
)


def _with_neighbours(sweep: Sweep, ks: Sequence[int]) -> dict[int, float]:
    return within(sweep, (k + step for k in ks for step in (-1, 0, 1)))


def _hartigan(sweep: Sweep, ks: Sequence[int]) -> Scores:
    w, n_rows = _with_neighbours(sweep, ks), sweep.total_weight
    return Scores({k: (w[k] / w[k + 1] - 1) * (n_rows - k - 1) if w[k + 1] else math.nan for k in ks})


def _first_not_worth_more(scores: Scores) -> Choice:
    passes = {k: value <= _WORTH_A_CLUSTER for k, value in defined(scores.values).items()}
    return first_that(passes, f"The index stays above {_WORTH_A_CLUSTER}")


def _krzanowski_lai(sweep: Sweep, ks: Sequence[int]) -> Scores:
    power = 2 / dimensions(sweep)
    level = {k: k**power * w for k, w in _with_neighbours(sweep, ks).items()}
    falls = {k: (level[k - 1] - level[k], level[k] - level[k + 1]) for k in ks}
    return Scores({k: abs(before / after) if after else math.nan for k, (before, after) in falls.items()})


def _jump(sweep: Sweep, ks: Sequence[int]) -> Scores:
    w, power = within(sweep, [*ks, *(k - 1 for k in ks)]), dimensions(sweep) / 2
    # In units of the least distortion: the bare power overflows on wide data.
    least = min((value for value in w.values() if value > 0), default=math.nan)
    transformed = {k: (least / value) ** power if value else math.nan for k, value in w.items()} | {0: 0.0}
    return Scores({k: transformed[k] - transformed[k - 1] for k in ks})


HARTIGAN = Criterion(
    "hartigan",
    _hartigan,
    _first_not_worth_more,
    source="Hartigan (1975), Clustering Algorithms",
    rule=f"the first k at or below {_WORTH_A_CLUSTER}",
    quantity="Hartigan's index",
    min_k=1,
    can_say_one=True,
    takes_distances=True,
)
KRZANOWSKI_LAI = Criterion(
    "krzanowski_lai",
    _krzanowski_lai,
    highest,
    source="Krzanowski and Lai (1988), Biometrics 44(1)",
    rule="highest",
    quantity="Krzanowski-Lai index",
)
JUMP = Criterion(
    "jump",
    _jump,
    highest,
    source="Sugar and James (2003), JASA 98(463)",
    rule="highest",
    quantity="Jump in transformed distortion",
    min_k=1,
    can_say_one=True,
)
