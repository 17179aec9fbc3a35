"""Charts as Matplotlib figures. pyplot and rcParams are left alone, and no text is read as mathematics."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from whichk._errors import DataError
from whichk._report import sentences
from whichk._report.charts.colours import FAINT, INK, MUTED, RULE
from whichk._report.charts.gallery import Gallery
from whichk._report.charts.heat_map import HeatMap, heat_map
from whichk._report.charts.marks import Area, Axis, Chart, Dots, Key, Line, Mark, Tag
from whichk._report.describe.pictures import PictureData
from whichk._report.evidence import Evidence

PANEL_INCHES, SAVED_DPI = (6.0, 4.6), 150
POINTS_PER_PIXEL = 0.75
KEY_MARKERS = {"dot": "o", "square": "s", "bar": "|"}
HEAT_COLUMNS, HEAT_CLUSTERS, LABELLED_WIDTH = 16, 60, 75
# Matplotlib's own font has no Chinese, Japanese or Korean; these come with Linux, macOS and Windows.
WIDER_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)


class NotebookFigure(Figure):
    """IPython shows a plain figure only once pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(
    evidence: Evidence, pictures: PictureData, kind: str | None, ax: Axes | None, pair: tuple[int, int] | None
) -> Figure:
    gallery = Gallery(evidence, pictures)
    if kind is None and pair is not None:
        kind = "valley"
    if kind is None and ax is None:
        return _overview(gallery)
    kind = kind or sentences.lead_curve(evidence) or "clusters"
    panel = _heat_map(evidence) if kind == "heatmap" else gallery.named(kind, pair)
    if panel is None:
        raise DataError("There are no columns to show in a heat map: only distances or anonymous dimensions.")
    ax = ax or NotebookFigure(PANEL_INCHES, layout="constrained").add_subplot()
    _draw_panel(panel, ax, gallery.names() if isinstance(panel, HeatMap) else panel.names)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def save(figure: Figure, path: Path, file_format: str) -> None:
    figure.savefig(path, format=file_format, dpi=SAVED_DPI, facecolor="white")


def _heat_map(evidence: Evidence) -> HeatMap | None:
    return heat_map(evidence, HEAT_COLUMNS, HEAT_CLUSTERS)


def _overview(gallery: Gallery) -> Figure:
    evidence = gallery.evidence
    panels: list[Chart | HeatMap] = [gallery.clusters(), *gallery.main_evidence()[:1]]
    if evidence.described.k > 1:
        panels += [table] if (table := _heat_map(evidence)) and len(table.columns) > 1 else []
        panels += [gallery.silhouettes()] * (len(panels) % 2)
    across = min(len(panels), 2)
    down = len(panels) // across
    figure = NotebookFigure(
        (PANEL_INCHES[0] * across, PANEL_INCHES[1] * down + 0.6 + 0.07 * len(gallery.names()))
    )
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.12)
    figure.suptitle(sentences.headline(evidence), x=0.01, ha="left", weight="bold", **_type(14, INK))
    for position, panel in enumerate(panels):
        _draw_panel(panel, figure.add_subplot(down, across, position + 1))
    if names := gallery.names():
        _legend(names, figure, loc="outside lower center", ncols=min(len(names), across + 1))
    return figure


def _legend(keys: Sequence[Key], host: Figure | Axes, **place: Any) -> None:
    tight: dict[str, Any] = {
        "borderaxespad": 0.2,
        "columnspacing": 1.0,
        "handletextpad": 0.3,
        "frameon": False,
    }
    legend = host.legend(list(_handles(keys)), [key.text for key in keys], **place, **tight)
    for text in legend.get_texts():
        text.set(**_type(8 if isinstance(host, Axes) else 10, INK))


@cache
def _families() -> list[str]:
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *(family for family in WIDER_FONTS if family in installed)]


def _type(size: float, colour: str = MUTED) -> dict[str, Any]:
    return {"size": size, "color": colour, "family": _families(), "parse_math": False, "usetex": False}


