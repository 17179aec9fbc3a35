"""Chooses what to say of each cluster, from numbers and categories alike."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._labelling.tally import ratio
from whichk._preprocessing.vocabulary import words_of
from whichk._report.evidence import ColumnUse, Trait, TraitKind

LARGE = 0.5  # a row of the cluster is above another 3 times in 4, or a share is about 70% against 33%
LEAST = 0.1  # about a fifth of a standard deviation, which Cohen (1988) calls small
NARROW = 0.55  # the spread of ranks, against the other rows': the middle 80% of one hump has 0.5
MAX_TRAITS, ENOUGH_TRAITS = 5, 3  # what is not a large difference only fills a short list
MAX_LEVEL_TRAITS, MAX_VARIABLES = 4, 1_000
# Columns say the same thing if their ranks correlate so; less is enough where their names are akin.
SAME, SAME_IF_AKIN = 0.9, 0.5
SAME_WITHIN = 0.25  # inside the clusters too, for any two columns that part the same clusters correlate
HARDLY = 0.2  # a strength: a row of the cluster is above another 3 times in 5
NOTHING, SLIGHT, SHAPED, SHIFTED = range(4)  # tiers of what can be said


class Variable(NamedTuple):
    """Anything in which a cluster may differ: a column of numbers, or having one value of a category."""

    column: ColumnUse
    shifts: Floats  # by cluster, the chance that one of its rows is above another's, less that of being below
    ties: float  # the chance that two rows are equal
    widths: Floats  # by cluster, its spread over the other rows'; 1 where that tells nothing
    values: Floats  # of the few rows on which variables are compared
    with_figures: Callable[[int, Trait], Trait]  # adds a cluster's medians or shares
    level: str = ""
    is_yes: bool | None = None  # of a level of a yes/no column


def choose_traits(
    variables: Sequence[Variable], sizes: Ints, labels: Ints
) -> list[tuple[tuple[Trait, ...], tuple[Trait, ...]]]:
    """Each cluster's `traits` and `large`. `sizes` count the rows of the shifts; `labels` are the values'."""
    if not variables or np.count_nonzero(sizes) < 2:
        return [((), ())] * len(sizes)
    tiers, strengths = _graded(variables, sizes)
    kept = np.argsort(-(tiers + strengths).max(axis=0), kind="stable")[:MAX_VARIABLES]
    kept = np.sort(kept[tiers[:, kept].any(axis=0)])
    variables = [variables[j] for j in kept]
    alike = _alike(variables, labels)
    return [_of_cluster(c, variables, tiers[c, kept], strengths[c, kept], alike) for c in range(len(sizes))]


def differing_columns(variables: Sequence[Variable], sizes: Ints) -> tuple[ColumnUse, ...]:
    used = [each for each in variables if each.column.used]
    if not used or np.count_nonzero(sizes) < 2:
        return ()
    tiers, strengths = _graded(used, sizes)
    differs = ((tiers > SLIGHT) | ((tiers == SLIGHT) & (strengths > HARDLY))).any(axis=0)
    found = dict.fromkeys(each.column for each, does in zip(used, differs, strict=True) if does)
    return tuple(found) if (tiers > SLIGHT).any() else ()


def _graded(variables: Sequence[Variable], sizes: Ints) -> tuple[Ints, Floats]:
    """Clusters × variables: what can be said, and how strongly, from 0 to 1."""
    shifts = np.abs([each.shifts for each in variables]).T
    widths = np.array([each.widths for each in variables]).T
    # Ties hide differences. With this power, a number is about as strong when it is cut into two classes.
    strengths = 1 - np.maximum(1 - shifts, 0) ** (1 + np.array([each.ties for each in variables]))
    # Among many columns, a small cluster is far out in some by chance alone; a slight claim must be surer.
    error = np.sqrt((1 / np.maximum(sizes, 1) + 1 / np.maximum(sizes.sum() - sizes, 1)) / 3)[:, None]
    chance, surely = (error * np.sqrt(2 * np.log(len(variables) * odds)) for odds in (2, 100))
    narrowness = 1 - np.minimum(widths, 1 / widths)
    tiers = np.select(
        [
            strengths >= np.clip(chance, LARGE, 0.99),
            (narrowness >= np.maximum(1 - NARROW, chance)) & (shifts < LARGE),
            (strengths >= np.maximum(LEAST, surely)) & (strengths < LARGE),
        ],
        [SHIFTED, SHAPED, SLIGHT],
    )
    return tiers, np.where(tiers == SHAPED, narrowness, strengths)


def _alike(variables: Sequence[Variable], labels: Ints) -> Ints:
    """Variables × variables: 1 where two say the same thing, -1 where they do so in reverse, and otherwise 0."""
    values = np.array([each.values for each in variables]).reshape(len(variables), len(labels))
    members = labels == np.unique(labels)[:, None]
    within = values - (values @ members.T / members.sum(axis=1)) @ members
    overall = values - values.mean(axis=1, keepdims=True)
    total = overall @ overall.T
    # A little of the total speaks for columns that do not vary within any cluster.
    across, inside = (
        ratio(products, np.sqrt(np.outer(products.diagonal(), products.diagonal())))
        for products in (total, within @ within.T + 1e-3 * total)
    )
    same = (np.abs(across) >= SAME_IF_AKIN) & (inside * np.sign(across) >= SAME_WITHIN)
    words = [words_of(each.column.name) for each in variables]
    for one, other in np.argwhere(same & (np.abs(across) < SAME)).tolist():
        first, second = set(words[one]), set(words[other])
        same[one, other] = words[one][:1] == words[other][:1] or first <= second or second <= first
    return (same * np.sign(across)).astype(np.int64)


def _of_cluster(
    cluster: int, variables: Sequence[Variable], tiers: Ints, strengths: Floats, alike: Ints
) -> tuple[tuple[Trait, ...], tuple[Trait, ...]]:
    signs = np.sign([each.shifts[cluster] for each in variables]) * (tiers != SHAPED)
    order = [j for j in np.lexsort((-strengths, -tiers)).tolist() if tiers[j]]
    order = [j for j in order if tiers[j] > SLIGHT or not variables[j].column.cycle]

    def plain(j: int) -> Trait:
        variable = variables[j]
        kind: TraitKind = "high" if signs[j] > 0 and variable.is_yes is not False else "low"
        if tiers[j] == SHAPED:
            kind = "middle" if variable.widths[cluster] < 1 else "spread"
        if variable.column.cycle and kind != "spread":  # a circle has no high or low
            kind = "around"
        return Trait(variable.column, kind, variable.level, variable.is_yes is not None)

    in_full = cache(lambda j: variables[j].with_figures(cluster, plain(j)))
    telling = [j for j in order if variables[j].column.used]
    best = tiers[telling[0]] if telling else NOTHING
    used = [j for j in telling if tiers[j] > SLIGHT or best < SHIFTED]
    does = next(([j] for j in used if tiers[j] == best and plain(j).kind == "high"), [])
    traits: list[Trait] = []
    free = np.isin(np.arange(len(variables)), telling)
    for j in does + used:
        if free[j] and len(traits) < (MAX_TRAITS if tiers[j] == SHIFTED else ENOUGH_TRAITS):
            # What falls just short of the tier still belongs to the idea.
            is_near = (tiers == SLIGHT) & (signs[j] != 0) & (strengths > strengths[j] - LEAST)
            idea = _idea(j, free, (tiers == tiers[j]) | is_near, alike, signs)
            # CASH_ADVANCE speaks for CASH_ADVANCE_FREQUENCY.
            words = {i: set(words_of(variables[i].column.name)) for i in idea}
            plainer = [i for i in idea if words[i] and words[i] < words[j] and plain(i).kind == plain(j).kind]
            head = min(plainer, key=lambda i: len(words[i]), default=j)
            others = tuple(plain(i) for i in idea if i != head)
            traits.append(in_full(head)._replace(is_slight=bool(tiers[j] == SLIGHT), alike=others))
    numbers = [j for j in used if tiers[j] > SLIGHT and not variables[j].level][:MAX_TRAITS]
    numbers = [j for j in numbers if tiers[j] == SHIFTED or j in numbers[: ENOUGH_TRAITS - 1]]
    levels = [j for j in order if tiers[j] == SHIFTED and variables[j].level]
    levels.sort(key=lambda j: not variables[j].column.used)
    return tuple(traits), tuple(map(in_full, numbers + levels[:MAX_LEVEL_TRAITS]))


def _idea(first: int, free: Bools, peers: Bools, alike: Ints, signs: Floats) -> list[int]:
    """The `peers` that say what the first does. They, and weaker echoes, cease to be free."""
    idea, latest = [], np.array([first])
    free[first] = False
    while len(latest):
        idea += latest.tolist()
        # Columns that go together elsewhere, but here part ways, are worth a line each.
        near = free & ((alike[latest] != 0) & (alike[latest] * signs[latest, None] * signs >= 0)).any(axis=0)
        free &= ~near
        latest = np.flatnonzero(near & peers)
    return idea
