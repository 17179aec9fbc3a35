"""A text file's layout, worked out from its head and tail."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from whichk._errors import DataError
from whichk._io.chunk import ReadOptions
from whichk._io.files import Content, as_utf8, decoded
from whichk._io.header import PROBED_COLUMNS, Header, Row, find_header, is_blank
from whichk._io.limits import MAX_LINE_BYTES, check_length, check_width
from whichk._io.notation import BARE_NUMBER
from whichk._io.splitting import (
    BLANKS,
    NO_SEPARATOR,
    QUOTE_REACH,
    RUNS,
    SEPARATOR_NAMES,
    WHOLE_LINES,
    Text,
    choose_separator,
    record_border,
    split_records,
)
from whichk._io.totals import END_ROWS, find_footer, statistic_named
from whichk._io.words import SENTENCE_WORDS, are_texts, count_words

HEAD_BYTES, HEAD_LINES, TAIL_LINES = 2**14, 60, 60  # the head has at least so many bytes and so many lines
PADDING_BYTES = 2**20  # spreadsheets may end a file with thousands of rows of bare separators
_FRACTION = r"(?m)\.(?![0-9]{3}\b)|^-?0\."  # a point that cannot separate thousands
QUICK_GAPS = ["NA", "N/A", "?", "null", "NULL"]
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"} | dict.fromkeys(
    ("space", "whitespace", " ", "\\s+"), BLANKS
)


@dataclass(frozen=True)
class Layout:
    name: str
    separator: str
    top: Header
    start: int  # the rows of data are text[start:end]
    end: int
    first_line: int  # the line at `start`, from 1
    bare: frozenset[str] = frozenset()  # columns that begin with bare numbers, and may be parsed as such
    notes: tuple[str, ...] = ()
    may_have_totals: bool = False  # a row at either end is named like one
    totals: tuple[int, ...] = ()  # their lines
    keeps_blanks: bool = False  # an empty line is an empty text


def find_layout(text: Text, name: str, options: ReadOptions) -> Layout:
    def read(start: int, end: int) -> str:
        return decoded(as_utf8(Content(name, text[start:end]), options.encoding).data[:], name)

    head_end = _after_lines(text, HEAD_LINES, at_least=HEAD_BYTES)
    if head_end < len(text):
        fewest = _after_lines(text, HEAD_LINES // 2)
        if (head_end := record_border(text, 0, head_end)) < fewest:  # a cell of very many lines
            head_end = max(record_border(text, 0, min(len(text), QUOTE_REACH)), fewest)
    head = read(0, head_end)
    declared = re.match(r'"?sep=(.)"?\r?\n', head)  # Excel's hint
    given = options.sep or (declared and declared[1])
    if not given and (layout := _layout_of_texts(text, head, name, options.header)):
        return layout
    separator = SEPARATOR_WORDS.get(given, given) if given else choose_separator(head, name)
    if separator in ('"', "\n", "\r"):
        raise DataError(f"{separator!r} cannot be the separator (--sep / sep=).")
    records = split_records(head, separator)
    rows, lines = records["cells"].to_list(), (records["line"] + 1).to_list()
    check_width(max(map(len, rows)), name)
    if declared:
        rows[0] = []
    if all(map(is_blank, rows)):
        raise DataError(f"{name} is empty. Export or download it again.")
    top = find_header(rows, options, loose=separator in RUNS)
    if top.first_data == len(rows) and head_end == len(text):
        check_length(0, name)
    first_line = lines[top.first_data] if top.first_data < len(rows) else head.count("\n") + 1
    start = _start_of(text, first_line)
    end, last_rows, footer_notes = _find_end(text, start, separator, top, read)
    if (
        not footer_notes
        and last_rows[-1][-1].startswith('"')
        and not text[end - 9 : end].rstrip().endswith(b'"')
    ):
        raise DataError(f"{name} ends inside quotes, and seems to be cut short. Export it again.")
    notes = top.notes(rows, lines, "line") + footer_notes
    if separator not in (",", NO_SEPARATOR) and not options.sep:
        notes.insert(
            0, f"Cells are separated by {SEPARATOR_NAMES.get(separator, repr(separator))} (--sep / sep=)."
        )
    ends = rows[top.first_data :][:END_ROWS] + last_rows[-END_ROWS:]
    bare = _bare_columns([row for row in ends if len(row) == top.width], top, separator)
    has_totals = any(statistic_named(row[:PROBED_COLUMNS]) for row in ends)
    return Layout(name, separator, top, start, end, first_line, frozenset(bare), tuple(notes), has_totals)


def _layout_of_texts(text: Text, head: str, name: str, header: bool | None) -> Layout | None:
    """Of a single column of texts, in which no line is a title, a footer or a total."""
    is_csv = ".csv" in name.lower()
    separator = NO_SEPARATOR if is_csv else WHOLE_LINES
    if not (filled := [line for line in head.splitlines() if line.strip()]) or not are_texts(filled):
        return None
    cells = [row[0].strip() for row in split_records(head, separator)["cells"].to_list()]
    if header is None:
        header = 0 < count_words(cells[0]) <= (SENTENCE_WORDS if is_csv else 1) and cells[0][-1].isalnum()
    top = Header(int(header), 0 if header else None, tuple(cells[:header]), (), 1, 1, ())
    notes = tuple(top.notes([cells[:1]], [1], "line"))
    end = len(text) - len(last := text[-PADDING_BYTES:]) + len(last.rstrip())
    # Where half the lines are empty, they only space the texts.
    keeps_blanks = 3 * cells.count("") < len(cells)
    start = _start_of(text, 1 + header)
    return Layout(name, separator, top, start, end, 1 + header, notes=notes, keeps_blanks=keeps_blanks)


def _start_of(text: Text, line: int) -> int:
    return _after_lines(text, line - 1) or (3 if text[:3] == "\ufeff".encode() else 0)


def _find_end(
    text: Text, start: int, separator: str, top: Header, read: Callable[[int, int], str]
) -> tuple[int, list[Row], list[str]]:
    """Where the rows of data end, the last of them, and notes on what follows."""
    last_block = text[max(start, len(text) - PADDING_BYTES) :]
    padding = len(last_block) - len(last_block.rstrip(b" \t\r\n" + separator[:1].encode()))
    end = _after_lines(text, 1, len(text) - padding)
    tail_start = record_border(text, start, max(start, _before_lines(text, TAIL_LINES, end)), separator)
    tail = split_records(read(tail_start, end), separator)
    rows = tail["cells"].to_list()
    footer, notes = find_footer(rows, top)
    if footer:
        end = _after_lines(text, tail["line"][-footer], tail_start)
    return end, rows[: len(rows) - footer] or [[""]], notes


def _bare_columns(body: list[Row], top: Header, separator: str) -> list[str]:
    columns = ["\n".join(column) + "\n" for column in zip(*body, strict=True)]
    if not columns or any(re.search("[0-9],[0-9]", column) for column in columns if separator != ","):
        return []  # beside decimal commas, 1.234 may be a thousand
    if any(
        re.search(r"(?m)^-?[1-9][0-9]{0,2}$", each) and "." in each and not re.search(_FRACTION, each)
        for each in columns
    ):
        return []  # and so it may beside 950
    bare = re.compile(f"(?:(?:{BARE_NUMBER}|{'|'.join(map(re.escape, QUICK_GAPS))}|)\n)*+")
    return [top.names[j] for j in top.numeric if bare.fullmatch(columns[j])]


def check_line_lengths(text: Text, name: str) -> None:
    position = 0
    while len(text) - position > MAX_LINE_BYTES:
        newline = text.rfind(b"\n", position, position + MAX_LINE_BYTES + 1)
        if newline < 0:
            raise DataError(
                f"{name} has a line longer than the limit of {MAX_LINE_BYTES // 2**20} MB, at byte "
                f"{position:,}. Save the table with a line for each row, or as Parquet."
            )
        position = newline + 1


def _after_lines(text: Text, count: int, start: int = 0, at_least: int = 0) -> int:
    position = start
    for _ in range(count):
        position = text.find(b"\n", position) + 1 or len(text)
        if at_least and position > 4 * MAX_LINE_BYTES:
            break
    return position if position >= at_least else text.find(b"\n", at_least) + 1 or len(text)


def _before_lines(text: Text, count: int, end: int) -> int:
    position = end
    for _ in range(count):
        position = max(0, text.rfind(b"\n", 0, position))
        if end - position > 2 * MAX_LINE_BYTES:
            break
    return position and position + 1
