"""Rows that are sums of other rows, which would pass for huge outliers."""

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._table.reading.footer import TOTAL

ROUNDING = 2e-3  # totals are often summed before their parts are rounded
FEWEST_PARTS = 4  # for a row with no label: among fewer, a sum may be chance
MOST_SUBTOTALS = 2_000
FIRST_SUBTOTAL_ROW = 10_000  # a report that has subtotals shows one by here


def total_rows(numbers: pl.DataFrame, words: pl.DataFrame) -> Ints:
    """Labelled subtotals, and a first or last row that sums all the others."""
    n_rows = len(numbers)
    has_label = pl.any_horizontal(pl.all().str.contains(TOTAL))
    recurring = words.width and words.head(FIRST_SUBTOTAL_ROW).select(has_label.any()).item()
    labelled = words.select(has_label).to_series().arg_true().to_list() if recurring else []
    found: list[int] = []
    for row in labelled if len(labelled) <= MOST_SUBTOTALS else []:
        start = found[-1] + 1 if found else 0
        if _is_sum(numbers[row], numbers[start:row]):
            found.append(row)
    parts = numbers.filter(~np.isin(np.arange(n_rows), found)) if found else numbers
    if len(parts) > FEWEST_PARTS and numbers.width > 1:
        if n_rows - 1 not in found and _is_sum(parts.tail(1), parts.head(-1)):
            found.append(n_rows - 1)
        elif _is_sum(parts.head(1), parts.tail(-1)):
            found.append(0)
    return np.sort(np.array(found, dtype=np.int64))


def _is_sum(row: pl.DataFrame, parts: pl.DataFrame) -> bool:
    values = row.to_numpy()[0]
    filled = np.isfinite(values) & (values != 0)
    # A total outgrows its parts, which a glance at a few of them can disprove.
    glimpsed = np.nan_to_num(np.abs(parts.head(50).to_numpy())).max(axis=0, initial=0)
    if len(parts) < 2 or 3 * (np.abs(values) > glimpsed).sum() < max(1, filled.sum()):
        return False
    sums, largest = parts.sum().to_numpy()[0], parts.max().to_numpy()[0]
    with np.errstate(invalid="ignore"):
        summed = filled & (np.abs(values - sums) <= ROUNDING * np.abs(values))
        return bool(
            2 * summed.sum() >= max(filled.sum(), min(3, len(values) + 1))
            and (summed & (values > 1.1 * largest)).any()
        )
