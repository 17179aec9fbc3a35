"""Fuzzy c-means at each c that the search asks for, fitted and scored once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from whichk._cluster.density_peaks import Density, Seeding
from whichk._cluster.fuzzy import TOLERANCE, fuzzy_c_means, kmeans_start, random_start
from whichk._cluster.kmeans import each_k
from whichk._cluster.partition import Partition
from whichk._criteria.fuzzy_indices import INDICES, PUBLISHED_INDICES
from whichk._progress import stage
from whichk._rows.points import Points
from whichk._seeds import Seeds

# Enough to rank fits: at this tolerance the indices are within a few parts in a thousand of their limits.
ROUGH_TOLERANCE = 1e-3


@dataclass(eq=False)
class Trials:
    points: Points
    m: float
    index: str  # the one that chooses
    seeding: Seeding
    density: Density | None  # None: start from random rows
    seeds: Seeds
    partitions: dict[int, Partition] = field(default_factory=dict)
    scores: dict[str, dict[int, float]] = field(default_factory=lambda: {name: {} for name in INDICES})

    def fit(self, c: int, tol: float = TOLERANCE) -> Partition:
        if c in self.partitions:
            return self.partitions[c]
        if self.density is None:
            start = random_start(self.points, c, self.seeds.child(c))
        elif self.seeding == "peaks" and c > len(self.density.cores("peaks")):
            start = kmeans_start(self.points, c, self.seeds.child(c))
        else:
            start = self.density.start(self.seeding, c)
        return fuzzy_c_means(self.points, start, self.m, tol=tol)

    def run(self, cs: Iterable[int], tol: float = TOLERANCE) -> None:
        """Fit and score those of `cs` that are new. An undefined score is NaN."""
        wanted = sorted(set(cs) - set(self.partitions))
        if not wanted:
            return
        with stage("Fuzzy c-means", sum(wanted)) as advance:

            def fit_and_report(c: int) -> Partition:
                partition = self.fit(c, tol)
                advance(c)
                return partition

            fitted = each_k(fit_and_report, wanted, len(self.points))
        self.partitions |= fitted
        for name, index in (PUBLISHED_INDICES if self.seeding == "components" else INDICES).items():
            for c, partition in fitted.items():
                value = index(partition)
                self.scores[name][c] = value if math.isfinite(value) else math.nan

    def best(self, among: range) -> int | None:
        scores = self.scores[self.index]
        return min(
            (c for c in sorted(scores) if c in among and scores[c] >= 0), key=scores.__getitem__, default=None
        )
