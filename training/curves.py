"""Simulated tables whose clusters are curves and patches, mostly in the plane."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.suites.parts import Labelled, background, between, labelled, turned
from training.mixtures import hump, log_uniform
from whichk._arrays import Floats


def _figure(rng: Generator, density: float, most: int, is_even: bool) -> tuple[Floats, bool]:
    """A ring, a stroke, a blob, a disc or a box, and whether it has a tail that may touch its neighbours."""
    kind = rng.choice(["ring", "stroke", "blob", "disc", "box"])
    if kind in ("ring", "stroke"):
        length, thickness, along = (
            log_uniform(rng, 4, 25),
            log_uniform(rng, 0.03, 0.35),
            np.linspace(0, 1, 200),
        )
        turns = 3 * rng.normal() * along + rng.normal() * rng.integers(2) * np.sin(6 * along)
        angles = 2 * np.pi * along if kind == "ring" else turns
        path = np.c_[np.cos(angles), np.sin(angles)].cumsum(axis=0) * length / 200
        rows = int(np.clip(length * max(3 * density * thickness, 3 * np.sqrt(density)), 40, most))
        stops = np.linspace(0, 1, rows) if is_even else rng.random(rows)
        offsets = hump(rng, rows, 2, rng.choice(["", "box"])) * thickness * (0.3 if is_even else 1)
        return np.column_stack([np.interp(stops, along, axis) for axis in path.T]) + offsets, False
    if kind == "blob":
        sides = rng.lognormal(0, 0.4, 2) * log_uniform(rng, 0.15, 1)
        return rng.normal(size=(int(np.clip(18 * density * sides.prod(), 25, most)), 2)) * sides, True
    sides = rng.lognormal(0, 0.4, 2) * log_uniform(rng, 0.6, 3)
    points = rng.uniform(-sides, sides, (int(np.clip(4 * density * sides.prod(), 25, most)), 2))
    if is_even:
        step = np.sqrt(4 * sides.prod() / len(points))
        points = np.stack(np.meshgrid(*(np.arange(-side, side, step) for side in sides)), axis=2).reshape(
            -1, 2
        )
        points += rng.uniform(-step, step, points.shape) * rng.choice([0, 0.2, 0.35])
    return points[np.linalg.norm(points / sides, axis=1) < (1 if kind == "disc" else 2)], False


def _figures(rng: Generator) -> list[Floats]:
    """Each is pushed outwards until it clears the others by a set number of the rows' own spacings."""
    k = 1 if rng.random() < 0.12 else int(log_uniform(rng, 2, 12))
    density, variety, is_even = log_uniform(rng, 5, 40), rng.choice([0, 0.3, 0.8]), rng.random() < 0.25
    gap, most = rng.uniform(2.6, 6) * (0.65 if is_even else 1), 650
    if rng.random() < 0.25:
        density, most, gap = 4 * density, 2000, gap * rng.uniform(1, 1.5)
    figures: list[Floats] = []
    spacings = np.empty(0)
    while len(figures) < k:
        points, has_tail = _figure(rng, density * rng.lognormal(0, variety), most, is_even)
        points = turned(rng, points - points.mean(axis=0))
        tree = KDTree(points)
        spacing = np.median(tree.query(points, 3)[0][:, 2])
        if figures:
            others = np.vstack(figures)
            room = gap * np.maximum(np.minimum(spacings, spacing), 0.55 * np.maximum(spacings, spacing))
            place = others.mean(axis=0) + rng.normal(size=2) * others.std(axis=0) * rng.choice([0, 0.7])
            step = turned(rng, np.array([[0.15, 0]]))[0]
            while (
                tree.query(others - place, distance_upper_bound=room.max())[0] < room
            ).sum() > 2 * has_tail:
                place, step = place + step, step * 1.08
            points = points + place
        figures.append(points)
        spacings = np.append(spacings, np.full(len(points), spacing))
    return figures


def figures(rng: Generator) -> Labelled:
    """Curves, patches and blobs side by side."""
    clusters = _figures(rng)
    return labelled(
        clusters, background(rng, clusters, log_uniform(rng, 0.01, 0.12)) if rng.random() < 0.2 else None
    )


