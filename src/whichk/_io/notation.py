"""How people write numbers, gaps and categories, as polars expressions."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

# Gaps in any column, in lower case. "None" or "unknown" can be a category's real value.
GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?", ".")
NUMBER_GAPS = (
    *GAPS,
    *(
        "-",
        "--",
        "---",
        "–",
        "—",
        "..",
        "...",
        "…",
        ":",
        "*",
        "n.a.",
        "n.a",
        "n.d.",
        "nd",
        "k.a.",
        "-nan",
        "none",
    ),
    *("nil", "missing", "unknown", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
)
LONGEST_VALUE = 200  # characters; on longer text, Python's patterns could backtrack for minutes
MAGNITUDES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}

_CURRENCY = r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿₦₱₴¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|Rp|kr\.?"
# Valid for both Python's and polars' regular expressions.
NUMBER = (
    rf"^'?(?P<before>[-+( ]*(?:(?P<currency>{_CURRENCY})[-+( ]*)?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?:[eEdD](?P<exponent>[-+]?[0-9]+))?"
    r" ?(?P<suffix>[^-+0-9 ().,:;'_/#@][^-+ ().,:;'_#@0-9]{0,11}[23]?)?(?P<after>[-+) ']*)$"
)
_GROUPED = r"[1-9][0-9]{0,2}(?:G[0-9]{2,3})*G[0-9]{3}"  # India groups by twos above the thousands
_DIGITS = {
    mark: "^(?:[0-9]*|" + _GROUPED.replace("G", f"[{other}' ]") + f")(?:[{mark}][0-9]*)?$"
    for mark, other in (".,", ",.")
}
# What a number type holds without loss: no leading zeros, and no more digits than a float.
BARE_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|-?\.[0-9]+"
_NUMBER, _BARE = re.compile(NUMBER), re.compile(BARE_NUMBER)


@dataclass(frozen=True)
class Spelling:
    form: Literal["number", "date", "text"] = "text"
    decimal: str = "."  # decides only cells, like 1,234, that are valid under both marks
    unit: str = ""  # a cell in another unit is not read
    date_format: str = ""
    gap_code: float | None = None  # a number, such as -999, that stands for a gap


def looks_like_number(cell: str) -> bool:
    """A quick test of one cell, for finding a file's layout."""
    if len(cell) > LONGEST_VALUE:
        return False
    if _BARE.fullmatch(cell):
        return True
    match = _NUMBER.match(cell.replace("−", "-").replace("\xa0", " ").replace("\u202f", " "))
    return match is not None and any(re.match(digits, match["digits"]) for digits in _DIGITS.values())


def tidied(cells: pl.Expr) -> pl.Expr:
    """Text without padding, full-width letters, odd spaces or typographic signs."""
    plain = cells.str.normalize("NFKC").str.replace_many(["−", "’", "\x00", "\u200b"], ["-", "'", "", ""])
    return plain.str.strip_chars()


def is_gap(cells: pl.Expr, gaps: tuple[str, ...] = GAPS) -> pl.Expr:
    return cells.str.strip_chars().str.to_lowercase().is_in(gaps).fill_null(True)


def level_key(cells: pl.Expr) -> pl.Expr:
    """Equal for "North", "north " and "North."; short codes such as "Aa" and "AA" keep their case."""
    text = tidied(cells).str.replace_all(r"\s+", " ")
    folded = text.str.to_lowercase().str.strip_suffix(".")
    return pl.when(is_gap(text)).then(None).when(folded.str.len_chars() > 2).then(folded).otherwise(text)


def number_parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's value under either decimal mark (columns "." and ","), its unit and its suffix."""
    text = tidied(pl.col("cell")).str.replace(r"^–", "-")
    accounting_zero = text.str.replace(rf"^({_CURRENCY}) *-$", "${1}0")
    parts = cells.to_frame("cell").select(accounting_zero.str.extract_groups(NUMBER)).unnest("cell")
    signs, digits = pl.col("before") + pl.col("after"), pl.col("digits")
    sign = pl.when(signs.str.contains(r"-|\(.*\)")).then(-1.0).otherwise(1.0)

    def value(mark: str) -> pl.Expr:
        bare = digits.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        number = (bare + "e" + pl.col("exponent").fill_null("0")).cast(pl.Float64, strict=False)
        return pl.when(digits.str.contains(_DIGITS[mark])).then(sign * number).alias(mark)

    suffix = pl.col("suffix").fill_null("")
    measure = pl.when(suffix.is_in(list(MAGNITUDES))).then(pl.lit("")).otherwise(suffix)
    return parts.select(value("."), value(","), suffix, unit=pl.col("currency").fill_null("") + measure)


def written_numbers(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Floats from text, with null for a gap or a cell that cannot be read."""
    plain = cells.cast(pl.Float64, strict=False)
    doubtful = cells.is_not_null() & (
        plain.is_null() if spelling.decimal == "." else ~plain.is_infinite().fill_null(False)
    )
    if not doubtful.any():
        return plain
    other = "," if spelling.decimal == "." else "."
    suffix = pl.col("suffix")
    factor = (
        pl.when(suffix != spelling.unit).then(suffix.replace_strict(MAGNITUDES, default=1.0)).otherwise(1.0)
    )
    value = pl.when(pl.col("unit").is_in(["", spelling.unit])).then(
        pl.coalesce(spelling.decimal, other) * factor
    )
    rest = cells.filter(doubtful)
    read = number_parts(rest).select(value).to_series()
    padded = rest.str.strip_chars().cast(pl.Float64, strict=False)  # " inf" is no gap
    return plain.scatter(doubtful.arg_true(), read.fill_null(padded))
