"""Tables from files and data frames, whose columns must first be understood."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from whichk._arrays import Floats, Ints
from whichk._errors import DataError, listed
from whichk._io.chunk import Raw
from whichk._io.detection import Detected, detect_spellings
from whichk._io.limits import MAX_INDICATORS, check_length, check_width
from whichk._io.notation import Spelling
from whichk._io.totals import total_rows
from whichk._preprocessing.cells import ALL_ROWS
from whichk._preprocessing.fitting import checked_weights, fit_recipe, profile_rows
from whichk._preprocessing.frame_cells import FrameCells, flattened, parse_numbers, unread_rows
from whichk._preprocessing.options import Choices, Reading
from whichk._preprocessing.profile import Profile, profile_columns
from whichk._preprocessing.recipe import Ingredient, Recipe, place
from whichk._preprocessing.roles import INDEX, judge_columns
from whichk._preprocessing.selection import names_differ, row_names, select_columns
from whichk._preprocessing.table import Column, Table

NAMED_CELLS = 3


def frame_table(raw: Raw, choices: Choices, name: str = "", reading: Reading | None = None) -> Table:
    subject = name or "The table"
    check_width(raw.frame.width, subject)
    check_length(len(raw.frame), subject)
    skipped = _skipped_lines(raw)
    raw, frame, detected = parse_table(raw)
    check_length(len(frame), subject)
    use, ignore, weight = choices.named_in(frame.columns)
    profiles = profile_columns(frame[profile_rows(*frame.shape)], detected)
    n_own = len(profiles) - raw.n_index
    judged = (
        judge_columns(profiles[:n_own], raw.categories, headed=bool(raw.headings)) + [INDEX] * raw.n_index
    )
    columns, selection_notes = select_columns(profiles, judged, use, ignore, weight, subject)
    columns = [replace(column, unit=column.unit or raw.units.get(column.name, "")) for column in columns]

    literal = use if choices.scale else set(frame.columns)
    spellings = tuple(
        _final_spelling(p, column, p.name in literal) for p, column in zip(profiles, columns, strict=True)
    )
    cells = FrameCells(frame, spellings, raw)
    recipe = Recipe(
        _ingredients(columns, cells), frame.width, choices.metric, bool(raw.headings), reading or Reading()
    )
    weights = (
        choices.weights if weight is None else cells.numbers([frame.columns.index(weight)], ALL_ROWS)[:, 0]
    )
    notes = (*raw.notes, *skipped, *selection_notes, *_cell_notes(columns, detected, cells))
    table = Table(
        name,
        len(frame),
        tuple(columns),
        recipe,
        cells,
        checked_weights(weights, len(frame), raw.lines),
        row_names(columns, profiles),
        raw.lines,
        notes,
    )
    return fit_recipe(table, choices.scale, named=names_differ(columns), log=True)


def parse_table(raw: Raw) -> tuple[Raw, pl.DataFrame, list[Detected]]:
    """Without its totals: the table, its flat frame with numbers parsed, and how each column was written."""
    frame = flattened(raw.frame)
    detected = detect_spellings(frame, profile_rows(*frame.shape), raw.decimal)
    columns = frame.get_columns()
    numeric = [j for j, found in enumerate(detected) if found.spelling.form == "number"]
    numbers = parse_numbers([columns[j] for j in numeric], [detected[j].spelling for j in numeric])
    for j, parsed in zip(numeric, numbers, strict=True):
        if not columns[j].dtype.is_integer():  # long IDs would lose digits as floats
            columns[j] = parsed
    frame = pl.DataFrame(columns)
    if raw.may_hold_totals and numbers and raw.lines is not None:
        totals = total_rows(pl.DataFrame(numbers), frame.select(pl.col(pl.String)))
        if len(totals):
            note = f"Totals of other rows are skipped: line {listed([str(line) for line in raw.lines[totals]], 5)}."
            retyped = raw.retyped and partial(_retyped_without, raw, totals)
            raw = replace(
                raw,
                frame=_without(raw.frame, totals),
                lines=np.delete(raw.lines, totals),
                notes=(*raw.notes, note),
                retyped=retyped,
            )
            frame = _without(frame, totals)
    return raw, frame, detected


def frame_matrix(raw: Raw) -> Floats:
    """A matrix of distances, less any column that names the rows."""
    _, frame, detected = parse_table(replace(raw, may_hold_totals=False))
    numeric = [
        column for column, found in zip(frame, detected, strict=True) if found.spelling.form == "number"
    ]
    values = pl.DataFrame(numeric[1:] if len(numeric) == len(frame) + 1 else numeric).to_numpy()
    return np.asarray(values, dtype=np.float64)


def _skipped_lines(raw: Raw) -> list[str]:
    """After such a line, the labels no longer count as the file's lines do."""
    if raw.lines is None or raw.is_sample or raw.lines[-1] - raw.lines[0] < len(raw.lines):
        return []
    before = np.flatnonzero(np.diff(raw.lines) > 1)
    is_tall = pl.any_horizontal(
        pl.lit(False), pl.col(pl.String).str.contains("\n", literal=True).fill_null(False)
    )
    before = before[~raw.frame[before].with_columns(is_tall.alias(""))[""].to_numpy()]
    if not len(before):
        return []
    count, first = (raw.lines[before + 1] - raw.lines[before] - 1).sum(), raw.lines[before[0]] + 1
    if count == 1:
        return [f"Line {first} holds no data, and is skipped."]
    return [f"{count:,} lines among the rows hold no data, and are skipped; the first is line {first}."]