def cluttered(rng: Generator) -> Labelled:
    """The same in background noise, with thin lines of stray rows across them."""
    clusters = _figures(rng)
    points, noise = np.vstack(clusters), [background(rng, clusters, log_uniform(rng, 0.02, 0.18))]
    for _ in range(rng.integers(3)):
        start, end = rng.choice(points, 2)
        along = rng.random((int(len(points) * log_uniform(rng, 0.005, 0.03)) + 1, 1))
        sway = 0.05 * (end - start)[::-1] * [1, -1] * np.sin(along * rng.uniform(0, 25))
        noise.append(rng.normal(start + along * (end - start) + sway, 0.03))
    return labelled(clusters, np.vstack(noise))


def islands(rng: Generator) -> Labelled:
    """Thick shapes as a hand paints them: close together, evenly filled, some joined by necks, some in noise."""
    side, k, is_by_hand = 90, int(log_uniform(rng, 2, 11)), rng.random() < 0.4
    rows = int(log_uniform(rng, 200, 1200) if is_by_hand else log_uniform(rng, 800, 9000))
    # In cells. A channel must be a few times as wide as the rows' own spacing.
    channel = max(1.5, 0.6 * side / np.sqrt(rows) * rng.uniform(1.2, 3.5) * (1 if is_by_hand else 1.4))
    paint, cells = np.zeros((side, side), int), np.indices((side, side)).reshape(2, -1).T
    for number in range(1, k + 1):
        along, room = (
            np.linspace(0, 1, 30),
            ndimage.distance_transform_edt(paint == 0) if paint.any() else paint + side,
        )
        angles = (
            rng.uniform(0, 7)
            + rng.choice([0, 0, 2, 4, 6.3]) * along
            + rng.choice([0, 0, 1]) * np.sin(9 * along)
        )
        path = np.c_[np.cos(angles), np.sin(angles)].cumsum(axis=0) * rng.choice(
            [0.01, rng.uniform(0.5, 3.5)]
        )
        path += rng.choice(cells[room.ravel() >= np.quantile(room, 0.6)]) - path.mean(axis=0)
        width = log_uniform(rng, 2.5, 8) * (2.2 if np.ptp(path, axis=0).max() < 2 else 1)
        stroke = KDTree(path).query(cells, p=rng.choice([2, 2, np.inf]))[0].reshape(side, side) < width
        parts = ndimage.label(ndimage.binary_opening(stroke & (room > channel), iterations=2))[0]
        if parts.any():
            paint[parts == np.bincount(parts.ravel())[1:].argmax() + 1] = number
    if not paint.any():
        return islands(rng)
    densities = rng.lognormal(0, rng.choice([0, 0, 0.5]), k + 1) * rows / np.count_nonzero(paint)
    clusters = []
    for number in np.unique(paint)[1:]:
        step = 1 / np.sqrt(densities[number])
        grid = step * np.indices([int(side / step)] * 2).reshape(2, -1).T
        points = (
            grid + step * rng.uniform(0.15, 0.85, grid.shape)
            if is_by_hand
            else rng.uniform(0, side, grid.shape)
        )
        clusters.append(points[paint[tuple(points.astype(int).T)] == number])
    clusters = [points for points in clusters if len(points) >= 12] or [max(clusters, key=len)]
    noise = [
        np.empty((0, 2))
        if is_by_hand or rng.random() < 0.3
        else background(rng, clusters, rng.uniform(0.02, 0.12))
    ]
    for first in rng.permutation(len(clusters) - 1)[: rng.integers(3)]:
        noise.append(
            _neck(rng, clusters[first], np.vstack(clusters[first + 1 :]), side / np.sqrt(rows) * 0.6)
        )
    points, labellings = labelled(clusters, np.vstack(noise))
    return Labelled(points * [1, log_uniform(rng, 0.6, 1.6)], labellings)


def _neck(rng: Generator, one: Floats, other: Floats, spacing: float) -> Floats:
    """A line of rows across the narrowest place between two sets."""
    distances, nearest = KDTree(other).query(one)
    start, end = one[distances.argmin()], other[nearest[distances.argmin()]]
    along = np.linspace(0, 1, int(distances.min() / spacing * rng.uniform(1, 2)) + 2)[1:-1, None]
    return rng.normal(start + along * (end - start), spacing / 2)


