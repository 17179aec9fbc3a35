"""The numbers by which candidates are ranked."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from whichk._arrays import Floats, Ints, kernel_form
from whichk._cluster.small_mixtures import TIED, Mixtures
from whichk._kernels.borders import GROUP
from whichk._kernels.mixture import decorrelate
from whichk._methods.auto.graph import BORDER_FEATURES, CONTEXT, Graph, Groups
from whichk._methods.auto.network import Network
from whichk._methods.auto.propose import Proposal, Proposer
from whichk._rows.axes import principal_axes

Columns = dict[str, Floats]  # a value for each candidate, by the feature's name

_OPINIONS = ("next_odds", "last_odds", "jump", "bend", "bend_behind", "distortion_behind")
_SUMMARISED = ("valley", "wide_valley_depth", "separation", "two_hump_gain", "overlap")
_SILHOUETTE_ROWS, _AGREEMENT_ROWS = 500, 800
_MOST_COMPONENTS = 12
_COLUMN_ROWS, _MOST_COLUMNS = 1500, 32


class Candidate(NamedTuple):
    groups: Groups
    facts: dict[str, float]  # who proposed it, and their opinions
    pairs: Ints
    borders: Floats  # their features

    @property
    def k(self) -> int:
        return len(self.groups.sizes)


def distinct_candidates(graph: Graph, proposals: Sequence[Proposal]) -> list[Candidate]:
    """A partition that several propose stands once."""
    alike: dict[bytes, tuple[Ints, dict[str, float]]] = {}
    for proposer, labels, opinion in proposals:
        firsts = np.empty(labels.max() + 1, np.int32)
        firsts[labels] = np.arange(len(labels))
        alike.setdefault(firsts[labels].tobytes(), (labels, {}))[1].update(opinion, **{proposer: 1.0})
    candidates = []
    for labels, facts in alike.values():
        groups = Groups(graph, labels)
        pairs = groups.neighbouring(1)
        candidates.append(
            Candidate(
                groups, facts, pairs, groups.border_features(pairs, not facts.keys() & {"tree", "community"})
            )
        )
    return candidates


def measure(candidates: Sequence[Candidate], mixtures: Mixtures | None, border: Network) -> Columns:
    """Of the candidates of one view, the first of which is the whole."""
    graph, count = candidates[0].groups.graph, len(candidates)
    ks = np.array([each.k for each in candidates])
    columns = {
        name: np.array([each.facts.get(name, 0.0) for each in candidates])
        for name in (*get_args(Proposer), *_OPINIONS)
    }
    columns["k"] = np.log(ks)
    columns |= (
        _of_groups(candidates, ks)
        | _of_borders(candidates, ks, border)
        | _of_mixtures(candidates, ks, mixtures)
    )
    leading = graph.points[:, :5] / np.sqrt(graph.variances[:5])
    squares = leading * leading
    about = dict(zip(CONTEXT, graph.context, strict=True)) | {
        "skew": math.log1p(abs((squares * leading).mean(axis=0)).mean()),
        "kurtosis": math.log((squares * squares).mean() + 0.1),
        "first_axis_skew": math.log(abs(squares[:, 0] @ leading[:, 0]) / len(leading) + 0.05),
        "first_axis_kurtosis": math.log(squares[:, 0] @ squares[:, 0] / len(leading) + 0.1),
    }
    return columns | {f"view_{name}": np.full(count, value) for name, value in about.items()}


def measure_columns(values: Floats) -> dict[str, float]:
    """The columns' own shapes, and how far from Gaussian their dependence is, whatever those shapes."""
    values = values[:: 1 + len(values) // _COLUMN_ROWS, :_MOST_COLUMNS]
    n = len(values)
    scores = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-100)
    # Tukey's lambda approximation to the normal quantiles.
    shares = (values.argsort(axis=0).argsort(axis=0) + 0.5) / n
    normal = 4.91 * (shares**0.14 - (1 - shares) ** 0.14)
    variances, axes = principal_axes(normal, 4)
    sphered = (normal @ axes)[:, variances > 1e-6] / np.sqrt(variances[variances > 1e-6])
    d, kurtosis = sphered.shape[1], np.square(np.square(sphered).sum(axis=1)).mean()  # Mardia's (1970)
    return {
        "skew": math.log(abs((scores * scores * scores).mean(axis=0)).mean() + 0.05),
        "kurtosis": np.log(np.square(scores * scores).mean(axis=0) + 0.1).mean(),
        "copula_kurtosis": math.log(kurtosis / (d * (d + 2))),
        "correlation": variances[0] / normal.shape[1],
    }


