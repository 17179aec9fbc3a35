"""Finds the header and the units among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise

from whichk._io.chunk import ReadOptions, tidy_names
from whichk._io.notation import LONGEST_VALUE, NUMBER_GAPS, looks_like_date, looks_like_number

Row = list[str]  # "" is an empty cell

BODY_ROWS = 30  # enough to tell the columns of numbers from those of words
PROBED_COLUMNS = 50  # and these to tell a row of words from a row of numbers
MAX_DETAIL_ROWS = 8
LONGEST_UNIT = 15  # characters; more is a description
HABIT = 3  # rows that end early; one or two are more likely damaged
LONG_SERIES = 10  # so many numbers are in order by chance once in two million rows
# Three numbers or more in brackets, the first with a point. In finding the table they count as one number.
VECTOR = re.compile(r"(?:[a-z.]{1,9}\()?\[+\s*-?[0-9]*\.[-+0-9e]*(?:[,\s]++-?[0-9.][-+0-9.e]*+){2,}+\s*\]*")
_UNSIGNED, _YEAR = re.compile(r"[0-9]+(?:\.[0-9]+)?"), re.compile("(?:19|20)[0-9]{2}")
_NEAR_YEAR = re.compile(r"[12],?[0-9]{3}\b")
_DASHES = frozenset({"-", "--", ""})  # a row of gaps, which joined would look like a rule
_RULE = re.compile(r"(?=[-=_+:| ]*[-=_]{3})[-=_+:| ]+|```\w*|\x1a")
_UNIT = re.compile(
    r"(?i)[(\[<].*[)\]>]|in .+|.{0,3}[%$€£¥°‰].{0,3}|\w{1,5}/\w{1,5}"
    r"|[kcmµμnd]?(?:m|g|l|s|w|v|pa|hz|j|mol|wh)[23²³]?|-|h|t|n|k|in|ft|lbs?|oz|ha|min|sec|pcs|ppm|ppb"
    r"|psi|bar|mph|rpm|bpm|mmhg|kcal|deg ?[cf]?|usd|eur|gbp|chf|pct|percent"
    r"|(?:year|yr|month|week|day|hour|minute|second|unit|count|point|gram|metre|meter|mile|dollar|euro)s?"
    r"|text|string|int|integer|float|double|numeric|number|continuous|discrete|categorical"
)


@dataclass(frozen=True)
class Header:
    """Positions are among the rows that were given."""

    first_data: int
    row: int | None  # of the names
    headings: tuple[str, ...]  # one for each column; empty without a header
    units: tuple[str, ...]
    width: int
    min_width: int  # rows may leave out the columns beyond it
    numeric: tuple[int, ...]  # the columns that hold numbers or dates
    questions: tuple[str, ...] = ()  # as a survey's export has them under the names

    @cached_property
    def names(self) -> list[str]:
        return tidy_names(self.headings or [""] * self.width)

    def notes(self, rows: list[Row], lines: list[int], word: str) -> list[str]:
        notes = []
        if self.row is None:
            notes.append(
                "No header was read, so the columns are column_1, column_2, … (--header / header=True)."
            )
        elif 2 * sum(map(looks_like_number, self.headings)) >= len(self.headings):
            notes.append(
                f"{word.capitalize()} {lines[self.row]} is taken as the header, though it has numbers "
                "(--no-header / header=False)."
            )
        start = self.first_data if self.row is None else self.row
        if any(not is_blank(row) for row in rows[:start]):
            notes.append(f"The table starts at {word} {lines[start]}; the text above it is skipped.")
        if self.units or self.questions:
            notes.append(f"The {word} under the header gives units or descriptions, and is not data.")
        return notes


def is_blank(row: Row) -> bool:
    """Empty, or a line that is only drawn."""
    text = "".join(row).strip()
    return not text or (_RULE.fullmatch(text) is not None and not _DASHES.issuperset(row))


def find_header(rows: list[Row], options: ReadOptions, *, loose: bool) -> Header:
    """`rows` must have one that is not blank. Where cells are `loose`, split at spaces, prose has many."""
    cells, header = stripped(rows), options.header
    filled = [row for row in cells if row]
    widths = Counter(len(row) for row in filled[len(filled) // 4 :])
    width = max(widths, key=lambda count: (widths[count] * (1 if count > 1 else 0.5), count))
    fitting = [row for row in filled if len(row) == width]
    body = fitting[len(fitting) // 3 :][
        :: max(1, len(fitting) // (BODY_ROWS if width <= PROBED_COLUMNS else 10))
    ]
    numeric = [j for j in range(width) if _mostly_numbers([row[j] for row in body])]
    _unmask_names(cells[:BODY_ROWS], body, numeric)
    probed = numeric[:: 1 + len(numeric) // PROBED_COLUMNS]
    first = _first_numbers(cells, width, probed) if numeric else _first_full(cells, body, width)
    above = _names_above(cells, first, width, numeric, loose)
    if above is None and header is not False:
        later = [row for row in cells[first + 1 :] if len(row) == width][: 5 * BODY_ROWS]
        # The only numbers may be an index, whose heading is empty.
        before = cells[first - 1] if first else []
        if len(before) == width > 1 and all(map(is_word, before[1:])) and _is_header(before, later, []):
            above = first - 1
        elif header or _is_header(cells[first], later, numeric):
            above = first
    if above is None:
        return Header(_with_odd_rows(cells, first, width), None, (), (), width, width, tuple(numeric))
    if header is False:
        return Header(above, None, (), (), width, width, tuple(numeric))
    headings = _aligned(rows[above], width, body, loose)
    headings, above, start = _whole_header(headings, cells, above, numeric)
    details = Row()
    while start < first and (
        not cells[start]
        or (not options.transpose and (_describes(cells[start], numeric) or _is_units(cells[start])))
    ):
        details, start = details or (cells[start] and rows[start]), start + 1
    details = [" ".join(cell.split()) for cell in details]
    are_questions = any(len(cell) > LONGEST_UNIT for cell in details) and not _is_units(details)
    questions = details if are_questions else []
    units = (
        [] if questions else [unit.strip("()[]-") if len(unit) <= LONGEST_UNIT else "" for unit in details]
    )
    fewest = width if loose else _fewest_cells(cells[start:], width, numeric)
    return Header(
        start, above, tuple(headings), tuple(units), len(headings), fewest, tuple(numeric), tuple(questions)
    )


def _whole_header(headings: Row, rows: list[Row], position: int, numeric: list[int]) -> tuple[Row, int, int]:
    """The headings, completed from the rows around them, and where their rows start and end."""
    group, own, end = rows[position - 1] if position else [], headings, position + 1
    if len(group) == len(headings) and sum(map(bool, group)) > 1:
        headings = _joined(group, headings, {name for name, count in Counter(headings).items() if count > 1})
        position -= headings != own
    if end < len(rows) and _continues(headings, rows[end], rows[end + 1 :], numeric):
        headings, end = _joined(headings, rows[end], set(rows[end])), end + 1
    # Under two rows of names, pandas gives those of its index a row of their own.
    index = rows[end] if headings is not own and end < len(rows) else []
    if len(index) == len(headings) and not any(map(all, zip(index, headings, strict=True))):
        return [name or cell for name, cell in zip(headings, index, strict=True)], position, end + 1
    return headings, position, end


def _joined(upper: Row, lower: Row, incomplete: set[str]) -> Row:
    """Two rows of a header as one. A group's name stands over the first of its columns only."""
    groups: Iterator[str] = accumulate(upper, lambda group, cell: cell or group)
    return [
        f"{group} {own}".strip() if own and own in incomplete else own or over
        for group, over, own in zip(groups, upper, lower, strict=True)
    ]


