"""Reads Weka's ARFF: quotes of either kind with backslashes, comments after %, and weights in braces."""

import re
from dataclasses import replace

import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import Chunk, tidy_names
from whichk._io.delimited import chunk_of_records
from whichk._io.files import Content, decoded
from whichk._io.header import Header
from whichk._io.layout import Layout, check_line_lengths
from whichk._io.limits import check_width

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|string|)")
_WEIGHT = r",?\s*\{\s*([-+.0-9eE]+)\s*\}$"
_ESCAPES = {rf"\{letter}": meaning for letter, meaning in zip("\\'\"%nrt", "\\'\"%\n\r\t", strict=True)}


def read_arff(source: Content) -> Chunk:
    name = source.name
    check_line_lengths(source.data, name)
    preamble, *data = re.split(r"(?im)^[ \t]*@data\b.*\n", decoded(source.data[:], name), maxsplit=1)
    if not data:
        raise DataError(f"{name} is ARFF, but has no rows under an @data line. It may be cut short.")
    if not (attributes := _ATTRIBUTE.findall(preamble)):
        raise DataError(f"{name} is ARFF, but has no @attribute line. Export it again.")
    check_width(len(attributes), name)
    headings = tuple(pl.select(_unquoted(pl.lit(pl.Series([found[0] for found in attributes])))).to_series())
    *names, weights = tidy_names([*headings, "weight"])

    row = pl.col("row")
    bare = row.str.replace_all(rf"((?:^|[,\s])\s*(?:{_QUOTED}))|%.*", "${1}").str.strip_chars()
    rows = (
        pl.DataFrame({"row": data[0].split("\n")}).select(bare, line=pl.int_range(pl.len())).filter(row != "")
    )
    if rows["row"].str.starts_with("{").any():
        raise DataError(f"{name} is sparse ARFF, which is not read. Save it dense (Weka: SparseToNonSparse).")
    has_commas = len(names) == 1 or rows["row"].str.replace_all(_QUOTED, "").str.contains(",").any()
    cell = rf"\s*(?:{_QUOTED})\s*,|[^,]*," if has_commas else rf"(?:{_QUOTED}|\S+?),?(?:\s|$)"
    cells = (row.str.replace(_WEIGHT, "") + ",").str.extract_all(cell)
    values = _unquoted(pl.element().str.strip_chars().str.strip_suffix(",").str.strip_chars())
    top = Header(0, None, headings, (), len(names), len(names), ())
    layout = Layout(name, ",", top, 0, 0, preamble.count("\n") + 2)
    chunk = chunk_of_records(layout, rows.select("line", cells=cells.list.eval(values)))

    kept = rows.filter((pl.col("line") + layout.first_line).is_in(pl.Series(chunk.lines).implode()))
    if (given := kept["row"].str.extract(_WEIGHT)).count():
        weighted = chunk.cells.with_columns(given.fill_null("1").alias(weights))
        chunk = replace(chunk, cells=weighted, headings=(*headings, weights), weights=weights)
    kinds = {column: found[1].lower() for column, found in zip(names, attributes, strict=True)}
    return replace(
        chunk,
        categories=frozenset(column for column in names if kinds[column] == "{"),
        untyped=frozenset(column for column in chunk.names if kinds.get(column) != "string"),
    )


def _unquoted(cells: pl.Expr) -> pl.Expr:
    inside = cells.str.slice(1).str.head(-1).str.replace_many(_ESCAPES)
    return pl.when(cells.str.contains(f"^(?:{_QUOTED})$")).then(inside).otherwise(cells)
