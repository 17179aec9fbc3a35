"""The one dispatch: tells what an input is, and whether it is read whole or in pieces."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whichk._errors import DataError
from whichk._io.arrays import array_pieces, load_matrix_market, load_npy, matrix_chunk
from whichk._io.chunk import FEW_COLUMNS, Chunk, Pieces, ReadOptions
from whichk._io.files import BLOCK_BYTES, Content, File, as_utf8, input_files, open_source
from whichk._io.limits import MAX_LINE_BYTES, check_memory, claim_polars
from whichk._io.signatures import format_of
from whichk._io.stream import Stream
from whichk._progress import stage
from whichk._rows.runners import Runner, Threads, is_collection

# Read whole, tables of these sizes take about 700 MB at the peak, and are no quicker for it.
STREAMED_BYTES, STREAMED_CELLS = 2**27, 2**24
COPIED_BYTES = 2**29  # a larger array in memory is streamed, and not copied
# Parquet seldom packs more cells into a byte, so the footer of a smaller file is not worth a look.
_CELLS_PER_BYTE = 16
_NOT_TRANSPOSED = "Only one file, or one table in memory, can be transposed (--transpose / transpose=)."
_NOT_FOR_WORKERS = (
    "A cluster reads a Dask collection, or files that can be cut into pieces: Parquet, .npy, or CSV "
    "that is not compressed. Give one of those, or leave the scheduler out (--scheduler / scheduler=)."
)


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def open_stream(
    data: Any, options: ReadOptions, scheduler: str | None = None, *, whole: bool = False, if_large: str = ""
) -> Stream:
    """Of a path ("-" is standard input), an object in memory or a Dask collection.

    One file or array is read `whole` at any size. `if_large` is a reason to refuse what memory cannot hold.
    """
    workers, is_lazy, whole = None, is_collection(data), whole or options.transpose
    if options.transpose and (scheduler is not None or is_lazy):
        raise DataError(_NOT_TRANSPOSED)
    if scheduler is not None or is_lazy:
        from whichk._rows.workers import Workers

        workers = Workers(scheduler)
        workers.check()
    if is_path(data):
        return _open_path(os.fspath(data), options, workers, whole, if_large)
    is_large = _is_large_map(data) or (
        type(data) is np.ndarray and data.nbytes > COPIED_BYTES and not if_large
    )
    is_streamed = is_large and not whole and workers is None
    if pieces := _partitions(data) if is_lazy else array_pieces(data) if is_streamed else None:
        if if_large:
            raise DataError(if_large)
        return Stream(*pieces, workers=workers, collection=data if is_lazy else None)
    if workers is not None:
        raise DataError(_NOT_FOR_WORKERS)
    backing = (str(data.filename),) if getattr(type(data), "isbacked", None) and data.isbacked else ()
    return Stream.of(_turned(_read_object(data), options), paths=backing)


def _open_path(
    given: str, options: ReadOptions, workers: Runner | None, whole: bool, if_large: str
) -> Stream:
    files = [] if given == "-" else input_files(given)
    paths = tuple(str(file.path) for file in files) or (given,)
    may_be_whole = workers is None and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113
    if options.transpose and len(files) > 1:
        raise DataError(_NOT_TRANSPOSED)
    is_whole = (
        not files
        or options.transpose
        or (may_be_whole and (whole or files[0].size * _CELLS_PER_BYTE <= STREAMED_CELLS))
    )
    if not is_whole and (pieces := _cut(files, options, workers, may_be_whole, if_large)):
        return Stream(*pieces, Path(given).name, paths, workers)
    if len(files) > 1:
        raise DataError(f"{given} matches several files, which must then all be Parquet, or all plain CSV.")
    if workers is not None:
        unseen = f"There is no file {given}. This machine and the workers must all see it."
        raise DataError(_NOT_FOR_WORKERS if files or given == "-" else unseen)
    with stage("Reading"):
        source = open_source(files[0].path if files and not may_be_whole else given)
        return Stream.of(_turned(_read(source, options), options), source.name, paths)


def _format_of(source: Content) -> str:
    return format_of(source.name, source.data)


def _turned(chunk: Chunk, options: ReadOptions) -> Chunk:
    if not options.transpose:
        return chunk
    if chunk.anndata is not None:
        return _read_object(chunk.anndata.T)
    if not chunk.is_frame and not (chunk.matrix and chunk.matrix.names):
        values = chunk.matrix.values if chunk.matrix else chunk.cells
        return replace(matrix_chunk(values.T, of_genes=True), borrowed=chunk.borrowed)
    from whichk._io.wide import transposed

    return transposed(chunk)


def _is_large_map(data: Any) -> bool:
    return isinstance(data, np.memmap) and data.size > STREAMED_CELLS


def _read_object(data: Any) -> Chunk:
    """A memory map that would be streamed is too large to copy, even where it is used whole."""
    anndata, pandas = sys.modules.get("anndata"), sys.modules.get("pandas")
    if anndata and isinstance(data, anndata.AnnData):
        from whichk._io.annotated import read_anndata

        return read_anndata(data)
    if pandas and isinstance(data, pandas.DataFrame) and data.shape[1] > FEW_COLUMNS:
        from whichk._io.wide import read_wide_pandas

        return replace(read_wide_pandas(data), borrowed=True)
    return replace(matrix_chunk(data), borrowed=not _is_large_map(data))


def _read(source: Content, options: ReadOptions) -> Chunk:
    if (kind := _format_of(source)) in ("npy", "mtx"):
        return _read_object(load_npy(source) if kind == "npy" else load_matrix_market(source))
    claim_polars()
    check_memory(len(source.data))
    from whichk._io import annotated, arff, delimited, json_records, parquet, stat_files

    if kind == "workbook":
        from whichk._io.workbook import read_workbook

        return read_workbook(source, options)
    if kind in ("parquet", "arrow"):
        return parquet.read_parquet(source) if kind == "parquet" else parquet.read_arrow(source)
    if kind == "h5ad":
        return annotated.read_h5ad(source)
    if kind in ("sav", "por", "dta", "sas7bdat", "xport"):
        return stat_files.read_stat_file(source, kind, options.encoding)
    source = as_utf8(source, options.encoding)
    match _format_of(source):
        case "json":
            chunk = json_records.read_json(source)
        case "arff":
            chunk = arff.read_arff(source)
        case _:
            chunk = delimited.read_delimited(source, options)
    return replace(chunk, notes=source.notes + chunk.notes)


def _cut(
    files: list[File], options: ReadOptions, workers: Runner | None, may_be_whole: bool, if_large: str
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
    if is_small and may_be_whole:
        return None
    if if_large and (workers or not is_small):
        raise DataError(if_large)
    return pieces or delimited.text_pieces(files, options, workers or Threads())


def _has_lines(head: Content) -> bool:
    """Whether it can be cut at line feeds. Packed files and UTF-16 hold zero bytes."""
    return _format_of(head) == "delimited" and b"\n" in head.data and b"\0" not in head.data[:BLOCK_BYTES]


def _partitions(collection: Any) -> Pieces:
    from whichk._rows.workers import partitions

    pieces, lengths = partitions(collection)
    n_columns = collection.shape[1] if collection.ndim == 2 else 1
    return Pieces(pieces, lengths or [0] * len(pieces), n_columns, bool(lengths))
