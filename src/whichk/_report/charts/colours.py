"""Colours that colour-blind readers can tell apart. Clusters also carry their numbers."""

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._report.evidence import Neighbour, Scatter

# Okabe and Ito (2008), with the two that are hardest on white paper last.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442")
INK, MUTED, FAINT, RULE = "#1c2430", "#596575", "#aab2bd", "#e3e7ec"
ACCENT = PALETTE[5]
# The ends of a blue to red scale from ColorBrewer's RdBu, light enough to carry dark text.
LOW, MIDDLE, HIGH = "#4393c3", "#ffffff", "#e0785c"


def centres(scatter: Scatter, labels: Ints, k: int) -> Floats:
    """Where each cluster's number goes: on its row nearest to its median, since a ring's middle is empty."""
    axes = [scatter.x.values, np.zeros(len(labels)) if scatter.y is None else scatter.y.values]
    plane, spots = np.column_stack(axes), np.full((k, 2), np.nan)
    spans = np.where(np.ptp(plane, axis=0) > 0, np.ptp(plane, axis=0), 1.0)
    for cluster in np.unique(labels[labels >= 0]):
        own = plane[labels == cluster]
        spots[cluster] = own[np.square((own - np.median(own, axis=0)) / spans).sum(axis=1).argmin()]
    return spots


def cluster_colours(scatter: Scatter, k: int) -> list[str]:
    """Where colours must repeat, a cluster takes the one whose nearest use is farthest away."""
    if k <= len(PALETTE):
        return list(PALETTE[:k])
    spots = np.nan_to_num(centres(scatter, scatter.labels, k))
    spots /= np.where(np.ptp(spots, axis=0) > 0, np.ptp(spots, axis=0), 1.0)
    nearest, chosen = np.full((k, len(PALETTE) - 2), np.inf), []
    for cluster in range(k):
        colour = int(nearest[cluster].argmax())
        nearest[:, colour] = np.minimum(nearest[:, colour], np.square(spots - spots[cluster]).sum(axis=1))
        chosen.append(PALETTE[colour])
    return chosen


def inherited_colours(neighbour: Neighbour, colours: list[str]) -> list[str]:
    """At another k, a cluster's colour goes to its main heir, so that only real changes catch the eye."""
    heirs, sources = neighbour.shared.argmax(axis=0), neighbour.shared.argmax(axis=1)
    kept = {new: colours[old] for new, old in enumerate(sources) if heirs[old] == new}
    spare = [colour for colour in PALETTE if colour not in colours] + list(PALETTE[::-1])
    others = [new for new in range(len(sources)) if new not in kept]
    kept |= {new: spare[position % len(spare)] for position, new in enumerate(others)}
    return [kept[new] for new in range(len(sources))]


def heat(rank: float) -> str:
    """From blue, below all other rows, to red, above them. Small differences stay nearly white."""
    strength = abs(2 * rank - 1) ** 1.5
    end, middle = (bytes.fromhex(colour[1:]) for colour in (HIGH if rank > 0.5 else LOW, MIDDLE))
    return "#" + bytes(round(m + (e - m) * min(strength, 1)) for m, e in zip(middle, end, strict=True)).hex()
