"""Fits a recipe to a table: its scaling, and the rows that fill gaps."""

from dataclasses import replace

import numpy as np

from whichk._arrays import Floats
from whichk._decision import Transform
from whichk._errors import DataError
from whichk._preprocessing.cells import ALL_ROWS, RowChoice
from whichk._preprocessing.donors import DonorRows
from whichk._preprocessing.options import Scale
from whichk._preprocessing.scaling import Moments, Preparation, block_moments, choose_preparation, z_scores
from whichk._preprocessing.store import Batch, Store
from whichk._preprocessing.table import Table
from whichk._rows.means import FEWEST_ROWS

# A spread from 20,000 rows is good to 0.5%; wide tables get fewer rows, but never under the floor.
PROFILE_ROWS, PROFILE_CELLS, PROFILE_FLOOR = 20_000, 2**18, 1_000
MAX_DONORS = 2_000  # rows, from whose means gaps are filled: twenty for each of a hundred clusters
FEWEST_DONORS = 25  # even so few serve better than medians, which put rows between the clusters
BLOCK_CELLS = 2**20


def profile_size(n_columns: int) -> int:
    return min(PROFILE_ROWS, max(PROFILE_FLOOR, PROFILE_CELLS // max(n_columns, 1)))


def profile_rows(n_rows: int, n_columns: int) -> RowChoice:
    """A bounded sample from the whole input, the same on every run."""
    if n_rows <= (size := profile_size(n_columns)):
        return ALL_ROWS
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False, shuffle=False))


def fit_recipe(table: Table, scale: Scale, *, named: bool, log: bool) -> Table:
    """The table with its recipe complete. `named` and `log` are as in `choose_preparation`."""
    recipe = table.recipe
    width = max(len(table.columns), len(recipe.columns))  # then they are among the rows that were profiled
    rows = profile_rows(table.n_rows, width)
    if table.weights is not None and not table.weights.all():
        weighted = np.flatnonzero(table.weights)
        rows = weighted[profile_rows(len(weighted), width)]
    values, complete = recipe.with_gaps(table.cells, rows)
    if not complete and np.isnan(values).all():
        raise DataError(f"{table.name or 'The table'} has only gaps in the columns to cluster on.")
    cosine = recipe.metric == "cosine"
    if scale == "auto" and not cosine:
        weights = np.ones(len(values)) if table.weights is None else table.weights[rows]
        steps = choose_preparation(values, weights, recipe.layout, named=named, log=log)
    elif scale and scale != "auto":
        steps = exact_z_scores(Store(table))
    else:
        steps = Preparation(unit_length=cosine)
    donors = values if complete else _without_gaps(values)
    if len(donors) > MAX_DONORS:
        donors = donors[np.random.default_rng(0).choice(len(donors), MAX_DONORS, replace=False)]
    transforms: dict[str, Transform] = {
        source: "one-hot" if indicator else steps.transform_of(position)
        for position, (source, indicator) in enumerate(zip(recipe.sources, recipe.indicators, strict=True))
    }
    columns = tuple(
        replace(column, transform=transforms[column.name]) if transforms.get(column.name) else column
        for column in table.columns
    )
    worded = [
        bool(item.format and item.format.answers) for item in recipe.features for _ in range(item.width)
    ]
    fills = DonorRows(np.array(donors), recipe.layout, np.array(worded))
    return replace(table, columns=columns, recipe=replace(recipe, steps=steps, fills=fills))


def exact_z_scores(store: Store) -> Preparation:
    recipe = store.table.recipe
    blocks = store.map(_batch_moments, "Measuring the columns")
    return z_scores(blocks, recipe.indicators, recipe.metric == "cosine")


def _batch_moments(batch: Batch) -> Moments:
    table = batch.table
    return block_moments(table.recipe.with_gaps(table.cells, batch.rows)[0], batch.weights)


def _without_gaps(values: Floats) -> Floats:
    """The complete rows; where they are too few to stand for the rest, all rows with medians filled in."""
    gaps = np.isnan(values)
    complete = ~gaps.any(axis=1)
    if complete.sum() >= max(FEWEST_ROWS, min(len(values) / 4, FEWEST_DONORS)):
        return values[complete]
    return np.where(gaps, np.nanmedian(np.where(gaps.all(axis=0), 0.0, values), axis=0), values)
