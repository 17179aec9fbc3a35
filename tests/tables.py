"""Reading and writing a table, without clustering it."""

from whichk._io.labels import write_labels
from whichk._preprocessing.load import measure_new_rows, open_new_rows


def measured(recipe, new_rows):
    return measure_new_rows(open_new_rows(new_rows, recipe).whole, recipe)


def write_labelled(table, path, added):
    return write_labels(table.stream, table.cells.chunk, table.decimal, path, lambda _: added)
