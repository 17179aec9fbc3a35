"""Tables from arrays, sparse matrices and matrices of distances. Their columns are used whole."""

from typing import Any

import numpy as np

from whichk._arrays import Floats
from whichk._errors import DataError
from whichk._io.limits import check_length, check_width
from whichk._preprocessing.cells import ArrayCells
from whichk._preprocessing.fitting import BLOCK_CELLS, checked_weights, fit_recipe
from whichk._preprocessing.options import Choices
from whichk._preprocessing.recipe import Ingredient, Recipe
from whichk._preprocessing.table import Column, Table

DISTANCE_TOLERANCE = 1e-4  # of the largest distance: float32 products, or a matrix saved to a few digits


def array_table(matrix: Any, choices: Choices, name: str = "") -> Table:
    check_width(matrix.shape[1], name or "The array")
    return _whole_table(ArrayCells(matrix, [f"x{j}" for j in range(matrix.shape[1])]), choices, name)


def sparse_table(data: Any, choices: Choices) -> Table:
    from whichk._preprocessing.sparse import as_csr, sparse_projection

    matrix = as_csr(data)
    check_length(matrix.shape[0], "The matrix")
    projection = sparse_projection(matrix, unit_rows=choices.metric == "cosine")
    n_columns, kept = matrix.shape[1], projection.basis.shape[1]
    if kept == n_columns:
        note = f"The sparse matrix has only {n_columns} columns, so all are used exactly."
        return _whole_table(ArrayCells(matrix, [f"x{j}" for j in range(kept)], projection), choices, "", note)
    note = (
        f"The sparse matrix's {n_columns:,} columns are projected on its {kept} leading singular directions. "
        "For another number, reduce it first, as with scikit-learn's TruncatedSVD."
    )
    if choices.use or choices.ignore:
        raise DataError("A wide sparse matrix is used whole. Select its columns first, as in X[:, keep].")
    # All directions share one unit, and the weak ones must stay weak.
    unscaled = Choices(weights=choices.weights, scale=choices.scale is True, metric=choices.metric)
    return _whole_table(
        ArrayCells(matrix, [f"direction {j + 1}" for j in range(kept)], projection), unscaled, "", note
    )


def _whole_table(cells: ArrayCells, choices: Choices, name: str, *notes: str) -> Table:
    n_rows, n_columns = cells.array.shape
    check_length(n_rows, name or "The array")
    _, ignored, weight = choices.named_in(cells.names)
    aside = {column: Column(column, "number", "ignored", "ignored as asked") for column in ignored}
    weights = choices.weights
    if weight is not None:
        aside[weight] = Column(weight, "number", "weight", "the rows' weights")
        weights = cells.numbers([cells.names.index(weight)], slice(None))[:, 0]
    used = tuple(Ingredient(column, j) for j, column in enumerate(cells.names) if column not in aside)
    if not used:
        raise DataError(f"{name or 'The array'} has no column to cluster on.")
    table = Table(
        name,
        n_rows,
        tuple(aside.get(column) or Column(column, "number", "used") for column in cells.names),
        Recipe(used, n_columns, choices.metric, projection=cells.projection),
        cells,
        checked_weights(weights, n_rows, None),
        notes=notes,
    )
    return fit_recipe(table, choices.scale, named=False, log=False)


def distance_table(matrix: Any, choices: Choices, name: str = "") -> Table:
    """It has no columns to describe; `measure` gives each row's distances to all the rows."""
    n_rows, n_columns = matrix.shape
    check_length(n_rows, name or "The matrix")
    if n_rows != n_columns:
        raise DataError(
            f"Precomputed distances must be a square matrix, not {n_rows:,} × {n_columns:,}. "
            "For the output of pdist, use scipy.spatial.distance.squareform."
        )
    if choices.use or choices.ignore or choices.scale is True:
        raise DataError("use, ignore and scale do not apply to precomputed distances. Leave them out.")
    _check_distances(matrix)
    cells = ArrayCells(matrix, [f"x{j}" for j in range(n_rows)])
    recipe = Recipe(
        tuple(Ingredient(column, j) for j, column in enumerate(cells.names)), n_rows, "precomputed"
    )
    return Table(name, n_rows, (), recipe, cells, checked_weights(choices.weights, n_rows, None))


def _check_distances(matrix: Any) -> None:
    tolerance = DISTANCE_TOLERANCE * abs(float(matrix.max()))
    if (
        matrix.size > BLOCK_CELLS
        and type(matrix) is np.ndarray
        and matrix.dtype == np.float64
        and matrix.flags.carray
    ):
        from whichk._kernels.pairs import is_distance_matrix

        if np.isfinite(tolerance) and is_distance_matrix(matrix, tolerance):
            return  # otherwise the slower pass below finds the place
    step = max(1, BLOCK_CELLS // len(matrix))
    for start in range(0, len(matrix), step):
        block: Floats = np.asarray(matrix[start : start + step], dtype=np.float64)
        diagonal = np.eye(len(block), len(matrix), k=start, dtype=bool)
        with np.errstate(invalid="ignore"):
            faults = {
                "be finite": ~np.isfinite(block),
                "be 0 on the diagonal (convert similarities first)": diagonal & (np.abs(block) > tolerance),
                "not be negative": block < -tolerance,
                "be symmetric": np.abs(block - matrix[:, start : start + step].T) > tolerance,
            }
        for rule, broken in faults.items():
            if broken.any():
                i, j = np.unravel_index(broken.argmax(), broken.shape)
                raise DataError(
                    f"Precomputed distances must {rule}, but [{start + i}, {j}] is {block[i, j]:g}."
                )
