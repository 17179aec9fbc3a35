"""The grammar of delimited text: records and cells, where a record ends, and which separator a file has."""

import re
from collections import Counter
from itertools import pairwise
from mmap import mmap

import numpy as np
import polars as pl

from whichk._errors import DataError
from whichk._io.header import VECTOR, Row
from whichk._io.notation import LONGEST_VALUE, looks_like_number

Text = bytes | mmap  # in an encoding that extends ASCII, with lines that end in \n or \r\n

# Separators that are runs of blanks, as regular expressions. Any other separator is literal.
TABS, GAPS, BLANKS = r"\t+", r"[ \t]{2,}|\t", r"[ \t]+"
RUNS = (TABS, GAPS, BLANKS)
NO_SEPARATOR = "\x1f"  # the ASCII unit separator, which no one-column file holds
WHOLE_LINES = "\n"  # nor has this file any quoting: each line is a text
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
QUOTE_REACH = 2**18  # bytes; no quoted cell is longer
ALIGNED_SHARE = 0.8  # of a printed table's lines; the others may be titles
FEWEST_ALIGNED = 4  # among fewer lines, spaces line up by chance
_UNSPLIT = re.compile(r"[,;|\t]|[0-9] +-?[0-9.]+$")


def split_records(text: str, separator: str) -> pl.DataFrame:
    """Each record's `line` (from 0) and `cells`. A quote counts only where it starts a cell."""
    is_pattern, record = separator in RUNS or len(separator) > 1, pl.col("record")
    has_quotes = '"' in text and separator != WHOLE_LINES
    if is_pattern or not has_quotes:  # otherwise a cell may hold a Windows line end of its own
        text = text.replace("\r\n", "\n")
    whole = pl.Series("record", [text.removesuffix("\n") + "\n"])
    if is_pattern:
        # Reduced to a single character, outside quotes, so that one grammar serves all.
        pattern = separator if separator in RUNS else pl.escape_regex(separator)
        trimmed = whole.str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "") if separator in RUNS else whole
        if has_quotes:
            whole = trimmed.str.replace_all(
                f'(?m)((?:"[^"\n]*")+|)(?:{pattern})|((?:"[^"\n]*")+)$', f"${{1}}${{2}}{NO_SEPARATOR}"
            )
            whole = whole.str.replace_all(f"{NO_SEPARATOR}\n", "\n", literal=True)
        else:
            whole = trimmed.str.replace_all(pattern, NO_SEPARATOR)
        separator = NO_SEPARATOR
    if not has_quotes:
        records = whole.str.strip_suffix("\n").str.split("\n").explode(empty_as_null=False).to_frame()
        return records.select(line=pl.int_range(pl.len()), cells=record.str.split(separator))
    mark = pl.escape_regex(separator)
    # A quote inside quotes is doubled or, by some databases, escaped.
    cell = rf' *"(?:(?:[^"]|"")*|(?:[^"\\\n]|\\.)*)" *|[^{mark}\n]*'
    records = (
        whole.str.extract_all(f"(?:{cell})(?:{mark}(?:{cell}))*\r?\n").explode(empty_as_null=False).to_frame()
    )
    heights = record.str.count_matches("\n", literal=True).cast(pl.Int64)
    ended = record.str.strip_suffix("\n").str.strip_suffix("\r") + separator
    bare = pl.element().str.strip_suffix(separator)
    trimmed_cell = bare.str.strip_chars(" ")
    quoted = trimmed_cell.str.starts_with('"') & trimmed_cell.str.ends_with('"') & (trimmed_cell != '"')
    content = (
        trimmed_cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    )
    cells = ended.str.extract_all(f"(?:{cell}){mark}").list.eval(
        pl.when(quoted).then(content).otherwise(bare)
    )
    return records.select(line=heights.cum_sum() - heights, cells=cells)


