"""Carries a decision from the sample to any rows, and numbers the clusters by size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._decision import NO_CLUSTER, Assignment, Decision, Labeller
from whichk._preprocessing.store import Batch


@dataclass(frozen=True, eq=False)
class Placement:
    """Sampled rows keep what the method gave them. Rows that cannot be placed get no cluster."""

    k: int
    labeller: Labeller | None
    sampled: Ints  # rising
    own: Assignment

    @classmethod
    def of(cls, decision: Decision, sampled: Ints) -> "Placement":
        order = np.argsort(sampled)
        return cls(decision.k, decision.labeller, sampled[order], rows_of(decision.assignment, order))

    def blank(self, n_rows: int) -> Assignment:
        memberships = None if self.own.memberships is None else np.full((n_rows, self.k), np.nan)
        return Assignment(np.full(n_rows, NO_CLUSTER), np.zeros(n_rows), memberships)

    def __call__(self, batch: Batch, watch: Callable[[int, Floats, Bools], None] | None = None) -> Assignment:
        """`watch` is shown each run of measured rows, with its offset and which of them are usable."""
        assignment = self.blank(batch.n_rows)
        if self.labeller is not None:
            for offset, (values, usable, _) in batch.runs():
                if usable.all():
                    write(assignment, slice(offset, offset + len(values)), self.labeller(values))
                elif usable.any():
                    write(assignment, offset + np.flatnonzero(usable), self.labeller(values[usable]))
                if watch is not None:
                    watch(offset, values, usable)
        known = slice(*np.searchsorted(self.sampled, (batch.start, batch.start + batch.n_rows)))
        write(assignment, self.sampled[known] - batch.start, rows_of(self.own, known))
        return assignment


def largest_first(sizes: Floats, labels: Ints, measured: Floats) -> Ints:
    """The clusters by falling size. Equal ones go by their rows' least values, whatever the rows' order."""
    least = np.full((len(sizes), measured.shape[1]), np.inf)
    _, kinds, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    for cluster in np.flatnonzero(counts[kinds] > 1):
        least[cluster] = measured[labels == cluster].min(axis=0, initial=np.inf)
    return np.lexsort((*least.T[::-1], -sizes))


def renumbered(decision: Decision, order: Ints) -> Decision:
    """The same decision, with cluster `order[i]` now called i."""
    new = _new_numbers(order)
    borders = tuple(
        replace(border, first=int(new[border.first]), second=int(new[border.second]))
        for border in decision.borders
    )
    labeller = None if decision.labeller is None else partial(_label_renumbered, decision.labeller, order)
    return replace(
        decision, assignment=reordered(decision.assignment, order), labeller=labeller, borders=borders
    )


def reordered(assignment: Assignment, order: Ints) -> Assignment:
    labels, firmness, memberships = assignment
    numbers = _new_numbers(order).astype(labels.dtype)
    return Assignment(numbers[labels], firmness, None if memberships is None else memberships[:, order])


def rows_of(assignment: Assignment, rows: slice | Ints | Bools) -> Assignment:
    labels, firmness, memberships = assignment
    return Assignment(labels[rows], firmness[rows], None if memberships is None else memberships[rows])


def write(target: Assignment, rows: slice | Ints | Bools, part: Assignment) -> None:
    target.labels[rows], target.firmness[rows] = part.labels, part.firmness
    if target.memberships is not None:
        target.memberships[rows] = part.memberships


def _label_renumbered(labeller: Labeller, order: Ints, measured: Floats) -> Assignment:
    return reordered(labeller(measured), order)


def _new_numbers(order: Ints) -> Ints:
    """Indexed by an old label; the last entry is for NO_CLUSTER."""
    return np.append(np.argsort(order), NO_CLUSTER)
