"""Writes every input row and column, as typed, with the clusters beside them."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import tidy_names
from whichk._io.notation import BARE_NUMBER, is_gap
from whichk._io.output import PathLike, atomic_output, check_output
from whichk._preprocessing.frame_cells import nested_as_text
from whichk._preprocessing.table import Table

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
ZSTD_LEVEL = 1  # on measurements it packs as well as the usual 3, in a third of the time
SUFFIXES = (*SEPARATORS, ".parquet", ".xlsx")
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, SHEET_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's limits


def check_labels_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    check_output(path, inputs)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise DataError(f"Cannot tell the format of {path}. End its name in .csv, .tsv, .parquet or .xlsx.")


def write_labelled(table: Table, path: PathLike, extra: Mapping[str, Any]) -> None:
    """`extra` has a value for each row. Its columns get names that never clash."""
    check_labels_output(path, [table.path] if table.path else [])
    frame = table.cells.as_typed() if table.columns else pl.DataFrame()
    if Path(path).suffix.lower() not in SEPARATORS:
        frame = with_number_types(frame)
    write_rows(with_extra(frame, extra), path)


def with_extra(frame: pl.DataFrame, extra: Mapping[str, Any]) -> pl.DataFrame:
    names = free_names(frame.columns, extra)
    added = [
        pl.Series(name, values, nan_to_null=True) for name, values in zip(names, extra.values(), strict=True)
    ]
    return frame.hstack(added) if frame.width else pl.DataFrame(added)


def free_names(taken: list[str], wanted: Iterable[str]) -> list[str]:
    """Distinct even without regard to case, as spreadsheets and databases need."""
    return tidy_names([*(name.lower() for name in taken), *wanted])[len(taken) :]


def write_rows(rows: pl.DataFrame | pl.LazyFrame, path: PathLike) -> None:
    """Atomically, in the format that the name asks for. A lazy frame is streamed, except to a workbook."""
    suffix = Path(path).suffix.lower()
    with atomic_output(path) as draft:
        try:
            if suffix == ".xlsx":
                draft.write_bytes(_workbook(_flat(rows.lazy()).head(SHEET_ROWS + 1).collect(), path))
            elif suffix == ".parquet":
                rows.lazy().sink_parquet(draft, compression_level=ZSTD_LEVEL)
            else:
                # An empty cell would be written as "", to tell it from a null.
                _flat(rows.lazy()).with_columns(pl.col(pl.String).replace("", None)).sink_csv(
                    draft, separator=SEPARATORS[suffix]
                )
        except pl.exceptions.ComputeError as error:
            if "os error" not in str(error):
                raise
            raise OSError(str(error)) from None  # the Parquet writer wraps the system's errors


def with_number_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Text columns of bare numbers become numbers, for formats with types; 0001 and $5 stay text."""
    columns = frame.get_columns()
    for position, column in enumerate(columns):
        if column.dtype != pl.String:
            continue
        filled = column.filter(~pl.select(is_gap(pl.lit(column))).to_series())
        if len(filled) and filled.str.contains(f"^(?:{BARE_NUMBER})$").all():
            columns[position] = column.cast(
                pl.Float64 if filled.str.contains("[.eE]").any() else pl.Int64, strict=False
            )
    return pl.DataFrame(columns)


def _flat(rows: pl.LazyFrame) -> pl.LazyFrame:
    schema = rows.collect_schema()
    awkward = [
        j
        for j, dtype in enumerate(schema.dtypes())
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration)
    ]
    return rows.with_columns(
        pl.nth(j).map_batches(nested_as_text, pl.String, is_elementwise=True) for j in awkward
    )


def _workbook(frame: pl.DataFrame, path: PathLike) -> bytes:
    from xlsxwriter import Workbook

    longest = max(
        (column.str.len_chars().max() or 0 for column in frame if column.dtype == pl.String), default=0
    )
    if len(frame) > SHEET_ROWS or frame.width > SHEET_COLUMNS or longest > CELL_CHARACTERS:  # type: ignore[operator]
        raise DataError(
            f"Cannot write {path}: a sheet holds {SHEET_ROWS:,} rows, {SHEET_COLUMNS:,} columns and "
            f"{CELL_CHARACTERS:,} characters in a cell. Write .csv or .parquet instead."
        )
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}) as book:
        sheet, bold = book.add_worksheet("clusters"), book.add_format({"bold": True})
        # By default text may become a formula or a link; options turn that off for all but {=...}.
        sheet.add_write_handler(
            str,
            lambda _, row, column, text, style=None: (
                sheet.write_string(row, column, text, style) if text else 0
            ),
        )
        styles = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
        sheet.write_row(0, 0, frame.columns, bold)
        for position, column in enumerate(frame):
            style = styles.get(column.dtype.base_type())
            if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**SHEET_DIGITS).any():
                column = column.cast(pl.String)
            elif column.dtype.is_float():
                column = column.fill_nan(None)
            sheet.write_column(
                1, position, column.to_list(), style and book.add_format({"num_format": style})
            )
            sheet.set_column(position, position, min(40, max(10, len(column.name) + 2, len(style or "") + 1)))
        sheet.freeze_panes(1, 0)
    return content.getvalue()
