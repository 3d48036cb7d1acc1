"""What a sampler knows so far, and the running moments behind it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints


class Estimate(NamedTuple):
    """Each player's mean contribution, with the variance of that mean and its degrees of freedom.

    A player known exactly has variance 0. A sampler sets `complete` when nothing is left to draw,
    and `base_value` if its baseline depends on what it has drawn.
    """

    mean: Floats
    variance: Floats
    dof: Any
    n_samples: int
    n_evaluations: int
    complete: bool = False
    base_value: float | None = None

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

    def add(self, block: Floats, players: Any = slice(None)) -> None:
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


def balance(mean: Floats, variance: Floats, total: float) -> Floats:
    """Restore the exact sum, spreading what is missing in proportion to variance.

    A player that has never contributed stays at zero, since it may well be a null player.
    """
    for weights in (np.where(mean != 0, variance, 0.0), np.abs(mean), np.minimum(variance, 1.0)):
        if 0 < weights.sum() < np.inf:
            return mean + (total - mean.sum()) * (weights / weights.sum())
    return mean
