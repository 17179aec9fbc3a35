"""The rows that choose k, drawn from the whole input. They are the same rows wherever it lives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints, kernel_form, no_rows
from whichk._errors import DataError
from whichk._preprocessing.options import Scale
from whichk._preprocessing.scaling import Layout, Preparation
from whichk._preprocessing.store import AllRows, Batch, Store
from whichk._rows.points import Points
from whichk._seeds import Seeds


@dataclass(frozen=True, eq=False)
class Sample:
    """What a method is given: all usable rows, or a random part of them, in their original order."""

    positions: Ints  # in the input
    measured: Floats  # in the user's units, with gaps filled: `Recipe.measure`
    points: Points  # `prepare(measured)`, with the weights
    scaling: Preparation
    layout: Layout
    scale: Scale  # only under "auto" may a method scale the columns in another way
    total_weight: float = 0.0  # of all usable rows
    gaps: Bools | None = None  # which cells of `measured` were filled; None if none was
    all_rows: AllRows | None = None  # to be iterated on, from the start that the sample gives
    far: Ints = field(default_factory=no_rows)  # rows that were drawn, but taken out
    excludes: Callable[[Floats], Bools] | None = None  # which prepared rows are as far as those

    @property
    def prepare(self) -> Callable[[Floats], Floats]:
        """From measured rows to points. It holds no row itself."""
        if self.points.metric == "precomputed" and len(self.positions) < self.measured.shape[1]:
            return partial(np.take, indices=self.positions, axis=1)  # the distances to the sampled rows alone
        return self.scaling

    def without(self, far: Bools, excludes: Callable[[Floats], Bools] | None) -> "Sample":
        fenced = replace(self, all_rows=self.all_rows and self.all_rows.without(excludes), excludes=excludes)
        if not far.any():
            return fenced
        kept = np.flatnonzero(~far)
        positions, measured, points = self.positions[kept], self.measured[kept], self.points.take(kept)
        gaps = None if self.gaps is None else self.gaps[kept]
        return replace(
            fenced, positions=positions, measured=measured, points=points, gaps=gaps, far=self.positions[far]
        )


def draw_sample(store: Store, limit: int | None, scale: Scale, seeds: Seeds) -> Sample:
    """At most `limit` usable rows."""
    if store.table.weights is None:
        rows, weights = draw_rows(store.n_rows, None, limit, seeds.stream("sample"))
        whole_weight = float(store.n_rows)
    else:
        entries = store.map(partial(_enter_batch, limit, seeds), "Weighing the rows")
        lottery = reduce(partial(_merged, limit), entries) if limit else _joined(entries)
        (rows, weights), whole_weight = _winners(lottery, limit), lottery.total_weight
    measured, usable, gaps = store.measure(rows)
    total_weight = float(whole_weight * weights[usable].sum() / weights.sum()) if len(rows) else 0.0
    if not usable.all():
        rows, weights, measured = rows[usable], weights[usable], measured[usable]
        gaps = None if gaps is None else gaps[usable]
    if len(rows) < 2:
        raise DataError(
            f"Clustering needs 2 rows or more, and {len(rows)} can be used: the others have a weight of 0 or "
            "mostly gaps. Leave out the columns with the most gaps (--ignore / ignore=)."
        )
    if store.table.has_survey_weights:
        weights, total_weight = weights / weights.mean(), float(store.n_rows)
    recipe = store.table.recipe
    is_part = recipe.metric == "precomputed" and len(rows) < store.n_rows
    points = Points(
        measured.take(rows, axis=1) if is_part else recipe.steps(measured), weights, recipe.metric
    )
    return Sample(rows, measured, points, recipe.steps, recipe.layout, scale, total_weight, gaps)


def foreseen_rows(n_rows: int, limits: Iterable[int | None], seeds: Seeds) -> Ints:
    """The rows of the samples of these sizes, unless they are weighted."""
    drawn = [draw_rows(n_rows, None, limit, seeds.stream("sample"))[0] for limit in set(limits)]
    return np.unique(np.concatenate(drawn))


def draw_rows(
    n_rows: int, weights: Floats | None, limit: int | None, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """The positions of at most `limit` rows, in order, and the weights that make them stand for all."""
    if weights is not None:
        return _winners(_enter(weights, 0, limit, rng), limit)
    whole = limit is None or n_rows <= limit
    rows = np.arange(n_rows) if whole else np.sort(rng.choice(n_rows, limit, replace=False, shuffle=False))
    return rows, np.ones(len(rows))


class _Lottery(NamedTuple):
    """Priority sampling (Duffield, Lund and Thorup 2007), under which a heavy row is never missed."""

    rows: Ints  # those that may still be drawn, and one more
    weights: Floats
    priorities: Floats
    n_entered: int
    total_weight: float


def _enter_batch(limit: int | None, seeds: Seeds, batch: Batch) -> _Lottery:
    rng = seeds.stream("sample")
    rng.bit_generator.advance(batch.start)  # type: ignore[attr-defined]  # a row's luck goes by its position
    return _enter(batch.weights, batch.start, limit, rng)


def _enter(weights: Floats, start: int, limit: int | None, rng: np.random.Generator) -> _Lottery:
    priorities, rows = weights / (1 - rng.random(len(weights))), np.flatnonzero(weights > 0)
    entered = _Lottery(start + rows, weights[rows], priorities[rows], len(rows), float(weights.sum()))
    return _shortlisted(entered, limit)


def _joined(lotteries: Iterable[_Lottery]) -> _Lottery:
    rows, weights, priorities, counts, totals = zip(*lotteries, strict=True)
    return _Lottery(
        np.concatenate(rows), np.concatenate(weights), np.concatenate(priorities), sum(counts), sum(totals)
    )


def _merged(limit: int, first: _Lottery, second: _Lottery) -> _Lottery:
    return _shortlisted(_joined([first, second]), limit)


def _shortlisted(lottery: _Lottery, limit: int | None) -> _Lottery:
    rows, weights, priorities, n_entered, total_weight = lottery
    if limit is None or len(rows) <= limit:
        return lottery
    kept = priorities >= np.partition(priorities, -limit - 1)[-limit - 1]
    return _Lottery(rows[kept], weights[kept], priorities[kept], n_entered, total_weight)


def _winners(lottery: _Lottery, limit: int | None) -> tuple[Ints, Floats]:
    rows, weights, priorities, n_entered, _ = lottery
    if limit is None or n_entered <= limit:
        return rows, kernel_form(weights)
    threshold = priorities.min()
    won = priorities > threshold
    return rows[won], np.maximum(weights[won], threshold) * (limit / n_entered)
