"""Reads delimited text, whole or in pieces of whole records.

polars' own reader takes large blocks that are regular. Anything else goes through `split_records`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.chunk import Chunk, Piece, Pieces, ReadOptions, stacked, unlike_parts
from whichk._io.files import BLOCK_BYTES, Content, File, as_utf8, decoded
from whichk._io.header import Header, Row
from whichk._io.layout import HEAD_LINES, QUICK_GAPS, Layout, check_line_lengths, find_layout
from whichk._io.limits import MAX_LINE_BYTES
from whichk._io.notation import looks_like_number
from whichk._io.splitting import (
    NO_SEPARATOR,
    WHOLE_LINES,
    Text,
    aligned_to_tabs,
    record_border,
    split_records,
)
from whichk._io.totals import END_ROWS, REPORT_ROWS, total_lines, without_totals
from whichk._io.words import are_texts
from whichk._progress import stage
from whichk._rows.runners import Job, Runner

QUICK_BYTES = 2**19  # below it the forgiving splitter takes only milliseconds
PRINTED_BYTES = 2**22  # tables printed in fixed widths are small
# A cell of text takes 16 bytes or more in memory, twice what a float does.
PIECE_BYTES, PIECE_CELLS = 2**24, 2**20
# A spreadsheet that opened a file as one column saves each whole line in quotes, from the header on.
_QUOTED_LINES = re.compile(
    rb'(?:\xef\xbb\xbf)?(?="[^\n]*[A-Za-z])(?:"(?=[^\n]*[,;\t])(?:[^"\n]|"")*+"\r?\n){2}'
)


@dataclass(frozen=True)
class TextPiece(Piece):
    file: File
    layout: Layout  # its `start`, `end` and `first_line` are this piece's
    encoding: str | None
    file_name: str = ""

    def read(self, as_typed: bool) -> Chunk:
        layout = self.layout
        block = as_utf8(
            Content(layout.name, self.file.bytes_between(layout.start, layout.end)), self.encoding
        )
        chunk = _parse(replace(layout, start=0, end=len(block.data)), block, as_typed)
        return replace(chunk, notes=block.notes + chunk.notes, file_name=self.file_name)


def read_delimited(source: Content, options: ReadOptions) -> Chunk:
    name, options = source.name, replace(options, encoding="utf-8")
    check_line_lengths(source.data, name)
    if _QUOTED_LINES.match(source.data):
        lines = split_records(decoded(source.data[:], name), NO_SEPARATOR)["cells"]
        if not are_texts((unquoted := lines.list.first()).head(HEAD_LINES).to_list()):
            source = Content(name, unquoted.str.join("\n").item().encode() + b"\n")
    may_be_printed = options.sep is None and len(source.data) <= PRINTED_BYTES
    if may_be_printed and (tabbed := aligned_to_tabs(decoded(source.data[:], name))):
        chunk = read_delimited(Content(name, tabbed.encode()), replace(options, sep="\t"))
        return replace(chunk, notes=("The columns are lined up with spaces (--sep / sep=).", *chunk.notes))
    layout = find_layout(source.data, name, options)
    # Only a file that can be read again may lose its numbers' text, which the labels file needs.
    chunk = _parse(layout, source, as_typed=source.file is None)
    totals = total_lines(chunk)
    chunk = without_totals(chunk, totals)
    if source.file and any(dtype != pl.String for dtype in chunk.cells.dtypes):
        return replace(chunk, origin=TextPiece(source.file, replace(layout, totals=totals), "utf-8"))
    return chunk


def text_pieces(files: Sequence[File], options: ReadOptions, runner: Runner) -> Pieces:
    """The lengths are numbers of lines, which are numbers of rows in a clean file."""
    files = [file for file in files if not _is_bare_header(file)] or files
    layouts = [find_layout(file.mapped().data, file.name, options) for file in files]
    pieces, lengths = [], []
    for file, layout in zip(files, layouts, strict=True):
        if layout.top.names != layouts[0].top.names:
            raise unlike_parts(f"{files[0].name} and {file.name} have different headers")
        whole = TextPiece(file, layout, options.encoding, file.name if len(files) > 1 else "")
        own, counts = _cut(whole, runner)
        pieces += _skipping_totals(own, sum(counts), runner) if layout.may_have_totals else own
        lengths += counts
    return Pieces(pieces, lengths, layouts[0].top.width, counted=False)


def _is_bare_header(file: File) -> bool:
    """As a daily export is on a day with no rows: nothing, or one line in which no cell starts with a digit."""
    text = file.bytes_between(0, min(file.size, MAX_LINE_BYTES)).strip()
    return b"\n" not in text and not re.search(rb'(?:^|[,;|\t])[ "]*[-+.]?\d', text)


def _cut(whole: TextPiece, runner: Runner) -> tuple[list[TextPiece], list[int]]:
    file, layout = whole.file, whole.layout
    text = file.mapped().data
    head = text[layout.start : layout.start + BLOCK_BYTES]
    cell_bytes = len(head) / ((head.count(b"\n") + 1) * layout.top.width)
    n_pieces = 1 + int((layout.end - layout.start) / min(PIECE_BYTES, PIECE_CELLS * max(cell_bytes, 1)))
    borders = [layout.start]
    for mark in np.linspace(layout.start, layout.end, n_pieces + 1)[1:-1]:
        borders.append(record_border(text, borders[-1], int(mark), layout.separator))
    jobs = [Job(file, range(*pair)) for pair in pairwise([*dict.fromkeys(borders), layout.end])]
    pieces, counts, line = [], [], layout.first_line
    with stage("Counting lines", len(jobs)) as advance:
        for (_, span), count in zip(jobs, runner.run(_count_lines, jobs), strict=True):
            pieces.append(
                replace(whole, layout=replace(layout, start=span.start, end=span.stop, first_line=line))
            )
            counts.append(count)
            line += count
            advance(1)
    return pieces, counts


def _count_lines(file: File, span: range) -> int:
    block = file.bytes_between(span.start, span.stop)
    check_line_lengths(block, file.name)
    return _count(block, 0, "\n") + (block[-1:] not in b"\n")


def _skipping_totals(pieces: list[TextPiece], n_lines: int, runner: Runner) -> list[TextPiece]:
    """A row at either end that is named like a total is compared with a sample of the others."""
    first, share = pieces[0].layout.first_line, min(1.0, REPORT_ROWS / max(n_lines, 1))
    jobs = [Job(piece, range(first + END_ROWS, first + n_lines - END_ROWS)) for piece in pieces]
    with stage("Checking totals"):
        sample = stacked(list(runner.run(partial(_sample_and_ends, share), jobs)))
    totals = total_lines(sample, share)
    return [replace(piece, layout=replace(piece.layout, totals=totals)) for piece in pieces]


def _sample_and_ends(share: float, piece: TextPiece, middle: range) -> Chunk:
    chunk = piece.read(True)
    assert chunk.lines is not None
    drawn = np.random.default_rng(piece.layout.start).random(chunk.n_rows) < share
    rows = np.flatnonzero(drawn | (chunk.lines < middle.start) | (chunk.lines >= middle.stop))
    return replace(chunk, positions=chunk.lines).take(rows)


def _parse(layout: Layout, source: Content, as_typed: bool) -> Chunk:
    """Columns are text, but for the layout's `bare` ones, which may be floats unless `as_typed` is set."""
    if source.file is None or layout.end < len(source.data):  # otherwise polars reads the file, with no copy
        source = Content(source.name, source.data[layout.start : layout.end])
        layout = replace(layout, start=0)
    chunk = _parse_quickly(layout, source, as_typed) if len(source.data) >= QUICK_BYTES else None
    if chunk is None:
        text = decoded(source.data[layout.start :], layout.name, layout.first_line)
        chunk = chunk_of_records(layout, split_records(text, layout.separator))
    chunk = replace(chunk, notes=layout.notes, separator=layout.separator, untyped=frozenset(chunk.names))
    return without_totals(chunk, layout.totals)


