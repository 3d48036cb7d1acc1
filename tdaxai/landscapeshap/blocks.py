"""How the points of a diagram fill the columns of its features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints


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
