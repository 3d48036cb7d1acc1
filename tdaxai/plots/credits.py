"""Charts of credits by player, for every kind of player."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.explanation import SAMPLING_ERROR, Explanation
from tdaxai.plots.chart import (
    MAX_LIVE_DOTS,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Texts,
    boxes,
    count_of,
    number,
    pairs,
    spans,
)
from tdaxai.plots.style import INK, MUTED, NEUTRAL, credit_colors, largest, series_colors

MAX_NAME = 24
MAX_NUMBERED_BARS = 8
MAX_UNRANKED_ROWS = 4


def shorten(name: Hashable) -> str:
    """Cut the middle out of a name that would not fit beside an axis."""
    text = str(name)
    return text if len(text) <= MAX_NAME else f"{text[: MAX_NAME - 9]}…{text[-8:]}"


def short_names(result: Explanation, players: Ints) -> list[str]:
    """Some players' labels, shortened for an axis."""
    return [shorten(result.players.label(player)) for player in players]


def leaders(order: Ints, n: int, selected: int | None) -> Ints:
    """The first n players, with the selected one in place of the last if it is not among them."""
    if selected is None or selected in order[:n]:
        return order[:n]
    return np.append(order[: n - 1], selected)


def candidates_first(result: Explanation) -> Ints:
    """All players by falling absolute credit, with the pruned ones after the others."""
    return np.lexsort([-np.abs(result.values), result.pruned])


def settled_credits(result: Explanation) -> Floats:
    """The credits with 0 for the rough ones, for pictures in which a colour has no interval."""
    return np.where(result.rough, 0.0, result.values)


def ring(places: Floats, selected: int | None) -> Dots:
    """A ring around the selected player's place."""
    rows = [] if selected is None else [selected]
    return Dots(places[rows], sizes=260, hollow=True)