def _continues(headings: Row, row: Row, later: list[Row], numeric: list[int]) -> bool:
    """Whether the row under the header is more of it: years, or words where headings are missing or alike."""
    if len(row) != len(headings) or not numeric:
        return False
    if not (dated := [j for j in numeric if _is_value(row[j])]):
        above = [headings[j] for j in numeric if row[j]]
        return len(set(above) - {""}) < len(above) and _describes(row, numeric)
    body = [other for other in later[: 5 * BODY_ROWS] if len(other) == len(row)]
    unlike = sum(not any(_NEAR_YEAR.match(other[j]) for other in body) for j in dated)
    is_odd = any(is_word(row[j]) for j in numeric) or (len(dated) > 1 and len(body) >= LONG_SERIES)
    return all(_YEAR.fullmatch(row[j]) for j in dated) and is_odd and 2 * unlike > len(dated)


def _fewest_cells(rows: list[Row], width: int, numeric: list[int]) -> int:
    """Some programs leave out the empty cells that end a row.

    That is believed only of text after the last numbers: where a number is absent, others may have shifted.
    """
    needed = numeric[-1] + 1 if numeric else width
    short = [row for row in rows if needed <= len(row) < width]
    shifted = any(is_word(row[j]) for row in short for j in numeric)
    return needed if len(short) >= HABIT and not shifted and all(row[-1] for row in rows if row) else width


