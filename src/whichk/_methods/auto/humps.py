"""Two humps or one? A Bayes factor between two fixed banks of shapes, with nothing to fit."""

from functools import cache
from itertools import product

import numpy as np

from whichk._arrays import Floats
from whichk._kernels.borders import HISTOGRAM_BINS, count_standardised

_EDGES = np.linspace(-4, 4, HISTOGRAM_BINS + 1)[1:-1]
# Every shape gives this share to stray rows, so that no single row decides.
_STRAY_SHARE = 0.01
# A sample's mean and deviation miss the true ones a little, which matters to shapes with sharp edges.
_STRETCHES_AND_SHIFTS = ((1, 0), (0.96, 0.04), (1.04, -0.04))
_GRID = np.sinh(np.linspace(-4.4, 4.4, 401))


def two_hump_odds(histograms: Floats) -> Floats:
    """The squashed log odds of two Gaussian humps against one that may be flat, skewed or heavy-tailed."""
    bank, n_one = _bank()
    logs = histograms @ bank
    tops = np.maximum.reduceat(logs, [0, n_one], axis=1)
    logs[:, :n_one] -= tops[:, :1]
    logs[:, n_one:] -= tops[:, 1:]
    totals = np.add.reduceat(np.exp(np.maximum(logs, -30, dtype=np.float32)), [0, n_one], axis=1)
    one, two = (tops + np.log(totals / [n_one, bank.shape[1] - n_one])).T
    odds: Floats = np.arcsinh(two - one)
    return odds


def two_hump_odds_of_columns(values: Floats) -> Floats:
    histograms = np.empty((values.shape[1], HISTOGRAM_BINS))
    for column, histogram in zip(values.T, histograms, strict=True):
        count_standardised(column.copy(), histogram)
    return two_hump_odds(histograms)


@cache
def _bank() -> tuple[Floats, int]:
    """A column for each shape, and how many of them have one hump, which come first."""
    one, two = _binned(_one_hump(), _STRETCHES_AND_SHIFTS), _binned(_two_humps(), _STRETCHES_AND_SHIFTS[:1])
    return np.vstack((one, two)).T.copy(), len(one)


def _one_hump() -> Floats:
    """Each flank from Laplace to nearly square, at several skews; lognormals; Student's t."""
    powers, skews = (1, 2, 4, 16), (0.1, 0.3, 0.6, 1, 1 / 0.6, 1 / 0.3, 10)
    shapes = [
        np.exp(-np.where(_GRID < 0, abs(_GRID * skew**0.5 / 2) ** left, abs(_GRID / skew**0.5 / 2) ** right))
        for left, right, skew in product(powers, powers, skews)
    ]
    positive = np.maximum(_GRID, 1e-9)
    for sigma in (0.5, 0.75, 1, 1.25):
        lognormal = np.exp(-0.5 * (np.log(positive) / sigma) ** 2) / positive
        shapes += [lognormal, lognormal[::-1]]
    shapes += [(1 + _GRID**2 / freedom) ** (-(freedom + 1) / 2) for freedom in (1, 2, 4)]
    return np.array(shapes)


def _two_humps() -> Floats:
    """Pairs of Gaussians, with their distance in mean deviations."""
    distances, shares, ratios = (
        (2.4, 2.9, 3.5, 4.3, 5.5, 7.5),
        (0.04, *np.arange(1, 10) / 10, 0.96),
        (0.55, 0.75, 1, 1.33, 1.8),
    )
    distance, share, ratio = np.array(list(product(distances, shares, ratios))).T[:, :, None]
    narrow = 2 / (1 + ratio)
    shapes: Floats = share * np.exp(-0.5 * ((_GRID + distance / 2) / narrow) ** 2)
    shapes += (1 - share) / ratio * np.exp(-0.5 * ((_GRID - distance / 2) / (narrow * ratio)) ** 2)
    return shapes


def _binned(densities: Floats, variants: tuple[tuple[float, float], ...]) -> Floats:
    """The log probability of each bin, for each shape once it is standardised."""
    masses = densities * np.gradient(_GRID)
    masses /= masses.sum(axis=1, keepdims=True)
    means = masses @ _GRID
    deviations = np.sqrt(masses @ _GRID**2 - means**2)
    edges = np.array([_EDGES * stretch + shift for stretch, shift in variants])
    below = np.concatenate(
        [
            np.interp(mean + deviation * edges, _GRID, mass.cumsum() - mass / 2)
            for mean, deviation, mass in zip(means, deviations, masses, strict=True)
        ]
    )
    shares = np.diff(below, prepend=0, append=1)
    logs: Floats = np.log((1 - _STRAY_SHARE) * shares + _STRAY_SHARE / shares.shape[1])
    return logs
