"""Tells whether an input is streamed, and cuts it into pieces if so."""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whichk._errors import DataError
from whichk._io.arrays import array_pieces, is_table
from whichk._io.stream import Cut, File, Parts
from whichk._preprocessing.options import Reading
from whichk._rows.runners import Runner, Threads, is_collection
from whichk._table.inputs import is_path

# Read whole, tables of these sizes take about 700 MB at the peak, and are no quicker for it.
STREAMED_BYTES, STREAMED_CELLS = 2**27, 2**24
# Parquet seldom packs more cells into a byte, so the footer of a smaller file is not worth a look.
_CELLS_PER_BYTE = 16
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


class Stream(NamedTuple):
    """An input that has been found, but not yet read."""

    cut: Callable[[], Parts]
    fits_memory: bool = False  # it is streamed only because it is in several files


def find_stream(data: Any, reading: Reading, scheduler: str | None = None) -> Stream | None:
    """None if the input is to be read whole."""
    runner: Runner = Threads()
    if scheduler is not None or is_collection(data):
        from whichk._rows.workers import Workers, partitions

        runner = Workers(scheduler)
        runner.check()
        if is_collection(data):
            pieces, lengths = partitions(data)
            n_columns = data.shape[1] if data.ndim == 2 else 1
            parts = Parts(
                "", pieces, lengths or [0] * len(pieces), n_columns, runner, (), bool(lengths), lazy=True
            )
            return Stream(lambda: parts)
    elif isinstance(data, np.memmap) and is_table(data) and data.size > STREAMED_CELLS:
        return Stream(lambda: Parts("", *array_pieces(data), runner))
    stream = _of_path(os.fspath(data), reading, runner) if is_path(data) and data != "-" else None
    if stream is None and scheduler is not None:
        if is_path(data) and data != "-" and not input_files(data):
            raise DataError(f"There is no file {data}. This machine and the workers must all see it.")
        raise DataError(
            "A cluster reads a Dask collection, or files that can be cut into pieces: Parquet, .npy, or CSV "
            "that is not compressed. Give one of those, or leave the scheduler out (--scheduler / scheduler=)."
        )
    return stream


def input_files(given: str | os.PathLike[str]) -> list[File]:
    """A file, those that a glob matches, or the Parquet files under a folder; in the order of their names."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises for a name like ~$book.xlsx
    if os.path.isfile(path):  # noqa: PTH113  Path's own raises for a name that is too long
        return [File.of(path, path.name)]
    if given and os.path.isdir(path):  # noqa: PTH112
        root, found = path, [each for each in path.rglob("*") if each.suffix in _PARQUET_SUFFIXES]
    else:
        root = next((parent for parent in path.parents if not glob.has_magic(str(parent))), path)
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    names = {each.relative_to(root): each for each in found if each.is_file()}
    # Spark, Hive and whichk itself keep their own scratch files under such names.
    shown = [name for name in names if not any(part.startswith((".", "_")) for part in name.parts)]
    return [File.of(names[name], str(name)) for name in sorted(shown, key=_in_counting_order)]


def _in_counting_order(name: Path) -> list[str | int]:
    """part.2 comes before part.10."""
    return [int(run) if j % 2 else run for j, run in enumerate(re.split("([0-9]+)", str(name)))]


def _of_path(given: str, reading: Reading, runner: Runner) -> Stream | None:
    files, is_local = input_files(given), isinstance(runner, Threads)
    if not files or not os.access(files[0].path, os.R_OK):
        return None
    may_be_whole = is_local and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113
    if may_be_whole and files[0].size * _CELLS_PER_BYTE <= STREAMED_CELLS:
        return None
    found = _pieces_of(files, reading, runner)
    if found is None and not may_be_whole and len(files) > 1:
        raise DataError(f"{given} matches several files, which must then all be Parquet, or all plain CSV.")
    if found is None or (may_be_whole and found.is_small):
        return None
    name, paths = Path(given).name, tuple(file.path for file in files)
    return Stream(
        lambda: Parts(name, *found.cut(), runner, paths, found.counted), is_local and found.is_small
    )


class _Pieces(NamedTuple):
    cut: Callable[[], Cut]
    is_small: bool
    counted: bool = True


def _pieces_of(files: list[File], reading: Reading, runner: Runner) -> _Pieces | None:
    start = files[0].bytes_between(0, 8)
    if start.startswith(b"PAR1"):
        from whichk._io.parquet import parquet_pieces

        cut = parquet_pieces(files)
        return _Pieces(lambda: cut, sum(cut.lengths) * cut.n_columns <= STREAMED_CELLS)
    if start.startswith(b"\x93NUMPY"):
        try:
            array = np.load(files[0].path, mmap_mode="r")
        except (ValueError, EOFError, SyntaxError):
            return None  # the ordinary reader says what is wrong with it
        streams = len(files) == 1 and is_table(array)
        return (
            _Pieces(lambda: array_pieces(array, files[0]), array.size <= STREAMED_CELLS) if streams else None
        )
    from whichk._table.streaming.delimited import is_delimited, text_pieces

    if not all(map(is_delimited, files)):
        return None
    is_small = sum(file.size for file in files) <= STREAMED_BYTES
    return _Pieces(lambda: text_pieces(files, reading, runner), is_small, counted=False)
