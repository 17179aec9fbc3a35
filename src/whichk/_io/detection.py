"""Works out how each column is written: as numbers, and in which convention; as dates; or as text."""

from typing import Any, NamedTuple

import polars as pl

from whichk._io.notation import MAGNITUDES, NUMBER_GAPS, Spelling, is_gap, number_parts
from whichk._preprocessing.cells import RowChoice
from whichk._table.dates import DATE, date_format

EXAMINED_CELLS, FEWEST_EACH, MOST_EACH = 40_000, 20, 500
NUMBER_SHARE = 0.8  # of the filled cells; the rest are then taken for slips, and named
FEW_SLIPS, STRICT_SHARE = 8, 0.9


class Detected(NamedTuple):
    spelling: Spelling
    code: bool = False  # digits that are no quantity: 0001, or more than a float can hold
    number_share: float = 0.0
    note: str = ""
    settled: bool = False  # whether the cells themselves show the decimal mark


def detect_spellings(frame: pl.DataFrame, rows: RowChoice, default_decimal: str) -> list[Detected]:
    """Text is judged by these rows, and any other column by its type."""
    texts = frame.select(pl.col(pl.String))
    sample = texts[rows] if texts.width else texts
    counts = _count_forms(sample) if texts.width else {}
    numeric = [count for count in counts.values() if _is_numeric(count)]
    marks = {mark for count in numeric if (mark := _own_decimal(count))}
    file_decimal = marks.pop() if len(marks) == 1 else None
    return [
        _of_text(sample[column.name], counts[column.name], file_decimal, default_decimal)
        if column.name in counts
        else _of_type(column.dtype)
        for column in frame
    ]


def _of_type(dtype: pl.DataType) -> Detected:
    if dtype == pl.Duration:
        return Detected(Spelling("number", unit="s"))
    return Detected(Spelling("number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "text"))


def _count_forms(frame: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """All columns are stacked and examined at once, so that a thousand cost little more than one."""
    each = min(MOST_EACH, max(FEWEST_EACH, EXAMINED_CELLS // frame.width))
    # Sparse columns would show nothing in a few rows, so their filled cells are gathered first.
    filled = pl.all().filter(pl.all() != "")
    picked = filled.sample(fraction=1.0, shuffle=True, seed=0).head(each) if len(frame) > each else filled
    lists = frame.select(picked.implode()).get_columns()
    cell = pl.col("cell")
    cells = pl.DataFrame({"name": frame.columns, "cell": pl.concat(lists)}).explode("cell")
    cells = cells.filter(~is_gap(cell, NUMBER_GAPS)).with_columns(cell.str.strip_chars())
    point, comma, unit = pl.col("."), pl.col(","), pl.col("unit")
    readable = point.is_not_null() | comma.is_not_null() | cell.cast(pl.Float64, strict=False).is_not_null()
    usual_unit = unit.filter(readable & (unit != "")).mode().sort().first().fill_null("")
    number = readable & ((unit.fill_null("") == "") | (unit == usual_unit))
    counts = (
        cells.hstack(number_parts(cells["cell"]))
        .group_by("name")
        .agg(
            filled=pl.len(),
            numbers=number.sum(),
            distinct_numbers=cell.filter(number).n_unique(),
            distinct_words=cell.filter(~number).n_unique(),
            dates=cell.str.contains(DATE).sum(),
            only_point=(point.is_not_null() & comma.is_null()).sum(),
            only_comma=(comma.is_not_null() & point.is_null()).sum(),
            doubtful=cell.filter(point != comma).first(),
            hundreds=cell.str.contains("^-?[0-9]{3}$").any(),
            code=cell.str.contains("^(?:0[0-9]{2,}|[0-9]{17,})$").any() & cell.str.contains("^[0-9]+$").all(),
            unit=usual_unit,
            suffixes=pl.col("suffix").filter(number).unique(),
        )
    )
    return {count["name"]: count for count in counts.iter_rows(named=True)}


def _is_numeric(count: dict[str, Any]) -> bool:
    share = count["numbers"] / count["filled"]
    # A word or two, such as "not measured", may stand for the gaps among many different numbers.
    one_word = count["distinct_words"] <= 2 and count["distinct_numbers"] >= 10
    # Where many different cells are not numbers, as among ticket codes, the others are hardly quantities.
    needed = NUMBER_SHARE if count["distinct_words"] <= FEW_SLIPS else STRICT_SHARE
    return bool(2 * count["dates"] < count["filled"] and (share >= needed or one_word))


def _own_decimal(count: dict[str, Any]) -> str | None:
    if count["only_point"] == count["only_comma"]:
        return None
    return "." if count["only_point"] > count["only_comma"] else ","


def _of_text(column: pl.Series, count: dict[str, Any], file_decimal: str | None, default: str) -> Detected:
    if count["dates"] >= NUMBER_SHARE * count["filled"]:
        return Detected(
            Spelling(
                "date",
                date_format=date_format(column.drop_nulls().gather_every(1 + len(column) // MOST_EACH)),
            )
        )
    decimal, note = _own_decimal(count), ""
    settled = bool(decimal or (file_decimal and count["doubtful"]))
    if decimal is None and (cell := count["doubtful"]):
        mark, other = (",", ".") if "," in cell else (".", ",")
        # Semicolons hint at decimal commas; cells like 950 beside 1.234 show that it marks thousands.
        decimal = file_decimal or (default if default == "." else other if count["hundreds"] else mark)
        if mark == "," or "," in (decimal, default):
            meaning = "is read as the decimal mark" if mark == decimal else "is taken to separate thousands"
            note = (
                f"In {column.name!r}, the {'comma' if mark == ',' else 'point'} in {cell!r} {meaning}. "
                "If that is wrong, save the column as plain numbers."
            )
    suffixes = count["suffixes"]
    unit = count["unit"] or (suffixes[0] if len(suffixes) == 1 and suffixes[0] in MAGNITUDES else "")
    numeric = _is_numeric(count) and not count["code"]
    spelling = Spelling("number" if numeric else "text", decimal or ".", unit)
    return Detected(
        spelling, count["code"], count["numbers"] / count["filled"], note if numeric else "", settled
    )