def _draw_panel(panel: Chart | HeatMap, ax: Axes, names: Sequence[Key] = ()) -> None:
    if isinstance(panel, HeatMap):
        _draw_heat_map(panel, ax)
    else:
        _draw_chart(panel, ax)
    if panel.caption or names:
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        listing = "; ".join(key.text.replace(" ", "\xa0") for key in names)  # lines then break between names
        fill = textwrap.TextWrapper(max(30, int(16 * inches)), break_on_hyphens=False).fill
        caption = f"{fill(listing)}\n{fill(panel.caption)}".strip().replace("\xa0", " ")
        ax.annotate(
            caption, (0, 0), (0, -5), ("axes fraction", ax.xaxis.label), "offset points", va="top", **_type(8)
        )


def _draw_chart(chart: Chart, ax: Axes) -> None:
    for order, mark in enumerate(chart.marks):
        _draw_mark(mark, ax, 2 + order / len(chart.marks))
    ax.set_title(chart.title, loc="left", weight="bold", **_type(11, INK))
    _set_axis(chart.x, ax, "x")
    _set_axis(chart.y, ax, "y")
    if chart.aspect:
        ax.set_box_aspect(chart.aspect)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT)
    ax.grid(True, axis="y", color=RULE, linewidth=0.6)
    ax.set_axisbelow(True)
    if chart.keys:
        _legend(chart.keys, ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(chart.keys))


def _set_axis(axis: Axis, ax: Axes, which: str) -> None:
    if axis.knee:
        getattr(ax, f"set_{which}scale")("asinh", linear_width=axis.knee)
    ruler = getattr(ax, f"{which}axis")
    ruler.set_ticks([tick for tick, _ in axis.ticks], [text for _, text in axis.ticks], **_type(9))
    ruler.set_ticks([], minor=True)
    title = axis.title.replace(": ", ":\n", 1) if len(axis.title) > 45 else axis.title
    ruler.set_label_text(title, **_type(9, INK))
    ax.set(**{f"{which}lim": (axis.low, axis.high)})


def _draw_mark(mark: Mark, ax: Axes, layer: float) -> None:
    match mark:
        case Dots(x, y, colour, size, opacity, square):
            area, marker = (size * POINTS_PER_PIXEL) ** 2, "s" if square else "o"
            ax.scatter(x, y, area, color=colour, marker=marker, alpha=opacity, linewidths=0, zorder=layer)
        case Line(x, y, colour, width, dashed):
            ax.plot(x, y, color=colour, linewidth=width, linestyle="--" if dashed else "-", zorder=layer)
        case Area(x, y, colour, opacity):
            ax.add_artist(
                Polygon(np.column_stack([x, y]), color=colour, alpha=opacity, linewidth=0, zorder=layer)
            )
        case Tag(at, height, text, colour, small):
            box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour, "alpha": 0.9}
            style = _type(6 if small else 9, INK)
            ax.text(at, height, text, ha="center", va="center", bbox=box, zorder=4, in_layout=False, **style)


def _handles(keys: Iterable[Key]) -> Iterable[Line2D]:
    for colour, _, shape in keys:
        if shape == "dash":
            yield Line2D([], [], color=colour, linestyle="--", linewidth=1.2)
        else:
            yield Line2D([], [], color=colour, linestyle="", marker=KEY_MARKERS[shape], markersize=6)


def _draw_heat_map(table: HeatMap, ax: Axes) -> None:
    k = table.n_clusters
    labelled = table.width <= LABELLED_WIDTH
    cells = [row if labelled else row[:k] for row in table.cells]
    ax.imshow(
        [[to_rgb(cell.colour) for cell in row] for row in cells], aspect="auto", interpolation="nearest"
    )
    if labelled:
        for down, row in enumerate(cells):
            for across, cell in enumerate(row):
                style = _type(8 if table.width <= 55 else 6.5, INK if across < k else MUTED)
                ax.text(across, down, cell.text, ha="center", va="center", in_layout=False, **style)
    ticks = range(k + 1) if labelled else range(0, k, -(-k // 15))
    ax.set_xticks(ticks, ["all" if tick == k else str(tick) for tick in ticks], **_type(9, INK))
    ax.set_yticks(range(len(cells)), table.columns, **_type(8, INK))
    ax.set_xlabel(table.noun, **_type(9, INK))
    ax.set_title("What sets them apart", loc="left", weight="bold", **_type(11, INK))
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
