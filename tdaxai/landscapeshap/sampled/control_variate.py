"""The closed form as a control variate for a smooth model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.blocks import Block, SumBlock
from tdaxai.landscapeshap.closed_form import add_tent_credit
from tdaxai.landscapeshap.game import FeatureGame
from tdaxai.landscapeshap.sampled.incremental import coalition_features
from tdaxai.models.smooth import Smooth

N_SPANS = 16
COALITIONS_PER_SPAN = 16
# Narrow where coalitions are sparse, since the gradient changes fastest there.
EDGES = np.linspace(0, 1, N_SPANS + 1) ** 2


class Control(NamedTuple):
    """A linear game that follows the model, and whose Shapley values are known.

    A point that arrives in a span of time is scored with that span's row of `weights`: the model's
    mean gradient on coalitions of that density. `means` is each player's exact mean contribution.
    """

    weights: Floats
    means: Floats


def span_of(times: Floats) -> Ints:
    """The span between `EDGES` in which each arrival time falls."""
    return np.minimum((np.sqrt(times) * N_SPANS).astype(np.int64), N_SPANS - 1)


def fit_control(
    game: FeatureGame, blocks: list[Block], smooth: Smooth, rng: np.random.Generator
) -> Control:
    """Measure the model's gradient on a few coalitions of each density."""
    places = (np.arange(N_SPANS * COALITIONS_PER_SPAN) + 0.5) / COALITIONS_PER_SPAN
    densities = np.interp(places, np.arange(N_SPANS + 1), EDGES)
    masks = rng.random((len(densities), len(game.live))) < densities[:, None]
    gradients = smooth.gradient(coalition_features(game.cells, game.live, masks))
    weights = gradients.reshape(N_SPANS, COALITIONS_PER_SPAN, -1).mean(axis=1)
    game.n_evaluations += len(masks)
    tallest = np.bincount(game.cells.nodes, minlength=1).max()
    return Control(weights, _exact_means(blocks, weights, len(game.sizes), tallest))


def _exact_means(blocks: list[Block], weights: Floats, n_players: int, tallest: int) -> Floats:
    means = np.zeros(n_players)
    seen = np.zeros(n_players, dtype=bool)
    for block in blocks:
        own = weights[:, block.columns] * block.factor
        if isinstance(block, SumBlock):
            means[block.players] += block.vectors @ (np.diff(EDGES) @ own)
            continue
        # The gap under j tents reaches layer k when the k-th of those j arrives.
        by_then = (_chance_of_more(tallest + 1, block.n_layers, edge) for edge in EDGES)
        worth = np.zeros((tallest + 1, len(block.grid)))
        for (early, late), in_span in zip(pairwise(by_then), own, strict=True):
            worth += (late - early) @ in_span.reshape(block.n_layers, -1)
        add_tent_credit(block, np.diff(worth, axis=0, prepend=0.0), means, seen)
    return means


def _chance_of_more(n_tents: int, n_layers: int, time: float) -> Floats:
    """The chance that more than k of j + 1 tents have arrived by a time, at [j, k]."""
    tents, layers = np.ogrid[:n_tents, :n_layers]
    late = np.maximum(tents - layers, 0)
    log_factorial = special.gammaln(np.arange(1, n_tents + n_layers + 1))
    ways = log_factorial[tents] - log_factorial[layers] - log_factorial[late]
    logs = ways + special.xlogy(layers + 1, time) + special.xlog1py(np.arange(n_tents), -time)[late]
    # Tent j + 1 is the one that makes it more than k.
    return (np.exp(logs) * (layers <= tents)).cumsum(axis=0)
