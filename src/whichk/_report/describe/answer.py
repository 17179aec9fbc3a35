"""Gathers the evidence that the text and the JSON give."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import rows_by_cluster
from whichk._decision import NO_CLUSTER, Assignment, Decision, Separation, Support
from whichk._errors import DataError, listed
from whichk._labelling.all_rows import Labelling, label_all_rows
from whichk._labelling.tally import MAX_LEVELS, Tally
from whichk._preprocessing.table import Table
from whichk._report.describe.classes import questions
from whichk._report.describe.dimensions import anonymous
from whichk._report.describe.grouping import group
from whichk._report.describe.rows import column_use, named, typical_rows
from whichk._report.evidence import ColumnUse, Commands, Evidence, Grouping, Sampling, SomeRows, Theme
from whichk._seeds import Seeds
from whichk._threads import serial_blas

RANKED_CELLS = 2**21  # every row of 50,000 × 40, or 5,000 rows of 384 columns
VISIBLE_ROWS = 20  # with fewer sampled rows, a cluster is hard to tell from a few outliers
LISTED_ROWS = 12
SEARCHED_ROWS = 5_000  # rows in no cluster, among which the listed ones are sought
UNGROUPED = 12  # clusters that can be taken in at a glance


@dataclass(frozen=True, eq=False)
class Answer:
    """A decision, with the labelled rows that are at hand."""

    decision: Decision
    labelling: Labelling
    seeds: Seeds
    names: Mapping[int, str]  # that the user gave

    @property
    def table(self) -> Table:
        return self.labelling.held.table

    @property
    def assignment(self) -> Assignment:
        """Of the table's rows."""
        return self.labelling.held.assignment

    @property
    def sampled(self) -> Ints:
        """The table's rows that chose k, and then some of any cluster that they missed."""
        return self.labelling.held.shown

    @property
    def k(self) -> int:
        return self.labelling.placement.k

    @cached_property
    def separation(self) -> Separation:
        with serial_blas():
            return self.decision.separation()

    @cached_property
    def points(self) -> Floats:
        """The sampled rows where they were clustered; but a method's own view would not show missed clusters."""
        joined, sample = self.sampled[len(self.decision.space.points) :], self.labelling.sample
        if not len(joined):
            return self.decision.space.points
        return np.vstack([sample.points.values, sample.prepare(self.table.measure(joined).values)])

    @cached_property
    def sampled_labels(self) -> Ints:
        return self.assignment.labels[self.sampled]

    @cached_property
    def sampled_table(self) -> Table:
        """Heavy rows are likelier to be sampled, so those that were have other weights when they stand for all."""
        if self.table.weights is None:
            return self.table
        weights, own = self.table.weights.copy(), self.labelling.sample.points.weights
        weights[self.sampled[: len(own)]] = own
        return replace(self.table, weights=weights)

    @cached_property
    def segmented(self) -> "Answer | None":
        """Where there are no clusters, the segments: exactly what asking for their number gives."""
        if self.k > 1 or not (k := self.decision.segmentation):
            return None
        store, sample = self.labelling.store, self.labelling.sample
        with serial_blas(), suppress(DataError):
            found = label_all_rows(store, sample, self.decision.at(k), range(k, k + 1), self.seeds)
            return Answer(*found, self.seeds, {}) if found[1].placement.k > 1 else None
        return None

    def labels_at(self, ks: list[int]) -> dict[int, Ints]:
        """The sampled rows at those other values of k that the method can give, numbered as if k were asked for."""
        decisions = {}
        with serial_blas():
            for k in ks:
                with suppress(DataError):
                    decisions[k] = self.decision.at(k)
            return self.labelling.shown_labels_under(decisions) if decisions else {}

    @cached_property
    def grouping(self) -> Grouping:
        """The one place where the clusters get the names that every output gives them."""
        table = self.table if self.labelling.store.holds_every_row else self.sampled_table
        with serial_blas():
            found = group(table, None, self.assignment.labels, RANKED_CELLS, self.labelling.totals)
        typical = typical_rows(table, self.sampled, self.points, self.sampled_labels, found.k)
        clusters = (
            replace(c, typical=typical[c.number], name=self.names.get(c.number, c.name))
            for c in found.clusters
        )
        asked = questions(table, self.decision.answers, self.labelling.placement.order)
        is_long = found.k > UNGROUPED and (found.is_anonymous or found.keywords)
        return replace(
            found, clusters=tuple(clusters), themes=self._themes(found) if is_long else (), questions=asked
        )

    def _themes(self, found: Grouping) -> tuple[Theme, ...]:
        """About √k of them, by Ward's rule on the clusters' centres, and described as clusters are."""
        from scipy.cluster.hierarchy import cut_tree, ward

        members = rows_by_cluster(self.sampled_labels, found.k)
        centres = np.array([self.points[rows].sum(axis=0) / max(len(rows), 1) for rows in members])
        coarse = cut_tree(ward(centres), round(math.sqrt(found.k)))[:, 0]
        with serial_blas():
            labels = np.append(coarse, NO_CLUSTER)[self.sampled_labels]
            described = group(self.sampled_table, self.sampled, labels, RANKED_CELLS).clusters
        shares = np.bincount(coarse, [cluster.share for cluster in found.clusters])
        themes = (
            Theme(
                c.name * bool(c.traits or c.keywords),
                float(shares[c.number]),
                np.flatnonzero(coarse == c.number).tolist(),
            )
            for c in described
        )
        return tuple(sorted(themes, key=lambda theme: -theme.share))

    def unplaced(self) -> tuple[Ints, Ints]:
        """The first outliers, and the first rows that have too few measurements."""
        rows = np.flatnonzero(self.assignment.labels == NO_CLUSTER)[:SEARCHED_ROWS]
        usable = self.table.measure(rows).usable if len(rows) else np.empty(0, dtype=bool)
        return rows[usable][:LISTED_ROWS], rows[~usable][:LISTED_ROWS]