def threads(rng: Generator) -> Labelled:
    """Spirals, rings and waves, down to no thickness, with rows evenly or randomly spaced; perhaps beside blobs."""
    k, rows, is_even = int(rng.choice([1, 2, 2, 3, 4])), int(log_uniform(rng, 70, 800)), rng.random() < 0.5
    kind, turns, start = (
        rng.choice(["spiral", "ring", "wave"]),
        log_uniform(rng, 0.7, 3),
        rng.uniform(0.3, 1.5),
    )
    least = {"spiral": 7 * (turns * k) ** 2, "ring": 8 * (3 * start + k), "wave": 0}[kind] * (
        1 if is_even else rng.uniform(2.5, 5)
    )
    rows, thickness, clusters = int(min(max(rows, least), 2500)), log_uniform(rng, 0.0005, 0.15), []
    unevenness = rng.uniform(-0.7, 0.7) * rng.integers(2)
    for number in range(k):
        along = np.linspace(0, 1, rows, endpoint=False) if is_even else rng.random(rows)
        along = along if is_even else along + unevenness * np.sin(2 * np.pi * along) / (2 * np.pi)
        if kind == "wave":
            path = np.c_[5 * turns * along, start * np.sin(5 * turns * along) + number * (1 + start)]
        else:
            along = along ** rng.choice([1, 0.6]) if kind == "spiral" else along
            angles = 2 * np.pi * (turns * along + number / k if kind == "spiral" else along)
            radii = start + k * turns * along if kind == "spiral" else np.full(rows, 3 * start + number)
            path = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        clusters.append(rng.normal(path, thickness))
    right, top = np.vstack(clusters).max(axis=0)
    for number in range(rng.choice([0, 0, 1, 3])):
        spread = log_uniform(rng, 0.2, 1)
        blob = hump(rng, int(log_uniform(rng, 60, 500)), 2, rng.choice(["", "box", "ball"])) * spread
        clusters.append(blob + np.array([right + 4.5 * spread + 1 + 8 * number, top * rng.random()]))
    points, labellings = labelled(clusters)
    if rng.random() < 0.15:  # drawn out into space
        points = np.c_[
            points,
            np.linalg.norm(points, axis=1) * rng.uniform(0.3, 2) + rng.normal(0, thickness, len(points)),
        ]
    return Labelled(turned(rng, points) if rng.random() < 0.6 else points, labellings)


def crossing(rng: Generator) -> Labelled:
    """Long thin blobs that meet or cross, as only their shapes can tell apart."""
    k, rows = between(rng, 2, 5), log_uniform(rng, 80, 500)
    clusters = []
    for angle in np.pi * (rng.permutation(k) + rng.uniform(-0.2, 0.2, k)) / k:
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        clusters.append(
            rng.normal([rng.uniform(-2, 2), rng.uniform(-1, 1)], [1, rng.uniform(0.03, 0.1)], (int(rows), 2))
            @ turn
        )
    return labelled(clusters)


def lattice(rng: Generator) -> Labelled:
    """Exact grids of points: one, or a few with a gap of several steps."""
    columns, k = int(rng.choice([1, 2, 2, 2, 3])), int(rng.choice([1, 1, 2, 3]))
    side = int(log_uniform(rng, 60, 900) ** (1 / columns))
    grid = np.indices([side] * columns).reshape(columns, -1).T.astype(float)
    points, labellings = labelled(
        grid + np.eye(columns)[0] * place * side * rng.uniform(1.5, 1.7) for place in range(k)
    )
    return Labelled(turned(rng, points) if columns > 1 and rng.random() < 0.4 else points, labellings)


def tracks(rng: Generator) -> Labelled:
    """Random walks, which are clumpy at every scale, far enough apart not to touch."""
    k, rows = int(rng.choice([1, 2, 3, 4])), int(log_uniform(rng, 300, 1200))
    clusters, edge = [], 0.0
    for _ in range(k):
        walk = rng.normal(size=(rows, 2)).cumsum(axis=0)
        clusters.append(walk - walk.min(axis=0) + [edge, rng.normal() * 2 * np.sqrt(rows)])
        edge = clusters[-1][:, 0].max() + rng.uniform(1, 5) * np.sqrt(rows)
    points, labellings = labelled(clusters)
    return Labelled(turned(rng, points), labellings)
