"""The Vietoris-Rips filtration: its bars from ripser, and the cells that cycles need.

Bauer, "Ripser: efficient computation of Vietoris-Rips persistence barcodes" (2021).
Boissonnat and Pritam, "Edge collapse and persistence of flag complexes" (2020).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import gudhi
import numpy as np
from gudhi.flag_filtration.edge_collapse import reduce_graph

# ripser's compiled core. Its Python wrapper adds 30 bytes for each pair of points, and imports
# scikit-learn, which would delay a helper process by a second.
from pyRipser import doRipsFiltrationDM, doRipsFiltrationDMSparse
from scipy import sparse
from scipy.special import comb

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.progress import progress
from tdaxai.topology.cells import Cells, tree_cells
from tdaxai.topology.costs import Cost
from tdaxai.topology.distances import Metric, distance_blocks, enclosing_radius
from tdaxai.topology.reduction import Classes, find_classes

FIELD = 2

MAX_POINTS = 20_000
MAX_POINTS_WITH_MAX_EDGE = 100_000
MAX_EDGES = 50_000_000
MAX_SIMPLICES = 200_000_000
MAX_CYCLE_EDGES = 20_000_000

# Measured by benchmarks/diagram_limits.py. The times are for points on a sphere, which are slowest.
BYTES_PER_EDGE = 140
BYTES_PER_H0_EDGE = 60
BYTES_PER_LISTED_EDGE = 90
BYTES_PER_SIMPLEX = 40
CYCLE_BYTES_PER_EDGE = 220
SECONDS_PER_EDGE = 1e-6
SECONDS_PER_TRIANGLE = 1.2e-7
SECONDS_PER_HIGHER_SIMPLEX = 2e-8
CYCLE_SECONDS_PER_EDGE = 3e-6
COLLAPSE_SLOWDOWN = 4  # of the cycles of voids, against ripser

WAY_OUT = "Subsample, set a smaller max_edge, ask for a lower degree, or use 'alpha'."


class Graph(NamedTuple):
    """The pairs of points within some distance, lower index first, in lexicographic order."""

    n_points: int
    edges: Ints
    lengths: Floats

    def n_neighbours(self) -> Ints:
        """The number of edges at each point."""
        return np.bincount(self.edges.ravel(), minlength=self.n_points)

    def to_sparse(self) -> sparse.coo_matrix:
        """The upper triangle of the distance matrix, in which a stored 0 is an edge."""
        return sparse.coo_matrix((self.lengths, self.edges.T), shape=(self.n_points,) * 2)


def bars(data: Floats, degrees: list[int], metric: Metric, max_edge: float) -> list[Floats]:
    """The (birth, death) pairs of each degree."""
    n_points = len(data)
    top = max(degrees)
    if n_points > (MAX_POINTS if max_edge == math.inf else MAX_POINTS_WITH_MAX_EDGE):
        raise ValueError(
            f"Rips takes at most {MAX_POINTS:,} points, or {MAX_POINTS_WITH_MAX_EDGE:,} with "
            f"max_edge, and this sample has {n_points:,}. "
            "Subsample it, or use 'alpha' for points in a few dimensions."
        )
    if max_edge == math.inf and (metric != "precomputed" or data.max() < math.inf):
        diagrams = _dense_bars(data, top, metric)
    else:
        diagrams = _sparse_bars(data, top, metric, max_edge)
    return [np.reshape(diagrams[degree], (-1, 2)) for degree in degrees]


def classes(
    data: Floats, degrees: list[int], metric: Metric, max_edge: float, reach: float
) -> dict[int, Classes]:
    """The classes of each degree, at least those that die by `reach`."""
    n_points = len(data)
    is_open = reach == math.inf
    if is_open:
        # Once one point reaches all others, nothing more is born or dies.
        reach = enclosing_radius(data, metric)
    graph = _graph(data, metric, min(reach, max_edge), partial(_cycles_cost, n_points))
    cost = _cycles_cost(n_points, len(graph.edges))
    if max(degrees) > 1:
        collapsing = COLLAPSE_SLOWDOWN * seconds(graph.n_neighbours(), max(degrees))
        cost = cost._replace(seconds=cost.seconds + collapsing)
    return cost.run(_classes, graph, degrees, is_open)


def seconds(n_neighbours: Ints, top: int) -> float:
    """A generous guess at ripser's time for the degrees up to `top`, from each point's edges."""
    total = SECONDS_PER_EDGE * n_neighbours.sum() / 2
    for dim in range(2, top + 2):
        n_simplices = comb(n_neighbours, dim).sum() / (dim + 1)
        total += n_simplices * (SECONDS_PER_TRIANGLE if dim == 2 else SECONDS_PER_HIGHER_SIMPLEX)
    return float(total)


def _count_simplices(n_points: int, n_edges: int, dim: int) -> int:
    """The number of simplices of a dimension if each point's neighbours were all joined."""
    return n_points * math.comb(round(2 * n_edges / n_points), dim) // (dim + 1)


