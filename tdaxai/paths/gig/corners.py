"""Crossings that happen at one time, and the Shapley values of the game between them.

This is the rule for corners of Generalized Integrated Gradients, as given in "An exploration of
the influence of path choice in game-theoretic attribution algorithms".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.sampling.enumeration import (
    SMALL_GAME,
    enumerate_references,
    equal_groups,
    should_enumerate,
)
from tdaxai.sampling.game import Game, batches

# The worth of a coalition (a mask over all features) at each of some corners.
Worth = Callable[[Ints, Bools], Floats]
# A variance that marks a result as sampled, even if all its orders agree.
LEAST_VARIANCE = 1e-200


class Effort(NamedTuple):
    """How hard to work: on integrals, and on corners too large to enumerate.

    `spent` collects the numbers of rows that were given to the model itself.
    """

    accuracy: float
    n_orders: int
    rng: np.random.Generator
    enumerates_all: bool
    spent: list[int]


class Instants(NamedTuple):
    """The times on segments at which something jumps, in order. Rounding makes each a span."""

    segment: Ints
    early: Floats
    late: Floats

    @property
    def time(self) -> Floats:
        """The middle of each span."""
        return np.clip((self.early + self.late) / 2, 0, 1)

    def take(self, chosen: Ints) -> "Instants":
        """Some of the instants."""
        return Instants(self.segment[chosen], self.early[chosen], self.late[chosen])


class CornerGame(Game):
    """The features that cross at a corner as players. Each corner is one reference."""

    def __init__(
        self, worth: Worth, players: Bools, before: Floats, after: Floats, batch_size: int
    ) -> None:
        n_corners, n_features = players.shape
        super().__init__(n_features, np.ones(n_corners) / n_corners, batch_size)
        self._worth = worth
        self._players = players
        self._before = before
        self._after = after

    def differing(self, references: Ints) -> Bools:
        """The features that cross at each corner."""
        return self._players[references]

    def known_ends(self, references: Ints) -> tuple[Floats, Floats]:
        """The output just before and just after each corner."""
        return self._before[references], self._after[references]

    def _score(self, masks: Bools, references: Ints) -> Floats:
        return self._worth(references, masks)


def merge_crossings(segment: Ints, tick: Ints, slack: Ints) -> tuple[Instants, Ints]:
    """The instants that overlapping crossings make, and the instant of each."""
    # All segments go on one axis, too far apart to overlap.
    origin = segment * (4 * TICKS)
    low = origin + tick - slack
    order = np.argsort(low)
    reach = np.maximum.accumulate((low + 2 * slack)[order])
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = low[order[1:]] > reach[:-1]
    is_last = np.roll(is_first, -1)
    labels = np.empty(len(order), dtype=np.int64)
    labels[order] = np.cumsum(is_first) - 1
    heads = order[is_first]
    early = (low[heads] - origin[heads]) / TICKS
    late = (reach[is_last] - origin[heads]) / TICKS
    return Instants(segment[heads], early, late), labels


def share_corners(
    worth: Worth, players: Bools, before: Floats, after: Floats, effort: Effort, batch_size: int
) -> tuple[Floats, Floats]:
    """Each player's part of each corner's jump from `before` to `after`, and its variance."""
    game = CornerGame(worth, players, before, after, batch_size)
    method = "exact" if effort.enumerates_all else "auto"
    credit = np.zeros(players.shape)
    variance = np.zeros(players.shape)

    def is_enumerated(size: int) -> bool:
        return should_enumerate(2**size, method, SMALL_GAME)

    def rows_for(size: int) -> int:
        # The worth of nobody and of everybody is known.
        return max(2**size - 2, 1) if is_enumerated(size) else effort.n_orders * size

    for corners, crossing in equal_groups(game, players.sum(axis=1), rows_for):
        cells = (corners[:, None], crossing)
        if is_enumerated(crossing.shape[1]):
            credit[cells] = enumerate_references(game, corners, crossing)
        else:
            credit[cells], variance[cells] = _sample_corners(game, corners, crossing, effort)
    return credit, variance


def _sample_corners(
    game: CornerGame, corners: Ints, crossing: Ints, effort: Effort
) -> tuple[Floats, Floats]:
    """The mean contribution of each of `crossing` over random orders, and that mean's variance.

    Each order is paired with its reverse, which cancels the noise of every interaction of two.
    """
    n_corners, size = crossing.shape
    n_pairs = effort.n_orders // 2
    forward = effort.rng.random((n_corners, n_pairs, size)).argsort(axis=2)
    ranks = np.stack([forward, size - 1 - forward], axis=2).reshape(n_corners, -1, size)
    before, after = game.known_ends(corners)
    outputs = np.empty((n_corners, 2 * n_pairs, size + 1))
    outputs[..., 0] = before[:, None]
    outputs[..., size] = after[:, None]
    between = np.arange(1, size)
    for batch in batches(len(between), game.batch_size // (2 * n_pairs * n_corners)):
        n_crossed = between[batch]
        coalitions = (ranks[:, :, None] < n_crossed[:, None]).reshape(n_corners, -1, size)
        found = game.worth_among(corners, crossing, coalitions)
        outputs[..., n_crossed] = found.reshape(n_corners, 2 * n_pairs, -1)
    added = np.take_along_axis(np.diff(outputs), ranks, axis=2)
    pairs = added.reshape(n_corners, n_pairs, 2, size).mean(axis=2)
    return pairs.mean(axis=1), pairs.var(axis=1, ddof=1) / n_pairs + LEAST_VARIANCE
