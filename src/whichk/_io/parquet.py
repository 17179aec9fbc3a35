"""Parquet files in pieces, with the columns that hive-style folders (year=2024/) add."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from whichk._errors import listed
from whichk._io.chunk import Raw
from whichk._io.files import damaged
from whichk._io.limits import check_width
from whichk._io.stream import Cut, File, Piece, piece_rows, spans
from whichk._preprocessing.frame_cells import flattened
from whichk._table.streaming.raws import unlike_parts
from whichk._threads import parallel_map

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
OPEN_FILES = 16
PROBED_ROWS = 100
STRETCH = 2  # a piece may be so many times its usual size, to hold a whole row group


@dataclass(frozen=True)
class ParquetPiece(Piece):
    file: File
    rows: range
    columns: tuple[str, ...]  # in the first file's order

    def read(self, as_typed: bool) -> Raw:
        self.file.checked()
        with _reading(self.file):
            frame = _scan(self.file).slice(self.rows.start, len(self.rows)).collect()
        return Raw.of(frame if tuple(frame.columns) == self.columns else frame[list(self.columns)])


def parquet_pieces(files: Sequence[File]) -> Cut:
    shapes = parallel_map(_shape, files)
    columns = shapes[0][1]
    with _reading(files[0]):
        width = _flat_width(_scan(files[0]))
    pieces = []
    for file, (n_rows, names) in zip(files, shapes, strict=True):
        if odd := sorted({*names} ^ {*columns}):
            raise unlike_parts(f"only one of {files[0].name} and {file.name} has {listed(odd, 5)}")
        size = piece_rows(width)
        size = _aligned(file, size) if n_rows > size else size
        pieces += [ParquetPiece(file, run, columns) for run in spans(n_rows, size)]
    return Cut(pieces, [len(piece.rows) for piece in pieces], width)


def _flat_width(scan: pl.LazyFrame) -> int:
    """A vector counts as its cells."""
    types = scan.collect_schema().dtypes()
    is_flat = not any(dtype.is_nested() for dtype in types)
    return len(types) if is_flat else flattened(scan.head(PROBED_ROWS).collect()).width


def _aligned(file: File, size: int) -> int:
    """About `size` rows, in whole row groups if those are small enough: one that is cut is decoded twice.

    polars does not tell their sizes, but gives each as a chunk, and writers make them all alike.
    """
    with _reading(file):
        chunks = _scan(file).select(pl.nth(0)).head(STRETCH * size + 1).collect().to_series().chunk_lengths()
    return chunks[0] * max(1, size // chunks[0]) if len(chunks) > 1 and chunks[0] else size


def _shape(file: File) -> tuple[int, tuple[str, ...]]:
    with _reading(file):
        names = _scan(file).collect_schema().names()
        check_width(len(names), file.name)
        return _scan(file).select(pl.len()).collect().item(), tuple(names)


@lru_cache(OPEN_FILES)
def _scan(file: File) -> pl.LazyFrame:
    """A scan keeps its footer, which grows with the file and would otherwise be parsed for every piece."""
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    stored = scan.collect_schema()
    keys = (folder.partition("=") for folder in PurePath(file.name).parts[:-1])
    return scan.with_columns(
        pl.lit(None if value == HIVE_NULL else unquote(value), pl.String).alias(unquote(key))
        for key, sign, value in keys
        if sign and unquote(key) not in stored
    )


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(file.name, error) from None
