"""Persistence landscapes as a scikit-learn transformer."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats, Ints
from tdaxai.topology.diagram import Diagram, read_diagrams
from tdaxai.topology.tents import landscape_layers, read_grid

MAX_COLUMNS = 10_000_000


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
        self, n_layers: int = 15, grid: Any = 100, dims: Any = None, spacing: str = "adaptive"
    ) -> None:
        self.n_layers = n_layers
        self.grid = grid
        self.dims = dims
        self.spacing = spacing

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the degrees and place the grid."""
        check_scalar(self.n_layers, "n_layers", Integral, min_val=1)
        if self.spacing not in ("adaptive", "uniform"):
            raise ValueError(f"spacing is 'adaptive' or 'uniform', not {self.spacing!r}.")
        diagrams = read_diagrams(X)
        if self.dims is None:
            self.dims_ = sorted({degree for diagram in diagrams for degree in diagram.degrees})
        else:
            self.dims_ = read_degrees(self.dims)
        n_degrees = max(len(self.dims_), 1)
        counted = isinstance(self.grid, Integral)
        n_nodes = check_scalar(self.grid, "grid", Integral, min_val=1) if counted else None
        if n_degrees * self.n_layers * (n_nodes or len(read_grid(self.grid))) > MAX_COLUMNS:
            raise ValueError(
                f"This landscape would have over {MAX_COLUMNS:,} columns. "
                "Use fewer layers or grid points."
            )
        if n_nodes is None:
            grids = [read_grid(self.grid)] * n_degrees
        else:
            bars = [[d.points[rows] for rows in self.rows_by_degree(d)] for d in diagrams]
            grids = [
                place_grid(np.concatenate(group), n_nodes, self.spacing)
                for group in zip(*bars, strict=True)
            ]
        if not grids:
            raise ValueError("There are no diagrams to place the grid on.")
        self.grid_ = grids[0] if n_degrees == 1 else np.stack(grids)
        return self

    def transform(self, X: Any) -> Floats:
        """One row of landscape values per diagram."""
        check_is_fitted(self, "grid_")
        diagrams = read_diagrams(X)
        grids = self.grids()
        values = np.empty((len(diagrams), len(grids), self.n_layers, grids.shape[1]))
        for index, diagram in enumerate(diagrams):
            for block, rows in enumerate(self.rows_by_degree(diagram)):
                points = diagram.points[rows]
                values[index, block] = landscape_layers(points, grids[block], self.n_layers)
        return values.reshape(len(diagrams), grids.size * self.n_layers)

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

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Names such as ``H1_layer2_node17``."""
        check_is_fitted(self, "grid_")
        names = [
            f"{prefix}layer{layer + 1}_node{node}"
            for prefix in [f"H{degree}_" for degree in self.dims_] or [""]
            for layer in range(self.n_layers)
            for node in range(self.grid_.shape[-1])
        ]
        return np.array(names, dtype=object)


def read_degrees(dims: Any) -> list[int]:
    """One degree or several, as a sorted list."""
    degrees = np.atleast_1d(dims)
    if degrees.dtype.kind not in "iu" or degrees.ndim != 1 or (degrees < 0).any():
        raise ValueError(f"dims is a degree or a list of them, such as 1 or [0, 1], not {dims!r}.")
    return np.unique(degrees).tolist()


def place_grid(bars: Floats, n_nodes: int, spacing: str) -> Floats:
    """Spread grid points over the range in which the bars are born and die."""
    bars = bars[bars[:, 0] < bars[:, 1]]
    events = np.unique(bars[np.isfinite(bars)])
    if len(events) < 2:
        return np.linspace(0.0, 1.0, n_nodes) + events.sum()
    if spacing == "uniform":
        return np.linspace(events[0], events[-1], n_nodes)
    born, dead = (np.sort(ends).searchsorted(events[:-1], side="right") for ends in bars.T)
    mass = np.concatenate([[0.0], np.cumsum(np.cbrt(born - dead) * np.diff(events))])
    return np.interp((np.arange(n_nodes) + 0.5) / n_nodes * mass[-1], mass, events)
