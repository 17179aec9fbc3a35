"""The one entrance: anything that holds a table in, a `Table` out."""

import os
from collections.abc import Iterable
from dataclasses import replace

from whichk._errors import DataError
from whichk._preprocessing.arrays import array_table, distance_table, sparse_table
from whichk._preprocessing.options import Choices, Reading, Scale
from whichk._preprocessing.table import Table
from whichk._rows.points import Metric
from whichk._table.inputs import open_input

ColumnNames = str | int | Iterable[str | int] | None


def load(
    data: object,
    *,
    use: ColumnNames = None,
    ignore: ColumnNames = None,
    weights: object = None,
    scale: Scale = "auto",
    metric: Metric = "euclidean",
    sheet: str | int | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> Table:
    """Read a path ("-" is standard input), an array, nested lists, a sparse matrix or a data frame."""
    choices = Choices(_names(use), _names(ignore), weights, scale, metric)
    reading = Reading(sheet, sep, encoding, header)
    form, content, name = open_input(data, reading)
    if form == "sparse":
        if metric == "precomputed":
            raise DataError(
                "Precomputed distances must be dense: a sparse matrix would put most rows 0 apart."
            )
        table = sparse_table(content, choices)
    elif form == "matrix":
        table = (distance_table if metric == "precomputed" else array_table)(content, choices, name)
    else:
        from whichk._preprocessing.frames import frame_matrix, frame_table

        if metric == "precomputed":
            table = distance_table(frame_matrix(content), choices, name)
        else:
            table = frame_table(content, choices, name, reading)
    if not isinstance(data, str | os.PathLike):
        return table
    return replace(table, path="-" if data == "-" else os.path.realpath(os.path.expanduser(data)))  # noqa: PTH111


def _names(given: ColumnNames) -> tuple[str | int, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
