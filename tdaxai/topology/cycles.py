"""From the points of a diagram back to the parts of the data that they stand for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from tdaxai.compiled import Floats, Ints
from tdaxai.progress import progress
from tdaxai.topology.diagram import Diagram
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.projection import project_cloud, project_distances
from tdaxai.topology.reduction import Classes

MAX_RIPS_EDGES_DRAWN = 10_000
ROUNDING = 1e-5  # ripser works in single precision


@dataclass(frozen=True)
class Cycle:
    """The part of the data that one point of a diagram stands for.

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
    """A representative over Z/2 for each point of a diagram, in the diagram's row order.

    `DiagramExplainer.cycles` makes it.

    Attributes
    ----------
    data : ndarray
        The cloud, distance matrix or image.

    Examples
    --------
    >>> import tdaxai as tx
    >>> from sklearn.pipeline import make_pipeline
    >>> cloud = [(0, 0), (6, 0), (6, 6), (0, 6), (20, 3)]
    >>> features = make_pipeline(tx.Persistence("rips"), tx.Landscape()).fit([cloud])
    >>> explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), features)
    >>> explainer.cycles(cloud)[0].support
    array([0, 1, 2, 3])
    """

    def __init__(self, filtration: Filtration, sample: Any, diagram: Diagram) -> None:
        assert diagram.dims is not None
        self.filtration = filtration
        self.is_image = filtration.complex == "cubical"
        self._dims = diagram.dims
        self._birth_cells = np.empty(len(diagram), dtype=np.int64)
        self._classes: dict[int, Classes] = {}
        with progress("Finding cycles"):
            self.data = filtration.read(sample)
            if len(diagram):
                last_death = diagram.points[:, 1].max()
                self._classes = filtration.classes(self.data, diagram.degrees, last_death)
            for degree, classes in self._classes.items():
                rows = np.flatnonzero(diagram.dims == degree)
                matches = _match(diagram.points, rows, classes.bars)
                self._birth_cells[rows] = classes.birth_cells[matches]

    def __len__(self) -> int:
        return len(self._birth_cells)

    @overload
    def __getitem__(self, row: int) -> Cycle: ...

    @overload
    def __getitem__(self, row: slice) -> list[Cycle]: ...

    def __getitem__(self, row: int | slice) -> Cycle | list[Cycle]:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        dim = int(self._dims[row])
        return Cycle(dim, self._classes[dim].cycle_at_birth(self._birth_cells[row]))

    def at(self, row: int, scale: float) -> Cycle:
        """The outline of a point's hole at a scale.

        Parameters
        ----------
        row : int
            The point's row in the diagram.
        scale : float
            A value of the filtration, which is clipped to the point's life.

        Returns
        -------
        Cycle
            Tighter than ``cycles[row]``, the cycle at birth, and filled at the same death.
        """
        dim = int(self._dims[row])
        if dim == 0:
            return self[row]
        return Cycle(dim, self._classes[dim].cycle_at(self._birth_cells[row], scale))

    def heat_map(self, values: ArrayLike) -> Floats:
        """Spread each point's credit evenly over its cycle's rows or pixels, keeping the total.

        This is a display, not a Shapley value: another representative would give another map.

        Parameters
        ----------
        values : array-like
            A credit for each point of the diagram.

        Returns
        -------
        ndarray
            A value for each row of the cloud, or an array of the image's shape.
        """
        heat = np.zeros(self.data.size if self.is_image else len(self.data))
        with progress("Spreading credit", len(self), "cycles") as task:
            for cycle, value in zip(self, np.asarray(values), strict=True):
                support = cycle.support
                heat[support] += value / len(support)
                task.advance()
        return heat.reshape(self.data.shape) if self.is_image else heat

    def edges_until(self, scale: float) -> Ints:
        """The edges of a cloud's complex at a scale, for drawing.

        Parameters
        ----------
        scale : float
            A value of the filtration.

        Returns
        -------
        ndarray
            Two rows of the cloud for each edge. A Rips complex is thinned to 10,000 edges.
        """
        if not self._classes:
            return np.empty((0, 2), dtype=np.int64)
        edges = self._classes[min(self._classes)].cells[1]
        count = edges.values.searchsorted(min(scale, np.finfo(float).max), side="right")
        stride = count // MAX_RIPS_EDGES_DRAWN + 1 if self.filtration.complex == "rips" else 1
        return edges.support[:count:stride]

    @cached_property
    def positions(self) -> Floats:
        """A cloud's points in the plane: as given, or on their two principal axes."""
        if self.filtration.metric == "precomputed":
            return project_distances(self.data)
        return project_cloud(self.data)


def _match(points: Floats, rows: Ints, bars: Floats) -> Ints:
    """For each of `rows` of a diagram, its place among the recomputed bars.

    Equal points get different bars.
    """
    wanted = points[rows]
    # Deaths past the diagram's last finite value all count as one value that stands for never.
    largest = np.abs(wanted[np.isfinite(wanted)]).max()
    horizon = largest * (1 + ROUNDING)
    never = 2 * largest + 1
    wanted = np.where(wanted > horizon, never, wanted)
    bars = np.where(bars > horizon, never, bars)

    tree = KDTree(bars)
    gaps, found = tree.query(wanted)
    slack = ROUNDING * np.abs(wanted).max(axis=1)
    is_clear = (gaps <= slack) & (np.bincount(found)[found] == 1)
    is_taken = np.zeros(len(bars), dtype=bool)
    is_taken[found[is_clear]] = True

    unclear = np.flatnonzero(~is_clear)
    unclear = unclear[np.lexsort(wanted[unclear].T)]
    for _, group in itertools.groupby(unclear, key=lambda place: wanted[place].tolist()):
        twins = list(group)
        point = wanted[twins[0]]
        near = np.array(tree.query_ball_point(point, slack[twins[0]]), dtype=np.int64)
        free = near[~is_taken[near]]
        if len(free) < len(twins):
            raise _no_such_class(points, rows[twins[0]])
        nearest_first = np.abs(bars[free] - point).sum(axis=1).argsort()
        found[twins] = free[nearest_first[: len(twins)]]
        is_taken[found[twins]] = True
    return found


def _no_such_class(points: Floats, row: int) -> ValueError:
    birth, death = points[row]
    return ValueError(
        f"Point {row} ({birth:g}, {death:g}) is not a class of this sample over Z/2, the field of "
        "all cycles. Either the diagram is another sample's, or it was computed over another "
        "field and this sample has torsion. gudhi's steps use Z/11 unless they are given "
        "homology_coeff_field=2."
    )
