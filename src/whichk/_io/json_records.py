"""Reads JSON Lines, or one JSON array of records."""

import json
import re

import numpy as np
import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import Raw
from whichk._io.files import Source, damaged
from whichk._io.layout import check_line_lengths, decoded
from whichk._io.limits import check_width

SAMPLED_RECORDS = 2_000
# After any comments or a code fence: an object's first key, or an array of objects, arrays or numbers.
JSON_START = re.compile(
    rb'(?:\xef\xbb\xbf)?(?:\s*(?://|```|#)[^\n]*\n)*+\s*(?:\{\s*"|\[\s*[{\[]|\[[-0-9., eE]+\]\s*\n)'
)


def read_json(source: Source) -> Raw:
    text = decoded(source.data[:], source.name).removeprefix("\ufeff")
    lines = pl.Series("record", [text]).str.split("\n").explode().str.strip_chars(" \t\r,").to_frame()
    record = pl.col("record")
    lines = lines.with_row_index("line", 1).filter(~record.str.contains("^(?:$|//|```|#)"))
    records = lines["record"]
    if re.match(r"\[\s*(?:$|[{\[])|\{$", records[0]) or len(records) == 1:
        return Raw.of(_document(text, source.name))
    check_line_lengths(source.data, source.name)
    if records[0].startswith("["):
        records = '{"column":' + records + "}"
    _check_keys(records, source.name)
    try:
        scan = pl.scan_ndjson(records.str.join("\n").item().encode(), infer_schema_length=None)
        check_width(len(scan.collect_schema()), source.name)
        frame = scan.collect()
    except (pl.exceptions.PolarsError, RuntimeError):
        parsed = [_loaded(text, source.name, line) for line, text in zip(lines["line"], records, strict=True)]
        frame = _frame_of(parsed, source.name)
    return Raw.of(frame, lines["line"].to_numpy().astype(np.int64))


def _check_keys(records: pl.Series, name: str) -> None:
    """polars takes minutes over very many different keys, so they are counted if a sample shows many."""

    def count(lines: pl.Series) -> int:
        return lines.str.extract_all(r'"[^"]*"\s*:').explode().n_unique()

    if count(records.gather_every(1 + len(records) // SAMPLED_RECORDS)) > SAMPLED_RECORDS / 4:
        check_width(count(records), name)


def _document(text: str, name: str) -> pl.DataFrame:
    content = _loaded(re.sub(r"(?m)^(?:```|//).*", "", text), name, 1)
    if isinstance(content, dict):  # records under a key, such as {"data": [...]}
        tables = [
            part for part in content.values() if isinstance(part, list) and part and isinstance(part[0], dict)
        ]
        columns = [dict(enumerate(part)) if isinstance(part, list) else part for part in content.values()]
        if not tables and columns and all(isinstance(column, dict) for column in columns):  # as pandas saves
            tables = [
                [
                    {key: column.get(row) for key, column in zip(content, columns, strict=True)}
                    for row in columns[0]
                ]
            ]
        content = max(tables, key=len, default=[content])
    assert isinstance(content, list)
    return _frame_of([item if isinstance(item, dict) else {"column": item} for item in content], name)


def _loaded(text: str, name: str, first_line: int) -> object:
    """Python's parser names the place of a fault, and accepts the NaN that Python itself writes."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{name}, line {first_line + error.lineno - 1}, is not valid JSON ({error.msg}). "
            "Correct the line; if it is the last, the file may be cut short."
        ) from None
    except (RecursionError, ValueError) as error:
        raise damaged(name, error) from None


def _frame_of(records: list[object], name: str) -> pl.DataFrame:
    check_width(len(set().union(*(record for record in records if isinstance(record, dict)))), name)
    try:
        return pl.DataFrame(records, infer_schema_length=None, strict=False)
    except (pl.exceptions.PolarsError, TypeError, AttributeError, OverflowError):
        raise DataError(
            f"The records of {name} differ in shape. Give one flat object for each row."
        ) from None
