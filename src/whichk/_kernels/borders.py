"""Measurements of groups of rows, and of the border between two groups, on a neighbour graph.

A row's *sparsity* is the log of its distance from its neighbours, scaled so that it means much the same in any
number of dimensions. Every measurement is free of units and of modest range, as a network wants its inputs.
"""

import math

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._kernels.jit import kernel, subkernel

GROUP = ("size", "spread", "rank", "sparsity", "unevenness", "peak", "peakedness")
LINE = (
    *("valley", "valley_depth", "wide_valley_depth", "separation", "spread_ratio", "skew", "bimodality"),
    *("empty_gap", "overlap", "two_hump_gain", "two_hump_evidence", "middle_sparsity", "middle_share"),
)
CUT = ("near_edges", "edges", "cut", "one_sidedness", "saddle", "border_sparsity", "border_jaccard")
CURVE = ("curved_valley", "curved_valley_depth", "curved_valley_width", "distance")
BORDER = ("leverage", "centre_distance", *LINE, *CUT, *CURVE)

# The Fisher direction is shrunk as if by this many rows of round noise.
_RIDGE = 10.0
# Bins between the two groups' centres; half as many again lie beyond each.
BINS = 24
HISTOGRAM_BINS = 40
# In bins: a narrow window finds a thin gap, and a wide one a shallow dip.
_WINDOWS = (2, 4, 6, 8, 12, 18)
_WIDE_WINDOW = 12
# Narrow windows are many, and so pay this much of a z-score for the luck of the best.
_WINDOW_CHARGE = 0.7
# A curved border is followed on so many leading axes, by so many rows along it and round it on each side.
_CURVE_AXES, _CONTACT_ROWS, _CURVE_ROWS = 4, 48, 1000
_TINY = 1e-24


@kernel
def total_groups(
    points: Floats,
    sparsity: Floats,
    neighbours: Ints,
    weights: Floats,
    labels: Ints,
    starts: Ints,
    order: Ints,
    centres: Floats,
    scatters: Floats,
    links: Floats,
    features: Floats,
) -> None:
    """Fill all from `order` on; `centres` and `links`, the edges' weight from group to group, start at 0.

    Group c has the rows `order[starts[c] : starts[c + 1]]`, and the `features` named in GROUP.
    """
    (n, d), k = points.shape, len(centres)
    filled, offsets = np.empty(k, np.int64), np.empty((n, d))
    for c in range(k):
        filled[c] = starts[c]
    for i in range(n):
        own = np.uint64(labels[i])
        order[filled[own]] = i
        filled[own] += 1
        for j in range(d):
            centres[own, j] += points[i, j]
        inside = 0.0
        for rank in range(neighbours.shape[1]):
            other = np.uint64(labels[np.uint64(neighbours[i, rank])])
            if other == own:
                inside += weights[i, rank]
            else:
                links[own, other] += weights[i, rank]
        links[own, own] += inside
    for c in range(k):
        size = starts[c + 1] - starts[c]
        rows, own_offsets = order[starts[c] : starts[c + 1]], offsets[starts[c] : starts[c + 1]]
        for j in range(d):
            centres[c, j] /= size
        scatter, radii, total, squares, products, peak = 0.0, 0.0, 0.0, 0.0, 0.0, np.inf
        for t in range(size):
            row, square = np.uint64(rows[t]), 0.0
            for j in range(d):
                offset = own_offsets[t, j] = points[row, j] - centres[c, j]
                square += offset * offset
            scatter += square
            radii += math.sqrt(square)
            total += sparsity[row]
            squares += sparsity[row] * sparsity[row]
            products += sparsity[row] * math.sqrt(square)
            peak = sparsity[row] if sparsity[row] < peak else peak
        np.dot(own_offsets.T, own_offsets, scatters[c])
        frobenius = _TINY
        for j in range(d):
            for h in range(d):
                frobenius += scatters[c, j, h] * scatters[c, j, h]
        variation = abs(squares - total * total / size)
        features[c, 0], features[c, 1] = math.log(size), math.log(scatter / size + _TINY) / 2
        features[c, 2] = math.log(scatter * scatter / frobenius + 0.5)
        features[c, 3], features[c, 4], features[c, 5] = total / size, math.sqrt(variation / size), peak
        features[c, 6] = (products - radii * total / size) / math.sqrt(
            variation * abs(scatter - radii * radii / size) + 1e-9 * scatter + _TINY
        )


