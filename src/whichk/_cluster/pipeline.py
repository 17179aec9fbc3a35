"""The steps of a scikit-learn `Pipeline`, fitted one at a time.

So the rows that the clusterer at its end sees are at hand to be scored, and weights reach each step in the same
way whether metadata routing is on or off.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whichk._arrays import Floats, kernel_form
from whichk._errors import DataError


def steps_of(estimator: Any) -> list[Any]:
    """The estimators in a nested `Pipeline`; any other estimator is its own only step."""
    if not hasattr(estimator, "steps"):
        return [estimator]
    return [inner for _, step in estimator.steps if hasattr(step, "fit") for inner in steps_of(step)]


def seeded_clone(step: Any, seed: int) -> Any:
    from sklearn.base import clone

    options = step.get_params()
    unseeded = [name for name in options if name.endswith("random_state") and options[name] is None]
    return clone(step).set_params(**dict.fromkeys(unseeded, seed))


def takes_distances(step: Any) -> bool:
    options = step.get_params(deep=False)
    given = (str(options.get(name)) for name in ("metric", "dissimilarity"))
    return "precomputed" in given or options.get("affinity") == "precomputed_nearest_neighbors"


def count_coordinate_steps(steps: Sequence[Any]) -> int:
    """How many leading steps end in coordinates, and not in a matrix of distances or affinities."""
    from sklearn.utils import get_tags

    def takes_pairs(step: Any) -> bool:
        return takes_distances(step) or (
            hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.pairwise
        )

    return max((position for position, step in enumerate(steps) if not takes_pairs(step)), default=0)


def fit_transformers(
    steps: Sequence[Any], values: Any, weights: Floats | None, seed: int
) -> tuple[list[Any], Any]:
    """Fitted clones, and the rows that the last of them gives. A step may change `values` in place."""
    fitted = [seeded_clone(step, seed) for step in steps]
    for step in fitted:
        options = {"sample_weight": weights.copy()} if weights is not None and _wants_weights(step) else {}
        if hasattr(step, "fit_transform"):
            values = step.fit_transform(values, None, **options)
        else:
            values = step.fit(values, None, **options).transform(values)
    return fitted, values


def transformed(fitted: Sequence[Any], values: Floats) -> Any:
    values = values.copy()
    for step in fitted:
        values = step.transform(values)
    return values


def coordinates(output: Any) -> Floats:
    """A transformer's array, frame or sparse matrix as dense, finite rows."""
    values = kernel_form(output.toarray() if hasattr(output, "toarray") else output)
    if not np.isfinite(values).all():
        raise DataError(
            "The pipeline gives NaN or infinity for some rows. If it expects the columns as they were given, "
            "pass scale=False."
        )
    return values


def _wants_weights(step: Any) -> bool:
    """Under metadata routing a step may decline them, and a compound one may ask for them for its parts."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    has_parameter: bool = has_fit_parameter(step, "sample_weight")
    if not get_config()["enable_metadata_routing"]:
        return has_parameter
    routing = get_routing_for_object(step)
    if isinstance(routing, MetadataRequest):
        return has_parameter and routing.fit.requests.get("sample_weight") is not False
    return has_parameter or bool(routing.consumes("fit", ["sample_weight"]))
