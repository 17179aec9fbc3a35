"""Tells a file's format by its content, since names often mislead, and reads it."""

import io
import os
import re
from dataclasses import replace
from typing import Any

import numpy as np

from whichk._errors import DataError
from whichk._io.chunk import Raw
from whichk._io.files import Source, as_utf8, damaged, open_source
from whichk._io.limits import check_width
from whichk._preprocessing.options import Reading

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
STORED_STARTS = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")  # Parquet, an Arrow file, an Arrow stream


def read_file(path: str | os.PathLike[str], reading: Reading) -> tuple[str, Raw | Any]:
    """The file's name, and its table; a .npy file gives its array."""
    source = open_source(path)
    start = source.data[:8]
    if start.startswith(WORKBOOK_STARTS):
        from whichk._io.workbook import read_workbook

        return source.name, read_workbook(source, reading)
    if start.startswith(b"\x93NUMPY"):
        return source.name, _read_npy(source)
    if start.startswith(STORED_STARTS):
        return source.name, _read_stored(source)
    from whichk._io.json_records import JSON_START, read_json
    from whichk._table.reading.text import read_text

    source = as_utf8(source, reading.encoding)
    if re.match(rb"(?i)\s*(?:<!doctype|<html|<\?xml|<table|%PDF|version https://git-lfs)", source.data[:200]):
        raise DataError(
            f"{source.name} is a web page, a document or a placeholder, and not a table. "
            "Download the raw file, or open it in a spreadsheet and save it as CSV."
        )
    raw = read_json(source) if JSON_START.match(source.data) else read_text(source, reading)
    return source.name, replace(raw, notes=source.notes + raw.notes)


def _read_npy(source: Source) -> Any:
    try:
        return np.load(source.path, mmap_mode="r") if source.path else np.load(io.BytesIO(source.data))
    except (ValueError, EOFError, MemoryError, SyntaxError) as error:
        if "bject" in str(error):
            raise DataError(
                f"{source.name} holds pickled objects, which are unsafe to load. Save numbers only."
            ) from None
        raise damaged(source.name, error) from None


def _read_stored(source: Source) -> Raw:
    import polars as pl

    try:
        if source.data[:4] == b"PAR1":
            scan = pl.scan_parquet(source.for_polars, glob=False, hive_partitioning=False)
            check_width(len(scan.collect_schema()), source.name)
            return Raw.of(scan.collect())
        read = pl.read_ipc if source.data[:6] == b"ARROW1" else pl.read_ipc_stream
        return Raw.of(read(source.data[:]))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(source.name, error) from None