def _of_groups(candidates: Sequence[Candidate], ks: Ints) -> Columns:
    """The groups of all candidates are stacked, and summed up from each one's first."""
    firsts, whole = ks.cumsum() - ks, candidates[0].groups
    n, d = whole.graph.points.shape
    sizes, cuts, volumes, centres, scatters, features = (
        np.concatenate([getattr(each.groups, name) for each in candidates])
        for name in ("sizes", "cuts", "volumes", "centres", "scatters", "features")
    )
    shares = sizes / n

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts)

    def deviation(values: Floats) -> Floats:
        return np.sqrt(abs(total(values * values) / ks - (total(values) / ks) ** 2))

    def log_volumes(covariances: Floats) -> Floats:
        logs: Floats = np.log(
            decorrelate(kernel_form(covariances + 1e-5 / d * np.eye(d)), np.zeros(d))[1]
        ).sum(axis=1)
        return logs / 2

    entropy, traces = -total(shares * np.log(shares)), np.einsum("cjj->c", scatters)
    within, pooled = np.maximum(total(traces) / n, 1e-9), total(scatters) / n
    own = (scatters + (d + 1) * pooled.repeat(ks, axis=0)) / (sizes + d + 1)[:, None, None]
    columns = {
        "cut": np.log(total(cuts) / whole.volumes + 1e-3),
        "mean_conductance": np.log(total(cuts / volumes) / ks + 1e-3),
        "within": np.log(within),
        "calinski_harabasz": np.log(abs(1 / within - 1) * abs(n - ks) / np.maximum(ks - 1, 1) + 0.1)
        * (ks > 1),
        "smallest": np.log(np.minimum.reduceat(sizes, firsts)),
        "size_deviation": deviation(np.log(sizes)),
        "spread_deviation": deviation(features[:, GROUP.index("spread")]),
        "widest": np.maximum.reduceat(features[:, GROUP.index("spread")], firsts)
        - features[0, GROUP.index("spread")],
        "sparsest": np.maximum.reduceat(features[:, GROUP.index("sparsity")], firsts),
        "peakedness": total(shares * features[:, GROUP.index("peakedness")]),
    }
    shapes = {
        "tied": (log_volumes(pooled), d + 1),
        "full": (total(shares * log_volumes(own)), d + 1 + d * (d + 1) / 4),
    }
    for shape, (logs, parameters) in shapes.items():
        gain = logs[0] - logs - entropy
        columns[f"{shape}_bic"] = np.arcsinh(
            (gain - (ks - 1) * parameters * math.log(n) / 2 / n) * math.sqrt(n) / 2
        )

    rows = np.arange(0, n, 1 + n // _SILHOUETTE_ROWS)
    points, own_centre = whole.graph.points[rows], np.array([each.groups.labels[rows] for each in candidates])
    squares = np.einsum("ij,ij->i", centres, centres)[:, None] - 2 * centres @ points.T
    place, norms = (own_centre + firsts[:, None], np.arange(len(rows))), np.einsum("ij,ij->i", points, points)
    inner = np.sqrt(abs(squares[place] + norms))
    squares[place] = 1e30
    outer = np.sqrt(abs(np.minimum.reduceat(squares, firsts) + norms))
    columns["silhouette"] = ((outer - inner) / (np.maximum(inner, outer) + 1e-100)).mean(axis=1) * (ks > 1)
    columns["nearer_another"] = np.log((outer < inner).mean(axis=1) + 0.01)
    return columns


def _of_borders(candidates: Sequence[Candidate], ks: Ints, border: Network) -> Columns:
    """A cluster is as sure as its weakest border."""
    firsts, counts = ks.cumsum() - ks, np.array([len(each.pairs) for each in candidates])
    features, owners = (
        np.concatenate([each.borders for each in candidates]),
        np.repeat(np.arange(len(ks)), counts),
    )
    pairs = np.concatenate([each.pairs for each in candidates]) + firsts[owners, None]
    shares = np.concatenate([each.groups.sizes for each in candidates]) / len(candidates[0].groups.labels)
    both = np.clip(border(features), -8, 12)
    columns: Columns = {}

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts)

    for kind, odds in zip(("clean", "class"), both.T, strict=True):
        weakest = np.full(ks.sum(), 12.0)
        np.minimum.at(weakest, pairs.ravel(), odds.repeat(2))
        chances = 1 / (1 + np.exp(-weakest))
        columns |= {
            f"{kind}_weakest_odds": np.minimum.reduceat(weakest, firsts),
            f"{kind}_mean_odds": total(weakest) / ks,
            f"{kind}_weighted_odds": total(weakest * shares),
            f"{kind}_sure_share": total(chances) / ks,
            f"{kind}_sure_entropy": -total(chances * shares * np.log(shares)),
            f"{kind}_surprise": np.arcsinh(3 * np.bincount(owners, np.logaddexp(0, -odds), len(ks))),
            f"{kind}_net_odds": np.arcsinh(total(np.clip(weakest, -6, 3))),
        }
    order = np.lexsort((both.sum(axis=1), owners))  # the borders of each candidate, weakest first
    for name in _SUMMARISED:
        values = features[:, BORDER_FEATURES.index(name)]
        columns[f"mean_{name}"] = np.bincount(owners, values, len(ks)) / np.maximum(counts, 1)
        columns[f"weakest_{name}"] = np.append(values[order], 0)[counts.cumsum() - counts]
    # Dips that are too faint one by one add up in a crowd of like clusters.
    dips = -columns["mean_wide_valley_depth"] * np.sqrt(counts * len(candidates[0].groups.labels) / ks)
    return {
        name: values * (ks > 1) for name, values in (columns | {"pooled_dip": np.arcsinh(dips / 3)}).items()
    }


