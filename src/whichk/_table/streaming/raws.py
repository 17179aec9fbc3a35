"""The pieces that are frames: cutting rows out of them, stacking them, and reading their cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.chunk import Raw
from whichk._preprocessing.frame_cells import FrameCells, flattened, parse_numbers, unread_rows
from whichk._preprocessing.recipe import place
from whichk._preprocessing.table import Column, Table

QUOTED_CHARACTERS = 30


def some_rows(raw: Raw, rows: Ints) -> Raw:
    # Gathered text still points into the whole column's buffers, until it is written anew.
    frame = raw.frame[rows].with_columns(pl.col(pl.String) + "", pl.col(pl.Binary) + b"")
    return replace(raw, frame=frame, lines=None if raw.lines is None else raw.lines[rows])


def stacked(raws: Sequence[Raw]) -> Raw:
    try:
        frame = pl.concat([raw.frame for raw in raws], how="vertical_relaxed", rechunk=True)
    except pl.exceptions.PolarsError as error:
        raise unlike_parts(str(error).split("\n")[0]) from None
    lines = [raw.lines for raw in raws if raw.lines is not None]
    notes = tuple(dict.fromkeys(note for raw in raws for note in raw.notes))
    return replace(raws[0], frame=frame, lines=np.concatenate(lines) if lines else None, notes=notes)


def cells_like(table: Table, raw: Raw) -> FrameCells:
    """Other rows of the table's input, spelt as its own are."""
    assert isinstance(table.cells, FrameCells)
    frame = flattened(raw.frame) if len(raw.frame) else table.cells.frame[np.empty(0, np.int64)]
    if frame.width != len(table.columns):
        raise unlike_parts(f"one has {frame.width:,} columns, and the sample had {len(table.columns):,}")
    return FrameCells(frame, table.cells.spellings, raw)


def with_numbers_parsed(table: Table, start: int) -> tuple[Table, dict[str, tuple[int, str]]]:
    """Also, by column, how many cells are neither numbers nor gaps, and the first of them."""
    cells = table.cells
    assert isinstance(cells, FrameCells)
    columns, unread = cells.frame.get_columns(), {}
    texts = [
        j for j, each in enumerate(table.columns) if columns[j].dtype == pl.String and _is_measured(each)
    ]
    numbers = parse_numbers([columns[j] for j in texts], [cells.spellings[j] for j in texts])
    for j, parsed in zip(texts, numbers, strict=True):
        if len(rows := unread_rows(columns[j], parsed)):
            where = place(start + rows[0], None) if table.lines is None else place(rows[0], table.lines)
            unread[table.columns[j].name] = (
                len(rows),
                f"{columns[j][rows[0]][:QUOTED_CHARACTERS]!r} in {where}",
            )
        if table.columns[j].role == "used":
            columns[j] = parsed
    return replace(table, cells=replace(cells, frame=pl.DataFrame(columns))), unread


def _is_measured(column: Column) -> bool:
    """Or would be, but for its words: a column that turns to text early is set aside for them."""
    return (column.role == "used" and column.kind == "number") or column.reason.endswith("cells are numbers")


def unlike_parts(difference: str) -> DataError:
    return DataError(f"The parts of the input differ ({difference}). Give them all the same columns.")
