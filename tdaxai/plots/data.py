"""Charts of the cloud or image behind a diagram."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Picture,
    count_of,
    extent,
    one_stroke,
    stride,
)
from tdaxai.plots.credits import settled_credits
from tdaxai.plots.diagrams import points_of
from tdaxai.plots.raster import GREY, stipple
from tdaxai.plots.style import SERIES, credit_colors, credit_pixels, largest, rgb_levels
from tdaxai.topology.cycles import Cycle, Cycles

MAX_EDGES = 60_000
MAX_CYCLE_CELLS = 1500


class _Outline(NamedTuple):
    """One point's cycle as it is drawn: tight around its hole, and as it was born."""

    tight: Cycle
    born: Cycle
    color: str


def data_chart(
    cycles: Cycles,
    result: Explanation,
    rows: Sequence[int] = (),
    scale: float | None = None,
    heat: bool = False,
) -> Chart:
    """The sample, the cycles of some points, and the complex at a scale.

    With `heat`, the credit is spread over the data in place of the complex.
    """
    players = points_of(result)
    # A cycle has to be seen however small its credit is, so only the sign colours it.
    colors = credit_colors(np.sign(result.values[list(rows)]), 1)
    outlines = []
    legend = {}
    for row, color in zip(rows, colors, strict=True):
        moment = _moment_to_draw(players.points[row], scale, cycles.is_image)
        outlines.append(_Outline(cycles.at(row, moment), cycles[row], color))
        legend[players.label(row)] = color
    spread = cycles.heat_map(settled_credits(result)) if heat else None
    draw = _image_chart if cycles.is_image else _cloud_chart
    chart = draw(cycles, outlines, scale, spread)
    note = chart.note
    if heat and result.rough.any():
        note += f" Without {count_of(int(result.rough.sum()), 'rough credit')}."
    return replace(chart, legend=legend, note=note)


def _moment_to_draw(point: Floats, scale: float | None, is_image: bool) -> float:
    """The filtration value at which a point's cycle is drawn: `scale`, if it is alive then."""
    birth, death = point
    if scale is not None and birth <= scale < death:
        return scale
    # At birth a loop in a cloud sprawls, while one in an image follows the darkest outline.
    return birth if is_image else (birth + death) / 2


def _cloud_chart(
    cycles: Cycles, outlines: list[_Outline], scale: float | None, heat: Floats | None
) -> Chart:
    places = cycles.positions
    x, y = _square_axes(cycles)
    are_loops = all(outline.tight.dim == 1 for outline in outlines)
    notes = []
    if cycles.filtration.metric == "precomputed" or cycles.data.shape[-1] > 2:
        notes.append("Projected on two principal axes.")
    if heat is None:
        n_edges = 0 if scale is None else len(cycles.edges_until(scale))
        backdrop = _complex(cycles, scale if n_edges else None)
        if n_edges > MAX_EDGES:
            notes.append(f"The first {MAX_EDGES:,} edges are drawn.")
        if outlines and are_loops:
            notes.append("Thin line: the loop at its birth.")
    else:
        order = np.argsort(np.abs(heat))
        backdrop = stipple(x, y, places[order], credit_pixels(heat[order], largest(heat)), radius=5)
        notes.append(f"Credit spread over cycles, up to ±{largest(heat):.2g} a point.")

    colors = [outline.color for outline in outlines]
    born = [_edges(outline.born, places) for outline in outlines]
    tight = [_edges(outline.tight, places) for outline in outlines]
    layers: dict[str, Layer] = {
        "data": backdrop,
        "births": Lines(born, colors, width=1, opacity=0.4),
        "cycles": Lines(tight, colors, width=2.5 if are_loops else 1),
        "clusters": _cluster_dots(outlines, places),
    }
    return Chart("Data", x, y, layers, note=" ".join(notes), square=True)


