"""Fuzzy c-means as a scikit-learn estimator."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from whichk._arrays import Floats, kernel_form
from whichk._cluster.column_weights import ColumnWeights, learn_column_weights, rescale
from whichk._cluster.density_peaks import measure_density
from whichk._cluster.fuzzy import MAX_ITER, TOLERANCE, choose_m, fuzzy_c_means, kmeans_start, random_start
from whichk._cluster.partition import Partition
from whichk._errors import DataError
from whichk._estimators import checks
from whichk._estimators.fuzzy_base import FuzzyEstimator, only, rescale_both
from whichk._estimators.out_of_core import OutOfCore
from whichk._methods.safcm.search import SAMPLE_ROWS, draw_points
from whichk._rows.points import Points
from whichk._seeds import SeedLike, Seeds

# Where centres merge all the same, the automatic m halves its distance from 1, so many times at most.
_LOWERINGS = 3
# The start and m come from so many rows, which are the same ones wherever the rows live.
_START_ROWS = 20_000


def _density_start(points: Points, k: int, seeds: Seeds) -> Floats:
    return measure_density(draw_points(points, SAMPLE_ROWS, seeds)[0]).start("peaks", k)


_STARTS = {"k-means++": kmeans_start, "random": random_start, "density": _density_start}


class FuzzyCMeans(FuzzyEstimator):
    """Fuzzy c-means (Bezdek 1981): every row belongs to every cluster, to a degree.

    Parameters
    ----------
    n_clusters : int
        How many clusters.
    m : "auto" or float above 1
        The fuzzifier. "auto" is 2, or less where centres would run together, as they do in many dimensions.
    init : "k-means++", "random", "density" or array of shape (n_clusters, columns)
        The start: k-means++ mended by k-means moves, random rows, SAFCM's density peaks, or these centres.
    max_iter : int
        The most steps.
    tol : float
        Stop once a step moves the centres by less than this share of the clusters' radius.
    weigh_columns : bool
        Learn a weight for each column, so that columns which do not separate the clusters fade. Distances are
        then Σ weight × (difference / the column's standard deviation)².
    random_state : int, Generator, RandomState or None
        The seed of the start.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, columns)
        In the units of `X`.
    labels_ : array of shape (rows,)
        Where each row has its largest membership.
    objective_ : float
        Σ weight × membership^m × squared distance.
    n_iter_ : int
        The steps taken.
    m_ : float
        The fuzzifier that was used.
    column_weights_ : array of shape (columns,), or None
        They add up to 1. None without `weigh_columns`.
    """

    __module__ = "whichk"

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        m: float | Literal["auto"] = "auto",
        init: Any = "k-means++",
        max_iter: int = MAX_ITER,
        tol: float = TOLERANCE,
        weigh_columns: bool = False,
        random_state: SeedLike = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.weigh_columns = weigh_columns
        self.random_state = random_state

    def _out_of_core_sample_rows(self) -> int:
        return _START_ROWS

    def _cluster(
        self, points: Points, out_of_core: OutOfCore | None
    ) -> tuple[Partition, ColumnWeights | None]:
        k, m = checks.whole_number("n_clusters", self.n_clusters, 1), checks.fuzzifier(self.m)
        max_iter = checks.whole_number("max_iter", self.max_iter, 0)
        tol = checks.number_between("tol", self.tol, math.nextafter(0, -1), math.inf, "a number from 0 up")
        points = only(points, points.weights > 0)
        if k > max(len(points), points.weights.sum()):
            raise DataError(f"n_samples={len(points)} is too few for n_clusters={k}. Lower n_clusters.")
        seeds = checks.seeds(self.random_state)
        weighs = checks.switch("weigh_columns", self.weigh_columns)
        looks_at_rows = weighs or m == "auto" or isinstance(self.init, str)
        few = draw_points(points, _START_ROWS, seeds)[0] if looks_at_rows else points
        start_in, learnt = self._starter(k, points.n_columns, seeds), None
        all_rows = None if out_of_core is None else out_of_core.all_rows
        if weighs:
            learnt = learn_column_weights(few, start_in, m)
            points, all_rows = rescale_both(points, all_rows, learnt.factors)
            few, start = rescale(few, learnt.factors), learnt.centres * learnt.factors
        else:
            start = start_in(few, np.ones(points.n_columns))
        fit = partial(fuzzy_c_means, points, start, max_iter=max_iter, tol=tol, all_rows=all_rows)
        partition = _lower_m_while_flawed(fit, choose_m(few)) if m == "auto" else fit(m)
        if partition.flaw:
            message = f"At m={partition.m:g} {partition.flaw}. Lower m or n_clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return partition, learnt

    def _starter(self, k: int, n_columns: int, seeds: Seeds) -> Callable[[Points, Floats], Floats]:
        if isinstance(self.init, str):
            start = _STARTS[checks.one_of("init", self.init, _STARTS, "an array of centres or ")]
            return lambda points, _: start(points, k, seeds)
        try:
            given = kernel_form(self.init)
        except (TypeError, ValueError):
            given = np.empty(0)
        if given.shape != (k, n_columns) or not np.isfinite(given).all():
            raise DataError(
                f"init must name a start, or hold finite centres of the shape (n_clusters, columns) = "
                f"({k}, {n_columns})."
            )
        return lambda _, factors: given * factors


def _lower_m_while_flawed(fit: Callable[[float], Partition], m: float) -> Partition:
    """The first sound fit; if lowering m does not help, the fit at the first m."""
    first = fit(m)
    if not first.flaw:
        return first
    lowered = (fit(1 + (m - 1) / 2**times) for times in range(1, _LOWERINGS + 1))
    return next((partition for partition in lowered if not partition.flaw), first)
