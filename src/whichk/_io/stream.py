"""An input in pieces whose columns are not yet understood, and the passes over them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._preprocessing.options import Reading
from whichk._preprocessing.recipe import place
from whichk._progress import stage
from whichk._rows.block import Outcome
from whichk._rows.runners import Job, Runner
from whichk._table.inputs import open_input
from whichk._table.streaming.excerpts import Content, Excerpt, joined, length_of, rows_of
from whichk._threads import serial_blas

Task = Callable[[Content, range], Outcome]  # is given a piece's rows, and their positions in the input

# 16 MB of floats: enough that opening a piece costs little, and several fit in memory at once.
PIECE_CELLS = 2**21


class Piece(ABC):
    """What it takes to read some consecutive rows, on any machine that sees the same files."""

    name = ""  # of its file, where the input has several

    @abstractmethod
    def read(self, as_typed: bool) -> Content:
        """With `as_typed`, numbers that were written as text stay text."""


class Cut(NamedTuple):
    pieces: Sequence[Piece]
    lengths: Sequence[int]
    n_columns: int


class File(NamedTuple):
    """A file as it was when it was first seen."""

    path: Path
    name: str
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path, name: str) -> "File":
        status = path.stat()
        return cls(path.resolve(), name, status.st_size, status.st_mtime_ns)

    def checked(self) -> Path:
        try:
            unchanged = File.of(self.path, self.name) == self
        except OSError as error:
            raise DataError(
                f"Cannot read {self.path}: {error.strerror}. It must stay in place until the labels are "
                "made, and any workers must see it under that path."
            ) from None
        if not unchanged:
            raise DataError(f"{self.name} has changed since it was first read. Run again once it is whole.")
        return self.path

    def bytes_between(self, start: int, end: int) -> bytes:
        with self.checked().open("rb") as stream:
            stream.seek(start)
            return stream.read(end - start)


@dataclass(frozen=True, eq=False)
class Parts:
    name: str
    pieces: Sequence[Any]  # each a `Piece`, or a partition of a Dask collection
    lengths: Sequence[int]
    n_columns: int
    runner: Runner
    files: tuple[Path, ...] = ()
    counted: bool = True  # False: the lengths are a guess
    lazy: bool = False  # whether a value for each row comes back as a Dask array

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    def map(self, task: Task[Outcome], doing: str, *, as_typed: bool = False) -> Iterator[Outcome]:
        """Pieces that are known to be empty are passed over."""
        return self._run(task, [job for job in self._jobs if job.span or not self.counted], doing, as_typed)

    def sample(self, choose: Callable[[int], Ints]) -> tuple["Parts", Excerpt]:
        """These parts with their true lengths, and the rows that `choose(n_rows)` names.

        A wrong guess of the lengths costs a second pass, and a right one saves a pass that only counts.
        """
        rows = choose(self.n_rows)
        lengths, taken = zip(*self._run(partial(_take, rows), self._jobs, "Sampling", True), strict=True)
        counted = replace(self, lengths=lengths, counted=True)
        if list(lengths) != list(self.lengths):
            return counted.sample(choose)
        return counted, Excerpt(rows, joined(taken))

    def take(self, rows: Ints) -> Excerpt:
        """Only the pieces that hold these rising positions are read."""
        jobs = [job for job in self._jobs if len(_among(rows, job.span))]
        outcomes = self._run(partial(_take, rows), jobs, "Fetching rows", True)
        return Excerpt(rows, joined([taken for _, taken in outcomes]))

    def gather(self, task: Task[Any], like: Any, doing: str) -> Any:
        """An array with the type and width of `like`, of which `task` makes each piece's rows."""
        typed = partial(_typed, task, like)
        if self.lazy:
            from whichk._rows.workers import lazy_array

            return lazy_array(partial(_on_piece, typed, False, self.counted), self._jobs, like, self.counted)
        with serial_blas():
            if not self.counted:
                return np.concatenate(list(self.map(typed, doing)))
            gathered, start = np.empty((self.n_rows, *like.shape[1:]), like.dtype), 0
            for part in self.map(typed, doing):
                gathered[start : start + len(part)] = part
                start += len(part)
            return gathered

    @property
    def _jobs(self) -> list[Job]:
        ends = accumulate(self.lengths)
        spans = [range(end - length, end) for end, length in zip(ends, self.lengths, strict=True)]
        return list(map(Job, self.pieces, spans))

    def _run(self, task: Task[Outcome], jobs: list[Job], doing: str, as_typed: bool) -> Iterator[Outcome]:
        with stage(doing, len(jobs)) as advance:
            for outcome in self.runner.run(partial(_on_piece, task, as_typed, self.counted), jobs):
                advance(1)
                yield outcome


def piece_rows(n_columns: int) -> int:
    return max(1, PIECE_CELLS // max(n_columns, 1))


def spans(n_rows: int, size: int) -> list[range]:
    return [range(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


@contextmanager
def placed_in_input(positions: range | Ints, file_name: str = "") -> Iterator[None]:
    """A message that names a row of some part of the input names that row of the whole instead."""
    try:
        yield
    except DataError as error:
        pattern = re.escape(place(12345, None)).replace("12345", "([0-9]+)")
        message = re.sub(pattern, lambda row: place(int(positions[int(row[1])]), None), str(error))
        raise DataError(message if file_name in message else f"{file_name}: {message}") from None


def _on_piece(task: Task[Outcome], as_typed: bool, counted: bool, piece: object, span: range) -> Outcome:
    if isinstance(piece, Piece):
        name, content = piece.name, piece.read(as_typed)
    else:
        name, (form, content, _) = "", open_input(piece, Reading())
        if form == "sparse":
            raise DataError(
                "Dask's chunks must be dense. Reduce the columns first, or give one SciPy matrix."
            )
    length = length_of(content)
    if counted and length != len(span):
        raise DataError(
            f"A part of the input had {len(span):,} rows, and now has {length:,}. It is read several times, "
            "so it must stay the same: save it, or persist it in Dask."
        )
    with placed_in_input(range(span.start, span.start + length), name):
        return task(content, span)


def _among(rows: Ints, span: range) -> Ints:
    first, last = np.searchsorted(rows, (span.start, span.stop))
    return rows[first:last] - span.start


def _take(rows: Ints, content: Content, span: range) -> tuple[int, Content]:
    length, own = length_of(content), _among(rows, span)
    return length, rows_of(content, own[own < length])


def _typed(task: Task[Any], like: Any, content: Content, span: range) -> Any:
    return task(content, span).astype(like.dtype, copy=False) if length_of(content) else like
