"""Charts of paths over a model's surface, and of the credit along one."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.explanation import Explanation
from tdaxai.paths.trace import Trace
from tdaxai.plots.chart import (
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Picture,
    Texts,
    blank,
    boxes,
    extent,
    number,
    one_stroke,
    pairs,
    stride,
)
from tdaxai.plots.credits import leaders, short_names, shorten
from tdaxai.plots.raster import stipple
from tdaxai.plots.runs import with_room_for_names
from tdaxai.plots.style import (
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    SERIES,
    credit_colors,
    largest,
    rgb_levels,
)

COLORS = {
    "straight": SERIES[2],
    "interventional": SERIES[1],
    "serial": SERIES[3],
    "likely": SERIES[5],
}
POSITION_LABEL = "from the reference to the point"
SURFACE_SIDE = 90
MAX_DATA_DRAWN = 5000
MAX_TRACE_POINTS = 400
JUMP_BINS = 200
TICK_CELLS = 70  # crossings that are closer than the axis over this share a mark


class Slice(NamedTuple):
    """A model's output over two features, with the data on top."""

    features: list[int]
    x: Axis
    y: Axis
    surface: Picture
    data: Picture
    note: str


class Bundle(NamedTuple):
    """The polylines of one kind of path, from many references."""

    path: str
    routes: Sequence[Floats]


def color_of(path: str) -> str:
    """The colour of a kind of path, in every chart."""
    return COLORS.get(path, SERIES[4])


def colors_of(paths: Iterable[str]) -> dict[str, str]:
    """A legend for several kinds of path."""
    return {path: color_of(path) for path in paths}


def take_slice(
    outputs: Callable[[Floats], Floats],
    names: Sequence[Hashable],
    data: Floats,
    point: Floats,
    features: list[int],
    scale_name: str,
) -> Slice:
    """Call `outputs` on a grid over two features, with the others fixed at the point's values."""
    x, y = (Axis.around(shorten(names[at]), data[:, at], point[at]) for at in features)
    centres = (np.arange(SURFACE_SIDE) + 0.5) / SURFACE_SIDE
    across = x.low + centres * x.span
    down = y.high - centres * y.span
    rows = np.tile(point, (SURFACE_SIDE**2, 1))
    rows[:, features] = pairs(across, down[:, None]).reshape(-1, 2)
    heights = outputs(rows).reshape(SURFACE_SIDE, SURFACE_SIDE)

    low, high = extent(heights)
    pixels = np.empty((*heights.shape, 4), dtype=np.uint8)
    pixels[..., :3] = rgb_levels(SERIES[0])
    pixels[..., 3] = 130 * (heights - low) / (high - low)
    shown = data[:: stride(len(data), MAX_DATA_DRAWN), features]
    dots = stipple(x, y, shown[np.isfinite(shown).all(axis=1)], radius=2.2)
    note = f"Clear to green: {scale_name} from {number(low, 2)} to {number(high, 2)}."
    if n_others := len(point) - 2:
        note += f" Other features ({n_others}) are fixed at the point's values."
    return Slice(features, x, y, Picture(pixels), dots, note)


def surface(
    view: Slice,
    names: Sequence[Hashable],
    ends: Floats,
    traces: Mapping[str, Sequence[Trace]],
    bundle: Bundle,
    cursor: Floats,
) -> Chart:
    """Paths from the first of `ends` to the second. A tick marks each split that they cross."""
    handles = ends[:, view.features]
    if not np.isfinite(handles).all():
        return blank("Paths", "The point or the reference lacks one of these features.")

    def project(polylines: Iterable[Floats]) -> Floats:
        return one_stroke([_corners(polyline[:, view.features]) for polyline in polylines])

    routes = [project(trace.points for trace in group) for group in traces.values()]
    all_traces = [trace for group in traces.values() for trace in group]
    layers: dict[str, Layer] = {
        "surface": view.surface,
        "data": view.data,
        "bundle": Lines([project(bundle.routes)], color_of(bundle.path), width=0.5, opacity=0.3),
        "crossings": _crossing_ticks(view, names, all_traces),
        "paths": Lines(routes, list(map(color_of, traces)), width=3),
        "cursor": Dots(cursor[None, view.features], sizes=60, marker="diamond"),
        "reference": Dots(handles[:1], MUTED, 170, draggable=True),
        "point": Dots(handles[1:], INK, 170, draggable=True),
    }
    legend = {"reference": MUTED, "point": INK}
    return Chart("Paths", view.x, view.y, layers, legend, note=view.note, square=True)


