"""Reading and writing a table, without clustering it."""

from whichk._io.labels import write_labels
from whichk._preprocessing.load import match_new_rows, open_new_rows


def measured(recipe, new_rows):
    recipe, cells = match_new_rows(open_new_rows(new_rows, recipe).whole, recipe)
    return recipe.measure(cells, slice(None))


def write_labelled(table, path, added):
    return write_labels(table.stream, table.cells.chunk, table.decimal, path, lambda _: added)
