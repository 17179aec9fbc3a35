"""An understood input, wherever its rows live: what drawing, iterating and labelling need of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._preprocessing.recipe import Measured
from whichk._preprocessing.table import Table
from whichk._progress import stage
from whichk._rows.block import Block, Outcome
from whichk._threads import parallel_map

# A run of rows is measured, prepared and labelled while it is still in the processor's cache.
_RUN_CELLS, _FEWEST_RUN_ROWS = 1 << 18, 2048
_RUNS_PER_BATCH = 2


class Batch(NamedTuple):
    """Consecutive rows of the input."""

    table: Table
    rows: slice  # of that table
    start: int  # the position of the first in the whole input
    content: Any = None  # of a streamed input: these rows as they were read

    @property
    def n_rows(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def weights(self) -> Floats:
        return np.ones(self.n_rows) if self.table.weights is None else self.table.weights[self.rows]

    def runs(self) -> Iterator[tuple[int, Measured]]:
        """The measured rows, a few at a time, each run with its offset in the batch."""
        size = _run_rows(self.table)
        for first in range(self.rows.start, self.rows.stop, size):
            yield first - self.rows.start, self.table.measure(slice(first, min(first + size, self.rows.stop)))


class Store(Protocol):
    @property
    def table(self) -> Table:
        """It has the columns and the recipe, but perhaps only some of the rows."""

    @property
    def n_rows(self) -> int: ...

    def measure(self, rows: Ints) -> Measured:
        """The rows at these rising positions."""

    def map(self, task: Callable[[Batch], Outcome], doing: str) -> Iterator[Outcome]:
        """One pass: a picklable `task` runs on each batch where that lives. The outcomes come in order."""


@dataclass(frozen=True, eq=False)
class InMemory:
    table: Table

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    def measure(self, rows: Ints) -> Measured:
        return self.table.measure(slice(None) if len(rows) == self.n_rows else rows)

    def map(self, task: Callable[[Batch], Outcome], doing: str) -> Iterator[Outcome]:
        size = _RUNS_PER_BATCH * _run_rows(self.table)
        with stage(doing, self.n_rows) as advance:

            def of_batch(start: int) -> Outcome:
                batch = Batch(self.table, slice(start, min(start + size, self.n_rows)), start)
                outcome = task(batch)
                advance(batch.n_rows)
                return outcome

            return iter(parallel_map(of_batch, range(0, self.n_rows, size)))


@dataclass(frozen=True, eq=False)
class AllRows:
    """A store's usable rows as k-means and fuzzy c-means iterate on them: `Rows`."""

    store: Store
    prepare: Callable[[Floats], Floats]
    excludes: Callable[[Floats], Bools] | None = None  # the prepared rows that take no part
    factors: Floats | None = None  # by which the others' columns are then stretched

    def without(self, excludes: Callable[[Floats], Bools] | None) -> "AllRows":
        return replace(self, excludes=excludes)

    def sum(self, task: Callable[[Block], Outcome], add: Callable[[Outcome, Outcome], Outcome]) -> Outcome:
        blocks = partial(_blocks, self.prepare, self.excludes, self.factors)
        sums = self.store.map(partial(_sum_of_batch, blocks, task, add), "Iterating on all rows")
        return reduce(add, chain.from_iterable(sums))


def _sum_of_batch(
    blocks: Callable[[Batch], Iterator[Block]],
    task: Callable[[Block], Outcome],
    add: Callable[[Outcome, Outcome], Outcome],
    batch: Batch,
) -> list[Outcome]:
    """One sum, or none if no row takes part."""
    outcomes = map(task, blocks(batch))
    first = next(outcomes, None)
    return [] if first is None else [reduce(add, outcomes, first)]


def _blocks(
    prepare: Callable[[Floats], Floats],
    excludes: Callable[[Floats], Bools] | None,
    factors: Floats | None,
    batch: Batch,
) -> Iterator[Block]:
    all_weights = batch.weights
    for offset, (measured, usable, _) in batch.runs():
        values, weights = prepare(measured), all_weights[offset : offset + len(measured)]
        kept = usable & (weights > 0)
        if excludes is not None:
            kept &= ~excludes(values)
        if not kept.all():
            values, weights = values[kept], weights[kept]
        if len(values):
            yield Block.of(values if factors is None else values * factors, weights)


def _run_rows(table: Table) -> int:
    return max(_FEWEST_RUN_ROWS, _RUN_CELLS // len(table.recipe.columns))
