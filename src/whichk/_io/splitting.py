"""Splits text into records and cells, in polars, and chooses the separator."""

import re
from collections import Counter

import polars as pl

from whichk._io.header import Row
from whichk._io.notation import LONGEST_VALUE, looks_like_number

# Separators that are runs of blanks, as regular expressions. Any other separator is literal.
TABS, GAPS, BLANKS = r"\t+", r"[ \t]{2,}|\t", r"[ \t]+"
RUNS = (TABS, GAPS, BLANKS)
NO_SEPARATOR = "\x1f"  # the ASCII unit separator, which no one-column file holds
# In the order that wins a tie: a comma or a space is the likeliest to be inside a cell.
SEPARATOR_NAMES = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    TABS: "runs of tabs",
    GAPS: "runs of spaces",
    BLANKS: "spaces",
}
SCORED_CHARACTERS, SCORED_ROWS, SCORED_CELLS = 2**19, 12, 50
MIN_SHARE = 0.3  # of the lines, which must split alike; the others may be prose
ALL_NUMBERS = 3.0  # the score where every line splits alike, into numbers
NEAR_CREDIT = 0.5  # for a row with one cell more or less, as where an empty last one is left out
TIE_BREAK = 1e-6
_UNSPLIT = re.compile(r"[,;|\t]|[0-9] +-?[0-9.]+$")


def split_records(text: str, separator: str, quote: str = '"') -> pl.DataFrame:
    """Each record's `line` (from 0) and `cells`. A quote counts only where it starts a cell."""
    whole = pl.Series("record", [text.replace("\r\n", "\n").removesuffix("\n") + "\n"])
    record = pl.col("record")
    if separator in RUNS or len(separator) > 1:
        # Reduced to a single character, outside quotes, so that one grammar serves all.
        pattern = separator if separator in RUNS else pl.escape_regex(separator)
        trimmed = whole.str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "") if separator in RUNS else whole
        if quote in text:
            whole = trimmed.str.replace_all(
                f"(?m)((?:{quote}[^{quote}\n]*{quote})+|)(?:{pattern})|((?:{quote}[^{quote}\n]*{quote})+)$",
                f"${{1}}${{2}}{NO_SEPARATOR}",
            )
            whole = whole.str.replace_all(f"{NO_SEPARATOR}\n", "\n", literal=True)
        else:
            whole = trimmed.str.replace_all(pattern, NO_SEPARATOR)
        separator = NO_SEPARATOR
    if quote not in text:
        records = whole.str.strip_suffix("\n").str.split("\n").explode().to_frame()
        return records.select(line=pl.int_range(pl.len()), cells=record.str.split(separator))
    mark = pl.escape_regex(separator)
    inside = f"(?:[^{quote}]|{quote}{quote})*"
    escaped = rf"(?:[^{quote}\\\n]|\\.)*"  # as ARFF and some databases write a quote
    cell = f" *{quote}(?:{inside}|{escaped}){quote} *|[^{mark}\n]*"
    records = whole.str.extract_all(f"(?:{cell})(?:{mark}(?:{cell}))*\n").explode().to_frame()
    heights = record.str.count_matches("\n", literal=True).cast(pl.Int64)
    cells = (record.str.strip_suffix("\n") + separator).str.extract_all(f"(?:{cell}){mark}")
    bare = pl.element().str.strip_suffix(separator)
    trimmed_cell = bare.str.strip_chars(" ")
    quoted = trimmed_cell.str.starts_with(quote) & trimmed_cell.str.ends_with(quote) & (trimmed_cell != quote)
    content = (
        trimmed_cell.str.strip_prefix(quote)
        .str.strip_suffix(quote)
        .str.replace_all(2 * quote, quote, literal=True)
    )
    return records.select(
        line=heights.cum_sum() - heights, cells=cells.list.eval(pl.when(quoted).then(content).otherwise(bare))
    )


def choose_separator(head: str) -> str:
    """The separator under which most lines split alike, into cells that look like values."""
    head = head[: head.find("\n", SCORED_CHARACTERS) + 1 or None]
    signs = {TABS: "\t\t", GAPS: "  ", BLANKS: " "}
    scores, first_rows = {}, {}
    for separator in SEPARATOR_NAMES:
        if signs.get(separator, separator) in head or (separator == TABS and "\t\n" in head):
            rows = [
                row for row in split_records(head, separator)["cells"].to_list() if any(map(str.strip, row))
            ]
            rows = [row for row in rows if not row[0].startswith("#") or len(row) == len(rows[-1])]
            scores[separator], first_rows[separator] = _score(rows), rows[:1]
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    if not scores.get(best):
        return NO_SEPARATOR
    if best == GAPS and scores.get(BLANKS) == scores[GAPS] >= ALL_NUMBERS:
        return BLANKS  # further down, a longer number may leave only one space
    # One name over cells such as 1,5 is one column with decimal commas.
    lines = head.split("\n")[1:-1]
    if (
        len(first_rows[best][0]) == 1
        and lines
        and all(looks_like_number(line.strip()) for line in lines if line.strip())
    ):
        return NO_SEPARATOR
    return best


def _score(rows: list[Row]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width = max(widths, key=lambda count: (widths[count], count))
    if widths[width] < MIN_SHARE * len(rows):
        return 0.0
    start = next((i for i, row in enumerate(rows) if _starts_data(row, width)), 0)
    credit = {width: 1.0} | dict.fromkeys((width - 1, width + 1) if width > 3 else (), NEAR_CREDIT)
    share = sum(credit.get(len(row), 0.0) for row in rows[start:]) / len(rows[start:])
    fitting = [row for row in rows if len(row) == width][-SCORED_ROWS:]
    cells = [
        cell.strip()[:LONGEST_VALUE] for row in fitting for cell in row[:SCORED_CELLS] if cell.strip()
    ] or [""]
    numbers = sum(map(looks_like_number, cells))
    unsplit = sum(not looks_like_number(cell) and bool(_UNSPLIT.search(cell)) for cell in cells)
    header_fits = start > 0 and len(rows[start - 1]) - (rows[start - 1][0] == "#") == width
    return share * (2 + (numbers - unsplit) / len(cells)) + TIE_BREAK * header_fits


def _starts_data(row: Row, width: int) -> bool:
    numbers = sum(looks_like_number(cell.strip()) for cell in row[:SCORED_CELLS])
    return numbers > 0 if len(row) == width else numbers > max(2, len(row[:SCORED_CELLS]) / 2)
