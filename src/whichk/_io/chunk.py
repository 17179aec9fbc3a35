"""A table that has been found, but whose columns are not yet understood."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from unicodedata import normalize

import polars as pl

from whichk._arrays import Ints

SELECTOR = r"\^.*\$|\*"  # polars would take such a name for a pattern


@dataclass(frozen=True, eq=False)
class Raw:
    frame: pl.DataFrame  # under tidy, distinct names
    headings: tuple[str, ...] = ()  # as typed; empty where the input names no column
    lines: Ints | None = None
    notes: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    categories: frozenset[str] = frozenset()  # columns that the format itself declares to be categories
    n_index: int = 0  # so many last columns are a pandas index, which names the rows
    decimal: str = "."  # the mark to assume where no cell settles it
    may_hold_totals: bool = False  # people add them to sheets and text files
    is_sample: bool = False  # of a streamed input, whose unreadable cells are counted as it passes
    retyped: Callable[[], pl.DataFrame] | None = None  # reads it again, where `frame` has lost spellings

    @classmethod
    def of(cls, frame: pl.DataFrame, lines: Ints | None = None) -> "Raw":
        """From a format that stores names and types."""
        tidy = frame.clone()
        tidy.columns = tidy_names(frame.columns)
        return cls(tidy, tuple(frame.columns), lines)


def tidy_names(headings: Iterable[str]) -> list[str]:
    """Names that can be typed after --use: on one line, never empty and never repeated."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        name = stem = (
            " ".join(normalize("NFC", heading).replace("\ufeff", "").split()) or f"column_{position}"
        )
        if re.fullmatch(SELECTOR, name):
            name = stem = f"({name})"
        while name in names:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        names[name] = None
    return list(names)