def describe(answer: Answer, support: Support, *, asked: bool, commands: Commands) -> Evidence:
    table, decision, totals = answer.table, answer.decision, answer.labelling.totals
    numbers = np.argsort(answer.labelling.placement.order).tolist()
    borders = (
        replace(each, first=numbers[each.first], second=numbers[each.second])
        for each in answer.separation.borders
    )
    outliers, unmeasured = answer.unplaced()
    columns = _as_viewed(table, decision)
    described = {outcome.column.name for outcome in answer.grouping.outcomes}
    notes = [*table.doubts, *table.notes, *_gap_notes(table, totals)] + [
        f"The outcome {column.name!r} has no value in any cluster, or over {MAX_LEVELS:,} different ones that "
        "are not numbers, so it is not described."
        for column in columns
        if column.role == "outcome" and column.name not in described
    ]
    return Evidence(
        name=table.name,
        method=decision.method,
        k=answer.k,
        verdict=support.verdict,
        alternatives=tuple(support.alternatives),
        probabilities=support.probabilities,
        levels=support.levels,
        asked=asked,
        view=decision.space.words,
        round=answer.separation.round,
        rows=totals.n_rows,
        weighted=table.weights is not None,
        outliers=SomeRows(totals.outliers, named(table, outliers)),
        unmeasured=SomeRows(totals.unmeasured, named(table, unmeasured)),
        sampling=_sampling(answer, totals),
        grouping=answer.grouping,
        segments=answer.segmented.grouping if answer.segmented else None,
        borders=tuple(sorted(borders, key=lambda border: (border.apart, border.strength))),
        criteria=support.criteria,
        columns=columns,
        row_names=next((column for column in columns if column.name == table.row_names), None),
        notes=tuple(dict.fromkeys((*notes, *decision.notes, *answer.labelling.notes))),
        doubts=table.doubts,
        is_matrix=table.recipe.projection is not None,
        commands=commands,
    )


def _as_viewed(table: Table, decision: Decision) -> tuple[ColumnUse, ...]:
    """With the transforms of the view that decided, which the default method chooses for itself.

    A family of anonymous dimensions is one entry.
    """
    transforms = dict(zip(table.recipe.sources, decision.space.transforms or (), strict=False))
    columns = {
        j: column_use(table, column)._replace(transform=transforms.get(column.name, column.transform))
        for j, column in enumerate(table.columns)
    }
    for text in (item for item in table.recipe.features if item.embedder):
        columns[text.position] = columns[text.position]._replace(dimensions=text.axes, embedder=text.embedder)
    for first, *others in anonymous(table):
        family = [columns[first], *map(columns.pop, others)]
        usual = max((column.transform for column in family), key=lambda each: "standardised" in each)
        projection = table.recipe.projection
        title = (projection.place or "the matrix") if projection else f"{family[0].name} to {family[-1].name}"
        columns[first] = ColumnUse(
            title, "used", "", "", usual, dimensions=len(family), members=() if projection else tuple(family)
        )
    return tuple(columns.values())


def _gap_notes(table: Table, totals: Tally) -> list[str]:
    if not (count := int(totals.filled.sum())):
        return []
    columns = listed([column.name for column in table.columns if column.name in totals.with_gaps], 5)
    return [
        f"{count:,} {'row has' if count == 1 else 'rows have'} gaps, in {columns}. A gap takes its value "
        "from a few similar complete rows, and the labels file marks the row."
    ]


def _sampling(answer: Answer, totals: Tally) -> Sampling | None:
    sample, measured = answer.labelling.sample, totals.n_rows - totals.unmeasured
    if answer.labelling.has_sampled_all or sample.all_rows is not None:
        return None
    drawn = len(sample.positions) + len(sample.far)
    return Sampling(drawn, math.ceil(VISIBLE_ROWS * measured / drawn))
