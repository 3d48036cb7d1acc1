"""Persistence landscapes as a scikit-learn transformer.

Bubenik, "Statistical topological data analysis using persistence landscapes" (2015).
"""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats, Ints
from tdaxai.progress import progress
from tdaxai.topology.costs import Cost
from tdaxai.topology.diagram import Diagram, read_diagrams
from tdaxai.topology.tents import landscape_layers, read_grid

MAX_COLUMNS = 10_000_000
WAY_OUT = "Use fewer layers or grid points."


class Landscape(TransformerMixin, BaseEstimator):
    """Turn diagrams into the values of their landscapes on a grid.

    Layer k at position m is the k-th tallest tent ``max(0, min(m - birth, death - m))``.
    Columns go by degree, then layer, then grid point.

    Parameters
    ----------
    n_layers : int
        Layers to keep.
    grid : int or array-like
        The number of grid points, or their positions in rising order.
    dims : int, sequence of int or None
        Degrees to use. By default, those that the training diagrams have.
    spacing : {"adaptive", "uniform"}
        How a number of grid points is spread from the first birth to the last finite death.
        Adaptive puts more where many bars are alive, so that few points fall between them.

    Attributes
    ----------
    dims_ : list of int
        The degrees in use; empty if neither `dims` nor the diagrams name one.
    grid_ : ndarray
        The grid points, with a row per degree if there are several.

    Examples
    --------
    >>> Landscape(n_layers=2, grid=[2.5, 3.5]).fit_transform([[(1, 5), (2, 6), (3, 4)]])
    array([[1.5, 1.5, 0.5, 1.5]])
    """

    def __init__(
        self,
        n_layers: int = 15,
        grid: ArrayLike = 100,
        dims: int | Sequence[int] | None = None,
        spacing: str = "adaptive",
    ) -> None:
        self.n_layers = n_layers
        self.grid = grid
        self.dims = dims
        self.spacing = spacing

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        """Choose the degrees and place the grid.

        Parameters
        ----------
        X : iterable of diagrams
            The training diagrams.
        y
            Ignored.

        Returns
        -------
        Landscape
            This transformer.
        """
        check_scalar(self.n_layers, "n_layers", Integral, min_val=1)
        if self.spacing not in ("adaptive", "uniform"):
            raise ValueError(f"spacing is 'adaptive' or 'uniform', not {self.spacing!r}.")
        with progress("Placing the grid"):
            diagrams = read_diagrams(X)
            if self.dims is None:
                self.dims_ = sorted({degree for diagram in diagrams for degree in diagram.degrees})
            else:
                self.dims_ = read_degrees(self.dims)
            grids = self._place_grids(diagrams)
        self.grid_ = grids[0] if len(grids) == 1 else np.stack(grids)
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Compute the diagrams' landscapes.

        Parameters
        ----------
        X : iterable of diagrams
            Each is an array of (birth, death) rows, or what ripser, gudhi or giotto-tda returns.

        Returns
        -------
        ndarray
            A row for each diagram, with the columns that `get_feature_names_out` names.
        """
        check_is_fitted(self, "grid_")
        grids = self.grids()
        n_columns = grids.size * self.n_layers
        with progress("Computing landscapes", unit="diagrams") as task:
            diagrams = read_diagrams(X)
            task.total = len(diagrams)
            subject = f"A table of {len(diagrams):,} landscapes with {n_columns:,} columns"
            # One more row is needed while a landscape is computed.
            Cost(subject, WAY_OUT, 8 * (len(diagrams) + 1) * n_columns).check()
            values = np.empty((len(diagrams), len(grids), self.n_layers, grids.shape[1]))
            for index, diagram in enumerate(diagrams):
                for block, rows in enumerate(self.rows_by_degree(diagram)):
                    points = diagram.points[rows]
                    values[index, block] = landscape_layers(points, grids[block], self.n_layers)
                task.advance()
        return values.reshape(len(diagrams), n_columns)

    def grids(self) -> Floats:
        """The grid points, always with a row per degree."""
        return self.grid_.reshape(-1, self.grid_.shape[-1])

    def rows_by_degree(self, diagram: Diagram) -> list[Ints | slice]:
        """The rows of a diagram that feed each degree's block of columns."""
        if diagram.dims is not None and self.dims_:
            return [np.flatnonzero(diagram.dims == degree) for degree in self.dims_]
        if len(self.dims_) > 1 and len(diagram):
            raise ValueError(
                f"This landscape has degrees {self.dims_}, but the diagram does not say which "
                "degree its points have. Add the degree as a third column."
            )
        if len(diagram.degrees) > 1:
            raise ValueError(
                f"The diagram has degrees {diagram.degrees}, but this landscape was fitted on "
                "one unnamed degree. Pass that degree alone, or fit Landscape(dims=...)."
            )
        return [slice(None)] * max(len(self.dims_), 1)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The names of the columns, such as ``H1_layer2_node17``. `input_features` is ignored."""
        check_is_fitted(self, "grid_")
        names = [
            f"{prefix}layer{layer + 1}_node{node}"
            for prefix in [f"H{degree}_" for degree in self.dims_] or [""]
            for layer in range(self.n_layers)
            for node in range(self.grid_.shape[-1])
        ]
        return np.array(names, dtype=object)

    def _place_grids(self, diagrams: list[Diagram]) -> list[Floats]:
        """A grid for each degree in use."""
        n_degrees = max(len(self.dims_), 1)
        if not isinstance(self.grid, Integral):
            positions = read_grid(self.grid)
            self._check_width(n_degrees * len(positions))
            return [positions] * n_degrees
        n_nodes = check_scalar(self.grid, "grid", Integral, min_val=1)
        self._check_width(n_degrees * n_nodes)
        if not diagrams:
            raise ValueError("There are no diagrams to place the grid on.")
        bars_by_diagram = [
            [diagram.points[rows] for rows in self.rows_by_degree(diagram)] for diagram in diagrams
        ]
        return [
            place_grid(np.concatenate(bars_of_degree), n_nodes, self.spacing)
            for bars_of_degree in zip(*bars_by_diagram, strict=True)
        ]

    def _check_width(self, n_nodes: int) -> None:
        if self.n_layers * n_nodes > MAX_COLUMNS:
            raise ValueError(f"This landscape would have over {MAX_COLUMNS:,} columns. {WAY_OUT}")


def read_degrees(dims: ArrayLike) -> list[int]:
    """One degree or several, as a sorted list."""
    degrees = np.atleast_1d(dims)
    if degrees.dtype.kind not in "iu" or degrees.ndim != 1 or (degrees < 0).any():
        raise ValueError(f"dims is a degree or a list of them, such as 1 or [0, 1], not {dims!r}.")
    return np.unique(degrees).tolist()


def place_grid(bars: Floats, n_nodes: int, spacing: str) -> Floats:
    """Spread grid points over the range in which the bars are born and die.

    With adaptive spacing, their density follows the cube root of the number of bars alive.
    """
    bars = bars[bars[:, 0] < bars[:, 1]]
    events = np.unique(bars[np.isfinite(bars)])
    if len(events) < 2:
        return np.linspace(0.0, 1.0, n_nodes) + events.sum()
    if spacing == "uniform":
        return np.linspace(events[0], events[-1], n_nodes)
    n_born = np.sort(bars[:, 0]).searchsorted(events[:-1], side="right")
    n_dead = np.sort(bars[:, 1]).searchsorted(events[:-1], side="right")
    density = np.cbrt(n_born - n_dead)
    mass = np.concatenate([[0.0], np.cumsum(density * np.diff(events))])
    quantiles = (np.arange(n_nodes) + 0.5) / n_nodes
    return np.interp(quantiles * mass[-1], mass, events)
