"""Exact credit when the model is affine in the features.

Theorems 3.3, 4.1 and 4.4 of Milićević, "LandscapeSHAP" (arXiv 2609.31469).
"""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock, check_table
from tdaxai.progress import progress
from tdaxai.topology.diagram import DiagramLike, read_diagram
from tdaxai.topology.tents import read_grid, tent_heights

# The number of grid points that share one search for the tents near them.
STRETCH = 10


@progress("Sharing the landscape")
def landscape_shapley(diagram: DiagramLike, grid: ArrayLike, n_layers: int) -> Floats:
    """Each point's Shapley value in each layer at each grid point, with no model (Theorem 3.3).

    Parameters
    ----------
    diagram
        A persistence diagram in any form.
    grid : array-like
        The grid points, in rising order.
    n_layers : int
        The number of layers.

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
    diagram = read_diagram(diagram)
    grid = read_grid(grid)
    check_scalar(n_layers, "n_layers", Integral, min_val=1)
    check_table(len(diagram), n_layers * len(grid), working_values=10 * len(grid))
    values = np.zeros((len(diagram), n_layers, len(grid)))
    dims = np.zeros(len(diagram)) if diagram.dims is None else diagram.dims
    for degree in np.unique(dims):
        rows = np.flatnonzero(dims == degree)
        heights = tent_heights(diagram.points[rows], grid)
        order = np.argsort(-heights, axis=0)
        ranked = np.take_along_axis(heights, order, axis=0)
        gaps = -np.diff(ranked, axis=0, append=0.0) / np.arange(1, len(rows) + 1)[:, None]
        # Adding zero turns -0.0 into 0.0.
        shares = gaps[::-1].cumsum(axis=0)[::-1] + 0.0
        by_point = np.take_along_axis(shares, order.argsort(axis=0), axis=0)
        # Layer k shares only the gaps from the k-th down, so the top k tents get the same.
        for layer in range(min(n_layers, len(rows))):
            values[rows, layer] = np.minimum(by_point, shares[layer])
    return values


def linear_credit(blocks: list[Block], weights: Floats, n_players: int) -> tuple[Floats, Bools]:
    """Each player's credit under a weight per column, and whether it reaches any column."""
    credit = np.zeros(n_players)
    seen = np.zeros(n_players, dtype=bool)
    for block in blocks:
        own = weights[block.columns] * block.factor
        if isinstance(block, SumBlock):
            credit[block.players] += block.vectors @ own
            seen[block.players] |= block.vectors.any(axis=1)
        else:
            add_tent_credit(block, own.reshape(block.n_layers, -1), credit, seen)
    return credit, seen


def add_tent_credit(block: TentBlock, weights: Floats, credit: Floats, seen: Bools) -> None:
    """Add a landscape's credit under a weight per layer and grid point."""
    by_birth = block.points[:, 0].argsort()
    by_death = (-block.points[:, 1]).argsort()
    _share_gaps(block.points, by_birth, by_death, block.grid, weights, block.players, credit, seen)


@kernel
def _share_gaps(
    points: Floats,
    by_birth: Ints,
    by_death: Ints,
    grid: Floats,
    weights: Floats,
    players: Ints,
    credit: Floats,
    seen: Bools,
) -> None:
    """At each node, the j tallest tents share the gap under the j-th (Theorems 3.3 and 4.1).

    Rising tents rank by birth and falling ones by death, so a merge replaces the sort. Lists are
    filtered by counting with booleans, and indexed without sign, which both save branches.
    """
    n = len(points)
    one = np.uint64(1)
    near = np.empty(2 * n + 1, np.uint64)
    rows = np.empty(2 * n + 4, np.uint64)
    heights = np.empty(2 * n + 4)
    worth = np.empty(n)
    n_rising = np.uint64(0)
    n_near = np.uint64(0)
    for node in range(len(grid)):
        at = grid[node]
        if node % STRETCH == 0:
            # Only the tents that rise or fall on this stretch need a look at each of its nodes.
            until = grid[min(node + STRETCH, len(grid)) - 1]
            n_near = np.uint64(0)
            for index in range(n):
                row = np.uint64(by_birth[index])
                near[n_near] = row
                birth = points[row, 0]
                death = points[row, 1]
                n_near += np.uint64((birth < until) & (at - birth <= death - at))
            n_rising = n_near
            for index in range(n):
                row = np.uint64(by_death[index])
                near[n_near] = row
                birth = points[row, 0]
                death = points[row, 1]
                n_near += np.uint64((death > at) & (death - until < until - birth))
        # The rising tents and then the falling ones, each tallest first and closed by a 0.
        rising = np.uint64(n + 1)
        end = rising
        for slot in range(n_rising):
            row = near[slot]
            rise = at - points[row, 0]
            rows[end] = row
            heights[end] = rise
            end += np.uint64((rise > 0.0) & (rise <= points[row, 1] - at))
        heights[end] = 0.0
        end = end + one
        falling = end
        for slot in range(n_rising, n_near):
            row = near[slot]
            fall = points[row, 1] - at
            rows[end] = row
            heights[end] = fall
            end += np.uint64((fall > 0.0) & (fall < at - points[row, 0]))
        heights[end] = 0.0
        count = np.int64(end - rising - one)
        layers = 0.0
        for rank in range(count):
            is_rising = heights[rising] > heights[falling]
            taller = rising if is_rising else falling
            rows[rank] = rows[taller]
            heights[rank] = heights[taller]
            rising = rising + np.uint64(is_rising)
            falling = falling + np.uint64(not is_rising)
            layers += weights[rank, node] if rank < len(weights) else 0.0
            worth[rank] = layers / (rank + 1)
        below = 0.0
        share = 0.0
        for from_last in range(count):
            place = np.uint64(count - 1 - from_last)
            share += (heights[place] - below) * worth[place]
            player = np.uint64(players[rows[place]])
            below = heights[place]
            credit[player] += share
            seen[player] = True
