"""How the clusters at other values of k relate to the answer's."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from whichk._arrays import Ints
from whichk._decision import NO_CLUSTER
from whichk._labelling.tally import ratio
from whichk._report.describe.answer import Answer
from whichk._report.describe.grouping import group
from whichk._report.describe.rows import stratified
from whichk._report.evidence import Evidence, Grouping, Neighbour, Splits

REACH = 2  # values of k on each side of the answer
RUNNERS_UP = 3  # as many as the headline names
SOME, NEARLY_ALL = 0.2, 0.85  # shares of a cluster's rows
FEW_CLUSTERS = 12
TALLIED_ROWS, TALLIED_CELLS, RANKED_CELLS = 50_000, 2**23, 2**18


def ks_around(evidence: Evidence, n_rows: int) -> list[int]:
    centre = evidence.described.k
    near = range(max(2, centre - REACH), centre + REACH + 1)
    mentioned = *evidence.alternatives[:RUNNERS_UP], *list(evidence.probabilities)[:2], *evidence.levels
    return sorted(k for k in {*near, evidence.k, *mentioned} if k < n_rows and k != centre)


def shared_rows(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
    both = (first >= 0) & (second >= 0)
    return np.bincount(first[both] * shape[1] + second[both], minlength=shape[0] * shape[1]).reshape(shape)


def neighbour(answer: Answer, labels: Ints, shown: Ints) -> Neighbour:
    k, described = int(labels.max()) + 1, answer.grouping
    shared = shared_rows(labels, answer.sampled_labels, (k, described.k))
    of_new, of_old = ratio(shared, shared.sum(axis=1, keepdims=True)), ratio(shared, shared.sum(axis=0))
    origins = tuple(tuple(np.flatnonzero(row).tolist()) for row in (of_new >= SOME) | (of_old > 0.5))
    whole = tuple(bool((of_old[new, list(old)] >= NEARLY_ALL).all()) for new, old in enumerate(origins))
    numbers = [c for c in range(k) if k <= FEW_CLUSTERS or len(origins[c]) != 1 or not whole[c]][
        :FEW_CLUSTERS
    ]
    found = described if k == described.k else _described(answer, labels, numbers)
    listed = tuple(replace(c, number=number) for c, number in zip(found.clusters, numbers, strict=False))
    return Neighbour(listed, found.responses, labels[shown], shared, origins, whole)


def _described(answer: Answer, labels: Ints, numbers: list[int]) -> Grouping:
    """Only these clusters, with all others pooled, so that a thousand cost no more than a dozen."""
    pooled = np.full(labels.max() + 2, len(numbers))
    pooled[numbers], pooled[NO_CLUSTER] = np.arange(len(numbers)), NO_CLUSTER
    size = min(TALLIED_ROWS, TALLIED_CELLS // max(len(answer.table.columns), 1))
    drawn = stratified(pooled[labels], len(numbers) + 1, size, floor=1)
    found = group(answer.sampled_table, answer.sampled[drawn], pooled[labels[drawn]], RANKED_CELLS)
    # Names from only some of the rows or clusters might not be those of the labels file.
    has_all = answer.labelling.has_sampled_all and len(drawn) == len(labels) and labels.max() < FEW_CLUSTERS
    if has_all and found.profile.from_rows is None:
        return found
    return replace(found, clusters=tuple(replace(cluster, name="") for cluster in found.clusters))


def splits(labels: dict[int, Ints], neighbours: dict[int, Neighbour], answer_k: int) -> Splits:
    """Of many clusters, only the rows of those that split or merge are followed."""
    answer = labels[answer_k]
    labels = {k: labels[k] for k in sorted(labels) if abs(k - answer_k) <= REACH}
    if min(labels) == 2:
        labels = {1: np.minimum(answer, 0), **labels}
    followed = np.ones(len(answer), dtype=bool)
    if answer_k > FEW_CLUSTERS:
        changed = [
            old
            for k in labels
            for origins, whole in zip(neighbours[k].origins, neighbours[k].whole, strict=True)
            if len(origins) > 1 or not whole
            for old in origins
        ]
        followed = np.isin(answer, changed) if changed else followed
    flows = tuple(
        shared_rows(labels[a][followed], labels[b][followed], (a, b)) / len(answer)
        for a, b in pairwise(labels)
    )
    return Splits(tuple(labels), flows, not followed.all())
