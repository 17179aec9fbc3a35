"""Reads a whole text table: separated values, columns of spaces, or ARFF."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import Raw, tidy_names
from whichk._io.delimited import parse_all, parse_block
from whichk._io.files import Source, open_source
from whichk._io.layout import Layout, check_line_lengths, decoded, find_layout
from whichk._io.limits import check_width
from whichk._io.splitting import BLANKS, NO_SEPARATOR, split_records
from whichk._preprocessing.options import Reading
from whichk._table.reading.aligned import with_tabs

ARFF_START = re.compile(rb"(?i)(?:\xef\xbb\xbf)?(?:[ \t\r]*(?:%[^\n]*)?\n)*+\s*@relation\b")
# A spreadsheet that opened a file as one column saves each whole line in quotes, from the header on.
_QUOTED_LINES = re.compile(
    rb'(?:\xef\xbb\xbf)?(?="[^\n]*[A-Za-z])(?:"(?=[^\n]*[,;\t])(?:[^"\n]|"")*+"\r?\n){2}'
)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{)?""")


def read_text(source: Source, reading: Reading) -> Raw:
    check_line_lengths(source.data, source.name)
    if ARFF_START.match(source.data):
        return _read_arff(source)
    if _QUOTED_LINES.match(source.data):
        lines = split_records(decoded(source.data[:], source.name).removeprefix("\ufeff"), NO_SEPARATOR)[
            "cells"
        ]
        source = Source(source.name, lines.list.first().str.join("\n").item().encode() + b"\n")
    if reading.sep is None and (tabbed := with_tabs(source.data, source.name)):
        note = "The columns are lined up with spaces (--sep / sep=)."
        raw = read_text(Source(source.name, tabbed), replace(reading, sep="\t"))
        return replace(raw, notes=(note, *raw.notes))
    layout = find_layout(source.data, source.name, reading)
    # Only a file that can be read again may lose its numbers' spelling, which the labels file needs.
    raw = layout.raw(*parse_all(layout, source.data, source.path, as_typed=source.path is None))
    if source.path and any(dtype != pl.String for dtype in raw.frame.dtypes):
        return replace(raw, retyped=partial(_read_again, source.path, _stamp(source.path), layout))
    return raw


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _read_again(path: Path, stamp: tuple[int, int] | None, layout: Layout) -> pl.DataFrame:
    if _stamp(path) != stamp:
        raise DataError(f"{path} has changed since it was clustered, so the labels may not fit. Run again.")
    return parse_all(layout, open_source(path).data, path, as_typed=True)[0]


def _read_arff(source: Source) -> Raw:
    marker = re.search(rb"(?im)^[ \t]*@data\b[^\n]*\n", source.data)
    if marker is None:
        raise DataError(f"{source.name} is ARFF, but has no rows under an @data line. It may be cut short.")
    preamble = decoded(source.data[: marker.end()], source.name)
    attributes = _ATTRIBUTE.findall(preamble)
    if not attributes:
        raise DataError(f"{source.name} is ARFF, but has no @attribute line. Export it again.")
    check_width(len(attributes), source.name)
    headings = tuple("".join(found[:3]) for found in attributes)
    names = tuple(tidy_names(headings))
    block = re.sub(rb"(?m)^[ \t]*%[^\n]*", b"", source.data[marker.end() :])
    if block.lstrip().startswith(b"{"):
        raise DataError(
            f"{source.name} is sparse ARFF, which is not read. Save it dense (Weka: SparseToNonSparse)."
        )
    separator = "," if b"," in block or len(names) == 1 else BLANKS
    quote = "'" if block.count(b"'") > block.count(b'"') else '"'
    first_line = preamble.count("\n") + 1
    layout = Layout(
        source.name, separator, names, headings, len(names), 0, len(block), first_line, quote=quote
    )
    frame, lines = parse_block(layout, block, first_line, as_typed=True)
    nominal = frozenset(name for name, found in zip(names, attributes, strict=True) if found[3])
    return Raw(frame, headings, lines, categories=nominal)
