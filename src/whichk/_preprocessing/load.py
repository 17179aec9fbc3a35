"""The entrances: a stream becomes a `Store`, and new rows go through a recipe that was fitted to others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.chunk import Chunk, ReadOptions
from whichk._io.formats import open_stream
from whichk._io.limits import check_length
from whichk._io.stream import Stream
from whichk._preprocessing.arrays import Projected, array_table, distance_table, sparse_table
from whichk._preprocessing.cells import ALL_ROWS, ArrayCells, Cells
from whichk._preprocessing.fitting import exact_z_scores, profile_rows
from whichk._preprocessing.options import Choices, ColumnNames, checked_weights, column_names
from whichk._preprocessing.projection import Projection
from whichk._preprocessing.recipe import Measured, Recipe
from whichk._preprocessing.store import Store
from whichk._preprocessing.table import Table
from whichk._progress import stage

# Given the numbers of rows and columns, the rising positions of the rows that will be asked for.
Foresight = Callable[[int, int], Ints]


def load(data: Any, *, use: ColumnNames = None, ignore: ColumnNames = None, **given: Any) -> Table:
    """A whole table in one call. `given` are the fields of `Choices` and `ReadOptions`."""
    options = ReadOptions(**{name: given.pop(name) for name in vars(ReadOptions()) if name in given})
    choices = Choices(column_names(use), column_names(ignore), **given)
    return open_store(open_stream(data, options, whole=True), choices, options, _profiled).table


def open_store(stream: Stream, choices: Choices, options: ReadOptions, foresee: Foresight) -> Store:
    """One read brings the rows that show what the columns are, and those that will be asked for.

    They are the same rows whether the input is streamed or not.
    """
    if stream.whole is not None:
        with stage("Reading"):
            table = _table(stream.whole.owned(), choices, options, stream.name)
        return Store(replace(table, stream=replace(table.stream, paths=stream.paths)))
    if choices.metric == "precomputed":
        raise DataError("Precomputed distances cannot be streamed. Give them as one matrix in memory.")
    width = stream.n_columns
    stream, held = stream.sample(lambda n_rows: np.union1d(_profiled(n_rows, width), foresee(n_rows, width)))
    check_length(stream.n_rows, stream.name or "The table")
    rows = _profiled(stream.n_rows, width)
    weights = (
        None if isinstance(choices.weights, str) else checked_weights(choices.weights, stream.n_rows, None)
    )
    sampled = choices if weights is None else replace(choices, weights=weights[rows])
    table = replace(_table(held.at(rows), sampled, options, stream.name), stream=stream)
    store = Store(table, held, weights)
    if choices.scale is True:
        store.table = replace(table, recipe=replace(table.recipe, steps=exact_z_scores(store)))
    return store


def open_new_rows(data: Any, recipe: Recipe) -> Stream:
    if len(recipe.features) > 1:  # then a flat sequence is one row, not one column
        if isinstance(data, list | tuple | np.ndarray) and len(data) > 1 and np.isscalar(data[0]):
            data = [data]
        elif getattr(data, "ndim", None) == 1 and hasattr(data, "to_frame"):
            data = data.to_frame().T.reset_index(drop=True)
    return open_stream(data, recipe.read_options, whole=recipe.metric == "precomputed")


def measure_new_rows(chunk: Chunk, recipe: Recipe) -> Measured:
    cells: Cells
    if chunk.is_frame and recipe.projection is None and recipe.metric != "precomputed":
        from whichk._preprocessing.frames import match_frame

        cells, positions = match_frame(chunk, recipe)
    else:
        matrix = _matrix(chunk)
        positions = recipe.positions_among(matrix.shape[1])
        if recipe.projection is not None or hasattr(matrix, "nnz"):
            matrix = Projected(matrix, recipe.projection or Projection.exact(matrix.shape[1]))
        cells = ArrayCells(replace(chunk, cells=matrix))
    moved = tuple(replace(item, position=p) for item, p in zip(recipe.features, positions, strict=True))
    return replace(recipe, features=moved).measure(cells, ALL_ROWS)


def _table(chunk: Chunk, choices: Choices, options: ReadOptions, name: str) -> Table:
    is_sparse = hasattr(chunk.cells, "nnz")
    if choices.metric == "precomputed":
        if is_sparse:
            raise DataError(
                "Precomputed distances must be dense: a sparse matrix would put most rows 0 apart."
            )
        table = distance_table(_matrix(chunk), choices, name)
    elif chunk.is_frame:
        from whichk._preprocessing.frames import frame_table

        table = frame_table(chunk, choices, name)
    else:
        table = sparse_table(chunk.cells, choices) if is_sparse else array_table(chunk, choices, name)
    return replace(table, recipe=replace(table.recipe, read_options=options))


def _matrix(chunk: Chunk) -> Any:
    if not chunk.is_frame:
        return chunk.cells
    from whichk._preprocessing.frames import frame_matrix

    return frame_matrix(chunk)


def _profiled(n_rows: int, n_columns: int) -> Ints:
    rows = profile_rows(n_rows, n_columns)
    return np.arange(n_rows) if isinstance(rows, slice) else rows
