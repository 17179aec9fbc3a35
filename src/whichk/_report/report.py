"""The one-file report and its compact form for notebooks. The limits here keep any page under 2 MB."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from whichk import __version__
from whichk._report import sentences, svg, wording
from whichk._report.charts.colours import heat
from whichk._report.charts.gallery import Gallery
from whichk._report.charts.heat_map import heat_map
from whichk._report.charts.marks import Chart, Tag
from whichk._report.decisions import decisions
from whichk._report.evidence import CrossTable, Evidence, PictureData, Trait

ROOMY_CLUSTERS, MAX_CARDS = 12, 150
HEAT_COLUMNS = 20
CURVE_POINTS = 5_000
CROSS_TABLES, CROSS_LEVELS, CROSS_CLUSTERS = 8, 12, 60
MAX_NAMES = 500


def report(evidence: Evidence, pictures: PictureData) -> str:
    gallery, grouping = Gallery(evidence, pictures), evidence.described
    aside = [table for table in grouping.cross_tables if not table.column.used and grouping.k > 1]
    aside.sort(key=lambda table: (table.column.role != "class", -table.adjusted_rand))
    return _render(
        "report.html",
        gallery,
        pictures=pictures,
        longest_name=max((len(wording.name(c.name)) for c in evidence.columns if c.used), default=0),
        heat_map=heat_map(evidence, HEAT_COLUMNS, MAX_CARDS) if grouping.k > 1 else None,
        charts=_evidence_charts(gallery),
        curves=_other_curves(gallery),
        cross_tables=[_narrowed(table) for table in aside[:CROSS_TABLES]],
        ignored=[
            j for j, column in enumerate(grouping.profile.columns) if not column.used and grouping.k > 1
        ][:CROSS_LEVELS],
        decisions=decisions(evidence, MAX_NAMES),
    )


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


def _narrowed(table: CrossTable) -> CrossTable:
    """The commonest values, in their own order, and then all others together."""
    if len(table.levels) <= CROSS_LEVELS:
        return table
    kept = np.sort(np.argsort(-table.counts.sum(axis=0), kind="stable")[: CROSS_LEVELS - 1])
    levels = (*(table.levels[j] for j in kept), f"{len(table.levels) - len(kept)} others")
    counts = np.column_stack([table.counts[:, kept], np.delete(table.counts, kept, axis=1).sum(axis=1)])
    return replace(table, levels=levels, counts=counts)


def _range_bar(trait: Trait) -> tuple[float, float, float]:
    """The cluster's quartiles and the other rows' median, in percent of the column's usual range."""
    marked = (*trait.quartiles, trait.others)
    low, high = min(*marked, trait.usual[0]), max(*marked, trait.usual[1])
    start, end, others = (round(100 * (value - low) / (high - low or 1), 1) for value in marked)
    return start, end, others


def _render(template: str, gallery: Gallery, **parts: Any) -> str:
    evidence = gallery.evidence
    return (
        _environment()
        .get_template(template)
        .render(
            evidence=evidence,
            gallery=gallery,
            grouping=evidence.described,
            kind=sentences.noun(evidence),
            roomy=evidence.described.k <= ROOMY_CLUSTERS,
            **parts,
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("whichk._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = ("amount", "counted", "name", "number", "percent", "place", "printable", "row_list", "titled")
    environment.filters |= {word: getattr(wording, word) for word in words}
    environment.tests["tag"] = lambda mark: isinstance(mark, Tag)
    environment.globals |= {
        "say": sentences,
        "strokes": svg.strokes,
        "heat": heat,
        "range_bar": _range_bar,
        "version": __version__,
        "SIDE": svg.SIDE,
        "ROOMY_CLUSTERS": ROOMY_CLUSTERS,
        "MAX_CARDS": MAX_CARDS,
        "CROSS_CLUSTERS": CROSS_CLUSTERS,
    }
    return environment
