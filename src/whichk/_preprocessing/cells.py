"""The input's cells, parsed on request: what an array and a frame have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._io.arrays import unmasked
from whichk._io.chunk import Chunk

RowChoice = slice | Ints
ALL_ROWS = slice(None)


class Levels(NamedTuple):
    codes: Ints  # positions in `names`; -1 is a gap
    names: list[str]


class Unread(NamedTuple):
    """The cells of one column that are neither numbers nor gaps."""

    cells: int
    first: tuple[str, ...]  # a few, each with its place

    def note(self, column: str) -> str:
        count = (
            "1 cell is not a number, and counts as a gap"
            if self.cells == 1
            else f"{self.cells:,} cells are not numbers, and count as gaps"
        )
        return (
            f"In {column!r}, {count}: {', '.join(self.first)}{', …' if self.cells > len(self.first) else '.'}"
        )


class Cells(Protocol):
    """Columns are given by position."""

    @property
    def chunk(self) -> Chunk: ...

    def like(self, chunk: Chunk) -> "Cells":
        """Other rows of the same input, read as these are."""

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        """Rows × columns, with NaN for gaps. It may be a view of the input, so is never written to."""

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        """Codes into the sorted values that these rows hold, or into `known`, past whose end others fall."""

    def unread(self, column: int) -> Unread | None: ...


@dataclass(frozen=True, eq=False)
class ArrayCells:
    """A matrix of numbers, dense or sparse, converted only a block at a time."""

    chunk: Chunk

    def like(self, chunk: Chunk) -> "ArrayCells":
        return ArrayCells(chunk)

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        block = self.chunk.cells[rows]
        if list(columns) != list(range(block.shape[1])):
            block = block[:, columns]
        return np.asarray(block.toarray() if hasattr(block, "nnz") else unmasked(block), dtype=np.float64)

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        values = self.numbers([column], rows)[:, 0]
        distinct, inverse = np.unique(values, return_inverse=True)
        spelled = [f"{value:.15g}" for value in distinct]
        names = [name for name in spelled if name != "nan"] if known is None else list(known)
        positions = {name: code for code, name in enumerate(names)} | {"nan": -1}
        return Levels(
            np.array([positions.get(name, len(names)) for name in spelled], np.int64)[inverse], names
        )

    def unread(self, column: int) -> None:
        return None
