"""The default method's statistics, straight from their definitions."""

import numpy as np


def left_out_places(points, is_second, shrinkage):
    """Each row's prediction by a ridge regression of the centred group on all other centred rows."""
    centred, targets = points - points.mean(axis=0), is_second - is_second.mean()
    places = []
    for row in range(len(points)):
        others, theirs = np.delete(centred, row, axis=0), np.delete(targets, row)
        slope = np.linalg.solve(others.T @ others + shrinkage * np.eye(points.shape[1]), others.T @ theirs)
        places.append(centred[row] @ slope)
    return np.array(places)


def valley_score(places, low, high, widths, charge):
    """The best z-score of a window between `low` and `high` against the fullest ones on its two sides."""
    bins = np.floor((places - (low - (high - low) / 2)) / ((high - low) / 24))
    bins, best = bins[(bins >= 0) & (bins < 48)], -1.0
    for width in widths:
        counts = {start: np.sum((bins >= start) & (bins < start + width)) for start in range(-24, 72)}
        for start in (start for start in counts if 12 < start + width / 2 < 36):
            left = max(count for other, count in counts.items() if other + width <= start)
            right = max(count for other, count in counts.items() if other >= start + width)
            score = np.sqrt(2) * (np.sqrt(min(left, right) + 1) - np.sqrt(counts[start] + 1))
            best = max(best, score - charge * (np.sqrt(2 * np.log(24 / width)) - 1))
    return best
