"""The cluster-by-column table of medians, cut to what can be read."""

from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._report.charts.colours import MIDDLE, heat
from whichk._report.describe.categories import shares_of
from whichk._report.evidence import ColumnUse, Evidence
from whichk._report.sentences import noun
from whichk._report.wording import amount, name, percent, titled


class Cell(NamedTuple):
    text: str
    colour: str


class HeatMap(NamedTuple):
    columns: list[str]
    cells: list[list[Cell]]  # for each column: one for each cluster, then one for all rows
    uses: list[ColumnUse]
    n_clusters: int
    noun: str
    caption: str

    @property
    def width(self) -> int:
        """In characters, with every value written out."""
        return sum(2 + max(3, *(len(cell.text) for cell in cells)) for cells in zip(*self.cells, strict=True))


class _Row(NamedTuple):
    title: str
    column: ColumnUse
    figures: Floats  # for each cluster, then for all
    ranks: Floats
    resolve: float | None = None  # of medians; None for shares

    def cells(self, k: int) -> list[Cell]:
        bare = self.column._replace(unit="")
        texts = (
            percent(each)
            if self.resolve is None and each >= 0
            else amount(each, bare, self.resolve or np.inf)
            for each in (*self.figures[:k], self.figures[-1])
        )
        return [*map(Cell, texts, [*map(heat, self.ranks[:k]), MIDDLE])]


def heat_map(evidence: Evidence, max_columns: int, max_clusters: int) -> HeatMap | None:
    """Numbers give medians; those that are mostly 0, and the values of used categories, give shares."""
    grouping = evidence.described
    profile, k = grouping.profile, min(grouping.k, max_clusters)
    rows = []
    for j in profile.telling:
        column, (_, low, median, high, _) = profile.columns[j], profile.overall[j]
        if 0 < profile.nonzero[-1, j] < 0.5:
            rows.append(_Row(f"{column.label} above 0", column, profile.nonzero[:, j], profile.ranks[:, j]))
        else:
            medians = np.r_[profile.medians[:, j], median]
            rows.append(_Row(titled(column), column, medians, profile.ranks[:, j], high - low))
    for table in grouping.cross_tables:
        (own, others), overall = shares_of(table), table.weights.sum(axis=0) / (table.weights.sum() or 1)
        for j, level in enumerate(table.levels if table.column.used else ()):
            if len(table.levels) != 2 or j == (1 if table.yes is None else table.yes):
                title, ranks = f"{table.column.label} = {name(level, 24)}", 0.5 + (own - others)[:, j] / 2
                rows.append(_Row(title, table.column, np.r_[own[:, j], overall[j]], ranks))
    if not (shown := sorted(rows, key=lambda row: -np.square(row.ranks - 0.5).sum())[:max_columns]):
        return None
    kinds = sorted({"shares" if row.resolve is None else "medians" for row in shown})
    caption = f"{' and '.join(kinds).capitalize()}. Red is above the other rows and blue below."
    numbers = sum(column.used for column in evidence.columns) - sum(
        t.column.used for t in grouping.cross_tables
    )
    if len(shown) < (total := len(rows) - len(profile.telling) + numbers):
        caption += f" Of {total:,} columns and values, the {len(shown)} that differ most are shown."
    if k < grouping.k:
        caption += f" Only the {k} largest of {grouping.k} are shown."
    titles, uses = [row.title for row in shown], [row.column for row in shown]
    return HeatMap(titles, [row.cells(k) for row in shown], uses, k, noun(evidence), caption)
