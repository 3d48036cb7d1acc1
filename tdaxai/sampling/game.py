"""The cooperative game that every sampler and the enumeration play."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints

NOBODY = -1  # in place of a player, where a coalition is left as it is


class Game(ABC):
    """Players, and what each coalition of them is worth against each of some references.

    A player outside a coalition takes its state from the reference: a background row, the empty
    diagram, or the near side of a corner. The Shapley values of the game are the weighted mean of
    those against each reference. A coalition is a row of booleans with a column per player.

    A subclass gives `_score`. It may override the other methods where it has a faster route.

    Attributes
    ----------
    n_players : int
    weights : ndarray
        A weight per reference. They are not negative and add up to 1.
    batch_size : int
        The most coalitions to score at once.
    n_evaluations : int
        The coalitions scored so far.
    """

    def __init__(self, n_players: int, weights: Floats, batch_size: int) -> None:
        self.n_players = n_players
        self.weights = weights
        self.batch_size = batch_size
        self.n_evaluations = 0

    @abstractmethod
    def _score(self, masks: Bools, references: Ints) -> Floats:
        """The worth of at most `batch_size` coalitions, each against its own reference."""

    def differing(self, references: Ints) -> Bools:
        """For each reference, the players that may matter. The others are null players there."""
        return np.ones((len(references), self.n_players), dtype=bool)

    def known_ends(self, references: Ints) -> tuple[Floats, Floats] | None:
        """The worth of nobody and of everybody against each reference, if it needs no scoring."""
        return None

    def worth(self, masks: Bools, references: Ints | None = None) -> Floats:
        """Each coalition's worth against its own reference, or else its mean over all of them."""
        if references is not None:
            return self._in_batches(lambda at: self._score(masks[at], references[at]), len(masks))
        n_references = len(self.weights)

        def score(at: Ints) -> Floats:
            coalition, reference = np.divmod(at, n_references)
            return self._score(masks[coalition], reference)

        scores = self._in_batches(score, len(masks) * n_references)
        return scores.reshape(len(masks), n_references) @ self.weights

    def worth_among(self, references: Ints, players: Ints, coalitions: Bools) -> Floats:
        """The worth of coalitions within a few players, who differ from reference to reference.

        `players` has the shape (references, few), `coalitions` has (references, coalitions, few),
        and the result has (references, coalitions).
        """
        n_references, n_coalitions, _ = coalitions.shape

        def score(at: Ints) -> Floats:
            which, coalition = np.divmod(at, n_coalitions)
            masks = np.zeros((len(at), self.n_players), dtype=bool)
            np.put_along_axis(masks, players[which], coalitions[which, coalition], axis=1)
            return self._score(masks, references[which])

        scores = self._in_batches(score, n_references * n_coalitions)
        return scores.reshape(n_references, n_coalitions)

    def contributions_along(self, ranks: Ints, references: Ints, active: Bools) -> Floats:
        """What each active player adds to those ahead of it, in each of some permutations.

        `ranks` has a row per permutation with each player's place in it, and the result has the
        same layout. A contribution costs two evaluations here: without the player, and with it.
        """
        players = np.flatnonzero(active)
        shape = (len(ranks), len(players), 2)

        def score(at: Ints) -> Floats:
            draws, which, has_joined = np.unravel_index(at, shape)
            sizes = ranks[draws, players[which]] + has_joined
            return self._score(ranks[draws] < sizes[:, None], references[draws])

        scores = self._in_batches(score, 2 * len(ranks) * len(players)).reshape(shape)
        added = np.zeros(ranks.shape)
        added[:, players] = scores[..., 1] - scores[..., 0]
        return added

    def contributions(
        self, coalitions: Bools, draws: Ints, references: Ints, players: Ints
    ) -> tuple[Floats, int]:
        """What each player adds to ``coalitions[draw]`` against its reference, and the rows spent.

        Players with the same draw and reference share the coalition's own evaluation. Each costs
        one more: the coalition with that player flipped, out if it was in and in if it was out.
        """
        n_references = len(self.weights)
        keys, owners = np.unique(draws * n_references + references, return_inverse=True)
        shared_draws, shared_references = np.divmod(keys, n_references)
        sources = np.concatenate([np.arange(len(keys)), owners])
        flipped = np.concatenate([np.full(len(keys), NOBODY), players])
        # Each shared coalition goes just ahead of its flips, so that a batch needs few of them.
        order = np.argsort(sources, kind="stable")

        def score(at: Ints) -> Floats:
            rows = order[at]
            source = sources[rows]
            shared = slice(source[0], source[-1] + 1)
            masks = coalitions[shared_draws[shared]]
            return self._score_flips(
                masks, shared_references[shared], source - source[0], flipped[rows]
            )

        scores = np.empty(len(order))
        scores[order] = self._in_batches(score, len(order))
        changes = scores[len(keys) :] - scores[owners]
        return np.where(coalitions[draws, players], -changes, changes), len(order)

    def _score_flips(self, masks: Bools, references: Ints, sources: Ints, flipped: Ints) -> Floats:
        """The worth of each ``masks[source]`` with one player flipped, or with `NOBODY`."""
        masks = masks[sources]
        rows = np.flatnonzero(flipped != NOBODY)
        masks[rows, flipped[rows]] ^= True
        return self._score(masks, references[sources])

    def _in_batches(self, score: Callable[[Ints], Floats], n_rows: int) -> Floats:
        """Score and count `n_rows` evaluations, handing `score` a batch of their numbers."""
        scores = np.empty(n_rows)
        for batch in batches(n_rows, self.batch_size):
            scores[batch] = score(np.arange(batch.start, batch.stop))
        self.n_evaluations += n_rows
        return scores


def batches(length: int, size: int) -> list[slice]:
    """Slices of at most `size` items, and of at least one, that cover a length."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
