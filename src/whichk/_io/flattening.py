"""Nested and unusual cells as what any format holds: columns of numbers, dates and text."""

import json
from collections.abc import Container
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import spans, tidy_names
from whichk._io.limits import check_width
from whichk._io.notation import NUMBER_GAPS, is_gap
from whichk._threads import parallel_map

PROBED_ROWS = 1_000
PARSED_ROWS = 1_000  # a number takes several times its text while it is parsed
SLIP_SHARE = 0.1  # among vectors, so many other cells are taken for gaps
# As Python, JSON, NumPy and PyTorch print a vector. From NumPy 2, each number of a list may have its type round it.
_OPENING, _CLOSING = r"^\s*(?:[a-z.]+\()?\[+", r"\]+(?:,[^\]]*)?\)?\s*$"
_BETWEEN = [",", "\n", "\r", "\t", "np.float16(", "np.float32(", "np.float64(", ")"]
_CUT_SHORT = r"[-+0-9.e,\s]+(?:\.\.\.|…)(?:[-+0-9.e,\s]*\].*)?$"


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

    `like` are the names that other rows of the input gave, which settle whether a column holds vectors.
    """
    if vectors := [
        each for name in _bracketed(frame, like) if (each := _vectors(frame[name], like)) is not None
    ]:
        frame = frame.with_columns(vectors)
    if all(dtype.is_numeric() or dtype.is_temporal() or dtype == pl.String for dtype in frame.dtypes):
        return frame
    columns = [part for column in frame for leaf in _leaves(column) for part in _spread(leaf, like)]
    check_width(len(columns), "The table")
    return pl.DataFrame(dict(zip(tidy_names(column.name for column in columns), columns, strict=True)))


def vector_columns(frame: pl.DataFrame, flat: list[str]) -> dict[str, list[str]]:
    """For each column of vectors in a frame, the columns that it became. `flat` are all of `flattened(frame)`."""
    names = set(flat)
    spread = (leaf.name for column in frame.clear() for leaf in _leaves(column) if leaf.name not in names)
    return {name: _element_names(name, width) for name in spread if (width := _width_among(names, name))}


def _leaves(column: pl.Series) -> list[pl.Series]:
    if not isinstance(column.dtype, pl.Struct):
        return [column]
    return [
        leaf
        for field in column.struct.unnest()
        for leaf in _leaves(field.alias(f"{column.name}.{field.name}"))
    ]


def _spread(column: pl.Series, like: Container[str] | None) -> list[pl.Series]:
    dtype, name = column.dtype, column.name
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric() and name not in (like or ()):
        lists = column.arr.to_list() if isinstance(dtype, pl.Array) else column
        lengths = set(lists.list.len().drop_nulls().unique())
        if like is not None:
            lengths.add(_width_among(like, name))
        if len(lengths) == 1 and (width := lengths.pop()):
            check_width(width, f"Column {name!r}")
            return lists.list.to_struct(fields=_element_names(name, width)).struct.unnest().get_columns()
    return [column if dtype.is_numeric() or dtype.is_temporal() else as_text(column)]


def _element_names(name: str, width: int) -> list[str]:
    return [f"{name}_{j + 1}" for j in range(width)]


def _width_among(names: Container[str], name: str) -> int:
    return next(j for j in count() if f"{name}_{j + 1}" not in names)


def _bracketed(frame: pl.DataFrame, like: Container[str] | None) -> list[str]:
    """The columns of text that may hold vectors."""
    texts = frame.select(pl.col(pl.String))
    if like is not None:
        return [name for name in texts.columns if name not in like and _width_among(like, name)]
    starts = texts.head(PROBED_ROWS).select(pl.all().str.contains(_OPENING + r"\s*(?:np\.|[-+.0-9])").any())
    return [each.name for each in starts if each.item()]


def _vectors(texts: pl.Series, like: Container[str] | None) -> pl.Series | None:
    """Lists of one length, with a gap for any other cell; None if too many are other."""
    slices = [texts.slice(run.start, len(run)) for run in spans(len(texts), PARSED_ROWS)]
    lists = pl.concat(parallel_map(_numbers_in, slices))
    lengths = lists.list.len().fill_null(0).to_numpy()
    if texts.filter(lengths == 0).str.contains(_OPENING + _CUT_SHORT).any():
        raise DataError(
            f'The vectors in column {texts.name!r} were cut short with "..." when they were printed, and those '
            "numbers are lost. Save them again as lists (.tolist()), or in Parquet."
        )
    if like is not None:
        width = _width_among(like, texts.name)
    else:
        width = int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
        odd = texts.filter(lengths != width)
        n_odd = pl.select((~is_gap(pl.lit(odd), (*NUMBER_GAPS, "[]"))).sum()).item()
        # Two whole numbers in brackets are a range, such as an age group.
        is_range = width == 2 and not texts.str.contains(".", literal=True).any()
        if width < 2 or is_range or n_odd > SLIP_SHARE * (len(texts) - len(odd)):
            return None
    return pl.select(pl.when(pl.lit(pl.Series(lengths == width))).then(lists)).to_series().alias(texts.name)


def _numbers_in(texts: pl.Series) -> pl.Series:
    """A list for each cell, or null where it holds anything but numbers."""
    inside = texts.str.replace(_OPENING, "").str.replace(_CLOSING, "").str.replace_many(_BETWEEN, [" "])
    words = inside.str.split(" ").list.filter(pl.element() != "")
    numbers = words.cast(pl.List(pl.Float64), strict=False)
    return pl.select(
        pl.when(numbers.list.drop_nulls().list.len() == words.list.len()).then(numbers)
    ).to_series()


def text_series(items: list[Any]) -> pl.Series:
    return pl.Series([None if item is None else text_of(item) for item in items], dtype=pl.String)


def text_of(item: Any) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if isinstance(item, dict | list | tuple):
        with suppress(TypeError):  # a key that JSON does not allow
            item = json.dumps(item, default=text_of, ensure_ascii=False, separators=(",", ":"))
    # Half of a surrogate pair, as in text that was cut inside an emoji, has no UTF-8.
    return item.hex() if isinstance(item, bytes) else str(item).encode(errors="backslashreplace").decode()
