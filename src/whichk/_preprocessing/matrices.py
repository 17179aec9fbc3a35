"""Tables whose measurements are one wide matrix: AnnData, sparse or transposed input, and many counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from whichk._arrays import Floats
from whichk._errors import DataError, listed
from whichk._io.annotated import EMBEDDINGS, best_genes, chosen_place, stored_matrix
from whichk._io.arrays import unmasked
from whichk._io.chunk import FEW_COLUMNS, Chunk, Matrix, tidy_names
from whichk._io.limits import check_length
from whichk._io.stream import Stream
from whichk._preprocessing.cells import ALL_ROWS, ArrayCells, Cells, Levels, RowChoice, Unread
from whichk._preprocessing.fitting import fit_recipe, profile_rows
from whichk._preprocessing.options import Choices, checked_weights
from whichk._preprocessing.projection import Projection, normalised
from whichk._preprocessing.recipe import Feature, Recipe
from whichk._preprocessing.reduction import count_depth, fit_projection, is_whole, probed
from whichk._preprocessing.table import Column, Role, Table

LACKING_SHARE = 0.2  # of the columns that count, which new rows may lack: filters drop genes that no cell has


@dataclass(frozen=True, eq=False)
class MatrixCells:
    """The projected columns, and after them those that describe the rows.

    The projected ones mean nothing to a reader. Describe clusters by `original` and `original_names`.
    """

    chunk: Chunk
    projection: Projection
    source: Any  # what is projected: the matrix, or a stored embedding
    matrix: Matrix
    depth: float  # of the matrix, as in `Projection`
    annotations: Cells | None = None  # whose first column is only a stand-in

    @cached_property
    def original_names(self) -> Sequence[str]:
        """The genes or terms; x0, x1 and so on where the input names none. Empty if there is only an embedding."""
        return self.matrix.names or [f"x{j}" for j in range(self.matrix.values.shape[1])]

    def original(self, rows: RowChoice) -> Any:
        """A copy of these rows in all the input's own columns, with counts normalised; CSR if it is sparse."""
        block = self.matrix.values[rows]
        return normalised(block, self.depth, block)

    @cached_property
    def names(self) -> list[str]:
        """Of the projected columns."""
        columns, basis, place = self.projection.columns, self.projection.basis, self.projection.place
        if place.startswith(EMBEDDINGS):
            return [f"{place.removeprefix(EMBEDDINGS)}_{j + 1}" for j in columns]
        if basis is None:
            return [self.original_names[j] for j in columns]
        return [f"direction {j + 1}" for j in range(basis.shape[1])]

    @property
    def width(self) -> int:
        return len(self.names)

    @cached_property
    def _projected(self) -> Floats | None:
        """Kept, unless it would outgrow a very sparse matrix."""
        return self.projection(self.source) if self.source.shape[0] * self.width <= self.source.size else None

    def like(self, chunk: Chunk) -> "MatrixCells":
        """Only a dense table is ever streamed."""
        parts = _split(chunk, aside=self.annotations.chunk.names[1:] if self.annotations else ())
        assert parts.matrix is not None
        described = self.annotations and self.annotations.like(_with_stand_in(parts))
        return replace(
            self, chunk=chunk, source=parts.matrix.values, matrix=parts.matrix, annotations=described
        )

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        chosen = np.asarray(columns, np.int64)
        is_own = chosen < self.width
        own = self.projection(self.source[rows]) if self._projected is None else self._projected[rows]
        values = own.take(np.where(is_own, chosen, 0), axis=1)
        if self.annotations and not is_own.all():
            values[:, ~is_own] = self.annotations.numbers((chosen[~is_own] - self.width + 1).tolist(), rows)
        return values

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        if self.annotations and column >= self.width:
            return self.annotations.levels(column - self.width + 1, rows, known)
        return ArrayCells(Chunk(self.numbers([column], rows))).levels(0, ALL_ROWS, known)

    def unread(self, column: int) -> Unread | None:
        return (
            self.annotations.unread(column - self.width + 1)
            if self.annotations and column >= self.width
            else None
        )


