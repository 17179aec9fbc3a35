"""Memberships and likelihoods for the criteria that score them, whatever the clusterer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whichk._cluster.fuzzy import Fuzzy, choose_m, fuzzy_c_means
from whichk._cluster.gaussians import variance_floors
from whichk._cluster.kmeans import KMeans
from whichk._cluster.mixture import Mixture, as_mixture
from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Criterion
from whichk._criteria.geometry import distinct_rows
from whichk._rows.points import Points
from whichk._seeds import Seeds
from whichk._sweep import Sweep


def scored_sweep(criterion: Criterion, sweep: Sweep) -> Sweep:
    """The partitions that this criterion scores: those of `drawing_sweep`, in the form that it needs."""
    drawing, kind = drawing_sweep(criterion, sweep), criterion.clusterer
    if kind is None:
        return drawing
    return drawing.using(_Recast(kind, drawing, _with_memberships if kind == "fuzzy" else _with_gaussians))


def drawing_sweep(criterion: Criterion, sweep: Sweep) -> Sweep:
    """k-means, the default, gives way to the criterion's own clusterer, which starts from it."""
    if criterion.clusterer is None or not isinstance(sweep.clusterer, KMeans):
        return sweep
    return sweep.using(Fuzzy() if criterion.clusterer == "fuzzy" else Mixture())


@dataclass(frozen=True)
class _Recast:
    """Another clusterer's partitions, with nothing moved."""

    name: str
    given: Sweep
    recast: Callable[[Sweep, Partition], Partition]

    def fit(self, points: Points, ks: Sequence[int], seeds: Seeds) -> dict[int, Partition]:
        fits = self.given.partitions(ks)
        return {k: fit if fit.flaw else self.recast(self.given, fit) for k, fit in fits.items()}


def _with_memberships(sweep: Sweep, clusters: Partition) -> Partition:
    m = sweep.shared("fuzzifier", lambda: choose_m(sweep.points))
    return fuzzy_c_means(sweep.points, clusters.centres, m, max_iter=0)


def _with_gaussians(sweep: Sweep, clusters: Partition) -> Partition:
    floors = sweep.shared("variance floors", lambda: variance_floors(distinct_rows(sweep).values))
    return as_mixture(sweep.points, clusters, floors)