def chunk_under(top: Header, frame: pl.DataFrame, lines: Ints) -> Chunk:
    """The rows of a text file or a sheet, less those with nothing in them and repeats of the header."""
    if len(dropped := _blank_or_header(frame, top.headings)):
        kept = np.delete(np.arange(len(frame)), dropped)
        frame, lines = frame[kept], lines[kept]
    units = {name: unit for name, unit in zip(top.names, top.units, strict=False) if unit}
    questions = {
        name: text for name, text in zip(top.names, top.questions, strict=False) if text not in ("", name)
    }
    return Chunk(frame, top.headings, lines, units=units, questions=questions)


def _blank_or_header(frame: pl.DataFrame, headings: tuple[str, ...]) -> Ints:
    """Each column narrows the suspects."""
    typed = [column for column in frame if column.dtype != pl.String]
    if not all(column.has_nulls() for column in typed):
        return np.arange(0)
    blank = np.arange(len(frame))
    repeat = blank if headings and not typed and not any(map(looks_like_number, headings)) else blank[:0]
    for position, column in enumerate(frame):
        if column.dtype != pl.String:
            blank = blank[column[blank].is_null().to_numpy()]
            continue
        blank = blank[(column[blank].str.strip_chars().fill_null("") == "").to_numpy()]
        if len(repeat):
            repeat = repeat[(column[repeat].fill_null("") == headings[position]).to_numpy()]
        if not len(blank) and not len(repeat):
            break
    return np.concatenate([blank, repeat])


