"""The few dense directions that stand for a sparse matrix's many columns."""

from typing import Any

import numpy as np
from scipy import sparse

from whichk._arrays import Floats
from whichk._preprocessing.projection import Projection

EXACT_COLUMNS = 128  # up to here a projection would save next to nothing
DIRECTIONS = 64  # k clusters span k - 1 directions, and further ones add mostly noise
OVERSAMPLING, POWER_STEPS = 8, 2  # as Halko, Martinsson and Tropp (2011) advise
BASIS_ROWS = 20_000
BASIS_COLUMNS = 200_000  # the most often filled; hashed features have millions, nearly all empty


def sparse_projection(matrix: Any, *, unit_rows: bool) -> Projection:
    """On the leading right singular vectors, found by subspace iteration on sampled rows."""
    n_rows, n_columns = matrix.shape
    if n_columns <= EXACT_COLUMNS:
        return Projection.exact(n_columns)
    rng = np.random.default_rng(0)
    if n_rows > BASIS_ROWS:
        matrix = matrix[np.sort(rng.choice(n_rows, BASIS_ROWS, replace=False))]
    matrix = matrix.astype(np.float64)
    if not matrix.data.any():
        return Projection(np.arange(1), np.eye(1))
    matrix.data /= np.abs(matrix.data).max()
    if unit_rows:
        lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
        matrix = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix
    present, counts = np.unique(matrix.indices, return_counts=True)
    columns = np.sort(present[np.argsort(-counts, kind="stable")[:BASIS_COLUMNS]]).astype(np.int64)
    matrix = matrix[:, columns]
    rough = matrix.astype(np.float32)  # these steps only steer, and are bound by memory traffic
    left = rng.standard_normal((matrix.shape[0], DIRECTIONS + OVERSAMPLING))
    for _ in range(POWER_STEPS):
        left = _leading((rough @ (rough.T @ left.astype(np.float32))).astype(np.float64))
    return Projection(columns, np.ascontiguousarray(_leading(matrix.T @ left)[:, :DIRECTIONS]))


def _leading(tall: Floats) -> Floats:
    """Left singular vectors, strongest first, through the small Gram matrix: much quicker than QR."""
    strengths, rotation = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(strengths > 1e-14 * strengths.max(initial=0))[::-1]  # weaker ones are rounding
    vectors: Floats = tall @ (rotation[:, kept] / np.sqrt(strengths[kept]))
    return vectors
