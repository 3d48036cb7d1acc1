"""Exact Shapley values from the worth of every coalition."""

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats

ALWAYS_ENUMERATED = 12
MAX_ENUMERATED = 20


def all_coalitions(n_players: int) -> Bools:
    """A row per coalition: player i is in row r if bit i of r is set."""
    if n_players > MAX_ENUMERATED:
        raise ValueError(
            f"Exact credit here needs all 2^{n_players} coalitions, and the limit is "
            f"{MAX_ENUMERATED} players. Use method='auto' or 'sampling'."
        )
    bits = 1 << np.arange(n_players, dtype=np.int32)
    return (np.arange(2**n_players, dtype=np.int32)[:, None] & bits) > 0


def shapley_values(worth: Floats) -> Floats:
    """Each player's value, from a last axis that follows the rows of `all_coalitions`."""
    *games, n_coalitions = worth.shape
    n_players = n_coalitions.bit_length() - 1
    sizes = np.bitwise_count(np.arange(n_coalitions // 2)).astype(np.int64)
    weights = 1 / (n_players * special.comb(n_players - 1, sizes))
    values = np.empty((*games, n_players))
    for player in range(n_players):
        pairs = worth.reshape(*games, -1, 2, 2**player)
        values[..., player] = (pairs[..., 1, :] - pairs[..., 0, :]).reshape(*games, -1) @ weights
    return values
