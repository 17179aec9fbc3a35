"""Draws default-method.png from the method's own parts. Run it as `python docs/figures/default_method.py`."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.cluster import KMeans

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
    graph, result = Graph(points), whichk.find_k(points)
    figure = Figure(figsize=(10, 6.4), layout="constrained")
    (pieces, straight), (tree, odds) = figure.subplots(2, 2)

    edges = np.stack(np.broadcast_arrays(graph.points[:, None], graph.points[graph.neighbours]), axis=2)
    pieces.add_collection(LineCollection(edges.reshape(-1, 2, 2), colors="#CCCCCC", linewidths=0.3, zorder=0))
    scatter(pieces, graph.points, colormaps["tab20"](graph.pieces(rng) % 20), "Small pieces of the graph")
    scatter(
        straight, points, COLOURS[KMeans(4, random_state=0).fit_predict(points)], "A candidate by k-means"
    )
    scatter(tree, points, COLOURS[result.labels], "The candidate that ranks first")
    odds.bar(*zip(*result.k_probabilities.items(), strict=True), color=COLOURS[0])
    odds.set(title="The probability of each k", xlabel="k", xticks=range(1, 9), xlim=(0.4, 8.6), ylim=(0, 1))
    figure.savefig(Path(__file__).with_name("default-method.png"), dpi=100)


if __name__ == "__main__":
    main()
