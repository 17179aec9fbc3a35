"""The frame of a map of places: its axes, in true proportion, and its scale bar."""

import math

import numpy as np

from whichk._arrays import Floats
from whichk._preprocessing.recipe import EARTH_RADIUS
from whichk._report.charts.colours import INK
from whichk._report.charts.marks import Axis, Line, Mark, Tag, axis_over
from whichk._report.evidence import ColumnUse
from whichk._report.wording import degrees, number

FLATTEST, TALLEST = 0.5, 0.8  # the height of a map over its width
ROOM = 1.25  # times the places' span, which leaves a margin for the scale bar
LEAST_SPAN, LAST_PARALLEL = 1e-4, 80  # degrees
UNEVEN = 1.1  # a scale that varies more from south to north holds only at one latitude


def frame(
    east: Floats, north: Floats, columns: tuple[ColumnUse, ColumnUse]
) -> tuple[Axis, Axis, float, list[Mark], str]:
    """The axes, the height over the width, the scale bar and a caption. The projection is equirectangular."""
    middle, parallel = (east.min() + east.max()) / 2, (north.min() + north.max()) / 2
    cosines = np.cos(np.radians(np.clip([parallel, north.min(), north.max()], -LAST_PARALLEL, LAST_PARALLEL)))
    width, height = (ROOM * max(span, LEAST_SPAN) for span in (np.ptp(east) * cosines[0], np.ptp(north)))
    aspect = float(np.clip(height / width, FLATTEST, TALLEST))
    width = max(width, height / aspect)
    x = _axis(columns[0], middle, width / cosines[0], math.inf)
    y = _axis(columns[1], parallel, width * aspect, 90)
    longest = EARTH_RADIUS * math.radians(width) / 4
    power = 10 ** math.floor(math.log10(longest))
    km = next(power * m for m in (5, 2, 1) if power * m <= longest)
    ends = x.low + (x.high - x.low) * (0.04 + np.array([0, km / longest / 4]))
    bar, label = (y.low + share * (y.high - y.low) for share in (0.025, 0.075))
    marks: list[Mark] = [
        Line(ends, np.full(2, bar), INK, 2.5),
        Tag(ends.mean(), label, f"{number(km)} km", INK, True),
    ]
    is_uneven = cosines.max() > UNEVEN * cosines.min()
    return x, y, aspect, marks, f"The scale holds at {degrees(parallel, 'NS', 0)}." * bool(is_uneven)


def _axis(column: ColumnUse, middle: float, span: float, limit: float) -> Axis:
    low, high = middle - span / 2, middle + span / 2
    ticks = [tick for tick, _ in axis_over("", np.array([low, high])).ticks]
    if span > 150:  # round numbers of degrees
        ticks = list(range(-720, 720, 90 if span > 270 else 60 if limit > 90 else 30))
    shown = [tick for tick in ticks if low <= tick <= high and abs(tick) <= limit]
    return Axis(column.label, low, high, [(tick, degrees(tick, column.compass, 6)) for tick in shown])
