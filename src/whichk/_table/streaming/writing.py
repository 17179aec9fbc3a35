"""Streams every input row, as typed, to a file or to Parquet partitions, with the clusters beside it."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from whichk._errors import DataError
from whichk._io.labels import SEPARATORS, check_labels_output, with_extra, with_number_types, write_rows
from whichk._io.output import PathLike, atomic_output
from whichk._preprocessing.frame_cells import unread_rows
from whichk._preprocessing.store import Batch
from whichk._rows.runners import Threads
from whichk._table.streaming.streamed import Streamed, on_rows
from whichk._threads import serial_blas

SLICES = 16
_DOING = "Writing every row"

Extra = Callable[[Batch], Mapping[str, Any]]  # the columns to add to a batch
Types = dict[str, pl.DataType]


class _TooNarrow(Exception):
    """Its arguments are the columns whose cells do not all fit the sample's types, with types that they fit."""


def write_streamed(store: Streamed, path: PathLike, extra: Extra) -> None:
    """All or nothing. Workers write a folder of Parquet files, and one machine a single file."""
    is_local = isinstance(store.parts.runner, Threads)
    if not is_local:
        check_partitions_output(path)
    check_labels_output(path, store.parts.files)
    sample = store.take(store.profiled).cells.as_typed()
    types = dict((sample if Path(path).suffix.lower() in SEPARATORS else with_number_types(sample)).schema)
    write = _write_here if is_local else _write_on_workers
    while True:
        try:
            with serial_blas():
                return write(store, path, partial(_labelled, types, extra))
        except _TooNarrow as found:  # such as a first decimal point, deep in a column of whole numbers
            types = types | found.args[0]


def check_partitions_output(path: PathLike) -> None:
    if _is_parquet(path) and Path(path).expanduser().exists():
        raise DataError(
            f"The workers write {path} as a new folder, but it exists. Remove it, or choose another name."
        )


def _write_here(store: Streamed, path: PathLike, labelled: Callable[[Batch], pl.DataFrame]) -> None:
    frames = store.parts.map(partial(on_rows, store.maker, labelled), _DOING, as_typed=True)
    # polars queues a fixed number of frames however large they are, so it is given small ones.
    slices = (part for frame in frames for part in frame.iter_slices(1 + len(frame) // SLICES))
    first, context = next(slices), copy_context()

    def source(_columns: object, _filter: object, limit: int | None, _size: object) -> Iterator[pl.DataFrame]:
        part: pl.DataFrame | None = first
        n_rows = 0
        while part is not None and (limit is None or n_rows < limit):
            yield part
            n_rows += len(part)
            # polars calls from threads of its own, which would not know who listens to the progress.
            part = context.run(next, slices, None)

    write_rows(register_io_source(source, schema=first.schema), path)


def _write_on_workers(store: Streamed, path: PathLike, labelled: Callable[[Batch], pl.DataFrame]) -> None:
    with atomic_output(path) as draft:
        folder = draft if _is_parquet(path) else draft.parent / "parts"
        folder.mkdir()
        task = partial(_write_partition, labelled, folder, len(str(store.n_rows)))
        try:
            written = list(store.parts.map(partial(on_rows, store.maker, task), _DOING, as_typed=True))
        except BaseException:
            # Tasks that still run would otherwise write into it while it is being removed.
            folder.rename(draft.parent / "abandoned")
            raise
        for draft_of_killed_worker in set(folder.iterdir()).difference(written):
            shutil.rmtree(draft_of_killed_worker)
        if not _is_parquet(path):
            write_rows(pl.scan_parquet(written, glob=False, hive_partitioning=False), draft)


def _write_partition(
    labelled: Callable[[Batch], pl.DataFrame], folder: Path, digits: int, batch: Batch
) -> Path:
    """Named for its first row, so that the names sort in the input's order and a second attempt replaces it."""
    if not folder.is_dir():
        raise DataError(
            f"A worker cannot see {folder.parent.parent}. Write to a folder that all machines share."
        )
    path, frame = folder / f"part-{batch.start:0{digits}}.parquet", labelled(batch)
    try:
        write_rows(frame, path)
    except DataError as error:
        raise DataError(str(error).replace(str(path), str(folder.parent.parent / folder.name))) from None
    return path


def _labelled(types: Types, extra: Extra, batch: Batch) -> pl.DataFrame:
    typed = batch.table.cells.as_typed()
    columns = [_at_least(column, dtype) for column, dtype in zip(typed, types.values(), strict=True)]
    if wider := {column.name: column.dtype for column in columns if column.dtype != types[column.name]}:
        raise _TooNarrow(wider)
    return with_extra(pl.DataFrame(columns), extra(batch))


def _at_least(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """In this type if that loses nothing, and otherwise in a wider one."""
    if column.dtype == dtype:
        return column
    if column.dtype == pl.String:
        numbers = column.cast(dtype, strict=False)
        if (dtype == pl.Float64 or not numbers.count()) and not len(unread_rows(column, numbers)):
            return numbers
        column = with_number_types(column.to_frame()).to_series()
    return pl.concat(
        [column.clear().cast(dtype).to_frame(), column.to_frame()], how="vertical_relaxed"
    ).to_series()


def _is_parquet(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".parquet"
