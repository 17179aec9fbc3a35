"""Settles which columns are clustered on: the judged roles, then the user's word, then what is left."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from whichk._errors import DataError, listed
from whichk._io.notation import CLOCK_FORMAT
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.options import Named
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.roles import (
    CODE,
    FLAG,
    FREE_TEXT_LENGTH,
    MAX_CODES,
    MAX_NAMED_CODES,
    ROW_NUMBER,
    SURVEY_WEIGHT,
    Judgement,
)
from whichk._preprocessing.scaling import FEWEST_DEPENDENT
from whichk._preprocessing.table import Column, Kind

FEW_VALUES = 10
OUTNUMBERED = 4  # one count beside so many categories is a table of categories
# Categories are the table's substance if several depend on one another, and are this share of the measurements.
# Beside a survey's items they are more often who answered than what was asked, so an item counts double.
DEPENDENT_SHARE = 0.5
SENTENCE_WORDS = 3


def select_columns(
    profiles: list[ColumnProfile],
    judged: list[Judgement],
    named: Named,
    name: str,
    items: set[int],
    dependent: Callable[[list[int]], list[int]] | None,
) -> tuple[list[Column], list[str]]:
    """Every column with its final role, and notes.

    `dependent` picks the categories that depend on one another; without it, all are wanted.
    """
    use, ignore, weight, outcomes = named
    columns = [
        Column(
            p.name, verdict.kind, verdict.role, verdict.reason, p.detected.format.unit, mixed=verdict.mixed
        )
        for p, verdict in zip(profiles, judged, strict=True)
    ]
    for j, p in enumerate(profiles):
        if p.name == weight:
            columns[j] = replace(columns[j], kind="number", role="weight", reason="the rows' weights")
        elif p.name in outcomes:
            columns[j] = _outcome(columns[j], p)
        elif p.name in ignore:
            columns[j] = replace(columns[j], role="ignored", reason="ignored as asked", mixed=False)
        elif p.name in use:
            columns[j] = _used(columns[j], p)
    notes = [
        f"Column {column.name!r} looks like a survey weight, and is not clustered on. To weigh the rows by it, "
        f"give --weights {shlex.quote(column.name)} / weights=."
        for column in columns
        if column.reason == SURVEY_WEIGHT.reason and weight is None
    ][:1]
    used = [j for j, column in enumerate(columns) if column.role == "used"]
    spare = [
        j for j, c in enumerate(columns) if c.role == "category" and profiles[j].distinct <= MAX_NAMED_CODES
    ]
    texts = [j for j, c in enumerate(columns) if c.role in ("text", "name") and _has_sentences(profiles[j])]
    if any(columns[j].kind != "number" for j in used):  # the user has chosen among the categories
        return columns, notes
    is_bare = (
        not use
        and all(profiles[j].distinct <= FEW_VALUES for j in used)
        and len(spare) >= OUTNUMBERED * len(used)
    )
    needed = max(FEWEST_DEPENDENT, DEPENDENT_SHARE * (len(used) + len(items.intersection(used))))
    if dependent is not None and (not is_bare or texts):
        spare = dependent(spare) if len(spare) >= needed else []
        spare = spare if len(spare) >= needed else []
    # Small numbers with nothing beside them, and no name that makes them codes, are what was measured.
    plain = is_bare and all(
        judged[j] in (CODE, FLAG) and not says.CATEGORY.intersection(profiles[j].words) for j in spare
    )
    for j in spare:
        kind: Kind = "number" if plain and judged[j] is CODE else "category"
        columns[j] = replace(columns[j], kind=kind, role="used", reason="")
    if texts and not used and not spare:
        j = max(texts, key=lambda j: profiles[j].mean_length)
        columns[j] = _used(columns[j], profiles[j])
    elif not used and not spare:
        _last_resort(columns, profiles, name)
    elif spare and dependent is not None and not is_bare:
        notes.append(
            "The categories that depend on one another are clustered too (--ignore / ignore= leaves one out)."
        )
    return columns, notes


def _has_sentences(p: ColumnProfile) -> bool:
    """And not mere names. Scripts that leave no spaces say more in each character."""
    return (
        p.form == "text"
        and (p.mean_words > SENTENCE_WORDS or p.mean_length > FREE_TEXT_LENGTH)
        and p.distinct > MAX_CODES
    )


def _used(column: Column, p: ColumnProfile) -> Column:
    if not p.filled:
        raise DataError(f"Column {p.name!r} is empty, so it cannot be used. Leave it out of --use / use=.")
    unit = column.unit
    if p.form == "date":
        unit = "minutes" if p.detected.format.date_format == CLOCK_FORMAT else "days since 1970"
    if column.kind == "text" and not column.mixed and _has_sentences(p):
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
    return Column(
        p.name, "number" if p.form == "number" else "category", "outcome", "an outcome", column.unit
    )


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
        if len(columns) == 1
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
