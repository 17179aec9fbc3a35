"""Kinds of data that no method is tuned on. Training folds them by family, so score them with `--folds`."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks.suites.parts import (
    Kind,
    Labelled,
    along,
    arc,
    background,
    ball,
    between,
    blob,
    directions,
    embedded,
    labelled,
    placed,
    spaced,
    turned,
    unit_length,
)
from whichk._arrays import Floats

# One stroke each, in a box 2 wide and 3 high.
LETTERS = {
    "C": [(2, 3), (0, 3), (0, 0), (2, 0)],
    "L": [(0, 3), (0, 0), (2, 0)],
    "N": [(0, 0), (0, 3), (2, 0), (2, 3)],
    "O": [(0, 0), (0, 3), (2, 3), (2, 0), (0, 0)],
    "P": [(0, 0), (0, 3), (2, 3), (2, 1.5), (0, 1.5)],
    "S": [(2, 3), (0, 3), (0, 1.5), (2, 1.5), (2, 0), (0, 0)],
    "U": [(0, 3), (0, 0), (2, 0), (2, 3)],
    "V": [(0, 3), (1, 0), (2, 3)],
    "Z": [(0, 3), (2, 3), (0, 0), (2, 0)],
}
LEAST_SEPARATION = 5.0  # in standard deviations: under 1% of two Gaussians lie on the wrong side


def _word(rng: Generator, length: int) -> list[Floats]:
    density, thickness, pitch = rng.uniform(35, 60), rng.uniform(0.06, 0.12), rng.uniform(3, 3.5)
    return [
        along(rng, np.add(LETTERS[letter], [pitch * place, 0]), density, thickness)
        for place, letter in enumerate(rng.choice(list(LETTERS), length))
    ]


def letters(rng: Generator) -> Labelled:
    word = _word(rng, between(rng, 2, 6))
    specks = background(rng, word, rng.uniform(0.04, 0.12)) if rng.random() < 0.5 else None
    return placed(rng, labelled(word, specks))


def wide_letters(rng: Generator) -> Labelled:
    return embedded(rng, labelled(_word(rng, between(rng, 2, 4))), rng.uniform(0.03, 0.08))


def polygons(rng: Generator) -> Labelled:
    """Evenly filled, with three to six sides."""
    filled = []
    for centre in spaced(rng, between(rng, 3, 7), 2, rng.uniform(2.2, 2.5)):
        angles = np.linspace(0, 2 * np.pi, sides := between(rng, 3, 6), endpoint=False)
        disc = ball(rng, between(rng, 250, 700), [0, 0], radius := rng.uniform(0.6, 1))
        inside = (disc @ [np.cos(angles), np.sin(angles)]).max(axis=1) < radius * np.cos(np.pi / sides)
        filled.append(centre + turned(rng, disc[inside]))
    return placed(rng, labelled(filled))


def towns(rng: Generator) -> Labelled:
    """Peaked settlements of very different sizes, on a winding road through thinly settled land."""
    across = rng.uniform(9, 13, between(rng, 3, 7)).cumsum()
    sites = np.c_[across, rng.uniform(-8, 8, len(across))]
    settled = []
    for rank, site in enumerate(rng.permutation(sites), start=1):
        rows = between(rng, 600, 900) // rank
        settled.append(site + directions(rng, rows, 2) * rng.gamma(2, 0.65 / rank**0.4, (rows, 1)))
    elsewhere = np.vstack([along(rng, sites, 1.5, 0.2), background(rng, settled, 0.05)])
    return placed(rng, labelled(settled, elsewhere))


def lakes(rng: Generator) -> Labelled:
    """An even sheet with round holes, and an island in each."""
    holes = spaced(rng, between(rng, 1, 3), 2, 3.0)
    low, high = holes.min(axis=0) - 2, holes.max(axis=0) + 2
    sheet = rng.uniform(low, high, (round(rng.uniform(45, 70) * np.prod(high - low)), 2))
    land = sheet[np.linalg.norm(sheet[:, None] - holes, axis=2).min(axis=1) > 1.1]
    islands = [ball(rng, between(rng, 60, 140), hole, rng.uniform(0.25, 0.45)) for hole in holes]
    return placed(rng, labelled([land, *islands]))


def _in_three_or_more(rng: Generator, clusters: list[Floats]) -> Labelled:
    data = labelled(clusters)
    return placed(rng, data) if rng.random() < 0.5 else embedded(rng, data, 0.04)


def _roll(rng: Generator, start: float, turns: float) -> Floats:
    section = along(rng, arc([1, 1 + 2.6 * turns], start, start + 2 * np.pi * turns), 80, 0.06)
    return np.c_[section, rng.uniform(0, 2, len(section))]


def swiss_rolls(rng: Generator) -> Labelled:
    turns = rng.uniform(0.8, 1.15)
    return _in_three_or_more(rng, [_roll(rng, start, turns) for start in (0, np.pi)])


def linked_loops(rng: Generator) -> Labelled:
    loop = np.pad(arc(1.5) * [1.3, 1], [(0, 0), (0, 1)])
    links = [
        np.add(loop[:, [0, 1 + at % 2, 2 - at % 2]], [2.6 * at, 0, 0]) for at in range(between(rng, 2, 5))
    ]
    return _in_three_or_more(rng, [along(rng, link, rng.uniform(25, 45), 0.1) for link in links])


def _helix(start: float, turns: float) -> Floats:
    circle = arc(1.3, start, start + 2 * np.pi * turns)
    return np.c_[circle, np.linspace(0, 4.5 * turns, len(circle))]


def helices(rng: Generator) -> Labelled:
    starts, turns = np.linspace(0, 2 * np.pi, between(rng, 2, 3), endpoint=False), rng.uniform(1, 2.2)
    return _in_three_or_more(rng, [along(rng, _helix(start, turns), 35, 0.1) for start in starts])


def one_letter(rng: Generator) -> Labelled:
    return placed(rng, labelled(_word(rng, 1)))


def one_roll(rng: Generator) -> Labelled:
    return _in_three_or_more(rng, [_roll(rng, 0, rng.uniform(1, 1.4))])


def one_helix(rng: Generator) -> Labelled:
    return _in_three_or_more(rng, [along(rng, _helix(0, rng.uniform(1.5, 3)), 35, 0.1)])


def _separation(first: Floats, second: Floats) -> float:
    """The distance between two means, in standard deviations along the line through them."""
    line = first.mean(axis=0) - second.mean(axis=0)
    return float(2 * line @ line / (np.std(first @ line) + np.std(second @ line)))


def _segments(
    rng: Generator, most: int, segment: Callable[[int], Floats], view: Callable[[Floats], Floats] = np.asarray
) -> Labelled:
    """Two or more draws of `segment(rows)`, leaving out those that lie too near another in `view`."""
    wanted, kept = between(rng, 2, most), []
    for _ in range(100 * wanted):
        candidate = segment(between(rng, 70, 300))
        if all(_separation(view(candidate), view(other)) >= LEAST_SEPARATION for other in kept):
            kept.append(candidate)
        if len(kept) == wanted:
            break
    return labelled(kept)


def poisson(rng: Generator) -> Labelled:
    usual = np.exp(rng.uniform(0.5, 3, between(rng, 5, 30)))

    def segment(rows: int) -> Floats:
        return rng.poisson(usual * rng.lognormal(0, 0.5, len(usual)), (rows, len(usual)))

    return _segments(rng, 8, segment, np.sqrt)


def compositions(rng: Generator) -> Labelled:
    parts, precision = between(rng, 4, 15), rng.uniform(30, 80)
    return _segments(rng, 7, lambda rows: rng.dirichlet(1 + precision * rng.dirichlet([2] * parts), rows))


def likert(rng: Generator) -> Labelled:
    items, levels = between(rng, 8, 25), rng.choice([5, 7])

    def segment(rows: int) -> Floats:
        leanings = rng.uniform(1.3, levels - 0.3, items) + rng.normal(0, 0.3, (rows, 1))
        return np.clip(np.round(rng.normal(leanings, 0.16 * levels)), 1, levels)

    return _segments(rng, 6, segment)


def customers(rng: Generator) -> Labelled:
    """Days since the last order, number of orders and money spent."""

    def segment(rows: int) -> Floats:
        days, orders, basket = rng.lognormal(rng.uniform([1.5, 1, 2.5], [5.5, 4, 5]), 0.3, (rows, 3)).T
        return np.c_[np.ceil(days), np.ceil(orders), np.round(np.ceil(orders) * basket, 2)]

    return _segments(rng, 6, segment, np.log)


def embeddings(rng: Generator) -> Labelled:
    """Unit vectors with a shared direction, and a variance that falls from axis to axis."""
    columns = rng.choice([64, 128, 256, 384])
    spreads = np.arange(3, columns + 3) ** -0.4
    shared = blob(rng, 1, 0 * spreads, spreads)[0]
    points, labels = _segments(
        rng, 14, lambda rows: unit_length(blob(rng, rows, rng.normal(shared, 0.7 * spreads), spreads))
    )
    return Labelled(turned(rng, points), labels)


def time_series(rng: Generator) -> Labelled:
    """Each cluster has its own profile of peaks; rows vary in timing and height."""
    times = np.linspace(0, 1, rng.choice([24, 48, 96]))

    def segment(rows: int) -> Floats:
        peaks, widths, heights = rng.uniform([0.1, 0.05, -1], [0.9, 0.15, 2], (3, 3)).T
        shifted = times[:, None] + rng.normal(0, 0.015, (rows, 1, 1))
        profiles = np.exp(-0.5 * ((shifted - peaks) / widths) ** 2) @ heights
        return rng.normal(profiles * rng.normal(1, 0.1, (rows, 1)), 0.25)

    return _segments(rng, 7, segment)


def skew_normal(rng: Generator) -> Labelled:
    columns = rng.choice([2, 3, 5, 10])

    def segment(rows: int) -> Floats:
        lean = np.abs(rng.normal(size=(rows, 1))) * 3 * directions(rng, 1, columns)
        return lean + blob(rng, rows, rng.normal(0, 9 / np.sqrt(columns), columns), 0.7)

    return _segments(rng, 7, segment)


def laplace(rng: Generator) -> Labelled:
    centres = spaced(rng, between(rng, 3, 9), rng.choice([2, 4, 8, 16]), rng.uniform(7, 9))
    return labelled(
        rng.laplace(at, rng.uniform(0.6, 1.1), (between(rng, 80, 300), len(at))) for at in centres
    )


def subspaces(rng: Generator) -> Labelled:
    """Each cluster is tight in some columns of its own, and uniform in the rest."""
    columns = between(rng, 12, 40)

    def segment(rows: int) -> Floats:
        tight = blob(rng, rows, rng.random(columns), 0.04)
        return np.where(rng.random(columns) < 0.5, tight, rng.random((rows, columns)))

    return _segments(rng, 6, segment)


KINDS = [
    Kind("plane", letters, 8),
    *(Kind("plane", draw, 5) for draw in (polygons, towns, lakes)),
    *(Kind("space", draw, 5) for draw in (wide_letters, swiss_rolls, linked_loops, helices)),
    *(Kind("single", draw, 3) for draw in (one_letter, one_roll, one_helix)),
    *(
        Kind("tables", draw, 6)
        for draw in (poisson, compositions, likert, customers, embeddings, time_series)
    ),
    *(Kind("humps", draw, 4) for draw in (skew_normal, laplace, subspaces)),
]
