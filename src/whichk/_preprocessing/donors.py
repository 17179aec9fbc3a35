"""Fills gaps from the most similar complete rows: a column's median would put rows between the clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whichk._arrays import Bools, Floats
from whichk._preprocessing.scaling import SKEW_LIMIT, Layout, Preparation, standardisations
from whichk._rows.means import FEWEST_ROWS, cells_of, means_by

TIED_DONORS = 1e-9  # squared distances so alike are equal, whichever way they were rounded
FILL_BLOCK_ROWS = 4096  # bounds the block of distances to the donors
# Donors take 80 kB of a model, unless the table is so wide that there would be too few.
_DONOR_CELLS, _FEWEST_DONORS = 10_000, 100
_MOST_ANSWERS = 11  # a column with no more values, as from 0 to 10, is filled with one of them


@dataclass(frozen=True, eq=False)
class Donors:
    means: Floats  # of a few measured rows each
    scaling: Preparation  # not the recipe's, as the choice of a donor must not depend on the columns' units

    def fill(self, values: Floats, gaps: Bools) -> Floats:
        donors = self.scaling(self.means)
        middle = np.median(donors, axis=0)
        donors = donors - middle
        filled, holed = np.array(values, order="C"), np.flatnonzero(gaps.any(axis=1))
        for start in range(0, len(holed), FILL_BLOCK_ROWS):
            rows = holed[start : start + FILL_BLOCK_ROWS]
            known = np.where(gaps[rows], 0.0, self.scaling(values[rows]) - middle)
            squares = ~gaps[rows] @ np.square(donors).T - 2 * known @ donors.T
            nearest = (squares <= squares.min(axis=1, keepdims=True) + TIED_DONORS).argmax(axis=1)
            filled[rows] = np.where(gaps[rows], self.means[nearest], values[rows])
        return filled


@dataclass(frozen=True, eq=False)
class DonorRows:
    """Complete rows, from which the donors are made once there is a gap to fill or a model to save."""

    rows: Floats
    layout: Layout
    worded: Bools  # the columns of worded scales

    @cached_property
    def donors(self) -> Donors:
        rows, (indicators, groups) = self.rows, self.layout
        scaling = standardisations(rows, self.layout, SKEW_LIMIT)[-1]
        scaled, most = scaling(rows), max(_DONOR_CELLS // rows.shape[1], _FEWEST_DONORS)
        # Along a line through the table, so that the rows' order does not matter.
        order = np.argsort(scaled @ np.sqrt(np.arange(2, len(groups) + 2)), kind="stable")
        seeds = order[:: max(FEWEST_ROWS + 1, len(rows) // most)]
        means = means_by(rows, cells_of(scaled, np.zeros(len(rows), np.int64), seeds)[0])
        for category in np.unique(groups[indicators]):
            levels = np.flatnonzero(groups == category)
            means[:, levels] = np.eye(len(levels))[means[:, levels].argmax(axis=1)] * rows[:, levels].max()
        n_values = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
        is_scale = self.worded | (n_values <= min(_MOST_ANSWERS, len(rows) // FEWEST_ROWS))
        for column in np.flatnonzero(is_scale & ~indicators):
            answers = np.unique(rows[:, column])
            means[:, column] = answers[np.abs(means[:, [column]] - answers).argmin(axis=1)]
        return Donors(means, scaling)
