"""What the columns of few values say of one another: whether categories depend, or the table is in long format."""

from itertools import product
from statistics import NormalDist

import numpy as np

from whichk._arrays import Ints
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import Cells, RowChoice
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.table import Column

_ROWS = 2000
# Two categories depend if chance gives any of a column's partners such a χ² this seldom, and if Cramér's V is
# no mere trace (Cohen's 0.1 is small, and 0.3 medium).
_FALSE_ALARMS, _LEAST_V = 0.05, 0.15
# From this V on, one only renames or subdivides the other, as a city does a state; unless so many do.
_NESTED_V, _FEWEST_NESTED = 0.98, 6
# In long format nearly every pair of a subject and a variable stands once, and most pairs do stand.
_UNIQUE_PAIRS, _FILLED_PAIRS, _FEWEST_SUBJECTS = 0.98, 0.7, 8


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
    ninth, score = 2 / 9 / np.maximum(freedom, 1), -NormalDist().inv_cdf(_FALSE_ALARMS / len(sizes))
    by_chance = freedom * (1 - ninth + score * np.sqrt(ninth)) ** 3  # Wilson and Hilferty's approximation
    linked = (chi_squares > by_chance) & (chi_squares - freedom > _LEAST_V**2 * most)
    # Flags that are never raised together are one category, saved as dummies.
    rarest = firsts + [
        counts.diagonal()[first : first + size].argmin() for first, size in zip(firsts, sizes, strict=True)
    ]
    linked &= ~np.eye(len(sizes), dtype=bool) & ~((counts[np.ix_(rarest, rarest)] == 0) & (freedom == 1))
    nested = by_pair(counts**2 / np.maximum(margins * margins.T, 1)) - 1 > _NESTED_V**2 * (
        np.minimum.outer(sizes, sizes) - 1
    )
    found = np.flatnonzero(linked.any(axis=1))
    return found if len(found) >= _FEWEST_NESTED else np.flatnonzero((linked & ~nested).any(axis=1))


def long_format(columns: list[Column], profiles: list[ColumnProfile], cells: Cells, rows: RowChoice) -> str:
    """Why the table seems to have a row for each value and not for each subject; empty if it does not."""
    values = [
        j
        for j, p in enumerate(profiles)
        if set(p.words) & says.VALUE and columns[j].role in ("used", "class", "category")
    ]
    measured = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    repeating = [
        j
        for j, p in enumerate(profiles)
        if 1 < p.distinct <= p.filled / 2 and (p.form != "number" or p.whole)
    ]
    if len(measured) > 2 or not (values or len(measured) == 1):
        return ""
    value = (values or measured)[0]
    for subject, variable in product((j for j in repeating[:6] if j != value), repeat=2):
        one, other = profiles[subject], profiles[variable]
        is_named = bool(values and set(other.words) & says.VARIABLE)
        if subject == variable or one.distinct < _FEWEST_SUBJECTS or not (is_named or other.form == "text"):
            continue
        pairs = len(np.unique([cells.levels(j, rows).codes for j in (subject, variable)], axis=1).T)
        is_full = pairs >= _FILLED_PAIRS * one.distinct * other.distinct and one.distinct > other.distinct
        if pairs >= _UNIQUE_PAIRS * one.filled and (is_full or is_named):
            return (
                f"The table looks long-format, with a row for each {other.name!r} of each {one.name!r}, so "
                f"these are clusters of single values. Pivot it to one row for each {one.name!r} first, as with "
                f"pandas' pivot(index={one.name!r}, columns={other.name!r}, values={profiles[value].name!r})."
            )
    return ""
