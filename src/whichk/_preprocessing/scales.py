"""Finds the questions that share a scale, in numbers or in words, and the answers that are none."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._io.chunk import CellFormat
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import RowChoice
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.profile import FEW_LEVELS, ColumnProfile

TOP = 10
# So many columns with one range are a scale. Short ranges are shared by chance, so they take more.
FEWEST_ITEMS, FEWEST_SHORT_ITEMS = 3, 5
# What survey software writes for "refused", "don't know" and "not asked".
FAR_CODES = frozenset(
    {
        *range(-9, -6),
        *range(96, 100),
        *range(-99, -95),
        *range(996, 1000),
        66,
        77,
        88,
        -66,
        -77,
        -88,
        777,
        888,
    }
)
_LEAST_CODE = 7  # and 8 and 9, beyond a shorter scale
_MOST_CODED = 0.25  # of all the answers
# Words are in order if one score for each explains this share of the dependence between the items, and no other
# score does nearly as well, as one would where people simply repeat their own choice.
_ORDERED_SHARE, _NEXT_SHARE = 0.35, 0.6
_SURE = 4.0  # standard errors
_LEAST_CORRELATION = 0.25  # of the usual item with its closest partner; those of real scales have 0.4 or more
_SCORED_ITEMS, _SCORING_STEPS = 60, 20
_RARE_SHARE = 0.02  # a rarer word gets a score, but has little say in those of the others


class Scale(NamedTuple):
    items: list[int]
    written: CellFormat  # with what its cells mean


def find_scales(profiles: list[ColumnProfile], cells: FrameCells, rows: RowChoice) -> list[Scale]:
    """`profiles` are of these rows."""
    return _numbered(profiles, cells, rows) + _worded(profiles, cells, rows)


def _numbered(profiles: list[ColumnProfile], cells: FrameCells, rows: RowChoice) -> list[Scale]:
    answers = {
        j: set(np.unique(p.values).tolist()) - FAR_CODES
        for j, p in enumerate(profiles)
        if 1 < p.distinct <= FEW_LEVELS and p.whole and p.repeats and not says.names_a_category(p.words)
    }
    answers = {j: own for j, own in answers.items() if own and min(own) >= -TOP and max(own) <= TOP}
    scales = []
    while tops := Counter(max(own) for own in answers.values() if len(own) > 2):
        top, count = tops.most_common(1)[0]
        sure = [j for j, own in answers.items() if max(own) == top and len(own) > 2]
        items = [
            j
            for j, own in answers.items()
            if j in sure or (max(own) <= top + 2 and _goes_with(j, sure, profiles))
        ]
        if count >= 2 and len(items) >= (FEWEST_ITEMS if top >= 4 else FEWEST_SHORT_ITEMS):
            scales.append(Scale(items, CellFormat("number", gap_codes=_codes(cells.numbers(items, rows)))))
        for j in items:
            del answers[j]
    return scales


def _goes_with(column: int, items: list[int], profiles: list[ColumnProfile]) -> bool:
    """An item on which nobody chose the top answer is numbered as the others are, or stands among them."""
    p = profiles[column]
    if stem := says.stem_of(p.name):
        return any(stem == says.stem_of(profiles[j].name) for j in items)
    return p.distinct > 2 and len(items) >= FEWEST_ITEMS and min(abs(column - j) for j in items) == 1


def _codes(values: Floats) -> tuple[float, ...]:
    """The numbers that lie off the items' scale: far off, beyond a hole, or out of its order."""
    known = values[~np.isnan(values)]
    levels = np.unique(known).astype(int).tolist()
    near = [level for level in levels if level not in FAR_CODES]
    scale = [level for level in near if level >= 0]
    suspects = [[level for level in levels if level in FAR_CODES and -6 not in levels]]
    if scale and (scale[0] == 1 or scale[-1] >= 3 - near[0]):  # it is no scale from -3 to 3
        suspects.append([level for level in near if level < 0])
    for place, level in enumerate(scale[1:] if TOP not in scale else [], 1):
        # Counts start from 0, and their tails have holes.
        top, has_hole = scale[place - 1], level - scale[place - 1] > (1 if scale[0] == 1 else 3)
        if level >= _LEAST_CODE and (has_hole or (scale[0] == 1 and _breaks_the_order(values, top, level))):
            suspects.append(scale[place:])
            break
    return tuple(
        float(code) for codes in suspects if np.isin(known, codes).mean() < _MOST_CODED for code in codes
    )


