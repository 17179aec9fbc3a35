"""Peers for tables with categories, and the speed of latent class analysis beside StepMix."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score

import whichk
from benchmarks.scoring import Answer
from benchmarks.timing import best_time, print_table

SWEPT_ROWS, PAIRED_ROWS, MOST_CLASSES, PATIENCE, FEW_VALUES = 2000, 500, 20, 2, 5


def _coded(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Numbers standardised and categories as codes, with NaN for gaps; and the categories' names."""
    table = table.loc[:, table.nunique() > 1]
    names = [
        name
        for name, column in table.items()
        if column.dtype.kind not in "if" or column.nunique() <= FEW_VALUES
    ]
    codes = {name: pd.Series(pd.factorize(table[name])[0]).replace(-1, np.nan) for name in names}
    numbers = table.drop(columns=names).reset_index(drop=True)
    return pd.concat([(numbers - numbers.mean()) / numbers.std(), pd.DataFrame(codes)], axis=1), names


def _stepmix(table: pd.DataFrame, categories: list[str], k: int, starts: int, seed: int, **limits: float):
    from stepmix.stepmix import StepMix

    gaps, numbers = "_nan" * bool(table.isna().to_numpy().any()), table.shape[1] - len(categories)
    parts = {"gaussian_diag": numbers, "categorical": len(categories)}
    model = {name: {"model": name + gaps, "n_columns": count} for name, count in parts.items() if count}
    return StepMix(k, measurement=model, n_init=starts, random_state=seed, progress_bar=0, **limits).fit(
        table
    )


def by_stepmix(table: pd.DataFrame, seed: int) -> Answer:
    """With BIC, until two in a row do no better."""
    table, categories = _coded(table)
    table = table.sample(frac=1, random_state=seed)
    # The rows that it is fitted on must hold every level.
    some = table.loc[table.index[:SWEPT_ROWS].union(table[categories].idxmax().unique())]
    fits = {}
    for k in range(1, MOST_CLASSES + 1):
        fit = _stepmix(some, categories, k, 3, seed, abs_tol=1e-5, max_iter=200)
        fits[k] = fit.bic(some), fit
        if (best := min(fits, key=lambda k: fits[k][0])) <= k - PATIENCE:
            break
    return Answer(best, fits[best][1].predict(table.sort_index()))


def by_prototypes(table: pd.DataFrame, seed: int) -> Answer:
    """k-prototypes, or k-modes where there are no numbers, with the silhouette under Gower's distance."""
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes

    table, categories = _coded(table)
    values, n_numbers = (
        table.fillna(dict.fromkeys(categories, -1)).fillna(0).to_numpy(),
        table.shape[1] - len(categories),
    )
    some = np.random.default_rng(seed).permutation(values)[:PAIRED_ROWS]
    steps = abs(some[:, None] - some)
    distances = (steps[..., :n_numbers] / np.ptp(some[:, :n_numbers], axis=0)).sum(axis=2)
    distances += (steps[..., n_numbers:] > 0).sum(axis=2)
    given = {"categorical": list(range(n_numbers, table.shape[1]))} if n_numbers else {}
    clusterer, fits = KPrototypes if n_numbers else KModes, []
    for k in range(2, min(17, len(np.unique(some, axis=0)) // 3 + 1)):
        with suppress(ValueError):  # it finds no start for some values of k
            fits.append(clusterer(k, init="Cao", n_init=1, random_state=seed).fit(some, **given))
    best = max(fits, key=lambda fit: silhouette_score(distances, fit.labels_, metric="precomputed"))
    return Answer(best.n_clusters, best.predict(values, **given))


CHOOSERS = {"peer-stepmix": by_stepmix, "peer-prototypes": by_prototypes}


def survey(rows: int, items: int, levels: int, numbers: int, k: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    classes = rng.integers(k, size=rows)
    odds = rng.normal(0, 1.2, (k, items, levels))[classes] + rng.gumbel(size=(rows, items, levels))
    measures = rng.normal(size=(k, numbers))[classes] + rng.normal(size=(rows, numbers))
    return pd.concat(
        [
            pd.DataFrame((measures - measures.mean(axis=0)) / measures.std(axis=0, ddof=1)).add_prefix(
                "measure "
            ),
            pd.DataFrame(np.array(list("abcdefgh"))[odds.argmax(axis=2)]).add_prefix("question "),
        ],
        axis=1,
    )


def main() -> None:
    def compared(rows: int, items: int, levels: int, numbers: int, k: int) -> list[object]:
        table, ks = survey(rows, items, levels, numbers, k), range(1, k + 3)
        ours, result = best_time(partial(whichk.find_k, table, "lca", k=ks, scale=False))
        likelihoods, (coded, categories) = result.criteria["lca"].details["log_likelihood"], _coded(table)
        theirs, fits = best_time(lambda: [_stepmix(coded, categories, each, 1, 0) for each in ks])
        leads = [likelihoods[each] - rows * fit.score(coded) for each, fit in zip(ks, fits, strict=True)]
        size = f"{rows:,} × {items} of {levels} levels" + f" and {numbers} numbers" * bool(numbers)
        return [
            size,
            f"1 to {ks[-1]}",
            ours,
            theirs / ours,
            f"{leads[k - 1]:+.3f}",
            f"{min(leads):+.2f} to {max(leads):+.2f}",
        ]

    whichk.find_k(survey(100, 5, 2, 0, 2), "lca")
    sizes = [(300, 6, 2, 0, 2), (2000, 12, 4, 0, 3), (2000, 8, 3, 4, 4), (10_000, 30, 5, 0, 5)]
    header = [
        "table",
        "k",
        "seconds",
        "times StepMix (one start)",
        "lead in log likelihood: true k",
        "every k",
    ]
    print_table(header, (compared(*size) for size in sizes))


if __name__ == "__main__":
    main()
