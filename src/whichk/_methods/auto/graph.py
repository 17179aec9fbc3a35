"""The rows of one view as a nearest-neighbour graph, groups of them, and the features of a border between two."""

import math
from functools import cached_property

import numpy as np

from whichk._arrays import Floats, Ints, kernel_form
from whichk._kernels import borders, graph

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 3, 15
_LEAST_JACCARD = 0.02  # added to each edge's, so that rows with no neighbour in common are still joined
_LEAST_SQUARE = 1e-14  # of a distance, as a share of the total variance: anything less is rounding
_PIECE_SWEEPS = 8

CONTEXT = ("rows", "axes", "dimension", "effective_rank", "jaccard", "hubness", "unevenness", "clumpiness")
BORDER_FEATURES = (
    *(f"{side}_{name}" for side in ("smaller", "larger") for name in (*borders.GROUP, "outer_cut", "volume")),
    *borders.BORDER,
    *CONTEXT,
    "straight",
)


def nearest(points: Floats, count: int) -> tuple[Ints, Floats]:
    """Each row's nearest others and their distances. The rows must rise in their first column."""
    found, squares = np.zeros((len(points), count), np.int64), np.full((len(points), count), np.inf)
    graph.nearest_neighbours(points, np.einsum("ij,ij->i", points, points), found, squares)
    return found, np.sqrt(np.maximum(squares, _LEAST_SQUARE))


def renumbered(labels: Ints) -> Ints:
    """Without empty groups."""
    numbers: Ints = np.cumsum(np.bincount(labels) > 0) - 1
    return numbers[labels]


