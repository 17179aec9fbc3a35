"""Gathers the evidence that the text and the JSON give."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from whichk._arrays import Ints
from whichk._decision import NO_CLUSTER, Assignment, Decision
from whichk._describe.grouping import group
from whichk._describe.rows import column_use, named, typical_rows
from whichk._describe.tally import Tally
from whichk._errors import listed
from whichk._evidence import ColumnUse, Evidence, Grouping, Sampling, SomeRows, Source
from whichk._preprocessing.table import Table

RANKED_CELLS = 2**21  # every row of 50,000 × 40, or 5,000 rows of 384 columns
VISIBLE_ROWS = 20  # with fewer sampled rows, a cluster is hard to tell from a few outliers
LISTED_ROWS = 12
SEARCHED_ROWS = 5_000  # rows in no cluster, among which the listed ones are sought


@dataclass(frozen=True, eq=False)
class Answer:
    """A decision with its table."""

    table: Table
    decision: Decision
    assignment: Assignment  # of the table's rows
    sampled: Ints

    @cached_property
    def sampled_labels(self) -> Ints:
        """The sampled rows in the clusters or, where there are none, in the segments."""
        segments = self.decision.segmentation if self.decision.k == 1 else None
        return self.labels_at(segments) if segments else self.assignment.labels[self.sampled]

    def labels_at(self, k: int) -> Ints:
        """The sampled rows at another k, numbered by size as an answer is."""
        labels = self.decision.labels_at(k)
        placed = labels != NO_CLUSTER
        weights = None if self.table.weights is None else self.table.weights[self.sampled][placed]
        by_size = np.argsort(-np.bincount(labels[placed], weights), kind="stable")
        return np.append(np.argsort(by_size), NO_CLUSTER)[labels]

    def clusters(self, totals: Tally) -> Grouping:
        labels = self.assignment.labels
        return self._with_typical_rows(
            group(self.table, None, labels, RANKED_CELLS, totals), labels[self.sampled]
        )

    def segments(self) -> Grouping | None:
        labels = self.sampled_labels
        if self.decision.k > 1 or labels.max() < 1:
            return None
        return self._with_typical_rows(group(self.table, self.sampled, labels, RANKED_CELLS), labels)

    def _with_typical_rows(self, grouping: Grouping, labels: Ints) -> Grouping:
        typical = typical_rows(self.table, self.sampled, self.decision.space, labels, grouping.k)
        return replace(
            grouping, clusters=tuple(replace(c, typical=typical[c.number]) for c in grouping.clusters)
        )

    def unplaced(self) -> tuple[Ints, Ints]:
        """The first outliers, and the first rows that have too few measurements."""
        rows = np.flatnonzero(self.assignment.labels == NO_CLUSTER)[:SEARCHED_ROWS]
        usable = self.table.measure(rows).usable if len(rows) else np.empty(0, dtype=bool)
        return rows[usable][:LISTED_ROWS], rows[~usable][:LISTED_ROWS]


def describe(answer: Answer, totals: Tally, *, asked: bool, notes: tuple[str, ...], command: str) -> Evidence:
    """`totals` are those of the whole input, of which the table may hold only a part."""
    table, decision = answer.table, answer.decision
    outliers, unmeasured = answer.unplaced()
    columns = _as_viewed(table, decision)
    return Evidence(
        name=table.name,
        method=decision.method,
        k=decision.k,
        verdict=decision.verdict,
        alternatives=tuple(decision.alternatives),
        asked=asked,
        view=decision.view,
        round=decision.round,
        rows=totals.n_rows,
        weighted=table.weights is not None,
        outliers=SomeRows(totals.outliers, named(table, outliers)),
        unmeasured=SomeRows(totals.unmeasured, named(table, unmeasured)),
        sampling=_sampling(answer, totals),
        grouping=answer.clusters(totals),
        segments=answer.segments(),
        borders=tuple(sorted(decision.borders, key=lambda border: (border.apart, border.strength))),
        criteria=decision.criteria,
        sources=_sources(decision),
        columns=columns,
        row_names=next((column for column in columns if column.name == table.row_names), None),
        notes=tuple(dict.fromkeys((*table.notes, *_gap_notes(table, totals), *decision.notes, *notes))),
        command=command,
    )


def _as_viewed(table: Table, decision: Decision) -> tuple[ColumnUse, ...]:
    """With the transforms of the view that decided, which the default method chooses for itself."""
    columns = tuple(map(column_use, table.columns))
    if decision.view.removeprefix("columns ") == table.recipe.preparation:
        return columns
    plain = "standardised" if "standardised" in decision.view else ""
    logged = set(compress(table.recipe.sources, () if decision.logged is None else decision.logged))
    return tuple(
        column._replace(transform=f"logged and {plain}" if column.name in logged else plain)
        if column.used and column.transform != "one-hot"
        else column
        for column in columns
    )


def _gap_notes(table: Table, totals: Tally) -> list[str]:
    if not (count := int(totals.filled.sum())):
        return []
    columns = listed([column.name for column in table.columns if column.name in totals.with_gaps], 5)
    return [
        f"{count:,} {'row has' if count == 1 else 'rows have'} gaps, in {columns}. A gap takes its value "
        "from the most similar complete row, and the labels file marks the row."
    ]


def _sampling(answer: Answer, totals: Tally) -> Sampling | None:
    weights, measured = answer.table.weights, totals.n_rows - totals.unmeasured
    weightless = 0 if weights is None else np.count_nonzero(weights == 0)
    if len(answer.sampled) >= measured - weightless:
        return None
    return Sampling(len(answer.sampled), math.ceil(VISIBLE_ROWS * measured / len(answer.sampled)))


def _sources(decision: Decision) -> dict[str, Source]:
    if set(decision.criteria) <= {"auto"}:  # the default method has no need to load the catalog
        return {}
    from whichk._criteria.catalog import CATALOG

    return {
        name: Source(CATALOG[name].rule, CATALOG[name].source)
        for name in decision.criteria
        if name in CATALOG
    }
