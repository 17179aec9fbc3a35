"""Parameters and data, checked as scikit-learn expects and refused with a `DataError`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import validate_data

from whichk import _score_inputs
from whichk._arrays import Floats, kernel_form
from whichk._errors import DataError, did_you_mean
from whichk._seeds import Seeds

# Leaves room in a float for sums of squared distances, and for the squares of small differences.
_MOST_SQUARES = 1e250


def whole_number(name: str, value: Any, least: int, otherwise: str = "") -> int:
    if not isinstance(value, int | Integral) or isinstance(value, bool) or value < least:
        raise DataError(f"{name} must be {otherwise}a whole number from {least} up, not {value!r}.")
    return int(value)


def number_between(name: str, value: Any, low: float, high: float, wanted: str) -> float:
    """Both ends are left out, and so is NaN."""
    if not isinstance(value, float | Real) or isinstance(value, bool) or not low < float(value) < high:
        raise DataError(f"{name} must be {wanted}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, known: Collection[str], otherwise: str = "") -> Any:
    if not isinstance(value, str) or value not in known:
        listed, hint = ", ".join(map(repr, known)), did_you_mean(str(value), known)
        raise DataError(f"{name} must be {otherwise}one of {listed}, not {value!r}.{hint}")
    return value


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def fuzzifier(m: Any) -> float | Literal["auto"]:
    if isinstance(m, str) and m == "auto":
        return "auto"
    return number_between("m", m, 1, math.inf, "'auto' or a number above 1")


def validated(estimator: Any, X: Any, reset: bool, **options: Any) -> Any:
    """scikit-learn's own validation, which also keeps track of the columns' number and names."""
    try:
        return validate_data(estimator, X, reset=reset, accept_sparse="csr", **options)
    except ValueError as error:
        raise DataError(str(error)) from None


def finite_rows(estimator: Any, X: Any, reset: bool) -> Floats:
    """Rows in kernel form, or a CSR array of float64 in canonical form."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiu"
    # On a small array scikit-learn's validation would take longer than the fit.
    if is_plain and reset and not hasattr(estimator, "feature_names_in_"):
        estimator.n_features_in_ = X.shape[1]
    else:
        X = validated(estimator, X, reset, dtype=np.float64, ensure_all_finite=False)
    return finite(_score_inputs.canonical_csr(X) if issparse(X) else kernel_form(X), reset)


def finite(values: Any, reset: bool, first_row: int = 0) -> Floats:
    cells = values.data if issparse(values) else values
    squares = np.vdot(cells, cells)
    if not squares < _MOST_SQUARES or (reset and squares < 1 / _MOST_SQUARES and cells.any()):
        raise DataError(_why_unusable(values, first_row))
    return values  # type: ignore[no-any-return]


def _why_unusable(values: Any, first_row: int) -> str:
    cells = csr_array(values).tocoo()
    bad = np.flatnonzero(~np.isfinite(cells.data))
    if len(bad) == 0:
        return "X holds numbers too large or too small to square. Scale the columns first."
    what = "NaN" if np.isnan(cells.data[bad[0]]) else "infinity"
    return (
        f"X holds {what} at row {first_row + int(cells.row[bad[0]])}, column {cells.col[bad[0]]} "
        "(counted from 0). Fill or drop such cells first; AutoCluster and find_k fill gaps themselves."
    )


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    """As in scikit-learn, one number is the weight of every row."""
    if sample_weight is None:
        return np.ones(n_rows)
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    try:
        return _score_inputs.row_weights(given, n_rows)
    except DataError as error:
        raise DataError(f"sample_weight cannot be used. {error}") from None


def seeds(random_state: Any) -> Seeds:
    try:
        return Seeds.root(random_state)
    except DataError as error:
        raise DataError(f"random_state cannot be used. {error}") from None