def along(
    trace: Trace, result: Explanation, path: str, position: float, selected: int | None
) -> Chart:
    """The change in the output along one path, and the running credits that add up to it."""
    order = np.argsort(-np.abs(trace.credits[-1]), kind="stable")
    players = leaders(order, 5, selected)
    # Even in position, so that thinning moves no jump by more than a pixel.
    kept = np.unique(_steps_at(trace, np.linspace(0, 1, MAX_TRACE_POINTS)))
    positions = trace.positions[kept]
    change = trace.outputs[kept] - trace.outputs[0]
    credits = trace.credits[kept][:, players].T
    finals = credits[:, -1]
    now = float(np.interp(position, trace.positions, trace.outputs))

    # The axis goes on past 1 to leave room for the names.
    x = Axis(POSITION_LABEL, 0, 1.28, Axis.between("", 0, 1).ticks)
    y = Axis.around("credit so far", change, credits)
    named = with_room_for_names(finals, y.span / 16, range(len(players)))
    layers: dict[str, Layer] = {
        "cursor": Lines([pairs(position, [y.low, y.high])], MUTED, width=1, dashed=True),
        "output": Lines([pairs(positions, change)], color_of(path), width=2.5),
        "credits": Lines(list(pairs(positions, credits)), credit_colors(finals, largest(finals))),
        "now": Dots(pairs([position], [now - trace.outputs[0]]), sizes=60, marker="diamond"),
        "names": Texts(pairs(1, finals[named]), short_names(result, players[named]), shift=4),
    }
    legend = {f"change in {result.scale_name}": color_of(path)}
    note = f"At {position:.0%} of the way the {result.scale_name} is {number(now)}."
    return Chart("Along one path", x, y, layers, legend, note=note)


def jumps(trace: Trace) -> Chart:
    """The jumps along one path, summed over short stretches."""
    crossings = trace.crossings
    if crossings.empty:
        return blank("Crossings", "The model has no jumps along this path.")
    sums, edges = np.histogram(crossings.position, JUMP_BINS, (0, 1), weights=crossings.jump)
    centres = (edges[:-1] + edges[1:]) / 2
    stems = pairs(centres[:, None], pairs(0, sums))
    x = Axis.between(POSITION_LABEL, 0, 1)
    y = Axis.around("jump", sums, [0])
    layers: dict[str, Layer] = {"stems": _colored_by_sign(stems, sums, width=2)}
    return Chart("Crossings", x, y, layers, note=f"{len(crossings):,} crossings.")


def straying(distances: Mapping[str, float]) -> Chart:
    """How far each kind of path is from the data."""
    rows = -np.arange(len(distances))
    lengths = np.array(list(distances.values()))
    layers: dict[str, Layer] = {
        "bars": Lines(boxes(0, lengths, rows, 0.66), list(map(color_of, distances)), filled=True),
        "values": Texts(pairs(lengths, rows), list(map(number, lengths))),
    }
    label = "mean distance to the nearest row, in standard deviations"
    x = Axis.around(label, lengths, [0], room=0.1)
    return Chart("Distance from the data", x, Axis.of_rows(list(distances)), layers)


def _steps_at(trace: Trace, positions: Floats) -> Ints:
    """The first step of a trace at or after each position."""
    return trace.positions.searchsorted(positions).clip(max=len(trace.positions) - 1)


def _corners(polyline: Floats) -> Floats:
    """A polyline without the vertices at which it stands still or goes straight on."""
    if len(polyline) < 4:
        return polyline
    has_moved = np.diff(polyline, axis=0).any(axis=1)
    polyline = polyline[np.append(True, has_moved)]
    if len(polyline) < 3:
        return polyline
    headings = np.arctan2(*np.diff(polyline, axis=0).T)
    turns = np.abs(np.diff(headings)) > 1e-3
    return polyline[np.concatenate([[True], turns, [True]])]


def _crossings_in_view(view: Slice, names: Sequence[Hashable], traces: Sequence[Trace]) -> Floats:
    """A row for each crossing of a split on one of the two axes: x, y, that axis, and the jump."""
    found = [np.empty((0, 4))]
    for trace in traces:
        for axis, feature in enumerate(view.features):
            is_on_axis = [name == names[feature] for name in trace.crossings.feature]
            if any(is_on_axis):
                crossings = trace.crossings[is_on_axis]
                places = trace.points[_steps_at(trace, crossings.position)][:, view.features]
                axes = np.full(len(crossings), axis)
                found.append(np.column_stack([places, axes, crossings.jump]))
    return np.concatenate(found)


def _crossing_ticks(view: Slice, names: Sequence[Hashable], traces: Sequence[Trace]) -> Lines:
    """A short piece of each split that is crossed, longer for a larger jump."""
    crossings = _crossings_in_view(view, names, traces)
    places = crossings[:, :2]
    axes = crossings[:, 2]
    cell = np.array([view.x.span, view.y.span]) / TICK_CELLS
    keys = np.column_stack([np.round(places / cell), axes])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sums = np.bincount(groups.ravel(), crossings[:, 3], len(firsts))
    half_lengths = 0.55 + 1.8 * np.sqrt(np.abs(sums) / largest(sums))
    # A split on one axis runs along the other.
    directions = axes[firsts, None] != np.arange(2)
    reach = half_lengths[:, None] * cell * directions
    ticks = np.stack([places[firsts] - reach, places[firsts] + reach], axis=1)
    return _colored_by_sign(ticks, sums, width=1)


def _colored_by_sign(segments: Floats, values: Floats | Ints, width: float) -> Lines:
    """The segments with negative values as one curve, and those with positive ones as another."""
    curves = [one_stroke(segments[values < 0]), one_stroke(segments[values > 0])]
    return Lines(curves, [NEGATIVE, POSITIVE], width)
