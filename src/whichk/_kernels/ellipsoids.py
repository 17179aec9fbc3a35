"""The likeliest of several ellipsoids for each row."""

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._kernels.jit import kernel

TILE = 128


@kernel
def likeliest(
    columns: Floats,
    centres: Floats,
    precisions: Floats,
    firsts: Ints,
    axes: Floats,
    gains: Floats,
    odds: Floats,
    owners: Ints,
    freedom: float,
) -> tuple[Ints, Floats, Floats]:
    """For each row of `columns` (transposed): its cluster, its squared Mahalanobis distance, and its rival.

    Ellipsoid c belongs to cluster `owners[c]`. It is round but along `axes[firsts[c] : firsts[c + 1]]`, whose
    precisions differ by `gains`, so a round one costs no more than a nearest centre. Under Student's t the
    likeliest has the least `odds[c] * (freedom + distance)`; the rival is that over the least in another cluster.
    """
    d, n = columns.shape
    labels, distances, rivals = np.empty(n, np.int64), np.empty(n), np.empty(n)
    tile, squares, along = np.empty((d, TILE)), np.empty(TILE), np.empty(TILE)
    best, second, own, winner = np.empty(TILE), np.empty(TILE), np.empty(TILE), np.empty(TILE, np.int64)
    for start in range(0, n, TILE):
        size = TILE if start + TILE < n else n - start
        for j in range(d):
            for t in range(size):
                tile[j, t] = columns[j, np.uint64(start + t)]
        for t in range(size):
            best[t], second[t], own[t], winner[t] = np.inf, np.inf, np.inf, 0
        for c in range(len(centres)):
            for t in range(size):
                squares[t] = 0.0
            for j in range(d):
                centre, precision = centres[c, j], precisions[c]
                for t in range(size):
                    squares[t] += precision * (tile[j, t] - centre) * (tile[j, t] - centre)
            for axis in range(firsts[c], firsts[c + 1]):
                for t in range(size):
                    along[t] = 0.0
                for j in range(d):
                    centre, slope = centres[c, j], axes[axis, j]
                    for t in range(size):
                        along[t] += slope * (tile[j, t] - centre)
                gain = gains[axis]
                for t in range(size):
                    squares[t] += gain * along[t] * along[t]
            factor, owner = odds[c], owners[c]
            for t in range(size):
                cost, low, high = factor * (freedom + squares[t]), best[t], second[t]
                larger = low if cost < low else cost
                second[t] = larger if (larger < high) & (winner[t] != owner) else high
                winner[t] = owner if cost < low else winner[t]
                own[t] = squares[t] if cost < low else own[t]
                best[t] = cost if cost < low else low
        for t in range(size):
            i = np.uint64(start + t)
            labels[i], distances[i], rivals[i] = winner[t], own[t], best[t] / second[t]
    return labels, distances, rivals
