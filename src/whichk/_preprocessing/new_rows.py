"""Finds a recipe's columns in rows that it was not fitted to."""

from typing import Any

import numpy as np

from whichk._arrays import Ints
from whichk._preprocessing.cells import ArrayCells, Cells, Projection
from whichk._preprocessing.recipe import Recipe
from whichk._table.inputs import is_path, open_input


def match_columns(data: Any, recipe: Recipe) -> tuple[Cells, list[int], Ints | None]:
    """The rows' cells, the position there of each of the recipe's ingredients, and the rows' lines."""
    if len(recipe.ingredients) > 1:  # then a flat sequence is one row, not one column
        if isinstance(data, list | tuple | np.ndarray) and len(data) > 1 and np.isscalar(data[0]):
            data = [data]
        elif getattr(data, "ndim", None) == 1 and hasattr(data, "to_frame"):
            data = data.to_frame().T.reset_index(drop=True)
    form, content, _ = open_input(data, recipe.reading)
    if form == "raw":
        from whichk._preprocessing.frames import frame_matrix
        from whichk._table.new_frames import match_frame

        if recipe.projection is None and recipe.metric != "precomputed":
            return match_frame(content, recipe, whole_file=is_path(data))
        content = frame_matrix(content)
    if form == "sparse":
        from whichk._preprocessing.sparse import as_csr

        content = as_csr(content)
    width = content.shape[1]
    positions = recipe.positions_among(width)
    projection = (
        Projection.exact(width) if form == "sparse" and recipe.projection is None else recipe.projection
    )
    return ArrayCells(content, [], projection), positions, None
