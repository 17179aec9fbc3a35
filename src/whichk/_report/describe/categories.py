"""How clusters differ in the categories, and how well they agree with known classes."""

from functools import partial

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._labelling.tally import LevelCounts, ratio
from whichk._preprocessing.table import Table
from whichk._preprocessing.vocabulary import CATEGORY, words_of
from whichk._report.describe.traits import Variable
from whichk._report.evidence import ColumnUse, CrossTable, Share, Trait

MONTHS = 12
FEW_DATES = 6  # with more, a date is summed up as a year
YES_AND_NO = "yes/no y/n true/false t/f 1/0 ja/nein ja/nee oui/non si/no sí/no sì/no sim/não 是/否".split()  # noqa: SIM905


def cross_table(column: ColumnUse, counted: LevelCounts) -> CrossTable:
    """Many months are pooled into years, and spellings that differ between batches into the commonest."""
    length = len("2024") if column.role == "date" and len(counted) > MONTHS else None
    spellings: dict[str, str] = {}
    pooled: LevelCounts = {}
    for level, sums in sorted(counted.items(), key=lambda item: -item[1][0].sum()):
        if sums[0].any():
            level = spellings.setdefault(_key(level[:length]), level[:length])
            pooled[level] = pooled.get(level, 0.0) + sums
    levels = tuple(sorted(pooled, key=_naturally))
    rows, weights, squares = np.stack([pooled[level] for level in levels], axis=2)
    counts = rows.astype(np.int64)
    purity = float(counts.max(axis=1).sum() / counts.sum())
    return CrossTable(
        column, levels, counts, weights, squares, _yes(column, levels), purity, adjusted_rand(counts)
    )


def _key(level: str) -> str:
    """Short codes, such as Aa and AA, differ by their case."""
    return level.lower() if len(level) > 2 or level.lower() == "no" else level


def _naturally(level: str) -> tuple[int, str]:
    """So that 9 comes before 10."""
    return len(level) - len(level.lstrip("0123456789")), level


def _yes(column: ColumnUse, levels: tuple[str, ...]) -> int | None:
    """The 0 and 1 of a sex or a type are codes."""
    words = [level.lower() for level in levels]
    if "1" in words and (CATEGORY - {"flag"}).intersection(words_of(column.name)):
        return None
    return next((yes for yes in (0, 1) if "/".join(words[yes:] + words[:yes]) in YES_AND_NO), None)


def is_timeline(table: CrossTable) -> bool:
    years = all(level[:4].isdecimal() for level in table.levels)
    return table.column.role == "date" and len(table.levels) > FEW_DATES and years


def adjusted_rand(counts: Ints) -> float:
    """Hubert and Arabie (1985): 1 for the same grouping, and 0 on average for unrelated ones."""
    both, first, second, every = (
        float(np.sum(sizes * (sizes - 1.0)))
        for sizes in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    if first == both == second:
        return 1.0
    expected = first * second / every
    return (both - expected) / ((first + second) / 2 - expected)


def shares_of(table: CrossTable) -> tuple[Floats, Floats]:
    """Clusters × levels: each value's share of the cluster, and of the other clusters' rows."""
    own, others = (
        ratio(weights, weights.sum(axis=1, keepdims=True))
        for weights in (table.weights, table.weights.sum(axis=0) - table.weights)
    )
    return own, others


def commonest(table: CrossTable) -> list[Trait | None]:
    """Each cluster's commonest value, unless it has only gaps."""
    own, others = shares_of(table)
    return [
        Trait(table.column, "high", table.levels[j], share=Share(own[c, j], others[c, j]))
        if own[c, j]
        else None
        for c, j in enumerate(own.argmax(axis=1))
    ]


def level_variables(cross: CrossTable, table: Table, compared: Ints) -> list[Variable]:
    """Each cluster is offered the one value in which it leads the others most."""
    own, others = shares_of(cross)
    leads = (own - others) * others.any(axis=1, keepdims=True)
    best, overall = leads.argmax(axis=1), ratio(cross.weights.sum(axis=0), cross.weights.sum())
    codes, names = table.levels(cross.column.name, compared) if cross.column.used else (0 * compared, [""])
    keys = np.array([*map(_key, names), ""])[codes]
    return [
        Variable(
            cross.column,
            np.maximum(leads[:, j], 0) * (best == j),
            overall[j] ** 2 + (1 - overall[j]) ** 2,
            np.ones(len(own)),
            1.0 * (keys == _key(cross.levels[j])),
            partial(_with_share, own[:, j], others[:, j]),
            cross.levels[j],
            None if cross.yes is None else cross.yes == j,
        )
        for j in np.unique(best).tolist()
    ]


def _with_share(own: Floats, others: Floats, cluster: int, trait: Trait) -> Trait:
    return trait._replace(share=Share(float(own[cluster]), float(others[cluster])))
