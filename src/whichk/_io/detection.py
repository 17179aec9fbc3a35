"""Works out how each column is written: as numbers, and in which convention; as dates; or as text."""

from typing import Any, NamedTuple

import polars as pl

from whichk._io.chunk import CellFormat
from whichk._io.limits import EXACT_WHOLE
from whichk._io.notation import (
    DATE,
    FOOTNOTE,
    MAGNITUDES,
    NUMBER_GAPS,
    date_format,
    is_gap,
    labelled_rating,
    number_parts,
)

EXAMINED_CELLS, FEWEST_EACH, MOST_EACH = 40_000, 20, 500
NUMBER_SHARE = 0.8  # of the filled cells; the rest are then taken for slips, and named
FEW_SLIPS, STRICT_SHARE = 8, 0.9
TOP_RATING, MOST_LABELS = 10, 5


class Detected(NamedTuple):
    format: CellFormat
    code: bool = False  # digits that are no quantity: 0001, or more than a float can hold
    number_share: float = 0.0
    note: str = ""
    settled: bool = False  # whether the cells themselves show the decimal mark
    mark: str = ""  # the decimal mark that stands in its cells, if any does


def detect_formats(sample: pl.DataFrame, separator: str) -> list[Detected]:
    """Text is judged by its cells, and any other column by its type."""
    texts = sample.select(pl.col(pl.String))
    counts = _count_forms(texts) if texts.width else {}
    marks = {mark for count in counts.values() if _is_numeric(count) and (mark := _own_decimal(count))}
    file_decimal = marks.pop() if len(marks) == 1 else None
    return [
        _of_text(column, counts[column.name], file_decimal, separator)
        if column.name in counts
        else _of_type(column)
        for column in sample
    ]


def decimal_mark(detected: list[Detected], separator: str) -> str:
    """Of a text file's numbers."""
    marks = {found.mark for found in detected} - {""} or {"," if separator == ";" else "."}
    return "," if separator and marks == {","} else "."


def exceeds_floats(column: pl.Series) -> bool:
    """Whether it holds exact numbers that would lose digits as floats."""
    is_exact = column.dtype.is_integer() or column.dtype.is_decimal()
    return is_exact and bool((column.cast(pl.Float64).abs() >= EXACT_WHOLE).any())


def _of_type(column: pl.Series) -> Detected:
    dtype = column.dtype
    if dtype == pl.Duration:
        return Detected(CellFormat("number", unit="s"))
    if exceeds_floats(column):
        return Detected(CellFormat("text"), code=True, number_share=1.0)
    if dtype.is_numeric():
        return Detected(CellFormat("number"), mark="." if dtype.is_float() and (column % 1 > 0).any() else "")
    return Detected(CellFormat("date" if dtype.is_temporal() else "text"))


