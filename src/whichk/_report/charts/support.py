"""Charts of the evidence for k: a criterion's curve, a valley, silhouettes, and how clusters split."""

import numpy as np

from whichk._arrays import Floats
from whichk._decision import Border
from whichk._report import sentences
from whichk._report.charts.colours import ACCENT, FAINT, INK, MUTED, PALETTE
from whichk._report.charts.marks import (
    Area,
    Axis,
    Chart,
    Dots,
    Key,
    Line,
    Mark,
    Tag,
    axis_over,
    bars,
    upright,
)
from whichk._report.evidence import Evidence, Splits
from whichk._report.wording import printable

EVERY_K = 12  # up to so many values of k each has a tick
ROWS_PER_BIN = 6  # with fewer, chance makes more valleys than the data do
SILHOUETTE_STEPS, NAMED_BANDS = 1_500, 16
FAINTEST_FLOW = 0.01  # of the rows that are followed
NODE_WIDTH, BAND_GAP = 0.07, 0.25


def curve_chart(evidence: Evidence, criterion: str) -> Chart:
    curve = evidence.criteria[criterion]
    ks = np.array(sorted(curve.scores), dtype=np.float64)
    scores, errors = (np.array([of.get(int(k), np.nan) for k in ks]) for of in (curve.scores, curve.errors))
    scores, errors = (np.where(np.isfinite(values), values, np.nan) for values in (scores, errors))
    x = axis_over("number of clusters, k", np.append(ks, curve.k or np.nan), whole=True)
    if len(ks) <= EVERY_K:
        x = Axis(
            x.title,
            x.low,
            x.high,
            [(k, f"{k:.0f}") for k in sorted({*ks.tolist(), curve.k or ks[0]})] if len(ks) else (),
        )
    y = axis_over(printable(curve.quantity or criterion), np.r_[scores, scores - errors, scores + errors])
    marks: list[Mark] = [
        Line(ks, scores, PALETTE[0]),
        Dots(ks, scores, PALETTE[0], 5 if len(ks) <= 40 else 3),
    ]
    keys = []
    if np.isfinite(errors).any():
        ends = np.column_stack([scores - errors, scores + errors, np.full(len(ks), np.nan)])
        marks.insert(0, Line(np.repeat(ks, 3), ends.ravel(), MUTED, 1.2))
        keys.append(Key(MUTED, "± 1 standard error", "bar"))
    if curve.k is not None:
        marks += [upright(curve.k, y, ACCENT), Dots(ks[ks == curve.k], scores[ks == curve.k], ACCENT, 10)]
        keys.insert(0, Key(ACCENT, f"its choice, {curve.k}"))
    title = sentences.choice(criterion, evidence)
    return Chart(title, x, y, marks, sentences.how_it_chose(criterion, evidence), keys)


def valley_chart(border: Border, colours: list[str]) -> Chart:
    pair = sorted((border.first, border.second))
    pooled = 2 if border.counts.sum() < ROWS_PER_BIN * border.counts.shape[1] else 1
    starts = np.arange(0, border.counts.shape[1], pooled)
    edges = np.append(border.edges[starts], border.edges[-1])
    first, second = np.add.reduceat(border.counts, starts, axis=1)
    total, middles = first + second, (edges[:-1] + edges[1:]) / 2
    y = axis_over("rows", total, whole=True, from_zero=True)
    ticks = [
        (float(np.average(middles, weights=counts)), f"cluster {cluster}")
        for cluster, counts in ((border.first, first), (border.second, second))
        if counts.any()
    ]
    x = Axis("position between the two clusters", float(edges[0]), float(edges[-1]), ticks)
    marks: list[Mark] = [
        bars(edges, np.zeros(len(total)), first, colours[border.first]),
        bars(edges, first, total, colours[border.second] if len({colours[c] for c in pair}) > 1 else MUTED),
        upright(border.cut, y, INK),
    ]
    title = f"Clusters {pair[0]} and {pair[1]} {'stand apart' if border.apart else 'overlap'}"
    dip = "is deep enough" if border.apart else "is too slight, or the rows are too few,"
    caption = f"The dip between them {dip} to show a clear gap."
    return Chart(title, x, y, marks, caption, [Key(INK, "border", "dash")])


