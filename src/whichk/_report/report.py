"""The one-file report and its compact form for notebooks. The limits here keep any page under 2 MB."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from itertools import accumulate
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from whichk import __version__
from whichk._errors import listed
from whichk._report import estimates, names, sentences, svg, wording
from whichk._report.charts.gallery import Gallery
from whichk._report.charts.heat_map import answer_table, heat_map
from whichk._report.charts.marks import Chart, Tag
from whichk._report.decisions import decisions
from whichk._report.describe.pictures import PictureData
from whichk._report.evidence import BORDERLINE, Evidence, Member, Outcome, Trait

MAX_BYTES = 1_950_000
ROOMY_CLUSTERS, MAX_CARDS = 12, 150
HEAT_COLUMNS, ANSWER_ROWS = 20, 150
CURVE_POINTS = 5_000
MAX_OUTCOMES, OUTCOME_LEVELS, OUTCOME_CLUSTERS = 12, 8, 30
MAX_NAMES = 500
ROW_BYTES, LIST_BYTES = 44, 900  # of markup, at most, round a member's name and round a cluster's members
MEMBERS_PLACE = "<!--members-->"


def report(evidence: Evidence, pictures: PictureData) -> str:
    gallery, grouping = Gallery(evidence, pictures), evidence.described
    first, outcomes = grouping.responses, grouping.outcomes if grouping.k > 1 else grouping.responses
    script = environment().get_template("search.js").render()
    page = _render(
        "report.html",
        gallery,
        pictures=pictures,
        heat_map=heat_map(evidence, HEAT_COLUMNS, MAX_CARDS) if grouping.k > 1 else None,
        answers=answer_table(evidence, ANSWER_ROWS, ROOMY_CLUSTERS),
        charts=_evidence_charts(gallery),
        curves=_other_curves(gallery),
        outcomes=first + [one for one in outcomes if one.effect and one not in first],
        unrelated=[one.column.label for one in outcomes if not one.effect and one not in first],
        decisions=decisions(evidence, MAX_NAMES),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    room = MAX_BYTES - len(page.encode()) - LIST_BYTES * grouping.k
    return page.replace(
        MEMBERS_PLACE, _render("members.html", gallery, members=_fitting(pictures.members, room))
    )


def _fitting(members: list[Member], room: int) -> dict[int, list[Member]]:
    """The first rows that there is room for, by cluster."""
    sizes = accumulate(ROW_BYTES + len(escape(wording.whole(each.row.name)).encode()) for each in members)
    by_cluster: dict[int, list[Member]] = {}
    for member, size in zip(members, sizes, strict=True):
        if size <= room:
            by_cluster.setdefault(member.label, []).append(member)
    return dict(sorted(by_cluster.items(), key=lambda item: (item[0] < 0, item[0])))


def notebook_card(evidence: Evidence, pictures: PictureData) -> str:
    return _render("notebook.html", Gallery(evidence, pictures), decisions=decisions(evidence, 8))


def _evidence_charts(gallery: Gallery) -> list[Chart]:
    charts = gallery.main_evidence()
    if gallery.evidence.described.k > 1:
        charts.append(gallery.silhouettes())
    if gallery.pictures.splits.flows:
        charts.append(gallery.splits())
    return charts


def _other_curves(gallery: Gallery) -> list[Chart]:
    """But for the rule of thumb's, which says nothing of the data, and any that repeats the answer's."""
    evidence, charts, points = gallery.evidence, [], 0
    lead = evidence.criteria.get(evidence.method)
    for name in sentences.other_methods(evidence):
        scores = evidence.criteria[name].scores
        if scores and name != "thumb" and (lead is None or scores != lead.scores):
            points += len(scores)
            if points <= CURVE_POINTS:
                charts.append(gallery.named(name))
    return charts


def _trait_bar(trait: Trait) -> list[float]:
    """The ends of the bar and the place of the tick, in percent: shares, or quartiles and the others' median."""
    if trait.share or not trait.medians:
        return _in_percent([0, *(trait.share or (0, 0))[:2]], [1])
    return _in_percent([*trait.medians.quartiles, trait.medians.others], [*trait.medians.usual])


def _outcome_bar(outcome: Outcome, cluster: int) -> list[float]:
    """The same for an interval and the overall figure. Rates start from 0."""
    ends = [outcome.lows[cluster, 0], outcome.highs[cluster, 0], outcome.overall[0]]
    return _in_percent(ends, [*outcome.lows[:, 0], *outcome.highs[:, 0], *[0] * outcome.is_rate])


def _in_percent(marks: list[float], others: list[float]) -> list[float]:
    known = [each for each in marks + others if np.isfinite(each)]
    low, high = min(known, default=0), max(known, default=0)
    return [round(100 * (mark - low) / (high - low or 1), 1) if np.isfinite(mark) else 0 for mark in marks]


def _unbroken(text: str) -> Markup:
    """An option or a column's name moves to the next line whole. One that is too long breaks between words."""
    words = re.sub(
        r"(?<=_)(?=[^\W_])|(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[a-z]\.)(?=[A-Z])", "<wbr>", escape(text)
    )
    return Markup(re.sub(r"(?<!\S)\S*(?:-|<wbr>)\S+", r'<span class="word">\g<0></span>', words))


def _render(template: str, gallery: Gallery, **parts: Any) -> str:
    evidence = gallery.evidence
    return (
        environment()
        .get_template(template)
        .render(
            evidence=evidence,
            gallery=gallery,
            grouping=evidence.described,
            kind=sentences.noun(evidence),
            who=sentences.members(evidence),
            roomy=evidence.described.k <= ROOMY_CLUSTERS,
            **parts,
        )
    )


@cache
def environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("whichk._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = ("counted", "name", "percent", "place", "printable", "row_list", "shortened", "whole")
    environment.filters |= {word: getattr(wording, word) for word in words} | {
        "unbroken": _unbroken,
        "listed": listed,
    }
    environment.tests["tag"] = lambda mark: isinstance(mark, Tag)
    environment.globals |= {
        "say": sentences,
        "estimates": estimates,
        "strokes": svg.strokes,
        "names": names,
        "trait_bar": _trait_bar,
        "outcome_bar": _outcome_bar,
        "version": __version__,
        "BORDERLINE": BORDERLINE,
        "SIDE": svg.SIDE,
        "ROOMY_CLUSTERS": ROOMY_CLUSTERS,
        "MAX_CARDS": MAX_CARDS,
        "MAX_OUTCOMES": MAX_OUTCOMES,
        "OUTCOME_LEVELS": OUTCOME_LEVELS,
        "OUTCOME_CLUSTERS": OUTCOME_CLUSTERS,
    }
    return environment
