"""What a sampler knows so far, and the running moments behind it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats, Ints

PEERS = 16  # players of similar size that share what they know about rare contributions


class Estimate(NamedTuple):
    """Each player's mean contribution, with the variance of that mean and its degrees of freedom.

    A player known exactly has variance 0. A sampler sets `complete` when nothing is left to draw,
    and `base_value` if its baseline depends on what it has drawn.
    """

    mean: Floats
    variance: Floats
    dof: Floats | Ints | float
    n_samples: int
    n_evaluations: int
    complete: bool = False
    base_value: float | None = None

    @classmethod
    def exactly(cls, values: Floats, n_evaluations: int = 0) -> "Estimate":
        """Values that are known without sampling."""
        no_variance = np.zeros(len(values))
        return cls(values, no_variance, 1, 0, n_evaluations, complete=True)

    def half_widths(self, confidence: float) -> Floats:
        """Student's intervals, which rest on the central limit theorem."""
        quantile = special.stdtrit(np.maximum(self.dof, 1), (1 + confidence) / 2)
        return quantile * np.sqrt(self.variance)


class Moments:
    """Running means and variances of independent samples, with a count per player."""

    def __init__(self, n_players: int) -> None:
        self.count = np.zeros(n_players, dtype=np.int64)
        self.mean = np.zeros(n_players)
        self._squares = np.zeros(n_players)

    def add(self, block: Floats, players: Bools | Ints | slice = slice(None)) -> None:
        """Take in a row per sample, with a column for each of `players`."""
        held = self.count[players]
        size = len(block)
        mean = block.mean(axis=0)
        shift = mean - self.mean[players]
        between = shift**2 * (held * size / (held + size))
        self._squares[players] += ((block - mean) ** 2).sum(axis=0) + between
        self.mean[players] += shift * (size / (held + size))
        self.count[players] += size

    @property
    def variance_of_mean(self) -> Floats:
        """Infinite until a player has two samples."""
        pairs = self.count * (self.count - 1.0)
        return np.divide(self._squares, pairs, out=np.full(len(pairs), np.inf), where=pairs > 0)


def average_twins(values: Floats, twins: Ints) -> Floats:
    """Give players with the same number in `twins` their mean, in each row."""
    sums = np.zeros((twins.max(initial=-1) + 1, len(values)))
    if len(sums) == len(twins):
        return values
    np.add.at(sums, twins, values.T)
    return sums[twins].T / np.bincount(twins)[twins]


def unseen_variance(
    ranking: Ints, squares: Floats, n_nonzero: Floats, count: Floats | Ints
) -> Floats:
    """The variance that one more contribution, not met so far, would add to each mean.

    Small players contribute rarely, so a small sample variance proves nothing. The size of that
    contribution is taken from a player's neighbours in `ranking`, which lists the players that may
    matter by size. Each has drawn `count` contributions, with the sum of squares `squares`.
    """
    groups = np.arange(len(ranking)) // PEERS
    group_squares = np.bincount(groups, squares[ranking])
    group_nonzero = np.bincount(groups, n_nonzero[ranking])
    overall = group_squares.sum() / max(group_nonzero.sum(), 1)
    typical = np.where(group_nonzero > 0, group_squares / np.maximum(group_nonzero, 1), overall)
    variance = np.zeros(len(squares))
    variance[ranking] = typical[groups] / count[ranking] ** 2
    return variance


def balance(mean: Floats, variance: Floats, total: float) -> Floats:
    """Restore the exact sum, spreading what is missing in proportion to variance.

    A player that has never contributed stays at zero, since it may well be a null player.
    """
    by_variance = np.where(mean != 0, variance, 0.0)
    by_size = np.abs(mean)
    by_any_doubt = np.minimum(variance, 1.0)
    for weights in (by_variance, by_size, by_any_doubt):
        if 0 < weights.sum() < np.inf:
            return mean + (total - mean.sum()) * (weights / weights.sum())
    return mean
