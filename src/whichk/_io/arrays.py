"""Reads objects in memory and .npy files. polars is imported only for what is not a matrix of numbers."""

import io
import mmap
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from whichk._errors import DataError
from whichk._io.chunk import COMPLEX, FEW_COLUMNS, Chunk, Matrix, Piece, Pieces, piece_rows, spans
from whichk._io.files import Content, File, damaged
from whichk._io.limits import EXACT_WHOLE

_FRAME_TRAITS = ("columns", "to_frame", "__arrow_c_stream__", "collect_schema")


def read_object(data: Any) -> Chunk:
    """An array, nested lists, a sparse matrix or a data frame, not copied."""
    sparse = sys.modules.get("scipy.sparse")  # whoever made a sparse matrix has imported it
    if sparse is not None and sparse.issparse(data):
        return Chunk(_finite(sparse.csr_array(data if data.ndim == 2 else data.reshape((-1, 1)))))
    if not isinstance(data, dict) and not any(hasattr(type(data), trait) for trait in _FRAME_TRAITS):
        data = _as_matrix(data)
        if data.dtype.kind in "biuf":
            return Chunk(data)
    from whichk._io.frames import read_frame

    return read_frame(data)


def matrix_chunk(values: Any, *, of_genes: bool = False) -> Chunk:
    """A wide matrix is held apart, so that no labels file spells it out."""
    chunk = read_object(values)
    if chunk.is_frame or chunk.cells.shape[1] <= FEW_COLUMNS or not (of_genes or hasattr(values, "nnz")):
        return chunk
    return Chunk(np.empty((chunk.n_rows, 0)), matrix=Matrix(unmasked(chunk.cells), (), of_genes))


def unmasked(values: Any) -> Any:
    """A masked array's gaps become NaN."""
    return values.astype(np.float64).filled(np.nan) if hasattr(values, "filled") else values


def load_matrix_market(source: Content) -> Any:
    from scipy.io import mmread

    try:
        return mmread(io.BytesIO(source.data))
    except (ValueError, OverflowError) as error:
        raise damaged(source.name, error) from None


def load_npy(source: Content) -> Any:
    try:
        return np.load(source.file.path, mmap_mode="r") if source.file else np.load(io.BytesIO(source.data))
    except (ValueError, EOFError, MemoryError, SyntaxError) as error:
        if b"'|O'" in source.data[: source.data.find(b"\n")]:
            raise DataError(
                f"{source.name} holds pickled objects, which are unsafe to load. Save numbers only."
            ) from None
        raise damaged(source.name, error) from None


def array_pieces(array: Any, file: File | None = None) -> Pieces | None:
    """Of a memory map, or of an array that is too large to copy; None unless it is a table of numbers."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        return None
    n_columns = array.shape[1] if array.ndim == 2 else 1
    runs = spans(len(array), piece_rows(n_columns))
    pieces = [
        MappedPiece(file or array, run)
        if file or isinstance(array, np.memmap)
        else BorrowedPiece(array[run.start : run.stop])
        for run in runs
    ]
    return Pieces(pieces, list(map(len, runs)), n_columns)


@dataclass(eq=False)
class BorrowedPiece(Piece):
    """Rows that the caller can still edit. A result must not follow that, so each reading is checked."""

    rows: Any
    checksum: int | None = None  # at the first reading

    def read(self, as_typed: bool) -> Chunk:
        checksum = zlib.crc32(np.ascontiguousarray(self.rows).data)
        if self.checksum not in (None, checksum):
            raise DataError(
                "The array has changed since it was clustered, and was too large to keep a copy of. "
                "Run find_k again, or ask for this before you edit the array."
            )
        self.checksum = checksum
        return read_object(self.rows)


@dataclass(frozen=True, eq=False)
class MappedPiece(Piece):
    """Mapped pages count as the process's memory, so none is kept."""

    array: Any  # a .npy `File`, which is mapped afresh each time, or the caller's own `numpy.memmap`
    rows: range

    def read(self, as_typed: bool) -> Chunk:
        array = np.load(self.array.checked(), mmap_mode="r") if isinstance(self.array, File) else self.array
        mapping = array
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        # Give back the pages of earlier pieces. A copy-on-write map would lose its changes with them.
        if isinstance(mapping, mmap.mmap) and array.mode != "c" and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)
        return read_object(array[self.rows.start : self.rows.stop])


def _finite(matrix: Any) -> Any:
    if matrix.dtype.kind == "c":
        raise DataError(COMPLEX)
    if (bad := ~np.isfinite(matrix.data)).any():
        entry = int(bad.argmax())
        row = np.searchsorted(matrix.indptr, entry, side="right") - 1
        raise DataError(
            f"The sparse matrix has {matrix.data[entry]} at [{row}, {matrix.indices[entry]}]. "
            "Replace it with a finite number."
        )
    return matrix


def _as_matrix(data: Any) -> Any:
    """Any array-like as rows × columns, not copied. It holds numbers if it can."""
    # NumPy would make every text as long as the longest.
    are_texts = isinstance(data, list | tuple) and any(isinstance(each, str) for each in data[:100])
    try:
        # A masked array keeps its mask.
        matrix = data if hasattr(data, "filled") else np.asarray(data, object if are_texts else None)
    except ValueError:
        raise DataError(
            "The rows differ in length. Give every row the same columns, with NaN for gaps."
        ) from None
    if matrix.ndim == 0:
        raise DataError(
            f"Cannot cluster a {type(data).__name__}. Give a path, an array, a sparse matrix or a data frame."
        )
    if matrix.ndim > 2:
        raise DataError(
            f"The array has shape {matrix.shape}, but needs one row for each item. Try X.reshape(len(X), -1)."
        )
    if matrix.dtype.kind == "O" or (matrix.dtype.kind == "f" and isinstance(data, list | tuple)):
        matrix = _exact_floats(matrix, data)
    return matrix[:, None] if matrix.ndim == 1 and not matrix.dtype.names else matrix


def _exact_floats(matrix: Any, given: Any) -> Any:
    """Python's objects as floats; or as they were given, if any is text or has more digits than a float."""
    with suppress(TypeError, ValueError, OverflowError):
        floats = matrix.astype(np.float64, copy=False)
        if matrix.dtype.kind == "O" or (np.abs(floats) >= EXACT_WHOLE).any():
            matrix = np.asarray(given, object)
            long = matrix[np.abs(floats) >= EXACT_WHOLE]
            if str in set(map(type, matrix.flat)) or not all(isinstance(each, float) for each in long):
                return matrix
        return floats
    return matrix
