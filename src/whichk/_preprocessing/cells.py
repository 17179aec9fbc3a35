"""The input's cells, parsed on request: what an array and a frame have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from whichk._arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

RowChoice = slice | Ints
ALL_ROWS = slice(None)


class Levels(NamedTuple):
    codes: Ints  # positions in `names`; -1 is a gap
    names: list[str]


class Projection(NamedTuple):
    """Takes a block of a sparse matrix to a few dense columns."""

    columns: Ints  # the matrix's columns that count
    basis: Floats  # those columns × dense columns

    def __call__(self, block: Any) -> Any:
        return (block if block.shape[1] == len(self.columns) else block[:, self.columns]) @ self.basis

    @classmethod
    def exact(cls, n_columns: int) -> "Projection":
        return cls(np.arange(n_columns), np.eye(n_columns))


class Cells(Protocol):
    """Columns are given by position."""

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        """Rows × columns, with NaN for gaps. It may be a view of the input, so is never written to."""

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        """Codes into the sorted values that these rows hold, or into `known`, past whose end others fall."""

    def as_typed(self) -> "pl.DataFrame":
        """Every row and column as the input had it."""


@dataclass(frozen=True, eq=False)
class ArrayCells:
    """A two-dimensional array, memory map or CSR matrix, converted only a block at a time."""

    array: Any
    names: list[str]
    projection: Projection | None = None  # for a sparse matrix

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        block = self.array[rows] if self.projection is None else self.projection(self.array[rows])
        if list(columns) != list(range(block.shape[1])):
            block = block[:, columns]
        if hasattr(block, "filled"):  # a masked array
            block = block.astype(np.float64).filled(np.nan)
        return np.asarray(block, dtype=np.float64)

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        values = self.numbers([column], rows)[:, 0]
        distinct, inverse = np.unique(values, return_inverse=True)
        spelled = [f"{value:.15g}" for value in distinct]
        names = [name for name in spelled if name != "nan"] if known is None else list(known)
        positions = {name: code for code, name in enumerate(names)} | {"nan": -1}
        return Levels(
            np.array([positions.get(name, len(names)) for name in spelled], np.int64)[inverse], names
        )

    def as_typed(self) -> "pl.DataFrame":
        import polars as pl

        values = self.array if self.projection is None else self.projection(self.array)
        return pl.from_numpy(np.asarray(values), schema=self.names, orient="row")
