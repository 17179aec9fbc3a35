"""Writes a sheet. What a workbook cannot hold exactly becomes text, and text never becomes a formula."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from whichk._errors import DataError
from whichk._io.flattening import as_text
from whichk._io.notation import BARE_NUMBER

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, SHEET_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's limits
# In days from 1970: March 1900, before which programs count differently, and the end of 9999.
FIRST_DAY, LAST_DAY = -25_508, 2_932_896
_STYLES = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


class _Exact(float):
    """XlsxWriter prints 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0").upper()


def write_xlsx(
    frames: Iterable[pl.DataFrame], headings: list[str], untyped: frozenset[str], path: Path
) -> None:
    parts: list[pl.DataFrame] = []
    for part in frames:
        parts.append(part)
        too_long = (each.str.len_chars() > CELL_CHARACTERS for each in part.select(pl.col(pl.String)))
        if (
            sum(map(len, parts)) > SHEET_ROWS
            or part.width > SHEET_COLUMNS
            or any(map(pl.Series.any, too_long))
        ):
            raise DataError(
                f"Cannot write {path.name}: a sheet holds {SHEET_ROWS:,} rows, {SHEET_COLUMNS:,} columns and "
                f"{CELL_CHARACTERS:,} characters in a cell. Write .csv or .parquet instead."
            )
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("clusters")
        # By default text may become a formula or a link; options turn that off for all but {=...}.
        sheet.add_write_handler(str, _write_text)
        sheet.add_write_handler(float, _write_float)
        sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
        for position, column in enumerate(parts[0]):
            style = _STYLES.get(column.dtype.base_type())
            cells = [
                cell for part in parts for cell in _cells(part.to_series(position), column.name in untyped)
            ]
            sheet.write_column(1, position, cells, style and book.add_format({"num_format": style}))
            sheet.set_column(position, position, min(40, max(10, len(column.name) + 2, len(style or "") + 1)))
        sheet.freeze_panes(1, 0)
    path.write_bytes(content.getvalue())


def _cells(column: pl.Series, is_untyped: bool) -> list[Any]:
    if column.dtype == pl.String:
        is_number = column.str.contains(f"^(?:{BARE_NUMBER})$")
        if not is_untyped or (column.str.contains("[0-9]") & ~is_number).any():  # 0001 and $5 stay text
            return column.to_list()
        return [float(cell) if number else cell for cell, number in zip(column, is_number, strict=True)]
    if not _fits(column):
        return as_text(column).to_list()
    # Their digits are those of their shortest text.
    is_fraction = column.dtype.is_decimal() or column.dtype == pl.Float32
    return (column.cast(pl.String).cast(pl.Float64) if is_fraction else column).to_list()


def _fits(column: pl.Series) -> bool:
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_decimal():
        digits = (
            column.cast(pl.String)
            .str.replace(r"\.0*$|(\.[0-9]*?)0+$", "${1}")
            .str.replace_all(r"^[-0.]+|\.", "")
        )
        return bool((digits.str.len_bytes() <= SHEET_DIGITS).all())
    if getattr(dtype, "time_zone", None):
        return False
    if dtype in (pl.Datetime, pl.Time) and (column.dt.nanosecond() % 10**6 != 0).any():
        return False
    return dtype not in (pl.Date, pl.Datetime) or bool(
        column.dt.epoch("d").is_between(FIRST_DAY, LAST_DAY).all()
    )


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> Any:
    return sheet.write_string(row, column, text, style) if text else 0


def _write_float(sheet: Any, row: int, column: int, value: float, style: Any = None) -> Any:
    if math.isfinite(value):
        return sheet.write_number(row, column, _Exact(value), style)
    return 0 if math.isnan(value) else sheet.write_string(row, column, str(value), style)
