"""The game of one layer of a landscape at one grid point.

Theorem 3.3 of Milićević, "LandscapeSHAP" (arXiv 2609.31469).
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.bounds import rank_stability_bound
from tdaxai.landscapeshap.closed_form import landscape_shapley
from tdaxai.topology.tents import tent_heights


class NodeGame(NamedTuple):
    """The game whose worth is the `layer`-th tallest tent at `position`."""

    points: Floats
    position: float
    layer: int

    @property
    def heights(self) -> Floats:
        """Each point's tent at the position."""
        return tent_heights(self.points, np.array([self.position]))[:, 0]

    @property
    def ranking(self) -> Ints:
        """The points from the tallest tent down."""
        return np.argsort(-self.heights, kind="stable")

    @property
    def shapley(self) -> Floats:
        """Each point's Shapley value (Theorem 3.3)."""
        return landscape_shapley(self.points, [self.position], self.layer)[:, -1, 0]

    @property
    def owner_takes_all(self) -> Floats:
        """The whole worth to the tent that forms the layer: the rule that Remark 3.1 rejects."""
        is_owner = self.ranking.argsort() == self.layer - 1
        return self.heights * is_owner

    def movement(self, earlier: Floats) -> tuple[Floats, Floats]:
        """How far each rank's credit has moved since the points were `earlier`, and its bound."""
        before = self._replace(points=earlier)
        shift = np.abs(self.heights - before.heights).max(initial=0.0)
        moved = np.abs(self.shapley[self.ranking] - before.shapley[before.ranking])
        return moved, rank_stability_bound(len(moved), self.layer, shift)
