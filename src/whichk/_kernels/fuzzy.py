"""One step of fuzzy c-means on a block of rows, a tile at a time, so that no rows × clusters matrix is needed."""

import math

import numpy as np

from whichk._arrays import Floats
from whichk._kernels.jit import kernel, subkernel
from whichk._kernels.lloyd import TILE, TRUSTED_SHARE

_LN2 = math.log(2.0)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Highest power first: the series of atanh for log2, and of exp for 2^x. Both are good to 1e-14.
_LOG2_SERIES = tuple(2.0 / (_LN2 * (2 * i + 1)) for i in reversed(range(9)))
_EXP2_SERIES = tuple(_LN2**i / math.factorial(i) for i in reversed(range(12)))
# Smaller powers count as 0, well before products of them turn subnormal and slow.
_LOWEST_LOG2 = -300.0


@subkernel
def _raise_each(bases: Floats, exponent: float, powers: Floats, size: int) -> None:
    """Powers of bases in [0, 1], without branches or library calls, so that the loop vectorises."""
    for t in range(size):
        bits = np.float64(bases[t]).view(np.int64)
        whole = (bits - _SQRT_HALF_BITS) >> 52
        mantissa = np.int64(bits - (whole << 52)).view(np.float64)
        s = (mantissa - 1.0) / (mantissa + 1.0)
        a, b, c, d, e, f, g, h, i = _LOG2_SERIES
        z = s * s
        series = (((((((a * z + b) * z + c) * z + d) * z + e) * z + f) * z + g) * z + h) * z + i
        log2: float = exponent * (np.float64(np.int32(whole)) + s * series)
        vanishes = (log2 < _LOWEST_LOG2) | (bases[t] <= 0.0)
        log2 = 0.0 if vanishes else log2
        rounded = np.rint(log2)
        z = log2 - rounded
        a, b, c, d, e, f, g, h, i, j, k, one = _EXP2_SERIES
        series = (((((((a * z + b) * z + c) * z + d) * z + e) * z + f) * z + g) * z + h) * z + i
        series = ((series * z + j) * z + k) * z + one
        scale = np.int64((np.int64(np.int32(rounded)) + 1023) << 52).view(np.float64)
        powers[t] = 0.0 if vanishes else series * scale


@kernel
def weigh(
    distances: Floats, nearest: Floats, weights: Floats, m: float, memberships: Floats, totals: Floats
) -> None:
    """Turn squared distances, clusters × rows, into the rows' pulls w·u^m, in place.

    `memberships` gets u. The rows of `totals` gain each cluster's Σ w·u^m, Σ w·u and Σ w·u^m·d².
    """
    k, size = distances.shape
    share, damping = np.zeros(size), np.empty(size)
    for c in range(k):
        # Relative to the nearest centre nothing overflows, and a row on a centre needs no special case.
        for t in range(size):
            ratio = nearest[t] / distances[c, t] if distances[c, t] > nearest[t] else 1.0
            distances[c, t] = memberships[c, t] = ratio
    if m != 2.0:
        _raise_each(distances.reshape(k * size), 1.0 / (m - 1.0), memberships.reshape(k * size), k * size)
    for c in range(k):
        for t in range(size):
            share[t] += memberships[c, t]
    for t in range(size):
        share[t] = damping[t] = 1.0 / share[t]
    if m != 2.0:
        _raise_each(share, m - 1.0, damping, size)
    for c in range(k):
        pull, members, scatter = 0.0, 0.0, 0.0
        for t in range(size):
            # u^m = u · u^(m-1), and u^(m-1) is the distance ratio times share^(m-1): no second power.
            memberships[c, t] *= share[t]
            weighted = weights[t] * memberships[c, t]
            distances[c, t] *= weighted * damping[t]
            pull += distances[c, t]
            members += weighted
            scatter += weighted * damping[t] * nearest[t]
        totals[0, c] += pull
        totals[1, c] += members
        totals[2, c] += scatter


