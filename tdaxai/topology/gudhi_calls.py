"""The calls into gudhi. They import nothing else, so that a helper process starts quickly."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gudhi
import numpy as np

if TYPE_CHECKING:
    from tdaxai.compiled import Floats, Ints

# Cocircular points leave bars that only rounding makes longer than zero.
ROUNDING = 1e-10


def alpha_tree(cloud: Floats) -> tuple[gudhi.SimplexTree, Ints]:
    """The alpha complex in squared radii, and the row of the cloud behind each vertex."""
    _, first_copies = np.unique(cloud, axis=0, return_index=True)
    rows = np.sort(first_copies)
    return gudhi.AlphaComplex(points=cloud[rows]).create_simplex_tree(), rows


def alpha_bars(cloud: Floats, degrees: list[int]) -> list[Floats]:
    """The (birth, death) radii of each degree."""
    tree, _ = alpha_tree(cloud)
    tree.compute_persistence(homology_coeff_field=2, persistence_dim_max=True)
    groups = [tree.persistence_intervals_in_dimension(degree).reshape(-1, 2) for degree in degrees]
    return [np.sqrt(pairs[pairs[:, 1] > pairs[:, 0] * (1 + ROUNDING)]) for pairs in groups]


def cubical_bars(image: Floats, degrees: list[int]) -> list[Floats]:
    """The (birth, death) pairs of each degree, without those of pixels that never enter."""
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image)
    cubes.compute_persistence(homology_coeff_field=2)
    groups = [cubes.persistence_intervals_in_dimension(degree).reshape(-1, 2) for degree in degrees]
    return [pairs[np.isfinite(pairs[:, 0])] for pairs in groups]
