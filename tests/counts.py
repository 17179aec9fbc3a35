"""Counts of genes in cells of known types."""

import numpy as np


def simulated_counts(n_cells=300, n_genes=600, k=3, seed=0):
    """The types differ in a tenth of the genes, and the cells far more in depth."""
    rng = np.random.default_rng(seed)
    profiles = rng.lognormal(0, 1.2, n_genes) * np.where(rng.random((k, n_genes)) < 0.1, 5, 1)
    types = rng.integers(k, size=n_cells)
    return rng.poisson(profiles[types] * rng.lognormal(0, 0.6, (n_cells, 1))), types


def logged(counts):
    totals = counts.sum(axis=1, keepdims=True)
    return np.log1p(counts / totals * np.median(totals))
