"""The nearest-neighbour graph of some rows, and what moves along its edges."""

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._kernels.jit import kernel

TILE = 128


@kernel
def nearest_neighbours(points: Floats, norms: Floats, found: Ints, squares: Floats) -> None:
    """Fill `found` with each row's nearest others, and `squares`, which start infinite, with their distances.

    The rows rise in their first column, so a tile of them is compared with others further and further off
    until that column alone rules the rest out. In few columns that leaves a small part of all pairs.
    """
    n, last = len(points), found.shape[1] - 1
    room = np.empty(TILE * TILE)
    for start in range(0, n, TILE):
        stop = min(start + TILE, n)
        for turn in range(2 * (n // TILE + 1)):
            first = start + TILE * (turn // 2 if turn % 2 == 0 else -(turn // 2) - 1)
            end = min(first + TILE, n)
            if first < 0 or first >= n:
                continue
            reach = 0.0
            for i in range(start, stop):
                reach = squares[i, last] if squares[i, last] > reach else reach
            apart = (
                points[first, 0] - points[stop - 1, 0]
                if turn % 2 == 0
                else points[start, 0] - points[end - 1, 0]
            )
            if apart > 0 and apart * apart > reach:
                continue
            products = room[: (stop - start) * (end - first)].reshape(stop - start, end - first)
            np.dot(points[start:stop], points[first:end].T, products)
            others = norms[first:end]
            for i in range(start, stop):
                row, worst, nearer = products[i - start], squares[i, last] - norms[i], 0
                for t in range(len(row)):
                    row[t] = others[t] - 2 * row[t]
                    nearer += row[t] < worst
                for t in range(len(row) if nearer else 0):
                    if row[t] < worst and first + t != i:
                        square, rank = row[t] + norms[i], last
                        while rank > 0 and squares[i, rank - 1] > square:
                            squares[i, rank], found[i, rank] = squares[i, rank - 1], found[i, rank - 1]
                            rank -= 1
                        squares[i, rank], found[i, rank] = square, first + t
                        worst = squares[i, last] - norms[i]


@kernel
def link(neighbours: Ints, firsts: Ints, jaccard: Floats, targets: Ints, edges: Ints) -> None:
    """Measure how much the neighbourhoods at each edge's ends overlap, and list each edge at both its ends.

    Row i's list runs from `firsts[i]` to `firsts[i + 1]`. An edge is numbered by its place in `neighbours`.
    """
    n, degree = neighbours.shape
    marks, filled = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        marks[i], filled[i] = -1, firsts[i]
    for i in range(n):
        marks[i] = i
        for rank in range(degree):
            marks[neighbours[i, rank]] = i
        for rank in range(degree):
            j, shared = neighbours[i, rank], 1
            for other in range(degree):
                shared += marks[np.uint64(neighbours[j, other])] == i
            jaccard[i, rank] = shared / (2 * degree + 2 - shared)
            targets[filled[i]], edges[filled[i]] = j, i * degree + rank
            targets[filled[j]], edges[filled[j]] = i, i * degree + rank
            filled[i] += 1
            filled[j] += 1


@kernel
def move_rows(
    firsts: Ints, targets: Ints, weights: Floats, labels: Ints, order: Ints, capacity: float, sweeps: int
) -> None:
    """Louvain's local moving: each row joins the group with most of its edges' weight, less size / capacity."""
    n = len(labels)
    sizes, pulls = np.empty(n), np.empty(n)
    for i in range(n):
        sizes[i] = pulls[i] = 0.0
    for i in range(n):
        sizes[labels[i]] += 1
    for _ in range(sweeps):
        moved = 0
        for i in order:
            own, total, outside = labels[i], 0.0, 0.0
            ends, strengths = targets[firsts[i] : firsts[i + 1]], weights[firsts[i] : firsts[i + 1]]
            for edge in range(len(ends)):
                total += strengths[edge]
                outside += strengths[edge] if labels[np.uint64(ends[edge])] != own else 0.0
            best, merit = own, 1 - outside / total - (sizes[own] - 1) / capacity
            if outside / total <= merit:
                continue
            for edge in range(len(ends)):
                pulls[np.uint64(labels[np.uint64(ends[edge])])] += strengths[edge]
            for edge in range(len(ends)):
                group = np.uint64(labels[np.uint64(ends[edge])])
                offer = pulls[group] / total - sizes[group] / capacity
                pulls[group] = 0.0
                if offer > merit + 1e-12:
                    best, merit = np.int64(group), offer
            sizes[own] -= 1
            sizes[best] += 1
            labels[i] = best
            moved += best != own
        if 200 * moved < n:
            break


@kernel
def absorb(firsts: Ints, targets: Ints, weights: Floats, labels: Ints, least: int) -> None:
    """Each group of under `least` rows, the smallest first, joins the one best linked to it for its size."""
    n = len(labels)
    sizes, heads, following, pulls = (
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(n),
    )
    for i in range(n):
        sizes[i], heads[i], pulls[i] = 0, -1, 0.0
    for i in range(n):  # each group's rows as a linked list
        following[i], heads[labels[i]] = heads[labels[i]], i
        sizes[labels[i]] += 1
    for size in range(1, least):
        for group in range(n):
            if sizes[group] != size:
                continue
            host, merit, i = group, 0.0, heads[group]
            while i >= 0:
                for edge in range(firsts[i], firsts[i + 1]):
                    other = labels[targets[edge]]
                    pulls[other] += weights[edge]
                    if other != group and pulls[other] * pulls[other] > merit * (sizes[other] + 1):
                        host, merit = other, pulls[other] * pulls[other] / (sizes[other] + 1)
                i = following[i]
            i, pulls[group], sizes[group] = heads[group], 0.0, 0
            heads[group] = -1
            while i >= 0:
                for edge in range(firsts[i], firsts[i + 1]):
                    pulls[labels[targets[edge]]] = 0.0
                after = following[i]
                labels[i], following[i], heads[host] = host, heads[host], i
                i = after
            sizes[host] += size


@kernel
def diffuse(firsts: Ints, targets: Ints, weights: Floats, points: Floats, means: Floats) -> None:
    """Add the weighted mean of each row's neighbours to `means`."""
    for i in range(len(points)):
        total = 0.0
        for edge in range(firsts[i], firsts[i + 1]):
            total += weights[edge]
        for edge in range(firsts[i], firsts[i + 1]):
            share, row = weights[edge] / total, np.uint64(targets[edge])
            for j in range(points.shape[1]):
                means[i, j] += share * points[row, j]
