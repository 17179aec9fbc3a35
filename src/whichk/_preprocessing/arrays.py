"""Tables from arrays, narrow sparse matrices and matrices of distances. Their columns are used whole."""

from typing import Any

import numpy as np

from whichk._arrays import Floats
from whichk._errors import DataError
from whichk._io.chunk import Chunk
from whichk._io.limits import check_length, check_width
from whichk._io.stream import Stream
from whichk._preprocessing.cells import ALL_ROWS, ArrayCells
from whichk._preprocessing.fitting import BLOCK_CELLS, fit_recipe, profile_rows
from whichk._preprocessing.options import Choices, checked_weights
from whichk._preprocessing.recipe import Feature, Recipe
from whichk._preprocessing.table import Column, Table

DISTANCE_TOLERANCE = 1e-4  # of the largest distance: float32 products, or a matrix saved to a few digits


def array_table(chunk: Chunk, choices: Choices, name: str = "") -> Table:
    subject, names, cells = name or "The array", chunk.names, ArrayCells(chunk)
    check_width(len(names), subject)
    check_length(chunk.n_rows, subject)
    _, ignored, weight, outcomes = choices.named_in(names)
    aside = {column: Column(column, "number", "empty", "empty") for column in _empty_columns(cells)}
    if len(aside) == len(names) > 0:
        raise DataError(f"{subject} has only gaps in the columns to cluster on.")
    aside |= {column: Column(column, "number", "ignored", "ignored as asked") for column in ignored}
    aside |= {column: Column(column, "number", "outcome", "an outcome") for column in outcomes}
    weights = choices.weights
    if weight is not None:
        aside[weight] = Column(weight, "number", "weight", "the rows' weights")
        weights = cells.numbers([names.index(weight)], ALL_ROWS)[:, 0]
    used = tuple(Feature(column, j) for j, column in enumerate(names) if column not in aside)
    if not used:
        raise DataError(f"{subject} has no column to cluster on.")
    table = Table(
        Stream.of(chunk, name),
        tuple(aside.get(column) or Column(column, "number", "used") for column in names),
        Recipe(used, len(names), choices.metric),
        cells,
        checked_weights(weights, chunk.n_rows, chunk),
        notes=chunk.notes,
    )
    return fit_recipe(table, choices.scale, named=False, log=False)


def _empty_columns(cells: ArrayCells) -> list[str]:
    names = cells.chunk.names
    suspects = np.flatnonzero(np.isnan(cells.numbers(range(len(names)), slice(1)))).tolist()
    if not suspects:
        return []
    values = cells.numbers(suspects, profile_rows(cells.chunk.n_rows, len(names)))
    return [names[suspects[j]] for j in np.flatnonzero(np.isnan(values).all(axis=0))]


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
    chunk, no_columns = Chunk(matrix), Stream.of(Chunk(np.empty((n_rows, 0))), name)
    recipe = Recipe(tuple(Feature(column, j) for j, column in enumerate(chunk.names)), n_rows, "precomputed")
    return Table(no_columns, (), recipe, ArrayCells(chunk), checked_weights(choices.weights, n_rows, None))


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
