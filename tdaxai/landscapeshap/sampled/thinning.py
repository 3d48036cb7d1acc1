"""Measure an arrival less often where contributions have been small, and weight it up."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.game import Added, Game
from tdaxai.landscapeshap.sampled.control_variate import N_SPANS
from tdaxai.landscapeshap.sampled.incremental import Arrivals

WARM_UP = 32  # permutations measured in full
LEAST_CHANCE = 1 / 8
# An arrival is always measured if its expected size is this share of the overall size.
ALWAYS = 0.6
PRIOR_COUNT = 8


class Thinning:
    """Chances in proportion to a contribution's expected size, by player and by span of time.

    They come from earlier blocks only, so the weighted contributions stay unbiased.
    """

    def __init__(self, game: Game) -> None:
        self._by_player = game.calls_model
        self._n_seen = 0
        self._squares, self._counts = np.zeros((2, len(game.sizes), N_SPANS))

    def learn(self, arrivals: Arrivals, added: Added, weights: Floats) -> None:
        """Take in a block of permutations."""
        cells = (arrivals.players * N_SPANS + arrivals.spans).ravel()
        for sums, terms in ((self._squares, added.output**2), (self._counts, added.evaluated)):
            sums += np.bincount(cells, (terms * weights).ravel(), sums.size).reshape(sums.shape)
        self._n_seen += len(weights)

    def weights(self, orders: Ints, spans: Ints, active: Bools, levels: Floats) -> Floats:
        """1 / chance for each arrival whose chance exceeds its permutation's level, else 0."""
        chances = (self._chances(active) * active[:, None]).ravel()[orders * N_SPANS + spans]
        return (chances > levels[:, None]) / np.maximum(chances, LEAST_CHANCE)

    def _chances(self, active: Bools) -> Floats:
        squares = self._squares * active[:, None]
        counts = self._counts * active[:, None]
        if self._n_seen < WARM_UP or not squares.any():
            return np.ones_like(squares)
        squares = squares / (squares.sum() / counts.sum())
        # Mean squares as a factor per player times one per span, each drawn toward 1 at first.
        if self._by_player:
            players = (squares.sum(axis=1) + 1) / (counts.sum(axis=1) + 1)
            spans = ((squares / players[:, None]).sum(axis=0) + PRIOR_COUNT) / (
                counts.sum(axis=0) + PRIOR_COUNT
            )
        else:
            # A walk passes through all earlier arrivals anyway, so only its end can be saved.
            players = np.ones(len(squares))
            spans = (squares.sum(axis=0) + PRIOR_COUNT) / (counts.sum(axis=0) + PRIOR_COUNT)
            spans = np.maximum.accumulate(spans[::-1])[::-1]
        return np.clip(np.sqrt(np.outer(players, spans)) / ALWAYS, LEAST_CHANCE, 1.0)