@kernel
def fuzzy_step(
    rows: Floats,
    weights: Floats,
    norms: Floats,
    centres: Floats,
    slopes: Floats,
    intercepts: Floats,
    m: float,
    memberships: Floats,
) -> tuple[Floats, Floats]:
    """The clusters' sums Σ w·u^m·x and the totals of `weigh`; or, unless it is empty, only `memberships`."""
    n, (k, d) = rows.shape[0], centres.shape
    sums, tile_sums, totals = np.zeros((k, d)), np.empty((k, d)), np.zeros((3, k))
    distances, shares, nearest = np.empty((k, min(TILE, n))), np.empty((k, min(TILE, n))), np.empty(TILE)
    for start in range(0, n, TILE):
        size = min(TILE, n - start)
        if size != distances.shape[1]:
            distances, shares = np.empty((k, size)), np.empty((k, size))
        tile, tile_norms = rows[start : start + size], norms[start : start + size]
        np.dot(slopes, tile.T, distances)
        for t in range(size):
            nearest[t] = np.inf
        for c in range(k):
            intercept = intercepts[c]
            for t in range(size):
                distances[c, t] = value = distances[c, t] + intercept + tile_norms[t]
                nearest[t] = value if value < nearest[t] else nearest[t]
        for t in range(size):
            if nearest[t] < TRUSTED_SHARE * tile_norms[t]:
                nearest[t] = np.inf
                for c in range(k):
                    value = 0.0
                    for j in range(d):
                        value += (tile[t, j] - centres[c, j]) ** 2
                    distances[c, t], nearest[t] = value, min(value, nearest[t])
        weigh(distances, nearest, weights[start : start + size], m, shares, totals)
        if memberships.shape[0] > 0:
            for t in range(size):
                for c in range(k):
                    memberships[start + t, c] = shares[c, t]
        else:
            np.dot(distances, tile, tile_sums)
            for c in range(k):
                for j in range(d):
                    sums[c, j] += tile_sums[c, j]
    return sums, totals


@kernel
def plain_move(centres: Floats, sums: Floats, pulls: Floats) -> tuple[Floats, float]:
    """The weighted means, and by how much going there lowers the objective. A centre with no pull stays."""
    means, gain = np.empty(centres.shape), 0.0
    for c in range(centres.shape[0]):
        for j in range(centres.shape[1]):
            means[c, j] = sums[c, j] / pulls[c] if pulls[c] > 0 else centres[c, j]
            gain += pulls[c] * (means[c, j] - centres[c, j]) * (means[c, j] - centres[c, j])
    return means, gain


@kernel
def extrapolate(first: Floats, second: Floats, third: Floats, longest: float) -> tuple[Floats, float]:
    """SQUAREM's leap from three successive sets of centres, and its length: at 1 it lands on the third."""
    leap, speed, curvature = np.empty(first.shape), 0.0, 0.0
    for c in range(first.shape[0]):
        for j in range(first.shape[1]):
            move, next_move = second[c, j] - first[c, j], third[c, j] - second[c, j]
            speed += move * move
            curvature += (next_move - move) * (next_move - move)
    length = min(math.sqrt(speed / curvature), longest) if speed > curvature > 0 else 1.0
    for c in range(first.shape[0]):
        for j in range(first.shape[1]):
            move, next_move = second[c, j] - first[c, j], third[c, j] - second[c, j]
            leap[c, j] = first[c, j] + 2 * length * move + length * length * (next_move - move)
    return leap, length


@kernel
def any_coincide(centres: Floats, pulls: Floats, scatter: Floats, share: float) -> bool:
    """Whether two centres are closer than `share` of either cluster's radius."""
    for a in range(centres.shape[0]):
        for b in range(a):
            square = 0.0
            for j in range(centres.shape[1]):
                square += (centres[a, j] - centres[b, j]) * (centres[a, j] - centres[b, j])
            if square <= share * share * min(scatter[a] / pulls[a], scatter[b] / pulls[b]):
                return True
    return False
