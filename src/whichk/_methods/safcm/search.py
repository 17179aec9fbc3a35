"""Algorithm 2 of the paper: fuzzy c-means for c = 2 … c_max, and the c with the lowest index."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from whichk._arrays import Ints
from whichk._cluster.density_peaks import PERCENT, Seeding, measure_density
from whichk._cluster.fuzzy import TOLERANCE, choose_m, fuzzy_c_means
from whichk._cluster.kmeans import KMeans
from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Choice
from whichk._criteria.elbow import main_bend
from whichk._criteria.sweep import Sweep, are_few_kinds
from whichk._methods.drawing import draw_rows
from whichk._methods.safcm.ceilings import Ceiling, affinity_ceiling, square_root_ceiling
from whichk._methods.safcm.trials import ROUGH_TOLERANCE, Trials
from whichk._progress import stage
from whichk._rows.block import Rows
from whichk._rows.points import Points
from whichk._rows.representatives import representatives
from whichk._seeds import Seeds

# Fifty rows for each of a hundred clusters; the cost of the seeding grows with the square of this.
SAMPLE_ROWS = 5000
# Every c is tried while rows × c² stays under this, a few tenths of a second, and always up to the floor.
_EXHAUSTIVE_WORK, _EXHAUSTIVE_FLOOR = 4e6, 20
# Beyond that, c climbs by this factor, and the best rung's surroundings are bisected.
_RUNG = 1.2


@dataclass(frozen=True)
class Settings:
    percent: float = PERCENT
    index: str = "ren"
    seeding: Seeding | Literal["random"] = "peaks"
    m: float | Literal["auto"] = "auto"
    ceiling: Ceiling = "auto"


class Found(NamedTuple):
    c: int
    c_max: int
    trials: Trials
    bend: Choice | None = None  # of the k-means scatter, where that was looked at and has one
    is_exact: bool = False  # each cluster is one repeated row

    def partition_of(self, points: Points, all_rows: Rows | None = None) -> Partition:
        """The chosen fit, settled on these rows: the searched ones, or all of which they are a sample."""
        chosen = self.trials.fit(self.c)
        settled = fuzzy_c_means(points, chosen.centres, chosen.m, all_rows=all_rows)
        return replace(settled, n_iter=chosen.n_iter + settled.n_iter)


def draw_points(points: Points, limit: int | None, seeds: Seeds) -> tuple[Points, Ints]:
    """At most `limit` of the rows, and their positions."""
    if limit is None or len(points) <= limit:
        return points, np.arange(len(points))
    weights = None if (points.weights == 1).all() else points.weights
    rows, drawn_weights = draw_rows(len(points), weights, limit, seeds.stream("sample"))
    return Points(points.values[rows], drawn_weights), rows


def search(points: Points, settings: Settings, seeds: Seeds, ks: range | None = None) -> Found:
    """The answer is 1 where there is no second core, or no fit can be scored. `ks` replaces the ceiling."""
    trials, distinct = _prepare(points, settings, seeds), representatives(points, len(points))
    n_distinct = len(distinct)
    limit = ks or range(1, (settings.ceiling if isinstance(settings.ceiling, int) else n_distinct) + 1)
    if are_few_kinds(distinct.weights) and n_distinct in limit:
        trials.run(range(max(limit[0], 2), n_distinct + 1))
        return Found(n_distinct, n_distinct, trials, is_exact=True)

    c_max, bend = min(_ceiling(trials, settings.ceiling), n_distinct), None
    is_default = settings.seeding == "peaks" and settings.ceiling == "auto"
    if is_default and not points.is_sparse and len(limit) > 1:
        # Clusters that hold less than `percent` of the rows share peaks, and so do most in many dimensions.
        bend = main_bend(Sweep(distinct, KMeans(thorough=False), seeds))
        c_max = max(c_max, (bend and bend.k) or 1)
    allowed = range(limit[0], (limit[-1] if ks else min(limit[-1], c_max)) + 1)
    c = _search_within(trials, allowed, exhaustive=not is_default)
    return Found(1 if c_max == 1 and 1 in allowed else c, c_max, trials, bend)


def _prepare(points: Points, settings: Settings, seeds: Seeds) -> Trials:
    m = choose_m(points) if settings.m == "auto" else settings.m
    if settings.seeding == "random":
        return Trials(points, m, settings.index, "peaks", None, seeds)
    with stage("Finding dense rows"):
        density = measure_density(points, settings.percent)
    return Trials(points, m, settings.index, settings.seeding, density, seeds)


def _ceiling(trials: Trials, ceiling: Ceiling) -> int:
    if isinstance(ceiling, int):
        return ceiling
    if ceiling == "affinity":
        return max(affinity_ceiling(trials.points), 1)
    if ceiling == "sqrt" or trials.density is None:
        return square_root_ceiling(trials.points)
    return max(len(trials.density.cores(trials.seeding)), 1)


def _search_within(trials: Trials, allowed: range, exhaustive: bool) -> int:
    lowest, highest = max(allowed[0], 2), allowed[-1]
    affordable = max(_EXHAUSTIVE_FLOOR, int(math.sqrt(_EXHAUSTIVE_WORK / len(trials.points))))
    last = highest if exhaustive else min(highest, max(affordable, lowest))
    trials.run(range(lowest, last + 1), TOLERANCE)
    trials.run(_rungs(last, highest), ROUGH_TOLERANCE)
    return _close_in(trials, allowed) or allowed[0]


def _rungs(above: int, top: int) -> list[int]:
    rungs = [above]
    while rungs[-1] < top:
        rungs.append(min(max(int(rungs[-1] * _RUNG), rungs[-1] + 1), top))
    return rungs[1:]


def _close_in(trials: Trials, allowed: range) -> int | None:
    """Bisect the gaps on both sides of the best c, until its neighbours have been tried."""
    while (best := trials.best(allowed)) is not None:
        tried = [c for c in trials.partitions if c in allowed]
        below = max((c for c in tried if c < best), default=best)
        above = min((c for c in tried if c > best), default=best)
        untried = {(below + best) // 2, (best + above) // 2} - set(tried)
        if not untried:
            break
        trials.run(untried, ROUGH_TOLERANCE)
    return best
