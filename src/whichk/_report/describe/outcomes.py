"""Each cluster's rate or mean in the columns that had no say in it, and whether they differ beyond chance."""

from statistics import NormalDist

import numpy as np

from whichk._arrays import Floats
from whichk._labelling.tally import Tally, ratio
from whichk._report.describe.categories import is_timeline
from whichk._report.evidence import ColumnUse, CrossTable, Outcome

UPPER = 0.975  # of a 95% interval
FALSE_ALARMS = 0.01  # the chance that an unrelated column is said to differ
NOTICEABLE = (
    0.1  # of the overall rate, mean or deviation: among millions of rows, any difference is beyond chance
)


def of_numbers(column: ColumnUse, totals: Tally, j: int) -> Outcome:
    """A column of 0 and 1, which alone has this variance, is a rate."""
    weights, means, scatter, squares = (
        each[:, [j]] for each in (totals.weights, totals.means, totals.scatter, totals.squared_weights)
    )
    variances = ratio(scatter, weights)
    is_rate = np.allclose(variances, means * (1 - means), rtol=1e-9, atol=1e-15) and not column.unit
    return _outcome(column, ("1" if is_rate else "",), weights, squares, means, variances, True)


def of_categories(table: CrossTable) -> Outcome:
    weights, squares = (each.sum(axis=1, keepdims=True) for each in (table.weights, table.squared_weights))
    rates, column, levels = ratio(table.weights, weights), table.column, table.levels
    if is_timeline(table):
        years = np.array([int(level[:4]) + (int(level[5:7] or 1) - 1) / 12 for level in levels])
        means = rates @ years[:, None]
        variances = (rates * np.square(years - means)).sum(axis=1, keepdims=True)
        return _outcome(column, ("",), weights, squares, means, variances, True)
    if len(levels) == 2:
        first = int(table.weights.sum(axis=0).argmin()) if table.yes is None else table.yes
        levels, rates = (levels[first], levels[1 - first]), rates[:, [first, 1 - first]]
    return _outcome(column, levels, weights, squares, rates, rates * (1 - rates), table.yes is not None)


@np.errstate(all="ignore")  # what is undefined becomes NaN
def _outcome(
    column: ColumnUse,
    levels: tuple[str, ...],
    weights: Floats,
    squared_weights: Floats,
    means: Floats,
    variances: Floats,
    is_plain: bool,
) -> Outcome:
    """Unequal weights make a cluster count for fewer rows (Kish 1965)."""
    sizes, parts = weights**2 / squared_weights, weights / weights.sum()
    overall = (parts * means).sum(axis=0)
    between = (parts * np.square(means - overall)).sum(axis=0)
    total = between + (parts * variances).sum(axis=0)
    means = np.where(weights > 0, means, np.nan)
    if levels[0]:
        lows, highs = _wilson(means, sizes)
        # Twice the Kullback-Leibler divergence: the likelihood ratio holds for rare values, as a z-score does not.
        pairs = (means, overall), (1 - means, 1 - overall)
        surprise = 2 * sum(np.where(own > 0, own * np.log(own / usual), 0) for own, usual in pairs)
        scale = np.minimum(overall, 1 - overall)
    else:
        from scipy.special import stdtrit

        margins = stdtrit(sizes - 1, UPPER) * np.sqrt(variances / (sizes - 1))
        lows, highs = means - margins, means + margins
        surprise = np.square(means - overall) / np.maximum(variances, total)
        scale = np.minimum(np.sqrt(total), np.abs(overall))
    beyond_chance = surprise * sizes / (1 - parts) > NormalDist().inv_cdf(FALSE_ALARMS / 2 / means.size) ** 2
    differs = (beyond_chance & (np.abs(means - overall) > NOTICEABLE * scale) & (parts < 1)).any(axis=0)
    has_lift = (overall > 0) & ~(means < 0).any() & (bool(levels[0]) or column.role != "date")
    lifts, effects = np.where(has_lift, means / overall, np.nan), np.where(differs, between / total, 0.0)
    order = np.arange(len(levels)) if len(levels) <= 2 else np.lexsort((-between / total, ~differs))
    return Outcome(
        column,
        tuple(levels[j] for j in order),
        means[:, order],
        lows[:, order],
        highs[:, order],
        lifts[:, order],
        overall[order],
        float(effects.max()),
        is_plain,
    )


def _wilson(rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The score interval of Wilson (1927), which has width at 0% and 100% too."""
    pull = NormalDist().inv_cdf(UPPER) ** 2 / sizes
    centres, margins = rates + pull / 2, np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
    lows, highs = (centres - margins) / (1 + pull), (centres + margins) / (1 + pull)
    return np.where(rates == 0, 0.0, lows), np.where(rates == 1, 1.0, highs)
