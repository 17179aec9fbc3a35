"""Finds the questions that share worded answers, and puts those in order."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from whichk._arrays import Ints
from whichk._io.detection import TOP_RATING
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.cells import RowChoice
from whichk._preprocessing.frame_cells import FrameCells
from whichk._preprocessing.profile import FEW_LEVELS, ColumnProfile
from whichk._preprocessing.scales import FEWEST_ITEMS, FEWEST_SHORT_ITEMS

# Words are in order if one score for each explains this share of the dependence between the items, and no other
# score does nearly as well, as one would where people simply repeat their own choice.
_ORDERED_SHARE, _NEXT_SHARE = 0.35, 0.6
_SURE = 4.0  # standard errors
_LEAST_CORRELATION = 0.25  # of the usual item with its closest partner; those of real scales have 0.4 or more
_SCORED_ITEMS, _SCORING_STEPS = 60, 20
_RARE_SHARE = 0.02  # a rarer word gets a score, but has little say in those of the others
_AGREEING = (
    0.8  # an order correlates so with the data's scores, even with its top two swapped; a wrong one does not
)
_SLIP_SHARE = (
    0.005  # a rarer, unknown word among known ones is a slip, and is named as a cell that is no number
)
_MOST_ANCHORS = 3  # among numerals, words stand for the two ends and the middle
_NUMERAL = re.compile(r"\W*?(-?[0-9]{1,2})(?:\.0)?(?:$|[-–.:=) ]+\(?[^\W\d]\D*)|\D{3,} \((-?[0-9]{1,2})\)")


class WordedScale(NamedTuple):
    items: list[int]
    answers: tuple[str, ...]  # in order
    refusals: tuple[str, ...]


def worded_scales(profiles: list[ColumnProfile], cells: FrameCells, rows: RowChoice) -> list[WordedScale]:
    """`profiles` are of these rows."""
    levels = {j: p.levels for j, p in enumerate(profiles) if p.form == "text"}
    for j, p in enumerate(profiles):  # numerals, with words at the ends
        if (
            p.form == "number"
            and p.distinct <= FEW_LEVELS
            and cells.typed.dtypes[j] == pl.String
            and cells.unread(j)
        ):
            levels[j] = tuple(cells.shared_levels([j], rows).names)
    families: list[tuple[set[str], list[int]]] = []
    for j in sorted(levels, key=lambda j: -len(levels[j])):
        if len(own := {level.casefold() for level in levels[j] if not says.is_refusal(level)}) > 1:
            family = next(
                (
                    each
                    for each in families
                    if len(own & each[0]) > len(own - each[0]) and len(own | each[0]) <= TOP_RATING + 1
                ),
                None,
            )
            if family is None:
                families.append(family := (set(), []))
            family[0].update(own)
            family[1].append(j)
    scales = [
        _in_order(sorted(items), cells, rows) for words, items in families if 2 < len(words) <= TOP_RATING + 1
    ]
    found = [scale for scale in scales if scale is not None]
    # A "low, medium, high" or two only describe, as lone categories do.
    counts = [len(scale.answers) for scale in found for _ in scale.items]
    is_survey = len(counts) > 1 and sum(counts) > 6
    return [scale for scale in found if is_survey or profiles[scale.items[0]].form == "number"]


def _in_order(items: list[int], cells: FrameCells, rows: RowChoice) -> WordedScale | None:
    """By their numerals; or by what the words mean or the file's own order, if the data agree; or by the data."""
    codes, names = cells.shared_levels(items, rows)
    refusals = tuple(filter(says.is_refusal, names))
    answers = [name for name in names if name not in refusals]
    if len(unknown := [name for name in answers if says.place_of(name) is None]) < len(answers) / 2:
        answers = [
            name
            for name in answers
            if name not in unknown or (codes == names.index(name)).mean() > _SLIP_SHARE
        ]
    can_score = len(items) >= FEWEST_ITEMS and len(answers) > 3
    scores = _scores(codes, [names.index(each) for each in answers]) if can_score else []
    declared = max((cells.chunk.orders.get(cells.frame.columns[j], ()) for j in items), key=len)
    # Every labelled variable has an order, so a few that share their labels may as well be parties or trades.
    is_declared = set(answers) <= set(declared) and (len(items) >= FEWEST_SHORT_ITEMS or bool(scores))

    def fits(places: list[float]) -> bool:
        return len(set(places)) == len(answers) and (
            not scores or abs(np.corrcoef(np.argsort(np.argsort(places)), scores)[0, 1]) > _AGREEING
        )

    meant = [place for place in map(says.place_of, answers) if place is not None]
    are_codes = all(len(answer) <= 2 and answer.isascii() for answer in answers)
    orders = [
        meant,
        [float(declared.index(each)) for each in answers if is_declared],
        [] if are_codes else scores,
    ]
    if not (places := _by_numerals(answers, scores) or next(filter(fits, orders), [])):
        return None
    ordered = tuple(answer for _, answer in sorted(zip(places, answers, strict=True)))
    return WordedScale(items, ordered, refusals)


def _by_numerals(answers: list[str], scores: list[float]) -> list[float]:
    """As in "1 - Poor", "2 - Fair", or "Never", 2, 3, 4, "Always": the words fill the holes and the ends."""
    matches = [_NUMERAL.fullmatch(answer) for answer in answers]
    places = {i: float(match[1] or match[2]) for i, match in enumerate(matches) if match}
    anchors = [i for i in range(len(answers)) if i not in places]
    if len(set(places.values())) < max(len(places), 2) or len(anchors) > _MOST_ANCHORS:
        return []
    low, high = min(places.values()), max(places.values())
    holes = sorted(set(np.arange(low, high).tolist()) - set(places.values()))
    if not anchors:  # an answer or two may have no takers
        return [*places.values()] if 4 * len(holes) <= len(places) else []
    leanings = [says.place_of(answer, otherwise=1.0) or 0.0 for answer in answers]
    if scores:
        leanings = list(
            np.multiply(scores, np.corrcoef([*places.values()], np.take(scores, [*places]))[0, 1])
        )
    anchors.sort(key=leanings.__getitem__)
    slots = {0: holes, 2: [low - 1, *holes, high + 1]}.get(len(anchors) - len(holes))
    return (
        []
        if slots is None
        else [(places | dict(zip(anchors, slots, strict=True)))[i] for i in range(len(answers))]
    )


def _scores(codes: Ints, levels: list[int]) -> list[float]:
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
