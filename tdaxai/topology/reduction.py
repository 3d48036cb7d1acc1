"""Persistence pairs together with the cycles that represent them.

This is the standard reduction of the boundary matrix over Z/2, from Edelsbrunner, Letscher and
Zomorodian, "Topological persistence and simplification" (2002). A column is a sorted list of cells,
and its pivot is the last of them.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.topology.cells import Cells


class Classes(NamedTuple):
    """The homology classes of one degree whose bars have positive length.

    Attributes
    ----------
    degree : int
    cells : list of Cells
        The complex, by dimension.
    birth_cells, bars : ndarray
        For each class, the position of the cell that creates it, and its birth and death.
    death_cells : ndarray
        For each cell of the degree, the cell one dimension up that kills its class, or -1.
    starts, stops, members : ndarray
        The cycle that cell c creates is the sum of the cells ``members[starts[c]:stops[c]]``.
    """

    degree: int
    cells: list[Cells]
    birth_cells: Ints
    bars: Floats
    death_cells: Ints
    starts: Ints
    stops: Ints
    members: Ints

    def cycle_at_birth(self, cell: int) -> Ints:
        """The support of each cell in the cycle that a cell creates."""
        chain = self.members[self.starts[cell] : self.stops[cell]]
        return self.cells[self.degree].support[chain]

    def cycle_at(self, cell: int, scale: float) -> Ints:
        """As `cycle_at_birth`, for a tighter cycle that exists at a scale and dies as that does."""
        own = self.cells[self.degree]
        above = self.cells[self.degree + 1]
        death_cell = self.death_cells[cell]
        n_by_scale = own.values.searchsorted(scale, side="right")
        n_before_death = own.values.searchsorted(above.values[death_cell])
        n_cells = int(max(min(n_by_scale, n_before_death), cell + 1))
        boundary = np.sort(above.faces[death_cell])
        buffers = np.empty((2, len(own.values)), np.int64)
        chain = _reduce_below(boundary, n_cells, self.starts, self.stops, self.members, buffers)
        return own.support[chain]


def find_classes(cells: list[Cells], degree: int) -> Classes:
    """Pair the cells of a degree with those one dimension up.

    A reduced boundary is born with the one and filled by the other, so it represents their class.
    """
    own = cells[degree]
    above = cells[degree + 1]
    n_cells = len(own.values)
    if degree == 0:
        finite_edges = above.faces[: above.values.searchsorted(np.inf)]
        death_cells, starts, stops, members = _merge_clusters(n_cells, finite_edges)
        birth_cells = np.arange(n_cells)
    else:
        death_cells, starts, stops, members = _reduce(n_cells, np.sort(above.faces, axis=1))
        birth_cells = np.flatnonzero(death_cells >= 0)
    births = own.values[birth_cells]
    deaths = np.append(above.values, np.inf)[death_cells[birth_cells]]
    lasts = deaths > births
    bars = np.column_stack([births[lasts], deaths[lasts]])
    return Classes(degree, cells, birth_cells[lasts], bars, death_cells, starts, stops, members)


@kernel
def _merge_clusters(n_vertices: int, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """For each vertex, the edge at which its cluster joins an older one, and its own cluster then.

    A merge appends the younger cluster to the older, so each is one run of the final order.
    """
    parent = np.arange(n_vertices)
    last = np.arange(n_vertices)
    following = np.full(n_vertices, -1)
    death_cells = np.full(n_vertices, -1)
    for edge in range(len(edges)):
        first = _root(parent, edges[edge, 0])
        second = _root(parent, edges[edge, 1])
        if first != second:
            older = min(first, second)
            younger = max(first, second)
            parent[younger] = older
            death_cells[younger] = edge
            following[last[older]] = younger
            last[older] = last[younger]
    members = np.empty_like(parent)
    starts = np.empty_like(parent)
    count = 0
    for root in range(n_vertices):
        vertex = root if parent[root] == root else -1
        while vertex >= 0:
            members[count] = vertex
            starts[vertex] = count
            count += 1
            vertex = following[vertex]
    stops = np.empty_like(parent)
    for vertex in range(n_vertices):
        stops[vertex] = starts[last[vertex]] + 1
    return death_cells, starts, stops, members


@kernel
def _root(parent: Ints, vertex: int) -> int:
    """The oldest vertex of a vertex's cluster. The path to it is halved on the way."""
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex


@kernel
def _reduce(n_faces: int, boundaries: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """For each face, the cell whose reduced boundary has it as pivot, and that boundary."""
    death_cells = np.full(n_faces, -1)
    starts = np.full(n_faces, 0)
    stops = np.full(n_faces, 0)
    column = np.full(n_faces, 0)
    spare = np.full(n_faces, 0)
    members = np.full(n_faces, 0)
    used = 0
    for cell in range(len(boundaries)):
        size = boundaries.shape[1]
        for slot in range(size):
            column[slot] = boundaries[cell, slot]
        while size and death_cells[column[size - 1]] >= 0:
            pivot = column[size - 1]
            size = _add_chains(column[:size], members[starts[pivot] : stops[pivot]], spare)
            column, spare = spare, column
        if size:
            if used + size > len(members):
                members = np.concatenate((members, members))
            for slot in range(size):
                members[used + slot] = column[slot]
            pivot = column[size - 1]
            death_cells[pivot] = cell
            starts[pivot] = used
            stops[pivot] = used + size
            used += size
    return death_cells, starts, stops, members[:used]


@kernel
def _reduce_below(
    boundary: Ints, limit: int, starts: Ints, stops: Ints, members: Ints, buffers: Ints
) -> Ints:
    """Repeat a boundary's reduction until all its cells come before `limit`."""
    column = buffers[0]
    spare = buffers[1]
    size = len(boundary)
    for slot in range(size):
        column[slot] = boundary[slot]
    while column[size - 1] >= limit:
        pivot = column[size - 1]
        size = _add_chains(column[:size], members[starts[pivot] : stops[pivot]], spare)
        column, spare = spare, column
    return column[:size]


@kernel
def _add_chains(first: Ints, second: Ints, out: Ints) -> int:
    """Write the symmetric difference of two sorted lists, and return its length."""
    i = 0
    j = 0
    size = 0
    while i < len(first) or j < len(second):
        if j == len(second) or (i < len(first) and first[i] < second[j]):
            out[size] = first[i]
            size += 1
            i += 1
        elif i == len(first) or second[j] < first[i]:
            out[size] = second[j]
            size += 1
            j += 1
        else:
            i += 1
            j += 1
    return size
