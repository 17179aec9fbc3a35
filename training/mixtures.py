"""Simulated tables whose clusters are humps: of every shape, distance, number and width."""

import numpy as np
from numpy.random import Generator

from benchmarks.suites.parts import Labelled, background, ball, between, directions, labelled, spaced, turned
from whichk._arrays import Floats, Ints


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rotation(rng: Generator, columns: int) -> Floats:
    return np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def sizes(rng: Generator, k: int, least: int = 8) -> Ints:
    total = log_uniform(rng, max(40, 14 * k), min(2800, max(900, 90 * k) * rng.choice([1, 1, 3])))
    shares = np.exp(rng.normal(size=k) * rng.choice([0, 0, 0.4, 0.9, 0.9, 1.5]))
    return np.maximum(total * shares / shares.sum(), least).astype(int)


def hump(
    rng: Generator, rows: int, columns: int, flat: str = "", skew: float = 0, tail: float = 0, bend: float = 0
) -> Floats:
    """Of about unit spread. It may be a flat "box" or "ball", skewed, as heavy-tailed as a t, or bent."""
    points = rng.normal(size=(rows, columns))
    if flat == "box":
        points = rng.uniform(-1.7, 1.7, points.shape)
    elif flat == "ball":
        points = ball(rng, rows, np.zeros(columns), np.sqrt(columns + 2))
    if skew:
        rates = rng.normal(size=columns) * skew + 1e-3
        points = np.expm1(rates * points) / rates
        points = (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1)
    if tail:
        points *= 0.9 / np.sqrt(rng.chisquare(tail, (rows, 1)) / tail)
    if bend and columns > 1:
        curvatures = rng.normal(size=columns - 1) * bend * min(1, 2 / np.sqrt(columns))
        points[:, 1:] += curvatures * (np.clip(points[:, :1], -3, 3) ** 2 - 1)
        points[:, 0] *= 1 + bend
    return points


def separation(step: Floats, one: Floats, other: Floats) -> float:
    """Of two Gaussians with these covariances, in their mean deviation along the line that best parts them."""
    line = np.linalg.solve(one + other, step)
    return float(2 * (line @ step) / (np.sqrt(line @ one @ line) + np.sqrt(line @ other @ line) + 1e-12))


def blobs(rng: Generator) -> Labelled:
    k = 1 if rng.random() < 0.2 else int(log_uniform(rng, 2, rng.choice([7, 12, 45])))
    columns = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 10, 13, 20, 30, 45]))
    counts = sizes(rng, min(k, 6) if columns == 1 else k)
    flat, skew = rng.choice(["", "", "", "", "box", "ball"]), rng.choice([0, 0, 0.2, 0.45])
    tail, bend = rng.choice([0, 0, 0, 10, 4]), rng.choice([0, 0, 0, 0.2, 0.4])
    shared = rotation(rng, columns) * np.exp(rng.normal(size=columns) * rng.choice([0, 0.3, 0.6, 0.9]))
    own, spread = rng.choice([0, 0.15, 0.4]), rng.choice([0, 0.15, 0.35, 0.6, 1])
    roots = [
        rotation(rng, columns) * np.exp(rng.normal(size=columns) * own + rng.normal() * spread) @ shared.T
        for _ in counts
    ]
    covariances = [root.T @ root * (1 + bend) for root in roots]
    least, looseness = log_uniform(rng, 3.2, 9) + bool(flat or tail == 4), rng.choice([0.1, 0.3, 0.7])
    plane = rotation(rng, columns)[: rng.choice([2, 3, 5, 99, 99])]
    centres = [np.zeros(columns)]
    for count, covariance in zip(counts[1:], covariances[1:], strict=True):
        # A faint border needs many rows to show.
        wanted = max(least, 2.9 + 9 / np.sqrt(min(count, np.median(counts))))
        for attempt in range(60):
            host, step = rng.integers(len(centres)), rng.normal(size=len(plane)) @ plane
            step = step @ shared.T if rng.random() < 0.6 else step
            step *= wanted / separation(step, covariance, covariances[host])
            centre = centres[host] + step * np.exp(abs(rng.normal()) * looseness + 0.03 * attempt)
            others = zip(centres, covariances, strict=False)
            if all(separation(centre - at, covariance, other) >= 0.98 * wanted for at, other in others):
                break
        centres.append(centre)
    parts = [
        hump(rng, count, columns, flat, skew, tail, bend) @ root
        for count, root in zip(counts, roots, strict=True)
    ]
    width = np.median([part.std(axis=0).mean() for part in parts])
    clusters, noise = [part + centre for part, centre in zip(parts, centres, strict=True)], None
    if rng.random() < 0.18:
        points = np.vstack(clusters)
        margin, rows = (
            np.ptp(points, axis=0) * rng.uniform(0, 0.4),
            int(len(points) * log_uniform(rng, 0.005, 0.2)) + 1,
        )
        noise = rng.uniform(points.min(axis=0) - margin, points.max(axis=0) + margin, (rows, columns))
    points, labellings = labelled(clusters, noise)
    if columns > 2 and rng.random() < 0.12:
        points = np.exp((points - points.mean(axis=0)) / points.std(axis=0) * rng.uniform(0.5, 1.3))
    elif rng.random() < 0.12:
        points = np.round(points / (width * rng.uniform(0.3, 1.1)))
    return Labelled(points, labellings)


