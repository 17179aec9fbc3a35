"""Picks rows to look at, and names them and the columns."""

from collections.abc import Iterable

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import rows_by_cluster
from whichk._preprocessing.table import Column, Table
from whichk._report.describe.terms import text_columns, texts_of
from whichk._report.evidence import ColumnUse, Row
from whichk._report.names import labelled

TYPICAL_ROWS = 3
CANDIDATE_CELLS = 2**16  # bounds the search for one cluster's typical rows


def column_use(table: Table, column: Column) -> ColumnUse:
    compasses = {
        name: compass for pair in table.places for name, compass in zip(pair, ("NS", "EW"), strict=True)
    }
    return ColumnUse(
        column.name,
        column.role,
        column.reason,
        column.unit,
        column.transform,
        column.question,
        column.answers,
        cycle=column.cycle,
        compass=compasses.get(column.name, ""),
    )


def described_columns(table: Table, columns: Iterable[Column]) -> dict[str, ColumnUse]:
    """By name, with the short forms that tell them from one another."""
    return {column.name: column for column in labelled([column_use(table, column) for column in columns])}


def named(table: Table, positions: Ints, *, quoted: bool = False) -> tuple[Row, ...]:
    if not len(positions):
        return ()
    names = table.texts(table.row_names, positions) if table.row_names else [""] * len(positions)
    lines = [None] * len(positions) if table.lines is None else table.lines[positions].tolist()
    in_input = positions if table.positions is None else table.positions[positions]
    texts = texts_of(table, text_columns(table) if quoted else [], positions)
    return tuple(map(Row, in_input.tolist(), lines, names, texts))


def stratified(labels: Ints, k: int, size: int, floor: int) -> Ints:
    """About `size` positions in order, with `floor` or more of each label."""
    if len(labels) <= size:
        return np.arange(len(labels))
    rng = np.random.default_rng(0)
    groups = rows_by_cluster(labels + 1, k + 1)
    sizes = np.array([len(group) for group in groups])
    quotas = np.minimum(sizes, np.maximum(floor, sizes * size // len(labels)))
    drawn = [rng.choice(group, quota, replace=False) for group, quota in zip(groups, quotas, strict=True)]
    return np.sort(np.concatenate(drawn))


def typical_rows(table: Table, sampled: Ints, space: Floats, labels: Ints, k: int) -> list[tuple[Row, ...]]:
    """For each cluster, the sampled rows nearest to its median in the view that decided."""
    chosen = []
    for members in rows_by_cluster(labels, k):
        members = members[:: max(1, len(members) // max(CANDIDATE_CELLS // space.shape[1], 100))]
        values = space[members]
        distances = np.square(values - np.median(values, axis=0)).sum(axis=1) if len(members) else np.empty(0)
        chosen.append(sampled[members[np.argsort(distances, kind="stable")[:TYPICAL_ROWS]]])
    rows = iter(named(table, np.concatenate(chosen), quoted=True))
    return [tuple(next(rows) for _ in positions) for positions in chosen]
