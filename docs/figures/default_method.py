"""Draws default-method.png from the method's own parts. Run it as `python docs/figures/default_method.py`."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from whichk._methods.auto.blobs import find_blobs
from whichk._methods.auto.groups import block_of, cut_into_pieces, labels_of
from whichk._methods.auto.separation import separation

import whichk
from whichk._methods.auto.graph import Graph

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = np.array(["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#000000"])


def table(rng):
    """Two Gaussians that touch, and a tight group inside a horseshoe."""
    angles = rng.uniform(-0.8 * np.pi, 0.8 * np.pi, 500)
    horseshoe = rng.normal(np.c_[11.5 + 4 * np.cos(angles), 2 + 4 * np.sin(angles)], 0.22)
    blobs = [
        rng.normal(centre, spread, (rows, 2))
        for centre, spread, rows in [((0, 0), 1, 300), ((2, 4.2), 1, 300), ((11.5, 2), 0.4, 90)]
    ]
    return np.vstack([*blobs, horseshoe])


def scatter(axes, points, colours, title):
    axes.scatter(*points.T, c=colours, s=7, linewidths=0)
    axes.set(title=title, xticks=[], yticks=[], aspect="equal")


def main():
    rng = np.random.default_rng(1)
    points = table(rng)
    figure = Figure(figsize=(10, 6.4), layout="constrained")
    (pieces, valley), (straight, final) = figure.subplots(2, 2)

    cells = cut_into_pieces(block_of(points), 85, rng).labels
    scatter(pieces, points, colormaps["tab20"](cells % 20), "1. Cut the rows into small pieces")

    groups = find_blobs(points, rng).groups
    labels = labels_of(groups, len(points))
    first, second = (groups[np.bincount(labels[rows]).argmax()] for rows in (slice(300), slice(300, 600)))
    test = separation(points, first, second)
    sides = np.split(test.places, [len(first)])
    valley.hist(sides, 36, stacked=True, color=COLOURS[labels[[first[0], second[0]]]])
    valley.axvline(test.cut, color="black", linestyle="--")
    valley.set(title="2. Join neighbours, unless a valley parts them", xticks=[], ylabel="rows")
    valley.set_xlabel("position on the line that best parts two groups")

    scatter(straight, points, COLOURS[labels % len(COLOURS)], "3. Straight cuts find blobs, but break curves")

    graph = Graph.of(points, 10)
    edges = np.stack([points[graph.sources], points[graph.targets]], axis=1)
    final.add_collection(LineCollection(edges, colors="#CCCCCC", linewidths=0.3, zorder=0))
    scatter(final, points, COLOURS[whichk.find_k(points).labels], "4. The neighbour graph mends the curves")
    figure.savefig(Path(__file__).with_name("default-method.png"), dpi=100)


if __name__ == "__main__":
    main()
