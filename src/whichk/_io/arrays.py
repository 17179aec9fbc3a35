"""Memory-mapped arrays in pieces. Mapped pages count as the process's memory, so none is kept."""

import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np

from whichk._io.stream import Cut, File, Piece, piece_rows, spans
from whichk._table.streaming.excerpts import Content


@dataclass(frozen=True)
class NpyPiece(Piece):
    file: File
    rows: range

    def read(self, as_typed: bool) -> Content:
        """Mapped afresh, and unmapped with the last view of it."""
        return _rows(np.load(self.file.checked(), mmap_mode="r"), self.rows)


@dataclass(frozen=True, eq=False)
class MappedPiece(Piece):
    array: Any  # the caller's own `numpy.memmap`
    rows: range

    def read(self, as_typed: bool) -> Content:
        mapping = self.array
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        # Give back the pages of earlier pieces. A copy-on-write map would lose its changes with them.
        if isinstance(mapping, mmap.mmap) and self.array.mode != "c" and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)
        return _rows(self.array, self.rows)


def is_table(array: Any) -> bool:
    return array.ndim in (1, 2) and array.dtype.kind in "biuf"


def array_pieces(array: Any, file: File | None = None) -> Cut:
    n_columns = array.shape[1] if array.ndim == 2 else 1
    runs = spans(len(array), piece_rows(n_columns))
    pieces = [MappedPiece(array, run) if file is None else NpyPiece(file, run) for run in runs]
    return Cut(pieces, list(map(len, runs)), n_columns)


def _rows(array: Any, rows: range) -> Content:
    block = np.asarray(array[rows.start : rows.stop])
    return block[:, None] if block.ndim == 1 else block
