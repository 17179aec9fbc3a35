"""Describes each cluster of one labelling."""

from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._labelling.tally import Tally, number_columns, ratio, tally
from whichk._preprocessing.table import Table
from whichk._report.describe import outcomes, terms
from whichk._report.describe.categories import commonest, cross_table, is_timeline, level_variables
from whichk._report.describe.dimensions import anonymous
from whichk._report.describe.numbers import describe_numbers, most_telling
from whichk._report.describe.places import site_traits
from whichk._report.describe.rows import described_columns, stratified
from whichk._report.describe.traits import choose_traits, differing_columns
from whichk._report.evidence import Cluster, Grouping, Profile, Terms, Trait
from whichk._report.names import default_names, term_names

MAX_ROWS, ROWS_PER_CLUSTER = 50_000, 50
COMPARED_ROWS = 1_000  # they give a correlation of 0.5 to within 0.05
WORDED_ROWS, MARKED_VALUES = 5_000, 2**22  # keywords and markers are sought among so many


def _draw(
    table: Table, rows: Ints | None, labels: Ints, size: int, masses: Floats
) -> tuple[Ints, Ints, Floats]:
    """About `size` of the rows that are in clusters, their labels, and weights that make them stand for all."""
    drawn = stratified(labels, len(masses), size, ROWS_PER_CLUSTER)
    rows, labels = drawn if rows is None else rows[drawn], labels[drawn]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    counts = (labels >= 0) & (weights > 0)
    rows, labels, weights = rows[counts], labels[counts], weights[counts]
    return rows, labels, weights * ratio(masses, np.bincount(labels, weights, len(masses)))[labels]


def group(table: Table, rows: Ints | None, labels: Ints, cells: int, totals: Tally | None = None) -> Grouping:
    """`labels` are those of `rows`, or of all the table's. About `cells` cells give the medians."""
    totals, hidden = totals or tally(table, labels, int(labels.max()) + 1, rows), anonymous(table)
    k, masses, kept = len(totals.sizes), totals.masses[1:], most_telling(table, totals, [*chain(*hidden)])
    numbers = [table.columns[j] for j in np.array(number_columns(table), np.int64)[kept]]
    counted = {name: levels for name, levels in totals.levels.items() if any(map(np.any, levels.values()))}
    columns = described_columns(table, [*numbers, *(c for c in table.columns if c.name in counted)])
    tables = [cross_table(columns[name], levels) for name, levels in counted.items()]

    size = min(MAX_ROWS, cells // max(len(kept), 1), len(labels))
    where, labels, weights = _draw(table, rows, labels, size, masses)
    compared = stratified(labels, k, COMPARED_ROWS, 2)

    profile, variables = describe_numbers(table, columns, kept, totals, where, labels, weights, compared)
    if len(kept) and size < totals.n_rows:
        profile = replace(profile, from_rows=len(where))
    for one in tables:
        if one.column.role not in ("class", "outcome") and not is_timeline(one):
            variables += level_variables(one, table, where[compared])
    sizes = np.bincount(labels, minlength=k)
    chosen = choose_traits([each for each in variables if not each.column.compass], sizes, labels[compared])
    traits, large = [own for own, _ in chosen], [own for _, own in chosen]
    for pair in (pair for pair in reversed(table.places) if set(pair) <= set(columns)):
        degrees = np.column_stack([table.numbers(name, where) for name in pair])
        sites = site_traits(columns[pair[0]], columns[pair[1]], degrees, labels, weights, k)
        traits = [*map(_with_site, traits, sites)]

    keywords, markers, marking = _terms(table, where, labels, masses)
    names = default_names(traits)
    is_anonymous = bool(hidden) or any(feature.embedder for feature in table.recipe.features)
    if is_anonymous and k > 1:
        names = term_names(
            keywords, markers, [name * bool(own) for name, own in zip(names, traits, strict=True)]
        )
        traits = [marks + own for marks, own in zip(marking, traits, strict=True)]
    classes = [commonest(one) for one in tables if one.column.role == "class"]
    clusters = tuple(
        Cluster(
            c,
            int(totals.sizes[c]),
            float(masses[c] / totals.masses.sum()),
            traits[c],
            large[c],
            tuple(found for column in classes if (found := column[c])),
            names[c],
            keywords=tuple(keywords.best[c]) if keywords else (),
        )
        for c in range(k)
    )
    aside = [outcomes.of_categories(one) for one in tables if not one.column.used] + [
        outcomes.of_numbers(column, totals, j)
        for j, column in zip(kept, profile.columns, strict=True)
        if not column.used
    ]
    aside.sort(key=lambda one: {"outcome": -3.0, "class": -2.0}.get(one.column.role, -one.effect))
    differing = differing_columns(variables, sizes)

    @cache
    def centres() -> Profile:
        if not hidden or table.recipe.projection is not None:
            return profile
        every = most_telling(table, totals, [])
        uses = described_columns(table, [table.columns[j] for j in number_columns(table)])
        drawn = _draw(table, where, labels, cells // len(every), masses)
        return describe_numbers(table, uses, every, totals, *drawn, compared[:0])[0]

    return Grouping(
        clusters, profile, tuple(tables), tuple(aside), differing, is_anonymous, keywords, markers, centres
    )


def _with_site(traits: tuple[Trait, ...], site: Trait | None) -> tuple[Trait, ...]:
    """A place comes first, unless the cluster is as spread out as all rows are, and has more to tell."""
    if site is None:
        return traits
    telling = tuple(trait for trait in traits if not trait.is_slight)
    if site.is_slight and telling:
        return (*telling[:2], site, *telling[2:])
    return (site._replace(is_slight=False), *telling)


def _terms(
    table: Table, where: Ints, their_labels: Ints, masses: Floats
) -> tuple[Terms | None, Terms | None, list[tuple[Trait, ...]]]:
    """Keywords, markers, and the markers as traits."""
    k, keywords = len(masses), None
    if columns := terms.text_columns(table):
        rows, labels, weights = _draw(table, where, their_labels, WORDED_ROWS, masses)
        keywords = terms.keywords(terms.texts_of(table, columns, rows), labels, weights, k)
    if table.recipe.projection is not None:
        from whichk._preprocessing.matrices import MatrixCells

        cells = table.cells
        assert isinstance(cells, MatrixCells)
        if (values := cells.matrix.values).size:
            rows, labels, weights = _draw(
                table, where, their_labels, MARKED_VALUES * values.shape[0] // values.size, masses
            )
            return keywords, *terms.markers(cells.original(rows), cells.original_names, labels, weights, k)
    return keywords, None, [()] * k
