"""Charts of persistence diagrams and their landscapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.explanation import Explanation, Explanations
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.players import DiagramPoints
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Picture,
    Texts,
    count_of,
    extent,
    one_stroke,
    pairs,
    stride,
)
from tdaxai.plots.credits import ring, settled_credits, short_names, shorten
from tdaxai.plots.raster import stipple
from tdaxai.plots.style import INK, MUTED, SERIES, credit_colors, credit_pixels, dot_sizes, largest
from tdaxai.topology.tents import landscape_layers

# Each degree's marker, and its key in a note. The last also serves all higher degrees.
MARKERS = ("square", "circle", "diamond", "cross")
MARKER_KEYS = ("■ H0", "● H1", "◆ H2", "✚ H3+")
N_LIVE_BY_CREDIT = 50
MAX_LAYERS_DRAWN = 25
MAX_NODES_DRAWN = 200
MAP_BINS = 48


def points_of(result: Explanation) -> DiagramPoints:
    """The players of a result that has to be for a diagram."""
    if not isinstance(result.players, DiagramPoints):
        raise TypeError(
            f"This picture shows a diagram's points, but the result is for {result.players.noun}s. "
            "Use result.plot()."
        )
    return result.players


def diagram_axes(points: Floats) -> tuple[Axis, Axis, Floats]:
    """Axes of birth and death, and where to draw each point: an infinite bar goes on top."""
    low, high = extent(points)
    pad = (high - low) / 20
    has_infinite_bar = np.isinf(points).any()
    top = high + 2 * pad if has_infinite_bar else high
    x = Axis.between("birth", low - pad, top + pad)
    y = replace(x, label="death")
    if has_infinite_bar:
        finite_ticks = {tick: label for tick, label in y.ticks.items() if tick <= high}
        y = replace(y, ticks=finite_ticks | {top: "∞"})
    return x, y, np.minimum(points, top)


def diagonal(x: Axis) -> Lines:
    """The line on which birth equals death."""
    return Lines([pairs([x.low, x.high], [x.low, x.high])], MUTED, width=1)


def alive_corner(x: Axis, y: Axis, position: float) -> Lines:
    """The dashed corner that holds the points which are alive at a position."""
    corner = pairs([x.low, position, position], [position, position, y.high])
    return Lines([corner], MUTED, width=1, dashed=True)


def diagram(
    result: Explanation,
    selected: int | None = None,
    removed: Sequence[int] = (),
    scale: float | None = None,
    title: str = "Diagram",
    n_labels: int = 3,
) -> Chart:
    """Points coloured by credit. Those alive at `scale` lie up and left of the dashed corner."""
    players = points_of(result)
    x, y, places = diagram_axes(players.points)
    credits = settled_credits(result)
    limit = largest(credits)
    lifetimes = places[:, 1] - places[:, 0]
    removed_rows = np.array(removed, dtype=int)
    is_present = ~np.isin(np.arange(len(places)), removed_rows)
    is_live = _choose_live(lifetimes, result.top)
    dims = np.ones(len(places), dtype=int) if players.dims is None else players.dims
    dims = np.minimum(dims, len(MARKERS) - 1)
    degrees = np.unique(dims).tolist()

    layers: dict[str, Layer] = {"diagonal": diagonal(x)}
    notes = []
    if len(degrees) > 1:
        notes.append("  ".join(MARKER_KEYS[degree] for degree in degrees))
    still = np.flatnonzero(is_present & ~is_live)
    if len(still):
        layers["still"] = _still_image(x, y, places[still], credits[still], limit)
        notes.append(f"{len(still):,} minor points are a still image.")
    if n_rough := np.count_nonzero(result.rough):
        notes.append(f"Grey: {count_of(int(n_rough), 'point')} with a rough credit.")
    if scale is not None:
        layers["scale"] = alive_corner(x, y, scale)
    for degree in degrees:
        rows = np.flatnonzero(is_present & is_live & (dims == degree))
        # The longest bars are drawn last, so that the crowd at the diagonal does not hide them.
        rows = rows[np.argsort(lifetimes[rows], kind="stable")]
        colors = credit_colors(credits[rows], limit)
        sizes = dot_sizes(credits[rows], limit)
        marker = MARKERS[degree]
        layers[f"H{degree}"] = Dots(places[rows], colors, sizes, marker, opacity=0.9, ids=rows)
    named = _with_room_for_a_label(places, result.top[:n_labels], x.span / 14)
    layers["removed"] = Dots(places[removed_rows], MUTED, 70, "cross", ids=removed_rows)
    layers["selected"] = ring(places, selected)
    layers["names"] = Texts(places[named], short_names(result, named), shift=11)
    return Chart(title, x, y, layers, limit=limit, note=" ".join(notes), square=True)


def landscape(
    block: TentBlock,
    point: Floats | None = None,
    color: str = INK,
    layers: tuple[int, int] | None = None,
    span: tuple[float, float] = (-np.inf, np.inf),
) -> Chart:
    """The layers that a model sees, with a range of them highlighted, and one point's tent."""
    first, last = layers or (1, block.n_layers)
    heights = landscape_layers(block.points, block.grid, block.n_layers)
    drawn = np.unique(np.linspace(0, block.n_layers - 1, MAX_LAYERS_DRAWN).round().astype(int))
    step = stride(len(block.grid), MAX_NODES_DRAWN)
    nodes = block.grid[::step]
    curves = pairs(nodes, heights[drawn, ::step])
    in_layers = (first <= drawn + 1) & (drawn + 1 <= last)
    in_span = (span[0] <= nodes) & (nodes <= span[1])

    x = Axis.around("position on the grid", block.grid)
    tents = [] if point is None else [tent(point, x.high)]
    y = Axis.around("height", heights, [0], *(shape[:, 1] for shape in tents))
    shapes: dict[str, Layer] = {
        "tent": Lines(tents, color, filled=True, opacity=0.3),
        "layers": Lines([one_stroke(curves)], MUTED, width=1, opacity=0.45),
        "lit": Lines([one_stroke(curves[in_layers][:, in_span])], SERIES[0], width=1.2),
        "outline": Lines(tents, color, width=2),
        "nodes": Lines([one_stroke(pairs(nodes[:, None], [y.low, 0]))], MUTED, width=1),
    }
    is_thinned = len(drawn) < block.n_layers
    note = f"{len(drawn)} of {block.n_layers} layers are drawn." if is_thinned else ""
    return Chart("Landscape", x, y, shapes, note=note)


