"""Parses any block of a text file's rows, once its layout is known."""

from pathlib import Path

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.header import Row
from whichk._io.layout import QUICK_GAPS, Layout, Text, decoded
from whichk._io.notation import looks_like_number
from whichk._io.splitting import split_records

Rows = tuple[pl.DataFrame, Ints]  # with each row's line

QUICK_BYTES = 2**19  # below it the forgiving splitter takes only milliseconds
CACHED_BYTES = 2**18


def parse_block(layout: Layout, block: bytes, first_line: int, *, as_typed: bool = False) -> Rows:
    """Whole records from between the layout's `start` and `end`. Blank rows are dropped.

    Columns are text, but for the layout's `bare` ones, which may be floats unless `as_typed` is set.
    """
    quick = (
        _parse_quickly(layout, block, block, 0, first_line, as_typed) if len(block) >= QUICK_BYTES else None
    )
    return quick or _parse_carefully(layout, block, first_line)


def parse_all(layout: Layout, text: Text, path: Path | None, *, as_typed: bool) -> Rows:
    if path is None or layout.end < len(text):
        return parse_block(layout, text[layout.start : layout.end], layout.first_line, as_typed=as_typed)
    quick = _parse_quickly(layout, path, text, layout.start, layout.first_line, as_typed)  # with no copy
    return quick or _parse_carefully(layout, text[layout.start :], layout.first_line)


def without_blank_rows(frame: pl.DataFrame, lines: Ints, headings: tuple[str, ...]) -> Rows:
    """Drop rows with nothing in them, and repeats of the header. Each column narrows the suspects."""
    typed = [column for column in frame if column.dtype != pl.String]
    if not all(column.has_nulls() for column in typed):
        return frame, lines
    blank = np.arange(len(frame))
    repeat = blank if headings and not typed and not any(map(looks_like_number, headings)) else blank[:0]
    for position, column in enumerate(frame):
        if column.dtype != pl.String:
            blank = blank[column[blank].is_null().to_numpy()]
            continue
        blank = blank[(column[blank].str.strip_chars().fill_null("") == "").to_numpy()]
        if len(repeat):
            repeat = repeat[(column[repeat].fill_null("") == headings[position]).to_numpy()]
        if not len(blank) and not len(repeat):
            return frame, lines
    kept = np.ones(len(frame), dtype=bool)
    kept[blank] = kept[repeat] = False
    return frame.filter(kept), lines[kept]


def _parse_quickly(
    layout: Layout, source: Path | bytes, text: Text, start: int, first_line: int, as_typed: bool
) -> Rows | None:
    """polars' own CSV reader on text[start:], which `source` holds too; None if anything is irregular."""
    if len(layout.separator.encode()) != 1:
        return None
    floats = frozenset() if as_typed else layout.bare
    spelt_gaps = bool(floats) and any(
        gap.encode() in text[start : start + CACHED_BYTES] for gap in QUICK_GAPS
    )
    try:
        whole = pl.read_csv(
            source,
            has_header=False,
            separator=layout.separator,
            quote_char=layout.quote,
            skip_lines=first_line - 1 if start else 0,
            schema={name: pl.Float64 if name in floats else pl.String for name in layout.names},
            null_values=QUICK_GAPS if spelt_gaps else None,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return _parse_quickly(layout, source, text, start, first_line, True) if floats else None
    words = whole.select(pl.col(pl.String))
    quoted = words.width > 0 and text.find(layout.quote.encode(), start) >= 0
    lines = np.arange(first_line, first_line + len(whole))
    if quoted and _count(text, start, "\n") + (text[-1:] != b"\n") > len(whole):
        breaks = _occurrences(words, "\n")
        lines += np.cumsum(breaks) - breaks
    frame, lines = without_blank_rows(whole, lines, layout.headings)
    if not whole.to_series(-1).has_nulls():
        return frame, lines
    # polars pads a short row with nulls. Every row is whole if all the separators are accounted for.
    inside = _occurrences(words, layout.separator).sum() if quoted else 0
    separators = _count(text, start, layout.separator) - inside
    certain = (
        frame.width > 1 or not spelt_gaps or len(frame) == len(whole)
    )  # a lone NA looks like a blank line
    return (frame, lines) if certain and separators == len(frame) * (frame.width - 1) else None


def _parse_carefully(layout: Layout, block: bytes, first_line: int) -> Rows:
    records = split_records(decoded(block, layout.name, first_line), layout.separator, layout.quote)
    cells, width = pl.col("cells"), len(layout.names)
    fits = cells.list.len().is_between(layout.min_width, width)
    if layout.separator == "\t" and records.select((cells.list.len() > width).any()).item():
        packed = cells.list.filter(pl.element() != "")  # a tab typed twice, to line the columns up
        doubled = (cells.list.len() > width) & (packed.list.len() == width)
        records = records.with_columns(pl.when(doubled).then(packed).otherwise(cells))
    if len(odd := records.filter(~fits)):
        spare = (cells.list.len() > width) & (cells.list.slice(width).list.join("").str.strip_chars() == "")
        ignorable = cells.list.join("").str.contains(r"^[-=_+| \t\x1a]*$|^\s*#")
        if len(ragged := odd.filter(~ignorable & ~spare)):
            line, row = ragged.row(0)
            raise _ragged(layout, line + first_line, row, last=line == records["line"][-1])
        records = records.filter(fits | ~ignorable)
    frame = records.select(cells.list.to_struct(fields=layout.names)).to_series().struct.unnest()
    return without_blank_rows(frame, records["line"].to_numpy() + first_line, layout.headings)


def _ragged(layout: Layout, line: int, row: Row, *, last: bool) -> DataError:
    short = len(row) < layout.min_width
    if short and last:
        fix = "The file seems to be cut short: export it again, or delete that line."
    elif short:
        fix = "Add the missing cells or delete the line."
    else:
        fix = "Put quotes around any cell that holds the separator, or name the right one (--sep / sep=)."
    count = f"{len(row)} cell{'s' * (len(row) != 1)}"
    return DataError(
        f"{layout.name}, line {line}, has {count} where the table has {len(layout.names)}. {fix}"
    )


def _occurrences(words: pl.DataFrame, character: str) -> Ints:
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return words.select(counts.cast(pl.Int64)).to_series().to_numpy()


def _count(text: Text, start: int, character: str) -> int:
    codes = np.frombuffer(text, np.uint8)
    blocks = (codes[i : i + CACHED_BYTES] for i in range(start, len(codes), CACHED_BYTES))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)