def _dense_bars(data: Floats, top: int, metric: Metric) -> list[list[float]]:
    """For each degree up to `top`, births and deaths in turn, from all the distances."""
    n_points = len(data)
    n_edges = math.comb(n_points, 2)
    cost = _bars_cost(n_points, n_edges, top, is_sparse=False)
    with progress("Measuring distances", n_points, "points") as task:
        pieces = []
        for _, block in distance_blocks(data, metric):
            pieces.append(block[~np.isnan(block)])
            task.advance(len(block))
    lengths = np.concatenate(pieces)
    del pieces
    cost = cost._replace(seconds=seconds(np.full(n_points, n_points - 1), top))
    return cost.run(doRipsFiltrationDM, lengths, top, math.inf, FIELD)["births_and_deaths_by_dim"]


def _sparse_bars(data: Floats, top: int, metric: Metric, max_edge: float) -> list[list[float]]:
    """As `_dense_bars`, from the edges up to `max_edge`."""
    n_points = len(data)
    cost_of = partial(_bars_cost, n_points, top=top, is_sparse=True)
    graph = _graph(data, metric, max_edge, cost_of)
    cost = cost_of(len(graph.edges))._replace(seconds=seconds(graph.n_neighbours(), top))
    lower, upper = np.ascontiguousarray(graph.edges.T)
    arguments = (lower, upper, graph.lengths, n_points, top, math.inf, FIELD)
    return cost.run(doRipsFiltrationDMSparse, *arguments)["births_and_deaths_by_dim"]


def _bars_cost(n_points: int, n_edges: int, top: int, is_sparse: bool) -> Cost:
    """The memory that ripser needs. A complex that is too large is refused."""
    subject = f"H{top} of a Rips complex on {n_points:,} points"
    if n_edges > MAX_EDGES:
        raise ValueError(f"{subject} needs over {MAX_EDGES:,} edges. {WAY_OUT}")
    if _count_simplices(n_points, n_edges, top) > MAX_SIMPLICES:
        raise ValueError(f"{subject} needs over {MAX_SIMPLICES:,} simplices. {WAY_OUT}")
    per_edge = BYTES_PER_EDGE if top else BYTES_PER_H0_EDGE
    if is_sparse:
        per_edge += BYTES_PER_LISTED_EDGE
    # ripser stores the simplices below the top degree, and only visits the others.
    n_stored = sum(_count_simplices(n_points, n_edges, dim) for dim in range(2, top))
    subject += f", with {n_edges:,} edges or more,"
    cost = Cost(subject, WAY_OUT, per_edge * n_edges + BYTES_PER_SIMPLEX * n_stored)
    cost.check()
    return cost


def _cycles_cost(n_points: int, n_edges: int) -> Cost:
    """The memory and time for the cycles. A complex that is too large is refused."""
    subject = f"The cycles of a Rips complex on {n_points:,} points"
    if n_edges > MAX_CYCLE_EDGES:
        raise ValueError(f"{subject} need over {MAX_CYCLE_EDGES:,} edges. {WAY_OUT}")
    neighbour_bits = n_points**2
    n_bytes = CYCLE_BYTES_PER_EDGE * n_edges + neighbour_bits / 8
    subject += f", with {n_edges:,} edges or more,"
    cost = Cost(subject, WAY_OUT, n_bytes, CYCLE_SECONDS_PER_EDGE * n_edges)
    cost.check()
    return cost


def _graph(data: Floats, metric: Metric, reach: float, check: Callable[[int], Cost]) -> Graph:
    """The finite edges up to a length. `check` sees their number as it grows, and may refuse."""
    longest = np.float32(min(reach, float(np.finfo(np.float32).max)))
    edges = []
    lengths = []
    n_edges = 0
    with progress("Finding neighbours", len(data), "points") as task:
        for rows, block in distance_blocks(data, metric):
            is_edge = block <= longest
            n_edges += int(np.count_nonzero(is_edge))
            check(n_edges)
            places = np.flatnonzero(is_edge)
            ends = np.column_stack(np.divmod(places, block.shape[1])) + rows.start
            edges.append(ends.astype(np.int32))
            lengths.append(block.ravel()[places])
            task.advance(len(block))
    return Graph(len(data), np.concatenate(edges), np.concatenate(lengths))


