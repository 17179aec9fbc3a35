"""SAFCM under learnt column weights."""

from whichk._cluster.column_weights import ColumnWeights, learn_column_weights, rescale
from whichk._cluster.fuzzy import kmeans_start
from whichk._methods.safcm.search import Found, Settings, search
from whichk._rows.points import Points
from whichk._seeds import Seeds

# Weights learnt at c = 2 see one split and confirm it; at a large c, noise columns are split too.
_FIRST_C = 4
_MOST_ROUNDS = 3


def search_with_column_weights(
    points: Points, settings: Settings, seeds: Seeds
) -> tuple[Found, ColumnWeights]:
    """Weights need a c and c needs weights, so they take turns until c repeats."""

    def weigh(c: int) -> ColumnWeights:
        return learn_column_weights(points, lambda view, _: kmeans_start(view, c, seeds), settings.m)

    c = min(_FIRST_C, len(points))
    for _ in range(_MOST_ROUNDS):
        learnt = weigh(c)
        found = search(rescale(points, learnt.factors), settings, seeds)
        if found.c in (1, c):
            break
        c = found.c
    return found, learnt
