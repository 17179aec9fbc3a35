"""Columns that come round: hours of the day, and places on the globe."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from whichk._arrays import Floats
from whichk._io.chunk import CellFormat
from whichk._io.detection import NUMBER_SHARE, Detected
from whichk._io.notation import CLOCK_FORMAT, DEGREES, written_degrees
from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.profile import ColumnProfile

_BINS, _SMOOTHING = 96, 24  # of a whole turn; an hour smooths a day
# A flat map will do if its scale varies by less than this from south to north.
_FLAT_STRETCH = 1.25
_NORTH, _EAST = "°N", "°E"


def as_degrees(column: pl.Series, detected: Detected) -> Detected:
    """Its cells may be like 1.20° N. Newtons and watts have the letters too, but no degree sign or such a name."""
    first = column.drop_nulls().head(20).to_list() if column.dtype == pl.String else []
    marked = [found[0] for cell in first if (found := re.match(DEGREES, cell.strip().replace(",", ".")))]
    text, words = " ".join(marked).upper(), set(says.words_of(column.name))
    is_north, is_east = bool(re.search("[NS]", text)), bool(re.search(r"W|(?<!D)E", text))
    is_named = bool(words & (says.LATITUDE | says.LONGITUDE))
    if not (re.search("[°º˚]", text) or is_named) or not (is_north != is_east or (is_named and "'" in text)):
        return detected
    if written_degrees(column).count() < NUMBER_SHARE * column.count():
        return detected
    return Detected(
        CellFormat("number", unit=_NORTH if is_north else _EAST if is_east else "°", compass=True)
    )


def find_places(profiles: dict[int, ColumnProfile]) -> list[tuple[int, int]]:
    """Latitudes with their longitudes, such as pickup_lat and pickup_lon."""

    def named(words: frozenset[str], unit: str, low: float, high: float) -> dict[tuple[str, ...], int]:
        return {
            tuple(word for word in p.words if word not in words) if words & set(p.words) else (): j
            for j, p in profiles.items()
            if (words & set(p.words) or p.detected.format.unit == unit) and low <= p.low and p.high <= high
        }

    north, east = named(says.LATITUDE, _NORTH, -90, 90), named(says.LONGITUDE, _EAST, -180, 360)
    return [(j, east[rest]) for rest, j in north.items() if rest in east]


def parallel_of(latitudes: Floats) -> float | None:
    """The latitude at which a flat map of these places is true; None if they need the sphere."""
    low, high = np.quantile(latitudes, [0.01, 0.99])
    nearest, furthest = np.cos(np.radians([np.clip(0, low, high), max(-low, high)]))
    return float(low + high) / 2 if nearest < _FLAT_STRETCH * furthest else None


def day_length(p: ColumnProfile, values: Floats) -> float:
    """In the column's own unit, if it is a time of day; otherwise 0."""
    is_clock = p.detected.format.date_format == CLOCK_FORMAT
    is_hour = says.HOUR.intersection(p.words) and set(p.words) <= says.HOUR | says.TIME_OF
    length = 1440 if is_clock else 24 if is_hour else 0
    return length if len(values) and values.min() >= 0 and length / 2 < values.max() <= length else 0


def unrolled(written: CellFormat, values: Floats, period: float) -> CellFormat:
    """The circle is cut where the rows are thinnest, so that 23:00 and 01:00 can be neighbours on a line."""
    angles = np.arange(_BINS) * period / _BINS
    counts = np.bincount((values % period * _BINS / period).astype(int) % _BINS, minlength=_BINS)
    nearness = np.cos(2 * np.pi * (angles - angles[:, None]) / period) - 1
    cut = (
        float(angles[(np.exp(nearness * (_SMOOTHING / 2 / np.pi) ** 2) @ counts).argmin()])
        + period / _BINS / 2
    )
    # Most rows keep the numbers that they have.
    start = cut + period * ((float(np.median(values)) - cut) // period)
    return replace(written, cycle=(start, period))