def matrix_table(chunk: Chunk, choices: Choices, name: str) -> Table:
    check_length(chunk.n_rows, name or "The table")
    place, notes = ("", []) if chunk.anndata is None else chosen_place(chunk.anndata, choices.use)
    parts, choices = _parts(chunk, place, choices)
    if parts.matrix is None or not parts.matrix.values.shape[1]:
        raise DataError(f"{name or 'The table'} has no column to cluster on.")
    cells = _fitted(chunk, parts.matrix, place, choices)
    if parts.is_frame:
        table = _annotations(parts, choices, name)
        cells = replace(cells, annotations=table.cells)
    else:
        table = Table(
            Stream.of(chunk), (), Recipe((), 0), cells, checked_weights(choices.weights, chunk.n_rows, chunk)
        )
    names = tidy_names([*parts.names, *cells.names])[len(parts.names) :]
    projection = cells.projection
    # Directions, embeddings and logs of counts have one unit, and the weak ones must stay weak.
    has_one_unit = bool(projection.basis is not None or projection.depth or place.startswith(EMBEDDINGS))
    features = tuple(Feature(each, j, family=names[0] * has_one_unit) for j, each in enumerate(names))
    table = replace(
        table,
        stream=Stream.of(chunk, name),
        columns=(*(Column(column, "number", "used") for column in names), *table.columns),
        recipe=Recipe(features, cells.source.shape[1], choices.metric, projection=projection),
        cells=cells,
        notes=(*chunk.notes, *notes, *_step_notes(projection, parts.matrix)),
    )
    scale = choices.scale is True if has_one_unit or sparse.issparse(cells.source) else choices.scale
    return fit_recipe(table, scale, named=False, log=False)


def holds_counts(chunk: Chunk, choices: Choices) -> bool:
    """Of a wide, dense table. To pick its columns, but for a frame's few others, is to say what they are."""
    if choices.use or not _leaves_preparation(choices) or (_sets_aside(choices) and not chunk.is_frame):
        return False
    matrix = _split(replace(chunk, cells=chunk.cells[profile_rows(*chunk.cells.shape)])).matrix
    return matrix is not None and count_depth(matrix) > 0


def match_matrix(chunk: Chunk, recipe: Recipe, projection: Projection) -> MatrixCells:
    """New rows' cells. Their columns are matched by name where both sides have names."""
    others = list(set(chunk.names) - set(projection.names)) if chunk.headings and projection.names else None
    if (matrix := _split(chunk, projection.place, others).matrix) is None:
        raise DataError(
            f"The clusters were found in {projection.place or 'X'}, which the new cells lack. Give them the "
            'same, or cluster on what both have, such as the genes (--use X / use="X").'
        )
    values = _aligned(matrix, projection) if matrix.names and projection.names else matrix.values
    recipe.positions_among(values.shape[1])
    are_genes = (matrix.of_genes or projection.place) and len(projection.names) > FEW_COLUMNS
    if are_genes and len(probed(values)) and is_whole(values) != projection.whole:
        had, has = ("counts", "other values") if projection.whole else ("normalised values", "counts")
        raise DataError(f"The clusters were found in {had}, and the new rows hold {has}. Prepare both alike.")
    return MatrixCells(chunk, projection, values, matrix, projection.depth)


def _parts(chunk: Chunk, place: str, choices: Choices) -> tuple[Chunk, Choices]:
    """Split, with the columns that the user sets aside out of the matrix; and the choices, by their real names."""
    parts = _split(chunk, place)
    own = parts.matrix.names if parts.matrix else ()
    if (choices.use and not place) or (_sets_aside(choices) and not own and not parts.is_frame):
        raise DataError("A wide matrix is used whole. Select its columns first, as in X[:, keep].")
    if not _sets_aside(choices):
        return parts, choices
    from whichk._io.wide import set_aside

    _, ignore, weight, outcomes = replace(choices, use=()).named_in(list(dict.fromkeys([*chunk.names, *own])))
    choices = replace(
        choices, ignore=tuple(ignore), outcome=tuple(outcomes), weights=weight or choices.weights
    )
    return set_aside(parts, {*ignore, *outcomes, weight or ""}), choices


def _fitted(chunk: Chunk, matrix: Matrix, place: str, choices: Choices) -> MatrixCells:
    values = matrix.values
    if not sparse.issparse(values) and np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise DataError(
            f"The matrix has {values[row, column]} at [{row}, {column}]. Replace it with a number or NaN."
        )
    if place.startswith(EMBEDDINGS):
        genes = stored_matrix(chunk.anndata, best_genes(chunk.anndata, to_describe=True)) or Matrix(
            values[:, :0]
        )
        return MatrixCells(
            chunk, Projection(np.arange(values.shape[1]), place=place), values, genes, count_depth(genes)
        )
    is_free = choices.scale is not False if matrix.of_genes else _leaves_preparation(choices)
    depth = count_depth(matrix) if is_free else 0.0
    projection = fit_projection(matrix, depth, cosine=choices.metric == "cosine")
    projection = replace(projection, names=tuple(matrix.names), place=place, whole=is_whole(values))
    return MatrixCells(chunk, projection, values, matrix, depth)


