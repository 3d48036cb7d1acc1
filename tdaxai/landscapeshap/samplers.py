"""Permutation samplers for a diagram's game: the paper's, and a faster one."""

import numpy as np
from scipy.stats import qmc

from tdaxai.compiled import Bools, Floats
from tdaxai.landscapeshap.control import Control
from tdaxai.landscapeshap.games import Game
from tdaxai.sampling.estimate import Estimate, Moments, average_twins

N_REPLICATES = 8
MAX_ARRIVALS = 2**20  # per call of the game, which bounds memory
PEERS = 16  # players of similar size that share what they know about rare contributions


class PlainSampler:
    """Algorithm 3: independent permutations, and a model call for every arrival."""

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self._game, self._rng, self._n_samples = game, rng, 0
        self._moments = Moments(len(game.sizes))
        self._squares, self._n_effective = np.zeros((2, len(game.sizes)))

    def draw(self, active: Bools, remaining: int) -> Estimate:
        game, moments, n_players = self._game, self._moments, len(active)
        size = min(max(self._n_samples // 8, 8), max(MAX_ARRIVALS // n_players, 1), remaining)
        orders = self._rng.random((size, n_players)).argsort(axis=1)
        added = game.contributions(orders, active, skip_idle=False)
        # Null players are walked as printed, but what they add is only rounding.
        added[:, np.setdiff1d(np.arange(n_players), game.live)] = 0.0
        moments.add(added[:, active], active)
        self._n_samples += size
        self._squares += (added**2).sum(axis=0)
        self._n_effective += np.count_nonzero(added, axis=0)
        unseen = unseen_variance(game, self._squares, self._n_effective, moments.count)
        variance, dof = moments.variance_of_mean + unseen, moments.count - 1
        return Estimate(moments.mean.copy(), variance, dof, self._n_samples, game.n_evaluations)


class SobolSampler:
    """Arrival times from independently scrambled Sobol sequences, whose spread gives intervals."""

    def __init__(
        self, game: Game, control: Control | None, budget: int, rng: np.random.Generator
    ) -> None:
        self._game, self._control, self._rng = game, control, rng
        # Scrambling takes time cubic in the bits, so take no more than the budget needs.
        self._bits = min(max(int(budget).bit_length(), 15) - 2, 30)
        n_live, most = len(game.live), qmc.Sobol.MAXDIM
        widths = [min(most, n_live - at) for at in range(0, n_live, most)]
        self._engines = [
            [qmc.Sobol(width, bits=self._bits, rng=rng) for width in widths]
            for _ in range(N_REPLICATES)
        ]
        self._length = 0
        self._count = np.zeros(len(game.sizes))
        # Per replicate and player, sums of y, c, y², yc, c² and y ≠ 0: y is the contribution
        # and c the control's.
        self._sums = np.zeros((6, N_REPLICATES, len(game.sizes)))

    def draw(self, active: Bools, remaining: int) -> Estimate:
        game = self._game
        # Blocks end on multiples of a power of two, where a Sobol sequence is most even.
        step = max(2 ** self._length.bit_length() // 8, 2)
        step = min(
            step, 2 ** max((MAX_ARRIVALS // N_REPLICATES // len(active)).bit_length() - 1, 0)
        )
        times = np.concatenate(
            [np.hstack([engine.random(step) for engine in row]) for row in self._engines]
        )
        times += self._rng.random(times.shape) * 2.0**-self._bits
        places = times.argsort(axis=1)
        orders = game.live[places]
        y = game.contributions(orders, active)
        c = np.zeros_like(y)
        if self._control is not None:
            c = self._control.contributions(orders, np.take_along_axis(times, places, 1), active)
        terms = np.stack([y, c, y * y, y * c, c * c, y != 0])
        self._sums += terms.reshape(6, N_REPLICATES, step, -1).sum(axis=2)
        self._length += step
        self._count += step * active
        return self._estimate()

    def _estimate(self) -> Estimate:
        game, count = self._game, self._count
        y, c, yy, yc, cc, n_effective = self._sums
        replicates, squares = y / count, yy
        if self._control is not None:
            slope = _slopes(y, c, yc, cc, count)
            replicates = replicates - slope * (c / count - self._control.means)
            squares = yy - 2 * slope * yc + slope**2 * cc
        replicates = average_twins(replicates, game.twins)
        squares, n_effective = np.maximum(squares.sum(axis=0), 0), n_effective.sum(axis=0)
        variance = replicates.var(axis=0, ddof=1) / N_REPLICATES
        unseen = unseen_variance(game, squares, n_effective, count * N_REPLICATES)
        variance += average_twins(unseen[None], game.twins)[0]
        n_samples = self._length * N_REPLICATES
        mean = replicates.mean(axis=0)
        return Estimate(mean, variance, N_REPLICATES - 1, n_samples, game.n_evaluations)


def unseen_variance(game: Game, squares: Floats, n_effective: Floats, count: Floats) -> Floats:
    """The variance that one more contribution, not met so far, would add to each mean.

    Small points contribute rarely, so a small sample variance proves nothing. The size of that
    contribution is taken from the players of similar size.
    """
    live = game.live
    groups = np.arange(len(live)) // PEERS
    overall = squares[live].sum() / max(n_effective[live].sum(), 1)
    seen = np.bincount(groups, n_effective[live])
    typical = np.where(seen > 0, np.bincount(groups, squares[live]) / np.maximum(seen, 1), overall)
    variance = np.zeros(len(game.sizes))
    variance[live] = typical[groups] / count[live] ** 2
    return variance


def _slopes(y: Floats, c: Floats, yc: Floats, cc: Floats, count: Floats) -> Floats:
    """The control's coefficient for each replicate, fitted on the others to stay unbiased."""
    y, c, yc, cc = (sums.sum(axis=0) - sums for sums in (y, c, yc, cc))
    n = count * (N_REPLICATES - 1)
    # One imagined sample on the diagonal draws a poorly known slope toward 1.
    prior = cc / n + 1e-300
    return np.clip((yc - y * c / n + prior) / (cc - c * c / n + prior), 0.0, 1.5)
