"""Every decision that was made about the input, each with its override."""

import re
import shlex
from collections import defaultdict
from typing import NamedTuple

from whichk._errors import listed
from whichk._report.evidence import ColumnUse, Evidence
from whichk._report.sentences import ask_for, labels_command, lead_curve, option
from whichk._report.wording import counted, name, printable, row_list, whole

LISTED_ROWS, MANY_COLUMNS = 4, 20
USABLE_LEVELS = 60  # a category with more is not worth its one-hot columns


class Entry(NamedTuple):
    topic: str
    lines: list[str]


def decisions(evidence: Evidence, max_names: int) -> list[Entry]:
    """Of columns that were treated alike, at most `max_names` are named."""
    entries = [
        Entry("Used", _used(evidence, max_names)),
        Entry("Set aside", _set_aside(evidence, max_names)),
        Entry("View", [_view(evidence)]),
        Entry("Method", [_method(evidence)]),
        Entry("Rows", _rows(evidence)),
        Entry("Sample", _sample(evidence)),
        Entry("Notes", _notes(evidence)),
        Entry("To label", [labels_command(evidence, evidence.segments.k)] if evidence.segments else []),
    ]
    return [entry for entry in entries if entry.lines]


def _notes(evidence: Evidence) -> list[str]:
    """But for the one that stands beside the curve, and the doubts, which come first of all."""
    lead = lead_curve(evidence)
    beside = evidence.criteria[lead].note if lead else ""
    return [printable(note) for note in evidence.notes if note not in (beside, *evidence.doubts)]


def _grouped(pairs: list[tuple[str, str]], max_names: int) -> list[str]:
    groups = defaultdict(list)
    for column, treatment in pairs:
        groups[printable(treatment)].append(whole(column) or "unnamed")
    lines = [
        listed(names, max_names)
        + (f" ({_plural(treatment) if names[1:] else treatment})" if treatment else "")
        for treatment, names in groups.items()
    ]
    left_out = sum(len(names) for names in list(groups.values())[max_names:])
    return lines[:max_names] + ([f"and {counted(left_out, 'more column')}"] if left_out else [])


def _plural(treatment: str) -> str:
    """ "a category" gives "categories"; "constant" stays."""
    article, _, noun = treatment.partition(" ")
    return re.sub("y$", "ie", noun) + "s" if article in ("a", "an") else treatment


def _treatment(column: ColumnUse, evidence: Evidence) -> str:
    if column.embedder:
        change = option(evidence, "--embedder NAME", "embedder=NAME")
        return f"embedded by {column.embedder}; {change} picks another model"
    return f"{column.dimensions:,} dimensions" if column.dimensions else column.transform


def _used(evidence: Evidence, max_names: int) -> list[str]:
    used = [(column.name, _treatment(column, evidence)) for column in evidence.columns if column.used]
    hint = f"Leave one out with {option(evidence, '--ignore NAME', 'ignore=[NAME]')}."
    hints = [hint] * (len(used) > 1 and not evidence.is_matrix)
    transforms = {transform for _, transform in used}
    if len(used) == len(evidence.columns) > MANY_COLUMNS and len(transforms - {"left out as redundant"}) == 1:
        return [f"all {len(used):,} columns, from {name(used[0][0])} to {name(used[-1][0])}", *hints]
    if "left out as noise" in transforms:
        hints.append(f"{option(evidence, '--scale', 'scale=True')} keeps the noise.")
    if transforms == {"standardised"}:  # the view says so
        used = [(column, "") for column, _ in used]
    return _grouped(used, max_names) + hints


def _set_aside(evidence: Evidence, max_names: int) -> list[str]:
    aside = [column for column in evidence.columns if not column.used]
    lines = _grouped([(column.name, column.reason or column.role) for column in aside], max_names)
    usable = [
        table.column.name
        for table in evidence.grouping.cross_tables
        if table.column.role == "date"
        or (table.column.role == "category" and len(table.levels) <= USABLE_LEVELS)
    ]
    usable += [column.name for column in aside if column.reason == "beside the embedding"]
    if usable and not evidence.is_matrix:
        use = option(evidence, f"--use {shlex.quote(usable[0])}", f"use=[{usable[0]!r}]")
        such = "one as in " * (len(usable) > 1)
        lines.append(
            f"To cluster on {listed(map(name, usable), 5, last='or')} too, add {such}{printable(use)}"
        )
    return lines


def _view(evidence: Evidence) -> str:
    view = printable(evidence.view)
    if all(
        not column.used or column.embedder or column.transform == "one-hot" for column in evidence.columns
    ):
        return view
    if any(column.transform in ("standardised", "logged and standardised") for column in evidence.columns):
        return f"{view} ({option(evidence, '--no-scale', 'scale=False')} takes the numbers as given)"
    return f"{view} ({option(evidence, '--scale', 'scale=True')} standardises them)"


def _method(evidence: Evidence) -> str:
    change = option(evidence, "--method NAME", "method=NAME")
    return f"{printable(evidence.method)} ({change} picks another; {ask_for(evidence, 'N')} fixes k)"


def _rows(evidence: Evidence) -> list[str]:
    if evidence.labelled == evidence.rows:
        lines = [f"all {evidence.rows:,} labelled"]
    else:
        lines = [f"{evidence.labelled:,} of {evidence.rows:,} labelled; the others get -1"]
    kinds = [(evidence.outliers, "in no cluster"), (evidence.unmeasured, "with too few measurements")]
    for (total, first), kind in kinds:
        if total:
            examples = f": {row_list(first, evidence, LISTED_ROWS, total)}" if first else ""
            lines.append(f"{total:,} {kind}{examples}")
    return lines + ["Shares, medians, rates and means count the weights."] * evidence.weighted


def _sample(evidence: Evidence) -> list[str]:
    lines = []
    if sampling := evidence.sampling:
        lines.append(
            f"{sampling.rows:,} random rows chose k; they could show a cluster of about "
            f"{sampling.smallest_cluster:,} rows or more. "
            f"Change it with {option(evidence, '--sample N', 'sample=N')}."
        )
    if drawn := evidence.described.profile.from_rows:
        lines.append(f"Medians, and shares in columns of numbers, come from {drawn:,} rows.")
    return lines
