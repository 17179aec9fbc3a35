"""The entrances: a stream becomes a `Store`, and new rows go through a recipe that was fitted to others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.chunk import Chunk, ReadOptions
from whichk._io.formats import is_path, open_stream
from whichk._io.limits import check_length
from whichk._io.stream import Stream
from whichk._preprocessing.arrays import array_table, distance_table
from whichk._preprocessing.cells import ArrayCells, Cells
from whichk._preprocessing.fitting import exact_z_scores, profile_rows
from whichk._preprocessing.options import Choices, ColumnNames, checked_weights, column_names
from whichk._preprocessing.orientation import transposed_note
from whichk._preprocessing.recipe import Recipe
from whichk._preprocessing.store import Store
from whichk._preprocessing.table import Table
from whichk._progress import stage

# Given the numbers of rows and columns, the rising positions of the rows that will be asked for.
Foresight = Callable[[int, int], Ints]
# Tables of genes, terms or species have more. With fewer, whole numbers may well be in different units.
COUNT_COLUMNS = 500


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
        return Store(_doubted(replace(table, stream=replace(table.stream, paths=stream.paths))))
    if choices.metric == "precomputed":
        raise DataError("Precomputed distances cannot be streamed. Give them as one matrix in memory.")
    width = stream.n_columns
    stream, held = stream.sample(lambda n_rows: np.union1d(_profiled(n_rows, width), foresee(n_rows, width)))
    check_length(stream.n_rows, stream.name or "The table")
    # Rare kinds of row shape the principal components too, so those take all the rows at hand.
    rows = np.asarray(held.positions) if _holds_counts(held, choices) else _profiled(stream.n_rows, width)
    weights = (
        None if isinstance(choices.weights, str) else checked_weights(choices.weights, stream.n_rows, None)
    )
    sampled = choices if weights is None else replace(choices, weights=weights[rows])
    table = _doubted(replace(_table(held.at(rows), sampled, options, stream.name), stream=stream))
    store = Store(table, held, weights)
    if choices.scale is True:
        store.table = replace(table, recipe=replace(table.recipe, steps=exact_z_scores(store)))
    return store


def open_new_rows(data: Any, recipe: Recipe, scheduler: str | None = None) -> Stream:
    # A flat sequence is then one row, not one column.
    if len(recipe.features) > 1 and not recipe.read_options.transpose:
        if isinstance(data, list | tuple | np.ndarray) and len(data) > 1 and np.isscalar(data[0]):
            data = [data]
        elif getattr(data, "ndim", None) == 1 and hasattr(data, "to_frame"):
            data = data.to_frame().T.reset_index(drop=True)
    options = recipe.read_options
    is_anndata = hasattr(data, "obs_names") or (is_path(data) and str(data).endswith(".h5ad"))
    if is_anndata and not (recipe.projection and recipe.projection.place):  # its cells are in rows already
        options = replace(options, transpose=False)
    return open_stream(data, options, scheduler, whole=recipe.metric == "precomputed")


def match_new_rows(chunk: Chunk, recipe: Recipe) -> tuple[Recipe, Cells]:
    """Their cells, and the recipe with its features at the positions that they have there."""
    cells: Cells
    if recipe.projection is not None:
        from whichk._preprocessing.matrices import match_matrix

        return recipe, match_matrix(chunk, recipe, recipe.projection)
    if (chunk := _spelt_out(chunk)).is_frame and recipe.metric != "precomputed":
        from whichk._preprocessing.frames import match_frame

        cells, positions = match_frame(chunk, recipe)
    else:
        matrix = _matrix(chunk)
        cells, positions = ArrayCells(replace(chunk, cells=matrix)), recipe.positions_among(matrix.shape[1])
    moved = tuple(replace(item, position=p) for item, p in zip(recipe.features, positions, strict=True))
    return replace(recipe, features=moved), cells


def _table(chunk: Chunk, choices: Choices, options: ReadOptions, name: str) -> Table:
    if choices.metric == "precomputed":
        if hasattr(matrix := _matrix(_spelt_out(chunk)), "nnz"):
            raise DataError(
                "Precomputed distances must be dense: a sparse matrix would put most rows 0 apart."
            )
        table = distance_table(matrix, choices, name)
    elif chunk.matrix or chunk.anndata is not None or _holds_counts(chunk, choices):
        from whichk._preprocessing.matrices import matrix_table

        table = matrix_table(chunk, choices, name)
    elif chunk.is_frame:
        from whichk._preprocessing.frames import frame_table

        table = frame_table(chunk, choices, name)
    else:
        table = array_table(chunk, choices, name)
    return replace(table, recipe=replace(table.recipe, read_options=options))


def _doubted(table: Table) -> Table:
    return replace(table, doubts=(*table.doubts, note)) if (note := transposed_note(table)) else table


def _holds_counts(chunk: Chunk, choices: Choices) -> bool:
    """Its first row spares most tables a closer look."""
    if not chunk.n_rows or chunk.cells.shape[1] < COUNT_COLUMNS:
        return False
    first = chunk.cells.row(0) if chunk.is_frame else chunk.cells[0].tolist()
    if sum(str(cell).removesuffix(".0").isdigit() for cell in first) < COUNT_COLUMNS:
        return False
    from whichk._preprocessing.matrices import holds_counts

    return holds_counts(chunk, choices)


def _spelt_out(chunk: Chunk) -> Chunk:
    """With any matrix as its cells."""
    if chunk.matrix is None and chunk.anndata is None:
        return chunk
    from whichk._preprocessing.matrices import spelt_out

    return spelt_out(chunk)


def _matrix(chunk: Chunk) -> Any:
    if not chunk.is_frame:
        return chunk.cells
    from whichk._preprocessing.frames import frame_matrix

    return frame_matrix(chunk)


def _profiled(n_rows: int, n_columns: int) -> Ints:
    rows = profile_rows(n_rows, n_columns)
    return np.arange(n_rows) if isinstance(rows, slice) else rows
