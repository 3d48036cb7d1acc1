"""Exact credit when the model is affine in the features (Theorems 3.3, 4.1 and 4.4)."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.blocks import Block, SumBlock
from tdaxai.topology.diagram import read_diagram
from tdaxai.topology.tents import rank_tents, read_grid, sweep_orders

MAX_VALUES = 250_000_000


def landscape_shapley(diagram: Any, grid: Any, n_layers: int) -> Floats:
    """Each point's Shapley value in each layer at each grid point, with no model (Theorem 3.3).

    Returns
    -------
    ndarray of shape (points, layers, grid points)
        Its sum over the points is the landscape. Each degree is a game of its own.

    Examples
    --------
    >>> landscape_shapley([(1, 5), (2, 6), (3, 4)], grid=[2.5], n_layers=2)[:, :, 0]
    array([[1.25, 0.25],
           [0.25, 0.25],
           [0.  , 0.  ]])
    """
    diagram, grid = read_diagram(diagram), read_grid(grid)
    shape = len(diagram), check_scalar(n_layers, "n_layers", Integral, min_val=1), len(grid)
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(
            f"A table of shape {shape} is over the limit of {MAX_VALUES:,} values. "
            "Use fewer layers or grid points, or DiagramExplainer, which needs no such table."
        )
    values = np.zeros(shape)
    dims = np.zeros(len(diagram)) if diagram.dims is None else diagram.dims
    for degree in np.unique(dims):
        rows = np.flatnonzero(dims == degree)
        points = diagram.points[rows]
        _share_by_layer(points, *sweep_orders(points), grid, rows, values)
    return values


def linear_credit(blocks: list[Block], weights: Floats, n_players: int) -> tuple[Floats, Bools]:
    """Each player's credit under a weight per column, and whether it reaches any column."""
    credit, seen = np.zeros(n_players), np.zeros(n_players, dtype=bool)
    for block in blocks:
        own = weights[block.columns] * block.factor
        if isinstance(block, SumBlock):
            credit[block.players] += block.vectors @ own
            seen[block.players] |= block.vectors.any(axis=1)
        else:
            add_tent_credit(block, own.reshape(block.n_layers, -1).cumsum(axis=0), credit, seen)
    return credit, seen


def add_tent_credit(block: Any, worth: Floats, credit: Floats, seen: Bools) -> None:
    """Add a landscape's credit. A unit gap under j tents at node m is worth ``worth[j - 1, m]``.

    The last row of `worth` holds for all larger j.
    """
    points = block.points
    _share_by_node(points, *sweep_orders(points), block.grid, worth, block.players, credit, seen)


@kernel
def share_gaps(heights: Floats, count: int, worth: Floats, shares: Floats) -> None:
    """Credit by rank at one grid point, for heights sorted downwards (Theorems 3.3 and 4.1).

    The gap below the j-th tent is shared equally by the j tents above it.
    """
    total, last = 0.0, len(worth) - 1
    for rank in range(count - 1, -1, -1):
        total += (heights[rank] - heights[rank + 1]) * worth[min(rank, last)] / (rank + 1)
        shares[rank] = total


@kernel
def _share_by_node(
    points: Floats,
    by_birth: Ints,
    by_death: Ints,
    grid: Floats,
    worth: Floats,
    players: Ints,
    credit: Floats,
    seen: Bools,
) -> None:
    n = len(points)
    rows, heights, shares = np.empty(2 * n + 1, np.int64), np.empty(n + 1), np.empty(n)
    for node in range(len(grid)):
        count = rank_tents(points, by_birth, by_death, grid[node], rows, heights)
        share_gaps(heights, count, worth[:, node], shares)
        for rank in range(count):
            credit[players[rows[rank]]] += shares[rank]
            seen[players[rows[rank]]] = True


@kernel
def _share_by_layer(
    points: Floats, by_birth: Ints, by_death: Ints, grid: Floats, players: Ints, values: Floats
) -> None:
    n = len(points)
    rows, heights, shares = np.empty(2 * n + 1, np.int64), np.empty(n + 1), np.empty(n)
    for node in range(len(grid)):
        count = rank_tents(points, by_birth, by_death, grid[node], rows, heights)
        share_gaps(heights, count, np.ones(1), shares)
        # Layer k shares only the gaps from the k-th down, so the top k tents get the same.
        for rank in range(count):
            for layer in range(min(count, values.shape[1])):
                values[players[rows[rank]], layer, node] = shares[max(rank, layer)]
