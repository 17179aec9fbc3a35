"""Delimited text in pieces of whole records, which the ordinary reader parses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whichk._io.chunk import Raw
from whichk._io.delimited import parse_block
from whichk._io.files import BLOCK_BYTES, Source, as_utf8
from whichk._io.json_records import JSON_START
from whichk._io.layout import Layout, check_line_lengths, find_layout
from whichk._io.limits import MAX_LINE_BYTES
from whichk._io.splitting import RUNS
from whichk._io.stream import Cut, File, Piece
from whichk._preprocessing.options import Reading
from whichk._progress import stage
from whichk._rows.runners import Job, Runner
from whichk._table.reading.text import ARFF_START
from whichk._table.streaming.raws import unlike_parts

# A cell of text takes 16 bytes or more in memory, twice what a float does.
PIECE_BYTES, TEXT_PIECE_CELLS = 2**24, 2**20
EXCERPT_BYTES = 3 * MAX_LINE_BYTES  # from each end of a file, to find its layout


@dataclass(frozen=True)
class TextPiece(Piece):
    file: File
    layout: Layout
    encoding: str | None
    start: int
    end: int
    first_line: int
    name: str = ""

    def read(self, as_typed: bool) -> Raw:
        block = as_utf8(Source(self.file.name, self.file.bytes_between(self.start, self.end)), self.encoding)
        raw = self.layout.raw(*parse_block(self.layout, block.data[:], self.first_line, as_typed=as_typed))
        return replace(raw, notes=block.notes + raw.notes, may_hold_totals=False)


class _Border(NamedTuple):
    offset: int  # in the file, just after a line feed
    lines: int  # that end before it


def is_delimited(file: File) -> bool:
    """Whether it can be cut at line feeds. Packed and binary formats, and UTF-16, hold zero bytes."""
    head = file.bytes_between(0, MAX_LINE_BYTES)
    other = JSON_START.match(head) or ARFF_START.match(head) or re.match(rb"\s*<", head)
    return b"\n" in head and b"\0" not in head[:BLOCK_BYTES] and not other


def text_pieces(files: Sequence[File], reading: Reading, runner: Runner) -> Cut:
    """The pieces and their numbers of lines, which are their numbers of rows in a clean file."""
    files = [file for file in files if not _is_bare_header(file)] or files
    bodies = [_body(file, reading) for file in files]
    pieces: list[Piece] = []
    lengths: list[int] = []
    for body in bodies:
        if body.layout.names != bodies[0].layout.names:
            raise unlike_parts(f"{files[0].name} and {body.file.name} have different headers")
        name = body.file.name if len(files) > 1 else ""
        for border, after in pairwise(_borders(body, runner)):
            first_line = body.first_line + border.lines
            pieces.append(
                replace(body, start=border.offset, end=after.offset, first_line=first_line, name=name)
            )
            lengths.append(after.lines - border.lines)
    return Cut(pieces, lengths, len(bodies[0].layout.names))


def _is_bare_header(file: File) -> bool:
    """As a daily export is on a day with no rows: nothing, or one line in which no cell starts with a digit."""
    text = file.bytes_between(0, min(file.size, MAX_LINE_BYTES)).strip()
    return b"\n" not in text and not re.search(rb'(?:^|[,;|\t])[ "]*[-+.]?\d', text)


def _body(file: File, reading: Reading) -> TextPiece:
    """All the rows as one piece, without what stands above and below them."""
    if file.size <= 2 * EXCERPT_BYTES:
        excerpt = file.bytes_between(0, file.size)
    else:
        head = file.bytes_between(0, EXCERPT_BYTES)
        tail = file.bytes_between(file.size - EXCERPT_BYTES, file.size)
        excerpt = head[: head.rfind(b"\n") + 1] + tail[tail.find(b"\n") + 1 :]
    text = as_utf8(Source(file.name, excerpt), reading.encoding).data[:]
    layout = find_layout(text, file.name, reading)
    # The layout's offsets are into UTF-8, but its counts of lines hold in any encoding.
    above = layout.first_line - 1
    start = len(excerpt) - len(excerpt.split(b"\n", above)[-1]) if above else layout.start
    end = file.size
    if layout.end < len(text):
        end -= len(excerpt) - len(excerpt.rsplit(b"\n", text.count(b"\n", layout.end) + 1)[0]) - 1
    return TextPiece(file, layout, reading.encoding, start, end, layout.first_line)


def _borders(body: TextPiece, runner: Runner) -> list[_Border]:
    """From the start to the end, with one in each stretch of bytes where a line ends outside quotes."""
    head = body.file.bytes_between(body.start, body.start + BLOCK_BYTES)
    cell_bytes = len(head) / ((head.count(b"\n") + 1) * len(body.layout.names))
    size = min(PIECE_BYTES, TEXT_PIECE_CELLS * max(cell_bytes, 1))
    marks = np.linspace(body.start, body.end, 2 + int((body.end - body.start) / size)).astype(int)
    jobs = [Job(body, range(start, end)) for start, end in pairwise(marks.tolist())]
    borders, lines = [_Border(body.start, 0)], 0
    with stage("Counting lines", len(jobs)) as advance:
        for position, (n_lines, border) in enumerate(runner.run(_survey, jobs)):
            if position and border and border.offset < body.end:
                borders.append(_Border(border.offset, lines + border.lines))
            lines += n_lines
            advance(1)
    unended = body.end > body.start and body.file.bytes_between(body.end - 1, body.end) != b"\n"
    return [*borders, _Border(body.end, lines + unended)]


def _survey(body: TextPiece, stretch: range) -> tuple[int, _Border | None]:
    """The lines in a stretch of bytes, and a border in it with the lines that the stretch has before that."""
    block = body.file.bytes_between(stretch.start, stretch.stop)
    check_line_lengths(block, body.file.name)
    end = _end_of_a_record(block, body.layout.separator)
    n_lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return n_lines, _Border(stretch.start + end, block.count(b"\n", 0, end)) if end else None


def _end_of_a_record(block: bytes, separator: str) -> int:
    """In bytes that may begin anywhere, even inside quotes; 0 if there is none.

    Counting quotes from the top of the file would go wrong for good at the first stray one, as in 5". But a quote
    between a separator and ordinary text can only open a cell, and from there the grammar is certain.
    """
    reach = min(BLOCK_BYTES, len(block) // 2)  # no quoted cell is longer
    if b'"' in block[:reach]:
        mark = b"(?:%s)" % (separator if separator in RUNS else re.escape(separator)).encode()
        opening = re.search(rb'(?:%s|\n) *(")(?:"")*(?!%s)[^"\r\n ]' % (mark, mark), block[:reach])
        quoted = rb'"(?:[^"]|"")*+"'
        rest = re.compile(rb"%s(?:%s *%s|[^\n])*+\n" % (quoted, mark, quoted))
        if opening and (record := rest.match(block, opening.start(1))):
            return record.end()
    # Looking back stays within the stretch that was searched for quotes.
    return block.rfind(b"\n", reach // 2, reach) + 1 or block.find(b"\n", reach) + 1