def in_noise(rng: Generator) -> Labelled:
    """Blobs among many evenly scattered rows, which fill corners that no blob is near."""
    k, columns = between(rng, 2, 9), between(rng, 2, 10)
    gap, rows = log_uniform(rng, 7, 16), log_uniform(rng, 50, 250)
    centres = (
        gap * np.eye(min(k, columns), columns) / 1.4 if rng.random() < 0.4 else spaced(rng, k, columns, gap)
    )
    clusters = [
        rng.normal(at, rng.lognormal(0, 0.2), (int(rows * rng.lognormal(0, 0.3)), columns)) for at in centres
    ]
    return labelled(clusters, background(rng, clusters, log_uniform(rng, 0.08, 0.8)))


def crowd(rng: Generator) -> Labelled:
    """Like blobs, so close that each border alone is faint."""
    k, columns = int(log_uniform(rng, 3, rng.choice([12, 130]))), int(rng.choice([2, 2, 2, 3]))
    grid = np.indices([int(np.ceil(k ** (1 / columns)))] * columns).reshape(columns, -1).T[:k]
    centres = grid if rng.random() < 0.4 else spaced(rng, k, columns, 1.0)
    rows, own = int(min(log_uniform(rng, 30, 330), 9000 / k)), rng.choice([0, 0.2, 0.35])
    flat, tail = rng.choice(["", "", "", "ball"]), rng.choice([0, 0, 0, 6])
    gap = rng.uniform(3.2, 5) + 0.5 * (rows < 60) + 0.3 * bool(flat)
    return labelled(
        gap * centre
        + turned(rng, hump(rng, rows, columns, flat, tail=tail) * np.exp(rng.normal(-own / 2, own, columns)))
        for centre in centres
    )


def chain(rng: Generator) -> Labelled:
    """Many distant blobs along a line or a wave, so that one column is far wider than the other."""
    k, gap = int(log_uniform(rng, 4, 110)), log_uniform(rng, 5, 12)
    along = gap * np.arange(k)
    centres = np.c_[along, rng.choice([0, 1, 3]) * gap * np.sin(along / gap / log_uniform(rng, 2, 8))]
    rows = int(min(log_uniform(rng, 20, 150), 4000 / k))
    return labelled(centre + rng.normal(size=(rows, 2)) for centre in centres)


def specimens(rng: Generator) -> Labelled:
    """One size factor drives every column, and groups differ in size and shape."""
    k, columns = int(rng.choice([1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 7])), int(log_uniform(rng, 2, 34))
    counts = np.maximum(log_uniform(rng, 20, 400) * np.exp(rng.normal(size=k) * 0.45), 9).astype(int)
    size = rng.uniform(0.5, 1.5, columns) * log_uniform(rng, 0.5, 6)
    loadings, errors = (
        np.vstack([size, rng.normal(size=(rng.integers(3), columns))]),
        np.exp(rng.normal(size=columns) * 0.4),
    )
    covariance = loadings.T @ loadings + np.diag(errors**2)
    wanted, centres = log_uniform(rng, 2.5, 7) + 4 / np.sqrt(np.median(counts)), [np.zeros(columns)]
    while len(centres) < k:
        shape = rng.normal(size=columns) * errors * (rng.random(columns) < rng.uniform(0.3, 1)) + 1e-3
        step = shape + rng.normal(size=len(loadings)) @ loadings * rng.choice([0, 1, 2, 5])
        step *= wanted * np.exp(abs(rng.normal()) * 0.35) / separation(step, covariance, covariance)
        centre = centres[rng.integers(len(centres))] + step
        if all(separation(centre - other, covariance, covariance) >= 0.97 * wanted for other in centres):
            centres.append(centre)
    root, tail = np.linalg.cholesky(covariance).T, rng.choice([0, 0, 12, 5])
    points, labellings = labelled(
        centre
        + hump(rng, count, columns, tail=tail) * np.exp(rng.normal(rng.normal(0, 0.2), 0.2, columns)) @ root
        for centre, count in zip(centres, counts, strict=True)
    )
    rates = log_uniform(rng, 0.05, 0.7) * np.exp(rng.normal(size=columns) * 0.4)
    points = np.exp((points - points.mean(axis=0)) / points.std(axis=0) * rates)
    if rng.random() < 0.25:  # products and ratios of other columns
        first, second = rng.integers(columns, size=(2, 3))
        points = np.c_[points, points[:, first] * points[:, second] ** rng.choice([1, -0.5], 3)]
    if rng.random() < 0.4:
        points = np.round(points / points.std(axis=0) / np.exp(rng.uniform(-3, -0.4, points.shape[1])))
    if rng.random() < 0.2:  # slips of the pen
        rows = rng.integers(len(points), size=between(rng, 1, 4))
        points[rows, rng.integers(columns, size=len(rows))] *= rng.uniform(1.3, 3)
    return Labelled(points, labellings)


