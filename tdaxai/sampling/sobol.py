"""Quasi-random arrival orders: one Sobol sequence under several independent nested scrambles."""

import numpy as np
from scipy.stats import qmc

from tdaxai.compiled import Floats, Ints, kernel

TIME_BITS = 32
PLAYER_BITS = 31
N_ROUNDS = 2  # of the scramble, each with a key to add and two to multiply by


class SobolOrders:
    """Each order is uniformly random, and those of one replicate are evenly spread.

    SciPy's own scramble is linear, whose errors have tails too heavy for intervals from a few
    replicates, and takes longer to set up than a short run does.
    """

    def __init__(self, n_players: int, n_replicates: int, rng: np.random.Generator) -> None:
        self._engine = qmc.Sobol(min(n_players, qmc.Sobol.MAXDIM), scramble=False, bits=TIME_BITS)
        self._keys = rng.integers(2**TIME_BITS, size=(n_replicates, 3 * N_ROUNDS, n_players))

    def draw(self, n_orders: int) -> tuple[Ints, Floats]:
        """The next orders of each replicate in turn, and the rising arrival times along them."""
        n_players = self._keys.shape[2]
        points = (self._engine.random(n_orders) * 2**TIME_BITS).astype(np.int64)
        # Past SciPy's last dimension the first ones serve again, under other scrambles.
        points = points.take(np.arange(n_players), axis=1, mode="wrap")
        stamps = np.empty((len(self._keys), n_orders, n_players), dtype=np.int64)
        _scramble(points, self._keys, stamps)
        ranked = np.sort(stamps.reshape(-1, n_players), axis=1)
        orders = ranked & (2**PLAYER_BITS - 1)
        times = (ranked >> PLAYER_BITS) * 2.0**-TIME_BITS
        return orders, times


@kernel
def _scramble(points: Ints, keys: Ints, stamps: Ints) -> None:
    """Write each arrival time above its player's number, so that one sort gives both.

    Carries only run upwards, so on mirrored digits these steps flip each digit by a random function
    of those before it, as Owen's scramble does.
    """
    for replicate in range(len(keys)):
        for row in range(len(points)):
            for player in range(points.shape[1]):
                digits = _mirror(points[row, player])
                for at in range(0, 3 * N_ROUNDS, 3):
                    digits += keys[replicate, at, player]
                    digits *= keys[replicate, at + 1, player] | 1
                    digits ^= digits * (keys[replicate, at + 2, player] << 1)
                time = _mirror(digits & 0xFFFFFFFF)
                stamps[replicate, row, player] = (time << PLAYER_BITS) | player


@kernel
def _mirror(digits: int) -> int:
    """32 binary digits in reverse."""
    digits = (digits >> 16) | ((digits & 0xFFFF) << 16)
    digits = ((digits >> 8) & 0x00FF00FF) | ((digits & 0x00FF00FF) << 8)
    digits = ((digits >> 4) & 0x0F0F0F0F) | ((digits & 0x0F0F0F0F) << 4)
    digits = ((digits >> 2) & 0x33333333) | ((digits & 0x33333333) << 2)
    return ((digits >> 1) & 0x55555555) | ((digits & 0x55555555) << 1)
