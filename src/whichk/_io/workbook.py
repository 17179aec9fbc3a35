"""Reads the sheet of a workbook (xlsx, xlsb, xls, ods) that holds the table."""

import io
import logging
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import Chunk, ReadOptions
from whichk._io.delimited import chunk_under
from whichk._io.files import Content, damaged
from whichk._io.frames import whole_as_integers
from whichk._io.header import Row, find_header, is_blank
from whichk._io.layout import TAIL_LINES
from whichk._io.limits import MAX_EMPTY_CELLS, check_length, check_width
from whichk._io.totals import find_footer, total_lines, without_totals

HEAD_ROWS = 200
_FILLED_CELL = r' r="[A-Z]{1,3}[0-9]{1,10}"[^>/]*>'  # one that is only formatted ends in />
_MERGED = r'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"'

Merge = tuple[int, int, int]  # a column from the first that is used, and a first and a last row, all from 0

# It warns of each empty column, which Python would print for want of a handler.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(source: Content, options: ReadOptions) -> Chunk:
    data = source.data[:]
    try:
        merges = _survey(data, source.name) if data.startswith(b"PK") else {}
        return _read(fastexcel.read_excel(data), source.name, options, merges)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        ElementTree.ParseError,
        pl.exceptions.PanicException,
    ) as error:
        raise damaged(f"{source.name} is locked by a password, is no workbook, or", error) from None


def _read(
    book: fastexcel.ExcelReader, name: str, options: ReadOptions, merges: dict[str, list[Merge]]
) -> Chunk:
    sheet, texts = _choose_sheet(book, name, options.sheet)
    check_width(texts.width, name)
    blank_above = min((each.is_not_null().arg_max() or 0 for each in texts if each.count()), default=0)
    rows = _rows(texts.head(blank_above + HEAD_ROWS))
    if all(map(is_blank, rows)):
        raise DataError(
            f"Sheet {sheet!r} of {name} is empty. Name the one with the table (--sheet / sheet=)."
        )
    top = find_header(rows, options, loose=False)
    footer, footer_notes = find_footer(_rows(texts.slice(top.first_data).tail(TAIL_LINES)), top)
    n_rows = len(texts) - top.first_data - footer
    if n_rows < 1:  # one row can be scored
        check_length(n_rows, name)

    frame = _unmerged(_typed(book, sheet, top.first_data, n_rows), merges.get(sheet, []), top.first_data)
    frame.columns = top.names
    chunk = chunk_under(top, frame, np.arange(n_rows) + top.first_data + 1)
    notes = top.notes(rows, list(range(1, len(rows) + 1)), "row") + footer_notes
    if len(book.sheet_names) > 1 and options.sheet is None:
        others = listed([repr(other) for other in book.sheet_names if other != sheet], 5)
        notes.insert(0, f"The table is taken from sheet {sheet!r}, not {others} (--sheet / sheet=).")
    # A word among numbers makes text of them all. With no word, they were typed as text.
    texts = chunk.cells.select(pl.col(pl.String))
    mixed = {each.name for each in texts if each.cast(pl.Float64, strict=False).count() < each.count()}
    return without_totals(replace(chunk, notes=tuple(notes), untyped=frozenset(mixed)), total_lines(chunk))


