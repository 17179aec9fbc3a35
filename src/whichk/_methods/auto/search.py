"""Propose, measure and rank, again with fresh draws while the answer is in doubt."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.small_mixtures import Mixtures
from whichk._methods.auto.graph import Graph, Groups
from whichk._methods.auto.measure import (
    Candidate,
    Columns,
    agreements,
    consensus,
    distinct_candidates,
    measure,
    measure_columns,
)
from whichk._methods.auto.network import Network, Networks
from whichk._methods.auto.propose import Proposal, Tree, kmeans_ladder, mixture_proposals, modularity_odds
from whichk._methods.auto.views import Scene, Viewed
from whichk._preprocessing.view import View
from whichk._seeds import Seeds
from whichk._threads import parallel_map

# Up to so many axes or rows a tree is cheap, and a second one is grown from finer pieces.
_FEW_AXES, _FEW_ROWS = 4, 1000
# Mixtures see a dozen axes, which say little of wide rows unless those are few.
_WIDE_MIXTURE_ROWS = 400
_SMOOTHED_AXES = 8
# Draws are pooled while the likeliest k leads by less than this over √draws, up to so many, or so many rows in all.
_SAFE_LEAD, _MOST_DRAWS, _DRAWN_ROWS = 0.7, 6, 2400
# A candidate is worth its expected agreement with the likeliest few, and this share of its own probability.
_RIVALS, _OWN_WORTH = 12, 0.15
# However sure the ranker is, there is as much doubt as two more rows might raise (Laplace's rule of succession).
UNSEEN_ROWS = 2


class Candidates(NamedTuple):
    labellings: Ints  # candidates × the scene's rows
    views: list[Viewed]
    features: Columns

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        features = {
            name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features
        }
        views = [view for part in parts for view in part.views]
        return cls(np.vstack([part.labellings for part in parts]), views, features)

    @property
    def ks(self) -> Ints:
        return np.exp(self.features["k"]).round().astype(np.int64)

    @property
    def table(self) -> Floats:
        return np.column_stack(list(self.features.values()))


@dataclass(frozen=True, eq=False)
class Ranking:
    candidates: Candidates
    probabilities: Floats

    @cached_property
    def of_k(self) -> dict[int, float]:
        """The likeliest k first."""
        ks, n = self.candidates.ks, self.candidates.labellings.shape[1]
        doubt = np.bincount(ks) / np.maximum(np.arange(ks.max() + 1), 1)
        totals = (n * np.bincount(ks, self.probabilities) + UNSEEN_ROWS * doubt / doubt.sum()) / (
            n + UNSEEN_ROWS
        )
        return {int(k): float(totals[k]) for k in np.argsort(-totals, kind="stable") if totals[k]}

    def partition(self, k: int) -> tuple[Viewed, Ints]:
        best = self.best_at(k)
        return self.candidates.views[best], self.candidates.labellings[best].copy()

    def likeliest_at(self, k: int) -> int:
        return int(np.where(self.candidates.ks == k, self.probabilities, -1).argmax())

    def best_at(self, k: int) -> int:
        """Of two that are the same, the one in the plainer view."""
        likeliest = np.argsort(-self.probabilities, kind="stable")
        own = likeliest[self.candidates.ks[likeliest] == k][:_RIVALS]
        rivals = np.union1d(own, likeliest[:_RIVALS])
        indices = agreements(self.candidates.labellings[rivals])[np.searchsorted(rivals, own)]
        is_plain = np.array([self.candidates.views[each].view.kind == "plain" for each in own])
        worth = indices @ self.probabilities[rivals] + _OWN_WORTH * self.probabilities[own]
        is_same = indices[:, np.searchsorted(rivals, own[worth.argmax()])] > 0.995
        return int(own[(worth + is_same * (1 + is_plain)).argmax()])


def rank(scene: Scene, networks: Networks, seeds: Seeds) -> Ranking:
    draws: list[Candidates] = []
    chances: list[Floats] = []
    while True:
        draws.append(candidates_of(scene, networks.border, seeds.child(len(draws))))
        scores = networks.ranker(draws[-1].table)[:, 0]
        chances.append(np.exp(scores - np.logaddexp.reduce(scores)))
        ranking = Ranking(Candidates.joined(draws), np.concatenate(chances) / len(draws))
        first, second, *_ = *ranking.of_k.values(), 0.0
        if first - second >= _SAFE_LEAD / math.sqrt(len(draws)) or len(draws) >= min(
            _MOST_DRAWS, _DRAWN_ROWS // len(scene.rows)
        ):
            return ranking


def candidates_of(scene: Scene, border: Network, seeds: Seeds) -> Candidates:
    """From one draw of the ties and the pieces, in every view."""

    def in_view(task: tuple[int, Callable[[], Viewed | None]]) -> Candidates | None:
        if (viewed := task[1]()) is None:
            return None
        view, graph = viewed.view, viewed.graph
        found, mixtures = proposed(graph, view, scene, border, seeds.stream("view", task[0]))
        labellings = np.empty((len(found), len(graph.order)), np.int64)
        labellings[:, graph.order] = [each.groups.labels for each in found]
        about = {
            "weighted": view.kind == "weighted",
            "whitened": view.kind == "whitened",
            "logged": view.scaling.log_units is not None,
            "unlogged": view.scaling is not scene.scalings[-1],
            "wide": scene.is_wide,
            "view_columns": np.log(len(scene.columns)),
            "view_ties": np.log(scene.tied_share + 1e-3),
        }
        features = {name: np.full(len(found), float(value)) for name, value in about.items()}
        return Candidates(labellings, [viewed] * len(found), measure(found, mixtures, border) | features)

    values, tasks = scene.draw(seeds.stream("ties"))
    parts = list(filter(None, parallel_map(in_view, list(enumerate(tasks)))))
    joined, view_of = (
        Candidates.joined(parts),
        np.repeat(np.arange(len(parts)), [len(part.views) for part in parts]),
    )
    about = {
        f"columns_{name}": np.full(len(view_of), value) for name, value in measure_columns(values).items()
    }
    return joined._replace(
        features=joined.features | about | consensus(joined.labellings, joined.ks, view_of)
    )


def proposed(
    graph: Graph, view: View, scene: Scene, border: Network, rng: np.random.Generator
) -> tuple[list[Candidate], Mixtures | None]:
    def judge(groups: Groups, pairs: Ints) -> Floats:
        odds: Floats = border(groups.border_features(pairs, straight=False)).mean(axis=1)
        return odds

    def tidied(proposals: list[Proposal]) -> list[Proposal]:
        return [each._replace(labels=graph.without_crumbs(each.labels)) for each in proposals]

    n, d = graph.points.shape
    # In many dimensions the graph's own communities do better than a valley, which few rows can show there.
    is_smoothed = d >= _SMOOTHED_AXES and view.kind == ("plain" if scene.is_wide else "weighted")
    tree = Tree.grow(graph, graph.pieces(rng), modularity_odds if is_smoothed else judge)
    proposals = [*tree.proposals(graph, "community" if is_smoothed else "tree", True)]
    if d <= _FEW_AXES or n <= _FEW_ROWS:
        proposals[:0] = Tree.grow(graph, graph.pieces(rng, is_fine=True), judge).proposals(
            graph, "tree", False
        )
    proposals = tidied(proposals + kmeans_ladder(graph, tree, is_smoothed, rng))
    mixtures = Mixtures(graph.points, rng) if n <= _WIDE_MIXTURE_ROWS or not scene.is_wide else None
    proposals += tidied(list(mixture_proposals(mixtures, proposals))) if mixtures else []
    whole = Proposal("whole", np.zeros(n, np.int64), {})
    return distinct_candidates(graph, [whole, *(each for each in proposals if each.labels.any())]), mixtures
