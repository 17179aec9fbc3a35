"""Cross-validation, plain and Gabriel's: fit on all folds but one, and measure the error on that one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.kmeans import KMeans
from whichk._cluster.lloyd import nearest
from whichk._cluster.partition import partition_from_labels
from whichk._criteria.criterion import (
    Choice,
    Criterion,
    Scores,
    abstention,
    as_chosen,
    defined,
    first_that,
    lowest,
)
from whichk._criteria.elbow import (
    LEAST_BEND,
    LOOK_AHEAD,
    bend_of_one_gaussian,
    bends,
    main_bend,
    sharpest,
    slopes,
    valley,
)
from whichk._criteria.resampling import folds, mean_and_error, refit, repeated
from whichk._criteria.sweep import Sweep, distinct_rows, principal_scores
from whichk._rows.points import Points

FOLDS = 5  # of rows; Gabriel cross-validation has two of columns as well, as Fu and Perry advise
# Past the true k, held-out error on wide data is level, and ratios of such slopes are noise.
_LEVEL_SLOPE = 0.05
# Both the bend and the valley are docked a standard error, which together overcharges by about this much.
_REBATE = 0.1
_HOPELESS_BEND = -0.5  # not worth a look at its borders
_NEAR_MISS = -0.15  # a bend that falls only so far short makes "no clusters" a close call

# In few columns Gabriel's curve is level past the true k, and its very lowest point is chance.
_TIED_ERRORS = 2
# In fewer columns a rotation may hide one cluster behind another, so the folds are repeated to make up.
_STEADY_COLUMNS = 8


def _cv_curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    """How far the held-out rows lie from the centres.

    More centres cover any distribution better, so the curve's minimum runs to the top of the range. The answer is
    instead the k where the gain stops, beyond the folds' disagreement, and where held-out rows avoid the borders.
    """
    rows, fitted = distinct_rows(sweep), range(1, ks[-1] + LOOK_AHEAD + 1)
    if len(rows) < 2:
        return Scores(dict.fromkeys(ks, math.nan))
    parts = folds(len(rows), min(FOLDS, len(rows)), sweep.seeds.stream("cv"))
    fold_weight = float(rows.weights.sum()) / len(parts)

    def run(fold: int) -> tuple[dict[int, Floats], dict[int, float]]:
        train, test = map(rows.take, parts[fold])
        centres = {k: fit.centres for k, fit in refit(sweep, train, fitted, "cv", fold).items()}
        shares = test.weights * (fold_weight / test.weights.sum())
        return centres, {k: float(shares @ nearest(test.values, centres[k]).first) for k in centres}

    centres, curves = zip(*repeated(sweep, "Cross-validating", run, len(parts)), strict=True)
    mean, errors = mean_and_error(curves, fitted)
    shown = Scores({k: mean[k] for k in ks}, {k: errors[k] for k in ks})

    sound = [k for k in defined(mean) if all(curve[k] > 0 for curve in curves)]
    _, slope_errors = mean_and_error([slopes({k: curve[k] for k in sound}) for curve in curves], sound)
    found = bends({k: mean[k] for k in sound}, len(rows), slope_errors, _LEVEL_SLOPE)
    held_out = [rows.values[test] for _, test in parts]
    merit = {
        k: found[k] + _REBATE + valley(held_out, [each[k] for each in centres])
        for k in ks
        if found.get(k, -math.inf) > _HOPELESS_BEND
    }
    for k in merit:
        if merit[k] > LEAST_BEND and (beyond := merit[k] - bend_of_one_gaussian(sweep, k)) <= LEAST_BEND:
            merit[k] = beyond
    return replace(shown, choice=_cv_choice(merit, ks, main_bend(sweep))) if defined(shown.values) else shown


def _cv_choice(merit: dict[int, float], ks: Sequence[int], main: Choice | None) -> Choice:
    if choice := sharpest(merit):
        return choice
    if main is not None and not main.is_weak and main.k is not None and main.k > ks[-1]:
        return abstention(f"The error bends at k = {main.k}, beyond the edge of the range.")
    note = "Held-out error falls smoothly with k, as it does where there are no clusters."
    if 1 not in ks:
        return abstention(note)
    nearest_miss = max(merit, key=lambda k: merit[k], default=None)
    if nearest_miss is not None and merit[nearest_miss] > _NEAR_MISS:
        return Choice(1, nearest_miss, "close", note)
    return Choice(1, note=note)


CV = Criterion(
    "cv",
    _cv_curve,
    as_chosen,
    source="Han, Kamber and Pei (2011), Data Mining: Concepts and Techniques",
    rule="the sharpest bend beyond the folds' noise, with few rows on the borders",
    quantity="Held-out sum of squares",
    min_k=1,
    can_say_one=True,
    needs="refits",
)


def held_out_error(train: Points, labels: Ints, test: Points, n_responses: int) -> float:
    """Place held-out rows by their later columns, and measure the error in the first `n_responses`."""
    means = partition_from_labels(train, labels).centres
    placed = nearest(test.values[:, n_responses:], means[:, n_responses:]).labels
    misses = test.values[:, :n_responses] - means[placed, :n_responses]
    return float(np.average(np.einsum("ij,ij->i", misses, misses), weights=test.weights))


def _gabriel_curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    """Columns are held out as well as rows, so that too many clusters cost error."""
    rows = Points(principal_scores(sweep), distinct_rows(sweep).weights)
    if rows.n_columns < 2 or len(rows) < FOLDS:
        note = f"It needs two independent columns and {FOLDS} distinct rows."
        return Scores(dict.fromkeys(ks, math.nan), note=note)
    note = "" if isinstance(sweep.clusterer, KMeans) else "It is defined for k-means alone, and uses that."
    sweep = Sweep(rows, KMeans(), sweep.seeds)
    first = _gabriel_errors(sweep, rows, ks, "plain")
    if (k := _gabriel_choice(first).k) is None:
        return first
    # Correlated noise lets one half of the columns predict the other, which passes for more clusters.
    fit = sweep[k]
    whitened = _whitened(rows, rows.values - fit.centres[fit.labels])
    return replace(_gabriel_errors(sweep, whitened, ks, "whitened"), note=note)


def _whitened(rows: Points, residuals: Floats) -> Points:
    variances, axes = np.linalg.eigh(residuals.T * rows.weights @ residuals)
    # With few rows for their columns the least variances are underestimated, or 0.
    variances = np.maximum(variances, 0) + variances.mean() * rows.n_columns / len(rows)
    if not variances.all():
        return rows
    return Points(rows.values @ (axes * np.sqrt(rows.weights.sum() / variances)) @ axes.T, rows.weights)


def _gabriel_errors(sweep: Sweep, rows: Points, ks: Sequence[int], stage: str) -> Scores:
    rng, n_columns = sweep.seeds.stream("gabriel", stage), rows.n_columns
    rounds = math.ceil(_STEADY_COLUMNS / n_columns)
    parts = [fold for _ in range(rounds) for fold in folds(len(rows), FOLDS, rng)]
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


def _gabriel_choice(scores: Scores) -> Choice:
    choice = first_that({k: margin <= 0 for k, margin in defined(scores.merit).items()}, "")
    best = lowest(Scores(scores.values)).k
    return choice if best == choice.k else choice._replace(runner_up=best)


GABRIEL = Criterion(
    "gabriel",
    _gabriel_curve,
    _gabriel_choice,
    source="Fu and Perry (2020), JCGS 29(1)",
    rule="after whitening, the first k within two standard errors of the lowest",
    quantity="Error in held-out columns",
    min_k=1,
    can_say_one=True,
    needs="refits",
)
