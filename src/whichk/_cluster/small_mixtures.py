"""Many small mixtures of Student's t, fitted side by side.

One mixture of a few hundred rows is too little work for a call, so the components of all are stacked, and each
half of an EM step (Peel and McLachlan 2000) is one matrix product with the rows' monomials.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints, Singles
from whichk._kernels.mixture import decorrelate

FREEDOM = 10.0  # near enough to a Gaussian at a border, while a stray row hardly pulls
_ROWS = 600
_MOST_AXES, _ROWS_PER_AXIS = 12, 6
_LEAST_VARIANCE = 1e-4  # as a share of the table's, along each axis
TIED = 1e9  # so many borrowed rows that all components have the pooled covariance


class SmallFits(NamedTuple):
    """For each mixture."""

    log_likelihoods: Floats  # the mean over the rows
    doubts: Floats  # the mean chance that a row is not in its likeliest component
    forms: list[Singles]  # components × monomials: the squared Mahalanobis distance
    log_peaks: list[Singles]


class Mixtures:
    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        n = len(points)
        self.n_axes = min(points.shape[1], _MOST_AXES, max(n // _ROWS_PER_AXIS, 2))
        self.points = points[:, : self.n_axes] / (points[:, : self.n_axes].std(axis=0) + 1e-100)
        self.rows = rng.permutation(n)[:_ROWS]
        self._upper = np.triu_indices(self.n_axes + 1)
        ends = np.c_[np.ones(n), self.points].astype(np.float32).T
        self._monomials = ends[self._upper[0]] * ends[self._upper[1]]
        self._some = self._monomials.take(self.rows, axis=1)
        self.own = self.n_axes + 1.0  # the borrowed rows of a component that has its own covariance

    def fit(self, starts: Sequence[Ints], borrowed: Sequence[float], steps: int) -> SmallFits:
        """From these labels. Each component's covariance takes so many rows' worth of the pooled one."""
        ks = np.array([labels.max() + 1 for labels in starts])
        firsts, owner, n = ks.cumsum() - ks, np.repeat(np.arange(len(ks)), ks), len(self.rows)
        members = (owner == np.arange(len(ks))[:, None]).astype(np.float32)
        chances = np.zeros((len(owner), n), np.float32)
        chances[np.array([labels[self.rows] for labels in starts]) + firsts[:, None], np.arange(n)] = 1
        pulls, priors = chances, np.repeat(borrowed, ks)[:, None, None]
        for _ in range(steps):
            forms, log_peaks = self._maximise(chances.sum(axis=1) + 1e-3, pulls, members, priors)
            chances, nearness = self._densities(forms, log_peaks, self._some)
            totals = members @ chances + np.float32(1e-30)
            chances /= totals[owner]
            pulls = chances * nearness
        doubts = 1 - (members @ np.square(chances)).mean(axis=1, dtype=float)
        likelihoods = np.log(totals).mean(axis=1, dtype=float)
        return SmallFits(likelihoods, doubts, np.split(forms, firsts[1:]), np.split(log_peaks, firsts[1:]))

    def labels(self, fit: SmallFits, number: int) -> Ints:
        """Of all the rows."""
        labels: Ints = self._densities(fit.forms[number], fit.log_peaks[number], self._monomials)[0].argmax(
            axis=0
        )
        return labels

    def _maximise(
        self, sizes: Singles, pulls: Singles, members: Singles, priors: Floats
    ) -> tuple[Singles, Singles]:
        k, d, (left, right) = len(sizes), self.n_axes, self._upper
        moments = np.empty((k, d + 1, d + 1))
        moments[:, left, right] = moments[:, right, left] = pulls @ self._some.T
        means = moments[:, 0, 1:] / (moments[:, 0, :1] + 1e-9)
        scatters = moments[:, 1:, 1:] - moments[:, 1:, :1] * means[:, None]
        pooled = members.T @ (members @ scatters.reshape(k, -1)) / len(self.rows)
        covariances = (scatters + priors * pooled.reshape(k, d, d)) / (sizes[:, None, None] + priors)
        mixers, variances = decorrelate(covariances + _LEAST_VARIANCE * np.eye(d), np.zeros(d))
        roots = np.concatenate((-mixers @ means[:, :, None], mixers), axis=2) / np.sqrt(variances)[:, :, None]
        forms = (roots.transpose(0, 2, 1) @ roots)[:, left, right] * np.where(left == right, 1, 2)
        log_peaks = np.log(sizes / len(self.rows)) - np.log(variances).sum(axis=1) / 2
        return forms.astype(np.float32), log_peaks.astype(np.float32)[:, None]

    def _densities(self, forms: Singles, log_peaks: Singles, monomials: Singles) -> tuple[Singles, Singles]:
        """Each component's share times its density, up to a constant, and each row's weight in its moments."""
        stretches = np.maximum(forms @ monomials, 0)
        stretches += FREEDOM
        nearness = (FREEDOM + self.n_axes) / stretches
        logs = np.log(nearness)
        logs *= (FREEDOM + self.n_axes) / 2
        logs += log_peaks
        # Clear of subnormal numbers, which are slow.
        return np.exp(np.clip(logs, -40, 40, out=logs), out=logs), nearness
