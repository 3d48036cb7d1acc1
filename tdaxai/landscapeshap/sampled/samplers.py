"""Permutation samplers for a diagram's game: the paper's, and a faster one."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.game import Game, by_player
from tdaxai.landscapeshap.sampled.control_variate import Control, span_of
from tdaxai.landscapeshap.sampled.incremental import Arrivals
from tdaxai.landscapeshap.sampled.thinning import Thinning
from tdaxai.sampling.estimate import Estimate, Moments, average_twins
from tdaxai.sampling.sobol import SobolOrders

N_REPLICATES = 8
MAX_ARRIVALS = 2**20  # per call of the game, which bounds memory
PATIENCE = 256  # permutations before a model that has never moved counts as constant
PEERS = 16  # players of similar size that share what they know about rare contributions


class PlainSampler:
    """Algorithm 3: independent permutations, and a model call for every arrival."""

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self._game = game
        self._rng = rng
        self._n_samples = 0
        self._moments = Moments(len(game.sizes))
        self._squares, self._n_effective = np.zeros((2, len(game.sizes)))

    def draw(self, active: Bools, remaining: int) -> Estimate:
        game = self._game
        moments = self._moments
        n_players = len(active)
        size = min(max(self._n_samples // 8, 8), max(MAX_ARRIVALS // n_players, 1), remaining)
        orders = self._rng.random((size, n_players)).argsort(axis=1)
        arrivals = Arrivals.untimed(orders, active[orders])
        added = by_player(game.contributions(arrivals, skip_idle=False).output, orders, n_players)
        # Null players are walked as printed, but what they add is only rounding.
        added[:, np.setdiff1d(np.arange(n_players), game.live)] = 0.0
        moments.add(added[:, active], active)
        self._n_samples += size
        self._squares += (added**2).sum(axis=0)
        self._n_effective += np.count_nonzero(added, axis=0)
        unseen = unseen_variance(game, self._squares, self._n_effective, moments.count)
        variance = moments.variance_of_mean + unseen
        dof = moments.count - 1
        return Estimate(moments.mean.copy(), variance, dof, self._n_samples, game.n_evaluations)


class SobolSampler:
    """Arrival times from independently scrambled Sobol sequences, whose spread gives intervals."""

    def __init__(
        self, game: Game, control: Control | None, total: float, rng: np.random.Generator
    ) -> None:
        self._game = game
        self._control = control
        self._total = total
        self._rng = rng
        self._orders = SobolOrders(len(game.live), N_REPLICATES, rng)
        self._length = 0
        self._thinning = Thinning(game)
        self._count = np.zeros(len(game.sizes))
        # Per replicate and player, the sums that `_tally` keeps.
        self._sums = np.zeros((N_REPLICATES, len(game.sizes), 8))
        self._slopes: Floats = np.full((N_REPLICATES, len(game.sizes)), float(control is not None))

    def draw(self, active: Bools, remaining: int) -> Estimate:
        game = self._game
        # Blocks end on multiples of a power of two, where a Sobol sequence is most even.
        step = max(2 ** self._length.bit_length() // 8, 2)
        step = min(
            step, 2 ** max((MAX_ARRIVALS // N_REPLICATES // len(active)).bit_length() - 1, 0)
        )
        places, times = self._orders.draw(step)
        orders = game.live[places]
        spans = span_of(times)
        weights = self._thinning.weights(orders, spans, active, self._levels(step))
        arrivals = Arrivals(orders, weights > 0, spans)
        added = game.contributions(arrivals)
        self._thinning.learn(arrivals, added, weights)
        _tally(orders, weights, added.output, added.linear, self._slopes, self._sums)
        self._length += step
        self._count += step * active
        return self._estimate()

    def _levels(self, step: int) -> Floats:
        """A uniform number per permutation. Those under a bound form even runs of a sequence."""
        flips = self._rng.integers(step, size=(N_REPLICATES, 1))
        return (((np.arange(step) ^ flips) + self._rng.random((N_REPLICATES, 1))) / step).ravel()

    def _estimate(self) -> Estimate:
        game = self._game
        count = self._count
        known: Floats = np.zeros(1)
        y, c, yy, yc, cc, n_effective, z, z_total = np.moveaxis(self._sums, 2, 0)
        if self._control is not None:
            self._slopes = _slopes(y, c, yc, cc, count)
            known = self._control.means
        slopes = self._slopes * n_effective.any()
        replicates: Floats = y / count - slopes * (c / count - known)
        squares = np.maximum((yy - 2 * slopes * yc + slopes**2 * cc).sum(axis=0), 0)
        if (count == self._length).all() and squares.any():
            # Restore each replicate's sum here, so that the intervals include what that moves.
            # A player takes the blame as far as it varies with the total.
            z = z.sum(axis=0)
            blame = z_total.sum(axis=0) - z * z.sum() / (count * N_REPLICATES) + 0.1 * squares
            missing = self._total - replicates.sum(axis=1, keepdims=True)
            replicates += missing * (blame / blame.sum())
        replicates = average_twins(replicates, game.twins)
        variance = replicates.var(axis=0, ddof=1) / N_REPLICATES
        unseen = unseen_variance(game, squares, n_effective.sum(axis=0), count * N_REPLICATES)
        variance += (np.bincount(game.twins, unseen) / np.bincount(game.twins) ** 2)[game.twins]
        n_samples = self._length * N_REPLICATES
        if n_samples < PATIENCE and not n_effective.any():
            variance[game.live] = np.inf
        mean = replicates.mean(axis=0)
        return Estimate(mean, variance, N_REPLICATES - 1, n_samples, game.n_evaluations)


@kernel
def _tally(
    orders: Ints, weights: Floats, outputs: Floats, linear: Floats, slopes: Floats, sums: Floats
) -> None:
    """Add up y, c, y², yc, c², y ≠ 0, z, and z times its permutation's total of z.

    y is a weighted contribution, c the control's, and z what the control leaves of y.
    """
    left = np.empty(orders.shape[1])
    for row in range(len(orders)):
        replicate = row * len(sums) // len(orders)
        total = 0.0
        for place in range(len(left)):
            player = orders[row, place]
            weight = weights[row, place]
            y = weight * outputs[row, place]
            c = weight * linear[row, place]
            left[place] = y - slopes[replicate, player] * c
            total += left[place]
            terms = (y, c, y * y, y * c, c * c, 1.0 * (y != 0), left[place])
            for slot in range(7):
                sums[replicate, player, slot] += terms[slot]
        for place in range(len(left)):
            sums[replicate, orders[row, place], 7] += left[place] * total


def unseen_variance(
    game: Game, squares: Floats, n_effective: Floats, count: Floats | Ints
) -> Floats:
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
