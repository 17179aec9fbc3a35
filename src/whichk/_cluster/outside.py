"""Clusterers that the user brings: a scikit-learn estimator or `Pipeline`, or a function of rows and k.

Each fit gets a fresh clone and its own copy of the rows, so nothing of the caller's or of ours is changed.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Floats, Ints, kernel_form
from whichk._cluster import pipeline
from whichk._cluster.partition import (
    Clusterer,
    Partition,
    assign_by_memberships,
    numbered,
    partition_from_labels,
    partition_from_memberships,
    with_firmness,
)
from whichk._decision import NO_CLUSTER, Assignment
from whichk._errors import DataError, listed
from whichk._rows.points import Metric, Points
from whichk._rows.repeats import repeated_rows, unique_rows
from whichk._seeds import Seeds

_SEED_PARAMETERS = ("random_state", "rng", "seed")


def outside_clusterer(spec: Any, metric: Metric) -> Clusterer:
    if isinstance(spec, type):
        raise DataError(f"clusterer is the class {spec.__name__}. Give an instance: {spec.__name__}().")
    if hasattr(spec, "get_params") and hasattr(spec, "fit"):
        return _Estimator(pipeline.steps_of(spec), metric)
    if callable(spec):
        return _Function(spec)
    raise DataError(
        "clusterer must be a name such as 'ward', a scikit-learn clusterer or a function f(X, k) that "
        f"returns labels, not a value of type {type(spec).__name__}."
    )


class ClusteringSpace(NamedTuple):
    """The rows as the clusterer sees them, which is where its clusters must be scored."""

    points: Points
    clusterer: Clusterer
    transformers: Sequence[Any] = ()  # fitted; they take prepared rows to this space
    notes: tuple[str, ...] = ()

    def through(self, rule: Callable[[Floats], Assignment]) -> Callable[[Floats], Assignment]:
        """A rule of this space, for prepared rows. It holds no clusterer, which may not pickle."""
        return partial(_assign_in_space, self.transformers, rule) if self.transformers else rule


def clustering_space(points: Points, clusterer: Clusterer, seeds: Seeds) -> ClusteringSpace:
    """A pipeline's leading steps are fitted once, for all k. Other clusterers take the rows as they are."""
    if isinstance(clusterer, _Estimator):
        return clusterer.split(points, seeds)
    return ClusteringSpace(points, clusterer)


def _assign_in_space(
    transformers: Sequence[Any], assign: Callable[[Floats], Assignment], values: Floats
) -> Assignment:
    return assign(pipeline.coordinates(pipeline.transformed(transformers, values)))


class _Outside(ABC):
    def __init__(self, title: str, takes_weights: bool, name: str = "") -> None:
        self.name = name or f"your {title}"
        self._title = title
        self._takes_weights = takes_weights
        self._has_worked = False

    def fit(self, points: Points, ks: Sequence[int], seeds: Seeds) -> dict[int, Partition]:
        """A k that the clusterer refuses is marked as flawed. One that refuses every k is an error."""
        given, weights, firsts = self._input(points)
        partitions, refusal = {}, None
        for k in ks:
            if k == 1 and self.name not in ("mixture", "fuzzy"):  # many clusterers refuse to make one cluster
                partitions[k] = _one_cluster(points)
                continue
            try:
                model, labels = self._run(given.values.copy(), weights, k, _seed(seeds, k))
            except ValueError as error:
                partitions[k] = replace(_one_cluster(points, k), flaw=f"{self._title} failed: {error}")
                refusal = refusal or (k, error)
                continue
            if np.shape(labels) != (len(given),):
                raise DataError(
                    f"{self._title} must give one label for each of the {len(given):,} rows, but gave "
                    f"{type(labels).__name__} of shape {np.shape(labels)}."
                )
            self._has_worked = True
            partitions[k] = self._partition(points, model, np.asarray(labels)[firsts], k)
        if refusal and not self._has_worked:
            raise DataError(f"{self._title} failed at k = {refusal[0]}: {refusal[1]}") from refusal[1]
        return partitions

    def _input(self, points: Points) -> tuple[Points, Floats | None, Ints]:
        """The rows and the weights to give it, and where each of the points lies among those rows."""
        rows = np.arange(len(points)) if self._takes_weights else repeated_rows(points.weights, self._title)
        given = points if len(rows) == len(points) else points.take(rows)
        weights = points.weights if self._takes_weights and (points.weights != 1).any() else None
        return given, weights, np.searchsorted(rows, np.arange(len(points)))

    @abstractmethod
    def _run(self, values: Floats, weights: Floats | None, k: int, seed: int) -> tuple[Any, Any]:
        """The fitted model, if there is one, and its labels."""

    def _partition(self, points: Points, model: Any, given: np.ndarray, k: int) -> Partition:
        labels = numbered(given)
        found = int(labels.max()) + 1
        partition = partition_from_labels(points, labels, max(k, found))
        return replace(partition, flaw=f"{self._title} made {found} clusters") if found > k else partition


class _Function(_Outside):
    def __init__(self, function: Callable[..., Any]) -> None:
        title, signature = getattr(function, "__name__", "function"), inspect.signature(function)
        try:
            signature.bind("X", "k")
        except TypeError:
            raise DataError(f"The clusterer {title}{signature} must take (X, k) and return labels.") from None
        extras = dict(list(signature.parameters.items())[2:])
        super().__init__(title, "sample_weight" in extras)
        self._function = function
        self._unseeded = [
            name for name in _SEED_PARAMETERS if name in extras and extras[name].default is None
        ]

    def _run(self, values: Floats, weights: Floats | None, k: int, seed: int) -> tuple[Any, Any]:
        options: dict[str, Any] = dict.fromkeys(self._unseeded, seed)
        if weights is not None:
            options["sample_weight"] = weights.copy()
        return None, self._function(values, k, **options)


