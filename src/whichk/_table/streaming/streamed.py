"""The `Store` of an input that is never in memory as a whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.limits import check_length
from whichk._io.stream import Parts, placed_in_input
from whichk._preprocessing.fitting import checked_weights, exact_z_scores, profile_rows
from whichk._preprocessing.load import load
from whichk._preprocessing.options import Reading
from whichk._preprocessing.recipe import Measured
from whichk._preprocessing.store import Batch
from whichk._preprocessing.table import Table
from whichk._rows.block import Outcome
from whichk._table.streaming.batches import BatchMaker, Unread
from whichk._table.streaming.excerpts import Content, Excerpt

# Given the numbers of rows and columns, the rising positions of the rows that will be asked for.
Foresight = Callable[[int, int], Ints]


@dataclass(eq=False)
class Streamed:
    parts: Parts
    maker: BatchMaker
    held: Excerpt  # the rows at hand
    profiled: Ints  # those of them that showed what the columns are
    unread: dict[str, Unread] = field(default_factory=dict)  # in the last pass

    @classmethod
    def open(cls, parts: Parts, foresee: Foresight, reading: Reading, **choices: Any) -> "Streamed":
        """One read brings the rows that show what the columns are, and those that will be asked for.

        They are the rows that the same table in memory would give. `choices` are as in `load`.
        """
        if choices.get("metric") == "precomputed":
            raise DataError("Precomputed distances cannot be streamed. Give them as one matrix in memory.")

        def wanted(n_rows: int) -> Ints:
            return np.union1d(_profiled(n_rows, parts.n_columns), foresee(n_rows, parts.n_columns))

        parts, held = parts.sample(wanted)
        check_length(parts.n_rows, parts.name or "The table")
        weights, rows = None, _profiled(parts.n_rows, parts.n_columns)
        if choices.get("weights") is not None and not isinstance(choices["weights"], str):
            weights = checked_weights(choices["weights"], parts.n_rows, None)
            assert weights is not None
            choices["weights"] = weights[rows]
        content = held.only(rows).content
        with placed_in_input(rows):
            table = load(
                content if isinstance(content, np.ndarray) else replace(content, is_sample=True), **choices
            )
        table = replace(table, name=parts.name, recipe=replace(table.recipe, reading=reading))
        store = cls(parts, BatchMaker.like(table, content, weights), held, rows)
        if choices.get("scale") is True:
            recipe = replace(table.recipe, steps=exact_z_scores(store))
            store.maker = replace(store.maker, blank=replace(store.table, recipe=recipe))
        return store

    @property
    def table(self) -> Table:
        return self.maker.blank

    @property
    def n_rows(self) -> int:
        return self.parts.n_rows

    @property
    def notes(self) -> list[str]:
        used = {column.name for column in self.table.columns if column.role == "used"}
        return [
            f"In {name!r}, cells that are not numbers count as gaps: {cells:,}, from {first} on."
            for name, (cells, first) in self.unread.items()
            if name in used
        ]

    def take(self, rows: Ints) -> Table:
        """The rows at these rising positions. Those that are not at hand are fetched, and kept."""
        if len(missing := np.setdiff1d(rows, self.held.positions, assume_unique=True)):
            self.held += self.parts.take(missing)
        with placed_in_input(rows):
            table = self.maker.table(self.held.only(rows).content, rows)
        return replace(table, positions=rows)

    def measure(self, rows: Ints) -> Measured:
        table = self.take(rows)
        with placed_in_input(rows):
            return table.measure()

    def map(self, task: Callable[[Batch], Outcome], doing: str) -> Iterator[Outcome]:
        """Words in a column of numbers are gaps if it has some from the start, and otherwise an error."""
        outcomes = self.parts.map(partial(_on_batch, self.maker, task), doing)
        outcome, self.unread = next(outcomes)
        yield outcome
        for outcome, unread in outcomes:
            for name, (cells, first) in unread.items():
                if name not in self.unread:
                    raise DataError(
                        f"Column {name!r} starts with numbers, and turns to text with {first}. Correct such "
                        "cells, empty them to make gaps, or leave the column out (--ignore / ignore=)."
                    )
                self.unread[name] = self.unread[name]._replace(cells=self.unread[name].cells + cells)
            yield outcome

    def gather(self, task: Callable[[Batch], Any], like: Any, doing: str) -> Any:
        """As `Parts.gather`, of batches."""
        return self.parts.gather(partial(on_rows, self.maker, task), like, doing)


def on_rows(maker: BatchMaker, task: Callable[[Batch], Outcome], content: Content, span: range) -> Outcome:
    """For a pass after the numbers have been checked: cells are parsed only if the task asks for them."""
    return task(Batch(maker.table(content, span), slice(0, len(span)), span.start))


def _on_batch(
    maker: BatchMaker, task: Callable[[Batch], Outcome], content: Content, span: range
) -> tuple[Outcome, dict[str, Unread]]:
    table, unread = maker.parsed(content, span)
    return task(Batch(table, slice(0, len(span)), span.start, content)), unread


def _profiled(n_rows: int, n_columns: int) -> Ints:
    rows = profile_rows(n_rows, n_columns)
    return np.arange(n_rows) if isinstance(rows, slice) else rows