@kernel
def fisher_places(
    points: Floats,
    first: Ints,
    second: Ints,
    centres: Floats,
    scatters: Floats,
    a: int,
    b: int,
    places: Floats,
) -> float:
    """Fill `places` with the rows of group a and then b on a shrunk Fisher direction; return their leverage.

    This is ridge regression on the group. Each row is put about where it would lie had it been left out, or
    wide noise would always look separated.
    """
    d, n = points.shape[1], len(first) + len(second)
    factor, slope = np.empty((d, d)), np.empty(d)
    between, within, distance = len(first) * len(second) / n, 0.0, 0.0
    for j in range(d):
        slope[j] = centres[b, j] - centres[a, j]
        within += scatters[a, j, j] + scatters[b, j, j]
        distance += slope[j] * slope[j]
    ridge = _RIDGE * within / n + 1e-9 * (within + between * distance) + _TINY
    for j in range(d):
        for h in range(j + 1):
            factor[j, h] = scatters[a, j, h] + scatters[b, j, h] + between * slope[j] * slope[h]
    freedom = 0.0
    for j in range(d):  # Cholesky's factor, with its diagonal inverted, and forward substitution
        row = factor[j]
        for h in range(j):
            entry, earlier = row[h], factor[h]
            for g in range(h):
                entry -= row[g] * earlier[g]
            row[h] = entry * earlier[h]
        left, step = row[j] + ridge, between * slope[j]
        for h in range(j):
            left -= row[h] * row[h]
            step -= row[h] * slope[h]
        left = left if left > ridge else ridge
        freedom += 1 - ridge / left
        row[j] = 1 / math.sqrt(left)
        slope[j] = step * row[j]
    middle = 0.0
    for j in range(d - 1, -1, -1):
        step = slope[j] = slope[j] * factor[j, j]
        for h in range(j):
            slope[h] -= factor[j, h] * step
        middle += step * (len(first) * centres[a, j] + len(second) * centres[b, j]) / n
    leverage = freedom / (n + 1)
    for t in range(n):
        i, place = np.uint64(first[t] if t < len(first) else second[t - len(first)]), -middle
        for j in range(d):
            place += slope[j] * points[i, j]
        target = len(first) / n - (t < len(first))
        places[t] = place - leverage / (1 - leverage) * (target - place)
    return leverage


@subkernel
def _excess(fuller: float, emptier: float) -> float:
    """The z-score that one Poisson count exceeds another."""
    return math.sqrt(2 * fuller + 2) - math.sqrt(2 * emptier + 2)


