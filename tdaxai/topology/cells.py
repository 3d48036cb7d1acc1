"""Complexes as arrays of cells and their faces, which is what finding cycles needs."""

from array import array
from typing import NamedTuple

import gudhi
import numpy as np

from tdaxai.compiled import Floats, Ints


class Cells(NamedTuple):
    """The cells of one dimension, in the order in which they enter the filtration.

    Attributes
    ----------
    values : ndarray
        When each cell enters.
    faces : ndarray
        A row per cell, with the positions of its faces among the cells one dimension down.
    support : ndarray
        A row per cell, with the rows of the cloud, or the flat pixel indices, that make it.
    """

    values: Floats
    faces: Ints
    support: Ints


def tree_cells(tree: gudhi.SimplexTree, top: int) -> list[Cells]:
    """The simplices of dimensions 0 to `top`. Higher ones are pruned from the tree."""
    tree.prune_above_dimension(top)
    # Python lists would take ten times the memory.
    vertices_by_dim = [array("q") for _ in range(top + 1)]
    values_by_dim = [array("d") for _ in range(top + 1)]
    for simplex, value in tree.get_filtration():
        dim = len(simplex) - 1
        vertices_by_dim[dim].fromlist(simplex)
        values_by_dim[dim].append(value)
    cells: list[Cells] = []
    for dim in range(top + 1):
        vertices = np.asarray(vertices_by_dim[dim], dtype=np.int64).reshape(-1, dim + 1)
        faces = np.empty((len(vertices), dim + 1 if dim else 0), dtype=np.int64)
        for left_out in range(faces.shape[1]):
            faces[:, left_out] = _find_rows(cells[-1].support, np.delete(vertices, left_out, 1))
        cells.append(Cells(np.asarray(values_by_dim[dim]), faces, vertices))
    return cells


def _find_rows(table: Ints, rows: Ints) -> Ints:
    """The position in `table` of each of `rows`."""
    as_bytes = f"S{table.shape[1] * table.itemsize}"
    keys = table.view(as_bytes).ravel()
    wanted = rows.view(as_bytes).ravel()
    order = keys.argsort()
    return order[keys.searchsorted(wanted, sorter=order)]
