"""What the two fuzzy estimators do alike, once they have centres."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.validation import check_is_fitted

from whichk._arrays import Bools, Floats
from whichk._cluster.column_weights import ColumnWeights, rescale, rescaled
from whichk._cluster.fuzzy import assign_fuzzily, fuzzy_c_means
from whichk._cluster.partition import Partition
from whichk._errors import DataError
from whichk._estimators.checks import finite_rows, row_weights, seeds
from whichk._estimators.out_of_core import OutOfCore, for_each_row, open_out_of_core, parts_of
from whichk._labelling.all_rows import COMPACT
from whichk._preprocessing.store import AllRows
from whichk._rows.points import Points
from whichk._threads import serial_blas

OfRows = Callable[[Floats, float, Any], Any]  # is given the centres, m and some rows


def only(points: Points, wanted: Bools) -> Points:
    return points if wanted.all() else points.take(np.flatnonzero(wanted))


def rescale_both(points: Points, all_rows: AllRows | None, factors: Floats) -> tuple[Points, AllRows | None]:
    return rescale(points, factors), all_rows and replace(all_rows, factors=factors)


class FuzzyEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (rows, columns)
            Finite numbers. They are not scaled, and sparse rows stay sparse. A large memory map is streamed.
            Dask's rows stay on its workers, and `labels_` and every prediction of them are lazy Dask arrays.
        y : None
            Ignored.
        sample_weight : array of shape (rows,), optional
            A row of weight w counts as w repeats.

        Returns
        -------
        self
        """
        with serial_blas():
            if (parts := parts_of(self, X, reset=True)) is None:
                values = finite_rows(self, X, reset=True)
                points, out_of_core = Points(values, row_weights(sample_weight, values.shape[0])), None
            else:
                out_of_core = open_out_of_core(
                    parts, sample_weight, self._out_of_core_sample_rows(), seeds(self.random_state)
                )
                points = out_of_core.sample
            partition, learnt = self._cluster(points, out_of_core)
        self._centres, self._factors = partition.centres, None if learnt is None else learnt.factors
        self.cluster_centers_ = self._centres if self._factors is None else self._centres / self._factors
        self.column_weights_ = None if learnt is None else learnt.weights
        self.objective_, self.n_iter_, self.m_ = partition.inertia, partition.n_iter, partition.m
        self._n_features_out = partition.k
        if out_of_core is not None:
            self.labels_ = for_each_row(out_of_core.parts, self._on_rows(_labels), np.empty(0, COMPACT))
        else:
            self.labels_ = partition.labels if len(partition.labels) == len(points) else self.predict(X)
        return self

    def _cluster(
        self, points: Points, out_of_core: OutOfCore | None
    ) -> tuple[Partition, ColumnWeights | None]:
        """Weights may be 0 here. The partition may leave rows out, and is of the rescaled columns.

        With `out_of_core`, the points are its sample, and the final fit is to all its rows.
        """
        raise NotImplementedError

    def _out_of_core_sample_rows(self) -> int:
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        """The cluster in which each row of `X` has its largest membership."""
        return self._of_rows(X, _labels, one_each=True)

    def predict_proba(self, X: Any) -> Any:
        """:meth:`memberships` under scikit-learn's name, for dense rows."""
        # scikit-learn's checks take whatever gives probabilities for sparse rows to be a classifier.
        if issparse(X):
            raise DataError("predict_proba takes dense rows. For sparse rows call memberships(X).")
        return self.memberships(X)

    def memberships(self, X: Any) -> Any:
        """Of shape (rows, clusters), for dense or sparse rows. Each row's add up to 1."""
        return self._of_rows(X, _memberships)

    def transform(self, X: Any) -> Any:
        """Distances to the centres, of shape (rows, clusters), under the column weights if there are any."""
        return self._of_rows(X, _distances)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The objective of `X` at the fitted centres, negated so that higher is better."""
        check_is_fitted(self, "cluster_centers_")
        if (parts := parts_of(self, X, reset=False)) is None:
            values = finite_rows(self, X, reset=False)
            points, all_rows = Points(values, row_weights(sample_weight, values.shape[0])), None
        else:
            points, _, all_rows, _ = open_out_of_core(parts, sample_weight, 2, seeds(0))
        if self._factors is not None:
            points, all_rows = rescale_both(points, all_rows, self._factors)
        return -fuzzy_c_means(points, self._centres, self.m_, max_iter=0, all_rows=all_rows).inertia

    def _of_rows(self, X: Any, compute: OfRows, one_each: bool = False) -> Any:
        """Of a Dask collection, lazily."""
        check_is_fitted(self, "cluster_centers_")
        if (parts := parts_of(self, X, reset=False)) is None:
            return self._on_rows(compute)(finite_rows(self, X, reset=False))
        like = np.empty(0, COMPACT) if one_each else np.empty((0, len(self._centres)))
        return for_each_row(parts, self._on_rows(compute), like)

    def _on_rows(self, compute: OfRows) -> Callable[[Any], Any]:
        return partial(_rescaled_first, self._factors, partial(compute, self._centres, self.m_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _rescaled_first(factors: Floats | None, compute: Callable[[Any], Any], values: Any) -> Any:
    return compute(values if factors is None else rescaled(values, factors))


def _memberships(centres: Floats, m: float, values: Any) -> Any:
    return assign_fuzzily(centres, m, values).memberships


def _labels(centres: Floats, m: float, values: Any) -> Any:
    return _memberships(centres, m, values).argmax(axis=1)


def _distances(centres: Floats, _m: float, values: Any) -> Any:
    return (cdist if isinstance(values, np.ndarray) else euclidean_distances)(values, centres)
