"""Counts, means and spreads by cluster. Tallies of batches add up to the tally of all their rows."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import rows_by_cluster
from whichk._decision import NO_CLUSTER
from whichk._preprocessing.cells import RowChoice
from whichk._preprocessing.table import Column, Table
from whichk._threads import parallel_map

BATCH_CELLS = 2**21  # 16 MB of floats
BATCH_ROWS_PER_CLUSTER = 32  # a batch's tally is then much smaller than the batch
MAX_LEVELS = 1_000  # a column with more values is nearer to an ID than to a category
MONTH = "U7"  # the first characters of an ISO date
_DESCRIBED = ("used", "ignored", "outcome")  # whatever their kind

LevelCounts = dict[str, Floats]  # by value, 3 × clusters: the rows, their weights and their squared weights


@dataclass(frozen=True, eq=False)
class Tally:
    sizes: Ints
    outliers: int
    unmeasured: int
    masses: Floats  # the weight of the outliers, and then of each cluster
    # Clusters × `number_columns`, over the cells that are not gaps, with weights as repeats.
    weights: Floats
    means: Floats
    scatter: Floats
    squared_weights: Floats  # for the effective number of rows
    levels: dict[str, LevelCounts]
    filled: Ints  # the rows whose gaps were filled, in the order of `masses`
    with_gaps: frozenset[str]  # the columns that those gaps are in

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum()) + self.outliers + self.unmeasured

    def __add__(self, other: "Tally") -> "Tally":
        """By the update of Chan, Golub and LeVeque (1979), which large offsets do not spoil."""
        weights = self.weights + other.weights
        step, share = other.means - self.means, ratio(other.weights, weights)
        levels = {
            name: {level: ours.get(level, 0.0) + theirs.get(level, np.zeros(1)) for level in ours | theirs}
            for name, ours in self.levels.items()
            if (theirs := other.levels.get(name)) is not None
        }
        return Tally(
            self.sizes + other.sizes,
            self.outliers + other.outliers,
            self.unmeasured + other.unmeasured,
            self.masses + other.masses,
            weights,
            self.means + step * share,
            self.scatter + other.scatter + step * step * share * self.weights,
            self.squared_weights + other.squared_weights,
            {name: both for name, both in levels.items() if len(both) <= MAX_LEVELS},
            self.filled + other.filled,
            self.with_gaps | other.with_gaps,
        )


def regrouped(totals: Tally, sources: Ints) -> Tally:
    """Cluster i is the old `sources[i]`, or is empty where there was none such."""

    def chosen(by_cluster: Any) -> Any:
        with_empty = np.concatenate([by_cluster, np.zeros_like(by_cluster[:1])])
        return with_empty[np.minimum(sources, len(by_cluster))]

    return Tally(
        chosen(totals.sizes),
        totals.outliers,
        totals.unmeasured,
        np.append(totals.masses[0], chosen(totals.masses[1:])),
        chosen(totals.weights),
        chosen(totals.means),
        chosen(totals.scatter),
        chosen(totals.squared_weights),
        {
            name: {level: chosen(sums.T).T for level, sums in counts.items()}
            for name, counts in totals.levels.items()
        },
        np.append(totals.filled[0], chosen(totals.filled[1:])),
        totals.with_gaps,
    )


def ratio(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """0 where there is nothing to divide by."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)


def number_columns(table: Table) -> list[int]:
    """The positions of the columns of numbers that describe the clusters."""
    return [j for j, c in enumerate(table.columns) if c.kind == "number" and c.role in _DESCRIBED]


def _category_columns(table: Table) -> list[Column]:
    return [
        column
        for column in table.columns
        if column.role in ("class", "category", "date")
        or (column.kind in ("category", "date") and column.role in _DESCRIBED)
    ]


def tally(table: Table, labels: Ints, k: int, rows: Ints | None = None) -> Tally:
    """Of a table's rows, or of those at `rows`, given their labels. A streamed batch is such a table."""
    positions = number_columns(table)
    step = max(BATCH_CELLS // max(len(positions), 1), BATCH_ROWS_PER_CLUSTER * k)

    def of_batch(start: int) -> Tally:
        part = slice(start, min(start + step, len(labels)))
        return _tally_batch(table, positions, part if rows is None else rows[part], labels[part], k)

    return reduce(add, parallel_map(of_batch, range(0, len(labels), step)))


def _tally_batch(table: Table, positions: list[int], rows: RowChoice, labels: Ints, k: int) -> Tally:
    unplaced, members = np.flatnonzero(labels == NO_CLUSTER), rows_by_cluster(labels, k)
    weights = np.ones(len(labels)) if table.weights is None else table.weights[rows]
    moments = np.zeros((4, k, len(positions)))
    if positions:
        values = table.cells.numbers(positions, rows)
        for cluster, own in enumerate(members):
            if len(own):
                moments[:, cluster] = _moments(values[own], weights[own])
    outliers, may_have_gaps = unplaced, table.recipe.indicators.any() or not weights.all()
    if len(unplaced):
        measured = table.measure(unplaced + rows.start if isinstance(rows, slice) else rows[unplaced])
        outliers, may_have_gaps = unplaced[measured.usable], may_have_gaps or measured.gaps is not None
    masses = np.array([weights[own].sum() for own in (outliers, *members)])
    # The sums have shown which numbers have gaps, so clean rows are not read twice.
    may_have_gaps |= not np.allclose(moments[0], masses[1:, None], rtol=1e-12, atol=0)
    filled = table.filled(rows) if may_have_gaps else np.zeros((len(labels), 0), dtype=bool)
    levels = {
        column.name: _count_levels(table, column, rows, labels, weights, k)
        for column in _category_columns(table)
    }
    kept = {name: counted for name, counted in levels.items() if counted is not None}
    return Tally(
        np.array([len(own) for own in members]),
        len(outliers),
        len(unplaced) - len(outliers),
        masses,
        moments[0],
        moments[1],
        moments[2],
        moments[3],
        kept,
        np.bincount(labels[filled.any(axis=1)] + 1, minlength=k + 1),
        frozenset(table.recipe.features[j].name for j in np.flatnonzero(filled.any(axis=0))),
    )


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's weight, mean, scatter and squared weights. `values` is overwritten."""
    totals, squares = np.full(values.shape[1], weights.sum()), np.full(values.shape[1], weights @ weights)
    with np.errstate(over="ignore", invalid="ignore"):  # a column that is only described may hold infinities
        sums = weights @ values
        gaps = None
        if not np.isfinite(sums).all():
            gaps = ~np.isfinite(values)
            values[gaps] = 0.0
            (totals, squares), sums = np.array([weights, weights**2]) @ ~gaps, weights @ values
        means = ratio(sums, totals)
        values -= means
        if gaps is not None:
            values[gaps] = 0.0
        return totals, means, weights @ np.square(values, out=values), squares


def _count_levels(
    table: Table, column: Column, rows: RowChoice, labels: Ints, weights: Floats, k: int
) -> LevelCounts | None:
    codes, names = table.levels(column.name, rows)
    if column.kind == "date" and column.role != "used":
        months, positions = np.unique(np.array(names, dtype=MONTH), return_inverse=True)
        codes, names = np.append(positions, -1)[codes], months.tolist()
    if len(names) > MAX_LEVELS:
        return None
    known = (codes >= 0) & (labels >= 0)
    pairs, weights = codes[known] * k + labels[known], weights[known]
    sums = np.array(
        [np.bincount(pairs, terms, len(names) * k) for terms in (None, weights, weights**2)], float
    )
    return dict(zip(names, sums.reshape(3, len(names), k).swapaxes(0, 1), strict=True))
