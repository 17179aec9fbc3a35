"""Repeated rows: finding them, and making them from weights for a user's function that takes none."""

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._errors import DataError
from whichk._rows.points import Points

# Or twice the rows, if that is more. A matrix of distances between this many takes 3 GB.
_MOST_ROWS = 20_000


def unique_rows(points: Points) -> tuple[Ints, Ints]:
    """The position of one row of each kind, and each row's kind, as from `np.unique`.

    For coordinates the values alone fix the order of the kinds, so ties fall alike in any order of the rows.
    """
    values = points.values
    if points.metric == "precomputed":
        keys = values.argmin(axis=1)
        # Two rows that are 0 apart are of one kind only if all their other distances agree too.
        for row in np.flatnonzero(keys != np.arange(len(keys))):
            if not np.array_equal(values[row], values[keys[row]]):
                keys[row] = row
    else:
        keys = (values + 0.0).view(np.dtype((np.void, values[0].nbytes))).ravel()  # adding 0 clears -0
    _, rows, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return rows, kinds


def repeated_rows(weights: Floats, taker: str) -> Ints:
    """Each row's position, as often as its weight says; once each if all weigh the same."""
    rows = np.arange(len(weights))
    if (weights == weights[0]).all():
        return rows
    most = max(_MOST_ROWS, 2 * len(rows))
    if (weights % 1).any() or weights.sum() > most:
        raise DataError(
            f"{taker} takes no sample_weight, and these weights cannot be given as repeated rows (whole "
            f"numbers, up to {most:,} in all). Round them, or give a built-in one by name."
        )
    return np.repeat(rows, weights.astype(np.int64))
