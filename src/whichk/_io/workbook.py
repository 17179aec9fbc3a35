"""Reads the sheet of a workbook (xlsx, xlsb, xls, ods) that holds the table."""

import io
import logging
import zipfile

import fastexcel
import numpy as np
import polars as pl

from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import Raw, tidy_names
from whichk._io.delimited import without_blank_rows
from whichk._io.files import Source, damaged
from whichk._io.header import Row, find_top, is_blank
from whichk._io.layout import TAIL_LINES
from whichk._io.limits import MAX_EMPTY_CELLS, check_length, check_width
from whichk._preprocessing.options import Reading
from whichk._table.reading.footer import footer_length, footer_notes

HEAD_ROWS = 200
_FILLED_CELL = r' r="[A-Z]{1,3}[0-9]{1,10}"[^>/]*>'  # one that is only formatted ends in />

# It warns of each empty column, which Python would print for want of a handler.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(source: Source, reading: Reading) -> Raw:
    data = source.data[:]
    try:
        if data.startswith(b"PK"):
            _check_extents(data, source.name)
        return _read(fastexcel.read_excel(data), source.name, reading)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PanicException) as error:
        raise damaged(f"{source.name} is locked by a password, is no workbook, or", error) from None


def _read(book: fastexcel.ExcelReader, name: str, reading: Reading) -> Raw:
    sheet, texts = _choose_sheet(book, name, reading.sheet)
    check_width(texts.width, name)
    blank_above = (
        int(texts.select(pl.any_horizontal(pl.all().is_not_null()).arg_max()).item() or 0)
        if texts.width
        else 0
    )
    rows = _rows(texts.head(blank_above + HEAD_ROWS))
    if all(map(is_blank, rows)):
        raise DataError(
            f"Sheet {sheet!r} of {name} is empty. Name the one with the table (--sheet / sheet=)."
        )
    top = find_top(rows, reading.header, loose=False)
    tail = _rows(texts.slice(top.first_data).tail(TAIL_LINES))
    footer = footer_length(tail, top)
    n_rows = len(texts) - top.first_data - footer
    check_length(n_rows, name)

    frame = _typed(book, sheet, top.first_data, n_rows)
    names = tidy_names(top.headings or [""] * top.width)
    frame.columns = names
    frame, lines = without_blank_rows(frame, np.arange(n_rows) + top.first_data + 1, top.headings)
    notes = top.notes(rows, list(range(1, len(rows) + 1)), "row") + footer_notes(tail[len(tail) - footer :])
    if len(book.sheet_names) > 1 and reading.sheet is None:
        others = listed([repr(other) for other in book.sheet_names if other != sheet], 5)
        notes.insert(0, f"The table is taken from sheet {sheet!r}, not {others} (--sheet / sheet=).")
    units = {column: unit for column, unit in zip(names, top.units, strict=False) if unit}
    return Raw(frame, top.headings, lines, tuple(notes), units, may_hold_totals=True)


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

    columns, exact = load(None).get_columns(), None
    for position, column in enumerate(columns):
        if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
            columns[position] = column.cast(pl.Int64)  # a sheet has only floats, but shows 7 and not 7.0
        elif column.dtype == pl.Datetime and (column.dt.year() < 1900).all():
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


def _check_extents(data: bytes, name: str) -> None:
    """One stray cell in a far corner would make calamine allocate the whole rectangle.

    The cells themselves are looked at, since the extent that a sheet states may be wrong.
    """
    archive = zipfile.ZipFile(io.BytesIO(data))
    for member in archive.namelist():
        if not (member.startswith("xl/worksheets/") and member.endswith(".xml")):
            continue
        markup = pl.Series([archive.read(member).decode("latin-1")])
        places = markup.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        if not len(places):
            continue
        rows = places.str.extract(r' r="[A-Z]+([0-9]+)').cast(pl.Int64)
        letters = max(places.str.extract(' r="([A-Z]+)').unique(), key=_column_number)
        last_row = rows.to_numpy().max()
        if _column_number(letters) * last_row - len(places) > MAX_EMPTY_CELLS:
            raise DataError(
                f"A sheet of {name} reaches to cell {letters}{last_row}, with more than the limit of "
                f"{MAX_EMPTY_CELLS:,} empty cells. Delete any stray cell out there, or save the table as CSV."
            )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
