"""From a sample to the default method's whole answer, at its own k or at any other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.latent_classes import fit_classes
from whichk._cluster.lloyd import nearest
from whichk._cluster.regrouping import Family, Regrouping
from whichk._cluster.segments import best_segmentation
from whichk._decision import (
    NO_CLUSTER,
    Assignment,
    Curve,
    Decision,
    Labeller,
    Separation,
    Space,
    Support,
    Transform,
    Verdict,
)
from whichk._errors import DataError
from whichk._labelling.labellers import KindLabeller, ViewLabeller
from whichk._methods.auto.network import Networks, trained
from whichk._methods.auto.search import UNSEEN_ROWS, Ranking, rank
from whichk._methods.auto.valleys import are_round, borders_of
from whichk._methods.auto.views import Scene, Viewed
from whichk._preprocessing.distinct import Distinct, distinct
from whichk._preprocessing.sample import Sample
from whichk._progress import stage
from whichk._rows.points import Points
from whichk._seeds import Seeds

SAMPLE_ROWS = 20_000
# A first look takes so many rows, or all of a few more. A second takes more, and in few columns many more.
_FIRST_ROWS, _FEW_MORE, _SECOND_ROWS, _FEW_COLUMNS = 2000, 2500, 6000, 4
# It is needed for clusters with fewer rows each, for a missed group of so many rows, or for shapes in doubt.
_ROWS_EACH, _MISSED_ROWS, _SURE = 25, 8, 0.95
CLEAR, LIKELY = 0.85, 0.6  # the least probability of k for each verdict
# A k that is less likely than the first is not listed. Under the second, its candidates are mere leftovers.
_LISTED, _PLAUSIBLE = 0.005, 0.03
# Two levels differ in k by this factor, and nest but for this share of rows. Both are fairly likely, or the
# coarser one's borders are so many times as wide, or the finer one's weakest has these log odds.
_LEVEL_STEP, _STRAYING, _LEVEL_PROBABILITY, _WIDER, _SURE_ODDS = 1.5, 0.05, 0.15, 1.5, 4.0


class _Clusters(NamedTuple):
    """One way to cluster the sample, before it is examined."""

    labeller: Labeller
    project: Callable[[Floats], Floats]  # from measured rows to the space
    space: Space
    assignment: Assignment
    viewed: Viewed | None = None  # with the rows that were searched; None if there was no search
    rows: Ints | None = None
    are_blobs: bool = True

    @property
    def k(self) -> int:
        return int(self.assignment.labels.max()) + 1


def decide(
    sample: Sample, seeds: Seeds, ks: range | None = None, networks: Networks | None = None
) -> Decision:
    """The clusters that the sample shows; where `ks` does not hold their number, the best that it does."""
    if sample.points.metric == "precomputed":
        raise DataError(
            "The default method needs the rows' own columns, and precomputed distances have none. "
            "Use method='silhouette' (--method silhouette), which works on distances."
        )
    networks = networks or trained()
    with stage("Looking for clusters"):
        if sample.indicators.all():
            answers = _latent_classes(sample, seeds, networks)
        else:
            kinds = distinct(
                sample.measured, sample.points.weights, sample.indicators, seeds.stream("counts")
            )
            answers = (_few_kinds if kinds.are_clusters else _searched)(sample, kinds, seeds, networks)
    return answers.within(ks)


@dataclass(frozen=True, eq=False)
class _Answers:
    sample: Sample
    seeds: Seeds
    networks: Networks
    support: Support
    best: _Clusters
    rivals: dict[int, Callable[[], _Clusters]]  # the best at each other plausible k

    def at(self, k: int) -> Decision:
        return self.within(range(k, k + 1))

    def within(self, ks: range | None) -> Decision:
        own = self._decision(self.best)
        if ks is None or own.k in ks:
            return own
        preferred = [own.segmentation] if own.k == 1 else self.support.alternatives
        wanted = next((k for k in preferred if k is not None and k in ks), min(max(own.k, ks[0]), ks[-1]))
        clusters = self.rivals[wanted]() if wanted in self.rivals else None
        if clusters is None or clusters.k != wanted:
            clusters = self._regrouped(own, wanted)
        shown = "no separate clusters" if own.k == 1 else f"{own.k} clusters"
        note = f"The rows show {shown}; this is the best way to cut them into {clusters.k}, as asked."
        if clusters.k < wanted:
            note = f"There are too few different rows for {wanted} clusters, so there are {clusters.k}."
        alternatives = [k for k in (own.k, *self.support.alternatives) if k != clusters.k]
        return replace(
            self._decision(clusters),
            support=replace(self.support, verdict="close", alternatives=alternatives, levels=()),
            segmentation=(own.segmentation or own.k) if clusters.k == 1 else None,
            notes=(note,),
        )

    def _decision(self, clusters: _Clusters) -> Decision:
        k, (labeller, _, space, assignment, *_) = clusters.k, clusters
        segments = (
            best_segmentation(space.points[assignment.labels == 0], self.seeds.stream("segments"))
            if k == 1
            else None
        )
        examine = partial(self._separation, clusters)
        return Decision("auto", k, self.support, space, assignment, labeller, self.at, examine, segments)

    def _separation(self, clusters: _Clusters) -> Separation:
        viewed, rows, labels = clusters.viewed, clusters.rows, clusters.assignment.labels
        if viewed is None or rows is None or clusters.k == 1:
            return Separation()
        own = labels[rows]
        if (own == NO_CLUSTER).any():  # outliers would hide a valley, and are no part of either side
            viewed, own = Viewed(viewed.view, viewed.points[own >= 0]), own[own >= 0]
        if np.count_nonzero(np.bincount(own)) < clusters.k:
            return Separation()
        return Separation(
            borders_of(viewed.graph, own[viewed.graph.order], clusters.are_blobs, self.networks.border),
            are_round(
                viewed.view.scaling(self.sample.measured[rows]), labels[rows], self.seeds.stream("round")
            ),
        )

    def _regrouped(self, own: Decision, k: int) -> _Clusters:
        best = self.best
        points = Points(best.space.points, self.sample.points.weights)
        regrouping = Family(
            points, best.assignment.labels, own.separation().borders, self.seeds.child("family")
        ).regrouping(k)
        labeller = partial(_label_regrouped, best.labeller, best.project, regrouping)
        return best._replace(labeller=labeller, assignment=regrouping(best.assignment, points.values))


def _searched(sample: Sample, kinds: Distinct, seeds: Seeds, networks: Networks) -> _Answers:
    shuffled, is_flat = seeds.stream("rows").permutation(kinds.rows), len(kinds.columns) <= _FEW_COLUMNS

    def look(rows: Ints) -> tuple[Scene, Ranking, _Clusters]:
        scene = Scene.of(sample, rows, kinds.columns, seeds.stream("scene"))
        ranking = rank(scene, networks, seeds.child("rank"))
        return scene, ranking, _labelled(sample, scene, *ranking.partition(next(iter(ranking.of_k))), seeds)

    size = _FIRST_ROWS if len(shuffled) > _FEW_MORE else len(shuffled)
    scene, ranking, best = look(shuffled[:size])
    if size < len(shuffled):
        missed = _missed(best, shuffled[:size], shuffled[size:])
        if len(missed) or size < _ROWS_EACH * best.k or (is_flat and max(ranking.of_k.values()) < _SURE):
            size = SAMPLE_ROWS if is_flat else _SECOND_ROWS
            scene, ranking, best = look(np.r_[shuffled[:size], np.setdiff1d(missed, shuffled[:size])])
    if best.k == 1:  # segments should use every column, and in the plainest way
        scene = Scene.of(sample, scene.rows, kinds.columns, seeds.stream("scene"), screen=False)
        plain = scene.draw(seeds.stream("ties"))[1][-1]()
        assert plain is not None
        best = _labelled(sample, scene, plain, np.zeros(len(scene.rows), np.int64), seeds)
    (first, chance), *others = ranking.of_k.items()
    # A cluster that spread ties alone had made is lost in labelling.
    probabilities = {best.k: chance + dict(others).get(best.k, 0)} | {k: p for k, p in others if k != best.k}
    rivals = {
        k: partial(_labelled, sample, scene, *ranking.partition(k), seeds)
        for k, p in others
        if p >= _PLAUSIBLE and 1 not in (k, best.k)
    }
    support = replace(_support(probabilities), levels=_levels(ranking) if first == best.k else ())
    return _Answers(sample, seeds, networks, support, best, dict(rivals))


def _labelled(sample: Sample, scene: Scene, viewed: Viewed, labels: Ints, seeds: Seeds) -> _Clusters:
    view = viewed.view
    labeller = ViewLabeller.of(
        view, sample.measured[scene.rows], viewed.points, labels, seeds.stream("labeller")
    )
    points = view.project(scaled := view.scaling(sample.measured))
    transforms: list[Transform] = [
        "left out as noise"
        if column in scene.noise
        else "one-hot"
        if is_level
        else view.scaling.transform_of(column)
        for column, is_level in enumerate(sample.indicators)
    ]
    space = Space(points, view.words, tuple(transforms))
    return _Clusters(
        labeller, view, space, labeller.place(scaled, points), viewed, scene.rows, labeller.model.are_blobs
    )


def _missed(clusters: _Clusters, seen: Ints, unseen: Ints) -> Ints:
    """The unseen rows that fit no cluster and lie much nearer to one another than to any, if they are enough."""
    labels, points = clusters.assignment.labels, clusters.space.points
    loose = np.unique(unseen[labels[unseen] == NO_CLUSTER])[:_FIRST_ROWS]
    if len(loose) >= _MISSED_ROWS:
        from_placed = nearest(points[loose], points[seen[labels[seen] >= 0]]).first
        loose = loose[4 * nearest(points[loose], points[loose]).second < from_placed]
    return loose if len(loose) >= _MISSED_ROWS else loose[:0]


def _levels(ranking: Ranking) -> tuple[int, ...]:
    (k, _), *others = ranking.of_k.items()
    best, labellings, features = (
        ranking.best_at(k),
        ranking.candidates.labellings,
        ranking.candidates.features,
    )
    for other, probability in others:
        low, high = sorted((k, other))
        if low == 1 or high < _LEVEL_STEP * low:
            continue
        rival = ranking.likeliest_at(other)
        coarse, fine = (rival, best) if other < k else (best, rival)
        is_wider = features["weakest_separation"][coarse] > features["mean_separation"][fine] + np.log(_WIDER)
        is_sure = is_wider and (other < k or features["clean_weakest_odds"][fine] > _SURE_ODDS)
        shared = np.bincount(labellings[fine] * low + labellings[coarse], minlength=high * low).reshape(
            high, low
        )
        if (is_sure or probability >= _LEVEL_PROBABILITY) and shared.max(axis=1).sum() >= (
            1 - _STRAYING
        ) * shared.sum():
            return low, high
    return ()


def _few_kinds(sample: Sample, kinds: Distinct, seeds: Seeds, networks: Networks) -> _Answers:
    """A few distinct rows, each of which is a cluster."""
    k, n, points = len(kinds.rows), len(sample.points), sample.points.values
    labeller = KindLabeller(sample.prepare, points[kinds.rows])
    support = _support({k: n / (n + UNSEEN_ROWS), k - 1 or 2: UNSEEN_ROWS / (n + UNSEEN_ROWS) / 2})
    clusters = _Clusters(
        labeller, sample.prepare, Space(points, sample.scaling.words), labeller(sample.measured)
    )
    return _Answers(sample, seeds, networks, support, clusters, {})


def _latent_classes(sample: Sample, seeds: Seeds, networks: Networks) -> _Answers:
    fits = fit_classes(sample.measured, sample.points.weights, seeds.stream("classes"))
    scores, n = {k: score for k, (score, _) in fits.items()}, len(sample.points)
    ks, space = (
        sorted(scores, key=scores.__getitem__, reverse=True),
        Space(sample.measured, "categories, as latent classes"),
    )
    # BIC approximates the log of each model's evidence (Kass and Raftery 1995).
    chances = (
        np.exp([scores[k] for k in ks] - np.logaddexp.reduce(list(scores.values()))) * n / (n + UNSEEN_ROWS)
    )
    support = _support(dict(zip(ks, chances.tolist(), strict=True)))
    curve = replace(support.criteria["auto"], scores=scores, quantity="BIC of latent classes")
    rivals = {k: partial(_classes, fits[k][1], sample.measured, space) for k in ks}
    return _Answers(
        sample, seeds, networks, replace(support, criteria={"auto": curve}), rivals[ks[0]](), dict(rivals)
    )


def _classes(model: Labeller, measured: Floats, space: Space) -> _Clusters:
    return _Clusters(model, np.asarray, space, model(measured))


def _support(probabilities: dict[int, float]) -> Support:
    (k, chance), *others = probabilities.items()
    verdict: Verdict = "clear" if chance >= CLEAR else "likely" if chance >= LIKELY else "close"
    alternatives = [other for place, (other, p) in enumerate(others[:3]) if place == 0 or p >= _PLAUSIBLE]
    curve = Curve(k, {}, runner_up=next(iter(alternatives), None), verdict=verdict)
    listed = {
        each: round(p, 3) for each, p in probabilities.items() if p >= _LISTED or each in (k, *alternatives)
    }
    return Support(verdict, alternatives, {"auto": curve}, listed)


def _label_regrouped(
    labeller: Labeller, project: Callable[[Floats], Floats], regrouping: Regrouping, measured: Floats
) -> Assignment:
    return regrouping(labeller(measured), project(measured) if regrouping.centres else measured)
