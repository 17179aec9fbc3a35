"""Plain EM for latent classes, one column at a time. A gap is -1 in a category, and NaN in a number."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def fit(codes, numbers, classes, steps=300):
    """From these classes: the log likelihood, and each row's chances."""
    chances = 0.9 * np.eye(classes.max() + 1)[classes] + 0.1 / (classes.max() + 1)
    for _ in range(steps):
        logs = np.tile(np.log(chances.mean(axis=0)), (len(classes), 1))
        for column in codes.T:
            known = column >= 0
            counts = np.array([chances[column == level].sum(axis=0) for level in range(column.max() + 1)])
            logs[known] += np.log(counts / counts.sum(axis=0) + 1e-300)[column[known]]
        for column in numbers.T:
            known = ~np.isnan(column)
            values, own = column[known, None], chances[known]
            means = (own * values).sum(axis=0) / own.sum(axis=0)
            logs[known] += norm.logpdf(
                values, means, np.sqrt((own * (values - means) ** 2).sum(axis=0) / own.sum(axis=0))
            )
        totals = logsumexp(logs, axis=1)
        chances = np.exp(logs - totals[:, None])
    return totals.sum(), chances
