"""How clusters differ in the columns of numbers. All is by rank, so skew and stray values cannot mislead."""

from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._labelling.tally import Tally, number_columns, ratio
from whichk._preprocessing.table import Table
from whichk._report.describe.rows import column_use, stratified
from whichk._report.evidence import Profile, Trait

MAX_COLUMNS = 500  # of a wider table, those that differ most between clusters are described
MAX_ROWS, ROWS_PER_CLUSTER = 50_000, 50
MAX_TRAITS, ENOUGH_TRAITS = 5, 2  # lying in the middle is only mentioned where there is little else
LARGE = 0.5  # a row of the cluster is above (or below) another 3 times in 4: about one standard deviation
NARROW = 0.55  # the spread of ranks, against the other rows': the middle 80% of one hump has 0.5
ROUNDING = 1e-10  # of a running sum of weights
QUARTILES = np.array([0.25, 0.5, 0.75])
OVERALL = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class _Sorted(NamedTuple):
    """One column without its gaps, in rising order. Group 0 is the rows in no cluster."""

    values: Floats
    weights: Floats
    groups: Ints


def describe_numbers(
    table: Table, rows: Ints | None, labels: Ints, totals: Tally, cells: int
) -> tuple[Profile, list[tuple[Trait, ...]]]:
    """The profile and each cluster's traits. Ranks come from a sample of about `cells` cells."""
    k, positions = len(totals.sizes), np.array(number_columns(table), dtype=np.int64)
    used = np.array([table.columns[j].role == "used" for j in positions], dtype=bool)
    kept = np.sort(np.lexsort((-_explained(totals), ~used))[:MAX_COLUMNS])
    drawn, weights = stratified(labels, k, min(MAX_ROWS, cells // max(len(kept), 1)), ROWS_PER_CLUSTER)
    where = drawn if rows is None else rows[drawn]
    if table.weights is not None:
        weights = weights * table.weights[where]
    values = table.cells.numbers(positions[kept].tolist(), where).T if len(kept) else np.empty((0, 0))
    groups = labels[drawn] + 1
    columns = [_sorted(np.ascontiguousarray(column), weights, groups) for column in values]

    quartiles, overall = np.full((k, len(kept), 3), np.nan), np.full((len(kept), 5), np.nan)
    ranks, widths = np.full((k, len(kept)), 0.5), np.ones((k, len(kept)))
    for j, column in enumerate(columns):
        if len(column.values):
            overall[j] = _overall(column.values, column.weights, OVERALL)
            quartiles[:, j] = _by_group(column, k)[1:]
            ranks[:, j], widths[:, j] = _against_others(column, k)
    has_values = totals.weights[:, kept] > 0
    order = np.argsort(-np.square(ranks - 0.5).sum(axis=0), kind="stable")
    profile = Profile(
        tuple(column_use(table.columns[j]) for j in positions[kept]),
        np.where(has_values, totals.means[:, kept], np.nan),
        np.where(has_values, np.sqrt(ratio(totals.scatter, totals.weights)[:, kept]), np.nan),
        quartiles,
        ranks,
        overall,
        order[used[kept][order]],
        len(drawn) if len(drawn) < totals.n_rows else None,
    )
    sizes = np.bincount(groups, minlength=k + 1)[1:]
    return profile, [_traits(profile, c, widths[c], columns, sizes[c], len(drawn)) for c in range(k)]


def _explained(totals: Tally) -> Floats:
    """For each column, the variance between clusters over that within; small clusters count in full."""
    centre = ratio((totals.weights * totals.means).sum(axis=0), totals.weights.sum(axis=0))
    between = (np.square(totals.means - centre) * (totals.weights > 0)).mean(axis=0)
    return ratio(between, between + ratio(totals.scatter.sum(axis=0), totals.weights.sum(axis=0)))


def _sorted(values: Floats, weights: Floats, groups: Ints) -> _Sorted:
    known = np.flatnonzero(np.isfinite(values) & (weights > 0))
    order = known[np.argsort(values[known])]
    return _Sorted(values[order], weights[order], groups[order])


def _quantiles(values: Floats, weights: Floats, totals: Floats, shares: Floats) -> Floats:
    """Of consecutive sorted runs with these total weights. A quantile between two values is their mean."""
    running, slack = np.cumsum(weights), np.minimum(ROUNDING * totals.sum(), totals[:, None] / MAX_ROWS / 4)
    targets = (np.cumsum(totals) - totals)[:, None] + totals[:, None] * shares
    below, above = (values.take(np.searchsorted(running, targets + s), mode="clip") for s in (-slack, slack))
    return np.where(totals[:, None] > 0, below / 2 + above / 2, np.nan)


def _overall(values: Floats, weights: Floats, shares: Floats) -> Floats:
    found: Floats = _quantiles(values, weights, weights.sum(keepdims=True), shares)[0]
    return found


def _by_group(column: _Sorted, k: int) -> Floats:
    order = np.argsort(column.groups.astype(np.min_scalar_type(k)), kind="stable")
    totals = np.bincount(column.groups, column.weights, k + 1).astype(np.float64)
    return _quantiles(column.values[order], column.weights[order], totals, QUARTILES)


def _against_others(column: _Sorted, k: int) -> tuple[Floats, Floats]:
    """Each cluster's Mann-Whitney chance of being above the other rows, and its ranks' spread over theirs."""
    weights = column.weights / column.weights.sum()
    ties = np.cumsum(np.r_[False, column.values[1:] != column.values[:-1]])
    tied = np.bincount(ties, weights)
    centred = (np.cumsum(tied) - tied / 2 - 0.5)[ties]
    share, first, second = (
        np.bincount(column.groups, terms, k + 1)[1:]
        for terms in (weights, weights * centred, weights * centred**2)
    )
    rest = np.where(share < 1 - 1e-12, 1 - share, 0.0)
    own = ratio(second, share) - ratio(first, share) ** 2
    others = ratio(weights @ centred**2 - second, rest) - ratio(first, rest) ** 2
    tiny = 1e-9  # where neither varies, the ratio is 1
    return 0.5 + ratio(first, share * rest), np.sqrt((own + tiny) / (others + tiny))


def _traits(
    profile: Profile, cluster: int, widths: Floats, columns: list[_Sorted], size: int, n_rows: int
) -> tuple[Trait, ...]:
    if not 0 < size < n_rows:
        return ()
    telling = profile.telling
    shifts = 2 * profile.ranks[cluster] - 1
    # Among many columns, a small cluster is far out in some by chance alone.
    chance = np.sqrt(2 * np.log(max(len(telling), 1)) * (1 / size + 1 / (n_rows - size)) / 3)
    shifted = np.abs(shifts) >= max(LARGE, min(chance, 0.99))
    narrowness = 1 - np.minimum(widths, 1 / widths)
    # Rows that all have a column's commonest value, such as 0, are not in its middle.
    quartiles, overall = profile.quartiles[cluster], profile.overall
    inner = (overall[:, 0] < quartiles[:, 0]) & (quartiles[:, 2] < overall[:, -1])
    shaped = (narrowness >= max(1 - NARROW, chance)) & (np.abs(shifts) < LARGE) & (inner | (widths > 1))
    strengths = np.where(shifted, np.abs(shifts), np.where(shaped, LARGE * narrowness, 0.0))
    traits: list[Trait] = []
    for j in telling[np.argsort(-strengths[telling], kind="stable")][:MAX_TRAITS]:
        if not strengths[j] or (not shifted[j] and len(traits) >= ENOUGH_TRAITS):
            break
        values, weights, groups = columns[j]
        rest = groups != cluster + 1
        if not rest.any():  # the other rows have only gaps here, or no weight
            continue
        if (in_clusters := rest & (groups > 0)).any():  # so that two clusters quote each other's medians
            rest = in_clusters
        others = float(_overall(values[rest], weights[rest], QUARTILES)[1])
        low, median, high = profile.quartiles[cluster, j].tolist()
        usual = float(profile.overall[j, 0]), float(profile.overall[j, -1])
        trait = Trait(
            profile.columns[j], "high" if shifts[j] > 0 else "low", median, (low, high), others, usual
        )
        if not shifted[j]:
            traits.append(trait._replace(kind="middle" if widths[j] < 1 else "spread"))
        elif (median - others) * shifts[j] > 0:  # equal medians, as among many zeros, would tell nothing
            traits.append(trait)
    return tuple(traits)
