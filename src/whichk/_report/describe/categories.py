"""How clusters differ in the categories, and how well they agree with known classes."""

import numpy as np

from whichk._arrays import Ints
from whichk._labelling.tally import LevelCounts, ratio
from whichk._report.evidence import ColumnUse, CrossTable, Leaning

MAX_LEANINGS, MONTHS = 4, 12
LARGE = 0.35  # the lead of a value's share in the cluster over that elsewhere, as 70% against 35%
STANDARD_ERRORS = 2.0  # three rows of one sex are no finding


def cross_table(column: ColumnUse, counted: LevelCounts, k: int) -> CrossTable:
    """Many months are pooled into years."""
    levels = {level for _, level in counted}
    length = len("2024") if column.role == "date" and len(levels) > MONTHS else None
    names = sorted({level[:length] for level in levels}, key=_naturally)
    index = {level: j for j, level in enumerate(names)}
    counts = np.zeros((k, len(names)), dtype=np.int64)
    for (cluster, level), count in counted.items():
        counts[cluster, index[level[:length]]] += count
    purity = float(counts.max(axis=1).sum() / counts.sum())
    return CrossTable(column, tuple(names), counts, purity, adjusted_rand(counts))


def _naturally(level: str) -> tuple[int, str]:
    """So that 9 comes before 10."""
    return len(level) - len(level.lstrip("0123456789")), level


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


def commonest(table: CrossTable) -> list[Leaning]:
    """Each cluster's commonest value. Its share is 0 where the cluster has only gaps."""
    clusters, best = np.arange(len(table.counts)), table.counts.argmax(axis=1)
    sizes, own = table.counts.sum(axis=1), table.counts[clusters, best]
    others = ratio(table.counts.sum(axis=0)[best] - own, sizes.sum() - sizes)
    return [
        Leaning(table.column, table.levels[j], share, elsewhere)
        for j, share, elsewhere in zip(best, ratio(own, sizes).tolist(), others.tolist(), strict=True)
    ]


def leanings(tables: list[CrossTable], k: int) -> list[tuple[Leaning, ...]]:
    """For each cluster, the values that are far commoner in it than elsewhere; used columns first."""
    found: list[list[Leaning]] = [[] for _ in range(k)]
    for table in tables:
        sizes = table.counts.sum(axis=1)
        for cluster, leaning in enumerate(commonest(table)):
            if 0 < sizes[cluster] < sizes.sum():
                error = np.sqrt(leaning.others * (1 - leaning.others) / sizes[cluster])
                if (
                    leaning.share - leaning.others >= max(LARGE, STANDARD_ERRORS * error)
                    and sizes[cluster] > 2
                ):
                    found[cluster].append(leaning)
    return [
        tuple(sorted(own, key=lambda one: (not one.column.used, one.others - one.share))[:MAX_LEANINGS])
        for own in found
    ]
