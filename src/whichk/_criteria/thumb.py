"""The rule of thumb, which counts the rows and looks at nothing else."""

import math
from collections.abc import Sequence

from whichk._criteria.criterion import Choice, Criterion, Scores, lowest
from whichk._criteria.sweep import Sweep

# The key in `Sweep.shared` for the size of the table, where the sweep holds only some of its rows.
TABLE_ROWS = "rows in the table"


def _table_rows(sweep: Sweep) -> float:
    return sweep.shared(TABLE_ROWS, lambda: float(sweep.points.weights.sum()))


def _ceiling(sweep: Sweep) -> int:
    n_rows = _table_rows(sweep)
    return max(math.isqrt(round(n_rows)), round(math.sqrt(n_rows / 2)), 1)


def _curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    ideal = math.sqrt(_table_rows(sweep) / 2)
    note = (
        f"The rule of thumb, √(n/2), gives {max(1, round(ideal))}; its ceiling, √n, is {_ceiling(sweep)}. "
        "Both count the rows and do not look at the data."
    )
    return Scores({k: abs(k - ideal) for k in ks}, note=note)


THUMB = Criterion(
    "thumb",
    _curve,
    lambda scores: Choice(lowest(scores).k, verdict="close"),
    source="Mardia, Kent and Bibby (1979), Multivariate Analysis",
    rule="√(n/2), whatever the data",
    quantity="Distance from √(n/2)",
    min_k=1,
    takes_distances=True,
    own_top=_ceiling,
)