def _breaks_the_order(values: Floats, top: int, beyond: int) -> bool:
    """Whether the other items foretell an ordinary answer where `beyond` stands, and a high one at `top`."""
    valid = (values >= 1) & (values <= top)
    means = np.where(valid, values, 0).sum(axis=0) / np.maximum(valid.sum(axis=0), 1)
    centred = np.where(valid, values - means, 0)
    links = centred.T @ centred
    np.fill_diagonal(links, 0)
    foretold = centred @ links
    slope = np.vdot(foretold, centred) / (np.vdot(foretold[valid], foretold[valid]) + 1e-300)
    foretold = slope * foretold + means
    usual, high, own = foretold[valid], foretold[values == top], foretold[values == beyond]
    error = usual.std() * np.sqrt(1 / len(high) + 1 / len(own))
    return bool(own.mean() < min((usual.mean() + high.mean()) / 2, high.mean() - _SURE * error))


def _worded(profiles: list[ColumnProfile], cells: FrameCells, rows: RowChoice) -> list[Scale]:
    families: list[tuple[set[str], list[int]]] = []
    for j in sorted(range(len(profiles)), key=lambda j: -len(profiles[j].levels)):
        own = {level.casefold() for level in profiles[j].levels if not says.is_refusal(level)}
        if len(own) > 1 and profiles[j].form == "text":
            family = next((each for each in families if len(own & each[0]) > len(own - each[0])), None)
            if family is None:
                families.append(family := (set(), []))
            family[0].update(own)
            family[1].append(j)
    scales = [_in_order(sorted(items), cells, rows) for words, items in families if 2 < len(words) <= TOP + 1]
    found = [scale for scale in scales if scale is not None]
    # A lone "low, medium, high" only describes, as a lone category does.
    return found if sum(len(scale.items) for scale in found) > 1 else []


def _in_order(items: list[int], cells: FrameCells, rows: RowChoice) -> Scale | None:
    """By what the words mean, or else by the file's own order, or else by the data."""
    codes, names = cells.shared_levels(items, rows)
    answers = [name for name in names if not says.is_refusal(name)]
    places = [says.place_of(answer) for answer in answers]
    if None in places or len(set(places)) < len(places):
        declared = max((cells.chunk.orders.get(cells.frame.columns[j], ()) for j in items), key=len)
        if len(items) < FEWEST_ITEMS:
            return None
        are_codes = all(len(answer) <= 2 and answer.isascii() for answer in answers)
        if set(answers) <= set(declared):
            places = [declared.index(answer) for answer in answers]
        elif (
            len(answers) < 4
            or are_codes
            or not (places := _scores(codes, [names.index(each) for each in answers]))
        ):
            return None
    ordered = tuple(answer for _, answer in sorted(zip(places, answers, strict=True)))
    return Scale(items, CellFormat("number", answers=ordered, gap_words=tuple(sorted({*names} - {*answers}))))


def _scores(codes: Ints, levels: list[int]) -> list[float | None]:
    """A score for each level under which the items correlate most, either way; none if no order fits.

    It is optimal scaling (Gifi 1990), with one quantification for all the items.
    """
    present = (codes[:, :_SCORED_ITEMS, None] == levels).astype(np.float32)
    n, m, size = present.shape
    shares = present.mean(axis=0)
    roots = np.sqrt(shares.mean(axis=0) + _RARE_SHARE)
    flat = ((present - shares) / roots).reshape(n, -1)
    tables = (flat.T @ flat / n).reshape(m, size, m, size).transpose(0, 2, 1, 3)[~np.eye(m, dtype=bool)]
    free = np.square(flat).mean() * size  # with the χ² values below, what chance gives
    # A habit such as choosing the extremes links all the items alike, so what differs between pairs is surer.
    for own in (tables - tables.mean(axis=0), tables):
        strengths, axes = np.linalg.eigh(np.einsum("pab,pcb->ac", own, own) * n / len(own))
        scores, strengths = axes[:, -1], strengths - free
        for _ in range(_SCORING_STEPS):
            correlations = own @ scores @ scores
            scores = correlations @ (own @ scores)
            scores /= np.linalg.norm(scores) + 1e-30
        explained = n * np.square(correlations).mean() - 1
        closest = np.median(abs(tables @ scores @ scores).reshape(m, -1).max(axis=1))
        if (
            explained > max(_ORDERED_SHARE * (strengths.sum() + free * (size - free)), 1)
            and strengths[-2] < _NEXT_SHARE * strengths[-1]
            and closest > max(_LEAST_CORRELATION, _SURE / np.sqrt(n))
        ):
            scores = scores * roots / shares.mean(axis=0)
            # The data cannot say which end is the high one, so it is the commoner.
            return list(scores if roots[scores.argmax()] >= roots[scores.argmin()] else -scores)
    return []


def lone_codes(p: ColumnProfile) -> tuple[float, ...]:
    """Of a rating that shares its scale with no other."""
    if not (p.whole and 3 < p.distinct <= FEW_LEVELS):
        return ()
    levels = np.unique(p.values)
    coded = np.isin(levels, list(FAR_CODES))
    rest = levels[~coded]
    is_rating = len(rest) > 2 and 0 <= rest[0] <= 1 and rest[-1] <= TOP
    return tuple(levels[coded].tolist()) if is_rating else ()