def record_border(text: Text, known: int, position: int, separator: str = "") -> int:
    """The last place up to `position` where a record starts. One starts at `known`.

    Counting quotes from the top would go wrong for good at the first stray one, as in 5". But a single quote
    after ordinary text never opens a cell, so from there the grammar is certain.
    """
    marks = re.escape({"": ",;|\t"}.get(separator, " \t" if separator in RUNS else separator[-1:])).encode()
    start = max(known, position - QUOTE_REACH)
    block = text[start:position]
    if b'"' not in block:
        return start + block.rfind(b"\n") + 1 if b"\n" in block else known
    closed = re.search(rb'[^%s\r\n "\\]"(?=[^"])' % marks, block) if start > known else None
    if closed is None:
        start, block = known, text[known:position]
    opening = rb"(?:(?<![^%s\n])|(?<=[%s] ))" % (marks, marks)
    record = rb'(?:[^"\n]++|%s"(?:[^"]++|"")*+"|(?!%s)")*+\n' % (opening, opening)
    records = re.compile(b"(?:%s)++" % record).match(block, closed.end() if closed else 0)
    return start + records.end() if records else known


def choose_separator(head: str, name: str) -> str:
    """The separator under which most lines split alike, into cells that look like values."""
    head = VECTOR.sub("0", head[: head.find("\n", SCORED_CHARACTERS) + 1 or None])
    signs = {TABS: "\t\t", GAPS: "  ", BLANKS: " "}
    scores, splits = {}, {}
    for separator in SEPARATOR_NAMES:
        if signs.get(separator, separator) in head or (separator == TABS and "\t\n" in head):
            rows = [
                row for row in split_records(head, separator)["cells"].to_list() if any(map(str.strip, row))
            ]
            rows = [row for row in rows if not row[0].startswith("#") or len(row) == len(rows[-1])]
            scores[separator], splits[separator] = _score(rows), rows
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    if not scores.get(best):
        for rows in splits.values():
            lengths = [len(row) for row in rows if _starts_data(row, 0)]
            if 2 * len(lengths) > len(rows):
                raise DataError(
                    f"The rows of {name} differ in length, from {min(lengths):,} to {max(lengths):,} cells. Give "
                    "each the same columns: cut or resample series to one length, or pad them with empty cells."
                )
        return NO_SEPARATOR
    if best == GAPS and scores.get(BLANKS) == scores[GAPS] >= ALL_NUMBERS:
        return BLANKS  # further down, a longer number may leave only one space
    # One name over cells such as 1,5 is one column with decimal commas.
    lines = head.split("\n")[1:-1]
    if (
        len(splits[best][0]) == 1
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


def aligned_to_tabs(text: str) -> str | None:
    """A table printed in fixed widths, with tabs between its cells; None unless only their places tell them."""
    if "  " not in text or "\t" in text:
        return None
    lines = text.replace("\r\n", "\n").split("\n")
    lengths = Counter(len(line) for line in lines if line.strip())
    width = max(lengths, key=lengths.__getitem__, default=0)
    if lengths[width] < max(FEWEST_ALIGNED, ALIGNED_SHARE * lengths.total()):
        return None
    first, *rows = (line for line in lines if len(line) == width and line.strip())
    separated = all(re.search(r'["|;]|,(?![0-9])', row) for row in rows)
    if separated or len({len(row.split()) for row in rows}) == 1:
        return None
    inked = np.array(rows).view("U1").reshape(-1, width) != " "
    runs = [found.span() for found in re.finditer(b"\x01+", inked.any(axis=0).tobytes())]
    gaps = [
        (end, start)
        for (_, end), (start, stop) in pairwise(runs)
        # The longest name alone may reach past one of its own spaces.
        if start - end > 1 or 2 * inked[:, start:stop].any(axis=1).sum() > len(rows)
    ]
    if not gaps:
        return None
    # A heading may be wider than its numbers, so each gap is cut where it disturbs the top lines least.
    top = lines[: lines.index(first) + 1]
    cuts = [
        min(range(*gap), key=lambda j: sum(bool(line[j : j + 1].strip()) for line in top)) for gap in gaps
    ]
    return "\n".join(_cut(line, cuts) for line in lines)


def _cut(line: str, cuts: list[int]) -> str:
    inside = [cut for cut in cuts if cut < len(line)]
    if any(line[cut] != " " for cut in inside):  # a title or a remark
        return line
    return "\t".join(line[start:end].strip() for start, end in pairwise([0, *inside, None]))
