"""How clusters differ in the columns of numbers. All is by rank, so skew and stray values cannot mislead."""

from functools import partial
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._labelling.tally import Tally, number_columns, ratio
from whichk._preprocessing.table import Table
from whichk._report.describe.traits import Variable
from whichk._report.evidence import ColumnUse, Medians, Profile, Share, Trait

MAX_COLUMNS = 500  # of a wider table, those that differ most between clusters are described
ROUNDING = 1e-10  # of a running sum of weights
SLACK = 5e-6  # of a run's weight: less than any one of its rows has
QUARTILES = np.array([0.25, 0.5, 0.75])
OVERALL = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class _Sorted(NamedTuple):
    """One column without its gaps, in rising order."""

    values: Floats
    weights: Floats
    groups: Ints


def most_telling(table: Table, totals: Tally, hidden: list[int]) -> Ints:
    """Among `number_columns`: outcomes, then by the variance between clusters, where small ones count in full."""
    centre = ratio((totals.weights * totals.means).sum(axis=0), totals.weights.sum(axis=0))
    between = (np.square(totals.means - centre) * (totals.weights > 0)).mean(axis=0)
    explained = ratio(between, between + ratio(totals.scatter.sum(axis=0), totals.weights.sum(axis=0)))
    ranks = [("outcome", "used", "ignored").index(table.columns[j].role) for j in number_columns(table)]
    order = np.lexsort((-explained, np.array(ranks)))
    return np.sort(order[~np.isin(number_columns(table), hidden)[order]][:MAX_COLUMNS])


def describe_numbers(
    table: Table,
    uses: dict[str, ColumnUse],
    kept: Ints,
    totals: Tally,
    rows: Ints,
    labels: Ints,
    weights: Floats,
    compared: Ints,
) -> tuple[Profile, list[Variable]]:
    """The `kept` columns, with ranks from these rows. The used ones are variables, with values at `compared`."""
    k, positions = len(totals.sizes), np.array(number_columns(table), np.int64)[kept].tolist()
    columns, variables = tuple(uses[table.columns[j].name] for j in positions), []
    quartiles, overall = np.full((k, len(kept), 3), np.nan), np.full((len(kept), 5), np.nan)
    ranks, nonzero = np.full((k, len(kept)), 0.5), np.full((k + 1, len(kept)), np.nan)
    for j, strided in enumerate(table.cells.numbers(positions, rows).T if positions else ()):
        known = np.flatnonzero(np.isfinite(values := np.ascontiguousarray(strided)))
        if not len(order := known[np.argsort(values[known])]):
            continue
        column = _Sorted(values[order], weights[order], labels[order])
        masses = np.bincount(column.groups, column.weights, k).astype(np.float64)
        overall[j], quartiles[:, j] = (
            _overall(column.values, column.weights, OVERALL),
            _by_group(column, masses),
        )
        if column.values[0] >= 0:
            above = np.bincount(column.groups, column.weights * (column.values > 0), k)
            nonzero[:, j] = np.r_[above, above.sum()] / np.r_[np.where(masses, masses, np.nan), masses.sum()]
        centred = np.zeros(len(rows))
        centred[order], ties = _centred_ranks(column)
        shifts, widths = _against_others(column, centred[order], k)
        ranks[:, j] = 0.5 + shifts / 2
        # Rows that all have a column's commonest value, such as 0, are not in its middle.
        is_inner = (overall[j, 0] < quartiles[:, j, 0]) & (quartiles[:, j, 2] < overall[j, -1])
        if columns[j].used:
            figures = partial(_with_figures, column, quartiles[:, j], overall[j])
            widths = np.where(is_inner | (widths > 1), widths, 1.0)
            variables.append(Variable(columns[j], shifts, ties, widths, centred[compared], figures))
    has_values = totals.weights[:, kept] > 0
    order = np.argsort(-np.square(ranks - 0.5).sum(axis=0), kind="stable")
    profile = Profile(
        columns,
        np.where(has_values, totals.means[:, kept], np.nan),
        np.where(has_values, np.sqrt(ratio(totals.scatter, totals.weights)[:, kept]), np.nan),
        quartiles,
        ranks,
        overall,
        nonzero,
        np.array([j for j in order if columns[j].used], np.int64),
    )
    return profile, variables