@kernel
def deepest_valley(places: Floats, low: float, high: float) -> tuple[float, float, float, float]:
    """The window between `low` and `high` that is most surely emptier than one on each side of it.

    Returns its z-score, the log of its count over the lesser side's, the least such log for a wide window,
    and its middle.
    """
    best, depth, wide, cut = -1.0, 0.0, 1.0, (low + high) / 2
    if not high > low:
        return best, depth, wide, cut
    width = (high - low) / BINS
    # A running count, with room for windows that hang over either end.
    below, fullest_after = np.empty(4 * BINS + 1), np.empty(4 * BINS + 1)
    for b in range(4 * BINS + 1):
        below[b] = 0.0
    for t in range(len(places)):
        place = (places[t] - low) / width + BINS / 2
        if 0 <= place < 2 * BINS:
            below[np.uint64(BINS + 1 + int(place))] += 1
    for b in range(4 * BINS):
        below[b + 1] += below[b]
    for span in _WINDOWS:
        price, fullest, emptiest = _WINDOW_CHARGE * (math.sqrt(2 * math.log(BINS / span)) - 1), 0.0, np.inf
        for b in range(4 * BINS - span, BINS, -1):
            count = below[b + span] - below[b]
            fullest = fullest_after[b] = count if count > fullest else fullest
        fullest = 0.0
        for b in range(BINS, (5 * BINS - span) // 2):
            count = below[b] - below[b - span]
            fullest = count if count > fullest else fullest
            if 2 * b + span > 3 * BINS:
                side = fullest if fullest < fullest_after[b + span] else fullest_after[b + span]
                inside = below[b + span] - below[b]
                score, share = _excess(side, inside) - price, (inside + 0.5) / (side + 0.5)
                emptiest = share if share < emptiest else emptiest
                if score > best:
                    best, depth, cut = score, math.log(share), low + width * (b + (span - 3 * BINS) / 2)
        wide = math.log(emptiest) if span == _WIDE_WINDOW else wide
    return best, depth, wide, cut


@subkernel
def _centre_and_spread(places: Floats) -> tuple[float, float, float]:
    """The mean, the deviation, and the mean of the values within a deviation or so, which a tail hardly pulls."""
    total, squares, inner, count = 0.0, 0.0, 0.0, 0.0
    for t in range(len(places)):
        total += places[t]
    mean = total / len(places)
    for t in range(len(places)):
        squares += (places[t] - mean) * (places[t] - mean)
    spread = math.sqrt(squares / len(places)) + 1e-7
    for t in range(len(places)):
        is_near = 1.0 if abs(places[t] - mean) <= 1.2 * spread else 0.0
        inner += is_near * places[t]
        count += is_near
    return mean, spread, inner / count


@subkernel
def _count_standardised(values: Floats, histogram: Floats) -> tuple[float, float, float, float]:
    """Count the z-scores in even bins from -4 to 4; return the mean, the deviation, the skew and the kurtosis."""
    mean, spread, _ = _centre_and_spread(values)
    third, fourth = 0.0, 0.0
    for b in range(HISTOGRAM_BINS):
        histogram[b] = 0.0
    for t in range(len(values)):
        z = (values[t] - mean) / spread
        third += z * z * z
        fourth += z * z * z * z
        histogram[
            np.uint64(0 if z < -4 else HISTOGRAM_BINS - 1 if z >= 4 else int((z + 4) * HISTOGRAM_BINS / 8))
        ] += 1
    return mean, spread, third / len(values), fourth / len(values)


@subkernel
def _along_line(
    places: Floats, first: Ints, second: Ints, sparsity: Floats, counts: Floats, out: Floats
) -> None:
    """The features named in LINE. `counts` is room for a histogram."""
    n, size = len(places), len(first)
    low, low_spread, low_centre = _centre_and_spread(places[:size])
    high, high_spread, high_centre = _centre_and_spread(places[size:])
    mean, spread, third, fourth = _count_standardised(places, counts)
    cut, spreads = (
        (low * high_spread + high * low_spread) / (low_spread + high_spread),
        low_spread + high_spread,
    )
    top, bottom, astray, middling, middle_sparsity = -np.inf, np.inf, 0.0, 0.0, 0.0
    for t in range(n):
        place = places[t]
        if t < size:
            top, astray = place if place > top else top, astray + (place > cut)
        else:
            bottom, astray = place if place < bottom else bottom, astray + (place < cut)
        if abs(place - cut) < 0.15 * (high - low):
            middling += 1
            middle_sparsity += sparsity[first[t] if t < size else second[t - size]]
    gain = 0.0
    for b in range(HISTOGRAM_BINS):
        if counts[b]:
            z = (b + 0.5) * 8 / HISTOGRAM_BINS - 4
            one, two = (mean + spread * z - low) / low_spread, (mean + spread * z - high) / high_spread
            humps = size / low_spread * math.exp(-one * one / 2) + (n - size) / high_spread * math.exp(
                -two * two / 2
            )
            gain += counts[b] * math.log((humps * spread / n + 1e-3) / (math.exp(-z * z / 2) + 1e-3))
    valley, out[1], out[2], _ = deepest_valley(places, low_centre, high_centre)
    out[0], out[3] = math.asinh(valley), math.log(abs(high - low + abs(high - low)) / 2 / spreads + 0.1)
    out[4], out[5] = math.log(low_spread / high_spread), math.asinh(third)
    out[6], out[7] = math.log(abs(fourth - third * third - 1) + 0.01), math.asinh((bottom - top) / spreads)
    out[8], out[9], out[10] = math.log((astray + 0.5) / n), math.asinh(10 * gain / n), math.asinh(gain)
    out[11], out[12] = middle_sparsity / middling if middling else np.nan, math.log((middling + 0.5) / size)


@subkernel
def _count_distances(axes: Floats, rows: Ints, contacts: Ints, unit: float, counts: Floats) -> float:
    """Count the rows by their distance from the contacts, in thirds of a doubling; return the least."""
    step, least = 1 + len(contacts) // (_CONTACT_ROWS + 1), np.inf
    size = len(rows) if len(rows) < _CURVE_ROWS else _CURVE_ROWS
    own, squares = np.empty((_CURVE_AXES, size)), np.empty(size)
    for t in range(size):
        squares[t], i = np.inf, np.uint64(rows[t * len(rows) // size])
        for j in range(_CURVE_AXES):
            own[j, t] = axes[i, j]
    for contact in range(0, len(contacts), step):
        i = contacts[contact]
        w, x, y, z = axes[i, 0], axes[i, 1], axes[i, 2], axes[i, 3]
        for t in range(size):
            square = (own[0, t] - w) ** 2 + (own[1, t] - x) ** 2 + (own[2, t] - y) ** 2 + (own[3, t] - z) ** 2
            squares[t] = square if square < squares[t] else squares[t]
    for b in range(len(counts)):
        counts[b] = 0.0
    for t in range(size):
        least = squares[t] if squares[t] < least else least
        place = 1.5 * math.log2(squares[t] / (unit * unit) + _TINY) + 2
        if place < len(counts):
            counts[np.uint64(int(place) if place > 0 else 0)] += len(rows) / size
    for b in range(len(counts) - 1):
        counts[b + 1] += counts[b]
    return math.sqrt(least)


@kernel
def measure_borders(
    points: Floats,
    axes: Floats,
    sparsity: Floats,
    spacing: Floats,
    firsts: Ints,
    targets: Ints,
    edges: Ints,
    edge_facts: Floats,
    labels: Ints,
    starts: Ints,
    order: Ints,
    centres: Floats,
    scatters: Floats,
    pairs: Ints,
    features: Floats,
) -> None:
    """Fill `features` with those named in BORDER for each pair of groups; NaN where there is nothing to measure.

    `axes` are the rows on the four leading axes, and `spacing` their distances from their neighbours there.
    `edge_facts` has each edge's weight, Jaccard index and sparsity, and whether it is among a row's shortest.
    """
    n, degree = len(points), len(edge_facts) // len(points)
    places, histogram, near, far = np.empty(n), np.empty(HISTOGRAM_BINS), np.empty(24), np.empty(24)
    contacts, facing, marks = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        marks[i] = -1
    for pair in range(len(pairs)):
        a, b, out = pairs[pair, 0], pairs[pair, 1], features[pair]
        first, second = order[starts[a] : starts[a + 1]], order[starts[b] : starts[b + 1]]
        own_places = places[: len(first) + len(second)]
        out[0] = fisher_places(points, first, second, centres, scatters, a, b, own_places)
        distance, variance = _TINY, _TINY
        for axis in range(points.shape[1]):
            distance += (centres[a, axis] - centres[b, axis]) ** 2
            variance += scatters[a, axis, axis] / len(first) + scatters[b, axis, axis] / len(second)
        out[1] = math.log(distance / variance) / 2
        _along_line(own_places, first, second, sparsity, histogram, out[2:])

        short, count, weight, outward, saddle, total, jaccard = 0.0, 0.0, 0.0, 0.0, np.inf, 0.0, 0.0
        n_contacts, n_facing, first_spacing, second_spacing = 0, 0, 0.0, 0.0
        for i in first:
            first_spacing += spacing[i] / len(first)
            before = count
            for entry in range(firsts[i], firsts[i + 1]):
                j = np.uint64(targets[np.uint64(entry)])
                if labels[j] == b:
                    edge = edges[entry]
                    height = sparsity[i] if sparsity[i] > sparsity[j] else sparsity[j]
                    height = edge_facts[edge, 2] if edge_facts[edge, 2] > height else height
                    saddle = height if height < saddle else saddle
                    weight += edge_facts[edge, 0]
                    jaccard += edge_facts[edge, 1]
                    short += edge_facts[edge, 3]
                    total += (sparsity[i] + sparsity[j]) / 2
                    outward += edge // degree == i
                    count += 1
                    if marks[j] != pair:
                        marks[j], facing[n_facing] = pair, j
                        n_facing += 1
            contacts[n_contacts] = i
            n_contacts += count > before
        for i in second:
            second_spacing += spacing[i] / len(second)
        out[15], out[16], out[17] = math.log(short + 0.5), math.log(count + 0.5), math.log(weight + 0.02)
        out[18], out[19] = math.log((outward + 1) / (count - outward + 1)), saddle if count else np.nan
        out[20], out[21] = total / count, jaccard / count if count else 0.0

        unit = 0.7 * (first_spacing if first_spacing < second_spacing else second_spacing)
        one = _count_distances(axes, first, facing[:n_facing] if count else second, unit, near)
        two = _count_distances(axes, second, contacts[:n_contacts] if count else first, unit, far)
        best, out[23], out[24] = -2.0, 0.0, 0.0
        for width in range(1, 17):
            # Bands further in, scaled to the width of the one that straddles the border.
            inside = near[width] + far[width]
            next_band = 0.92 * min(near[width + 5] - near[width], far[width + 5] - far[width])
            later_band = 0.79 * min(near[width + 7] - near[width + 4], far[width + 7] - far[width + 4])
            side = next_band if next_band > later_band else later_band
            if _excess(side, inside) > best:
                best, out[23], out[24] = (
                    _excess(side, inside),
                    math.log((inside + 0.5) / (side + 0.5)),
                    width / 6,
                )
        out[22], out[25] = math.asinh(best), math.log((one if one < two else two) / unit + 0.01)
