"""Every clusterer by name, and the one that the user's `clusterer` argument means."""

from collections.abc import Callable

from whichk._cluster.fuzzy import Fuzzy
from whichk._cluster.kmeans import KMeans
from whichk._cluster.mixture import Mixture
from whichk._cluster.outside import outside_clusterer
from whichk._cluster.partition import Clusterer
from whichk._cluster.ward import Ward
from whichk._errors import DataError, did_you_mean
from whichk._rows.points import Metric

CLUSTERERS: dict[str, Callable[[], Clusterer]] = {
    "kmeans": KMeans,
    "fuzzy": Fuzzy,
    "gmm": Mixture,
    "ward": Ward,
}
_ALIASES = {
    "fuzzy": ("fcm", "cmeans", "fuzzycmeans"),
    "gmm": ("mixture", "gaussian", "gaussianmixture", "em"),
    "ward": ("hierarchical", "agglomerative", "wardd2"),
}
_NAMES = {name: name for name in CLUSTERERS} | {
    alias: name for name, aliases in _ALIASES.items() for alias in aliases
}


def choose_clusterer(spec: object, metric: Metric) -> Clusterer:
    """`spec` is None, a name, a scikit-learn estimator or a function of rows and k."""
    if spec is None:
        return Ward() if metric == "precomputed" else KMeans()
    if not isinstance(spec, str):
        return outside_clusterer(spec, metric)
    name = _NAMES.get("".join(filter(str.isalnum, spec.casefold())))
    if name is None:
        raise DataError(
            f"There is no clusterer {spec!r}.{did_you_mean(spec, _NAMES)} The names are "
            f"{', '.join(CLUSTERERS)}; from Python, a scikit-learn clusterer or a function works too."
        )
    if metric == "precomputed" and name != "ward":
        raise DataError(
            f"The clusterer {name!r} needs coordinates, and cannot use precomputed distances. "
            "Use 'ward', or a scikit-learn clusterer with metric='precomputed'."
        )
    return CLUSTERERS[name]()
