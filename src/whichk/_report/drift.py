"""What a check of new rows found: in words, as JSON and as a page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._decision import NO_CLUSTER
from whichk._errors import listed
from whichk._labelling.drift import (
    FALSE_ALARMS,
    Seen,
    Shift,
    Summary,
    medians,
    moved_shares,
    rescaling,
    shifts,
)
from whichk._preprocessing.recipe import Feature
from whichk._report.wording import counted, name, number, percent, whole

LISTED_COLUMNS = 12
_SLIPS = 0.02  # of the cells
_FEWEST_SCALED = 30  # any shift of fewer rows looks like a factor


class Share(NamedTuple):
    before: float
    now: float
    rows: int  # of the new ones
    changed: bool


@dataclass(frozen=True, repr=False)
class Check:
    """How new rows compare with those that were clustered. `print` gives it in words.

    Attributes
    ----------
    shares : dict
        By cluster, and -1 for the rows in none: `.before`, `.now`, `.rows` and `.changed`.
    columns : dict
        By the name of each column that moved, what happened to it. The worst come first.
    faults : list of str
        Those among them that look broken: in another unit, empty, or with many unseen categories.
    """

    shares: dict[int, Share]
    columns: dict[str, str]
    faults: list[str]
    names: dict[int, str]  # of the clusters

    @property
    def drifted(self) -> bool:
        """Whether any share or column has moved, by more than chance and by more than a trifle."""
        return bool(self.columns) or any(share.changed for share in self.shares.values())

    @property
    def rows(self) -> int:
        return sum(share.rows for share in self.shares.values())

    @property
    def headline(self) -> str:
        found = "they differ from the clustered rows" if self.drifted else "no drift from the clustered rows"
        return f"{counted(self.rows, 'row')} scored: {found}."

    @property
    def advice(self) -> str:
        if self.faults:
            broken = listed(map(name, self.faults), LISTED_COLUMNS)
            return f"Correct {broken} and score again: until then, many labels may be wrong."
        return "If the change lasts, find the clusters again on recent rows." * self.drifted

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        clusters = [{"cluster": c, "name": self.names[c], **own._asdict()} for c, own in self.shares.items()]
        columns = [
            {"name": c, "change": words, "fault": c in self.faults} for c, words in self.columns.items()
        ]
        return {"rows": self.rows, "drifted": self.drifted, "shares": clusters, "columns": columns}

    def to_html(self) -> str:
        """One page that needs no network."""
        from whichk._report.report import environment

        return environment().get_template("drift.html").render(check=self)

    def __str__(self) -> str:
        lines = [self.headline, "", "cluster  before   now"]
        for cluster, (before, now, rows, changed) in self.shares.items():
            if cluster != NO_CLUSTER or before or now:
                trend = (", up" if now > before else ", down") * changed
                title = f"{whole(self.names[cluster])} ({counted(rows, 'row')}{trend})"
                lines.append(f"{cluster:>7}  {percent(before):>6}  {percent(now):>4}  {title}")
        moved = [f"  {name(column)} {words}" for column, words in self.columns.items()]
        if len(moved) > LISTED_COLUMNS + 1:
            moved[LISTED_COLUMNS:] = [f"  and {len(moved) - LISTED_COLUMNS:,} more"]
        lines += ["", "Columns that moved:", *moved] if moved else []
        return "\n".join([*lines, "", self.advice]).rstrip()

    __repr__ = __str__


def check(
    features: tuple[Feature, ...],
    old: Summary | None,
    seen: Seen,
    before: Floats,
    now: Floats,
    names: list[str],
) -> Check:
    """`before` and `now` count the rows in each cluster and, last, those in none."""
    moved, numbers = moved_shares(before, now), [*range(len(names)), NO_CLUSTER]
    shares = {
        cluster: Share(
            float(before[c] / max(before.sum(), 1)),
            float(now[c] / max(now.sum(), 1)),
            int(now[c]),
            c in moved,
        )
        for c, cluster in enumerate(numbers)
    }
    found = moved_columns(features, old, seen)
    return Check(
        shares,
        {column: words for column, words, _ in found},
        [column for column, _, is_fault in found if is_fault],
        dict(zip(numbers, [*names, "in no cluster"], strict=True)),
    )


def moved_columns(
    features: tuple[Feature, ...], old: Summary | None, seen: Seen
) -> list[tuple[str, str, bool]]:
    """Each one's name, what happened to it, and whether that looks like a fault."""
    if old is None or not (readings := seen.readings).size:
        return []
    found = {}
    for j, item in enumerate(features):  # the old rows' own slips counted as gaps
        unread, usual = seen.unread.get(item.name), 2 * old.gaps[j] / max(old.n_rows, 1) + _SLIPS
        if unread and unread.cells > max(seen.n_rows * usual, 1):
            cells = counted(unread.cells, "cell")
            found[item.name] = f"has {cells} that cannot be read as before, such as {unread.first[0]}.", True
        # Even in one row, if no old one of so many had a gap there.
        elif old.n_rows >= 2 / FALSE_ALARMS and not old.gaps[j] and np.isnan(readings[:, j]).all():
            found[item.name] = "is empty.", True
    for shift in shifts(old, Summary.of(readings, features, old), features):
        item, j = features[shift.column], shift.column
        factor = (
            rescaling(old, j, readings[:, j])
            if shift.kind == "values" and len(readings) >= _FEWEST_SCALED
            else None
        )
        if factor is None:
            found.setdefault(item.name, (_words(shift, item, old, readings), shift.is_fault))
        else:
            words = f"may be in another unit: its values are about {factor:.2g} times the old ones."
            found.setdefault(item.name, (words if factor else "has one value throughout.", True))
    return sorted(((column, *said) for column, said in found.items()), key=lambda each: not each[2])


def _words(shift: Shift, item: Feature, old: Summary, readings: Floats) -> str:
    change, cuts = (
        f"{percent(shift.now)} of the rows, against {percent(shift.before)} before",
        old.cuts[shift.column],
    )
    if shift.kind == "gaps":
        return "is empty." if shift.now == 1 else f"has gaps in {change}."
    if shift.kind == "unseen":
        return f"has an unseen or rare category in {change}."
    if item.levels:
        return f"is {name(item.levels[shift.place])!r} in {change}."
    was, now, cut = old.medians[shift.column], medians(readings[:, [shift.column]])[0], cuts[shift.place]
    written = item.format
    if written and written.answers and 1 <= cut < len(written.answers) + 1:
        return f"is at most {name(written.answers[int(cut + 1e-9) - 1])!r} in {change}."
    spread = float(cuts[-1] - cuts[0]) * 10
    if written and written.form == "date":  # whose numbers are not those that were written
        return f"has {'later or higher' if now > was else 'other'} values than before."
    middle = f"median is {number(now, min(spread, abs(now)))}, and was about {number(was, spread)}"
    if shift.kind == "unit":
        return f"may be in another unit: its {middle}; it is outside its usual range in {change}."
    return f"is at most {number(cut, spread)} in {change}; its {middle}."
