"""Finds a recipe's columns in a file, frame or batch that it was not fitted to."""

from dataclasses import replace

import polars as pl

from whichk._arrays import Ints
from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import Raw
from whichk._io.notation import Spelling
from whichk._preprocessing.frame_cells import FrameCells, flattened, parse_numbers, unread_rows
from whichk._preprocessing.frames import parse_table
from whichk._preprocessing.recipe import Recipe, place


def match_frame(raw: Raw, recipe: Recipe, *, whole_file: bool) -> tuple[FrameCells, list[int], Ints | None]:
    """A whole file may have another decimal mark than the first; a batch is too small to show its own."""
    marks = {}
    if whole_file and len(raw.frame):
        raw, _, detected = parse_table(raw)
        marks = {j: found.spelling.decimal for j, found in enumerate(detected) if found.settled}
    frame = flattened(raw.frame)
    named = recipe.by_name and bool(raw.headings)
    positions = _by_name(frame.columns, recipe) if named else recipe.positions_among(frame.width)
    columns, spellings = frame.get_columns(), [Spelling()] * frame.width
    for item, j in zip(recipe.ingredients, positions, strict=True):
        fitted = item.spelling or Spelling("number")
        spellings[j] = replace(fitted, decimal=marks.get(j, fitted.decimal))
    numeric = [j for item, j in zip(recipe.ingredients, positions, strict=True) if item.levels is None]
    numbers = parse_numbers([columns[j] for j in numeric], [spellings[j] for j in numeric])
    for j, parsed in zip(numeric, numbers, strict=True):
        if not parsed.count() and len(rows := unread_rows(columns[j], parsed)):
            raise DataError(
                f"Column {parsed.name!r} has {columns[j][rows[0]][:30]!r} in {place(rows[0], raw.lines)} of "
                "the new rows. Write it as it is written in the clustered table."
            )
        columns[j] = parsed
    return FrameCells(pl.DataFrame(columns), tuple(spellings), raw), positions, raw.lines


def _by_name(names: list[str], recipe: Recipe) -> list[int]:
    positions = {name.casefold(): j for j, name in enumerate(names)} | {
        name: j for j, name in enumerate(names)
    }
    found = {
        item.name: positions.get(item.name, positions.get(item.name.casefold()))
        for item in recipe.ingredients
    }
    if missing := [name for name, position in found.items() if position is None]:
        hint = did_you_mean(missing[0], set(names) - set(found))
        raise DataError(
            f"The new rows lack {listed([repr(name) for name in missing], 5)}, which clustering used.{hint}"
        )
    return [position for position in found.values() if position is not None]
