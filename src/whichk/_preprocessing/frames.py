"""Tables from files and data frames, whose columns must first be understood."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._errors import DataError, did_you_mean, listed
from whichk._io.chunk import CellFormat, Chunk
from whichk._io.detection import TOP_RATING, Detected, detect_formats
from whichk._io.flattening import flattened
from whichk._io.limits import MAX_INDICATORS, check_length, check_width
from whichk._io.notation import DASHES, parse_numbers
from whichk._io.stream import Stream
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import ALL_ROWS, RowChoice
from whichk._preprocessing.circles import as_degrees, day_length, find_places, parallel_of, unrolled
from whichk._preprocessing.dependence import dependent, long_format
from whichk._preprocessing.fitting import fit_recipe, profile_rows
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.options import Choices, checked_weights
from whichk._preprocessing.profile import ColumnProfile, profile_columns
from whichk._preprocessing.recipe import Feature, Place, Recipe
from whichk._preprocessing.roles import INDEX, judge_columns
from whichk._preprocessing.scales import find_scales, lone_codes
from whichk._preprocessing.selection import names_differ, row_names, select_columns
from whichk._preprocessing.table import Column, Table

ZERO_DASH_SHARE = 0.05  # fewer are more likely answers that are missing


def frame_table(chunk: Chunk, choices: Choices, name: str = "") -> Table:
    subject = name or "The table"
    check_width(chunk.cells.width, subject)
    check_length(chunk.n_rows, subject)
    cells, detected = _parsed(chunk)
    names, headed, rows = cells.frame.columns, bool(chunk.headings), profile_rows(*cells.frame.shape)
    if choices.weights is None:
        choices = replace(choices, weights=chunk.weights)
    named = choices.named_in(names)
    cells, profiles, scales = _profiled(cells, detected, rows, named.use if choices.scale else set(names))
    own, items = profiles[: len(profiles) - chunk.n_index], {j for scale in scales for j in scale}
    judged = judge_columns(own, chunk.categories, items, headed=headed) + [INDEX] * chunk.n_index

    def those_dependent(spare: list[int]) -> list[int]:
        return [spare[j] for j in dependent(np.column_stack([cells.levels(j, rows).codes for j in spare]))]

    columns, notes = select_columns(
        profiles, judged, named, subject, items, None if choices.all_categories else those_dependent
    )
    formats = [
        replace(written, form="number") if column.kind == "number" and written.form == "text" else written
        for column, written in zip(columns, cells.formats, strict=True)
    ]
    cells, places = cells.read_as(formats), list[tuple[int, int]]()
    if choices.scale == "auto" and choices.metric == "euclidean":
        cells, places = _with_circles(cells, profiles, columns, rows)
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
    features, globes = _features(columns, cells, profiles, scales, places, choices.embedder)
    weights = (
        choices.weights
        if named.weight is None
        else cells.numbers([names.index(named.weight)], ALL_ROWS)[:, 0]
    )
    marks = {found.mark for found in detected} - {""} or {"," if chunk.separator == ";" else "."}
    table = Table(
        Stream.of(chunk, name),
        tuple(columns),
        Recipe(features, len(names), choices.metric, headed, places=globes),
        cells,
        checked_weights(weights, chunk.n_rows, chunk),
        row_names(columns, profiles, judged),
        (*chunk.notes, *_skipped_lines(chunk), *notes, *_cell_notes(columns, detected, cells)),
        "," if chunk.separator and marks == {","} else ".",
        tuple(filter(None, [long_format(columns, profiles, cells, rows)])),
        tuple((names[north], names[east]) for north, east in places),
    )
    is_one_thing = len({item.family or item.name for item in features}) == 1 < len(table.recipe.columns)
    return fit_recipe(table, choices.scale, named=names_differ(columns) and not is_one_thing, log=True)


def _profiled(
    cells: FrameCells, detected: list[Detected], rows: RowChoice, literal: set[str]
) -> tuple[FrameCells, list[ColumnProfile], list[list[int]]]:
    """With worded answers as numbers, and refusals as gaps unless `literal`; and each scale's items."""
    profiles = profile_columns(cells.frame[rows], detected)
    scales, formats = find_scales(profiles, cells, rows), list(cells.formats)
    meanings = {j: scale.written for scale in scales for j in scale.items}
    for j, p in enumerate(profiles):
        own, written = meanings.get(j, CellFormat(p.detected.format.form)), formats[j]
        codes = [code for code in own.gap_codes or lone_codes(p) if code in p.values] + [*p.gap_codes]
        if own.answers or (codes and p.name not in literal):
            formats[j] = replace(
                written,
                form=own.form,
                answers=own.answers,
                gap_codes=written.gap_codes + tuple(sorted({*codes, *own.gap_codes})),
                gap_words=written.gap_words + own.gap_words,
            )
    if changed := [j for j, written in enumerate(formats) if written is not cells.formats[j]]:
        cells, again = cells.read_as(formats), [detected[j]._replace(format=formats[j]) for j in changed]
        parsed = pl.DataFrame(
            parse_numbers(cells.frame[rows, changed].get_columns(), [formats[j] for j in changed])
        )
        for j, p in zip(changed, profile_columns(parsed, again), strict=True):
            profiles[j] = p
    return cells, profiles, [scale.items for scale in scales]


