"""Penalised likelihoods of Gaussian mixtures. Lower is better, as in scikit-learn; mclust negates them."""

import math

import numpy as np

from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Criterion, each_partition, lowest, with_rows
from whichk._criteria.fuzzy_indices import memberships_of
from whichk._rows.points import Points


def bic(partition: Partition) -> float:
    if partition.log_likelihood is None or partition.n_parameters is None:
        return math.nan
    return -2 * partition.log_likelihood + partition.n_parameters * math.log(partition.n_rows)


def icl(points: Points, partition: Partition) -> float:
    """BIC, charged also for the doubt about each row's own component."""
    own = memberships_of(points, partition).max(axis=1)
    return bic(partition) - 2 * float(points.weights @ np.log(own))


BIC = Criterion(
    "bic",
    each_partition(bic),
    lowest,
    source="Schwarz (1978), Annals of Statistics 6(2)",
    rule="lowest",
    quantity="BIC",
    min_k=1,
    can_say_one=True,
    clusterer="mixture",
)
ICL = Criterion(
    "icl",
    with_rows(icl),
    lowest,
    source="Biernacki, Celeux and Govaert (2000), IEEE TPAMI 22(7)",
    rule="lowest",
    quantity="ICL",
    min_k=1,
    can_say_one=True,
    needs="rows",
    clusterer="mixture",
)
