"""Finds the used columns whose names mean nothing to a reader, such as e213 or PC4."""

import re
from collections import defaultdict

import numpy as np

from whichk._io.annotated import EMBEDDINGS
from whichk._preprocessing.table import Table

# So many numbered columns are anonymous: if their name says so, if they were one cell, and otherwise.
FEWEST_NAMED, FEWEST_IN_CELL, FEWEST_PLAIN = 4, 16, 64
PROBED_ROWS = 50
_DIMENSION = re.compile(r"(?i)(.*emb(ed\w*)?|pca?|dim(ension)?|comp(onent)?|latent|svd|lsi|x_[a-z]\w+)[\W_]*")


def anonymous(table: Table) -> list[list[int]]:
    """The positions of each family of them."""
    used = {j for j, column in enumerate(table.columns) if column.role == "used" and column.kind == "number"}
    projection = table.recipe.projection
    if projection is not None:  # its own columns are genes or terms
        return [sorted(used)] * (projection.basis is not None or projection.place.startswith(EMBEDDINGS))
    dead = {j for j, c in enumerate(table.columns) if c.role == "constant" and c.kind == "number"}
    families: dict[str, dict[int, int]] = defaultdict(dict)
    for j, column in enumerate(table.columns):
        if numbered := re.fullmatch(r"(.*?)([0-9]{1,9})\]?", column.name):
            families[numbered[1]][j] = int(numbered[2])
    # Years and wavelengths do not count from 0 or 1.
    counted = {stem: set(own) for stem, own in families.items() if min(own.values()) <= 1}
    return [
        sorted(own & (used | dead))
        for stem, own in counted.items()
        if _are_dimensions(table, stem, sorted(own & used))
    ]


def _are_dimensions(table: Table, stem: str, positions: list[int]) -> bool:
    """And not a survey's questions, sales by week, or the terms of a sparse matrix."""
    chunk = table.cells.chunk
    if len(positions) < FEWEST_NAMED or hasattr(chunk.cells, "nnz"):
        return False
    is_one = any(item.family for item in table.recipe.features if item.position == positions[0])
    fewest = FEWEST_NAMED if _DIMENSION.fullmatch(stem) else FEWEST_IN_CELL if is_one else FEWEST_PLAIN
    values = np.nan_to_num(table.cells.numbers(positions, slice(0, PROBED_ROWS)))
    is_bare = (values < 0).any() or len(stem.strip("_. ")) <= 1 or fewest < FEWEST_PLAIN
    is_unnamed = not chunk.headings and len(positions) >= FEWEST_PLAIN
    return bool(is_unnamed or (len(positions) >= fewest and is_bare and (values % 1).any()))
