"""Finds the questions that share a scale of numbers, and the codes that are no answers."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._io.detection import TOP_RATING
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import RowChoice
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.profile import FEW_LEVELS, ColumnProfile

# So many columns with one range are a scale. Short ranges are shared by chance, so they take more.
FEWEST_ITEMS, FEWEST_SHORT_ITEMS = 3, 5
# What survey software writes for "refused", "don't know" and "not asked".
_CODES = (66, 77, 88, 96, 97, 98, 99, 777, 888, 996, 997, 998, 999)
FAR_CODES = frozenset({*_CODES, *(-code for code in _CODES), -7, -8, -9})
_LEAST_CODE = 7  # and 8 and 9, beyond a shorter scale
_MOST_CODED = 0.25  # of all the answers
_SURE = 4.0  # standard errors
_QUESTION_WORDS = 3


class Scale(NamedTuple):
    items: list[int]
    codes: tuple[float, ...]  # for gaps


def numbered_scales(profiles: dict[int, ColumnProfile], cells: FrameCells, rows: RowChoice) -> list[Scale]:
    """`profiles` are of these rows."""
    answers = {
        j: set(np.unique(p.values).tolist()) - FAR_CODES
        for j, p in profiles.items()
        if 1 < p.distinct <= FEW_LEVELS and p.whole and p.repeats
    }
    answers = {
        j: own for j, own in answers.items() if own and min(own) >= -TOP_RATING and max(own) <= TOP_RATING
    }
    scales = []
    while tops := Counter(max(own) for own in answers.values() if len(own) > 2):
        top, count = tops.most_common(1)[0]
        sure = [j for j, own in answers.items() if max(own) == top and len(own) > 2]
        items = [
            j
            for j, own in answers.items()
            if j in sure or (max(own) <= top + 2 and _goes_with(j, sure, profiles))
        ]
        found, items = items, _without_categories(items, answers, profiles)
        if count >= 2 and len(items) >= (FEWEST_ITEMS if top >= 4 else FEWEST_SHORT_ITEMS):
            scales.append(Scale(items, _codes(cells.numbers(items, rows))))
        for j in found:
            del answers[j]
    return scales


def _goes_with(column: int, items: list[int], profiles: dict[int, ColumnProfile]) -> bool:
    """An item on which nobody chose the top answer is numbered as the others are, or stands among them."""
    p = profiles[column]
    if stem := says.stem_of(p.name):
        return any(stem == says.stem_of(profiles[j].name) for j in items)
    return p.distinct > 2 and len(items) >= FEWEST_ITEMS and min(abs(column - j) for j in items) == 1


def _without_categories(
    items: list[int], answers: dict[int, set[float]], profiles: dict[int, ColumnProfile]
) -> list[int]:
    """ "Brand" may be rated, in a row with "Price" and "Taste"; "region" beside Q1 to Q9 is no item."""
    plain = [
        j
        for j in items
        if not says.names_a_category(profiles[j].words) or len(profiles[j].words) > _QUESTION_WORDS
    ]
    worded = [j for j in plain if says.stem_of(profiles[j].name) is None]
    in_a_row = {
        j for j in items if any(abs(j - other) == 1 and answers[j] == answers[other] for other in worded)
    }
    return [j for j in items if j in plain or (j in in_a_row and 2 * len(worded) > len(items))]


def _codes(values: Floats) -> tuple[float, ...]:
    """The numbers that lie off the items' scale: far off, beyond a hole, or out of its order."""
    known = values[~np.isnan(values)]
    levels = np.unique(known).astype(int).tolist()
    near = [level for level in levels if level not in FAR_CODES]
    scale = [level for level in near if level >= 0]
    suspects = [[level for level in levels if level in FAR_CODES and -6 not in levels]]
    if scale and (scale[0] == 1 or scale[-1] >= 3 - near[0]):  # it is no scale from -3 to 3
        suspects.append([level for level in near if level < 0])
    top = next((low for low, high in pairwise(scale) if high > low + 1), max(scale, default=0))
    beyond = [level for level in scale if level > top]
    # Counts start from 0, and their tails have holes.
    if (
        beyond
        and top >= 3
        and beyond[0] >= max(_LEAST_CODE, top + 4 * (scale[0] == 0))
        and TOP_RATING not in beyond
    ):
        suspects.append(beyond)
    elif scale[:1] == [1] and top in (8, 9):  # scales of 7 points are too common to doubt
        first = next(
            (code for code in range(_LEAST_CODE, 17 - top) if _breaks_the_order(values, code - 1, code)),
            TOP_RATING,
        )
        suspects.append([level for level in scale if level >= first])
    elif len(scale) < 0.8 * (max(scale, default=0) - min(scale, default=0)):  # 0, 5, 9 and 99 are prices
        return ()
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


def lone_codes(p: ColumnProfile) -> tuple[float, ...]:
    """Of a rating that shares its scale with no other."""
    if not (p.whole and 3 < p.distinct <= FEW_LEVELS):
        return ()
    levels = np.unique(p.values)
    coded = np.isin(levels, list(FAR_CODES))
    rest = levels[~coded]
    is_rating = len(rest) > 2 and 0 <= rest[0] <= 1 and rest[-1] <= TOP_RATING and np.ptp(rest) <= len(rest)
    return (
        tuple(levels[coded].tolist())
        if is_rating and np.isin(p.values, levels[coded]).mean() < _MOST_CODED
        else ()
    )