def stripped(rows: list[Row]) -> list[Row]:
    return [[] if is_blank(row) else [_short(cell.strip()) for cell in row] for row in rows]


def _short(cell: str) -> str:
    return "0" if VECTOR.match(cell) else cell[:LONGEST_VALUE]


def _is_value(cell: str) -> bool:
    return (
        looks_like_number(cell) or looks_like_date(cell) or cell.lower().lstrip("+-") in ("inf", "infinity")
    )


def is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not _is_value(cell)


def _is_name(cell: str) -> bool:
    return bool(cell) and not _is_value(cell)


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(map(_is_value, cells)) > 2 * sum(map(is_word, cells))


def _unmask_names(rows: list[Row], body: list[Row], numeric: list[int]) -> None:
    """Names such as 100m or 3P% look like numbers with units. Over bare numbers, make them words."""
    for j in numeric:
        if not any(_has_suffix(row[j]) and looks_like_number(row[j]) for row in body):
            for row in rows:
                if j < len(row) and _has_suffix(row[j]) and looks_like_number(row[j]):
                    row[j] = "name " + row[j]


def _has_suffix(cell: str) -> bool:
    return cell[-1:].isalpha() or cell.endswith("%")


def _has_words(row: Row, numeric: list[int]) -> bool:
    """Whether the columns of numbers have as many words as numbers in this row."""
    cells = [row[j] for j in numeric if j < len(row)]
    return sum(map(is_word, cells)) >= max(1, sum(map(_is_value, cells)))


def _describes(row: Row, numeric: list[int]) -> bool:
    """Whether a row under the header is about the columns. A row of data may have a slip, such as "tbd"."""
    cells = [row[j] for j in numeric if j < len(row)]
    words = set(filter(is_word, cells))
    return not any(map(_is_value, cells)) and len(words) >= (2 if row[0] else 1)


