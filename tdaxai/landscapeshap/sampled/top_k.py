"""The sampler behind the top k points of a model that has to be called: few rows for the rest."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.game import DiagramGame
from tdaxai.landscapeshap.sampled.arrivals import Arrivals, by_player
from tdaxai.sampling.estimate import Estimate, average_twins, unseen_variance
from tdaxai.sampling.plain import LEAST_BLOCK, MAX_ARRIVALS

MAX_FLIPPED = 128


class ScreeningSampler:
    """In each block, tries every active point once in each of a row of equal spans of time.

    A contribution depends above all on how many points came earlier, so the differences between
    neighbouring spans tell the variance. Unlike a few replicates, they give nearly a degree of
    freedom per sample, and simultaneous intervals for hundreds of points need those.
    """

    def __init__(self, game: DiagramGame, rng: np.random.Generator) -> None:
        self._game = game
        self._rng = rng
        self._n_samples = 0
        # For each player, totals over the blocks in which it was active.
        self._count = np.zeros(game.n_players)
        self._dof = np.zeros(game.n_players)
        self._sum = np.zeros(game.n_players)
        self._variance_of_sum = np.zeros(game.n_players)
        self._squares = np.zeros(game.n_players)
        self._n_nonzero = np.zeros(game.n_players)

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Try the active points in one more row of spans."""
        game = self._game
        size = self._block_size()
        candidates = game.live[active[game.live]]
        are_few = len(candidates) <= min(len(game.live) // 2, MAX_FLIPPED)
        added = self._flip(candidates, size) if are_few else self._walk(active, size)
        self._take_in(average_twins(added, game.twins), active)
        variance = self._variance_of_sum / self._count**2
        variance += unseen_variance(game.live, self._squares, self._n_nonzero, self._count)
        return Estimate(
            mean=self._sum / self._count,
            variance=average_twins(variance[None], game.twins)[0],
            dof=self._dof.copy(),
            n_samples=self._n_samples,
            n_evaluations=game.n_evaluations,
        )

    def _block_size(self) -> int:
        """The samples double at first, and then grow by a quarter."""
        done = self._n_samples
        wanted = max(done // 4, min(done, 2 * LEAST_BLOCK))
        room = MAX_ARRIVALS // self._game.n_players
        return max(min(wanted, room), LEAST_BLOCK)

    def _take_in(self, added: Floats, active: Bools) -> None:
        """Add a block, which has a row per span, to the active players' totals."""
        size = len(added)
        within_span = (np.diff(added, axis=0) ** 2).mean(axis=0) / 2
        self._n_samples += size
        self._count += active * size
        # Neighbouring differences overlap, so each gives two thirds of a degree of freedom.
        self._dof += active * (2 * (size - 1) / 3)
        self._sum += active * added.sum(axis=0)
        self._variance_of_sum += active * within_span * size
        self._squares += active * (added**2).sum(axis=0)
        self._n_nonzero += active * np.count_nonzero(added, axis=0)

    def _walk(self, active: Bools, size: int) -> Floats:
        """Whole permutations, at under a row per point. The result has a row per span."""
        game = self._game
        spans = self._rng.random((size, len(game.live))).argsort(axis=0)
        times = (spans + self._rng.random(spans.shape)) / size
        orders = game.live[times.argsort(axis=1)]
        walked = game.walk(Arrivals.untimed(orders, active[orders]))
        added = by_player(walked.output, orders, game.n_players)
        added[:, game.live] = np.take_along_axis(added[:, game.live], spans.argsort(axis=0), axis=0)
        return added

    def _flip(self, candidates: Ints, size: int) -> Floats:
        """A coalition per span, with each candidate flipped in it, at a row per candidate."""
        game = self._game
        times = (np.arange(size) + self._rng.random(size)) / size
        coalitions = np.zeros((size, game.n_players), dtype=bool)
        coalitions[:, game.live] = self._rng.random((size, len(game.live))) < times[:, None]
        draws = np.repeat(np.arange(size), len(candidates))
        players = np.tile(candidates, size)
        changes, _ = game.contributions(coalitions, draws, np.zeros_like(draws), players)
        added = np.zeros(coalitions.shape)
        added[draws, players] = changes
        return added
