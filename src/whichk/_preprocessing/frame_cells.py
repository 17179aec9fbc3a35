"""A polars frame's cells as numbers or levels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._io.chunk import SELECTOR, Raw, tidy_names
from whichk._io.limits import check_width
from whichk._io.notation import NUMBER_GAPS, Spelling, is_gap, level_key, written_numbers
from whichk._preprocessing.cells import ALL_ROWS, Levels, RowChoice
from whichk._table.dates import CLOCK_FORMAT, stored_dates, written_dates

STACKED_CELLS = 2**20  # bounds the scratch memory of parsing


@dataclass(frozen=True, eq=False)
class FrameCells:
    frame: pl.DataFrame  # flat; a column may be text that its spelling still has to parse
    spellings: tuple[Spelling, ...]
    raw: Raw

    def numbers(self, columns: Sequence[int], rows: RowChoice) -> Floats:
        spellings = [self.spellings[j] for j in columns]
        parsed = parse_numbers([self.frame.to_series(j) for j in columns], spellings, rows)
        values: Floats = pl.DataFrame(parsed).to_numpy(order="c")
        codes = np.array([spelling.gap_code for spelling in spellings], dtype=np.float64)
        return values if np.isnan(codes).all() else np.where(values == codes, np.nan, values)

    def levels(self, column: int, rows: RowChoice, known: Sequence[str] | None = None) -> Levels:
        cells = _as_text(self.frame.to_series(column)[rows], self.spellings[column]).alias("cell")
        distinct = cells.value_counts().with_columns(key=level_key(pl.col("cell"))).drop_nulls("key")
        if known is None:  # each level goes by its commonest spelling
            shown = distinct.sort("count", "cell", descending=[True, False]).unique("key", keep="first")
            order = pl.col("cell").cast(pl.Float64, strict=False), pl.col("key")
            known = shown.sort(*order, nulls_last=True)["cell"].str.strip_chars().to_list()
        keys = pl.select(level_key(pl.lit(pl.Series(known, dtype=pl.String)))).to_series()
        codes = distinct["key"].replace_strict(
            keys, np.arange(len(keys)), default=len(keys), return_dtype=pl.Int64
        )
        found = cells.replace_strict(distinct["cell"], codes, default=-1, return_dtype=pl.Int64)
        return Levels(found.fill_null(-1).to_numpy(writable=True), list(known))

    def as_typed(self) -> pl.DataFrame:
        frame = self.raw.frame if self.raw.retyped is None else self.raw.retyped()
        # A heading that is repeated, as an empty one may be, keeps the name that it was given here.
        counts = Counter([*self.raw.headings, *frame.columns])
        pairs = zip(frame.columns, self.raw.headings, strict=False)
        return frame.rename(
            {name: typed for name, typed in pairs if counts[typed] == 1 and not re.fullmatch(SELECTOR, typed)}
        )


def parse_numbers(
    columns: list[pl.Series], spellings: Sequence[Spelling], rows: RowChoice = ALL_ROWS
) -> list[pl.Series]:
    """Each column as floats. Text of one spelling is stacked and parsed in one go."""
    if rows is not ALL_ROWS:
        columns = pl.DataFrame(columns)[rows].get_columns()
    parsed, alike = list(columns), defaultdict(list)
    for position, (column, spelling) in enumerate(zip(columns, spellings, strict=True)):
        if column.dtype == pl.Float64:
            continue
        if column.dtype.is_temporal():
            parsed[position] = stored_dates(column)
        elif column.dtype != pl.String:
            parsed[position] = column.cast(pl.Float64, strict=False)
        elif spelling.date_format:
            parsed[position] = written_dates(column, spelling.date_format).alias(column.name)
        else:
            alike[spelling].append(position)
    height = len(columns[0]) if columns else 0
    step = max(1, STACKED_CELLS // max(height, 1))
    for spelling, positions in alike.items():
        for start in range(0, len(positions), step):
            group = positions[start : start + step]
            values = written_numbers(pl.concat([columns[j] for j in group], rechunk=True), spelling)
            for i, j in enumerate(group):
                parsed[j] = values.slice(i * height, height).alias(columns[j].name)
    return parsed


def unread_rows(typed: pl.Series, parsed: pl.Series) -> pl.Series:
    """Where a cell is neither a number nor a way to write a gap."""
    if typed.dtype != pl.String or not parsed.has_nulls():
        return pl.Series(dtype=pl.get_index_type())
    rows = parsed.is_null().arg_true()
    return rows.filter(~pl.select(is_gap(pl.lit(typed[rows]), NUMBER_GAPS)).to_series())


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Only numbers, dates and text: records and vectors are spread into columns, and the rest is text."""
    if all(dtype.is_numeric() or dtype.is_temporal() or dtype == pl.String for dtype in frame.dtypes):
        return frame
    columns = [part for column in frame for part in _parts(column)]
    check_width(len(columns), "The table")
    return pl.DataFrame(dict(zip(tidy_names(column.name for column in columns), columns, strict=True)))


def nested_as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Object:
        return column.map_elements(str, return_dtype=pl.String)
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if not column.dtype.is_nested():
        return column.cast(pl.String)
    encoded = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
    return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None).alias(column.name)


def _parts(column: pl.Series) -> list[pl.Series]:
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        return [
            part
            for field in column.struct.unnest()
            for part in _parts(field.alias(f"{column.name}.{field.name}"))
        ]
    if isinstance(dtype, pl.List | pl.Array):
        lists = column.arr.to_list() if isinstance(dtype, pl.Array) else column
        lengths = lists.list.len().drop_nulls().unique()
        if len(lengths) == 1 and lengths[0] and (dtype.inner.is_numeric() or column.name == "column"):
            check_width(lengths[0], f"Column {column.name!r}")
            return (
                lists.list.to_struct(fields=[f"{column.name}_{j + 1}" for j in range(lengths[0])])
                .struct.unnest()
                .get_columns()
            )
    return [column if dtype.is_numeric() or dtype.is_temporal() else nested_as_text(column)]


def _as_text(column: pl.Series, spelling: Spelling) -> pl.Series:
    """Numbers and dates in one spelling each, so that 2 and 2.0 are one level, and dates sort."""
    if column.dtype == pl.String and spelling.form == "number":
        column = written_numbers(column, spelling)
    elif column.dtype == pl.String and spelling.date_format not in ("", CLOCK_FORMAT):
        return (
            written_dates(column, spelling.date_format)
            .cast(pl.Int32)
            .cast(pl.Date)
            .cast(pl.String)
            .fill_null(column)
        )
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return nested_as_text(column)
