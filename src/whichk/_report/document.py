"""The answer as plain dictionaries and lists that make strict JSON: what is not finite becomes None."""

import math
from typing import Any

import numpy as np

from whichk._decision import Curve
from whichk._report import names, sentences
from whichk._report.evidence import Cluster, Evidence, Grouping, Outcome, Row, SomeRows, Trait
from whichk._report.wording import folded

MAX_LINES, MAX_LEVELS = 6, 12  # the second, of a column that was not asked for as an outcome


def as_dict(evidence: Evidence) -> dict[str, Any]:
    columns, segments = [each for c in evidence.columns for each in c.members or (c,)], evidence.segments
    document = {
        "k": evidence.k,
        "verdict": evidence.verdict,
        "alternatives": evidence.alternatives,
        "k_probabilities": evidence.probabilities,
        "levels": evidence.levels,
        "summary": sentences.headline(evidence),
        "cautions": sentences.cautions(evidence),
        "lone_column": evidence.lone_column and evidence.lone_column.name,
        "input": evidence.name or None,
        "method": evidence.method,
        "view": evidence.view,
        "round": evidence.round,
        "rows": evidence.rows,
        "labelled": evidence.labelled,
        "outliers": _some_rows(evidence.outliers),
        "unmeasured": _some_rows(evidence.unmeasured),
        "sample": evidence.sampling and evidence.sampling._asdict(),
        "columns": {
            "used": [column.name for column in columns if column.used],
            "dimensions": {each.name: each.dimensions for each in evidence.columns if each.dimensions},
            "set_aside": {column.name: column.reason or column.role for column in columns if not column.used},
            "transforms": {column.name: column.transform for column in columns if column.transform},
            "units": {column.name: column.unit for column in columns if column.unit},
            "questions": {column.name: column.question for column in columns if column.question},
        },
        "clusters": cluster_dicts(evidence.grouping, evidence),
        "groups": [theme._asdict() for theme in evidence.grouping.themes],
        "apart": evidence.apart,
        "overlaps": evidence.overlaps,
        "borders": [
            {
                "clusters": sorted((border.first, border.second)),
                "apart": border.apart,
                "strength": border.strength,
            }
            for border in evidence.borders
        ],
        "agreement": _agreement(evidence.grouping),
        "segmentation": segments
        and {
            "k": segments.k,
            "segments": cluster_dicts(segments, evidence),
            "agreement": _agreement(segments),
        },
        "criteria": {name: _curve(name, curve) for name, curve in evidence.criteria.items()},
        "notes": evidence.notes,
        "command": evidence.commands.given,
    }
    return dict(_strict(document))


def cluster_dicts(grouping: Grouping, evidence: Evidence) -> list[dict[str, Any]]:
    return list(_strict([_cluster(cluster, grouping, evidence) for cluster in grouping.clusters]))


def _cluster(cluster: Cluster, grouping: Grouping, evidence: Evidence) -> dict[str, Any]:
    profile, number = grouping.centres(), cluster.number
    columns = [column.name for column in profile.columns]
    medians, means = (
        [*map(folded, each[number].tolist(), profile.columns)] for each in (profile.medians, profile.means)
    )
    return {
        "cluster": number,
        "name": cluster.name,
        "sentence": sentences.slide_sentence(cluster, evidence),
        "size": cluster.rows,
        "share": cluster.share,
        "differences": [_difference(line) for line in names.lines(cluster, MAX_LINES)],
        "traits": [
            {
                "column": trait.column.name,
                "kind": trait.kind,
                "median": folded(found.own, trait.column),
                "quartiles": [folded(end, trait.column) for end in found.quartiles],
                "others": folded(found.others, trait.column),
            }
            for trait in cluster.large
            if (found := trait.medians) and (trait.kind not in ("high", "low") or found.own != found.others)
        ],
        "mostly": [
            {"column": trait.column.name, "value": trait.level, "share": share.own, "others": share.others}
            for trait in cluster.classes + cluster.large
            if trait.level and (share := trait.share)
        ],
        "outcomes": {
            outcome.column.name: _outcome(outcome, number)
            for outcome in grouping.outcomes
            if outcome.effect or outcome.column.role == "outcome"
        },
        "keywords": cluster.keywords,
        "markers": [
            {
                "column": term,
                "share": markers.shares[term][0][number],
                "others": markers.shares[term][1][number],
            }
            for markers in filter(None, [grouping.markers])
            for term in markers.best[number]
        ],
        "places": [
            {
                "columns": [trait.column.name, site.east.name],
                "latitude": site.latitude,
                "longitude": site.longitude,
                "radius_km": site.radius,
            }
            for trait in cluster.traits
            if (site := trait.site)
        ],
        "answers": {
            column.name: dict(zip(answers, rates[number].tolist(), strict=True))
            for column, answers, rates in grouping.questions
        },
        "typical": [_row(row) for row in cluster.typical],
        "median": dict(zip(columns, medians, strict=True)),
        "mean": dict(zip(columns, means, strict=True)),
        "sd": dict(zip(columns, profile.spreads[number].tolist(), strict=True)),
        "counts": {
            table.column.name: {
                level: count
                for level, count in zip(table.levels, table.counts[number].tolist(), strict=True)
                if count
            }
            for table in grouping.cross_tables
        },
    }


def _difference(line: names.Line) -> dict[str, Any]:
    def told(trait: Trait) -> dict[str, Any]:
        return {"column": trait.column.name, "kind": trait.kind, "value": trait.level or None}

    trait = line.trait
    return told(trait) | {"text": str(line), "slight": trait.is_slight, "alike": [*map(told, trait.alike)]}


def _outcome(outcome: Outcome, cluster: int) -> dict[str, Any]:
    levels = outcome.levels[: None if outcome.column.role == "outcome" else MAX_LEVELS]
    figures = (each[cluster].tolist() for each in (outcome.means, outcome.lows, outcome.highs, outcome.lifts))
    shares = {
        level: {"mean": mean, "interval": [low, high], "lift": lift}
        for level, mean, low, high, lift in zip(levels, *figures, strict=False)
    }
    if not outcome.is_single:
        return {"shares": shares}
    return shares[levels[0]] | ({} if outcome.is_plain else {"value": levels[0], "shares": shares})


def _row(row: Row) -> dict[str, Any]:
    return {"row": row.position, "line": row.line, "name": row.name or None} | (
        {"text": row.text} if row.text else {}
    )


def _some_rows(rows: SomeRows) -> dict[str, Any]:
    return {"count": rows.total, "first": [_row(row) for row in rows.first]}


def _agreement(grouping: Grouping) -> dict[str, Any]:
    return {
        table.column.name: {"adjusted_rand": table.adjusted_rand, "purity": table.purity}
        for table in grouping.cross_tables
        if table.column.role not in ("used", "outcome")
    }


def _curve(name: str, curve: Curve) -> dict[str, Any]:
    rule, source = sentences.source_of(name)
    return {
        "k": curve.k,
        "runner_up": curve.runner_up,
        "quantity": curve.quantity,
        "scores": curve.scores,
        "errors": curve.errors,
        "cluster_scores": curve.cluster_scores,
        "details": curve.details,
        "note": curve.note,
        "rule": rule or None,
        "source": source or None,
    }


def _strict(value: Any) -> Any:
    """Exactly what a round trip through JSON gives back."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value
