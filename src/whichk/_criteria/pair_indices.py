"""Indices of the distances between pairs of rows. Rows labelled -1 take no part in them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Criterion, CurveMaker, Scores, highest, lowest
from whichk._criteria.fuzzy_indices import memberships_of
from whichk._criteria.pair_totals import Extra, PairTotals, pair_totals
from whichk._criteria.sweep import Sweep
from whichk._rows.points import Points

# Two sums of the same distances, added in different orders, agree to about this share.
_ROUNDING = 1e-12
EXTRAS = {"dunn": Extra.EXTREMES, "c_index": Extra.RANKS, "point_biserial": Extra.SQUARES}


def row_silhouettes(points: Points, labels: Ints) -> Floats:
    """Each row's silhouette width: NaN for label -1, and everywhere if there are under two clusters."""
    return pair_totals(points, [labels])[0].silhouettes


def silhouette(totals: PairTotals, weights: Floats) -> float:
    """The mean silhouette width."""
    counted = np.where(np.isnan(totals.silhouettes), 0.0, weights)
    if not counted.any():
        return math.nan
    return float(np.nansum(totals.silhouettes * counted) / counted.sum())


def fuzzy_silhouette(totals: PairTotals, weights: Floats, memberships: Floats, alpha: float = 1.0) -> float:
    """The mean width, with each row weighted by the lead of its first membership over its second."""
    if memberships.shape[1] < 2:
        return math.nan
    second, first = np.sort(memberships, axis=1)[:, -2:].T
    return silhouette(totals, weights * (first - second) ** alpha)


def dunn(totals: PairTotals) -> float:
    """The least distance between clusters over the greatest within one."""
    if totals.widest_within == 0:
        return math.inf if totals.closest_between > 0 else math.nan
    return totals.closest_between / totals.widest_within


def c_index(totals: PairTotals) -> float:
    """Where the summed distance within clusters lies, from the least possible (0) to the most (1)."""
    excess, span = totals.within - totals.least_within, totals.most_within - totals.least_within
    if not span > _ROUNDING * totals.total:
        return math.nan
    return 0.0 if excess <= _ROUNDING * totals.within else min(excess / span, 1.0)


def point_biserial(totals: PairTotals) -> float:
    """The correlation between the distance of a pair and its lying in different clusters."""
    mean, mean_square = totals.total / totals.n_pairs, totals.squares / totals.n_pairs
    variance, share_within = mean_square - mean**2, totals.n_within / totals.n_pairs
    if not (variance > _ROUNDING * mean_square and 0 < share_within < 1):
        return math.nan
    covariance = share_within * mean - totals.within / totals.n_pairs
    return covariance / math.sqrt(variance * share_within * (1 - share_within))


def _shared_totals(sweep: Sweep, ks: Sequence[int], needed: Extra) -> dict[int, PairTotals]:
    """The totals of each sound partition. A pass also gathers what the other criteria of this run need."""
    known: dict[int, tuple[Extra, PairTotals]] = sweep.shared("pair totals", dict)
    sound = {k: partition for k, partition in sweep.partitions(ks).items() if not partition.flaw}
    missing = [k for k in sound if k not in known or needed not in known[k][0]]
    names: frozenset[str] = sweep.shared("criteria", frozenset)
    for name in names:
        needed |= EXTRAS.get(name, Extra.NONE)
    found = pair_totals(sweep.points, [sound[k].labels for k in missing], needed)
    known |= {k: (needed, totals) for k, totals in zip(missing, found, strict=True)}
    return {k: known[k][1] for k in sound}


def _curve(score: Callable[[PairTotals, Points, Partition], float], needed: Extra = Extra.NONE) -> CurveMaker:
    def curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
        found = _shared_totals(sweep, ks, needed)
        return Scores({k: score(found[k], sweep.points, sweep[k]) if k in found else math.nan for k in ks})

    return curve


def _plain_curve(index: Callable[[PairTotals], float]) -> CurveMaker:
    return _curve(lambda totals, *_: index(totals), EXTRAS[index.__name__])


def _fuzzy_silhouette_of(totals: PairTotals, points: Points, partition: Partition) -> float:
    return fuzzy_silhouette(totals, points.weights, memberships_of(points, partition))


def _dunn_curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    # Clusters of identical rows that lie apart score infinity: the best there is, not an undefined value.
    values = _plain_curve(dunn)(sweep, ks).values
    perfect = math.inf in values.values()
    return Scores(values, merit={k: float(value == math.inf) for k, value in values.items() if perfect})


SILHOUETTE = Criterion(
    "silhouette",
    _curve(lambda totals, points, _: silhouette(totals, points.weights)),
    highest,
    source="Rousseeuw (1987), J. Computational and Applied Mathematics 20",
    rule="highest",
    quantity="Mean silhouette width",
    needs="pairs",
    takes_distances=True,
)
FUZZY_SILHOUETTE = Criterion(
    "fuzzy_silhouette",
    _curve(_fuzzy_silhouette_of),
    highest,
    source="Campello and Hruschka (2006), Fuzzy Sets and Systems 157(21)",
    rule="highest",
    quantity="Fuzzy silhouette",
    needs="pairs",
    clusterer="fuzzy",
)
DUNN = Criterion(
    "dunn",
    _dunn_curve,
    highest,
    source="Dunn (1974), J. Cybernetics 4(1)",
    rule="highest",
    quantity="Dunn index",
    needs="pairs",
    takes_distances=True,
)
C_INDEX = Criterion(
    "c_index",
    _plain_curve(c_index),
    lowest,
    source="Hubert and Levin (1976), Psychological Bulletin 83(6)",
    rule="lowest",
    quantity="C-index",
    needs="pairs",
    takes_distances=True,
)
POINT_BISERIAL = Criterion(
    "point_biserial",
    _plain_curve(point_biserial),
    highest,
    source="Milligan (1981), Psychometrika 46(2)",
    rule="highest",
    quantity="Point-biserial correlation",
    needs="pairs",
    takes_distances=True,
)
