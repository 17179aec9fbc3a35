"""The rows of a streamed input, for a result whose table holds only those that describe the clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from whichk._arrays import Bools
from whichk._census import COMPACT, Census
from whichk._decision import Assignment
from whichk._io.output import PathLike
from whichk._methods.labelling import Placement, rows_of, write
from whichk._preprocessing.store import Batch
from whichk._preprocessing.table import Table
from whichk._table.streaming.streamed import Streamed

FIRMNESS_DIGITS = 4  # in the labels file, which people read


@dataclass(frozen=True, eq=False)
class Whole:
    store: Streamed
    placement: Placement
    kept: Assignment | None  # None: each request reads the input again

    def column(self, name: str) -> Any:
        """One field of every row's `Assignment`; for a Dask collection, as a Dask array."""
        if self.kept is not None:
            return getattr(self.kept, name)
        like = getattr(self.placement.blank(0), name)
        if like is None:
            return None
        like = like.astype(COMPACT) if name == "labels" else like
        return self.store.gather(partial(_field, self.placement, name), like, "Labelling every row")

    def write(self, path: PathLike, has_gaps: bool) -> None:
        from whichk._table.streaming.writing import write_streamed

        place = self.placement if self.kept is None else partial(_kept_for, self.kept)
        write_streamed(self.store, path, partial(_added_to, place, has_gaps))


def held_part(store: Streamed, census: Census) -> tuple[Whole, Table, Assignment, Any]:
    """Also the table of the sampled rows and a few unplaced ones, its assignment, and the sampled rows in it."""
    decision, _, sampled = census.decided
    placement, held = Placement.of(decision, sampled), np.union1d(sampled, census.unplaced)
    assignment, within = placement.blank(len(held)), np.searchsorted(held, sampled)
    write(assignment, within, decision.assignment)
    return Whole(store, placement, census.assignment), store.take(held), assignment, within


def added_columns(assignment: Assignment, filled: Bools | None) -> dict[str, Any]:
    """What the labels file has beside the input's own columns."""
    labels, firmness, memberships = assignment
    shares = () if memberships is None else memberships.T
    added = {"cluster": labels.astype(np.int64, copy=False), "firmness": firmness.round(FIRMNESS_DIGITS)}
    added |= {f"membership_{number}": column for number, column in enumerate(shares)}
    return added if filled is None else added | {"gaps_filled": filled.sum(axis=1)}


def _field(placement: Placement, name: str, batch: Batch) -> Any:
    return getattr(placement(batch), name)


def _kept_for(kept: Assignment, batch: Batch) -> Assignment:
    return rows_of(kept, slice(batch.start, batch.start + batch.n_rows))


def _added_to(place: Callable[[Batch], Assignment], has_gaps: bool, batch: Batch) -> dict[str, Any]:
    return added_columns(place(batch), batch.table.filled(batch.rows) if has_gaps else None)
