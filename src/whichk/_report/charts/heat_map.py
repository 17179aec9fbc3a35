"""The cluster-by-column table of medians, cut to what can be read."""

from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._report.charts.colours import MIDDLE, heat
from whichk._report.evidence import Evidence
from whichk._report.sentences import noun
from whichk._report.wording import name, number, percent, titled


class Cell(NamedTuple):
    text: str
    colour: str


class HeatMap(NamedTuple):
    columns: list[str]
    cells: list[list[Cell]]  # for each column: one for each cluster, then one for all rows
    n_clusters: int
    noun: str
    caption: str

    @property
    def width(self) -> int:
        """In characters, with every value written out."""
        return sum(2 + max(3, *(len(cell.text) for cell in cells)) for cells in zip(*self.cells, strict=True))


def heat_map(evidence: Evidence, max_columns: int, max_clusters: int) -> HeatMap | None:
    """Columns of numbers give medians, and the values of used categories give shares."""
    grouping = evidence.described
    profile, k = grouping.profile, min(grouping.k, max_clusters)
    columns, cells = [], []
    for j in profile.telling[:max_columns]:
        medians, (_, low, overall, high, _) = profile.medians[:k, j], profile.overall[j]
        resolve = high - low
        own = [
            Cell(number(m, resolve), heat(rank))
            for m, rank in zip(medians, profile.ranks[:k, j], strict=True)
        ]
        columns.append(titled(profile.columns[j]))
        cells.append([*own, Cell(number(overall, resolve), MIDDLE)])
    n_numbers = len(columns)
    levels: list[tuple[str, Floats, float]] = []
    for table in grouping.cross_tables:
        if table.column.used:
            shares = table.counts / np.maximum(table.counts.sum(axis=1, keepdims=True), 1)
            overalls = table.counts.sum(axis=0) / table.counts.sum()
            titles = (f"{name(table.column.name, 20)} = {name(level, 16)}" for level in table.levels)
            levels += zip(titles, shares.T, overalls, strict=True)
    for title, shares, overall in sorted(levels, key=lambda level: -np.ptp(level[1]))[
        : max_columns - n_numbers
    ]:
        leads = (shares[:k] - overall) / np.where(
            shares[:k] > overall, max(1 - overall, 0.5), max(overall, 0.5)
        )
        own = [
            Cell(percent(share), heat(0.5 + lead / 2)) for share, lead in zip(shares[:k], leads, strict=True)
        ]
        columns.append(title)
        cells.append([*own, Cell(percent(overall), MIDDLE)])
    if not columns:
        return None
    shown = " and ".join(["medians"] * (n_numbers > 0) + ["shares"] * (len(columns) > n_numbers)).capitalize()
    caption = f"{shown}. Red is above the other rows and blue below; the deeper, the less they overlap."
    if len(columns) < len(profile.telling) + len(levels):
        caption += f" Only the {len(columns)} columns that differ most are shown."
    if k < grouping.k:
        caption += f" Only the {k} largest of {grouping.k} are shown."
    return HeatMap(columns, cells, k, noun(evidence), caption)
