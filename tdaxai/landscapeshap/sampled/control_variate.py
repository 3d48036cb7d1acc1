"""The closed form as a control variate for a smooth model.

The linear game's exact values follow from Theorems 3.3 and 4.1 of LandscapeSHAP (Milićević, arXiv
2609.31469), with weights that depend on when a point arrives.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock
from tdaxai.landscapeshap.closed_form import add_tent_credit
from tdaxai.landscapeshap.game import FeatureGame, rows_per_batch
from tdaxai.landscapeshap.sampled.cells import coalition_features
from tdaxai.landscapeshap.sampled.formula import restrict
from tdaxai.models.smooth import Smooth
from tdaxai.sampling.game import batches

N_SPANS = 16
COALITIONS_PER_SPAN = 16
# Narrow where coalitions are sparse, since the gradient changes fastest there.
EDGES = np.linspace(0, 1, N_SPANS + 1) ** 2


class Control(NamedTuple):
    """A linear game that follows the model, and whose Shapley values are known.

    A point that arrives in a span of time is scored with that span's row of `weights`: the model's
    mean gradient on coalitions of that density, along the features that the game reaches. `means`
    is each player's exact mean contribution.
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
    cells, columns = game.reached
    smooth = restrict(smooth, columns)
    n_coalitions = N_SPANS * COALITIONS_PER_SPAN
    places = (np.arange(n_coalitions) + 0.5) / COALITIONS_PER_SPAN
    densities = np.interp(places, np.arange(N_SPANS + 1), EDGES)
    spans = places.astype(np.int64)
    weights = np.zeros((N_SPANS, cells.width))
    for batch in batches(n_coalitions, rows_per_batch(cells)):
        chances = densities[batch, None]
        masks = rng.random((len(chances), len(game.live))) < chances
        gradients = smooth.gradient(coalition_features(cells, game.live, masks))
        for span in np.unique(spans[batch]):
            weights[span] += gradients[spans[batch] == span].sum(axis=0)
    weights /= COALITIONS_PER_SPAN
    game.n_evaluations += n_coalitions
    return Control(weights, _exact_means(game, blocks, weights))


def _exact_means(game: FeatureGame, blocks: list[Block], weights: Floats) -> Floats:
    """Each player's Shapley value in the linear game."""
    # A feature that no point reaches may have any weight, so it borrows the first.
    positions = np.zeros(game.cells.width, dtype=np.int64)
    positions[game.reached.columns] = np.arange(weights.shape[1])
    most_tents = np.bincount(game.cells.nodes, minlength=1).max()
    means = np.zeros(game.n_players)
    seen = np.zeros(game.n_players, dtype=bool)
    for block in blocks:
        own = positions[block.columns]
        if isinstance(block, SumBlock):
            over_time = np.diff(EDGES) @ weights[:, own]
            means[block.players] += block.vectors @ over_time * block.factor
        else:
            add_tent_credit(block, _rank_weights(block, weights, own, most_tents), means, seen)
    return means


def _rank_weights(block: TentBlock, weights: Floats, positions: Ints, n_tents: int) -> Floats:
    """A weight per rank and grid point that gives the same credit as those per span and layer.

    The gap under j tents reaches layer k when the k-th of those j arrives, and is worth that
    layer's weight at that time. `positions` gives the column in `weights` of each of the block's.
    """
    n_layers = min(block.n_layers, n_tents)
    positions = positions.reshape(block.n_layers, -1)[:n_layers]
    by_then = (_chance_of_more(n_tents, n_layers, edge) for edge in EDGES)
    worth = np.zeros((n_tents, len(block.grid)))
    for (early, late), in_span in zip(pairwise(by_then), weights, strict=True):
        worth += (late - early) @ in_span[positions]
    return np.diff(worth, axis=0, prepend=0.0) * block.factor


def _chance_of_more(n_tents: int, n_layers: int, time: float) -> Floats:
    """The chance that more than k of j + 1 tents have arrived by a time, at [j, k].

    It sums, over the tents up to j + 1, the chance that this tent is the one to make it more than
    k: it has arrived, and so have exactly k of those before it.
    """
    tents, layers = np.ogrid[:n_tents, :n_layers]
    n_late = np.maximum(tents - layers, 0)
    log_factorial = special.gammaln(np.arange(1, n_tents + n_layers + 1))
    log_ways = log_factorial[tents] - log_factorial[layers] - log_factorial[n_late]
    log_arrived = special.xlogy(layers + 1, time)
    log_late = special.xlog1py(np.arange(n_tents), -time)[n_late]
    is_decisive = np.exp(log_ways + log_arrived + log_late) * (layers <= tents)
    return is_decisive.cumsum(axis=0)