def _choose_sheet(
    book: fastexcel.ExcelReader, name: str, wanted: str | int | None
) -> tuple[str, pl.DataFrame]:
    """The sheet's name and its cells as text: unless one is named, the visible one with the most in it."""
    names = book.sheet_names
    if wanted is not None:
        by_position = {str(position): sheet for position, sheet in enumerate(names, 1)}
        known = by_position | {sheet.casefold(): sheet for sheet in names} | {sheet: sheet for sheet in names}
        if (found := known.get(str(wanted), known.get(str(wanted).casefold()))) is None:
            hint = did_you_mean(str(wanted), names) or f" Its sheets, from 1, are {listed(names, 12)}."
            raise DataError(f"{name} has no sheet {wanted!r}.{hint}")
        names = [found]
    sheets = (book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string") for sheet in names)
    loaded = ((sheet.visible == "visible", sheet.name, sheet.to_polars()) for sheet in sheets)
    _, chosen, texts = max(
        loaded, key=lambda sheet: (sheet[0] and sheet[2].width > 0, _table_cells(sheet[2]))
    )
    return chosen, texts


def _table_cells(texts: pl.DataFrame) -> int:
    """Numbers count thrice, and prose not at all, so that a long description loses to a short table."""
    if not texts.width:
        return 0
    cells = pl.concat(texts.get_columns())
    return int((cells.str.len_chars() < 30).sum() + 2 * cells.cast(pl.Float64, strict=False).count())


def _rows(texts: pl.DataFrame) -> list[Row]:
    return [list(row) for row in texts.fill_null("").iter_rows()]


def _typed(book: fastexcel.ExcelReader, sheet: str, start: int, n_rows: int) -> pl.DataFrame:
    def load(dtypes: fastexcel.DType | None) -> pl.DataFrame:
        loaded = book.load_sheet(
            sheet, header_row=None, skip_rows=start, n_rows=n_rows, schema_sample_rows=None, dtypes=dtypes
        )
        return loaded.to_polars()

    columns, exact = list(map(whole_as_integers, load(None))), None
    for position, column in enumerate(columns):
        if column.dtype == pl.Datetime and (column.dt.year() < 1900).all():
            columns[position] = column.cast(pl.Time)  # a bare time is stored as one on the sheets' day 0
        elif column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
            columns[position] = column.cast(pl.Date)
        elif column.dtype == pl.String and (rounded := column.cast(pl.Float64, strict=False)).count():
            # Among text, calamine writes numbers to nine decimal places, which would turn 1e-12 into 0.
            exact = load("float") if exact is None else exact
            numbers = exact.to_series(position)
            columns[position] = numbers.cast(pl.String).zip_with(
                (numbers != rounded).fill_null(False), column
            )
    return pl.DataFrame(columns)


def _unmerged(frame: pl.DataFrame, merges: list[Merge], start: int) -> pl.DataFrame:
    """A cell that is merged downwards belongs to each of its rows."""
    sources = {j: np.arange(len(frame)) for j, _, _ in merges if 0 <= j < frame.width}
    for j, first, last in merges:
        if j in sources and first >= start:
            sources[j][first - start : last - start + 1] = first - start
    return frame.with_columns(frame.to_series(j).gather(rows) for j, rows in sources.items())


def _survey(data: bytes, name: str) -> dict[str, list[Merge]]:
    """Each sheet's merged cells, which calamine does not hand on.

    One stray cell in a far corner would make it allocate the whole rectangle, so that is refused here. The
    cells themselves are looked at, since the extent that a sheet states may be wrong.
    """
    archive, merges = zipfile.ZipFile(io.BytesIO(data)), {}
    for member in archive.namelist():
        if not (member.startswith("xl/worksheets/") and member.endswith(".xml")):
            continue
        markup = archive.read(member).decode("latin-1")
        places = pl.Series([markup]).str.extract_all(_FILLED_CELL).explode(empty_as_null=False).drop_nulls()
        if not len(places):
            continue
        last_row = places.str.extract(r' r="[A-Z]+([0-9]+)').cast(pl.Int64).to_numpy().max()
        letters = sorted(places.str.extract(' r="([A-Z]+)').unique(), key=_column_number)
        if _column_number(letters[-1]) * last_row - len(places) > MAX_EMPTY_CELLS:
            raise DataError(
                f"A sheet of {name} reaches to cell {letters[-1]}{last_row}, with more than the limit of "
                f"{MAX_EMPTY_CELLS:,} empty cells. Delete any stray cell out there, or save the table as CSV."
            )
        if found := re.findall(_MERGED, markup):
            left = _column_number(letters[0])
            merges[_sheet_name(archive, member)] = [
                (_column_number(column) - left, int(first) - 1, int(last) - 1)
                for column, first, last in found
            ]
    return merges


def _sheet_name(archive: zipfile.ZipFile, member: str) -> str:
    parts = ("xl/_rels/workbook.xml.rels", "xl/workbook.xml")
    if not set(parts) <= set(archive.namelist()):
        return ""
    links, book = (ElementTree.fromstring(archive.read(part)) for part in parts)
    keys = {link.get("Id") for link in links if link.get("Target", "").endswith(member.removeprefix("xl/"))}
    sheets = book.iterfind("{*}sheets/{*}sheet")
    return next(
        (each.get("name", "") for each in sheets if keys & {v for k, v in each.items() if k.endswith("}id")}),
        "",
    )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
