"""From raw counts to labels on simulated cells, beside scanpy's usual steps. It needs scanpy and igraph."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import anndata
import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import whichk
from benchmarks.timing import print_table

BLOCK_CELLS = 1000
# The number of types, the share of genes that differ in each, and the spread of their log fold changes.
KINDS = {"distinct types": (8, 0.1, 1.0), "close types": (12, 0.05, 0.7), "many types": (25, 0.05, 1.0)}


def simulated(
    n_cells: int, n_genes: int, k: int, share: float, fold: float, seed: int = 0, depth: float = 3000
) -> tuple[Any, Any]:
    """Gamma-Poisson counts, and each cell's type. Types differ in size, and cells in depth."""
    rng = np.random.default_rng(seed)
    changes = (rng.random((k, n_genes)) < share) * rng.normal(0, fold, (k, n_genes))
    profiles = rng.lognormal(0, 1.8, n_genes) * np.exp(changes)
    profiles = (profiles / profiles.sum(axis=1, keepdims=True)).astype(np.float32)
    types = rng.choice(k, n_cells, p=rng.dirichlet(np.full(k, 3.0)))
    blocks = []
    for own in np.array_split(types, 1 + n_cells // BLOCK_CELLS):
        means = profiles[own] * rng.lognormal(np.log(depth), 0.5, (len(own), 1))
        noise = rng.standard_gamma(4, means.shape, np.float32) / 4
        blocks.append(sparse.csr_matrix(rng.poisson(means * noise), dtype=np.float32))
    return anndata.AnnData(sparse.vstack(blocks)), types


def by_whichk(cells: Any) -> Any:
    return whichk.find_k(cells).labels


def by_scanpy(cells: Any) -> Any:
    import scanpy

    scanpy.pp.normalize_total(cells)
    scanpy.pp.log1p(cells)
    scanpy.pp.highly_variable_genes(cells, n_top_genes=2000)
    scanpy.pp.pca(cells)
    scanpy.pp.neighbors(cells)
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, directed=False)
    return cells.obs["leiden"].cat.codes.to_numpy()


def timed(job: Callable[[Any], Any], cells: Any, types: Any) -> tuple[int, float, float]:
    own = cells.copy()  # scanpy works in place
    start = time.perf_counter()
    labels = job(own)
    return labels.max() + 1, adjusted_rand_score(types, labels), time.perf_counter() - start


def rows(n_cells: int, n_genes: int) -> Iterator[list[object]]:
    # Compiling is not timed. scanpy takes another route to neighbours from 8,192 cells on.
    few = simulated(min(n_cells, 8200), 2500, 5, 0.1, 1.0)
    for job in by_whichk, by_scanpy:
        timed(job, *few)
    for seed, (name, kind) in enumerate(KINDS.items()):
        cells = simulated(n_cells, n_genes, *kind, seed)
        ours, theirs = timed(by_whichk, *cells), timed(by_scanpy, *cells)
        yield [name, kind[0], *ours, *theirs, theirs[-1] / ours[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cells", description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--genes", type=int, default=15_000)
    given = parser.parse_args()
    header = ["cells", "types", "whichk's k", "agreement", "seconds", "scanpy's k", "agreement", "seconds"]
    print_table([*header, "times faster"], rows(given.cells, given.genes))


if __name__ == "__main__":
    main()
