"""Clustering other rows (folds, resamples, references) as the sweep clusters its own, and the two criteria that
ask whether those give the same clusters: prediction strength and bootstrap stability.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.fuzzy import Fuzzy
from whichk._cluster.kmeans import KMeans, each_k
from whichk._cluster.partition import Partition, sum_by_cluster
from whichk._criteria.criterion import UNDEFINED, Choice, Criterion, Scores, abstention, defined
from whichk._criteria.elbow import main_bend, valley_at
from whichk._criteria.sweep import Sweep, distinct_rows
from whichk._progress import stage
from whichk._rows.points import Points

Outcome = TypeVar("Outcome")

_SPLITS = 5  # each is used both ways round
_RESAMPLES = 20
# Tibshirani and Walther's cut-off, and what Hennig calls "highly stable".
_STRONG, _STABLE = 0.8, 0.85
# Where W(k) has no bend to support it, a shallower valley may be chance.
_VALLEY_ALONE = 0.3


def refit(sweep: Sweep, points: Points, ks: Sequence[int], *purpose: str | int) -> dict[int, Partition]:
    """The sound partitions of these rows. Averaging over refits hides the quicker k-means's small misses."""
    clusterer = KMeans(thorough=False) if isinstance(sweep.clusterer, KMeans) else sweep.clusterer
    fits = Sweep(points, clusterer, sweep.seeds.child(*purpose)).partitions(k for k in ks if k <= len(points))
    return {k: partition for k, partition in fits.items() if not partition.flaw}


def repeated(sweep: Sweep, description: str, task: Callable[[int], Outcome], count: int) -> list[Outcome]:
    """`task` of 0 to count - 1. Only our own k-means is known to be safe on threads."""
    with stage(description, count) as advance:

        def step(repeat: int) -> Outcome:
            outcome = task(repeat)
            advance(1)
            return outcome

        if isinstance(sweep.clusterer, KMeans):
            return list(each_k(step, range(count), len(sweep.points)).values())
        return [step(repeat) for repeat in range(count)]


def folds(n_rows: int, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """The training rows and the held-out rows of each fold."""
    fold_of = rng.permutation(n_rows) % count
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]


def mean_and_error(
    runs: Sequence[dict[int, float]], ks: Sequence[int]
) -> tuple[dict[int, float], dict[int, float]]:
    """The mean over runs at each k, and its standard error; NaN where any run lacks that k."""
    table: Floats = np.array([[run.get(k, math.nan) for k in ks] for run in runs])
    # The values may be squares already, and `hypot` does not overflow by squaring them again.
    errors = np.hypot.reduce(table - table.mean(axis=0)) / math.sqrt(len(runs) * (len(runs) - 1))
    return dict(zip(ks, table.mean(axis=0).tolist(), strict=True)), dict(
        zip(ks, errors.tolist(), strict=True)
    )


def _contingency(first: Ints, second: Ints, weights: Floats, k: int) -> Floats:
    """The weight that each cluster of one labelling shares with each of another; noise is in none."""
    cells = np.bincount((first + 1) * (k + 1) + second + 1, weights, (k + 1) ** 2)
    return cells.reshape(k + 1, k + 1)[1:, 1:].astype(np.float64)


def prediction_strength(own: Ints, predicted: Ints, weights: Floats, k: int) -> float:
    """The least share, over clusters of `own`, of a cluster's pairs that `predicted` also keeps together."""
    sizes = sum_by_cluster(own, weights, k)
    with_itself = _contingency(own, predicted, np.square(weights), k).sum(axis=1)
    kept = np.square(_contingency(own, predicted, weights, k)).sum(axis=1) - with_itself
    pairs = np.square(sizes) - sum_by_cluster(own, np.square(weights), k)
    return float(np.divide(kept, pairs, out=np.zeros(k), where=pairs > 0).min())


def best_jaccards(original: Ints, resampled: Ints, weights: Floats, k: int) -> Floats:
    """Each original cluster's Jaccard score with the most similar resampled one; 0 if it has no row here."""
    shared = _contingency(original, resampled, weights, k)
    sizes = (sum_by_cluster(labels, weights, k) for labels in (original, resampled))
    either = np.add.outer(*sizes) - shared
    best: Floats = np.divide(shared, either, out=np.zeros((k, k)), where=either > 0).max(axis=1)
    return best