def tent(point: Floats, end: float = np.inf) -> Floats:
    """A point's tent as a triangle; that of an infinite bar is cut off at `end`."""
    birth, death = point
    if np.isinf(death):
        return pairs([birth, end, end], [0, end - birth, 0])
    return pairs([birth, (birth + death) / 2, death], [0, (death - birth) / 2, 0])


def credit_maps(results: Explanations) -> list[Chart]:
    """For each class, the mean credit per diagram in each cell of the birth-death plane."""
    x, y, _ = diagram_axes(np.concatenate([points_of(result).points for result in results]))
    groups = results.by_target()
    maps = {target: _mean_credit_by_cell(group, x, y) for target, group in groups.items()}
    limit = largest(list(maps.values()))
    kind = "Class" if results[0].is_class else "Column"
    charts = []
    for target, group in groups.items():
        pixels = credit_pixels(maps[target], limit)
        pixels[maps[target] == 0, 3] = 0
        layers: dict[str, Layer] = {"map": Picture(pixels, smooth=False), "diagonal": diagonal(x)}
        title = "Credit map" if target is None else f"{kind} {shorten(target)}"
        note = f"For the {group[0].scale_name}; mean of {count_of(len(group), 'diagram')}."
        if any(result.rough.any() for result in group):
            note += " Rough credits from outside the top k are left out."
        charts.append(Chart(title, x, y, layers, limit=limit, note=note, square=True))
    return charts


def _mean_credit_by_cell(results: Explanations, x: Axis, y: Axis) -> Floats:
    """An image of the birth-death plane, top row first."""
    points = np.concatenate([points_of(result).points for result in results])
    points = np.nan_to_num(points, posinf=max(y.ticks, default=y.high))
    credits = np.concatenate([settled_credits(result) for result in results])
    edges = np.linspace(x.low, x.high, MAP_BINS + 1)
    sums, _ = np.histogramdd(points, [edges, edges], weights=credits)
    return np.rot90(sums) / len(results)


def _choose_live(lifetimes: Floats, by_credit: Ints) -> Bools:
    """Which points get a dot that can be clicked: the longest bars and the largest credits."""
    by_lifetime = np.argsort(-lifetimes, kind="stable")
    is_live = np.zeros(len(lifetimes), dtype=bool)
    is_live[by_lifetime[: MAX_LIVE_DOTS - N_LIVE_BY_CREDIT]] = True
    is_live[by_credit[:N_LIVE_BY_CREDIT]] = True
    return is_live


def _still_image(x: Axis, y: Axis, places: Floats, credits: Floats, limit: float) -> Picture:
    """Points as pixels, with one point for each hundredth of the axes."""
    _, firsts = np.unique(np.round(places / x.span, 2), axis=0, return_index=True)
    return stipple(x, y, places[firsts], credit_pixels(credits[firsts], limit), radius=4)


def _with_room_for_a_label(places: Floats, rows: Ints, label_height: float) -> Ints:
    """Those of the rows whose labels, to their right, would cover no other point."""
    offsets = (places - places[rows, None]) / label_height
    rightwards = offsets[..., 0]
    upwards = offsets[..., 1]
    is_covered = (rightwards >= 0) & (rightwards < 2.5) & (np.abs(upwards) < 0.5)
    is_covered[np.arange(len(rows)), rows] = False
    return rows[~is_covered.any(axis=1)]
