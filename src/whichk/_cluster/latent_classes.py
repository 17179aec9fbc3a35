"""Latent classes: the clusters of a table of nothing but categories, with the BIC of each k."""

import math
from dataclasses import dataclass

import numpy as np

from whichk._arrays import Floats
from whichk._cluster.lloyd import nearest
from whichk._cluster.search import kmeans_plus_plus
from whichk._decision import Assignment
from whichk._rows.points import Points
from whichk._rows.repeats import as_counts

_STARTS, _TRIAL_STEPS, _MOST_STEPS = 5, 12, 150
_TOLERANCE = 0.01  # nats
# The search ends after so many values of k in a row that do no better.
_PATIENCE = 2
# Added to each level's count, so that a level which a class has not shown stays possible.
_PSEUDO_COUNT = 0.1
_LEAST_CLASS_ROWS = 5


@dataclass(frozen=True, eq=False)
class LatentClasses:
    """Within a class the categories are independent (Lazarsfeld and Henry 1968)."""

    log_shares: Floats
    log_rates: Floats  # classes × levels

    def posterior(self, present: Floats) -> tuple[Floats, Floats]:
        """Each row's chance of each class (classes × rows), and its log likelihood."""
        logs = self.log_rates @ present.T + self.log_shares[:, None]
        top = logs.max(axis=0)
        chances = np.exp(logs - top)
        totals = chances.sum(axis=0)
        return chances / totals, top + np.log(totals)

    def __call__(self, measured: Floats) -> Assignment:
        chances = self.posterior((measured > 0).astype(float))[0]
        ranked = np.sort(chances, axis=0)
        return Assignment(chances.argmax(axis=0), ranked[-1] - (ranked[-2] if len(ranked) > 1 else 0))


def fit_classes(
    indicators: Floats, weights: Floats, rng: np.random.Generator
) -> dict[int, tuple[float, LatentClasses]]:
    """The BIC, in nats and higher for better, and the model at each k that was tried."""
    present = indicators > 0
    _, firsts, kind_of = np.unique(
        np.packbits(present, axis=1), axis=0, return_index=True, return_inverse=True
    )
    counts = as_counts(weights, kind_of, rng).astype(float)
    patterns = Points(present[firsts[counts > 0]].astype(float), counts[counts > 0])
    n, seen = patterns.weights.sum(), patterns.values.any(axis=0).sum()
    parameters = seen - patterns.values.sum(axis=1).max() + 1
    found: dict[int, tuple[float, LatentClasses]] = {}
    for k in range(1, len(patterns) + 1):
        trials = (_climb(patterns, _start(patterns, k, rng), _TRIAL_STEPS) for _ in range(_STARTS))
        chances = max(trials, key=lambda trial: trial[0])[2]
        likelihood, model, chances = _climb(patterns, chances, _MOST_STEPS)
        if k == 1 or np.bincount(chances.argmax(axis=0), patterns.weights, k).min() >= _LEAST_CLASS_ROWS:
            found[k] = likelihood - (k * parameters - 1) / 2 * math.log(n), model
        if k >= max(found, key=lambda each: found[each][0]) + _PATIENCE:
            break
    return found


def _start(patterns: Points, k: int, rng: np.random.Generator) -> Floats:
    labels = nearest(patterns.values, kmeans_plus_plus(patterns.whole, k, rng)).labels
    return 0.8 * np.eye(k)[:, labels] + 0.2 / k


def _climb(patterns: Points, chances: Floats, steps: int) -> tuple[float, LatentClasses, Floats]:
    """Expectation-maximisation from these chances."""
    before, usual = -math.inf, patterns.weights @ patterns.values / patterns.weights.sum() + 1e-12
    for _ in range(steps):
        pulls = chances * patterns.weights
        sizes = pulls.sum(axis=1) + _PSEUDO_COUNT
        rates = (pulls @ patterns.values + _PSEUDO_COUNT * usual) / sizes[:, None]
        model = LatentClasses(np.log(sizes / sizes.sum()), np.log(rates))
        chances, logs = model.posterior(patterns.values)
        likelihood = float(logs @ patterns.weights)
        if likelihood - before < _TOLERANCE:
            break
        before = likelihood
    return likelihood, model, chances