def _count_forms(frame: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """All columns are stacked and examined at once, so that a thousand cost little more than one."""
    each = min(MOST_EACH, max(FEWEST_EACH, EXAMINED_CELLS // frame.width))
    # Sparse columns would show nothing in a few rows, so their filled cells are gathered first.
    filled = pl.all().filter(pl.all() != "")
    picked = filled.sample(fraction=1.0, shuffle=True, seed=0).head(each) if len(frame) > each else filled
    lists = frame.select(picked.implode()).get_columns()
    cell = pl.col("cell")
    cells = pl.DataFrame({"name": frame.columns, "cell": pl.concat(lists)}).explode(
        "cell", empty_as_null=False
    )
    cells = cells.filter(~is_gap(cell, NUMBER_GAPS)).with_columns(cell.str.strip_chars())
    point, comma, unit, whole, rating = map(pl.col, (".", ",", "unit", "whole", "rating"))
    readable, has_unit, is_note, number = map(pl.col, ("readable", "has_unit", "is_note", "number"))
    usual_unit = unit.filter(has_unit & ~is_note).mode().sort().first().fill_null("")
    # Each fact is made a column before it is used again: within groups, polars would work it out anew.
    counts = (
        cells.hstack(number_parts(cells["cell"]))
        .with_columns(
            readable=pl.coalesce(point, comma, cell.cast(pl.Float64, strict=False)).is_not_null(),
            whole=cell.cast(pl.Int64, strict=False),
            rating=labelled_rating(cell),
        )
        .with_columns(has_unit=readable & (unit.fill_null("") != ""))
        .with_columns(
            is_note=has_unit
            & unit.str.contains(FOOTNOTE)
            & (2 * has_unit.sum() < readable.sum()).over("name")
        )
        .with_columns(usual_unit=usual_unit.over("name"))
        .with_columns(number=readable & (~has_unit | is_note | (unit == pl.col("usual_unit"))))
        .group_by("name")
        .agg(
            filled=pl.len(),
            numbers=number.sum(),
            distinct_numbers=cell.filter(number).n_unique(),
            distinct_words=cell.filter(~number).n_unique(),
            dates=cell.str.contains(DATE).sum(),
            only_point=(point.is_not_null() & comma.is_null()).sum(),
            only_comma=(comma.is_not_null() & point.is_null()).sum(),
            doubtful=cell.filter(point != comma).unique(maintain_order=True),
            wholes=whole.drop_nulls().unique(),
            n_wholes=whole.count(),
            ratings=rating.drop_nulls(),
            labels=cell.filter(rating.is_not_null()).n_unique(),
            code=cell.str.contains("^(?:0[0-9]{2,}|-?[0-9]{17,})$").any()
            & cell.str.contains("^-?[0-9]+$").all(),
            unit=pl.col("usual_unit").first(),
            footnotes=is_note.any(),
            suffixes=pl.col("suffix").filter(number).unique(),
        )
    )
    return {count["name"]: _with_ratings(count) for count in counts.iter_rows(named=True)}


def _with_ratings(count: dict[str, Any]) -> dict[str, Any]:
    """On a scale of a few whole numbers, the ends and the middle may be labelled in words."""
    wholes, fractions = count["wholes"], count["only_point"] or count["only_comma"] or count["doubtful"]
    if len(wholes) < 2 or max(map(abs, wholes)) > TOP_RATING or fractions or count["labels"] > MOST_LABELS:
        return count | {"rating_range": ()}
    low, high = min(wholes) - 1.0, max(wholes) + 1.0
    if low < -1:  # such scales are symmetric
        low, high = min(low, -high), max(high, -low)
    numbers = count["n_wholes"] + sum(low <= rating <= high for rating in count["ratings"])
    labelled = (
        {"numbers": numbers, "unit": ""} if numbers > max(count["n_wholes"], count["numbers"] - 1) else {}
    )
    return count | labelled | {"rating_range": (low, high)}


def _is_numeric(count: dict[str, Any]) -> bool:
    share = count["numbers"] / count["filled"]
    # A word or two, such as "not measured", may stand for the gaps among many different numbers.
    one_word = count["distinct_words"] <= 2 and count["distinct_numbers"] >= 10
    # Where many different cells are not numbers, as among ticket codes, the others are hardly quantities.
    needed = NUMBER_SHARE if count["distinct_words"] <= FEW_SLIPS else STRICT_SHARE
    return bool(2 * count["dates"] < count["filled"] and (share >= needed or one_word))


def _own_decimal(count: dict[str, Any]) -> str | None:
    if count["only_point"] == count["only_comma"]:
        return "," if _points_group_thousands(count) else None
    return "." if count["only_point"] > count["only_comma"] else ","


def _points_group_thousands(count: dict[str, Any]) -> bool:
    """9.012 beside 688. Whatever writes 688 for 688.000 would also write 9.01, and 9012 if it came to that."""
    doubtful, sizes = count["doubtful"], [abs(whole) for whole in count["wholes"]]
    if not doubtful or "." not in doubtful[0] or not sizes or not 100 <= max(sizes) < 1000:
        return False
    return any(cell.endswith("0") for cell in doubtful) or (len(doubtful) >= 5 and len(sizes) >= 2)


def _of_text(column: pl.Series, count: dict[str, Any], file_decimal: str | None, separator: str) -> Detected:
    if count["dates"] >= NUMBER_SHARE * count["filled"]:
        some = column.drop_nulls().gather_every(1 + len(column) // MOST_EACH)
        return Detected(CellFormat("date", date_format=date_format(some)))
    decimal, note = _own_decimal(count), ""
    settled = bool(decimal or (file_decimal and count["doubtful"]))
    shown = (decimal or "") if count["only_point"] != count["only_comma"] else ""
    if not shown and count["doubtful"]:
        cell = count["doubtful"][0]
        mark, other = (",", ".") if "," in cell else (".", ",")
        # Semicolons hint at decimal commas; cells like 950 beside 1.234 show that it marks thousands.
        hundreds = any(100 <= abs(whole) < 1000 for whole in count["wholes"])
        decimal = decimal or file_decimal or ("." if separator != ";" else other if hundreds else mark)
        shown = mark if mark == decimal else ""
        if "," in (mark, decimal) or separator == ";" or (count["wholes"] and not file_decimal):
            meaning = "is read as the decimal mark" if shown else "is taken to separate thousands"
            note = (
                f"In {column.name!r}, the {'comma' if mark == ',' else 'point'} in {cell!r} {meaning}. "
                "If that is wrong, save the column as plain numbers."
            )
    suffixes = count["suffixes"]
    unit = count["unit"] or (suffixes[0] if len(suffixes) == 1 and suffixes[0] in MAGNITUDES else "")
    share = count["numbers"] / count["filled"]
    if count["code"] or not _is_numeric(count):
        return Detected(CellFormat("text", decimal or ".", unit), count["code"], share, settled=settled)
    written = CellFormat(
        "number", decimal or ".", unit, footnotes=count["footnotes"], rating_range=count["rating_range"]
    )
    return Detected(written, False, share, note, settled, shown)
