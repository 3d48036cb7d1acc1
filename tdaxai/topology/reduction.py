"""Persistence pairs together with the cycles that represent them."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.topology.cells import Cells


class Classes(NamedTuple):
    """Homology classes of one degree: class i is the sum of ``members[starts[i]:stops[i]]``."""

    bars: Floats
    starts: Ints
    stops: Ints
    members: Ints


def find_classes(cells: list[Cells], degree: int) -> Classes:
    """Every class of a degree with a bar of positive length."""
    own, above = cells[degree], cells[degree + 1]
    if degree == 0:
        joins = above.faces[: above.values.searchsorted(np.inf)]
        killers, starts, stops, members = merge_clusters(len(own.values), joins)
        born = np.arange(len(own.values))
    else:
        killers, starts, stops, members = reduce_boundaries(len(own.values), above.faces)
        born = np.flatnonzero(killers >= 0)
    deaths = np.append(above.values, np.inf)[killers[born]]
    lasting = deaths > own.values[born]
    born = born[lasting]
    bars = np.column_stack([own.values[born], deaths[lasting]])
    return Classes(bars, starts[born], stops[born], members)


@kernel
def merge_clusters(n_vertices: int, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """For each vertex, the edge at which its cluster joins an older one, and that cluster.

    A merge appends the younger cluster to the older, so each is one run of the final order.
    """
    parent, last = np.arange(n_vertices), np.arange(n_vertices)
    following, killers = np.full(n_vertices, -1), np.full(n_vertices, -1)
    for edge in range(len(edges)):
        older, younger = _root(parent, edges[edge, 0]), _root(parent, edges[edge, 1])
        older, younger = min(older, younger), max(older, younger)
        if older != younger:
            parent[younger], killers[younger] = older, edge
            following[last[older]] = younger
            last[older] = last[younger]
    members, starts = np.empty_like(parent), np.empty_like(parent)
    count = 0
    for root in range(n_vertices):
        vertex = root if parent[root] == root else -1
        while vertex >= 0:
            members[count], starts[vertex] = vertex, count
            count, vertex = count + 1, following[vertex]
    for vertex in range(n_vertices):
        last[vertex] = starts[last[vertex]] + 1
    return killers, starts, last, members


@kernel
def _root(parent: Ints, vertex: int) -> int:
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex


def reduce_boundaries(n_faces: int, boundaries: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """For each face, the cell that kills the class it creates, and the reduced boundary (Z/2).

    That boundary is born with the face and filled by the cell: a true representative.
    """
    return _reduce(n_faces, np.sort(boundaries, axis=1))


@kernel
def _reduce(n_faces: int, boundaries: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    killers = np.full(n_faces, -1)
    starts, stops = np.full(n_faces, 0), np.full(n_faces, 0)
    column, spare = np.full(n_faces, 0), np.full(n_faces, 0)
    members, used = np.full(n_faces, 0), 0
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
            killers[pivot], starts[pivot], stops[pivot] = cell, used, used + size
            used += size
    return killers, starts, stops, members


@kernel
def _add_chains(first: Ints, second: Ints, out: Ints) -> int:
    """Write the symmetric difference of two sorted lists, and return its length."""
    i = j = size = 0
    while i < len(first) or j < len(second):
        if j == len(second) or (i < len(first) and first[i] < second[j]):
            out[size], size, i = first[i], size + 1, i + 1
        elif i == len(first) or second[j] < first[i]:
            out[size], size, j = second[j], size + 1, j + 1
        else:
            i, j = i + 1, j + 1
    return size
