"""Exact values, from every coalition of the features in which each background row differs."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.enumeration import (
    ALWAYS_ENUMERATED,
    MAX_ENUMERATED,
    all_coalitions,
    shapley_values,
)
from tdaxai.sampling.estimate import Estimate
from tdaxai.tabular.game import Game
from tdaxai.tabular.table import differs, hybrids

MAX_ROWS = 2**27


def enumeration_cost(game: Game) -> float:
    """The number of model rows that exact values take; infinite if they are past the limits."""
    return _cost(_n_differing(game))


def enumerate_game(game: Game) -> Estimate:
    """The mean over the background of each row's own Shapley values."""
    sizes = _n_differing(game)
    if np.isinf(cost := _cost(sizes)):
        raise ValueError(
            f"Exact values here need up to 2^{sizes.max()} coalitions for each of {len(sizes):,} "
            f"background rows. The limits are 2^{MAX_ENUMERATED} for one row and {MAX_ROWS:,} in "
            "all. Use method='auto' or 'sampling'."
        )
    values = np.zeros(len(game.sample))
    for size in np.unique(sizes[sizes > 0])[::-1]:
        coalitions = all_coalitions(int(size))
        group = np.flatnonzero(sizes == size)
        step = max(game.batch_size // len(coalitions), 1)
        for start in range(0, len(group), step):
            references = group[start : start + step]
            players = np.nonzero(differs(game.sample, game.rows[references]))[1].reshape(-1, size)
            credits = shapley_values(_worth(game, references, players, coalitions))
            np.add.at(values, players, game.weights[references, None] * credits)
    return Estimate(values, np.zeros(len(values)), 1, 0, int(cost), True)


def _worth(game: Game, references: Ints, players: Ints, coalitions: Bools) -> Floats:
    """The (references, coalitions) scores, where each reference has its own row of `players`."""

    def build(batch: slice) -> Floats:
        which, coalition = np.divmod(np.arange(batch.start, batch.stop), len(coalitions))
        members = np.zeros((len(which), len(game.sample)), dtype=bool)
        np.put_along_axis(members, players[which], coalitions[coalition], axis=1)
        return hybrids(game.sample, game.rows, references[which], members)

    return game.in_batches(build, len(references) * len(coalitions)).reshape(len(references), -1)


def _cost(sizes: Ints) -> float:
    if sizes.max() > MAX_ENUMERATED:
        return np.inf
    cost = float(np.exp2(sizes[sizes > 0]).sum())
    return cost if cost <= MAX_ROWS or sizes.max() <= ALWAYS_ENUMERATED else np.inf


def _n_differing(game: Game) -> Ints:
    starts = range(0, len(game.rows), game.batch_size)
    batches = (game.rows[start : start + game.batch_size] for start in starts)
    return np.concatenate([differs(game.sample, rows).sum(axis=1) for rows in batches])
