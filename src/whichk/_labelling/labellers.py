"""What labels any measured rows, once a sample is clustered. All of these are picklable."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._cluster.ellipsoids import Ellipsoids
from whichk._cluster.lloyd import nearest
from whichk._cluster.partition import Partition, rows_by_cluster, squares_to_own_centre, with_firmness
from whichk._decision import Assignment
from whichk._labelling.outliers import reaches
from whichk._preprocessing.sample import Sample
from whichk._preprocessing.view import View

# A cluster whose rows all share a value must not be infinitely thin, so this share of the ties' spread stays.
_SPREAD_KEPT = 0.5
# In all the columns, a row may lie this many times as far from its cluster's mean as any of those rows does.
_RADII = 2.0


@dataclass(frozen=True, eq=False)
class PartitionLabeller:
    """By a clusterer's own rule, leaving out its empty clusters."""

    prepare: Callable[[Floats], Floats]
    assign: Callable[[Floats], Assignment]
    filled: Ints  # the clusters that have rows
    has_empty: bool
    excludes: Callable[[Floats], Bools] | None

    @classmethod
    def of(
        cls, sample: Sample, partition: Partition, assign: Callable[[Floats], Assignment]
    ) -> tuple["PartitionLabeller", Assignment]:
        """Also the sampled rows' assignment: they keep the labels that the clusterer gave them."""
        filled = np.unique(partition.labels[partition.labels >= 0])
        labeller = cls(sample.prepare, assign, filled, len(filled) < partition.k, sample.excludes)
        return labeller, labeller._without_empty(
            assign(sample.points.values)._replace(labels=partition.labels)
        )

    def __call__(self, measured: Floats) -> Assignment:
        assignment = self._without_empty(self.assign(values := self.prepare(measured)))
        return assignment.without(self.excludes(values)) if self.excludes else assignment

    def _without_empty(self, assignment: Assignment) -> Assignment:
        if not self.has_empty:
            return assignment
        assignment = assignment.renumbered(self.filled)
        if (memberships := assignment.memberships) is not None:
            memberships /= np.maximum(memberships.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return assignment


@dataclass(frozen=True, eq=False)
class KindLabeller:
    """For a table of a few distinct rows. A row belongs to a kind if it is under halfway to the next."""

    prepare: Callable[[Floats], Floats]
    kinds: Floats

    def __call__(self, measured: Floats) -> Assignment:
        labels, squares, _ = nearest(values := self.prepare(measured), self.kinds)
        gaps = np.nan_to_num(nearest(self.kinds, self.kinds).second, posinf=0)
        return with_firmness(labels, self.kinds, values).without(4 * squares > gaps[labels])


@dataclass(frozen=True, eq=False)
class ViewLabeller:
    """By the likeliest ellipsoid in a view, as far as its cluster's tail reaches."""

    view: View
    model: Ellipsoids
    reaches: Floats
    # A view that leaves some directions out cannot show that a row lies far off along those.
    means: Floats | None = None
    radii: Floats | None = None

    @classmethod
    def of(
        cls, view: View, measured: Floats, spread: Floats, labels: Ints, rng: np.random.Generator
    ) -> "ViewLabeller":
        """`spread` are the `measured` rows in the view, with their ties spread. A cluster may be lost in this."""
        scaled = view.scaling(measured)
        exact, order = view.project(scaled), rng.permutation(len(labels))
        points = (exact + _SPREAD_KEPT * (spread - exact))[order]
        while True:
            model = Ellipsoids.of(points, labels[order])
            labeller = cls(view, model, reaches(model, points, rng))
            placed = labeller.place(scaled, exact).labels
            groups = rows_by_cluster(placed, labels.max() + 1)
            is_lost = np.array([len(rows) == 0 for rows in groups])[labels]
            if not is_lost.any() or is_lost.all():
                break
            hosts = labels[~is_lost][nearest(spread, spread[~is_lost]).labels]
            labels = np.unique(np.where(is_lost, hosts, labels), return_inverse=True)[1]
        if view.matrix.shape[1] >= np.count_nonzero(np.ptp(scaled, axis=0)):
            return labeller
        means = np.array([scaled[rows].mean(axis=0) for rows in groups])
        squares = squares_to_own_centre(scaled, placed, means)
        return replace(
            labeller, means=means, radii=_RADII * np.sqrt([squares[rows].max() for rows in groups])
        )

    def __call__(self, measured: Floats) -> Assignment:
        return self.place(scaled := self.view.scaling(measured), self.view.project(scaled))

    def place(self, scaled: Floats, points: Floats) -> Assignment:
        labels, distances, firmness = self.model(points)
        room = 1 - distances / self.reaches[labels]
        outside = ~(room >= 0)
        if self.means is not None and self.radii is not None:
            outside |= squares_to_own_centre(scaled, labels, self.means) > self.radii[labels] ** 2
        return Assignment(labels, np.minimum(firmness, room)).without(outside)