def patients(rng: Generator) -> Labelled:
    """Groups with no valley between, which differ in spread and correlation, as the sick and well do."""
    k, columns = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 4])), int(log_uniform(rng, 1.5, 20))
    counts = np.maximum(log_uniform(rng, 35, 900) * rng.lognormal(0, 0.45, k), 20).astype(int)
    common = rng.normal(rng.choice([0, 1]), 1, (between(rng, 1, 3), columns)) * log_uniform(rng, 0.3, 1.5)
    variety, tail, skew = rng.uniform(0, 0.5), rng.choice([0, 0, 10, 6]), rng.choice([0, 0.1, 0.2])
    centres, covariances, clusters = [], [], []
    for count in counts:
        root = np.vstack(
            [common * rng.lognormal(0, variety, common.shape), np.diag(rng.lognormal(0, variety, columns))]
        )
        root *= rng.lognormal(0, variety)
        covariance, centre = root.T @ root, np.zeros(columns)
        wanted = rng.uniform(2.1, 3.3) + 4 / np.sqrt(counts.min())
        step = (
            rng.normal(size=columns) * (rng.random(columns) < 0.7) + common[0] * rng.choice([0, 1, 3]) + 1e-3
        )
        step *= 0.1 / separation(step, covariance, covariance)
        while any(
            separation(centre - at, covariance, other) < wanted
            for at, other in zip(centres, covariances, strict=True)
        ):
            centre = centre + step
        centres.append(centre)
        covariances.append(covariance)
        clusters.append(centre + hump(rng, count, len(root), skew=skew, tail=tail) @ root)
    points, labellings = labelled(clusters)
    rates = rng.choice([0.1, 0.3, 0.6]) * rng.lognormal(0, 0.7, columns).clip(0, 2.2)
    points = np.exp((points - points.mean(axis=0)) / points.std(axis=0) * rates)
    if rng.random() < 0.5:
        points = np.round(points / points.std(axis=0) / np.exp(rng.uniform(-3.5, -0.8, columns)))
    return Labelled(points, labellings)


def nested(rng: Generator) -> Labelled:
    """Groups of groups. The finer level is the answer, and where each group has several parts, so is the other."""
    columns, gap, rows = (
        int(rng.choice([1, 2, 2, 3, 6, 12])),
        log_uniform(rng, 3.8, 7),
        log_uniform(rng, 15, 150),
    )
    parents = spaced(rng, between(rng, 2, 5), columns, gap * log_uniform(rng, 3.5, 9))
    families = [parent + spaced(rng, between(rng, 1, 3), columns, gap) for parent in parents]
    points, (fine,) = labelled(
        rng.normal(
            centre, np.exp(rng.normal() * 0.2), (max(int(rows * np.exp(rng.normal() * 0.6)), 8), columns)
        )
        for centre in np.vstack(families)
    )
    coarse = np.repeat(np.arange(len(families)) + 1, list(map(len, families)))[fine - 1]
    return Labelled(points, np.array([fine, coarse] if min(map(len, families)) > 1 else [fine]))


def one_hump(rng: Generator) -> Labelled:
    """With many rows and columns, or with hardly any; perhaps as ratings."""
    rows = int(log_uniform(rng, 200, 2500) if rng.random() < 0.7 else log_uniform(rng, 4, 40))
    columns = int(log_uniform(rng, 1, 160))
    points = hump(
        rng,
        rows,
        columns,
        rng.choice(["", "", "", "box"]),
        rng.choice([0, 0, 0.4, 0.9]),
        rng.choice([0, 0, 0, 4]),
    )
    points *= np.arange(1, columns + 1) ** -rng.choice([0, 0, 0.3, 0.7])
    points = points @ rotation(rng, columns) if rng.random() < 0.5 else points
    if rng.random() < 0.25:
        points = np.clip(
            np.round(3 + points / points.std(axis=0) * rng.uniform(0.7, 1.8)), 1, rng.choice([4, 5, 7])
        )
    return labelled([points])


