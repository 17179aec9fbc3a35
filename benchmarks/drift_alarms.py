"""How often fresh rows from the same source are said to have drifted, at each size of old and new.

python -m benchmarks.drift_alarms [--models 25] [--old 10 100 ...] [--new 1 10 ...]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

import whichk
from benchmarks.timing import print_table

Source = Callable[[np.random.Generator, int], object]


def blobs(rng: np.random.Generator, n: int) -> object:
    return rng.standard_normal((n, 3)) + np.array([[0, 0, 0], [6, 0, 0], [0, 6, 0]])[rng.integers(3, size=n)]


def noise(rng: np.random.Generator, n: int) -> object:
    """Any clusters are fitted to chance, so their own rows flatter them most."""
    return rng.standard_normal((n, 20))


def customers(rng: np.random.Generator, n: int) -> object:
    """Skew, counts, gaps, and a category with a long tail."""
    group = rng.integers(3, size=n)
    age = np.where(rng.random(n) < 0.05, np.nan, rng.normal(30 + 15 * group, 5).round())
    columns = {"age": age, "spend": rng.lognormal(3 + group), "visits": rng.poisson(1 + 4 * group)}
    towns = np.array(list("abcdefghijkl"))
    return pl.DataFrame(columns | {"town": towns[rng.zipf(2, n) % len(towns)]})


def counts(rng: np.random.Generator, n: int) -> object:
    """So wide that it is projected on directions, which fit their own rows best."""
    rates = np.random.default_rng(0).gamma(0.3, size=(3, 300))
    return sparse.csr_array(rng.poisson(rates[rng.integers(3, size=n)]))


CASES: dict[str, tuple[Source, dict[str, object]]] = {
    "blobs": (blobs, {}),
    "customers": (customers, {"use": "town"}),
    "sparse counts": (counts, {}),
    "noise, k = 4": (noise, {"k": 4}),
    "noise, Ward": (noise, {"k": 4, "clusterer": "ward", "sample": 2000}),
}


def alarms(
    cases: Sequence[str], olds: Sequence[int], news: Sequence[int], n_models: int
) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    for case in cases:
        source, options = CASES[case]
        for n_old in olds:
            models = [whichk.find_k(source(rng, n_old), **options)._model for _ in range(n_models)]
            named = [replace(model, _names=("",) * model.k) for model in models]
            counts = [sum(model.check(source(rng, n)).drifted for model in named) for n in news]
            yield [case, f"{n_old:,}", *counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=int, default=25)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--old", type=int, nargs="+", default=[20, 50, 200, 1000, 5000])
    parser.add_argument("--new", type=int, nargs="+", default=[1, 10, 100, 1000, 30_000])
    options = parser.parse_args()
    print(f"Alarms among {options.models} models, by the number of new rows.\n")
    header = ["source", "old rows", *(f"{n:,}" for n in options.new)]
    print_table(header, alarms(options.cases, options.old, options.new, options.models))


if __name__ == "__main__":
    main()
