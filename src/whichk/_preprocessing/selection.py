"""Settles which columns are clustered on: the judged roles, then the user's word, then what is left."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from whichk._errors import DataError, listed
from whichk._io.notation import CLOCK_FORMAT
from whichk._io.words import SENTENCE_WORDS
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.bookkeeping import SURVEY_WEIGHT
from whichk._preprocessing.options import Named
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.roles import (
    CODE,
    FLAG,
    FREE_TEXT_LENGTH,
    MAX_CODES,
    MAX_NAMED_CODES,
    ROW_NUMBER,
    Judgement,
)
from whichk._preprocessing.scaling import FEWEST_DEPENDENT
from whichk._preprocessing.table import Column, Kind

FEW_VALUES = 10
OUTNUMBERED = 4  # one count beside so many categories is a table of categories
# Categories are the table's substance if several depend on one another, and are this share of the measurements.
# Beside a survey's items they are more often who answered than what was asked, so an item counts double.
DEPENDENT_SHARE = 0.5
# So many numbers in one cell are a vector. So are so many numbered columns, with no more than this share of others.
VECTOR_CELLS, VECTOR_COLUMNS, VECTOR_COMPANY = 16, 64, 0.1

# e1 or embedding_1, and not sensor_1.
_DIMENSION = re.compile(r"(?i)(.?|.*(emb|dim|vec|feat|latent|pc).*)[\W_]*")

Dependent = Callable[[list[int]], list[int]]  # picks, among categories, those that depend on one another


def select_columns(
    profiles: list[ColumnProfile],
    judged: list[Judgement],
    named: Named,
    name: str,
    items: set[int],
    vectors: list[list[int]],
    dependent: Dependent | None,
) -> tuple[list[Column], list[str]]:
    """Every column with its final role, and notes. Without `dependent`, all the categories are wanted."""
    columns = [_as_named(p, verdict, named) for p, verdict in zip(profiles, judged, strict=True)]
    weights = [
        column.name for column in columns if column.reason == SURVEY_WEIGHT.reason and not named.weight
    ]
    notes = [
        f"Column {weight!r} looks like a survey weight, and is not clustered on. To weigh the rows by it, "
        f"give --weights {shlex.quote(weight)} / weights=."
        for weight in weights[:1]
    ]
    used = [j for j, column in enumerate(columns) if column.role == "used"]
    texts = [
        j
        for j, p in enumerate(profiles)
        if columns[j].role in ("text", "name", "category") and _has_sentences(p)
    ]
    text = max(texts, key=lambda j: profiles[j].mean_length, default=None)
    if embedding := {j for j in used if columns[j].kind == "text"} or _vector(used, vectors, profiles):
        # A count of tokens or a price would be one dimension in hundreds, and yet upset their common scale.
        for j in set(used) - embedding:
            if profiles[j].name not in named.use:
                columns[j] = replace(columns[j], role="ignored", reason="beside the embedding")
    elif not used or any(columns[j].kind == "number" for j in used):  # else the user chose among categories
        is_choosy = bool(named.use) or text is not None
        notes += _add_categories(columns, profiles, judged, items, dependent, is_choosy)
        if not any(column.role == "used" for column in columns):
            if text is None:
                _last_resort(columns, profiles, name)
            else:
                columns[text] = _used(columns[text], profiles[text])
        elif text is not None and len(used) <= 2:
            notes.append(
                f"To cluster the rows by their texts, give --use {shlex.quote(profiles[text].name)} / use=."
            )
    return columns, notes


def _as_named(p: ColumnProfile, verdict: Judgement, named: Named) -> Column:
    column = Column(
        p.name, verdict.kind, verdict.role, verdict.reason, p.detected.format.unit, mixed=verdict.mixed
    )
    if p.name == named.weight:
        return replace(column, kind="number", role="weight", reason="the rows' weights")
    if p.name in named.outcomes:
        return _outcome(column, p)
    if p.name in named.ignore:
        return replace(column, role="ignored", reason="ignored as asked", mixed=False)
    return _used(column, p) if p.name in named.use else column


def _vector(used: list[int], vectors: list[list[int]], profiles: list[ColumnProfile]) -> set[int]:
    if in_cells := {j for vector in vectors if len(vector) >= VECTOR_CELLS for j in vector}.intersection(
        used
    ):
        return in_cells
    stems = {
        j: says.stem_of(profiles[j].name)
        for j in used
        if len(profiles[j].values) and profiles[j].low < 0 and not profiles[j].whole
    }
    stem, size = next(iter(Counter(stems.values()).most_common(1)), (None, 0))
    is_vector = (
        stem is not None
        and bool(_DIMENSION.fullmatch(stem))
        and size >= VECTOR_COLUMNS
        and len(used) - size <= VECTOR_COMPANY * size
    )
    return {j for j, own in stems.items() if own == stem and is_vector}


def _add_categories(
    columns: list[Column],
    profiles: list[ColumnProfile],
    judged: list[Judgement],
    items: set[int],
    dependent: Dependent | None,
    is_choosy: bool,
) -> list[str]:
    """Where they are the table's substance. Unless it `is_choosy`, a table with little else takes them all."""
    used = [j for j, column in enumerate(columns) if column.role == "used" and column.kind == "number"]
    spare = [
        j
        for j, c in enumerate(columns)
        if c.role in ("category", "used") and c.kind == "category" and profiles[j].distinct <= MAX_NAMED_CODES
    ]
    has_little = all(profiles[j].distinct <= FEW_VALUES for j in used) and len(spare) >= OUTNUMBERED * len(
        used
    )
    is_bare, notes = has_little and not is_choosy, []
    if dependent is not None and not is_bare:
        needed = max(FEWEST_DEPENDENT, DEPENDENT_SHARE * (len(used) + len(items.intersection(used))))
        if len(spare) < needed or len(spare := dependent(spare)) < needed:
            return []
        notes = [
            "The categories that depend on one another are clustered too (--ignore / ignore= leaves one out)."
        ]
    # Small numbers with nothing beside them, and no name that makes them codes, are what was measured.
    plain = is_bare and all(
        judged[j] in (CODE, FLAG) and not says.CATEGORY.intersection(profiles[j].words) for j in spare
    )
    for j in spare:
        kind: Kind = "number" if plain and judged[j] is CODE else "category"
        columns[j] = replace(columns[j], kind=kind, role="used", reason="")
    return notes