def _parse_quickly(layout: Layout, source: Content, as_typed: bool) -> Chunk | None:
    """polars' own CSV reader; None if anything is irregular."""
    text, start, first_line = source.data, layout.start, layout.first_line
    if len(layout.separator.encode()) != 1 or layout.separator == WHOLE_LINES or layout.keeps_blanks:
        return None
    floats = frozenset() if as_typed else layout.bare
    spelt_gaps = bool(floats) and any(gap.encode() in text[start : start + BLOCK_BYTES] for gap in QUICK_GAPS)
    try:
        whole = pl.read_csv(
            source.file.path if source.file else text[:],
            has_header=False,
            separator=layout.separator,
            skip_lines=first_line - 1 if start else 0,
            schema={name: pl.Float64 if name in floats else pl.String for name in layout.top.names},
            null_values=QUICK_GAPS if spelt_gaps else None,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return _parse_quickly(layout, source, True) if floats else None
    words = whole.select(pl.col(pl.String))
    quoted = words.width > 0 and text.find(b'"', start) >= 0
    lines = np.arange(first_line, first_line + len(whole))
    if quoted and _count(text, start, "\n") + (text[-1:] != b"\n") > len(whole):
        breaks = _occurrences(words, "\n")
        lines += np.cumsum(breaks) - breaks
    chunk = chunk_under(layout.top, whole, lines)
    if not whole.to_series(-1).has_nulls():
        return chunk
    # polars pads a short row with nulls. Every row is whole if all the separators are accounted for.
    inside = _occurrences(words, layout.separator).sum() if quoted else 0
    separators = _count(text, start, layout.separator) - inside
    certain = whole.width > 1 or not spelt_gaps or chunk.n_rows == len(whole)  # a lone NA looks blank
    return chunk if certain and separators == chunk.n_rows * (whole.width - 1) else None


def chunk_of_records(layout: Layout, records: pl.DataFrame) -> Chunk:
    """`records` are as `split_records` gives them. One of another width is an error, unless it holds nothing."""
    cells, width = pl.col("cells"), layout.top.width
    fits = cells.list.len().is_between(layout.top.min_width, width)
    if layout.separator == "\t" and records.select((cells.list.len() > width).any()).item():
        packed = cells.list.filter(pl.element() != "")  # a tab typed twice, to line the columns up
        doubled = (cells.list.len() > width) & (packed.list.len() == width)
        records = records.with_columns(pl.when(doubled).then(packed).otherwise(cells))
    if len(odd := records.filter(~fits)):
        spare = (cells.list.len() > width) & (cells.list.slice(width).list.join("").str.strip_chars() == "")
        ignorable = cells.list.join("").str.contains(r"^[-=_+| \t\x1a]*$|^\s*#")
        if len(ragged := odd.filter(~ignorable & ~spare)):
            line, row = ragged.row(0)
            raise _ragged(layout, line + layout.first_line, row, last=line == records["line"][-1])
        records = records.filter(fits | ~ignorable)
    frame = records.select(cells.list.to_struct(fields=layout.top.names)).to_series().struct.unnest()
    lines = records["line"].to_numpy() + layout.first_line
    return (
        Chunk(frame, layout.top.headings, lines)
        if layout.keeps_blanks
        else chunk_under(layout.top, frame, lines)
    )


def _ragged(layout: Layout, line: int, row: Row, *, last: bool) -> DataError:
    short = len(row) < layout.top.min_width
    if short and last:
        fix = "The file seems to be cut short: export it again, or delete that line."
    elif short:
        fix = "Add the missing cells or delete the line."
    else:
        fix = "Put quotes around any cell that holds the separator, or name the right one (--sep / sep=)."
    count = f"{len(row)} cell{'s' * (len(row) != 1)}"
    return DataError(f"{layout.name}, line {line}, has {count} where the table has {layout.top.width}. {fix}")


def _occurrences(words: pl.DataFrame, character: str) -> Ints:
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return words.select(counts.cast(pl.Int64)).to_series().to_numpy()


def _count(text: Text, start: int, character: str) -> int:
    codes = np.frombuffer(text, np.uint8)
    blocks = (codes[i : i + BLOCK_BYTES] for i in range(start, len(codes), BLOCK_BYTES))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)
