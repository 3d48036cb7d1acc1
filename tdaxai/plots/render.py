"""Charts drawn with matplotlib."""

import io
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tdaxai.plots.chart import Chart, Colors, Dots, Lines, Picture, Texts, number
from tdaxai.plots.style import INK, credit_pixels

DARK = "#26262b"
SOFT = "#66666e"
FAINT = "#e8e8ec"
MARKERS = {"circle": "o", "square": "s", "diamond": "D", "cross": "P"}
POINTS_PER_PIXEL = 0.72
# Users' names are text, not TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
PANEL_INCHES = 3.6


class NotebookFigure(Figure):
    """A figure that shows in a notebook without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100, facecolor="white", metadata={"Software": None})
        return buffer.getvalue()


def figure(
    charts: Sequence[Chart], heading: str = "", columns: int = 3, notes: Sequence[str] = ()
) -> NotebookFigure:
    """Draw charts in a grid, with a heading above them and notes below."""
    columns = max(min(columns, len(charts)), 1)
    rows = max(math.ceil(len(charts) / columns), 1)
    width = max(PANEL_INCHES * columns, 5.2)
    note_lines = textwrap.wrap(" ".join(notes), int(16 * width))
    height = PANEL_INCHES * rows + (0.4 if heading else 0.0) + 0.15 * len(note_lines)
    page = NotebookFigure(figsize=(width, height))
    page.set_layout_engine("constrained", h_pad=0.1)
    if heading:
        lines = textwrap.fill(heading, int(13 * width))
        page.suptitle(lines, x=0.01, ha="left", fontsize=9.5, color=DARK, **PLAIN)
    if note_lines:
        page.supxlabel("\n".join(note_lines), x=0.01, ha="left", fontsize=7.5, color=SOFT, **PLAIN)
    for index, chart in enumerate(charts, 1):
        draw(chart, page.add_subplot(rows, columns, index))
    return page


def draw(chart: Chart, axes: Axes) -> None:
    """Draw one chart on given axes."""
    for depth, layer in enumerate(chart.layers.values()):
        zorder = 2 + depth / 100
        match layer:
            case Picture():
                _draw_picture(layer, axes, zorder, chart)
            case Dots():
                _draw_dots(layer, axes, zorder)
            case Lines():
                _draw_lines(layer, axes, zorder)
            case Texts():
                _draw_texts(layer, axes, zorder)
    _draw_frame(chart, axes)
    if chart.note:
        _draw_note(chart.note, axes)
    if chart.legend:
        _draw_legend(chart.legend, axes)
    if chart.limit is not None:
        _draw_color_bar(chart.limit, axes.inset_axes((0.56, 0.1, 0.36, 0.03)))


def _draw_picture(picture: Picture, axes: Axes, zorder: float, chart: Chart) -> None:
    axes.imshow(
        picture.pixels,
        extent=(chart.x.low, chart.x.high, chart.y.low, chart.y.high),
        aspect="auto",
        interpolation="antialiased" if picture.smooth else "nearest",
        zorder=zorder,
    )


def _draw_dots(dots: Dots, axes: Axes, zorder: float) -> None:
    if not len(dots.xy) or not dots.opacity:
        return
    colors = _resolve_ink(dots.colors)
    axes.scatter(
        dots.xy[:, 0],
        dots.xy[:, 1],
        np.multiply(dots.sizes, 0.6),
        marker=MARKERS[dots.marker],
        edgecolors=colors,
        facecolors="none" if dots.hollow else colors,
        linewidths=1.2 if dots.hollow else 0.0,
        alpha=dots.opacity,
        zorder=zorder,
    )


def _draw_lines(lines: Lines, axes: Axes, zorder: float) -> None:
    colors = _resolve_ink(lines.colors)
    collection: Collection
    if lines.filled:
        collection = PolyCollection(lines.curves, facecolors=colors, linewidths=0)
    else:
        collection = LineCollection(
            lines.curves,
            colors=colors,
            linestyles="--" if lines.dashed else "-",
            linewidths=lines.width * POINTS_PER_PIXEL,
        )
    collection.set(alpha=lines.opacity, zorder=zorder)
    axes.add_collection(collection)


def _draw_texts(texts: Texts, axes: Axes, zorder: float) -> None:
    colors = itertools.cycle(_resolve_ink(texts.colors))
    for place, text in zip(texts.xy, texts.texts, strict=True):
        axes.annotate(
            text,
            place,
            xytext=(texts.shift * POINTS_PER_PIXEL, 0),
            textcoords="offset points",
            color=next(colors),
            size=8,
            va="center",
            zorder=zorder,
            **PLAIN,
        )


def _draw_frame(chart: Chart, axes: Axes) -> None:
    """The title, ranges, ticks and grid."""
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.set_box_aspect(1 if chart.square else None)
    axes.set_anchor("N")
    axes.set_axisbelow(True)
    axes.set_title(
        chart.title, loc="left", fontsize=9.5, weight="bold", color=DARK, pad=15, **PLAIN
    )
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=8, labelcolor=SOFT)
    for drawn, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        drawn.set_ticks(list(axis.ticks), list(axis.ticks.values()), **PLAIN)
        drawn.set_label_text(axis.label, fontsize=8.5, color=SOFT, **PLAIN)
        if not axis.name_width:
            drawn.grid(color=FAINT, linewidth=0.7)


def _draw_note(note: str, axes: Axes) -> None:
    axes.annotate(
        textwrap.fill(note, 56),
        (0.5, 0),
        xycoords=axes.xaxis.label,
        xytext=(0, -3),
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize=7.5,
        color=SOFT,
        **PLAIN,
    )


def _draw_legend(colors: Mapping[str, str], axes: Axes) -> None:
    keys = [Line2D([], [], color=color, lw=3) for color in _resolve_ink(list(colors.values()))]
    legend = axes.legend(
        keys,
        list(colors),
        ncols=len(keys),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0.1,
        borderpad=0,
        fontsize=7.5,
        handlelength=0.8,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(**PLAIN)


def _draw_color_bar(limit: float, axes: Axes) -> None:
    axes.imshow(credit_pixels(np.linspace(-1, 1, 101)[None], 1), aspect="auto")
    labels = [number(-limit, 2), "0", number(limit, 2, signed=True)]
    axes.set(yticks=[], xticks=[0, 50, 100], xticklabels=labels)
    axes.set_title("credit", fontsize=7.5, color=SOFT, pad=2)
    axes.tick_params(length=0, labelsize=7, labelcolor=SOFT, pad=2)
    axes.spines[:].set_visible(False)


def _resolve_ink(colors: Colors) -> list[str]:
    """Colours as a list, with a real colour in place of `INK`."""
    listed = [colors] if isinstance(colors, str) else colors
    return [DARK if color == INK else color for color in listed]
