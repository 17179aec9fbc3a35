"""What the user may say about an input."""

from dataclasses import dataclass
from typing import Literal

from whichk._errors import DataError, did_you_mean, listed
from whichk._rows.points import Metric

Scale = Literal["auto"] | bool


@dataclass(frozen=True)
class Reading:
    """Overrides for finding the table in a file; None leaves the matter to the reader."""

    sheet: str | int | None = None  # a name, or a position from 1
    sep: str | None = None
    encoding: str | None = None
    header: bool | None = None


@dataclass(frozen=True, eq=False)
class Choices:
    """Overrides for turning columns into numbers. A column is given by name, or by position from 0."""

    use: tuple[str | int, ...] = ()
    ignore: tuple[str | int, ...] = ()
    weights: object = None  # a column's name, or a number for each row
    scale: Scale = "auto"
    metric: Metric = "euclidean"

    def __post_init__(self) -> None:
        if self.scale not in ("auto", True, False):
            raise DataError(f"scale must be 'auto', True or False, not {self.scale!r}.")
        if self.metric not in ("euclidean", "cosine", "precomputed"):
            raise DataError(f"metric must be 'euclidean', 'cosine' or 'precomputed', not {self.metric!r}.")

    def named_in(self, names: list[str]) -> tuple[set[str], set[str], str | None]:
        """The columns to use, the columns to ignore and the column of weights, by their real names."""
        use = {_find_column(typed, names, "--use / use=") for typed in self.use}
        ignore = {_find_column(typed, names, "--ignore / ignore=") for typed in self.ignore}
        if both := use & ignore:
            raise DataError(f"Column {min(both)!r} is both used and ignored. Name it only once.")
        if not isinstance(self.weights, str):
            return use, ignore, None
        return use, ignore, _find_column(self.weights, names, "--weights / weights=")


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
