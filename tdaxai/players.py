"""Who the credit goes to: a table's columns, or a diagram's points.

A result asks its `Players` for names and for a table, and so knows nothing of their kind. A new
kind is a subclass here, a case in `read_players`, and a `Drawing` in `tdaxai.plots.players`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdaxai.compiled import Floats, Ints


class Players(ABC):
    """The players of one explanation, in the order of its credits.

    Attributes
    ----------
    noun : str
        What one player is called in a sentence, such as "feature".
    are_shared : bool
        Whether all samples have the same players, so that their credits stack into a matrix.
    """

    noun: ClassVar[str]
    are_shared: ClassVar[bool]

    @property
    @abstractmethod
    def names(self) -> tuple[Hashable, ...]:
        """A full name for each player."""

    @property
    @abstractmethod
    def data(self) -> NDArray[Any]:
        """One value for each player, which shap shows beside its credit."""

    @abstractmethod
    def facts(self) -> dict[str, NDArray[Any]]:
        """What is known about each player, as named columns."""

    def label(self, player: int) -> str:
        """One player's name for an axis, where there may be no room for the full one."""
        return str(self.names[player])

    @cached_property
    def longest_label(self) -> int:
        """The number of characters in the longest label."""
        return max((len(self.label(player)) for player in range(len(self.names))), default=0)

    @property
    def index(self) -> pd.Index:
        """The names as a flat index, also where they are tuples."""
        return pd.Index(self.names, tupleize_cols=False)


@dataclass(frozen=True, eq=False)
class Columns(Players):
    """The features of a table.

    Attributes
    ----------
    labels : tuple
        The columns' labels.
    row : ndarray or None
        The sample's values, if they are known.
    """

    noun = "feature"
    are_shared = True

    labels: tuple[Hashable, ...]
    row: NDArray[Any] | None = None

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.labels

    @property
    def data(self) -> NDArray[Any]:
        return np.full(len(self.labels), np.nan) if self.row is None else np.asarray(self.row)

    def facts(self) -> dict[str, NDArray[Any]]:
        return {} if self.row is None else {"data": self.row}


@dataclass(frozen=True, eq=False)
class DiagramPoints(Players):
    """The points of a persistence diagram, or of several that were averaged.

    Attributes
    ----------
    points : ndarray of shape (players, 2)
        Birth and death.
    dims : ndarray or None
        Each point's degree, if it is known.
    sources : ndarray or None
        In an average, the diagram that each point comes from.
    """

    noun = "point"
    are_shared = False

    points: Floats
    dims: Ints | None = None
    sources: Ints | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = []
        for player, (birth, death) in enumerate(self.points):
            degree = "" if self.dims is None else f"H{self.dims[player]} "
            names.append(f"{self.label(player)} {degree}({birth:.3g}, {death:.3g})")
        return tuple(names)

    @property
    def data(self) -> Floats:
        """Each point's persistence."""
        return self.points[:, 1] - self.points[:, 0]

    def facts(self) -> dict[str, NDArray[Any]]:
        facts = {
            "diagram": self.sources,
            "dim": self.dims,
            "birth": self.points[:, 0],
            "death": self.points[:, 1],
        }
        return {name: column for name, column in facts.items() if column is not None}

    def label(self, player: int) -> str:
        return f"#{player}"

    @cached_property
    def longest_label(self) -> int:
        return len(self.label(len(self.points) - 1))


def read_players(
    n_players: int,
    *,
    columns: tuple[Hashable, ...] | None,
    data: NDArray[Any] | None,
    points: Floats | None,
    dims: Ints | None,
    sources: Ints | None,
) -> Players:
    """The players that an explanation's fields describe. Unnamed columns are x0, x1 and so on."""
    if points is not None:
        return DiagramPoints(points, dims, sources)
    return Columns(columns or tuple(f"x{index}" for index in range(n_players)), data)
