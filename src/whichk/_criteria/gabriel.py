"""Gabriel cross-validation, which holds out columns as well as rows, so that too many clusters cost error."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.kmeans import KMeans
from whichk._cluster.lloyd import nearest
from whichk._cluster.partition import partition_from_labels
from whichk._criteria.criterion import Criterion
from whichk._criteria.geometry import distinct_rows, principal_scores
from whichk._criteria.refits import folds, mean_and_error, refit, repeated
from whichk._criteria.rules import Choice, Scores, defined, first_that, lowest
from whichk._rows.points import Points
from whichk._sweep import Sweep

_ROW_FOLDS = 5  # and two folds of columns, as Fu and Perry advise
# In few columns the curve is level past the true k, and its very lowest point is chance.
_TIED_ERRORS = 2
# In fewer columns a rotation may hide one cluster behind another, so the folds are repeated to make up.
_STEADY_COLUMNS = 8


def held_out_error(train: Points, labels: Ints, test: Points, n_responses: int) -> float:
    """Place held-out rows by their later columns, and measure the error in the first `n_responses`."""
    means = partition_from_labels(train, labels).centres
    placed = nearest(test.values[:, n_responses:], means[:, n_responses:]).labels
    misses = test.values[:, :n_responses] - means[placed, :n_responses]
    return float(np.average(np.einsum("ij,ij->i", misses, misses), weights=test.weights))


def _curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    rows = Points(principal_scores(sweep), distinct_rows(sweep).weights)
    if rows.n_columns < 2 or len(rows) < _ROW_FOLDS:
        note = f"It needs two independent columns and {_ROW_FOLDS} distinct rows."
        return Scores(dict.fromkeys(ks, math.nan), note=note)
    note = "" if isinstance(sweep.clusterer, KMeans) else "It is defined for k-means alone, and uses that."
    sweep = Sweep(rows, KMeans(), sweep.seeds)
    first = _errors(sweep, rows, ks, "plain")
    if (k := _choose(first).k) is None:
        return first
    # Correlated noise lets one half of the columns predict the other, which passes for more clusters.
    fit = sweep[k]
    whitened = _whitened(rows, rows.values - fit.centres[fit.labels])
    return replace(_errors(sweep, whitened, ks, "whitened"), note=note)


def _whitened(rows: Points, residuals: Floats) -> Points:
    variances, axes = np.linalg.eigh(residuals.T * rows.weights @ residuals)
    # With few rows for their columns the least variances are underestimated, or 0.
    variances = np.maximum(variances, 0) + variances.mean() * rows.n_columns / len(rows)
    if not variances.all():
        return rows
    return Points(rows.values @ (axes * np.sqrt(rows.weights.sum() / variances)) @ axes.T, rows.weights)


def _errors(sweep: Sweep, rows: Points, ks: Sequence[int], stage: str) -> Scores:
    rng, n_columns = sweep.seeds.stream("gabriel", stage), rows.n_columns
    rounds = math.ceil(_STEADY_COLUMNS / n_columns)
    parts = [fold for _ in range(rounds) for fold in folds(len(rows), _ROW_FOLDS, rng)]
    # A rotation spreads the clusters' differences over both halves. One for each fold averages out its luck.
    rotations = [np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0] for _ in parts]

    def run(fold: int) -> dict[int, float]:
        turned = rows.values @ rotations[fold]
        halves: list[dict[int, float]] = []
        for values, n_responses in ((turned, n_columns // 2), (turned[:, ::-1], n_columns - n_columns // 2)):
            train, test = (Points(values[part], rows.weights[part]) for part in parts[fold])
            responses = Points(train.values[:, :n_responses], train.weights)
            fits = refit(sweep, responses, ks, "gabriel", stage, fold, len(halves))
            halves.append({k: held_out_error(train, fits[k].labels, test, n_responses) for k in fits})
        return {k: halves[0][k] + halves[1][k] for k in halves[0].keys() & halves[1].keys()}

    runs = repeated(sweep, "Gabriel cross-validation", run, len(parts))
    scores = Scores(*mean_and_error(runs, ks))
    if (best := lowest(scores).k) is None:
        return scores
    excess, errors = mean_and_error([{k: run[k] - run[best] for k in run} for run in runs], ks)
    return replace(scores, merit={k: excess[k] - _TIED_ERRORS * errors[k] for k in ks})


def _choose(scores: Scores) -> Choice:
    choice = first_that({k: margin <= 0 for k, margin in defined(scores.merit).items()}, "")
    best = lowest(Scores(scores.values)).k
    return choice if best == choice.k else choice._replace(runner_up=best)


GABRIEL = Criterion(
    "gabriel",
    _curve,
    _choose,
    source="Fu and Perry (2020), JCGS 29(1)",
    rule="after whitening, the first k within two standard errors of the lowest",
    quantity="Error in held-out columns",
    min_k=1,
    can_say_one=True,
    needs="refits",
)
