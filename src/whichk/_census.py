"""The labelling pass: every row is placed and counted, and those that fit nothing are looked at again."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._decision import NO_CLUSTER, Assignment
from whichk._describe.tally import Tally, regrouped, tally
from whichk._io.chunk import Chunk
from whichk._methods.labelling import Placement, largest_first, renumbered, reordered, write
from whichk._methods.remote_rows import Cover, Remote
from whichk._methods.second_look import Decided, FarClusters, look_again
from whichk._preprocessing.store import Batch, Store
from whichk._seeds import Seeds

COMPACT = np.int16  # the labels of a streamed input; k is at most 1,000
# Up to here a streamed input's labels and firmness are kept, in 170 MB. Beyond, they are made on request.
KEPT_ROWS = 2**24
_LISTED_ROWS = 12  # in no cluster, of each kind

Addable = TypeVar("Addable", Tally, Remote, Chunk, "_Count")


class Census(NamedTuple):
    decided: Decided  # with any far clusters, and all numbered by size
    assignment: Assignment | None  # of every row, if it was kept
    totals: Tally | None  # of a streamed input, which is not read again to be described
    unplaced: Ints  # a few of its rows that have no cluster


@dataclass(frozen=True, eq=False)
class _Count:
    """What a pass learns, apart from the labels. The counts of batches add up."""

    masses: Floats  # the weight of the rows in no cluster, and then of each cluster
    remote: Remote | None
    # The rest is for a streamed input. Remote rows are tallied apart, because they may change clusters.
    near_totals: Tally | None = None
    remote_totals: Tally | None = None
    unplaced: tuple[Ints, ...] = ()  # the first outliers that are not remote, and the first unusable rows
    rows: Chunk | None = None  # those rows and the remote ones, so that they need not be read again

    def __add__(self, other: "_Count") -> "_Count":
        pairs = zip(self.unplaced, other.unplaced, strict=True)
        total = _Count(
            self.masses + other.masses,
            _sum(self.remote, other.remote),
            _sum(self.near_totals, other.near_totals),
            _sum(self.remote_totals, other.remote_totals),
            tuple(np.concatenate(pair)[:_LISTED_ROWS] for pair in pairs),
        )
        rows = _sum(self.rows, other.rows)
        return replace(total, rows=rows and rows.at(total.odd_rows))

    @property
    def odd_rows(self) -> Ints:
        return _union(*self.unplaced, *([] if self.remote is None else [self.remote.positions]))

    @property
    def listed_rows(self) -> Ints:
        remote = [] if self.remote is None else [self.remote.positions[self.remote.labels == NO_CLUSTER]]
        return _union(*(rows[:_LISTED_ROWS] for rows in (*self.unplaced, *remote)))


def take_census(store: Store, decided: Decided, ks: range | None, seeds: Seeds) -> Census:
    decision, sample, sampled = decided
    cover = None
    if len(sampled) < store.n_rows and decision.labeller is not None:
        cover = Cover.of(sample, decision.k, seeds)
    kept, count = _one_pass(store, decided, cover)
    if cover is not None and (remote := count.remote) is not None:
        decided, far = look_again(decided, cover, remote, ks)
        if far is not None and remote.is_complete:
            kept = kept and far.over(kept, remote.values, remote.positions)
            count = _amended(store, count, remote, far)
        elif far is not None:
            del kept
            kept, count = _one_pass(store, decided, None)

    decision = decided.decision
    order = largest_first(count.masses[1:], decision.assignment.labels[: len(sampled)], sample.measured)
    totals = _sum(count.near_totals, count.remote_totals)
    return Census(
        decided._replace(decision=renumbered(decision, order)),
        kept and reordered(kept, order),
        totals and regrouped(totals, order),
        count.listed_rows,
    )


def _one_pass(store: Store, decided: Decided, cover: Cover | None) -> tuple[Assignment | None, _Count]:
    decision, _, sampled = decided
    if store.holds_every_row and len(sampled) == store.n_rows == len(decided.sample.points):
        masses = _masses(decision.assignment.labels, store.table.weights, decision.k)
        return decision.assignment, _Count(masses, None)
    placement = Placement.of(decision, sampled)
    kept, start, count = _room_for(store, placement), 0, None
    task = partial(_count_batch, placement, cover, kept is not None, not store.holds_every_row)
    for assignment, more in store.map(task, "Labelling every row"):
        count = _sum(count, more)
        if kept is not None and assignment is not None:
            write(kept, slice(start, start := start + len(assignment.labels)), assignment)
    assert count is not None
    if count.rows is not None:
        store.hold(count.rows)
    return kept, count


def _room_for(store: Store, placement: Placement) -> Assignment | None:
    if store.holds_every_row:
        return placement.blank(store.n_rows)
    is_small = store.n_rows <= KEPT_ROWS and placement.own.memberships is None
    if is_small and store.stream.workers is None:
        return Assignment(np.empty(store.n_rows, COMPACT), np.empty(store.n_rows))
    return None


def _count_batch(
    placement: Placement, cover: Cover | None, keep: bool, describe: bool, batch: Batch
) -> tuple[Assignment | None, _Count]:
    usable, is_remote = np.ones(batch.n_rows, bool), np.zeros(batch.n_rows, bool)
    weights, found, k = batch.weights, [], placement.k

    def watch(offset: int, measured: Floats, are_usable: Bools) -> None:
        run = slice(offset, offset + len(measured))
        usable[run] = are_usable
        if cover is not None:
            values = cover.prepare(measured)
            is_remote[run] = (cover.excess(values) > 0) & are_usable
            found.append(values[is_remote[run]])

    assignment = placement(batch, watch)
    labels, rows = assignment.labels, np.flatnonzero(is_remote)
    count = _Count(_masses(labels, weights, k), None)
    if len(rows):
        remote = Remote(batch.start + rows, np.concatenate(found), labels[rows], weights[rows], len(rows))
        count = replace(count, remote=remote.thinned())
    if describe:
        kinds = (labels == NO_CLUSTER) & usable & ~is_remote, ~usable
        count = replace(
            count,
            near_totals=regrouped(tally(batch.table, np.where(is_remote, k, labels), k + 1), np.arange(k)),
            remote_totals=tally(batch.table, labels[rows], k, rows) if len(rows) else None,
            unplaced=tuple(batch.start + np.flatnonzero(kind)[:_LISTED_ROWS] for kind in kinds),
        )
        if len(odd := count.odd_rows):
            count = replace(count, rows=batch.table.cells.chunk.take(odd - batch.start))
    return assignment if keep else None, count


def _amended(store: Store, count: _Count, remote: Remote, far: FarClusters) -> _Count:
    """Only remote rows join a far cluster, so if all of them are at hand there is no need for another pass."""
    labels = far.over(Assignment(remote.labels, np.zeros(remote.total)), remote.values).labels
    before, after = (_masses(each, remote.weights, far.k) for each in (remote.labels, labels))
    masses = np.pad(count.masses, (0, far.k + 1 - len(count.masses))) - before + after
    count = replace(count, masses=masses, remote=replace(remote, labels=labels))
    if count.near_totals is None:
        return count
    return replace(
        count,
        near_totals=regrouped(count.near_totals, np.arange(far.k)),
        remote_totals=tally(store.take(remote.positions), labels, far.k),
    )


def _masses(labels: Ints, weights: Floats | None, k: int) -> Floats:
    return np.bincount(labels + 1, weights, k + 1).astype(np.float64)


def _union(*positions: Ints) -> Ints:
    return np.unique(np.concatenate([np.empty(0, np.int64), *positions]))


def _sum(first: Addable | None, second: Addable | None) -> Addable | None:
    return second if first is None else first if second is None else first + second
