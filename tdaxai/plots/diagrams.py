"""Charts of persistence diagrams and their landscapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation, Explanations
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Picture,
    Texts,
    extent,
    one_stroke,
    pairs,
)
from tdaxai.plots.credits import ring, shorten
from tdaxai.plots.raster import stipple
from tdaxai.plots.style import INK, MUTED, SERIES, credit_colors, credit_pixels, dot_sizes, largest
from tdaxai.topology.tents import landscape_layers

MARKERS = {0: ("square", "■"), 1: ("circle", "●"), 2: ("diamond", "◆"), 3: ("cross", "✚")}
MAX_LAYERS_DRAWN = 25
MAP_BINS = 48


def diagram_axes(points: Floats) -> tuple[Axis, Axis, Floats]:
    """Axes of birth and death, and where to draw each point: an infinite bar goes on top."""
    low, high = extent(points)
    pad = (high - low) / 20
    is_endless = np.isinf(points).any()
    top = high + 2 * pad * is_endless
    x, y = (Axis.between(label, low - pad, top + pad) for label in ("birth", "death"))
    if is_endless:
        ticks = {tick: label for tick, label in y.ticks.items() if tick <= high}
        y = Axis(y.label, y.low, y.high, ticks | {top: "∞"})
    return x, y, np.minimum(points, top)


def diagonal(x: Axis) -> Lines:
    """The line on which birth equals death."""
    return Lines([pairs([x.low, x.high], [x.low, x.high])], MUTED, width=1)


def diagram(
    result: Explanation,
    selected: int | None = None,
    removed: Sequence[int] = (),
    scale: float | None = None,
    title: str = "Diagram",
    n_labels: int = 3,
) -> Chart:
    """Points coloured by credit. Those alive at `scale` lie up and left of the dashed corner."""
    assert result.points is not None
    x, y, places = diagram_axes(result.points)
    limit = largest(result.values)
    lives = np.diff(places).ravel()
    is_live = np.zeros(len(places), dtype=bool)
    is_live[np.argsort(-lives, kind="stable")[: MAX_LIVE_DOTS - 50]] = is_live[result.top[:50]] = (
        True
    )
    gone = np.array(removed, dtype=int)
    still = np.setdiff1d(np.flatnonzero(~is_live), gone)
    is_live[gone] = False
    layers: dict[str, Layer] = {"diagonal": diagonal(x)}
    notes = []
    if len(still):
        _, still_firsts = np.unique(
            np.round(places[still] / (x.high - x.low), 2), axis=0, return_index=True
        )
        shown = still[still_firsts]
        layers["still"] = stipple(
            x, y, places[shown], credit_pixels(result.values[shown], limit), radius=4
        )
        notes.append(f"{len(still):,} minor points are a still image.")
    if scale is not None:
        corner = pairs([x.low, scale, scale], [scale, scale, y.high])
        layers["scale"] = Lines([corner], MUTED, width=1, dashed=True)
    dims = np.ones(len(places), int) if result.dims is None else np.minimum(result.dims, 3)
    degrees = np.unique(dims).tolist()
    for degree in degrees:
        # The longest bars are drawn last, so that the crowd at the diagonal does not hide them.
        rows = np.flatnonzero(is_live & (dims == degree))
        rows = rows[np.argsort(lives[rows], kind="stable")]
        values = result.values[rows]
        marker = MARKERS[degree][0]
        colors = credit_colors(values, limit)
        sizes = dot_sizes(values, limit)
        layers[f"H{degree}"] = Dots(places[rows], colors, sizes, marker, opacity=0.9, ids=rows)
    if len(degrees) > 1:
        notes.insert(0, "  ".join(f"{MARKERS[q][1]} H{q}{'+' * (q == 3)}" for q in degrees))
    named = _with_room(places, result.top[:n_labels], (x.high - x.low) / 14)
    layers["removed"] = Dots(places[gone], MUTED, 70, "cross", ids=gone)
    layers["selected"] = ring(places, selected)
    layers["names"] = Texts(places[named], [f"#{row}" for row in named], shift=11)
    return Chart(title, x, y, layers, limit=limit, note=" ".join(notes), square=True)


def landscape(
    block: TentBlock,
    point: Floats | None = None,
    color: str = INK,
    layers: tuple[int, int] | None = None,
    span: tuple[float, float] = (-np.inf, np.inf),
) -> Chart:
    """The layers that a model sees, with a range of them lit, and one point's tent."""
    grid = block.grid
    (first, last) = layers or (1, block.n_layers)
    heights = landscape_layers(block.points, grid, block.n_layers)
    drawn = np.unique(np.linspace(0, block.n_layers - 1, MAX_LAYERS_DRAWN).round().astype(int))
    nodes = np.arange(len(grid))[:: -(-len(grid) // 200)]
    curves = pairs(grid[nodes], heights[np.ix_(drawn, nodes)])
    in_span = (span[0] <= grid[nodes]) & (grid[nodes] <= span[1])
    lit = curves[(first <= drawn + 1) & (drawn < last)][:, in_span]
    x = Axis.around("position on the grid", grid)
    tents = [] if point is None else [tent(point, x.high)]
    y = Axis.around("height", heights, [0], *(shape[:, 1] for shape in tents))
    shapes: dict[str, Layer] = {
        "tent": Lines(tents, color, filled=True, opacity=0.3),
        "layers": Lines(one_stroke(list(curves)), MUTED, width=1, opacity=0.45),
        "lit": Lines(one_stroke(list(lit)), SERIES[0], width=1.2),
        "outline": Lines(tents, color, width=2),
        "nodes": Lines(one_stroke(list(pairs(grid[nodes, None], [y.low, 0]))), MUTED, width=1),
    }
    note = f"{len(drawn)} of {block.n_layers} layers are drawn." * (len(drawn) < block.n_layers)
    return Chart("Landscape", x, y, shapes, note=note)


def tent(point: Any, end: float = np.inf) -> Floats:
    """A point's tent as a triangle; that of an infinite bar is cut off at `end`."""
    birth, death = point
    if np.isinf(death):
        return pairs([birth, end, end], [0, end - birth, 0])
    return pairs([birth, (birth + death) / 2, death], [0, (death - birth) / 2, 0])


def credit_maps(results: Explanations) -> list[Chart]:
    """For each class, the mean credit per diagram in each cell of the birth-death plane."""
    x, y, _ = diagram_axes(np.concatenate([result.points for result in results]))
    top = max(y.ticks, default=y.high)
    edges = np.linspace(x.low, x.high, MAP_BINS + 1)
    maps = {}
    kind = "Class" if results[0].is_class else "Column"
    for group in results.by_target().values():
        points = np.nan_to_num(np.concatenate([result.points for result in group]), posinf=top)
        credit = np.histogramdd(points, [edges, edges], weights=np.concatenate(group.values))[0]
        maps[group[0].target] = np.rot90(credit) / len(group), len(group)
    limit = largest([credit for credit, _ in maps.values()])
    charts = []
    for target, (credit, count) in maps.items():
        pixels = credit_pixels(credit, limit)
        pixels[credit == 0, 3] = 0
        layers: dict[str, Layer] = {"map": Picture(pixels, smooth=False), "diagonal": diagonal(x)}
        title = "Credit map" if target is None else f"{kind} {shorten(target)}"
        note = f"For the {results[0].output}; mean of {count:,} diagram{'s' * (count > 1)}."
        charts.append(Chart(title, x, y, layers, limit=limit, note=note, square=True))
    return charts


def _with_room(places: Floats, rows: Any, gap: float) -> list[int]:
    """Those of the rows whose labels, to their right, would cover no other point."""
    offsets = (places - places[rows, None]) / gap
    is_covered = (offsets[..., 0] >= 0) & (offsets[..., 0] < 2.5) & (np.abs(offsets[..., 1]) < 0.5)
    is_covered[np.arange(len(rows)), rows] = False
    return list(rows[~is_covered.any(axis=1)])
