"""Tables from files and data frames, whose columns must first be understood."""

from dataclasses import replace

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import CellFormat, Chunk
from whichk._io.detection import decimal_mark, detect_formats
from whichk._io.flattening import flattened, vector_columns
from whichk._io.limits import MAX_INDICATORS, check_length, check_width
from whichk._io.notation import written_numbers
from whichk._io.stream import Stream
from whichk._preprocessing.bookkeeping import SURVEY_WEIGHT, without_bookkeeping
from whichk._preprocessing.cells import ALL_ROWS
from whichk._preprocessing.circles import parallel_of
from whichk._preprocessing.dependence import dependent, long_format
from whichk._preprocessing.fitting import fit_recipe, profile_rows
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.meanings import cell_notes, parsed_cells, with_circles, with_scales
from whichk._preprocessing.options import Choices, checked_weights
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.recipe import Feature, Place, Recipe
from whichk._preprocessing.roles import INDEX, judge_columns
from whichk._preprocessing.selection import VECTOR_CELLS, names_differ, row_names, select_columns
from whichk._preprocessing.table import Column, Table


def frame_table(chunk: Chunk, choices: Choices, name: str = "") -> Table:
    subject = name or "The table"
    check_width(chunk.cells.width, subject)
    check_length(chunk.n_rows, subject)
    cells, detected = parsed_cells(chunk)
    names, headed, rows = cells.frame.columns, bool(chunk.headings), profile_rows(*cells.frame.shape)
    if choices.weights is None:
        choices = replace(choices, weights=chunk.weights)
    spread = vector_columns(chunk.cells, names)
    named = choices.spelt_out(spread).named_in(names)
    cells, profiles, scales = with_scales(
        cells, detected, rows, named.use if choices.scale else set(names), named.use | named.outcomes
    )
    own, items = profiles[: len(profiles) - chunk.n_index], {j for scale in scales for j in scale}
    vectors = [[names.index(each) for each in own] for own in spread.values()]
    judged = judge_columns(own, chunk.categories, items, headed=headed)
    judged = without_bookkeeping(own, judged, len(items)) + [INDEX] * chunk.n_index

    def those_dependent(spare: list[int]) -> list[int]:
        return [spare[j] for j in dependent(np.column_stack([cells.levels(j, rows).codes for j in spare]))]

    columns, notes = select_columns(
        profiles, judged, named, subject, items, vectors, None if choices.all_categories else those_dependent
    )
    formats = [
        replace(written, form="number") if column.kind == "number" and written.form == "text" else written
        for column, written in zip(columns, cells.formats, strict=True)
    ]
    cells, places = cells.read_as(formats), list[tuple[int, int]]()
    if choices.scale == "auto" and choices.metric == "euclidean":
        cells, places = with_circles(cells, profiles, columns, rows)
    columns = [
        replace(
            column,
            unit=column.unit or chunk.units.get(column.name, ""),
            question=chunk.questions.get(column.name, ""),
            answers=written.answers,
            cycle=written.cycle and (-180.0 if written.cycle[1] == 360 else 0.0, written.cycle[1]),
        )
        for column, written in zip(columns, cells.formats, strict=True)
    ]
    long_vectors = [vector for vector in vectors if len(vector) >= VECTOR_CELLS]
    features, globes = _features(columns, cells, profiles, scales + long_vectors, places, choices.embedder)
    weights = (
        choices.weights
        if named.weight is None
        else cells.numbers([names.index(named.weight)], ALL_ROWS)[:, 0]
    )
    table = Table(
        Stream.of(chunk, name),
        tuple(columns),
        Recipe(features, len(names), choices.metric, headed, places=globes),
        cells,
        checked_weights(weights, chunk.n_rows, chunk),
        row_names(columns, profiles, judged),
        (*chunk.notes, *_skipped_lines(chunk), *notes, *cell_notes(columns, detected, cells)),
        decimal_mark(detected, chunk.separator),
        tuple(filter(None, [long_format(columns, profiles, cells, rows)])),
        tuple((names[north], names[east]) for north, east in places),
        named.weight is not None and judged[names.index(named.weight)] is SURVEY_WEIGHT,
    )
    is_one_thing = len({item.family or item.name for item in features}) == 1 < len(table.recipe.columns)
    return fit_recipe(table, choices.scale, named=names_differ(columns) and not is_one_thing, log=True)


def frame_matrix(chunk: Chunk) -> Floats:
    """A matrix of distances, less any column that names the rows."""
    cells, _ = parsed_cells(chunk)
    numeric = [j for j, written in enumerate(cells.formats) if written.form == "number"]
    if not numeric:
        return np.empty((chunk.n_rows, 0))
    return cells.numbers(numeric[1:] if len(numeric) == chunk.n_rows + 1 else numeric, ALL_ROWS)


def match_frame(chunk: Chunk, recipe: Recipe) -> tuple[FrameCells, list[int]]:
    """New rows' cells, and the position there of each of the recipe's features."""
    typed = flattened(chunk.cells)
    positions = _positions(typed, chunk, recipe)
    formats = [CellFormat()] * typed.width
    for item, j in zip(recipe.features, positions, strict=True):
        formats[j] = item.format or CellFormat("number")
    cells = FrameCells.of(chunk, typed, formats)
    for item, j in zip(recipe.features, positions, strict=True):
        if item.is_number and (unread := cells.unread(j)) and np.isnan(cells.numbers([j], ALL_ROWS)).all():
            raise DataError(
                f"Column {typed.columns[j]!r} has {unread.first[0]} of the new rows. "
                "Write it as it is written in the clustered table."
            )
    return cells, positions


