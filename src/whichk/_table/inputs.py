"""Sorts whatever the user gave into one of three forms: a matrix, a sparse matrix or raw columns."""

import os
import sys
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from whichk._errors import DataError
from whichk._preprocessing.options import Reading


class Input(NamedTuple):
    form: Literal["matrix", "sparse", "raw"]
    content: Any  # a two-dimensional array of numbers, a SciPy matrix, or a `Raw`
    name: str = ""


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def open_input(data: Any, reading: Reading) -> Input:
    """polars is imported only for what needs it."""
    sparse = sys.modules.get("scipy.sparse")  # whoever made a sparse matrix has imported it
    if sparse is not None and sparse.issparse(data):
        return Input("sparse", data)
    name = ""
    if is_path(data):
        from whichk._io.formats import read_file

        name, data = read_file(data, reading)
    if type(data).__module__.startswith("whichk."):
        return Input("raw", data, name)
    if not _is_frame(data):
        data = _as_matrix(data)
        if data.dtype.kind in "biuf":
            return Input("matrix", data, name)
    from whichk._io.frames import read_frame

    return Input("raw", read_frame(data), name)


def _is_frame(data: object) -> bool:
    traits = ("columns", "to_frame", "__arrow_c_stream__", "collect_schema")
    return isinstance(data, dict) or any(hasattr(type(data), trait) for trait in traits)


def _as_matrix(data: Any) -> Any:
    """Any array-like as rows × columns, not copied. It holds numbers if it can."""
    try:
        matrix = data if hasattr(data, "filled") else np.asarray(data)  # a masked array keeps its mask
    except ValueError:
        raise DataError(
            "The rows differ in length. Give every row the same columns, with NaN for gaps."
        ) from None
    if matrix.ndim == 0:
        raise DataError(
            f"Cannot cluster a {type(data).__name__}. Give a path, an array, a sparse matrix or a data frame."
        )
    if matrix.ndim > 2:
        raise DataError(
            f"The array has shape {matrix.shape}, but needs one row for each item. Try X.reshape(len(X), -1)."
        )
    if matrix.dtype.kind == "O":
        with suppress(TypeError, ValueError):  # otherwise there are words among the numbers
            matrix = matrix.astype(np.float64)
    return matrix[:, None] if matrix.ndim == 1 and not matrix.dtype.names else matrix
