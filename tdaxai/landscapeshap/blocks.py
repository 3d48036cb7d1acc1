"""How the points of a diagram fill the columns of its features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.topology.costs import Cost

MAX_VALUES = 250_000_000
WAY_OUT = "Drop short bars with min_persistence, or use fewer features."


def check_table(n_points: int, values_per_point: float, working_values: float = 0) -> None:
    """Refuse a table with a row per point that would not fit in memory.

    `working_values` counts what is held for each point besides, while the table is made.
    """
    if n_points * values_per_point > MAX_VALUES:
        raise ValueError(
            f"{n_points:,} points with {values_per_point:,.0f} values each are over the limit of "
            f"{MAX_VALUES:,} values. {WAY_OUT}"
        )
    subject = f"A table of {n_points:,} points with {values_per_point:,.0f} values each"
    Cost(subject, WAY_OUT, 8 * n_points * (values_per_point + working_values)).check()


def tent(births: Floats, deaths: Floats, positions: Floats) -> Floats:
    """The paper's tent, where it is positive."""
    return np.minimum(positions - births, deaths - positions)


def gudhi_tent(births: Floats, deaths: Floats, positions: Floats) -> Floats:
    """The same tent with gudhi's rounding, which decides a tie with a tree's threshold."""
    return (deaths - births) / 2 - np.abs(positions - (births + deaths) / 2)


class TentBlock(NamedTuple):
    """A landscape of some players, times `factor`, by layer and grid point from `column` on."""

    players: Ints
    points: Floats
    grid: Floats
    n_layers: int
    column: int
    factor: float = 1.0
    height: Callable[[Floats, Floats, Floats], Floats] = tent

    @property
    def columns(self) -> slice:
        return slice(self.column, self.column + self.n_layers * len(self.grid))


class SumBlock(NamedTuple):
    """The sum of a vector per player, times `factor`, from `column` on."""

    players: Ints
    vectors: Floats
    column: int
    factor: float = 1.0

    @property
    def columns(self) -> slice:
        return slice(self.column, self.column + self.vectors.shape[1])


Block = TentBlock | SumBlock


def keep_players(blocks: list[Block], players: Ints) -> list[Block]:
    """The blocks of some players alone, each numbered by its position among `players`."""
    kept: list[Block] = []
    for block in blocks:
        _, rows, numbers = np.intersect1d(block.players, players, True, return_indices=True)
        if isinstance(block, TentBlock):
            kept.append(block._replace(players=numbers, points=block.points[rows]))
        else:
            kept.append(block._replace(players=numbers, vectors=block.vectors[rows]))
    return kept
