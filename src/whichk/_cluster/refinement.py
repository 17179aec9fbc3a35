"""Carries k-means or fuzzy c-means from a sample to all rows, with every k advancing in the same pass."""

from dataclasses import replace
from functools import partial

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.fuzzy import MAX_ITER, accelerated_solver, fuzzy_partition, fuzzy_totals
from whichk._cluster.iterate import Solver, Totals, solve_together
from whichk._cluster.kmeans import hard_partition
from whichk._cluster.lloyd import HardFit, hard_step, lloyd_solver, nearest
from whichk._cluster.partition import Partition
from whichk._rows.block import Rows
from whichk._rows.points import Points

# A fit stops once a step saves less than this share of its objective, times the number of fits, with which the
# cost of a pass grows. Clusters that are really there have settled by then. One that was cut in two would turn for
# hundreds of passes more, and save about as much again in all.
_TOLERANCE, _LOOSEST = 4e-5, 1e-3

Means = tuple[Floats, Floats, Floats]  # the clusters' means, sizes, and scatter about those means


def refined(rows: Rows, sample: Points, starts: dict[int, Partition]) -> dict[int, Partition]:
    """The centres and totals are then those of all `rows`, and the labels those of the sample."""
    m, tolerance = next(iter(starts.values())).m, min(_TOLERANCE * len(starts), _LOOSEST)
    centres = [start.centres for start in starts.values()]
    if m == 1:
        return dict(zip(starts, _hard(rows, sample, centres, tolerance), strict=True))
    solvers = [accelerated_solver(start, MAX_ITER, tolerance**0.5) for start in centres]
    fits = solve_together(rows, partial(fuzzy_totals, m), solvers)
    hardened = _hard(rows, sample, [fit.centres for fit in fits], np.inf)
    return {
        k: replace(fuzzy_partition(sample, fit, m), hard=hard)
        for k, fit, hard in zip(starts, fits, hardened, strict=True)
    }


def _hard(rows: Rows, sample: Points, starts: list[Floats], tolerance: float) -> list[Partition]:
    fits = solve_together(rows, hard_step, [_to_means(start, tolerance) for start in starts])
    return [
        hard_partition(HardFit(means, nearest(sample.values, means).labels, sizes, scatter, scatter.sum()))
        for means, sizes, scatter in fits
    ]


def _to_means(start: Floats, tolerance: float) -> Solver[Means]:
    """Lloyd's steps. The last one needs no pass, as the totals give the scatter about the means exactly."""
    solver = lloyd_solver(start)
    centres = next(solver)
    while True:
        totals = yield centres
        means, savings = _means(centres, totals)
        found = means, totals.sizes, np.maximum(totals.scatter - savings, 0)
        if not savings.sum() > tolerance * totals.objective:
            return found
        try:
            centres = solver.send(totals)
        except StopIteration:
            return found


def _means(centres: Floats, totals: Totals) -> tuple[Floats, Floats]:
    """Also what moving each centre to its mean saves."""
    sizes = totals.sizes[:, None]
    means = np.divide(totals.sums, sizes, out=centres.copy(), where=sizes > 0)
    return means, totals.sizes * np.square(means - centres).sum(axis=1)
