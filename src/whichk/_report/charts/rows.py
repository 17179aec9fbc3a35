"""Charts with a dot for each row: the clusters, and SAFCM's seeding."""

import math
from dataclasses import replace

import numpy as np

from whichk._arrays import Bools, Floats, Ints
from whichk._decision import DensityMap
from whichk._report.charts import maps
from whichk._report.charts.colours import ACCENT, FAINT, PALETTE, centres
from whichk._report.charts.marks import Axis, Chart, Dots, Key, Mark, Tag, axis_over, bars, log_axis_over
from whichk._report.evidence import Coordinate, Evidence, Scatter
from whichk._report.sentences import noun
from whichk._report.wording import amount, counted, number, titled

FAR = 1.0  # an outlier more than this many ranges beyond the clusters would squash them, so is left off
LARGE_CLUSTER = 20  # rows
BINS_PER_CLUSTER = 10
FEW_TAGS, MAX_TAGS = 12, 120
CAPTIONS = {
    "columns": "",
    "places": "",
    "neighbours": "No flat view shows all these clusters, so this is a map (t-SNE) that keeps similar rows "
    "together. Its distances, and the clusters' sizes on it, mean little.",
    "widest": "The two directions in which the rows differ most.",
    "separating": "The two directions that best separate the clusters; sd is the spread within one.",
    "unfolded": "No flat view shows all these clusters, so they are moved apart, but no further than they "
    "are in all the columns. Distances between them are not to scale.",
}


def clusters_chart(evidence: Evidence, scatter: Scatter, labels: Ints, colours: list[str]) -> Chart:
    """`labels` are the answer's, or those at another k."""
    title = counted(len(colours), noun(evidence)) if len(colours) > 1 else "One group"
    if scatter.y is None:
        return histogram(title, evidence, scatter, labels, colours)
    x, y, inside = _axes(scatter)
    size, opacity = _dot(len(labels))
    across, up = scatter.x.values, scatter.y.values
    stray = (labels < 0) & inside
    marks: list[Mark] = [Dots(across[stray], up[stray], FAINT, size, square=True)] if stray.any() else []
    painted = np.array([*colours, ""])[labels]
    for colour in dict.fromkeys(colours):
        own = (painted == colour) & inside
        marks.append(Dots(across[own], up[own], colour, size, opacity))
    if 1 < len(colours) <= MAX_TAGS:
        spots = centres(scatter, labels, len(colours)).tolist()
        marks += [
            Tag(spots[c][0], spots[c][1], str(c), colours[c], len(colours) > FEW_TAGS)
            for c in np.unique(labels[labels >= 0])
        ]
    keys = [Key(FAINT, "in no cluster", "square")] if stray.any() else []
    caption = _caption(evidence, scatter, inside)
    if scatter.view == "places" and (east := scatter.x.column) and (north := scatter.y.column):
        x, y, aspect, bar, scale = maps.frame(across[inside], up[inside], (east, north))
        return Chart(title, x, y, marks + bar, f"{scale} {caption}".strip(), keys, aspect=aspect)
    return Chart(title, x, y, marks, caption, keys)


def histogram(title: str, evidence: Evidence, scatter: Scatter, labels: Ints, colours: list[str]) -> Chart:
    """The rows along the scatter's first axis, stacked by cluster."""
    inside = _near(scatter.x, scatter.labels)
    values, own = scatter.x.values[inside], labels[inside]
    x = _axis(scatter.x, 1, inside)
    edges = _edges(values, x, len(colours))
    marks: list[Mark] = []
    tags: list[Mark] = []
    top = np.zeros(len(edges) - 1)
    for cluster, colour in [*enumerate(colours), (-1, FAINT)]:
        counts = np.histogram(values[own == cluster], edges)[0]
        if counts.any():
            marks.append(bars(edges, top, top + counts, colour))
            if cluster >= 0 and 1 < len(colours) <= MAX_TAGS:
                peak = counts.argmax()
                middle, height = edges[peak : peak + 2].mean(), top[peak] + counts[peak] / 2
                tags.append(Tag(middle, height, str(cluster), colour, len(colours) > FEW_TAGS))
            top = top + counts
    x = replace(x, low=min(x.low, edges[0]), high=max(x.high, edges[-1]))
    y = axis_over("rows", top, whole=True, from_zero=True)
    keys = [Key(FAINT, "in no cluster", "square")] if (own < 0).any() else []
    return Chart(title, x, y, marks + tags, _caption(evidence, scatter, inside), keys)


def cores_chart(evidence: Evidence, scatter: Scatter, density: DensityMap) -> Chart:
    x, y, inside = _axes(scatter)
    up = density.density if scatter.y is None else scatter.y.values
    if scatter.y is None:
        y = axis_over("density (rows within the cutoff)", up, from_zero=True)
    seeded = slice(len(density.density))  # rows of missed clusters come last, and had no part in it
    marks, keys = _seeding(scatter.x.values[seeded], up[seeded], density, inside[seeded], evidence.k)
    caption = "SAFCM starts from the cores, in this order. " + _caption(evidence, scatter, inside)
    return Chart("Cores and border points", x, y, marks, caption.strip(), keys)