def waterfall(result: Explanation, selected: int | None = None, n: int = 8) -> Chart:
    """The largest credits as steps from the baseline to the prediction."""
    players = leaders(result.top, n, selected)
    names = short_names(result, players)
    steps = result.values[players]
    texts = [_bar_text(result.values[at], result.rough[at], signed=True) for at in players]
    half_widths = np.nan_to_num(result.upper[players] - steps, posinf=0.0)
    n_others = len(result.values) - len(players)
    if n_others or not result.adds_up:
        remainder = result.remainder(players)
        names.append(count_of(n_others, "other") if n_others else SAMPLING_ERROR)
        steps = np.append(steps, remainder)
        texts.append(number(remainder, signed=True))
        half_widths = np.append(half_widths, 0.0)

    levels = result.base_value + np.cumsum([0.0, *steps])
    starts = levels[:-1]
    stops = levels[1:]
    lows = stops - half_widths
    highs = stops + half_widths
    is_unsure = half_widths > 0
    rows = -np.arange(1.0, len(steps) + 1)
    ends = [result.base_value, result.prediction]
    end_places = pairs(ends, [0, -len(steps) - 1])
    text_places = np.vstack([pairs(np.maximum(starts, highs), rows), end_places])
    # The connector drops from each row to the next at the level reached so far.
    connector = pairs(levels.repeat(2), -(np.arange(1, 2 * len(levels) + 1) // 2))
    colors = credit_colors(steps, largest(result.values))

    x = Axis.around(result.quantity, levels, lows, highs, room=0.42)
    y = Axis.of_rows(["baseline", *names, "prediction"], _name_width(result))
    layers: dict[str, Layer] = {
        "selected": _row_highlight(x, rows[: len(players)][players == selected]),
        "connector": Lines([connector], MUTED, width=1, opacity=0.6),
        "bars": Lines(boxes(starts, stops, rows, 0.66), colors, filled=True),
        "rows": _click_targets(x, players, first_row=1),
        "intervals": Lines([spans(lows[is_unsure], highs[is_unsure], rows[is_unsure])]),
        "ends": Dots(end_places, marker="diamond"),
        "values": Texts(text_places, [*texts, *map(number, ends)]),
    }
    return Chart("Largest credits", x, y, layers)


def intervals(result: Explanation, selected: int | None = None, n: int = 14) -> Chart:
    """The leading intervals against ±θ, with pruned players in grey."""
    players = leaders(candidates_first(result), n, selected)
    values = result.values[players]
    lower = result.lower[players]
    upper = result.upper[players]
    is_pruned = result.pruned[players]
    theta = result.threshold or 0.0
    rows = -np.arange(len(players))

    x = Axis.around("credit", lower, upper, values, [theta, -theta])
    y = Axis.of_rows(short_names(result, players), _name_width(result))
    colors = np.where(is_pruned, NEUTRAL, credit_colors(values, largest(values))).tolist()
    bars = boxes(lower.clip(x.low, x.high), upper.clip(x.low, x.high), rows, 0.55)
    thresholds = [pairs(side, [y.low, y.high]) for side in (-theta, theta)] if theta else []
    layers: dict[str, Layer] = {
        "selected": _row_highlight(x, rows[players == selected]),
        "theta": Lines(thresholds, width=1, dashed=True),
        "bars": Lines(bars, colors, filled=True, opacity=0.45),
        "values": Dots(pairs(values, rows), colors, 50),
        "rows": _click_targets(x, players),
    }
    legend = {}
    if result.threshold is not None:
        legend = {f"±θ = {number(theta)}": INK, "pruned (rough)": NEUTRAL}
    n_hidden = np.count_nonzero(~result.pruned) - np.count_nonzero(~is_pruned)
    note = f"{n_hidden:,} more candidates are not shown." if n_hidden else ""
    return Chart("Intervals", x, y, layers, legend, note=note)


def grouped_bars(
    title: str,
    label: str,
    table: pd.DataFrame,
    colors: Mapping[str, str] | None = None,
    selected: int | None = None,
    n: int = 10,
    ranked: bool = True,
    rough: Bools | None = None,
) -> Chart:
    """A bar for each column of a table, in the rows with the largest values.

    The cells that `rough` marks are drawn pale.
    """
    values = table.to_numpy(dtype=float)
    players: Ints = np.arange(len(table))
    if ranked and len(table) > MAX_UNRANKED_ROWS:
        order = np.argsort(-np.abs(values).max(axis=1), kind="stable")
        players = leaders(order, n, selected)
    series = [str(name) for name in table.columns]
    legend = dict(colors or zip(series, series_colors(len(series)), strict=True))

    rows = -np.arange(len(players))
    height = 0.72 / len(series)
    offsets = ((len(series) - 1) / 2 - np.arange(len(series))) * height
    middles = np.add.outer(rows, offsets).ravel()
    lengths = values[players].ravel()
    fills = np.tile([legend[name] for name in series], len(players))
    is_rough = np.zeros(len(lengths), dtype=bool) if rough is None else rough[players].ravel()
    has_numbers = len(lengths) <= MAX_NUMBERED_BARS

    def bars(chosen: Bools, opacity: float) -> Lines:
        shapes = boxes(0, lengths[chosen], middles[chosen], 0.9 * height)
        return Lines(shapes, fills[chosen].tolist(), filled=True, opacity=opacity)

    x = Axis.around(label, lengths, [0], room=0.25 if has_numbers else 0.0)
    y = Axis.of_rows([shorten(name) for name in table.index[players]])
    layers: dict[str, Layer] = {
        "selected": _row_highlight(x, rows[players == selected]),
        "bars": bars(~is_rough, opacity=1.0),
        "rows": _click_targets(x, players),
    }
    if has_numbers:
        texts = list(map(_bar_text, lengths, is_rough.tolist()))
        layers["values"] = Texts(pairs(np.maximum(lengths, 0), middles), texts)
    notes = []
    if len(players) < len(table):
        notes.append(f"The largest {len(players)} of {len(table):,}.")
    if is_rough.any():
        layers["rough"] = bars(is_rough, opacity=0.3)
        notes.append("Pale bars rest on rough estimates from outside a top k.")
    return Chart(title, x, y, layers, legend, note=" ".join(notes))


def side_by_side(
    results: Mapping[str, Explanation],
    colors: Mapping[str, str] | None = None,
    selected: int | None = None,
    n: int = 10,
) -> Chart:
    """Named results' credits for the same players, as grouped bars."""
    index = next(iter(results.values())).players.index
    table = pd.DataFrame({name: result.values for name, result in results.items()}, index)
    rough = np.column_stack([result.rough for result in results.values()])
    return grouped_bars("Credits", "credit", table, colors, selected, n, rough=rough)


def agreement(title: str, results: Mapping[str, Explanation], selected: int | None = None) -> Chart:
    """Each player's credit in the second result against that in the first.

    Players that are rough in either result are left out.
    """
    first_name, second_name = results
    first, second = results.values()
    places = pairs(first.values, second.values)
    settled = np.flatnonzero(~first.rough & ~second.rough)
    if selected is not None and selected not in settled:
        selected = None
    order = settled[np.argsort(-np.abs(first.values[settled]))]
    players = np.sort(leaders(order, MAX_LIVE_DOTS // 2, selected))

    x = Axis.around(shorten(first_name), first.values[settled])
    y = Axis.around(shorten(second_name), second.values[settled])
    colors = credit_colors(first.values[players], largest(first.values))
    layers: dict[str, Layer] = {
        "diagonal": Lines([pairs([x.low, x.high], [x.low, x.high])], MUTED, 1, dashed=True),
        "players": Dots(places[players], colors, 26, opacity=0.85, ids=players),
        "selected": ring(places, selected),
    }
    notes = []
    if len(settled) > 2 and np.ptp(places[settled], axis=0).all():
        correlations = np.asarray(np.corrcoef(places[settled].T))
        notes.append(f"Correlation {correlations[0, 1]:.4f}.")
    if len(players) < len(settled):
        notes.append(f"Top {len(players)} shown.")
    if n_rough := len(places) - len(settled):
        notes.append(f"Without {count_of(n_rough, 'rough credit')}.")
    return Chart(title, x, y, layers, note=" ".join(notes))


def _bar_text(value: float, is_rough: bool, signed: bool = False) -> str:
    text = number(value, signed=signed)
    return f"≈ {text}" if is_rough else text


def _name_width(result: Explanation) -> int:
    """Room for any player's label, so that the margin stays put while the leaders change."""
    return min(result.players.longest_label, MAX_NAME)


def _click_targets(x: Axis, players: Ints, first_row: int = 0) -> Dots:
    """Invisible squares, which widgets stretch, to make each player's whole row clickable."""
    across = np.linspace(x.low, x.high, 5)
    rows = -first_row - np.arange(len(players))
    places = pairs(across, rows[:, None]).reshape(-1, 2)
    return Dots(places, sizes=400, marker="square", opacity=0, ids=players.repeat(len(across)))


def _row_highlight(x: Axis, rows: Floats | Ints) -> Lines:
    return Lines(boxes(x.low, x.high, rows, 1.0), MUTED, filled=True, opacity=0.18)
