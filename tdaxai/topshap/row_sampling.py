"""Which background rows a feature is tried against.

A feature contributes nothing where a row agrees with the sample, and may contribute a great deal
in a few rows. Most features share one sequence of rows, which halves their cost. A feature that
rarely differs, or has outliers, gets its own.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.tabular.game import TableGame
from tdaxai.tabular.table import differs

RARE_SHARE = 0.5
HEAVY_KURTOSIS = 12.0
GOLDEN_STEP = (5**0.5 - 1) / 2
USUAL_DEVIATIONS = 5.0  # in median absolute deviations: 3.4 standard ones of normal scores
N_PROBES = 2  # a feature is first tried at its least and its greatest value
NEWS = 1.1  # the growth of the mean excess that is worth new chances for the rows
HUGE = 1e70  # larger values would overflow the moments, and count as infinite


class Profiles(NamedTuple):
    """Each column over the rows in which it differs from the sample.

    `share` is the weight of those rows, `n_rows` their number, and `stake` their weighted excess.
    The moments are those of their finite values, `deviation` being the mean absolute one.
    `extremes` holds the rows of the least and the greatest.
    """

    share: Floats
    n_rows: Ints
    stake: Floats
    mean: Floats
    deviation: Floats
    kurtosis: Floats
    extremes: Ints

    @property
    def is_special(self) -> Bools:
        """Which features need their own sequence of rows."""
        return (self.share < RARE_SHARE) | (self.kurtosis > HEAVY_KURTOSIS)

    @property
    def prices(self) -> Floats:
        """What each feature adds to a sample's model rows, on average."""
        return np.where(self.is_special, 4.0 * (self.n_rows > 0), 2 * self.share)


class RowSampler:
    """Draws background rows, and gives those with unusual scores up to half of the draws.

    A row's contributions add up to the prediction less its own score, so an unusual score is the
    mark of a large contribution by some feature.

    Attributes
    ----------
    excess : ndarray
        How far each row's score lies outside the usual range.
    profiles : Profiles
    """

    def __init__(self, game: TableGame, rng: np.random.Generator) -> None:
        self._game = game
        self._first_spot = rng.random()
        # Rows lie in the order of their scores, so that evenly spread spots meet every kind.
        self._order = np.argsort(game.row_scores, kind="stable")
        [middle], _ = self._rows_at(np.array([0.5]), np.ones(len(game.rows)))
        distances = np.abs(game.row_scores - game.row_scores[middle])
        self._usual = _median(distances, game.weights)
        self._set_excess(np.maximum(distances - USUAL_DEVIATIONS * self._usual, 0.0))

    def learn(self, features: Ints, probes: Floats) -> bool:
        """Count rows as unusual too where the probes foretell a large contribution. Were any new?

        If such a row has a usual score, some other feature must contribute the opposite.
        """
        game = self._game
        excess = self.excess
        limit = USUAL_DEVIATIONS * self._usual
        is_large = self.profiles.is_special[features] & (np.abs(probes).max(axis=1) > limit)
        for feature, found in zip(features[is_large], probes[is_large], strict=True):
            column = game.rows[:, feature].copy()
            ends = column[self.profiles.extremes[feature]]
            foretold = np.nan_to_num(np.interp(column, ends, found), nan=found[0])
            foretold *= differs(game.sample[feature], column)
            excess = np.maximum(excess, np.abs(foretold - _median(foretold, game.weights)) - limit)
        is_news = game.weights @ excess > NEWS * (game.weights @ self.excess)
        if is_news:
            self._set_excess(excess)
        return bool(is_news)

    def _set_excess(self, excess: Floats) -> None:
        game = self._game
        self.excess = excess
        scale = max(float(game.weights @ excess), self._usual / 2)
        self._boost = 1 + excess / (scale or 1.0)
        self.profiles = profile_columns(game.sample, game.rows, game.weights, excess)

    def spread(self, first_spot: float, count: int) -> tuple[Ints, Floats]:
        """Rows for all features to share, and the weights that undo their chances."""
        rows, total = self._rows_at(_golden_spots(first_spot, count), self._boost)
        return rows, total / self._boost[rows]

    def pick(self, features: Ints, n_samples: int) -> tuple[Ints, Floats]:
        """Each feature's two extreme rows and first `n_samples` draws, and their weights.

        A weight undoes the row's chance, and is 0 where the row agrees with the sample.
        """
        game = self._game
        profiles = self.profiles
        spots = _golden_spots(self._first_spot, n_samples)
        rows = np.empty((len(features), N_PROBES + n_samples), dtype=np.int64)
        rows[:, :N_PROBES] = profiles.extremes[features]
        rows[:, N_PROBES:], total = self._rows_at(spots, self._boost)
        weights = total / self._boost[rows]
        for at in np.flatnonzero(profiles.is_special[features]):
            boost = self._own_boost(features[at])
            rows[at, N_PROBES:], total = self._rows_at(spots, boost)
            weights[at] = total / boost[rows[at]]
        columns = features[:, None]
        return rows, weights * differs(game.sample[columns], game.rows[rows, columns])

    def _own_boost(self, feature: int) -> Floats:
        """Each row's chance for a special feature: none if it agrees, more if it is an outlier."""
        column = self._game.rows[:, feature].copy()
        profiles = self.profiles
        offsets = np.where(np.abs(column) < HUGE, np.abs(column - profiles.mean[feature]), 0.0)
        own = offsets / (profiles.deviation[feature] or np.inf)
        return np.maximum(self._boost, own) * differs(self._game.sample[feature], column)

    def _rows_at(self, spots: Floats, boost: Floats) -> tuple[Ints, float]:
        """The rows at some spots of [0, 1), each as long as its boosted weight, and the total."""
        ends = np.cumsum((self._game.weights * boost)[self._order])
        return self._order[np.searchsorted(ends / ends[-1], spots, side="right")], ends[-1]