def decision_graph(evidence: Evidence, density: DensityMap) -> Chart:
    distances = density.distance_to_denser
    finite = np.isfinite(distances)
    up = np.where(finite, distances, distances[finite].max(initial=density.cutoff))
    marks, keys = _seeding(density.density, up, density, np.ones(len(up), dtype=bool), evidence.k)
    x = axis_over(f"density (rows within the cutoff, {number(density.cutoff)})", density.density)
    y = axis_over("distance to a denser row", up)
    return Chart(
        "Decision graph", x, y, marks, "A good core is dense and far from any denser row: top right.", keys
    )


def _seeding(
    x: Floats, y: Floats, density: DensityMap, inside: Bools, k: int
) -> tuple[list[Mark], list[Key]]:
    size, opacity = _dot(len(x))
    border, dense, cores = density.is_border & inside, ~density.is_border & inside, density.cores
    marks: list[Mark] = [
        Dots(x[border], y[border], FAINT, size, opacity, square=True),
        Dots(x[dense], y[dense], PALETTE[4], size, opacity),
        Dots(x[cores], y[cores], ACCENT, 8),
    ]
    marks += [
        Tag(x[core], y[core], f"#{order + 1}", ACCENT) for order, core in enumerate(cores[: min(k, FEW_TAGS)])
    ]
    return marks, [Key(ACCENT, "core"), Key(PALETTE[4], "dense row"), Key(FAINT, "border point", "square")]


def _dot(n_rows: int) -> tuple[float, float]:
    return (6.5, 0.8) if n_rows <= 400 else (5.0, 0.65) if n_rows <= 1500 else (3.5, 0.55)


def _near(coordinate: Coordinate, labels: Ints) -> Bools:
    values, placed = coordinate.values, np.flatnonzero(labels >= 0)
    order = placed[np.argsort(values[placed])]
    # In a projection, the outermost row of a large cluster may be a stray too.
    spare = (np.bincount(labels[placed]) >= LARGE_CLUSTER)[labels[order[[0, -1]]]] & (
        coordinate.column is None
    )
    low, high = values[order[int(spare[0])]], values[order[-1 - int(spare[1])]]
    near: Bools = (values >= low - FAR * (high - low)) & (values <= high + FAR * (high - low))
    return near


def _axes(scatter: Scatter) -> tuple[Axis, Axis, Bools]:
    second = scatter.y or scatter.x
    inside = _near(scatter.x, scatter.labels) & _near(second, scatter.labels)
    x, y = _axis(scatter.x, 1, inside), _axis(second, 2, inside)
    if scatter.view == "neighbours":
        return Axis("", x.low, x.high), Axis("", y.low, y.high), inside
    return x, y, inside


def _axis(coordinate: Coordinate, position: int, inside: Bools) -> Axis:
    values, column = coordinate.values[inside], coordinate.column
    if column is not None and column.cycle:
        axis = axis_over(column.label, values)
        return replace(axis, ticks=[(tick, amount(tick, column)) for tick, _ in axis.ticks])
    if column is not None:
        return (log_axis_over if coordinate.logged else axis_over)(titled(column), values)
    follows = ", ".join(f"{'higher' if rises > 0 else 'lower'} {by}" for by, rises in coordinate.follows)
    return axis_over(f"direction {position} (sd): {follows or 'a mix of many columns'}", values)


def _edges(values: Floats, axis: Axis, k: int) -> Floats:
    """Bins hold a whole number of the steps between rounded values, which would otherwise draw a comb."""
    count = int(
        np.clip(max(np.sqrt(len(values)), BINS_PER_CLUSTER * k), 10, max(60, min(BINS_PER_CLUSTER * k, 300)))
    )
    if axis.knee:
        low, high = math.asinh(axis.low / axis.knee), math.asinh(axis.high / axis.knee)
        return axis.knee * np.sinh(np.linspace(low, high, count))
    distinct = np.unique(values)
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else axis.high - axis.low
    width = step * max(1, round((distinct[-1] - distinct[0]) / count / step))
    bins = int((distinct[-1] - distinct[0] + step / 2) // width) + 1
    edges: Floats = distinct[0] - step / 2 + width * np.arange(bins + 1)
    return edges


def _caption(evidence: Evidence, scatter: Scatter, inside: Bools) -> str:
    said = [CAPTIONS[scatter.view]]
    if len(inside) < evidence.rows - evidence.unmeasured.total:
        said.append(f"{len(inside):,} of the {evidence.rows:,} rows are drawn.")
    if far := int((~inside).sum()):
        said.append(f"{counted(far, 'far row')} {'is' if far == 1 else 'are'} off the chart.")
    return " ".join(said).strip()