def _classes(graph: Graph, degrees: list[int], is_open: bool) -> dict[int, Classes]:
    top = max(degrees) + 1
    cells = _cells(graph, top, add_cone=is_open and top > 1)
    return {degree: find_classes(cells, degree) for degree in degrees}


def _cells(graph: Graph, top: int, add_cone: bool) -> list[Cells]:
    """A part of the graph's Rips complex that has the same persistence below `top`.

    With `add_cone`, an extra vertex fills at infinity the cycles that are still open.
    """
    n_points = graph.n_points
    edges = graph.edges
    lengths = graph.lengths
    if top > 2:
        collapsed = reduce_graph(graph.to_sparse(), top)
        edges = np.column_stack([collapsed.row, collapsed.col])
        lengths = collapsed.data
    order = lengths.argsort(kind="stable")
    edges = edges[order].astype(np.int64)
    lengths = lengths[order].astype(float)
    births = np.zeros(n_points)
    if add_cone:
        spokes = np.column_stack([np.arange(n_points), np.full(n_points, n_points)])
        edges = np.vstack([edges, spokes])
        lengths = np.append(lengths, np.full(n_points, np.inf))
        births = np.append(births, np.inf)
    vertices = np.arange(len(births))[:, None]
    if top > 2:
        tree = gudhi.SimplexTree()
        tree.insert_batch(vertices.T, births)
        tree.insert_batch(edges.T, lengths)
        tree.expansion(top)
        return tree_cells(tree, top)
    cells = [Cells(births, vertices[:, :0], vertices), Cells(lengths, edges, edges)]
    if top == 2:
        cells.append(_triangles(edges, lengths, len(births)))
    return cells


def _triangles(edges: Ints, lengths: Floats, n_vertices: int) -> Cells:
    """Enough triangles to fill every loop when the Rips complex does."""
    last_edges, apexes = _needed_triangles(edges, n_vertices).reshape(-1, 2).T
    keys = edges[:, 0] * n_vertices + edges[:, 1]
    order = keys.argsort()
    keys = keys[order]
    faces = np.empty((len(apexes), 3), dtype=np.int64)
    faces[:, 2] = last_edges
    for side in (0, 1):
        ends = edges[last_edges, side]
        wanted = np.minimum(ends, apexes) * n_vertices + np.maximum(ends, apexes)
        faces[:, side] = order[keys.searchsorted(wanted)]
    # Triangles only kill loops, so nobody asks for their vertices.
    return Cells(lengths[last_edges], faces, faces[:, :0])


@kernel
def _needed_triangles(edges: Ints, n_vertices: int) -> Ints:
    """The last edge and the opposite vertex of each needed triangle, one after the other.

    An arriving edge makes a triangle with each common neighbour of its ends. If two of those are
    joined, a tetrahedron makes one triangle redundant, so one for each connected group will do.
    Sets of vertices are rows of bits.
    """
    n_words = n_vertices // 64 + 1
    neighbours = np.full((n_vertices, n_words), 0)
    unseen = np.full(n_words, 0)
    waiting = np.full(n_words, 0)
    found = np.full(2 * len(edges) + 2, 0)
    used = 0
    for edge in range(len(edges)):
        first = edges[edge, 0]
        second = edges[edge, 1]
        for word in range(n_words):
            unseen[word] = neighbours[first, word] & neighbours[second, word]
            waiting[word] = 0
        vertex = _take_one(unseen)
        while vertex >= 0:
            if used == len(found):
                found = np.concatenate((found, found))
            found[used] = edge
            found[used + 1] = vertex
            used += 2
            while vertex >= 0:
                left = 0
                for word in range(n_words):
                    waiting[word] |= unseen[word] & neighbours[vertex, word]
                    unseen[word] &= ~neighbours[vertex, word]
                    left |= unseen[word]
                vertex = _take_one(waiting) if left else -1
            vertex = _take_one(unseen)
        neighbours[first, second // 64] |= 1 << (second % 64)
        neighbours[second, first // 64] |= 1 << (first % 64)
    return found[:used]


@kernel
def _take_one(bits: Ints) -> int:
    """Remove a member from a set of bits and return it, or -1 if there is none."""
    for word in range(len(bits)):
        if bits[word]:
            lowest = bits[word] & -bits[word]
            bits[word] ^= lowest
            return 64 * word + int(np.log2(abs(float(lowest))) + 0.5)
    return -1