def _without(frame: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    return frame.filter(~np.isin(np.arange(len(frame)), rows))


def _retyped_without(raw: Raw, rows: Ints) -> pl.DataFrame:
    assert raw.retyped is not None
    return _without(raw.retyped(), rows)


def _final_spelling(p: Profile, column: Column, literal: bool) -> Spelling:
    spelling = replace(p.detected.spelling, gap_code=None if literal else p.gap_code)
    return replace(spelling, form="number") if column.kind == "number" and p.form == "text" else spelling


def _ingredients(columns: list[Column], cells: FrameCells) -> tuple[Ingredient, ...]:
    ingredients, indicators = [], 0
    for j, column in enumerate(columns):
        if column.role != "used":
            continue
        levels = None if column.kind == "number" else tuple(cells.levels(j, ALL_ROWS).names)
        indicators += len(levels or ())
        if indicators > MAX_INDICATORS:
            raise DataError(
                f"With the {len(levels or ()):,} values of {column.name!r}, the categories need more than "
                f"the limit of {MAX_INDICATORS:,} one-hot columns. Group rare values, or leave it out "
                "(--ignore / ignore=)."
            )
        ingredients.append(Ingredient(column.name, j, cells.spellings[j], levels))
    return tuple(ingredients)


def _cell_notes(columns: list[Column], detected: list[Detected], cells: FrameCells) -> list[str]:
    """What was assumed about the used columns' cells, and which could not be read."""
    used = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    notes = [detected[j].note for j in used if detected[j].note]
    if commas := [
        columns[j].name for j in used if cells.spellings[j].decimal == "," and not detected[j].note
    ]:
        notes.append(f"Commas are read as decimal marks in {listed(commas, 5)}.")
    typed = cells.raw.frame.schema
    for j in used:
        name, spelling = columns[j].name, cells.spellings[j]
        if spelling.gap_code is not None:
            notes.append(
                f"In {name!r}, {spelling.gap_code:g} marks a gap (--use / use= keeps it as a number)."
            )
        if spelling.date_format.startswith(("%d", "%m")) and "%m" in spelling.date_format:
            first = "day" if spelling.date_format[1] == "d" else "month"
            notes.append(f"Dates in {name!r} are read {first} first. To be sure, save them as 2024-01-31.")
        if typed.get(name) == pl.String and not cells.raw.is_sample:
            [parsed] = parse_numbers([cells.frame.to_series(j)], [spelling])
            notes += _unread(cells.raw.frame[name], parsed, cells.raw.lines)
    return notes


def _unread(typed: pl.Series, parsed: pl.Series, lines: Ints | None) -> list[str]:
    rows = unread_rows(typed, parsed)
    if not len(rows):
        return []
    named = ", ".join(f"{typed[row][:30]!r} in {place(row, lines)}" for row in rows[:NAMED_CELLS])
    count = (
        "1 cell is not a number, and counts as a gap"
        if len(rows) == 1
        else f"{len(rows):,} cells are not numbers, and count as gaps"
    )
    return [f"In {typed.name!r}, {count}: {named}{', …' if len(rows) > NAMED_CELLS else '.'}"]
