"""Nested and unusual cells as what any format holds: columns of numbers, dates and text."""

import json
from collections.abc import Container
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from whichk._io.chunk import tidy_names
from whichk._io.limits import check_width


def as_text(column: pl.Series) -> pl.Series:
    """For a format that has no other types. Records and lists become JSON, and bytes hexadecimal."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype in (pl.Duration, pl.Time):
        return column.dt.to_string("%T%.f" if column.dtype == pl.Time else None)
    if not column.dtype.is_nested():
        return column.cast(pl.String)
    if getattr(column.dtype, "inner", None) in (pl.Float64, pl.Float32, pl.Int64):
        cells = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
        return ("[" + cells.list.join(",") + "]").alias(column.name)  # vectors may be too many for Python
    try:
        nested = column.to_list()
    except (ValueError, OverflowError):  # Python's dates end with the year 9999
        nested = column.cast(_with_dates_as_text(column.dtype)).to_list()
    return text_series(nested).alias(column.name)


def _with_dates_as_text(dtype: Any) -> Any:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _with_dates_as_text(field.dtype) for field in dtype.fields})
    if dtype.is_nested():
        return pl.List(_with_dates_as_text(dtype.inner))
    return pl.String if isinstance(dtype, pl.Date | pl.Datetime) else dtype


def flattened(frame: pl.DataFrame, like: Container[str] | None = None) -> pl.DataFrame:
    """Only numbers, dates and text: records and vectors are spread into columns, and the rest is text.

    `like` are the names that other rows of the input gave, which settle whether a list is a vector.
    """
    if all(dtype.is_numeric() or dtype.is_temporal() or dtype == pl.String for dtype in frame.dtypes):
        return frame
    columns = [part for column in frame for part in _parts(column, like)]
    check_width(len(columns), "The table")
    return pl.DataFrame(dict(zip(tidy_names(column.name for column in columns), columns, strict=True)))


def _parts(column: pl.Series, like: Container[str] | None) -> list[pl.Series]:
    dtype, name = column.dtype, column.name
    if isinstance(dtype, pl.Struct):
        fields = (field.alias(f"{name}.{field.name}") for field in column.struct.unnest())
        return [part for field in fields for part in _parts(field, like)]
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric() and name not in (like or ()):
        lists = column.arr.to_list() if isinstance(dtype, pl.Array) else column
        lengths = set(lists.list.len().drop_nulls().unique())
        if like is not None:
            lengths.add(next(j for j in count() if f"{name}_{j + 1}" not in like))
        if len(lengths) == 1 and (width := lengths.pop()):
            check_width(width, f"Column {name!r}")
            spread = lists.list.to_struct(fields=[f"{name}_{j + 1}" for j in range(width)])
            return spread.struct.unnest().get_columns()
    return [column if dtype.is_numeric() or dtype.is_temporal() else as_text(column)]


def text_series(items: list[Any]) -> pl.Series:
    return pl.Series([None if item is None else text_of(item) for item in items], dtype=pl.String)


def text_of(item: Any) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if isinstance(item, dict | list | tuple):
        with suppress(TypeError):  # a key that JSON does not allow
            item = json.dumps(item, default=text_of, ensure_ascii=False, separators=(",", ":"))
    # Half of a surrogate pair, as in text that was cut inside an emoji, has no UTF-8.
    return item.hex() if isinstance(item, bytes) else str(item).encode(errors="backslashreplace").decode()
