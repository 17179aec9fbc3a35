"""Where on the globe each cluster lies, and how large it is."""

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import rows_by_cluster
from whichk._preprocessing.recipe import EARTH_RADIUS
from whichk._report.evidence import WITHIN, ColumnUse, Site, Trait

COMPACT = 0.7  # of the radius of all rows: a cluster that is no smaller is not told by its place


def site_traits(
    north: ColumnUse, east: ColumnUse, degrees: Floats, labels: Ints, weights: Floats, k: int
) -> list[Trait | None]:
    """`degrees` are the rows' latitudes and longitudes."""
    known = np.isfinite(degrees).all(axis=1)
    (up, round_), labels, weights = np.radians(degrees[known].T), labels[known], weights[known]
    points = np.column_stack([np.cos(up) * np.cos(round_), np.cos(up) * np.sin(round_), np.sin(up)])

    def site(rows: Ints) -> Site:
        x, y, z = centre = weights[rows] @ points[rows]
        chords = np.linalg.norm(points[rows] - centre / (np.linalg.norm(centre) or 1.0), axis=1)
        chord = np.quantile(chords, WITHIN, weights=weights[rows], method="inverted_cdf")
        latitude, longitude = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).tolist()
        return Site(east, latitude, longitude, float(2 * EARTH_RADIUS * np.arcsin(min(chord / 2, 1.0))))

    sites = [site(rows) if len(rows) else None for rows in rows_by_cluster(labels, k)]
    widest = COMPACT * site(np.arange(len(labels))).radius if len(labels) else 0.0
    return [each and Trait(north, "around", is_slight=each.radius > widest, site=each) for each in sites]
