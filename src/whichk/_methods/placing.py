"""From a sweep of the rows that are not far, to labels for all sampled rows and for new ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._cluster.fuzzy import Fuzzy
from whichk._cluster.kmeans import KMeans
from whichk._cluster.mixture import Mixture
from whichk._cluster.partition import Partition
from whichk._cluster.ward import Ward
from whichk._criteria.sweep import Sweep
from whichk._decision import NO_CLUSTER, Assignment
from whichk._methods.far_rows import Fence


@dataclass(frozen=True, eq=False)
class Placer:
    """Labels measured rows by one partition, leaving out its empty clusters."""

    prepare: Callable[[Floats], Floats]
    assign: Callable[[Floats], Assignment]
    filled: Ints  # the clusters that have rows
    n_clusters: int  # empty ones included
    fence: Fence | None
    known_columns: Ints | None  # of precomputed distances: those to the rows that were clustered

    def __call__(self, measured: Floats) -> Assignment:
        values = self.prepare(measured)
        far = self.fence.excludes(values) if self.fence else np.zeros(len(values), bool)
        return self._finish(self._assign(values), far)

    def of_sample(self, partition: Partition, values: Floats, far: Bools) -> Assignment:
        """The clustered rows keep the labels that the clusterer gave them."""
        return self._finish(self._assign(values)._replace(labels=with_far_rows(partition.labels, far)), far)

    def _assign(self, values: Floats) -> Assignment:
        return self.assign(values if self.known_columns is None else values[:, self.known_columns])

    def _finish(self, assignment: Assignment, far: Bools) -> Assignment:
        labels, firmness, memberships = assignment
        if len(self.filled) < self.n_clusters:
            numbers = np.full(self.n_clusters + 1, NO_CLUSTER)
            numbers[self.filled] = np.arange(len(self.filled))
            labels = numbers[labels]
            if memberships is not None:
                memberships = memberships[:, self.filled]
                memberships /= np.maximum(memberships.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return Assignment(np.where(far, NO_CLUSTER, labels), np.where(far, 0.0, firmness), memberships)


class LabelsAt:
    """The sampled rows' labels at other values of k. It holds no outside clusterer, which may not pickle."""

    def __init__(self, sweep: Sweep, far: Bools, n_distinct: int, at_hand: Iterable[int]) -> None:
        self._far, self._n_distinct = far, n_distinct
        self._known = {k: partition.labels for k, partition in sweep.partitions(set(at_hand)).items()}
        is_ours = isinstance(sweep.clusterer, KMeans | Fuzzy | Mixture | Ward)
        self._sweep = Sweep(sweep.points, sweep.clusterer, sweep.seeds) if is_ours else None

    def __call__(self, k: int) -> Ints:
        k = min(k, self._n_distinct)
        if k in self._known or self._sweep is None:
            labels = self._known[min(self._known, key=lambda known: abs(known - k))]
        else:
            labels = self._sweep[k].labels
        return with_far_rows(labels, self._far)


def with_far_rows(labels: Ints, far: Bools) -> Ints:
    everyone = np.full(len(far), NO_CLUSTER)
    everyone[~far] = labels
    return everyone
