"""An input once it is understood: its columns and their roles, and its rows as numbers on request."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._decision import Transform
from whichk._io.stream import Stream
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
    "outcome",
    "bookkeeping",
]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind  # "number": read it with `Table.numbers`; any other: with `Table.levels` or `Table.texts`
    role: Role
    reason: str = ""  # why it is set aside, in a few words
    unit: str = ""  # "$", "%", "mm": from the cells or a units row, not from the name
    transform: Transform = ""  # of a used column
    mixed: bool = False  # it is set aside only for the words among its numbers
    question: str = ""  # its full wording, where the file gives one beside the name
    answers: tuple[str, ...] = ()  # the words that its numbers 1, 2, 3 and so on stand for
    cycle: tuple[float, ...] = ()  # where its numbers are written from, and after how much they come round


@dataclass(frozen=True, eq=False)
class Table:
    stream: Stream  # the whole input, of which the table may hold only some rows
    columns: tuple[Column, ...]  # every input column, in order
    recipe: Recipe
    cells: Cells
    weights: Floats | None = None  # finite, and 0 or more
    row_names: str | None = None  # the column that names the rows
    notes: tuple[str, ...] = ()  # every reading decision, with its override
    decimal: str = "."  # the mark of a text file's numbers
    doubts: tuple[str, ...] = ()  # why its rows may not be the things to cluster
    places: tuple[tuple[str, str], ...] = ()  # the columns of each latitude and longitude that is used
    has_survey_weights: bool = False  # they say whom a row stands for, and not how many were asked

    @property
    def name(self) -> str:
        """The file's; empty for anything else."""
        return self.stream.name

    @property
    def n_rows(self) -> int:
        return self.cells.chunk.n_rows

    @property
    def lines(self) -> Ints | None:
        return self.cells.chunk.lines

    @property
    def positions(self) -> Ints | None:
        """Each row's in the whole input, where the table holds only some."""
        positions = self.cells.chunk.positions
        return None if positions is None else np.asarray(positions)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def measure(self, rows: RowChoice = ALL_ROWS) -> Measured:
        """These rows in the user's units, with gaps filled and categories one-hot."""
        return self.recipe.measure(self.cells, rows)

    def filled(self, rows: RowChoice = ALL_ROWS) -> Bools:
        """Rows × used columns: the gaps that `measure` fills, in the rows that it can use."""
        gaps = np.isnan(self.recipe.with_gaps(self.cells, rows)[0])
        return self.recipe.by_feature(gaps) & self.recipe.mostly_known(gaps)[:, None]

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
