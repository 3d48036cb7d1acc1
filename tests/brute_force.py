"""Shapley values straight from their definition, sharing no code with the package."""

import itertools
import math

import numpy as np


def shapley(worth, n):
    """Each of n players' value in the game `worth`, which takes a boolean mask of the players."""
    table = {m: np.asarray(worth(np.array(m, bool))) for m in itertools.product((0, 1), repeat=n)}
    values = np.zeros((n, *table[(0,) * n].shape))
    for mask, value in table.items():
        for player in (player for player in range(n) if not mask[player]):
            joined = (*mask[:player], 1, *mask[player + 1 :])
            values[player] += (table[joined] - value) / (n * math.comb(n - 1, sum(mask)))
    return values


def landscape(points, grid, n_layers):
    """The (layers, grid points) table of a landscape, by sorting every tent."""
    tents = [[max(0.0, min(m - birth, death - m)) for m in grid] for birth, death in points]
    padded = np.vstack([np.reshape(tents, (-1, len(grid))), np.zeros((n_layers, len(grid)))])
    return np.sort(padded, axis=0)[::-1][:n_layers]