def _cluster_dots(outlines: list[_Outline], places: Floats) -> Dots:
    """The members of the cycles of degree 0, which have no edges to draw."""
    members: list[int] = []
    colors: list[str] = []
    for outline in outlines:
        if outline.tight.dim == 0:
            cluster = _thin(outline.tight.support, MAX_LIVE_DOTS)
            members.extend(cluster)
            colors.extend([outline.color] * len(cluster))
    return Dots(places[members], colors, 24)


def _edges(cycle: Cycle, places: Floats) -> Floats:
    """The edges of a cycle's simplices, as one curve."""
    sides = np.array(list(itertools.combinations(range(cycle.dim + 1), 2)), dtype=int)
    ends = _thin(cycle.cells, MAX_CYCLE_CELLS)[:, sides].reshape(-1, 2)
    return one_stroke(places[ends])


def _thin(rows: Ints, most: int) -> Ints:
    return rows[:: stride(len(rows), most)]


def _square_axes(cycles: Cycles) -> tuple[Axis, Axis]:
    """Axes of equal length around a cloud."""
    places = cycles.positions
    width = np.ptp(places, axis=0).max() if len(places) > 1 else 0.0
    half = 0.53 * width or 1.0
    middle_x, middle_y = (sum(extent(column)) / 2 for column in places.T)
    x = Axis.between("x", middle_x - half, middle_x + half)
    y = Axis.between("y", middle_y - half, middle_y + half)
    return x, y


@lru_cache(maxsize=4)
def _complex(cycles: Cycles, scale: float | None) -> Picture:
    """A cloud with its edges up to a scale. It is cached, since each frame of a run shows it."""
    places = cycles.positions
    edges = () if scale is None else cycles.edges_until(scale)[:MAX_EDGES]
    radius = float(np.clip(90 / np.sqrt(len(places) + 1), 1, 6))
    x, y = _square_axes(cycles)
    return stipple(x, y, places, GREY, edges, radius)


def _image_chart(
    cycles: Cycles, outlines: list[_Outline], scale: float | None, heat: Floats | None
) -> Chart:
    image = _project(cycles.data, np.min)
    low, high = extent(image)
    greys = 40 + 200 * np.clip((image - low) / (high - low), 0, 1)
    rgb = np.repeat(greys[..., None], 3, axis=2)
    notes = []
    if cycles.data.ndim > 2:
        notes.append("Projected along the shortest axes.")
    if heat is not None:
        heat = _project(heat, np.sum)
        opacity = np.sqrt(np.abs(heat) / largest(heat))[..., None]
        rgb += opacity * (credit_pixels(heat, largest(heat))[..., :3] - rgb)
        notes.append(f"Credit spread over cycles, up to ±{largest(heat):.2g} a pixel.")
    elif scale is not None:
        has_entered = image <= scale
        rgb[has_entered] += 0.35 * (rgb_levels(SERIES[0]) - rgb[has_entered])
        notes.append("Green pixels have entered the filtration.")
    for outline in outlines:
        on_cycle = np.zeros(cycles.data.shape, dtype=bool)
        on_cycle.flat[outline.tight.support] = True
        rgb[_project(on_cycle, np.any)] = rgb_levels(outline.color)

    # The chart is square, so an oblong image is padded with clear pixels.
    n_rows, n_columns = image.shape
    side = max(n_rows, n_columns)
    pixels = np.zeros((side, side, 4), dtype=np.uint8)
    pixels[:n_rows, :n_columns, :3] = rgb
    pixels[:n_rows, :n_columns, 3] = 255
    x = Axis.between("column", -0.5, side - 0.5)
    y = Axis("row", 0.5 - side, 0.5, {-tick: label for tick, label in x.ticks.items()})
    layers: dict[str, Layer] = {"data": Picture(pixels, smooth=side > 256)}
    return Chart("Data", x, y, layers, note=" ".join(notes), square=True)


def _project(array: np.ndarray, reduce: Callable[..., np.ndarray]) -> np.ndarray:
    """An array of any dimension as an image, reduced along all but its two longest axes."""
    shortest = np.argsort(array.shape, kind="stable")[:-2]
    return np.atleast_2d(reduce(array, axis=tuple(shortest.tolist())))
