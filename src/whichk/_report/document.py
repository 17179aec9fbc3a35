"""The answer as plain dictionaries and lists that make strict JSON: what is not finite becomes None."""

import math
from typing import Any

import numpy as np

from whichk._decision import Curve
from whichk._report import sentences
from whichk._report.evidence import Cluster, Evidence, Grouping, Leaning, Row, SomeRows, Source


def as_dict(evidence: Evidence) -> dict[str, Any]:
    columns, segments = evidence.columns, evidence.segments
    document = {
        "k": evidence.k,
        "verdict": evidence.verdict,
        "alternatives": evidence.alternatives,
        "k_probabilities": evidence.probabilities,
        "levels": evidence.levels,
        "summary": sentences.headline(evidence),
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
            "set_aside": {column.name: column.reason or column.role for column in columns if not column.used},
            "transforms": {column.name: column.transform for column in columns if column.transform},
            "units": {column.name: column.unit for column in columns if column.unit},
        },
        "clusters": cluster_dicts(evidence.grouping),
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
        and {"k": segments.k, "segments": cluster_dicts(segments), "agreement": _agreement(segments)},
        "criteria": {
            name: _curve(curve, evidence.sources.get(name)) for name, curve in evidence.criteria.items()
        },
        "notes": evidence.notes,
        "command": evidence.command,
    }
    return dict(_strict(document))


def cluster_dicts(grouping: Grouping) -> list[dict[str, Any]]:
    return list(_strict([_cluster(cluster, grouping) for cluster in grouping.clusters]))


def _cluster(cluster: Cluster, grouping: Grouping) -> dict[str, Any]:
    profile, number = grouping.profile, cluster.number
    names = [column.name for column in profile.columns]
    return {
        "cluster": number,
        "size": cluster.rows,
        "share": cluster.share,
        "traits": [
            {
                "column": trait.column.name,
                "kind": trait.kind,
                "median": trait.median,
                "quartiles": trait.quartiles,
                "others": trait.others,
            }
            for trait in cluster.traits
        ],
        "mostly": [_leaning(leaning) for leaning in cluster.classes + cluster.leanings],
        "typical": [_row(row) for row in cluster.typical],
        "median": dict(zip(names, profile.medians[number].tolist(), strict=True)),
        "mean": dict(zip(names, profile.means[number].tolist(), strict=True)),
        "sd": dict(zip(names, profile.spreads[number].tolist(), strict=True)),
        "counts": {
            table.column.name: {
                level: count
                for level, count in zip(table.levels, table.counts[number].tolist(), strict=True)
                if count
            }
            for table in grouping.cross_tables
        },
    }


def _leaning(leaning: Leaning) -> dict[str, Any]:
    return {
        "column": leaning.column.name,
        "value": leaning.level,
        "share": leaning.share,
        "others": leaning.others,
    }


def _row(row: Row) -> dict[str, Any]:
    return {"row": row.position, "line": row.line, "name": row.name or None}


def _some_rows(rows: SomeRows) -> dict[str, Any]:
    return {"count": rows.total, "first": [_row(row) for row in rows.first]}


def _agreement(grouping: Grouping) -> dict[str, Any]:
    return {
        table.column.name: {"adjusted_rand": table.adjusted_rand, "purity": table.purity}
        for table in grouping.cross_tables
        if not table.column.used
    }


def _curve(curve: Curve, source: Source | None) -> dict[str, Any]:
    return {
        "k": curve.k,
        "runner_up": curve.runner_up,
        "quantity": curve.quantity,
        "scores": curve.scores,
        "errors": curve.errors,
        "cluster_scores": curve.cluster_scores,
        "note": curve.note,
        "rule": source and source.rule,
        "source": source and source.citation,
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
