"""Simulated surveys and tables of categories: with classes, with traits that are no classes, or with both."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.suites.parts import between
from training.mixtures import log_uniform, sizes
from whichk._arrays import Floats, Ints
from whichk._preprocessing.recipe import INDICATOR
from whichk._preprocessing.scaling import Layout


class Answers(NamedTuple):
    points: Floats  # as a recipe measures them
    labellings: Ints
    layout: Layout


def measured(columns: list[Floats | Ints], labellings: Ints) -> Answers:
    """A column of integers is a category."""
    blocks = [
        (column[:, None] == np.unique(column)) * INDICATOR if column.dtype.kind == "i" else column[:, None]
        for column in columns
    ]
    widths = [block.shape[1] for block in blocks]
    indicators = np.repeat([column.dtype.kind == "i" for column in columns], widths)
    return Answers(np.hstack(blocks), labellings, Layout(indicators, np.arange(len(blocks)).repeat(widths)))


def _labels(rng: Generator, k: int) -> Ints:
    return rng.permutation(np.arange(k).repeat(sizes(rng, k, 6)))


def _traits(rng: Generator, rows: int, items: int, strength: float) -> Floats:
    """Rows × items of unit variance, of which correlated factors make about this share."""
    count = int(log_uniform(rng, 1, min(7, 1.5 + items / 3)))
    factors = rng.normal(size=(rows, count)) + rng.choice([0, 0.5, 1]) * rng.normal(size=(rows, 1))
    if rng.random() < 0.3:
        factors = np.expm1(0.3 * factors)
    loadings = np.eye(count)[rng.integers(count, size=items)] + rng.choice([0, 0.2, 0.6]) * rng.normal(
        size=(items, count)
    )
    common = factors @ loadings.T * rng.choice([-1, 1], items, p=[0.25, 0.75])
    shares = np.minimum(strength * rng.uniform(0.5, 1.4, items), 0.9)
    common = (common - common.mean(axis=0)) / common.std(axis=0)
    return np.sqrt(shares) * common + np.sqrt(1 - shares) * rng.normal(size=(rows, items))


def _cut(rng: Generator, values: Floats, levels: int) -> Ints:
    shares = rng.dirichlet(np.full(levels, rng.choice([1.5, 4, 10]))).cumsum()[:-1]
    return np.searchsorted(np.quantile(values, np.clip(shares, 0.03, 0.97)), values)


def _with_echoes(rng: Generator, columns: list[Floats | Ints]) -> list[Floats | Ints]:
    """Some questions repeat another in other words, or are asked only after one answer to it."""
    categories = [column for column in columns if column.dtype.kind == "i"]
    for _ in range(int(rng.choice([0, 0, 0, 1, 1, 2, 3])) * (len(categories) > 2)):
        source, levels = categories[rng.integers(len(categories))], between(rng, 2, 5)
        other = rng.integers(levels, size=len(source))
        if rng.random() < 0.3:
            columns.append(np.where(source == source[0], levels, other))
        else:
            columns.append(np.where(rng.random(len(source)) < rng.uniform(0.7, 1), source % levels, other))
    return columns


def classes(rng: Generator) -> Answers:
    """Latent classes, which may have kin or parts, rare levels, idle columns, numbers, and traits within them."""
    items = int(log_uniform(rng, 3, 65))
    k = 1 if rng.random() < 0.1 else int(log_uniform(rng, 2, min(rng.choice([5, 8, 20]), 1.7 + items / 1.7)))
    labels, most_levels = _labels(rng, k), rng.choice([2, 2, 3, 4, 5, 8])
    contrast = log_uniform(rng, 0.7, 3.5) * max(1, (10 / items) ** 0.5)
    telling, rarity = (
        rng.choice([1, 1, 0.7, max(0.2, 8 / items) * 0.8]) if items > 7 else 1,
        rng.choice([0, 0.5, 1, 1.8]),
    )
    kin, kinship = rng.integers(1 + k // 2, size=k), rng.choice([0, 0, 0.7]) * (k > 3)
    within = _traits(rng, len(labels), items, 0.6) * rng.choice([0, 0, 0, 0.6, 1.2, 2])
    numbers = rng.choice([0, 0, 0, 0.25, 0.5])
    parts, detail = (
        4 * labels + rng.integers(between(rng, 2, 4), size=len(labels)),
        rng.choice([0, 0, 0, 0.35, 0.6]) * (1 < k < 6),
    )
    columns: list[Floats | Ints] = []
    for item in range(items):
        levels = between(rng, 2, most_levels)
        effects = rng.normal(size=(k, levels)) + kinship * rng.normal(size=(k, levels))[kin]
        if items < 8 or rng.random() < 0.3:  # each class has an answer of its own choice
            effects = (
                0.4 * effects
                + 1.3
                * np.eye(levels)[
                    rng.permutation(k * levels)[:k] % levels if k > 2 else rng.permutation(levels)[:k]
                ]
            )
        effects = contrast * (
            (rng.random() < telling) * effects[labels] + detail * rng.normal(size=(4 * k, levels))[parts]
        )
        if item > 2 and rng.random() < numbers:
            values = (
                rng.choice([0, 0.3, 0.6]) * effects[:, 0]
                + 0.6 * within[:, item]
                + rng.normal(size=len(labels))
            )
            columns.append(
                np.round(np.exp(0.5 * values) if rng.random() < 0.3 else values, rng.choice([0, 1, 3]))
            )
        else:
            odds = (
                effects
                + rarity * rng.normal(size=levels)
                + np.outer(within[:, item], rng.normal(size=levels)) / 1.4
            )
            columns.append((odds + rng.gumbel(size=odds.shape)).argmax(axis=1))
    return measured(_with_echoes(rng, columns), labels[None] + 1)


def traits(rng: Generator) -> Answers:
    """One population, whose answers depend on one another through traits that vary smoothly."""
    items, rows = int(log_uniform(rng, 5, 40)), int(log_uniform(rng, 60, 2500))
    values = _traits(rng, rows, items, rng.uniform(0.05, 0.3 if items < 9 else 0.55))
    most_levels, numbers = rng.choice([2, 2, 2, 3, 5]), rng.choice([0, 0, 0.3, 0.55])
    columns = [
        column if item > 2 and rng.random() < numbers else _cut(rng, column, between(rng, 2, most_levels))
        for item, column in enumerate(values.T)
    ]
    return measured(_with_echoes(rng, columns), np.ones((1, rows), np.int64))


def ratings(rng: Generator) -> Answers:
    """Items on one scale, from people who have traits, habits of answering, and perhaps segments."""
    items, top = int(log_uniform(rng, 4, 60)), rng.choice([3, 4, 5, 5, 5, 5, 6, 7, 7, 10])
    k = 1 if rng.random() < 0.4 else int(log_uniform(rng, 2, min(8, 2 + items / 2)))
    labels = _labels(rng, k)
    values = _traits(
        rng, len(labels), items, rng.uniform(0.1, 0.65) if k == 1 else rng.choice([0, 0.1, 0.3, 0.5])
    )
    if k > 1:
        centres = (
            rng.choice([-1.0, 1], (k, items)) * rng.uniform(0.6, 1.2, (k, items))
            if rng.random() < 0.5
            else rng.normal(size=(k, items))
        )
        centres *= rng.random(items) < rng.choice([1, 1, 0.6])
        least = min(np.linalg.norm(one - other) for i, one in enumerate(centres) for other in centres[:i])
        values += np.clip(centres * log_uniform(rng, 3.5, 11) / max(least, 1), -4, 4)[labels]
    values += rng.choice([0, 0, 0.3]) * rng.normal(size=(len(labels), 1))
    values *= rng.lognormal(0, rng.choice([0, 0, 0.2, 0.35]), (len(labels), 1))
    values = values / values.std() * rng.uniform(0.2, 0.42) + rng.normal(rng.uniform(0, 0.2), 0.1, items)
    others = [rng.normal(size=len(labels)).round(1) for _ in range(rng.choice([0, 0, 0, 1, 3]))]
    points = np.column_stack([np.clip(np.floor(top * (values + 0.5)), 0, top - 1), *others])
    groups = (
        np.maximum(np.arange(points.shape[1]) - items + 1, 0)
        if rng.random() < 0.7
        else np.arange(points.shape[1])
    )
    return Answers(points, labels[None] + 1, Layout(np.zeros(len(groups), bool), groups))


def coarsened(rng: Generator, points: Floats, labellings: Ints) -> Answers:
    """Some or all of a table's numbers, asked as categories."""
    share, most_levels = rng.choice([0.5, 0.7, 1, 1]), rng.choice([2, 3, 4, 6])
    columns = [
        _cut(rng, column, between(rng, 2, most_levels)) if item < 3 or rng.random() < share else column
        for item, column in enumerate(rng.permutation(points.T)[:60])
    ]
    return measured(_with_echoes(rng, columns), labellings)
