"""Describes each cluster of one labelling."""

from whichk._arrays import Ints
from whichk._labelling.tally import Tally, tally
from whichk._preprocessing.table import Table
from whichk._report.describe.categories import commonest, cross_table, leanings
from whichk._report.describe.numbers import describe_numbers
from whichk._report.describe.rows import column_use
from whichk._report.evidence import Cluster, Grouping


def group(table: Table, rows: Ints | None, labels: Ints, cells: int, totals: Tally | None = None) -> Grouping:
    """`labels` are those of `rows`, or of all the table's. About `cells` cells give the medians."""
    totals = totals or tally(table, labels, int(labels.max()) + 1, rows)
    k = len(totals.sizes)
    profile, traits = describe_numbers(table, rows, labels, totals, cells)
    counted = (column for column in table.columns if totals.levels.get(column.name))
    tables = [cross_table(column_use(column), totals.levels[column.name], k) for column in counted]
    classes = [commonest(one) for one in tables if one.column.role == "class"]
    leaning = leanings([one for one in tables if one.column.role != "class"], k)
    shares = totals.masses[1:] / totals.masses.sum()
    clusters = tuple(
        Cluster(
            number,
            int(totals.sizes[number]),
            float(shares[number]),
            traits[number],
            leaning[number],
            tuple(column[number] for column in classes if column[number].share),
        )
        for number in range(k)
    )
    return Grouping(clusters, profile, tuple(tables))
