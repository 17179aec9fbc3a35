"""The one dispatch: tells what an input is, and whether it is read whole or in pieces."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whichk._errors import DataError
from whichk._io.arrays import array_pieces, load_npy, read_object
from whichk._io.chunk import Chunk, Pieces, ReadOptions
from whichk._io.files import BLOCK_BYTES, File, Source, as_utf8, input_files, open_source
from whichk._io.limits import MAX_LINE_BYTES, check_memory, claim_polars
from whichk._io.stream import Stream
from whichk._progress import stage
from whichk._rows.runners import Runner, Threads, is_collection

# Read whole, tables of these sizes take about 700 MB at the peak, and are no quicker for it.
STREAMED_BYTES, STREAMED_CELLS = 2**27, 2**24
# Parquet seldom packs more cells into a byte, so the footer of a smaller file is not worth a look.
_CELLS_PER_BYTE = 16

_BOM = rb"(?:\xef\xbb\xbf)?"
# Names often mislead, so a format is told by how the content starts. Anything else is delimited text.
_STARTS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1|\xff\xff\xff\xff",
    "markup": rb"(?i)\s*(?:<!doctype|<html|<\?xml|<table|%PDF|version https://git-lfs)",
    # After any comments or a code fence: an object's first key, or an array of objects, arrays or numbers.
    "json": _BOM + rb'(?:\s*(?://|```|#)[^\n]*\n)*+\s*(?:\{\s*"|\[\s*[{\[]|\[[-0-9., eE]+\]\s*\n)',
    "arff": rb"(?i)" + _BOM + rb"(?:[ \t\r]*(?:%[^\n]*)?\n)*+\s*@relation\b",
}


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def open_stream(
    data: Any, options: ReadOptions, scheduler: str | None = None, *, whole: bool = False, if_large: str = ""
) -> Stream:
    """Of a path ("-" is standard input), an object in memory or a Dask collection.

    One file or array is read `whole` at any size. `if_large` is a reason to refuse what memory cannot hold.
    """
    workers = None
    if scheduler is not None or is_collection(data):
        from whichk._rows.workers import Workers

        workers = Workers(scheduler)
        workers.check()
    files = input_files(data) if is_path(data) and data != "-" else []
    paths = tuple(str(file.path) for file in files) or (("-",) if is_path(data) else ())
    is_single = workers is None and (not is_path(data) or os.path.isfile(os.path.expanduser(data)))  # noqa: PTH111, PTH113
    is_large_map = isinstance(data, np.memmap) and data.size > STREAMED_CELLS

    pieces = None
    if is_collection(data):
        pieces = _refused_if_large(_partitions(data), if_large)
    elif files and not (is_single and (whole or files[0].size * _CELLS_PER_BYTE <= STREAMED_CELLS)):
        pieces = _cut(files, options, workers, is_single, if_large)
    elif is_large_map and is_single and not whole:
        pieces = _refused_if_large(array_pieces(data), if_large)
    if pieces is not None:
        name = Path(data).name if files else ""
        return Stream(*pieces, name, paths, workers, data if is_collection(data) else None)

    if len(files) > 1:
        raise DataError(f"{data} matches several files, which must then all be Parquet, or all plain CSV.")
    if workers is not None:
        if is_path(data) and data != "-" and not files:
            raise DataError(f"There is no file {data}. This machine and the workers must all see it.")
        raise DataError(
            "A cluster reads a Dask collection, or files that can be cut into pieces: Parquet, .npy, or CSV "
            "that is not compressed. Give one of those, or leave the scheduler out (--scheduler / scheduler=)."
        )
    with stage("Reading"):
        if not is_path(data):
            return Stream.of(_read_array(data))
        source = open_source(data if is_single or not files else files[0].path)
        return Stream.of(_read(source, options), source.name, paths)


def _format_of(source: Source) -> str:
    return next((name for name, start in _STARTS.items() if re.match(start, source.data)), "delimited")


def _read_array(data: Any) -> Chunk:
    """A memory map that would be streamed is too large to copy, even where it is used whole."""
    chunk = read_object(data)
    return (
        replace(chunk, borrowed=False)
        if isinstance(data, np.memmap) and data.size > STREAMED_CELLS
        else chunk
    )


def _read(source: Source, options: ReadOptions) -> Chunk:
    if (kind := _format_of(source)) == "npy":
        return _read_array(load_npy(source))
    claim_polars()
    check_memory(len(source.data))
    from whichk._io import arff, delimited, json_records, parquet

    if kind == "workbook":
        from whichk._io.workbook import read_workbook

        return read_workbook(source, options)
    if kind in ("parquet", "arrow"):
        return parquet.read_parquet(source) if kind == "parquet" else parquet.read_arrow(source)
    source = as_utf8(source, options.encoding)
    match _format_of(source):
        case "markup":
            raise DataError(
                f"{source.name} is a web page, a document or a placeholder, and not a table. "
                "Download the raw file, or open it in a spreadsheet and save it as CSV."
            )
        case "json":
            chunk = json_records.read_json(source)
        case "arff":
            chunk = arff.read_arff(source)
        case _:
            chunk = delimited.read_delimited(source, options)
    return replace(chunk, notes=source.notes + chunk.notes)


def _cut(
    files: list[File], options: ReadOptions, workers: Runner | None, is_single: bool, if_large: str
) -> Pieces | None:
    """None for a format that cannot be cut, and for a single file that is small enough to read whole."""
    if not os.access(files[0].path, os.R_OK):
        return None
    first = files[0].head(MAX_LINE_BYTES)
    if (kind := _format_of(first)) == "npy":
        pieces = array_pieces(load_npy(first), files[0]) if len(files) == 1 else None
    else:
        claim_polars()
        check_memory(min(STREAMED_BYTES, sum(file.size for file in files)))
        from whichk._io import delimited, parquet

        pieces = parquet.parquet_pieces(files) if kind == "parquet" else None
    if pieces is not None:
        is_small = sum(pieces.lengths) * pieces.n_columns <= STREAMED_CELLS
    elif all(_has_lines(file.head(MAX_LINE_BYTES)) for file in files):
        is_small = sum(file.size for file in files) <= STREAMED_BYTES
    else:
        return None
    if is_small and is_single:
        return None
    if if_large and (workers or not is_small):
        raise DataError(if_large)
    return pieces or delimited.text_pieces(files, options, workers or Threads())


def _has_lines(head: Source) -> bool:
    """Whether it can be cut at line feeds. Packed files and UTF-16 hold zero bytes."""
    return _format_of(head) == "delimited" and b"\n" in head.data and b"\0" not in head.data[:BLOCK_BYTES]


def _partitions(collection: Any) -> Pieces:
    from whichk._rows.workers import partitions

    pieces, lengths = partitions(collection)
    n_columns = collection.shape[1] if collection.ndim == 2 else 1
    return Pieces(pieces, lengths or [0] * len(pieces), n_columns, bool(lengths))


def _refused_if_large(pieces: Pieces | None, reason: str) -> Pieces | None:
    if pieces and reason:
        raise DataError(reason)
    return pieces
