"""What a sample shows of each column: the facts that its role is judged by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._io.detection import Detected
from whichk._io.notation import is_gap
from whichk._preprocessing.vocabulary import words_of

GAP_CODES = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0)
FEW_LEVELS = 16  # a scale from 0 to 10, and its codes for refusals


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    name: str
    detected: Detected
    n_rows: int
    filled: int
    distinct: int
    commonest: int  # how often the commonest value occurs
    values: Floats  # a column of numbers without its gaps, in the order of the rows; otherwise empty
    gap_codes: tuple[float, ...] = ()  # that its numbers alone give away
    mean_length: float = 0.0  # of text, as are the next
    mean_words: float = 0.0  # in scripts that leave no spaces, a word has about two characters
    coded: bool = False  # its cells have digits and no spaces, like C10001
    levels: tuple[str, ...] = ()  # its words, if they are few

    @property
    def form(self) -> str:
        return self.detected.format.form

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @cached_property
    def low(self) -> float:
        return float(self.values.min())

    @cached_property
    def high(self) -> float:
        return float(self.values.max())

    @cached_property
    def whole(self) -> bool:
        return bool(
            len(self.values)
            and np.isfinite(self.high - self.low)
            and (self.values == np.rint(self.values)).all()
        )

    @property
    def in_blocks(self) -> bool:
        """Whether equal numbers stand together, as in a table that is sorted by them."""
        return bool(np.count_nonzero(np.diff(self.values)) == self.distinct - 1)

    @property
    def repeats(self) -> bool:
        """Whether there are enough rows for its few values to be telling."""
        return self.filled >= max(12, 3 * self.distinct)


def profile_columns(sample: pl.DataFrame, detected: list[Detected]) -> list[ColumnProfile]:
    """`sample` has its numbers parsed already, but for their gap codes."""
    numeric = [found.format.form == "number" for found in detected]
    others = [column.name for column, number in zip(sample, numeric, strict=True) if not number]
    facts = _text_facts(sample[others]) if others else {}
    return [
        _of_numbers(column, found)
        if number
        else ColumnProfile(column.name, found, len(sample), values=np.empty(0), **facts[column.name])
        for column, found, number in zip(sample, detected, numeric, strict=True)
    ]


def _of_numbers(column: pl.Series, detected: Detected) -> ColumnProfile:
    values = np.asarray(column.to_numpy(), dtype=np.float64)
    values = values[~np.isnan(values)]
    if detected.format.gap_codes:
        values = values[~np.isin(values, detected.format.gap_codes)]
    ordered, gap_codes = np.sort(values), tuple[float, ...]()
    if len(values) and ordered[0] in GAP_CODES:
        rest = ordered[ordered > ordered[0]]
        # Only where it lies far below all else, and so cannot be a measurement.
        if (
            len(rest) > 1
            and rest[0] > ordered[0] / 2
            and (rest[0] >= 0 or rest[-1] - rest[0] < rest[0] - ordered[0])
        ):
            gap_codes, values, ordered = (float(ordered[0]),), values[values > ordered[0]], rest
    runs = np.diff(np.flatnonzero(ordered[1:] != ordered[:-1]), prepend=-1, append=len(ordered) - 1)
    return ColumnProfile(
        column.name,
        detected,
        len(column),
        len(values),
        len(runs) if len(values) else 0,
        int(runs.max()),
        values,
        gap_codes,
    )


def _text_facts(sample: pl.DataFrame) -> dict[str, dict[str, Any]]:
    cell = pl.col("cell")
    cells = pl.DataFrame(
        {
            "column": np.repeat(np.arange(sample.width), len(sample)),
            "cell": pl.concat([column.cast(pl.String) for column in sample]),
        }
    )
    distinct = cells.group_by("column", "cell").len().filter(~is_gap(cell))
    merged = distinct.group_by("column", cell.str.strip_chars()).agg(pl.col("len").sum())
    facts = merged.group_by("column").agg(
        filled=pl.col("len").sum(),
        distinct=pl.len(),
        commonest=pl.col("len").max(),
        mean_length=cell.str.len_chars().mean(),
        mean_words=cell.str.count_matches(r"[^\s\u2e80-\u9fff]+|[\u2e80-\u9fff]{1,2}").mean(),
        coded=cell.str.contains("^[^ ]*[0-9][^ ]*$").mean() > 0.9,
        levels=cell.head(FEW_LEVELS).sort(),
    )
    found = facts.rows_by_key("column", named=True, unique=True)
    for each in found.values():
        each["levels"] = tuple(each["levels"]) if each["distinct"] <= FEW_LEVELS else ()
    nothing = {"filled": 0, "distinct": 0, "commonest": 0}
    return {name: found.get(j, nothing) for j, name in enumerate(sample.columns)}
