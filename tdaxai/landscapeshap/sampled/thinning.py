"""Measure an arrival less often where contributions have been small, and weight it up."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.game import DiagramGame
from tdaxai.landscapeshap.sampled.arrivals import Added, Arrivals
from tdaxai.landscapeshap.sampled.control_variate import N_SPANS

WARM_UP = 32  # permutations measured in full
LEAST_CHANCE = 1 / 8
# An arrival is always measured if its expected size is this share of the overall size.
ALWAYS = 0.6
PRIOR_COUNT = 8


class Thinning:
    """Chances in proportion to a contribution's expected size, by player and by span of time.

    They come from earlier blocks only, so the weighted contributions stay unbiased.
    """

    def __init__(self, game: DiagramGame) -> None:
        self._by_player = game.calls_model
        self._n_seen = 0
        self._squares = np.zeros((game.n_players, N_SPANS))
        self._counts = np.zeros((game.n_players, N_SPANS))

    def learn(self, arrivals: Arrivals, added: Added, weights: Floats) -> None:
        """Take in a block of permutations."""
        shape = self._counts.shape
        bins = (arrivals.players * N_SPANS + arrivals.spans).ravel()

        def weighted_sums(terms: Floats | Bools) -> np.ndarray:
            return np.bincount(bins, (terms * weights).ravel(), self._counts.size).reshape(shape)

        self._squares += weighted_sums(added.output**2)
        self._counts += weighted_sums(added.evaluated)
        self._n_seen += len(weights)

    def weights(self, orders: Ints, spans: Ints, active: Bools, levels: Floats) -> Floats:
        """1 / chance for each arrival whose chance exceeds its permutation's level, else 0."""
        table = self._chances(active) * active[:, None]
        chances = table.ravel()[orders * N_SPANS + spans]
        is_measured = chances > levels[:, None]
        return is_measured / np.maximum(chances, LEAST_CHANCE)

    def _chances(self, active: Bools) -> Floats:
        """The chance of being measured, for each player and span."""
        squares = self._squares * active[:, None]
        counts = self._counts * active[:, None]
        if self._n_seen < WARM_UP or not squares.any():
            return np.ones_like(squares)
        squares = squares / (squares.sum() / counts.sum())
        # Mean squares as a factor per player times one per span, each drawn toward 1 at first.
        player_factors = np.ones(len(squares))
        if self._by_player:
            player_factors = (squares.sum(axis=1) + 1) / (counts.sum(axis=1) + 1)
        span_squares = (squares / player_factors[:, None]).sum(axis=0)
        span_factors = (span_squares + PRIOR_COUNT) / (counts.sum(axis=0) + PRIOR_COUNT)
        if not self._by_player:
            # A walk passes through all earlier arrivals anyway, so only its end can be saved.
            span_factors = np.maximum.accumulate(span_factors[::-1])[::-1]
        sizes = np.sqrt(np.outer(player_factors, span_factors))
        return np.clip(sizes / ALWAYS, LEAST_CHANCE, 1.0)
