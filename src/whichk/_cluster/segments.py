"""Where there are no clusters, the best number of segments all the same."""

import math

import numpy as np

from whichk._arrays import Floats, kernel_form
from whichk._cluster.lloyd import HardFit
from whichk._cluster.search import ladder
from whichk._rows.points import Points

# As many as people work with, none too small to act on.
_MOST_SEGMENTS, _LEAST_SHARE = 8, 0.05
_AXES, _ROWS, _SEGMENT_ROWS = 8, 1500, 10
_EM_STEPS = 3


def best_segmentation(points: Floats, rng: np.random.Generator) -> int | None:
    """The k-means cut that round Gaussians fit best; None if all rows are the same."""
    if (points == points[0]).all():
        return None
    some = kernel_form(points[rng.permutation(len(points))[:_ROWS], :_AXES])
    most = min(_MOST_SEGMENTS, len(some) // _SEGMENT_ROWS)
    if most <= 2:
        return 2
    scores = {
        k: _round_mixture_bic(some, fit)
        for k, fit in ladder(Points.unweighted(some).whole, range(2, most + 1), rng).items()
        if fit.sizes.min() >= _LEAST_SHARE * len(some)
    }
    return max(scores, key=scores.__getitem__, default=2)


def _round_mixture_bic(points: Floats, fit: HardFit) -> float:
    """The BIC of equal round Gaussians, higher for better, a few EM steps on from k-means."""
    (n, d), k = points.shape, len(fit.centres)
    terms = np.vstack((points.T, np.ones(n))) - np.append(points.mean(axis=0), 0)[:, None]
    total = np.vdot(terms[:d], terms[:d])
    centres, sizes, scatter = fit.centres - points.mean(axis=0), fit.sizes, fit.inertia
    for _ in range(_EM_STEPS):
        variance = max(scatter, 1e-12 * total, 1e-300) / (n * d)
        norms = np.einsum("ij,ij->i", centres, centres)
        logs = np.c_[centres / variance, np.log(sizes / n) - norms / (2 * variance)] @ terms
        top = logs.max(axis=0)
        logs -= top
        pulls = np.exp(np.maximum(logs, -30, dtype=np.float32))
        totals = pulls.sum(axis=0, dtype=float)
        likelihood = (top + np.log(totals)).sum() - total / (2 * variance) - n * d / 2 * math.log(variance)
        sums = pulls @ (terms / totals).T
        sizes, centres = sums[:, d], sums[:, :d] / sums[:, d:]
        scatter = total - np.vdot(centres, sums[:, :d])
    return float(likelihood - k * (d + 1) / 2 * math.log(n))
