"""From the points of a diagram back to the parts of the data that they stand for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from tdaxai.compiled import Floats, Ints
from tdaxai.topology.cells import Cells
from tdaxai.topology.diagram import Diagram
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.reduction import find_classes

MAX_RIPS_DRAWN = 10_000
ROUNDING = 1e-5  # ripser works in single precision


@dataclass(frozen=True)
class Cycle:
    """What one point of a diagram stands for.

    Attributes
    ----------
    dim : int
        The degree.
    cells : ndarray
        For clouds, a simplex per row, as rows of the cloud: a loop's edges, a void's triangles,
        or the members of the cluster that merges into an older one. For images, the flat index
        of the pixel behind each cell of the cycle.
    """

    dim: int
    cells: Ints

    @property
    def support(self) -> Ints:
        """The rows of the cloud, or the flat pixel indices, that the cycle touches."""
        return np.unique(self.cells)


class Cycles(Sequence[Cycle]):
    """A representative for each point of a diagram, in the diagram's row order.

    Attributes
    ----------
    data : ndarray
        The cloud, distance matrix or image.
    """

    def __init__(self, filtration: Filtration, sample: Any, diagram: Diagram) -> None:
        assert diagram.dims is not None
        self.filtration = filtration
        self.data = filtration.read(sample)
        self.is_image = filtration.complex == "cubical"
        self._dims = diagram.dims
        self._born = np.empty(len(diagram), dtype=np.int64)
        self._cells: dict[int, list[Cells]] = {}
        if len(diagram):
            self._cells = filtration.cells(self.data, diagram.degrees, diagram.points[:, 1].max())
        self._classes = {q: find_classes(cells, q) for q, cells in self._cells.items()}
        for degree, classes in self._classes.items():
            rows = np.flatnonzero(diagram.dims == degree)
            self._born[rows] = classes.born[_match(diagram.points, rows, classes.bars)]

    def __len__(self) -> int:
        return len(self._born)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        dim = int(self._dims[row])
        return Cycle(dim, self._cells[dim][dim].support[self._classes[dim].chain(self._born[row])])

    def at(self, row: int, scale: float) -> Cycle:
        """The outline of a point's hole at a scale, which is clipped to the point's life.

        It is tighter than ``cycles[row]``, the cycle at birth, and is filled at the same death.
        """
        dim = int(self._dims[row])
        cell = self._born[row]
        if dim == 0:
            return self[row]
        (own, above) = self._cells[dim][dim : dim + 2]
        classes = self._classes[dim]
        before_death = own.values.searchsorted(above.values[classes.killers[cell]])
        n_cells = max(min(own.values.searchsorted(scale, side="right"), before_death), cell + 1)
        return Cycle(dim, own.support[classes.chain_among(cell, above, int(n_cells))])

    def heat_map(self, values: Any) -> Floats:
        """Spread each point's credit evenly over its cycle's rows or pixels, keeping the total.

        This is a display, not a Shapley value: another representative would give another map.
        """
        heat = np.zeros(self.data.size if self.is_image else len(self.data))
        for cycle, value in zip(self, values, strict=True):
            support = cycle.support
            heat[support] += value / len(support)
        return heat.reshape(self.data.shape) if self.is_image else heat

    def edges_until(self, scale: float) -> Ints:
        """The edges of a cloud's complex at a scale, for drawing. Rips's are thinned if many."""
        if not self._cells:
            return np.empty((0, 2), dtype=np.int64)
        edges = self._cells[min(self._cells)][1]
        count = edges.values.searchsorted(min(scale, np.finfo(float).max), side="right")
        stride = count // MAX_RIPS_DRAWN + 1 if self.filtration.complex == "rips" else 1
        return edges.support[:count:stride]

    @cached_property
    def positions(self) -> Floats:
        """A cloud's points in the plane: as given, or on their two principal axes."""
        points = self.data
        if self.filtration.metric == "precomputed":
            squares = np.minimum(points, 2 * points[np.isfinite(points)].max()) ** 2
            squares -= squares.mean(axis=0)
            gram = (squares.mean(axis=1, keepdims=True) - squares) / 2
            spread, axes = linalg.eigh(gram, subset_by_index=[max(len(gram) - 2, 0), len(gram) - 1])
            points = (axes * np.sqrt(np.abs(spread)))[:, ::-1]
        elif points.shape[1] > 2:
            points = points - points.mean(axis=0)
            points = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
        return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _match(points: Floats, rows: Ints, bars: Floats) -> Ints:
    """The recomputed bar that each of `rows` is; equal points get different bars."""
    wanted = points[rows]
    top = np.abs(wanted[np.isfinite(wanted)]).max()
    # Deaths past the diagram's last finite value all count as never.
    wanted, bars = (
        np.where(ends > top * (1 + ROUNDING), 2 * top + 1, ends) for ends in (wanted, bars)
    )
    tree = KDTree(bars)
    taken = np.zeros(len(bars) + 1, dtype=bool)
    gaps, found = tree.query(wanted)
    slack = ROUNDING * np.abs(wanted).max(axis=1)
    is_clear = (gaps <= slack) & (np.bincount(found)[found] == 1)
    taken[found[is_clear]] = True
    unclear = np.flatnonzero(~is_clear)
    unclear = unclear[np.lexsort(wanted[unclear].T)]
    for _, group in itertools.groupby(unclear, key=lambda place: wanted[place].tolist()):
        places = list(group)
        point = wanted[places[0]]
        free = np.array(tree.query_ball_point(point, slack[places[0]]), dtype=np.int64)
        free = free[~taken[free]]
        if len(free) < len(places):
            birth, death = points[rows[places[0]]]
            raise ValueError(
                f"Point {rows[places[0]]} ({birth:g}, {death:g}) is not a class of this sample."
            )
        found[places] = free[np.abs(bars[free] - point).sum(axis=1).argsort()[: len(places)]]
        taken[found[places]] = True
    return found
