"""Two axes on which many columns' clusters can be seen."""

from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from whichk._arrays import Bools, Floats, Ints
from whichk._labelling.tally import ratio
from whichk._rows.axes import leading_space, principal_axes

# Components are chosen without the labels: among hundreds of columns, any labels can be made to look apart.
COMPONENTS = 48
RIDGE = 10.0  # times columns over rows, in within-cluster variances: steadies small tables
CLEAR_GAP = 7.0  # standard deviations between two centres, at which their dots no longer touch
HIDDEN = 0.5  # a pair is hidden if the plane shows less than this share of its gap
UNFOLD_STEPS, UNFOLD_CLUSTERS = 150, 200
JITTER = 0.03  # of an axis's spread
MAPPED_CLUSTERS, MAPPED_COLUMNS = (
    7,
    11,
)  # from so many of both on, a map of neighbours does what a plane cannot
MAP_STEPS = 400  # of t-SNE, whose first 250 gather the groups; later ones mostly widen the gaps

View = Literal["widest", "separating", "unfolded", "neighbours"]


def may_be_mapped(k: int, n_columns: int) -> bool:
    return k >= MAPPED_CLUSTERS and n_columns >= MAPPED_COLUMNS


def project(space: Floats, labels: Ints, separate: bool) -> tuple[Floats, View]:
    """Rows × 2, in standard deviations. Outliers are drawn, but have no say in the axes."""
    placed = labels >= 0
    scores = _components(space, placed)
    view: View = "widest"
    if separate and labels.max() > 0:
        plane, view = _separating(scores, labels, placed)
    else:
        plane = scores[:, :2] / (scores[placed, 0].std() or 1.0)
    if len(np.unique(plane[:, 0])) < len(plane) / 2:  # equal rows would hide each other
        plane = plane + np.random.default_rng(0).normal(size=plane.shape) * JITTER * (plane.std() or 1.0)
    return plane, view


def _components(space: Floats, placed: Bools) -> Floats:
    """Principal component scores, two at least; for wide rows, by subspace iteration."""
    centred = space - space[placed].mean(axis=0)
    centred /= np.abs(centred[placed]).max() or 1.0
    if centred.shape[1] > 2 * COMPONENTS:
        centred = centred @ leading_space(centred[placed], COMPONENTS)
    scores = centred @ principal_axes(centred[placed], COMPONENTS)[1]
    return np.pad(scores, ((0, 0), (0, max(0, 2 - scores.shape[1]))))


def _separating(scores: Floats, labels: Ints, placed: Bools) -> tuple[Floats, View]:
    """Fisher's discriminants; where the centres span less than a plane, the rows' spread fills it."""
    own, rows = labels[placed], scores[placed]
    sums = np.zeros((own.max() + 1, rows.shape[1]))
    np.add.at(sums, own, rows)
    sizes = np.bincount(own)
    centres = ratio(sums, sizes[:, None])
    residuals = rows - centres[own]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(rows))
    ridge = min(RIDGE * rows.shape[1] / len(rows), 1.0) * variances.mean() + 1e-4 * rows.var(axis=0).mean()
    whitening = axes / np.sqrt(np.maximum(variances, 0) + (ridge or 1.0))
    white, centres = scores @ whitening, centres @ whitening
    # Half a variance of the original spread: shapes around one centre are then seen from their widest side.
    spread = whitening.T @ (rows.T @ rows) @ whitening
    pull = np.cov(centres[sizes > 0].T, bias=True) + 0.5 * spread / (np.trace(spread) or 1.0)
    directions = np.linalg.eigh(pull)[1][:, ::-1][:, :2]
    plane, flat = white @ directions, centres @ directions
    wanted = np.minimum(_gaps(centres), CLEAR_GAP)
    is_hiding = (_gaps(flat) < HIDDEN * wanted - 1).any()
    if is_hiding and may_be_mapped(len(centres), scores.shape[1]):
        return _neighbour_map(scores, len(centres)), "neighbours"
    if not is_hiding or len(centres) > UNFOLD_CLUSTERS:
        return plane, "separating"
    shifts = np.vstack([_pushed_apart(flat, wanted) - flat, np.zeros(2)])  # the last is for label -1
    return plane + shifts[labels], "unfolded"


def _neighbour_map(scores: Floats, k: int) -> Floats:
    """t-SNE, which is told no labels. A row's neighbourhood must not outgrow its cluster."""
    from sklearn.manifold import TSNE

    perplexity = float(np.clip(len(scores) / k / 2, 2, 30))
    mapper = TSNE(perplexity=perplexity, max_iter=MAP_STEPS, angle=0.8, random_state=0)
    with threadpool_limits(1, "openmp"):  # on a busy machine its threads spin, and take thirty times as long
        return np.asarray(mapper.fit_transform(scores), float)


def _gaps(centres: Floats) -> Floats:
    return np.array([np.linalg.norm(centres - centre, axis=1) for centre in centres])


def _pushed_apart(flat: Floats, wanted: Floats) -> Floats:
    """Centres move until they are as far apart as in all the columns, so true overlaps remain."""
    spots = flat[:, 0] + 1j * flat[:, 1] + 1e-3 * np.exp(1j * np.arange(len(flat)))
    for _ in range(UNFOLD_STEPS):
        steps = spots[:, None] - spots
        gaps = np.abs(steps)
        spots = spots + 0.25 * (steps * ratio(np.maximum(wanted - gaps, 0), gaps)).sum(axis=1)
    return np.column_stack([spots.real, spots.imag])
