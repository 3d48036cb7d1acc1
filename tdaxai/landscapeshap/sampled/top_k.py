"""The sampler behind the top k points of a model that has to be called: few rows for the rest."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.game import Game, by_player
from tdaxai.landscapeshap.sampled.incremental import Arrivals
from tdaxai.landscapeshap.sampled.samplers import MAX_ARRIVALS, unseen_variance
from tdaxai.sampling.estimate import Estimate, average_twins

LEAST_BLOCK = 8
MAX_FLIPPED = 128


class ScreeningSampler:
    """In each block, tries every active point once in each of a row of equal spans of time.

    A contribution depends above all on how many points came earlier, so the differences between
    neighbouring spans tell the variance. Unlike a few replicates, they give nearly a degree of
    freedom per sample, and simultaneous intervals for hundreds of points need those.
    """

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self._game = game
        self._rng = rng
        self._n_samples = 0
        self._totals = np.zeros((6, len(game.sizes)))

    def draw(self, active: Bools, remaining: int) -> Estimate:
        game = self._game
        done = self._n_samples
        size = min(max(done // 4, min(done, 2 * LEAST_BLOCK)), MAX_ARRIVALS // len(active))
        size = max(size, LEAST_BLOCK)
        places = np.flatnonzero(active[game.live])
        is_few = len(places) <= min(len(game.live) // 2, MAX_FLIPPED)
        added = self._flip(places, size) if is_few else self._walk(active, size)
        added = average_twins(added, game.twins)
        noise = (np.diff(added, axis=0) ** 2).mean(axis=0) * size / 2
        block = size, 2 * (size - 1) / 3, added.sum(axis=0), noise, (added**2).sum(axis=0)
        self._totals += active * np.array(np.broadcast_arrays(*block, (added != 0).sum(axis=0)))
        self._n_samples += size
        count, dof, sums, noise, squares, n_effective = self._totals
        variance = noise / count**2 + unseen_variance(game, squares, n_effective, count)
        variance = average_twins(variance[None], game.twins)[0]
        return Estimate(sums / count, variance, dof, self._n_samples, game.n_evaluations)

    def _walk(self, active: Bools, size: int) -> Floats:
        """Whole permutations, at under a row per point. The result has a row per span."""
        game = self._game
        rng = self._rng
        strata = rng.random((size, len(game.live))).argsort(axis=0)
        times = (strata + rng.random(strata.shape)) / size
        orders = game.live[times.argsort(axis=1)]
        arrivals = Arrivals.untimed(orders, active[orders])
        added = by_player(game.contributions(arrivals).output, orders, len(active))
        added[:, game.live] = np.take_along_axis(added[:, game.live], strata.argsort(axis=0), 0)
        return added

    def _flip(self, places: Ints, size: int) -> Floats:
        """A coalition per span, with each active point flipped in it: a row per point."""
        game = self._game
        rng = self._rng
        times = (np.arange(size) + rng.random(size)) / size
        coalitions = rng.random((size, len(game.live))) < times[:, None]
        flips = np.append(-1, places)[:, None] == np.arange(len(game.live))
        added = np.zeros((size, len(game.sizes)))
        step = max(4 * MAX_ARRIVALS // flips.size, 1)
        for start in range(0, size, step):
            part = coalitions[start : start + step]
            masks = (part[:, None] ^ flips).reshape(-1, len(game.live))
            worth = game.worth(masks).reshape(len(part), -1)
            signs = np.where(part[:, places], -1.0, 1.0)
            added[start : start + step, game.live[places]] = signs * (worth[:, 1:] - worth[:, :1])
        return added