class Graph:
    """Its rows are in an order of its own: `points` is the view's rows at `order`."""

    def __init__(self, points: Floats) -> None:
        n = len(points)
        self.order = np.argsort(points[:, 0], kind="stable")
        self.points = kernel_form(points[self.order])
        degree = min(int(np.clip(round(0.8 * math.sqrt(n)), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)), n - 1)
        self.neighbours, distances = nearest(self.points, degree)
        arrivals = np.bincount(self.neighbours.ravel(), minlength=n)
        self.firsts = np.append(0, (arrivals + degree).cumsum())
        self.targets, self.edges = np.empty((2, 2 * n * degree), np.int64)
        jaccard = np.empty((n, degree))
        graph.link(self.neighbours, self.firsts, jaccard, self.targets, self.edges)
        weights = (jaccard + _LEAST_JACCARD) * np.exp(-2 * np.arange(degree) / degree)
        self.weights = weights * (n / weights.sum())
        self.lists = self.firsts, self.targets, self.weights.ravel()[self.edges]

        logs, radii = np.log(distances), np.log(distances.mean(axis=1))
        # Levina and Bickel's (2004) estimate of the dimension of the rows' own space.
        self.dimension = float(
            np.clip(1 / max((logs[:, -1:] - logs).sum() / (n * degree - n or 1), 1e-3), 0.7, 40)
        )
        self.usual_radius, scale = float(np.median(radii)), math.sqrt(self.dimension)
        self.sparsity = np.arcsinh(scale * (radii - self.usual_radius) / 2) * 2
        edge_sparsity = np.arcsinh(scale * (logs - self.usual_radius) / 2) * 2
        is_short = np.broadcast_to(np.arange(degree) < (degree + 2) // 4, logs.shape)
        self.edge_facts = np.stack([self.weights, jaccard, edge_sparsity, is_short], axis=2).reshape(-1, 4)
        self.axes = np.zeros((n, 4))
        self.axes[:, : points.shape[1]] = self.points[:, :4]
        self.spacing = np.linalg.norm(self.axes - self.axes[self.neighbours[:, degree // 2]], axis=1) + 1e-7

        self.variances = np.einsum("ij,ij->j", self.points, self.points) / n + 1e-100
        steps = np.median(logs[:, min(2, degree - 1)] - logs[:, 0])
        self.context = np.array(
            [
                *np.log([n, points.shape[1], self.dimension, 1 / (self.variances @ self.variances)]),
                *(jaccard.mean(), arrivals.std() / degree, self.sparsity.std()),
                math.log(steps * self.dimension + 0.02),
            ]
        )

    def pieces(self, rng: np.random.Generator, is_fine: bool = False) -> Ints:
        """Compact groups of about √n / 2 rows, or half that."""
        labels, root = np.arange(len(self.points)), math.sqrt(len(self.points))
        size = max(3.5, root / 4) if is_fine else max(5, root / 2)
        graph.move_rows(*self.lists, labels, rng.permutation(len(labels)), 4.0 * size, _PIECE_SWEEPS)
        return self.without_crumbs(labels, max(3, int(size / 2)))

    def refined(self, labels: Ints) -> Ints:
        """Each row goes where most of its neighbours are."""
        labels = labels.copy()
        graph.move_rows(*self.lists, labels, np.arange(len(labels)), np.inf, 2)
        return labels

    def without_crumbs(self, labels: Ints, least: int = 3) -> Ints:
        """Smaller groups join their neighbours."""
        labels = labels.copy()
        graph.absorb(*self.lists, labels, least)
        return renumbered(labels)

    def smoothed(self, steps: int, n_axes: int) -> Floats:
        """The rows after diffusion along the edges, which shrinks each cluster along its own shape."""
        points = kernel_form(self.points[:, :n_axes])
        for _ in range(steps):
            graph.diffuse(*self.lists, points, points := np.zeros_like(points))
        return points


class Groups:
    """A partition of a graph's rows, with each group's totals."""

    def __init__(self, of: Graph, labels: Ints) -> None:
        self.graph, self.labels, self.sizes = of, labels, np.bincount(labels)
        k, d = len(self.sizes), of.points.shape[1]
        self.starts, self.order = np.zeros(k + 1, np.int64), np.empty(len(labels), np.int64)
        self.sizes.cumsum(out=self.starts[1:])
        self.centres, self.scatters, links = np.zeros((k, d)), np.empty((k, d, d)), np.zeros((k, k))
        self.features = np.empty((k, len(borders.GROUP) + 2))
        totals = self.starts, self.order, self.centres, self.scatters, links, self.features
        borders.total_groups(of.points, of.sparsity, of.neighbours, of.weights, labels, *totals)
        self.links = links + links.T
        self.volumes = self.links.sum(axis=1)
        self.cuts = np.maximum(self.volumes - self.links.diagonal(), 0)
        self.features[:, 1] -= of.usual_radius
        self.features[:, -2], self.features[:, -1] = np.log(self.cuts + 0.05), np.log(self.volumes)

    @cached_property
    def squared_distances(self) -> Floats:
        """Between the centres, and infinite from each to itself."""
        products = self.centres @ self.centres.T
        squares: Floats = products.diagonal() + products.diagonal()[:, None] - 2 * products
        squares.flat[:: len(squares) + 1] = np.inf
        return squares

    def neighbouring(self, count: int) -> Ints:
        """Pairs, the smaller group first: each with the one whose centre is nearest, and its best linked."""
        k, each = len(self.sizes), np.arange(len(self.sizes))
        links = self.links / np.sqrt(self.sizes)
        links.flat[:: k + 1] = 0
        chosen = np.zeros((k, k), bool)
        chosen[each, self.squared_distances.argmin(axis=1)] = True
        for _ in range(count):
            best = links.argmax(axis=1)
            chosen[each, best] |= links[each, best] > 0
            links[each, best] = 0
        rank = self.sizes * k + each
        return np.argwhere((chosen | chosen.T) & (rank[:, None] < rank)).copy()

    def border_features(self, pairs: Ints, straight: bool) -> Floats:
        """BORDER_FEATURES for each pair. A `straight` border was drawn by distance, and not along the graph."""
        of, measured = self.graph, np.empty((len(pairs), len(borders.BORDER)))
        rows = of.points, of.axes, of.sparsity, of.spacing, of.firsts, of.targets, of.edges, of.edge_facts
        totals = self.labels, self.starts, self.order, self.centres, self.scatters
        borders.measure_borders(*rows, *totals, pairs, measured)
        features = np.empty((len(pairs), len(BORDER_FEATURES)))
        sides, end = 2 * self.features.shape[1], -len(CONTEXT) - 1
        features[:, :sides] = self.features[pairs].reshape(-1, sides)
        # Where no row or edge lies between the groups, it is emptier there than anywhere else.
        features[:, sides:end] = np.where(np.isnan(measured), 4.0, measured)
        features[:, end:-1], features[:, -1] = of.context, straight
        return features
