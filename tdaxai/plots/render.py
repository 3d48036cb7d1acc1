"""Charts drawn with matplotlib."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tdaxai.plots.chart import Chart, Colors, Dots, Layer, Lines, Picture, Texts, number
from tdaxai.plots.style import INK, credit_pixels

DARK = "#26262b"
SOFT = "#66666e"
FAINT = "#e8e8ec"
MARKERS = {"circle": "o", "square": "s", "diamond": "D", "cross": "P"}
POINTS_PER_PIXEL = 0.72
# Users' names are text, not TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
NOTE: dict[str, Any] = {"xytext": (0, -3), "textcoords": "offset points", "ha": "center"}
NOTE |= {"va": "top", "fontsize": 7.5, "color": SOFT} | PLAIN
LEGEND: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
LEGEND |= {"borderpad": 0, "fontsize": 7.5, "handlelength": 0.8, "frameon": False}


class NotebookFigure(Figure):
    """A figure that shows in a notebook without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100, facecolor="white", metadata={"Software": None})
        return buffer.getvalue()


def figure(charts: Sequence[Chart], heading: str = "", columns: int = 3) -> NotebookFigure:
    """Charts in a grid, under a heading."""
    columns = max(min(columns, len(charts)), 1)
    rows = max(math.ceil(len(charts) / columns), 1)
    width = max(3.6 * columns, 5.2)
    page = NotebookFigure(figsize=(width, 3.6 * rows + 0.4 * bool(heading)))
    page.set_layout_engine("constrained", h_pad=0.1)
    if heading:
        lines = textwrap.fill(heading, int(13 * width))
        page.suptitle(lines, x=0.01, ha="left", fontsize=9.5, color=DARK, **PLAIN)
    for index, chart in enumerate(charts):
        draw(chart, page.add_subplot(rows, columns, index + 1))
    return page


def draw(chart: Chart, axes: Axes) -> None:
    """Draw one chart on given axes."""
    for depth, layer in enumerate(chart.layers.values()):
        _draw_layer(layer, axes, chart, zorder=2 + depth / 100)
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.set_box_aspect(1 if chart.square else None)
    axes.set_anchor("N")
    axes.set_axisbelow(True)
    axes.set_title(
        chart.title, loc="left", fontsize=9.5, weight="bold", color=DARK, pad=15, **PLAIN
    )
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=8, labelcolor=SOFT)
    for own, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        own.set_ticks(list(axis.ticks), list(axis.ticks.values()), **PLAIN)
        own.set_label_text(axis.label, fontsize=8.5, color=SOFT, **PLAIN)
        if not axis.names:
            own.grid(color=FAINT, linewidth=0.7)
    if chart.note:
        axes.annotate(textwrap.fill(chart.note, 56), (0.5, 0), xycoords=axes.xaxis.label, **NOTE)
    if chart.legend:
        keys = [Line2D([], [], color=color, lw=3) for color in _inked(list(chart.legend.values()))]
        for text in axes.legend(keys, list(chart.legend), ncols=len(keys), **LEGEND).get_texts():
            text.set(**PLAIN)
    if chart.limit is not None:
        _draw_color_bar(chart.limit, axes.inset_axes((0.56, 0.1, 0.36, 0.03)))


def _draw_layer(layer: Layer, axes: Axes, chart: Chart, **style: Any) -> None:
    match layer:
        case Picture():
            box = chart.x.low, chart.x.high, chart.y.low, chart.y.high
            sampling = "antialiased" if layer.smooth else "nearest"
            axes.imshow(layer.pixels, extent=box, aspect="auto", interpolation=sampling, **style)
        case Dots() if len(layer.xy) and layer.opacity:
            colors = _inked(layer.colors)
            (x, y) = np.transpose(layer.xy)
            style |= {"edgecolors": colors, "facecolors": "none" if layer.hollow else colors}
            style |= {"marker": MARKERS[layer.marker], "linewidths": 1.2 * layer.hollow}
            axes.scatter(x, y, np.multiply(layer.sizes, 0.6), alpha=layer.opacity, **style)
        case Lines(filled=True):
            style |= {"facecolors": _inked(layer.colors), "linewidths": 0, "alpha": layer.opacity}
            axes.add_collection(PolyCollection(layer.curves, **style))
        case Lines():
            style |= {"colors": _inked(layer.colors), "linestyles": "--" if layer.dashed else "-"}
            style |= {"linewidths": layer.width * POINTS_PER_PIXEL, "alpha": layer.opacity}
            axes.add_collection(LineCollection(layer.curves, **style))
        case Texts():
            colors = np.resize(_inked(layer.colors), len(layer.texts)).tolist()
            style |= {"xytext": (layer.shift * POINTS_PER_PIXEL, 0), "textcoords": "offset points"}
            for place, text, color in zip(layer.xy, layer.texts, colors, strict=True):
                axes.annotate(text, place, color=color, size=8, va="center", **style, **PLAIN)


def _draw_color_bar(limit: float, axes: Axes) -> None:
    axes.imshow(credit_pixels(np.linspace(-1, 1, 101)[None], 1), aspect="auto")
    labels = [number(-limit, 2), "0", number(limit, 2, signed=True)]
    axes.set(yticks=[], xticks=[0, 50, 100], xticklabels=labels)
    axes.set_title("credit", fontsize=7.5, color=SOFT, pad=2)
    axes.tick_params(length=0, labelsize=7, labelcolor=SOFT, pad=2)
    axes.spines[:].set_visible(False)


def _inked(colors: Colors) -> Any:
    return [DARK if c == INK else c for c in ([colors] if isinstance(colors, str) else colors)]
