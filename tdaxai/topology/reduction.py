"""Persistence pairs together with the cycles that represent them."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.topology.cells import Cells


class Classes(NamedTuple):
    """The homology classes of one degree with bars of positive length, by the cells that bear them.

    The class born with cell c dies at the cell ``killers[c]`` one dimension up, and is the sum of
    ``members[starts[c]:stops[c]]``.
    """

    born: Ints
    bars: Floats
    killers: Ints
    starts: Ints
    stops: Ints
    members: Ints

    def chain(self, cell: int) -> Ints:
        """The cycle of the class that a cell bears, as it is at its birth."""
        return self.members[self.starts[cell] : self.stops[cell]]

    def chain_among(self, cell: int, above: Cells, n_cells: int) -> Ints:
        """A cycle of the first `n_cells` that dies when that class does, and is tighter."""
        boundary = np.sort(above.faces[self.killers[cell]])
        room = np.empty((2, len(self.killers)), np.int64)
        return _reduce_below(boundary, n_cells, self.starts, self.stops, self.members, room)


def find_classes(cells: list[Cells], degree: int) -> Classes:
    """Pair the cells of a degree with those above.

    A reduced boundary over Z/2 is born with one and filled by the other: a true representative.
    """
    own = cells[degree]
    above = cells[degree + 1]
    if degree == 0:
        joins = above.faces[: above.values.searchsorted(np.inf)]
        killers, starts, stops, members = merge_clusters(len(own.values), joins)
        born = np.arange(len(own.values))
    else:
        killers, starts, stops, members = _reduce(len(own.values), np.sort(above.faces, axis=1))
        born = np.flatnonzero(killers >= 0)
    deaths = np.append(above.values, np.inf)[killers[born]]
    lasting = deaths > own.values[born]
    bars = np.column_stack([own.values[born[lasting]], deaths[lasting]])
    return Classes(born[lasting], bars, killers, starts, stops, members)


@kernel
def merge_clusters(n_vertices: int, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """For each vertex, the edge at which its cluster joins an older one, and that cluster.

    A merge appends the younger cluster to the older, so each is one run of the final order.
    """
    parent = np.arange(n_vertices)
    last = np.arange(n_vertices)
    following = np.full(n_vertices, -1)
    killers = np.full(n_vertices, -1)
    for edge in range(len(edges)):
        older = _root(parent, edges[edge, 0])
        younger = _root(parent, edges[edge, 1])
        older, younger = min(older, younger), max(older, younger)
        if older != younger:
            parent[younger] = older
            killers[younger] = edge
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
            count = count + 1
            vertex = following[vertex]
    for vertex in range(n_vertices):
        last[vertex] = starts[last[vertex]] + 1
    return killers, starts, last, members


@kernel
def _root(parent: Ints, vertex: int) -> int:
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex


@kernel
def _reduce(n_faces: int, boundaries: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    killers = np.full(n_faces, -1)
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
        while size and killers[column[size - 1]] >= 0:
            pivot = column[size - 1]
            size = _add_chains(column[:size], members[starts[pivot] : stops[pivot]], spare)
            column, spare = spare, column
        if size:
            if used + size > len(members):
                members = np.concatenate((members, members))
            for slot in range(size):
                members[used + slot] = column[slot]
            pivot = column[size - 1]
            killers[pivot] = cell
            starts[pivot] = used
            stops[pivot] = used + size
            used += size
    return killers, starts, stops, members


@kernel
def _reduce_below(
    boundary: Ints, limit: int, starts: Ints, stops: Ints, members: Ints, room: Ints
) -> Ints:
    """Repeat a boundary's reduction until all its cells come before `limit`."""
    column = room[0]
    spare = room[1]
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
    i = j = size = 0
    while i < len(first) or j < len(second):
        if j == len(second) or (i < len(first) and first[i] < second[j]):
            out[size] = first[i]
            size = size + 1
            i = i + 1
        elif i == len(first) or second[j] < first[i]:
            out[size] = second[j]
            size = size + 1
            j = j + 1
        else:
            i = i + 1
            j = j + 1
    return size
