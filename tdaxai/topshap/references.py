"""Which background rows a feature is tried against.

A feature contributes nothing where a row agrees with the sample, and may contribute a great deal
in a few rows. Most features share one sequence of rows, which halves their cost. A feature that
rarely differs, or has outliers, gets its own.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.tables import differs
from tdaxai.topshap.game import Game

RARE_SHARE = 0.5
HEAVY_KURTOSIS = 12.0


class Profiles(NamedTuple):
    """Each column over the rows in which it differs from the sample.

    `share` is the weight of those rows, and `n_rows` their number. The moments are those of their
    finite values, and `extremes` holds the rows of the least and the greatest.
    """

    share: Floats
    n_rows: Ints
    mean: Floats
    variance: Floats
    kurtosis: Floats
    extremes: Ints

    @property
    def is_special(self) -> Bools:
        """Which features need their own sequence of rows."""
        return (self.share < RARE_SHARE) | (self.kurtosis > HEAVY_KURTOSIS)


class Lottery(NamedTuple):
    """Background rows, each with a stretch of [0, 1) that ends at its entry in `ends`."""

    rows: Ints
    ends: Floats

    @classmethod
    def of(cls, rows: Ints, tickets: Floats) -> "Lottery":
        """Stretches in proportion to `tickets`."""
        ends = np.cumsum(tickets)
        return cls(rows.astype(np.int32), ends / ends[-1])

    def pick(self, spots: Floats) -> tuple[Ints, Floats]:
        """The row at each spot, and the chance that it had."""
        places = np.searchsorted(self.ends, spots, side="right")
        return self.rows[places], self.ends[places] - np.where(places, self.ends[places - 1], 0.0)


def make_lotteries(game: Game, profiles: Profiles) -> tuple[Lottery, dict[int, Lottery]]:
    """The shared lottery, and those of the features that need their own.

    Rows lie in the order of their scores, so that evenly spread spots meet every kind. An
    unusual score is the mark of a large contribution by some feature, and earns more tickets.
    """
    order = np.argsort(game.row_scores, kind="stable")
    squares = (game.row_scores[order] - game.base_value) ** 2
    weights = game.weights[order]
    boost = np.maximum(squares / (4 * (weights @ squares) or 1.0), 1.0)
    private = {}
    for feature in np.flatnonzero(profiles.is_special & (profiles.n_rows > 0)):
        column = game.rows[:, feature][order]
        kept = differs(game.sample[feature], column)
        squares = np.nan_to_num(column[kept] - profiles.mean[feature], posinf=0, neginf=0) ** 2
        own = squares / (2 * profiles.variance[feature] or 1.0)
        private[feature] = Lottery.of(order[kept], weights[kept] * np.maximum(boost[kept], own))
    return Lottery.of(order, weights * boost), private


@kernel
def is_different(value: float, own: float) -> bool:
    """`tables.differs` for one pair of numbers."""
    return value != own and (value == value or own == own)


@kernel
def profile_columns(sample: Floats, rows: Floats, weights: Floats) -> Profiles:
    """Go through the background twice, row by row."""
    width = len(sample)
    share, finite, mean = np.zeros(width), np.zeros(width), np.zeros(width)
    n_rows, extremes = np.zeros(width, np.int64), np.zeros((2, width), np.int64)
    least, greatest = np.full(width, np.nan), np.full(width, np.nan)
    for row in range(len(rows)):
        for at in range(width):
            value = rows[row, at]
            if is_different(value, sample[at]):
                share[at] += weights[row]
                n_rows[at] += 1
                if np.isfinite(value):
                    finite[at] += weights[row]
                    mean[at] += weights[row] * value
                if value < least[at] or np.isnan(least[at]):
                    least[at], extremes[0, at] = value, row
                if value > greatest[at] or np.isnan(greatest[at]):
                    greatest[at], extremes[1, at] = value, row
    variance, kurtosis = np.zeros(width), np.zeros(width)
    for at in range(width):
        mean[at] /= finite[at] or 1.0
    for row in range(len(rows)):
        for at in range(width):
            if np.isfinite(rows[row, at]) and rows[row, at] != sample[at]:
                square = (rows[row, at] - mean[at]) ** 2
                variance[at] += weights[row] * square
                kurtosis[at] += weights[row] * square**2
    for at in range(width):
        kurtosis[at] *= finite[at] / (variance[at] ** 2 or 1.0)
        variance[at] /= finite[at] or 1.0
    return Profiles(share, n_rows, mean, variance, kurtosis, extremes)
