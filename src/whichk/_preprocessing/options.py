"""What the user may say about the columns and the rows' weights."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import Chunk
from whichk._rows.points import Metric

Scale = Literal["auto"] | bool
ColumnNames = str | int | Iterable[str | int] | None


class Named(NamedTuple):
    """The columns that the user has named, by their real names."""

    use: set[str]
    ignore: set[str]
    weight: str | None
    outcomes: set[str]


@dataclass(frozen=True, eq=False)
class Choices:
    """Overrides for turning columns into numbers. A column is given by name, or by position from 0."""

    use: tuple[str | int, ...] = ()
    ignore: tuple[str | int, ...] = ()
    weights: object = None  # a column's name, or a number for each row
    scale: Scale = "auto"
    metric: Metric = "euclidean"
    outcome: tuple[str | int, ...] = ()
    embedder: str | None = None  # a model's name or folder; None for the default
    all_categories: bool = False  # the method is made for them

    def __post_init__(self) -> None:
        if self.scale not in ("auto", True, False):
            raise DataError(f"scale must be 'auto', True or False, not {self.scale!r}.")
        if self.metric not in ("euclidean", "cosine", "precomputed"):
            raise DataError(f"metric must be 'euclidean', 'cosine' or 'precomputed', not {self.metric!r}.")

    def spelt_out(self, vectors: dict[str, list[str]]) -> "Choices":
        """With a vector's columns in place of its name."""
        use, ignore = (
            tuple(each for typed in own for each in vectors.get(str(typed), [typed]))
            for own in (self.use, self.ignore)
        )
        return replace(self, use=use, ignore=ignore)

    def named_in(self, names: list[str]) -> Named:
        use, ignore, outcomes = (
            {_find_column(typed, names, f"--{option} / {option}=") for typed in getattr(self, option)}
            for option in ("use", "ignore", "outcome")
        )
        if both := use & (ignore | outcomes):
            other = "ignored" if min(both) in ignore else "an outcome"
            raise DataError(f"Column {min(both)!r} is both used and {other}. Name it only once.")
        weight = (
            _find_column(self.weights, names, "--weights / weights=")
            if isinstance(self.weights, str)
            else None
        )
        return Named(use, ignore, weight, outcomes)


def _find_column(typed: str | int, names: list[str], option: str) -> str:
    if str(typed) in names:
        return str(typed)
    if not isinstance(typed, str) and -len(names) <= typed < len(names):
        return names[typed]
    tidy = " ".join(str(typed).split()).casefold()
    if len(alike := [name for name in names if name.casefold() == tidy]) == 1:
        return alike[0]
    hint = did_you_mean(str(typed), names) or f" The columns are {listed(names, 12)}."
    raise DataError(f"There is no column {typed!r} ({option}).{hint}")


def column_names(given: ColumnNames) -> tuple[str | int, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def checked_weights(given: object, n_rows: int, chunk: Chunk | None) -> Floats | None:
    if given is None:
        return None
    try:
        weights = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("The weights must be a column's name, or a number for each row.") from None
    if weights.shape != (n_rows,):
        raise DataError(
            f"There are {n_rows:,} rows, but the weights have shape {weights.shape}. Give one a row."
        )
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        row = int(bad.argmax())
        value = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        place = (chunk or Chunk(weights)).place(row)
        raise DataError(f"The weight in {place} is {value}. Weights must be finite, and 0 or more.")
    if not weights.any():
        raise DataError("All the weights are zero. At least one row needs a positive weight.")
    return weights
