"""Sets aside what a survey, its software or whichk itself has noted beside the measurements."""

import re
from dataclasses import replace

from whichk._io.detection import TOP_RATING
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.roles import CATEGORY, CLASS, CODE, FLAG, MEASUREMENT, Judgement

SURVEY_ANSWERS = 5
# Survey weights are scaled to a mean of 1, which a part of a survey's rows keeps only roughly.
MEAN_WEIGHT_ERROR, SURVEY_MEAN_ERROR = 0.01, 0.3

SURVEY_WEIGHT = Judgement("number", "bookkeeping", "a survey weight")
EXPORTED = Judgement("number", "bookkeeping", "about the interview")


def without_bookkeeping(
    profiles: list[ColumnProfile], judged: list[Judgement], n_items: int
) -> list[Judgement]:
    return _without_earlier_labels(profiles, _without_survey_records(profiles, judged, n_items))


def _without_survey_records(
    profiles: list[ColumnProfile], judged: list[Judgement], n_items: int
) -> list[Judgement]:
    """A survey's weights, and what its software noted of each interview."""
    names = ["".join(p.words) for p in profiles]
    exported = [name in says.EXPORT or name.endswith(tuple(says.TIMER)) for name in names]
    answers = n_items + sum(verdict in (CATEGORY, CODE, FLAG) for verdict in judged)
    is_survey = sum(exported) > 1 or answers >= max(SURVEY_ANSWERS, 2 * (judged.count(MEASUREMENT) - n_items))
    has_interviews = sum(exported) > 1 or (is_survey and n_items >= SURVEY_ANSWERS)

    def again(p: ColumnProfile, verdict: Judgement, is_exported: bool) -> Judgement:
        if verdict.role not in ("used", "category"):
            return verdict
        if p.form == "number" and p.low >= 0 and _is_survey_weight(p, is_survey, is_survey and n_items > 0):
            return SURVEY_WEIGHT
        is_about_it = (
            has_interviews
            and says.INTERVIEW.intersection(p.words)
            and set(p.words) <= says.INTERVIEW | says.INTERVIEW_DETAIL
        )
        is_item = p.whole and p.high <= TOP_RATING and p.distinct > 2
        return (
            replace(EXPORTED, kind=verdict.kind)
            if (sum(exported) > 1 and is_exported) or (is_about_it and not is_item)
            else verdict
        )

    return list(map(again, profiles, judged, exported))


def _is_survey_weight(p: ColumnProfile, is_survey: bool, has_scale: bool) -> bool:
    """People and parcels have weights too, so such a name takes a mean near 1, or a scale beside it."""
    words, joined = {word for word in p.words if len(word) > 1}, "".join(p.words)
    is_plain = bool(words & says.WEIGHT) and words <= says.WEIGHT | says.WEIGHT_KIND
    if joined in says.SURVEY_WEIGHT - says.WEIGHT or (is_plain and words & says.WEIGHT_KIND):
        return is_survey or not _is_body_weight(p)
    if not (words & says.WEIGHT or "weight" in joined) or p.detected.format.unit or "(" in p.name:
        return False
    if abs(p.values.mean() - 1) < (SURVEY_MEAN_ERROR if is_survey else MEAN_WEIGHT_ERROR * is_plain):
        return True
    return is_plain and has_scale and not _is_body_weight(p) and not (p.whole and p.high <= TOP_RATING)


def _is_body_weight(p: ColumnProfile) -> bool:
    """In any unit, as adults' weights vary by about a fifth."""
    return bool(p.values.mean() > 2 and p.values.std() < 0.35 * p.values.mean())


def _without_earlier_labels(profiles: list[ColumnProfile], judged: list[Judgement]) -> list[Judgement]:
    """A labels file may be clustered again, and what whichk added to it is no measurement."""
    stems = [re.sub(r"(_[0-9]+)+$", "", p.name) for p in profiles]
    if not {"cluster", "firmness"} <= set(stems):
        return judged
    earlier = Judgement("number", "ignored", "from an earlier clustering")
    added = {
        "cluster": CLASS,
        "cluster_name": replace(earlier, kind="category"),
        "firmness": earlier,
        "membership": earlier,
        "gaps_filled": earlier,
    }
    return [added.get(stem, verdict) for stem, verdict in zip(stems, judged, strict=True)]
