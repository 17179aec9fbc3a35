"""Reading a table, through to the recipe, beside polars' bare read of the same file.

python -m benchmarks.reading [MEGABYTES]
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import best_time, print_table
from whichk._preprocessing.load import load

BYTES_A_CELL = 9.5


def numbers(megabytes: float, n_columns: int) -> pl.DataFrame:
    shape = (int(megabytes * 1e6 / BYTES_A_CELL / n_columns), n_columns)
    return pl.DataFrame(np.random.default_rng(0).normal(size=shape).round(6))


def customers(megabytes: float) -> pl.DataFrame:
    """An ID, a name, a date and a category beside twelve numbers, the last with gaps."""
    row = pl.int_range(pl.len())
    return numbers(0.75 * megabytes, 12).select(
        pl.format("C{}", row).alias("id"),
        pl.format("Zoë {}, Ltd", row).alias("name"),
        (row % 999 + 19_000).cast(pl.Date).alias("joined"),
        pl.format("region {}", row % 7).alias("region"),
        pl.exclude("column_11"),
        pl.when(row % 50 > 0).then("column_11"),
    )


def cases(megabytes: float, folder: Path) -> Iterator[list[object]]:
    tables = {
        "2 columns": partial(numbers, megabytes, 2),
        "16 columns": partial(numbers, megabytes, 16),
        "384 columns": partial(numbers, megabytes, 384),
        "text, dates and gaps": partial(customers, megabytes),
    }
    path = folder / "table.csv"
    for name, make in tables.items():
        make().write_csv(path)
        theirs, _ = best_time(partial(pl.read_csv, path))
        ours, _ = best_time(partial(load, path))
        yield [name, round(path.stat().st_size / 1e6), ours, theirs, ours / theirs]


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as folder:
        header = ["clean CSV", "MB", "whichk (s)", "polars.read_csv (s)", "whichk ÷ polars"]
        print_table(header, cases(megabytes, Path(folder)))


if __name__ == "__main__":
    main()
