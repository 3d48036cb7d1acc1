"""Featurizers that are sums over a diagram's points."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats
from tdaxai.topology.diagram import read_diagrams
from tdaxai.topology.landscape import place_grid
from tdaxai.topology.tents import read_grid


class TotalPersistence(TransformerMixin, BaseEstimator):
    """The sum of ``(death - birth) ** power`` over a diagram, a column per power.

    Examples
    --------
    >>> TotalPersistence(power=[1, 2]).fit_transform([[(1, 5), (3, 4)]])
    array([[ 5., 17.]])
    """

    def __init__(self, power: Any = 1) -> None:
        self.power = power

    def fit(self, X: Any, y: Any = None) -> Self:
        """Nothing is learned."""
        self.powers_ = np.atleast_1d(self.power)
        return self

    def transform(self, X: Any) -> Floats:
        """One row of sums per diagram."""
        check_is_fitted(self)
        return np.array([(np.diff(d.points) ** self.powers_).sum(axis=0) for d in read_diagrams(X)])


class EulerCurve(TransformerMixin, BaseEstimator):
    """At each grid point, the living bars of even degree less those of odd degree.

    `grid` is a number of evenly spaced points, or their positions.

    Examples
    --------
    >>> EulerCurve(grid=[1, 3]).fit_transform([{0: [(0, 2), (0, 4)], 1: [(2, 5)]}])
    array([[2., 0.]])
    """

    def __init__(self, grid: Any = 100) -> None:
        self.grid = grid

    def fit(self, X: Any, y: Any = None) -> Self:
        """Place the grid."""
        if np.ndim(self.grid):
            self.grid_ = read_grid(self.grid)
        else:
            bars = np.concatenate([diagram.points for diagram in read_diagrams(X)])
            self.grid_ = place_grid(bars, self.grid, "uniform")
        return self

    def transform(self, X: Any) -> Floats:
        """One curve per diagram."""
        check_is_fitted(self)
        diagrams = read_diagrams(X)
        curves = np.zeros((len(diagrams), len(self.grid_)))
        for index, diagram in enumerate(diagrams):
            if diagram.dims is not None:
                alive = (diagram.points[:, :1] <= self.grid_) & (self.grid_ < diagram.points[:, 1:])
                curves[index] = (-1.0) ** diagram.dims @ alive
            elif len(diagram):
                raise ValueError(
                    f"Diagram {index} has no degrees, and an Euler curve needs them. "
                    "Add the degree as a third column."
                )
        return curves
