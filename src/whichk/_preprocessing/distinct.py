"""Which rows and columns count as evidence: neither repeats nor copies."""

import math
from typing import NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints, no_rows
from whichk._rows.repeats import as_counts

# Rows repeat by chance on a grid with no more than this many cells for each distinct row. Only the
# finest few columns count, as correlated ones fill far fewer cells than they have.
_GRID_CELLS, _GRID_COLUMNS = 20, 3
# Off a grid, these few may repeat this many times as often as independent columns would make them.
_COMMONEST_KINDS, _CHANCE_MARGIN = 5, 4.0
# So many distinct rows, each seen so often, are simply the clusters.
_FEW_KINDS, _KIND_REPEATS = 12, 5
_PILE = 8  # times the usual number of repeats
_UNEVEN_STEPS = 2.5  # a scale that skips one value has steps of 1 and 2
# Columns are compared on so many rows first, which tells nearly all apart.
_GLANCE_ROWS = 64


class Distinct(NamedTuple):
    rows: Ints  # a row stands several times only where its repeats are frequencies on a grid
    columns: Ints
    are_clusters: bool  # the rows are few and much repeated, and each is a cluster
    piles: Ints = no_rows()  # rows with far more repeats than is usual, which do not count


def distinct(values: Floats, weights: Floats, indicators: Bools, rng: np.random.Generator) -> Distinct:
    """In an order that neither the table's own order nor its units affect."""
    columns, prints = _columns_and_prints(values)
    _, kinds, kind_of = np.unique(prints, return_index=True, return_inverse=True)
    counts, n = as_counts(weights, kind_of, rng), len(kinds)
    piles = no_rows()
    if n <= _FEW_KINDS:
        if n == 1 or (counts.min() >= _KIND_REPEATS and _are_scattered(values[kinds], columns, indicators)):
            return Distinct(kinds, columns, True)
    elif counts.max() > 1 and _form_a_grid(values[kinds][:, columns]):
        counts //= np.gcd.reduce(counts)  # the whole table, pasted in several times
    else:
        piles = kinds[counts >= _PILE * max(np.median(counts), 1)]
        counts = _without_copies(values, kinds, counts)
    rows = np.repeat(kinds, counts)
    return Distinct(rows, columns, np.count_nonzero(counts) == 1, piles)


def standard_order(values: Floats) -> Ints:
    return np.argsort(_columns_and_prints(values)[1], kind="stable")


def _columns_and_prints(values: Floats) -> tuple[Ints, Floats]:
    """The columns that vary, each once even if it stands again in other units, and a number for each row."""
    lows, highs = values.min(axis=0), values.max(axis=0)
    varying = np.flatnonzero(highs - lows > 4 * np.finfo(float).eps * abs(lows))
    offsets = values - lows
    ranges = (highs - lows)[varying]
    # By their means over the distinct rows, which are the same whether repeats are written out or are weights.
    _, firsts = np.unique(_prints(offsets, varying, ranges), return_index=True)
    means = np.bincount(firsts, minlength=len(values)) / len(firsts) @ offsets
    varying = varying[np.argsort(np.round(means[varying] / ranges, 12), kind="stable")]
    # Copies put the rows in one order, or its reverse.
    glance = values[:: 1 + len(values) // _GLANCE_ROWS, varying].T
    rises = np.sign(np.diff(glance, axis=1)).astype(np.int8)
    alike: dict[bytes, list[int]] = {}
    for column, signs in zip(varying.tolist(), rises, strict=True):
        earlier = alike.setdefault(min(signs.tobytes(), (-signs).tobytes()), [])
        if not any(_are_copies(values[:, column], values[:, other]) for other in earlier[:1]):
            earlier.append(column)
    columns = varying[np.isin(varying, [column for kept in alike.values() for column in kept])]
    return columns, _prints(offsets, columns, (highs - lows)[columns])


def _prints(offsets: Floats, columns: Ints, ranges: Floats) -> Floats:
    slopes = np.zeros(offsets.shape[1])
    slopes[columns] = np.random.default_rng(0).normal(size=len(columns)) / ranges
    # Not a BLAS product, which may round equal rows differently according to where they stand.
    prints: Floats = np.einsum("ij,j->i", offsets, slopes)
    return prints


def _are_copies(one: Floats, other: Floats) -> bool:
    """Whether each is the same linear function of the other throughout."""
    steps, other_steps = np.diff(one), np.diff(other)
    largest = abs(steps).argmax()
    return bool(np.allclose(steps / steps[largest] * other_steps[largest], other_steps, rtol=1e-5, atol=0))


def _are_scattered(kinds: Floats, columns: Ints, indicators: Bools) -> bool:
    """Whether a few kinds of row do not simply fill a small grid, as the answers to short questions do."""
    n = len(kinds)
    if n == 2:
        return True
    if len(columns) == 1:
        # Its copies make a diagonal, which is no grid unless it is a scale of even steps.
        steps = np.diff(np.sort(kinds[:, columns[0]]))
        is_copied = np.count_nonzero(np.ptp(kinds, axis=0)) > 1
        return bool(is_copied and (n == 3 or steps.max() > _UNEVEN_STEPS * steps.min()))
    levels = [len(np.unique(kinds[:, column])) for column in columns if not indicators[column]]
    return math.prod(levels) * len(np.unique(kinds[:, indicators], axis=0)) > 2 * n


def _form_a_grid(kinds: Floats) -> bool:
    """Whether rows repeat because their values are coarse, so that repeats are frequencies and not copies."""
    steps = np.diff(np.sort(kinds, axis=0), axis=0)
    if kinds.shape[1] > 1:
        cells = np.sort(1.0 + np.count_nonzero(steps, axis=0))[-_GRID_COLUMNS:].prod()
        return bool(cells < min(_GRID_CELLS * len(kinds), len(kinds) ** 2 / 2))
    steps = np.sort(steps[:, 0])
    return bool(steps[len(steps) // 3] < 1.01 * steps[len(steps) // 20])


def _without_copies(values: Floats, kinds: Ints, counts: Ints) -> Ints:
    """Each kind once, unless all its values are common: rows of zeros repeat by chance, and leave a hole."""
    kept = np.minimum(counts, 1)
    for kind in np.argsort(-counts, kind="stable")[:_COMMONEST_KINDS].tolist():
        if counts[kind] >= _KIND_REPEATS:
            shares = ((values == values[kinds[kind]])[kinds].sum(axis=0) - 1) / len(kinds)  # of the others
            kept[kind] = np.clip(_CHANCE_MARGIN * len(kinds) * shares.prod(), 1, counts[kind])
    return kept