def _has_sentences(p: ColumnProfile) -> bool:
    """And not mere names, nor the long answers to a closed question."""
    is_wordy = p.form == "text" and (p.mean_words > SENTENCE_WORDS or p.mean_length > FREE_TEXT_LENGTH)
    return is_wordy and p.distinct > min(MAX_NAMED_CODES, max(MAX_CODES, p.filled / 2))


def _used(column: Column, p: ColumnProfile) -> Column:
    if not p.filled:
        raise DataError(f"Column {p.name!r} is empty, so it cannot be used. Leave it out of --use / use=.")
    unit = column.unit
    if p.form == "date":
        unit = "minutes" if p.detected.format.date_format == CLOCK_FORMAT else "days since 1970"
    is_free = column.role == "text" or (column.role == "name" and p.distinct > MAX_NAMED_CODES)
    if not column.mixed and p.form == "text" and (is_free or _has_sentences(p)):
        return Column(p.name, "text", "used")
    numeric = p.form == "date" or (
        column.kind != "category" and (p.form == "number" or p.detected.number_share >= 0.5)
    )
    return Column(p.name, "number" if numeric else "category", "used", unit=unit)


def _outcome(column: Column, p: ColumnProfile) -> Column:
    """Whatever is written as numbers has a mean, which for 0 and 1 is a rate."""
    if not p.filled:
        raise DataError(
            f"Column {p.name!r} is empty, so it is no outcome. Leave it out of --outcome / outcome=."
        )
    kind: Kind = "category" if p.form == "text" else "number" if p.form == "number" else "date"
    return Column(p.name, kind, "outcome", "an outcome", column.unit)


def _last_resort(columns: list[Column], profiles: list[ColumnProfile], name: str) -> None:
    """Equal rows are one cluster, and sparse numbers are better than none; otherwise there is no table."""
    poor = [
        j for j, each in enumerate(columns) if each.role in ("constant", "empty") and each.kind == "number"
    ]
    constant = [j for j in poor if columns[j].role == "constant" and profiles[j].distinct == 1]
    varying = [j for j in poor if j not in constant and profiles[j].filled]
    if varying or len(constant) == len(columns) > 1:
        for j in varying or constant:
            columns[j] = _used(columns[j], profiles[j])
        return
    aside = listed([f"{column.name[:40]!r} ({column.reason})" for column in columns], 8)
    hint = (
        "If it has more columns than that, name the separator (--sep / sep=)."
        if len(columns) == 1 and columns[0].role not in ("name", "text")
        else "Name the columns to use (--use / use=)."
    )
    raise DataError(f"{name} has no usable column to cluster on: {aside}. {hint}")


def row_names(columns: list[Column], profiles: list[ColumnProfile], judged: list[Judgement]) -> str | None:
    """Names before IDs, and a column that says it holds names before one that does not."""
    ranked = [
        (
            column.role != "name",
            p.form != "text",
            not says.NAME.intersection(p.words),
            judged[j] is ROW_NUMBER,
            j,
        )
        for j, (column, p) in enumerate(zip(columns, profiles, strict=True))
        if column.role in ("name", "id")
    ]
    return columns[min(ranked)[-1]].name if ranked else None


def names_differ(columns: list[Column]) -> bool:
    """Whether the used columns are named for different things, unlike x and y, or pixel1 and pixel2."""
    used = [column for column in columns if column.role == "used"]
    stems = {says.stem_of(column.name) for column in used}
    alike = (len(stems) == 1 and None not in stems) or all(
        column.name.lower() in says.AXES for column in used
    )
    return not alike or len({column.unit for column in used}) > 1