def _golden_spots(first: float, count: int) -> Floats:
    """Steps of the golden ratio cover [0, 1) evenly, wherever they stop."""
    return (first + GOLDEN_STEP * np.arange(count)) % 1


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


@kernel
def is_different(value: float, own: float) -> bool:
    """Whether a value differs from the sample's own. NaN equals NaN, as in `differs`."""
    return (value != own) & ((value == value) | (own == own))


@kernel
def profile_columns(sample: Floats, rows: Floats, weights: Floats, excess: Floats) -> Profiles:
    """The profile of every column, from two passes over the background."""
    width = len(sample)
    share = np.zeros(width)
    stake = np.zeros(width)
    finite = np.zeros(width)
    mean = np.zeros(width)
    n_rows = np.zeros(width, np.int64)
    least = np.zeros(width)
    greatest = np.zeros(width)
    row_of_least = np.zeros(width, np.int64)
    row_of_greatest = np.zeros(width, np.int64)
    for row, weight in enumerate(weights):
        row_stake = weight * excess[row]
        for at in range(width):
            # Without branches, this loop takes several columns at a time.
            value = rows[row, at]
            counts = is_different(value, sample[at])
            is_first = finite[at] == 0
            is_least = counts & (is_first | (value < least[at]))
            is_greatest = counts & (is_first | (value > greatest[at]))
            is_finite = counts & (abs(value) < HUGE)
            least[at] = value if is_least else least[at]
            row_of_least[at] = row if is_least else row_of_least[at]
            greatest[at] = value if is_greatest else greatest[at]
            row_of_greatest[at] = row if is_greatest else row_of_greatest[at]
            share[at] += weight * counts
            stake[at] += row_stake * counts
            n_rows[at] += counts
            finite[at] += weight * is_finite
            mean[at] += weight * (value if is_finite else 0.0)
    extremes = np.zeros((width, N_PROBES), np.int64)
    for at in range(width):
        mean[at] /= finite[at] or 1.0
        extremes[at, 0] = row_of_least[at]
        extremes[at, 1] = row_of_greatest[at]
    deviation, kurtosis = _deviation_and_kurtosis(sample, rows, weights, mean, finite)
    return Profiles(share, n_rows, stake, mean, deviation, kurtosis, extremes)


@kernel
def _deviation_and_kurtosis(
    sample: Floats, rows: Floats, weights: Floats, mean: Floats, finite: Floats
) -> tuple[Floats, Floats]:
    """Those of each column's finite values that differ, whose total weight is `finite`."""
    width = len(sample)
    deviation = np.zeros(width)
    variance = np.zeros(width)
    kurtosis = np.zeros(width)
    for row, weight in enumerate(weights):
        for at in range(width):
            value = rows[row, at]
            counts = (abs(value) < HUGE) & (value != sample[at])
            offset = abs(value - mean[at]) if counts else 0.0
            deviation[at] += weight * offset
            variance[at] += weight * offset**2
            kurtosis[at] += weight * offset**4
    for at in range(width):
        kurtosis[at] *= finite[at] / (variance[at] ** 2 or 1.0)
        deviation[at] /= finite[at] or 1.0
    return deviation, kurtosis
