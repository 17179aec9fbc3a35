"""What a method is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from whichk._arrays import Bools, Floats
from whichk._preprocessing.store import AllRows
from whichk._rows.points import Points


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that choose k: all usable rows, or a random part of them in their original order."""

    measured: Floats  # in the user's units, with gaps filled: `Recipe.measure`
    gaps: Bools | None  # which cells of `measured` were filled; None if none was
    points: Points  # `prepare(measured)`, with the weights
    prepare: Callable[[Floats], Floats]  # picklable
    preparation: str  # what `prepare` does, in words, such as "standardised"
    indicators: Bools  # which columns are levels of a category
    scale: Literal["auto"] | bool  # only under "auto" may a method look at other views than `points`
    total_weight: float | None = None  # of all usable rows; None where the sample is all of them
    all_rows: AllRows | None = None  # to be iterated on, from the start that the sample gives
