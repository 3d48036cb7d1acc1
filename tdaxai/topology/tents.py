"""Tent functions on a grid: the arithmetic under every landscape."""

from typing import Any

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel


def read_grid(positions: Any) -> Floats:
    """Grid positions as a fresh, rising array."""
    grid = np.array(positions, dtype=np.float64)
    if grid.ndim != 1 or not grid.size or not np.isfinite(grid).all() or (np.diff(grid) < 0).any():
        raise ValueError(f"A grid is a list of finite positions in rising order, not {grid}.")
    return grid


def tent_heights(points: Floats, grid: Floats) -> Floats:
    """Every tent at every grid point, as a (points, grid points) table."""
    return np.maximum(np.minimum(grid - points[:, :1], points[:, 1:] - grid), 0.0)


def tent_spans(points: Floats, grid: Floats) -> tuple[Ints, Ints]:
    """For each point, the start and stop of the grid indices at which its tent is positive."""
    starts = grid.searchsorted(points[:, 0], side="right")
    return starts, np.maximum(starts, grid.searchsorted(points[:, 1]))


def sweep_orders(points: Floats) -> tuple[Ints, Ints]:
    """The two orders that `rank_tents` merges: by rising birth and by falling death."""
    return points[:, 0].argsort(), (-points[:, 1]).argsort()


@kernel
def rank_tents(
    points: Floats, by_birth: Ints, by_death: Ints, position: float, rows: Ints, heights: Floats
) -> int:
    """Write the tents that are positive at `position`, tallest first, and return their number.

    Rising tents rank by birth and falling ones by death, so a merge replaces the sort.
    `rows` needs room for twice the points, plus one; `heights` for the points, plus one.
    """
    n = len(points)
    end = n
    for row in by_birth:
        rise = position - points[row, 0]
        if rise <= 0.0:
            break
        rows[end] = row
        end += rise <= points[row, 1] - position
    count, rising = 0, n
    for row in by_death:
        fall = points[row, 1] - position
        if fall <= 0.0:
            break
        if fall < position - points[row, 0]:
            while rising < end and position - points[rows[rising], 0] > fall:
                rows[count], heights[count] = rows[rising], position - points[rows[rising], 0]
                count, rising = count + 1, rising + 1
            rows[count], heights[count] = row, fall
            count += 1
    for index in range(rising, end):
        rows[count], heights[count] = rows[index], position - points[rows[index], 0]
        count += 1
    heights[count] = 0.0
    return count


@kernel
def stack_layers(points: Floats, starts: Ints, stops: Ints, grid: Floats, layers: Floats) -> None:
    """Fill `layers` (grid points × layers, zero at first) with the tallest tents of each node."""
    depth = layers.shape[1]
    for row in range(len(points)):
        for node in range(starts[row], stops[row]):
            height = min(grid[node] - points[row, 0], points[row, 1] - grid[node])
            if height > layers[node, depth - 1]:
                for layer in range(depth):
                    held = layers[node, layer]
                    layers[node, layer] = max(held, height)
                    height = min(held, height)


def landscape_layers(points: Floats, grid: Floats, n_layers: int) -> Floats:
    """The landscape of one degree, as a (layers, grid points) table."""
    layers = np.zeros((len(grid), n_layers))
    stack_layers(points, *tent_spans(points, grid), grid, layers)
    return layers.T
