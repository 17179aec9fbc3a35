"""An input once it is understood: its columns and their roles, and its rows as numbers on request."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._preprocessing.cells import ALL_ROWS, Cells, Levels, RowChoice
from whichk._preprocessing.recipe import Measured, Recipe

Kind = Literal["number", "category", "date", "text"]
Role = Literal[
    "used",
    "id",
    "name",
    "text",
    "class",
    "category",
    "date",
    "constant",
    "empty",
    "weight",
    "ignored",
]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind  # "number": read it with `Table.numbers`; any other: with `Table.levels` or `Table.texts`
    role: Role
    reason: str = ""  # why it is set aside, in a few words
    unit: str = ""  # "$", "%", "mm": from the cells or a units row, not from the name
    transform: str = ""  # for a used column: "standardised", "logged and standardised", "one-hot" or ""


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # the file's name, or ""
    n_rows: int
    columns: tuple[Column, ...]  # every input column, in order
    recipe: Recipe
    cells: Cells
    weights: Floats | None = None  # finite, and 0 or more
    row_names: str | None = None  # the column that names the rows
    lines: Ints | None = None  # each row's line in the file or row in the sheet, from 1
    notes: tuple[str, ...] = ()  # every reading decision, with its override
    path: str | None = None  # the file that was read, which no output may replace
    positions: Ints | None = None  # each row's in the whole input, where the table holds only some

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def measure(self, rows: RowChoice = ALL_ROWS) -> Measured:
        """These rows in the user's units, with gaps filled and categories one-hot."""
        return self.recipe.measure_cells(self.cells, rows, self.lines)

    def filled(self, rows: RowChoice = ALL_ROWS) -> Bools:
        """Rows × used columns: the gaps that `measure` fills, in the rows that it can use."""
        gaps = np.isnan(self.recipe.with_gaps(self.cells, rows, self.lines)[0])
        return self.recipe.by_ingredient(gaps) & self.recipe.mostly_known(gaps)[:, None]

    def numbers(self, column: str, rows: RowChoice = ALL_ROWS) -> Floats:
        """A column of numbers, with NaN for gaps."""
        return self.cells.numbers([self._positions[column]], rows)[:, 0]

    def levels(self, column: str, rows: RowChoice = ALL_ROWS) -> Levels:
        """Any column as codes into the sorted values that these rows hold."""
        return self.cells.levels(self._positions[column], rows)

    def texts(self, column: str, rows: RowChoice) -> list[str]:
        """A few cells as text, with "" for gaps."""
        codes, names = self.levels(column, rows)
        return [names[code] if code >= 0 else "" for code in codes]
