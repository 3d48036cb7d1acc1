"""Charts of paths over a model's surface, and of the credit along one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from tdaxai.compiled import Floats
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
)
from tdaxai.plots.credits import grouped_bars, leaders, short_names, shorten
from tdaxai.plots.raster import stipple
from tdaxai.plots.runs import readable
from tdaxai.plots.style import INK, MUTED, NEGATIVE, POSITIVE, SERIES, credit_colors, largest

COLORS = {
    "straight": SERIES[2],
    "interventional": SERIES[1],
    "serial": SERIES[3],
    "likely": SERIES[5],
}
SURFACE_SIDE = 90
MAX_DATA_DRAWN = 5000
MAX_TRACE_POINTS = 400
TICK_CELLS = 70  # crossings that are closer than the axis over this share a mark


class Slice(NamedTuple):
    """A model's output over two features, with the data on top."""

    features: list[int]
    x: Axis
    y: Axis
    surface: Picture
    data: Picture
    note: str


def color_of(path: str) -> str:
    """The colour of a kind of path, in every chart."""
    return COLORS.get(path, SERIES[4])


def take_slice(outputs: Any, names: Any, data: Floats, point: Floats, features: list[int]) -> Slice:
    """Call `outputs` on a grid over two features, with the others fixed at the point's values."""
    x, y = (Axis.around(shorten(names[at]), data[:, at], point[at]) for at in features)
    shares = (np.arange(SURFACE_SIDE) + 0.5) / SURFACE_SIDE
    rows = np.tile(point, (SURFACE_SIDE**2, 1))
    across = x.low + shares * (x.high - x.low)
    down = y.high - shares * (y.high - y.low)
    rows[:, features] = pairs(across, down[:, None]).reshape(-1, 2)
    heights = outputs(rows).reshape(SURFACE_SIDE, SURFACE_SIDE)
    low, high = extent(heights)
    pixels = np.empty((*heights.shape, 4), dtype=np.uint8)
    pixels[..., :3] = 255 * np.array(to_rgb(SERIES[0]))
    pixels[..., 3] = 130 * (heights - low) / (high - low)
    shown = data[:: -(-len(data) // MAX_DATA_DRAWN), features]
    note = f"Clear to green: output from {number(low, 2)} to {number(high, 2)}."
    if n_others := len(point) - 2:
        note += f" Other features ({n_others}) are fixed at the point's values."
    dots = stipple(x, y, shown[np.isfinite(shown).all(axis=1)], radius=2.2)
    return Slice(features, x, y, Picture(pixels), dots, note)


def surface(
    view: Slice,
    names: Sequence[Any],
    ends: Floats,
    traces: Mapping[str, Sequence[Trace]],
    bundle: tuple[str, Sequence[Floats]],
    cursor: Floats,
) -> Chart:
    """Paths from the first of `ends` to the second. A tick marks each split that they cross."""
    x = view.x
    y = view.y
    features = view.features
    handles = ends[:, features]
    every = [trace for own in traces.values() for trace in own]
    if not np.isfinite(handles).all():
        return blank("Paths", "The point or the reference lacks one of these features.")
    routes = [
        one_stroke([_corners(t.points[:, features]) for t in own])[0] for own in traces.values()
    ]
    crowd = one_stroke([_corners(route[:, features]) for route in bundle[1]])
    layers: dict[str, Layer] = {
        "surface": view.surface,
        "data": view.data,
        "bundle": Lines(crowd, color_of(bundle[0]), width=0.5, opacity=0.3),
        "crossings": Lines(_crossing_ticks(view, names, every), [NEGATIVE, POSITIVE], width=1),
        "paths": Lines(routes, list(map(color_of, traces)), width=3),
        "cursor": Dots(cursor[None, features], sizes=60, marker="diamond"),
        "reference": Dots(handles[:1], MUTED, 170, draggable=True),
        "point": Dots(handles[1:], INK, 170, draggable=True),
    }
    legend = {"reference": MUTED, "point": INK}
    return Chart("Paths", x, y, layers, legend, note=view.note, square=True)


def along(
    trace: Trace, result: Explanation, path: str, position: float, selected: int | None
) -> Chart:
    """The change in the output along one path, and the running credits that add up to it."""
    order = np.argsort(-np.abs(trace.credits[-1]), kind="stable")
    players = leaders(order, 5, selected)
    at = trace.positions
    # Even in position, so that thinning moves no jump by more than a pixel.
    kept = np.unique(at.searchsorted(np.linspace(0, 1, MAX_TRACE_POINTS)).clip(max=len(at) - 1))
    change = trace.outputs[kept] - trace.outputs[0]
    credits = trace.credits[kept][:, players].T
    ticks = Axis.between("", 0, 1).ticks
    x = Axis("from the reference to the point", 0, 1.28, ticks)
    y = Axis.around("credit so far", change, credits)
    colors = credit_colors(credits[:, -1], largest(credits[:, -1]))
    named = readable(credits[:, -1], (y.high - y.low) / 16, range(len(players)))
    now = np.interp(position, at, trace.outputs)
    layers: dict[str, Layer] = {
        "cursor": Lines([pairs(position, [y.low, y.high])], MUTED, width=1, dashed=True),
        "output": Lines([pairs(at[kept], change)], color_of(path), width=2.5),
        "credits": Lines(list(pairs(at[kept], credits)), colors),
        "now": Dots(pairs([position], [now - trace.outputs[0]]), sizes=60, marker="diamond"),
        "names": Texts(pairs(1, credits[named, -1]), short_names(result, players[named]), shift=4),
    }
    note = f"At {position:.0%} of the way the {result.output} is {number(now)}."
    return Chart("Along one path", x, y, layers, {"change in output": color_of(path)}, note=note)


def side_by_side(results: Mapping[str, Explanation], selected: int | None = None) -> Chart:
    """Each path's credits."""
    names = list(map(str, next(iter(results.values())).names))
    table = pd.DataFrame({path: result.values for path, result in results.items()}, names)
    return grouped_bars(
        "Credits", "credit", table, {p: color_of(p) for p in results}, selected, n=4
    )


def jumps(trace: Trace) -> Chart:
    """The jumps along one path, summed over short stretches."""
    if trace.crossings.empty:
        return blank("Crossings", "The model has no jumps along this path.")
    sums, edges = np.histogram(trace.crossings.position, 200, (0, 1), weights=trace.crossings.jump)
    stems = pairs((edges[:-1, None] + edges[1:, None]) / 2, pairs(0, sums))
    x = Axis.between("from the reference to the point", 0, 1)
    y = Axis.around("jump", sums, [0])
    layers: dict[str, Layer] = {
        "stems": Lines(_by_sign(stems, sums), [NEGATIVE, POSITIVE], width=2)
    }
    return Chart("Crossings", x, y, layers, note=f"{len(trace.crossings):,} crossings.")


def straying(distances: Mapping[str, float]) -> Chart:
    """How far each kind of path is from the data."""
    rows = -np.arange(len(distances))
    lengths = np.array(list(distances.values()))
    layers: dict[str, Layer] = {
        "bars": Lines(boxes(0, lengths, rows, 0.66), list(map(color_of, distances)), filled=True),
        "values": Texts(pairs(lengths, rows), list(map(number, lengths))),
    }
    x = Axis.around(
        "mean distance to the nearest row, in standard deviations", lengths, [0], room=0.1
    )
    return Chart("Distance from the data", x, Axis.of_rows(list(distances)), layers)


def _corners(polyline: Floats) -> Floats:
    """A polyline without the vertices at which it stands still or goes straight on."""
    if len(polyline) < 4:
        return polyline
    polyline = polyline[np.append(True, np.diff(polyline, axis=0).any(axis=1))]
    if len(polyline) < 3:
        return polyline
    turns = np.abs(np.diff(np.arctan2(*np.diff(polyline, axis=0).T))) > 1e-3
    return polyline[np.concatenate([[True], turns, [True]])]


def _crossing_ticks(view: Slice, names: Sequence[Any], traces: Sequence[Trace]) -> list[Floats]:
    """A short piece of each split, longer for a larger jump."""
    cell = np.array([view.x.high - view.x.low, view.y.high - view.y.low]) / TICK_CELLS
    found = [np.empty((0, 4))]
    for trace in traces:
        for axis, feature in enumerate(view.features):
            own = trace.crossings[[name == names[feature] for name in trace.crossings.feature]]
            if len(own):
                at = trace.positions.searchsorted(own.position).clip(max=len(trace.positions) - 1)
                places = trace.points[at][:, view.features]
                found.append(np.column_stack([places, np.full(len(own), axis), own.jump]))
    marks = np.concatenate(found)
    keys = np.column_stack([np.round(marks[:, :2] / cell), marks[:, 2]])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sums = np.bincount(groups.ravel(), marks[:, 3], len(firsts))
    marks = marks[firsts]
    reach = (0.55 + 1.8 * np.sqrt(np.abs(sums) / largest(sums)))[:, None] * cell
    reach *= marks[:, 2:3] != np.arange(2)
    return _by_sign(np.stack([marks[:, :2] - reach, marks[:, :2] + reach], axis=1), sums)


def _by_sign(segments: Floats, values: Any) -> list[Floats]:
    """One curve of the segments with negative values, and one of those with positive."""
    sides = (one_stroke(list(segments[side])) for side in (values < 0, values > 0))
    return [side[0] if side else np.empty((0, 2)) for side in sides]