def silhouettes_chart(widths: list[Floats], colours: list[str], kind: str) -> Chart:
    everything = np.concatenate(widths)
    gap, mean = 0.1 * len(everything) / len(widths), float(everything.mean())
    marks: list[Mark] = []
    ticks, top = [], 0.0
    for cluster, own in enumerate(widths):
        if len(own):
            kept = np.unique(
                np.linspace(0, len(own) - 1, max(2, SILHOUETTE_STEPS * len(own) // len(everything))).astype(
                    int
                )
            )
            band = bars(top - np.append(kept, len(own)), np.zeros(len(kept)), own[kept], colours[cluster])
            marks.append(band._replace(x=band.y, y=band.x))
            ticks.append((top - len(own) / 2, str(cluster)))
            top -= len(own) + gap
    x = axis_over("silhouette width", np.array([min(everything.min(), 0.0), 1.0]))
    y = Axis(f"rows, by {kind}", top, gap, spaced(ticks, -top / NAMED_BANDS))
    caption = (
        f"Near 1, a row is much closer to its own {kind} than to the next; below 0, it is closer to the "
        "next. Curved clusters score low however distinct."
    )
    return Chart(
        "Silhouettes", x, y, [*marks, upright(mean, y, INK)], caption, [Key(INK, f"mean, {mean:.2f}", "dash")]
    )


def spaced(ticks: list[tuple[float, str]], room: float) -> list[tuple[float, str]]:
    kept = ticks[:1]
    for tick in ticks[1:]:
        if abs(tick[0] - kept[-1][0]) >= room:
            kept.append(tick)
    return kept


def splits_chart(splits: Splits, colours: dict[int, list[str]], answer: int) -> Chart:
    """Each k is a stack of bands, as tall as the clusters are large; ribbons carry rows to the next k."""
    flows = splits.flows
    sizes = [flows[0].sum(axis=1), *(flow.sum(axis=0) for flow in flows)]
    for level, flow in enumerate(flows):
        sizes[level] = np.maximum(sizes[level], flow.sum(axis=1))
    whole = max(float(size.sum()) for size in sizes) or 1.0
    tops = [_stacked(sizes[0], np.arange(len(sizes[0]), dtype=np.float64), whole)]
    for flow, size in zip(flows, sizes[1:], strict=True):
        tops.append(_stacked(size, -(tops[-1] @ flow) / np.maximum(flow.sum(axis=0), 1e-300), whole))
    marks: list[Mark] = []
    for level, flow in enumerate(flows):
        paints = colours.get(splits.ks[level + 1], [FAINT])
        marks += _ribbons(level, flow, tops[level], tops[level + 1], paints, FAINTEST_FLOW * whole)
    for level, (k, size, top) in enumerate(zip(splits.ks, sizes, tops, strict=True)):
        across = level + NODE_WIDTH * np.array([-1, 1, 1, -1])
        for cluster in np.flatnonzero(size).tolist():
            colour = colours[k][cluster] if k > 1 else FAINT
            marks.append(Area(across, top[cluster] - size[cluster] * np.array([0, 0, 1, 1]), colour))
            if k == answer and size[cluster] > whole / 20:
                marks.append(Tag(level, top[cluster] - size[cluster] / 2, str(cluster), colour, True))
    x = Axis(
        "number of clusters, k", -0.2, len(sizes) - 0.8, [(at, str(k)) for at, k in enumerate(splits.ks)]
    )
    y = Axis("rows", -(1.02 + BAND_GAP) * whole, 0.02 * whole)
    caption = "A band that stays whole is a stable cluster; ribbons that cross mean unstable ones."
    return Chart(
        "How the clusters split as k grows",
        x,
        y,
        marks,
        caption + " Those that never change are left out." * splits.partial,
    )


def _stacked(sizes: Floats, keys: Floats, whole: float) -> Floats:
    """The top of each band, in the order of `keys`, with the stack centred."""
    order = np.argsort(keys, kind="stable")
    present = int(np.count_nonzero(sizes))
    gap = BAND_GAP * whole / max(present - 1, 3)
    heights = (sizes + gap * (sizes > 0))[order]
    tops = np.empty(len(sizes))
    tops[order] = heights - np.cumsum(heights) - ((1 + BAND_GAP) * whole - heights.sum() + gap) / 2
    return tops


def _ribbons(
    level: int, flow: Floats, left: Floats, right: Floats, colours: list[str], faintest: float
) -> list[Mark]:
    steps = np.linspace(0, 1, 13)
    x, ease = level + NODE_WIDTH + (1 - 2 * NODE_WIDTH) * steps, steps * steps * (3 - 2 * steps)
    links = sorted(np.argwhere(flow > 0).tolist(), key=lambda link: (-left[link[0]], -right[link[1]]))
    left, right = left.copy(), right.copy()
    ribbons: list[Mark] = []
    for source, target in links:
        upper, height = left[source] + (right[target] - left[source]) * ease, flow[source, target]
        if height >= faintest / 4:
            ribbons.append(Area(np.r_[x, x[::-1]], np.r_[upper, upper[::-1] - height], colours[target], 0.35))
        left[source] -= height
        right[target] -= height
    return ribbons
