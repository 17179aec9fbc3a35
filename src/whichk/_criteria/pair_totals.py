"""One pass over all pairs of rows, for any number of labellings and every index that needs pairs.

A weight counts as so many repeats. The part of a weight up to 1 is the row itself and the rest are its
copies, so that equal weights below 1 give the same as no weights.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints, kernel_form
from whichk._kernels import pair_totals as kernels
from whichk._progress import stage
from whichk._rows.pairs import Pairs, aligned_zeros, pairs_of
from whichk._rows.points import Points
from whichk._threads import parallel_map

# Each row's summed distance to every cluster is held for one band of rows at a time, in this many floats
# (128 MB). Within a band one tile serves both of its blocks.
_BAND_FLOATS = 2**24
# Tiles are dealt to a fixed number of lanes, so that the order of additions never depends on the threads.
_LANES = 8

# Up to here the C-index keeps every pair (32 MB) and is exact. With more rows the pairs are binned, and
# only the one bin that its sum ends in is averaged, which moves the C-index by about 1e-8.
_EXACT_ROWS = 2000
# The bins span this many doublings, most of them below a typical distance; the end bins take the rest.
_OCTAVES, _OCTAVES_BELOW = 40, 24


class Extra(Flag):
    """What a pass gathers beside the sums that silhouettes need."""

    NONE = 0
    EXTREMES = auto()
    SQUARES = auto()
    RANKS = auto()


@dataclass(frozen=True, eq=False)
class PairTotals:
    """Of one labelling, without its rows labelled -1. What was not gathered, or is undefined, is NaN."""

    silhouettes: Floats  # of each row
    n_pairs: float = math.nan
    total: float = math.nan
    n_within: float = math.nan  # pairs in the same cluster
    within: float = math.nan
    squares: float = math.nan
    closest_between: float = math.nan
    widest_within: float = math.nan
    least_within: float = math.nan  # the sum of the `n_within` smallest distances of all
    most_within: float = math.nan


def pair_totals(points: Points, labellings: Sequence[Ints], extra: Extra = Extra.NONE) -> list[PairTotals]:
    """The totals of each labelling. Those that leave out the same rows share a pass."""
    totals = [PairTotals(np.broadcast_to(np.nan, len(points)))] * len(labellings)
    by_rows: dict[bytes, list[int]] = {}
    for position, labels in enumerate(labellings):
        if np.count_nonzero(np.bincount(labels[labels >= 0])) >= 2:
            by_rows.setdefault(np.packbits(labels >= 0).tobytes(), []).append(position)
    for positions in by_rows.values():
        found = _PairPass(points, np.array([labellings[position] for position in positions]), extra).run()
        for position, one in zip(positions, found, strict=True):
            totals[position] = one
    return totals


class _LabelRuns(NamedTuple):
    weights: Floats
    clusters: Ints  # labellings × rows, with the clusters of all labellings numbered in one series
    run_starts: Ints
    runs_by_cluster: tuple[Ints, Ints, Ints]  # as `add_runs_by_cluster` takes them

    @classmethod
    def of(cls, weights: Floats, clusters: Ints) -> "_LabelRuns":
        run_starts = _starts((clusters[:, 1:] != clusters[:, :-1]).any(axis=0))
        heads = clusters[:, run_starts[:-1]].ravel()
        order = np.argsort(heads, kind="stable")
        heads = heads[order]
        starts = _starts(heads[1:] != heads[:-1])
        runs = order % (len(run_starts) - 1)
        return cls(weights, np.ascontiguousarray(clusters), run_starts, (heads[starts[:-1]], starts, runs))


def _starts(changes: Bools) -> Ints:
    """Where each stretch starts and the last one ends, given which neighbours differ."""
    return np.flatnonzero(np.concatenate(([True], changes, [True])))


class _PairPass:
    def __init__(self, points: Points, labels: Ints, extra: Extra) -> None:
        self.extra = extra
        # Sorting makes long runs, but would scatter the reads of a matrix over memory.
        order = np.arange(len(points)) if points.metric == "precomputed" else np.lexsort(labels[::-1])
        self.rows = order[labels[0, order] >= 0]
        self.weights = points.weights[self.rows]
        self.offsets = np.concatenate(([0], np.cumsum(labels.max(axis=1) + 1)))
        clusters = labels[:, self.rows] + self.offsets[:-1, None]
        self.sizes = kernel_form(np.bincount(clusters.ravel(), np.tile(self.weights, len(labels))))
        self.pairs = pairs_of(points.values, points.metric, self.rows)
        self.blocks = [_LabelRuns.of(self.weights[rows], clusters[:, rows]) for rows in self.pairs.blocks]
        self.local = threading.local()

        self.sums: dict[int, Floats] = {}  # clusters × rows, for each block of the band
        self.silhouettes = np.full(labels.shape, np.nan)
        self.within, self.n_within, self.total = np.zeros((3, len(labels)))
        self.squares = np.zeros(_LANES)
        self.closest = np.full((_LANES, len(labels)), kernels.INFINITE_BITS)
        self.widest = np.zeros_like(self.closest)
        self.ranked = _RankedDistances(self.pairs, self.weights, _LANES) if Extra.RANKS in extra else None

    def run(self) -> list[PairTotals]:
        n_blocks, n_clusters = len(self.blocks), len(self.sizes)
        band_size = max(1, _BAND_FLOATS // (n_clusters * self.pairs.block_rows))
        with stage("Comparing all pairs of rows", n_blocks**2) as advance:
            for start in range(0, n_blocks, band_size):
                band = range(start, min(start + band_size, n_blocks))
                self.sums.clear()
                for b in band:
                    width = len(self.blocks[b].weights)
                    self.sums[b] = aligned_zeros(n_clusters * width).reshape(n_clusters, width)
                for tiles in _rounds(band, n_blocks):
                    parallel_map(partial(self._visit, tiles), range(min(_LANES, len(tiles))))
                    advance(len(band))
                for b in band:
                    self._close_block(b)
        return self._totals()

    def _visit(self, tiles: list[tuple[int, int]], lane: int) -> None:
        if not hasattr(self.local, "scratch"):
            self.local.scratch = self.pairs.scratch(), self.pairs.scratch()
        scratch, spare = self.local.scratch
        for a, b in tiles[lane::_LANES]:
            tile = self.pairs.distances(a, b, scratch)
            if a <= b and self.extra:
                self._gather_extra(lane, a, b, tile)
            mirror = a != b and a in self.sums
            if mirror:
                turned = spare[: tile.size].reshape(tile.shape[::-1])
                kernels.transpose(tile, turned)
            self._add(a, b, tile)
            if mirror:
                self._add(b, a, turned)

    def _add(self, a: int, b: int, tile: Floats) -> None:
        block = self.blocks[a]
        kernels.add_rows_by_run(tile, block.weights, block.run_starts)
        kernels.add_runs_by_cluster(tile, *block.runs_by_cluster, self.sums[b])

    def _gather_extra(self, lane: int, a: int, b: int, tile: Floats) -> None:
        down, across = self.blocks[a], self.blocks[b]
        if Extra.EXTREMES in self.extra:
            bits, scratch = tile.view(np.int64), np.empty((2, tile.shape[1]), np.int64)
            found = self.closest[lane], self.widest[lane]
            kernels.update_extremes(bits, down.run_starts, down.clusters, across.clusters, scratch, *found)
        if Extra.SQUARES in self.extra:
            self.squares[lane] += kernels.sum_of_squares(tile, down.weights, across.weights) / (1 + (a == b))
        if self.ranked:
            self.ranked.add(lane, a, b, tile)

    def _close_block(self, b: int) -> None:
        block, sums = self.blocks[b], self.sums[b]
        own, nearest = np.empty((2, *block.clusters.shape))
        kernels.own_and_nearest(sums, self.sizes, self.offsets, block.clusters, own, nearest)
        companions = self.sizes[block.clusters] - np.minimum(block.weights, 1.0)
        self.within += (own * block.weights).sum(axis=1) / 2
        self.n_within += (companions * block.weights).sum(axis=1) / 2
        self.total += (sums[: self.offsets[1]] * block.weights).sum() / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = own / companions
            widths = (nearest - mean) / np.maximum(nearest, mean)
        # Rousseeuw gives 0 to a row that is alone in its cluster.
        self.silhouettes[:, self.rows[self.pairs.blocks[b]]] = np.where(np.isnan(widths), 0.0, widths)

    def _totals(self) -> list[PairTotals]:
        itself = np.minimum(self.weights, 1.0)
        n_pairs = (self.weights * (self.weights.sum() - itself)).sum() / 2
        found = {"n_within": self.n_within, "within": self.within, "total": self.total}
        if Extra.SQUARES in self.extra:
            found["squares"] = np.full_like(self.total, self.squares.sum())
        if Extra.EXTREMES in self.extra:
            found["closest_between"] = self.closest.min(axis=0).view(np.float64)
            found["widest_within"] = self.widest.max(axis=0).view(np.float64)
        if self.ranked:
            counts, sums = self.ranked.running_totals((self.weights * (self.weights - itself)).sum() / 2)
            found["least_within"] = np.interp(self.n_within, counts, sums)
            found["most_within"] = sums[-1] - np.interp(counts[-1] - self.n_within, counts, sums)
        return [
            PairTotals(widths, float(n_pairs), **{name: float(values[i]) for name, values in found.items()})
            for i, widths in enumerate(self.silhouettes)
        ]


def _rounds(band: range, n_blocks: int) -> Iterator[list[tuple[int, int]]]:
    """The tiles that a band needs, in rounds within which no two tiles add to the same block."""
    for a in range(n_blocks):
        if a in band:
            partners = ((b, band[(a - b - band.start) % len(band)]) for b in band)
            yield [(b, partner) for b, partner in partners if b <= partner]
        else:
            yield [(a, b) for b in band]


class _RankedDistances:
    """The sum of the N smallest distances among all pairs, for any N, in bounded memory.

    Pairs are added to one of several lanes, each used by one thread at a time.
    """

    def __init__(self, pairs: Pairs, weights: Floats, n_lanes: int) -> None:
        self._blocks = pairs.blocks
        self._weights = weights
        self._exact = pairs.n_rows <= _EXACT_ROWS
        self._kept: list[list[tuple[Floats, Floats]]] = [[] for _ in range(n_lanes)]
        if not self._exact:
            typical = _typical_distance(pairs).view(np.int64) >> kernels.BIN_SHIFT
            self._first_bin = int(typical) - (_OCTAVES_BELOW << kernels.BIN_BITS)
            self._bins = [np.zeros(2 * _OCTAVES << kernels.BIN_BITS) for _ in range(n_lanes)]

    def add(self, lane: int, a: int, b: int, tile: Floats) -> None:
        down, across = self._weights[self._blocks[a]], self._weights[self._blocks[b]]
        if self._exact:
            wanted = ~np.tri(len(tile), dtype=bool) if a == b else np.ones(tile.shape, dtype=bool)
            self._kept[lane].append((np.outer(down, across)[wanted], tile[wanted]))
        else:
            bits = tile.view(np.int64)
            kernels.add_to_histogram(tile, bits, down, across, a == b, self._first_bin, self._bins[lane])

    def running_totals(self, n_zeros: float) -> tuple[Floats, Floats]:
        """The number of pairs and their summed distance, from the closest up, after `n_zeros` pairs at 0."""
        if self._exact:
            kept = [part for lane in self._kept for part in lane]
            counts, distances = (np.concatenate(parts) for parts in zip(*kept, strict=True))
            order = np.argsort(distances)
            counts = counts[order]
            sums = counts * distances[order]
        else:
            counts, sums = np.sum(self._bins, axis=0).reshape(-1, 2).T
        return np.cumsum(np.r_[0.0, n_zeros, counts]), np.cumsum(np.r_[0.0, 0.0, sums])


def _typical_distance(pairs: Pairs) -> np.float64:
    tile = pairs.distances(0, len(pairs.blocks) // 2, pairs.scratch())
    return np.float64(np.median(tile[tile > 0]) if tile.any() else 1.0)
