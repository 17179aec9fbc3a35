"""Run any way of choosing k on a battery's sets, and mark its answers."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.metrics import adjusted_rand_score

import whichk
from benchmarks.battery import NOISE, Case
from whichk._arrays import Floats, Ints

ERROR = "error"  # stands for the verdict of a run that raised


class Answer(NamedTuple):
    k: int | None  # None: it abstains
    labels: Ints | None = None  # None: agreement counts as 0
    verdict: str = ""
    probability: float | None = None  # of its k


# Takes the points and a seed.
Method = Callable[[Floats, int], Answer]


class Run(NamedTuple):
    k: int | None
    right: bool
    agreement: float
    verdict: str
    seconds: float
    cpu_seconds: float
    error: str = ""
    probability: float | None = None


@dataclass(frozen=True)
class Score:
    """A method's runs on one set."""

    name: str
    family: str
    shape: tuple[int, ...]
    accepted: tuple[int, ...]
    runs: list[Run]  # by seed
    changed: dict[str, Run]  # with the first seed, after each of the CHANGES
    has_labels: bool = True  # and not only a number of clusters

    @property
    def right(self) -> float:
        return fmean(run.right for run in self.runs)

    @property
    def agreement(self) -> float:
        return fmean(run.agreement for run in self.runs)

    @property
    def steady(self) -> bool:
        """Whether every seed gave the same k."""
        return len({run.k for run in self.runs}) == 1

    # Medians, so that a first run which loads or compiles a kernel does not count.
    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)

    @property
    def cpu_seconds(self) -> float:
        return median(run.cpu_seconds for run in self.runs)


def whichk_method(name: str = "auto") -> Method:
    def answer(points: Floats, seed: int) -> Answer:
        result = whichk.find_k(points, method=name, rng=seed)
        return Answer(result.k, result.labels, result.verdict, result.k_probabilities.get(result.k))

    return answer


def score(case: Case, method: Method, seeds: int = 3, changes: Collection[str] = ()) -> Score:
    runs = [_run(case, method, seed) for seed in range(seeds)]
    changed = {name: _run(CHANGES[name](case, np.random.default_rng(0)), method, 0) for name in changes}
    has_labels = case.labellings.max() > 1 or case.accepted == (1,)
    return Score(case.name, case.family, case.points.shape, case.accepted, runs, changed, has_labels)


def agreement(labellings: Ints, labels: Ints) -> float:
    """The adjusted Rand index against the best-matching labelling, leaving out that labelling's noise."""
    return max(adjusted_rand_score(truth[truth != NOISE], labels[truth != NOISE]) for truth in labellings)


def _run(case: Case, method: Method, seed: int) -> Run:
    points, failure = case.points.copy(), ""
    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        k, labels, verdict, probability = method(points, seed)
    except Exception as error:  # a miss, as it is for the peers; the report shows the message
        k, labels, verdict, probability, failure = None, None, ERROR, None, repr(error)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    index = 0.0 if labels is None else agreement(case.labellings, np.asarray(labels))
    return Run(k, k in case.accepted, index, verdict, seconds, cpu_seconds, failure, probability)


def _shuffled(case: Case, rng: Generator) -> Case:
    rows, columns = map(rng.permutation, case.points.shape)
    return case._replace(points=case.points[np.ix_(rows, columns)], labellings=case.labellings[:, rows])


def _in_other_units(case: Case, rng: Generator) -> Case:
    scaled = case.points * 10 ** rng.uniform(-3, 3, case.points.shape[1])
    return case._replace(points=scaled + rng.normal(size=scaled.shape[1]) * scaled.std(axis=0))


def _with_noise_column(case: Case, rng: Generator) -> Case:
    noise = rng.normal(0, case.points.std(axis=0).mean(), len(case.points))
    return case._replace(points=np.c_[case.points, noise])


def _with_fewer_rows(case: Case, rng: Generator) -> Case:
    rows = rng.random(len(case.points)) < 0.8
    return case._replace(points=case.points[rows], labellings=case.labellings[:, rows])


def _with_gaps(case: Case, rng: Generator) -> Case:
    return case._replace(points=np.where(rng.random(case.points.shape) < 0.02, np.nan, case.points))


# What should leave k as it is.
CHANGES = {
    "order": _shuffled,
    "units": _in_other_units,
    "noise": _with_noise_column,
    "rows": _with_fewer_rows,
    "gaps": _with_gaps,
}