class _Estimator(_Outside):
    def __init__(self, steps: list[Any], metric: Metric) -> None:
        from sklearn.utils.validation import has_fit_parameter

        last = steps[-1]
        title, options = type(last).__name__, last.get_params(deep=False)
        if unable := [step for step in steps[:-1] if not hasattr(step, "transform")]:
            raise DataError(
                f"{type(unable[0]).__name__} has no transform, so it cannot be a step of the pipeline. "
                "Apply it first, and give its output as the data."
            )
        if not (hasattr(last, "fit_predict") or hasattr(last, "predict")):
            raise DataError(f"{title} gives no labels. Give a clusterer, or a Pipeline that ends in one.")
        count = next((name for name in ("n_clusters", "n_components", "k") if name in options), None)
        if count is None:
            raise DataError(
                f"{title} has no n_clusters or n_components, so it cannot be run at each k. Score its "
                "own labels with whichk.scores, or give a function f(X, k) that sets it up for k clusters."
            )
        if metric == "precomputed" and not pipeline.takes_distances(steps[0]):
            raise DataError(
                f"{title} would read the precomputed distances as something else. "
                "Set its metric='precomputed' if it has one, or use 'ward'."
            )
        # Under these names BIC and the fuzzy indices score this clusterer's fits, and not our own.
        kind = "mixture" if hasattr(last, "bic") else ""
        if "m" in options and hasattr(last, "predict_proba"):
            kind = "fuzzy"
        super().__init__(title, has_fit_parameter(last, "sample_weight"), kind)
        self._steps, self._count = steps, count

    def split(self, points: Points, seeds: Seeds) -> ClusteringSpace:
        n_leading = pipeline.count_coordinate_steps(self._steps)
        leading, rest = self._steps[:n_leading], self._steps[n_leading:]
        if not leading:
            return ClusteringSpace(points, self)
        given, weights, firsts = self._input(points)
        names = listed(type(step).__name__ for step in leading)
        try:
            fitted, output = pipeline.fit_transformers(
                leading, given.values.copy(), weights, _seed(seeds, "steps")
            )
        except ValueError as error:
            raise DataError(f"The pipeline's {names} failed: {error}") from error
        # Rounding in a matrix product must not part equal rows.
        rows, kinds = unique_rows(points)
        values = pipeline.coordinates(output)[firsts[rows[kinds]]]
        note = f"The rows were clustered and scored after the pipeline's {names}."
        return ClusteringSpace(Points(values, points.weights), _Estimator(rest, "euclidean"), fitted, (note,))

    def _run(self, values: Floats, weights: Floats | None, k: int, seed: int) -> tuple[Any, Any]:
        fitted, values = pipeline.fit_transformers(self._steps[:-1], values, weights, seed)
        last = pipeline.seeded_clone(self._steps[-1], seed).set_params(**{self._count: k})
        options = {} if weights is None else {"sample_weight": weights.copy()}
        if hasattr(last, "fit_predict"):
            return _FittedSteps(fitted, last), last.fit_predict(values, **options)
        return _FittedSteps(fitted, last), last.fit(values.copy(), **options).predict(values)

    def _partition(self, points: Points, model: Any, given: np.ndarray, k: int) -> Partition:
        hard = super()._partition(points, model, given, k)
        if hard.flaw or points.metric == "precomputed" or not hasattr(model.last, "predict"):
            return hard
        if self.name not in ("mixture", "fuzzy"):
            codes = dict(zip(given.tolist(), hard.labels.tolist(), strict=True))
            return replace(hard, assign=partial(_assign_by_predict, model, codes, hard.centres))
        assign, last = partial(_assign_by_probabilities, model), model.last
        memberships = kernel_form(model.call("predict_proba", points.values))
        soft = replace(
            partition_from_memberships(points, memberships, getattr(last, "m_", 1.0)), assign=assign
        )
        if self.name == "fuzzy":
            return soft
        log_densities, bic = model.call("score_samples", points.values), model.call("bic", points.values)
        n_parameters = round((bic + 2 * log_densities.sum()) / math.log(len(points)))
        log_likelihood = float(points.weights @ log_densities)
        # Components may share a centre, and differ in their spread.
        return replace(soft, log_likelihood=log_likelihood, n_parameters=n_parameters, flaw="")


class _FittedSteps(NamedTuple):
    transformers: list[Any]
    last: Any

    def call(self, method: str, values: Floats) -> Any:
        return getattr(self.last, method)(pipeline.transformed(self.transformers, values))


def _seed(seeds: Seeds, key: str | int) -> int:
    return int(seeds.stream(key).integers(2**31))


def _one_cluster(points: Points, k: int = 1) -> Partition:
    return partition_from_labels(points, np.zeros(len(points), np.int64), k)


def _assign_by_predict(
    model: _FittedSteps, codes: dict[Any, int], centres: Floats, values: Floats
) -> Assignment:
    names, positions = np.unique(model.call("predict", values), return_inverse=True)
    labels = np.array([codes.get(name, NO_CLUSTER) for name in names.tolist()], np.int64)[positions]
    return with_firmness(labels, centres, values)


def _assign_by_probabilities(model: _FittedSteps, values: Floats) -> Assignment:
    return assign_by_memberships(kernel_form(model.call("predict_proba", values)))
