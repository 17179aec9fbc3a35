"""The frozen steps from cells to numbers: the same for every method, and for new rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, kernel_form
from whichk._errors import DataError
from whichk._io.chunk import CellFormat, ReadOptions
from whichk._io.limits import LARGEST_NUMBER
from whichk._preprocessing.cells import Cells, RowChoice
from whichk._preprocessing.donors import DonorRows, Donors
from whichk._preprocessing.projection import Projection
from whichk._preprocessing.scaling import Layout, Preparation
from whichk._rows.points import Metric

INDICATOR = 0.5**0.5  # two rows that differ in one category are then 1 apart: simple matching
EARTH_RADIUS = 6371.0  # km


class Measured(NamedTuple):
    values: Floats  # a finite row for each row asked for; it may be a view of the input, so never write to it
    usable: Bools  # False where most of the row is missing, or it has no direction under cosine
    gaps: Bools | None  # which cells of `values` were filled; None if none was


@dataclass(frozen=True)
class Feature:
    """An input column that is clustered on."""

    name: str
    position: int
    format: CellFormat | None = None  # None in an array
    levels: tuple[str, ...] | None = None  # a category's values, each of which becomes a column
    family: str = ""  # the first column of the scale or place that it belongs to
    axes: int = 1  # how many columns it becomes, if it has no levels
    embedder: str = ""  # the model that turns its texts into numbers

    @property
    def columns(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.name}={level}" for level in self.levels]
        return [f"{self.name}[{axis}]" for axis in range(self.axes)] if self.axes > 1 else [self.name]

    @property
    def is_number(self) -> bool:
        return self.levels is None and not self.embedder

    @property
    def width(self) -> int:
        return self.axes if self.levels is None else len(self.levels)


@dataclass(frozen=True)
class Place:
    """A latitude and a longitude, by their places among the measured columns."""

    latitude: int
    longitude: int
    parallel: (
        float | None
    )  # the latitude at which a flat map is true; None on the sphere, with a third column

    def project(self, values: Floats) -> None:
        """From degrees to kilometres, in place."""
        north, east = np.radians(values[:, [self.latitude, self.longitude]].T)
        if self.parallel is None:
            values[:, self.longitude + 1] = EARTH_RADIUS * np.cos(north) * np.sin(east)
            north, east = np.sin(north), np.cos(north) * np.cos(east)
        values[:, self.latitude] = EARTH_RADIUS * north
        values[:, self.longitude] = EARTH_RADIUS * east * np.cos(np.radians(self.parallel or 0))


@dataclass(frozen=True, eq=False)
class Recipe:
    features: tuple[Feature, ...]
    n_input_columns: int
    metric: Metric = "euclidean"
    by_name: bool = False  # whether new rows are matched by column name rather than by position
    read_options: ReadOptions = ReadOptions()  # noqa: RUF009  it is frozen
    projection: Projection | None = None  # for sparse input
    places: tuple[Place, ...] = ()
    steps: Preparation = Preparation()  # noqa: RUF009  it is frozen
    fills: Donors | DonorRows | None = None  # None for precomputed distances

    @cached_property
    def columns(self) -> list[str]:
        """The names of the measured columns; a category gives "sex=male" and so on."""
        return [name for item in self.features for name in item.columns]

    @cached_property
    def sources(self) -> list[str]:
        """The input column behind each measured column."""
        return [item.name for item in self.features for _ in range(item.width)]

    @cached_property
    def indicators(self) -> Bools:
        """Which measured columns are levels of a category."""
        return np.array([item.levels is not None for item in self.features for _ in range(item.width)], bool)

    @cached_property
    def layout(self) -> Layout:
        families = [item.family or item.name for item in self.features for _ in range(item.width)]
        return Layout(self.indicators, np.unique(families, return_inverse=True)[1])

    def prepare(self, measured: Floats) -> Floats:
        """Measured rows in the space that is clustered, in kernel form."""
        return self.steps(measured)

    @property
    def needs_text(self) -> bool:
        """Whether a reader must leave numbers as text, since 1.234 is over a thousand."""
        return any(item.format is not None and item.format.decimal == "," for item in self.features)

    @property
    def donors(self) -> Donors | None:
        return self.fills.donors if isinstance(self.fills, DonorRows) else self.fills

    def positions_among(self, width: int) -> list[int]:
        """The features' places in unnamed rows, which hold all the input's columns or only the used."""
        if width == self.n_input_columns:
            return [item.position for item in self.features]
        if width == len(self.features) and self.projection is None:
            return list(range(width))
        counts = {self.n_input_columns} | ({len(self.features)} if self.projection is None else set())
        needed = " or ".join(f"{count:,}" for count in sorted(counts))
        raise DataError(
            f"The new rows have {width:,} columns, but need {needed}, in the order of the clustered table."
        )

    def measure(self, cells: Cells, rows: RowChoice) -> Measured:
        values, finite = self.with_gaps(cells, rows)
        usable, gaps = np.ones(len(values), dtype=bool), None
        if not finite and (missing := np.isnan(values)).any():
            gaps = missing
            usable = self.mostly_known(gaps)
            if self.donors is None:
                raise DataError(
                    "Precomputed distances cannot have gaps. Give a distance for every pair of rows."
                )
            values = self.donors.fill(values, gaps)
        if self.metric == "cosine":
            usable &= values.any(axis=1)
        return Measured(kernel_form(values), usable, gaps)

    @property
    def watched(self) -> tuple[Feature, ...]:
        """What is compared between old rows and new. Directions fitted to the old shrink on any others."""
        is_fitted = self.projection is not None and self.projection.basis is not None
        return (
            (Feature("a row's total", 0), Feature("a row's count of values", 1))
            if is_fitted
            else self.features
        )

    def readings(self, cells: Any, rows: RowChoice) -> Floats:
        """Rows × `watched` as a user reads them: a number, a level's place among the known ones, or 0 for a text.

        A gap is NaN, and an unseen level comes after the known.
        """
        if self.watched is not self.features:
            values = cells.original(rows)
            return np.column_stack([values.sum(axis=1), (values != 0).sum(axis=1)]).astype(float)
        if any(item.format and item.format.cycle for item in self.features):  # as written, and not unrolled
            cells = cells.read_as([replace(each, cycle=()) for each in cells.formats])
        is_number = np.array([item.is_number for item in self.features])
        numeric = [item.position for item in self.features if item.is_number]
        columns = [cells.numbers(numeric, rows)] if numeric else []
        for item in self.features:
            if not item.is_number:
                codes = cells.levels(item.position, rows, item.levels or ()).codes
                columns.append(np.where(codes < 0, np.nan, codes)[:, None])
        return np.hstack(columns)[:, np.argsort(np.argsort(~is_number, kind="stable"))]

    def mostly_known(self, gaps: Bools) -> Bools:
        """The rows that have at least half of their features."""
        enough: Bools = 2 * self.by_feature(gaps).sum(axis=1) <= len(self.features)
        return enough

    def by_feature(self, gaps: Bools) -> Bools:
        """A category is one column, however many levels it has."""
        return gaps[:, np.cumsum([0] + [item.width for item in self.features[:-1]])]

    def with_gaps(self, cells: Cells, rows: RowChoice) -> tuple[Floats, bool]:
        """The measured columns with NaN for gaps, and whether there is certainly no gap."""
        numeric = [item.position for item in self.features if item.is_number]
        if len(numeric) == len(self.features) and not self.places:
            values = cells.numbers(numeric, rows)
        else:
            numbers = iter(cells.numbers(numeric, rows).T if numeric else ())
            values = np.hstack([_spread(item, cells, rows, numbers) for item in self.features])
            for place in self.places:
                with np.errstate(invalid="ignore"):
                    place.project(values)
        flat = values.ravel(order="K")
        with np.errstate(over="ignore", invalid="ignore"):
            if flat @ flat < LARGEST_NUMBER**2:  # one quick pass clears nearly every input
                return values, True
        self._refuse_infinite(values, cells, rows)
        return values, False

    def _refuse_infinite(self, values: Floats, cells: Cells, rows: RowChoice) -> None:
        too_large = np.abs(values) > LARGEST_NUMBER
        if not too_large.any():
            return
        row, column = np.unravel_index(too_large.argmax(), too_large.shape)
        value = values[row, column]
        what = "an infinite value" if np.isinf(value) else f"{value:g}, which is too large to square,"
        position = (rows.start or 0) + row * (rows.step or 1) if isinstance(rows, slice) else rows[row]
        raise DataError(
            f"Column {self.sources[column]!r} has {what} in {cells.chunk.place(int(position))}. Correct the "
            "cell, empty it to make it a gap, or leave the column out (--ignore / ignore=)."
        )


def _spread(item: Feature, cells: Cells, rows: RowChoice, numbers: Iterator[Floats]) -> Floats:
    """One feature's columns. An unseen level has no indicator, and so is equally far from every known one."""
    if item.is_number:
        return next(numbers)[:, None].repeat(item.axes, axis=1)
    codes, names = cells.levels(item.position, rows, item.levels)
    if item.embedder:
        from whichk._preprocessing.embedding import embedder

        if embedder(item.embedder).width != item.axes:
            raise DataError(f"{item.embedder} is not the sentence model that was clustered on (--embedder).")
        return np.vstack([embedder(item.embedder)(names), np.full(item.axes, np.nan)])[codes]
    block: Floats = (codes[:, None] == np.arange(len(names))) * INDICATOR
    block[codes < 0] = np.nan
    return block
