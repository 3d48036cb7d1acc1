"""Charts of one layer's game at one grid point, for a few lettered points."""

from dataclasses import replace
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats
from tdaxai.landscapeshap.node_game import NodeGame
from tdaxai.plots.chart import Axis, Chart, Dots, Layer, Lines, Texts, blank, boxes, number, pairs
from tdaxai.plots.credits import grouped_bars, ring
from tdaxai.plots.diagrams import diagonal, tent
from tdaxai.plots.style import INK, MUTED, NEUTRAL, POSITIVE, SERIES, credit_colors, largest
from tdaxai.topology.tents import landscape_layers

NOBODY = "The coalition is empty."


class Board(NamedTuple):
    """All points, those in the coalition, their game, and the range in view."""

    points: Floats
    inside: Bools
    game: NodeGame
    ends: tuple[float, float]
    selected: int | None

    @property
    def letters(self) -> np.ndarray:
        """The names of all points."""
        return np.array(list(ascii_uppercase[: len(self.points)]), dtype=str)

    @property
    def credits(self) -> Floats:
        """Each point's Shapley value; 0 outside the coalition."""
        values = np.zeros(len(self.points))
        values[self.inside] = self.game.shapley
        return values


def diagram(board: Board) -> Chart:
    """The points to drag. Those in the dashed corner have a tent over the grid point."""
    (low, high) = board.ends
    position = board.game.position
    credits = board.credits
    pad = (high - low) / 25
    rows = np.arange(len(credits))
    x, y = (Axis.between(label, low - pad, high + pad) for label in ("birth", "death"))
    corner = pairs([x.low, position, position], [position, position, y.high])
    colors = credit_colors(credits, largest(credits))
    layers: dict[str, Layer] = {
        "diagonal": diagonal(x),
        "corner": Lines([corner], MUTED, width=1, dashed=True),
        "selected": replace(ring(board.points, board.selected), sizes=380),
        "names": Texts(board.points, board.letters.tolist(), shift=13),
        "points": Dots(
            board.points, colors, np.where(board.inside, 170, 40), ids=rows, draggable=True
        ),
    }
    return Chart("Diagram", x, y, layers, limit=largest(credits), note="Drag a point.", square=True)


def tents(board: Board) -> Chart:
    """Every tent, the chosen layer, and the grid point."""
    game = board.game
    (low, high) = board.ends
    inside = board.inside
    fine = np.linspace(low, high, 321)
    layer = landscape_layers(game.points, fine, game.layer)[-1]
    x = Axis.between("position", low, high)
    y = Axis.between("height", 0, _ceiling(board))
    shapes = np.array([tent(point) for point in board.points]).reshape(-1, 3, 2)
    colors = credit_colors(game.shapley, largest(game.shapley))
    layers: dict[str, Layer] = {
        "layer": Lines([pairs(fine, layer)], SERIES[0], width=7, opacity=0.45),
        "absent": Lines(list(shapes[~inside]), MUTED, width=1, dashed=True),
        "tents": Lines(list(shapes[inside]), colors, width=2),
        "position": Lines([pairs(game.position, [0, y.high])], MUTED, width=1, dashed=True),
        "heights": Dots(pairs(game.position, game.heights), colors, 50),
        "names": Texts(shapes[:, 1] + [0, y.high / 25], board.letters.tolist(), shift=-4),
    }
    return Chart("Tents", x, y, layers, {f"layer {game.layer}": SERIES[0]})


def rules(board: Board) -> Chart:
    """Shapley's shares beside the owner-takes-all rule."""
    if not board.inside.any():
        return blank("Credit", NOBODY)
    game = board.game
    letters = board.letters[board.inside]
    table = pd.DataFrame(
        {"Shapley": game.shapley, "owner takes all": game.owner_takes_all}, letters
    )
    colors = {"Shapley": POSITIVE, "owner takes all": NEUTRAL}
    return grouped_bars("Credit", "credit", table, colors, _place(board), ranked=False)


def ranks(board: Board) -> Chart:
    """The tents from the tallest down. The one at the layer's rank is the coalition's worth."""
    game = board.game
    order = board.game.ranking
    if not len(order):
        return blank("Ranks", NOBODY)
    heights = game.heights[order]
    rows = -np.arange(len(order))
    colors = np.where(rows == 1 - game.layer, SERIES[0], NEUTRAL).tolist()
    names = [f"{rank}: {name}" for rank, name in enumerate(board.letters[board.inside][order], 1)]
    layers: dict[str, Layer] = {
        "bars": Lines(boxes(0, heights, rows, 0.66), colors, filled=True),
        "values": Texts(pairs(heights, rows), list(map(number, heights))),
    }
    x = Axis.between("height at the grid point", 0, 1.1 * _ceiling(board))
    return Chart("Ranks", x, Axis.of_rows(names), layers, {"the coalition's worth": SERIES[0]})


def stability(board: Board, earlier: Floats) -> Chart:
    """How far the last move changed each rank's credit, against Theorem 3.9's bound."""
    moved, bound = board.game.movement(earlier[board.inside])
    if not len(moved):
        return blank("Stability", NOBODY)
    rows = -np.arange(len(moved))
    layers: dict[str, Layer] = {
        "bound": Lines(boxes(0, bound, rows, 0.66), NEUTRAL, filled=True, opacity=0.5),
        "moved": Lines(boxes(0, moved, rows, 0.3), INK, filled=True),
    }
    x = Axis.between("change in credit", 0, Axis.around("", bound, [0]).high)
    y = Axis.of_rows([f"rank {rank}" for rank in 1 - rows])
    note = "" if bound.any() else "Move a point whose tent covers the grid point."
    return Chart("Stability", x, y, layers, {"last move": INK, "bound": NEUTRAL}, note=note)


def _ceiling(board: Board) -> float:
    """Room for the tallest tent, which changes only when a tent is very tall."""
    return max(0.36 * (board.ends[1] - board.ends[0]), 0.56 * np.diff(board.points).max(initial=0))


def _place(board: Board) -> int | None:
    """The selected point's number within the coalition."""
    is_inside = board.selected is not None and board.inside[board.selected]
    return int(board.inside[: board.selected].sum()) if is_inside else None
