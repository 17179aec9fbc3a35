"""A partition for each k, computed once and shared by every criterion."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from whichk._cluster.partition import Clusterer, Partition
from whichk._cluster.refinement import refined
from whichk._rows.block import Rows
from whichk._rows.points import Points
from whichk._seeds import Seeds

Value = TypeVar("Value")


@dataclass(eq=False)
class Sweep:
    points: Points
    clusterer: Clusterer
    seeds: Seeds
    all_rows: Rows | None = None  # of which `points` are a sample; the partitions' totals are then theirs
    _partitions: dict[int, Partition] = field(default_factory=dict)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def partitions(self, ks: Iterable[int]) -> dict[int, Partition]:
        """Ask for all the values of k at once: clusterers share work between them."""
        wanted = sorted(ks)
        if missing := [k for k in wanted if k not in self._partitions]:
            fitted = self.clusterer.fit(self.points, missing, self.seeds.child("fit"))
            self._partitions |= (
                fitted if self.all_rows is None else refined(self.all_rows, self.points, fitted)
            )
        return {k: self._partitions[k] for k in wanted}

    def __getitem__(self, k: int) -> Partition:
        return self.partitions([k])[k]

    @property
    def total_weight(self) -> float:
        """Of the rows that the partitions' totals count."""
        if self.all_rows is None:
            return float(self.points.weights.sum())
        return self[min(self._partitions, default=1)].n_rows

    def using(self, clusterer: Clusterer) -> "Sweep":
        """The same rows under another clusterer, such as the fuzzy one that a fuzzy index needs."""
        if clusterer.name == self.clusterer.name:
            return self
        return self.shared(
            ("sweep", clusterer.name), lambda: Sweep(self.points, clusterer, self.seeds, self.all_rows)
        )

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Anything costly that several criteria need."""
        if key not in self._shared:
            self._shared[key] = compute()
        return cast(Value, self._shared[key])
