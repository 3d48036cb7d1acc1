"""Exact Shapley values from the worth of every coalition, and the rule for when to compute them.

The formula is that of Shapley, "A value for n-person games" (1953). Against each reference, only
the players that differ from it are enumerated.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.game import Game, batches

ALWAYS_ENUMERATED = 12  # players
MAX_ENUMERATED = 20  # players
MAX_ROWS = 2**27

# Budgets of rows for `should_enumerate`.
SMALL_GAME = 2**ALWAYS_ENUMERATED  # for one diagram, or one corner
CHEAP = 2**13  # for a whole background
GENEROUS = 2**19  # for a whole background, where exact values are preferred
TINY_GAME = 2**5  # for each reference, where exact values are preferred


def should_enumerate(cost: float, method: str, budget: float) -> bool:
    """Whether to enumerate at a cost in rows: if asked to, or by default if it is within budget."""
    return method == "exact" or (method == "auto" and cost <= budget)


def generous_budget(n_references: int) -> int:
    """The rows worth spending on exact values, for a user who has not asked for an estimate."""
    small_games = min(SMALL_GAME * n_references, GENEROUS)
    return max(CHEAP, small_games, TINY_GAME * n_references)


def enumeration_cost(game: Game) -> float:
    """The number of rows that exact values take; infinite if they are past the limits."""
    return _cost(count_differing(game))


def enumerate_game(game: Game, reasons: Sequence[str] = ()) -> Estimate:
    """The weighted mean over the references of the Shapley values against each.

    A game past the limits is refused, after the `reasons` why no faster method applies.
    """
    sizes = count_differing(game)
    cost = _cost(sizes)
    if np.isinf(cost):
        raise ValueError(" ".join([*reasons, _refusal(sizes.max(), len(sizes))]))
    spent_before = game.n_evaluations
    values = np.zeros(game.n_players)
    for references, players in equal_groups(game, sizes, lambda size: 2**size):
        credits = enumerate_references(game, references, players)
        np.add.at(values, players, game.weights[references, None] * credits)
    return Estimate.exactly(values, game.n_evaluations - spent_before)


def count_differing(game: Game) -> Ints:
    """The number of players that may matter against each reference."""
    references = np.arange(len(game.weights))
    sizes = np.empty(len(references), dtype=np.int64)
    for batch in batches(len(references), game.batch_size):
        sizes[batch] = game.differing(references[batch]).sum(axis=1)
    return sizes


def equal_groups(
    game: Game, sizes: Ints, rows_for: Callable[[int], int]
) -> Iterator[tuple[Ints, Ints]]:
    """References with equally many differing players, and a row of those players for each.

    A group fills about one batch, if a reference with `size` players takes ``rows_for(size)`` rows.
    """
    for size in np.unique(sizes[sizes > 0])[::-1].tolist():
        group = np.flatnonzero(sizes == size)
        for batch in batches(len(group), game.batch_size // rows_for(size)):
            references = group[batch]
            _, players = np.nonzero(game.differing(references))
            yield references, players.reshape(-1, size)


def enumerate_references(game: Game, references: Ints, players: Ints) -> Floats:
    """The Shapley values against each reference, of the players in its row of `players`."""
    coalitions = all_coalitions(players.shape[1])
    coalitions = np.broadcast_to(coalitions, (len(references), *coalitions.shape))
    ends = game.known_ends(references)
    if ends is None:
        return shapley_values(game.worth_among(references, players, coalitions))
    nobody, everybody = ends
    between = game.worth_among(references, players, coalitions[:, 1:-1])
    return shapley_values(np.column_stack([nobody, between, everybody]))


def all_coalitions(n_players: int) -> Bools:
    """A row per coalition: player i is in row r if bit i of r is set."""
    if n_players > MAX_ENUMERATED:
        raise ValueError(_refusal(n_players, 1))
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
        added = pairs[..., 1, :] - pairs[..., 0, :]
        values[..., player] = added.reshape(*games, -1) @ weights
    return values


def _cost(sizes: Ints) -> float:
    if sizes.max() > MAX_ENUMERATED:
        return np.inf
    cost = float(np.exp2(sizes[sizes > 0]).sum())
    is_allowed = cost <= MAX_ROWS or sizes.max() <= ALWAYS_ENUMERATED
    return cost if is_allowed else np.inf


def _refusal(n_players: int, n_references: int) -> str:
    way_out = "Use method='auto' or 'sampling'."
    if n_references == 1:
        return (
            f"Exact credit here needs all 2^{n_players} coalitions, and the limit is "
            f"{MAX_ENUMERATED} players. {way_out}"
        )
    return (
        f"Exact credit here needs up to 2^{n_players} coalitions for each of {n_references:,} "
        f"references. The limits are 2^{MAX_ENUMERATED} for one and {MAX_ROWS:,} in all. {way_out}"
    )