def with_marks_of(sample: Chunk, recipe: Recipe, medians: Floats) -> Recipe:
    """Another text file may have another decimal mark. Where its cells allow either, the old medians decide."""
    typed = flattened(sample.cells[profile_rows(*sample.cells.shape)])
    features, detected = list(recipe.features), detect_formats(typed, sample.separator)
    for i, (item, j) in enumerate(zip(recipe.features, _positions(typed, sample, recipe), strict=True)):
        if item.format is None or item.format.form != "number" or typed.dtypes[j] != pl.String:
            continue
        marks = [detected[j].format.decimal] if detected[j].settled else [item.format.decimal, ".", ","]
        formats = [replace(item.format, decimal=mark) for mark in dict.fromkeys(marks)]
        sizes = [written_numbers(typed.to_series(j), each).abs().median() or np.nan for each in formats]
        with np.errstate(divide="ignore"):
            errors = np.nan_to_num(abs(np.log(np.array(sizes) / abs(medians[i]))), posinf=0)
        features[i] = replace(item, format=formats[errors.argmin()])
    return replace(recipe, features=tuple(features))


def _positions(typed: pl.DataFrame, chunk: Chunk, recipe: Recipe) -> list[int]:
    is_lone_text = typed.width == len(recipe.features) == 1 and recipe.features[0].embedder
    named = recipe.by_name and bool(chunk.headings) and not is_lone_text
    return _by_name(typed.columns, recipe) if named else recipe.positions_among(typed.width)


def _by_name(names: list[str], recipe: Recipe) -> list[int]:
    positions = {name.casefold(): j for j, name in enumerate(names)} | {
        name: j for j, name in enumerate(names)
    }
    found = {
        item.name: positions.get(item.name, positions.get(item.name.casefold())) for item in recipe.features
    }
    if missing := [name for name, position in found.items() if position is None]:
        hint = did_you_mean(missing[0], set(names) - set(found))
        if given := [f"{name}={value!r}" for name, value in vars(recipe.read_options).items() if value]:
            hint += f" They were read as the clustered table was, with {listed(given)}."
        raise DataError(
            f"The new rows lack {listed([repr(name) for name in missing], 5)}, which clustering used.{hint}"
        )
    return [position for position in found.values() if position is not None]


def _skipped_lines(chunk: Chunk) -> list[str]:
    """After such a line, the labels no longer count as the file's lines do. Totals have their own note."""
    lines = chunk.lines
    if lines is None or chunk.positions is not None or lines[-1] - lines[0] < len(lines):
        return []
    totals = np.searchsorted(getattr(chunk.totals, "lines", []), lines)
    skipped = np.diff(lines) - 1 - np.diff(totals)
    before = np.flatnonzero(skipped)
    is_tall = pl.any_horizontal(
        pl.lit(False), pl.col(pl.String).str.contains("\n", literal=True).fill_null(False)
    )
    before = before[~chunk.cells[before].with_columns(is_tall.alias(""))[""].to_numpy()]
    if not len(before):
        return []
    count, first = skipped[before].sum(), lines[before[0]] + 1
    if count == 1:
        return [f"Line {first} holds no data, and is skipped."]
    return [f"{count:,} lines among the rows hold no data, and are skipped; the first is line {first}."]


def _features(
    columns: list[Column],
    cells: FrameCells,
    profiles: list[ColumnProfile],
    alike: list[list[int]],
    places: list[tuple[int, int]],
    model: str | None,
) -> tuple[tuple[Feature, ...], tuple[Place, ...]]:
    families = {j: columns[own[0]].name for own in (*alike, *places) for j in own}
    parallels = {east: parallel_of(profiles[north].values) for north, east in places}
    features, starts, width, indicators = [], {}, 0, 0
    for j, column in enumerate(columns):
        if column.role != "used":
            continue
        feature = Feature(column.name, j, cells.formats[j])
        if column.kind == "number":
            feature = replace(feature, family=families.get(j, ""), axes=1 + (parallels.get(j, 0) is None))
        elif column.kind == "text":
            from whichk._preprocessing.embedding import DEFAULT_MODEL, embedder

            feature = replace(
                feature, embedder=model or DEFAULT_MODEL, axes=embedder(model or DEFAULT_MODEL).width
            )
        else:
            feature = replace(feature, levels=tuple(cells.levels(j, ALL_ROWS).names))
            if (indicators := indicators + feature.width) > MAX_INDICATORS:
                raise DataError(
                    f"With the {feature.width:,} values of {column.name!r}, the categories need more than "
                    f"the limit of {MAX_INDICATORS:,} one-hot columns. Group rare values, or leave it out "
                    "(--ignore / ignore=)."
                )
        features.append(feature)
        starts[j], width = width, width + feature.width
    return tuple(features), tuple(
        Place(starts[north], starts[east], parallels[east]) for north, east in places
    )