def few_rows(rng: Generator) -> Labelled:
    """Too few for a valley, so the groups must lie far apart."""
    columns, rows = int(log_uniform(rng, 1, 9)), log_uniform(rng, 3, 16)
    centres = spaced(rng, between(rng, 2, 5), columns, log_uniform(rng, 1, 5) * (4.5 + 45 / rows))
    return labelled(
        rng.normal(centre, 1, (max(3, int(rows * rng.uniform(0.7, 1.4))), columns)) for centre in centres
    )


def axes_of_blobs(rng: Generator) -> Labelled:
    """Round blobs in many columns, each off in a direction of its own."""
    k, columns = int(log_uniform(rng, 2, 60)), int(log_uniform(rng, 10, 250))
    counts = sizes(rng, k, 15)
    reach = log_uniform(rng, 1, 5) * (2.4 + 2.6 * (columns / np.median(counts)) ** 0.25)
    centres = np.eye(k, columns) if k <= columns and rng.random() < 0.4 else directions(rng, k, columns)
    return labelled(
        rng.normal(reach * at, 1, (count, columns)) for at, count in zip(centres, counts, strict=True)
    )


def embeddings(rng: Generator) -> Labelled:
    """Classes that are curved sheets with several styles, in families, in many columns."""
    k, columns = (
        1 if rng.random() < 0.12 else int(log_uniform(rng, 2, 70)),
        int(rng.choice([24, 48, 64, 64, 80])),
    )
    distance, decay, noise = log_uniform(rng, 0.55, 1.6), rng.uniform(0.2, 0.8), log_uniform(rng, 0.15, 0.9)
    dimension, styles, bend = (
        log_uniform(rng, 3, 24),
        rng.choice([0, 0, 0.35, 0.6]),
        rng.choice([0, 0.4, 0.8]),
    )
    families = rng.normal(size=(max(1, k // 3), columns)) * rng.choice([0, 0.7])
    nuisance, clusters = rng.normal(size=(4, columns)) * rng.choice([0, 0.25]), []
    for rows in sizes(rng, k, 10):
        scales = np.arange(1, max(2, int(dimension * np.exp(rng.normal() * 0.3))) + 1) ** -decay
        modes = rng.normal(size=(int(log_uniform(rng, 2, 12)), len(scales)))
        chosen = rng.choice(len(modes), rows, p=rng.dirichlet(np.ones(len(modes))))
        latent = (rng.normal(size=(rows, len(scales))) + 2 * styles * modes[chosen]) * scales
        latent = np.c_[
            latent,
            0.6 * bend * np.sin(0.8 * latent @ rng.normal(size=(len(scales), 8)) + rng.uniform(0, 6, 8)),
        ]
        sheet = latent @ rng.normal(size=(latent.shape[1], columns))
        sheet = (sheet - sheet.mean(axis=0)) / sheet.std() * np.exp(rng.normal() * 0.15)
        centre, vagueness = (
            (rng.normal(size=columns) + rng.choice(families)) * distance,
            rng.lognormal(0, 0.2, (rows, 1)),
        )
        errors = rng.normal(0, noise, (rows, columns)) + rng.normal(size=(rows, 4)) @ nuisance
        clusters.append(centre / np.sqrt(vagueness) + sheet * vagueness + errors)
    return labelled(clusters)


def piles(rng: Generator) -> Labelled:
    """Amounts of which some groups have none at all, and values that most rows give in round numbers."""
    k, columns = int(rng.choice([1, 1, 2, 2, 3, 4])), int(log_uniform(rng, 1, 9))
    common = rng.choice([0, 0.5, 1])
    points, labellings = labelled(
        rng.normal(size=(rows, columns)) + common * rng.normal(size=(rows, 1)) for rows in sizes(rng, k, 20)
    )
    points /= points.std(axis=0)
    points = (
        points + rng.uniform(5, 12, columns)
        if rng.random() < 0.6
        else np.exp(points * rng.uniform(0.1, 0.25))
    )
    if rng.random() < 0.5:
        steps = points.std(axis=0) * np.exp(rng.uniform(-2, 0, columns))
        points = np.where(
            rng.random(points.shape) < rng.uniform(0.5, 1), np.round(points / steps) * steps, points
        )
    for group, column in zip(range(2, k + 1), rng.permutation(columns), strict=False):
        points[labellings[0] == group, column] = 0
    return Labelled(points, np.where(labellings > columns + 1, 1, labellings))
