"""The default sampler for a diagram's game: quasi-random permutations, with a control variate."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.game import DiagramGame
from tdaxai.landscapeshap.sampled.arrivals import Arrivals
from tdaxai.landscapeshap.sampled.control_variate import Control, span_of
from tdaxai.landscapeshap.sampled.thinning import Thinning
from tdaxai.sampling.estimate import Estimate, average_twins, unseen_variance
from tdaxai.sampling.plain import MAX_ARRIVALS
from tdaxai.sampling.sobol import SobolOrders

N_REPLICATES = 8
PATIENCE = 256  # permutations before a model that has never moved counts as constant
MAX_SLOPE = 1.5
OWN_BLAME = 0.1  # the weight of a player's own noise, when the sum of the credits is restored


class _Sums(NamedTuple):
    """Sums over permutations, by replicate and player, in the order that `_tally` keeps them.

    y is a weighted contribution, c the control's, and z what the control leaves of y.
    """

    y: Floats
    c: Floats
    yy: Floats
    yc: Floats
    cc: Floats
    n_nonzero: Floats  # the number of y that are not 0
    z: Floats
    z_by_total: Floats  # z times its permutation's total of z


class SobolSampler:
    """Arrival times from independently scrambled Sobol sequences, whose spread gives intervals.

    `total` is what the credits must add up to.
    """

    def __init__(
        self, game: DiagramGame, control: Control | None, total: float, rng: np.random.Generator
    ) -> None:
        self._game = game
        self._control = control
        self._total = total
        self._rng = rng
        self._orders = SobolOrders(len(game.live), N_REPLICATES, rng)
        self._thinning = Thinning(game)
        # Permutations per replicate: all that were drawn, and those with each player active.
        self._length = 0
        self._count = np.zeros(game.n_players)
        shape = (N_REPLICATES, game.n_players)
        self._sums = np.zeros((*shape, len(_Sums._fields)))
        self._slopes: Floats = np.zeros(shape) if control is None else np.ones(shape)

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Walk one more block of permutations in each replicate."""
        game = self._game
        size = self._block_size()
        places, times = self._orders.draw(size)
        orders = game.live[places]
        spans = span_of(times)
        weights = self._thinning.weights(orders, spans, active, self._levels(size))
        arrivals = Arrivals(orders, weights > 0, spans)
        added = game.walk(arrivals)
        self._thinning.learn(arrivals, added, weights)
        _tally(orders, weights, added.output, added.linear, self._slopes, self._sums)
        self._length += size
        self._count += size * active
        return self._estimate()

    def _block_size(self) -> int:
        """A power of two, since a Sobol sequence is most even at multiples of one."""
        wanted = max(2 ** self._length.bit_length() // 8, 2)
        room = max(MAX_ARRIVALS // N_REPLICATES // self._game.n_players, 1)
        return min(wanted, 2 ** (room.bit_length() - 1))

    def _levels(self, size: int) -> Floats:
        """A uniform number per permutation. Those under a bound form even runs of a sequence."""
        flips = self._rng.integers(size, size=(N_REPLICATES, 1))
        jitter = self._rng.random((N_REPLICATES, 1))
        strata = np.arange(size) ^ flips
        return ((strata + jitter) / size).ravel()

    def _estimate(self) -> Estimate:
        game = self._game
        count = self._count
        sums = _Sums(*np.moveaxis(self._sums, 2, 0))
        known: Floats = np.zeros(game.n_players)
        if self._control is not None:
            self._slopes = _fit_slopes(sums, count)
            known = self._control.means
        has_moved = sums.n_nonzero.any()
        slopes = self._slopes * has_moved
        replicates: Floats = sums.y / count - slopes * (sums.c / count - known)
        squares = sums.yy - 2 * slopes * sums.yc + slopes**2 * sums.cc
        squares = np.maximum(squares.sum(axis=0), 0)
        if (count == self._length).all() and squares.any():
            replicates = self._restore_total(replicates, sums, squares)
        replicates = average_twins(replicates, game.twins)

        n_samples = self._length * N_REPLICATES
        variance = replicates.var(axis=0, ddof=1) / N_REPLICATES
        n_nonzero = sums.n_nonzero.sum(axis=0)
        unseen = unseen_variance(game.live, squares, n_nonzero, count * N_REPLICATES)
        unseen_of_twins = np.bincount(game.twins, unseen) / np.bincount(game.twins) ** 2
        variance += unseen_of_twins[game.twins]
        if n_samples < PATIENCE and not has_moved:
            variance[game.live] = np.inf
        mean = replicates.mean(axis=0)
        return Estimate(mean, variance, N_REPLICATES - 1, n_samples, game.n_evaluations)

    def _restore_total(self, replicates: Floats, sums: _Sums, squares: Floats) -> Floats:
        """Make each replicate add up, so that the intervals include what that moves.

        A player takes the blame for what is missing as far as it varies with the total.
        """
        z = sums.z.sum(axis=0)
        n_samples = self._length * N_REPLICATES
        covariation = sums.z_by_total.sum(axis=0) - z * z.sum() / n_samples
        blame = covariation + OWN_BLAME * squares
        missing = self._total - replicates.sum(axis=1, keepdims=True)
        return replicates + missing * (blame / blame.sum())


@kernel
def _tally(
    orders: Ints, weights: Floats, outputs: Floats, linear: Floats, slopes: Floats, sums: Floats
) -> None:
    """Add a block of permutations to `sums`, whose last axis has the fields of `_Sums`."""
    z = np.empty(orders.shape[1])
    for row in range(len(orders)):
        replicate = row * len(sums) // len(orders)
        total = 0.0
        for place in range(len(z)):
            player = orders[row, place]
            weight = weights[row, place]
            y = weight * outputs[row, place]
            c = weight * linear[row, place]
            z[place] = y - slopes[replicate, player] * c
            total += z[place]
            terms = (y, c, y * y, y * c, c * c, 1.0 * (y != 0), z[place])
            for slot in range(len(terms)):
                sums[replicate, player, slot] += terms[slot]
        for place in range(len(z)):
            sums[replicate, orders[row, place], -1] += z[place] * total


def _fit_slopes(sums: _Sums, count: Floats) -> Floats:
    """The control's coefficient for each replicate, fitted on the others to stay unbiased."""
    others = _Sums(*(each.sum(axis=0) - each for each in sums))
    n = count * (N_REPLICATES - 1)
    covariation = others.yc - others.y * others.c / n
    variation = others.cc - others.c * others.c / n
    # One imagined sample on the diagonal draws a poorly known slope toward 1.
    prior = others.cc / n + 1e-300
    return np.clip((covariation + prior) / (variation + prior), 0.0, MAX_SLOPE)
