"""Complexes as arrays of cells and their faces, which is what finding cycles needs."""

import itertools
from typing import NamedTuple

import gudhi
import numpy as np
from gudhi.flag_filtration.edge_collapse import reduce_graph
from scipy import sparse

from tdaxai.compiled import Floats, Ints, kernel

MAX_RIPS_EDGES = 20_000_000


class Cells(NamedTuple):
    """The cells of one dimension, in the order in which they enter the filtration."""

    values: Floats
    faces: Ints  # positions among the cells one dimension down
    support: Ints  # the rows of the cloud, or the flat pixel indices, that make each cell


def rips_cells(distances: Floats, top: int, reach: float, close: bool) -> list[Cells]:
    """A part of the Rips complex up to `reach` that has the same persistence below `top`.

    With `close`, an extra vertex fills at infinity the cycles that are still open.
    """
    n = len(distances)
    within = np.triu(np.isfinite(distances) & (distances <= reach), k=1)
    if np.count_nonzero(within) > MAX_RIPS_EDGES:
        raise ValueError(
            f"These cycles need over {MAX_RIPS_EDGES:,} edges of a Rips complex. "
            "Subsample, set max_edge, or use 'alpha'."
        )
    edges = np.argwhere(within)
    lengths = distances[within].astype(float)
    if top > 2:
        graph = reduce_graph(sparse.coo_matrix((lengths, edges.T), shape=(n, n)), top)
        edges = np.column_stack([graph.row, graph.col]).astype(np.int64)
        lengths = graph.data
    order = lengths.argsort(kind="stable")
    edges = edges[order]
    lengths = lengths[order]
    births = np.zeros(n)
    if close:
        edges = np.vstack([edges, np.column_stack([np.arange(n), np.full(n, n)])])
        lengths = np.append(lengths, np.full(n, np.inf))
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
        positions = np.zeros((len(births), len(births)), dtype=np.int32)
        positions[*edges.T] = positions[*edges.T[::-1]] = np.arange(len(edges))
        faces = _needed_triangles(edges, positions).reshape(-1, 3)
        # Triangles only kill loops, so nobody asks for their vertices.
        cells.append(Cells(lengths[faces[:, 2]], faces, faces[:, :0]))
    return cells


@kernel
def _needed_triangles(edges: Ints, positions: Ints) -> Ints:
    """The edges of enough triangles to fill every loop when the Rips complex does.

    An arriving edge makes a triangle with each common neighbour of its ends. If two of those are
    joined, a tetrahedron makes one triangle redundant, so one for each connected group will do.
    """
    n_words = len(positions) // 64 + 1
    neighbours = np.full((len(positions), n_words), 0)
    unseen = np.full(n_words, 0)
    waiting = np.full(n_words, 0)
    faces = np.full(3 * len(edges) + 3, 0)
    used = 0
    for edge in range(len(edges)):
        first = edges[edge, 0]
        second = edges[edge, 1]
        for word in range(n_words):
            unseen[word] = neighbours[first, word] & neighbours[second, word]
            waiting[word] = 0
        vertex = _take_one(unseen)
        while vertex >= 0:
            if used == len(faces):
                faces = np.concatenate((faces, faces))
            faces[used] = positions[first, vertex]
            faces[used + 1] = positions[second, vertex]
            faces[used + 2] = edge
            used = used + 3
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
    return faces[:used]


@kernel
def _take_one(bits: Ints) -> int:
    """Remove a member from a set of bits and return it, or -1 if there is none."""
    for word in range(len(bits)):
        if bits[word]:
            lowest = bits[word] & -bits[word]
            bits[word] ^= lowest
            return 64 * word + int(np.log2(abs(float(lowest))) + 0.5)
    return -1


def tree_cells(tree: gudhi.SimplexTree, top: int) -> list[Cells]:
    """The simplices of dimensions 0 to `top`."""
    groups: list[list[tuple[list[int], float]]] = [[] for _ in range(top + 1)]
    for simplex, value in tree.get_filtration():
        if len(simplex) <= top + 1:
            groups[len(simplex) - 1].append((simplex, value))
    cells: list[Cells] = []
    for dim, group in enumerate(groups):
        vertices = np.array([simplex for simplex, _ in group], dtype=np.int64).reshape(-1, dim + 1)
        faces = np.empty((len(group), dim + 1 if dim else 0), dtype=np.int64)
        for left_out in range(faces.shape[1]):
            faces[:, left_out] = _find_rows(cells[-1].support, np.delete(vertices, left_out, 1))
        cells.append(Cells(np.array([value for _, value in group]), faces, vertices))
    return cells


def _find_rows(table: Ints, rows: Ints) -> Ints:
    """The position in `table` of each of `rows`."""
    as_bytes = f"S{table.shape[1] * table.itemsize}"
    keys = table.view(as_bytes).ravel()
    wanted = rows.view(as_bytes).ravel()
    order = keys.argsort()
    return order[keys.searchsorted(wanted, sorter=order)]


def cubical_cells(image: Floats, top: int) -> list[Cells]:
    """Cells on the doubled grid: pixels at odd coordinates, each face with its lowest pixel."""
    order = image.argsort(axis=None, kind="stable")
    shape = tuple(2 * side + 1 for side in image.shape)
    ranks = np.full(shape, image.size)
    ranks[(slice(1, None, 2),) * image.ndim] = order.argsort().reshape(image.shape)
    for axis in range(image.ndim):
        lanes = np.moveaxis(ranks, axis, 0)
        lanes[:-1:2] = lanes[1::2]
        lanes[2::2] = np.minimum(lanes[2::2], lanes[1::2])
    index = np.arange(ranks.size).reshape(shape)
    strides = np.array(index.strides) // index.itemsize
    position = np.empty(ranks.size, dtype=np.int64)
    cells = []
    for dim in range(top + 1):
        places = [np.empty(0, dtype=np.int64)]
        faces = [np.empty((0, 2 * dim), dtype=np.int64)]
        for axes in itertools.combinations(range(image.ndim), dim):
            at = index[tuple(slice(int(a in axes), None, 2) for a in range(image.ndim))].ravel()
            steps = strides[list(axes)]
            places.append(at)
            faces.append(position[at[:, None] + np.concatenate([-steps, steps])])
        place = np.concatenate(places)
        entry = ranks.ravel()[place].argsort(kind="stable")
        position[place[entry]] = np.arange(len(place))
        pixels = order[ranks.ravel()[place[entry]]]
        cells.append(Cells(image.ravel()[pixels], np.concatenate(faces)[entry], pixels[:, None]))
    return cells


def pixel_graph(image: Floats) -> list[Cells]:
    """Pixels as vertices, joined where they touch: the same clusters, made of whole pixels."""
    order = image.argsort(axis=None, kind="stable")
    ranks = order.argsort().reshape(image.shape)
    values = image.ravel()[order]
    padded = np.pad(ranks, 1, constant_values=image.size)
    pairs = []
    for corner in itertools.product(range(3), repeat=image.ndim):
        others = padded[tuple(slice(at, at + n) for at, n in zip(corner, image.shape, strict=True))]
        pairs.append(np.column_stack([others[others < ranks], ranks[others < ranks]]))
    edges = np.concatenate(pairs)
    edges = edges[edges[:, 1].argsort(kind="stable")]
    vertices = Cells(values, order[:, None][:, :0], order[:, None])
    return [vertices, Cells(values[edges[:, 1]], edges, edges[:, :0])]
