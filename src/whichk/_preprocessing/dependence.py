"""What the columns of few values say of one another: whether categories depend, or the table is in long format."""

from functools import cache
from itertools import permutations
from statistics import NormalDist

import numpy as np

from whichk._arrays import Ints
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import Cells, RowChoice
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.scaling import FEWEST_DEPENDENT
from whichk._preprocessing.table import Column

_ROWS = 2000
# Two categories depend if chance gives any of a column's partners such a χ² this seldom, and if Cramér's V is
# no mere trace (Cohen's 0.1 is small, and 0.3 medium).
# The second rate is for tables too small to show several at the first.
_FALSE_ALARMS, _LEAST_V = (0.005, 0.05), 0.15
# From this V on, one all but renames or subdivides the other, as a city does a state; unless so many do.
_NESTED_V, _FEWEST_NESTED = 0.9, 6
# In long format nearly every pair of a subject and a variable stands once, and most pairs do stand.
_UNIQUE_PAIRS, _FILLED_PAIRS, _FEWEST_SUBJECTS = 0.98, 0.7, 8
_MOST_COLUMNS = 6


def dependent(codes: Ints) -> Ints:
    """The columns that depend on some other. `codes` are rows × categories, with -1 for a gap."""
    codes = codes[:: 1 + len(codes) // _ROWS]
    levels = [np.unique(column[column >= 0]) for column in codes.T]
    present = np.hstack([column[:, None] == own for column, own in zip(codes.T, levels, strict=True)])
    sizes = np.array([len(own) for own in levels])
    firsts, counts = sizes.cumsum() - sizes, present.T.astype(np.float32) @ present

    def by_pair(values: Ints) -> Ints:
        return np.add.reduceat(np.add.reduceat(values, firsts), firsts, axis=1)

    # Of the rows that have both.
    margins, totals = np.add.reduceat(counts, firsts, axis=1).repeat(sizes, axis=1), by_pair(counts)
    expected = margins * margins.T / np.maximum(totals, 1).repeat(sizes, 0).repeat(sizes, 1)
    # Two rare levels that meet once are no evidence.
    chi_squares, freedom = (
        by_pair((counts - expected) ** 2 / np.maximum(expected, 1)),
        np.outer(sizes - 1, sizes - 1),
    )
    most = np.maximum(totals * (np.minimum.outer(sizes, sizes) - 1), 1)
    ninth = 2 / 9 / np.maximum(freedom, 1)
    scores = (np.cbrt(chi_squares / np.maximum(freedom, 1)) - 1 + ninth) / np.sqrt(
        ninth
    )  # Wilson and Hilferty's
    linked = chi_squares - freedom > _LEAST_V**2 * most
    # Flags that are never raised together are one category, saved as dummies.
    rarest = firsts + [
        counts.diagonal()[first : first + size].argmin() for first, size in zip(firsts, sizes, strict=True)
    ]
    linked &= ~np.eye(len(sizes), dtype=bool) & ~((counts[np.ix_(rarest, rarest)] == 0) & (freedom == 1))
    nested = by_pair(counts**2 / np.maximum(margins * margins.T, 1)) - 1 > _NESTED_V**2 * (
        np.minimum.outer(sizes, sizes) - 1
    )
    for false_alarms in _FALSE_ALARMS:
        sure = linked & (scores > -NormalDist().inv_cdf(false_alarms / len(sizes)))
        if len(found := np.flatnonzero(sure.any(axis=1))) < _FEWEST_NESTED:
            found = np.flatnonzero((sure & ~nested).any(axis=1))
        if len(found) >= FEWEST_DEPENDENT:
            break
    return found


def long_format(columns: list[Column], profiles: list[ColumnProfile], cells: Cells, rows: RowChoice) -> str:
    """Why the table seems to have a row for each value and not for each subject; empty if it does not."""
    measured = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    worded = [j for j, p in enumerate(profiles) if p.form == "text" and says.VALUE.intersection(p.words)]
    repeating = [
        j
        for j, p in enumerate(profiles)
        if 1 < p.distinct <= p.filled / 2 and (p.form != "number" or p.whole)
    ]
    if not 0 < len(measured + worded) <= _MOST_COLUMNS:
        return ""

    @cache
    def codes(column: int) -> Ints:
        return cells.levels(column, rows).codes + 1

    def n_pairs(one: int, other: int) -> int:
        return len(np.unique(codes(one) * (codes(other).max() + 1) + codes(other)))

    for subject, variable in permutations(repeating[:_MOST_COLUMNS], 2):
        one, other = profiles[subject], profiles[variable]
        is_named = bool(says.VARIABLE.intersection(other.words))
        # A sample of the rows shows that pairs stand once, but not that all do.
        is_full = one.filled >= _FILLED_PAIRS * one.distinct * other.distinct or (
            is_named and not isinstance(rows, slice)
        )
        is_variable = other.distinct < one.distinct and (is_named or other.form == "text")
        if (
            one.distinct < _FEWEST_SUBJECTS
            or not (is_full and is_variable)
            or n_pairs(subject, variable) < _UNIQUE_PAIRS * one.filled
        ):
            continue
        # Others, such as age, are the same in all of a subject's rows.
        varying = [
            j for j in {*measured, *worded} - {subject, variable} if n_pairs(subject, j) > 1.2 * one.distinct
        ]
        if len(varying) == 1:
            [value] = varying
            return (
                f"The table looks long-format, with a row for each {other.name!r} of each {one.name!r}, so "
                f"these are clusters of single values. Pivot it to one row for each {one.name!r} first, as with "
                f"pandas' pivot(index={one.name!r}, columns={other.name!r}, values={profiles[value].name!r})."
            )
    return ""
