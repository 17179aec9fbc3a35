"""Reads JSON Lines, or one JSON document in any of the layouts that pandas writes."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._errors import DataError
from whichk._io.chunk import Chunk
from whichk._io.detection import EXACT_WHOLE
from whichk._io.files import BLOCK_BYTES, Content, damaged, decoded
from whichk._io.frames import chunk_of_columns, columns_of_records, read_frame, series_of
from whichk._io.layout import check_line_lengths
from whichk._io.limits import MAX_LINE_BYTES, check_width

PARSED_BYTES = 2**22  # parsing takes several times the text's size, so it is done a block at a time
MANY_KEYS = 2_000  # polars takes minutes over very many different ones
_COMMENT = r"[ \t]*(?://|```|#).*"


def read_json(source: Content) -> Chunk:
    head = source.data[: 2 * MAX_LINE_BYTES].decode(errors="ignore").removeprefix("\ufeff")
    lines = [line.strip() for line in re.sub(f"(?m)^{_COMMENT}", "", head).strip().split("\n", 1)]
    if len(lines) == 1 or re.match(r"\[\s*(?:$|\{)|\[\s*\[|\{$", lines[0]):
        text = re.sub(f"(?m)^{_COMMENT}", "", decoded(source.data[:], source.name))
        return _of_document(_loaded(text, source.name, 1), source.name)
    frames, numbers, first_line = [], [], 1
    for block in source.blocks(PARSED_BYTES):
        frame, block_lines = _parse_lines(block, source.name, first_line)
        frames.append(frame)
        numbers.append(block_lines)
        first_line += block.count(b"\n")
    check_width(len({name for frame in frames for name in frame.columns}), source.name)
    try:
        whole = pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        raise DataError(
            f"The records of {source.name} differ in shape. Give one flat object for each row."
        ) from None
    return replace(read_frame(whole), lines=np.concatenate(numbers))


def _parse_lines(block: bytes, name: str, first_line: int) -> tuple[pl.DataFrame, Ints]:
    """By polars where that is exact, and otherwise by Python, which also names the place of a fault."""
    check_line_lengths(block, name)
    if len(set(re.findall(rb'"([^"]*)"\s*:', block[: BLOCK_BYTES // 4]))) < MANY_KEYS:
        with suppress(pl.exceptions.PolarsError, RuntimeError):
            frame = pl.read_ndjson(block, infer_schema_length=None)
            if len(frame) == block.rstrip().count(b"\n") + 1 and not any(map(_may_be_rounded, frame)):
                return frame, first_line + np.arange(len(frame))
    lines = enumerate(
        (line.strip(" \t\r,") for line in decoded(block, name, first_line).split("\n")), first_line
    )
    records = {n: _loaded(line, name, n) for n, line in lines if line and not re.match(_COMMENT, line)}
    return pl.DataFrame(columns_of_records(list(records.values()), name)), np.array(list(records), np.int64)


def _may_be_rounded(column: pl.Series) -> bool:
    if isinstance(column.dtype, pl.Struct):
        return any(map(_may_be_rounded, column.struct.unnest()))
    if column.dtype.is_nested():
        return _may_be_rounded(column.explode(empty_as_null=False))
    if column.dtype == pl.Float64:
        return bool((column.abs() >= EXACT_WHOLE).any())
    return column.dtype.is_numeric() and column.dtype != pl.Int64


def _of_document(content: Any, name: str) -> Chunk:
    index: dict[str, list[Any]] = {}
    if isinstance(content, list):
        columns = columns_of_records(content, name)
    elif {"columns", "data"} <= content.keys() and _are(list, [content["columns"], content["data"]]):
        headings, rows = content["columns"], content["data"]
        if not _are(list, rows) or any(len(row) != len(headings) for row in rows):
            raise DataError(f"The rows of {name} differ in length from its list of columns. Export it again.")
        cells = [series_of([row[j] for row in rows]) for j in range(len(headings))]
        return _with_index(headings, cells, content.get("index"))
    elif tables := [part for part in content.values() if isinstance(part, list) and _are(dict, part[:1])]:
        columns = columns_of_records(max(tables, key=len), name)  # under a key, such as {"data": [...]}
        keys = content["schema"].get("primaryKey", []) if _are(dict, [content.get("schema")]) else []
        index = {key: columns.pop(key).to_list() for key in keys if key in columns}
        named = {
            key: series_of(values) for key, values in index.items() if key != "index" or not _counts(values)
        }
        return replace(read_frame(pl.DataFrame(columns | named)), n_index=len(named))
    elif _are(list, list(content.values())):
        return chunk_of_columns(list(content), list(map(series_of, content.values())))
    elif _are(dict, list(content.values())):
        return _of_nested_objects(content, name)
    else:
        columns = columns_of_records([content], name)
    return chunk_of_columns(list(columns), list(columns.values()))


def _of_nested_objects(content: dict[str, dict[str, Any]], name: str) -> Chunk:
    """An object for each column or for each row. A column has one type, and most tables have more rows."""
    inner = list(dict.fromkeys(key for part in content.values() for key in part))
    check_width(min(len(inner), len(content)), name)
    by_outer = [[part.get(key) for key in inner] for part in content.values()]
    by_inner = [list(values) for values in zip(*by_outer, strict=True)]
    outer_mixes, inner_mixes = (
        any(len({isinstance(value, str) for value in values if value is not None}) > 1 for values in lists)
        for lists in (by_outer, by_inner)
    )
    has_rows = outer_mixes if outer_mixes != inner_mixes else len(content) > len(inner)
    headings, columns, index = (
        (inner, by_inner, list(content)) if has_rows else (list(content), by_outer, inner)
    )
    chunk = _with_index(headings, list(map(series_of, columns)), index)
    if outer_mixes != inner_mixes or (_counts(index) and not _counts(headings)):
        return chunk
    keys = "outer" if has_rows else "inner"
    return replace(chunk, notes=(f"Each {keys} key is taken to name a row. If not, save it as records.",))


def _with_index(headings: list[Any], columns: list[pl.Series], index: Any) -> Chunk:
    """As in a pandas frame, an index of bare numbers is only what is left of the rows' positions."""
    names = [" ".join(map(str, each)) if isinstance(each, list) else str(each) for each in headings]
    if not isinstance(index, list) or _counts(index):
        return chunk_of_columns(names, columns)
    return replace(chunk_of_columns([*names, "index"], [*columns, series_of(index)]), n_index=1)


def _counts(keys: list[Any]) -> bool:
    return all(re.fullmatch("0|[1-9][0-9]{0,8}", str(key)) for key in keys)


def _are(kind: type, values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)


# It accepts the NaN that Python itself writes. No column of integers holds more than 64 bits, but text does.
_DECODER = json.JSONDecoder(
    parse_constant=lambda word: None if word == "NaN" else float(word),
    parse_int=lambda digits: int(digits) if len(digits) < 21 and abs(int(digits)) < 2**63 else digits,
)


def _loaded(text: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{name}, line {first_line + error.lineno - 1}, is not valid JSON ({error.msg}). "
            "Correct the line; if it is the last, the file may be cut short."
        ) from None
    except RecursionError as error:
        raise damaged(name, error) from None