def _prediction_curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    rows = distinct_rows(sweep)
    if len(rows) < 2:
        return Scores(dict.fromkeys(ks, math.nan))

    def run(split: int) -> dict[int, float]:
        halves = folds(len(rows), 2, sweep.seeds.stream("prediction", split))[0]
        fits = [refit(sweep, rows.take(halves[half]), ks, "prediction", split, half) for half in (0, 1)]
        strengths = dict.fromkeys(fits[0].keys() & fits[1].keys(), 0.0)
        for train, test in ((0, 1), (1, 0)):
            values, weights = rows.values[halves[test]], rows.weights[halves[test]]
            if rows.metric == "precomputed":
                values = values[:, halves[train]]
            for k in strengths:
                predicted = _labels_of(fits[train][k], values)
                strengths[k] += prediction_strength(fits[test][k].labels, predicted, weights, k) / 2
        return strengths

    return Scores(*mean_and_error(repeated(sweep, "Prediction strength", run, _SPLITS), ks))


def _stability_curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    rows = distinct_rows(sweep)
    sound = {k: fit for k, fit in sweep.partitions(ks).items() if not fit.flaw}
    labels = {
        k: fit.labels if rows is sweep.points else _labels_of(fit, rows.values) for k, fit in sound.items()
    }

    def run(repeat: int) -> dict[int, Floats]:
        # A row drawn twice is used once, as in Hennig's `clusterboot`: copies would pose as tight clusters.
        drawn = np.unique(sweep.seeds.stream("stability", repeat).integers(len(rows), size=len(rows)))
        fits = refit(sweep, rows.take(drawn), list(sound), "stability", repeat)
        return {k: best_jaccards(labels[k][drawn], fits[k].labels, rows.weights[drawn], k) for k in fits}

    runs = repeated(sweep, "Bootstrap stability", run, _RESAMPLES)
    scores = Scores(dict.fromkeys(ks, math.nan), dict.fromkeys(ks, math.nan))
    for k in sound:
        # A failed refit found no cluster again.
        jaccards = np.array([run.get(k, np.zeros(k)) for run in runs])
        weakest = jaccards[:, jaccards.mean(axis=0).argmin()]
        scores.values[k] = float(weakest.mean())
        scores.errors[k] = float(weakest.std(ddof=1)) / math.sqrt(_RESAMPLES)
        scores.cluster_scores[k] = jaccards.mean(axis=0).tolist()
        scores.merit[k] = 0.0 if scores.values[k] >= _STABLE and _cuts_a_cloud(sweep, k) else scores.values[k]
    return scores


def _cuts_a_cloud(sweep: Sweep, k: int) -> bool:
    """One oblong cloud is cut in the same place in every resample. Only borders between centres can be tested."""
    if k == 1 or not isinstance(sweep.clusterer, KMeans | Fuzzy):
        return False
    return valley_at(sweep, k) <= (0 if main_bend(sweep) else _VALLEY_ALONE)


def _labels_of(partition: Partition, values: Floats) -> Ints:
    assert partition.assign is not None
    return partition.assign(values).labels


def _last_above(cutoff: float, scores: Scores) -> Choice:
    values = defined(scores.merit or scores.values)
    if not values:
        return UNDEFINED
    passing = [k for k, value in values.items() if value >= cutoff]
    if not passing:
        return abstention(f"No k in the range passes the cut-off of {cutoff}.")
    k = passing[-1]
    # A larger k that misses by less than its error might have been the answer.
    rivals = [j for j in values if j > k and values[j] + scores.errors[j] >= cutoff]
    runner_up = rivals[-1] if rivals else (passing[-2] if len(passing) > 1 else None)
    return Choice(k, runner_up, "close" if rivals or values[k] - scores.errors[k] < cutoff else "likely")


PREDICTION_STRENGTH = Criterion(
    "prediction_strength",
    _prediction_curve,
    partial(_last_above, _STRONG),
    source="Tibshirani and Walther (2005), JCGS 14(3)",
    rule=f"the last k at or above {_STRONG}",
    quantity="Prediction strength",
    min_k=1,
    can_say_one=True,
    needs="refits",
    takes_distances=True,
)
STABILITY = Criterion(
    "stability",
    _stability_curve,
    partial(_last_above, _STABLE),
    source="Hennig (2007), Computational Statistics and Data Analysis 52(1)",
    rule=f"the last k whose every cluster has a Jaccard score of {_STABLE} or more, with few rows on the borders",
    quantity="Least stable cluster's Jaccard score",
    min_k=1,
    can_say_one=True,
    needs="refits",
    takes_distances=True,
)