def _with_circles(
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


def frame_matrix(chunk: Chunk) -> Floats:
    """A matrix of distances, less any column that names the rows."""
    cells, _ = _parsed(chunk)
    numeric = [j for j, written in enumerate(cells.formats) if written.form == "number"]
    if not numeric:
        return np.empty((chunk.n_rows, 0))
    return cells.numbers(numeric[1:] if len(numeric) == chunk.n_rows + 1 else numeric, ALL_ROWS)


def match_frame(chunk: Chunk, recipe: Recipe) -> tuple[FrameCells, list[int]]:
    """New rows' cells, and the position there of each of the recipe's features."""
    typed = flattened(chunk.cells)
    named = recipe.by_name and bool(chunk.headings)
    positions = _by_name(typed.columns, recipe) if named else recipe.positions_among(typed.width)
    # A whole file may have another decimal mark than the first; a part is too small to show its own.
    is_file = chunk.lines is not None and chunk.positions is None and chunk.n_rows
    detected = detect_formats(typed[profile_rows(*typed.shape)], chunk.separator) if is_file else []
    formats = [CellFormat()] * typed.width
    for item, j in zip(recipe.features, positions, strict=True):
        formats[j] = item.format or CellFormat("number")
        if detected and detected[j].settled:
            formats[j] = replace(formats[j], decimal=detected[j].format.decimal)
    cells = FrameCells.of(chunk, typed, formats)
    for item, j in zip(recipe.features, positions, strict=True):
        if (
            item.levels is None
            and (unread := cells.unread(j))
            and np.isnan(cells.numbers([j], ALL_ROWS)).all()
        ):
            raise DataError(
                f"Column {typed.columns[j]!r} has {unread.first[0]} of the new rows. "
                "Write it as it is written in the clustered table."
            )
    return cells, positions


def _by_name(names: list[str], recipe: Recipe) -> list[int]:
    positions = {name.casefold(): j for j, name in enumerate(names)} | {
        name: j for j, name in enumerate(names)
    }
    found = {
        item.name: positions.get(item.name, positions.get(item.name.casefold())) for item in recipe.features
    }
    if missing := [name for name, position in found.items() if position is None]:
        hint = did_you_mean(missing[0], set(names) - set(found))
        raise DataError(
            f"The new rows lack {listed([repr(name) for name in missing], 5)}, which clustering used.{hint}"
        )
    return [position for position in found.values() if position is not None]


def _parsed(chunk: Chunk) -> tuple[FrameCells, list[Detected]]:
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
    scales: list[list[int]],
    places: list[tuple[int, int]],
    model: str | None,
) -> tuple[tuple[Feature, ...], tuple[Place, ...]]:
    families = {j: columns[own[0]].name for own in (*scales, *places) for j in own}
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


def _alike(
    columns: list[Column], used: list[int], meaning: Callable[[int], tuple[str, ...]]
) -> list[tuple[tuple[str, ...], str]]:
    """Each meaning that some columns have, with their names."""
    names = defaultdict(list)
    for j in used:
        names[meaning(j)].append(repr(columns[j].name))
    return [(each, listed(own, 2)) for each, own in names.items() if each]


def _cell_notes(columns: list[Column], detected: list[Detected], cells: FrameCells) -> list[str]:
    """What was assumed about the used columns' cells, and which could not be read."""
    used = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    notes = [detected[j].note for j in used if detected[j].note]
    if commas := [columns[j].name for j in used if cells.formats[j].decimal == "," and not detected[j].note]:
        notes.append(f"Commas are read as decimal marks in {listed(commas, 5)}.")
    if zeros := [columns[j].name for j in used if cells.formats[j].dash_is_zero]:
        notes.append(f"A dash is read as 0 in {listed(zeros, 5)}. If it marks a gap, empty those cells.")
    for meaning, names in _alike(columns, used, lambda j: cells.formats[j].answers):
        notes.append(f"In {names}, the answers are read in this order: {' < '.join(meaning)}.")
    for meaning, names in _alike(
        columns,
        used,
        lambda j: (
            *(f"{code:g}" for code in cells.formats[j].gap_codes),
            *map(repr, cells.formats[j].gap_words),
        ),
    ):
        keep = " (--use / use= keeps it as a number)" * ("'" not in meaning[-1])
        notes.append(f"In {names}, {listed(meaning, last='or')} marks a gap{keep}.")
    for j in used:
        name, written = columns[j].name, cells.formats[j]
        if written.date_format.startswith(("%d", "%m")) and "%m" in written.date_format:
            first = "day" if written.date_format[1] == "d" else "month"
            notes.append(f"Dates in {name!r} are read {first} first. To be sure, save them as 2024-01-31.")
        # Those of a streamed input are counted as it passes.
        if cells.chunk.positions is None and (unread := cells.unread(j)):
            notes.append(unread.note(name))
    return notes
