"""Marks as SVG paths in a square that the page stretches to any shape. Words stay HTML, so never shrink."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._report.charts.marks import Area, Chart, Dots, Line

SIDE = 2000  # whole numbers are then finer than a pixel
DOT_LAYERS = 4  # dots in one path do not darken each other, so crowds need several


class Stroke(NamedTuple):
    style: str  # a class of the style sheet
    path: str
    colour: str
    width: float
    opacity: float


def strokes(chart: Chart) -> Iterator[Stroke]:
    for mark in chart.marks:
        match mark:
            case Dots(x, y, colour, size, opacity, square):
                dots = [f"M{point}h.1" for point in _points(chart, x, y) if point]
                for layer in range(min(DOT_LAYERS, len(dots))):
                    path = "".join(dots[layer::DOT_LAYERS])
                    yield Stroke("squares" if square else "dots", path, colour, size, opacity)
            case Line(x, y, colour, width, dashed):
                yield Stroke("dashes" if dashed else "line", _joined(_points(chart, x, y)), colour, width, 1)
            case Area(x, y, colour, opacity):
                yield Stroke("area", _joined(_points(chart, x, y)), colour, 0, opacity)


def _points(chart: Chart, x: Floats, y: Floats) -> list[str]:
    """ "" stands for a missing point."""
    across, down = np.rint(SIDE * chart.x.share(x)), np.rint(SIDE * (1 - chart.y.share(y)))
    return [
        f"{a:.0f} {d:.0f}" if a == a and d == d else ""
        for a, d in zip(across.tolist(), down.tolist(), strict=True)
    ]


def _joined(points: list[str]) -> str:
    return "".join(
        f"{'L' if before else 'M'}{point}"
        for before, point in zip(["", *points], points, strict=False)
        if point
    )