def _is_units(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    only_gaps = set(filled[1:]) == {"-"} and filled[0] != "-"  # a name, and no measurements
    units = sum(bool(_UNIT.fullmatch(cell)) and cell.lower() != "n/a" for cell in filled)
    return 2 * units >= len(filled) > 0 and not any(map(looks_like_date, filled)) and not only_gaps


def _first_numbers(rows: list[Row], width: int, numeric: list[int]) -> int:
    """The first row of data that has its numbers. Some above the header, like "Rows, 150", are passed."""
    fitting = [i for i, row in enumerate(rows) if len(row) == width]

    def from_row(start: int) -> Iterator[int]:
        for i in fitting[start:]:
            if 2 * sum(_is_value(rows[i][j]) for j in numeric) >= len(numeric) and not _has_words(
                rows[i], numeric
            ):
                yield i

    sparse = (i for i in fitting if any(_is_value(rows[i][j]) for j in numeric))
    first = next(chain(from_row(0), sparse))
    headed = first > 0 and len(rows[first - 1]) == width and all(rows[first - 1])
    for position, i in enumerate(fitting):
        if first < i <= first + MAX_DETAIL_ROWS and rows[i] not in rows[:i] and not headed:
            names = [rows[i][j] for j in numeric]
            if all(map(is_word, names)) and (not rows[i - 1] or len(set(names)) > 1):
                return next(from_row(position), first)
    return first


def _first_full(rows: list[Row], body: list[Row], width: int) -> int:
    usual = sorted(sum(map(bool, row)) for row in body)[len(body) // 2]
    return next(i for i, row in enumerate(rows) if len(row) == width and 2 * sum(map(bool, row)) > usual)


def _with_odd_rows(rows: list[Row], first: int, width: int) -> int:
    """Without a header, rows that are ragged or mostly gaps may come before the first regular one."""
    while first and (row := rows[first - 1]):
        sparse = len(row) == width and any(row[1:]) and not is_word(row[0])
        if not sparse and sum(map(_is_value, row)) <= max(2, width / 2):
            break
        first -= 1
    return first


def _names_above(rows: list[Row], first: int, width: int, numeric: list[int], loose: bool) -> int | None:
    """The row of names: of the nearest rows of words above the data, the one with the most names."""
    stack: list[int] = []
    for i in reversed(range(first)):
        row = rows[i]
        n_cells = len(row) - (loose and row[:1] == ["#"])
        fits = n_cells in (width, width - 1) or (not loose and n_cells > width)
        names = sum(map(bool, row))
        if fits and (names > 1 or width == 1 or (width == 2 == n_cells and not row[0])):
            if (
                not numeric
                or _has_words([""] * (width - n_cells) + row, numeric)
                or _is_series(row, [], range(len(row)))
            ):
                stack.append(i)
        elif stack and (row or not _is_units(rows[stack[-1]])):
            break
        if len(stack) == 3:
            break
    if not stack:
        return None
    if len(stack) > 1 and _is_units(rows[stack[0]]):
        stack = stack[1:]
    if width > 2 and not loose:  # no title fills so many cells, so a tie is names over descriptions
        stack.reverse()

    def merit(i: int) -> tuple[bool, int, int]:
        counts = bool if _is_series(rows[i], [], range(len(rows[i]))) else _is_name
        return len(rows[i]) <= width or len(stack) == 1, sum(map(counts, rows[i])), len(set(rows[i]))

    best = max(stack, key=merit)
    # A title with a comma in it, over a table without a header, has far fewer cells than the table.
    return best if 3 * sum(map(bool, rows[best])) > sum(map(bool, rows[first])) else None


def _is_header(row: Row, later: list[Row], numeric: list[int]) -> bool:
    """Whether a first row that could be data names the columns."""
    if numeric:
        return _is_series(row, later, numeric)
    recurring = sum(cell in {other[j] for other in later} for j, cell in enumerate(row) if cell)
    return 2 * recurring < len(row)


def _is_series(row: Row, later: list[Row], numeric: Sequence[int]) -> bool:
    """Names that are numbers: dates, years, wavelengths, or pandas' 0, 1, 2."""
    if sum(looks_like_date(row[j]) for j in numeric) >= 2:
        return bool(later) and not any(map(looks_like_date, later[0][1:]))
    columns = [j for j in numeric if _UNSIGNED.fullmatch(row[j])]
    names, steps = [row[j] for j in columns], _steps(row, columns)
    if not steps:
        return False
    below = [other[j] for other in later[:BODY_ROWS] for j in columns]
    if len(names) >= LONG_SERIES and not any(_steps(other, columns) for other in later[:BODY_ROWS]):
        return bool(later)
    if not all(map(str.isdigit, names)) or min(steps) < 0:
        return False
    if all(map(_YEAR.fullmatch, names)):
        return not below or 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in below) < len(below)
    if len(steps) > 1 or not below:
        return False
    from_zero = names[0] == "0" and steps == {1.0}
    if any(is_word(row[j]) for j in numeric) or (from_zero and not row[0]) or len(names) >= 6:
        return True
    return 2 * sum(map(str.isdigit, below)) <= len(below) and (from_zero or len(names) >= 4)


def _steps(row: Row, columns: list[int]) -> set[float]:
    """The differences along these cells if they only rise or only fall; otherwise none."""
    if not all(_UNSIGNED.fullmatch(row[j]) for j in columns):
        return set()
    steps = {float(row[b]) - float(row[a]) for a, b in pairwise(columns)}
    return steps if all(step > 0 for step in steps) or all(step < 0 for step in steps) else set()


def _aligned(names: Row, width: int, body: list[Row], loose: bool) -> Row:
    """One heading for each column."""
    names = list(names)
    if loose and names[0] == "#" and len(names) > width:
        del names[0]
    elif len(names) >= width:
        names[0] = re.sub(r"^# (?!of )", "", names[0])  # as numpy.savetxt writes a header
    while len(names) > width and not names[-1].strip():
        names.pop()
    if len(names) < width:  # R leaves out the heading of its row names; others end each row with a separator
        return ["", *names] if any(row[-1] for row in body) else [*names, ""]
    return names