def _quantiles(values: Floats, weights: Floats, totals: Floats, shares: Floats) -> Floats:
    """Of consecutive sorted runs with these total weights. A quantile between two values is their mean."""
    running, slack = np.cumsum(weights), np.minimum(ROUNDING * totals.sum(), SLACK * totals[:, None])
    targets = (np.cumsum(totals) - totals)[:, None] + totals[:, None] * shares
    below, above = (values.take(np.searchsorted(running, targets + s), mode="clip") for s in (-slack, slack))
    return np.where(totals[:, None] > 0, below / 2 + above / 2, np.nan)


def _overall(values: Floats, weights: Floats, shares: Floats) -> Floats:
    found: Floats = _quantiles(values, weights, weights.sum(keepdims=True), shares)[0]
    return found


def _by_group(column: _Sorted, masses: Floats) -> Floats:
    order = np.argsort(column.groups.astype(np.min_scalar_type(len(masses))), kind="stable")
    return _quantiles(column.values[order], column.weights[order], masses, QUARTILES)


def _centred_ranks(column: _Sorted) -> tuple[Floats, float]:
    """From -1/2 to 1/2; and the chance that two rows tie."""
    runs = np.cumsum(np.r_[False, column.values[1:] != column.values[:-1]])
    tied = np.bincount(runs, column.weights / column.weights.sum())
    return (np.cumsum(tied) - tied / 2 - 0.5)[runs], float(tied @ tied)


def _against_others(column: _Sorted, centred: Floats, k: int) -> tuple[Floats, Floats]:
    """Each cluster's rank-biserial correlation with the other rows, and its ranks' spread over theirs."""
    weights = column.weights / column.weights.sum()
    share, first, second = (
        np.bincount(column.groups, terms, k) for terms in (weights, weights * centred, weights * centred**2)
    )
    rest = np.where(share < 1 - 1e-12, 1 - share, 0.0)
    own = ratio(second, share) - ratio(first, share) ** 2
    others = ratio(weights @ centred**2 - second, rest) - ratio(first, rest) ** 2
    tiny = 1e-9  # where neither varies, the ratio is 1
    widths = np.sqrt((np.abs(own) + tiny) / (np.abs(others) + tiny))
    return 2 * ratio(first, share * rest), np.where(share * rest > 0, widths, 1.0)


def _with_figures(column: _Sorted, quartiles: Floats, overall: Floats, cluster: int, trait: Trait) -> Trait:
    """Medians tell little where one is 0, where they are equal, or of a scale in words. Then a share is added."""
    values, (low, median, high) = column.values, quartiles[cluster].tolist()
    inside = column.weights * (column.groups == cluster)
    outside = column.weights - inside
    others = float(_overall(values, outside, QUARTILES)[1])
    trait = trait._replace(
        medians=Medians(median, others, (low, high), (float(overall[0]), float(overall[-1])))
    )
    sign = {"high": 1, "low": -1}.get(trait.kind, 0)
    has_zero, medians_tell = values[0] == 0 == min(median, others), sign * (median - others) > 0
    if not sign or (medians_tell and not has_zero and not trait.column.answers):
        return trait
    cuts = np.flatnonzero(values[1:] != values[:-1])
    below = np.cumsum([inside, outside], axis=1)
    own, rest = below[:, cuts] / below[:, -1:] if sign < 0 else 1 - below[:, cuts] / below[:, -1:]
    best = int((own - rest).argmax())
    if has_zero and own[0] - rest[0] >= (own[best] - rest[best]) / 2:
        best, trait = 0, trait._replace(is_flag=True)
    elif has_zero and medians_tell:  # it is the amounts that differ
        return trait
    return trait._replace(share=Share(float(own[best]), float(rest[best]), float(values[cuts[best]])))
