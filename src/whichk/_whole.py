"""The way from a result to every row of its input, of which its table may hold only a few."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._census import COMPACT, Census
from whichk._decision import Assignment
from whichk._io.chunk import Chunk
from whichk._io.output import PathLike
from whichk._io.stream import span_of
from whichk._methods.labelling import Placement, rows_of, write
from whichk._preprocessing.store import Batch, Store
from whichk._preprocessing.table import Table

FIRMNESS_DIGITS = 4  # in the labels file, which people read


@dataclass(frozen=True, eq=False)
class Whole:
    store: Store
    labels: Assignment | Placement  # of every row; or what makes them, so that each request reads the input

    def column(self, name: str) -> Any:
        """One field of every row's `Assignment`; for a Dask collection, as a Dask array."""
        if isinstance(self.labels, Assignment):
            return getattr(self.labels, name)
        like = getattr(self.labels.blank(0), name)
        if like is None:
            return None
        like = like.astype(COMPACT) if name == "labels" else like
        keys = _row_keys(self.store.measure(self.labels.sampled).values)
        task, recipe = (
            partial(_field, self.labels, keys, self.store.batch_maker(), name),
            self.store.table.recipe,
        )
        return self.store.stream.gather(task, like, "Labelling every row", as_typed=recipe.needs_text)

    def write(self, path: PathLike, has_gaps: bool) -> list[str]:
        """Gives notes on what was written."""
        from whichk._io.labels import write_labels

        table, added = self.store.table, partial(_added, self.labels, self.store.batch_maker(), has_gaps)
        sample = table.cells.chunk if table.columns else Chunk(np.empty((0, 0)))
        return write_labels(table.stream, sample, table.decimal, path, added)


class HeldPart(NamedTuple):
    """The rows that a result keeps to describe the clusters, as its fields of the same names."""

    table: Table
    assignment: Assignment
    sampled: Ints
    whole: Whole | None = None


def held_part(store: Store, census: Census) -> HeldPart:
    """Of a streamed input, the sampled rows and a few unplaced ones."""
    decision, _, sampled = census.decided
    if store.holds_every_row:
        assert census.assignment is not None
        return HeldPart(store.table, census.assignment, sampled)
    placement, held = Placement.of(decision, sampled), np.union1d(sampled, census.unplaced)
    assignment, within = placement.blank(len(held)), np.searchsorted(held, sampled)
    write(assignment, within, decision.assignment)
    return HeldPart(store.take(held), assignment, within, Whole(store, census.assignment or placement))


def _field(
    placement: Placement, keys: Any, batch_of: Callable[[Chunk], Batch], name: str, chunk: Chunk
) -> Any:
    """Sampled rows keep their own labels. Where positions are not known, they are told by their `keys`."""
    if chunk.positions is not None:
        return getattr(placement(batch_of(chunk)), name)
    batch = batch_of(replace(chunk, positions=range(chunk.n_rows)))
    own, order = _row_keys(batch.table.measure().values), np.argsort(keys)
    nearest = order[np.searchsorted(keys, own, sorter=order) % len(keys)]
    rows = np.flatnonzero(keys[nearest] == own)
    return getattr(replace(placement, sampled=rows, own=rows_of(placement.own, nearest[rows]))(batch), name)


def _row_keys(values: Floats) -> Any:
    """A hash of each row's bits."""
    bits = values.view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return ((bits ^ (bits >> 32)) * factors).sum(axis=1)


def _added(
    known: Assignment | Placement, batch_of: Callable[[Chunk], Batch], has_gaps: bool, chunk: Chunk
) -> dict[str, Any]:
    """What the labels file has beside the input's own columns. Cells are parsed only if that takes it."""
    batch = cache(partial(batch_of, chunk))
    labels, firmness, memberships = (
        rows_of(known, span_of(chunk)) if isinstance(known, Assignment) else known(batch())
    )
    shares = () if memberships is None else memberships.T
    added = {"cluster": labels.astype(np.int64, copy=False), "firmness": firmness.round(FIRMNESS_DIGITS)}
    added |= {f"membership_{number}": column for number, column in enumerate(shares)}
    return added | {"gaps_filled": batch().table.filled().sum(axis=1)} if has_gaps else added
