"""What pictures and the report need beyond the evidence. Each part costs the same for any number of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whichk._arrays import Bools, Floats, Ints, kernel_form
from whichk._cluster.lloyd import nearest
from whichk._cluster.partition import rows_by_cluster
from whichk._decision import NO_CLUSTER, DensityMap
from whichk._labelling.tally import ratio
from whichk._report.describe import neighbours
from whichk._report.describe.answer import Answer
from whichk._report.describe.projection import may_be_mapped, project
from whichk._report.describe.rows import named, stratified
from whichk._report.evidence import (
    BORDERLINE,
    Borderline,
    ColumnUse,
    Coordinate,
    Evidence,
    Member,
    Neighbour,
    Scatter,
    Splits,
)
from whichk._rows.points import Points

SHOWN_ROWS, SHOWN_CELLS, SHOWN_PER_CLUSTER = 4_000, 2**20, 10
FEWEST_SHOWN, MAPPED_ROWS = 500, 1_500  # t-SNE takes about two seconds for the latter
SKEWED = 4.0  # the upper half of a column this much longer than the lower half crowds a linear axis
LANDMARKS = 200  # rows whose distances stand in for coordinates
ODD_ROWS, ODD_VALUES = 10, 3
MAX_MEMBERS = 25_000  # about as many as a page has room for
REFERENCE_ROWS, REFERENCE_CELLS = 1_000, 2**15  # among which a row's second cluster is sought
FOLLOWED_COLUMNS, FOLLOWED_CORRELATION = 2, 0.5


@dataclass(frozen=True, eq=False)
class PictureData:
    """Each part is computed when it is first asked for."""

    answer: Answer  # the clusters or, failing those, the segments
    evidence: Evidence
    seeding: DensityMap | None

    @cached_property
    def _shown(self) -> Ints:
        """Positions among the sampled rows."""
        k = self.answer.k
        size = min(SHOWN_ROWS, max(FEWEST_SHOWN, SHOWN_CELLS // self.answer.points.shape[1]))
        size = min(size, MAPPED_ROWS) if may_be_mapped(k, self.answer.points.shape[1]) else size
        drawn = stratified(self.answer.sampled_labels, k, size, min(SHOWN_PER_CLUSTER, 1 + size // k))
        if self._place:
            drawn = drawn[np.isfinite(self._numbers(self._place, self.answer.sampled[drawn])).all(axis=1)]
        return drawn if self.seeding is None else np.union1d(drawn, self.seeding.cores)

    @cached_property
    def _place(self) -> list[ColumnUse]:
        """The longitude and latitude to map: the first that tells clusters apart, or that is all there is."""
        grouping, is_all = self.answer.grouping, sum(column.used for column in self.evidence.columns) == 2
        pairs = ([t.site.east, t.column] for cluster in grouping.clusters for t in cluster.traits if t.site)
        return next((pair for pair in pairs if is_all or set(pair) & set(grouping.differing)), [])

    @cached_property
    def _points(self) -> Points:
        space, shown = self.answer.points, self._shown
        metric = self.answer.table.recipe.metric
        if metric == "precomputed" and space.shape[1] == len(space):
            return Points.unweighted(kernel_form(space[np.ix_(shown, shown)]), metric)
        values = kernel_form(space[shown])
        # A method may have decided in coordinates of its own, which are Euclidean.
        is_cosine = metric == "cosine" and np.allclose(np.linalg.norm(values, axis=1), 1)
        return Points.unweighted(values, "cosine" if is_cosine else "euclidean")

    def _numbers(self, columns: list[ColumnUse], rows: Ints) -> Floats:
        positions = {column.name: j for j, column in enumerate(self.answer.table.columns)}
        wanted = [positions[column.name] for column in columns]
        is_empty = not wanted or not len(rows)
        return (
            np.empty((len(rows), len(wanted))) if is_empty else self.answer.table.cells.numbers(wanted, rows)
        )

    @cached_property
    def scatter(self) -> Scatter:
        table, rows = self.answer.table, self.answer.sampled[self._shown]
        labels = self.answer.sampled_labels[self._shown]
        columns = [column for column in self.answer.grouping.profile.columns if column.used]
        used = [column for column in self.evidence.columns if column.used]
        if self._place:
            east, north = self._numbers(self._place, rows).T
            usual = (east + 180) % 360 - 180  # as world maps are cut, unless that would part a cluster
            if np.ptp(east) > 180 and all(
                np.ptp(usual[own]) < 180 for own in rows_by_cluster(labels) if len(own)
            ):
                east = usual
            return Scatter(
                Coordinate(east, self._place[0]), Coordinate(north, self._place[1]), labels, "places"
            )
        if len(used) == len(table.recipe.columns) <= 2 and not table.recipe.indicators.any():
            values = table.measure(rows).values
            low, middle, high = np.quantile(values, [0, 0.5, 0.99], axis=0)
            logged = (
                np.array([column.transform == "logged and standardised" for column in used])
                & (low >= 0)
                & (high - middle > SKEWED * (middle - low))
            )
            x, *y = map(Coordinate, values.T, columns, logged.tolist())
            return Scatter(x, y[0] if y else None, labels, "columns")
        space = self._points.values
        if self._points.metric == "precomputed":
            # Squared distances to landmarks, less their mean, are linear in the unknown coordinates.
            space = np.square(space[:, :: max(1, len(space) // LANDMARKS)])
            space -= space.mean(axis=1, keepdims=True)
        plane, view = project(space, labels, separate=self.evidence.k > 1)
        if view == "neighbours":
            return Scatter(Coordinate(plane[:, 0]), Coordinate(plane[:, 1]), labels, view)
        values = self._numbers(columns, rows[labels >= 0])
        first, second = (_direction(axis, labels >= 0, values, columns) for axis in plane.T)
        return Scatter(first, second, labels, view)

    @cached_property
    def silhouettes(self) -> list[Floats]:
        """Of the scatter's rows: each cluster's, in falling order."""
        from whichk._criteria.pair_indices import row_silhouettes

        labels = self.answer.sampled_labels[self._shown]
        widths = np.nan_to_num(row_silhouettes(self._points, labels))
        return [-np.sort(-widths[own]) for own in rows_by_cluster(labels, self.evidence.described.k)]

    @cached_property
    def _labels(self) -> dict[int, Ints]:
        """A k that the method cannot reach is left out."""
        around = self.answer.labels_at(neighbours.ks_around(self.evidence, len(self.answer.sampled)))
        reached = {
            k: own for k, own in around.items() if own.max() + 1 == k and np.bincount(own + 1)[1:].all()
        }
        return dict(sorted({**reached, self.evidence.described.k: self.answer.sampled_labels}.items()))

    @cached_property
    def neighbours(self) -> dict[int, Neighbour]:
        return {
            k: neighbours.neighbour(self.answer, labels, self._shown) for k, labels in self._labels.items()
        }

    @cached_property
    def splits(self) -> Splits:
        return neighbours.splits(self._labels, self.neighbours, self.evidence.described.k)

    @cached_property
    def density(self) -> DensityMap | None:
        """Of the scatter's rows."""
        whole, shown = self.seeding, self._shown
        if whole is None:
            return None
        shown = shown[shown < len(whole.density)]  # rows of missed clusters come last, and had no part in it
        cores = np.searchsorted(shown, whole.cores)
        return DensityMap(
            whole.cutoff, whole.density[shown], whole.distance_to_denser[shown], whole.is_border[shown], cores
        )

    @cached_property
    def outliers(self) -> list[Member]:
        return self._odd(self.answer.unplaced()[0][:ODD_ROWS])

    @cached_property
    def borderline(self) -> Borderline:
        labels, firmness, _ = self.answer.labelling.kept or self.answer.assignment
        total = int(np.count_nonzero((labels >= 0) & (firmness < BORDERLINE)))
        rows = self.answer.sampled[self.answer.sampled_labels >= 0]
        rows = rows[np.argsort(self.answer.assignment.firmness[rows], kind="stable")[:ODD_ROWS]]
        weak = [member for member in self._odd(rows) if member.firmness < BORDERLINE]
        return Borderline(total, int(np.count_nonzero(labels >= 0)), weak)

    @cached_property
    def members(self) -> list[Member]:
        if not self.evidence.row_names or self.answer.k == 1:
            return []
        unplaced = np.flatnonzero(self.answer.assignment.labels == NO_CLUSTER)
        return self._members(np.union1d(self.answer.sampled, unplaced[:MAX_MEMBERS])[:MAX_MEMBERS])

    def _members(self, rows: Ints, *, quoted: bool = False) -> list[Member]:
        """Those of the rows that are in a cluster must be sampled ones."""
        labels, firmness, memberships = self.answer.assignment.take(rows)
        placed, seconds = np.flatnonzero(labels >= 0), np.full(len(rows), NO_CLUSTER)
        least = np.full(len(placed), np.inf)
        far = self._distances(rows[placed]) if memberships is None else enumerate(-memberships[placed].T)
        for cluster, distances in far if len(placed) else ():
            nearer = (distances < least) & (labels[placed] != cluster)
            least[nearer], seconds[placed[nearer]] = distances[nearer], cluster
        found = named(self.answer.table, rows, quoted=quoted)
        return [*map(Member, found, labels.tolist(), firmness.tolist(), seconds.tolist())]

    def _distances(self, rows: Ints) -> Iterator[tuple[int, Floats]]:
        """To each cluster's centre or, where the clusters are not round, to the nearest of some of its rows."""
        space, order = self.answer.points, np.argsort(self.answer.sampled)
        points = space[order[np.searchsorted(self.answer.sampled, rows, sorter=order)]]
        each = max(1, min(REFERENCE_ROWS, REFERENCE_CELLS // space.shape[1]) // self.answer.k)
        for cluster, own in enumerate(rows_by_cluster(self.answer.sampled_labels)):
            if len(own) and self._points.metric == "precomputed":
                yield cluster, points[:, own].mean(axis=1)
            elif len(own):
                is_round = self.answer.separation.round is not False
                marks = space[own].mean(axis=0)[None] if is_round else space[own[:: 1 + len(own) // each]]
                yield cluster, nearest(points, marks).first

    def _odd(self, rows: Ints) -> list[Member]:
        """Each row with the values farthest from its cluster's medians or, if it has none, all rows'."""
        profile, labels = self.answer.grouping.profile, self.answer.assignment.labels
        columns = [profile.columns[j] for j in profile.telling]
        values, overall = self._numbers(columns, rows), profile.overall[profile.telling]
        usual = np.vstack([profile.medians[:, profile.telling], overall[:, 2]])[labels[rows]]
        oddness = np.nan_to_num(ratio(np.abs(values - usual), overall[:, 4] - overall[:, 0]))
        oddest = np.argsort(-oddness, axis=1, kind="stable")[:, :ODD_VALUES]
        return [
            member._replace(values=tuple((columns[j], float(own[j])) for j in odd))
            for member, own, odd in zip(self._members(rows, quoted=True), values, oddest, strict=True)
        ]


def _direction(axis: Floats, placed: Bools, values: Floats, columns: list[ColumnUse]) -> Coordinate:
    """The axis with the columns that it follows, turned so that it rises with the first."""
    known = np.isfinite(values)
    centred = np.where(known, values - ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0)), 0)
    along = axis[placed] - axis[placed].mean()
    correlations = ratio(along @ centred, np.linalg.norm(centred, axis=0) * np.linalg.norm(along))
    closest = np.argsort(-np.abs(correlations))[:FOLLOWED_COLUMNS]
    closest = closest[np.abs(correlations[closest]) >= FOLLOWED_CORRELATION]
    sign = -1.0 if len(closest) and correlations[closest[0]] < 0 else 1.0
    return Coordinate(
        sign * axis, follows=tuple((columns[j].label, sign * float(correlations[j])) for j in closest)
    )
