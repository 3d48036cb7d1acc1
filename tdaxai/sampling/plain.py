"""Independent random permutations, each against a random reference.

This is Algorithm 2 of TopShap (Chabrier, Crombach, Peignier and Rigotti) on a table's game, and
Algorithm 3 of LandscapeSHAP (Milićević, arXiv 2609.31469) on a diagram's.
"""

from collections import deque

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate, Moments, unseen_variance
from tdaxai.sampling.game import Game

MAX_ARRIVALS = 2**20  # in one block, which bounds memory
LEAST_BLOCK = 8


class PlainSampler:
    """The mean of what each player adds on arrival, with no variance reduction.

    Parameters
    ----------
    game : Game
    random_state : int or None
    first_block : int
        The number of samples to score at the start.
    one_by_one : bool
        Report after every sample, although the model is asked about several at once.
    ranking : ndarray or None
        The players that may matter, largest first. With it, the intervals also allow for a
        contribution not met so far.
    """

    def __init__(
        self,
        game: Game,
        random_state: int | None,
        *,
        first_block: int = LEAST_BLOCK,
        one_by_one: bool = False,
        ranking: Ints | None = None,
    ) -> None:
        self._game = game
        self._first_block = first_block
        self._one_by_one = one_by_one
        self._ranking = ranking
        # With a stream each, the samples do not depend on how they are cut into blocks.
        self._reference_rng, self._order_rng = np.random.default_rng(random_state).spawn(2)
        self._ahead: deque[Floats] = deque()
        self._n_samples = 0
        self._moments = Moments(game.n_players)
        self._squares = np.zeros(game.n_players)
        self._n_nonzero = np.zeros(game.n_players)

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Take in one more block, or one more sample."""
        if not self._ahead:
            self._ahead.extend(self._score_block(active, remaining))
        size = 1 if self._one_by_one else len(self._ahead)
        added = np.array([self._ahead.popleft() for _ in range(size)])
        moments = self._moments
        moments.add(added[:, active], active)
        self._n_samples += size
        variance = moments.variance_of_mean
        if self._ranking is not None:
            self._squares += (added**2).sum(axis=0)
            self._n_nonzero += np.count_nonzero(added, axis=0)
            variance += unseen_variance(
                self._ranking, self._squares, self._n_nonzero, moments.count
            )
        return Estimate(
            mean=moments.mean.copy(),
            variance=variance,
            dof=moments.count - 1,
            n_samples=self._n_samples,
            n_evaluations=self._game.n_evaluations,
        )

    def _score_block(self, active: Bools, remaining: int) -> Floats:
        """The (samples, players) contributions of the next block."""
        game = self._game
        size = self._first_block - self._n_samples
        if size <= 0:
            # Rows scored ahead for a player that is then pruned are wasted, so keep it short.
            size = max(self._n_samples // 8, LEAST_BLOCK)
        size = min(size, remaining, max(MAX_ARRIVALS // game.n_players, 1))
        references = self._reference_rng.choice(len(game.weights), size, p=game.weights)
        ranks = self._order_rng.random((size, game.n_players)).argsort(axis=1).astype(np.int32)
        added = game.contributions_along(ranks, references, active)
        # Null players are scored as printed, but what they add is only rounding.
        return np.where(game.differing(references), added, 0.0)
