"""Data frames of any library, and arrays that hold words, as polars frames."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from whichk._errors import DataError
from whichk._io.chunk import Raw, tidy_names
from whichk._io.limits import check_width


def read_frame(data: Any) -> Raw:
    if isinstance(data, pl.DataFrame | pl.LazyFrame | pl.Series):
        return Raw.of((data.to_frame() if isinstance(data, pl.Series) else data).lazy().collect())
    if isinstance(data, dict):
        return _of_columns(
            [str(key) for key in data], [_series(np.atleast_1d(values)) for values in data.values()]
        )
    if isinstance(data, np.ndarray):
        return _read_array(data)
    import narwhals as nw

    if nw.dependencies.is_pandas_like_series(data):
        data = data.to_frame()
    if nw.dependencies.is_pandas_like_dataframe(data):
        return _read_pandas(data)
    try:
        frame = nw.from_native(data)
    except TypeError:
        if hasattr(data, "__arrow_c_stream__"):
            return Raw.of(pl.DataFrame(data))
        raise DataError(
            f"Cannot cluster a {type(data).__name__}. Give a path, an array or a data frame."
        ) from None
    return Raw.of(frame.lazy().collect().to_polars())


def _read_pandas(data: Any) -> Raw:
    """Through NumPy, a column at a time: polars' own conversion needs pyarrow."""
    import narwhals as nw

    check_width(data.shape[1], "The frame")
    numbered = all(isinstance(label, int) for label in data.columns)
    headings = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in data.columns
    ]
    # An index that has a name or holds words is kept; other numbers are only what is left of the positions.
    levels = [data.index.get_level_values(j) for j in range(data.index.nlevels)]
    index = [level for level in levels if level.name is not None or level.dtype.kind in "OM"]
    headings += [str(level.name or "index") for level in index]
    # narwhals wants distinct names; pandas does not.
    numbering = [str(j) for j in range(len(headings))]
    data = data.set_axis(numbering[: data.shape[1]], axis=1)
    indexed = data.assign(**dict(zip(numbering[data.shape[1] :], index, strict=True)))
    frame = nw.from_native(indexed, eager_only=True)
    columns = []
    for column in frame.iter_columns():
        values, gaps = column.to_numpy(), column.is_null().to_numpy()
        columns.append(_series(np.where(gaps, None, values) if values.dtype == object else values))
    declared = [column.dtype in (nw.Categorical, nw.Enum) for column in frame.iter_columns()]
    raw = _of_columns(headings, columns)
    categories = frozenset(name for name, flag in zip(raw.frame.columns, declared, strict=True) if flag)
    return replace(raw, headings=() if numbered else raw.headings, categories=categories, n_index=len(index))


def _read_array(array: Any) -> Raw:
    if array.dtype.names:
        return _of_columns(
            list(array.dtype.names), [_series(array[name].ravel()) for name in array.dtype.names]
        )
    if array.size and isinstance(array.flat[0], dict):
        return Raw.of(pl.DataFrame(array.ravel().tolist(), infer_schema_length=None, strict=False))
    check_width(array.shape[1], "The array")
    names = [f"x{j}" for j in range(array.shape[1])]
    return replace(_of_columns(names, [_series(column) for column in array.T]), headings=())


def _of_columns(headings: list[str], columns: list[pl.Series]) -> Raw:
    if len({len(column) for column in columns}) > 1:
        raise DataError("The columns differ in length. Give every column a value or a gap for each row.")
    return Raw(pl.DataFrame(dict(zip(tidy_names(headings), columns, strict=True))), tuple(headings))


def _series(values: Any) -> pl.Series:
    kind = values.dtype.kind
    if kind == "c":
        raise DataError("Complex data not supported. Give the real and imaginary parts as separate columns.")
    if kind in "Mm":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind in "biuf":
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False), nan_to_null=True)
    items = (values.astype(str) if kind == "S" else values).tolist()
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if (series := pl.Series(items)).dtype != pl.Object:
            return series
    # Objects of mixed types, such as numbers with a "?" among them, are read as their text.
    return pl.Series(np.frompyfunc(str, 1, 1)(values).tolist()).set(
        pl.Series(np.equal(values, np.array(None))), None
    )
