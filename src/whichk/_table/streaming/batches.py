"""Makes a `Table` of any rows of a streamed input, by what a sample of them has shown."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._preprocessing.cells import ALL_ROWS, ArrayCells
from whichk._preprocessing.fitting import checked_weights
from whichk._preprocessing.table import Table
from whichk._table.streaming.excerpts import Content, length_of, rows_of


class Unread(NamedTuple):
    """The cells of one column that are neither numbers nor gaps."""

    cells: int
    first: str  # with its place, in words


@dataclass(frozen=True, eq=False)
class BatchMaker:
    """It travels to the workers, and so holds no rows."""

    blank: Table
    weights: Floats | None  # of the whole input, where they were given apart from it

    @classmethod
    def like(cls, table: Table, content: Content, weights: Floats | None) -> "BatchMaker":
        """`table` was made of `content`."""
        none = np.empty(0, np.int64)
        return cls(cls(table, weights).table(rows_of(content, none), none), weights)

    def table(self, content: Content, positions: range | Ints) -> Table:
        blank, n_rows = self.blank, length_of(content)
        if isinstance(blank.cells, ArrayCells):
            table = replace(blank, n_rows=n_rows, cells=replace(blank.cells, array=content))
        else:
            from whichk._table.streaming.raws import cells_like

            table = replace(blank, n_rows=n_rows, cells=cells_like(blank, content), lines=content.lines)
        return replace(table, weights=self._weights(table, positions))

    def parsed(self, content: Content, span: range) -> tuple[Table, dict[str, Unread]]:
        """For a pass that reads every number: text is parsed once, and words among it are reported."""
        table = self.table(content, span)
        if isinstance(table.cells, ArrayCells):
            return table, {}
        from whichk._table.streaming.raws import with_numbers_parsed

        table, unread = with_numbers_parsed(table, span.start)
        return table, {name: Unread(*found) for name, found in unread.items()}

    def _weights(self, table: Table, positions: range | Ints) -> Floats | None:
        if self.weights is not None:
            return self.weights[
                slice(positions.start, positions.stop) if isinstance(positions, range) else positions
            ]
        column = next((j for j, column in enumerate(table.columns) if column.role == "weight"), None)
        if column is None:
            return None
        weights = table.cells.numbers([column], ALL_ROWS)[:, 0]
        # Unlike the whole input, a part of it may have no weight at all.
        return (
            checked_weights(weights, table.n_rows, table.lines) if weights.any() else np.zeros(table.n_rows)
        )
