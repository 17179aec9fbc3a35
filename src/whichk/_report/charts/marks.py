"""What a chart is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._report.wording import number

MARGIN = 0.05
TICKS = 5  # at most so many steps: more do not fit on a phone


class Dots(NamedTuple):
    x: Floats
    y: Floats
    colour: str
    size: float  # the diameter in pixels
    opacity: float = 1.0
    square: bool = False


class Line(NamedTuple):
    x: Floats  # NaN lifts the pen
    y: Floats
    colour: str
    width: float = 1.5
    dashed: bool = False


class Area(NamedTuple):
    x: Floats  # the corners of a polygon
    y: Floats
    colour: str
    opacity: float = 1.0


class Tag(NamedTuple):
    """A few characters in an outlined box, centred on a point."""

    x: float
    y: float
    text: str
    colour: str
    small: bool = False


Mark = Dots | Line | Area | Tag
Tick = tuple[float, str]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    knee: float | None = None  # the scale is arcsinh(value / knee): linear near 0 and logarithmic beyond

    def share(self, values: Floats | float) -> Floats:
        """How far along the axis the values lie, from 0 to 1."""
        low, high, at = (_bent(each, self.knee) for each in (self.low, self.high, values))
        return (at - low) / (high - low)


class Key(NamedTuple):
    colour: str
    text: str
    shape: Literal["dot", "square", "dash", "bar"] = "dot"


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    caption: str = ""
    keys: Sequence[Key] = ()
    names: Sequence[Key] = ()  # of the clusters that it shows
    aspect: float | None = None  # of a map: its height over its width


def axis_over(title: str, values: Floats, *, whole: bool = False, from_zero: bool = False) -> Axis:
    """A linear axis around the finite values, with round ticks."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    low = 0.0 if from_zero else low
    margin = MARGIN * (high - low) if high - low > 1e-12 * abs(high) else max(0.5, 0.01 * abs(high))
    low, high = low if from_zero else low - margin, high + margin
    power = 10.0 ** math.floor(math.log10((high - low) / TICKS))
    step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= TICKS + 1)
    step = max(step, 1.0) if whole else step
    ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(title, low, high, [(tick, number(tick, step)) for tick in ticks])


def log_axis_over(title: str, values: Floats) -> Axis:
    """For skewed values that may be 0; linear if they span too little for powers of ten to mark them."""
    positive = values[values > 0]
    knee = float(np.quantile(positive, 0.1)) if len(positive) else math.inf
    if values.max() < 30 * knee:
        return axis_over(title, values)
    ends = _bent(np.array([values.min(), values.max()]), knee)
    low, high = (knee * np.sinh(ends + MARGIN * np.ptp(ends) * np.array([-1, 1]))).tolist()
    powers = range(math.ceil(math.log10(max(knee, low))), math.floor(math.log10(high)) + 1)
    ticks = [0.0] * (low < 0) + [10.0**power for power in powers[:: math.ceil(len(powers) / TICKS)]]
    return Axis(f"{title}, log scale", low, high, [(tick, number(tick)) for tick in ticks], knee)


def bars(edges: Floats, bottom: Floats, top: Floats, colour: str) -> Area:
    """A histogram's outline."""
    x = np.repeat(edges, 2)[1:-1]
    return Area(np.r_[x, x[::-1]], np.r_[np.repeat(top, 2), np.repeat(bottom, 2)[::-1]], colour)


def upright(x: float, axis: Axis, colour: str) -> Line:
    return Line(np.array([x, x]), np.array([axis.low, axis.high]), colour, 1.2, dashed=True)


def _bent(values: Floats | float, knee: float | None) -> Floats:
    return np.asarray(values, dtype=np.float64) if knee is None else np.arcsinh(np.divide(values, knee))
