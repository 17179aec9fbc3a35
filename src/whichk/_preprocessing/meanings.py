"""Settles what a frame's cells mean: numbers, worded answers, gaps and circles. Each decision has its note."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from whichk._errors import listed
from whichk._io.chunk import CellFormat, Chunk
from whichk._io.detection import TOP_RATING, Detected, detect_formats
from whichk._io.flattening import flattened
from whichk._io.notation import DASHES
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import RowChoice
from whichk._preprocessing.circles import as_degrees, day_length, find_places, unrolled
from whichk._preprocessing.fitting import profile_rows
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.profile import ColumnProfile, profile_columns
from whichk._preprocessing.scales import FEWEST_ITEMS, lone_codes, numbered_scales
from whichk._preprocessing.table import Column
from whichk._preprocessing.worded import worded_scales

Meaning = TypeVar("Meaning")

TICKED_SHARE = 0.95  # a column of one value that is fuller than this is a constant with a few gaps
ZERO_DASH_SHARE = 0.05  # fewer are more likely answers that are missing


def parsed_cells(chunk: Chunk) -> tuple[FrameCells, list[Detected]]:
    typed = flattened(chunk.cells)
    sample = typed[profile_rows(*typed.shape)]
    detected = list(map(as_degrees, sample, detect_formats(sample, chunk.separator)))
    for j, name in enumerate(typed.columns):
        if declared := chunk.missing.get(name):
            words = tuple(each for each in declared if isinstance(each, str))
            codes = tuple(float(each) for each in declared if not isinstance(each, str))
            detected[j] = detected[j]._replace(
                format=replace(detected[j].format, gap_codes=codes, gap_words=words)
            )
    # Where a point separates thousands, 9.012 only looks like a bare number, so the labels file keeps its text.
    grouped = {
        name for name, found in zip(typed.columns, detected, strict=True) if found.format.decimal == ","
    }
    chunk = replace(chunk, untyped=chunk.untyped - grouped)
    cells = FrameCells.of(chunk, typed, [found.format for found in detected])
    for j in _dashed_counts(sample, cells):
        detected[j] = detected[j]._replace(format=replace(detected[j].format, dash_is_zero=True))
    return cells.read_as([found.format for found in detected]), detected


def _dashed_counts(sample: pl.DataFrame, cells: FrameCells) -> list[int]:
    """The columns in which a dash means none: counts with many dashes, where a zero is never written."""
    texts = [
        j for j, dtype in enumerate(sample.dtypes) if dtype == pl.String and cells.formats[j].form != "date"
    ]
    shares = sample[:, texts].select(pl.all().str.strip_chars().is_in(DASHES).mean()).row(0) if texts else ()
    dashed = {
        j: share
        for j, share in zip(texts, shares, strict=True)
        if share and cells.formats[j].form == "number"
    }
    if not dashed or max(dashed.values()) < ZERO_DASH_SHARE:
        return []
    values = cells.numbers(list(dashed), profile_rows(*cells.frame.shape))
    found = []
    for j, column in zip(dashed, values.T, strict=True):
        counts, times = np.unique(column[~np.isnan(column)], return_counts=True)
        is_whole = len(counts) and 0 < counts[0] <= counts[-1] < np.inf and not (counts % 1).any()
        # Nobody has no age, and ratings start from 1 too, but seldom peak there.
        is_measure = says.NEVER_ZERO.intersection(says.words_of(sample.columns[j]))
        if is_whole and not is_measure and (counts[-1] > TOP_RATING or counts[times.argmax()] == 1):
            found.append(j)
    return [] if (values == 0).any() else found


def with_scales(
    cells: FrameCells, detected: list[Detected], rows: RowChoice, literal: set[str], named: set[str]
) -> tuple[FrameCells, list[ColumnProfile], list[list[int]]]:
    """With worded answers as numbers, blanks beside ticks as "no", and refusals as gaps; and each scale's items.

    The `literal` columns keep their codes as numbers, and the `named` ones may be ticks by themselves.
    """
    profiles, formats = profile_columns(cells.frame[rows], detected), list(cells.formats)

    ticks = [
        j
        for j, p in enumerate(profiles)
        if p.distinct == 1 and p.form != "date" and p.filled < TICKED_SHARE * p.n_rows
    ]
    for j in ticks:
        if len(ticks) >= FEWEST_ITEMS or profiles[j].name in named:
            formats[j] = CellFormat(ticked=True)
    worded = worded_scales(profiles, cells, rows)
    for items, answers, refusals in worded:
        for j in items:
            formats[j] = CellFormat("number", answers=answers, gap_words=formats[j].gap_words + refusals)
    numbers = {j: p for j, p in enumerate(profiles) if formats[j] is cells.formats[j]}
    numbered = numbered_scales(numbers, cells, rows)
    shared = {j: scale.codes for scale in numbered for j in scale.items}
    for j, p in numbers.items():
        codes = {*(shared[j] if j in shared else lone_codes(p)), *p.gap_codes}
        if codes and p.name not in literal:
            formats[j] = replace(formats[j], gap_codes=tuple(sorted({*formats[j].gap_codes, *codes})))
    if changed := [j for j, written in enumerate(formats) if written is not cells.formats[j]]:
        cells, again = cells.read_as(formats), [detected[j]._replace(format=formats[j]) for j in changed]
        for j, p in zip(changed, profile_columns(cells.frame[rows, changed], again), strict=True):
            profiles[j] = p
    return cells, profiles, [scale.items for scale in worded] + [scale.items for scale in numbered]


def with_circles(
    cells: FrameCells, profiles: list[ColumnProfile], columns: list[Column], rows: RowChoice
) -> tuple[FrameCells, list[tuple[int, int]]]:
    used = {j: p for j, p in enumerate(profiles) if columns[j].role == "used" and columns[j].kind == "number"}
    places, formats = find_places({j: p for j, p in used.items() if len(p.values)}), list(cells.formats)
    for j, p in used.items():
        values = p.values if len(p.values) else cells.numbers([j], rows)[:, 0]
        values = values[~np.isnan(values)] if p.form != "number" else values
        if period := 360 if j in dict(places).values() else day_length(p, values):
            formats[j] = unrolled(formats[j], values, period)
    return replace(cells, formats=tuple(formats)), places


def _alike(columns: list[Column], meanings: dict[int, Meaning]) -> list[tuple[Meaning, str]]:
    """Each meaning that some columns have, with their names."""
    names = defaultdict(list)
    for j, meaning in meanings.items():
        names[meaning].append(repr(columns[j].name))
    return [(each, listed(own, 2)) for each, own in names.items()]


def cell_notes(columns: list[Column], detected: list[Detected], cells: FrameCells) -> list[str]:
    """What was assumed about the used columns' cells, and which could not be read."""
    used = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    notes = [detected[j].note for j in used if detected[j].note]
    if commas := [columns[j].name for j in used if cells.formats[j].decimal == "," and not detected[j].note]:
        notes.append(f"Commas are read as decimal marks in {listed(commas, 5)}.")
    if zeros := [columns[j].name for j in used if cells.formats[j].dash_is_zero]:
        notes.append(f"A dash is read as 0 in {listed(zeros, 5)}. If it marks a gap, empty those cells.")
    formats = {j: cells.formats[j] for j in used}
    for answers, names in _alike(columns, {j: own.answers for j, own in formats.items() if own.answers}):
        notes.append(f"In {names}, the answers are read in this order: {' < '.join(answers)}.")
    gaps = {j: (own.gap_codes, own.gap_words) for j, own in formats.items() if own.gap_codes or own.gap_words}
    for (codes, words), names in _alike(columns, gaps):
        marks = listed([*(f"{code:g}" for code in codes), *map(repr, words)], last="or")
        notes.append(
            f"In {names}, {marks} marks a gap{'' if words else ' (--use / use= keeps it as a number)'}."
        )
    ticks = [column.name for column, written in zip(columns, cells.formats, strict=True) if written.ticked]
    if ticks:
        notes.append(f"In {listed(ticks, 3)}, a filled cell is read as yes, and an empty one as no.")
    if hours := [columns[j].name for j in used if cells.formats[j].cycle[1:] not in ((), (360,))]:
        notes.append(
            f"The time of day in {listed(hours, 3)} comes round at midnight (--scale / scale=True stops that)."
        )
    for j in used:
        name, written = columns[j].name, cells.formats[j]
        if written.date_format.startswith(("%d", "%m")) and "%m" in written.date_format:
            first = "day" if written.date_format[1] == "d" else "month"
            notes.append(f"Dates in {name!r} are read {first} first. To be sure, save them as 2024-01-31.")
        # Those of a streamed input are counted as it passes.
        if cells.chunk.positions is None and (unread := cells.unread(j)):
            notes.append(unread.note(name))
    return notes
