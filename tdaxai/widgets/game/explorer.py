"""A small landscape game to play with."""

from string import ascii_uppercase
from typing import Any

import ipywidgets
import numpy as np
import traitlets

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.node_game import NodeGame
from tdaxai.plots import game as charts
from tdaxai.plots.chart import number
from tdaxai.topology.diagram import read_diagram
from tdaxai.widgets.shared.controls import button, row, tied
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.view import View

MAX_POINTS = 10
EXAMPLE = ((1, 5), (2, 6), (3, 4), (4.5, 7.5))


class LandscapeGame(View):
    """Drag the points of a diagram, and see who earns one layer at one grid point.

    Parameters
    ----------
    points
        A diagram of up to ten finite points, which are lettered A, B, C and so on.
    **state
        First values for the other traits.

    Attributes
    ----------
    points : tuple of (birth, death)
    position : float
        The grid point.
    layer : int
        The layer, from 1.
    absent : tuple of int
        The rows that are out of the coalition. The others play the game, and these get 0.

    Examples
    --------
    >>> game = LandscapeGame([(1, 5), (2, 6), (3, 4)], position=2.5, layer=1)
    >>> game.explanation.values
    array([1.25, 0.25, 0.  ])
    >>> game.close()
    """

    points = traitlets.Any(())
    position = traitlets.CFloat(allow_none=False)
    layer = traitlets.CInt(1, min=1, max=MAX_POINTS)
    absent = traitlets.Tuple()

    def __init__(self, points: Any = EXAMPLE, **state: Any) -> None:
        points = self._check_points({"value": points})
        low = min([0.0, *np.ravel(points)])
        high = max([0.0, *np.ravel(points)]) * 16 / 15
        self._ends = low, high if high > low else 8.0
        position = state.pop("position", float(f"{np.interp(0.41, [0, 1], self._ends):.2g}"))
        super().__init__(points=points, position=position, **state)
        self._earlier = self._array
        self._is_dragging = False
        self._position_slider = tied(
            self,
            "position",
            ipywidgets.FloatSlider,
            "Grid point",
            280,
            min=np.floor(min(low, position)),
            max=max(self._ends[1], position),
            readout_format=".3g",
            step=10 ** np.floor(np.log10(self._ends[1] - low)) / 100,
        )
        self._members = [self._member_button(index) for index in range(MAX_POINTS)]
        self._add = button("Add point", self.add_point)
        self._remove = button("Remove point", self.remove_point)
        layer = tied(self, "layer", ipywidgets.IntSlider, "Layer", 200, min=1, max=MAX_POINTS)
        self._lay_out(
            [
                row(self._position_slider, layer, self._add, self._remove),
                row(ipywidgets.Label("In the coalition"), ipywidgets.HBox(self._members)),
            ],
            [
                Panel(lambda: charts.diagram(self._board), on_drag=self._drag, on_grab=self._grab),
                Panel(lambda: charts.tents(self._board)),
                Panel(lambda: charts.rules(self._board), on_click=self._select_member),
            ],
            {
                "Ranks and stability": [
                    Panel(lambda: charts.ranks(self._board), 160),
                    Panel(lambda: charts.stability(self._board, self._earlier), 160),
                ]
            },
        )
        self.observe(self._play, ["points", "position", "layer", "absent"])
        self._play()

    def add_point(self) -> None:
        """Add a point whose tent covers the grid point."""
        low, high = self._ends
        left, right = np.random.default_rng(len(self.points)).uniform(0.2, 0.9, 2)
        birth = self.position - left * (self.position - low)
        death = self.position + right * (high - self.position)
        self.points = (*self.points, (birth, death))
        self.selected = len(self.points) - 1

    def remove_point(self) -> None:
        """Remove the selected point, or else the last."""
        gone = len(self.points) - 1 if self._board.selected is None else self._board.selected
        with self.hold_trait_notifications():
            self.absent = tuple(index - (index > gone) for index in self.absent if index != gone)
            self.points = self.points[:gone] + self.points[gone + 1 :]
            self.selected = None

    def describe(self) -> tuple[str, str]:
        board = self._board
        shares = zip(board.letters, board.credits, strict=True)
        earned = ", ".join(f"{letter} {number(credit)}" for letter, credit in shares if credit)
        return (
            f"Layer {self.layer} at {number(self.position)} is worth "
            f"{number(board.credits.sum())}; the Shapley values are exact.",
            f"{earned}." if earned else f"Fewer than {self.layer} tents cover this grid point.",
        )

    @property
    def _array(self) -> Floats:
        return np.array(self.points, dtype=float).reshape(-1, 2)

    @property
    def _board(self) -> charts.Board:
        points = self._array
        inside = ~np.isin(np.arange(len(points)), self.absent)
        selected = self.selected if self.selected in range(len(points)) else None
        game = NodeGame(points[inside], self.position, self.layer)
        return charts.Board(points, inside, game, self._ends, selected)

    def _play(self, change: Any = None) -> None:
        points = self._array
        if change and change.name == "points" and not self._is_dragging:
            self._earlier = np.array(change.old, dtype=float).reshape(-1, 2)
        if len(self._earlier) != len(points):
            self._earlier = points
        self._ends = points.min(initial=self._ends[0]), points.max(initial=self._ends[1])
        self._position_slider.min = min(self._position_slider.min, self._ends[0])
        self._position_slider.max = max(self._position_slider.max, self._ends[1])
        for index, member in enumerate(self._members):
            member.layout.display = None if index < len(points) else "none"
            member.button_style = "" if index in self.absent else "primary"
        self._add.disabled = len(points) == MAX_POINTS
        self._remove.disabled = not len(points)
        values = self._board.credits
        bounds = {"values": values, "lower": values, "upper": values}
        about = {"method": "closed form", "output": f"layer {self.layer}", "points": points}
        self._publish(Explanation(base_value=0.0, prediction=values.sum(), **bounds, **about))  # type: ignore[arg-type]

    def _member_button(self, index: int) -> Any:
        def toggle() -> None:
            self.absent = tuple(sorted(set(self.absent) ^ {index}))

        return button(ascii_uppercase[index], toggle, 32)

    def _select_member(self, place: int) -> None:
        self._select(np.flatnonzero(self._board.inside)[place])

    def _grab(self, index: int | None) -> None:
        self._is_dragging = index is not None
        if index is not None:
            self._earlier = self._array
            self.selected = index

    def _drag(self, layer: str, places: Floats) -> None:
        if len(places) == len(self.points):
            # The browser rounds all points, so take only the one that moved.
            points = self._array
            places = np.clip(places, *self._ends)
            moved = np.abs(places - points).sum(axis=1).argmax()
            points[moved] = places[moved, 0], places[moved].max()
            self.points = points

    @traitlets.validate("points")
    def _check_points(self, proposal: Any) -> tuple[tuple[float, ...], ...]:
        points = read_diagram(proposal["value"]).points
        if len(points) > MAX_POINTS or np.isinf(points).any():
            raise ValueError(
                f"The game takes up to {MAX_POINTS} finite points. For others, use DiagramExplorer."
            )
        return tuple(map(tuple, points.tolist()))
