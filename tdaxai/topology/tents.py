"""Tent functions on a grid: the arithmetic under every landscape."""

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats, Ints, kernel


def read_grid(positions: ArrayLike) -> Floats:
    """Grid positions as a fresh, rising array."""
    grid = np.array(positions, dtype=np.float64)
    if grid.ndim != 1 or not grid.size or not np.isfinite(grid).all() or (np.diff(grid) < 0).any():
        raise ValueError(f"A grid is a list of finite positions in rising order, not {grid}.")
    return grid


def tent_heights(points: Floats, grid: Floats) -> Floats:
    """Every tent at every grid point, as a (points, grid points) table."""
    heights = np.minimum(grid - points[:, :1], points[:, 1:] - grid)
    return np.maximum(heights, 0.0)


def tent_spans(points: Floats, grid: Floats) -> tuple[Ints, Ints]:
    """For each point, the start and stop of the grid indices at which its tent is positive."""
    starts = grid.searchsorted(points[:, 0], side="right")
    stops = grid.searchsorted(points[:, 1])
    return starts, np.maximum(starts, stops)


@kernel
def stack_layers(points: Floats, grid: Floats, layers: Floats) -> None:
    """Fill `layers` (grid points × layers, zero at first) with the tallest tents of each node."""
    depth = layers.shape[1]
    for row in range(len(points)):
        birth = points[row, 0]
        death = points[row, 1]
        # A binary search without branches finds the last node that is not past the birth.
        node = 0
        span = len(grid)
        while span > 1:
            node += (grid[node + span // 2] <= birth) * (span // 2)
            span -= span // 2
        while node < len(grid) and grid[node] < death:
            height = min(grid[node] - birth, death - grid[node])
            if height > layers[node, depth - 1]:
                # The tent sinks to its place among the layers, and pushes the lower ones down.
                for layer in range(depth):
                    held = layers[node, layer]
                    layers[node, layer] = max(held, height)
                    height = min(held, height)
            node += 1


def landscape_layers(points: Floats, grid: Floats, n_layers: int) -> Floats:
    """The landscape of one degree, as a (layers, grid points) table."""
    layers = np.zeros((len(grid), n_layers))
    stack_layers(points, grid, layers)
    return layers.T
