"""A polars frame's cells as numbers or levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._io.chunk import CellFormat, Chunk, unlike_parts
from whichk._io.flattening import as_text, flattened
from whichk._io.limits import claim_polars
from whichk._io.notation import (
    CLOCK_FORMAT,
    NUMBER_GAPS,
    as_ticks,
    is_gap,
    level_key,
    looked_up,
    parse_numbers,
    written_dates,
)
from whichk._preprocessing.cells import ALL_ROWS, Levels, RowChoice, Unread

NAMED_CELLS, QUOTED_CHARACTERS = 3, 30


@dataclass(frozen=True, eq=False)
class FrameCells:
    chunk: Chunk
    typed: pl.DataFrame  # its cells, with records and vectors spread into columns
    frame: pl.DataFrame  # the same, with numbers parsed
    formats: tuple[CellFormat, ...]

    @classmethod
    def of(cls, chunk: Chunk, typed: pl.DataFrame, formats: Sequence[CellFormat]) -> "FrameCells":
        return cls(chunk, typed, typed, (CellFormat(),) * typed.width).read_as(formats)

    def read_as(self, formats: Sequence[CellFormat]) -> "FrameCells":
        """Text is parsed once, and again only where its format has changed."""
        stale = [
            j
            for j, (new, old, dtype) in enumerate(zip(formats, self.formats, self.typed.dtypes, strict=True))
            if new.form == "number" and new != old and dtype == pl.String
        ]
        parsed = parse_numbers([self.typed.to_series(j) for j in stale], [formats[j] for j in stale])
        parsed += [as_ticks(self.typed.to_series(j)) for j, written in enumerate(formats) if written.ticked]
        return replace(self, frame=self.frame.with_columns(parsed), formats=tuple(formats))

    def like(self, chunk: Chunk) -> "FrameCells":
        typed = (
            flattened(chunk.cells, set(self.typed.columns))
            if chunk.n_rows
            else self.typed[np.empty(0, np.int64)]
        )
        if typed.width != self.typed.width:
            raise unlike_parts(f"one has {typed.width:,} columns, and the sample had {self.typed.width:,}")
        return FrameCells.of(chunk, typed, self.formats)

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        claim_polars()
        formats, chosen = [self.formats[j] for j in columns], [self.frame.to_series(j) for j in columns]
        if rows is not ALL_ROWS:
            chosen = pl.DataFrame(chosen)[rows].get_columns()
        values: Floats = pl.DataFrame(parse_numbers(chosen, formats)).to_numpy(order="c")
        for j, written in enumerate(formats):
            if written.gap_codes or written.cycle:
                values = values if values.flags.writeable else values.copy()
                values[np.isin(values[:, j], written.gap_codes), j] = np.nan
                if written.cycle:
                    start, period = written.cycle
                    values[:, j] -= period * np.nan_to_num(
                        (values[:, j] - start) // period, posinf=0, neginf=0
                    )
        return values

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        claim_polars()
        return _levels(self._as_levels(column, rows), known)

    def shared_levels(self, columns: Sequence[int], rows: RowChoice) -> Levels:
        """As they are typed, with codes for rows × columns."""
        as_typed = replace(self, frame=self.typed)
        codes, names = _levels(pl.concat([as_typed._as_levels(j, rows) for j in columns]), None)
        return Levels(codes.reshape(len(columns), -1).T, names)

    def _as_levels(self, position: int, rows: RowChoice) -> pl.Series:
        """Numbers and dates in one spelling each, so that 2 and 2.0 are one level, and dates sort."""
        written = self.formats[position]
        column = (self.typed if written.answers else self.frame).to_series(position)[rows]
        if column.dtype == pl.String and written.date_format not in ("", CLOCK_FORMAT):
            days = written_dates(column, written.date_format).cast(pl.Int32)
            return days.cast(pl.Date).cast(pl.String).fill_null(column)
        if column.dtype == pl.Boolean and written.form == "number":  # new rows' true, for the old ones' 1
            column = column.cast(pl.Int8)
        if column.dtype.is_float():
            column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        gaps = [*written.gap_words, *(f"{code:g}" for code in written.gap_codes)]
        return as_text(column).replace(gaps, None) if gaps else as_text(column)

    def unread(self, column: int) -> Unread | None:
        typed = self.typed.to_series(column)
        if typed.dtype != pl.String:
            return None
        [parsed] = parse_numbers([self.frame.to_series(column)], [self.formats[column]])
        if not parsed.has_nulls():
            return None
        rows = parsed.is_null().arg_true()
        rows = rows.filter(~pl.select(is_gap(pl.lit(typed[rows]), NUMBER_GAPS)).to_series())
        first = (
            f"{typed[row][:QUOTED_CHARACTERS]!r} in {self.chunk.place(row)}" for row in rows[:NAMED_CELLS]
        )
        return Unread(len(rows), tuple(first)) if len(rows) else None


def _levels(cells: pl.Series, known: Sequence[str] | None) -> Levels:
    if known is None:  # each level goes by its commonest spelling
        distinct = (
            cells.alias("cell").value_counts().with_columns(key=level_key(pl.col("cell"))).drop_nulls("key")
        )
        shown = distinct.sort("count", "cell", descending=[True, False]).unique("key", keep="first")
        order = pl.col("cell").cast(pl.Float64, strict=False), pl.col("key")
        known = shown.sort(*order, nulls_last=True)["cell"].str.strip_chars().to_list()
    codes = looked_up(cells, {name: code for code, name in enumerate(known)}, len(known), pl.Int64)
    return Levels(codes.fill_null(-1).to_numpy(writable=True), list(known))
