"""Fits a projection: the usual steps for counts, the variable columns, and their leading directions."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from whichk._arrays import Floats, Ints
from whichk._io.chunk import FEW_COLUMNS, Matrix, piece_rows
from whichk._preprocessing.projection import Projection, in_blocks, row_totals
from whichk._preprocessing.scaling import MANY_COLUMNS

DIRECTIONS = 64  # k clusters span k - 1 directions, and further ones add mostly noise
OVERSAMPLING, POWER_STEPS = 8, 2  # as Halko, Martinsson and Tropp (2011) advise
# The steps are fitted on the rows that hold so many values, within these bounds. On simulated cells, four
# times the fewest raise the adjusted Rand index by under 0.01.
FITTED_VALUES, FEWEST_ROWS, MOST_ROWS = 2**23, 5_000, 20_000
BASIS_COLUMNS = 200_000  # the most often filled; hashed features have millions, nearly all empty
VARIABLE_COLUMNS = 2_000  # as usual in Seurat and scanpy
TREND_COLUMNS = 100  # so many with nearly the same mean show what variance is usual at that mean
# Pixels, ratings and flags often reach their largest value, and counts hardly ever.
CEILING_SHARE = 0.01
LONG_TAIL = 10  # times the mean: the largest pixel or reading is nearer, and the largest count much farther
LARGEST_LOG = 30  # 2 to this power is a billion reads


def probed(values: Any) -> Floats:
    """The finite values other than 0 in rows from all over a matrix."""
    n_rows = max(values.shape[0], 1)
    rows = values[:: 1 + n_rows // piece_rows(values.size // n_rows)]
    cells = np.asarray(rows.data if sparse.issparse(rows) else rows, np.float64)
    found: Floats = cells[(cells != 0) & np.isfinite(cells)]
    return found


def is_whole(values: Any) -> bool:
    return not (probed(values) % 1).any()


def count_depth(matrix: Matrix) -> float:
    """The median total of a row, if the values are counts or, for genes, any amounts not yet logged; else 0."""
    values, cells = matrix.values, probed(matrix.values)
    if not len(cells) or cells.min() < 0 or values.shape[1] < MANY_COLUMNS:
        return 0.0
    totals, top = row_totals(values), cells.max()
    whole, has_tail = is_whole(values), top > LONG_TAIL * totals.mean() / values.shape[1]
    are_counts = (whole or (has_tail and top > LARGEST_LOG)) if matrix.of_genes else (whole and has_tail)
    return (
        float(np.median(totals[totals > 0])) if are_counts and np.mean(cells == top) < CEILING_SHARE else 0.0
    )


def fit_projection(matrix: Matrix, depth: float, *, cosine: bool) -> Projection:
    values = _sampled(matrix.values)
    (n_rows, width), is_sparse = values.shape, sparse.issparse(values)
    steps = Projection(np.arange(width), depth=depth)
    if is_sparse and not depth and not matrix.of_genes:
        present, counts = np.unique(values.indices, return_counts=True)
        steps = replace(steps, columns=np.sort(present[np.argsort(-counts, kind="stable")[:BASIS_COLUMNS]]))
    else:
        steps = replace(steps, columns=_variable_columns(values, steps))
    if not len(steps.columns):
        return replace(steps, columns=np.arange(1))
    is_plain = not is_sparse and not depth and width <= VARIABLE_COLUMNS  # as any array is
    # Few rows span few directions, which would be taken for columns in different units.
    if is_plain or (
        min(n_rows, len(steps.columns)) <= FEW_COLUMNS and len(steps.columns) <= VARIABLE_COLUMNS
    ):
        return steps
    rows = (sparse.vstack if is_sparse else np.vstack)(in_blocks(steps.selected, values))
    return steps if np.isnan(rows.sum()) else replace(steps, basis=_directions(rows, cosine))


def _sampled(values: Any) -> Any:
    n_rows = values.shape[0]
    size = np.clip(FITTED_VALUES * n_rows // max(values.size, 1), FEWEST_ROWS, MOST_ROWS)
    return (
        values
        if n_rows <= size
        else values[np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))]
    )


def _variable_columns(values: Any, steps: Projection) -> Ints:
    """Those whose variance most exceeds that of others with the same mean, as in scran."""
    known, sums, squares = reduce(add, in_blocks(partial(_moments, steps), values))
    # Among very many, a column that is mostly gaps or all zeros has no place.
    columns: Ints = np.flatnonzero((2 * known >= known.max()) & (squares > 0))
    if len(columns) <= VARIABLE_COLUMNS:
        return columns
    means = sums[columns] / known[columns]
    excess = squares[columns] / known[columns] - means**2
    for alike in np.array_split(np.argsort(means, kind="stable"), len(columns) // TREND_COLUMNS):
        excess[alike] -= np.median(excess[alike])
    return np.sort(columns[np.argsort(-excess, kind="stable")[:VARIABLE_COLUMNS]])


def _moments(steps: Projection, block: Any) -> Floats:
    """Each column's number of known values, their sum, and the sum of their squares."""
    values = steps.selected(block)
    if sparse.issparse(values):
        return np.array(
            [np.full(values.shape[1], values.shape[0]), values.sum(axis=0), values.power(2).sum(axis=0)]
        )
    return np.array(
        [(~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0), np.nansum(values**2, axis=0)]
    )


def _directions(rows: Any, cosine: bool) -> Floats:
    """The leading right singular vectors, by subspace iteration: the mean and the principal components."""
    rows /= abs(rows).max() or 1
    if cosine:
        lengths = np.sqrt((rows**2).sum(axis=1))
        rows = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows
    rough = rows.astype(np.float32)  # these steps only steer, and are bound by memory traffic
    left = np.random.default_rng(0).standard_normal((rows.shape[0], DIRECTIONS + OVERSAMPLING))
    for _ in range(POWER_STEPS):
        left = _leading((rough @ (rough.T @ left.astype(np.float32))).astype(np.float64))
    return np.ascontiguousarray(_leading(rows.T @ left)[:, :DIRECTIONS])


def _leading(tall: Floats) -> Floats:
    """Left singular vectors, strongest first, through the small Gram matrix: much quicker than QR."""
    strengths, rotation = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(strengths > 1e-14 * strengths.max(initial=0))[::-1]  # weaker ones are rounding
    vectors: Floats = tall @ (rotation[:, kept] / np.sqrt(strengths[kept]))
    return vectors
