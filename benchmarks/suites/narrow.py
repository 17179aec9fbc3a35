"""For training: sets at the edge of what can be found."""

import numpy as np
from numpy.random import Generator

from benchmarks.suites.parts import Kind, Labelled, background, between, blob, labelled, spaced
from benchmarks.suites.shapes import blobs_in_noise


def faint_pair(rng: Generator) -> Labelled:
    centres = spaced(rng, 2, between(rng, 2, 8), 2.7)
    return labelled(blob(rng, between(rng, 100, 250), centre) for centre in centres)


def three_rows_each(rng: Generator) -> Labelled:
    return labelled(blob(rng, 3, centre) for centre in spaced(rng, between(rng, 2, 3), 2, 100))


def strong_skew(rng: Generator) -> Labelled:
    centres = spaced(rng, between(rng, 3, 6), between(rng, 3, 8), 6)
    points, labels = labelled(blob(rng, between(rng, 50, 100), centre) for centre in centres)
    return Labelled(np.exp(points * rng.uniform(0.7, 1)), labels)


def wide_noise(rng: Generator) -> Labelled:
    centres = spaced(rng, between(rng, 3, 6), between(rng, 4, 8), 9)
    blobs = [blob(rng, between(rng, 100, 180), centre) for centre in centres]
    return labelled(blobs, background(rng, blobs, rng.uniform(0.15, 0.3)))


def wide_overlap(rng: Generator) -> Labelled:
    count = between(rng, 8, 14)
    return labelled(blob(rng, between(rng, 60, 100), at) for at in rng.uniform(3.3, 3.8) * np.eye(count, 40))


KINDS = [
    Kind("narrow", draw, 12)
    for draw in (faint_pair, three_rows_each, strong_skew, blobs_in_noise, wide_noise, wide_overlap)
]