def _of_mixtures(candidates: Sequence[Candidate], ks: Ints, mixtures: Mixtures | None) -> Columns:
    """How likely the rows are under a mixture with one component for each cluster; 0 where none is fitted."""
    names = ("aic", "bic", "bic_behind", "doubt")
    columns = {f"{shape}_mixture_{name}": np.zeros(len(ks)) for shape in ("tied", "full") for name in names}
    columns["has_mixture"] = 1.0 * (ks <= _MOST_COMPONENTS) * (mixtures is not None)
    if mixtures is None:
        return columns
    small, d, n = np.flatnonzero(ks <= _MOST_COMPONENTS), mixtures.n_axes, len(mixtures.rows)
    for shape, borrowed, parameters in (
        ("tied", TIED, d + 1),
        ("full", mixtures.own, d + 1 + d * (d + 1) / 4),
    ):
        fit = mixtures.fit(
            [candidates[number].groups.labels for number in small.tolist()], [borrowed] * len(small), 2
        )
        gain, price = fit.log_likelihoods - fit.log_likelihoods[0], (ks[small] - 1) * parameters
        bic = n * gain - price * math.log(n) / 2
        values = 10 * (gain - price / n), bic / 4, (bic - bic.max()) / 4, 30 * fit.doubts
        for name, own in zip(names, values, strict=True):
            columns[f"{shape}_mixture_{name}"][small] = np.arcsinh(own)
    return columns


def agreements(labellings: Ints) -> Floats:
    """The adjusted Rand index of each two, on a part of the rows."""
    labellings = labellings[:, :: 1 + labellings.shape[1] // _AGREEMENT_ROWS]
    ks, n = labellings.max(axis=1) + 1, labellings.shape[1]
    firsts, members = ks.cumsum() - ks, np.zeros((ks.sum(), n), np.float32)
    members[labellings + firsts[:, None], np.arange(n)] = 1
    counts = members @ members.T
    both = np.add.reduceat(np.add.reduceat(counts * (counts - 1), firsts, dtype=float), firsts, axis=1) / (
        n * n - n
    )
    own = both.diagonal()
    chance = own * own[:, None]
    indices: Floats = (both - chance + 1e-12) / ((own + own[:, None]) / 2 - chance + 1e-12)
    return indices


def consensus(labellings: Ints, ks: Ints, views: Ints) -> Columns:
    """How far the other candidates with the same k agree: those of other views, and all."""
    elsewhere, closest = np.zeros(len(ks)), np.zeros(len(ks))
    for k in np.flatnonzero(np.bincount(ks) > 1):
        alike = np.flatnonzero(ks == k)
        indices = agreements(labellings[alike]) - np.eye(len(alike))
        elsewhere[alike] = (indices * (views[alike] != views[alike, None])).max(axis=1)
        closest[alike] = indices.max(axis=1)
    return {
        "agreement_elsewhere": elsewhere,
        "closest_agreement": closest,
        "rivals": np.log(np.bincount(ks)[ks]),
    }
