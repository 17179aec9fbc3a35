"""Numbers, names and lists as a reader wants them. Users' text passes through `name` or `printable`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import category

from whichk._errors import listed
from whichk._report.evidence import ColumnUse, Evidence, Row

NAME_LENGTH, WHOLE_LENGTH = 40, 200
OPENING = 14  # characters of a long name that stay, when what follows them is shared with another
DAY_MINUTES = 1440
CURRENCIES = "$€£¥₹₩"
BIDI_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"  # they would reorder what follows


def printable(text: str) -> str:
    """On one line, with control characters spelt out, so that none can steer a terminal or break a file."""
    if text.isprintable():
        return text
    return "".join(
        " "
        if c.isspace()
        else ascii(c)[1:-1]
        if category(c) in ("Cc", "Cs") or c in BIDI_CONTROLS + "\ufffe\uffff"
        else c
        for c in text
    )


def name(text: str, length: int = NAME_LENGTH) -> str:
    """A long name loses its middle, as names that begin alike often end differently."""
    text = printable(text).strip()
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 3]}...{text[-tail:]}"


def whole(text: str) -> str:
    """As typed, unless it is a paragraph."""
    return name(text, WHOLE_LENGTH)


def shortened(texts: Sequence[str]) -> list[str]:
    """A long one keeps the words in which it differs from the others. Those that would be equal stay whole."""
    texts = [printable(text).strip() for text in texts]
    ordered = ["", *sorted(set(texts)), ""]
    short = {"": ""}
    for before, text, after in zip(ordered, ordered[1:], ordered[2:], strict=False):
        shared = max(_shared(text, other) for other in (before, after))
        if len(text) > NAME_LENGTH and shared > NAME_LENGTH - OPENING:
            start = re.sub(r"[^\W_]{1,12}$", "", text[:shared])
            short[text] = _opening(text, OPENING) + _opening(text[len(start) :], NAME_LENGTH - OPENING)
        else:
            short[text] = _opening(text, NAME_LENGTH)
    counts = Counter(short.values())
    return [short[text] if counts[short[text]] == 1 else text for text in texts]


def _shared(first: str, second: str) -> int:
    return next((at for at, pair in enumerate(zip_longest(first, second)) if pair[0] != pair[1]), 0)


def _opening(text: str, length: int) -> str:
    return text if len(text) <= length else re.sub(r"[\W_]+[^\W_]{0,12}$", "", text[: length - 2]) + "..."


def titled(column: ColumnUse) -> str:
    """The short name with its unit, unless it holds that already."""
    has_unit = not column.unit or column.name.rstrip(")] ").endswith(column.unit)
    return column.label + ("" if has_unit else f" ({name(column.unit, 12)})")


def number(value: float, resolve: float = math.inf, *, zeros: bool = False) -> str:
    """Three significant digits, or as many as give a difference of `resolve` two or three."""
    if not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    needed = size - math.floor(math.log10(resolve)) + 2 if 0 < resolve < math.inf else 3
    digits = min(max(needed, min(needed + 1, 3), 1), 15)
    if not -5 <= size < 15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - size - 1)}f}"
    return text.rstrip("0").rstrip(".") if "." in text and not zeros else text


def folded(value: float, column: ColumnUse) -> float:
    """An hour such as 25, or a longitude such as 182, back on its circle."""
    return (value - column.cycle[0]) % column.cycle[1] + column.cycle[0] if column.cycle else value


def degrees(value: float, compass: str, decimals: int) -> str:
    """`compass` has the letters for above and below 0."""
    value = round((value + 180) % 360 - 180, decimals)
    return f"{abs(value):.10g}°" + f" {compass[int(value < 0)]}" * (abs(value) not in (0, 180))


def quoted(text: str, length: int) -> str:
    return f"“{_opening(' '.join(printable(text).split()), length)}”"


def amount(value: float, column: ColumnUse, resolve: float = math.inf) -> str:
    if column.compass and math.isfinite(value):
        return degrees(value, column.compass, 4)
    if column.cycle and math.isfinite(value):
        return "{:02}:{:02}".format(*divmod(round(DAY_MINUTES * value / column.cycle[1]) % DAY_MINUTES, 60))
    if column.answers and 1 <= value <= len(column.answers):
        return " or ".join(
            name(column.answers[at - 1]) for at in sorted({math.floor(value), math.ceil(value)})
        )
    text, unit = number(value, resolve), name(column.unit, 20)
    if not unit or not math.isfinite(value):
        return text
    if unit in CURRENCIES:
        return f"-{unit}{text[1:]}" if value < 0 else unit + text
    return text + unit if unit == "%" else f"{text} {unit}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def place(row: Row) -> str:
    return f"row {row.position}" if row.line is None else f"line {row.line}"


def row_list(rows: Sequence[Row], evidence: Evidence, limit: int | None = None, total: int = 0) -> str:
    """By name where rows have names, and otherwise by line or position."""
    if (column := evidence.row_names) and any(row.name for row in rows):
        names = listed((name(row.name) or place(row) for row in rows), limit, total=total)
        bare_numbers = all(row.name.isdecimal() for row in rows)
        return f"{name(column.name)} {names}" if bare_numbers and column.name.strip() else names
    noun = place(rows[0]).split()[0] + ("s" if max(len(rows), total) > 1 else "")
    numbers = sorted(row.position if row.line is None else row.line for row in rows)
    return f"{noun} {listed(numbers, limit, total=total)}"
