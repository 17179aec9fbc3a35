"""Ties are no evidence: each tied value is spread over a cell, so that no point mass passes for a cluster."""

from typing import NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints

# A column is tied if under this share of its values are distinct.
_DISTINCT_SHARE = 0.9
# A value that so many rows share may have a wider cell than the column's usual step.
_COMMON_ROWS = 5
# Values are a continuum beside a pile if none has this share of its rows.
_CONTINUUM = 1 / 8
# The cells of a category's levels would touch only along their edges, so they are made this many steps wide.
_LEVEL_OVERLAP = 2.0


class TieCells(NamedTuple):
    """Each value lies somewhere from its start to a width further on. The width is 0 in a column without ties."""

    starts: Floats
    widths: Floats

    @classmethod
    def of(cls, values: Floats, indicators: Bools, level_width: float = _LEVEL_OVERLAP) -> "TieCells":
        starts, widths = values.copy(), np.zeros_like(values)
        levels = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
        for column in np.flatnonzero((levels > 1) & (levels < _DISTINCT_SHARE * len(values))):
            below, above = _reaches(values[:, column]) * (level_width if indicators[column] else 1)
            starts[:, column] -= below
            widths[:, column] = below + above
        return cls(starts, widths)

    def widened(self, widths: Floats) -> "TieCells":
        """To at least these widths."""
        more = np.maximum(widths - self.widths, 0)
        return TieCells(self.starts - more / 2, self.widths + more)

    def spread(self, shares: Floats) -> Floats:
        return self.starts + shares * self.widths


def _reaches(column: Floats) -> Floats:
    """How far each value's cell reaches down and up: halfway to its neighbours, but over no real gap."""
    levels, level_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    sides = np.array([_to_neighbours(-levels[::-1], counts[::-1])[::-1], _to_neighbours(levels, counts)])
    most = np.where(counts >= _COMMON_ROWS, 2 * sides.min(axis=0), np.median(np.diff(levels)))
    sides = np.minimum(np.where(np.isinf(sides), sides[::-1], sides), most)
    reaches: Floats = sides[:, level_of] / 2
    return reaches


def _to_neighbours(levels: Floats, counts: Ints) -> Floats:
    """How far above each level lie half as many rows as it has; a few stray values between do not count."""
    below = counts.cumsum()[:-1]
    above = counts.sum() - below
    reached = np.searchsorted(counts.cumsum(), below + np.minimum(counts[:-1], above) / 2)
    # Across a gap from a continuum, a pile is as wide as those rows are, and no wider.
    is_pile = (counts[reached] < _CONTINUUM * np.minimum(counts[:-1], above)) & (
        reached > np.arange(1, len(levels))
    )
    widths = np.where(is_pile, 2 * (levels[reached] - levels[1:]), np.inf)
    return np.append(np.minimum(levels[reached] - levels[:-1], widths), np.inf)
