"""The cluster-by-column table of medians, and that of answers by class, cut to what can be read."""

from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._report.charts.colours import MIDDLE, heat
from whichk._report.describe.categories import shares_of
from whichk._report.evidence import ColumnUse, Evidence, Grouping
from whichk._report.sentences import noun, option
from whichk._report.wording import amount, name, percent, titled

TERM_ROWS = 16
MOST_ANSWERS = 7  # to one question, in a long table: all those of the usual scales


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
    title: str = "What sets them apart"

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
        if column.compass:  # the map shows it
            continue
        if column.cycle:  # neither high nor low
            rows.append(
                _Row(column.label, column, np.r_[profile.medians[:, j], np.nan], np.full(k, 0.5), 1.0)
            )
        elif 0 < profile.nonzero[-1, j] < 0.5:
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
    ranked = sorted(rows, key=lambda row: -np.square(row.ranks - 0.5).sum())
    if not (shown := (_term_rows(grouping) + ranked)[:max_columns]):
        return None
    kinds = sorted({"shares" if row.resolve is None else "medians" for row in shown})
    caption = f"{' and '.join(kinds).capitalize()}. Red is above the other rows and blue below."
    used = sum(column.used for column in evidence.columns) - sum(t.column.used for t in grouping.cross_tables)
    if not grouping.is_anonymous and len(shown) < (total := len(rows) - len(profile.telling) + used):
        caption += f" Of {total:,} columns and values, the {len(shown)} that differ most are shown."
    if k < grouping.k:
        caption += f" Only the {k} largest of {grouping.k} are shown."
    titles, uses = [row.title for row in shown], [row.column for row in shown]
    return HeatMap(titles, [row.cells(k) for row in shown], uses, k, noun(evidence), caption)


def _term_rows(grouping: Grouping) -> list[_Row]:
    """Where they alone describe the clusters: each one's best markers or keywords."""
    if not grouping.is_anonymous or (terms := grouping.markers or grouping.keywords) is None:
        return []
    sizes, rows = np.array([cluster.share for cluster in grouping.clusters]), []
    for term in dict.fromkeys(term for own in terms.best for term in own[: max(1, TERM_ROWS // grouping.k)]):
        (own, others), column = terms.shares[term], ColumnUse(term, "used", "", "", "")
        rows.append(_Row(name(term), column, np.r_[own, own @ sizes / sizes.sum()], 0.5 + (own - others) / 2))
    return rows


def answer_table(evidence: Evidence, max_rows: int, max_clusters: int) -> HeatMap | None:
    """Of a long one, the questions that part the classes most, and the answers that some class often gives."""
    grouping = evidence.described
    k, questions = min(grouping.k, max_clusters), grouping.questions if grouping.k > 1 else ()
    sizes = np.array([cluster.share for cluster in grouping.clusters])
    is_long = sum(len(question.answers) for question in questions) > max_rows
    rows: list[_Row] = []
    for column, answers, rates in sorted(
        questions, key=lambda q: -is_long * np.nanstd(q.rates, axis=0).sum()
    ):
        overall = sizes @ np.nan_to_num(rates) / sizes.sum()
        shown = np.argsort(-np.nanmax(rates, axis=0), kind="stable")[: MOST_ANSWERS if is_long else None]
        own = [
            _Row(
                f"{column.label} = {name(answers[j], 24)}",
                column,
                np.r_[rates[:, j], overall[j]],
                np.nan_to_num(0.5 + (rates[:, j] - overall[j]) / 2, nan=0.5),
            )
            for j in ([1] if is_long and len(answers) == 2 else sorted(shown))
        ]
        if rows and len(rows) + len(own) > max_rows:
            break
        rows += own
    if not rows:
        return None
    caption = "The chance that a member of each class gives an answer, as the model has it."
    if is_long or k < grouping.k:
        where = option(evidence, "--json", "to_dict()")
        asked = len({row.column for row in rows})
        caption += f" These {asked} of {len(questions):,} questions differ most; {where} has the whole table."
    titles, uses = [row.title for row in rows], [row.column for row in rows]
    return HeatMap(titles, [row.cells(k) for row in rows], uses, k, "class", caption, "Answers by class")