def _step_notes(projection: Projection, matrix: Matrix) -> Iterator[str]:
    width, kept = matrix.values.shape[1], len(projection.columns)
    if projection.depth:
        yield (
            f"The values are taken for counts: each row is scaled to the median total, {projection.depth:,.0f}, "
            "and logged (--no-scale / scale=False)."
        )
    if kept < width and (projection.depth or matrix.of_genes):
        yield f"Of the {width:,} columns, the {kept:,} that vary most are kept."
    if projection.basis is not None:
        yield f"The {kept:,} columns are projected on their {projection.basis.shape[1]} principal directions."


def spelt_out(chunk: Chunk) -> Chunk:
    """Its matrix as ordinary cells, for a recipe that takes each column by itself."""
    if (matrix := _split(chunk).matrix) is None or not matrix.names:
        return Chunk(matrix.values if matrix else np.empty((chunk.n_rows, 0)))
    from whichk._io.wide import frame_of_matrix

    return Chunk(frame_of_matrix(matrix.values, matrix.names), tuple(matrix.names))


def _aligned(matrix: Matrix, projection: Projection) -> Any:
    """In the columns of the clustered matrix. Among counts and sparse values, one that is lacking is 0."""
    if tuple(matrix.names) == projection.names:
        return matrix.values
    positions = dict(zip(matrix.names, count()))
    found = np.array([positions.get(name, -1) for name in projection.names])
    lacking = [repr(projection.names[j]) for j in projection.columns if found[j] < 0]
    may_lack = projection.depth or sparse.issparse(matrix.values)
    if len(lacking) > (LACKING_SHARE * len(projection.columns) if may_lack else 0):
        raise DataError(f"The new rows lack {listed(lacking, 5)}, which clustering used.")
    shared = np.flatnonzero(found >= 0)
    picker = sparse.csr_array(
        (np.ones(len(shared)), (found[shared], shared)), (len(matrix.names), len(found))
    )
    return matrix.values @ picker


def _split(chunk: Chunk, place: str = "", aside: Sequence[str] | None = None) -> Chunk:
    """With its `matrix`, and beside it only what describes the rows: of a frame, the columns to set `aside`."""
    if chunk.anndata is not None:
        return replace(
            chunk, matrix=stored_matrix(chunk.anndata, place or best_genes(chunk.anndata, to_describe=False))
        )
    if chunk.matrix is not None:
        return chunk
    if not chunk.is_frame:
        return Chunk(np.empty((chunk.n_rows, 0)), matrix=Matrix(unmasked(chunk.cells)))
    from whichk._io.wide import annotation_columns, split_off

    return split_off(chunk, annotation_columns(chunk) if aside is None else aside)


def _annotations(parts: Chunk, choices: Choices, name: str) -> Table:
    """What describes the rows is understood as in any table, but is never clustered on."""
    from whichk._preprocessing.frames import frame_table

    table = frame_table(_with_stand_in(parts), replace(choices, use=(0,), scale=False), name)
    roles: dict[str, Role] = {"number": "ignored", "category": "category", "date": "date", "text": "text"}
    columns = (
        replace(each, role=roles[each.kind], reason="an annotation", transform="")
        if each.role == "used"
        else each
        for each in table.columns[1:]
    )
    return replace(table, columns=tuple(columns))


def _with_stand_in(parts: Chunk) -> Chunk:
    """For the matrix, as a table must have something to cluster on."""
    import polars as pl

    stand_in = pl.Series(tidy_names([*parts.names, "matrix"])[-1], np.arange(parts.n_rows, dtype=float))
    cells = pl.DataFrame([stand_in, *parts.cells])
    return replace(parts, cells=cells, headings=tuple(cells.columns), matrix=None, anndata=None, totals=None)


def _sets_aside(choices: Choices) -> bool:
    return bool(choices.ignore or choices.outcome or isinstance(choices.weights, str))


def _leaves_preparation(choices: Choices) -> bool:
    """To choose a scale or a metric for a plain matrix is to say how it is prepared."""
    return choices.scale == "auto" and choices.metric == "euclidean"
