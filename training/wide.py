"""Simulated wide tables: pictures, series, cells and embedded texts, made roughly as real ones come about."""

import numpy as np
from numpy.random import Generator

from benchmarks.suites.parts import Labelled, labelled, unit_length
from training.mixtures import log_uniform, sizes
from whichk._arrays import Floats, Ints


def _class_sizes(rng: Generator, most: int) -> Ints:
    return sizes(rng, 1 if rng.random() < 0.08 else int(log_uniform(rng, 2, most)), 10)


def glyphs(rng: Generator) -> Labelled:
    """Pen strokes on 10 × 10 pixels. Some classes are alike, some have two forms, and every hand distorts them."""
    knots, slant, wobble = 5, log_uniform(rng, 0.05, 0.2), log_uniform(rng, 0.03, 0.09)
    along = np.maximum(1 - abs(np.linspace(0, knots - 1, 14)[:, None] - np.arange(knots)), 0)
    pixels, forms, clusters = np.linspace(-1.1, 1.1, 10), [], []
    for rows in _class_sizes(rng, 30):
        is_kin = len(forms) > 0 and rng.random() < 0.4
        forms.append(
            rng.choice(forms) + rng.normal(0, 0.25, (knots, 2))
            if is_kin
            else rng.uniform(-0.8, 0.8, (knots, 2))
        )
        other_form = rng.normal(0, 0.15, (knots, 2)) * (rng.random((rows, 1, 1)) < rng.choice([0, 0, 0.4]))
        paths = along @ (forms[-1] + other_form + rng.normal(0, wobble, (rows, knots, 2)))
        paths = paths @ (np.eye(2) + rng.normal(0, slant, (rows, 2, 2))) + rng.normal(
            0, slant / 3, (rows, 1, 2)
        )
        ink = np.exp(-np.square((paths[..., None] - pixels) / rng.lognormal(-1.5, 0.15, (rows, 1, 1, 1))))
        clusters.append(np.tanh(ink[:, :, 0].transpose(0, 2, 1) @ ink[:, :, 1]).reshape(rows, -1))
    return labelled(clusters)


def series(rng: Generator) -> Labelled:
    """A few bumps for each class, on a shape that all share, shifted and stretched in time; some in a cycle."""
    times, noise, warp = np.linspace(0, 1, 72), log_uniform(rng, 0.03, 0.6), log_uniform(rng, 0.005, 0.05)
    shared, is_cyclic, clusters = rng.random((3, rng.integers(4))), rng.random() < 0.25, []
    for rows in _class_sizes(rng, 20):
        places, widths, heights = np.c_[shared, rng.random((3, rng.integers(1, 4)))]
        shifts = rng.normal(0, warp, (rows, 1)) + rng.normal(0, warp / 2, (rows, len(places)))
        if is_cyclic:  # as of an object that is turned before the camera
            shifts = shifts / 10 + 0.15 * np.sin(rng.uniform(0, 2 * np.pi, (rows, 1)) + 6 * places)
        bumps = np.exp(-np.square((times - (places + shifts)[:, :, None]) / (0.03 + 0.12 * widths[:, None])))
        strengths = (4 * heights - 2 + np.sign(heights - 0.5)) * rng.lognormal(
            0, 0.03 if is_cyclic else 0.2, shifts.shape
        )
        clusters.append(rng.normal(np.einsum("rb,rbt->rt", strengths, bumps), noise / (1 + 3 * is_cyclic)))
    return labelled(clusters)


def cells(rng: Generator) -> Labelled:
    """Logged counts. Types descend from one another, and each has states of its own, beside those of all."""
    genes, effect, depth = 100, log_uniform(rng, 0.7, 2), log_uniform(rng, 100, 2000)

    def programmes(count: int) -> Floats:
        return rng.normal(size=(count, genes)) * (rng.random((count, genes)) < 0.15)

    types, common, clusters = [rng.normal(size=genes)], programmes(2) * rng.uniform(0, 0.6), []
    for rows in _class_sizes(rng, 20):
        types.append(rng.choice(types) + programmes(1)[0] * effect * rng.lognormal(0, 0.3))
        states = (
            (rng.beta(*rng.uniform(0.7, 3, 2), (rows, 2)) - 0.5)
            @ programmes(2)
            * rng.uniform(0, 1.5)
            * effect
        )
        rates = np.exp(
            types[-1] + states + rng.normal(size=(rows, 2)) @ common + rng.normal(0, 0.3, (rows, genes))
        )
        depths = depth * rng.lognormal(rng.normal(0, 0.3), 0.4, (rows, 1))
        counts = rng.poisson(depths * rates / rates.sum(axis=1, keepdims=True))
        clusters.append(np.log1p(depth * counts / (counts.sum(axis=1, keepdims=True) + 1)))
    return labelled(clusters)


def texts(rng: Generator) -> Labelled:
    """Sums of a few word vectors. A topic's common words make subtopics, and some texts stray from theirs."""
    columns, words, on_topic = 80, int(log_uniform(rng, 3, 14)), rng.uniform(0.4, 0.8)
    coherence, vocabulary, decay = (
        log_uniform(rng, 0.5, 1.3),
        int(log_uniform(rng, 15, 200)),
        rng.uniform(0.5, 1.1),
    )
    counts = _class_sizes(rng, rng.choice([12, 60]))
    fields = rng.normal(size=(len(counts) // 3 + 1, columns)) * rng.choice([0, 0.7])
    topics = (rng.normal(size=(len(counts), columns)) + rng.choice(fields, len(counts))) * rng.lognormal(
        0, 0.2, (len(counts), 1)
    )
    vectors = rng.normal(size=(len(counts) + 1, vocabulary, columns))
    vectors[:-1] += coherence * topics[:, None]
    odds, labels = np.arange(1, vocabulary + 1) ** -decay, np.repeat(np.arange(len(counts)), counts)
    luck, shape = rng.random((len(labels), words)), (len(labels), words)
    sources = np.where(luck < rng.beta(6 * on_topic, 6 - 6 * on_topic, (len(labels), 1)), labels[:, None], -1)
    sources = np.where(luck > 0.93, rng.integers(len(counts), size=shape), sources)
    points = vectors[sources, rng.choice(vocabulary, shape, p=odds / odds.sum())].sum(axis=1)
    # Subtopics and templates: tight groups within a topic, of very uneven sizes.
    kinds, strength = int(log_uniform(rng, 2, 25)), rng.uniform(0, 0.9) * np.sqrt(points.var(axis=0).mean())
    subtopics = rng.normal(size=(len(counts), kinds, columns)) * strength
    points += subtopics[labels, rng.choice(kinds, len(labels), p=rng.dirichlet(np.ones(kinds)))]
    return Labelled(unit_length(points + rng.normal(0, 0.4, points.shape)), labels[None] + 1)
