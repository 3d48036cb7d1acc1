"""Charts of credits by player, for diagrams and tables alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tdaxai.compiled import Ints
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Texts,
    boxes,
    number,
    pairs,
    spans,
)
from tdaxai.plots.style import INK, MUTED, NEUTRAL, credit_colors, largest, series_colors

MAX_NAME = 24


def shorten(name: object) -> str:
    """A label that fits beside an axis."""
    text = str(name)
    return text if len(text) <= MAX_NAME else f"{text[: MAX_NAME - 9]}…{text[-8:]}"


def short_names(result: Explanation, players: Ints) -> list[str]:
    """Labels for axes: a feature's name, or a point's row."""
    if result.points is None:
        return [shorten(result.names[player]) for player in players]
    return [f"#{player}" for player in players]


def name_room(result: Explanation) -> int:
    """The longest of the short names, so that a margin stays put while the leaders change."""
    return 5 if result.points is not None else max(map(len, map(shorten, result.names)), default=1)


def leaders(order: Ints, n: int, selected: int | None) -> Ints:
    """The first n players, the last giving way to the selected one if need be."""
    if selected is None or selected in order[:n]:
        return order[:n]
    return np.append(order[: n - 1], selected)


def waterfall(result: Explanation, selected: int | None = None, n: int = 8) -> Chart:
    """The largest credits as steps from the baseline to the prediction."""
    players = leaders(result.top, n, selected)
    names = short_names(result, players)
    steps = result.values[players]
    texts = [
        "≈ " * int(rough) + number(step, signed=True)
        for step, rough in zip(steps, result.rough[players], strict=True)
    ]
    if n_others := len(result.values) - len(players):
        steps = np.append(steps, result.prediction - result.base_value - steps.sum())
        names.append(f"{n_others:,} other{'s' * (n_others > 1)}")
        texts.append(number(steps[-1], signed=True))
    colors = credit_colors(steps, largest(result.values))
    stops = result.base_value + np.cumsum([0.0, *steps])
    rows = -np.arange(1.0, len(steps) + 1)
    ends = [result.base_value, result.prediction]
    reach = np.zeros(len(steps))
    reach[: len(players)] = np.nan_to_num((result.upper - result.values)[players], posinf=0.0)
    lows = stops[1:] - reach
    highs = stops[1:] + reach
    unsure = reach > 0
    end_places = pairs(ends, [0, -len(steps) - 1])
    connector = pairs(np.repeat(stops, 2), -(np.arange(1, 2 * len(stops) + 1) // 2))
    x = Axis.around(result.subject, stops, lows, highs, room=0.42)
    layers: dict[str, Layer] = {
        "selected": _row_light(x, rows[: len(players)][players == selected]),
        "connector": Lines([connector], MUTED, width=1, opacity=0.6),
        "bars": Lines(boxes(stops[:-1], stops[1:], rows, 0.66), colors, filled=True),
        "rows": _row_targets(x, players, first=1),
        "intervals": Lines(spans(lows[unsure], highs[unsure], rows[unsure]), width=1.5),
        "ends": Dots(end_places, marker="diamond"),
        "values": Texts(
            np.vstack([pairs(np.maximum(stops[:-1], highs), rows), end_places]),
            [*texts, *map(number, ends)],
        ),
    }
    y = Axis.of_rows(["baseline", *names, "prediction"], name_room(result))
    return Chart("Largest credits", x, y, layers)


def intervals(result: Explanation, selected: int | None = None, n: int = 14) -> Chart:
    """The leading intervals against ±θ, with pruned players in grey."""
    is_out = (
        np.zeros(len(result.values), bool) if result.pruned_at is None else result.pruned_at >= 0
    )
    players = leaders(np.lexsort([-np.abs(result.values), is_out]), n, selected)
    values = result.values[players]
    rows = -np.arange(len(players))
    theta = result.threshold or 0.0
    x = Axis.around("credit", result.lower[players], result.upper[players], values, [theta, -theta])
    lows, highs = (np.clip(end[players], x.low, x.high) for end in (result.lower, result.upper))
    colors = np.where(is_out[players], NEUTRAL, credit_colors(values, largest(values))).tolist()
    y = Axis.of_rows(short_names(result, players), name_room(result))
    sides = [pairs(side, [y.low, y.high]) for side in (-theta, theta)]
    layers: dict[str, Layer] = {
        "selected": _row_light(x, rows[players == selected]),
        "theta": Lines(sides * bool(theta), width=1, dashed=True),
        "bars": Lines(boxes(lows, highs, rows, 0.55), colors, filled=True, opacity=0.45),
        "values": Dots(pairs(values, rows), colors, 50),
        "rows": _row_targets(x, players),
    }
    n_hidden = np.count_nonzero(~is_out) - np.count_nonzero(~is_out[players])
    legend = {f"±θ = {number(theta)}": INK, "pruned (rough)": NEUTRAL}
    note = f"{n_hidden:,} more candidates are not shown." * bool(n_hidden)
    return Chart(
        "Intervals", x, y, layers, legend if result.threshold is not None else {}, note=note
    )


def grouped_bars(
    title: str,
    label: str,
    table: pd.DataFrame,
    colors: Mapping[str, str] | None = None,
    selected: int | None = None,
    n: int = 10,
    ranked: bool = True,
) -> Chart:
    """A bar per column, for the rows with the largest values."""
    values = table.to_numpy(dtype=float)
    order = np.argsort(-np.abs(values).max(axis=1), kind="stable")
    players = leaders(order, n, selected) if ranked and len(table) > 4 else np.arange(len(table))
    names = [str(name) for name in table.columns]
    n_columns = table.shape[1]
    legend = dict(colors or zip(names, series_colors(n_columns), strict=True))
    height = 0.72 / n_columns
    rows = -np.arange(len(players))
    middles = np.add.outer(rows, ((n_columns - 1) / 2 - np.arange(n_columns)) * height).ravel()
    lengths = values[players].ravel()
    fills = [legend[name] for name in names] * len(players)
    is_roomy = len(lengths) <= 8
    x = Axis.around(label, lengths, [0], room=0.25 * is_roomy)
    shapes = boxes(0, lengths, middles, 0.9 * height)
    layers: dict[str, Layer] = {
        "selected": _row_light(x, rows[players == selected]),
        "bars": Lines(shapes, fills, filled=True),
        "rows": _row_targets(x, players),
    }
    if is_roomy:
        layers["values"] = Texts(pairs(np.maximum(lengths, 0), middles), list(map(number, lengths)))
    y = Axis.of_rows([shorten(name) for name in table.index[players]])
    note = f"The largest {len(players)} of {len(table):,}." * (len(players) < len(table))
    return Chart(title, x, y, layers, legend, note=note)


def agreement(title: str, results: Mapping[str, Explanation], selected: int | None = None) -> Chart:
    """Each player's credit in the second result against that in the first."""
    (first_name, first), (second_name, second) = results.items()
    both = pairs(first.values, second.values)
    order = np.argsort(-np.abs(first.values))
    players = np.sort(leaders(order, MAX_LIVE_DOTS // 2, selected))
    x = Axis.around(shorten(first_name), first.values)
    y = Axis.around(shorten(second_name), second.values)
    colors = credit_colors(first.values[players], largest(first.values))
    layers: dict[str, Layer] = {
        "diagonal": Lines([pairs([x.low, x.high], [x.low, x.high])], MUTED, 1, dashed=True),
        "players": Dots(both[players], colors, 26, opacity=0.85, ids=players),
        "selected": ring(both, selected),
    }
    notes = [f"Top {len(players)} shown."] * (len(players) < len(both))
    if len(both) > 2 and np.ptp(both, axis=0).all():
        notes.insert(0, f"Correlation {np.asarray(np.corrcoef(both.T))[0, 1]:.4f}.")
    return Chart(title, x, y, layers, note=" ".join(notes))


def ring(places: np.ndarray, selected: int | None) -> Dots:
    """The mark of the selection."""
    return Dots(places[[] if selected is None else [selected]], sizes=260, hollow=True)


def _row_targets(x: Axis, players: Ints, first: int = 0) -> Dots:
    """Unseen squares, which widgets stretch, to make each player's whole row clickable."""
    across = np.linspace(x.low, x.high, 5)
    rows = -first - np.arange(len(players))
    places = pairs(across, rows[:, None]).reshape(-1, 2)
    return Dots(places, sizes=400, marker="square", opacity=0, ids=players.repeat(len(across)))


def _row_light(x: Axis, rows: np.ndarray) -> Lines:
    return Lines(boxes(x.low, x.high, rows, 1.0), MUTED, filled=True, opacity=0.18)
