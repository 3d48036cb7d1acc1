"""Charts of the cloud or image behind a diagram."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgb

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Picture,
    extent,
    one_stroke,
)
from tdaxai.plots.raster import GREY, stipple
from tdaxai.plots.style import SERIES, credit_colors, credit_pixels, largest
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

    With `heat`, all credit is spread over the data in place of the complex.
    """
    assert result.points is not None
    # A cycle has to be seen however small its credit is, so only the sign colours it.
    colors = credit_colors(np.sign(result.values[list(rows)]), 1)
    outlines = []
    for row, color in zip(rows, colors, strict=True):
        birth, death = result.points[row]
        # At birth a loop in a cloud sprawls, while one in an image follows the darkest outline.
        usual = birth if cycles.is_image else (birth + death) / 2
        moment = scale if scale is not None and birth <= scale < death else usual
        outlines.append(_Outline(cycles.at(row, moment), cycles[row], color))
    draw = _image_chart if cycles.is_image else _cloud_chart
    chart = draw(cycles, outlines, scale, cycles.heat_map(result.values) if heat else None)
    return replace(chart, legend={f"#{row}": c for row, c in zip(rows, colors, strict=True)})


def _cloud_chart(cycles: Cycles, outlines: list[_Outline], scale: float | None, heat: Any) -> Chart:
    places = cycles.positions
    (x, y) = _square_axes(cycles)
    n_edges = 0 if scale is None or heat is not None else len(cycles.edges_until(scale))
    if heat is None:
        backdrop = _complex(cycles, scale if n_edges else None)
    else:
        order = np.argsort(np.abs(heat))
        backdrop = stipple(x, y, places[order], credit_pixels(heat[order], largest(heat)), radius=5)
    colors = [o.color for o in outlines]
    is_loop = all(o.tight.dim == 1 for o in outlines)
    clusters = [
        _thin(o.tight.support, MAX_LIVE_DOTS)[: None if o.tight.dim == 0 else 0] for o in outlines
    ]
    members = places[np.concatenate([np.empty(0, dtype=int), *clusters])]
    layers: dict[str, Layer] = {
        "data": backdrop,
        "births": Lines([_edges(o.born, places) for o in outlines], colors, width=1, opacity=0.4),
        "cycles": Lines([_edges(o.tight, places) for o in outlines], colors, 2.5 if is_loop else 1),
        "clusters": Dots(members, np.repeat(colors, list(map(len, clusters))).tolist(), 24),
    }
    is_flat = cycles.filtration.metric != "precomputed" and cycles.data.shape[-1] <= 2
    notes = ["Projected on two principal axes."] * (not is_flat)
    notes += [f"The first {MAX_EDGES:,} edges are drawn."] * (n_edges > MAX_EDGES)
    if heat is not None:
        notes.append(f"Credit spread over cycles, up to ±{largest(heat):.2g} a point.")
    elif is_loop and outlines:
        notes.append("Thin line: the loop at its birth.")
    return Chart("Data", x, y, layers, note=" ".join(notes), square=True)


def _edges(cycle: Cycle, places: Floats) -> Floats:
    sides = np.array(list(itertools.combinations(range(cycle.dim + 1), 2)), dtype=int)
    ends = _thin(cycle.cells, MAX_CYCLE_CELLS)[:, sides].reshape(-1, 2)
    return one_stroke(list(places[ends]))[0] if len(ends) else np.empty((0, 2))


def _thin(rows: Any, most: int) -> Any:
    return rows[:: -(-len(rows) // most)]


def _square_axes(cycles: Cycles) -> tuple[Axis, Axis]:
    ranges = np.array([extent(column) for column in cycles.positions.T])
    half = 0.53 * (np.ptp(cycles.positions, axis=0).max() if len(cycles.positions) > 1 else 0) or 1
    x, y = (
        Axis.between(n, m - half, m + half) for n, m in zip("xy", ranges.mean(axis=1), strict=True)
    )
    return x, y


@lru_cache(maxsize=4)
def _complex(cycles: Cycles, scale: float | None) -> Picture:
    places = cycles.positions
    edges = () if scale is None else cycles.edges_until(scale)[:MAX_EDGES]
    radius = float(np.clip(90 / np.sqrt(len(places) + 1), 1, 6))
    return stipple(*_square_axes(cycles), places, GREY, edges, radius)


def _image_chart(cycles: Cycles, outlines: list[_Outline], scale: float | None, heat: Any) -> Chart:
    data = cycles.data
    image = _flat(data, np.min)
    low, high = extent(image)
    rgb = np.repeat((40 + 200 * np.clip((image - low) / (high - low), 0, 1))[..., None], 3, axis=2)
    notes = ["Projected along the shortest axes."] * (data.ndim > 2)
    if heat is not None:
        heat = _flat(heat, np.sum)
        share = np.sqrt(np.abs(heat) / largest(heat))[..., None]
        rgb += share * (credit_pixels(heat, largest(heat))[..., :3] - rgb)
        notes.append(f"Credit spread over cycles, up to ±{largest(heat):.2g} a pixel.")
    elif scale is not None:
        rgb[image <= scale] += 0.35 * (255 * np.array(to_rgb(SERIES[0])) - rgb[image <= scale])
        notes.append("Green pixels have entered the filtration.")
    for outline in outlines:
        marked = np.zeros(data.shape, dtype=bool)
        marked.flat[outline.tight.support] = True
        rgb[_flat(marked, np.any)] = 255 * np.array(to_rgb(outline.color))
    side = max(image.shape)
    pixels = np.zeros((side, side, 4), dtype=np.uint8)
    pixels[: image.shape[0], : image.shape[1]] = np.dstack([rgb, np.full(image.shape, 255)])
    x = Axis.between("column", -0.5, side - 0.5)
    y = Axis("row", 0.5 - side, 0.5, {-tick: label for tick, label in x.ticks.items()})
    layers: dict[str, Layer] = {"data": Picture(pixels, smooth=side > 256)}
    return Chart("Data", x, y, layers, note=" ".join(notes), square=True)


def _flat(array: Any, reduce: Any) -> Any:
    """An array of any dimension as an image."""
    shortest = np.argsort(array.shape, kind="stable")[:-2]
    return np.atleast_2d(reduce(array, axis=tuple(shortest.tolist())))
