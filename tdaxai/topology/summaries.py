"""Featurizers that are sums over a diagram's points."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats, Ints
from tdaxai.progress import progress
from tdaxai.topology.diagram import read_diagrams
from tdaxai.topology.landscape import place_grid
from tdaxai.topology.tents import read_grid


class TotalPersistence(TransformerMixin, BaseEstimator):
    """The sum of ``(death - birth) ** power`` over the points of a diagram.

    Parameters
    ----------
    power : float or sequence of float
        One exponent, or several, each of which gives a column.

    Attributes
    ----------
    powers_ : ndarray
        The exponents in use.

    Examples
    --------
    >>> TotalPersistence(power=[1, 2]).fit_transform([[(1, 5), (3, 4)]])
    array([[ 5., 17.]])
    """

    def __init__(self, power: ArrayLike = 1) -> None:
        self.power = power

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        """Note the exponents. Nothing is learned from the diagrams.

        Parameters
        ----------
        X : iterable of diagrams
            The training diagrams.
        y
            Ignored.

        Returns
        -------
        TotalPersistence
            This transformer.
        """
        self.powers_ = np.atleast_1d(self.power)
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Compute the diagrams' total persistence.

        Parameters
        ----------
        X : iterable of diagrams
            Each is an array of (birth, death) rows, or what ripser, gudhi or giotto-tda returns.

        Returns
        -------
        ndarray
            A row for each diagram, and a column for each power.
        """
        check_is_fitted(self)
        with progress("Computing total persistence"):
            lengths = [np.diff(diagram.points) for diagram in read_diagrams(X)]
            return np.array([(column**self.powers_).sum(axis=0) for column in lengths])


class EulerCurve(TransformerMixin, BaseEstimator):
    """At each grid point, the living bars of even degree less those of odd degree.

    Parameters
    ----------
    grid : int or array-like
        A number of evenly spaced grid points, or their positions in rising order.

    Attributes
    ----------
    grid_ : ndarray
        The grid points.

    Examples
    --------
    >>> EulerCurve(grid=[1, 3]).fit_transform([{0: [(0, 2), (0, 4)], 1: [(2, 5)]}])
    array([[2., 0.]])
    """

    def __init__(self, grid: ArrayLike = 100) -> None:
        self.grid = grid

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        """Place the grid.

        Parameters
        ----------
        X : iterable of diagrams
            The training diagrams.
        y
            Ignored.

        Returns
        -------
        EulerCurve
            This transformer.
        """
        if np.ndim(self.grid):
            self.grid_ = read_grid(self.grid)
        else:
            bars = np.concatenate([diagram.points for diagram in read_diagrams(X)])
            n_nodes = check_scalar(self.grid, "grid", Integral, min_val=1)
            self.grid_ = place_grid(bars, n_nodes, "uniform")
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Compute the diagrams' Euler curves. Each point needs its degree.

        Parameters
        ----------
        X : iterable of diagrams
            Each is an array of (birth, death) rows, or what ripser, gudhi or giotto-tda returns.

        Returns
        -------
        ndarray
            A row for each diagram, and a column for each grid point.
        """
        check_is_fitted(self)
        with progress("Computing Euler curves"):
            diagrams = read_diagrams(X)
            curves = np.zeros((len(diagrams), len(self.grid_)))
            for index, diagram in enumerate(diagrams):
                if diagram.dims is not None:
                    curves[index] = _euler_curve(diagram.points, diagram.dims, self.grid_)
                elif len(diagram):
                    raise ValueError(
                        f"Diagram {index} has no degrees, and an Euler curve needs them. "
                        "Add the degree as a third column."
                    )
        return curves


def _euler_curve(points: Floats, degrees: Ints, grid: Floats) -> Floats:
    is_alive = (points[:, :1] <= grid) & (grid < points[:, 1:])
    return (-1.0) ** degrees @ is_alive
