"""The closed form as a control variate for a smooth model."""

from itertools import pairwise

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.blocks import Block, SumBlock
from tdaxai.landscapeshap.closed_form import add_tent_credit
from tdaxai.landscapeshap.games import CACHE_BATCH, FeatureGame, by_player
from tdaxai.landscapeshap.walk import Projection, Walker, coalition_features
from tdaxai.models.smooth import Smooth

N_BINS = 16
COALITIONS_PER_BIN = 8
# Narrow where coalitions are sparse, since the gradient changes fastest there.
EDGES = np.linspace(0, 1, N_BINS + 1) ** 2


class Control:
    """A linear game that follows the model, and whose Shapley values are known.

    A point that arrives at time t is scored with the model's mean gradient on coalitions of
    about that density.

    Attributes
    ----------
    means : ndarray
        Each player's exact mean contribution.
    """

    def __init__(
        self, game: FeatureGame, blocks: list[Block], smooth: Smooth, rng: np.random.Generator
    ) -> None:
        places = (np.arange(N_BINS * COALITIONS_PER_BIN) + 0.5) / COALITIONS_PER_BIN
        densities = np.interp(places, np.arange(N_BINS + 1), EDGES)
        masks = rng.random((len(densities), len(game.live))) < densities[:, None]
        gradients = smooth.gradient(coalition_features(game.cells, game.live, masks))
        weights = gradients.reshape(N_BINS, COALITIONS_PER_BIN, -1).mean(axis=1)
        game.n_evaluations += len(masks)
        self.means = _exact_means(blocks, weights, len(game.sizes))
        projection = Projection.onto(weights.T)
        self._walker = Walker(game.cells, projection, lambda sums, _: sums.copy(), CACHE_BATCH)

    def contributions(self, orders: Ints, times: Floats, active: Bools) -> Floats:
        """What each active player adds in the linear game; `times` follows `orders`."""
        sums, before, after = self._walker.steps(orders, active, skip_idle=True)
        sums = np.concatenate([np.zeros((1, N_BINS)), sums.reshape(-1, N_BINS)])
        bins = np.minimum((np.sqrt(times) * N_BINS).astype(np.int64), N_BINS - 1)
        return by_player(sums[after, bins] - sums[before, bins], orders, len(self.means))


def _exact_means(blocks: list[Block], weights: Floats, n_players: int) -> Floats:
    means, seen = np.zeros(n_players), np.zeros(n_players, dtype=bool)
    for block in blocks:
        own = weights[:, block.columns] * block.factor
        if isinstance(block, SumBlock):
            means[block.players] += block.vectors @ (np.diff(EDGES) @ own)
            continue
        # The gap under j tents reaches layer k when the k-th of those j arrives.
        counts, layers = np.ogrid[1 : len(block.points) + 1, : block.n_layers]
        by_then = (special.bdtrc(np.minimum(layers, counts), counts, edge) for edge in EDGES)
        worth = np.zeros((len(counts), len(block.grid)))
        for (early, late), in_bin in zip(pairwise(by_then), own, strict=True):
            worth += (late - early) @ in_bin.reshape(block.n_layers, -1)
        if len(worth):
            add_tent_credit(block, worth, means, seen)
    return means
