"""What several criteria need to know about the rows and their hard partitions."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.partition import Partition, partition_from_labels
from whichk._criteria.criterion import CurveMaker, with_rows
from whichk._rows.axes import EMPTY_AXIS, principal_axes
from whichk._rows.points import Points
from whichk._rows.representatives import representatives
from whichk._sweep import Sweep

# More kinds than a dozen are measurements on a coarse scale; two equal rows may be chance.
_FEW_KINDS, _REPEATS = 12, 3


def hardened(points: Points, partition: Partition) -> Partition:
    """The partition with each row wholly in its own cluster, as the classical indices assume."""
    if partition.flaw or (partition.m == 1 and partition.log_likelihood is None):
        return partition
    return partition.hard or partition_from_labels(points, partition.labels, partition.k)


def each_hard_partition(score: Callable[[Points, Partition], float]) -> CurveMaker:
    def on_hardened(points: Points, partition: Partition) -> float:
        hard = hardened(points, partition)
        return math.nan if hard.flaw else score(points, hard)

    return with_rows(on_hardened)


_within_curve = each_hard_partition(lambda _, partition: partition.inertia)


def within(sweep: Sweep, ks: Iterable[int]) -> dict[int, float]:
    """W(k), the sum of squares within clusters; NaN for a flawed partition or a k that cannot be."""
    wanted = sorted(set(ks))
    possible = [k for k in wanted if 1 <= k <= len(distinct_rows(sweep))]
    return dict.fromkeys(wanted, math.nan) | _within_curve(sweep, possible).values


def principal_scores(sweep: Sweep) -> Floats:
    """The distinct rows on their principal axes, widest first, without the axes that hold nothing."""

    def rotate() -> Floats:
        values, weights = distinct_rows(sweep).values, distinct_rows(sweep).weights
        centred = values - np.average(values, axis=0, weights=weights)
        variances, axes = principal_axes(centred * np.sqrt(weights)[:, None], min(values.shape))
        scores: Floats = centred @ axes[:, : max(1, int(np.sum(variances > EMPTY_AXIS * variances[0])))]
        # The sign of an axis is arbitrary, and would otherwise differ with rounding.
        return scores * np.where(weights @ (scores * np.abs(scores)) < 0, -1.0, 1.0)

    return sweep.shared("principal scores", rotate)


def dimensions(sweep: Sweep) -> int:
    """The number of columns, not counting constant and collinear ones."""
    return int(principal_scores(sweep).shape[1])


def distinct_rows(sweep: Sweep) -> Points:
    """Each row once, with its total weight, in a standard order.

    What is drawn from these depends neither on the order of the rows nor on whether weights are repeats,
    and no copy of a held-out row stays behind in the training rows.
    """
    points = sweep.points
    if points.metric == "precomputed":
        return points
    return sweep.shared("distinct rows", lambda: representatives(points, len(points)))


def are_few_kinds(counts: Floats) -> bool:
    """Whether distinct rows with these weights are few enough, and repeated enough, to be the clusters."""
    return len(counts) == 1 or (len(counts) <= _FEW_KINDS and bool(counts.min() >= _REPEATS))
