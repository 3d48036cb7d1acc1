"""Charts of one layer's game at one grid point, for a few lettered points."""

from dataclasses import replace
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdaxai.compiled import Bools, Floats
from tdaxai.landscapeshap.node_game import NodeGame
from tdaxai.plots.chart import Axis, Chart, Dots, Layer, Lines, Texts, blank, boxes, number, pairs
from tdaxai.plots.credits import grouped_bars, ring
from tdaxai.plots.diagrams import alive_corner, diagonal, tent
from tdaxai.plots.style import INK, MUTED, NEUTRAL, POSITIVE, SERIES, credit_colors, largest
from tdaxai.topology.tents import landscape_layers

EMPTY_COALITION = "The coalition is empty."


class Board(NamedTuple):
    """All points, those in the coalition, their game, and the range in view."""

    points: Floats
    inside: Bools
    game: NodeGame
    ends: tuple[float, float]
    selected: int | None

    @property
    def letters(self) -> NDArray[np.str_]:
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
    low, high = board.ends
    pad = (high - low) / 25
    x = Axis.between("birth", low - pad, high + pad)
    y = replace(x, label="death")
    limit = largest(board.credits)
    colors = credit_colors(board.credits, limit)
    sizes = np.where(board.inside, 170, 40)
    rows = np.arange(len(board.points))
    layers: dict[str, Layer] = {
        "diagonal": diagonal(x),
        "corner": alive_corner(x, y, board.game.position),
        "selected": replace(ring(board.points, board.selected), sizes=380),
        "names": Texts(board.points, board.letters.tolist(), shift=13),
        "points": Dots(board.points, colors, sizes, ids=rows, draggable=True),
    }
    return Chart("Diagram", x, y, layers, limit=limit, note="Drag a point.", square=True)


def tents(board: Board) -> Chart:
    """Every tent, the chosen layer, and the grid point."""
    game = board.game
    x = Axis.between("position", *board.ends)
    y = Axis.between("height", 0, _ceiling(board))
    positions = np.linspace(x.low, x.high, 321)
    layer = landscape_layers(game.points, positions, game.layer)[-1]
    shapes = np.array([tent(point) for point in board.points]).reshape(-1, 3, 2)
    peaks = shapes[:, 1]
    colors = credit_colors(game.shapley, largest(game.shapley))
    layers: dict[str, Layer] = {
        "layer": Lines([pairs(positions, layer)], SERIES[0], width=7, opacity=0.45),
        "absent": Lines(list(shapes[~board.inside]), MUTED, width=1, dashed=True),
        "tents": Lines(list(shapes[board.inside]), colors, width=2),
        "position": Lines([pairs(game.position, [0, y.high])], MUTED, width=1, dashed=True),
        "heights": Dots(pairs(game.position, game.heights), colors, 50),
        "names": Texts(peaks + pairs(0, y.high / 25), board.letters.tolist(), shift=-4),
    }
    return Chart("Tents", x, y, layers, {f"layer {game.layer}": SERIES[0]})


def rules(board: Board) -> Chart:
    """Shapley's shares beside the owner-takes-all rule."""
    if not board.inside.any():
        return blank("Credit", EMPTY_COALITION)
    shares = {"Shapley": board.game.shapley, "owner takes all": board.game.owner_takes_all}
    table = pd.DataFrame(shares, index=board.letters[board.inside])
    colors = {"Shapley": POSITIVE, "owner takes all": NEUTRAL}
    return grouped_bars("Credit", "credit", table, colors, _place_in_coalition(board), ranked=False)


def ranks(board: Board) -> Chart:
    """The tents from the tallest down. The one at the layer's rank is the coalition's worth."""
    game = board.game
    order = game.ranking
    if not len(order):
        return blank("Ranks", EMPTY_COALITION)
    heights = game.heights[order]
    rows = -np.arange(len(order))
    is_at_layer = np.arange(1, len(order) + 1) == game.layer
    colors = np.where(is_at_layer, SERIES[0], NEUTRAL).tolist()
    letters = board.letters[board.inside][order]
    names = [f"{rank}: {letter}" for rank, letter in enumerate(letters, 1)]
    layers: dict[str, Layer] = {
        "bars": Lines(boxes(0, heights, rows, 0.66), colors, filled=True),
        "values": Texts(pairs(heights, rows), list(map(number, heights))),
    }
    x = Axis.between("height at the grid point", 0, 1.1 * _ceiling(board))
    return Chart("Ranks", x, Axis.of_rows(names), layers, {"the coalition's worth": SERIES[0]})


def stability(board: Board, earlier: Floats) -> Chart:
    """How far the last move changed each rank's credit, against the bound.

    The bound is Theorem 3.9 of the LandscapeSHAP paper. `earlier` holds the points before the move.
    """
    moved, bound = board.game.movement(earlier[board.inside])
    if not len(moved):
        return blank("Stability", EMPTY_COALITION)
    rows = -np.arange(len(moved))
    layers: dict[str, Layer] = {
        "bound": Lines(boxes(0, bound, rows, 0.66), NEUTRAL, filled=True, opacity=0.5),
        "moved": Lines(boxes(0, moved, rows, 0.3), INK, filled=True),
    }
    x = Axis.between("change in credit", 0, Axis.around("", bound, [0]).high)
    y = Axis.of_rows([f"rank {rank}" for rank in range(1, len(moved) + 1)])
    note = "" if bound.any() else "Move a point whose tent covers the grid point."
    return Chart("Stability", x, y, layers, {"last move": INK, "bound": NEUTRAL}, note=note)


def _ceiling(board: Board) -> float:
    """The top of the height axes, which moves only when a tent is very tall."""
    low, high = board.ends
    longest_bar = np.diff(board.points).max(initial=0)
    return max(0.36 * (high - low), 0.56 * longest_bar)


def _place_in_coalition(board: Board) -> int | None:
    """The selected point's number within the coalition, if it is there."""
    if board.selected is None or not board.inside[board.selected]:
        return None
    return int(board.inside[: board.selected].sum())
