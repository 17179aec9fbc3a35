"""What pictures and the report need beyond the evidence. Each part costs the same for any number of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whichk._arrays import Bools, Floats, Ints, kernel_form
from whichk._cluster.partition import rows_by_cluster
from whichk._decision import DensityMap
from whichk._labelling.tally import ratio
from whichk._report.describe import neighbours
from whichk._report.describe.answer import Answer
from whichk._report.describe.projection import project
from whichk._report.describe.rows import named, stratified
from whichk._report.evidence import ColumnUse, Coordinate, Evidence, Neighbour, OddRow, Scatter, Splits
from whichk._rows.points import Points

SHOWN_ROWS, SHOWN_CELLS, SHOWN_PER_CLUSTER = 4_000, 2**20, 10
FEWEST_SHOWN = 500
SKEWED = 4.0  # the upper half of a column this much longer than the lower half crowds a linear axis
LANDMARKS = 200  # rows whose distances stand in for coordinates
ODD_ROWS, ODD_VALUES = 10, 3
BORDERLINE = 0.25  # of firmness
FOLLOWED_COLUMNS, FOLLOWED_CORRELATION = 2, 0.5


@dataclass(frozen=True, eq=False)
class LazyPictureData:
    answer: Answer
    evidence: Evidence

    @cached_property
    def _shown(self) -> Ints:
        """Positions among the sampled rows."""
        decision, k = self.answer.decision, self.evidence.described.k
        size = min(SHOWN_ROWS, max(FEWEST_SHOWN, SHOWN_CELLS // self.answer.points.shape[1]))
        drawn, _ = stratified(self.answer.sampled_labels, k, size, min(SHOWN_PER_CLUSTER, 1 + size // k))
        return drawn if decision.density is None else np.union1d(drawn, decision.density.cores)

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
        positions = {column.name: j for j, column in enumerate(self.evidence.columns)}
        wanted = [positions[column.name] for column in columns]
        return (
            self.answer.table.cells.numbers(wanted, rows)
            if wanted and len(rows)
            else np.empty((len(rows), 0))
        )

    @cached_property
    def scatter(self) -> Scatter:
        table, rows = self.answer.table, self.answer.sampled[self._shown]
        labels = self.answer.sampled_labels[self._shown]
        used = [column for column in self.evidence.columns if column.used]
        if 0 < len(used) <= 2 and not table.recipe.indicators.any():
            values = table.measure(rows).values
            low, middle, high = np.quantile(values, [0, 0.5, 0.99], axis=0)
            logged = (
                np.array([column.transform == "logged and standardised" for column in used])
                & (low >= 0)
                & (high - middle > SKEWED * (middle - low))
            )
            x, *y = map(Coordinate, values.T, used, logged.tolist())
            return Scatter(x, y[0] if y else None, labels, "columns")
        space = self._points.values
        if self._points.metric == "precomputed":
            # Squared distances to landmarks, less their mean, are linear in the unknown coordinates.
            space = np.square(space[:, :: max(1, len(space) // LANDMARKS)])
            space -= space.mean(axis=1, keepdims=True)
        plane, view = project(space, labels, separate=self.evidence.k > 1)
        columns = [column for column in self.evidence.described.profile.columns if column.used]
        values = self._numbers(columns, rows[labels >= 0])
        first, second = (_direction(axis, labels >= 0, values, columns) for axis in plane.T)
        return Scatter(first, second, labels, view)

    @cached_property
    def silhouettes(self) -> list[Floats]:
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
        described = self.evidence.described
        return {
            k: neighbours.neighbour(self.answer, described, labels, self._shown)
            for k, labels in self._labels.items()
        }

    @cached_property
    def splits(self) -> Splits:
        return neighbours.splits(self._labels, self.neighbours, self.evidence.described.k)

    @cached_property
    def density(self) -> DensityMap | None:
        whole, shown = self.answer.decision.density, self._shown
        if whole is None:
            return None
        shown = shown[shown < len(whole.density)]  # rows of missed clusters come last, and had no part in it
        cores = np.searchsorted(shown, whole.cores)
        return DensityMap(
            whole.cutoff, whole.density[shown], whole.distance_to_denser[shown], whole.is_border[shown], cores
        )

    @cached_property
    def outliers(self) -> list[OddRow]:
        return self._odd(self.answer.unplaced()[0][:ODD_ROWS])

    @cached_property
    def borderline(self) -> list[OddRow]:
        labels, firmness, _ = self.answer.assignment
        weak = np.flatnonzero((labels >= 0) & (firmness < BORDERLINE) & (self.evidence.k > 1))
        return self._odd(weak[np.argsort(firmness[weak], kind="stable")[:ODD_ROWS]])

    def _odd(self, rows: Ints) -> list[OddRow]:
        """Each row with the values farthest from its cluster's medians or, if it has none, all rows'."""
        profile, (labels, firmness, _) = self.evidence.grouping.profile, self.answer.assignment
        columns = [profile.columns[j] for j in profile.telling]
        values, overall = self._numbers(columns, rows), profile.overall[profile.telling]
        usual = np.vstack([profile.medians[:, profile.telling], overall[:, 2]])[labels[rows]]
        oddness = (
            np.nan_to_num(ratio(np.abs(values - usual), overall[:, 4] - overall[:, 0]))
            if len(rows)
            else values
        )
        return [
            OddRow(
                row,
                int(labels[at]),
                float(firmness[at]),
                tuple((columns[j], float(own[j])) for j in np.argsort(-odd, kind="stable")[:ODD_VALUES]),
            )
            for at, row, own, odd in zip(rows, named(self.answer.table, rows), values, oddness, strict=True)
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
        sign * axis, follows=tuple((columns[j].name, sign * float(correlations[j])) for j in closest)
    )
