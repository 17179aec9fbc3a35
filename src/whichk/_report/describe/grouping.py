"""Describes each cluster of one labelling."""

from dataclasses import replace

import numpy as np

from whichk._arrays import Ints
from whichk._labelling.tally import Tally, number_columns, ratio, tally
from whichk._preprocessing.table import Table
from whichk._report.describe import outcomes
from whichk._report.describe.categories import commonest, cross_table, is_timeline, level_variables
from whichk._report.describe.numbers import describe_numbers, most_telling
from whichk._report.describe.rows import described_columns, stratified
from whichk._report.describe.traits import choose_traits
from whichk._report.evidence import Cluster, Grouping
from whichk._report.names import default_names

MAX_ROWS, ROWS_PER_CLUSTER = 50_000, 50
COMPARED_ROWS = 1_000  # they give a correlation of 0.5 to within 0.05


def group(table: Table, rows: Ints | None, labels: Ints, cells: int, totals: Tally | None = None) -> Grouping:
    """`labels` are those of `rows`, or of all the table's. About `cells` cells give the medians."""
    totals = totals or tally(table, labels, int(labels.max()) + 1, rows)
    k, kept = len(totals.sizes), most_telling(table, totals)
    numbers = [table.columns[j] for j in np.array(number_columns(table), np.int64)[kept]]
    counted = {name: levels for name, levels in totals.levels.items() if any(map(np.any, levels.values()))}
    columns = described_columns([*numbers, *(column for column in table.columns if column.name in counted)])
    tables = [cross_table(columns[name], levels) for name, levels in counted.items()]

    drawn = stratified(labels, k, min(MAX_ROWS, cells // max(len(kept), 1)), ROWS_PER_CLUSTER)
    where, labels = drawn if rows is None else rows[drawn], labels[drawn]
    weights = np.ones(len(where)) if table.weights is None else table.weights[where]
    counts = (labels >= 0) & (weights > 0)
    where, labels, weights = where[counts], labels[counts], weights[counts]
    weights = weights * ratio(totals.masses[1:], np.bincount(labels, weights, k))[labels]
    compared = stratified(labels, k, COMPARED_ROWS, 2)

    profile, variables = describe_numbers(table, columns, kept, totals, where, labels, weights, compared)
    if len(drawn) < totals.n_rows:
        profile = replace(profile, from_rows=len(drawn))
    for one in tables:
        if one.column.role not in ("class", "outcome") and not is_timeline(one):
            variables += level_variables(one, table, where[compared])
    traits = choose_traits(variables, np.bincount(labels, minlength=k), labels[compared])
    classes = [commonest(one) for one in tables if one.column.role == "class"]
    shares, names = totals.masses[1:] / totals.masses.sum(), default_names([own for own, _ in traits])
    clusters = tuple(
        Cluster(
            c,
            int(totals.sizes[c]),
            float(shares[c]),
            *traits[c],
            tuple(found for column in classes if (found := column[c])),
            names[c],
        )
        for c in range(k)
    )
    aside = [outcomes.of_categories(one) for one in tables if not one.column.used] + [
        outcomes.of_numbers(column, totals, j)
        for j, column in zip(kept, profile.columns, strict=True)
        if not column.used
    ]
    aside.sort(key=lambda one: {"outcome": -3.0, "class": -2.0}.get(one.column.role, -one.effect))
    return Grouping(clusters, profile, tuple(tables), tuple(aside))
